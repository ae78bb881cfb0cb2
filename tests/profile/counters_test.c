/* The model's counters, on kernels whose counts follow from a little arithmetic. */
#include "support/memory.h"
#include "support/text.h"

#include <lockstep/profile.h>
#include <lockstep/ptx.h>
#include <setjmp.h>

#include <cmocka.h>

enum { COUNTERS = LOCKSTEP_COUNT_UNIT_MOVE + 1, WORDS = 1 << 14, MOST_LINES = 8 };

typedef struct {
  int64_t counts[COUNTERS];
  int64_t distinct_loads, block_loads, distinct_stores;
  lockstep_occupancy_t occupancy;
  int launches;
  int64_t sectors_of_line[MOST_LINES]; /* of "user.cu" */
} seen_t;

static void keep(void *user, const lockstep_profile_t *profile) {
  seen_t *seen = user;
  memcpy(seen->counts, profile->counts, sizeof seen->counts);
  seen->distinct_loads = profile->distinct_load_sectors;
  seen->block_loads = profile->block_load_sectors;
  seen->distinct_stores = profile->distinct_store_sectors;
  seen->occupancy = *profile->occupancy;
  seen->launches++;
  for (size_t i = 0; i < profile->line_count; i++) {
    const lockstep_profile_row_t *line = profile->lines[i];
    if (same_string(line->file, "user.cu"))
      seen->sectors_of_line[line->line] = line->counts[LOCKSTEP_COUNT_GLOBAL_LOAD_SECTORS];
  }
}

/* `offset` computes %o from the thread's number %t. In `body`, %g and %s are then so many bytes
 * into the buffer and into shared memory. That makes 8 instructions around the two. */
static seen_t run_sized(const char *offset, const char *body, lockstep_geometry_t geometry) {
  _Alignas(256) static uint32_t words[WORDS];
  text_t text = {0};
  text_printf(
      &text,
      ".version 8.3\n.target sm_90a\n.address_size 64\n.file 1 \"user.cu\"\n"
      ".entry k(.param .u64 p) {\n.shared .align 1024 .b8 tile[16384];\n"
      ".reg .b32 %%t, %%o, %%s, %%a, %%b, %%c, %%d, %%r<8>; .reg .b64 %%g, %%w; .reg .pred %%p;\n"
      "ld.param.u64 %%g, [p]; mov.u32 %%t, %%tid.x; %s\n"
      "cvt.u64.u32 %%w, %%o; add.u64 %%g, %%g, %%w;\n"
      "mov.u32 %%s, tile; add.u32 %%s, %%s, %%o; mov.u32 %%a, 0;\n%s\nret; }\n",
      offset, body);
  lockstep_error_t error;
  lockstep_ptx_t *ptx = NULL;
  if (lockstep_ptx_create(text.data, text.size, "k.ptx", NULL, &ptx, &error) != LOCKSTEP_OK)
    fail_msg("%s", error.message);
  seen_t seen = {0};
  DLTensor buffer = {words, {kDLCPU, 0}, 1, {kDLUInt, 32, 1}, (int64_t[]){WORDS}, NULL, 0};
  lockstep_ptx_argument_t argument = {.struct_size = sizeof argument, .buffer = &buffer};
  geometry.struct_size = sizeof geometry;
  lockstep_ptx_launch_t launch = {.struct_size = sizeof launch,
                                  .geometry = &geometry,
                                  .arguments = &argument,
                                  .argument_count = 1,
                                  .visit_profile = keep,
                                  .user = &seen};
  if (lockstep_ptx_launch(ptx, &launch, &error) != LOCKSTEP_OK) fail_msg("%s", error.message);
  assert_int_equal(seen.launches, 1);
  lockstep_ptx_destroy(ptx);
  text_free(&text);
  return seen;
}

static seen_t run_warp(const char *offset, const char *body) {
  return run_sized(offset, body, (lockstep_geometry_t){.block = {32}});
}

#define TIMES(step) "mul.lo.u32 %o, %t, " #step ";"
#define OVER_TIMES(divisor, step) "div.u32 %o, %t, " #divisor "; mul.lo.u32 %o, %o, " #step ";"
#define MODULO_TIMES(divisor, step) "rem.u32 %o, %t, " #divisor "; mul.lo.u32 %o, %o, " #step ";"

static void counts_sectors(void **state) {
  (void)state;
  static const struct {
    const char *offset, *body;
    int64_t sectors, least;
  } loads[] = {
      {TIMES(4), "ld.global.u32 %a, [%g];", 4, 4},
      {TIMES(4), "ld.global.u32 %a, [%g+4];", 5, 4},
      {TIMES(8), "ld.global.u32 %a, [%g];", 8, 4},
      {TIMES(128), "ld.u32 %a, [%g];", 32, 4},
      {TIMES(0), "ld.global.u32 %a, [%g];", 1, 1},
      {TIMES(1), "ld.global.u8 %a, [%g];", 1, 1},
      {TIMES(16), "ld.global.v4.u32 {%a, %b, %c, %d}, [%g];", 16, 16},
      {"sub.u32 %o, 31, %t; shl.b32 %o, %o, 2;", "ld.global.u32 %a, [%g];", 4, 4},
      {TIMES(4), "setp.lt.u32 %p, %t, 9; @%p ld.global.u32 %a, [%g];", 2, 2},
      {TIMES(16), "cp.async.cg.shared.global [%s], [%g], 16;", 16, 16},
      {TIMES(64), "cp.async.ca.shared.global [%s], [%g], 16, 4;", 32, 4},
      {TIMES(16), "cp.async.cg.shared.global [%s], [%g], 16, 0;", 0, 0},
      {TIMES(0),
       "wmma.load.c.sync.aligned.row.m16n16k16.global.f32 "
       "{%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7}, [%g], 64;",
       32, 32},
      {TIMES(0),
       "setp.eq.u32 %p, %t, 0; @%p mbarrier.init.shared.b64 [%s+4096], 1;"
       "@%p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
       "[%s], [%g+16], 1024, [%s+4096];",
       33, 32},
  };
  for (size_t i = 0; i < COUNT_OF(loads); i++) {
    seen_t seen = run_warp(loads[i].offset, loads[i].body);
    if (seen.counts[LOCKSTEP_COUNT_GLOBAL_LOAD_SECTORS] != loads[i].sectors ||
        seen.counts[LOCKSTEP_COUNT_GLOBAL_LOAD_LEAST_SECTORS] != loads[i].least ||
        seen.distinct_loads != loads[i].sectors || seen.distinct_stores)
      fail_msg("%s %s: %ld sectors, least %ld", loads[i].offset, loads[i].body,
               seen.counts[LOCKSTEP_COUNT_GLOBAL_LOAD_SECTORS],
               seen.counts[LOCKSTEP_COUNT_GLOBAL_LOAD_LEAST_SECTORS]);
  }
  seen_t seen = run_warp(TIMES(64), "st.global.u32 [%g], %a; red.global.add.u32 [%g+4], 1;");
  assert_int_equal(seen.counts[LOCKSTEP_COUNT_GLOBAL_STORE_REQUESTS], 2);
  assert_int_equal(seen.counts[LOCKSTEP_COUNT_GLOBAL_STORE_SECTORS], 64);
  assert_int_equal(seen.distinct_stores, 32);
}

static void counts_a_sector_once_for_a_block_and_for_the_launch(void **state) {
  (void)state;
  seen_t seen = run_sized(TIMES(4),
                          ".loc 1 3 0\nld.global.u32 %a, [%g];\n"
                          ".loc 1 5 0\nld.global.u32 %b, [%g]; ld.global.u32 %c, [%g];",
                          (lockstep_geometry_t){.grid = {100}, .block = {64}});
  assert_int_equal(seen.counts[LOCKSTEP_COUNT_GLOBAL_LOAD_SECTORS], 100 * 3 * 8);
  assert_int_equal(seen.block_loads, 100 * 8);
  assert_int_equal(seen.distinct_loads, 8);
  assert_int_equal(seen.sectors_of_line[3], 100 * 8);
  assert_int_equal(seen.sectors_of_line[5], 100 * 2 * 8);
}

#define LOAD_4 "ld.shared.u32 %a, [%s];"
#define LOAD_8 "ld.shared.v2.u32 {%a, %b}, [%s];"
#define LOAD_16 "ld.shared.v4.u32 {%a, %b, %c, %d}, [%s];"
#define LOAD_TILES "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%a, %b, %c, %d}, [%s];"
#define STORE_TILES "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%s], {%a, %a, %a, %a};"

static void counts_bank_conflicts(void **state) {
  (void)state;
  static const struct {
    const char *offset, *body;
    int64_t wavefronts, conflicts;
  } requests[] = {
      {TIMES(4), LOAD_4, 1, 0},
      {TIMES(8), LOAD_4, 2, 1},
      {TIMES(128), LOAD_4, 32, 31},
      {TIMES(132), LOAD_4, 1, 0},
      {TIMES(0), LOAD_4, 1, 0},
      {OVER_TIMES(16, 128), LOAD_4, 2, 1},
      {TIMES(1), "ld.shared.u8 %a, [%s];", 1, 0},
      {TIMES(8), LOAD_8, 2, 0},
      {TIMES(16), LOAD_8, 4, 2},
      {OVER_TIMES(2, 8), LOAD_8, 1, 0},
      {MODULO_TIMES(16, 8), LOAD_8, 2, 0},
      {TIMES(16), LOAD_16, 4, 0},
      {TIMES(32), LOAD_16, 8, 4},
      {TIMES(0), LOAD_16, 2, 0},
      {MODULO_TIMES(8, 16), LOAD_16, 4, 0},
      {TIMES(16), LOAD_TILES, 4, 0},
      {TIMES(128), LOAD_TILES, 32, 28},
      {TIMES(144), LOAD_TILES, 4, 0},
      {TIMES(128), "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%a}, [%s];", 8, 7},
      {TIMES(64), STORE_TILES, 16, 12},
      {TIMES(128), "st.shared.u32 [%s], %a;", 32, 31},
      {TIMES(16), "st.shared.v4.u32 [%s], {%a, %a, %a, %a};", 4, 0},
      {TIMES(32), "cp.async.cg.shared.global [%s], [%g], 16;", 8, 4},
      {TIMES(0), "red.shared.add.u32 [%s], %t;", 32, 31},
      {TIMES(8), "cvt.u64.u32 %w, %s; cvta.shared.u64 %w, %w; ld.u32 %a, [%w];", 2, 1},
  };
  for (size_t i = 0; i < COUNT_OF(requests); i++) {
    seen_t seen = run_warp(requests[i].offset, requests[i].body);
    int64_t wavefronts = seen.counts[LOCKSTEP_COUNT_SHARED_LOAD_WAVEFRONTS] +
                         seen.counts[LOCKSTEP_COUNT_SHARED_STORE_WAVEFRONTS];
    int64_t conflicts = seen.counts[LOCKSTEP_COUNT_SHARED_LOAD_CONFLICTS] +
                        seen.counts[LOCKSTEP_COUNT_SHARED_STORE_CONFLICTS];
    if (wavefronts != requests[i].wavefronts || conflicts != requests[i].conflicts)
      fail_msg("%s %s: %ld wavefronts, %ld conflicts", requests[i].offset, requests[i].body,
               wavefronts, conflicts);
  }
}

static void counts_instructions_by_unit(void **state) {
  (void)state;
  seen_t seen = run_sized(TIMES(4),
                          "fma.rn.f32 %b, %a, %a, %a; ex2.approx.f32 %b, %b; add.f16x2 %c, %a, %a;"
                          "cvt.f64.f32 %w, %b; mul.f64 %w, %w, %w; st.shared.u32 [%s], %b;"
                          "setp.eq.u32 %p, %t, 999; bar.red.popc.u32 %c, 0, %p; bar.sync 0;"
                          "@%p shfl.sync.bfly.b32 %d, %b, 1, 31, -1;",
                          (lockstep_geometry_t){.grid = {3}, .block = {64}});
  enum { WARPS = 6 };
  static const int64_t each[COUNTERS] = {
      [LOCKSTEP_COUNT_UNIT_INTEGER] = 5, [LOCKSTEP_COUNT_UNIT_F32] = 1,
      [LOCKSTEP_COUNT_UNIT_F16] = 1,     [LOCKSTEP_COUNT_UNIT_F64] = 1,
      [LOCKSTEP_COUNT_UNIT_SPECIAL] = 1, [LOCKSTEP_COUNT_UNIT_CONVERSION] = 1,
      [LOCKSTEP_COUNT_UNIT_MEMORY] = 1,  [LOCKSTEP_COUNT_UNIT_WARP] = 1,
      [LOCKSTEP_COUNT_UNIT_SYNC] = 2,    [LOCKSTEP_COUNT_UNIT_CONTROL] = 1,
      [LOCKSTEP_COUNT_UNIT_MOVE] = 4};
  for (int unit = LOCKSTEP_COUNT_UNIT_INTEGER; unit < COUNTERS; unit++)
    assert_int_equal(seen.counts[unit], WARPS * each[unit]);
  assert_int_equal(seen.counts[LOCKSTEP_COUNT_INSTRUCTIONS], WARPS * 19);
  assert_int_equal(seen.counts[LOCKSTEP_COUNT_THREAD_INSTRUCTIONS], WARPS * 19 * 32);
  assert_int_equal(seen.counts[LOCKSTEP_COUNT_BARRIERS], WARPS * 2);
}

/* Of two warps, the first parts and the second skips as one. */
static void counts_divergence(void **state) {
  (void)state;
  seen_t seen = run_sized(TIMES(4), "setp.ge.u32 %p, %t, 5; @%p bra END; add.u32 %a, %a, 1; END:",
                          (lockstep_geometry_t){.block = {64}});
  assert_int_equal(seen.counts[LOCKSTEP_COUNT_BRANCHES], 2);
  assert_int_equal(seen.counts[LOCKSTEP_COUNT_DIVERGENT_BRANCHES], 1);
  assert_int_equal(seen.counts[LOCKSTEP_COUNT_INSTRUCTIONS], 2 * 11 + 1);
  assert_int_equal(seen.counts[LOCKSTEP_COUNT_THREAD_INSTRUCTIONS], 64 * 11 + 5);
}

/* A block takes its 16 KiB, its dynamic bytes and 1 KiB more, of 228. */
static void finds_occupancy(void **state) {
  (void)state;
  seen_t seen = run_sized(TIMES(4), "", (lockstep_geometry_t){.block = {768}});
  assert_int_equal(seen.occupancy.warps, 48);
  assert_string_equal(seen.occupancy.limit, "warps");
  assert_int_equal(seen.occupancy.registers, -1);
  seen = run_sized(TIMES(4), "", (lockstep_geometry_t){.block = {64}, .shared_bytes = 40 << 10});
  assert_int_equal(seen.occupancy.blocks, 4);
  assert_string_equal(seen.occupancy.limit, "shared memory");
  seen = run_sized(TIMES(4), "", (lockstep_geometry_t){.block = {64}, .shared_bytes = 41 << 10});
  assert_int_equal(seen.occupancy.blocks, 3);
}

int main(void) {
  setenv("LOCKSTEP_PTXAS", "", 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(counts_sectors),
      cmocka_unit_test(counts_a_sector_once_for_a_block_and_for_the_launch),
      cmocka_unit_test(counts_bank_conflicts),
      cmocka_unit_test(counts_instructions_by_unit),
      cmocka_unit_test(counts_divergence),
      cmocka_unit_test(finds_occupancy),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
