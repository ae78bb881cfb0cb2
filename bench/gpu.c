/* cuda's memory-bound kernels beside a device copy, in GB/s of the traffic that they cannot avoid.
 * The arrays are five times the size of the L2 cache. */
#include "support.h"

#include <stdio.h>

enum { ROUNDS = 9, QUEUED = 20 };
static lockstep_backend_t *cuda;

static void queue_calls(void *workload) {
  for (int i = 0; i < QUEUED; i++) workload_call(workload);
  require(lockstep_backend_synchronize(cuda, NULL, &last_error));
}

static void queue_copies(void *user) {
  const workload_t *add = user;
  for (int i = 0; i < QUEUED; i++)
    require(lockstep_buffer_copy(cuda, add->output_views, add->argument_views, NULL, &last_error));
  require(lockstep_backend_synchronize(cuda, NULL, &last_error));
}

static void race_all(lockstep_context_t *context) {
  static const char *const names[] = {"add",      "bias_gelu", "row_sum",   "column_sum",
                                      "full_sum", "softmax",   "layernorm", "transpose"};
  workload_t copied = workload_create(context, cuda, "add");
  print_heading("cuda, 8192x8192 f32", "device copy");
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    workload_t workload = workload_create(context, cuda, names[i]);
    double seconds[2];
    race((contestant_t){queue_calls, &workload}, (contestant_t){queue_copies, &copied}, ROUNDS,
         seconds);
    double ours = 1e-9 * QUEUED * workload.bytes / seconds[0];
    double theirs = 2e-9 * QUEUED * (double)tensor_bytes(copied.output_views) / seconds[1];
    print_row(names[i], ours, theirs, "GB/s", ours / theirs);
    workload_destroy(&workload);
  }
  workload_destroy(&copied);
}

int main(void) {
  lockstep_context_t *context = NULL;
  require(lockstep_context_create(&context, &last_error));
  require(lockstep_backend_find(context, "cuda", &cuda, &last_error));
  if (lockstep_backend_open(cuda, NULL, &last_error) == LOCKSTEP_OK)
    race_all(context);
  else
    printf("\nThe GPU's kernels are not measured: %s\n", last_error.message);
  lockstep_context_destroy(context);
  return 0;
}
