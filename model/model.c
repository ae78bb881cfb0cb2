/* Spreads a launch's clusters over CPU threads, each of which borrows a machine. */
#include "model/machine/machine.h"

#include <pthread.h>

struct model {
  pthread_mutex_t lock;
  LIST(model_machine_t *) idle; /* kept, since making one takes longer than most launches */
};

/* A launch may be left by a longjmp, so what it holds is freed from here. */
struct model_run {
  model_t *model;
  model_settings_t settings;
  model_findings_t *findings;
  model_grid_t grid;
};

static _Thread_local model_machine_t *borrowed;

model_t *model_create(void) {
  model_t *model = NEW(model_t);
  pthread_mutex_init(&model->lock, NULL);
  return model;
}

void model_destroy(model_t *model) {
  if (!model) return;
  LIST_EACH (machine, model->idle) machine_destroy(*machine);
  LIST_FREE(&model->idle);
  pthread_mutex_destroy(&model->lock);
  free(model);
}

model_run_t *model_run_begin(model_t *model, const model_settings_t *settings) {
  model_run_t *run = NEW(model_run_t);
  run->model = model;
  run->settings = *settings;
  run->findings = findings_create(settings->finds_faults);
  return run;
}

static bool needs_one_machine(const model_grid_t *grid) {
  return grid->kernel->polls || grid->overlaps;
}

static void run_task(void *user, int64_t position) {
  model_run_t *run = user;
  model_t *model = run->model;
  if (!borrowed) {
    pthread_mutex_lock(&model->lock);
    borrowed = model->idle.count ? model->idle.items[--model->idle.count] : machine_create();
    pthread_mutex_unlock(&model->lock);
  }
  int64_t end = needs_one_machine(&run->grid) ? run->grid.clusters : position + 1;
  machine_run(borrowed, &run->grid, position, end);
}

static void return_machine(void *user) {
  model_t *model = ((model_run_t *)user)->model;
  if (!borrowed) return;
  machine_finish(borrowed);
  pthread_mutex_lock(&model->lock);
  LIST_PUSH(&model->idle, borrowed);
  pthread_mutex_unlock(&model->lock);
  borrowed = NULL;
}

static int64_t volume(const int64_t *size) { return size[0] * size[1] * size[2]; }

bool model_launch(model_run_t *run, const model_launch_t *launch) {
  const model_settings_t *settings = &run->settings;
  const model_kernel_t *kernel = launch->kernel;
  bool communicates = kernel->polls || kernel->acquires;
  model_grid_t *grid = &run->grid;
  *grid = (model_grid_t){.launch = launch,
                         .kernel = kernel,
                         .settings = settings,
                         .clusters = volume(launch->grid) / volume(launch->cluster),
                         .cluster_blocks = (int)volume(launch->cluster),
                         .block_threads = (int)volume(launch->block),
                         .block_warps = (int)ceil_div(volume(launch->block), MODEL_LANES),
                         .watches = settings->finds_faults,
                         .overlaps = communicates && settings->thread_order > 0,
                         .findings = run->findings};

  int cpu_threads = 1;
  if (settings->parallel && !kernel->orders_blocks && !communicates)
    cpu_threads = (int)max_i64(min_i64(settings->cpu_threads, grid->clusters), 1);
  grid->memory = model_memory_create(grid, cpu_threads > 1);
  if (settings->visit_profile && kernel->counted_site_count)
    grid->totals = model_totals_create(kernel);
  int64_t tasks = needs_one_machine(grid) ? 1 : grid->clusters;
  if (settings->parallel) {
    settings->parallel(tasks, cpu_threads, run_task, return_machine, run);
  } else {
    for (int64_t i = 0; i < tasks && !findings_stop(run->findings, i); i++) run_task(run, i);
    return_machine(run);
  }

  if (launch->visit_footprint) model_memory_visit_footprint(grid);
  model_memory_destroy(grid->memory);
  grid->memory = NULL;
  if (grid->totals && !findings_any(run->findings)) model_deliver_profile(grid);
  model_totals_destroy(grid->totals);
  grid->totals = NULL;
  return !findings_any(run->findings);
}

void model_add_fault(model_run_t *run, const lockstep_fault_t *fault) {
  findings_add(run->findings, fault);
}

lockstep_status_t model_run_end(model_run_t *run, lockstep_error_t *error) {
  model_memory_destroy(run->grid.memory);
  model_totals_destroy(run->grid.totals);
  lockstep_status_t status = findings_deliver(run->findings, &run->settings, error);
  free(run);
  return status;
}
