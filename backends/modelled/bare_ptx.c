/* lockstep/ptx.h: a kernel in PTX, launched with no module around it. */
#include "api/objects.h"
#include "frontends/ptx/ptx.h"
#include "ir/gpu.h"
#include "jit/pool.h"
#include "jit/program.h"
#include "model/tensor_map.h"
#include "support/tensor.h"

#include <inttypes.h>
#include <lockstep/ptx.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

struct lockstep_ptx {
  char *file;
  ptx_module_t *module;
  ptx_kernel_t *kernel;
  const ptx_entry_t *entry;
  lockstep_ptx_parameter_t *parameters;
};

/* ---- Loading ---- */

static lockstep_status_t load(lockstep_ptx_t *ptx, const char *text, size_t size,
                              const char *kernel, lockstep_error_t *error) {
  TRY(ptx_module_create(text, size, ptx->file, &ptx->module, error));
  const ptx_entry_t *first = ptx_module_entry(ptx->module, 0);
  if (!first) return FAIL(error, LOCKSTEP_NOT_FOUND, "%s has no kernel", ptx->file);
  if (!kernel && ptx_module_entry(ptx->module, 1))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s has several kernels; name one, such as '%s'",
                ptx->file, first->name);
  TRY(ptx_kernel_create(ptx->module, kernel ? kernel : first->name, NULL, &ptx->kernel, error));

  ptx->entry = ptx_kernel_entry(ptx->kernel);
  ptx->parameters = NEW_ARRAY(lockstep_ptx_parameter_t, ptx->entry->parameter_count);
  for (size_t i = 0; i < ptx->entry->parameter_count; i++) {
    const ptx_parameter_t *own = &ptx->entry->parameters[i];
    ptx->parameters[i] =
        (lockstep_ptx_parameter_t){own->name, own->type, own->bytes, own->is_array};
  }
  return LOCKSTEP_OK;
}

lockstep_status_t lockstep_ptx_create(const char *text, size_t size, const char *file,
                                      const char *kernel, lockstep_ptx_t **out_ptx,
                                      lockstep_error_t *error) {
  REQUIRE(out_ptx);
  *out_ptx = NULL;
  REQUIRE(text);
  lockstep_ptx_t *ptx = NEW(lockstep_ptx_t);
  ptx->file = string_copy(file ? file : "<ptx>");
  lockstep_status_t status = load(ptx, text, size, kernel, error);
  if (status == LOCKSTEP_OK)
    *out_ptx = ptx;
  else
    lockstep_ptx_destroy(ptx);
  return status;
}

void lockstep_ptx_destroy(lockstep_ptx_t *ptx) {
  if (!ptx) return;
  ptx_kernel_destroy(ptx->kernel);
  ptx_module_destroy(ptx->module);
  free(ptx->parameters);
  free(ptx->file);
  free(ptx);
}

const char *lockstep_ptx_name(const lockstep_ptx_t *ptx) { return ptx ? ptx->entry->name : ""; }

const lockstep_ptx_parameter_t *lockstep_ptx_parameter(const lockstep_ptx_t *ptx, size_t index) {
  return ptx && index < ptx->entry->parameter_count ? &ptx->parameters[index] : NULL;
}

/* ---- CPU threads, and leaving them when the pulse's listener says so ---- */

typedef struct {
  lockstep_pulse_t pulse;
  atomic_bool is_interrupted;
  int64_t count;
  atomic_int_fast64_t next;
  void (*task)(void *, int64_t);
  void (*finish)(void *);
  void *argument;
} job_t;

typedef struct {
  job_t *job;
  jmp_buf escape;
  int64_t heard_at; /* in milliseconds */
  bool has_advanced;
} worker_t;

/* The model's callbacks have no argument of ours. */
static _Thread_local job_t *launching;
static _Thread_local worker_t *working;

static int64_t milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void give_pulse(bool advancing) {
  enum { MILLISECONDS_BETWEEN_PULSES = 100 };
  worker_t *worker = working;
  job_t *job = worker->job;
  worker->has_advanced |= advancing;
  int64_t now = milliseconds();
  if (now - worker->heard_at >= MILLISECONDS_BETWEEN_PULSES) {
    if (!job->pulse.listen(job->pulse.user, worker->has_advanced)) job->is_interrupted = true;
    worker->heard_at = now;
    worker->has_advanced = false;
  }
  if (job->is_interrupted) longjmp(worker->escape, 1);
}

static void work(void *user) {
  job_t *job = user;
  worker_t worker = {.job = job, .heard_at = milliseconds()};
  working = &worker;
  if (setjmp(worker.escape) == 0)
    for (int64_t i = job->next++; i < job->count; i = job->next++) job->task(job->argument, i);
  job->finish(job->argument);
  working = NULL;
}

static void run_in_parallel(int64_t count, int threads, void (*task)(void *, int64_t),
                            void (*finish)(void *), void *argument) {
  job_t *job = launching;
  job->count = count;
  job->next = 0;
  job->task = task;
  job->finish = finish;
  job->argument = argument;
  pool_run(threads, work, job);
}

/* A model keeps its machines' memory, so the kernels of a process share one. */
static model_t *shared_model;
static void create_shared_model(void) { shared_model = model_create(); }

static lockstep_status_t run(const lockstep_ptx_launch_t *given, const model_launch_t *launch,
                             lockstep_error_t *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create_shared_model);
  model_settings_t settings = {.finds_faults = given->find_faults,
                               .thread_order = given->thread_order,
                               .visit_fault = given->visit_fault,
                               .visit_note = given->visit_note,
                               .visit_profile = given->visit_profile,
                               .print = given->print,
                               .user = given->user,
                               .parallel = run_in_parallel,
                               .cpu_threads = pool_threads(),
                               .pulse = given->pulse.listen ? give_pulse : NULL};
  job_t job = {.pulse = given->pulse};
  launching = &job;
  model_run_t *running = model_run_begin(shared_model, &settings);
  model_launch(running, launch);
  launching = NULL;
  lockstep_status_t status = model_run_end(running, error);
  if (job.is_interrupted) return FAIL(error, LOCKSTEP_INTERRUPTED, "the launch was interrupted");
  return status;
}

/* ---- Launching ---- */

typedef struct {
  view_t *views;    /* of the arguments, and then of the others */
  void **addresses; /* the values of the parameters that are pointers */
  void **parameters;
  model_allocation_list_t allocations;
} bound_t;

static lockstep_ptx_argument_t argument_at(const lockstep_ptx_argument_t *array, size_t index) {
  lockstep_ptx_argument_t argument = LOCKSTEP_PTX_ARGUMENT_INIT;
  memory_copy_sized(&argument, sizeof argument, (const char *)array + index * array->struct_size);
  return argument;
}

static lockstep_status_t add_buffer(bound_t *bound, const lockstep_ptx_argument_t *argument,
                                    size_t index, int parameter, lockstep_error_t *error) {
  model_allocation_t allocation = {.parameter = parameter};
  if (argument->name)
    snprintf(allocation.name, sizeof allocation.name, "%s", argument->name);
  else
    snprintf(allocation.name, sizeof allocation.name, "argument %zu", index);
  const DLTensor *buffer = argument->buffer;
  if (!buffer || !tensor_is_valid(buffer) || !on_host(buffer) || dtype_bytes(buffer->dtype) < 1 ||
      (!buffer->data && tensor_count(buffer) > 0))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s is not a valid tensor on the host",
                allocation.name);

  view_init(&bound->views[index], buffer);
  const DLTensor *view = allocation.view = &bound->views[index].tensor;
  span_t span = {view->data, view->data};
  if (tensor_count(view) > 0) span = tensor_span(view);
  allocation.begin = (uintptr_t)span.begin;
  allocation.end = (uintptr_t)span.end;
  LIST_PUSH(&bound->allocations, allocation);
  return LOCKSTEP_OK;
}

static lockstep_status_t bind_arguments(const lockstep_ptx_t *ptx,
                                        const lockstep_ptx_launch_t *launch, bound_t *bound,
                                        lockstep_error_t *error) {
  /* A report names the last buffer that holds an address, so these go first. */
  for (size_t i = 0; i < launch->other_count; i++) {
    lockstep_ptx_argument_t other = argument_at(launch->others, i);
    TRY(add_buffer(bound, &other, launch->argument_count + i, -1, error));
  }
  for (size_t i = 0; i < launch->argument_count; i++) {
    lockstep_ptx_argument_t argument = argument_at(launch->arguments, i);
    size_t size = argument.bytes ? argument.size : sizeof(void *);
    if ((int64_t)size != ptx->parameters[i].bytes)
      return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                  "parameter %zu of '%s' takes %" PRId64 " bytes, and got %zu", i, ptx->entry->name,
                  ptx->parameters[i].bytes, size);
    if (argument.buffer) {
      TRY(add_buffer(bound, &argument, i, argument.bytes ? -1 : (int)i, error));
      bound->addresses[i] = bound->views[i].tensor.data;
    }
    bound->parameters[i] = argument.bytes ? (void *)argument.bytes : (void *)&bound->addresses[i];
  }
  return LOCKSTEP_OK;
}

static lockstep_status_t read_geometry(const lockstep_ptx_t *ptx, const lockstep_geometry_t *given,
                                       model_launch_t *launch, lockstep_launch_t *sized,
                                       lockstep_error_t *error) {
  lockstep_geometry_t geometry = LOCKSTEP_GEOMETRY_INIT;
  memory_copy_sized(&geometry, sizeof geometry, given);
  *sized = (lockstep_launch_t){.kernel = ptx->entry->name,
                               .strategy = "hand-written",
                               .line = ptx->entry->line,
                               .static_shared_bytes = ptx_kernel_shared_bytes(ptx->kernel),
                               .dynamic_shared_bytes = geometry.shared_bytes};
  for (int d = 0; d < 3; d++) {
    launch->grid[d] = sized->grid[d] = geometry.grid[d] ? geometry.grid[d] : 1;
    launch->block[d] = sized->block[d] = geometry.block[d] ? geometry.block[d] : 1;
    launch->cluster[d] = sized->cluster[d] = geometry.cluster[d] ? geometry.cluster[d] : 1;
  }
  launch->dynamic_shared_bytes = geometry.shared_bytes;
  launch->description = sized;
  return jit_check_launch(ptx->file, sized, &ir_hopper_limits, error);
}

static void pass_on_written(void *user, uintptr_t begin, uintptr_t end, model_role_t role,
                            const model_site_t *site) {
  (void)site;
  const lockstep_ptx_launch_t *given = user;
  if (role != MODEL_READS) given->visit_written(given->user, (lockstep_ptx_span_t){begin, end});
}

lockstep_status_t lockstep_ptx_launch(lockstep_ptx_t *ptx, const lockstep_ptx_launch_t *launch,
                                      lockstep_error_t *error) {
  REQUIRE(ptx);
  REQUIRE(launch);
  lockstep_ptx_launch_t given = LOCKSTEP_PTX_LAUNCH_INIT;
  memory_copy_sized(&given, sizeof given, launch);
  REQUIRE(given.geometry);
  size_t count = given.argument_count;
  if (count != ptx->entry->parameter_count)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "'%s' has %zu parameters, and got %zu arguments",
                ptx->entry->name, ptx->entry->parameter_count, count);
  if ((count && (!given.arguments || !given.arguments->struct_size)) ||
      (given.other_count && (!given.others || !given.others->struct_size)))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "the arguments must be made with LOCKSTEP_PTX_ARGUMENT_INIT");
  REQUIRE(given.pending || !given.pending_count);
  model_launch_t modelled = {.pending = given.pending,
                             .pending_count = given.find_faults ? given.pending_count : 0,
                             .visit_footprint = given.visit_written ? pass_on_written : NULL,
                             .user = &given};
  lockstep_launch_t description;
  TRY(read_geometry(ptx, given.geometry, &modelled, &description, error));

  bound_t bound = {.views = NEW_ARRAY(view_t, count + given.other_count),
                   .addresses = NEW_ARRAY(void *, count),
                   .parameters = NEW_ARRAY(void *, count)};
  lockstep_status_t status = bind_arguments(ptx, &given, &bound, error);
  if (status == LOCKSTEP_OK)
    status =
        ptx_prepare_launch(ptx->kernel, bound.parameters, &bound.allocations, &modelled, error);
  if (status == LOCKSTEP_OK) status = run(&given, &modelled, error);
  free(modelled.arguments);
  LIST_FREE(&bound.allocations);
  free((void *)bound.parameters);
  free((void *)bound.addresses);
  free(bound.views);
  return status;
}

/* ---- Tensor maps ---- */

static bool fits_32_bits(int64_t size) { return size >= 0 && size <= UINT32_MAX; }

static const char *encode(const lockstep_ptx_tiling_t *tiling, model_tensor_map_t *map) {
  enum { UNSWIZZLED_BYTES = 16, WIDEST_SWIZZLE = 3 };
  int rank = tiling->tensor->ndim;
  if (!tensor_is_valid(tiling->tensor) || rank < 1 || rank > MODEL_TENSOR_RANK)
    return "needs a valid tensor of rank 1 to 5";
  view_t view;
  view_init(&view, tiling->tensor);
  DLDataType dtype = view.tensor.dtype;
  if (view.strides[rank - 1] != 1 && view.shape[rank - 1] > 1) return "needs a last stride of 1";

  *map = (model_tensor_map_t){.address = (uintptr_t)view.tensor.data,
                              .rank_less_one = (uint32_t)rank - 1,
                              .element = model_element_of(dtype),
                              .fills_with_nan = tiling->fills_with_nan};
  if (model_element_bytes(map->element) != dtype_bytes(dtype))
    return "needs elements of 1, 2, 4 or 8 bytes";
  if (tiling->rounds_to_tf32 && map->element == MODEL_ELEMENT_F32)
    map->element = MODEL_ELEMENT_TF32;
  for (uint32_t swizzle = 1; swizzle <= WIDEST_SWIZZLE; swizzle++)
    if (tiling->swizzle_bytes == UNSWIZZLED_BYTES << swizzle) map->swizzle = swizzle;
  if (tiling->swizzle_bytes && !map->swizzle) return "needs a swizzle of 0, 32, 64 or 128 bytes";
  for (int d = 0; d < rank; d++) {
    int from = rank - 1 - d;
    if (!fits_32_bits(view.shape[from]) || !fits_32_bits(tiling->box[from]))
      return "has a size that does not fit 32 bits";
    map->sizes[d] = (uint32_t)view.shape[from];
    map->box[d] = (uint32_t)tiling->box[from];
    map->steps[d] = 1;
    if (d) map->strides[d - 1] = (uint64_t)view.strides[from] * (uint64_t)dtype_bytes(dtype);
  }
  return model_tensor_map_problem(map);
}

lockstep_status_t lockstep_ptx_encode_tensor_map(const lockstep_ptx_tiling_t *tiling, void *out_map,
                                                 lockstep_error_t *error) {
  REQUIRE(tiling);
  REQUIRE(out_map);
  lockstep_ptx_tiling_t given = LOCKSTEP_PTX_TILING_INIT;
  memory_copy_sized(&given, sizeof given, tiling);
  REQUIRE(given.tensor);
  REQUIRE(given.box);
  model_tensor_map_t map;
  const char *problem = encode(&given, &map);
  if (problem) return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "the tensor map %s", problem);
  memcpy(out_map, &map, sizeof map);
  return LOCKSTEP_OK;
}
