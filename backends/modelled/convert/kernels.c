/* Drives the conversion, lays out shared memory, and moves the kernels to the host's module. */
#include "lower/runtime_names.h"
#include "modelled/convert/convert.h"
#include "tracking/instrument.h"

#include <mlir-c/Dialect/LLVM.h>

/* A launched gpu.func, and where its entry in the table is. */
typedef struct {
  MlirOperation function;
  size_t index;
} launched_t;
typedef LIST(launched_t) launched_list_t;

static const char *interned(MlirOperation op, text_t *text) {
  const char *name =
      mlirIdentifierStr(mlirIdentifierGet(mlirOperationGetContext(op), string_ref(text->data)))
          .data;
  text_free(text);
  return name;
}

/* ---- Arguments and shared buffers ---- */

static void list_parameters(MlirOperation function, fiber_kernel_t *kernel) {
  for (int i = 0; i < ir_workgroup_arguments(function).first; i++) {
    MlirValue argument = block_argument(op_body(function), i);
    MlirType type = type_of(argument);
    bool is_described = mlirTypeIsAMemRef(type) && rank_of(type) <= LOCKSTEP_MAX_RANK &&
                        type_bytes(element_type(type));
    kernel->uses_pointers |= mlirTypeIsALLVMPointerType(type) || (is_memref(type) && !is_described);
    kernel->model.has_unlisted_memory |= is_memref(type) && !is_described;
    LIST_PUSH(&kernel->writes_argument,
              (is_described || ir_is_tensor_map(type)) && ir_may_be_written(argument));
  }
}

/* As ptxas gives them to a kernel that has setmaxnreg. 0 if its block's size is not known. */
static int count_registers(MlirOperation function) {
  enum { BLOCK_REGISTERS = 65536, MOST_REGISTERS = 255, GRANULE = 8 };
  MlirAttribute sizes = op_attr(function, "known_block_size");
  if (!sizes.ptr) return 0;
  int64_t threads = op_int_attr(function, "nvvm.minctasm", 1);
  for (intptr_t d = 0; d < mlirDenseArrayGetNumElements(sizes); d++)
    threads *= mlirDenseI32ArrayGetElement(sizes, d);
  int64_t most = op_int_attr(function, "nvvm.maxnreg", MOST_REGISTERS);
  return (int)(min_i64(BLOCK_REGISTERS / max_i64(threads, 1), most) / GRANULE * GRANULE);
}

/* Takes `name`. */
static model_shared_buffer_t place_shared(int64_t *used, MlirOperation op, MlirType type,
                                          int64_t alignment, text_t *name) {
  text_printf(name, ", a %s", type_string(ir_in_default_space(type)));
  model_shared_buffer_t shared = {.name = interned(op, name),
                                  .offset = round_up(*used, alignment),
                                  .element_bytes = max_i64(type_bytes(element_type(type)), 1),
                                  .bytes = type_bytes(type),
                                  .rank = (int)min_i64(rank_of(type), LOCKSTEP_MAX_RANK)};
  for (int d = 0; d < shared.rank; d++) shared.shape[d] = mlirShapedTypeGetDimSize(type, d);
  *used = shared.offset + shared.bytes;
  return shared;
}

static MlirValue shared_at(builder_t *b, converter_t *c, int64_t offset, MlirType type) {
  return build_memref_over(b, ix_plus(b, modelled_read_id(b, c, ID_SHARED), offset), type,
                           NO_VALUES);
}

static void place_attributions(converter_t *c, MlirOperation function, fiber_kernel_t *kernel,
                               bool with_nvidia_ops) {
  segment_t workgroup = ir_workgroup_arguments(function);
  MlirBlock body = op_body(function);
  builder_t b = builder_at_start(function);
  b = builder_after(defining_op(modelled_record_of(&b, c)));
  for (int i = 0; argument_count(body) > workgroup.first; i++) {
    MlirValue buffer = block_argument(body, workgroup.first), placed = NO_VALUE;
    MlirType type = type_of(buffer);
    if (i < workgroup.count) {
      text_t name = {0};
      text_printf(&name, "workgroup buffer %d", i);
      model_shared_buffer_t shared = place_shared(
          &kernel->model.dynamic_shared_offset, function, type,
          shared_alignment(type_bytes(type), ir_buffer_alignment(type), with_nvidia_ops), &name);
      LIST_PUSH(&kernel->shared_buffers, shared);
      placed = shared_at(&b, c, shared.offset, type);
    } else {
      placed = build_value(
          &b, "memref.alloca", NO_VALUES, type,
          ATTRS(SEGMENTS(&b, 0, 0), {"alignment", int_attr(&b, 64, ir_buffer_alignment(type))}));
    }
    mlirValueReplaceAllUsesOfWith(buffer, placed);
    mlirBlockEraseArgument(body, (unsigned)workgroup.first);
  }
  op_set_attr(function, "workgroup_attributions", int_attr(&b, 64, 0));
}

/* Every kernel of the module has all of these, at the same offsets. */
static void place_globals(converter_t *c, MlirOperation kernels, const launched_list_t *launched,
                          bool with_nvidia_ops) {
  int64_t used = 0;
  op_list_t uses = ir_collect_ops(kernels, "memref.get_global");
  FOR_EACH_OP (global, op_body(kernels)) {
    if (!op_is(global, "memref.global")) continue;
    MlirType type = mlirTypeAttrGetValue(op_attr(global, "type"));
    if (!ir_in_workgroup_memory(type)) continue;
    text_t name = {0};
    if (starts_with(symbol_name(global), "__mbarrier"))
      text_printf(&name, "a group of mbarriers");
    else
      text_printf(&name, "@%s", symbol_name(global));
    int64_t declared = op_int_attr(global, "alignment", ir_buffer_alignment(type));
    model_shared_buffer_t shared = place_shared(
        &used, global, type, shared_alignment(type_bytes(type), declared, with_nvidia_ops), &name);
    LIST_EACH (kernel, *launched) {
      LIST_PUSH(&c->table->kernels.items[kernel->index].shared_buffers, shared);
      c->table->kernels.items[kernel->index].model.dynamic_shared_offset = used;
    }
    LIST_EACH (use, uses) {
      if (!use->ptr || !same_string(op_string_attr(*use, "name"), symbol_name(global))) continue;
      builder_t b = builder_before(*use);
      ir_replace_op(*use, VALUES(shared_at(&b, c, shared.offset, type)));
      *use = NO_OP;
    }
    mlirOperationDestroy(global);
  }
  LIST_FREE(&uses);
}

/* ---- What the engine has to know ---- */

/* Without optimisation, every value gets a slot on the stack. This errs on the large side. */
static int64_t stack_bytes_of(MlirOperation op, MlirType result) {
  enum { PADDING = 16, DESCRIPTOR_BYTES = 256 };
  if (op_is(op, "memref.alloca")) return PADDING + 3 * type_bytes(result);
  return PADDING + (is_memref(result) ? DESCRIPTOR_BYTES : 2 * type_bytes(result));
}

static void note_op(const converter_t *c, MlirOperation op, fiber_kernel_t *kernel) {
  for (int i = 0; i < result_count(op); i++)
    kernel->stack_bytes += stack_bytes_of(op, type_of(op_result(op, i)));
  kernel->model.orders_blocks |= is_atomic(op) && !ir_atomic_commutes(op);
  kernel->model.has_unlisted_memory |= op_is_any(op, "memref.alloc llvm.mlir.addressof");
  const step_site_t *site = modelled_called_site(c, op);
  if (!site) return;
  const model_site_t *described = &site->described;
  step_t step = site->step;
  model_kernel_t *model = &kernel->model;
  kernel->uses_pointers |= !step && starts_with(described->name, "llvm.");
  model->acquires |= model_acquires(described->order) && !described->ignores_result;
  model->has_narrow_atomics |= !step && described->scope < MODEL_GPU;
  model->polls |= step == step_poll && site->flag;
  model->orders_blocks |= step == step_print || step == step_tensor_reduce;
  kernel->waits |= step && step != step_out_of_bounds && step != step_misaligned &&
                   step != step_private_buffer && step != step_print && step != step_fence;
}

static void note_function(const converter_t *c, MlirOperation function, fiber_kernel_t *kernel) {
  op_list_t ops = ir_collect_ops(function, NULL);
  LIST_EACH (op, ops) note_op(c, *op, kernel);
  LIST_FREE(&ops);
}

/* ---- Moving to the host's module ---- */

static void move_function(MlirOperation source, MlirOperation module, const char *name) {
  builder_t b = builder_at_end(module);
  b.location = mlirOperationGetLocation(source);
  MlirOperation function = build_function(&b, name, NO_TYPES, NO_TYPES, (MlirBlock){NULL});
  op_set_attr(function, "function_type", op_attr(source, "function_type"));
  op_set_attr(function, DEVICE_CODE_ATTR, unit_attr(&b));
  mlirRegionTakeBody(mlirOperationGetRegion(function, 0), mlirOperationGetRegion(source, 0));
  op_list_t returns = ir_collect_ops(function, "gpu.return");
  LIST_EACH (op, returns) {
    b = builder_before(*op);
    value_list_t operands = op_operands(*op);
    build_op(&b, "func.return", VALUES_OF(operands), NO_TYPES, NO_ATTRS);
    LIST_FREE(&operands);
    mlirOperationDestroy(*op);
  }
  LIST_FREE(&returns);
}

/* Gives a gpu.module's functions and globals names that the outer module lacks. */
static void qualify_symbols(MlirOperation kernels, MlirOperation module) {
  FOR_EACH_OP (op, op_body(kernels)) {
    if (op_is(op, "gpu.func") || starts_with(symbol_name(op), "lockstep.") ||
        (op_is(op, "func.func") && !op_body(op).ptr) ||
        !ir_find_symbol(module, symbol_name(op)).ptr)
      continue;
    text_t name = {0};
    text_printf(&name, "%s.%s", symbol_name(kernels), symbol_name(op));
    builder_t b = builder_before(op);
    mlirSymbolTableReplaceAllSymbolUses(string_ref(symbol_name(op)), string_ref(name.data),
                                        kernels);
    op_set_attr(op, "sym_name", string_attr(&b, name.data));
    text_free(&name);
  }
}

static void move_out(converter_t *c, MlirOperation kernels, const launched_list_t *launched) {
  enum { RUNTIME_STACK_BYTES = 96 << 10 };
  MlirOperation module = op_parent(kernels);
  LIST_EACH (one, *launched) {
    fiber_kernel_t *kernel = &c->table->kernels.items[one->index];
    kernel->stack_bytes = RUNTIME_STACK_BYTES;
    kernel->model.registers = count_registers(one->function);
    kernel->model.orders_blocks =
        op_has_attr(module, TRACKED_MODULE_ATTR); /* its atomics are plain accesses */
    FOR_EACH_OP (op, op_body(kernels))
      if (op.ptr == one->function.ptr || op_is(op, "func.func")) note_function(c, op, kernel);
  }
  qualify_symbols(kernels, module);
  LIST_EACH (one, *launched) {
    text_t name = {0};
    text_printf(&name, KERNEL_PREFIX "%zu", one->index);
    move_function(one->function, module, name.data);
    text_free(&name);
  }
  FOR_EACH_OP (op, op_body(kernels)) {
    if (op_is(op, "gpu.func") || ir_find_symbol(module, symbol_name(op)).ptr) continue;
    builder_t b = builder_at_end(module);
    if (op_is(op, "memref.global") && !op_has_attr(op, "constant")) {
      int64_t bytes = type_bytes(mlirTypeAttrGetValue(op_attr(op, "type")));
      LIST_PUSH(&c->table->globals, (device_global_t){.name = symbol_name(op), .bytes = bytes});
    }
    if (op_is(op, "memref.global") && op_has_attr(op, "constant"))
      LIST_EACH (one, *launched)
        c->table->kernels.items[one->index].model.has_unlisted_memory = true;
    if (op_is(op, "func.func") && op_body(op).ptr)
      move_function(op, module, symbol_name(op));
    else
      ir_move_op(&b, op);
  }
}

/* ---- The steps ---- */

static bool is_sparse_product(MlirOperation op) { return op_is(op, "nvgpu.mma.sp.sync"); }

static lockstep_status_t convert_module(converter_t *c, MlirOperation kernels,
                                        const launched_list_t *launched, lockstep_error_t *error) {
  if (ir_find_op(kernels, is_sparse_product).ptr)
    return modelled_refuse_op(ir_find_op(kernels, is_sparse_product), error);
  if (ir_contains_dialect(kernels, "linalg"))
    TRY(run_passes(kernels, "convert-linalg-to-loops,lower-affine", error));
  if (ir_contains_op(kernels, "vector.mask vector.contract vector.multi_reduction"))
    TRY(run_transform(kernels, scripts_mlir, "unfold_vector_arithmetic", error));
  LIST_EACH (one, *launched) list_parameters(one->function, &c->table->kernels.items[one->index]);
  bool with_nvidia_ops = ir_uses_nvidia_ops(kernels);
  check_divisions(kernels);
  modelled_check_matrix_bounds(c, kernels);
  TRY(modelled_convert_subgroup_matrices(c, kernels, error));
  TRY(ir_lower_nvgpu(kernels, error));
  map_free(&c->records); /* a pass may have removed one */
  if (c->table->finds_faults && ir_contains_op(kernels, "nvvm.wgmma.mma_async"))
    modelled_watch_accumulators(c, kernels);
  place_globals(c, kernels, launched, with_nvidia_ops);
  LIST_EACH (one, *launched)
    place_attributions(c, one->function, &c->table->kernels.items[one->index], with_nvidia_ops);
  modelled_instrument_accesses(c, kernels);
  TRY(modelled_convert_ops(c, kernels, error));
  modelled_erase_pointer_spaces(kernels);
  move_out(c, kernels, launched);
  return LOCKSTEP_OK;
}

/* Removes the kernels that nothing launches, which need not be ones that the model can run. */
static launched_list_t find_launched(MlirOperation kernels, const lockstep_launch_t *launches,
                                     kernel_table_t *table) {
  launched_list_t launched = {0};
  FOR_EACH_OP (function, op_body(kernels)) {
    if (!op_is(function, "gpu.func")) continue;
    bool is_launched = false;
    for (size_t i = 0; i < table->kernel_of.count; i++) {
      if (launches[i].module != symbol_name(kernels) || launches[i].kernel != symbol_name(function))
        continue;
      table->kernel_of.items[i] = table->kernels.count;
      is_launched = true;
    }
    if (!is_launched) {
      mlirOperationDestroy(function);
      continue;
    }
    LIST_PUSH(&launched, (launched_t){function, table->kernels.count});
    LIST_PUSH(&table->kernels, (fiber_kernel_t){0});
  }
  return launched;
}

static void build_globals_function(MlirOperation module, const kernel_table_t *table) {
  builder_t b = builder_at_end(module);
  MlirOperation function = build_function(&b, GLOBALS_FUNCTION, TYPES(index_type(&b)), NO_TYPES,
                                          ir_create_block(&b, TYPES(index_type(&b))));
  op_set_attr(function, DEVICE_CODE_ATTR, unit_attr(&b));
  b = builder_at_start(function);
  MlirType list_type = memref_type_for(
      index_type(&b), VALUES(ix(&b, (int64_t)table->globals.count)), mlirAttributeGetNull());
  MlirValue list = build_memref_at(&b, block_argument(op_body(function), 0), list_type, NO_VALUES);
  for (size_t i = 0; i < table->globals.count; i++) {
    const char *name = table->globals.items[i].name;
    MlirType type = mlirTypeAttrGetValue(op_attr(ir_find_symbol(module, name), "type"));
    MlirValue global = build_value(&b, "memref.get_global", NO_VALUES, type,
                                   ATTRS({"name", symbol_attr(&b, name)}));
    build_store(&b, build_base_address(&b, global), list, VALUES(ix(&b, (int64_t)i)));
  }
  build_op(&b, "func.return", NO_VALUES, NO_TYPES, NO_ATTRS);
}

static bool is_unmodelled(MlirOperation op) {
  return op_in_dialects(op, "gpu nvgpu nvvm") && !op_is(op, "gpu.module") &&
         !ir_enclosing_op(op, "gpu.module").ptr;
}

lockstep_status_t modelled_convert_kernels(MlirOperation module, const lockstep_launch_t *launches,
                                           size_t launch_count, kernel_table_t *table,
                                           lockstep_error_t *error) {
  for (size_t i = 0; i < launch_count; i++) LIST_PUSH(&table->kernel_of, 0);
  FOR_EACH_OP (op, op_body(module)) {
    if (!op_is(op, "gpu.module")) continue;
    converter_t c = {.table = table};
    launched_list_t launched = find_launched(op, launches, table);
    lockstep_status_t status =
        launched.count ? convert_module(&c, op, &launched, error) : LOCKSTEP_OK;
    LIST_FREE(&launched);
    map_free(&c.records);
    TRY(status);
  }
  if (table->globals.count) build_globals_function(module, table);
  MlirOperation refused = ir_find_op(module, is_unmodelled);
  return refused.ptr ? modelled_refuse_op(refused, error) : LOCKSTEP_OK;
}
