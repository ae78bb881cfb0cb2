/* A thread walks its parallel axes, and at each point of them its reduction axes. Nothing branches
 * on a tail: a point outside the nest is an invalid sample, so all threads reach each barrier. */
#include "codegen/schedule/schedule.h"

typedef struct {
  const domain_t *d;
  bool wide;                                    /* the vectorised axis is lanes, not copies */
  MlirValue at[NEST_MAX_RANK + 2 * MOST_STEPS]; /* for each axis */
  MlirValue sizes[6];
  /* Of the threads that share an output. */
  MlirValue team_size, rank_in_team, first_slot, has_terms;
  int64_t most_threads;

  LIST(sample_t) batch;
  sample_t outer;
  int pass;
  value_list_t sums;
} walker_t;

/* Which axes a walk takes, and what it does at each of their points. */
typedef struct {
  bool (*takes)(const walker_t *w, int position);
  void (*visit)(builder_t *b, walker_t *w);
} walk_t;

static const axis_t *axis_at(const walker_t *w, int position) {
  return &w->d->axes[w->d->order[position]];
}

static void walk(builder_t *b, walker_t *w, walk_t how, int position) {
  while (position < w->d->rank && (axis_at(w, position)->kind < UNROLL || !how.takes(w, position)))
    position++;
  if (position == w->d->rank) {
    how.visit(b, w);
    return;
  }
  const axis_t *axis = axis_at(w, position);
  MlirValue *at = &w->at[w->d->order[position]];
  if (axis->kind == SERIAL) {
    loop_t loop =
        ir_begin_for(b, ix(b, 0), axis->extent, ix(b, 1), w->sums.items, (int)w->sums.count);
    *at = loop.index;
    walk(b, w, how, position + 1);
    ir_end_for(b, &loop, w->sums.items);
    return;
  }
  int64_t copies = 0;
  constant_int(axis->extent, &copies);
  if (axis->kind == VECTORIZE && w->wide) copies = min_i64(copies, 1);
  for (int64_t i = 0; i < copies; i++) {
    *at = ix(b, i);
    walk(b, w, how, position + 1);
  }
}

/* Goes back from the axes to the nest's loops: the reduction ones, or the others. */
static void locate(builder_t *b, walker_t *w, bool reductions, sample_t *sample) {
  const domain_t *d = w->d;
  for (int i = d->relation_count; i-- > 0;) {
    const relation_t *r = &d->relations[i];
    if (d->axes[r->whole].reduces != reductions) continue;
    MlirValue inner = d->axes[r->inner].extent, whole = d->axes[r->whole].extent;
    int64_t known = 0, factor = 1;
    if (r->is_split) {
      w->at[r->whole] = ix_add(b, ix_mul(b, w->at[r->outer], inner), w->at[r->inner]);
      if (!constant_int(whole, &known) || !constant_int(inner, &factor) || known % factor)
        sample->valid = build_and(b, sample->valid, ix_less(b, w->at[r->whole], whole));
    } else {
      inner = ix_max(b, inner, ix(b, 1));
      w->at[r->outer] = ix_div(b, w->at[r->whole], inner);
      w->at[r->inner] = ix_rem(b, w->at[r->whole], inner);
    }
  }
  for (int loop = 0; loop < d->nest->rank; loop++)
    if (d->axes[loop].reduces == reductions) sample->point.at[loop] = w->at[loop];
}

static sample_t parallel_sample(builder_t *b, walker_t *w) {
  lanes_t lanes = w->d->lanes;
  if (!w->wide || w->d->axes[lanes.loop].reduces) lanes = (lanes_t){0, 1};
  sample_t sample = {.nest = w->d->nest, .lanes = lanes, .valid = build_bool(b, true)};
  locate(b, w, false, &sample);
  return sample;
}

/* ---- Without a reduction: the copies inside compute_at are all computed before any is stored ----
 */

static bool is_batched(const walker_t *w, int position) {
  return position >= w->d->compute_at && axis_at(w, position)->kind != SERIAL;
}

static bool is_not_batched(const walker_t *w, int position) { return !is_batched(w, position); }

static void add_to_batch(builder_t *b, walker_t *w) {
  LIST_PUSH(&w->batch, parallel_sample(b, w));
  sample_evaluate_all(b, &w->batch.items[w->batch.count - 1], false);
}

static void emit_batch(builder_t *b, walker_t *w) {
  walk(b, w, (walk_t){is_batched, add_to_batch}, 0);
  LIST_EACH (sample, w->batch) {
    sample_store_all(b, sample, false, build_bool(b, true));
    sample_free(sample);
  }
  LIST_FREE(&w->batch);
}

/* ---- With one. There is a sum for each output of this pass, and each lane of the outer sample
 * ---- */

static bool reduces(const walker_t *w, int position) { return axis_at(w, position)->reduces; }
static bool is_parallel(const walker_t *w, int position) { return !reduces(w, position); }

#define FOR_EACH_SUM(w, member, lane)                                                              \
  LIST_EACH (member, (w)->d->nest->members)                                                        \
    for (int lane = 0; (member)->role == MEMBER_REDUCTION && (member)->pass == (w)->pass &&        \
                       (lane) < (w)->outer.lanes.count;                                            \
         (lane)++)

static void take_term(builder_t *b, walker_t *w) {
  sample_t term = {w->d->nest,
                   w->outer.point,
                   w->wide ? w->d->lanes : w->outer.lanes,
                   build_and(b, w->outer.valid, w->has_terms),
                   &w->outer,
                   {0}};
  locate(b, w, true, &term);
  MlirValue *sums = w->sums.items;
  FOR_EACH_SUM(w, member, lane) {
    for (int along = 0; along < term.lanes.count / w->outer.lanes.count; along++)
      sample_accumulate(b, &term, member, lane + along, sums);
    sums += member->outputs.count;
  }
  if (w->pass + 1 == codegen_count_passes(w->d->nest))
    sample_store_all(b, &term, false, build_bool(b, true));
  sample_free(&term);
}

/* A tree in shared memory, since a team may have any size and shape. */
static MlirValue combine_over_team(builder_t *b, const walker_t *w, const char *combiner,
                                   MlirValue part) {
  MlirValue slots = ir_add_workgroup_buffer(b, type_of(part), w->most_threads);
  MlirValue mine = ix_add(b, w->first_slot, w->rank_in_team);
  int64_t size = w->most_threads;
  constant_int(w->team_size, &size);
  build_store(b, part, slots, VALUES(mine));
  build_barrier(b);
  for (int64_t gap = power_of_two_above(size) / 2; gap; gap /= 2) {
    branch_t guard =
        ir_begin_if(b, build_and(b, ix_less(b, w->rank_in_team, ix(b, gap)),
                                 ix_less(b, ix_plus(b, w->rank_in_team, gap), w->team_size)));
    MlirValue own = build_load(b, slots, VALUES(mine));
    build_store(b,
                build_binary(b, combiner, own, build_load(b, slots, VALUES(ix_plus(b, mine, gap)))),
                slots, VALUES(mine));
    ir_end_if(b, &guard, NULL, 0);
    build_barrier(b);
  }
  MlirValue total = build_load(b, slots, VALUES(w->first_slot));
  build_barrier(b);
  return total;
}

static void emit_pass(builder_t *b, walker_t *w) {
  bool reorders = w->d->reorders_terms;
  LIST_EACH (member, w->d->nest->members)
    if (member->role == MEMBER_OUTER && member->pass <= w->pass)
      sample_evaluate(b, &w->outer, member);
  FOR_EACH_SUM(w, member, lane)
  LIST_EACH (output, member->outputs)
    LIST_PUSH(&w->sums, reorders
                            ? nest_build_identity(b, output->combiner, type_of(output->yielded))
                            : sample_input(b, &w->outer, &output->initial, lane));
  walk(b, w, (walk_t){reduces, take_term}, 0);
  size_t next = 0;
  FOR_EACH_SUM(w, member, lane)
  LIST_EACH (output, member->outputs) {
    MlirValue sum = w->sums.items[next++];
    if (!ir_is_constant(w->team_size, 1)) sum = combine_over_team(b, w, output->combiner, sum);
    if (reorders)
      sum = build_binary(b, output->combiner, sample_input(b, &w->outer, &output->initial, lane),
                         sum);
    sample_set_output(&w->outer, output, lane, sum);
  }
  LIST_FREE(&w->sums);
}

static void emit_output(builder_t *b, walker_t *w) {
  w->outer = parallel_sample(b, w);
  for (w->pass = 0; w->pass < codegen_count_passes(w->d->nest); w->pass++) emit_pass(b, w);
  sample_evaluate_all(b, &w->outer, true);
  if (!ir_is_constant(w->team_size, 1))
    build_barrier(b); /* the team has read what its first will write */
  sample_store_all(b, &w->outer, true, ix_equals(b, w->rank_in_team, 0));
  sample_free(&w->outer);
}

/* ---- The launch ---- */

static void bind_threads(builder_t *b, walker_t *w) {
  MlirValue team = ix(b, 0);
  w->team_size = ix(b, 1);
  w->rank_in_team = ix(b, 0);
  w->has_terms = build_bool(b, true);
  for (int position = 0; position < w->d->rank; position++) {
    const axis_t *axis = axis_at(w, position);
    if (axis->kind >= UNROLL) continue;
    MlirValue size = w->sizes[axis->kind];
    MlirValue id = w->at[w->d->order[position]] = build_gpu_id(
        b, axis->kind < THREAD_X ? "gpu.block_id" : "gpu.thread_id", "xyz"[axis->kind % 3]);
    if (axis->kind < THREAD_X) continue;
    MlirValue *count = axis->reduces ? &w->rank_in_team : &team;
    *count = ix_add(b, ix_mul(b, *count, size), id);
    if (!axis->reduces) continue;
    w->team_size = ix_mul(b, w->team_size, size);
    if (!same_value(size, axis->extent))
      w->has_terms = build_and(b, w->has_terms, ix_less(b, id, axis->extent));
  }
  w->first_slot = ix_mul(b, team, w->team_size);
}

static void declare_block_size(walker_t *w, MlirOperation function) {
  int32_t sizes[3];
  bool known = true;
  w->most_threads = 1;
  for (int d = 0; d < 3; d++) {
    int64_t size = ir_hopper_limits.threads;
    known &= constant_int(w->sizes[THREAD_X + d], &size) && size;
    sizes[d] = (int32_t)size;
    w->most_threads = min_i64(w->most_threads * max_i64(size, 1), ir_hopper_limits.threads);
  }
  mlirOperationRemoveAttributeByName(function, string_ref("known_block_size"));
  if (known)
    op_set_attr(function, "known_block_size",
                mlirDenseI32ArrayGet(mlirOperationGetContext(function), 3, sizes));
}

static void emit_variant(builder_t *b, const void *domain, bool wide) {
  walker_t *w = NEW(walker_t);
  w->d = domain;
  w->wide = wide;
  MlirValue has_threads = build_bool(b, true);
  for (size_t i = 0; i < COUNT_OF(w->sizes); i++) w->sizes[i] = ix(b, 1);
  for (int position = 0; position < w->d->rank; position++) {
    const axis_t *axis = axis_at(w, position);
    if (axis->kind >= UNROLL) continue;
    /* An empty sum still has a result, and so needs a thread. */
    w->sizes[axis->kind] = axis->reduces ? ix_max(b, axis->extent, ix(b, 1)) : axis->extent;
    if (axis->kind >= THREAD_X && !axis->reduces)
      has_threads = build_and(b, has_threads, ix_less(b, ix(b, 0), axis->extent));
  }
  branch_t guard = ir_begin_if(b, has_threads);
  launch_t launch = kernel_begin(b, "scheduled", NO_VALUE, 1);
  memcpy(launch.sizes, w->sizes, sizeof launch.sizes);
  declare_block_size(w, launch.function);
  bind_threads(b, w);
  if (nest_reduces(w->d->nest))
    walk(b, w, (walk_t){is_parallel, emit_output}, 0);
  else
    walk(b, w, (walk_t){is_not_batched, emit_batch}, 0);
  kernel_end(b, &launch);
  ir_end_if(b, &guard, NULL, 0);
  free(w);
}

/* The one with the most loops; among those one that reduces, and then the last. */
static MlirOperation find_main_op(MlirOperation function) {
  MlirOperation main = NO_OP;
  int best = 1;
  op_list_t ops = ir_collect_ops(function, "linalg.generic");
  LIST_EACH (op, ops) {
    nest_t nest;
    if (ir_enclosing_op(*op, "scf.for scf.parallel scf.while").ptr || !nest_analyze(op, 1, &nest))
      continue;
    int weight = 2 * nest.rank + nest_reduces(&nest);
    if (weight >= best) {
      main = *op;
      best = weight;
    }
    nest_free(&nest);
  }
  LIST_FREE(&ops);
  return main;
}

static lockstep_status_t emit_scheduled(MlirOperation main, const schedule_t *schedule,
                                        lockstep_error_t *error) {
  op_list_t ops = codegen_find_nest_around(main);
  nest_t nest;
  nest_analyze(ops.items, ops.count, &nest);
  builder_t b = builder_before(ops.items[ops.count - 1]);
  b.location = mlirOperationGetLocation(main);
  nest_prepare_unmerged(&b, &nest);
  const member_t *member = nest.members.items;
  while (member->op.ptr != main.ptr) member++;
  domain_t *domain = NEW(domain_t);
  lockstep_status_t status = build_domain(&b, &nest, member, schedule, domain, error);
  if (status == LOCKSTEP_OK) {
    MlirValue extents[MOST_AXES];
    for (int i = 0; i < domain->rank; i++) extents[i] = domain->axes[domain->order[i]].extent;
    costs_announce_extents(&b, extents, domain->rank);
    codegen_emit_variants(&b, lanes_fit(&b, &nest, domain->lanes), emit_variant, domain);
  }
  free(domain);
  nest_free(&nest);
  LIST_EACH (op, ops) mlirOperationDestroy(*op);
  LIST_FREE(&ops);
  return status;
}

lockstep_status_t schedule_apply(MlirOperation function, const char *text,
                                 lockstep_error_t *error) {
  MlirOperation main = find_main_op(function);
  if (!main.ptr)
    return FAIL_AT(error, LOCKSTEP_INVALID_ARGUMENT, function,
                   "a schedule is for linalg ops outside any loop, and @%s has none",
                   symbol_name(function));
  schedule_t *schedule = NEW(schedule_t);
  lockstep_status_t status = schedule_parse(text, schedule, error);
  if (status == LOCKSTEP_OK) status = emit_scheduled(main, schedule, error);
  free(schedule);
  return status;
}
