/* From tensors to memrefs. Level 0 takes the shortest way there. The tuned levels first fuse, and
 * give each op a buffer of its own, so that a backend can see where a value is made and where it is
 * used. */
#include "lower/guards.h"

#include "ir/tile.h"
#include "nest/nest.h"

#include <mlir-c/Dialect/Func.h>

static const char bufferize_pipeline[] =
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops "
    "function-boundary-type-conversion=identity-layout-map},"
    "convert-bufferization-to-memref,expand-realloc{emit-deallocs=false}";

/* Leaves the module as it was if they fail. */
static bool try_passes(MlirOperation module, const char *pipeline) {
  MlirOperation copy = mlirOperationClone(module);
  bool succeeded = run_passes(copy, pipeline, NULL) == LOCKSTEP_OK;
  if (succeeded) {
    FOR_EACH_OP (op, op_body(module)) mlirOperationDestroy(op);
    builder_t b = builder_at_end(module);
    FOR_EACH_OP (op, op_body(copy)) ir_move_op(&b, op);
  }
  mlirOperationDestroy(copy);
  return succeeded;
}

/* The pass also folds, and a long chain of folds may outlast its rounds. That does no harm. */
#define SETTLE_SIZES                                                                               \
  "resolve-ranked-shaped-type-result-dims{error-on-pattern-iteration-limit=false}," CANONICALIZE

/* Both steps are only an economy, and upstream leaves invalid IR where it moves a reshape past a
 * pad of a dynamic shape. A schedule counts the axes as the user wrote them, also those of size 1.
 */
static lockstep_status_t fuse_elementwise(MlirOperation module, const lockstep_options_t *options,
                                          lockstep_error_t *error) {
  TRY(run_passes(module, "linalg-generalize-named-ops," SETTLE_SIZES, error));
  if (options->schedule || !lower_can_fold_unit_loops(module) ||
      !try_passes(module, "linalg-fold-unit-extent-dims,linalg-fuse-elementwise-ops," SETTLE_SIZES))
    try_passes(module, "linalg-fuse-elementwise-ops," SETTLE_SIZES);
  return LOCKSTEP_OK;
}

lockstep_status_t lower_dump_stage(const lockstep_options_t *options, const char *stage,
                                   MlirOperation module, lockstep_error_t *error) {
  if (!options || !options->dump_folder) return LOCKSTEP_OK;
  text_t name = {0}, text = {0};
  text_printf(&name, "%s.mlir", stage);
  ir_print_op(module, text_write, &text);
  lockstep_status_t status = file_write_text(options->dump_folder, name.data, &text, error);
  text_free(&name);
  text_free(&text);
  return status;
}

static void mark_tensor_arguments(MlirOperation function, const char *name, const char *value) {
  builder_t b = builder_before(function);
  MlirType type = function_type(function);
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumInputs(type); i++)
    if (mlirTypeIsATensor(mlirFunctionTypeGetInput(type, i)))
      mlirFuncSetArgAttr(function, i, string_ref(name), ir_parse_attr(&b, "%s", value));
}

void lower_protect_tensor_arguments(MlirOperation function) {
  if (op_body(function).ptr) mark_tensor_arguments(function, "bufferization.writable", "false");
}

/* A tensor is a value, so an external function has no business changing it. */
static void mark_tensor_boundaries(MlirOperation function) {
  if (!op_body(function).ptr)
    mark_tensor_arguments(function, "bufferization.access", "\"read\"");
  else if (!op_has_attr(function, "sym_visibility"))
    lower_protect_tensor_arguments(function);
}

static bool is_generator(MlirOperation op) {
  if (!op_is(op, "linalg.generic") || result_count(op) != 1 ||
      ir_contains_op(op, "memref.load memref.store tensor.extract func.call vector.print"))
    return false;
  int output = operand_count(op) - 1;
  return op_is(defining_op(op_operand(op, output)), "tensor.empty") &&
         mlirAffineMapIsPermutation(operand_map(op, output));
}

static bool is_fill(MlirOperation op) {
  for (int i = 0; i + 1 < operand_count(op); i++)
    if (is_buffer(type_of(op_operand(op, i)))) return false;
  return true;
}

/* Gives each output an empty tensor of its own, with whatever initialises it right before the op.
 */
static void localize_outputs(MlirOperation generic) {
  builder_t b = builder_before(generic);
  for (int i = op_segment(generic, 1).first; i < operand_count(generic); i++) {
    MlirValue output = op_operand(generic, i);
    MlirOperation source = defining_op(output);
    if (op_is(source, "tensor.empty")) {
      mlirOperationSetOperand(generic, i, build_empty_like(&b, output, type_of(output)));
    } else if (is_generator(source) &&
               (is_fill(source) ||
                (ir_has_one_use(output) && ir_defining_block(output).ptr == b.block.ptr))) {
      map_t values = {0};
      MlirValue destination = op_operand(source, operand_count(source) - 1);
      MlirValue empty = build_empty_like(&b, destination, type_of(destination));
      MlirOperation copy = ir_clone_op(&b, source, &values);
      mlirOperationSetOperand(copy, operand_count(copy) - 1, empty);
      mlirOperationSetOperand(generic, i, op_result(copy, 0));
      map_free(&values);
    }
  }
}

void lower_convert_copy_to_generic(MlirOperation copy) {
  MlirValue from = op_operand(copy, 0);
  MlirValue to = op_operand(copy, 1);
  if (!mlirTypeIsAMemRef(type_of(from)) || !mlirTypeIsAMemRef(type_of(to))) return;
  builder_t b = builder_before(copy);
  MlirOperation generic =
      ir_begin_generic(&b, rank_of(type_of(to)), VALUES(from), VALUES(to), false);
  ir_end_generic(&b, generic, VALUES(block_argument(op_body(generic), 0)));
  mlirOperationDestroy(copy);
}

static void for_each_named(MlirOperation module, const char *name, void (*visit)(MlirOperation)) {
  op_list_t ops = ir_collect_ops(module, name);
  LIST_EACH (op, ops) visit(*op);
  LIST_FREE(&ops);
}

static void drop_idle_check(MlirOperation call) {
  if (op_is_check(call) && ir_is_constant(op_operand(call, 0), 1)) mlirOperationDestroy(call);
}

static bool has_tensor(MlirOperation op) {
  for (int i = 0; i < result_count(op); i++)
    if (mlirTypeIsATensor(type_of(op_result(op, i)))) return true;
  return false;
}

static bool is_real_call(MlirOperation op) { return op_is(op, "func.call") && !op_is_check(op); }

static bool needs_bufferizing(MlirOperation op) {
  bool needs = has_tensor(op) || op_in_dialects(op, "bufferization") || op_is(op, "memref.realloc");
  for (intptr_t i = 0;
       op_is(op, "func.func") && i < mlirFunctionTypeGetNumInputs(function_type(op)); i++)
    needs |= mlirTypeIsATensor(mlirFunctionTypeGetInput(function_type(op), i));
  return needs;
}

static bool is_unbufferizable(MlirOperation op) {
  return has_tensor(op) &&
         !op_in_dialects(op,
                         "arith bufferization builtin func linalg ml_program scf tensor vector");
}

lockstep_status_t bufferize(MlirOperation module, const lockstep_options_t *options,
                            lockstep_error_t *error) {
  bool tuned = options->opt_level > 0;
  if (!options->find_faults) ir_drop_tile_watch(module);
  TRY(lower_fix_vscale(module, options->vscale, error));
  TRY(normalize(module, error));
  MlirOperation leftover = ir_find_op(module, is_unbufferizable);
  if (leftover.ptr)
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, leftover, "'%s' has no lowering",
                   op_name(leftover));
  guard_fusion(module);
  TRY(lower_settle_float_flags(module, options->fuse_fma, error));
  check_linalg_shapes(module);
  for_each_named(module, "func.func", mark_tensor_boundaries);

  if (tuned) {
    if (ir_find_op(module, is_real_call).ptr)
      TRY(run_passes(module, "inline{default-pipeline=},symbol-dce," CANONICALIZE, error));
    if (ir_contains_dialect(module, "linalg")) TRY(fuse_elementwise(module, options, error));
    for_each_named(module, "linalg.generic", localize_outputs);
    TRY(run_passes(module, SETTLE_SIZES, error));
  }
  guard_branches(module);
  /* But a value that goes into a slice of another is made there. */
  if (tuned && ir_contains_op(module, "tensor.insert_slice tensor.parallel_insert_slice "
                                      "bufferization.materialize_in_destination"))
    TRY(run_passes(module, "eliminate-empty-tensors", error));
  guard_bufferization(module);
  if (ir_find_op(module, needs_bufferizing).ptr) TRY(run_passes(module, bufferize_pipeline, error));
  guard_lift_veils(module, UNTIL_BUFFERIZED);
  /* Bufferization leaves copies of a buffer to itself, which these remove. */
  if (tuned) TRY(run_passes(module, CANONICALIZE ",cse," CANONICALIZE, error));
  TRY(lower_f8(module, error));
  for_each_named(module, "func.call", drop_idle_check);
  check_views(module);
  for_each_named(module, "memref.copy", lower_convert_copy_to_generic);
  return run_passes(module,
                    tuned ? "linalg-generalize-named-ops,lower-affine," CANONICALIZE ",cse"
                          : "lower-affine",
                    error);
}

lockstep_status_t lower_to_buffers(MlirOperation module, const lockstep_options_t *options,
                                   lockstep_error_t *error) {
  TRY(bufferize(module, options, error));
  TRY(lower_integer_powers(module, error));
  split_loops(module, options->loop_split_threshold);
  lower_define_poison_results(module);
  guard_complex_functions(module);
  lower_expand_wide_conversions(module);
  TRY(lower_gpu_reductions(module, error));
  lower_split_shuffles(module);
  lower_derived_ids(module);
  return LOCKSTEP_OK;
}

lockstep_status_t bufferize_source(const lockstep_source_t *source, MlirOperation *out_module,
                                   lockstep_error_t *error) {
  MlirOperation module = mlirOperationClone(source->module);
  callbacks_mark(module, source->context);
  lockstep_status_t status = lower_to_buffers(module, source->options, error);
  if (status == LOCKSTEP_OK) status = lower_outline_kernels(module, error);
  if (status == LOCKSTEP_OK)
    status = lower_dump_stage(source->options, "2-bufferized", module, error);
  if (status != LOCKSTEP_OK) mlirOperationDestroy(module);
  *out_module = status == LOCKSTEP_OK ? module : NO_OP;
  return status;
}
