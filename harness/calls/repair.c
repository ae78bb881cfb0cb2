/* Sizes that are related by more than equality: a window, a concatenation, a reshape, a halo.
 *
 * The run-time checks already compute each relation, and a failed one says which size it found and
 * which it needed. So the argument that has the first size gets the second, and the call is tried
 * again. Drawn sizes mostly differ, which makes that argument easy to find. */
#include "calls/inputs.h"

typedef struct {
  int64_t found, needed;
  int dim;        /* -1 if it is not known */
  bool is_access; /* an index was past the end, so `needed` is only the least that might do */
  bool is_write;
} complaint_t;

static bool number_after(const char *message, const char *words, int64_t *out) {
  const char *at = strstr(message, words);
  if (!at) return false;
  at += strlen(words);
  at += strspn(at, "abcdefghijklmnopqrstuvwxyz ");
  char *end = NULL;
  *out = strtoll(at, &end, 10);
  return end != at;
}

/* The messages are those of core/lower/checks.c. */
static bool read_complaint(const char *message, complaint_t *out) {
  int64_t dim = -1;
  if (number_after(message, ", but needs", &out->needed)) {
    out->dim = -1;
    return number_after(message, "' has size", &out->found) ||
           number_after(message, "' got", &out->found);
  }
  out->is_access = number_after(message, " index ", &out->needed) &&
                   number_after(message, " of dimension", &dim) &&
                   number_after(message, "whose size is", &out->found);
  out->is_write = strstr(message, "a write at");
  out->dim = (int)dim;
  out->needed += out->needed < INT64_MAX;
  return out->is_access && out->needed > out->found;
}

static int times_repaired(const draw_t *draw, size_t argument, int dim) {
  int times = 0;
  for (int i = 0; i < draw->repair_count; i++)
    times += draw->repairs[i].argument == argument && draw->repairs[i].dim == dim;
  return times;
}

/* The open dimension of this size that was repaired least often. Inputs have halos. That an output
 * is too short is believed only of a spec. */
static bool find_dimension(const wishes_t *wishes, const arrays_t *inputs, const draw_t *draw,
                           const complaint_t *complaint, int64_t size, repair_t *out) {
  lockstep_shape_t *open = sizes_find_open(wishes);
  int fewest = MOST_REPAIRS;
  for (size_t i = 0; i < inputs->count; i++) {
    const DLTensor *array = &inputs->items[i]->dl_tensor;
    bool is_written = lockstep_entry_argument(wishes->entry, i)->written;
    if (complaint->is_access && (complaint->is_write ? !is_written : is_written && !wishes->twin))
      continue;
    for (int d = 0; d < array->ndim; d++) {
      bool matches = open[i].sizes[d] && array->shape[d] == size &&
                     (complaint->dim < 0 || complaint->dim == d);
      if (!matches || times_repaired(draw, i, d) >= fewest) continue;
      fewest = times_repaired(draw, i, d);
      *out = (repair_t){.argument = i, .dim = d, .is_alone = complaint->is_access};
    }
  }
  free(open);
  return fewest < MOST_REPAIRS;
}

/* `size`, or what the dimension had before it was first grown. */
static int64_t drawn_size(const draw_t *draw, const repair_t *repair, int64_t size) {
  for (const repair_t *earlier = draw->repairs; earlier < draw->repairs + draw->repair_count;
       earlier++)
    if (earlier->drawn && earlier->argument == repair->argument && earlier->dim == repair->dim)
      return earlier->drawn;
  return size;
}

/* The wrong one of two like arguments may be grown, so it must be free to shrink all the way. */
static void mark_grown(repair_t *repair, int64_t drawn) {
  repair->drawn = max_i64(drawn, 1);
  repair->too_small = repair->drawn - 1;
}

bool repair_sizes(const wishes_t *wishes, const arrays_t *inputs, const lockstep_error_t *failure,
                  draw_t *draw) {
  enum { LARGEST_SIZE = 1 << 20, MOST_GROWTHS = 10 };
  complaint_t complaint = {0};
  repair_t repair = {0};
  if (draw->repair_count == MOST_REPAIRS || !read_complaint(failure->message, &complaint))
    return false;
  if (complaint.is_write && !wishes->twin) return false;
  if (find_dimension(wishes, inputs, draw, &complaint, complaint.found, &repair)) {
    /* A loop stops at its first bad index, and may want many more. So the steps grow. */
    int growths = complaint.is_access ? times_repaired(draw, repair.argument, repair.dim) : 0;
    if (growths == MOST_GROWTHS || complaint.needed > LARGEST_SIZE) return false;
    repair.size = complaint.needed + ((INT64_C(1) << (2 * growths)) - 1);
    if (complaint.is_access) mark_grown(&repair, drawn_size(draw, &repair, complaint.found));
  } else if (!complaint.is_access &&
             find_dimension(wishes, inputs, draw, &complaint, complaint.needed, &repair)) {
    repair.size = complaint.found;
  } else {
    return false;
  }
  if (repair.size < 0 || repair.size > LARGEST_SIZE) return false;
  draw->repairs[draw->repair_count++] = repair;
  return true;
}

static bool is_superseded(const draw_t *draw, int index) {
  const repair_t *repair = &draw->repairs[index];
  for (int later = index + 1; later < draw->repair_count; later++)
    if (draw->repairs[later].argument == repair->argument &&
        draw->repairs[later].dim == repair->dim)
      return true;
  return false;
}

/* A kernel may take its count from the size that was grown, so that must not be too large either.
 */
bool repair_tighten(draw_t *draw, bool works) {
  for (int i = 0; i < draw->repair_count; i++) {
    repair_t *repair = &draw->repairs[i];
    if (!repair->drawn || repair->enough - repair->too_small == 1 || is_superseded(draw, i))
      continue;
    if (works)
      repair->enough = repair->size;
    else
      repair->too_small = repair->size;
    if (repair->enough - repair->too_small > 1) {
      repair->size = (repair->enough + repair->too_small) / 2;
      return true;
    }
    repair->size = repair->enough;
    works = true;
  }
  return false;
}

bool repair_is_grown(const draw_t *draw, int repair) {
  const repair_t *grown = &draw->repairs[repair];
  return grown->drawn && !is_superseded(draw, repair) && grown->size > grown->drawn;
}

/* ---- GPU kernels ---- */

/* The model's message, as in "reads [3, 70] of memref<?x?xf32>, whose size is 19x70". */
static bool read_overrun(const char *message, complaint_t *out) {
  static const char before_sizes[] = "whose size is";
  const char *index = strstr(message, "s [");
  const char *size = strstr(message, before_sizes);
  if (!index || !size) return false;
  index += strlen("s ");
  size += strlen(before_sizes);
  for (out->dim = 0; *index == '[' || *index == ','; out->dim++) {
    char *end = NULL;
    out->needed = strtoll(index + 1, &end, 10);
    index = end;
    out->found = strtoll(size + 1, &end, 10);
    size = end;
    if (out->needed >= out->found) return true;
  }
  return false;
}

bool repair_multiply_sizes(const wishes_t *wishes, size_t anchor, const lockstep_error_t *failure,
                           draw_t *draw) {
  complaint_t overrun = {0};
  if (failure->fault != LOCKSTEP_FAULT_OUT_OF_BOUNDS || !read_overrun(failure->message, &overrun))
    return false;
  lockstep_shape_t *open = sizes_find_open(wishes);
  lockstep_shape_t *shapes = NEW_ARRAY(lockstep_shape_t, wishes->given.count);
  int before = draw->repair_count, dim = overrun.dim;
  bool has_shapes = sizes_choose(wishes, draw, shapes, NULL) == LOCKSTEP_OK;
  for (size_t i = 0; has_shapes && i < wishes->given.count; i++) {
    repair_t repair = {i, dim, LARGEST_MULTIPLE * overrun.found, .is_alone = true};
    if (i == anchor || dim >= shapes[i].rank || !open[i].sizes[dim] ||
        shapes[i].sizes[dim] != overrun.found || drawn_size(draw, &repair, 0) ||
        draw->repair_count == MOST_REPAIRS)
      continue;
    mark_grown(&repair, overrun.found);
    draw->repairs[draw->repair_count++] = repair;
  }
  free(open);
  free(shapes);
  return draw->repair_count > before;
}

/* A kernel that reads only the first of each pair needs one element less than twice the room. */
bool repair_round_to_multiples(draw_t *draw) {
  for (repair_t *repair = draw->repairs; repair < draw->repairs + draw->repair_count; repair++) {
    if (!repair->drawn) continue;
    int64_t factor = ceil_div(repair->size, repair->drawn), whole = factor * repair->drawn;
    if (whole - repair->size >= factor) return false;
    repair->size = whole;
  }
  return true;
}

static bool has_size(const DLTensor *array, int64_t size) {
  for (int d = 0; d < array->ndim; d++)
    if (array->shape[d] == size) return true;
  return false;
}

/* Sizes that are in one argument stay apart, or a mix-up of rows and columns would be hidden. */
bool repair_match_shapes(const wishes_t *wishes, const arrays_t *inputs, draw_t *draw) {
  lockstep_shape_t *open = sizes_find_open(wishes);
  int before = draw->repair_count;
  size_t first_of_rank[LOCKSTEP_MAX_RANK + 1] = {0}; /* plus 1 */
  for (size_t i = 0; i < inputs->count; i++) {
    const DLTensor *array = &inputs->items[i]->dl_tensor;
    if (!first_of_rank[array->ndim]) first_of_rank[array->ndim] = i + 1;
    const DLTensor *first = &inputs->items[first_of_rank[array->ndim] - 1]->dl_tensor;
    for (int d = 0; d < array->ndim && draw->repair_count < MOST_REPAIRS; d++)
      if (open[i].sizes[d] && !times_repaired(draw, i, d) && !has_size(first, array->shape[d]) &&
          !has_size(array, first->shape[d]))
        draw->repairs[draw->repair_count++] =
            (repair_t){.argument = i, .dim = d, .size = first->shape[d]};
  }
  free(open);
  return draw->repair_count > before;
}
