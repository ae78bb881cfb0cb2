/* Printing, the faults that generated code finds by itself, and a thread's private buffers. */
#include "modelled/fibers/thread.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
  const uint64_t *next, *end;
} print_arguments_t;

/* Integers come widened to 64 bits, and floats as doubles. */
static bool next_argument(void *user, int bytes, uint64_t *out_bits) {
  (void)bytes;
  print_arguments_t *arguments = user;
  if (arguments->next == arguments->end) return false;
  *out_bits = *arguments->next++;
  return true;
}

STEP(print) {
  print_arguments_t arguments = {slots_of(thread), slots_of(thread) + site->groups[0].count};
  model_print(thread->model, site->text, next_argument, NULL, &arguments);
}

/* The other threads get as far as they can, as they would on a GPU before it stops. */
STEP(print_assertion) {
  const model_site_t *place = site->model;
  model_print_assertion(thread->model, &(model_assertion_t){.message = site->text,
                                                            .file = place->file ? place->file : "",
                                                            .function = site->function,
                                                            .line = place->line});
  model_yield(thread->warp, thread->lane_bit);
}

STEP(fail_assertion) {
  model_report(thread->model, site->model, LOCKSTEP_FAULT_ASSERT, "fails an assertion: %s",
               site->text);
  model_abandon(thread->warp);
}

static void append_numbers(text_t *text, fiber_thread_t *thread, int group, const char *separator) {
  for (int d = 0; d < thread->site->groups[group].count; d++)
    text_printf(text, "%s%" PRId64, d ? separator : "", (int64_t)operands_of(thread, group)[d]);
}

STEP(out_of_bounds) {
  enum { INDICES, SIZES };
  text_t index = {0}, problem = {0};
  append_numbers(&index, thread, INDICES, ", ");
  text_printf(&problem, ", whose size is ");
  append_numbers(&problem, thread, SIZES, "x");
  model_location_t location;
  snprintf(location.index, sizeof location.index, "[%s]", text_string(&index));
  snprintf(location.buffer, sizeof location.buffer, "%s", site->text);
  model_report_at(thread->model, site->model, LOCKSTEP_FAULT_OUT_OF_BOUNDS, &location,
                  problem.data);
  text_free(&index);
  text_free(&problem);
}

STEP(misaligned) {
  model_report_misaligned(thread->model, site->model, operand(thread, 0), site->number);
}

STEP(private_buffer) {
  enum { ADDRESS, BYTES, FLAGS };
  private_buffer_t buffer = {.address = operand(thread, ADDRESS),
                             .bytes = (int64_t)operand(thread, BYTES),
                             .written = (bool *)operand(thread, FLAGS),
                             .site = site};
  memset(buffer.written, false, (size_t)buffer.bytes);
  LIST_EACH (known, thread->privates) {
    if (known->address != buffer.address) continue;
    *known = buffer;
    return;
  }
  LIST_PUSH(&thread->privates, buffer);
}

static void report_unwritten(fiber_thread_t *thread, const model_site_t *site,
                             const private_buffer_t *buffer, uintptr_t address) {
  model_location_t location;
  snprintf(location.buffer, sizeof location.buffer, "a private %s", buffer->site->text);
  snprintf(location.index, sizeof location.index, "element %" PRId64,
           (int64_t)(address - buffer->address) / buffer->site->model->bytes);
  model_report_at(thread->model, site, LOCKSTEP_FAULT_UNINITIALIZED, &location,
                  ", which nothing has written");
}

void fiber_watch_private(fiber_thread_t *thread, const step_site_t *step, uintptr_t address) {
  const model_site_t *site = step->model;
  size_t bytes = (size_t)site->bytes;
  for (size_t i = thread->privates.count; i-- > 0;) {
    const private_buffer_t *buffer = &thread->privates.items[i];
    if (address < buffer->address || address + bytes > buffer->address + (size_t)buffer->bytes)
      continue;
    bool *written = buffer->written + (address - buffer->address);
    if (site->role != MODEL_WRITES && !site->only_moves && memchr(written, false, bytes))
      report_unwritten(thread, site, buffer, address);
    if (site->role != MODEL_READS) memset(written, true, bytes);
    return;
  }
}
