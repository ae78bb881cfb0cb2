/* Decides what runs where, and drives the steps that codegen.h lists. */
#include "codegen/codegen.h"
#include "ir/operand_groups.h"

static MlirOperation callee_of(MlirOperation call) {
  return ir_find_symbol(ir_enclosing_op(call, "builtin.module"), op_string_attr(call, "callee"));
}

/* An external function from floats to a float is taken to be libm's, which libdevice has too. */
static bool is_math_call(MlirOperation call) {
  bool floats = operand_count(call) && result_count(call) == 1 &&
                mlirTypeIsAFloat(type_of(op_result(call, 0)));
  for (int i = 0; floats && i < operand_count(call); i++)
    floats = mlirTypeIsAFloat(type_of(op_operand(call, i)));
  return floats;
}

/* On a function that is not inlined, such as a recursive one, and that the host has to run. */
#define HOST_FUNCTION_ATTR "lockstep.host_function"

static bool is_host_only(MlirOperation op) {
  if (op_is(op, "func.call") && !op_is_check(op)) {
    MlirOperation callee = callee_of(op);
    if (!op_body(callee).ptr) return !is_math_call(op) || op_has_attr(callee, CALLBACK_ATTR);
    return op_has_attr(callee, HOST_FUNCTION_ATTR) || ir_returns_memref(op);
  }
  if (op_is(op, "memref.alloca")) return !type_bytes(type_of(op_result(op, 0)));
  return (region_count(op) && ir_returns_memref(op)) ||
         op_in_dialects(op, "async llvm ml_program") ||
         op_is_any(op, "memref.alloc memref.dealloc memref.reshape memref.copy vector.print "
                       "gpu.launch_func gpu.alloc gpu.dealloc gpu.memcpy gpu.memset gpu.wait "
                       "gpu.host_register gpu.host_unregister gpu.set_default_device "
                       "nvgpu.tma.create.descriptor");
}

static bool is_for_host(MlirOperation op) {
  return is_host_only(op) || op_is(op, "linalg.generic") || codegen_can_raise(op);
}

bool codegen_needs_host(MlirOperation op) { return ir_find_op(op, is_for_host).ptr; }

/* A generic that no nest can hold may still have parallel outer loops, which raising finds. */
static void lower_odd_generics(MlirBlock block) {
  FOR_EACH_OP (op, block) {
    nest_t nest;
    if (!op_is(op, "linalg.generic")) continue;
    if (nest_analyze(&op, 1, &nest))
      nest_free(&nest);
    else
      nest_lower_generic_to_loops(op);
  }
}

static void emit_parallel_kernels(MlirOperation parent, const target_t *target) {
  for (int r = 0; r < region_count(parent); r++)
    FOR_EACH_BLOCK (block, mlirOperationGetRegion(parent, r)) {
      lower_odd_generics(block);
      FOR_EACH_OP (op, block) {
        if (codegen_can_raise(op))
          raise_loop(op);
        else if (!op_is(op, "linalg.generic") && !generate_one_block(op))
          emit_parallel_kernels(op, target);
      }
      fuse_and_emit(block, target);
    }
}

static void mark_host_functions(MlirOperation module, const char *entry) {
  for (bool changed = true; changed;) {
    changed = false;
    FOR_EACH_OP (op, op_body(module)) {
      if (!op_is(op, "func.func") || !op_body(op).ptr || op_has_attr(op, HOST_FUNCTION_ATTR))
        continue;
      if (!same_string(symbol_name(op), entry) && !codegen_needs_host(op)) continue;
      op_set_attr(op, HOST_FUNCTION_ATTR, mlirUnitAttrGet(mlirOperationGetContext(op)));
      changed = true;
    }
  }
}

/* The host copies a global to the device, and passes it to the kernels. */
static void hoist_globals(MlirOperation function) {
  op_list_t ops = ir_collect_ops(function, "memref.get_global");
  LIST_EACH (op, ops)
    if (op_parent(*op).ptr != function.ptr)
      mlirOperationMoveBefore(*op, mlirBlockGetFirstOperation(op_body(function)));
  LIST_FREE(&ops);
}

/* A constant of one value, such as the zeros that a sum starts from, need not be read. */
static void inline_splats(MlirOperation function) {
  op_list_t ops = ir_collect_ops(function, "linalg.generic");
  LIST_EACH (generic, ops)
    for (int i = 0; i < op_segment(*generic, LINALG_INPUTS).count; i++) {
      MlirOperation source = defining_op(op_operand(*generic, i));
      if (!op_is(source, "memref.get_global")) continue;
      MlirOperation global = ir_find_symbol(op_parent(function), op_string_attr(source, "name"));
      MlirAttribute values = op_attr(global, "initial_value");
      MlirValue element = block_argument(op_body(*generic), i);
      if (!op_has_attr(global, "constant") || !values.ptr || !ir_bit_width(type_of(element)) ||
          !mlirAttributeIsADenseElements(values) || !mlirDenseElementsAttrIsSplat(values))
        continue;
      if (mlirTypeIsAInteger(type_of(element)) && !mlirIntegerTypeIsSignless(type_of(element)))
        continue; /* which arith has no constant of */
      builder_t b = builder_before(*generic);
      mlirValueReplaceAllUsesOfWith(
          element, build_value(&b, "arith.constant", NO_VALUES, type_of(element),
                               ATTRS({"value", mlirDenseElementsAttrGetSplatValue(values)})));
    }
  LIST_FREE(&ops);
}

static void import_symbols(MlirOperation kernels, MlirOperation user) {
  op_list_t ops = ir_collect_ops(user, "func.call memref.get_global");
  LIST_EACH (op, ops) {
    const char *name = op_string_attr(*op, op_is(*op, "func.call") ? "callee" : "name");
    if (ir_find_symbol(kernels, name).ptr) continue;
    MlirOperation copy = mlirOperationClone(ir_find_symbol(op_parent(kernels), name));
    builder_t b = builder_at_end(kernels);
    ir_insert_op(&b, copy);
    import_symbols(kernels, copy);
  }
  LIST_FREE(&ops);
}

/* Raising let in only small static buffers, and none that outlives its iteration. */
static void make_buffers_private(MlirOperation kernels) {
  op_list_t ops = ir_collect_ops(kernels, "memref.alloc memref.alloca memref.dealloc");
  LIST_EACH (op, ops) {
    builder_t b = builder_before(*op);
    if (op_is(*op, "memref.dealloc"))
      mlirOperationDestroy(*op);
    else if (!operand_count(*op))
      ir_replace_op(*op, VALUES(build_entry_alloca(&b, type_of(op_result(*op, 0)))));
  }
  LIST_FREE(&ops);
}

static lockstep_status_t keep_own_kernels(MlirOperation module, const lockstep_source_t *source,
                                          const lockstep_host_t *host, lockstep_error_t *error) {
  if (source->options->schedule)
    return FAIL_AT(error, LOCKSTEP_INVALID_ARGUMENT, module,
                   "a module that launches its own kernels takes no schedule");
  guards_mark(module);
  guards_insert(module, host);
  return codegen_adapt_foreign_launches(module, error);
}

static lockstep_status_t make_kernels(MlirOperation module, const lockstep_source_t *source,
                                      const target_t *target, const lockstep_host_t *host,
                                      lockstep_error_t *error) {
  if (ir_contains_op(module, "cf.br cf.cond_br cf.switch"))
    TRY(run_passes(module, "lift-cf-to-scf", error));
  TRY(shapes_keep_on_host(module, error));
  if (ir_contains_op(module, "scf.forall"))
    TRY(run_passes(module, "scf-forall-to-parallel,lower-affine", error));
  TRY(run_passes(module,
                 source->options->opt_level
                     ? CANONICALIZE ",cse"
                     : "inline,symbol-dce,linalg-generalize-named-ops," CANONICALIZE ",cse",
                 error));

  mark_host_functions(module, source->entry);
  guards_mark(module);
  MlirOperation kernels = codegen_generated_module(module);
  if (source->options->schedule) {
    hoist_globals(ir_find_symbol(module, source->entry));
    TRY(schedule_apply(ir_find_symbol(module, source->entry), source->options->schedule, error));
  }
  FOR_EACH_OP (function, op_body(module)) {
    if (!op_has_attr(function, HOST_FUNCTION_ATTR)) continue;
    hoist_globals(function);
    if (source->options->opt_level) inline_splats(function);
    emit_parallel_kernels(function, target);
    ir_erase_dead_ops(function);
    serial_emit_kernels(function);
  }
  import_symbols(kernels, kernels);
  make_buffers_private(kernels);
  guards_insert(module, host);
  TRY(ir_verify_op(module, error));
  return run_passes(module, "convert-linalg-to-loops,lower-affine," CANONICALIZE ",cse,symbol-dce",
                    error);
}

lockstep_status_t generate_kernels(MlirOperation module, const lockstep_source_t *source,
                                   const target_t *target, const lockstep_host_t *host,
                                   lockstep_error_t *error) {
  ptx_name_kernels(module);
  /* A module with launches of its own keeps its split between the host and the device. */
  if (ir_contains_op(module, "gpu.launch_func"))
    TRY(keep_own_kernels(module, source, host, error));
  else
    TRY(make_kernels(module, source, target, host, error));
  ptx_unpack_parameters(module);
  ptx_bound_blocks(module);
  ptx_relax_atomics(module);
  return LOCKSTEP_OK;
}
