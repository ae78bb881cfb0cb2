#include "modelled/modelled.h"

#include "jit/pool.h"
#include "jit/runtime.h"
#include "model/tensor_map.h"
#include "modelled/streams.h"
#include "tracking/instrument.h"

typedef struct {
  lockstep_program_t *program;
  kernel_set_t kernels;
  model_t *model;
  lockstep_limits_t limits;
  bool finds_faults, has_streams, overlaps_launches;
  LIST(jit_symbol_t) symbols;
} compiled_t;

/* One call. A failure leaves through the runtime, so what a launch holds is freed from here. */
typedef struct {
  compiled_t *compiled;
  model_run_t *run;
  streams_t *streams; /* may be NULL */
  pending_launch_t pending;
  view_t *views;
} job_t;

static void release_launch(job_t *job) {
  free(job->pending.scratch);
  free(job->views);
  LIST_FREE(&job->pending.allocations);
  job->pending = (pending_launch_t){0};
  job->views = NULL;
}

static lockstep_status_t launch_grid(void *self, size_t index, const lockstep_launch_t *sized,
                                     void **parameters, const lockstep_invocation_t *invocation,
                                     lockstep_error_t *error) {
  (void)invocation;
  job_t *job = self;
  const compiled_t *compiled = job->compiled;
  pending_launch_t *pending = &job->pending;
  model_launch_t *launch = &pending->launch;
  release_launch(job);
  pending->index = index;
  pending->parameters = parameters;
  pending->arguments = program_launch_arguments(compiled->program, index);
  memcpy(launch->grid, sized->grid, sizeof launch->grid);
  memcpy(launch->block, sized->block, sizeof launch->block);
  memcpy(launch->cluster, sized->cluster, sizeof launch->cluster);
  launch->dynamic_shared_bytes = sized->dynamic_shared_bytes;
  launch->description = sized;
  launch->may_overlap_others = compiled->overlaps_launches;

  job->views = NEW_ARRAY(view_t, pending->arguments->count);
  allocations_list(pending->arguments, parameters, job->views, &pending->allocations);
  TRY(compiled->kernels.prepare(compiled->kernels.self, pending, error));
  launch->allocations = pending->allocations.items;
  launch->allocation_count = pending->allocations.count;
  if (job->streams) {
    launch->visit_footprint = streams_add_footprint;
    launch->user = job->streams;
  }
  /* model_run_end has the real error. */
  if (model_launch(job->run, launch)) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_KERNEL_FAULT, "a launch failed");
}

static lockstep_status_t encode_tensor_map(void *self, const lockstep_tensor_map_t *map, void *out,
                                           lockstep_error_t *error) {
  (void)self, (void)error;
  DLDataType dtype = {(uint8_t)map->type_code, (uint8_t)(8 * map->element_bytes), 1};
  model_tensor_map_t encoded = {.address = (uintptr_t)map->data,
                                .rank_less_one = (uint32_t)map->rank - 1,
                                .element = model_element_of(dtype),
                                .interleave = (uint32_t)map->interleave,
                                .fills_with_nan = (uint32_t)map->fills_with_nan,
                                .swizzle = (uint32_t)map->swizzle};
  for (int d = 0; d < map->rank; d++) {
    encoded.sizes[d] = (uint32_t)map->sizes[d];
    encoded.box[d] = (uint32_t)map->box[d];
    encoded.steps[d] = 1;
    if (d) encoded.strides[d - 1] = (uint64_t)map->strides[d];
  }
  memcpy(out, &encoded, sizeof encoded);
  return LOCKSTEP_OK;
}

void *modelled_wrap(lockstep_program_t *program) {
  compiled_t *compiled = NEW(compiled_t);
  compiled->program = program;
  compiled->model = model_create();
  compiled->limits = ir_hopper_limits;
  return compiled;
}

lockstep_program_t *modelled_program(const void *compiled) {
  return ((const compiled_t *)compiled)->program;
}

static void add_symbols(compiled_t *compiled, const jit_symbol_t *symbols) {
  for (; symbols && symbols->name; symbols++) LIST_PUSH(&compiled->symbols, *symbols);
}

lockstep_status_t modelled_compile(const lockstep_source_t *source, MlirOperation module,
                                   program_settings_t settings, kernel_set_t kernels,
                                   void **out_compiled, lockstep_error_t *error) {
  compiled_t *compiled = modelled_wrap(NULL);
  compiled->kernels = kernels;
  compiled->finds_faults = source->options->find_faults;
  compiled->overlaps_launches = streams_may_overlap_launches(module);
  /* Each of its numbers takes four. */
  if (op_has_attr(module, TRACKED_MODULE_ATTR))
    compiled->limits.shared_bytes = compiled->limits.static_shared_bytes = INT32_MAX;
  else if (compiled->finds_faults)
    compiled->has_streams = streams_instrument(module);

  add_symbols(compiled, settings.symbols);
  add_symbols(compiled, streams_symbols);
  LIST_PUSH(&compiled->symbols, (jit_symbol_t){0});
  settings.symbols = compiled->symbols.items;
  settings.context = source->context;
  settings.options = source->options;
  settings.marks_fresh_memory = compiled->finds_faults;
  lockstep_status_t status =
      program_create(module, source->entry, &settings, &compiled->program, error);
  if (status == LOCKSTEP_OK)
    *out_compiled = compiled;
  else
    modelled_destroy(compiled);
  return status;
}

lockstep_status_t modelled_run(void *self, const lockstep_invocation_t *invocation,
                               lockstep_error_t *error) {
  compiled_t *compiled = self;
  model_settings_t settings = {.finds_faults = compiled->finds_faults && !invocation->unwatched,
                               .thread_order = invocation->thread_order,
                               .visit_fault = invocation->visit_fault,
                               .visit_note = invocation->visit_note,
                               .visit_profile = invocation->visit_profile,
                               .print = invocation->print,
                               .user = invocation->user,
                               .parallel = runtime_parallel,
                               .cpu_threads = pool_threads(),
                               .pulse = runtime_pulse};
  job_t job = {.compiled = compiled, .run = model_run_begin(compiled->model, &settings)};
  if (compiled->has_streams) job.streams = streams_begin(job.run);
  lockstep_launcher_t launcher = {.struct_size = sizeof launcher,
                                  .self = &job,
                                  .limits = &compiled->limits,
                                  .launch = launch_grid,
                                  .encode_tensor_map = encode_tensor_map};
  lockstep_status_t status = program_run(compiled->program, invocation, &launcher, error);
  streams_end(job.streams);
  lockstep_status_t of_model = model_run_end(job.run, error);
  release_launch(&job);
  return of_model != LOCKSTEP_OK ? of_model : status;
}

void modelled_destroy(void *self) {
  compiled_t *compiled = self;
  program_destroy(compiled->program);
  model_destroy(compiled->model);
  if (compiled->kernels.destroy) compiled->kernels.destroy(compiled->kernels.self);
  LIST_FREE(&compiled->symbols);
  free(compiled);
}
