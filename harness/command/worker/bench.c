/* Times calls as a program that cares would make them: on the backend's own buffers, into its own
 * outputs. */
#include "command/worker/worker.h"

#include "support/clock.h"

#include <inttypes.h>
#include <math.h>

extern const char ceilings_mlir[];

enum { WARM_UPS = 2, LEAST_CALLS = 5, MOST_CALLS = 1000, COOLING_BYTES = 128 << 20 };
static const double seconds_for_kernel = 1, seconds_for_ceiling = 0.25;

typedef struct {
  const lockstep_entry_t *entry;
  lockstep_executable_t *executable;
  arrays_t inputs;             /* on the host */
  arrays_t arguments, outputs; /* on the backend */
  double bytes, flops;         /* the least that a call has to move and to do */
  double seconds[MOST_CALLS], median;
  size_t calls;
} timing_t;

static void timing_free(timing_t *t) {
  lockstep_executable_destroy(t->executable);
  arrays_free(&t->inputs);
  arrays_free(&t->arguments);
  arrays_free(&t->outputs);
}

static bool is_gpu(const job_t *job) {
  DLDevice device = HOST_DEVICE;
  return lockstep_backend_open(job->backend, &device, NULL) == LOCKSTEP_OK &&
         device.device_type == kDLCUDA;
}

static lockstep_status_t place(const job_t *job, timing_t *t, const arrays_t *from,
                               const lockstep_param_t *(*param)(const lockstep_entry_t *, size_t),
                               arrays_t *to, lockstep_error_t *error) {
  *to = arrays_create(from->count);
  for (size_t i = 0; i < from->count; i++) {
    const DLTensor *array = &from->items[i]->dl_tensor;
    TRY(arrays_copy_one(param(t->entry, i)->kind == LOCKSTEP_SCALAR ? NULL : job->backend, array,
                        &to->items[i], error));
    t->bytes += (double)tensor_bytes(array);
  }
  return LOCKSTEP_OK;
}

/* Updated in place again and again, values would run off to infinity or to slow subnormals. A copy
 * of more than a GPU's L2 cache holds then leaves none of them there. */
static lockstep_status_t reset(const job_t *job, const timing_t *t, const arrays_t *cooling,
                               lockstep_error_t *error) {
  for (size_t i = 0; i < t->inputs.count; i++)
    if (lockstep_entry_argument(t->entry, i)->written)
      TRY(lockstep_buffer_copy(job->backend, &t->arguments.items[i]->dl_tensor,
                               &t->inputs.items[i]->dl_tensor, NULL, error));
  if (!cooling->count) return LOCKSTEP_OK;
  return lockstep_buffer_copy(job->backend, &cooling->items[0]->dl_tensor,
                              &cooling->items[1]->dl_tensor, NULL, error);
}

static lockstep_status_t time_calls(job_t *job, timing_t *t, double budget,
                                    lockstep_error_t *error) {
  arrays_t cooling = arrays_create(is_gpu(job) ? 2 : 0);
  lockstep_status_t status = LOCKSTEP_OK;
  for (size_t i = 0; status == LOCKSTEP_OK && i < cooling.count; i++)
    status = lockstep_buffer_create(job->backend, (DLDataType){kDLInt, 8, 1}, 1,
                                    &(int64_t){COOLING_BYTES}, &cooling.items[i], error);
  DLTensor *arguments = arrays_views(&t->arguments);
  DLTensor *outputs = arrays_views(&t->outputs);
  lockstep_call_t call = call_with_listener(&job->listener, true);
  call.arguments = arguments;
  call.argument_count = t->arguments.count;
  call.outputs = outputs;
  call.result_count = t->outputs.count;
  double start = clock_seconds();
  for (int round = -WARM_UPS; status == LOCKSTEP_OK && round < MOST_CALLS &&
                              (round < LEAST_CALLS || clock_seconds() - start < budget);
       round++) {
    worker_progress(NULL, true, lockstep_backend_name(job->backend));
    call.seconds = &t->seconds[round < 0 ? 0 : t->calls++];
    status = reset(job, t, &cooling, error);
    if (status == LOCKSTEP_OK) status = lockstep_call(t->executable, &call, error);
  }
  if (status == LOCKSTEP_OK) t->median = clock_median(t->seconds, t->calls);
  free(arguments);
  free(outputs);
  arrays_free(&cooling);
  return status;
}

/* The first call settles the inputs, and shows the results' shapes. */
static lockstep_status_t set_up(job_t *job, const wishes_t *wishes, timing_t *t,
                                lockstep_error_t *error) {
  outcome_t first = {0};
  TRY(call_on_draw(wishes, t->executable, &job->listener, true, &(draw_t){0}, &t->inputs, &first,
                   error));
  lockstep_status_t status =
      place(job, t, &t->inputs, lockstep_entry_argument, &t->arguments, error);
  if (status == LOCKSTEP_OK)
    status = place(job, t, &first.results, lockstep_entry_result, &t->outputs, error);
  outcome_free(&first);
  DLTensor *views = arrays_views(&t->inputs);
  if (lockstep_entry_count_flops(t->entry, views, t->inputs.count, &t->flops, NULL) != LOCKSTEP_OK)
    t->flops = 0;
  free(views);
  return status;
}

/* ---- Ceilings, in bytes or operations a second; 0 where one cannot be measured ---- */

static lockstep_module_t *load_ceilings(const job_t *job, const timing_t *kernel) {
  DLDataType dtype = kernel->inputs.count ? kernel->inputs.items[0]->dl_tensor.dtype
                                          : (DLDataType){kDLFloat, 32, 1};
  text_t type = {0}, text = {0};
  text_append_dtype(&type, dtype);
  const char *sum = type.data;
  if (dtype.bits < 32) sum = holds_floats(dtype) ? "f32" : "i32";
  text_expand(&text, ceilings_mlir,
              (binding_t[]){{"N", is_gpu(job) ? "4096" : "1024"},
                            {"T", type.data},
                            {"SUM", sum},
                            {"ZERO", holds_floats(dtype) ? "0.0" : "0"}},
              4);
  lockstep_module_t *module = NULL;
  if (lockstep_module_create(job->context, text.data, text.size, "ceilings.mlir", &module, NULL) !=
      LOCKSTEP_OK)
    module = NULL;
  text_free(&type);
  text_free(&text);
  return module;
}

static double measure_ceiling(job_t *job, const timing_t *kernel, bool of_flops) {
  if (lockstep_backend_has(job->backend, LOCKSTEP_INTERPRETS)) return 0;
  lockstep_module_t *module = load_ceilings(job, kernel);
  enum { BYTES_AN_ELEMENT = 8 }; /* the copy reads four, and writes four */
  char size[24];
  snprintf(size, sizeof size, "%" PRId64, (int64_t)(kernel->bytes / BYTES_AN_ELEMENT) + 1);
  const char *shapes[] = {size, size};
  wishes_t wishes = {.given = arrays_create(2), .shapes = {shapes, of_flops ? 0 : 2, 0}};
  lockstep_options_t options = LOCKSTEP_OPTIONS_INIT;
  options.allow_tf32 = job->options->compile.allow_tf32;
  options.fuse_fma = job->options->compile.fuse_fma;
  timing_t t = {0};
  lockstep_error_t error;
  lockstep_status_t status =
      lockstep_module_find_entry(module, of_flops ? "matmul" : "copy", &t.entry, &error);
  wishes.entry = t.entry;
  if (status == LOCKSTEP_OK)
    status = lockstep_compile(t.entry, job->backend, &options, &t.executable, &error);
  if (status == LOCKSTEP_OK) status = set_up(job, &wishes, &t, &error);
  if (status == LOCKSTEP_OK) status = time_calls(job, &t, seconds_for_ceiling, &error);
  timing_free(&t);
  arrays_free(&wishes.given);
  lockstep_module_destroy(module);
  if (status != LOCKSTEP_OK) return 0;
  return (of_flops ? t.flops : t.bytes) / t.median;
}

/* ---- The report ---- */

/* The kernel is bound by the ceiling that it comes nearer to. */
static void add_rates(job_t *job, const timing_t *t, json_t *report, text_t *text) {
  double bytes = t->bytes / t->median, flops = t->flops / t->median;
  double copy = t->bytes > 0 ? measure_ceiling(job, t, false) : 0;
  double matmul = t->flops > 0 ? measure_ceiling(job, t, true) : 0;
  double of_copy = copy > 0 ? bytes / copy : 0;
  double of_matmul = matmul > 0 ? flops / matmul : 0;
  bool computes = of_matmul > of_copy;
  json_object_update_new(report, json_pack("{s:o, s:o, s:s, s:o}", "gigabytes_per_second",
                                           json_finite(1e-9 * bytes), "teraflops_per_second",
                                           json_finite(1e-12 * flops), "ceiling",
                                           computes ? "matmul" : "copy", "share_of_ceiling",
                                           json_finite(fmax(of_copy, of_matmul))));
  if (computes)
    text_printf(text, "  %.4g TFLOP/s: %.0f%% of the %.4g that a large matmul reaches here\n",
                1e-12 * flops, 100 * of_matmul, 1e-12 * matmul);
  else if (copy > 0)
    text_printf(text, "  %.4g GB/s: %.0f%% of the %.4g that a copy of as many bytes reaches here\n",
                1e-9 * bytes, 100 * of_copy, 1e-9 * copy);
}

static void print_times(job_t *job, const timing_t *t, double compile_seconds,
                        const char *verdict) {
  const char *backend = lockstep_backend_name(job->backend);
  bool is_model = lockstep_backend_has(job->backend, LOCKSTEP_SIMULATES_DEVICE) ||
                  (lockstep_backend_has(job->backend, LOCKSTEP_MODELS_KERNELS) &&
                   lockstep_entry_launches_kernels(t->entry));
  size_t tenth = t->calls / 10; /* the times are sorted by now */
  double low = t->seconds[tenth];
  double high = t->seconds[t->calls - 1 - tenth];
  json_t *report = json_pack(
      "{s:o, s:f, s:f, s:f, s:f, s:o, s:I, s:s?, s:b}", "backend", json_text(backend), "seconds",
      t->median, "compile_seconds", compile_seconds, "least_seconds", t->seconds[0], "most_seconds",
      t->seconds[t->calls - 1], "spread", json_finite((high - low) / t->median), "calls",
      (json_int_t)t->calls, "verdict", verdict, "modelled", is_model);
  text_t text = {0};
  text_printf(
      &text, "@%s on %s: %.4g ms a call (the median of %zu%s; the middle 80%% span %.4g to %.4g)\n",
      lockstep_entry_name(t->entry), backend, 1e3 * t->median, t->calls,
      is_gpu(job) ? ", with a cold L2" : "", 1e3 * low, 1e3 * high);
  if (is_model)
    command_print_note("these are times of a model on the CPU, and say nothing about a GPU's");
  else
    add_rates(job, t, report, &text);
  text_printf(&text, "  compiling took %.3g ms; check: %s\n", 1e3 * compile_seconds,
              verdict ? verdict : "not made");
  json_object_set_new(report, "text", json_text(text.data));
  text_free(&text);
  report_print(job->options->json, stdout, report);
}

/* On the very inputs that are timed. A kernel that is wrong gets its report, and no time. */
static lockstep_status_t check_first(job_t *job, const timing_t *t, const char **out_verdict,
                                     lockstep_error_t *error) {
  lockstep_check_t check = job_check(job);
  check.shape_count = check.assumption_count = 0;
  lockstep_report_t *report = NULL;
  lockstep_status_t status = check_with(job, check, &t->inputs, &report, error);
  if (status == LOCKSTEP_UNSUPPORTED) {
    command_print_note("it is not checked: %s", error->message);
    return LOCKSTEP_OK;
  }
  TRY(status);
  *out_verdict = report->verdict == LOCKSTEP_AGREE ? "agree" : "inconclusive";
  if (worker_status_of(report) == EXIT_FINDING) {
    job->status = EXIT_FINDING;
    report_print(job->options->json, stdout, json_loads(report->json, 0, NULL));
  }
  lockstep_report_destroy(report);
  return LOCKSTEP_OK;
}

lockstep_status_t bench_file(job_t *job, lockstep_error_t *error) {
  TRY(lockstep_backend_open(job->backend, NULL, error));
  worker_size_destinations(job);
  timing_t t = {.entry = job->entry};
  double start = clock_seconds();
  TRY(job_compile(job, &t.executable, error));
  double compile_seconds = clock_seconds() - start;
  const char *verdict = NULL;
  lockstep_status_t status = set_up(job, &job->wishes, &t, error);
  if (status == LOCKSTEP_OK && !job->options->no_check)
    status = check_first(job, &t, &verdict, error);
  if (status == LOCKSTEP_OK && job->status == EXIT_DONE)
    status = time_calls(job, &t, seconds_for_kernel, error);
  if (status == LOCKSTEP_OK && job->status == EXIT_DONE)
    print_times(job, &t, compile_seconds, verdict);
  timing_free(&t);
  return status;
}
