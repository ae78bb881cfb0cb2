/* ref's tuned path. It tiles, vectorises and threads parallel loops only, so each output element
 * goes through the same operations, in the same order, as at level 0. */
#ifndef LOCKSTEP_REF_TUNE_H
#define LOCKSTEP_REF_TUNE_H

#include "nest/body.h"

/* Replaces the linalg.generic ops of the host code, where it can. */
void tune_module(MlirOperation module);

/* pointwise.c and matmul.c */
void emit_pointwise(builder_t *b, const nest_t *nest);
void emit_matmul(builder_t *b, const nest_t *nest, const contraction_t *contraction);

/* tasks.c: a loop whose iterations are spread over threads. */
/* On a module. Even a single task then gets a function, since LLVM takes quadratic time over one
 * long function, and compiles equal ones only once. */
#define MANY_OPS_ATTR "lockstep.many_ops"
typedef struct {
  builder_t outside;
  MlirOperation function; /* null if there is a single task, which runs in place */
  MlirValue count, index;
} tasks_t;
tasks_t begin_tasks(builder_t *b, MlirValue count);
void end_tasks(builder_t *b, const tasks_t *tasks);

/* lanes.c: several neighbours along one loop at once. One lane is a scalar, and so is a value that
 * is the same in all lanes. */
enum { MOST_SQUARE_LANES = 16 };
bool can_vectorize(const nest_t *nest);
MlirValue read_lanes(builder_t *b, const access_t *access, const point_t *point, lanes_t lanes);
/* What read_lanes would give at `lanes.count` points in a row that are neighbours in memory:
 * a square that is loaded the other way round, and transposed. */
void read_square(builder_t *b, const access_t *access, const point_t *point, lanes_t lanes,
                 MlirValue *out);
void write_lanes(builder_t *b, const access_t *access, const point_t *point, lanes_t lanes,
                 MlirValue value);
MlirValue read_input(builder_t *b, const nest_t *nest, const input_t *input, const point_t *point,
                     lanes_t lanes);
void evaluate_lanes(builder_t *b, MlirBlock body, map_t *values, int count);
MlirValue in_all_lanes(builder_t *b, MlirValue value, int count);

#endif
