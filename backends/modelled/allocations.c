/* The table of all memory that a call has, for the model. A report names the last entry that holds
 * an address, so the names go from the vaguest to those that the user knows best. */
#include "modelled/modelled.h"

#include "jit/runtime.h"

#include <stdio.h>

static PRINTF_LIKE(4) model_allocation_t *add(model_allocation_list_t *list, span_t span,
                                              const DLTensor *view, const char *format, ...) {
  LIST_PUSH(list, (model_allocation_t){.begin = (uintptr_t)span.begin,
                                       .end = (uintptr_t)span.end,
                                       .view = view,
                                       .parameter = -1});
  model_allocation_t *added = &list->items[list->count - 1];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(added->name, sizeof added->name, format, arguments);
  va_end(arguments);
  return added;
}

/* An empty one is listed too, so that a pointer to it is known for what it is. */
static span_t span_of(const DLTensor *tensor) {
  if (tensor_count(tensor) > 0) return tensor_span(tensor);
  return (span_t){tensor->data, tensor->data};
}

/* False if the model cannot describe its elements. */
static bool view_memref(const launch_argument_t *argument, void **parameters, view_t *view) {
  enum { ALIGNED = 1, OFFSET = 2, SIZES = 3 };
  if (argument->rank > LOCKSTEP_MAX_RANK || !argument->element_bytes) return false;
  void **fields = parameters + argument->position;
  for (int d = 0; d < argument->rank; d++) {
    view->shape[d] = *(int64_t *)fields[SIZES + d];
    view->strides[d] = *(int64_t *)fields[SIZES + argument->rank + d];
  }
  int64_t offset = *(int64_t *)fields[OFFSET] * argument->element_bytes;
  view->tensor = (DLTensor){.data = (void *)(*(uintptr_t *)fields[ALIGNED] + (uintptr_t)offset),
                            .ndim = argument->rank,
                            .dtype = {kDLUInt, 8, (uint16_t)argument->element_bytes},
                            .shape = view->shape,
                            .strides = view->strides};
  return true;
}

void allocations_list(const argument_list_t *arguments, void **parameters, view_t *views,
                      model_allocation_list_t *out) {
  const call_t *call = runtime_call();
  const lockstep_invocation_t *invocation = call->invocation;
  LIST_EACH (block, call->blocks) {
    if (block->placement != call->placement) continue;
    model_allocation_t *added = add(out, (span_t){block->address, block->address + block->bytes},
                                    NULL, "a buffer of %zu bytes", block->bytes);
    added->written = block->written;
    added->origin = added->begin;
  }
  for (size_t i = 0; program_global(call->program, i).begin; i++)
    add(out, program_global(call->program, i), NULL, "a global");
  for (size_t i = 0; i < invocation->result_count; i++)
    if (invocation->offers[i].data)
      add(out, span_of(&invocation->offers[i]), &invocation->offers[i], "result %zu", i);

  for (size_t i = 0; arguments && i < arguments->count; i++) {
    const launch_argument_t *argument = &arguments->items[i];
    if (argument->kind != MEMREF_ARGUMENT || !view_memref(argument, parameters, &views[i]))
      continue;
    add(out, span_of(&views[i].tensor), &views[i].tensor, "the kernel's argument %zu, a %s", i,
        argument->type);
  }
  for (size_t i = 0; i < invocation->argument_count; i++) {
    const DLTensor *argument = &invocation->arguments[i];
    bool is_scalar = invocation->device && on_host(argument);
    if (!is_scalar) add(out, span_of(argument), argument, "argument %zu", i);
  }
}
