/* Clears the way for fusion, where sizes are static.
 *
 * An exporter's reshapes, slices, concatenations and shared zeros all end up as views, and two ops
 * that see a buffer through different views cannot share a kernel. So neighbouring linalg.generic
 * ops are read as statements: loops, a body, and references that say where in its buffer each
 * operand lies, as offset + strides . loops. In that form views are gone, and these steps are
 * arithmetic on strides. None changes a computed value or the order of a sum.
 *
 *   read.c, write.c  from generics to statements, and back, with one view for equal references
 *   loops.c          cuts loops until all statements walk a buffer by the same dimensions
 *   forward.c        a reader computes what it would load: fills, copies, paddings, concatenations
 *   narrow.c         a temporary of widened 16-bit values is kept in 16 bits
 *   sides.c          a computed factor of a tensor-core product becomes a statement of its own
 *   argmax.c         a search for an extreme becomes a reduction that may be reordered
 *   statement.c      queries, and the steps in order */
#ifndef LOCKSTEP_CUDA_STATEMENT_H
#define LOCKSTEP_CUDA_STATEMENT_H

#include "codegen/codegen.h"

enum { MOST_LOOPS = NEST_MAX_RANK - 2 };

typedef struct {
  MlirValue buffer; /* whole and dense; null if the value is the position itself, as an index */
  MlirValue inner;  /* the body's argument */
  bool is_output;
  int64_t offset, strides[MOST_LOOPS];
} reference_t;

typedef struct {
  int rank;
  int64_t extents[MOST_LOOPS];  /* each is 2 or more */
  LIST(reference_t) references; /* the outputs are in the order of the body's yield */
  MlirOperation holder;         /* of the body; it stands in no block */
} statement_t;

typedef struct {
  LIST(statement_t) statements;
  map_t temporaries; /* the buffers that nothing but these statements touches */
  builder_t b;       /* where they all will stand */
} sequence_t;

/* ---- read.c and write.c ---- */

bool statement_can_hold(MlirOperation generic);
/* Leaves the ops in place. */
sequence_t sequence_read(const MlirOperation *generics, size_t count);
/* Appends the new generics to `out`, and frees the sequence. */
void sequence_write(sequence_t *sequence, op_list_t *out);

/* ---- statement.c ---- */

statement_t statement_create(const sequence_t *sequence, MlirLocation location);
/* With some of another's loops. `reference_on` gives one of its references the strides here. */
statement_t statement_create_over(const sequence_t *sequence, const statement_t *other,
                                  loop_set_t loops);
reference_t reference_on(const statement_t *statement, reference_t reference, loop_set_t loops);
statement_t statement_copy(const statement_t *statement);
void statement_free(statement_t *statement);
void sequence_insert(sequence_t *sequence, size_t position, statement_t statement);
static inline MlirOperation yield_of(const statement_t *statement) {
  return mlirBlockGetTerminator(op_body(statement->holder));
}
/* Writes into the body, before `op`. */
builder_t statement_body_builder(const sequence_t *sequence, MlirOperation op);
/* Gives the reference an argument of the body, and returns that. */
MlirValue statement_add_reference(statement_t *statement, reference_t reference, MlirType type);
MlirValue sequence_allocate(sequence_t *sequence, MlirType element, int64_t count);
/* Clones what `value` needs of the body that it is in. `values` binds that body's arguments. */
MlirValue statement_body_clone_slice(builder_t *b, MlirValue value, map_t *values);
bool statement_body_value_needs(MlirValue value, MlirValue argument);
void statement_drop_unused(statement_t *statement);

static inline int64_t buffer_size(const reference_t *reference) {
  return element_count(type_of(reference->buffer));
}
static inline bool is_temporary(const sequence_t *sequence, MlirValue buffer) {
  return map_get(&sequence->temporaries, buffer.ptr);
}
loop_set_t reference_loops(const statement_t *statement,
                           const reference_t *reference); /* that move it */
int64_t statement_points(const statement_t *statement, loop_set_t loops);
bool statement_loads(const statement_t *statement);
bool statement_is_fill(const statement_t *statement); /* it fills its one output with one value */
int statement_op_count(const statement_t *statement);
int64_t reference_last(const statement_t *statement, const reference_t *position);
bool reference_overhangs(const statement_t *statement, const reference_t *reference);
/* Its moving loops, the largest stride first. Returns how many. */
int reference_order(const statement_t *statement, const reference_t *reference, int *order);
bool reference_overlaps(const statement_t *statement,
                        const reference_t *reference); /* as windows do */
const reference_t *
statement_output(const statement_t *statement); /* NULL unless there is just one */
loop_set_t statement_reductions(const statement_t *statement);
bool statement_reads(const statement_t *statement, MlirValue buffer); /* or one that may alias it */
bool statement_writes(const statement_t *statement, MlirValue buffer);
bool statement_overwrites(const statement_t *statement, MlirValue buffer); /* all of it */
/* The last statement before `end` that writes the buffer, or -1. */
ptrdiff_t sequence_last_writer(const sequence_t *sequence, size_t end, MlirValue buffer);

/* ---- The steps ---- */

/* Cuts each loop of the reference that would cross a multiple of `stride` in two. */
bool statement_cut_at(statement_t *statement, size_t reference, int64_t stride);
void sequence_align_loops(sequence_t *sequence);
void sequence_forward_values(sequence_t *sequence);
void sequence_join_pieces(sequence_t *sequence);
void sequence_narrow_temporaries(sequence_t *sequence);
void sequence_split_sides(sequence_t *sequence);
void sequence_round_sums(sequence_t *sequence);
void sequence_split_searches(sequence_t *sequence);

#endif
