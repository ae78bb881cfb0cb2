#include "command/command.h"

#include <inttypes.h>

/* A loop on the host may launch without end, since a plan's device data is all zeros. */
enum { MOST_LAUNCHES = 10000 };

typedef LIST(lockstep_launch_t) launches_t;

static bool keep_launch(void *user, const lockstep_launch_t *launch) {
  launches_t *launches = user;
  LIST_PUSH(launches, *launch);
  lockstep_launch_t *kept = &launches->items[launches->count - 1];
  kept->kernel = copy_string(launch->kernel);
  kept->strategy = copy_string(launch->strategy);
  return launches->count < MOST_LAUNCHES;
}

static int64_t shared_bytes(const lockstep_launch_t *launch) {
  return launch->static_shared_bytes + launch->dynamic_shared_bytes;
}

static json_t *plan_as_json(const job_t *job, const arrays_t *inputs, const launches_t *launches) {
  json_t *list = json_array(), *shapes = json_array();
  LIST_EACH (input, *inputs)
    json_array_append_new(shapes,
                          json_integers((*input)->dl_tensor.shape, (*input)->dl_tensor.ndim));
  LIST_EACH (launch, *launches)
    json_array_append_new(list, json_pack("{s:o, s:o, s:i, s:o, s:o, s:o, s:I, s:b}", "strategy",
                                          json_text(launch->strategy), "kernel",
                                          json_text(launch->kernel), "line", launch->line, "grid",
                                          json_integers(launch->grid, 3), "block",
                                          json_integers(launch->block, 3), "cluster",
                                          json_integers(launch->cluster, 3), "shared_bytes",
                                          (json_int_t)shared_bytes(launch), "follows_readback",
                                          launch->follows_readback));
  return json_pack("{s:o, s:o, s:o, s:b}", "backend",
                   json_text(lockstep_backend_name(job->backend)), "shapes", shapes, "launches",
                   list, "truncated", launches->count == MOST_LAUNCHES);
}

static void print_sizes(const int64_t *sizes, int width) {
  text_t text = {0};
  int count = sizes[2] > 1 ? 3 : sizes[1] > 1 ? 2 : 1;
  for (int d = 0; d < count; d++) text_printf(&text, "%s%" PRId64, d ? "x" : "", sizes[d]);
  printf("%*s", width, text.data);
  text_free(&text);
}

static void print_plan(const job_t *job, const arrays_t *inputs, const launches_t *launches) {
  text_t types = {0};
  LIST_EACH (input, *inputs) {
    if (types.size) text_printf(&types, ", ");
    text_append_tensor_type(&types, &(*input)->dl_tensor);
  }
  printf("@%s(%s) on %s: %s%zu launch%s\n", lockstep_entry_name(job->entry), text_string(&types),
         lockstep_backend_name(job->backend), launches->count == MOST_LAUNCHES ? "the first " : "",
         launches->count, launches->count == 1 ? "" : "es");
  text_free(&types);
  if (launches->count)
    printf("  %4s  %-24s%12s%10s%14s\n", "line", "strategy", "grid", "block", "shared bytes");
  bool guessed = false;
  LIST_EACH (launch, *launches) {
    printf("  %4d  %-24s", launch->line, launch->strategy);
    print_sizes(launch->grid, 12);
    print_sizes(launch->block, 10);
    printf("%14" PRId64 "%s\n", shared_bytes(launch), launch->follows_readback ? " *" : "");
    guessed |= launch->follows_readback;
  }
  if (guessed) printf("  * after the host has read device data, which this plan took to be 0\n");
}

lockstep_status_t plan_file(job_t *job, lockstep_error_t *error) {
  const options_t *options = job->options;
  worker_progress(false, lockstep_backend_name(job->backend));
  text_t code = {0};
  arrays_t inputs = {0};
  launches_t launches = {0};
  lockstep_status_t status = make_inputs(&job->wishes, &(draw_t){0}, false, &inputs, error);
  if (status == LOCKSTEP_OK && options->emit)
    status = lockstep_emit(job->entry, job->backend, &options->compile, options->emit, text_write,
                           &code, error);
  DLTensor *views = arrays_views(&inputs);
  if (status == LOCKSTEP_OK && (options->json || !options->emit))
    status = lockstep_plan(job->entry, job->backend, &options->compile, views, inputs.count,
                           keep_launch, &launches, error);

  if (status == LOCKSTEP_OK && options->json) {
    json_t *plan = plan_as_json(job, &inputs, &launches);
    if (options->emit) json_object_set_new(plan, options->emit, json_text(text_string(&code)));
    print_json(plan);
  } else if (status == LOCKSTEP_OK && options->emit) {
    fputs(text_string(&code), stdout);
  } else if (status == LOCKSTEP_OK) {
    print_plan(job, &inputs, &launches);
  }
  LIST_EACH (launch, launches) {
    free((char *)launch->kernel);
    free((char *)launch->strategy);
  }
  LIST_FREE(&launches);
  free(views);
  arrays_free(&inputs);
  text_free(&code);
  return status;
}
