#include "ref/model/model.h"

#include "jit/pool.h"
#include "jit/program.h"
#include "jit/runtime_names.h"
#include "ref/model/machine.h"
#include "tracking/instrument.h"

typedef struct {
  lockstep_program_t *program;
  kernel_table_t table;
  lockstep_limits_t limits;
  pthread_mutex_t lock;
  LIST(machine_t *) idle; /* kept, since making stacks takes longer than most launches */
} model_t;

typedef struct {
  model_t *model;
  grid_t grid;
} job_t;

static _Thread_local machine_t *borrowed;

static void run_block(void *user, int64_t position) {
  job_t *job = user;
  if (!borrowed) {
    pthread_mutex_lock(&job->model->lock);
    borrowed = job->model->idle.count ? job->model->idle.items[--job->model->idle.count]
                                      : machine_create();
    pthread_mutex_unlock(&job->model->lock);
  }
  machine_run_block(borrowed, &job->grid, position);
}

static void return_machine(void *user) {
  job_t *job = user;
  if (!borrowed) return;
  machine_finish(borrowed);
  pthread_mutex_lock(&job->model->lock);
  LIST_PUSH(&job->model->idle, borrowed);
  pthread_mutex_unlock(&job->model->lock);
  borrowed = NULL;
}

/* A fault leaves through the runtime, not through the status. */
static lockstep_status_t launch_grid(void *self, size_t index, const lockstep_launch_t *launch,
                                     void **parameters, const lockstep_invocation_t *invocation,
                                     lockstep_error_t *error) {
  (void)error;
  model_t *model = self;
  const kernel_t *kernel = &model->table.kernels.items[index];
  job_t job = {model,
               {kernel, launch, model->table.sites.items, parameters, invocation->thread_order}};
  runtime_parallel(launch->grid[0] * launch->grid[1] * launch->grid[2],
                   kernel->orders_blocks ? 1 : pool_threads(), run_block, return_machine, &job);
  return LOCKSTEP_OK;
}

static lockstep_status_t take_kernels(void *self, MlirOperation module,
                                      const launch_list_t *launches, lockstep_error_t *error) {
  return convert_kernels(module, launches->items, launches->count, &((model_t *)self)->table,
                         error);
}

lockstep_status_t model_compile(const lockstep_source_t *source, MlirOperation module,
                                const lockstep_device_t *device, void **out_model,
                                lockstep_error_t *error) {
  model_t *model = NEW(model_t);
  pthread_mutex_init(&model->lock, NULL);
  model->limits = hopper_limits;
  if (op_has_attr(module, TRACKED_MODULE_ATTR))
    model->limits.shared_bytes = model->limits.static_shared_bytes = INT32_MAX;
  program_settings_t settings = {device, source->options->opt_level, take_kernels, model,
                                 machine_symbols};
  lockstep_status_t status =
      program_create(module, source->entry, &settings, &model->program, error);
  if (status != LOCKSTEP_OK) {
    model_destroy(model);
    return status;
  }
  for (size_t i = 0; i < model->table.kernels.count; i++) {
    text_t name = {0};
    text_printf(&name, KERNEL_PREFIX "%zu", model->table.function_of.items[i]);
    model->table.kernels.items[i].body = program_find(model->program, name.data);
    text_free(&name);
  }
  *out_model = model;
  return LOCKSTEP_OK;
}

lockstep_status_t model_run(void *self, const lockstep_invocation_t *invocation,
                            lockstep_error_t *error) {
  model_t *model = self;
  lockstep_launcher_t launcher = {sizeof launcher, model, &model->limits, launch_grid};
  return program_run(model->program, invocation, &launcher, error);
}

void model_destroy(void *self) {
  model_t *model = self;
  program_destroy(model->program);
  LIST_EACH (machine, model->idle) machine_destroy(*machine);
  LIST_FREE(&model->idle);
  LIST_FREE(&model->table.kernels);
  LIST_FREE(&model->table.function_of);
  LIST_FREE(&model->table.sites);
  pthread_mutex_destroy(&model->lock);
  free(model);
}
