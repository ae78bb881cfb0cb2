/* Running upstream passes, with MLIR's diagnostics turned into errors. */
#ifndef LOCKSTEP_IR_PASSES_H
#define LOCKSTEP_IR_PASSES_H

#include "ir/query.h"
#include "support/error.h"

#include <mlir-c/Diagnostics.h>

typedef struct {
  MlirContext context;
  MlirDiagnosticHandlerID handler;
  const char *file; /* if set, it stands for the parser's "-", and for no place at all */
  text_t message;   /* the first error */
  int line;
} diagnostics_t;

void diagnostics_begin(diagnostics_t *diagnostics, MlirContext context);
/* Returns `status`. Unless that is LOCKSTEP_OK, `error` gets the first error, or else `fallback`.
 */
lockstep_status_t diagnostics_end(diagnostics_t *diagnostics, lockstep_status_t status,
                                  const char *fallback, lockstep_error_t *error);

/* Sets an error that begins with the place of `op`. */
void ir_set_error_at(lockstep_error_t *error, MlirOperation op, const char *format, ...)
    PRINTF_LIKE(3);
#define FAIL_AT(error, status, op, ...)                                                            \
  (ir_set_error_at(error, op, __VA_ARGS__), (lockstep_status_t)(status))

/* The canonicalizer, without a pattern that changes results: [while-repeated-result] in
 * docs/upstream.md. */
#define CANONICALIZE "canonicalize{disable-patterns='(anonymous namespace)::WhileMoveIfDown'}"

/* `pipeline` is in mlir-opt's syntax, without the outermost op's name. */
lockstep_status_t run_passes(MlirOperation root, const char *pipeline, lockstep_error_t *error);
/* Applies the sequence called `name` of a transform-dialect script. */
lockstep_status_t run_transform(MlirOperation root, const char *script, const char *name,
                                lockstep_error_t *error);
void ir_print_op(MlirOperation root, lockstep_writer_t write, void *user);
lockstep_status_t ir_verify_op(MlirOperation root, lockstep_error_t *error);
/* Fails at the first op that is in none of `dialects`, other than `root`. */
lockstep_status_t ir_require_dialects(MlirOperation root, const char *dialects, const char *target,
                                      lockstep_error_t *error);

#endif
