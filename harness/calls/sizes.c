/* Sizes for dynamic dimensions: consistent with what is given, and otherwise awkward. */
#include "calls/assume.h"
#include "calls/inputs.h"
#include "calls/random.h"

#include <math.h>

enum { NONE = -1, TRIES = 1 << 20, MOST_CLASSES = 4096 };

typedef struct {
  const char *name;
  size_t length;
  int64_t size;
  bool fixed;
  int rank;        /* the highest of an argument that has it */
  size_t argument; /* the first that has it, unless it has a name */
} variable_t;

typedef struct {
  LIST(variable_t) variables;
  int of_class[MOST_CLASSES];
  int (*of_dim)[LOCKSTEP_MAX_RANK];
  size_t argument_count;
} solver_t;

static int add_variable(solver_t *solver, variable_t variable) {
  LIST_PUSH(&solver->variables, variable);
  return (int)solver->variables.count - 1;
}

static int fixed_variable(solver_t *solver, int64_t size) {
  return add_variable(solver, (variable_t){.size = size, .fixed = true});
}

static int find_name(const solver_t *solver, const char *name, size_t length) {
  LIST_EACH (variable, solver->variables)
    if (variable->length == length && strncmp(variable->name, name, length) == 0)
      return (int)(variable - solver->variables.items);
  return NONE;
}

static bool look_up(void *user, const char *name, size_t length, int64_t *out_size) {
  int found = find_name(user, name, length);
  if (found != NONE) *out_size = ((solver_t *)user)->variables.items[found].size;
  return found != NONE;
}

/* "6x128", "MxK", "?x4", or "" for rank 0. An x parts the sizes, so a name cannot hold one. */
static lockstep_status_t parse_shape(solver_t *solver, const char *text, int *dims, int32_t *rank,
                                     lockstep_error_t *error) {
  *rank = 0;
  for (const char *at = text; *at;) {
    size_t length = strcspn(at, "x");
    enum { MOST_DIGITS = 18 }; /* which always fit in 64 bits */
    bool number = length && length <= MOST_DIGITS && strspn(at, "0123456789") == length;
    bool open = length == 1 && strchr("?_", *at);
    if (*rank == LOCKSTEP_MAX_RANK ||
        !(number || open || (length && assume_name_length(at) >= length)) ||
        (at[length] && !at[length + 1]))
      return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                  "--shape '%s' is not a shape such as 6x128 or MxK", text);
    int variable = NONE;
    if (number) {
      variable = fixed_variable(solver, strtoll(at, NULL, 10));
    } else if (!open) {
      variable = find_name(solver, at, length);
    }
    if (variable == NONE && !open)
      variable = add_variable(solver, (variable_t){.name = at, .length = length});
    dims[(*rank)++] = variable;
    at += length + (at[length] != '\0');
  }
  return LOCKSTEP_OK;
}

/* The size that a dimension cannot help having, or NONE. */
static int64_t settled_size(const wishes_t *wishes, size_t argument, int dim) {
  const lockstep_param_t *param = lockstep_entry_argument(wishes->entry, argument);
  const lockstep_param_t *twin =
      wishes->twin ? lockstep_entry_argument(wishes->twin, argument) : param;
  if (wishes->given.items[argument]) return wishes->given.items[argument]->dl_tensor.shape[dim];
  return param->shape[dim] != LOCKSTEP_DYNAMIC ? param->shape[dim] : twin->shape[dim];
}

static lockstep_status_t read_wish(solver_t *solver, const wishes_t *wishes, size_t argument,
                                   const char *text, int32_t *rank, lockstep_error_t *error) {
  const lockstep_param_t *param = lockstep_entry_argument(wishes->entry, argument);
  const DLManagedTensor *given = wishes->given.items[argument];
  int32_t needed = given ? given->dl_tensor.ndim : param->rank;
  int *dims = solver->of_dim[argument];
  *rank = needed == LOCKSTEP_UNRANKED ? param->likely_rank : needed;
  if (text) TRY(parse_shape(solver, text, dims, rank, error));
  bool fits = needed == LOCKSTEP_UNRANKED || *rank == needed;
  for (int d = 0; fits && d < *rank; d++) {
    int64_t size = settled_size(wishes, argument, d);
    if (size == NONE) continue;
    if (dims[d] == NONE) dims[d] = fixed_variable(solver, size);
    variable_t *variable = &solver->variables.items[dims[d]];
    fits = !variable->fixed || variable->size == size;
    variable->size = size;
    variable->fixed = true;
  }
  if (fits) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
              "argument %zu has type %s%s, which --shape '%s' contradicts", argument, param->type,
              given ? " and a given input" : "", text);
}

static int *class_slot(solver_t *solver, const lockstep_param_t *param, int dim) {
  if (param->size_class[dim] >= 0 && param->size_class[dim] < MOST_CLASSES)
    return &solver->of_class[param->size_class[dim]];
  return NULL;
}

static bool is_size(const lockstep_param_t *param) {
  return param->kind == LOCKSTEP_SCALAR &&
         (param->size_class[0] >= 0 || param->likely_shape[0] != LOCKSTEP_DYNAMIC);
}

/* What is said of one dimension holds for the open ones of its class. */
static void spread_classes(solver_t *solver, const wishes_t *wishes,
                           const lockstep_shape_t *shapes) {
  for (int fills = 0; fills < 2; fills++)
    for (size_t i = 0; i < wishes->given.count; i++) {
      const lockstep_param_t *param = lockstep_entry_argument(wishes->entry, i);
      for (int d = 0; d < (is_size(param) ? 1 : shapes[i].rank); d++) {
        int *dim = &solver->of_dim[i][d], *slot = class_slot(solver, param, d);
        if (fills && *dim == NONE && slot) *dim = *slot;
        if (fills && *dim == NONE)
          *dim =
              add_variable(solver, (variable_t){.size = param->likely_shape[d],
                                                .fixed = param->likely_shape[d] != LOCKSTEP_DYNAMIC,
                                                .argument = i});
        if (*dim == NONE) continue;
        if (slot && *slot == NONE) *slot = *dim;
        solver->variables.items[*dim].rank =
            (int)max_i64(solver->variables.items[*dim].rank, shapes[i].rank);
      }
    }
}

/* ---- Picking ---- */

/* `turn` goes up from one variable to the next, and one of them is `chosen`. The tables have a row
 * for vectors, one for matrices and one for the rest. */
static int64_t size_of_kind(sizes_kind_t kind, int rank, int64_t turn, bool chosen) {
  static const int64_t ragged[3][5] = {
      {1031, 521, 2053, 263, 4099}, {37, 67, 131, 43, 97}, {5, 7, 11, 13, 19}};
  static const int64_t round[3][5] = {
      {1024, 520, 2056, 256, 4096}, {64, 136, 40, 96, 24}, {8, 16, 4, 12, 24}};
  static const int64_t edges[3][5] = {
      {32, 256, 1024, 128, 2048}, {32, 64, 128, 32, 64}, {8, 16, 4, 32, 8}};
  static const int64_t modest[3][5] = {
      {523, 331, 769, 263, 601}, {19, 70, 35, 17, 67}, {5, 9, 6, 11, 7}};
  static const int64_t long_primes[3] = {16411, 1031, 1031}; /* just past 2^14 and 2^10 */
  int row = (int)min_i64(max_i64(rank, 1), 3) - 1;
  switch (kind) {
  case SIZES_RAGGED: return ragged[row][turn % 5];
  case SIZES_ROUND: return round[row][turn % 5];
  case SIZES_MODEST: return modest[row][turn % 5];
  case SIZES_RATIO: return chosen ? 2 * AWKWARD_DIVISOR : 2;
  case SIZES_LONG_LAST:
  case SIZES_LONG_ANY: return chosen ? long_primes[row] : ragged[2][turn % 2];
  case SIZES_TARGET_LAST:
  case SIZES_TARGET_FIRST: return 2 + turn % 2; /* until reach_target */
  case SIZES_ONE: return chosen || turn % 2 ? 1 : ragged[2][turn % 5];
  case SIZES_ZERO: return chosen ? 0 : ragged[2][turn % 5];
  default: return edges[row][turn % 5] + (int64_t)kind - SIZES_AT;
  }
}

/* The constant that sizes are to be multiples of, or 0 past the last. */
static int64_t unit_of_fit(const wishes_t *wishes, int fit) {
  enum { LARGEST_UNIT = 4096, MOST_UNITS = 6 };
  int skipped = FIT_MULTIPLES;
  for (size_t i = 0; wishes->survey && i < wishes->survey->constant_count; i++) {
    const lockstep_constant_t *constant = &wishes->survey->constants[i];
    if (constant->integer > 1 && constant->integer <= LARGEST_UNIT && skipped++ == fit)
      return fit < FIT_MULTIPLES + MOST_UNITS ? constant->integer : 0;
  }
  return 0;
}

bool sizes_fit_otherwise(const wishes_t *wishes, draw_t *draw) {
  int next = draw->fit + 1;
  if (!has_open_sizes(wishes) || (next >= FIT_MULTIPLES && !unit_of_fit(wishes, next)))
    return false;
  draw->fit = next;
  draw->repair_count = 0;
  return true;
}

static int64_t fitted_size(const wishes_t *wishes, const draw_t *draw, const variable_t *variable) {
  int64_t parity = (int64_t)(draw->serial % 2);
  if (draw->fit >= FIT_MULTIPLES) return unit_of_fit(wishes, draw->fit) * (1 + parity);
  if (draw->fit == FIT_DESCENDING) return (variable->argument == 0 ? 24 : 3) + parity;
  return draw->fit == FIT_EQUAL && !variable->name ? 11 + parity : variable->size;
}

/* The most elements that an argument has, counting only the open sizes unless `with_fixed`.
 * Loops over an empty one still take their time, so a 0 counts as 1. */
static double largest_volume(const solver_t *solver, bool with_fixed) {
  double largest = 1;
  for (size_t i = 0; i < solver->argument_count; i++) {
    double volume = 1;
    for (int d = 0; d < LOCKSTEP_MAX_RANK && solver->of_dim[i][d] != NONE; d++) {
      const variable_t *variable = &solver->variables.items[solver->of_dim[i][d]];
      if (with_fixed || !variable->fixed) volume *= fmax((double)variable->size, 1);
    }
    largest = fmax(largest, volume);
  }
  return largest;
}

static const double most_open_elements = 0x1p18, most_frugal_elements = 0x1p8;

/* There are many trials with a target, so each gets less. */
static bool is_affordable(const solver_t *solver, const draw_t *draw) {
  double most_open = draw->is_frugal ? most_frugal_elements : most_open_elements;
  double most_in_all = draw->target ? 0x1p21 : 0x1p23;
  /* A target that is large by itself keeps room for the other sizes at their smallest. */
  if (!draw->is_frugal && (double)draw->target > most_open / 2)
    most_open = most_in_all = 3 * (double)draw->target;
  return largest_volume(solver, false) <= most_open && largest_volume(solver, true) <= most_in_all;
}

static bool halve_largest(solver_t *solver) {
  variable_t *largest = NULL;
  LIST_EACH (variable, solver->variables)
    if (!variable->fixed && variable->size > (largest ? largest->size : 2)) largest = variable;
  if (largest) largest->size = (largest->size + 1) / 2;
  return largest;
}

/* Many modest sizes still multiply to too much at a high rank. */
static void limit_volume(solver_t *solver, const draw_t *draw) {
  while (!is_affordable(solver, draw) && halve_largest(solver)) continue;
  for (int i = 0; i < draw->halvings; i++) halve_largest(solver);
}

/* The product of all open sizes stands for the work, as it is for a matmul. */
static void reach_target(solver_t *solver, const draw_t *draw) {
  const double most_work = 0x1p20;
  size_t count = solver->variables.count;
  double work = 1;
  for (size_t i = 0; i < count; i++) {
    variable_t *variable =
        &solver->variables.items[draw->sizes == SIZES_TARGET_FIRST ? i : count - 1 - i];
    if (variable->fixed) continue;
    int64_t before = variable->size;
    variable->size = draw->target;
    bool is_first = work == 1;
    if (!is_first && (work * (double)draw->target > most_work || !is_affordable(solver, draw)))
      variable->size = before;
    while (draw->fills_volume && variable->size < draw->target &&
           2 * work * (double)variable->size <= most_open_elements)
      variable->size = 2 * variable->size - 1;
    work *= (double)variable->size;
  }
}

static void pick_sizes(solver_t *solver, const wishes_t *wishes, const draw_t *draw,
                       random_t *random) {
  int64_t open = 0, turn = random_between(random, 0, 9);
  LIST_EACH (variable, solver->variables) open += !variable->fixed;
  int64_t chosen = draw->sizes == SIZES_LONG_LAST ? 0 : random_between(random, 0, open - !!open);
  if (draw->chosen) chosen = draw->chosen - 1;
  sizes_kind_t kind = draw->fit == FIT_AS_DRAWN ? draw->sizes : SIZES_ROUND;
  LIST_EACH (variable, solver->variables) {
    if (variable->fixed) continue;
    variable->size = size_of_kind(kind, variable->rank, turn++, --open == chosen);
    variable->size = fitted_size(wishes, draw, variable);
  }
  if (kind == SIZES_TARGET_LAST || kind == SIZES_TARGET_FIRST) reach_target(solver, draw);
  if (draw->fit < FIT_MULTIPLES) limit_volume(solver, draw);
}

static void apply_repairs(solver_t *solver, const draw_t *draw) {
  for (int i = 0; i < draw->repair_count; i++) {
    const repair_t *repair = &draw->repairs[i];
    int *dim = &solver->of_dim[repair->argument][repair->dim];
    if (repair->is_alone) *dim = add_variable(solver, (variable_t){0});
    solver->variables.items[*dim].size = repair->size;
  }
}

/* ---- Assumptions ---- */

static lockstep_status_t count_broken(solver_t *solver, const wishes_t *wishes, int *broken,
                                      lockstep_error_t *error) {
  *broken = 0;
  LIST_EACH (assumption, wishes->assumptions) {
    bool holds = false;
    TRY(assume_evaluate(*assumption, look_up, solver, &holds, error));
    *broken += !holds;
  }
  return LOCKSTEP_OK;
}

/* A random walk over the named sizes that never breaks more conditions, and slowly reaches further.
 */
static lockstep_status_t meet_assumptions(solver_t *solver, const wishes_t *wishes,
                                          random_t *random, lockstep_error_t *error) {
  int broken = 0, now = 0;
  TRY(count_broken(solver, wishes, &broken, error));
  for (int64_t try = 0; broken && solver->variables.count && try < TRIES; try++) {
    variable_t *variable =
        &solver->variables.items[random_between(random, 0, (int64_t)solver->variables.count - 1)];
    if (variable->fixed || !variable->name) continue;
    int64_t before = variable->size, grain = (int64_t)1 << random_between(random, 0, 6);
    variable->size = round_up(random_between(random, 1, 128 + try / 16), grain);
    TRY(count_broken(solver, wishes, &now, error));
    if (now <= broken)
      broken = now;
    else
      variable->size = before;
  }
  if (!broken) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
              "no sizes were found that meet every --assume; give them with --shape");
}

/* ---- The whole ---- */

/* Gives each dimension its variable, and each shape its rank. Free it even after a failure. */
static lockstep_status_t solver_create(solver_t *solver, const wishes_t *wishes,
                                       lockstep_shape_t *shapes, lockstep_error_t *error) {
  *solver = (solver_t){.of_dim = alloc_array(wishes->given.count, sizeof *solver->of_dim),
                       .argument_count = wishes->given.count};
  memset(solver->of_class, NONE, sizeof solver->of_class);
  memset(solver->of_dim, NONE, wishes->given.count * sizeof *solver->of_dim);
  size_t shaped = 0;
  for (size_t i = 0; i < wishes->given.count; i++) {
    const lockstep_param_t *param = lockstep_entry_argument(wishes->entry, i);
    shapes[i] = (lockstep_shape_t){0, {NONE}};
    if (is_size(param) && wishes->given.items[i])
      solver->of_dim[i][0] = fixed_variable(
          solver, max_i64(array_get_integer(&wishes->given.items[i]->dl_tensor, 0), 0));
    if (param->kind == LOCKSTEP_SCALAR) continue;
    const char *text = shaped < wishes->shapes.count ? wishes->shapes.items[shaped] : "_";
    shaped++;
    TRY(read_wish(solver, wishes, i, same_string(text, "_") ? NULL : text, &shapes[i].rank, error));
  }
  /* The twin may take its results as further arguments, whose shapes follow from the rest. */
  if (wishes->shapes.count >
      shaped +
          (wishes->twin ? lockstep_entry_argument_count(wishes->twin) - wishes->given.count : 0))
    return FAIL(
        error, LOCKSTEP_INVALID_ARGUMENT, "@%s has %zu shaped argument%s, and got %zu --shape",
        lockstep_entry_name(wishes->entry), shaped, shaped == 1 ? "" : "s", wishes->shapes.count);
  spread_classes(solver, wishes, shapes);
  return LOCKSTEP_OK;
}

static void solver_free(solver_t *solver) {
  LIST_FREE(&solver->variables);
  free(solver->of_dim);
}

lockstep_status_t sizes_choose(const wishes_t *wishes, const draw_t *draw, lockstep_shape_t *shapes,
                               lockstep_error_t *error) {
  solver_t solver;
  random_t random = random_split((random_t){~wishes->seed}, draw->serial);
  lockstep_status_t status = solver_create(&solver, wishes, shapes, error);
  if (status == LOCKSTEP_OK) pick_sizes(&solver, wishes, draw, &random);
  if (status == LOCKSTEP_OK) status = meet_assumptions(&solver, wishes, &random, error);
  if (status == LOCKSTEP_OK) apply_repairs(&solver, draw);
  for (size_t i = 0; status == LOCKSTEP_OK && i < wishes->given.count; i++)
    for (int d = 0; d < LOCKSTEP_MAX_RANK && solver.of_dim[i][d] != NONE; d++)
      shapes[i].sizes[d] = solver.variables.items[solver.of_dim[i][d]].size;
  solver_free(&solver);
  return status;
}

int sizes_count_open(const wishes_t *wishes) {
  solver_t solver;
  lockstep_shape_t *shapes = NEW_ARRAY(lockstep_shape_t, wishes->given.count);
  int open = 0;
  if (solver_create(&solver, wishes, shapes, NULL) == LOCKSTEP_OK)
    LIST_EACH (variable, solver.variables) open += !variable->fixed;
  solver_free(&solver);
  free(shapes);
  return open;
}

lockstep_shape_t *sizes_find_open(const wishes_t *wishes) {
  solver_t solver;
  lockstep_shape_t *shapes = NEW_ARRAY(lockstep_shape_t, wishes->given.count);
  bool is_valid = solver_create(&solver, wishes, shapes, NULL) == LOCKSTEP_OK;
  for (size_t i = 0; i < wishes->given.count; i++)
    for (int d = 0; d < LOCKSTEP_MAX_RANK; d++) {
      int index = is_valid ? solver.of_dim[i][d] : NONE;
      shapes[i].sizes[d] = index != NONE && !solver.variables.items[index].fixed &&
                           !solver.variables.items[index].name;
    }
  solver_free(&solver);
  return shapes;
}
