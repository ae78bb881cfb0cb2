#include "interp/interp.h"

#include "interp/step.h"
#include "support/clock.h"
#include "support/tensor.h"

#include <math.h>
#include <stdio.h>

static void destroy(void *compiled) {
  interpreter_t *interpreter = compiled;
  code_free(&interpreter->code);
  heap_clear(&interpreter->heap);
  map_free(&interpreter->globals);
  free(interpreter);
}

static lockstep_status_t compile(const lockstep_source_t *source, const lockstep_device_t *device,
                                 void **out_compiled, lockstep_error_t *error) {
  (void)device;
  interpreter_t *interpreter = NEW(interpreter_t);
  interpreter->context = source->context;
  interpreter->heap.most_bytes = lockstep_context_quota(source->context)->buffer_bytes;
  lockstep_status_t status = code_load(&interpreter->code, source, error);
  if (status != LOCKSTEP_OK) {
    destroy(interpreter);
    return status;
  }
  interpreter->entry = code_symbol(&interpreter->code, source->entry);
  *out_compiled = interpreter;
  return LOCKSTEP_OK;
}

/* ---- Arguments ---- */

static int64_t declared_offset(const type_t *type) {
  int64_t strides[MOST_DIMENSIONS], offset = 0;
  if (type->kind != TYPE_MEMREF || !type->is_ranked ||
      mlirLogicalResultIsFailure(mlirMemRefTypeGetStridesAndOffset(type->mlir, strides, &offset)))
    return 0;
  return is_dynamic(offset) ? 0 : offset;
}

static value_t argument_value(const step_t *s, const type_t *type, const DLTensor *given) {
  int bytes = type->format.bytes;
  shape_t shape = {0};
  for (int d = 0; d < given->ndim; d++) shape_append(&shape, given->shape[d]);
  array_t view = array_dense_view(NULL, &type->format, &shape);
  if (!tensor_is_dense(given))
    memcpy(view.strides, given->strides, (size_t)shape.rank * sizeof *view.strides);
  view.offset = declared_offset(type);
  view.base_byte = -view.offset * bytes;
  span_t span = tensor_span(given);
  view.storage = storage_borrow(s, given->data, span.begin - (char *)given->data,
                                span.end - (char *)given->data, bytes);
  if (type->kind == TYPE_SCALAR) return (value_t){.number = array_read_nth(s, &view, 0)};
  return (value_t){.array = array_keep(s, &view)};
}

/* ---- Outputs: the results, and then what the arguments hold afterwards ---- */

typedef struct {
  const array_t *array;
  size_t index;
  char fate[48]; /* of poison in it */
} output_t;

static void require_defined(const step_t *s, const output_t *output) {
  const storage_t *storage = output->array->storage;
  if (!storage->marks && !storage->untouched && !storage->freed_by) return;
  FOR_EACH_INDEX (at, &output->array->shape)
    step_require_defined(s, array_read(s, output->array, at), output->fate);
}

static void testify_to_element(const step_t *s, const output_t *output, const int64_t *at,
                               uint8_t *state) {
  lockstep_error_t *first = &s->run->witness->first_undefined;
  poison_t poison = array_read(s, output->array, at).poison;
  *state = LOCKSTEP_ELEMENT_KNOWN;
  if (!poison) return;
  poison_reason_t reason = poison % POISON_REASONS;
  bool is_open = reason == POISON_UNWRITTEN || reason == POISON_UNSPECIFIED;
  *state = is_open ? LOCKSTEP_ELEMENT_OPEN : LOCKSTEP_ELEMENT_POISON;
  if (!first->fault && reason != POISON_UNSPECIFIED)
    step_describe_poison(s, poison, output->fate, first);
}

/* The last element, where tails go wrong, and then by steps of the golden section, which spread
 * evenly however few they are. A step with no factor in common with the count reaches them all. */
static int64_t sampling_stride(int64_t count) {
  int64_t stride = (int64_t)((double)count * (sqrt(5) - 1) / 2) | 1;
  for (;; stride++) {
    int64_t a = count, b = stride;
    while (b) {
      int64_t rest = a % b;
      a = b;
      b = rest;
    }
    if (a == 1) return stride;
  }
}

/* Looks at elements until the time is `until`, or the budget ends the call in the midst of one. */
static void sample(const step_t *s, const output_t *output, uint8_t *states, double until) {
  const shape_t *shape = &output->array->shape;
  int64_t count = shape_count(shape);
  int64_t stride = sampling_stride(count);
  int64_t position = count - 1;
  int64_t at[MOST_DIMENSIONS];
  for (int64_t seen = 0;
       seen < count && (s->run->steps < s->run->witness->free_steps || clock_seconds() < until);
       seen++) {
    shape_index_of(shape, position, at);
    testify_to_element(s, output, at, &states[position]);
    position = (position + stride) % count;
  }
}

static void sample_within_budget(const step_t *s, const output_t *output, uint8_t *states,
                                 size_t outputs_left) {
  run_t *run = s->run;
  double now = clock_seconds();
  jmp_buf outer;
  memcpy(outer, run->exit, sizeof outer);
  if (!setjmp(run->exit))
    sample(s, output, states, now + (run->deadline - now) / (double)outputs_left);
  memcpy(run->exit, outer, sizeof outer);
  if (run->status != LOCKSTEP_OK && run->error->fault != LOCKSTEP_FAULT_TIMEOUT &&
      run->status != LOCKSTEP_UNSUPPORTED)
    longjmp(run->exit, 1);
  run->status = LOCKSTEP_OK;
  run->depth = 0;
}

static void testify(const step_t *s, const output_t *output, size_t outputs_left) {
  lockstep_witness_t *witness = s->run->witness;
  int64_t count = shape_count(&output->array->shape), position = 0;
  uint8_t *states = heap_allocate(s, &s->run->heap, count);
  if (output->array->storage->recipe && count)
    sample_within_budget(s, output, states, outputs_left);
  else
    FOR_EACH_INDEX (at, &output->array->shape)
      testify_to_element(s, output, at, &states[position++]);
  witness->visit_states(witness->user, output->index, states, (size_t)count);
  heap_release(&s->run->heap, states);
}

static void examine(const step_t *s, const output_t *output, size_t outputs_left) {
  if (s->run->witness)
    testify(s, output, outputs_left);
  else
    require_defined(s, output);
}

static DLDataType dtype_of(const format_t *format) {
  enum { LANE_BYTES = 8 };
  DLDataType dtype = {kDLInt, (uint8_t)(8 * format->bytes), 1};
  if (format->is_complex)
    dtype.code = kDLComplex;
  else if (format->is_float && format->width >= 16)
    dtype.code = format->exponent_bits == 8 && format->width == 16 ? kDLBfloat : kDLFloat;
  else if (format->width == 1)
    dtype.code = LOCKSTEP_DL_BOOL;
  else if (format->bytes > LANE_BYTES)
    dtype = (DLDataType){kDLInt, 8 * LANE_BYTES, (uint16_t)(format->bytes / LANE_BYTES)};
  return dtype;
}

static void give_result(const step_t *s, size_t index, const type_t *type, value_t value) {
  const lockstep_invocation_t *invocation = s->run->invocation;
  if (!value.array) {
    value.array = array_create(s, &type->format, &(shape_t){0}, 0);
    array_write_nth(s, value.array, 0, value.number);
  }
  const array_t *array = value.array;
  output_t output = {array, index, ""};
  snprintf(output.fate, sizeof output.fate, "reaches result %zu", index);
  examine(s, &output, invocation->result_count - index);
  /* A view may reach outside its buffer, which only reading it finds. */
  if (type->kind == TYPE_MEMREF) array = array_clone(s, array);
  DLTensor view = {.data = array->storage->data,
                   .device = HOST_DEVICE,
                   .ndim = array->shape.rank,
                   .dtype = dtype_of(&type->format),
                   .shape = (int64_t *)array->shape.sizes,
                   .strides = (int64_t *)array->strides};
  s->run->status = invocation->give_result(invocation, index, &view, NULL, s->run->error);
  if (s->run->status != LOCKSTEP_OK) longjmp(s->run->exit, 1);
}

/* ---- A call ---- */

static const node_t *return_of(const interpreter_t *interpreter) {
  const node_t *last = interpreter->entry;
  LIST_EACH (node, interpreter->code.nodes)
    if (op_is((*node)->op, "func.return") && (*node)->block->owner == interpreter->entry)
      last = *node;
  return last;
}

static void call_entry(run_t *run) {
  const lockstep_invocation_t *invocation = run->invocation;
  const node_t *entry = run->interpreter->entry;
  variables_t parameters = entry->regions.items[0]->arguments;
  step_t s = {.run = run, .node = entry};
  value_t arguments[parameters.count + 1], results[invocation->result_count + 1];
  for (size_t i = 0; i < parameters.count; i++)
    arguments[i] =
        retained(argument_value(&s, parameters.items[i]->type, &invocation->arguments[i]));
  step_call(&s, entry, arguments, results);

  s.node = return_of(run->interpreter);
  if (run->witness && !run->witness->samples) run->deadline = INFINITY; /* the work is done */
  for (size_t i = 0; i < parameters.count; i++) {
    output_t output = {arguments[i].array, invocation->result_count + i, ""};
    snprintf(output.fate, sizeof output.fate, "is left in argument %zu", i);
    if (parameters.items[i]->type->kind == TYPE_MEMREF) examine(&s, &output, 1);
  }
  for (size_t i = 0; i < invocation->result_count; i++)
    give_result(&s, i, s.node->operands.items[i]->type, results[i]);
}

static lockstep_status_t run(void *compiled, const lockstep_invocation_t *invocation,
                             lockstep_error_t *error) {
  interpreter_t *interpreter = compiled;
  lockstep_witness_t *witness = invocation->witness;
  run_t *call = NEW(run_t);
  *call = (run_t){.interpreter = interpreter,
                  .invocation = invocation,
                  .witness = witness,
                  .heap = {.most_bytes = interpreter->heap.most_bytes},
                  .deadline = witness ? clock_seconds() + witness->seconds : INFINITY,
                  .error = error};
  if (!setjmp(call->exit)) call_entry(call);
  if (!witness) fflush(stdout);
  lockstep_status_t status = call->status;
  heap_clear(&call->heap);
  free(call);
  return status;
}

const lockstep_backend_table_t *interp_backend(const lockstep_host_t *host) {
  (void)host;
  /* Where the documentation leaves the order or the rounding open, ref may choose otherwise. */
  static const lockstep_numerics_t numerics = {.struct_size = sizeof numerics,
                                               .reorders_reductions = true,
                                               .fuses_contractions = true,
                                               .math_ulps = 2};
  static const lockstep_backend_table_t table = {
      .struct_size = sizeof table,
      .abi_major = LOCKSTEP_ABI_MAJOR,
      .name = "interp",
      .description =
          "an interpreter of the IR as written, which knows poison and undefined behaviour",
      .numerics = &numerics,
      .traits = LOCKSTEP_IGNORES_SCHEDULES | LOCKSTEP_INTERPRETS,
      .compile = compile,
      .run = run,
      .destroy = destroy,
  };
  return &table;
}
