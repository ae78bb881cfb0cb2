#include "command/command.h"

#include <inttypes.h>
#include <math.h>

static const struct {
  const char *name;
  exit_status_t status;
} verdicts[] = {{"agree", EXIT_DONE},
                {"disagree", EXIT_FINDING},
                {"fault", EXIT_FINDING},
                {"inconclusive", EXIT_INCONCLUSIVE}};

static json_t *json_finite(double value) {
  return isfinite(value) ? json_real(value) : json_null();
}

static void print_as_json(const report_t *report, const char *candidate) {
  json_t *faults = json_faults(&report->faults), *mismatches = json_array(), *notes = json_array();
  LIST_EACH (note, report->notes) json_array_append_new(notes, json_text(*note));
  LIST_EACH (m, report->mismatches)
    json_array_append_new(mismatches, json_pack("{s:s, s:s, s:I, s:I, s:s?, s:s, s:s, s:o, s:o}",
                                                "output", m->output, "trial", m->trial, "wrong",
                                                (json_int_t)m->comparison.wrong, "elements",
                                                (json_int_t)m->elements, "position", m->position,
                                                "reference", m->reference, "candidate",
                                                m->candidate, "f64", json_finite(m->comparison.f64),
                                                "bound", json_finite(m->comparison.bound)));
  print_json(json_pack("{s:s, s:s, s:o, s:b, s:i, s:I, s:b, s:o, s:o, s:o}", "verdict",
                       verdicts[report->verdict].name, "reference", "ref", "candidate",
                       json_text(candidate), "independent", report->independent, "trials",
                       report->trials, "elements", (json_int_t)report->elements, "bit_identical",
                       report->bit_identical, "faults", faults, "mismatches", mismatches, "notes",
                       notes));
}

static void print_mismatch(const mismatch_t *m, const char *reference, const char *candidate) {
  if (!m->position) {
    printf("  %s, with %s: it is %s on %s, and %s on %s\n", m->output, m->trial, m->reference,
           reference, m->candidate, candidate);
    return;
  }
  int width = (int)max_i64(max_i64((int64_t)strlen(reference), (int64_t)strlen(candidate)), 3);
  printf("  %s, with %s: %" PRId64 " of %" PRId64 " elements differ. The worst is at %s:\n",
         m->output, m->trial, m->comparison.wrong, m->elements, m->position);
  printf("    %-*s  %s\n    %-*s  %s\n", width, reference, m->reference, width, candidate,
         m->candidate);
  if (!isnan(m->comparison.f64))
    printf("    %-*s  %.12g, and rounding explains %.3g around it\n", width, "f64",
           m->comparison.f64, m->comparison.bound);
}

static void print_as_text(const job_t *job, const report_t *report, const char *candidate) {
  const options_t *options = job->options;
  const char *reference =
      same_string(candidate, "ref") && !options->against ? "ref at level 0" : "ref";
  printf("%s: @%s on %s, against %s%s%s\n", verdicts[report->verdict].name,
         lockstep_entry_name(job->entry), candidate, options->against ? options->against : "",
         options->against ? " on " : "", reference);
  if (report->verdict == VERDICT_AGREE) {
    printf("  %" PRId64 " elements in %d trial%s; ", report->elements, report->trials,
           report->trials == 1 ? "" : "s");
    if (report->bit_identical)
      printf("all have the same bits\n");
    else
      printf("the worst takes %.2g%% of its rounding bound\n", 100 * report->worst_share);
  }
  print_faults(stdout, "  ", &report->faults);
  LIST_EACH (mismatch, report->mismatches)
    print_mismatch(mismatch, options->against ? "spec" : reference, candidate);
  LIST_EACH (note, report->notes) printf("  note: %s\n", *note);
  if (!report->independent)
    printf("  note: there was no independent reference: both sides ran the module's own kernels on "
           "the same model of a GPU, in different\n"
           "  thread orders. Use --against SPEC to hold them to a specification.\n");
  else if (same_string(candidate, "sim"))
    printf("  note: sim is a model; no GPU was used\n");
}

lockstep_status_t check_file(job_t *job, lockstep_error_t *error) {
  check_t check = {.wishes = job->wishes,
                   .candidate_entry = job->entry,
                   .candidate = job->backend,
                   .options = job->options->compile,
                   .progress = worker_progress};
  TRY(lockstep_backend_find(job->context, "ref", &check.reference, error));
  const char *candidate = lockstep_backend_name(job->backend);
  worker_compares(candidate, is_independent(&check));
  report_t report;
  TRY(run_check(&check, &report, error));
  if (job->options->json)
    print_as_json(&report, candidate);
  else
    print_as_text(job, &report, candidate);
  job->status = verdicts[report.verdict].status;
  report_free(&report);
  return LOCKSTEP_OK;
}
