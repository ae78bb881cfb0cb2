/* The user's own passes. They run one at a time, so that each function's last signature on memrefs
 * is known when a pass turns it into an llvm.func; see llvm_entries.c. */
#include "api/objects.h"
#include "ir/rewrite.h"
#include "lower/llvm_entries.h"
#include "lower/lower.h"

#include <lockstep/derive.h>
#include <mlir-c/Dialect/Transform/Interpreter.h>
#include <mlir-c/Pass.h>

typedef struct {
  MlirOperation module;
  lockstep_status_t status;
  lockstep_error_t *error;
} runner_t;

static lockstep_status_t try_pass(MlirOperation module, const char *pipeline,
                                  lockstep_error_t *error) {
  MlirContext context = mlirOperationGetContext(module);
  diagnostics_t diagnostics;
  diagnostics_begin(&diagnostics, context);
  MlirPassManager manager = mlirPassManagerCreateOnOperation(context, string_ref(op_name(module)));
  mlirPassManagerEnableVerifier(manager, false);
  lockstep_status_t status = LOCKSTEP_OK;
  if (mlirLogicalResultIsFailure(mlirOpPassManagerAddPipeline(
          mlirPassManagerGetAsOpPassManager(manager), string_ref(pipeline), ir_append_to_text,
          &diagnostics.message)))
    status = LOCKSTEP_INVALID_ARGUMENT;
  else if (mlirLogicalResultIsFailure(mlirPassManagerRunOnOp(manager, module)))
    status = LOCKSTEP_COMPILE_FAILED;
  else if (!mlirOperationVerify(module))
    status = LOCKSTEP_INVALID_IR;
  mlirPassManagerDestroy(manager);
  return diagnostics_end(&diagnostics, status, "it gave no reason", error);
}

/* `pipeline` is the pass, under the ops that it is for: "func.func(name{options})". */
static lockstep_status_t run_user_pass(MlirOperation op, lockstep_pass_t pass, const char *pipeline,
                                       lockstep_error_t *error) {
  size_t length = strcspn(pipeline, "({)");
  text_t word = {0};
  lockstep_status_t status = LOCKSTEP_OK;
  if (pipeline[length] == '(') {
    text_append(&word, pipeline, length);
    FOR_EACH_OP (inner, op_body(op))
      if (status == LOCKSTEP_OK && region_count(inner) &&
          (op_is(inner, word.data) || same_string(word.data, "any")))
        status = run_user_pass(inner, pass, pipeline + length + 1, error);
  } else {
    if (pipeline[length] == '{')
      text_append(&word, pipeline + length + 1,
                  (size_t)(strrchr(pipeline, '}') - pipeline) - length - 1);
    error_set(error, "it gave no reason");
    if (pass(op, text_string(&word), error) != LOCKSTEP_OK)
      status = LOCKSTEP_COMPILE_FAILED;
    else if (ir_verify_op(op, error) != LOCKSTEP_OK)
      status = LOCKSTEP_INVALID_IR;
  }
  text_free(&word);
  return status;
}

/* mlir-opt nests a flat pass under the op that it is for, which only MLIR's complaint tells. */
static bool append_missing_anchor(text_t *text, const char *complaint) {
  static const char mark[] = "restricted to '";
  const char *anchor = strstr(complaint, mark);
  if (anchor)
    text_append(text, anchor + strlen(mark), strcspn(anchor + strlen(mark), "'"));
  else if (strstr(complaint, "unable to schedule pass") ||
           strstr(complaint, "schedule a pass on an unsupported op"))
    text_printf(text, "func.func");
  return text->size;
}

static void blame_pass(const char *name, lockstep_status_t status, lockstep_error_t *error) {
  static const char mark[] = "error: ";
  const char *effect = "cannot be run";
  if (status == LOCKSTEP_INVALID_IR) effect = "left invalid IR";
  if (status == LOCKSTEP_COMPILE_FAILED) effect = "failed";
  /* Of a pipeline that does not parse, MLIR also gives a place and a copy, which say nothing. */
  if (status == LOCKSTEP_INVALID_ARGUMENT) {
    const char *cause = strstr(error->message, mark);
    if (cause) memmove(error->message, cause + strlen(mark), strlen(cause + strlen(mark)) + 1);
    error->message[strcspn(error->message, "\n")] = '\0';
  }
  error_prefix(error, "the pass '%s' %s: ", name, effect);
}

static bool run_pass(void *user, const char *name, const char *pipeline) {
  static const char top[] = "builtin.module(";
  runner_t *runner = user;
  text_t inner = {0}, nested = {0};
  bool anchored = starts_with(pipeline, top);
  text_append(&inner, pipeline + (anchored ? strlen(top) : 0),
              strlen(pipeline) - (anchored ? strlen(top) + 1 : 0));
  lower_note_signatures(runner->module);
  lockstep_pass_t own = api_find_user_pass(name);
  runner->status = own ? run_user_pass(runner->module, own, inner.data, runner->error)
                       : try_pass(runner->module, inner.data, runner->error);
  if (runner->status != LOCKSTEP_OK && append_missing_anchor(&nested, runner->error->message)) {
    text_printf(&nested, "(%s)", inner.data);
    runner->status = try_pass(runner->module, nested.data, runner->error);
  }
  lower_drop_unneeded_signatures(runner->module);
  if (runner->status != LOCKSTEP_OK) blame_pass(name, runner->status, runner->error);
  text_free(&inner);
  text_free(&nested);
  return runner->status == LOCKSTEP_OK;
}

static bool is_main_sequence(MlirOperation op) {
  return op_is(op, "transform.named_sequence") && same_string(symbol_name(op), "__transform_main");
}

static lockstep_status_t refuse_script(const lockstep_module_t *script, lockstep_error_t *error) {
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
              "%s: there is no transform.named_sequence @__transform_main", script->name);
}

lockstep_status_t lockstep_derive_script_beginning(const lockstep_module_t *script, size_t count,
                                                   lockstep_module_t **out_script,
                                                   lockstep_party_t *out_last,
                                                   lockstep_error_t *error) {
  REQUIRE(out_script);
  *out_script = NULL;
  REQUIRE(script);
  REQUIRE(out_last);
  MlirOperation whole = ir_find_op(module_as_written(script), is_main_sequence);
  if (!whole.ptr || !op_body(whole).ptr) return refuse_script(script, error);
  MlirOperation copy = mlirOperationClone(module_as_written(script));
  MlirOperation sequence = ir_find_op(copy, is_main_sequence);
  op_list_t ops = {0};
  FOR_EACH_OP (op, op_body(sequence)) LIST_PUSH(&ops, op);
  size_t steps = ops.count - 1; /* the last op is the yield */
  if (count && count < ops.count) {
    mlirOperationSetOperands(ops.items[steps], 0, NULL);
    ir_derive_function_type(sequence, argument_count(op_body(sequence)), NO_VALUES);
    while (steps > count) mlirOperationDestroy(ops.items[--steps]);
    place_t place = op_place(ops.items[count - 1]);
    *out_last = (lockstep_party_t){place.file, place.line, place.column,
                                   .op = op_name(ops.items[count - 1])};
    *out_script = module_derive(script, copy);
  } else {
    mlirOperationDestroy(copy);
  }
  LIST_FREE(&ops);
  if (*out_script) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_NOT_FOUND, "%s: it has %zu steps", script->name, steps);
}

static lockstep_status_t apply_script(MlirOperation module, const lockstep_module_t *script,
                                      lockstep_error_t *error) {
  MlirOperation sequence = ir_find_op(module_as_written(script), is_main_sequence);
  if (!sequence.ptr) return refuse_script(script, error);
  lower_note_signatures(module);
  diagnostics_t diagnostics;
  diagnostics_begin(&diagnostics, mlirOperationGetContext(module));
  MlirTransformOptions options = mlirTransformOptionsCreate();
  bool applied = mlirLogicalResultIsSuccess(mlirTransformApplyNamedSequence(
                     module, sequence, op_parent(sequence), options)) &&
                 mlirOperationVerify(module);
  mlirTransformOptionsDestroy(options);
  lower_drop_unneeded_signatures(module);
  return diagnostics_end(&diagnostics, applied ? LOCKSTEP_OK : LOCKSTEP_COMPILE_FAILED,
                         "the transform script failed", error);
}

lockstep_status_t lockstep_derive_lowered(const lockstep_module_t *module,
                                          const lockstep_lowering_t *given,
                                          lockstep_module_t **out_module, lockstep_error_t *error) {
  REQUIRE(out_module);
  *out_module = NULL;
  REQUIRE(module);
  REQUIRE(given);
  lockstep_error_t ignored;
  lockstep_lowering_t lowering = {0};
  memory_copy_sized(&lowering, sizeof lowering, given);
  if (lowering.transform && lowering.transform->context != module->context)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "the script belongs to another context");
  runner_t runner = {mlirOperationClone(module_as_written(module)), LOCKSTEP_OK,
                     error ? error : &ignored};
  op_list_t functions = ir_collect_ops(runner.module, "func.func");
  LIST_EACH (function, functions)
    if (!op_has_attr(*function, "sym_visibility")) lower_protect_tensor_arguments(*function);
  LIST_FREE(&functions);
  if (lowering.transform) runner.status = apply_script(runner.module, lowering.transform, error);
  if (runner.status == LOCKSTEP_OK && lowering.pipeline) {
    lockstep_status_t status = lockstep_pipeline_visit(lowering.pipeline, run_pass, &runner, error);
    if (status != LOCKSTEP_OK) runner.status = status;
  }
  if (runner.status == LOCKSTEP_OK)
    *out_module = module_derive(module, runner.module);
  else
    mlirOperationDestroy(runner.module);
  return runner.status;
}

lockstep_status_t lockstep_derive_lowered_entry(const lockstep_entry_t *entry,
                                                const lockstep_lowering_t *lowering,
                                                const lockstep_entry_t **out_entry,
                                                lockstep_error_t *error) {
  REQUIRE(out_entry);
  *out_entry = NULL;
  REQUIRE(entry);
  /* A bare kernel's host function is in no module yet. */
  const lockstep_entry_t *alone = NULL;
  if (entry->wraps_kernel)
    TRY(entry_derive(entry, mlirOperationClone(entry->source), &alone, error));
  lockstep_module_t *module = NULL;
  lockstep_status_t status =
      lockstep_derive_lowered((alone ? alone : entry)->module, lowering, &module, error);
  if (status == LOCKSTEP_OK)
    status = lockstep_module_find_entry(module, entry->name, out_entry, error);
  if (status != LOCKSTEP_OK) lockstep_module_destroy(module);
  if (alone) lockstep_module_destroy(alone->module);
  return status;
}
