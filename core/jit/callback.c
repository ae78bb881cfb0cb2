/* The runtime's side of lockstep_define_function. */
#include "context/context.h"
#include "jit/runtime.h"

void callback_run(size_t index, const int64_t *record, size_t argument_count, size_t count) {
  enum { DTYPE, RANK, DESCRIPTOR, FIELDS };
  DLTensor views[count + 1];
  for (size_t i = 0; i < count; i++, record += FIELDS)
    views[i] =
        view_of_descriptor(record[DTYPE], record[RANK], (int64_t *)(uintptr_t)record[DESCRIPTOR]);
  const callback_t *callback = &runtime_call()->context->callbacks.items[index];
  lockstep_error_t error = {.message = "it gave no reason"};
  lockstep_status_t status =
      callback->function(callback->user, views, argument_count, views + argument_count,
                         count - argument_count, &error);
  if (status == LOCKSTEP_OK) return;
  error_prefix(&error, "the callback for @%s failed: ", callback->name);
  runtime_fail(status, &error);
}
