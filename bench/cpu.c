/* ref beside OpenBLAS and memcpy, each with the same number of threads. */
#include "support.h"

#include <cpuid.h>
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

enum { ROUNDS = 21, MOST_THREADS = 1024 };
static int threads;

typedef struct {
  void (*sgemm)(int, int, int, int, int, int, float, const float *, int, const float *, int, float,
                float *, int);
  const workload_t *workload;
  float *product;
} blas_t;

static void call_sgemm(void *user) {
  enum { ROW_MAJOR = 101, AS_IS = 111 };
  const blas_t *blas = user;
  const DLTensor *inputs = blas->workload->argument_views;
  int n = (int)inputs[0].shape[0];
  blas->sgemm(ROW_MAJOR, AS_IS, AS_IS, n, n, n, 1, inputs[0].data, n, inputs[1].data, n, 0,
              blas->product, n);
}

static void race_matmul(lockstep_context_t *context, lockstep_backend_t *ref, void *library,
                        const char *name, bool fuse_fma) {
  static const char *const square[] = {"1024x1024", "1024x1024", NULL};
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.fuse_fma = fuse_fma;
  workload_t workload =
      workload_create_with(context, ref, name, strstr(name, "dynamic") ? square : NULL, &options);
  const DLTensor *output = workload.output_views;
  blas_t blas = {.workload = &workload, .product = NEW_ARRAY(float, tensor_count(output))};
  *(void **)&blas.sgemm = dlsym(library, "cblas_sgemm");
  double seconds[2], gigaflop = 2e-9 * pow((double)output->shape[0], 3);
  race((contestant_t){workload_call, &workload}, (contestant_t){call_sgemm, &blas}, ROUNDS,
       seconds);
  for (int64_t i = 0; i < tensor_count(output); i++)
    if (!(fabs(get_float(output, i) - blas.product[i] -
               (workload.arguments.count > 2 ? get_float(&workload.argument_views[2], i) : 0)) <
          1e-2))
      require(FAIL(&last_error, LOCKSTEP_KERNEL_FAULT, "%s differs from OpenBLAS", name));
  print_row(name, gigaflop / seconds[0], gigaflop / seconds[1], "GFLOP/s", seconds[1] / seconds[0]);
  free(blas.product);
  workload_destroy(&workload);
}

typedef struct {
  char *to;
  const char *from;
  size_t bytes;
} piece_t;

static void *copy_piece(void *user) {
  const piece_t *piece = user;
  return memcpy(piece->to, piece->from, piece->bytes);
}

static void copy_in_threads(void *user) {
  const workload_t *workload = user;
  size_t share = tensor_bytes(workload->output_views) / (size_t)threads;
  pthread_t helpers[MOST_THREADS];
  piece_t pieces[MOST_THREADS];
  for (int i = threads - 1; i >= 0; i--) {
    size_t offset = (size_t)i * share;
    pieces[i] = (piece_t){(char *)workload->output_views->data + offset,
                          (char *)workload->argument_views->data + offset, share};
    if (i)
      pthread_create(&helpers[i], NULL, copy_piece, &pieces[i]);
    else
      copy_piece(&pieces[i]);
  }
  for (int i = 1; i < threads; i++) pthread_join(helpers[i], NULL);
}

static void race_memcpy(lockstep_context_t *context, lockstep_backend_t *ref, const char *name) {
  workload_t workload = workload_create(context, ref, name);
  double seconds[2];
  race((contestant_t){workload_call, &workload}, (contestant_t){copy_in_threads, &workload}, ROUNDS,
       seconds);
  double ours = 1e-9 * workload.bytes / seconds[0];
  double theirs = 2e-9 * (double)tensor_bytes(workload.output_views) / seconds[1];
  print_row(name, ours, theirs, "GB/s", ours / theirs);
  workload_destroy(&workload);
}

static void describe_machine(void) {
  cpu_set_t set;
  const char *cap = getenv("LOCKSTEP_THREADS");
  threads = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
  if (cap && strtol(cap, NULL, 10) > 0) threads = (int)min_i64(threads, strtol(cap, NULL, 10));
  unsigned brand[13] = {0}, version[4] = {0};
  for (size_t i = 0; i < 3; i++)
    __get_cpuid(0x80000002 + (unsigned)i, &brand[4 * i], &brand[4 * i + 1], &brand[4 * i + 2],
                &brand[4 * i + 3]);
  __get_cpuid(1, &version[0], &version[1], &version[2], &version[3]);
  printf("%s (family %u, model %u), %d threads\n", (const char *)brand,
         (version[0] >> 8 & 15) + (version[0] >> 20 & 255),
         (version[0] >> 4 & 15) | (version[0] >> 12 & 240), threads);
}

int main(void) {
  describe_machine();
  lockstep_context_t *context = NULL;
  lockstep_backend_t *ref = NULL;
  require(lockstep_context_create(&context, &last_error));
  require(lockstep_backend_find(context, "ref", &ref, &last_error));

  char count[16];
  snprintf(count, sizeof count, "%d", threads);
  setenv("OPENBLAS_NUM_THREADS", count, true);
  /* By default its idle threads spin for a tenth of a second, on the cores that are being measured.
   */
  setenv("OPENBLAS_THREAD_TIMEOUT", "18", true);
  void *blas = dlopen("libopenblas.so.0", RTLD_NOW);
  if (blas) {
    printf("%s\n", ((const char *(*)(void))dlsym(blas, "openblas_get_config"))());
    for (int fuse_fma = 0; fuse_fma < 2; fuse_fma++) {
      print_heading(fuse_fma ? "ref, f32 with --fuse-fma" : "ref, f32", "OpenBLAS");
      race_matmul(context, ref, blas, "matmul_1024", fuse_fma);
      race_matmul(context, ref, blas, "matmul_1001", fuse_fma);
      race_matmul(context, ref, blas, "matmul_dynamic", fuse_fma);
    }
  } else {
    printf("OpenBLAS is missing, so the matmuls are left out\n");
  }
  print_heading("ref, 64M elements", "memcpy");
  race_memcpy(context, ref, "add");
  race_memcpy(context, ref, "scale");
  lockstep_context_destroy(context);
  return 0;
}
