/* Where the host's buffers come from, and when they go.
 *
 * The runtime knows every live block, and frees what is left when a call ends. So freeing earlier
 * is only an economy, and is done where it is plainly safe. Upstream's ownership pass is exact, but
 * refuses modules with a dealloc, a cf loop or a launch. */
#include "lower/lower.h"

#include "ir/gpu.h"
#include "lower/runtime_names.h"

static bool is_host_buffer(MlirValue memref) {
  MlirOperation owner = defining_op(ir_memory_root(memref));
  return owner.ptr && op_has_attr(owner, HOST_BUFFER_ATTR);
}

static bool touches_buffer(MlirOperation op) {
  if (op_is_any(op, "llvm.load llvm.store llvm.call"))
    return !ir_enclosing_op(op, "gpu.module").ptr;
  if (op_is_pure(op) || op_in_dialects(op, "scf cf") ||
      op_is_any(op, "memref.dealloc func.return") || ir_enclosing_op(op, "gpu.module").ptr)
    return false;
  if (op_is(op, "func.call")) {
    const char *callee = op_string_attr(op, "callee");
    if (starts_with(callee, "lockstep.") && !starts_with(callee, OBSERVE_BUFFER_PREFIX))
      return false;
    if (op_body(ir_find_symbol(ir_enclosing_op(op, "builtin.module"), callee)).ptr) return false;
    if (ir_returns_memref(op)) return true;
  }
  int first = op_is(op, "memref.reshape") ? 1 : 0; /* which reads only its shape */
  for (int i = first; i < operand_count(op); i++)
    if (is_memref(type_of(op_operand(op, i))) && !is_host_buffer(op_operand(op, i))) return true;
  return false;
}

bool lower_host_touches_buffers(MlirOperation module) {
  return ir_find_op(module, touches_buffer).ptr;
}

/* Moves `last` on to the last op of its block that uses the memory. False if it may live longer. */
static bool find_last_use(MlirValue value, MlirOperation *last) {
  FOR_EACH_USE (use, value) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    MlirOperation outer = ir_ancestor_in_block(user, mlirOperationGetBlock(*last));
    bool address = op_is(user, "memref.extract_aligned_pointer_as_index") ||
                   same_string(op_string_attr(user, "callee"), RUNTIME_TENSOR_MAP);
    if (op_is(user, "memref.store") && is_host_buffer(op_operand(user, 1))) continue;
    if (!outer.ptr || op_is_terminator(user) || op_is(user, "memref.dealloc")) return false;
    if (mlirOperationIsBeforeInBlock(*last, outer)) *last = outer;
    if (op_is_view(user) || address || op_is(user, "arith.select") ||
        (!is_memref(type_of(value)) && op_is_pure(user) && result_count(user))) {
      if (!find_last_use(op_result(user, 0), last)) return false;
    } else if (ir_returns_memref(user) ||
               (op_is(user, "memref.store") && !mlirOpOperandGetOperandNumber(use)) ||
               (!is_memref(type_of(value)) && result_count(user)) ||
               op_in_dialects(user, "builtin nvgpu async")) {
      return false;
    }
  }
  return true;
}

static void free_after_last_use(MlirOperation alloc) {
  MlirOperation last = alloc;
  if (!find_last_use(op_result(alloc, 0), &last)) return;
  builder_t b = builder_after(last);
  build_op(&b, "memref.dealloc", VALUES(op_result(alloc, 0)), NO_TYPES, NO_ATTRS);
}

static bool may_leave_blocks(MlirOperation op) {
  if (op_is(op, "func.call")) return ir_returns_memref(op);
  if (!op_is(op, "memref.alloc")) return false;
  FOR_EACH_USE (use, op_result(op, 0))
    if (op_is(mlirOpOperandGetOwner(use), "memref.dealloc")) return false;
  return true;
}

static bool hides_address(MlirOperation op) {
  if (op_is(op, "memref.store")) return is_memref(type_of(op_operand(op, 0)));
  if (op_is(op, "func.call")) return same_string(op_string_attr(op, "callee"), RUNTIME_TENSOR_MAP);
  return op_in_dialects(op, "builtin llvm nvgpu async");
}

/* A loop that hands a new buffer to its next round would otherwise keep them all. */
static void sweep_each_round(MlirOperation loop) {
  if (!ir_find_op(loop, may_leave_blocks).ptr || ir_find_op(loop, hides_address).ptr) return;
  MlirOperation yield = mlirBlockGetTerminator(op_block(loop, region_count(loop) - 1));
  builder_t b = builder_before(loop);
  MlirValue mark = op_result(build_call(&b, RUNTIME_MARK, NO_VALUES, TYPES(index_type(&b))), 0);
  b = builder_before(yield);
  for (int i = 0; i < operand_count(yield); i++)
    if (is_memref(type_of(op_operand(yield, i))))
      build_call(&b, RUNTIME_KEEP, VALUES(build_base_address(&b, op_operand(yield, i))), NO_TYPES);
  build_call(&b, RUNTIME_SWEEP, VALUES(mark), NO_TYPES);
}

/* The result of the entry that is all of this buffer, so that it can be built in the caller's. */
static int64_t result_index(MlirOperation alloc) {
  MlirOperation terminator = mlirBlockGetTerminator(mlirOperationGetBlock(alloc));
  if (!op_is(terminator, "func.return") ||
      !same_string(symbol_name(op_parent(alloc)), ENTRY_FUNCTION))
    return -1;
  for (int i = 0; i < operand_count(terminator); i++) {
    MlirValue value = op_operand(terminator, i);
    while (op_is_any(defining_op(value), "memref.cast memref.expand_shape memref.collapse_shape"))
      value = op_operand(defining_op(value), 0);
    if (defining_op(value).ptr == alloc.ptr) return i;
  }
  return -1;
}

/* The shape that covers a memref with static strides, or its own. False for other layouts. */
static bool covering_type(MlirType type, MlirType *out) {
  *out = type;
  if (is_memref(element_type(type))) return false;
  if (ir_has_identity_layout(type)) return type_bytes(element_type(type));
  int64_t *strides = NEW_ARRAY(int64_t, rank_of(type));
  int64_t offset = 0;
  bool known =
      mlirShapedTypeHasStaticShape(type) &&
      mlirLogicalResultIsSuccess(mlirMemRefTypeGetStridesAndOffset(type, strides, &offset)) &&
      !is_dynamic(offset);
  int64_t count = offset + 1;
  for (int d = 0; known && d < rank_of(type); d++) {
    known = strides[d] >= 0;
    if (known) count += max_i64(mlirShapedTypeGetDimSize(type, d) - 1, 0) * strides[d];
  }
  free(strides);
  if (known)
    *out = mlirMemRefTypeContiguousGet(element_type(type), 1, &count, mlirAttributeGetNull());
  return known;
}

static MlirValue with_layout(builder_t *b, MlirValue covering, MlirType type) {
  if (mlirTypeEqual(type_of(covering), type)) return covering;
  int rank = rank_of(type);
  int64_t *sizes = NEW_ARRAY(int64_t, 2 * rank);
  int64_t *strides = sizes + rank;
  int64_t offset = 0;
  for (int d = 0; d < rank; d++) sizes[d] = mlirShapedTypeGetDimSize(type, d);
  mlirMemRefTypeGetStridesAndOffset(type, strides, &offset);
  MlirValue view =
      build_value(b, "memref.reinterpret_cast", VALUES(covering), type,
                  ATTRS(SEGMENTS(b, 1, 0, 0, 0),
                        {"static_offsets", mlirDenseI64ArrayGet(b->context, 1, &offset)},
                        {"static_sizes", mlirDenseI64ArrayGet(b->context, rank, sizes)},
                        {"static_strides", mlirDenseI64ArrayGet(b->context, rank, strides)}));
  free(sizes);
  return view;
}

/* Negative if a size is, or if the product overflows; the runtime refuses that. */
static MlirValue build_bytes(builder_t *b, MlirType type, values_t dynamic_sizes) {
  MlirValue bytes = ix(b, type_bytes(element_type(type)));
  MlirValue bad = build_bool(b, false);
  for (int d = 0; d < rank_of(type); d++)
    if (!mlirShapedTypeIsDynamicDim(type, d))
      bytes = ix_times(b, bytes, mlirShapedTypeGetDimSize(type, d));
  LIST_EACH (size, dynamic_sizes) {
    MlirOperation product = build_op(b, "arith.mului_extended", VALUES(bytes, *size),
                                     TYPES(index_type(b), index_type(b)), NO_ATTRS);
    bytes = op_result(product, 0);
    bad = build_or(b, bad, build_not(b, ix_equals(b, op_result(product, 1), 0)));
  }
  return build_select(b, bad, ix(b, -1), bytes);
}

static lockstep_status_t allocate_through_runtime(MlirOperation op, bool on_device,
                                                  lockstep_error_t *error) {
  builder_t b = builder_before(op);
  enum { RUNTIME_ALIGNMENT = 256 };
  MlirType type = type_of(op_result(op, 0));
  MlirType covering;
  if (!covering_type(type, &covering) || op_int_attr(op, "alignment", 0) > RUNTIME_ALIGNMENT) {
    if (!on_device) return LOCKSTEP_OK; /* upstream's lowering calls malloc for it */
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, op, "%s cannot be placed on a device",
                   type_string(type));
  }
  value_list_t sizes = op_operands(op);
  MlirValue bytes = build_bytes(&b, covering, VALUES_OF(sizes));
  bool global = op_is(op, "memref.get_global");
  MlirOperation call;
  if (global) {
    MlirOperation original = ir_rebuild_op(&b, op, NO_VALUES, NO_TYPES);
    call = build_call(&b, RUNTIME_GLOBAL,
                      VALUES(build_base_address(&b, op_result(original, 0)), bytes),
                      TYPES(index_type(&b)));
  } else {
    call = build_call(&b, RUNTIME_ALLOCATE, VALUES(bytes, ix(&b, result_index(op))),
                      TYPES(index_type(&b)));
  }
  ir_replace_op(
      op, VALUES(with_layout(
              &b, build_memref_at(&b, op_result(call, 0), covering, VALUES_OF(sizes)), type)));
  LIST_FREE(&sizes);
  return LOCKSTEP_OK;
}

static op_list_t collect_host_ops(MlirOperation module, const char *names) {
  op_list_t all = ir_collect_ops(module, names), kept = {0};
  LIST_EACH (op, all)
    if (!op_has_attr(ir_enclosing_op(*op, "func.func llvm.func"), DEVICE_CODE_ATTR) &&
        !op_has_attr(*op, HOST_BUFFER_ATTR))
      LIST_PUSH(&kept, *op);
  LIST_FREE(&all);
  return kept;
}

lockstep_status_t lower_allocations(MlirOperation module, bool on_device, lockstep_error_t *error) {
  ir_erase_dead_ops(module);
  op_list_t buffers = collect_host_ops(
      module, on_device ? "memref.alloc memref.alloca memref.get_global" : "memref.alloc");
  op_list_t loops = collect_host_ops(module, "scf.for scf.while");
  LIST_EACH (op, buffers)
    if (!op_is(*op, "memref.get_global")) free_after_last_use(*op);
  LIST_EACH (loop, loops) sweep_each_round(*loop);
  lockstep_status_t status = LOCKSTEP_OK;
  LIST_EACH (op, buffers)
    if (status == LOCKSTEP_OK) status = allocate_through_runtime(*op, on_device, error);
  LIST_FREE(&buffers);
  LIST_FREE(&loops);
  return status;
}
