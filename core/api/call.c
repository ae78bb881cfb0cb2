/* A call: brings any views that the caller has into the place, layout and alignment that the
 * compiled code was promised, and brings the results back. What already fits is not copied. */
#include "api/objects.h"

#include "support/clock.h"
#include "support/tensor.h"

/* What a vector access may count on. */
enum { VECTOR_ALIGNMENT = 16 };

/* One argument or result. */
typedef struct {
  view_t given;
  view_t staged; /* a copy that the code can use, where it cannot use the given one */
  /* Behind `staged`, for an argument; a result on its way, for an output. */
  DLManagedTensor *buffer;
  bool must_copy; /* it shares memory that the call writes in another role */
  bool delivered;
} slot_t;

typedef struct {
  lockstep_invocation_t invocation; /* first, so that give_result finds the rest */
  const lockstep_call_t *call;
  lockstep_executable_t *executable;
  lockstep_backend_t *backend;
  const param_t *params;
  slot_t *slots;   /* the arguments, then the results */
  DLTensor *views; /* what the backend sees of the same */
  aliasing_t aliasing;
  bool results_on_device;
} frame_t;

static bool is_shaped(const param_t *param) { return param->info.kind != LOCKSTEP_SCALAR; }

static bool repeats_elements(const DLTensor *view) {
  for (int d = 0; d < view->ndim; d++)
    if (view->shape[d] > 1 && view->strides[d] == 0) return tensor_count(view);
  return false;
}

/* Whether the code can use the view where it lies. */
static bool fits(const frame_t *frame, const param_t *param, const DLTensor *view) {
  bool runs_on_host = frame->invocation.device == NULL;
  if (on_host(view) != runs_on_host) return false;
  int64_t alignment = min_i64(dtype_bytes(view->dtype), VECTOR_ALIGNMENT);
  if (param->dense && (frame->invocation.device || frame->executable->has_kernels))
    alignment = VECTOR_ALIGNMENT;
  if ((uintptr_t)view->data % (uintptr_t)alignment) return false;
  if (param->dense) return tensor_is_dense(view);
  for (int d = 0; d < view->ndim; d++) {
    if (view->shape[d] <= 1) continue;
    bool is_free = param->strides[d] == LOCKSTEP_ANY_STRIDE;
    if (is_free && view->strides[d] < 0) return false;
    if (!is_free && view->strides[d] != param->strides[d]) return false;
  }
  return true;
}

/* A tensor is a value, so one that shares written memory is copied. Memrefs keep their sharing, and
 * get code that is compiled for it. */
static void find_aliases(frame_t *frame) {
  for (size_t i = 0; i < frame->call->argument_count; i++) {
    frame->aliasing.same_as[i] = i;
    for (size_t j = 0; j < i && is_shaped(&frame->params[i]); j++) {
      const lockstep_param_t *mine = &frame->params[i].info, *theirs = &frame->params[j].info;
      const DLTensor *a = &frame->slots[i].given.tensor, *b = &frame->slots[j].given.tensor;
      if (!is_shaped(&frame->params[j]) || !(mine->written || theirs->written) ||
          !tensor_overlaps(a, b))
        continue;
      if (mine->kind == LOCKSTEP_TENSOR || theirs->kind == LOCKSTEP_TENSOR)
        frame->slots[mine->kind == LOCKSTEP_TENSOR ? i : j].must_copy = true;
      else if (view_is_same(a, b) && same_string(mine->type, theirs->type))
        frame->aliasing.same_as[i] = frame->aliasing.same_as[j];
      else
        frame->aliasing.overlapping = true;
    }
  }
}

static lockstep_status_t stage(frame_t *frame, size_t index, lockstep_error_t *error) {
  slot_t *slot = &frame->slots[index];
  const DLTensor *given = &slot->given.tensor;
  view_init(&slot->staged, given);
  int64_t span = api_choose_strides(&frame->params[index], &slot->staged);
  DLTensor flat = {.ndim = 1, .dtype = given->dtype, .shape = &span};
  TRY(buffer_create_on(frame->backend, &flat, frame->call->stream, &slot->buffer, error));
  DLTensor *staged = &slot->staged.tensor;
  staged->device = slot->buffer->dl_tensor.device;
  staged->data = slot->buffer->dl_tensor.data;
  /* With a negative stride, the first element is not at the start of the buffer. */
  staged->data = (char *)staged->data + ((char *)staged->data - tensor_span(staged).begin);
  frame->views[index] = *staged;
  return lockstep_buffer_copy(frame->backend, staged, given, frame->call->stream, error);
}

static bool overlaps_other_memref(const frame_t *frame, size_t index) {
  for (size_t i = 0; frame->aliasing.overlapping && i < frame->call->argument_count; i++)
    if (frame->params[i].info.kind == LOCKSTEP_MEMREF && frame->aliasing.same_as[i] != index &&
        (frame->params[i].info.written || frame->params[index].info.written) &&
        tensor_overlaps(&frame->slots[i].given.tensor, &frame->slots[index].given.tensor))
      return true;
  return false;
}

static lockstep_status_t prepare_argument(frame_t *frame, size_t index, lockstep_error_t *error) {
  const param_t *param = &frame->params[index];
  const slot_t *slot = &frame->slots[index];
  const DLTensor *given = &slot->given.tensor;
  size_t first = frame->aliasing.same_as[index];
  frame->views[index] = first == index ? *given : frame->views[first];
  if (!is_shaped(param) || first != index) return LOCKSTEP_OK;
  if (param->info.written && repeats_elements(given))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "argument %zu is written, so it cannot have a stride of 0", index);
  /* Nothing reads an empty view, but code may still count on its address being aligned. */
  enum { ALIGNED_ADDRESS = 256 };
  if (tensor_count(given) == 0) frame->views[index].data = (void *)ALIGNED_ADDRESS;
  if (tensor_count(given) == 0 || (!slot->must_copy && fits(frame, param, given)))
    return LOCKSTEP_OK;
  if (!slot->must_copy && overlaps_other_memref(frame, index))
    return FAIL(error, LOCKSTEP_UNSUPPORTED,
                "argument %zu partly overlaps another, so it cannot be copied: pass it in the "
                "memory of '%s', aligned, and in the layout of %s",
                index, frame->backend->name, param->info.type);
  return stage(frame, index, error);
}

static lockstep_status_t prepare_output(frame_t *frame, size_t result, lockstep_error_t *error) {
  size_t arguments = frame->call->argument_count, index = arguments + result;
  const param_t *param = &frame->params[index];
  slot_t *slot = &frame->slots[index];
  TRY(api_check_view(param, "output", result, &frame->call->outputs[result], error));
  TRY(buffer_check_location(frame->backend, &frame->call->outputs[result], "output", result,
                            error));
  view_init(&slot->given, &frame->call->outputs[result]);
  if (repeats_elements(&slot->given.tensor))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "output %zu cannot have a stride of 0", result);
  for (size_t i = 0; i < index; i++) {
    if (!tensor_overlaps(&slot->given.tensor, &frame->slots[i].given.tensor)) continue;
    if (i >= arguments)
      return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "outputs %zu and %zu overlap", i - arguments,
                  result);
    slot->must_copy = true;
  }
  if (is_shaped(param) && !slot->must_copy &&
      fits(frame, &(param_t){.dense = true}, &slot->given.tensor))
    frame->views[index] = slot->given.tensor;
  return LOCKSTEP_OK;
}

/* The backend calls this. The result goes to the caller's output, or else to a buffer of its own,
 * which takes over `block` where it can. */
static lockstep_status_t give_result(const lockstep_invocation_t *invocation, size_t result,
                                     const DLTensor *given, void **block, lockstep_error_t *error) {
  const frame_t *frame = (const frame_t *)invocation;
  size_t index = invocation->argument_count + result;
  if (result >= invocation->result_count || frame->slots[index].buffer ||
      api_check_view(&frame->params[index], "result", result, given, error) != LOCKSTEP_OK)
    return FAIL(error, LOCKSTEP_BAD_PLUGIN, "'%s' gave a wrong result %zu", frame->backend->name,
                result);
  slot_t *slot = &frame->slots[index];
  view_t view;
  view_init(&view, given);
  view.tensor.dtype = frame->params[index].info.dtype;
  slot->delivered = true;
  if (frame->call->outputs && !shape_is_same(given, &slot->given.tensor)) {
    text_t types = {0};
    text_append_tensor_type(&types, &slot->given.tensor);
    text_printf(&types, ", but the result is ");
    text_append_tensor_type(&types, &view.tensor);
    error_set(error, "output %zu is %s", result, types.data);
    text_free(&types);
    return LOCKSTEP_INVALID_ARGUMENT;
  }
  if (frame->call->outputs && !slot->must_copy) {
    if (view_is_same(&view.tensor, &slot->given.tensor)) return LOCKSTEP_OK;
    return lockstep_buffer_copy(frame->backend, &slot->given.tensor, &view.tensor,
                                invocation->stream, error);
  }

  bool to_device = is_shaped(&frame->params[index]) && invocation->device &&
                   (frame->call->outputs || frame->results_on_device);
  lockstep_backend_t *owner = to_device ? frame->backend : NULL;
  if (block && *block && to_device != on_host(given) && tensor_is_dense(given)) {
    slot->buffer = buffer_adopt(owner, &view.tensor, *block);
    *block = NULL;
    return LOCKSTEP_OK;
  }
  TRY(buffer_create_on(owner, &view.tensor, invocation->stream, &slot->buffer, error));
  return lockstep_buffer_copy(frame->backend, &slot->buffer->dl_tensor, &view.tensor,
                              invocation->stream, error);
}

static lockstep_status_t run(frame_t *frame, void *compiled, lockstep_error_t *error) {
  const lockstep_device_t *device = frame->invocation.device;
  void *stream = frame->call->stream;
  double *seconds = frame->call->seconds;
  if (!seconds) return frame->backend->table.run(compiled, &frame->invocation, error);
  bool has_timer = device && device->start_timer && device->stop_timer;
  TRY(has_timer ? device->start_timer(device->self, stream, error)
                : lockstep_backend_synchronize(frame->backend, stream, error));
  double start = clock_seconds();
  TRY(frame->backend->table.run(compiled, &frame->invocation, error));
  if (has_timer) return device->stop_timer(device->self, stream, seconds, error);
  TRY(lockstep_backend_synchronize(frame->backend, stream, error));
  *seconds = clock_seconds() - start;
  return LOCKSTEP_OK;
}

static bool is_written(const frame_t *frame, size_t index) {
  bool written = false;
  for (size_t i = index; i < frame->call->argument_count; i++)
    written |= frame->aliasing.same_as[i] == index && frame->params[i].info.written;
  return written;
}

/* Copies back what was staged, and waits for the stream if the host may look next. */
static lockstep_status_t finish(frame_t *frame, lockstep_error_t *error) {
  const lockstep_call_t *call = frame->call;
  bool waits = !frame->results_on_device;
  for (size_t i = 0; i < call->argument_count + call->result_count; i++) {
    slot_t *slot = &frame->slots[i];
    bool argument = i < call->argument_count;
    if (!argument && !slot->delivered)
      return FAIL(error, LOCKSTEP_BAD_PLUGIN, "'%s' gave no result %zu", frame->backend->name,
                  i - call->argument_count);
    if (!argument && !call->outputs) continue;
    waits |= is_shaped(&frame->params[i]) && on_host(&slot->given.tensor);
    if (slot->buffer && (!argument || is_written(frame, i)))
      TRY(lockstep_buffer_copy(frame->backend, &slot->given.tensor,
                               argument ? &slot->staged.tensor : &slot->buffer->dl_tensor,
                               call->stream, error));
  }
  if (waits) TRY(lockstep_backend_synchronize(frame->backend, call->stream, error));
  for (size_t i = 0; call->results && i < call->result_count; i++) {
    call->results[i] = frame->slots[call->argument_count + i].buffer;
    frame->slots[call->argument_count + i].buffer = NULL;
  }
  return LOCKSTEP_OK;
}

static lockstep_status_t perform(frame_t *frame, lockstep_error_t *error) {
  const lockstep_call_t *call = frame->call;
  for (size_t i = 0; i < call->argument_count; i++) {
    TRY(buffer_check_location(frame->backend, &call->arguments[i], "argument", i, error));
    view_init(&frame->slots[i].given, &call->arguments[i]);
    frame->results_on_device |= !on_host(&call->arguments[i]);
  }
  for (size_t i = 0; call->outputs && i < call->result_count; i++) {
    TRY(prepare_output(frame, i, error));
    frame->results_on_device |= !on_host(&call->outputs[i]);
  }
  find_aliases(frame);
  void *compiled = NULL;
  TRY(executable_variant(frame->executable, &frame->aliasing, &compiled, error));
  for (size_t i = 0; i < call->argument_count; i++) TRY(prepare_argument(frame, i, error));
  TRY(run(frame, compiled, error));
  return finish(frame, error);
}

static lockstep_status_t call_and_visit(lockstep_executable_t *executable, lockstep_call_t call,
                                        lockstep_error_t *error) {
  call.result_count = executable->entry->result_count;
  call.results = NEW_ARRAY(DLManagedTensor *, call.result_count);
  lockstep_status_t status = lockstep_call(executable, &call, error);
  if (status == LOCKSTEP_OK)
    status = lockstep_backend_synchronize(executable->backend, call.stream, error);
  for (size_t i = 0; i < call.result_count; i++) {
    if (status == LOCKSTEP_OK) call.visit_result(call.user, i, &call.results[i]->dl_tensor);
    lockstep_buffer_destroy(call.results[i]);
  }
  free((void *)call.results);
  return status;
}

lockstep_status_t lockstep_call(lockstep_executable_t *executable, const lockstep_call_t *given,
                                lockstep_error_t *error) {
  REQUIRE(executable);
  REQUIRE(given);
  lockstep_error_t ignored;
  if (!error) error = &ignored;
  if (given->struct_size < offsetof(lockstep_call_t, stream))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "start the call from LOCKSTEP_CALL_INIT");
  lockstep_call_t call = LOCKSTEP_CALL_INIT;
  memory_copy_sized(&call, sizeof call, given);
  if (call.visit_result && !call.results && !call.outputs)
    return call_and_visit(executable, call, error);
  const lockstep_entry_t *entry = executable->entry;
  for (size_t i = 0; call.results && i < call.result_count; i++) call.results[i] = NULL;
  TRY(api_check_arguments(entry, call.arguments, call.argument_count, error));
  if (call.result_count != entry->result_count)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT,
                "@%s has %zu result%s, and the call has room for %zu", entry->name,
                entry->result_count, entry->result_count == 1 ? "" : "s", call.result_count);
  if (call.result_count && !call.results == !call.outputs)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "a call needs either `results` or `outputs`");

  TRY(context_pulse(entry->module->context, true, error));
  if (executable->verifier && !call.unverified)
    return entry->module->context->parts->call_verified(executable->verifier, executable, &call,
                                                        error);

  size_t count = call.argument_count + call.result_count;
  frame_t frame = {.call = &call,
                   .executable = executable,
                   .backend = executable->backend,
                   .params = entry->params,
                   .slots = NEW_ARRAY(slot_t, count),
                   .views = NEW_ARRAY(DLTensor, count),
                   .aliasing = {.same_as = NEW_ARRAY(size_t, count)}};
  frame.invocation = (lockstep_invocation_t){.struct_size = sizeof frame.invocation,
                                             .arguments = frame.views,
                                             .argument_count = call.argument_count,
                                             .offers = frame.views + call.argument_count,
                                             .result_count = call.result_count,
                                             .device = backend_device(frame.backend),
                                             .stream = call.stream,
                                             .thread_order = call.thread_order,
                                             .memref_offset = call.memref_offset,
                                             .give_result = give_result,
                                             .visit_fault = call.visit_fault,
                                             .print = call.print,
                                             .user = call.user,
                                             .visit_printed = call.visit_printed,
                                             .visit_note = call.visit_note,
                                             .visit_profile = call.visit_profile,
                                             .unwatched = call.unwatched,
                                             .witness = call.witness};
  lockstep_status_t status = perform(&frame, error);
  for (size_t i = 0; i < count; i++) buffer_destroy_on(frame.slots[i].buffer, call.stream);
  free(frame.slots);
  free(frame.views);
  free(frame.aliasing.same_as);
  return status;
}
