/* Turns a launch's totals into a lockstep_profile_t: a row for each instruction and each line. */
#include "model/counters/counters.h"

const char *lockstep_counter_name(lockstep_counter_t counter) {
  static const char *const names[MODEL_COUNTERS] = {
      [LOCKSTEP_COUNT_INSTRUCTIONS] = "instructions",
      [LOCKSTEP_COUNT_THREAD_INSTRUCTIONS] = "thread_instructions",
      [LOCKSTEP_COUNT_BRANCHES] = "branches",
      [LOCKSTEP_COUNT_DIVERGENT_BRANCHES] = "divergent_branches",
      [LOCKSTEP_COUNT_BARRIERS] = "barriers",
      [LOCKSTEP_COUNT_GLOBAL_LOAD_REQUESTS] = "global_load_requests",
      [LOCKSTEP_COUNT_GLOBAL_LOAD_SECTORS] = "global_load_sectors",
      [LOCKSTEP_COUNT_GLOBAL_LOAD_LEAST_SECTORS] = "global_load_least_sectors",
      [LOCKSTEP_COUNT_GLOBAL_STORE_REQUESTS] = "global_store_requests",
      [LOCKSTEP_COUNT_GLOBAL_STORE_SECTORS] = "global_store_sectors",
      [LOCKSTEP_COUNT_GLOBAL_STORE_LEAST_SECTORS] = "global_store_least_sectors",
      [LOCKSTEP_COUNT_SHARED_LOAD_REQUESTS] = "shared_load_requests",
      [LOCKSTEP_COUNT_SHARED_LOAD_WAVEFRONTS] = "shared_load_wavefronts",
      [LOCKSTEP_COUNT_SHARED_LOAD_CONFLICTS] = "shared_load_conflicts",
      [LOCKSTEP_COUNT_SHARED_STORE_REQUESTS] = "shared_store_requests",
      [LOCKSTEP_COUNT_SHARED_STORE_WAVEFRONTS] = "shared_store_wavefronts",
      [LOCKSTEP_COUNT_SHARED_STORE_CONFLICTS] = "shared_store_conflicts",
      [LOCKSTEP_COUNT_UNIT_INTEGER] = "unit_integer",
      [LOCKSTEP_COUNT_UNIT_F32] = "unit_f32",
      [LOCKSTEP_COUNT_UNIT_F16] = "unit_f16",
      [LOCKSTEP_COUNT_UNIT_F64] = "unit_f64",
      [LOCKSTEP_COUNT_UNIT_SPECIAL] = "unit_special",
      [LOCKSTEP_COUNT_UNIT_CONVERSION] = "unit_conversion",
      [LOCKSTEP_COUNT_UNIT_TENSOR] = "unit_tensor",
      [LOCKSTEP_COUNT_UNIT_MEMORY] = "unit_memory",
      [LOCKSTEP_COUNT_UNIT_LOCAL] = "unit_local",
      [LOCKSTEP_COUNT_UNIT_COPY] = "unit_copy",
      [LOCKSTEP_COUNT_UNIT_WARP] = "unit_warp",
      [LOCKSTEP_COUNT_UNIT_SYNC] = "unit_sync",
      [LOCKSTEP_COUNT_UNIT_CONTROL] = "unit_control",
      [LOCKSTEP_COUNT_UNIT_MOVE] = "unit_move",
  };
  return (size_t)counter < COUNT_OF(names) ? names[counter] : NULL;
}

typedef struct {
  lockstep_profile_row_t row; /* first, so that a pointer to it is one to the whole */
  model_counts_t counts;
} entry_t;
typedef LIST(lockstep_profile_row_t *) rows_t;

static void add_counts(int64_t *sums, const int64_t *counts) {
  for (int counter = 0; counter < MODEL_COUNTERS; counter++) sums[counter] += counts[counter];
}

static int by_place(const void *first, const void *second) {
  const lockstep_profile_row_t *a = *(const lockstep_profile_row_t *const *)first;
  const lockstep_profile_row_t *b = *(const lockstep_profile_row_t *const *)second;
  if (a->ptx_line != b->ptx_line) return a->ptx_line - b->ptx_line;
  if (!same_string(a->file, b->file)) return strcmp(a->file, b->file);
  return a->line - b->line;
}

static void add_row(rows_t *rows, lockstep_profile_row_t row, const int64_t *counts) {
  entry_t *entry = NEW(entry_t);
  entry->row = row;
  entry->row.counts = entry->counts;
  add_counts(entry->counts, counts);
  LIST_PUSH(rows, &entry->row);
}

static void sort_rows(rows_t *rows) {
  if (rows->count) qsort((void *)rows->items, rows->count, sizeof *rows->items, by_place);
}

/* The rows are sorted. */
static void merge_equal_rows(rows_t *rows) {
  size_t kept = 0;
  LIST_EACH (row, *rows) {
    if (kept && by_place((void *)&rows->items[kept - 1], (void *)row) == 0) {
      add_counts(((entry_t *)rows->items[kept - 1])->counts, (*row)->counts);
      free(*row);
    } else {
      rows->items[kept++] = *row;
    }
  }
  rows->count = kept;
}

static void free_rows(rows_t *rows) {
  LIST_EACH (row, *rows) free(*row);
  LIST_FREE(rows);
}

static lockstep_occupancy_t find_occupancy(const model_grid_t *grid) {
  model_resources_t resources = {.registers = -1, .spill_bytes = -1};
  if (grid->kernel->find_resources) grid->kernel->find_resources(grid->kernel, &resources);
  lockstep_occupancy_t occupancy = model_occupancy(grid, resources.registers);
  occupancy.spill_bytes = resources.spill_bytes;
  return occupancy;
}

void model_deliver_profile(const model_grid_t *grid) {
  const model_totals_t *totals = grid->totals;
  model_counts_t sums = {0};
  rows_t lines = {0}, instructions = {0};
  for (size_t i = 0; i < grid->kernel->counted_site_count; i++) {
    const model_site_t *site = &grid->kernel->sites[i];
    const int64_t *counts = totals->sites[i];
    if (!counts[LOCKSTEP_COUNT_INSTRUCTIONS]) continue;
    add_counts(sums, counts);
    lockstep_profile_row_t row = {.file = site->file, .line = site->line};
    add_row(&lines, row, counts);
    row.ptx_line = site->ptx_line;
    row.instruction = site->name;
    add_row(&instructions, row, counts);
  }
  sort_rows(&instructions);
  sort_rows(&lines);
  merge_equal_rows(&lines);

  lockstep_launch_t launch = *grid->launch->description;
  memcpy(launch.cluster, grid->launch->cluster, sizeof launch.cluster); /* the kernel may set it */
  launch.static_shared_bytes = grid->kernel->dynamic_shared_offset;
  lockstep_occupancy_t occupancy = find_occupancy(grid);
  lockstep_profile_t profile = {
      .launch = &launch,
      .counts = sums,
      .occupancy = &occupancy,
      .distinct_load_sectors = model_sector_set_size(&totals->touched[MODEL_LOADED]),
      .distinct_store_sectors = model_sector_set_size(&totals->touched[MODEL_STORED]),
      .block_load_sectors = totals->block_sectors[MODEL_LOADED],
      .block_store_sectors = totals->block_sectors[MODEL_STORED],
      .lines = (const lockstep_profile_row_t *const *)lines.items,
      .line_count = lines.count,
      .instructions = (const lockstep_profile_row_t *const *)instructions.items,
      .instruction_count = instructions.count};
  grid->settings->visit_profile(grid->settings->user, &profile);
  free_rows(&lines);
  free_rows(&instructions);
}
