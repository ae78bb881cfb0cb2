/* The `verify` option: the caller's own call is the candidate, and ref runs on a copy of its
 * arguments from before it. */
#include "check/verifier.h"

#include "check/checker.h"

struct lockstep_verifier {
  lockstep_check_t check;
  lockstep_options_t options;
  checker_t checker; /* made at the first call */
  LIST(char *) passed;
};

lockstep_verifier_t *verifier_create(const lockstep_entry_t *entry, lockstep_backend_t *backend,
                                     const lockstep_options_t *options) {
  lockstep_verifier_t *verifier = NEW(lockstep_verifier_t);
  verifier->options = *options;
  verifier->check = (lockstep_check_t){.entry = entry, .backend = backend};
  verifier->check.options = &verifier->options;
  return verifier;
}

void verifier_destroy(lockstep_verifier_t *verifier) {
  if (!verifier) return;
  checker_free(&verifier->checker);
  LIST_EACH (shapes, verifier->passed) free(*shapes);
  LIST_FREE(&verifier->passed);
  free(verifier);
}

/* Copies keep arguments that are one view together, but not those that overlap in part. */
static bool overlap_in_part(const lockstep_entry_t *entry, const lockstep_call_t *call) {
  for (size_t i = 0; i < call->argument_count; i++)
    for (size_t j = 0; lockstep_entry_argument(entry, i)->written && j < call->argument_count;
         j++) {
      view_t a, b;
      view_init(&a, &call->arguments[i]);
      view_init(&b, &call->arguments[j]);
      if (!view_is_same(&a.tensor, &b.tensor) && tensor_overlaps(&a.tensor, &b.tensor)) return true;
    }
  return false;
}

static lockstep_status_t copy_arguments(lockstep_backend_t *backend, const lockstep_call_t *call,
                                        arrays_t *copies, lockstep_error_t *error) {
  *copies = arrays_create(call->argument_count);
  for (size_t i = 0; i < copies->count; i++) {
    view_t mine, theirs;
    view_init(&mine, &call->arguments[i]);
    for (size_t j = 0; j < i && !copies->items[i]; j++) {
      view_init(&theirs, &call->arguments[j]);
      if (view_is_same(&mine.tensor, &theirs.tensor) &&
          same_dtype(mine.tensor.dtype, theirs.tensor.dtype))
        copies->items[i] = arrays_borrow_one(&copies->items[j]->dl_tensor);
    }
    if (!copies->items[i]) TRY(arrays_fetch_one(backend, &mine.tensor, &copies->items[i], error));
  }
  return LOCKSTEP_OK;
}

static lockstep_status_t fetch_outputs(const lockstep_check_t *check, const lockstep_call_t *call,
                                       outcome_t *outcome, lockstep_error_t *error) {
  *outcome = (outcome_t){arrays_create(call->result_count), arrays_create(call->argument_count)};
  TRY(lockstep_backend_synchronize(check->backend, call->stream, error));
  for (size_t i = 0; i < call->result_count; i++)
    TRY(arrays_fetch_one(check->backend,
                         call->outputs ? &call->outputs[i] : &call->results[i]->dl_tensor,
                         &outcome->results.items[i], error));
  for (size_t i = 0; i < call->argument_count; i++)
    if (lockstep_entry_argument(check->entry, i)->written)
      TRY(arrays_fetch_one(check->backend, &call->arguments[i], &outcome->arguments.items[i],
                           error));
  return LOCKSTEP_OK;
}

static lockstep_status_t hold_against_ref(lockstep_verifier_t *verifier,
                                          const lockstep_call_t *call, const arrays_t *before,
                                          lockstep_error_t *error) {
  checker_t *c = &verifier->checker;
  report_t report = {.head = {.trials = 1}};
  trial_t trial = {.draw = {.values = VALUE_KINDS}, .name = "the call's own arguments"};
  lockstep_status_t status = fetch_outputs(&verifier->check, call, &trial.candidate.outcome, error);
  if (status == LOCKSTEP_OK && !c->reference.executable) {
    checker_free(c);
    status = checker_create(c, &verifier->check, false, &report, error);
  }
  if (status == LOCKSTEP_OK)
    status = side_run_reference(c, &(wishes_t){.entry = c->reference.entry, .given = *before},
                                &trial, &report, error);
  if (status == LOCKSTEP_OK && !is_finding(&report)) judge_trial(c, &trial, &report);
  if (status == LOCKSTEP_OK && is_finding(&report)) {
    report_finish(&report, &verifier->check);
    status = FAIL(error, LOCKSTEP_DISAGREEMENT, "%s", report.head.text);
  }
  trial_free(&trial);
  report_clear(&report);
  return status;
}

static lockstep_status_t call_and_verify(lockstep_verifier_t *verifier,
                                         lockstep_executable_t *executable,
                                         const lockstep_call_t *call, lockstep_error_t *error) {
  arrays_t before = {0};
  TRY(lockstep_backend_synchronize(verifier->check.backend, call->stream, error));
  lockstep_status_t status = copy_arguments(verifier->check.backend, call, &before, error);
  if (status == LOCKSTEP_OK) status = lockstep_call(executable, call, error);
  if (status == LOCKSTEP_OK) status = hold_against_ref(verifier, call, &before, error);
  for (size_t i = 0; status != LOCKSTEP_OK && call->results && i < call->result_count; i++) {
    lockstep_buffer_destroy(call->results[i]);
    call->results[i] = NULL;
  }
  arrays_free(&before);
  return status;
}

lockstep_status_t verifier_call(lockstep_verifier_t *verifier, lockstep_executable_t *executable,
                                const lockstep_call_t *call, lockstep_error_t *error) {
  lockstep_call_t plain = *call;
  plain.unverified = true;
  text_t shapes = {0};
  text_printf(&shapes, "(");
  for (size_t i = 0; i < call->argument_count; i++)
    text_append_tensor_type(&shapes, &call->arguments[i]);
  bool is_new = true;
  LIST_EACH (known, verifier->passed) is_new &= !same_string(*known, shapes.data);
  is_new = is_new && !overlap_in_part(verifier->check.entry, call);
  lockstep_status_t status = is_new ? call_and_verify(verifier, executable, &plain, error)
                                    : lockstep_call(executable, &plain, error);
  if (is_new && status == LOCKSTEP_OK)
    LIST_PUSH(&verifier->passed, shapes.data);
  else
    text_free(&shapes);
  return status;
}
