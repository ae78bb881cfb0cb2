/* Sizes without a call: the function, cut down to the arithmetic on sizes, and compiled. */
#include "api/objects.h"

#include "jit/program.h"
#include "nest/nest.h"
#include "support/tensor.h"

static bool reads_data(MlirOperation op) {
  return !op_is_pure(op) &&
         !op_is_any(op, "func.func func.return scf.if scf.yield tensor.dim tensor.rank "
                        "tensor.empty tensor.cast memref.alloc memref.alloca");
}

static void keep_only_what_is_returned(MlirOperation function) {
  op_list_t ops = {0};
  FOR_EACH_OP (op, op_body(function)) LIST_PUSH(&ops, op);
  for (size_t i = ops.count - 1; i-- > 0;) {
    bool used = false;
    for (int r = 0; r < result_count(ops.items[i]); r++)
      used |= value_is_used(op_result(ops.items[i], r));
    if (!used) mlirOperationDestroy(ops.items[i]);
  }
  LIST_FREE(&ops);
}

/* Builds the sizes that are asked for, before the function's terminator. */
typedef void (*question_t)(builder_t *b, MlirOperation terminator, value_list_t *sizes);

static void ask_result_sizes(builder_t *b, MlirOperation terminator, value_list_t *sizes) {
  for (int i = 0; i < operand_count(terminator); i++)
    for (int d = 0; d < rank_of(type_of(op_operand(terminator, i))); d++)
      LIST_PUSH(sizes, build_dim(b, op_operand(terminator, i), d));
}

static bool sums_products(MlirOperation op) {
  if (!op_in_dialects(op, "linalg") || !region_count(op) || operand_count(op) < 3 ||
      !ir_contains_op(op, "arith.mulf arith.muli math.fma"))
    return false;
  MlirAffineMap output = operand_map(op, operand_count(op) - 1);
  return mlirAffineMapGetNumResults(output) < mlirAffineMapGetNumDims(output) &&
         mlirAffineMapGetNumDims(output) <= NEST_MAX_RANK;
}

static void ask_flops(builder_t *b, MlirOperation terminator, value_list_t *sizes) {
  MlirValue total = ix(b, 0);
  MlirValue extents[NEST_MAX_RANK];
  FOR_EACH_OP (op, mlirOperationGetBlock(terminator)) {
    if (!sums_products(op)) continue;
    nest_build_loop_extents(b, op, extents);
    MlirValue flops = ix(b, 2); /* a product and a sum at each point */
    for (intptr_t loop = 0; loop < mlirAffineMapGetNumDims(operand_map(op, 0)); loop++)
      if (extents[loop].ptr) flops = ix_mul(b, flops, extents[loop]);
    total = ix_add(b, total, flops);
  }
  LIST_PUSH(sizes, total);
}

static lockstep_status_t reduce_to_sizes(MlirOperation module, const char *name, question_t ask,
                                         lockstep_error_t *error) {
  TRY(normalize(module, error));
  TRY(run_passes(module, "inline,symbol-dce", error));
  MlirOperation function = ir_find_symbol(module, name);
  MlirOperation terminator = mlirBlockGetTerminator(op_body(function));
  if (!op_is(terminator, "func.return"))
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, terminator,
                   "the results' shapes cannot be followed through branches");
  builder_t b = builder_before(terminator);
  value_list_t sizes = {0};
  ask(&b, terminator, &sizes);
  mlirOperationSetOperands(terminator, (intptr_t)sizes.count, sizes.items);
  ir_derive_function_type(function, argument_count(op_body(function)), VALUES_OF(sizes));
  LIST_FREE(&sizes);
  TRY(run_passes(module,
                 "composite-fixed-point-pass{name=sizes pipeline=\"resolve-shaped-type-result-dims,"
                 "scf-for-loop-canonicalization,canonicalize\"}",
                 error));
  keep_only_what_is_returned(function);
  MlirOperation reader = ir_find_op(function, reads_data);
  if (reader.ptr)
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, reader,
                   "a result's shape depends on '%s', and is known only after a call",
                   op_name(reader));
  return run_passes(module, "symbol-dce", error);
}

lockstep_status_t api_reduce_to_result_sizes(MlirOperation module, const char *name,
                                             lockstep_error_t *error) {
  return reduce_to_sizes(module, name, ask_result_sizes, error);
}

static lockstep_status_t compile_question(const lockstep_entry_t *entry, question_t ask,
                                          lockstep_program_t **out, lockstep_error_t *error) {
  MlirOperation module = mlirOperationClone(entry->source);
  lockstep_status_t status = reduce_to_sizes(module, entry->name, ask, error);
  if (status == LOCKSTEP_OK)
    status =
        bufferize(module, &(lockstep_options_t){.struct_size = sizeof(lockstep_options_t)}, error);
  if (status == LOCKSTEP_OK)
    status = program_create(module, entry->name, &(program_settings_t){0}, out, error);
  mlirOperationDestroy(module);
  return status;
}

typedef struct {
  lockstep_invocation_t invocation;
  lockstep_shape_t *shapes;
} query_t;

static lockstep_status_t take_size(const lockstep_invocation_t *invocation, size_t index,
                                   const DLTensor *view, void **block, lockstep_error_t *error) {
  (void)block;
  (void)error;
  lockstep_shape_t *shape = ((const query_t *)invocation)->shapes;
  /* The function returns the sizes of all results in a row. */
  for (; index >= (size_t)shape->rank; shape++) index -= (size_t)shape->rank;
  shape->sizes[index] = *(const int64_t *)view->data;
  return LOCKSTEP_OK;
}

static lockstep_status_t answer(lockstep_program_t *program, const DLTensor *arguments,
                                size_t count, lockstep_shape_t *shapes, lockstep_error_t *error) {
  view_t *views = NEW_ARRAY(view_t, count);
  DLTensor *tensors = NEW_ARRAY(DLTensor, count);
  for (size_t i = 0; i < count; i++) {
    view_init(&views[i], &arguments[i]);
    tensors[i] = views[i].tensor;
  }
  query_t query = {{.struct_size = sizeof query.invocation,
                    .arguments = tensors,
                    .argument_count = count,
                    .give_result = take_size},
                   shapes};
  lockstep_status_t status = program_run(program, &query.invocation, NULL, error);
  free(views);
  free(tensors);
  return status;
}

lockstep_status_t lockstep_entry_count_flops(const lockstep_entry_t *entry,
                                             const DLTensor *arguments, size_t argument_count,
                                             double *out_flops, lockstep_error_t *error) {
  REQUIRE(entry);
  REQUIRE(out_flops);
  lockstep_error_t ignored;
  if (!error) error = &ignored;
  lockstep_program_t *program = NULL;
  TRY(api_check_arguments(entry, arguments, argument_count, error));
  TRY(compile_question(entry, ask_flops, &program, error));
  lockstep_shape_t count = {.rank = 1};
  lockstep_status_t status = answer(program, arguments, argument_count, &count, error);
  program_destroy(program);
  *out_flops = (double)count.sizes[0];
  return status;
}

lockstep_status_t lockstep_entry_result_shapes(const lockstep_entry_t *entry,
                                               const DLTensor *arguments, size_t argument_count,
                                               lockstep_shape_t *out_shapes,
                                               lockstep_error_t *error) {
  REQUIRE(entry);
  REQUIRE(out_shapes || !entry->result_count);
  lockstep_error_t ignored;
  if (!error) error = &ignored;
  TRY(api_check_arguments(entry, arguments, argument_count, error));
  bool dynamic = false;
  for (size_t i = 0; i < entry->result_count; i++) {
    const lockstep_param_t *result = lockstep_entry_result(entry, i);
    if (result->rank == LOCKSTEP_UNRANKED)
      return FAIL(error, LOCKSTEP_UNSUPPORTED,
                  "result %zu is unranked, so its shape is known only after a call", i);
    out_shapes[i].rank = result->rank;
    for (int d = 0; d < result->rank; d++) {
      out_shapes[i].sizes[d] = result->shape[d];
      dynamic |= result->shape[d] == LOCKSTEP_DYNAMIC;
    }
  }
  if (!dynamic) return LOCKSTEP_OK;
  if (!entry->shape_function)
    TRY(compile_question(entry, ask_result_sizes, &((lockstep_entry_t *)entry)->shape_function,
                         error));
  return answer(entry->shape_function, arguments, argument_count, out_shapes, error);
}
