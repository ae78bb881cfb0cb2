/* Keeps a check to its time, by listening to the pulse of the calls that it makes. */
#include "check/checker.h"
#include "support/clock.h"

#include <math.h>

static bool listen(void *user, bool advancing) {
  budget_t *budget = user;
  if (budget->outer.listen && !budget->outer.listen(budget->outer.user, advancing))
    budget->is_cancelled = true;
  /* A call that is stuck is a fault, and the outer listener's to find. */
  bool may_be_stuck = !advancing && budget->outer.listen && !budget->is_overdue;
  if (!may_be_stuck && clock_seconds() > budget->deadline) budget->is_overdue = true;
  return !budget->is_cancelled && !budget->is_overdue;
}

void budget_begin(budget_t *budget, const lockstep_check_t *check) {
  *budget = (budget_t){.context = lockstep_module_context(lockstep_entry_module(check->entry)),
                       .seconds = check->budget,
                       .start = clock_seconds(),
                       .deadline = INFINITY};
  if (budget->seconds > 0)
    budget->outer =
        lockstep_context_swap_pulse(budget->context, (lockstep_pulse_t){listen, budget});
}

void budget_end(budget_t *budget) {
  if (budget->seconds > 0) lockstep_context_swap_pulse(budget->context, budget->outer);
}

double budget_seconds_left(const budget_t *budget) {
  return budget ? budget->start + budget->seconds - clock_seconds() : INFINITY;
}

void budget_allow(budget_t *budget, double seconds) {
  if (!budget) return;
  budget->deadline = clock_seconds() + seconds;
  budget->is_overdue = false;
}
