#include "codegen/team.h"

teams_t team_create(builder_t *b, int threads, bool strided, MlirValue size) {
  return (teams_t){threads, strided, size, ix_div(b, ix(b, threads), size)};
}

MlirValue build_power_of_two(builder_t *b, MlirValue n, int64_t most) {
  MlirValue power = ix(b, 1);
  for (int64_t below = 1; below < most; below *= 2)
    power = build_select(b, ix_less(b, ix(b, below), n), ix(b, 2 * below), power);
  return power;
}

MlirValue team_index(builder_t *b, const teams_t *teams, MlirValue thread) {
  if (ir_is_constant(teams->count, 1)) return ix(b, 0);
  return teams->strided ? ix_rem(b, thread, teams->count) : ix_div(b, thread, teams->size);
}

MlirValue team_rank(builder_t *b, const teams_t *teams, MlirValue thread) {
  if (ir_is_constant(teams->size, 1)) return ix(b, 0);
  return teams->strided ? ix_div(b, thread, teams->count) : ix_rem(b, thread, teams->size);
}

static void combine_in_warps(builder_t *b, const teams_t *teams, const char *const *combiners,
                             MlirValue *values, int count) {
  for (int64_t offset = 1; offset < WARP_SIZE; offset *= 2) {
    MlirValue same_team = teams->strided ? build_cmpi(b, "sge", ix(b, offset), teams->count)
                                         : ix_less(b, ix(b, offset), teams->size);
    for (int i = 0; !ir_is_constant(same_team, 0) && i < count; i++) {
      MlirValue other =
          build_shuffle(b, "xor", values[i], build_i32(b, offset), build_i32(b, WARP_SIZE), NULL);
      values[i] =
          build_select(b, same_team, build_binary(b, combiners[i], values[i], other), values[i]);
    }
  }
}

/* How a team's warps hand each other their values, through an array in shared memory. */
typedef struct {
  int slots;
  MlirValue writes, slot;       /* whether this thread writes, and where */
  MlirValue first, step, parts; /* which slots it then reads */
} exchange_t;

/* A warp is within one team, and needs one slot. */
static exchange_t exchange_of_neighbours(builder_t *b, const teams_t *teams, MlirValue thread) {
  MlirValue warp = ix(b, WARP_SIZE);
  MlirValue slot = ix_div(b, thread, warp);
  MlirValue parts = ix_ceil_div(b, teams->size, warp);
  return (exchange_t){.slots = teams->threads / WARP_SIZE,
                      .writes = ix_divisible(b, thread, WARP_SIZE),
                      .slot = slot,
                      .first = ix_sub(b, slot, ix_rem(b, slot, parts)),
                      .step = ix(b, 1),
                      .parts = parts};
}

/* Teams share warps, so each thread needs a slot. */
static exchange_t exchange_of_strided(builder_t *b, const teams_t *teams, MlirValue thread) {
  MlirValue step = ix_max(b, teams->count, ix(b, WARP_SIZE));
  return (exchange_t){.slots = teams->threads,
                      .writes = build_bool(b, true),
                      .slot = thread,
                      .first = ix_rem(b, thread, step),
                      .step = step,
                      .parts = ix_div(b, ix(b, teams->threads), step)};
}

void team_combine(builder_t *b, const teams_t *teams, MlirValue thread,
                  const char *const *combiners, MlirValue *values, int count) {
  if (ir_is_constant(teams->size, 1)) return;
  combine_in_warps(b, teams, combiners, values, count);
  exchange_t exchange = teams->strided ? exchange_of_strided(b, teams, thread)
                                       : exchange_of_neighbours(b, teams, thread);
  MlirValue first = exchange.first, parts = exchange.parts;
  if (ir_is_constant(parts, 1) || !count) return;
  MlirValue *shared = NEW_ARRAY(MlirValue, count);
  for (int i = 0; i < count; i++)
    shared[i] = ir_add_workgroup_buffer(b, type_of(values[i]), exchange.slots);

  branch_t spans_warps = ir_begin_if(b, ix_less(b, ix(b, 1), parts));
  branch_t writes = ir_begin_if(b, exchange.writes);
  for (int i = 0; i < count; i++) build_store(b, values[i], shared[i], VALUES(exchange.slot));
  ir_end_if(b, &writes, NULL, 0);
  build_barrier(b);
  MlirValue *totals = NEW_ARRAY(MlirValue, count);
  for (int i = 0; i < count; i++) totals[i] = build_load(b, shared[i], VALUES(first));
  loop_t part = ir_begin_for(b, ix(b, 1), parts, ix(b, 1), totals, count);
  for (int i = 0; i < count; i++)
    totals[i] = build_binary(
        b, combiners[i], totals[i],
        build_load(b, shared[i], VALUES(ix_add(b, first, ix_mul(b, part.index, exchange.step)))));
  ir_end_for(b, &part, totals);
  ir_begin_else(b, &spans_warps, (values_t){totals, (size_t)count});
  ir_end_if(b, &spans_warps, values, count);
  free(totals);
  free(shared);
}
