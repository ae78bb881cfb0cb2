/* How a call ends early, and what it says then. */
#include "interp/step.h"
#include "ir/passes.h"

#include <inttypes.h>

static const char *const reasons[POISON_REASONS] = {
    [POISON_UNWRITTEN] = "makes an element that nothing writes",
    [POISON_ASKED_FOR] = "gives poison",
    [POISON_SIGNED_WRAP] = "overflows under nsw, which gives poison",
    [POISON_UNSIGNED_WRAP] = "overflows under nuw, which gives poison",
    [POISON_INEXACT] = "is marked exact and is not, which gives poison",
    [POISON_SHIFT] = "shifts by the width or more, which gives poison",
    [POISON_CONVERSION] = "gets a float that its integer type cannot hold, which gives poison",
    [POISON_OUT_OF_RANGE] = "gets a position that is out of range, which gives poison",
    [POISON_PAST_THE_END] = "reads a lane from outside its memref",
    [POISON_TOSA_REQUIREMENT] = "leaves the range that TOSA requires, which gives no defined value",
    [POISON_UNSPECIFIED] = "gives a value that its documentation leaves open",
};

/* From 1, since a storage's marks need the first numbers. */
poison_t step_poison(const step_t *s, poison_reason_t reason) {
  return (s->node->serial + 1) * POISON_REASONS + reason;
}

static _Noreturn void leave(const step_t *s, lockstep_status_t status) {
  s->run->status = status;
  longjmp(s->run->exit, 1);
}

void step_describe_poison(const step_t *s, poison_t poison, const char *fate,
                          lockstep_error_t *error) {
  const node_t *origin = s->run->interpreter->code.nodes.items[poison / POISON_REASONS - 1];
  poison_reason_t reason = poison % POISON_REASONS;
  ir_set_error_at(error, origin->op, "'%s' %s, and that %s (line %d)", op_name(origin->op),
                  reasons[reason], fate, op_place(s->node->op).line);
  error->fault = LOCKSTEP_FAULT_POISON;
  if (reason == POISON_UNWRITTEN) error->fault = LOCKSTEP_FAULT_UNINITIALIZED;
  if (reason == POISON_PAST_THE_END) error->fault = LOCKSTEP_FAULT_OUT_OF_BOUNDS;
}

void step_fault_on_poison(const step_t *s, poison_t poison, const char *fate) {
  step_describe_poison(s, poison, fate, s->run->error);
  /* That is no fault of the function: there is only nothing that a witness could vouch for. */
  if (s->run->witness && poison % POISON_REASONS == POISON_UNSPECIFIED)
    leave(s, LOCKSTEP_INVALID_ARGUMENT);
  leave(s, LOCKSTEP_KERNEL_FAULT);
}

static __attribute__((format(printf, 2, 0))) void describe(const step_t *s, const char *format,
                                                           va_list arguments) {
  text_t message = {0};
  text_vprintf(&message, format, arguments);
  ir_set_error_at(s->run->error, s->node->op, "%s", text_string(&message));
  text_free(&message);
}

void step_fault(const step_t *s, lockstep_fault_kind_t kind, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  describe(s, format, arguments);
  va_end(arguments);
  s->run->error->fault = kind;
  leave(s, LOCKSTEP_KERNEL_FAULT);
}

void step_fail(const step_t *s, lockstep_status_t status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  describe(s, format, arguments);
  va_end(arguments);
  leave(s, status);
}

void step_require_size(const step_t *s, const char *what, int64_t actual, int64_t needed) {
  if (actual != needed)
    step_fail(s, LOCKSTEP_INVALID_ARGUMENT, "'%s' got %s %" PRId64 ", but needs %" PRId64,
              op_name(s->node->op), what, actual, needed);
}

void step_require_shape(const step_t *s, const shape_t *actual, const shape_t *needed) {
  step_require_size(s, "rank", actual->rank, needed->rank);
  for (int d = 0; d < needed->rank; d++)
    if (actual->sizes[d] != needed->sizes[d] && !is_dynamic(needed->sizes[d]))
      step_require_size(s, "size", actual->sizes[d], needed->sizes[d]);
}

int64_t step_checked_count(const step_t *s, const shape_t *shape) {
  int64_t count = 1;
  for (int d = 0; d < shape->rank; d++) {
    if (shape->sizes[d] < 0)
      step_fail(s, LOCKSTEP_INVALID_ARGUMENT, "'%s' got the negative size %" PRId64,
                op_name(s->node->op), shape->sizes[d]);
    if (__builtin_mul_overflow(count, shape->sizes[d], &count)) count = INT64_MAX;
  }
  return count;
}
