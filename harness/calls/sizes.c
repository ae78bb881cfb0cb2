/* Sizes for dynamic dimensions: consistent with what is given, and otherwise awkward. */
#include "calls/assume.h"
#include "calls/inputs.h"
#include "calls/random.h"

enum { NONE = -1, TRIES = 1 << 20, MOST_CLASSES = 4096 };

typedef struct {
  const char *name;
  size_t length;
  int64_t size;
  bool fixed;
  int rank; /* the highest of an argument that has it */
} variable_t;

typedef struct {
  LIST(variable_t) variables;
  int of_class[MOST_CLASSES];
  int (*of_dim)[LOCKSTEP_MAX_RANK];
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
    bool number = length && length < 19 && strspn(at, "0123456789") == length,
         open = length == 1 && strchr("?_", *at);
    if (*rank == LOCKSTEP_MAX_RANK || !(number || open || (length && name_length(at) >= length)) ||
        (at[length] && !at[length + 1]))
      return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                  "--shape '%s' is not a shape such as 6x128 or MxK", text);
    int variable = number ? fixed_variable(solver, strtoll(at, NULL, 10))
                   : open ? NONE
                          : find_name(solver, at, length);
    dims[(*rank)++] = variable == NONE && !open
                          ? add_variable(solver, (variable_t){.name = at, .length = length})
                          : variable;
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
  return param->size_class[dim] >= 0 && param->size_class[dim] < MOST_CLASSES
             ? &solver->of_class[param->size_class[dim]]
             : NULL;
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
          *dim = add_variable(solver,
                              (variable_t){.size = param->likely_shape[d],
                                           .fixed = param->likely_shape[d] != LOCKSTEP_DYNAMIC});
        if (*dim == NONE) continue;
        if (slot && *slot == NONE) *slot = *dim;
        solver->variables.items[*dim].rank =
            (int)max_i64(solver->variables.items[*dim].rank, shapes[i].rank);
      }
    }
}

/* `turn` goes up from one variable to the next, and one of them is `chosen`. */
static int64_t size_of_kind(sizes_kind_t kind, int rank, int64_t turn, bool chosen) {
  static const int64_t ragged[3][5] = {
      {1031, 521, 2053, 263, 4099}, {37, 67, 131, 43, 97}, {5, 7, 11, 13, 19}};
  static const int64_t round[3][5] = {
      {1024, 520, 2056, 256, 4096}, {64, 136, 40, 96, 24}, {8, 16, 4, 12, 24}};
  static const int64_t edges[3][5] = {
      {32, 256, 1024, 128, 2048}, {32, 64, 128, 32, 64}, {8, 16, 4, 32, 8}};
  int row = (int)min_i64(max_i64(rank, 1), 3) - 1;
  switch (kind) {
  case SIZES_RAGGED: return ragged[row][turn % 5];
  case SIZES_ROUND: return round[row][turn % 5];
  case SIZES_LONG_LAST:
  case SIZES_LONG_ANY: return chosen ? (row ? 1031 : 16411) : ragged[2][turn % 2];
  case SIZES_ONE: return chosen || turn % 2 ? 1 : ragged[2][turn % 5];
  case SIZES_ZERO: return chosen ? 0 : ragged[2][turn % 5];
  default: return edges[row][turn % 5] + (int64_t)kind - SIZES_AT;
  }
}

static void pick_sizes(solver_t *solver, const draw_t *draw, random_t *random) {
  int64_t open = 0, turn = random_between(random, 0, 9);
  LIST_EACH (variable, solver->variables) open += !variable->fixed;
  int64_t chosen = draw->sizes == SIZES_LONG_LAST ? 0 : random_between(random, 0, open - !!open);
  LIST_EACH (variable, solver->variables) {
    if (variable->fixed) continue;
    variable->size = size_of_kind(draw->round_sizes ? SIZES_ROUND : draw->sizes, variable->rank,
                                  turn++, --open == chosen);
    if (draw->equal_sizes && !variable->name) variable->size = 11 + (int64_t)(draw->serial % 2);
  }
}

static lockstep_status_t count_broken(solver_t *solver, const wishes_t *wishes, int *broken,
                                      lockstep_error_t *error) {
  *broken = 0;
  LIST_EACH (assumption, wishes->assumptions) {
    bool holds = false;
    TRY(evaluate_assumption(*assumption, look_up, solver, &holds, error));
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
  return broken ? FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                       "no sizes were found that meet every --assume; give them with --shape")
                : LOCKSTEP_OK;
}

static lockstep_status_t solve(solver_t *solver, const wishes_t *wishes, const draw_t *draw,
                               lockstep_shape_t *shapes, lockstep_error_t *error) {
  size_t shaped = 0;
  for (size_t i = 0; i < wishes->given.count; i++) {
    const lockstep_param_t *param = lockstep_entry_argument(wishes->entry, i);
    shapes[i] = (lockstep_shape_t){0, {NONE}};
    if (is_size(param) && wishes->given.items[i])
      solver->of_dim[i][0] =
          fixed_variable(solver, max_i64(get_integer(&wishes->given.items[i]->dl_tensor, 0), 0));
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
  random_t random = random_split((random_t){~wishes->seed}, draw->serial);
  pick_sizes(solver, draw, &random);
  TRY(meet_assumptions(solver, wishes, &random, error));
  for (size_t i = 0; i < wishes->given.count; i++)
    for (int d = 0; d < LOCKSTEP_MAX_RANK && solver->of_dim[i][d] != NONE; d++)
      shapes[i].sizes[d] = solver->variables.items[solver->of_dim[i][d]].size;
  return LOCKSTEP_OK;
}

lockstep_status_t choose_shapes(const wishes_t *wishes, const draw_t *draw,
                                lockstep_shape_t *shapes, lockstep_error_t *error) {
  solver_t solver = {.of_dim = allocate_array(wishes->given.count, sizeof *solver.of_dim)};
  memset(solver.of_class, NONE, sizeof solver.of_class);
  memset(solver.of_dim, NONE, wishes->given.count * sizeof *solver.of_dim);
  lockstep_status_t status = solve(&solver, wishes, draw, shapes, error);
  LIST_FREE(&solver.variables);
  free(solver.of_dim);
  return status;
}
