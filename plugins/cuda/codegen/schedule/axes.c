/* Applies the steps, and refuses each that would not give the same results or not fit a GPU.
 *
 * As in Halide and nvFuser, a split or a merge makes new axes, and a relation that says how they
 * give the old ones. The emitter runs the relations backwards, from the bound axes to the loops. */
#include "codegen/schedule/schedule.h"

#include <inttypes.h>

enum { MOST_COPIES = 256 }; /* of the body, by unrolling */

typedef struct {
  builder_t *b;
  domain_t *d;
  const schedule_t *schedule;
  const schedule_step_t *step;
  lockstep_error_t *error;
} scheduler_t;

#define REFUSE(s, ...) schedule_refuse_step((s)->schedule, (s)->step, (s)->error, __VA_ARGS__)

static axis_t *axis_at(domain_t *d, int position) { return &d->axes[d->order[position]]; }

static lockstep_status_t find_position(const scheduler_t *s, int64_t number, int *out) {
  *out = (int)(number < 0 ? number + s->d->rank : number);
  if (*out >= 0 && *out < s->d->rank) return LOCKSTEP_OK;
  return REFUSE(s, "there is no axis %" PRId64 "; there are %d at this step", number, s->d->rank);
}

static lockstep_status_t require_unbound(const scheduler_t *s, int position) {
  binding_kind_t kind = axis_at(s->d, position)->kind;
  if (kind == SERIAL) return LOCKSTEP_OK;
  return REFUSE(s, "axis %d is already bound to %s", position, schedule_binding_names[kind]);
}

static int add_axis(domain_t *d, MlirValue extent, bool reduces) {
  d->axes[d->axis_count] = (axis_t){extent, reduces, SERIAL};
  return d->axis_count++;
}

static lockstep_status_t split(scheduler_t *s, int at) {
  domain_t *d = s->d;
  TRY(require_unbound(s, at));
  if (s->step->numbers[1] < 1) return REFUSE(s, "the factor must be at least 1");
  if (d->rank == MOST_AXES) return REFUSE(s, "there can be at most %d axes", MOST_AXES);
  axis_t whole = *axis_at(d, at);
  MlirValue factor = ix(s->b, s->step->numbers[1]);
  int outer = add_axis(d, ix_ceil_div(s->b, whole.extent, factor), whole.reduces);
  int inner = add_axis(d, factor, whole.reduces);
  d->relations[d->relation_count++] = (relation_t){true, d->order[at], outer, inner};
  memmove(&d->order[at + 1], &d->order[at], (size_t)(d->rank++ - at) * sizeof *d->order);
  d->order[at] = outer;
  d->order[at + 1] = inner;
  d->compute_at += at < d->compute_at;
  return LOCKSTEP_OK;
}

static lockstep_status_t merge(scheduler_t *s, int at) {
  domain_t *d = s->d;
  if (at + 1 == d->rank) return REFUSE(s, "axis %d is the last, and has none to merge with", at);
  TRY(require_unbound(s, at));
  TRY(require_unbound(s, at + 1));
  axis_t outer = *axis_at(d, at);
  axis_t inner = *axis_at(d, at + 1);
  if (outer.reduces != inner.reduces)
    return REFUSE(s, "of axes %d and %d, one is a reduction and the other is not", at, at + 1);
  int whole = add_axis(d, ix_mul(s->b, outer.extent, inner.extent), outer.reduces);
  d->relations[d->relation_count++] = (relation_t){false, whole, d->order[at], d->order[at + 1]};
  memmove(&d->order[at], &d->order[at + 1], (size_t)(--d->rank - at) * sizeof *d->order);
  d->order[at] = whole;
  d->compute_at -= at + 1 < d->compute_at;
  return LOCKSTEP_OK;
}

static lockstep_status_t allow_other_order(scheduler_t *s) {
  LIST_EACH (member, s->d->nest->members)
    LIST_EACH (output, member->outputs)
      if (member->role == MEMBER_REDUCTION && !output->combiner)
        return REFUSE(s,
                      "the reduction at line %d is not a plain sum, product, minimum or the like, "
                      "so its terms must stay in order",
                      op_place(member->op).line);
  s->d->reorders_terms = true;
  return LOCKSTEP_OK;
}

static lockstep_status_t reorder(scheduler_t *s) {
  domain_t *d = s->d;
  if (s->step->count != d->rank)
    return REFUSE(s, "it must list all %d axes, in their new order", d->rank);
  int order[MOST_AXES], last_reduction = -1;
  bool taken[MOST_AXES] = {0};
  for (int i = 0, from = 0; i < d->rank; i++) {
    TRY(find_position(s, s->step->numbers[i], &from));
    if (taken[from]) return REFUSE(s, "axis %d is listed twice", from);
    taken[from] = true;
    order[i] = d->order[from];
    if (axis_at(d, from)->kind == VECTORIZE && i + 1 < d->rank)
      return REFUSE(s, "axis %d is vectorised, and must stay the innermost", from);
    if (!axis_at(d, from)->reduces) continue;
    if (from < last_reduction) TRY(allow_other_order(s));
    last_reduction = from;
  }
  memcpy(d->order, order, (size_t)d->rank * sizeof *order);
  return LOCKSTEP_OK;
}

/* The product of the static extents that are bound to kinds in this range. */
static int64_t bound_product(domain_t *d, binding_kind_t first, binding_kind_t last) {
  int64_t product = 1;
  for (int i = 0; i < d->rank; i++) {
    int64_t extent = 1;
    if (axis_at(d, i)->kind >= first && axis_at(d, i)->kind <= last)
      constant_int(axis_at(d, i)->extent, &extent);
    product = min_i64(product * min_i64(extent, INT32_MAX), INT32_MAX);
  }
  return product;
}

/* The lanes are neighbours along one loop if the axis is the inner part of each split and merge. */
static lockstep_status_t vectorize(scheduler_t *s, int at, int64_t lanes) {
  domain_t *d = s->d;
  if (at + 1 < d->rank) return REFUSE(s, "only the innermost axis can be vectorised");
  if (lanes > MAX_LANES || power_of_two_above(lanes) != lanes)
    return REFUSE(s, "a vector has 1, 2, 4, 8 or 16 lanes, not %" PRId64, lanes);
  int axis = d->order[at];
  for (int i = d->relation_count; i-- > 0;) {
    const relation_t *r = &d->relations[i];
    int64_t factor = lanes;
    if (r->is_split && axis == r->inner) constant_int(d->axes[axis].extent, &factor);
    if (r->is_split && (axis == r->outer || factor % lanes))
      return REFUSE(s, "the elements of axis %d are not whole vectors of neighbours", at);
    if (axis == (r->is_split ? r->inner : r->whole)) axis = r->is_split ? r->whole : r->inner;
  }
  d->lanes = (lanes_t){axis, (int)lanes};
  return LOCKSTEP_OK;
}

static lockstep_status_t parallelize(scheduler_t *s, int at) {
  domain_t *d = s->d;
  binding_kind_t kind = s->step->kind;
  axis_t *axis = axis_at(d, at);
  TRY(require_unbound(s, at));
  for (int i = 0; kind < UNROLL && i < d->rank; i++)
    if (axis_at(d, i)->kind == kind)
      return REFUSE(s, "axis %d is already bound to %s", i, schedule_binding_names[kind]);
  if (axis->reduces && kind < THREAD_X)
    return REFUSE(s,
                  "axis %d is a reduction, and blocks cannot add up each other's parts; bind it to "
                  "threads",
                  at);
  int64_t extent = 0;
  bool is_static = constant_int(axis->extent, &extent);
  if (kind >= UNROLL && !is_static)
    return REFUSE(s, "the extent of axis %d is not known when compiling; split it first", at);
  if (kind < UNROLL) {
    int64_t most =
        kind < THREAD_X ? ir_hopper_limits.grid[kind] : ir_hopper_limits.block[kind - THREAD_X];
    if (extent > most)
      return REFUSE(s, "the extent is %" PRId64 ", and the limit for %s is %" PRId64, extent,
                    schedule_binding_names[kind], most);
  }
  if (axis->reduces && kind < UNROLL) TRY(allow_other_order(s));
  if (kind == VECTORIZE) TRY(vectorize(s, at, max_i64(extent, 1)));
  axis->kind = kind;
  if (bound_product(d, THREAD_X, THREAD_Z) > ir_hopper_limits.threads)
    return REFUSE(s, "that makes %" PRId64 " threads in a block, and the limit is %" PRId64,
                  bound_product(d, THREAD_X, THREAD_Z), ir_hopper_limits.threads);
  if (bound_product(d, UNROLL, VECTORIZE) <= MOST_COPIES) return LOCKSTEP_OK;
  return REFUSE(s, "that makes more than %d copies of the body", MOST_COPIES);
}

static lockstep_status_t apply_step(scheduler_t *s) {
  int64_t number = s->step->numbers[0];
  int at = 0;
  if (s->step->verb == REORDER) return reorder(s);
  if (s->step->verb == COMPUTE_AT) {
    s->d->compute_at = (int)(number < 0 ? number + s->d->rank + 1 : number);
    if (s->d->compute_at >= 0 && s->d->compute_at <= s->d->rank) return LOCKSTEP_OK;
    return REFUSE(s, "the positions among %d axes are 0 to %d", s->d->rank, s->d->rank);
  }
  TRY(find_position(s, number, &at));
  if (s->step->verb == SPLIT) return split(s, at);
  return s->step->verb == MERGE ? merge(s, at) : parallelize(s, at);
}

lockstep_status_t build_domain(builder_t *b, const nest_t *nest, const member_t *main,
                               const schedule_t *schedule, domain_t *domain,
                               lockstep_error_t *error) {
  *domain = (domain_t){.nest = nest, .rank = nest->rank, .lanes = {0, 1}};
  for (int loop = 0; loop < nest->rank; loop++) {
    add_axis(domain, nest->extents[loop], loop >= nest->parallel_rank);
    domain->order[loop] = main->loop_of[loop];
  }
  scheduler_t s = {b, domain, schedule, schedule->steps, error};
  for (; s.step < schedule->steps + schedule->count; s.step++) TRY(apply_step(&s));
  return LOCKSTEP_OK;
}
