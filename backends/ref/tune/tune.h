/* ref's tuned path. Each output element goes through the same roundings, in the same order, as at
 * level 0: only parallel loops are tiled, vectorised and threaded, and reductions that do not
 * round.
 *
 *   tune.c       finds runs of linalg.generic ops, and chooses a generator for each
 *   casts.c      first lets each of those widen its own inputs
 *   pipeline.c   takes several through the cache together, a block of rows at a time
 *   matmul.c     generates contractions, with panels.c
 *   exact.c      generates reductions whose order does not matter
 *   rows.c       generates the others, where a row is better read alone, as in an argmax
 *   pointwise.c  generates all the rest
 *   loops.c      threads the module's own loops */
#ifndef LOCKSTEP_REF_TUNE_H
#define LOCKSTEP_REF_TUNE_H

#include "nest/body.h"
#include "support/error.h"

#include <lockstep/plugin.h>

/* Replaces the linalg.generic ops of the host code, where it can, and threads its loops. */
lockstep_status_t tune_module(MlirOperation module, lockstep_error_t *error);

/* The nest is prepared, but its loops are not merged yet. */
void ref_emit_nest(builder_t *b, nest_t *nest);
void ref_emit_matmul(builder_t *b, const nest_t *nest, const contraction_t *contraction);
bool ref_has_rows_of_terms(const nest_t *nest); /* which can be read in vectors */
bool ref_suits_exact_reduction(const nest_t *nest);
void ref_emit_exact_reduction(builder_t *b, const nest_t *nest);
bool ref_suits_whole_rows(builder_t *b, const nest_t *nest);
void ref_emit_whole_rows(builder_t *b, const nest_t *nest);
void ref_emit_pointwise(builder_t *b, const nest_t *nest);
/* Emits the first nest, with as many of the next as gain from it. Returns how many that is. */
size_t ref_emit_pipeline(nest_t *nests, size_t available);

/* tile_blocks.c: all of the lowering, for a module that was made from CUDA Tile IR. */
lockstep_status_t ref_lower_tile_blocks(const lockstep_source_t *source, MlirOperation *out_module,
                                        lockstep_error_t *error);

/* casts.c */
void ref_forward_widenings(MlirOperation module);

/* loops.c. The loops are chosen while their linalg ops still show what they touch. */
typedef struct {
  op_list_t loops; /* a perfect nest of scf.for, outermost first */
  MlirValue threads;
} threaded_nest_t;
typedef LIST(threaded_nest_t) threaded_list_t;
lockstep_status_t ref_choose_threaded_loops(MlirOperation module, threaded_list_t *out,
                                            lockstep_error_t *error);
void ref_thread_loops(threaded_list_t *nests); /* and frees the list */

/* ---- tasks.c: a loop whose iterations are spread over threads ---- */

/* On a module. Even a single task then gets a function, since LLVM takes quadratic time over one
 * long function, and compiles equal ones only once. */
#define MANY_OPS_ATTR "lockstep.many_ops"
enum { TASK_POINTS = 1 << 15 }; /* less work than this does not pay for waking a thread */
typedef struct {
  builder_t outside;
  MlirOperation function; /* null if there is a single task, which runs in place... */
  loop_t loop;            /* ...or inside another task, where they are a plain loop */
  MlirValue count, index;
} tasks_t;
tasks_t tasks_begin(builder_t *b, MlirValue count);
void tasks_end(builder_t *b, const tasks_t *tasks);
/* How many threads there are, or fewer if they would each get less than `least` of the work. */
MlirValue ref_count_useful_threads(builder_t *b, MlirValue work, int64_t least);
/* The same for items that share a task's scratch memory: each task gets those from `first` to
 * `end`, and each thread a few tasks. */
tasks_t ref_begin_shares(builder_t *b, MlirValue items, MlirValue threads, MlirValue *first,
                         MlirValue *end);
/* Spreads a reduction's outputs over tasks, one at a time. */
void ref_for_each_output(builder_t *b, const nest_t *nest,
                         void (*emit)(builder_t *, const nest_t *, point_t));

/* ---- strips.c: memory, for several neighbours along one loop at once ---- */

/* One lane is a scalar, and so is a value that is the same in all lanes. */
typedef struct {
  int loop, count;
  MlirValue active; /* how many lanes count, at least 1; null for all. The rest touch no memory. */
} strip_t;
enum { MOST_LANES = 64, MOST_SQUARE_LANES = 16 };
/* The lanes from `first` on that come before `end`. */
strip_t strip_until(builder_t *b, int loop, int count, MlirValue first, MlirValue end);
MlirValue ref_build_lane_mask(builder_t *b, strip_t strip);
MlirValue strip_load(builder_t *b, MlirValue memory, MlirValue index, strip_t strip);
void strip_store(builder_t *b, MlirValue value, MlirValue memory, MlirValue index, strip_t strip);
/* Asks for the cache line early. The index may be out of bounds. */
void ref_build_prefetch(builder_t *b, MlirValue memory, MlirValue index);
bool ref_reads_lane_by_lane(const access_t *access, int loop);
MlirValue strip_read(builder_t *b, const access_t *access, const point_t *point, strip_t strip);
void strip_write(builder_t *b, const access_t *access, const point_t *point, strip_t strip,
                 MlirValue value);
/* What strip_read would give at `strip.count` points in a row that are neighbours in memory:
 * a square that is loaded the other way round, and transposed. */
void ref_read_square(builder_t *b, const access_t *access, const point_t *point, strip_t strip,
                     MlirValue *out);
/* The same at twice as many points, for bf16. Two elements move as one, and parting them costs no
 * more than widening them does. */
void ref_read_square_of_pairs(builder_t *b, const access_t *access, const point_t *point,
                              strip_t strip, MlirValue *out);
void ref_transpose_square(builder_t *b, MlirValue *vectors, int count);
MlirValue ref_pick_lanes(builder_t *b, MlirValue x, MlirValue y, const int64_t *lanes, int count);

/* ---- lanes.c: a nest's body, for a strip ---- */

bool ref_can_vectorize(const nest_t *nest);
/* Whether it may also run on the idle lanes of a strip. */
static inline bool can_run_idle(const nest_t *nest) {
  return ref_can_vectorize(nest) && nest_anchor(nest)->speculatable;
}
MlirValue ref_in_all_lanes(builder_t *b, MlirValue value, int count);
MlirValue ref_read_input(builder_t *b, const nest_t *nest, const input_t *input,
                         const point_t *point, strip_t strip);
/* Computes ahead of some loops what does not change in them, and adds that to `values`. */
void ref_hoist_invariants(builder_t *b, const nest_t *nest, const point_t *point, strip_t strip,
                          loop_set_t loops, map_t *values);
/* Builds the ops that `values` has operands for, and no result yet. */
void lanes_evaluate(builder_t *b, MlirBlock body, map_t *values, int count);
/* Makes scalars of the vectors that `values` has for the body. */
void ref_keep_one_lane(builder_t *b, MlirBlock body, MlirValue lane, map_t *values);
/* The whole body, but for what is `known`. A reduction's `results` hold its accumulators. */
void ref_apply_body(builder_t *b, const nest_t *nest, const point_t *point, strip_t strip,
                    const map_t *known, MlirValue *results);

#endif
