#include "check/checker.h"
#include "support/clock.h"

void sides_announce(const checker_t *c, bool running, const side_t *side) {
  if (c->check.progress)
    c->check.progress(c->check.user, running, lockstep_backend_name(side->backend));
}

bool sides_models_own_kernels(const lockstep_check_t *check) {
  return lockstep_entry_launches_kernels(check->entry) &&
         lockstep_backend_has(check->backend, LOCKSTEP_MODELS_KERNELS);
}

/* ---- Signatures ---- */

static bool same_array(const lockstep_param_t *a, const lockstep_param_t *b) {
  bool same = a->bits == b->bits && a->rank == b->rank &&
              (same_dtype(a->dtype, b->dtype) ||
               (dtype_is_integer(a->dtype) && dtype_is_integer(b->dtype)));
  for (int d = 0; same && d < a->rank; d++)
    same = a->shape[d] == b->shape[d] || a->shape[d] == LOCKSTEP_DYNAMIC ||
           b->shape[d] == LOCKSTEP_DYNAMIC;
  return same;
}

static lockstep_status_t require_same(const char *role, size_t index, const lockstep_param_t *spec,
                                      const lockstep_param_t *other, bool is_destination,
                                      lockstep_error_t *error) {
  if (spec && other && same_array(spec, other) &&
      (is_destination ? other->kind == LOCKSTEP_MEMREF
                      : (spec->kind == LOCKSTEP_SCALAR) == (other->kind == LOCKSTEP_SCALAR)))
    return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
              "the signatures differ: %s %zu is %s in the spec, and %s%s in the kernel", role,
              index, spec ? spec->type : "missing", is_destination ? "the argument for it is " : "",
              other ? other->type : "missing");
}

/* Destinations follow the spec's arguments, or are its last ones, as in destination passing. */
static lockstep_status_t match_signatures(checker_t *c, lockstep_error_t *error) {
  const lockstep_entry_t *spec = c->reference.entry, *other = c->candidate.entry;
  size_t arguments = lockstep_entry_argument_count(spec);
  size_t results = lockstep_entry_result_count(spec);
  size_t theirs = lockstep_entry_argument_count(other);
  if (results && !lockstep_entry_result_count(other) && theirs >= results &&
      (theirs == arguments + results || theirs == arguments))
    c->first_destination = theirs - results;
  bool has_destinations = c->first_destination != SIZE_MAX;
  for (size_t i = 0; i < arguments || (i < theirs && !has_destinations); i++)
    TRY(require_same("argument", i, lockstep_entry_argument(spec, i),
                     lockstep_entry_argument(other, i), false, error));
  for (size_t i = 0; i < results || lockstep_entry_result(other, i); i++)
    TRY(require_same("result", i, lockstep_entry_result(spec, i),
                     has_destinations ? lockstep_entry_argument(other, c->first_destination + i)
                                      : lockstep_entry_result(other, i),
                     has_destinations, error));
  return LOCKSTEP_OK;
}

/* ---- Compiling ---- */

static void adopt(checker_t *c, side_t *side, const lockstep_entry_t *derived) {
  if (!derived) return;
  LIST_PUSH(&c->derived, lockstep_entry_module(derived));
  side->entry = derived;
}

static lockstep_status_t observe(checker_t *c, side_t *side, lockstep_error_t *error) {
  const lockstep_entry_t *observed = NULL;
  TRY(lockstep_derive_observed(side->entry, &observed, error));
  c->prints |= observed != NULL;
  adopt(c, side, observed);
  return LOCKSTEP_OK;
}

static lockstep_context_t *context_of(const checker_t *c) {
  return lockstep_module_context(lockstep_entry_module(c->check.entry));
}

/* Optimising an op takes about as long as running it unoptimised a million times. */
int32_t sides_level_for(const checker_t *c, int32_t level, double calls) {
  return c->reference_survey->repeats * calls < 1e6 ? 0 : level;
}

double sides_expected_trials(const checker_t *c) {
  enum { FEW = 12, MANY = 40 };
  if (c->check.trials) return c->check.trials;
  bool is_deep = c->reference_survey->contractions >= DEEP_CONTRACTIONS;
  return is_rewritten(&c->check) && !is_deep ? MANY : FEW;
}

static lockstep_status_t compile(checker_t *c, side_t *side, lockstep_options_t options,
                                 lockstep_error_t *error) {
  options.find_faults = true;
  options.verify = false;
  sides_announce(c, false, side);
  return lockstep_compile(side->entry, side->backend, &options, &side->executable, error);
}

static lockstep_status_t compile_candidate(checker_t *c, report_t *report,
                                           lockstep_error_t *error) {
  TRY(compile(c, &c->candidate, c->options, error));
  if (!is_rewritten(&c->check)) return LOCKSTEP_OK;
  if (!lockstep_entry_launches_kernels(c->candidate.entry)) {
    if (!lockstep_backend_numerics(c->candidate.backend)->uses_tensor_cores ||
        !lockstep_entry_has_narrow_sums(c->candidate.entry))
      return LOCKSTEP_OK;
    c->as_written = (side_t){c->candidate.entry, c->reference.backend, NULL};
    return compile(c, &c->as_written, (lockstep_options_t)LOCKSTEP_OPTIONS_INIT, error);
  }
  if (c->candidate.backend == c->reference.backend) return LOCKSTEP_OK;
  /* In MLIR, a kernel still has each dimension's bounds, and barriers that all threads must reach.
   */
  c->inspector = (side_t){c->candidate.entry, c->reference.backend, NULL};
  if (compile(c, &c->inspector, c->options, error) == LOCKSTEP_OK ||
      lockstep_backend_has(c->candidate.backend, LOCKSTEP_MODELS_KERNELS))
    return LOCKSTEP_OK;
  if (lockstep_backend_find(context_of(c), "sim", &c->inspector.backend, error) != LOCKSTEP_OK ||
      compile(c, &c->inspector, c->options, error) != LOCKSTEP_OK)
    report_add_note(report, "the kernels were not searched for faults: %s", error->message);
  return LOCKSTEP_OK;
}

static bool keeps_every_bit(const lockstep_numerics_t *numerics) {
  return !numerics->reorders_reductions && !numerics->fuses_contractions &&
         !numerics->uses_tensor_cores && !numerics->rescales_attention && numerics->math_ulps == 0;
}

lockstep_status_t checker_create(checker_t *c, const lockstep_check_t *check, bool with_candidate,
                                 report_t *report, lockstep_error_t *error) {
  const lockstep_entry_t *spec = check->spec ? check->spec : check->entry, *lowered = NULL;
  *c = (checker_t){.check = *check,
                   .options = *check->options,
                   .reference = {.entry = spec},
                   .candidate = {check->entry, check->backend, NULL},
                   .witness = {.check_start = clock_seconds()},
                   .first_destination = SIZE_MAX,
                   .first_fed = SIZE_MAX,
                   .evidence = create_evidence(spec)};
  TRY(lockstep_backend_find(lockstep_module_context(lockstep_entry_module(spec)), "ref",
                            &c->reference.backend, error));
  if (check->reference) c->reference.backend = check->reference;
  sides_announce(c, false, &c->candidate);
  if (check->lowering)
    TRY(lockstep_derive_lowered_entry(check->entry, check->lowering, &lowered, error));
  if (lowered) passes_note_idle(check->entry, lowered, report);
  adopt(c, &c->candidate, lowered);
  TRY(match_signatures(c, error));
  TRY(observe(c, &c->reference, error));
  TRY(observe(c, &c->candidate, error));
  c->prints &= with_candidate;
  c->reference_survey = lockstep_survey_create(c->reference.entry);
  c->candidate_survey = lockstep_survey_create(c->candidate.entry);
  /* A kernel's atomics may add in another order. */
  c->needs_same_bits =
      check->exact || (!is_rewritten(check) && !lockstep_entry_launches_kernels(check->entry) &&
                       keeps_every_bit(lockstep_backend_numerics(check->backend)));
  if (with_candidate) TRY(compile_candidate(c, report, error));
  lockstep_options_t plain = c->options;
  plain.schedule = NULL;
  plain.loop_split_threshold = 0;
  plain.dump_folder = NULL;
  if (!check->reference)
    plain.opt_level = sides_level_for(c, plain.opt_level, sides_expected_trials(c));
  if (!is_rewritten(check) && check->backend == c->reference.backend) plain.opt_level = 0;
  lockstep_status_t status = compile(c, &c->reference, plain, error);
  if (status == LOCKSTEP_UNSUPPORTED && !is_rewritten(check) && !check->reference &&
      check->backend != c->reference.backend && lockstep_entry_launches_kernels(spec)) {
    /* Kernels that are PTX, or hold some, have no other meaning than what that does. */
    TRY(lockstep_backend_find(context_of(c), "sim", &c->reference.backend, error));
    status = compile(c, &c->reference, plain, error);
  }
  report->reference = c->reference.backend;
  if (status != LOCKSTEP_OK && check->lowering && !check->spec)
    error_prefix(error, "the reference runs the module without your passes; where only they can "
                        "lower it, give a spec with --against: ");
  return status;
}

void checker_free(checker_t *c) {
  lockstep_executable_destroy(c->reference.executable);
  lockstep_executable_destroy(c->candidate.executable);
  lockstep_executable_destroy(c->inspector.executable);
  lockstep_executable_destroy(c->as_written.executable);
  lockstep_executable_destroy(c->tracked.executable);
  lockstep_executable_destroy(c->scout);
  witness_free(&c->witness);
  LIST_EACH (module, c->derived) lockstep_module_destroy(*module);
  LIST_FREE(&c->derived);
  free(c->evidence);
  lockstep_survey_destroy(c->reference_survey);
  lockstep_survey_destroy(c->candidate_survey);
}

/* ---- Running ---- */

void answer_free(answer_t *answer) {
  outcome_free(&answer->outcome);
  printed_free(&answer->printed);
  arrays_free(&answer->prints);
}

void trial_free(trial_t *trial) {
  moves_free(trial);
  arrays_free(&trial->inputs);
  answer_free(&trial->reference);
  answer_free(&trial->candidate);
  answer_free(&trial->tracked);
}

static lockstep_status_t take_faults(listener_t *listener, lockstep_status_t status,
                                     report_t *report, const lockstep_error_t *error) {
  if (status != LOCKSTEP_KERNEL_FAULT) {
    faults_free(&listener->faults);
    return status;
  }
  faults_note_error(listener, error);
  report->faults = listener->faults;
  report->head.verdict = LOCKSTEP_FAULT;
  return LOCKSTEP_OK;
}

lockstep_status_t side_run_reference(checker_t *c, const wishes_t *wishes, trial_t *trial,
                                     report_t *report, lockstep_error_t *error) {
  const side_t *side = &c->reference;
  sides_announce(c, true, side);
  listener_t listener = {
      .entry = side->entry, .backend = side->backend, .printed = &trial->reference.printed};
  lockstep_status_t status = call_on_draw(wishes, side->executable, &listener, true, &trial->draw,
                                          &trial->inputs, &trial->reference.outcome, error);
  TRY(take_faults(&listener, status, report, error));
  if (status == LOCKSTEP_OK) return status;
  return inputs_make(wishes, &trial->draw, true, &trial->inputs, error);
}

/* The first input that could be the same memory as a destination like this; NULL if none. */
static const DLTensor *input_like(const checker_t *c, const trial_t *trial, const DLTensor *like) {
  for (size_t i = 0; i < trial->inputs.count; i++) {
    const DLTensor *input = &trial->inputs.items[i]->dl_tensor;
    if (lockstep_entry_argument(c->candidate.entry, i)->kind == LOCKSTEP_MEMREF &&
        shape_is_same(input, like) && same_dtype(input->dtype, like->dtype))
      return input;
  }
  return NULL;
}

/* The reference's inputs, and a poisoned array for each destination that follows them. */
lockstep_status_t sides_candidate_inputs(const checker_t *c, const trial_t *trial, arrays_t *inputs,
                                         lockstep_error_t *error) {
  *inputs = arrays_create(lockstep_entry_argument_count(c->candidate.entry));
  for (size_t i = 0; i < trial->inputs.count; i++)
    inputs->items[i] = arrays_borrow_one(&trial->inputs.items[i]->dl_tensor);
  for (size_t i = trial->inputs.count; i < inputs->count; i++) {
    const DLTensor *like =
        &trial->reference.outcome.results.items[i - trial->inputs.count]->dl_tensor;
    if (trial->draw.aliases && i == trial->inputs.count && input_like(c, trial, like)) {
      inputs->items[i] = arrays_borrow_one(input_like(c, trial, like));
      continue;
    }
    TRY(lockstep_buffer_create(NULL, like->dtype, like->ndim, like->shape, &inputs->items[i],
                               error));
    memset(inputs->items[i]->dl_tensor.data, unwritten_byte(trial->draw.serial),
           tensor_bytes(like));
  }
  return LOCKSTEP_OK;
}

static void turn_destinations_into_results(const checker_t *c, arrays_t *inputs,
                                           outcome_t *outcome) {
  arrays_free(&outcome->results);
  outcome->results = arrays_create(inputs->count - c->first_destination);
  for (size_t i = c->first_destination; i < inputs->count; i++) {
    DLManagedTensor **source =
        outcome->arguments.items[i] ? &outcome->arguments.items[i] : &inputs->items[i];
    outcome->results.items[i - c->first_destination] = *source;
    *source = NULL;
  }
}

static void keep_note(void *report, const char *note) { report_add_note(report, "%s", note); }

lockstep_status_t side_run(checker_t *c, const side_t *side, trial_t *trial, report_t *report,
                           lockstep_error_t *error) {
  answer_free(&trial->candidate);
  listener_t listener = {.entry = side->entry,
                         .backend = side->backend,
                         .printed = &trial->candidate.printed,
                         .hear_note = side == &c->candidate ? keep_note : NULL,
                         .hearer = report};
  lockstep_call_t settings = call_with_listener(&listener, true);
  settings.thread_order = trial->thread_order;
  /* The rehearsal has watched other values and orders, so once will do at full size. */
  settings.unwatched = trial->is_unwatched || (c->is_rehearsed && trial->draw.serial > 0);
  arrays_t inputs = {0};
  sides_announce(c, true, side);
  lockstep_status_t status = sides_candidate_inputs(c, trial, &inputs, error);
  if (status == LOCKSTEP_OK)
    status = layouts_call_with_gaps(c, side, trial->layout, &inputs, &settings,
                                    &trial->candidate.outcome, error);
  if (status == LOCKSTEP_OK && c->first_destination != SIZE_MAX)
    turn_destinations_into_results(c, &inputs, &trial->candidate.outcome);
  arrays_free(&inputs);
  return take_faults(&listener, status, report, error);
}

/* Linux puts a process's heap and mappings there. */
static bool looks_like_address(uint64_t word) { return word >> 46 == 1; }

/* A kernel may store pointers, as in a tensor map that it builds. Each run has its own buffers. */
static void excuse_addresses(const trial_t *trial, report_t *report) {
  const arrays_t *ours = &trial->candidate.outcome.arguments;
  const arrays_t *theirs = &trial->reference.outcome.arguments;
  for (size_t i = 0; i < ours->count && i < theirs->count; i++) {
    if (!ours->items[i] || !theirs->items[i]) continue;
    const DLTensor *array = &ours->items[i]->dl_tensor;
    uint64_t *words = array->data;
    const uint64_t *others = theirs->items[i]->dl_tensor.data;
    for (size_t w = 0; dtype_is_integer(array->dtype) && w < tensor_bytes(array) / sizeof *words;
         w++) {
      if (words[w] == others[w] || !looks_like_address(words[w]) || !looks_like_address(others[w]))
        continue;
      words[w] = others[w];
      report_add_note(report,
                      "argument %zu holds what look like addresses, which were not compared", i);
    }
  }
}

lockstep_status_t side_run_candidate(checker_t *c, trial_t *trial, report_t *report,
                                     lockstep_error_t *error) {
  if (c->inspector.executable) TRY(side_run(c, &c->inspector, trial, report, error));
  if (!is_finding(report)) TRY(side_run(c, &c->candidate, trial, report, error));
  if (!is_finding(report) && !c->check.spec &&
      lockstep_module_is_ptx(lockstep_entry_module(c->check.entry)))
    excuse_addresses(trial, report);
  return LOCKSTEP_OK;
}
