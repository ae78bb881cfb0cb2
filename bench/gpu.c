/* cuda beside a device copy, cuBLAS and a bare launch. Memory-bound kernels are measured in GB/s of
 * the traffic that they cannot avoid, on arrays five times the size of the L2 cache.
 *
 * Each kernel is first checked against ref at a small size. With --small it is also timed at that
 * size, and cuBLAS is left out, so that the test double of the driver can stand in for a GPU. */
#include "support.h"

#include "support/clock.h"

#include <dlfcn.h>
#include <lockstep/check.h>
#include <lockstep/derive.h>
#include <math.h>
#include <stdio.h>

enum { MOST_ROUNDS = 9, SMALL_SIZE = 136 };
static int rounds = MOST_ROUNDS, queued = 20;
static bool is_small;
static lockstep_backend_t *cuda;

static const lockstep_entry_t *load_small(lockstep_context_t *context, const char *name) {
  const lockstep_entry_t *entry = load_kernel(context, name);
  for (size_t i = 0; i < lockstep_entry_argument_count(entry); i++)
    for (int d = 0; d < lockstep_entry_argument(entry, i)->rank; d++) {
      const lockstep_entry_t *larger = entry;
      int64_t size = lockstep_entry_argument(entry, i)->shape[d];
      if (size <= SMALL_SIZE) continue;
      require(lockstep_derive_resized(larger, size, SMALL_SIZE, &entry, &last_error));
      lockstep_module_destroy(lockstep_entry_module(larger));
    }
  return entry;
}

static workload_t create_checked(lockstep_context_t *context, const char *name) {
  const lockstep_entry_t *small = load_small(context, name);
  lockstep_check_t check = {
      .struct_size = sizeof check, .entry = small, .backend = cuda, .trials = 1};
  lockstep_report_t *report = NULL;
  require(lockstep_check(&check, &report, &last_error));
  if (report->verdict != LOCKSTEP_AGREE)
    require(FAIL(&last_error, LOCKSTEP_KERNEL_FAULT, "%s: %s", name, report->text));
  lockstep_report_destroy(report);
  if (is_small) return workload_of(small, cuda, NULL, NULL);
  lockstep_module_destroy(lockstep_entry_module(small));
  return workload_create(context, cuda, name);
}

static void queue_calls(void *workload) {
  for (int i = 0; i < queued; i++) workload_call(workload);
  require(lockstep_backend_synchronize(cuda, NULL, &last_error));
}

static void queue_copies(void *user) {
  const workload_t *add = user;
  for (int i = 0; i < queued; i++)
    require(lockstep_buffer_copy(cuda, add->output_views, add->argument_views, NULL, &last_error));
  require(lockstep_backend_synchronize(cuda, NULL, &last_error));
}

static void race_copies(lockstep_context_t *context) {
  static const char *const names[] = {"add",      "bias_gelu", "row_sum",   "column_sum",
                                      "full_sum", "softmax",   "layernorm", "transpose"};
  workload_t copied = create_checked(context, "add");
  print_heading("cuda, 8192x8192 f32", "device copy");
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    workload_t workload = create_checked(context, names[i]);
    double seconds[2];
    race((contestant_t){queue_calls, &workload}, (contestant_t){queue_copies, &copied}, rounds,
         seconds);
    double ours = 1e-9 * queued * workload.bytes / seconds[0];
    double theirs = 2e-9 * queued * (double)tensor_bytes(copied.output_views) / seconds[1];
    print_row(names[i], ours, theirs, "GB/s", ours / theirs);
    workload_destroy(&workload);
  }
  workload_destroy(&copied);
}

static void require_zero(int status, const char *call) {
  if (status) require(FAIL(&last_error, LOCKSTEP_DEVICE_ERROR, "%s gave %d", call, status));
}

/* Calls a function of a library, whose parameters have the types in the parentheses. */
#define CALL(library, name, types, ...)                                                            \
  require_zero(((int(*) types)dlsym(library, name))(__VA_ARGS__), name)

typedef struct {
  void *library, *handle;
  const workload_t *workload;
  DLManagedTensor *product;
} blas_t;

/* cuBLAS is column-major, so it computes the transposed product. */
static void queue_gemms(void *user) {
  enum { F32 = 0, F16 = 2, COMPUTE_F32 = 68, ANY_ALGORITHM = -1 };
  const blas_t *blas = user;
  const DLTensor *a = &blas->workload->argument_views[0];
  const DLTensor *b = a + 1;
  const DLTensor *c = &blas->product->dl_tensor;
  int m = (int)c->shape[0];
  int n = (int)c->shape[1];
  int k = (int)a->shape[1];
  int type = a->dtype.bits == 16 ? F16 : F32;
  for (int i = 0; i < queued; i++)
    CALL(blas->library, "cublasGemmEx",
         (void *, int, int, int, int, int, float *, void *, int, int, void *, int, int, float *,
          void *, int, int, int, int),
         blas->handle, 0, 0, n, m, k, &(float){1}, b->data, type, n, a->data, type, k, &(float){0},
         c->data, c->dtype.bits == 16 ? F16 : F32, n, COMPUTE_F32, ANY_ALGORITHM);
  require(lockstep_backend_synchronize(cuda, NULL, &last_error));
}

static void require_close(const char *name, const DLTensor *ours, const DLTensor *theirs) {
  DLManagedTensor *both[2] = {0};
  require(arrays_fetch_one(cuda, ours, &both[0], &last_error));
  require(arrays_fetch_one(cuda, theirs, &both[1], &last_error));
  for (int64_t i = 0; i < tensor_count(ours); i++)
    if (!(fabs(get_float(&both[0]->dl_tensor, i) - get_float(&both[1]->dl_tensor, i)) < 0.5))
      require(FAIL(&last_error, LOCKSTEP_KERNEL_FAULT, "%s differs from cuBLAS", name));
  for (int i = 0; i < 2; i++) lockstep_buffer_destroy(both[i]);
}

static void race_cublas(lockstep_context_t *context) {
  static const char *const names[] = {
      "matmul_f16_512x512x512",    "matmul_f16_1024x1024x1024", "matmul_f16_2048x2048x2048",
      "matmul_f16_4096x4096x4096", "matmul_f16_8192x8192x8192", "matmul_f16_4096x11008x4096",
      "matmul_f16_4001x3000x2040", "matmul_f16_16x4096x4096",   "matmul_4096"};
  blas_t blas = {0};
  if (!is_small) blas.library = dlopen("libcublas.so.13", RTLD_NOW);
  if (!is_small && !blas.library) blas.library = dlopen("libcublas.so.12", RTLD_NOW);
  if (!blas.library) {
    printf("\nWithout cuBLAS, the matmuls are only checked\n");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
      workload_t workload = create_checked(context, names[i]);
      workload_destroy(&workload);
    }
    return;
  }
  CALL(blas.library, "cublasCreate_v2", (void **), &blas.handle);
  print_heading("cuda, matmuls", "cuBLAS");
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    workload_t workload = create_checked(context, names[i]);
    const DLTensor *c = workload.output_views;
    blas.workload = &workload;
    require(lockstep_buffer_create(cuda, c->dtype, 2, c->shape, &blas.product, &last_error));
    double seconds[2];
    double teraflop =
        2e-12 * queued * (double)tensor_count(c) * (double)workload.argument_views->shape[1];
    race((contestant_t){queue_calls, &workload}, (contestant_t){queue_gemms, &blas}, rounds,
         seconds);
    require_close(names[i], c, &blas.product->dl_tensor);
    print_row(names[i], teraflop / seconds[0], teraflop / seconds[1], "TFLOP/s",
              seconds[1] / seconds[0]);
    lockstep_buffer_destroy(blas.product);
    workload_destroy(&workload);
  }
  CALL(blas.library, "cublasDestroy_v2", (void *), blas.handle);
}

/* Few enough launches that the queue never fills, with the wait for them left out. */
static void race_launches(lockstep_context_t *context) {
  enum { LAUNCHES = 200 };
  static const char ptx[] =
      ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry idle() { ret; }\n";
  void *driver = dlopen("libcuda.so.1", RTLD_NOW), *primary = NULL, *module = NULL, *idle = NULL;
  CALL(driver, "cuDevicePrimaryCtxRetain", (void **, int), &primary, 0);
  CALL(driver, "cuCtxSetCurrent", (void *), primary);
  CALL(driver, "cuModuleLoadData", (void **, const char *), &module, ptx);
  CALL(driver, "cuModuleGetFunction", (void **, void *, const char *), &idle, module, "idle");
  int (*launch)(void *, int, int, int, int, int, int, int, void *, void *, void *) = NULL;
  *(void **)&launch = dlsym(driver, "cuLaunchKernel");
  workload_t workload = create_checked(context, "tiny_add");
  double seconds[2][MOST_ROUNDS];
  for (int round = 0; round < 2 * rounds; round++) {
    double start = clock_seconds();
    for (int i = 0; i < LAUNCHES; i++)
      if (round % 2)
        require_zero(launch(idle, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL), "cuLaunchKernel");
      else
        workload_call(&workload);
    seconds[round % 2][round / 2] = (clock_seconds() - start) / LAUNCHES;
    require(lockstep_backend_synchronize(cuda, NULL, &last_error));
  }
  double ours = clock_median(seconds[0], rounds);
  double theirs = clock_median(seconds[1], rounds);
  print_heading("cuda, the host's cost", "cuLaunchKernel");
  print_row("a call with one launch", 1e6 * ours, 1e6 * theirs, "us", theirs / ours);
  workload_destroy(&workload);
}

int main(int argc, char **argv) {
  is_small = argc == 2 && same_string(argv[1], "--small");
  if (argc > 1 && !is_small)
    require(FAIL(&last_error, LOCKSTEP_INVALID_ARGUMENT, "the only option is --small"));
  if (is_small) rounds = queued = 1;
  lockstep_context_t *context = NULL;
  require(lockstep_context_create(&context, &last_error));
  require(lockstep_backend_find(context, "cuda", &cuda, &last_error));
  if (lockstep_backend_open(cuda, NULL, &last_error) == LOCKSTEP_OK) {
    race_copies(context);
    race_cublas(context);
    race_launches(context);
  } else {
    printf("\nThe GPU's kernels are not measured: %s\n", last_error.message);
  }
  lockstep_context_destroy(context);
  return 0;
}
