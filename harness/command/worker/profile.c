/* `profile`: one call on the GPU model, and what it counted in each launch. */
#include "command/worker/worker.h"

#include "profile/profiles.h"

/* A loop on the host may launch thousands of times. The totals still cover them all. */
enum { MOST_LISTED_LAUNCHES = 1000 };

typedef struct {
  const lockstep_entry_t *entry;
  json_t *launches, *totals;
  long long launch_count;
} counted_t;

static void forget_launches(void *user) {
  counted_t *counted = user;
  json_array_clear(counted->launches);
  json_object_clear(counted->totals);
  counted->launch_count = 0;
}

static void keep_launch(void *user, const lockstep_profile_t *profile) {
  counted_t *counted = user;
  json_t *launch = profile_as_json(profile, counted->entry), *count = NULL;
  const char *name = NULL;
  json_object_foreach(json_object_get(launch, "counts"), name, count) {
    json_int_t before = json_integer_value(json_object_get(counted->totals, name));
    json_object_set_new(counted->totals, name, json_integer(before + json_integer_value(count)));
  }
  if (counted->launch_count++ < MOST_LISTED_LAUNCHES) json_array_append(counted->launches, launch);
  json_decref(launch);
}

static long long total_of(const counted_t *counted, const char *first, const char *second) {
  return json_integer_value(json_object_get(counted->totals, first)) +
         json_integer_value(json_object_get(counted->totals, second));
}

static void print_as_text(const counted_t *counted, const arrays_t *inputs) {
  text_t text = {0};
  text_printf(&text, "@%s(", lockstep_entry_name(counted->entry));
  for (size_t i = 0; i < inputs->count; i++) {
    text_printf(&text, "%s", i ? ", " : "");
    text_append_tensor_type(&text, &inputs->items[i]->dl_tensor);
  }
  text_printf(&text, "): %lld launch%s, counted on a model of an H100; no GPU was used\n",
              counted->launch_count, counted->launch_count == 1 ? "" : "es");
  for (size_t i = 0; i < json_array_size(counted->launches); i++) {
    text_printf(&text, "\nlaunch %zu: ", i + 1);
    profile_append_text(&text, json_array_get(counted->launches, i));
  }
  if (counted->launch_count > MOST_LISTED_LAUNCHES)
    text_printf(&text, "\nonly the first %d launches are listed\n", MOST_LISTED_LAUNCHES);
  if (counted->launch_count > 1)
    text_printf(&text, "\nall launches: %lld sectors, %lld bank conflicts\n",
                total_of(counted, "global_load_sectors", "global_store_sectors"),
                total_of(counted, "shared_load_conflicts", "shared_store_conflicts"));
  command_print_text(stdout, text.data);
  text_free(&text);
}

static void print_as_json(const counted_t *counted, const arrays_t *inputs) {
  enum { FORMAT_VERSION = 1 };
  json_t *shapes = json_array();
  LIST_EACH (input, *inputs)
    json_array_append_new(shapes,
                          json_integers((*input)->dl_tensor.shape, (*input)->dl_tensor.ndim));
  command_print_json(json_pack("{s:i, s:s, s:o, s:I, s:O, s:O}", "version", FORMAT_VERSION,
                               "backend", "sim", "shapes", shapes, "launch_count",
                               counted->launch_count, "counts", counted->totals, "launches",
                               counted->launches));
}

lockstep_status_t profile_file(job_t *job, lockstep_error_t *error) {
  if (job->spec && !lockstep_module_is_ptx(job->module))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "profile compares nothing, and takes --against only to make inputs for PTX");
  worker_size_destinations(job);
  lockstep_executable_t *executable = NULL;
  TRY(job_compile(job, &executable, error));
  counted_t counted = {.entry = job->entry, .launches = json_array(), .totals = json_object()};
  job->listener.hear_profile = keep_launch;
  job->listener.hear_new_call = forget_launches;
  job->listener.hearer = &counted;
  arrays_t inputs = {0};
  outcome_t outcome = {0};
  worker_begins_work(job->options->budget, true);
  lockstep_status_t status = call_on_draw(&job->wishes, executable, &job->listener, true,
                                          &(draw_t){0}, &inputs, &outcome, error);
  worker_ends_work();
  worker_progress(NULL, false, "");
  if (status == LOCKSTEP_OK && job->options->json)
    print_as_json(&counted, &inputs);
  else if (status == LOCKSTEP_OK)
    print_as_text(&counted, &inputs);
  job->listener.hearer = NULL;
  json_decref(counted.launches);
  json_decref(counted.totals);
  arrays_free(&inputs);
  outcome_free(&outcome);
  lockstep_executable_destroy(executable);
  return status;
}
