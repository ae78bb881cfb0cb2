/* A check's report, as text for people and as JSON. */
#include "check/checker.h"
#include "output/output.h"

#include <inttypes.h>
#include <lockstep/tile.h>
#include <math.h>

static const char *const verdict_names[] = {"agree", "disagree", "fault", "inconclusive"};

void report_add_note(report_t *report, const char *format, ...) {
  text_t note = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&note, format, arguments);
  va_end(arguments);
  LIST_EACH (known, report->notes)
    if (same_string(*known, text_string(&note))) {
      text_free(&note);
      return;
    }
  LIST_PUSH(&report->notes, note.data);
}

void report_doubt_verdict(report_t *report) {
  report->lacks_only_proof = false;
  if (!is_finding(report)) report->head.verdict = LOCKSTEP_INCONCLUSIVE;
}

void report_free_mismatch(mismatch_t *mismatch) {
  char *strings[] = {mismatch->output,    mismatch->type,      mismatch->position,
                     mismatch->reference, mismatch->candidate, mismatch->inputs};
  for (size_t i = 0; i < COUNT_OF(strings); i++) free(strings[i]);
}

void report_take_mismatches(report_t *from, report_t *to) {
  LIST_EACH (mismatch, from->mismatches) {
    mismatch->is_on_ref = true;
    LIST_PUSH(&to->mismatches, *mismatch);
    to->head.verdict = LOCKSTEP_DISAGREE;
  }
  from->mismatches.count = 0;
}

void report_clear(report_t *report) {
  faults_free(&report->faults);
  LIST_EACH (note, report->notes) free(*note);
  LIST_EACH (mismatch, report->mismatches) report_free_mismatch(mismatch);
  report_free_mismatch(&report->closest);
  LIST_EACH (miss, report->misses) {
    free(miss->file);
    free(miss->source);
  }
  LIST_FREE(&report->misses);
  LIST_FREE(&report->notes);
  LIST_FREE(&report->mismatches);
  arrays_free(&report->failing_inputs);
  free(report->divergence.source);
  free(report->repro);
  free(report->testimony.absence);
  free((char *)report->head.reference);
  free((char *)report->head.candidate);
  free((char *)report->head.text);
  free((char *)report->head.json);
}

void lockstep_report_destroy(lockstep_report_t *report) {
  if (report) report_clear((report_t *)report);
  free(report);
}

/* ---- Text ---- */

static char shade_of(float wrong_share) {
  if (wrong_share == 1) return '#';
  return wrong_share > 0 ? '+' : '.';
}

static void append_map(text_t *text, const heat_map_t *map) {
  if (map->rows * map->columns < 2) return;
  text_printf(text, "    where (# all, + some");
  if (map->row_step * map->column_step > 1)
    text_printf(text, "; a cell is %" PRId64 " by %" PRId64, map->row_step, map->column_step);
  text_printf(text, "):\n");
  for (int r = 0; r < map->rows; r++) {
    text_printf(text, "    %7" PRId64 "  ", r * map->row_step);
    for (int c = 0; c < map->columns; c++) text_printf(text, "%c", shade_of(map->wrong[r][c]));
    text_printf(text, "\n");
  }
}

static void append_worst(text_t *text, const mismatch_t *m, const char *reference,
                         const char *candidate) {
  const comparison_t *c = &m->comparison;
  int width = (int)max_i64(max_i64((int64_t)strlen(reference), (int64_t)strlen(candidate)), 5);
  const char *const names[] = {reference, candidate};
  const char *const values[] = {m->reference, m->candidate};
  for (int i = 0; i < 2; i++) {
    text_printf(text, "    %-*s  %s", width, names[i], values[i]);
    if (isfinite(c->f64 - m->values[i]))
      text_printf(text, "  (%.2g from f64)", fabs(c->f64 - m->values[i]));
    text_printf(text, "\n");
  }
  if (!isnan(c->f64)) text_printf(text, "    %-*s  %.12g\n", width, "f64", c->f64);
  text_printf(text, "    %-*s  %.3g%s\n", width, "bound", c->bound,
              c->bound == 0 ? ": they must be equal" : "");
  if (*c->pattern) text_printf(text, "    pattern: %s\n", c->pattern);
  append_map(text, &c->map);
}

/* Only the first is shown whole, so that the report fits a screen. */
static void append_mismatches(text_t *text, const report_t *report, const char *reference) {
  enum { MOST_SHOWN = 4 };
  /* Beside "spec", "ref" would read as the reference. */
  bool is_ambiguous = same_string(reference, "spec") && same_string(report->head.candidate, "ref");
  const char *candidate = report->head.candidate;
  if (report->testimony.accuses_reference) {
    reference = "ref";
    candidate = "interp";
  }
  for (size_t i = 0; i < report->mismatches.count && i < MOST_SHOWN; i++) {
    const mismatch_t *m = &report->mismatches.items[i];
    if (!i)
      text_printf(text, m->inputs ? "  with %s, in (%.200s):\n" : "  with %s:\n", m->trial,
                  m->inputs);
    if (!m->position) {
      text_printf(text, "  %s is %s on %s, and %s on %s\n", m->output, m->reference, reference,
                  m->candidate, candidate);
      continue;
    }
    text_printf(text,
                "  %s (%s): %" PRId64 " of %" PRId64 " elements differ. The worst is at %s%s\n",
                m->output, m->type, m->comparison.wrong, m->elements, m->position, i ? "" : ":");
    if (!i) append_worst(text, m, reference, m->is_on_ref || is_ambiguous ? "kernel" : candidate);
  }
  if (report->mismatches.count > MOST_SHOWN)
    text_printf(text, "  and %zu more, which --json lists\n",
                report->mismatches.count - MOST_SHOWN);
}

static void append_strength(text_t *text, const report_t *report) {
  const lockstep_report_t *head = &report->head;
  text_printf(text, "  %" PRId64 " elements in %d trial%s; ", head->elements, head->trials,
              head->trials == 1 ? "" : "s");
  if (!report->closest.output && head->tightness == 0)
    text_printf(text, "all that were judged have the same bits\n");
  else
    text_printf(text,
                "the same bits in %d\n  the bounds are %.2g of the values' size at their tightest; "
                "the worst element takes %.2g%% of its bound\n",
                report->identical_trials, head->tightness, 100 * head->worst_share);
  if (report->stages)
    text_printf(text, "  %d stages also agree one by one, on the reference's own values\n",
                report->stages);
}

static void append_coverage(text_t *text, const report_t *report) {
  enum { MOST_SHOWN = 3 };
  if (!report->decisions) return;
  text_printf(text, "  %d of %d decisions went both ways\n",
              report->decisions - (int)report->misses.count, report->decisions);
  for (size_t i = 0; i < report->misses.count && i < MOST_SHOWN; i++) {
    const miss_t *miss = &report->misses.items[i];
    text_printf(text, "    %s:%d: %s: %.100s\n", miss->file, miss->line, miss->what,
                *miss->source ? miss->source : miss->op);
  }
  if (report->misses.count > MOST_SHOWN)
    text_printf(text, "    and %zu more, which --json lists\n", report->misses.count - MOST_SHOWN);
}

static void append_divergence(text_t *text, const divergence_t *divergence) {
  if (!divergence->op) return;
  text_printf(text, "  the first op that diverges is %s:\n", divergence->op);
  text_append_source(text, "", divergence->line,
                     *divergence->source ? divergence->source : divergence->op);
  if (divergence->company_line)
    text_printf(text,
                "  exposing its operands hides the bug: it takes the ops from line %d to there "
                "together, as when they are fused\n",
                divergence->company_line);
}

static char *report_text(const report_t *report, const lockstep_check_t *check) {
  const char *candidate = report->head.candidate;
  const char *reference = same_string(candidate, "ref") && !is_rewritten(check)
                              ? "ref at level 0"
                              : report->head.reference;
  text_t text = {0};
  text_printf(&text, "%s: @%s%s on %s, against %s%s%s\n", verdict_names[report->head.verdict],
              lockstep_entry_name(check->entry), check->lowering ? " after your passes" : "",
              candidate,
              check->spec ? lockstep_module_name(lockstep_entry_module(check->spec)) : "",
              check->spec ? " on " : "", reference);
  if (report->head.verdict == LOCKSTEP_AGREE) append_strength(&text, report);
  if (report->head.verdict == LOCKSTEP_AGREE) append_coverage(&text, report);
  text_append_testimony(&text, report);
  text_append_faults(&text, "  ", &report->faults);
  const char *label = check->lowering ? "before" : reference;
  append_mismatches(&text, report, check->spec ? "spec" : label);
  append_divergence(&text, &report->divergence);
  if (report->repro) text_printf(&text, "  reproducer: %s\n", report->repro);
  LIST_EACH (note, report->notes) text_printf(&text, "  note: %s\n", *note);
  bool is_tile = lockstep_module_is_tile(lockstep_entry_module(check->entry));
  if (is_tile && report->mismatches.count)
    text_printf(&text, "  note: a load without a padding mode pads with NaN or an extreme value "
                       "here, and blocks with atomics\n  may run backward.\n");
  if (!check->spec && is_tile)
    text_printf(&text, "  note: with no spec, the kernel is only searched for faults and held to "
                       "itself. Use --against SPEC to check its results.\n");
  else if (!report->head.independent)
    text_printf(
        &text,
        "  note: there was no independent reference: both sides ran the module's own kernels "
        "on the same model of a GPU,\n  in different thread orders. Use --against SPEC to "
        "hold them to a specification.\n");
  else if (!is_rewritten(check) && lockstep_entry_launches_kernels(check->entry))
    text_printf(&text,
                "  note: the kernels were held to their own MLIR, which tests their lowering. "
                "Use --against SPEC to hold\n  them to a specification.\n");
  if (lockstep_backend_has(check->backend, LOCKSTEP_SIMULATES_DEVICE))
    text_printf(&text, "  note: %s" NO_GPU_NOTE "\n", candidate);
  char *printable = string_copy_printable(text.data);
  text_free(&text);
  return printable;
}

/* ---- JSON ---- */

static json_t *json_cells(const heat_map_t *map, const float (*cells)[MAP_COLUMNS]) {
  json_t *rows = json_array();
  for (int r = 0; r < map->rows; r++) {
    json_t *row = json_array();
    for (int c = 0; c < map->columns; c++) json_array_append_new(row, json_real(cells[r][c]));
    json_array_append_new(rows, row);
  }
  return rows;
}

static json_t *json_mismatch(const mismatch_t *m) {
  const comparison_t *c = &m->comparison;
  if (!m->output) return json_null();
  return json_pack(
      "{s:s, s:s?, s:s, s:s?, s:I, s:I, s:s?, s:s, s:s, s:o, s:o, s:o, s:{s:[I,I], s:o, "
      "s:o}}",
      "output", m->output, "type", m->type, "trial", m->trial, "inputs", m->inputs, "wrong",
      (json_int_t)c->wrong, "elements", (json_int_t)m->elements, "position", m->position,
      "reference", m->reference, "candidate", m->candidate, "f64", json_finite(c->f64), "bound",
      json_finite(c->bound), "pattern", json_or_null(c->pattern), "map", "cell",
      (json_int_t)c->map.row_step, (json_int_t)c->map.column_step, "wrong",
      json_cells(&c->map, c->map.wrong), "share", json_cells(&c->map, c->map.share));
}

static json_t *json_divergence(const divergence_t *d) {
  if (!d->op) return json_null();
  return json_pack("{s:s, s:i, s:o, s:o}", "op", d->op, "line", d->line, "source",
                   json_or_null(d->source), "together_from_line",
                   d->company_line ? json_integer(d->company_line) : json_null());
}

/* Trials stop at a finding, and what they had reached by then says nothing. */
static json_t *json_coverage(const report_t *report) {
  if (is_finding(report) || !report->decisions) return json_null();
  json_t *misses = json_array();
  LIST_EACH (miss, report->misses)
    json_array_append_new(misses,
                          json_pack("{s:o, s:i, s:s, s:s}", "file", json_text(miss->file), "line",
                                    miss->line, "op", miss->op, "what", miss->what));
  return json_pack("{s:i, s:o}", "decisions", report->decisions, "missed", misses);
}

static char *report_json(const report_t *report) {
  const lockstep_report_t *head = &report->head;
  json_t *mismatches = json_array();
  json_t *notes = json_array();
  LIST_EACH (note, report->notes) json_array_append_new(notes, json_text(*note));
  LIST_EACH (mismatch, report->mismatches)
    json_array_append_new(mismatches, json_mismatch(mismatch));
  json_t *all = json_pack(
      "{s:s, s:s, s:o, s:b, s:i, s:I, s:b, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "verdict",
      verdict_names[head->verdict], "reference", head->reference, "candidate",
      json_text(head->candidate), "independent", head->independent, "trials", head->trials,
      "elements", (json_int_t)head->elements, "bit_identical",
      report->identical_trials == head->trials, "tightness", json_finite(head->tightness),
      "worst_share", json_finite(head->worst_share), "faults", json_faults(&report->faults),
      "mismatches", mismatches, "closest", json_mismatch(&report->closest), "first_diverging_op",
      json_divergence(&report->divergence), "reproducer", json_or_null(report->repro), "notes",
      notes, "text", json_text(head->text));
  json_object_set_new(all, "witness", witness_as_json(&report->testimony));
  json_object_set_new(all, "stages", json_integer(report->stages));
  json_object_set_new(all, "coverage", json_coverage(report));
  char *json = json_dumps(all, JSON_REAL_PRECISION(17));
  json_decref(all);
  return json;
}

void report_finish(report_t *report, const lockstep_check_t *check) {
  report->head.reference =
      string_copy(report->reference ? lockstep_backend_name(report->reference) : "ref");
  report->head.candidate = string_copy(lockstep_backend_name(check->backend));
  report->head.independent = is_rewritten(check) || !sides_models_own_kernels(check) ||
                             check->backend != report->reference;
  report->head.text = report_text(report, check);
  report->head.json = report_json(report);
}
