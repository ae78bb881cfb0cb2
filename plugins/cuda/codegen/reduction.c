/* Nests that reduce: row, column and full reductions, and chains of them such as softmax.
 *
 * A team of threads owns an output point, and goes over its terms in one pass for each reduction
 * that waits for another. Between passes the terms stay in registers if their number is static and
 * small, or else in shared memory if they fit. Where there are too few outputs to fill the GPU,
 * several blocks share one, and a second kernel adds up their parts in a fixed order: there are no
 * atomics. */
#include "codegen/sample.h"
#include "codegen/team.h"

enum {
  TERMS_PER_THREAD = 16,
  MOST_REGISTER_BYTES = 128, /* of a thread's terms */
  LOADS_IN_FLIGHT = 4,
  WANTED_BLOCKS = 8 * MULTIPROCESSORS,
  STEPS_PER_SPLIT = 4 * LOADS_IN_FLIGHT, /* fewer are not worth a block */
  MOST_CACHE_BYTES = 176 << 10,          /* leaves room for all static shared memory */
};

typedef struct {
  const nest_t *nest;
  bool by_rows;  /* the lanes lie along a reduction loop, not along a parallel one */
  bool reorders; /* every reduction has a combiner */
  int passes;
} plan_t;

/* One kernel's cut of the work. All values are the host's. */
typedef struct {
  const plan_t *plan;
  lanes_t lanes, outer_lanes;
  teams_t teams;
  MlirValue outputs, terms; /* counted in vectors */
  MlirValue groups, splits; /* their product is the grid */
  MlirValue steps;          /* of each thread */
  int held;                 /* the steps, if their samples stay in registers; else 0 */
  MlirValue cache_bytes;    /* 0 if the terms are read again from device memory */
} cut_t;

/* The sums of one pass: for each reduction, for each outer lane, for each output. */
typedef struct {
  value_list_t values;
  LIST(const char *) combiners;
} sums_t;

typedef struct {
  const cut_t *cut;
  launch_t launch;
  sample_t outer, *held;
  MlirValue output, rank, split, cache;
  bool in_order; /* one thread has all the terms, so it starts from the initial value */
} kernel_t;

int codegen_count_passes(const nest_t *nest) {
  int passes = 1;
  LIST_EACH (member, nest->members)
    if (member->role != MEMBER_OUTER) passes = (int)max_i64(passes, member->pass + 1);
  return passes;
}

static bool reduces_in(const member_t *member, int pass) {
  return member->role == MEMBER_REDUCTION && member->pass == pass;
}

static loop_set_t loops_moved(const nest_t *nest, const access_t *access) {
  loop_set_t loops = 0;
  for (int loop = 0; loop < nest->rank; loop++)
    if (access_moves(access, loop)) loops |= loop_bit(loop);
  return loops;
}

/* The bulk of the data: it differs for each term of each output. */
static bool is_streamed(const builder_t *b, const nest_t *nest, const access_t *access) {
  loop_set_t moved = loops_moved(nest, access);
  return access->memref.ptr && nest_reads(nest, access) &&
         nest_is_lane_type(access_type(b, access)) && moved & reduction_loops(nest) &&
         (moved & parallel_loops(nest) || ir_is_constant(nest->extents[0], 1));
}

/* ---- Match: any nest that reduces. Choose ---- */

static bool can_reorder(const nest_t *nest) {
  LIST_EACH (member, nest->members)
    LIST_EACH (output, member->outputs)
      if (member->role == MEMBER_REDUCTION && !output->combiner) return false;
  return true;
}

static bool runs_along_terms(const nest_t *nest, const access_t *access) {
  for (int loop = nest->parallel_rank; loop < nest->rank; loop++)
    if (access_is_contiguous(access, loop)) return true;
  return false;
}

/* As in a pooling: neighbouring outputs read neighbouring elements, and each reads few. */
static bool reads_small_windows(builder_t *b, const nest_t *nest, const access_t *access) {
  enum { MOST_STRIDE = 4, MOST_TERMS = 64 };
  int64_t stride = 0, terms = 0;
  return nest->rank - nest->parallel_rank > 1 &&
         constant_int(access->strides[nest->parallel_rank - 1], &stride) && stride > 0 &&
         stride <= MOST_STRIDE && constant_int(nest_size(b, nest, reduction_loops(nest)), &terms) &&
         terms <= MOST_TERMS;
}

/* Neighbouring threads should read neighbouring elements of most of the data. */
static bool is_better_by_rows(builder_t *b, const nest_t *nest) {
  int votes = 0;
  LIST_EACH (access, nest->accesses) {
    if (!is_streamed(b, nest, access)) continue;
    if (reads_small_windows(b, nest, access)) return false;
    votes += runs_along_terms(nest, access) - access_is_contiguous(access, nest->parallel_rank - 1);
  }
  return votes > 0 || ir_is_constant(nest->extents[0], 1);
}

static plan_t choose_plan(builder_t *b, const nest_t *nest) {
  plan_t plan = {.nest = nest, .reorders = can_reorder(nest), .passes = codegen_count_passes(nest)};
  plan.by_rows = plan.reorders && is_better_by_rows(b, nest);
  return plan;
}

static lanes_t lanes_of(const builder_t *b, const plan_t *plan) {
  return codegen_widest_lanes(b, plan->nest,
                              (plan->by_rows ? plan->nest->rank : plan->nest->parallel_rank) - 1);
}

static teams_t choose_teams(builder_t *b, const cut_t *cut, int64_t most_terms) {
  const plan_t *plan = cut->plan;
  if (!plan->reorders) return team_create(b, BLOCK_THREADS, true, ix(b, 1));
  MlirValue wanted =
      ix_ceil_div(b, ix_times(b, cut->terms, cut->lanes.count), ix(b, TERMS_PER_THREAD));
  if (!plan->by_rows) {
    /* Keep a warp of neighbours along the outputs, where there are that many. */
    MlirValue most =
        ix_div(b, ix(b, BLOCK_THREADS), build_power_of_two(b, cut->outputs, WARP_SIZE));
    return team_create(b, BLOCK_THREADS, true,
                       ix_min(b, build_power_of_two(b, wanted, BLOCK_THREADS), most));
  }
  /* Short rows still get enough threads to read whole sectors. */
  wanted = ix_max(b, wanted, ix_min(b, cut->terms, ix(b, WARP_SIZE / cut->lanes.count)));
  int64_t known = 0, threads = BLOCK_THREADS;
  if (plan->passes > 1 && constant_int(cut->terms, &known) &&
      known * cut->lanes.count <= most_terms * ir_hopper_limits.threads)
    while (known * cut->lanes.count > threads * most_terms) threads *= 2;
  return team_create(b, (int)threads, false, build_power_of_two(b, wanted, threads));
}

static cut_t cut_work(builder_t *b, const plan_t *plan, lanes_t lanes) {
  const nest_t *nest = plan->nest;
  cut_t cut = {
      .plan = plan, .lanes = lanes, .outer_lanes = plan->by_rows ? (lanes_t){0, 1} : lanes};
  cut.outputs = ix_div(b, nest_size(b, nest, parallel_loops(nest)), ix(b, cut.outer_lanes.count));
  cut.terms =
      ix_div(b, nest_size(b, nest, reduction_loops(nest)), ix(b, plan->by_rows ? lanes.count : 1));
  int64_t streamed_bytes = 0, widest = 4, steps = 0;
  LIST_EACH (access, nest->accesses) {
    if (!is_streamed(b, nest, access)) continue;
    streamed_bytes += type_bytes(access_type(b, access));
    widest = max_i64(widest, type_bytes(access_type(b, access)));
  }
  cut.teams = choose_teams(b, &cut, MOST_REGISTER_BYTES / widest);
  cut.groups = ix_ceil_div(b, cut.outputs, cut.teams.count);
  cut.steps = ix_ceil_div(b, cut.terms, cut.teams.size);
  cut.splits = ix(b, 1);
  if (plan->passes == 1 && plan->reorders) {
    MlirValue missing = ix_div(b, ix(b, WANTED_BLOCKS), ix_max(b, cut.groups, cut.splits));
    cut.splits =
        ix_max(b, ix_min(b, missing, ix_div(b, cut.steps, ix(b, STEPS_PER_SPLIT))), cut.splits);
    cut.steps = ix_ceil_div(b, cut.steps, cut.splits);
  }
  int64_t most_steps =
      plan->passes > 1 ? MOST_REGISTER_BYTES / widest / lanes.count : LOADS_IN_FLIGHT;
  if (constant_int(cut.steps, &steps) && steps <= most_steps) cut.held = (int)steps;
  cut.cache_bytes = ix(b, 0);
  if (plan->passes > 1 && !cut.held) {
    MlirValue rounds = ix_ceil_div(b, cut.steps, ix(b, LOADS_IN_FLIGHT));
    MlirValue bytes =
        ix_times(b, rounds, streamed_bytes * LOADS_IN_FLIGHT * cut.teams.threads * lanes.count);
    cut.cache_bytes =
        build_select(b, ix_less(b, ix(b, MOST_CACHE_BYTES), bytes), cut.cache_bytes, bytes);
  }
  return cut;
}

/* ---- Emit: the steps of a kernel ---- */

static void begin_outputs(builder_t *b, kernel_t *k, MlirValue group, const teams_t *teams,
                          MlirValue outputs, lanes_t lanes) {
  const nest_t *nest = k->cut->plan->nest;
  k->output = ix_add(b, ix_mul(b, group, teams->count), team_index(b, teams, k->launch.thread));
  k->rank = team_rank(b, teams, k->launch.thread);
  bool even = ir_is_constant(ix_rem(b, outputs, teams->count), 0);
  k->outer = (sample_t){.nest = nest,
                        .lanes = lanes,
                        .valid = even ? build_bool(b, true) : ix_less(b, k->output, outputs)};
  nest_locate(b, nest, parallel_loops(nest), ix_times(b, k->output, lanes.count), &k->outer.point);
  /* The team's first thread may overwrite these at the end, so all read them first. */
  bool overwritten = false;
  LIST_EACH (access, nest->accesses) {
    if (!nest_reads(nest, access) || loops_moved(nest, access) & reduction_loops(nest)) continue;
    sample_load(b, &k->outer, access, 0);
    overwritten |= access->written;
  }
  if (overwritten && !ir_is_constant(teams->size, 1)) build_barrier(b);
}

static sample_t term_sample(builder_t *b, kernel_t *k, MlirValue step, bool may_be_past_steps) {
  const cut_t *cut = k->cut;
  const nest_t *nest = cut->plan->nest;
  MlirValue term = ix_add(
      b, ix_mul(b, ix_add(b, ix_mul(b, k->split, cut->steps), step), cut->teams.size), k->rank);
  sample_t sample = {.nest = nest,
                     .point = k->outer.point,
                     .lanes = cut->lanes,
                     .valid = k->outer.valid,
                     .outer = &k->outer};
  MlirValue covered = ix_mul(b, ix_mul(b, cut->splits, cut->steps), cut->teams.size);
  if (!ir_is_constant(build_cmpi(b, "eq", covered, cut->terms), 1))
    sample.valid = build_and(b, sample.valid, ix_less(b, term, cut->terms));
  if (may_be_past_steps) sample.valid = build_and(b, sample.valid, ix_less(b, step, cut->steps));
  nest_locate(b, nest, reduction_loops(nest),
              ix_times(b, term, cut->plan->by_rows ? cut->lanes.count : 1), &sample.point);
  return sample;
}

/* A thread reads back only what it wrote itself, so the cache needs no barrier. */
static void use_cache(builder_t *b, const kernel_t *k, sample_t *sample, MlirValue step, int pass) {
  const cut_t *cut = k->cut;
  const nest_t *nest = cut->plan->nest;
  int lanes = cut->lanes.count;
  MlirValue cached = ix_less(b, ix(b, 0), cut->cache_bytes);
  MlirValue shift = ix(b, 0);
  MlirValue slots = ix_times(b, ix_ceil_div(b, cut->steps, ix(b, LOADS_IN_FLIGHT)),
                             (int64_t)LOADS_IN_FLIGHT * cut->teams.threads * lanes);
  MlirValue slot =
      ix_times(b, ix_add(b, ix_times(b, step, cut->teams.threads), k->launch.thread), lanes);
  LIST_EACH (access, nest->accesses) {
    if (!is_streamed(b, nest, access)) continue;
    MlirType element = access_type(b, access);
    int64_t dynamic = mlirShapedTypeGetDynamicSize();
    int64_t alignment = min_i64(lanes * type_bytes(element), VECTOR_BYTES);
    MlirValue cache = build_value(
        b, "memref.view", VALUES(k->cache, shift, slots),
        mlirMemRefTypeContiguousGet(element, 1, &dynamic, ir_parse_attr(b, WORKGROUP_SPACE)),
        NO_ATTRS);
    shift = ix_add(b, shift, ix_times(b, slots, type_bytes(element)));
    sample_t fresh = {
        .nest = nest, .point = sample->point, .lanes = sample->lanes, .valid = sample->valid};
    MlirValue values[MAX_LANES], vector = NO_VALUE;
    branch_t branch = ir_begin_if(b, pass ? cached : build_bool(b, false));
    vector = build_vector_load(b, cache, slot, lanes, alignment);
    ir_begin_else(b, &branch, VALUES(vector));
    for (int lane = 0; lane < lanes; lane++) values[lane] = sample_load(b, &fresh, access, lane);
    vector = build_vector(b, values, lanes);
    ir_end_if(b, &branch, &vector, 1);
    branch = ir_begin_if(b, pass ? build_bool(b, false) : cached);
    build_vector_store(b, vector, cache, slot, alignment);
    ir_end_if(b, &branch, NULL, 0);
    for (int lane = 0; lane < lanes; lane++)
      sample_set_load(sample, access, lane, build_lane(b, vector, lane));
    sample_free(&fresh);
  }
}

static sums_t begin_sums(builder_t *b, kernel_t *k, int pass) {
  sums_t sums = {0};
  LIST_EACH (member, k->outer.nest->members)
    if (member->role == MEMBER_OUTER && member->pass <= pass) sample_evaluate(b, &k->outer, member);
  LIST_EACH (member, k->outer.nest->members)
    for (int lane = 0; reduces_in(member, pass) && lane < k->outer.lanes.count; lane++)
      LIST_EACH (output, member->outputs) {
        LIST_PUSH(&sums.combiners, output->combiner);
        LIST_PUSH(&sums.values,
                  k->in_order ? sample_input(b, &k->outer, &output->initial, lane)
                              : nest_build_identity(b, output->combiner, type_of(output->yielded)));
      }
  return sums;
}

static void end_sums(builder_t *b, kernel_t *k, int pass, sums_t *sums) {
  const MlirValue *next = sums->values.items;
  LIST_EACH (member, k->outer.nest->members)
    for (int lane = 0; reduces_in(member, pass) && lane < k->outer.lanes.count; lane++)
      LIST_EACH (output, member->outputs) {
        MlirValue sum = *next++;
        if (!k->in_order)
          sum = build_binary(b, output->combiner,
                             sample_input(b, &k->outer, &output->initial, lane), sum);
        sample_set_output(&k->outer, output, lane, sum);
      }
  LIST_FREE(&sums->values);
  LIST_FREE(&sums->combiners);
}

static void take_terms(builder_t *b, const kernel_t *k, sample_t *samples, int count, int pass,
                       sums_t *sums) {
  const nest_t *nest = k->outer.nest;
  bool last = pass == k->cut->plan->passes - 1;
  /* All loads come before the first use, so that they are in flight together. */
  for (int i = 0; i < count && !pass; i++)
    LIST_EACH (access, nest->accesses)
      if (is_streamed(b, nest, access)) sample_load(b, &samples[i], access, 0);
  for (int i = 0; i < count; i++) {
    MlirValue *mine = sums->values.items;
    LIST_EACH (member, nest->members) {
      if (!reduces_in(member, pass)) continue;
      for (int lane = 0; lane < samples[i].lanes.count; lane++)
        sample_accumulate(b, &samples[i], member, lane,
                          mine + (size_t)(lane % k->outer.lanes.count) * member->outputs.count);
      mine += (size_t)k->outer.lanes.count * member->outputs.count;
    }
    if (last) sample_store_all(b, &samples[i], false, build_bool(b, true));
  }
}

static void loop_over_terms(builder_t *b, kernel_t *k, int pass, sums_t *sums) {
  bool ragged = !ir_is_constant(ix_divisible(b, k->cut->steps, LOADS_IN_FLIGHT), 1);
  loop_t loop = ir_begin_for(b, ix(b, 0), k->cut->steps, ix(b, LOADS_IN_FLIGHT), sums->values.items,
                             (int)sums->values.count);
  ir_keep_loop_as_is(loop.op);
  sample_t samples[LOADS_IN_FLIGHT];
  for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
    MlirValue step = ix_plus(b, loop.index, i);
    samples[i] = term_sample(b, k, step, ragged && i);
    if (k->cache.ptr) use_cache(b, k, &samples[i], step, pass);
  }
  take_terms(b, k, samples, LOADS_IN_FLIGHT, pass, sums);
  for (int i = 0; i < LOADS_IN_FLIGHT; i++) sample_free(&samples[i]);
  ir_end_for(b, &loop, sums->values.items);
}

/* ---- Emit: outputs that several blocks share ---- */

/* A buffer for each output of each reduction, with an element for each output point and split. */
static value_list_t allocate_parts(builder_t *b, const cut_t *cut) {
  value_list_t parts = {0};
  MlirValue count =
      build_select(b, ix_equals(b, cut->splits, 1), ix(b, 0),
                   ix_mul(b, ix_times(b, cut->outputs, cut->outer_lanes.count), cut->splits));
  LIST_EACH (member, cut->plan->nest->members)
    LIST_EACH (output, member->outputs)
      if (member->role == MEMBER_REDUCTION)
        LIST_PUSH(&parts, build_alloc(b, type_of(output->yielded), VALUES(count)));
  return parts;
}

/* Neighbouring threads take neighbouring parts: those of one row, or one of each column. */
static MlirValue index_of_part(builder_t *b, const cut_t *cut, MlirValue point, MlirValue split) {
  if (cut->plan->by_rows) return ix_add(b, ix_mul(b, point, cut->splits), split);
  return ix_add(b, ix_mul(b, split, ix_times(b, cut->outputs, cut->outer_lanes.count)), point);
}

static void store_lanes(builder_t *b, MlirValue *lanes, int count, MlirValue part,
                        MlirValue first) {
  MlirType type = type_of(lanes[0]);
  if (count > 1 && nest_is_lane_type(type) &&
      (mlirTypeIsAFloat(type) || mlirTypeIsAInteger(type))) {
    build_vector_store(b, build_vector(b, lanes, count), part, first,
                       min_i64(count * type_bytes(type), VECTOR_BYTES));
    return;
  }
  for (int lane = 0; lane < count; lane++)
    build_store(b, lanes[lane], part, VALUES(ix_plus(b, first, lane)));
}

static void store_parts(builder_t *b, const kernel_t *k, const sums_t *sums,
                        const MlirValue *parts) {
  const MlirValue *next = sums->values.items;
  int lane_count = k->outer.lanes.count;
  MlirValue shared = build_not(b, ix_equals(b, k->cut->splits, 1));
  branch_t guard =
      ir_begin_if(b, build_and(b, shared, build_and(b, k->outer.valid, ix_equals(b, k->rank, 0))));
  MlirValue first = index_of_part(b, k->cut, ix_times(b, k->output, lane_count), k->split);
  LIST_EACH (member, k->outer.nest->members) {
    if (member->role != MEMBER_REDUCTION) continue;
    size_t outputs = member->outputs.count;
    for (size_t i = 0; i < outputs; i++) {
      MlirValue lanes[MAX_LANES] = {0};
      for (int lane = 0; lane < lane_count; lane++) lanes[lane] = next[lane * outputs + i];
      store_lanes(b, lanes, lane_count, parts[i], first);
    }
    next += lane_count * outputs;
    parts += outputs;
  }
  ir_end_if(b, &guard, NULL, 0);
}

static teams_t choose_finishing_teams(builder_t *b, const cut_t *cut, MlirValue outputs) {
  enum { WORDS_IN_SECTOR = 8 };
  MlirValue size = build_power_of_two(b, cut->splits, BLOCK_THREADS);
  if (cut->plan->by_rows) return team_create(b, BLOCK_THREADS, false, size);
  MlirValue most = ix_div(b, ix(b, BLOCK_THREADS), build_power_of_two(b, outputs, WORDS_IN_SECTOR));
  return team_create(b, BLOCK_THREADS, true, ix_min(b, size, most));
}

static void emit_finish(builder_t *b, const cut_t *cut, values_t parts) {
  MlirValue outputs = ix_times(b, cut->outputs, cut->outer_lanes.count);
  teams_t teams = choose_finishing_teams(b, cut, outputs);
  MlirValue blocks =
      build_select(b, ix_equals(b, cut->splits, 1), ix(b, 0), ix_ceil_div(b, outputs, teams.count));
  kernel_t k = {.cut = cut, .launch = kernel_begin(b, "reduction-finish", blocks, BLOCK_THREADS)};
  begin_outputs(b, &k, k.launch.block, &teams, outputs, (lanes_t){0, 1});
  sums_t sums = begin_sums(b, &k, 0);
  MlirValue *values = sums.values.items;
  loop_t split = ir_begin_for(b, k.rank, build_select(b, k.outer.valid, cut->splits, ix(b, 0)),
                              teams.size, values, (int)parts.count);
  MlirValue index = index_of_part(b, cut, k.output, split.index);
  for (size_t i = 0; i < parts.count; i++)
    values[i] = build_binary(b, sums.combiners.items[i], values[i],
                             build_load(b, parts.items[i], VALUES(index)));
  ir_end_for(b, &split, values);
  team_combine(b, &teams, k.launch.thread, sums.combiners.items, values, (int)parts.count);
  end_sums(b, &k, 0, &sums);
  sample_store_all(b, &k.outer, true, ix_equals(b, k.rank, 0));
  sample_free(&k.outer);
  kernel_end(b, &k.launch);
}

/* ---- Emit: the kernel ---- */

static const char *strategy_of(builder_t *b, const plan_t *plan) {
  bool single = ir_is_constant(nest_size(b, plan->nest, parallel_loops(plan->nest)), 1);
  if (!plan->reorders) return single ? "serial" : "ordered-reduction";
  if (single) return "full-reduction";
  return plan->by_rows ? "row-reduction" : "column-reduction";
}

static void emit(builder_t *b, cut_t cut) {
  const plan_t *plan = cut.plan;
  bool splits = !ir_is_constant(cut.splits, 1);
  value_list_t parts = splits ? allocate_parts(b, &cut) : (value_list_t){0};
  kernel_t k = {.cut = &cut,
                .in_order = !splits && ir_is_constant(cut.teams.size, 1),
                .held = NEW_ARRAY(sample_t, cut.held)};
  k.launch =
      kernel_begin(b, strategy_of(b, plan), ix_mul(b, cut.groups, cut.splits), cut.teams.threads);
  k.launch.shared_bytes = cut.cache_bytes;
  if (!ir_is_constant(cut.cache_bytes, 0))
    k.cache = build_value(b, "gpu.dynamic_shared_memory", NO_VALUES,
                          ir_parse_type(b, "memref<?xi8, " WORKGROUP_SPACE ">"), NO_ATTRS);
  k.split = splits ? ix_div(b, k.launch.block, cut.groups) : ix(b, 0);
  begin_outputs(b, &k, splits ? ix_rem(b, k.launch.block, cut.groups) : k.launch.block, &cut.teams,
                cut.outputs, cut.outer_lanes);
  for (int step = 0; step < cut.held; step++) k.held[step] = term_sample(b, &k, ix(b, step), false);

  for (int pass = 0; pass < plan->passes; pass++) {
    sums_t sums = begin_sums(b, &k, pass);
    if (cut.held)
      take_terms(b, &k, k.held, cut.held, pass, &sums);
    else
      loop_over_terms(b, &k, pass, &sums);
    team_combine(b, &cut.teams, k.launch.thread, sums.combiners.items, sums.values.items,
                 (int)sums.values.count);
    if (splits) store_parts(b, &k, &sums, parts.items);
    end_sums(b, &k, pass, &sums);
  }
  /* What follows a sum must not run on a part of it. */
  k.outer.valid = build_and(b, k.outer.valid, ix_equals(b, cut.splits, 1));
  sample_store_all(b, &k.outer, true, ix_equals(b, k.rank, 0));
  for (int step = 0; step < cut.held; step++) sample_free(&k.held[step]);
  sample_free(&k.outer);
  free(k.held);
  kernel_end(b, &k.launch);
  if (splits) emit_finish(b, &cut, VALUES_OF(parts));
  LIST_FREE(&parts);
}

static void cut_and_emit(builder_t *b, const void *plan, bool wide) {
  lanes_t lanes = lanes_of(b, plan);
  if (!wide) lanes.count = 1;
  emit(b, cut_work(b, plan, lanes));
}

bool generate_reduction(builder_t *b, const nest_t *nest, const target_t *target) {
  (void)target;
  if (!nest_reduces(nest)) return false;
  plan_t plan = choose_plan(b, nest);
  codegen_emit_variants(b, lanes_fit(b, nest, lanes_of(b, &plan)), cut_and_emit, &plan);
  return true;
}
