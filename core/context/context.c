#include "context/context.h"

#include <dlfcn.h>
#include <time.h>

lockstep_status_t context_pulse(const lockstep_context_t *context, bool advancing,
                                lockstep_error_t *error) {
  enum { BEATS_PER_SECOND = 10, NANOSECONDS_PER_BEAT = 1000000000 / BEATS_PER_SECOND };
  static _Thread_local struct {
    int64_t beat;
    bool advanced;
  } last;
  if (!context || !context->pulse.listen) return LOCKSTEP_OK;
  last.advanced |= advancing;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  int64_t beat = now.tv_sec * BEATS_PER_SECOND + now.tv_nsec / NANOSECONDS_PER_BEAT;
  if (beat == last.beat) return LOCKSTEP_OK;
  bool goes_on = context->pulse.listen(context->pulse.user, last.advanced);
  last.advanced = false;
  if (!goes_on) return FAIL(error, LOCKSTEP_INTERRUPTED, "the call was interrupted");
  last.beat = beat; /* only now, so that after a refusal the next call asks again at once */
  return LOCKSTEP_OK;
}

void *context_find_user_symbol(const lockstep_context_t *context, const char *name) {
  void *address = NULL;
  for (size_t i = 0; context && !address && i < context->libraries.count; i++)
    address = dlsym(context->libraries.items[i], name);
  return address;
}

const callback_t *context_find_callback(const lockstep_context_t *context, const char *name) {
  for (size_t i = 0; context && i < context->callbacks.count; i++)
    if (same_string(context->callbacks.items[i].name, name)) return &context->callbacks.items[i];
  return NULL;
}
