#include "ir/passes.h"

#include <mlir-c/Dialect/Transform/Interpreter.h>
#include <mlir-c/Pass.h>

static MlirLogicalResult keep_first_error(MlirDiagnostic diagnostic, void *user) {
  diagnostics_t *diagnostics = user;
  if (mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticError && !diagnostics->message.size) {
    place_t place = place_of(mlirDiagnosticGetLocation(diagnostic));
    diagnostics->line = place.line;
    if (diagnostics->file && (!place.file || same_string(place.file, "-")))
      place.file = diagnostics->file;
    text_append_place(&diagnostics->message, place);
    mlirDiagnosticPrint(diagnostic, ir_append_to_text, &diagnostics->message);
  }
  return mlirLogicalResultSuccess();
}

void diagnostics_begin(diagnostics_t *diagnostics, MlirContext context) {
  *diagnostics = (diagnostics_t){.context = context};
  diagnostics->handler =
      mlirContextAttachDiagnosticHandler(context, keep_first_error, diagnostics, NULL);
}

lockstep_status_t diagnostics_end(diagnostics_t *diagnostics, lockstep_status_t status,
                                  const char *fallback, lockstep_error_t *error) {
  mlirContextDetachDiagnosticHandler(diagnostics->context, diagnostics->handler);
  if (status != LOCKSTEP_OK && error) {
    error_set(error, "%s", diagnostics->message.size ? diagnostics->message.data : fallback);
    error->line = diagnostics->line;
  }
  text_free(&diagnostics->message);
  return status;
}

void ir_set_error_at(lockstep_error_t *error, MlirOperation op, const char *format, ...) {
  if (!error) return;
  place_t place = op_place(op);
  while (!place.file && (op = op_parent(op)).ptr) place = op_place(op);
  text_t text = {0};
  text_append_place(&text, place);
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&text, format, arguments);
  va_end(arguments);
  error_set(error, "%s", text_string(&text));
  error->line = place.line;
  text_free(&text);
}

static lockstep_status_t compile_status(bool succeeded) {
  return succeeded ? LOCKSTEP_OK : LOCKSTEP_COMPILE_FAILED;
}

lockstep_status_t run_passes(MlirOperation root, const char *pipeline, lockstep_error_t *error) {
  MlirContext context = mlirOperationGetContext(root);
  diagnostics_t diagnostics;
  diagnostics_begin(&diagnostics, context);
  MlirPassManager manager = mlirPassManagerCreateOnOperation(context, string_ref(op_name(root)));
  mlirPassManagerEnableVerifier(manager, false);
  bool succeeded = mlirLogicalResultIsSuccess(mlirOpPassManagerAddPipeline(
                       mlirPassManagerGetAsOpPassManager(manager), string_ref(pipeline),
                       ir_append_to_text, &diagnostics.message)) &&
                   mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, root)) &&
                   mlirOperationVerify(root);
  mlirPassManagerDestroy(manager);
  return diagnostics_end(&diagnostics, compile_status(succeeded), "a lowering pass failed", error);
}

lockstep_status_t run_transform(MlirOperation root, const char *script, const char *name,
                                lockstep_error_t *error) {
  MlirContext context = mlirOperationGetContext(root);
  diagnostics_t diagnostics;
  diagnostics_begin(&diagnostics, context);
  MlirOperation library = mlirOperationCreateParse(context, string_ref(script), string_ref(name));
  bool succeeded = library.ptr;
  if (succeeded) {
    MlirTransformOptions options = mlirTransformOptionsCreate();
    mlirTransformOptionsEnableExpensiveChecks(options, false);
    succeeded = mlirLogicalResultIsSuccess(
        mlirTransformApplyNamedSequence(root, ir_find_symbol(library, name), library, options));
    mlirTransformOptionsDestroy(options);
    mlirOperationDestroy(library);
  }
  return diagnostics_end(&diagnostics, compile_status(succeeded), "a transform failed", error);
}

lockstep_status_t ir_verify_op(MlirOperation root, lockstep_error_t *error) {
  diagnostics_t diagnostics;
  diagnostics_begin(&diagnostics, mlirOperationGetContext(root));
  return diagnostics_end(&diagnostics, compile_status(mlirOperationVerify(root)), "invalid IR",
                         error);
}

lockstep_status_t ir_require_dialects(MlirOperation root, const char *dialects, const char *target,
                                      lockstep_error_t *error) {
  /* A leftover op brings casts with it, and is the better thing to name. */
  MlirOperation leftover = NO_OP;
  op_list_t ops = ir_collect_ops(root, NULL);
  LIST_EACH (op, ops)
    if (!op_in_dialects(*op, dialects) &&
        (!leftover.ptr || op_in_dialects(leftover, "builtin") || op_is_inside(leftover, *op)))
      leftover = *op;
  LIST_FREE(&ops);
  if (!leftover.ptr) return LOCKSTEP_OK;
  return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, leftover, "'%s' has no lowering for %s",
                 op_name(leftover), target);
}

typedef struct {
  lockstep_writer_t write;
  void *user;
} sink_t;

static void write_piece(MlirStringRef piece, void *user) {
  const sink_t *sink = user;
  sink->write(sink->user, piece.data, piece.length);
}

void ir_print_op(MlirOperation root, lockstep_writer_t write, void *user) {
  mlirOperationPrint(root, write_piece, &(sink_t){write, user});
}
