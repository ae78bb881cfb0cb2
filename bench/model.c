/* The GPU model: its speed beside a plain loop, and what looking for faults costs. */
#include "support.h"
#include "support/clock.h"
#include "support/text.h"

#include <malloc.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 1000, ROUNDS = 3 };

typedef struct {
  const char *file, *backend, *shapes[3];
} job_t;

typedef struct {
  double seconds, added_bytes, data_bytes;
} cost_t;

static double peak_bytes(void) {
  text_t status = {0};
  double kilobytes = text_read_file(&status, "/proc/self/status")
                         ? strtod(strstr(status.data, "VmHWM:") + strlen("VmHWM:"), NULL)
                         : 0;
  text_free(&status);
  return 1024 * kilobytes;
}

static void forget_peak(void) {
  malloc_trim(0);
  FILE *file = fopen("/proc/self/clear_refs", "w");
  if (!file || fputs("5", file) < 0 || fclose(file) != 0) exit(1);
}

static cost_t run_job(const job_t *job, bool finds_faults) {
  lockstep_context_t *context = NULL;
  lockstep_backend_t *backend = NULL;
  require(lockstep_context_create(&context, &last_error));
  require(lockstep_backend_find(context, job->backend, &backend, &last_error));
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.find_faults = finds_faults;
  workload_t workload = workload_create_with(context, backend, job->file, job->shapes, &options);
  forget_peak();
  double before = peak_bytes(), seconds[ROUNDS];
  for (int i = 0; i < ROUNDS; i++) {
    double start = clock_seconds();
    workload_call(&workload);
    seconds[i] = clock_seconds() - start;
  }
  return (cost_t){clock_median(seconds, ROUNDS), peak_bytes() - before, workload.bytes};
}

/* In a process of its own, for its peak of memory. */
static cost_t measure(const job_t *job, bool finds_faults) {
  int ends[2];
  cost_t cost = {0};
  fflush(NULL);
  if (pipe(ends) != 0) exit(1);
  if (fork() == 0) {
    cost = run_job(job, finds_faults);
    _exit(write(ends[1], &cost, sizeof cost) != sizeof cost);
  }
  close(ends[1]);
  if (read(ends[0], &cost, sizeof cost) != sizeof cost) exit(1);
  close(ends[0]);
  wait(NULL);
  return cost;
}

static double plain_loop_seconds(void) {
  static float a[SIZE][SIZE], b[SIZE][SIZE];
  static volatile float c[SIZE][SIZE];
  for (int i = 0; i < SIZE; i++)
    for (int j = 0; j < SIZE; j++) a[i][j] = (float)(i - j), b[i][j] = (float)(i + j);
  double start = clock_seconds();
  for (int i = 0; i < SIZE; i++)
    for (int j = 0; j < SIZE; j++) {
      float sum = 0;
      for (int k = 0; k < SIZE; k++) sum += a[i][k] * b[k][j];
      c[i][j] = sum;
    }
  return c[1][1] != 0 ? clock_seconds() - start : 0;
}

int main(void) {
  static const char gemm[] = "../cases/hopper/hopper-gemm/kernel";
  static const struct {
    const char *name;
    job_t small, large;
  } kernels[] = {
      {"hopper-gemm",
       {gemm, "ref", {"512x512", "512x512", "512x512"}},
       {gemm, "ref", {"5120x512", "512x512", "5120x512"}}},
      {"add",
       {"small_add_dynamic", "sim", {"1000000"}},
       {"small_add_dynamic", "sim", {"10000000"}}},
      {"softmax",
       {"../examples/softmax", "sim", {"1000x1000"}},
       {"../examples/softmax", "sim", {"10000x1000"}}},
      {"f32 matmul",
       {"matmul_dynamic", "sim", {"256x512", "512x512"}},
       {"matmul_dynamic", "sim", {"2560x512", "512x512"}}},
  };
  print_heading("the model, hopper-gemm at 1000^3", "i-j-k loop");
  double ours =
      measure(&(job_t){gemm, "ref", {"1000x1000", "1000x1000", "1000x1000"}}, false).seconds;
  double theirs = plain_loop_seconds();
  print_row("time", ours, theirs, "s", theirs / ours);
  printf("\nlooking for faults  %14s %14s %24s\n", "time / plain", "memory / data",
         "at 10x: time, memory");
  for (size_t i = 0; i < COUNT_OF(kernels); i++) {
    cost_t plain = measure(&kernels[i].large, false);
    cost_t small = measure(&kernels[i].small, true);
    cost_t large = measure(&kernels[i].large, true);
    printf("  %-18s%14.1f %14.1f %16.1fx %5.1fx\n", kernels[i].name, large.seconds / plain.seconds,
           large.added_bytes / large.data_bytes, large.seconds / small.seconds,
           large.added_bytes / small.added_bytes);
  }
  return 0;
}
