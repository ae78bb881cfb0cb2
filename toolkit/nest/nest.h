/* A loop nest: one or more linalg.generic ops on memrefs, seen as a single iteration space.
 *
 * nest_analyze decides whether the ops can share that space, and changes no IR. nest_prepare then
 * reduces every operand to an offset and a stride for each loop, and merges the loops that all
 * operands walk as one. After that, a broadcast, a transpose, a strided view and a convolution's
 * window differ only in their strides, which is all that the code generators look at. */
#ifndef LOCKSTEP_NEST_NEST_H
#define LOCKSTEP_NEST_NEST_H

#include "ir/memref.h"
#include "ir/rewrite.h"

#define NEST_MAX_RANK 16
/* On a generic whose body stores to memory: its iterations are known not to conflict. */
#define INDEPENDENT_ATTR "lockstep.independent"
/* On a memref.reinterpret_cast that reaches outside its source, with the offset that it stands for.
 * Nothing depends on what a load out there gives, and it must not touch memory. */
#define OVERHANG_ATTR "lockstep.overhang"

typedef struct {
  MlirValue memref;  /* null for a linalg.index, whose value is the position itself */
  MlirAffineMap map; /* from the loops, before merging */
  bool written;
  /* From nest_prepare: the element at a point is flat[offset + strides . point]. */
  MlirValue flat, offset, strides[NEST_MAX_RANK];
  bool overhangs; /* some points lie outside `flat` */
} access_t;

/* Where a value in a member's body comes from. */
typedef struct {
  MlirValue inner;   /* a block argument, or the result of a linalg.index */
  MlirValue uniform; /* a scalar operand, or null */
  int access;
  int member, output; /* the earlier member that wrote the access; -1 to read memory */
} input_t;

typedef struct {
  int access;
  MlirValue yielded;
  bool stored;          /* false if a later member overwrites it, or nothing outside reads it */
  input_t initial;      /* of a reduction */
  const char *combiner; /* of a reduction that may be reordered: the op that joins two parts */
} output_t;

typedef enum {
  MEMBER_FULL,      /* runs at each point of the space */
  MEMBER_OUTER,     /* in a nest that reduces: runs once for each point of the parallel loops */
  MEMBER_REDUCTION, /* folds the reduction loops into its outputs */
} role_t;

typedef struct {
  MlirOperation op;
  role_t role;
  int loop_of[NEST_MAX_RANK]; /* the nest's loop for each of the op's, before merging */
  int pass;                   /* how many reductions, one after another, its inputs wait for */
  bool speculatable;          /* harmless to run on made-up inputs */
  LIST(input_t) inputs;
  LIST(output_t) outputs;
} member_t;

typedef struct {
  LIST(member_t) members;
  LIST(access_t) accesses;
  int anchor; /* the first reduction, or else the first member */
  /* Parallel loops come first, with the outputs' fastest last; then reductions, in program order.
   * After nest_prepare there is at least one parallel loop. */
  int rank, parallel_rank;
  MlirValue extents[NEST_MAX_RANK];
} nest_t;

/* `ops` stand in this order in one block, with nothing between them that touches memory. */
bool nest_analyze(const MlirOperation *ops, size_t count, nest_t *nest);
void nest_prepare(builder_t *b, nest_t *nest);
void nest_prepare_unmerged(builder_t *b, nest_t *nest); /* each of the anchor's loops stays */
void nest_merge_loops(builder_t *b, nest_t *nest);      /* the rest of nest_prepare */
void nest_free(nest_t *nest);

static inline bool nest_reduces(const nest_t *nest) { return nest->rank > nest->parallel_rank; }
static inline const member_t *nest_anchor(const nest_t *nest) {
  return &nest->members.items[nest->anchor];
}

/* ---- After nest_prepare ---- */

typedef uint32_t loop_set_t;
static inline loop_set_t loop_bit(int loop) { return (loop_set_t)1 << loop; }
static inline loop_set_t parallel_loops(const nest_t *nest) {
  return loop_bit(nest->parallel_rank) - 1;
}
static inline loop_set_t all_loops(const nest_t *nest) { return loop_bit(nest->rank) - 1; }
static inline loop_set_t reduction_loops(const nest_t *nest) {
  return all_loops(nest) & ~parallel_loops(nest);
}
static inline int last_loop(loop_set_t loops) { return 31 - __builtin_clz(loops); }

/* A null coordinate is 0. */
typedef struct {
  MlirValue at[NEST_MAX_RANK];
} point_t;

/* Neighbouring points along one loop. */
typedef struct {
  int loop, count;
} lanes_t;

bool nest_reads(const nest_t *nest, const access_t *access);   /* from memory */
bool nest_touches(const nest_t *nest, const access_t *access); /* reads or stores it */
MlirValue nest_size(builder_t *b, const nest_t *nest, loop_set_t loops);
/* Sets the coordinates in `loops` from a position in their row-major order. */
void nest_locate(builder_t *b, const nest_t *nest, loop_set_t loops, MlirValue position,
                 point_t *point);

MlirType access_type(const builder_t *b, const access_t *access);
bool nest_is_lane_type(MlirType type); /* its vectors lie in memory as its arrays do */
static inline bool access_moves(const access_t *access, int loop) {
  return !ir_is_constant(access->strides[loop], 0);
}
static inline bool access_is_contiguous(const access_t *access, int loop) {
  return access->memref.ptr && ir_is_constant(access->strides[loop], 1);
}
static inline bool access_moves_whole(const builder_t *b, const access_t *access, int loop) {
  return access_is_contiguous(access, loop) && nest_is_lane_type(access_type(b, access));
}
static inline MlirValue access_lane(builder_t *b, const access_t *access, MlirValue first,
                                    lanes_t lanes, int lane) {
  return ix_add(b, first, ix_times(b, access->strides[lanes.loop], lane));
}
/* Its stride if it walks the loops, taken in row-major order, as one; else null. */
MlirValue access_stride_over(const nest_t *nest, const access_t *access, loop_set_t loops);
/* Whether it walks the loops, taken in row-major order, one element at a time. */
bool access_is_dense(const nest_t *nest, const access_t *access, loop_set_t loops);
MlirValue access_index(builder_t *b, const access_t *access, const point_t *point);
MlirValue access_load(builder_t *b, const access_t *access, MlirValue index);

/* Replaces any linalg op on memrefs that has indexing maps with scf.for loops. */
void nest_lower_generic_to_loops(MlirOperation generic);
/* The size of each loop, from the first operand that has it as a dimension. Null where none has. */
void nest_build_loop_extents(builder_t *b, MlirOperation linalg, MlirValue *extents);
MlirAffineMap operand_map(MlirOperation linalg, int operand);

#endif
