/* `plan`: the launches for given sizes, or their formulas for any. */
#include "command/worker/worker.h"

#include <inttypes.h>
#include <lockstep/formulas.h>

/* A loop on the host may launch without end, since a plan's device data is all zeros. */
enum { MOST_LAUNCHES = 10000 };

typedef LIST(lockstep_launch_t) launches_t;

static bool keep_launch(void *user, const lockstep_launch_t *launch) {
  launches_t *launches = user;
  LIST_PUSH(launches, *launch); /* its strings live as long as the context */
  return launches->count < MOST_LAUNCHES;
}

static int64_t shared_bytes(const lockstep_launch_t *launch) {
  return launch->static_shared_bytes + launch->dynamic_shared_bytes;
}

/* ---- For given sizes ---- */

static json_t *json_launch(const lockstep_launch_t *launch) {
  return json_pack("{s:o, s:o, s:i, s:o, s:o, s:o, s:o, s:I, s:b, s:I, s:I, s:o}", "strategy",
                   json_text(launch->strategy), "kernel", json_text(launch->kernel), "line",
                   launch->line, "extents", json_integers(launch->extents, launch->extent_count),
                   "grid", json_integers(launch->grid, 3), "block", json_integers(launch->block, 3),
                   "cluster", json_integers(launch->cluster, 3), "shared_bytes",
                   (json_int_t)shared_bytes(launch), "follows_readback", launch->follows_readback,
                   "bytes", (json_int_t)launch->bytes, "flops", (json_int_t)launch->flops,
                   "obstacle", json_text(launch->obstacle));
}

static void append_sizes(text_t *line, const int64_t *sizes, int count, int width) {
  text_t text = {0};
  for (int d = 0; d < count; d++) text_printf(&text, "%s%" PRId64, d ? "x" : "", sizes[d]);
  text_printf(line, " %*s", width, text_string(&text));
  text_free(&text);
}

static int used_dimensions(const int64_t sizes[3]) {
  int count = 3;
  while (count > 1 && sizes[count - 1] <= 1) count--;
  return count;
}

static void append_cost(text_t *text, int64_t cost) {
  const char *prefix = " kMGTPE";
  double scaled = (double)cost;
  for (; scaled >= 999.5; prefix++) scaled /= 1000; /* from there, three digits round to 1000 */
  if (!cost)
    text_printf(text, "%8s", "-");
  else if (*prefix == ' ')
    text_printf(text, "%8" PRId64, cost);
  else
    text_printf(text, "%7.3g%c", scaled, *prefix);
}

static void append_launches(text_t *text, const launches_t *launches) {
  text_printf(text, "%s%zu launch%s\n", launches->count == MOST_LAUNCHES ? "the first " : "",
              launches->count, launches->count == 1 ? "" : "es");
  if (launches->count)
    text_printf(text, "  %4s  %-24s%12s%10s%14s%8s%8s  %s\n", "line", "strategy", "grid", "block",
                "shared bytes", "bytes", "flops", "extents");
  bool guessed = false;
  LIST_EACH (launch, *launches) {
    text_printf(text, "  %4d  %-24s", launch->line, launch->strategy);
    append_sizes(text, launch->grid, used_dimensions(launch->grid), 11);
    append_sizes(text, launch->block, used_dimensions(launch->block), 9);
    text_printf(text, "%14" PRId64, shared_bytes(launch));
    append_cost(text, launch->bytes);
    append_cost(text, launch->flops);
    text_printf(text, " ");
    append_sizes(text, launch->extents, launch->extent_count, 0);
    text_printf(text, "%s\n", launch->follows_readback ? " *" : "");
    bool is_last_of_group = launch + 1 == launches->items + launches->count ||
                            !string_ends_with(launch[1].strategy, "-finish");
    if (*launch->obstacle && is_last_of_group && !same_string(launch->strategy, "pack"))
      text_printf(text, "%8snot fused further: %s\n", "", launch->obstacle);
    guessed |= launch->follows_readback;
  }
  if (guessed)
    text_printf(text, "  * after the host has read device data, which this plan took to be 0\n");
}

static lockstep_status_t plan_for_sizes(job_t *job, json_t *plan, text_t *text,
                                        lockstep_error_t *error) {
  arrays_t inputs = {0};
  launches_t launches = {0};
  TRY(inputs_make(&job->wishes, &(draw_t){0}, false, &inputs, error));
  DLTensor *views = arrays_views(&inputs);
  lockstep_status_t status = lockstep_plan(job->entry, job->backend, &job->options->compile, views,
                                           inputs.count, keep_launch, &launches, error);
  json_t *list = json_array();
  json_t *shapes = json_array();
  text_printf(text, "@%s(", lockstep_entry_name(job->entry));
  for (size_t i = 0; i < inputs.count; i++) {
    json_array_append_new(shapes, json_integers(views[i].shape, views[i].ndim));
    text_printf(text, "%s", i ? ", " : "");
    text_append_tensor_type(text, &views[i]);
  }
  text_printf(text, ") on %s: ", lockstep_backend_name(job->backend));
  append_launches(text, &launches);
  LIST_EACH (launch, launches) json_array_append_new(list, json_launch(launch));
  json_object_update_new(plan, json_pack("{s:o, s:o, s:b}", "shapes", shapes, "launches", list,
                                         "truncated", launches.count == MOST_LAUNCHES));
  LIST_FREE(&launches);
  free(views);
  arrays_free(&inputs);
  return status;
}

/* ---- For any sizes ---- */

static json_t *json_formula(const char *formula) {
  char *end = NULL;
  json_int_t number = strtoll(formula, &end, 10);
  return *end ? json_text(formula) : json_integer(number);
}

static json_t *show_formulas(text_t *text, const char *title, const char *const *formulas,
                             int count) {
  json_t *list = json_array();
  for (int i = 0; i < count; i++) {
    if (!i) text_printf(text, "    %-14s[", title);
    text_printf(text, "%s%s", i ? ", " : "", formulas[i]);
    json_array_append_new(list, json_formula(formulas[i]));
  }
  text_printf(text, "%s", count ? "]\n" : "");
  return list;
}

static json_t *show_site(text_t *text, const lockstep_site_t *site) {
  text_printf(text, "  line %d: %s\n", site->line, site->strategy);
  if (site->condition) text_printf(text, "    %-14s%s\n", "if", site->condition);
  json_t *extents = show_formulas(text, "extents", site->extents, site->extent_count);
  json_t *grid = show_formulas(text, "grid", site->grid, 3);
  json_t *block = show_formulas(text, "block", site->block, 3);
  text_printf(text, "    %-14s%s\n", "shared bytes", site->shared_bytes);
  return json_pack("{s:o, s:o, s:i, s:o, s:o, s:o, s:o, s:o}", "strategy",
                   json_text(site->strategy), "kernel", json_text(site->kernel), "line", site->line,
                   "condition", json_or_null(site->condition), "extents", extents, "grid", grid,
                   "block", block, "shared_bytes", json_formula(site->shared_bytes));
}

static lockstep_status_t plan_for_any_sizes(job_t *job, json_t *plan, text_t *text,
                                            lockstep_error_t *error) {
  lockstep_formulas_t *formulas = NULL;
  TRY(lockstep_formulas_create(job->entry, job->backend, &job->options->compile, &formulas, error));
  text_printf(text, "@%s on %s, for any sizes (--shape gives numbers):\n",
              lockstep_entry_name(job->entry), lockstep_backend_name(job->backend));
  json_t *list = json_array();
  for (size_t i = 0; lockstep_formulas_site(formulas, i); i++)
    json_array_append_new(list, show_site(text, lockstep_formulas_site(formulas, i)));
  if (!json_array_size(list)) text_printf(text, "  no launches\n");
  json_object_update_new(plan, json_pack("{s:n, s:o}", "shapes", "launches", list));
  lockstep_formulas_destroy(formulas);
  return LOCKSTEP_OK;
}

static bool leaves_sizes_open(const job_t *job) {
  bool dynamic = false;
  for (size_t i = 0; i < lockstep_entry_argument_count(job->entry); i++)
    for (int d = 0; d < lockstep_entry_argument(job->entry, i)->rank; d++)
      dynamic |= lockstep_entry_argument(job->entry, i)->shape[d] == LOCKSTEP_DYNAMIC;
  return dynamic && !job->options->shapes.count && !job->options->inputs.count;
}

lockstep_status_t plan_file(job_t *job, lockstep_error_t *error) {
  const options_t *options = job->options;
  worker_progress(NULL, false, lockstep_backend_name(job->backend));
  text_t text = {0}, code = {0};
  json_t *plan = json_pack("{s:o}", "backend", json_text(lockstep_backend_name(job->backend)));
  lockstep_status_t status = LOCKSTEP_OK;
  if (options->emit)
    status = lockstep_emit(job->entry, job->backend, &options->compile, options->emit, text_write,
                           &code, error);
  bool lists_launches = status == LOCKSTEP_OK && (options->json || !options->emit);
  if (lists_launches && leaves_sizes_open(job))
    status = plan_for_any_sizes(job, plan, &text, error);
  else if (lists_launches)
    status = plan_for_sizes(job, plan, &text, error);
  if (options->emit) json_object_set_new(plan, options->emit, json_text(text_string(&code)));
  if (status == LOCKSTEP_OK && options->json)
    command_print_json(json_incref(plan));
  else if (status == LOCKSTEP_OK && options->emit)
    fputs(text_string(&code), stdout);
  else if (status == LOCKSTEP_OK)
    command_print_text(stdout, text_string(&text));
  json_decref(plan);
  text_free(&text);
  text_free(&code);
  return status;
}
