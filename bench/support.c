#include "support.h"

#include "support/clock.h"

#include <stdio.h>

lockstep_error_t last_error;

void require(lockstep_status_t status) {
  if (status == LOCKSTEP_OK) return;
  fprintf(stderr, "error: %s\n", last_error.message);
  exit(1);
}

workload_t workload_create(lockstep_context_t *context, lockstep_backend_t *backend,
                           const char *name) {
  return workload_create_with(context, backend, name, NULL, NULL);
}

const lockstep_entry_t *load_kernel(lockstep_context_t *context, const char *name) {
  text_t path = {0};
  text_append_build_path(&path, "share/bench/");
  text_printf(&path, "%s.mlir", name);
  lockstep_module_t *module = NULL;
  const lockstep_entry_t *entry = NULL;
  require(lockstep_module_load(context, path.data, &module, &last_error));
  require(lockstep_module_find_entry(module, NULL, &entry, &last_error));
  text_free(&path);
  return entry;
}

workload_t workload_create_with(lockstep_context_t *context, lockstep_backend_t *backend,
                                const char *name, const char *const *shapes,
                                const lockstep_options_t *options) {
  return workload_of(load_kernel(context, name), backend, shapes, options);
}

workload_t workload_of(const lockstep_entry_t *entry, lockstep_backend_t *backend,
                       const char *const *shapes, const lockstep_options_t *options) {
  wishes_t wishes = {.entry = entry};
  workload_t workload = {0};
  require(lockstep_compile(wishes.entry, backend, options, &workload.executable, &last_error));
  for (int i = 0; shapes && i < 3 && shapes[i]; i++) LIST_PUSH(&wishes.shapes, shapes[i]);

  arrays_t inputs = {0};
  wishes.given = arrays_create(lockstep_entry_argument_count(wishes.entry));
  require(inputs_make(&wishes, &(draw_t){0}, true, &inputs, &last_error));
  workload.arguments = arrays_create(inputs.count);
  for (size_t i = 0; i < inputs.count; i++) {
    require(arrays_copy_one(backend, &inputs.items[i]->dl_tensor, &workload.arguments.items[i],
                            &last_error));
    workload.bytes += (double)tensor_bytes(&inputs.items[i]->dl_tensor);
  }
  workload.outputs = arrays_create(lockstep_entry_result_count(wishes.entry));
  workload.argument_views = arrays_views(&workload.arguments);
  lockstep_shape_t *results = NEW_ARRAY(lockstep_shape_t, workload.outputs.count);
  require(lockstep_entry_result_shapes(wishes.entry, workload.argument_views, inputs.count, results,
                                       &last_error));
  for (size_t i = 0; i < workload.outputs.count; i++) {
    const lockstep_param_t *result = lockstep_entry_result(wishes.entry, i);
    require(lockstep_buffer_create(backend, result->dtype, result->rank, results[i].sizes,
                                   &workload.outputs.items[i], &last_error));
    workload.bytes += (double)tensor_bytes(&workload.outputs.items[i]->dl_tensor);
  }
  free(results);
  LIST_FREE(&wishes.shapes);
  workload.output_views = arrays_views(&workload.outputs);
  arrays_free(&inputs);
  arrays_free(&wishes.given);
  lockstep_module_destroy(lockstep_entry_module(entry));
  return workload;
}

void workload_call(void *user) {
  const workload_t *workload = user;
  lockstep_call_t call = {.struct_size = sizeof call,
                          .arguments = workload->argument_views,
                          .argument_count = workload->arguments.count,
                          .outputs = workload->output_views,
                          .result_count = workload->outputs.count};
  require(lockstep_call(workload->executable, &call, &last_error));
}

void workload_destroy(workload_t *workload) {
  lockstep_executable_destroy(workload->executable);
  arrays_free(&workload->arguments);
  arrays_free(&workload->outputs);
  free(workload->argument_views);
  free(workload->output_views);
}

void race(contestant_t ours, contestant_t theirs, int rounds, double *out_seconds) {
  const contestant_t contestants[] = {ours, theirs};
  double *seconds = NEW_ARRAY(double, 2 * rounds);
  for (int round = 0; round < rounds; round++)
    for (int i = 0; i < 2; i++) {
      contestants[i].run(contestants[i].argument); /* warms caches, and wakes its threads */
      double start = clock_seconds();
      contestants[i].run(contestants[i].argument);
      seconds[i * rounds + round] = clock_seconds() - start;
    }
  out_seconds[0] = clock_median(seconds, (size_t)rounds);
  out_seconds[1] = clock_median(seconds + rounds, (size_t)rounds);
  free(seconds);
}

static const char *section, *peer_name;

void print_heading(const char *title, const char *peer) {
  section = title;
  peer_name = peer;
  printf("\n%-38s %10s %24s %7s\n", title, "lockstep", peer, "ratio");
}

void print_row(const char *name, double ours, double theirs, const char *unit, double ratio) {
  printf("%-30s %-7s %10.4g %24.4g %7.2f\n", name, unit, ours, theirs, ratio);
  fflush(stdout);
  const char *path = getenv("LOCKSTEP_BENCH_ROWS");
  FILE *rows = path ? fopen(path, "ae") : NULL;
  if (!rows) return;
  fprintf(rows, "%s\t%s\t%s\t%g\t%s\t%g\t%g\n", section, name, unit, ours, peer_name, theirs,
          ratio);
  fclose(rows);
}
