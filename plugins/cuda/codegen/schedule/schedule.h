/* A user's schedule: steps (parse.c) turn a nest's loops into axes (axes.c), and those into a
 * kernel (emit.c). docs/schedules.md has the language. */
#ifndef LOCKSTEP_SCHEDULE_SCHEDULE_H
#define LOCKSTEP_SCHEDULE_SCHEDULE_H

#include "codegen/sample.h"

enum { MOST_AXES = LOCKSTEP_MAX_RANK, MOST_STEPS = 64 };

typedef enum { SPLIT, MERGE, REORDER, COMPUTE_AT, PARALLELIZE } schedule_verb_t;
/* The first six are in the order of a launch's sizes. */
typedef enum {
  BLOCK_X,
  BLOCK_Y,
  BLOCK_Z,
  THREAD_X,
  THREAD_Y,
  THREAD_Z,
  UNROLL,
  VECTORIZE,
  SERIAL
} binding_kind_t;
extern const char *const schedule_binding_names[SERIAL];

typedef struct {
  schedule_verb_t verb;
  const char *text;
  int length;
  int count;
  int64_t numbers[MOST_AXES];
  binding_kind_t kind;
} schedule_step_t;

typedef struct {
  schedule_step_t steps[MOST_STEPS];
  int count;
} schedule_t;
lockstep_status_t schedule_parse(const char *text, schedule_t *schedule, lockstep_error_t *error);
lockstep_status_t schedule_refuse_step(const schedule_t *schedule, const schedule_step_t *step,
                                       lockstep_error_t *error, const char *format, ...)
    PRINTF_LIKE(4);

typedef struct {
  MlirValue extent;
  bool reduces;
  binding_kind_t kind;
} axis_t;

/* whole = outer * extent(inner) + inner, whichever came first. */
typedef struct {
  bool is_split;
  int whole, outer, inner;
} relation_t;

typedef struct {
  const nest_t *nest;
  axis_t axes[NEST_MAX_RANK + 2 * MOST_STEPS]; /* the nest's loops come first */
  relation_t relations[MOST_STEPS];
  int axis_count, relation_count;
  int order[MOST_AXES], rank; /* the axes that are left, from the outermost in */
  int compute_at;
  bool reorders_terms;
  lanes_t lanes; /* a count of 1 unless an axis is vectorised */
} domain_t;
lockstep_status_t build_domain(builder_t *b, const nest_t *nest, const member_t *main,
                               const schedule_t *schedule, domain_t *domain,
                               lockstep_error_t *error);

#endif
