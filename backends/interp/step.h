/* What an op's definition works with. A step is one op being run: it reads its operands from the
 * frame, and gives its results to it. Undefined behaviour ends the call at once, by a longjmp, so a
 * definition holds only what the op means, and must allocate from the run's heap alone. */
#ifndef LOCKSTEP_INTERP_STEP_H
#define LOCKSTEP_INTERP_STEP_H

#include "interp/array.h"

#include <setjmp.h>

typedef struct {
  number_t number; /* of a scalar; a function is its node's serial number */
  array_t *array;  /* of anything else */
} value_t;

/* What outlasts a call. */
typedef struct {
  lockstep_context_t *context;
  code_t code;
  const node_t *entry;
  heap_t heap;
  map_t globals; /* from a global's node to its array_t */
} interpreter_t;

/* One call of the entry. */
typedef struct {
  interpreter_t *interpreter;
  const lockstep_invocation_t *invocation;
  lockstep_witness_t *witness; /* may be NULL */
  heap_t heap;
  storage_t *stack; /* the latest alloca */
  int depth;
  int64_t steps, next_look_at_clock;
  double deadline;
  int open_loops; /* those being run that have no count, and so may never end */
  bool advanced;  /* outside them, since the last look at the clock */
  lockstep_status_t status;
  lockstep_error_t *error;
  jmp_buf exit;
} run_t;

/* One call of a function. */
typedef struct {
  const int64_t *loop_index; /* in the body of a linalg op */
  const array_t *mask;       /* in that of a vector.mask */
  bool keeps_values;         /* of its entry block, for elements that are computed later */
  value_t slots[];
} frame_t;

struct step {
  run_t *run;
  frame_t *frame;
  const node_t *node;
  int result;       /* the one that give_array and its like set */
  const void *plan; /* see array_define_planned */
};

enum {
  SEES_POISON = 1, /* otherwise a poison operand makes an element poison, without a call */
  MAY_ROUND = 2,   /* the documentation does not fix how its floats are rounded, or their order */
  BROADCASTS = 4,  /* a dimension of size 1 repeats */
};

/* An elementwise op has `element`, which is applied to scalars, vectors and tensors alike. An op
 * that only ends a block or declares something has neither function. */
struct definition {
  const char *name;
  void (*run)(const step_t *s);
  number_t (*element)(const step_t *s, const number_t *operands);
  unsigned traits;
  int variant; /* tells ops apart that share a function */
};

/* ---- Operands and results ---- */

static inline value_t *value_of(const step_t *s, const variable_t *variable) {
  return &s->frame->slots[variable->slot];
}
static inline int operands_of(const step_t *s) { return (int)s->node->operands.count; }
static inline int results_of(const step_t *s) { return (int)s->node->results.count; }
static inline int variant_of(const step_t *s) { return s->node->definition->variant; }
static inline const type_t *operand_type(const step_t *s, int i) {
  return s->node->operands.items[i]->type;
}
static inline const type_t *result_type(const step_t *s) {
  return s->node->results.items[s->result]->type;
}
static inline const format_t *operand_format(const step_t *s, int i) {
  return &operand_type(s, i)->format;
}
static inline const format_t *result_format(const step_t *s) { return &result_type(s)->format; }
static inline value_t operand_value(const step_t *s, int i) {
  return *value_of(s, s->node->operands.items[i]);
}
static inline number_t operand_number(const step_t *s, int i) { return operand_value(s, i).number; }
static inline array_t *operand_array(const step_t *s, int i) { return operand_value(s, i).array; }
static inline const shape_t *operand_shape(const step_t *s, int i) {
  return &operand_array(s, i)->shape;
}
/* A scalar counts as an array that is the same everywhere. */
static inline number_t operand_element(const step_t *s, int i, const int64_t *at) {
  return operand_array(s, i) ? array_read(s, operand_array(s, i), at) : operand_number(s, i);
}
int64_t operand_index(const step_t *s, int i); /* poison is a fault */
bool operand_condition(const step_t *s, int i);
position_t operand_indices(const step_t *s, int first, int count);
/* A list that is static but where it has MLIR's marker, which the operands from `*next` fill. */
shape_t operand_mixed_list(const step_t *s, integers_t list, int *next);
/* The result type's shape, with the operands from `first` on for its dynamic sizes. */
shape_t operand_result_shape(const step_t *s, int first);
/* A reference to an array like this operand, which may be changed: the operand itself if nothing
 * else can see it any more. A memref is always itself. */
array_t *operand_for_update(const step_t *s, int i);

/* These take over the reference to the array. */
void step_assign(const step_t *s, const variable_t *variable, value_t value);
void interp_give_value(const step_t *s, value_t value);
static inline void give_array(const step_t *s, array_t *array) {
  interp_give_value(s, (value_t){.array = array});
}
static inline void give_number(const step_t *s, number_t x) {
  value_of(s, s->node->results.items[s->result])->number = x;
}
static inline value_t retained(value_t value) {
  array_retain(value.array);
  return value;
}
static inline step_t for_result(const step_t *s, int result) {
  step_t same = *s;
  same.result = result;
  return same;
}
static inline step_t step_at(const step_t *s, const node_t *node) {
  return (step_t){s->run, s->frame, node, 0, NULL};
}

/* ---- Control ---- */

/* Applies the op's `element` to all of its operands. */
void step_run_elementwise(const step_t *s);
/* Runs from a block whose arguments are set, and returns the terminator that left its region. */
step_t step_enter(const step_t *s, const block_t *block);
/* Sets `count` variables to the operands of `from`, from `first` on, all at once. */
void step_pass(const step_t *from, int first, variable_t *const *to, size_t count);
/* The same for variables that are not needed again. */
void step_move(const step_t *s, variable_t *const *from, variable_t *const *to, size_t count);
/* Runs a region, and makes what it yields the step's results. */
void step_run_region(const step_t *s, const block_t *block);
/* Runs a region on indices, and returns the scalar that it yields. */
number_t step_evaluate_at(const step_t *s, const block_t *block, const int64_t *at);
/* Takes the arguments' references, and gives the results'. */
void step_call(const step_t *s, const node_t *function, const value_t *arguments, value_t *results);
bool step_keeps_operands(const step_t *s);
/* Goes one level deeper into calls, or into elements that wait for others. */
void step_descend(const step_t *s);

void step_look_at_clock(const step_t *s);
static inline void step_count(const step_t *s, int64_t steps) {
  if ((s->run->steps += steps) >= s->run->next_look_at_clock) step_look_at_clock(s);
}

/* ---- faults.c ---- */

typedef enum {
  POISON_UNWRITTEN,
  POISON_ASKED_FOR,
  POISON_SIGNED_WRAP,
  POISON_UNSIGNED_WRAP,
  POISON_INEXACT,
  POISON_SHIFT,
  POISON_CONVERSION,
  POISON_OUT_OF_RANGE,
  POISON_PAST_THE_END,
  POISON_TOSA_REQUIREMENT,
  POISON_UNSPECIFIED,
  POISON_REASONS,
} poison_reason_t;

poison_t step_poison(const step_t *s, poison_reason_t reason);
static inline number_t poisoned(const step_t *s, poison_reason_t reason) {
  return (number_t){.poison = step_poison(s, reason)};
}
/* The place is the poison's origin. `fate` says what became of it: "reaches result 0". */
void step_describe_poison(const step_t *s, poison_t poison, const char *fate,
                          lockstep_error_t *error);
_Noreturn void step_fault_on_poison(const step_t *s, poison_t poison, const char *fate);
static inline number_t step_require_defined(const step_t *s, number_t x, const char *fate) {
  if (x.poison) step_fault_on_poison(s, x.poison, fate);
  return x;
}
_Noreturn void step_fault(const step_t *s, lockstep_fault_kind_t kind, const char *format, ...)
    PRINTF_LIKE(3);
_Noreturn void step_fail(const step_t *s, lockstep_status_t status, const char *format, ...)
    PRINTF_LIKE(3);
/* Sizes that do not fit together are the caller's mistake, as on every backend. */
void step_require_size(const step_t *s, const char *what, int64_t actual, int64_t needed);
void step_require_shape(const step_t *s, const shape_t *actual, const shape_t *needed);
int64_t step_checked_count(const step_t *s, const shape_t *shape);

#endif
