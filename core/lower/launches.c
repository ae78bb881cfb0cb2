/* The host's side of the gpu dialect. All work goes to one stream, so async tokens carry nothing.
 */
#include "lower/lower.h"

#include "ir/gpu.h"
#include "lower/runtime_names.h"

/* A kernel gets a global's address as an argument, since the host is what copies it to the device.
 */
static void hoist_globals(MlirOperation launch) {
  op_list_t ops = ir_collect_ops(launch, "memref.get_global");
  LIST_EACH (op, ops)
    if (!ir_in_workgroup_memory(type_of(op_result(*op, 0)))) mlirOperationMoveBefore(*op, launch);
  LIST_FREE(&ops);
}

/* A shared global of no elements is the older way to name dynamic shared memory. */
static MlirValue name_dynamic_shared(builder_t *b, MlirOperation get_global) {
  MlirType type = type_of(op_result(get_global, 0));
  if (!ir_in_workgroup_memory(type) || element_count(type) || !op_is(b->table, "gpu.module"))
    return NO_VALUE;
  MlirValue bytes = build_value(b, "gpu.dynamic_shared_memory", NO_VALUES,
                                ir_parse_type(b, "memref<?xi8, " WORKGROUP_SPACE ">"), NO_ATTRS);
  MlirType view = ir_in_space(type, ir_parse_attr(b, WORKGROUP_SPACE));
  return build_cast(b, "memref.memory_space_cast",
                    build_value(b, "memref.view", VALUES(bytes, ix(b, 0)), view, NO_ATTRS), type);
}

/* Promotion and IREE allocate a block's shared buffers inside its kernel. */
static MlirValue share_allocation(builder_t *b, MlirOperation alloc) {
  MlirValue buffer = op_result(alloc, 0);
  MlirType type = type_of(buffer);
  if (!ir_in_workgroup_memory(type) || operand_count(alloc) || !op_is(b->table, "gpu.module"))
    return NO_VALUE;
  op_list_t frees = ir_collect_ops(b->function, "memref.dealloc");
  LIST_EACH (op, frees)
    if (same_value(op_operand(*op, 0), buffer)) mlirOperationDestroy(*op);
  LIST_FREE(&frees);
  const char *name = ir_fresh_symbol(b->table, "shared_allocation");
  builder_t outside = builder_before(b->function);
  build_op(&outside, "memref.global", NO_VALUES, NO_TYPES,
           ATTRS({"sym_name", string_attr(b, name)}, {"sym_visibility", string_attr(b, "private")},
                 {"type", mlirTypeAttrGet(type)}, {"initial_value", unit_attr(b)},
                 {"alignment",
                  int_attr(b, 64, op_int_attr(alloc, "alignment", ir_buffer_alignment(type)))}));
  return build_value(b, "memref.get_global", NO_VALUES, type,
                     ATTRS({"name", symbol_attr(b, name)}));
}

lockstep_status_t lower_outline_kernels(MlirOperation module, lockstep_error_t *error) {
  op_list_t launches = ir_collect_ops(module, "gpu.launch");
  bool any = launches.count;
  LIST_EACH (launch, launches) hoist_globals(*launch);
  LIST_FREE(&launches);
  if (any)
    TRY(run_passes(module, "gpu-launch-sink-index-computations,gpu-kernel-outlining", error));
  rewrite_values(module, "memref.get_global", name_dynamic_shared);
  rewrite_values(module, "memref.alloc memref.alloca", share_allocation);
  return LOCKSTEP_OK;
}

static bool launches_binary(MlirOperation op) {
  return op_is(ir_find_symbol(ir_enclosing_op(op, "builtin.module"), op_string_attr(op, "kernel")),
               "gpu.binary");
}

lockstep_launch_t lower_describe_launch(MlirOperation op) {
  MlirOperation kernel = ir_find_kernel(ir_enclosing_op(op, "builtin.module"), op);
  const char *strategy = kernel.ptr ? op_string_attr(kernel, STRATEGY_ATTR) : "prebuilt";
  return (lockstep_launch_t){
      .module = op_string_attr(op, "kernel"),
      .kernel = mlirSymbolRefAttrGetLeafReference(op_attr(op, "kernel")).data,
      .strategy = *strategy ? strategy : "hand-written",
      .obstacle = kernel.ptr ? op_string_attr(kernel, OBSTACLE_ATTR) : "",
      .line = op_place(op).line,
      .static_shared_bytes = op_is(kernel, "gpu.func") ? ir_static_shared_bytes(kernel) : 0};
}

static lockstep_status_t lower_launch(builder_t *b, MlirOperation op, launch_list_t *launches,
                                      lockstep_error_t *error) {
  if (!op_is_any(ir_find_kernel(b->table, op), "gpu.func llvm.func") && !launches_binary(op))
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, op,
                   "only a gpu.func, an llvm.func or a gpu.binary can be launched");
  value_list_t operands = {0};
  LIST_PUSH(&operands, ix(b, (int64_t)launches->count));
  for (int group = LAUNCH_GRID; group <= LAUNCH_SHARED_BYTES; group++) {
    segment_t size = op_segment(op, group);
    if (size.count)
      LIST_PUSH(&operands,
                build_cast(b, "arith.index_cast", op_operand(op, size.first), index_type(b)));
    else /* a cluster of one block, and no dynamic shared memory */
      LIST_PUSH(&operands, ix(b, group != LAUNCH_SHARED_BYTES));
  }
  value_list_t arguments = launch_operands(op);
  ir_push_values(&operands, VALUES_OF(arguments));
  LIST_FREE(&arguments);
  text_t callee = {0};
  text_printf(&callee, LAUNCH_PREFIX "%zu", launches->count);
  build_call(b, callee.data, VALUES_OF(operands), NO_TYPES);
  text_free(&callee);
  LIST_FREE(&operands);

  LIST_PUSH(launches, lower_describe_launch(op));
  return LOCKSTEP_OK;
}

static bool is_one_piece(MlirType type) {
  return mlirTypeIsAMemRef(type) &&
         (ir_has_identity_layout(type) ||
          (mlirShapedTypeHasStaticShape(type) && element_count(type) == 1));
}

static void lower_copy(builder_t *b, MlirValue to, MlirValue from) {
  if (!is_one_piece(type_of(to)) || !is_one_piece(type_of(from))) {
    lower_convert_copy_to_generic(build_op(b, "memref.copy", VALUES(from, to), NO_TYPES, NO_ATTRS));
    return;
  }
  MlirValue bytes = ix(b, type_bytes(element_type(type_of(to))));
  for (int d = 0; d < rank_of(type_of(to)); d++) {
    MlirValue size = build_dim(b, to, d);
    MlirValue other = build_dim(b, from, d);
    build_check(b, build_cmpi(b, "eq", size, other), LOCKSTEP_FAULT_NONE,
                "'gpu.memcpy' got size {a}, but needs {b}", other, size);
    bytes = ix_mul(b, bytes, size);
  }
  MlirOperation owner = defining_op(ir_memory_root(to));
  build_call(b, RUNTIME_COPY,
             VALUES(build_address(b, to, NO_VALUES), build_address(b, from, NO_VALUES), bytes,
                    ix(b, owner.ptr && op_has_attr(owner, HOST_BUFFER_ATTR))),
             NO_TYPES);
}

static void lower_memory_op(builder_t *b, MlirOperation op) {
  int last = operand_count(op) - 1; /* tokens come first */
  if (op_is(op, "gpu.alloc")) {
    value_list_t operands = op_operands(op);
    enum { TOKENS, SIZES, SYMBOLS }; /* its groups of operands */
    segment_t sizes = op_segment(op, SIZES);
    segment_t symbols = op_segment(op, SYMBOLS);
    values_t rest = {sizes.count + symbols.count ? operands.items + sizes.first : NULL,
                     (size_t)(sizes.count + symbols.count)};
    mlirValueReplaceAllUsesOfWith(op_result(op, 0),
                                  build_value(b, "memref.alloc", rest, type_of(op_result(op, 0)),
                                              ATTRS(SEGMENTS(b, sizes.count, symbols.count))));
    LIST_FREE(&operands);
  } else if (op_is(op, "gpu.dealloc")) {
    build_op(b, "memref.dealloc", VALUES(op_operand(op, last)), NO_TYPES, NO_ATTRS);
  } else if (op_is(op, "gpu.memcpy")) {
    lower_copy(b, op_operand(op, last - 1), op_operand(op, last));
  } else if (op_is(op, "gpu.memset")) {
    MlirValue target = op_operand(op, last - 1);
    MlirOperation fill =
        ir_begin_generic(b, rank_of(type_of(target)), NO_VALUES, VALUES(target), false);
    ir_end_generic(b, fill, VALUES(op_operand(op, last)));
  }
}

static bool is_token(MlirType type) {
  return !mlirTypeIsAShaped(type) && !ir_bit_width(type) &&
         same_string(type_string(type), "!gpu.async.token");
}

static MlirType without_token(MlirType type) {
  return is_token(type) ? mlirIndexTypeGet(mlirTypeGetContext(type)) : type;
}

lockstep_status_t lower_launches(MlirOperation module, launch_list_t *launches,
                                 lockstep_error_t *error) {
  TRY(lower_tensor_maps(module, error));
  lockstep_status_t status = LOCKSTEP_OK;
  bool tokens = false;
  op_list_t ops = ir_collect_ops(
      module, "gpu.launch_func gpu.alloc gpu.dealloc gpu.memcpy gpu.memset "
              "gpu.wait gpu.host_register gpu.host_unregister gpu.set_default_device");
  LIST_EACH (op, ops) {
    builder_t b = builder_before(*op);
    if (op_is(*op, "gpu.launch_func"))
      status = lower_launch(&b, *op, launches, error);
    else
      lower_memory_op(&b, *op);
    if (status != LOCKSTEP_OK) break;
    MlirValue last = result_count(*op) ? op_result(*op, result_count(*op) - 1) : NO_VALUE;
    if (last.ptr && is_token(type_of(last))) {
      mlirValueReplaceAllUsesOfWith(last, ix(&b, 0));
      tokens = true;
    }
    mlirOperationDestroy(*op);
  }
  LIST_FREE(&ops);
  if (tokens) ir_retype(module, without_token);
  return status;
}
