#include "modelled/modelled.h"
#include "jit/runtime.h"

#include "jit/pool.h"
#include "jit/program.h"
#include "lower/runtime_names.h"
#include "model/faults/faults.h"
#include "tracking/instrument.h"

typedef struct {
  lockstep_program_t *program;
  kernel_table_t table;
  lockstep_limits_t limits;
  pthread_mutex_t lock;
  LIST(machine_t *) idle; /* kept, since making stacks takes longer than most launches */
} model_t;

/* One call. A failure leaves through the runtime, so what a launch holds is freed from here. */
typedef struct {
  model_t *model;
  grid_t grid;
} job_t;

static _Thread_local machine_t *borrowed;

static void run_cluster(void *user, int64_t position) {
  job_t *job = user;
  if (!borrowed) {
    pthread_mutex_lock(&job->model->lock);
    borrowed = job->model->idle.count ? job->model->idle.items[--job->model->idle.count]
                                      : machine_create();
    pthread_mutex_unlock(&job->model->lock);
  }
  machine_run(borrowed, &job->grid, position,
              job->grid.kernel->polls ? job->grid.clusters : position + 1);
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

static lockstep_status_t launch_grid(void *self, size_t index, const lockstep_launch_t *launch,
                                     void **parameters, const lockstep_invocation_t *invocation,
                                     lockstep_error_t *error) {
  job_t *job = self;
  const kernel_table_t *table = &job->model->table;
  grid_t *grid = &job->grid;
  *grid = (grid_t){.kernel = &table->kernels.items[table->kernel_of.items[index]],
                   .launch = launch,
                   .invocation = invocation,
                   .sites = table->sites.items,
                   .site_count = table->sites.count,
                   .parameters = parameters,
                   .cluster_blocks =
                       (int)(launch->cluster[0] * launch->cluster[1] * launch->cluster[2]),
                   .block_threads = (int)(launch->block[0] * launch->block[1] * launch->block[2]),
                   .findings = grid->findings};
  grid->clusters = launch->grid[0] * launch->grid[1] * launch->grid[2] / grid->cluster_blocks;
  int threads = grid->kernel->orders_blocks ? 1 : (int)min_i64(pool_threads(), grid->clusters);
  if (table->finds_faults) grid->watch = watch_create(grid, threads > 1);
  runtime_parallel(grid->kernel->polls ? 1 : grid->clusters, threads, run_cluster, return_machine,
                   job);
  watch_destroy(grid->watch);
  grid->watch = NULL;
  return findings_any(grid->findings) ? FAIL(error, LOCKSTEP_KERNEL_FAULT, "a kernel has a fault")
                                      : LOCKSTEP_OK;
}

static lockstep_status_t take_kernels(void *self, MlirOperation module,
                                      const launch_list_t *launches, lockstep_error_t *error) {
  return convert_kernels(module, launches->items, launches->count, &((model_t *)self)->table,
                         error);
}

void *model_wrap(lockstep_program_t *program) {
  model_t *model = NEW(model_t);
  pthread_mutex_init(&model->lock, NULL);
  model->program = program;
  model->limits = hopper_limits;
  return model;
}

const lockstep_program_t *model_program(const void *model) {
  return ((const model_t *)model)->program;
}

lockstep_status_t model_compile(const lockstep_source_t *source, MlirOperation module,
                                const lockstep_device_t *device, void **out_model,
                                lockstep_error_t *error) {
  FOR_EACH_OP (op, op_body(module))
    if (op_is(op, "gpu.binary"))
      return FAIL_AT(
          error, LOCKSTEP_UNSUPPORTED, op,
          "a gpu.binary is a GPU's own code, which the model cannot run; use --backend cuda, "
          "and --against a spec to check it");
  model_t *model = model_wrap(NULL);
  if (op_has_attr(module, TRACKED_MODULE_ATTR))
    model->limits.shared_bytes = model->limits.static_shared_bytes = INT32_MAX;
  model->table.finds_faults =
      source->options->find_faults && contains_op(module, "gpu.launch_func");
  program_settings_t settings = {source->context,
                                 source->options,
                                 device,
                                 take_kernels,
                                 model,
                                 machine_symbols,
                                 source->options->find_faults,
                                 false};
  lockstep_status_t status =
      program_create(module, source->entry, &settings, &model->program, error);
  if (status != LOCKSTEP_OK) {
    model_destroy(model);
    return status;
  }
  for (size_t i = 0; i < model->table.kernels.count; i++) {
    text_t name = {0};
    text_printf(&name, KERNEL_PREFIX "%zu", i);
    model->table.kernels.items[i].body = program_find(model->program, name.data);
    text_free(&name);
  }
  *out_model = model;
  return LOCKSTEP_OK;
}

lockstep_status_t model_run(void *self, const lockstep_invocation_t *invocation,
                            lockstep_error_t *error) {
  model_t *model = self;
  job_t job = {model, {.findings = findings_create(model->table.finds_faults)}};
  lockstep_launcher_t launcher = {sizeof launcher, &job, &model->limits, launch_grid, NULL};
  lockstep_status_t status = program_run(model->program, invocation, &launcher, error);
  /* The call's buffers are gone, and with them what they noted. */
  for (size_t i = 0; job.grid.watch && i < job.grid.watch->regions.count; i++)
    job.grid.watch->regions.items[i].written = NULL;
  watch_destroy(job.grid.watch);
  if (findings_deliver(job.grid.findings, invocation, error)) status = LOCKSTEP_KERNEL_FAULT;
  findings_destroy(job.grid.findings);
  return status;
}

void model_destroy(void *self) {
  model_t *model = self;
  program_destroy(model->program);
  LIST_EACH (machine, model->idle) machine_destroy(*machine);
  LIST_FREE(&model->idle);
  kernel_table_free(&model->table);
  pthread_mutex_destroy(&model->lock);
  free(model);
}
