#include "interp/step.h"

#include <inttypes.h>

/* ---- The heap ---- */

struct heap_block {
  struct heap_block *previous, *next;
  int64_t bytes;
  _Alignas(bits_t) char data[];
};

void *heap_allocate(const step_t *s, heap_t *heap, int64_t bytes) {
  struct heap_block *block = NULL;
  if (bytes <= heap->most_bytes - heap->bytes) block = calloc(1, sizeof *block + (size_t)bytes);
  if (!block)
    step_fail(s, LOCKSTEP_OUT_OF_MEMORY,
              "out of memory for a buffer of %" PRId64 " bytes (--max-buffer-bytes sets the limit)",
              bytes);
  *block = (struct heap_block){NULL, heap->first, bytes};
  if (heap->first) heap->first->previous = block;
  heap->first = block;
  heap->bytes += bytes;
  return block->data;
}

void heap_release(heap_t *heap, void *data) {
  if (!data) return;
  struct heap_block *block = (void *)((char *)data - offsetof(struct heap_block, data));
  if (block->next) block->next->previous = block->previous;
  if (block->previous)
    block->previous->next = block->next;
  else
    heap->first = block->next;
  heap->bytes -= block->bytes;
  free(block);
}

void heap_clear(heap_t *heap) {
  for (struct heap_block *block = heap->first, *next; block; block = next) {
    next = block->next;
    free(block);
  }
  heap->first = NULL;
  heap->bytes = 0;
}

/* ---- Storage ---- */

enum { MARK_UNTOUCHED, MARK_DEFINED }; /* no poison has these numbers */

struct recipe {
  step_t step;
  element_rule_t rule;
  shape_t shape;
  _Alignas(bits_t) char plan[];
};

storage_t *storage_borrow(const step_t *s, void *data, int64_t first_byte, int64_t end_byte,
                          int element_bytes) {
  storage_t *storage = heap_allocate(s, &s->run->heap, sizeof *storage);
  *storage = (storage_t){.heap = &s->run->heap,
                         .data = data,
                         .first_byte = first_byte,
                         .end_byte = end_byte,
                         .mark_shift = __builtin_ctz((unsigned)element_bytes)};
  return storage;
}

storage_t *storage_create(const step_t *s, heap_t *heap, int64_t count, int64_t element_bytes,
                          poison_t untouched) {
  int64_t bytes = 0;
  if (__builtin_mul_overflow(count, element_bytes, &bytes)) bytes = INT64_MAX;
  storage_t *storage = heap_allocate(s, heap, sizeof *storage);
  *storage = (storage_t){.heap = heap,
                         .data = heap_allocate(s, heap, bytes),
                         .end_byte = bytes,
                         .owns_data = true,
                         .mark_shift = __builtin_ctzll((uint64_t)element_bytes),
                         .untouched = untouched};
  return storage;
}

static void release_contents(storage_t *storage) {
  if (storage->owns_data) heap_release(storage->heap, storage->data);
  heap_release(storage->heap, storage->marks);
  heap_release(storage->heap, storage->recipe);
  storage->owns_data = false;
  storage->marks = NULL;
  storage->recipe = NULL;
}

void storage_deallocate(const step_t *s, storage_t *storage) {
  if (storage->freed_by)
    step_fault(s, LOCKSTEP_FAULT_UNDEFINED, "this buffer was already freed, at line %d",
               op_place(storage->freed_by->op).line);
  if (storage->is_on_stack)
    step_fault(s, LOCKSTEP_FAULT_UNDEFINED, "this buffer is an alloca's, and cannot be freed");
  /* A caller's buffer and a global outlive the call, whatever it thinks of them. */
  if (!storage->owns_data || storage->heap != &s->run->heap) return;
  release_contents(storage);
  storage->freed_by = s->node;
}

static void storage_release(storage_t *storage) {
  if (--storage->references) return;
  release_contents(storage);
  heap_release(storage->heap, storage);
}

void storage_push(const step_t *s, storage_t *storage) {
  storage->is_on_stack = true;
  storage->references++;
  storage->below = s->run->stack;
  s->run->stack = storage;
}

void storage_pop_to(const step_t *s, const storage_t *top) {
  while (s->run->stack != top) {
    storage_t *storage = s->run->stack;
    s->run->stack = storage->below;
    release_contents(storage);
    storage->freed_by = s->node;
    storage_release(storage);
  }
}

static void store(const step_t *s, storage_t *storage, int64_t byte, int bytes, number_t x) {
  memcpy(storage->data + byte, &x.bits, (size_t)bytes);
  if (!storage->marks) {
    if (!x.poison && !storage->untouched && !storage->recipe) return;
    int64_t count = (storage->end_byte - storage->first_byte) >> storage->mark_shift;
    storage->marks = heap_allocate(s, storage->heap, (count + 1) * (int64_t)sizeof(poison_t));
  }
  byte -= storage->first_byte;
  for (int64_t i = byte >> storage->mark_shift; i << storage->mark_shift < byte + bytes; i++)
    storage->marks[i] = x.poison ? x.poison : MARK_DEFINED;
}

static number_t compute(storage_t *storage, int64_t byte, int bytes) {
  const recipe_t *recipe = storage->recipe;
  int64_t at[MOST_DIMENSIONS];
  shape_index_of(&recipe->shape, byte / bytes, at);
  step_descend(&recipe->step);
  number_t x = recipe->rule(&recipe->step, at);
  recipe->step.run->depth--;
  store(&recipe->step, storage, byte, bytes, x);
  return x;
}

static number_t load(storage_t *storage, int64_t byte, const format_t *format) {
  int bytes = format->bytes;
  number_t x = {.poison = storage->untouched};
  if (storage->marks) {
    x.poison = 0;
    int64_t start = byte - storage->first_byte;
    for (int64_t i = start >> storage->mark_shift; i << storage->mark_shift < start + bytes; i++) {
      poison_t mark = storage->marks[i];
      if (mark == MARK_UNTOUCHED && storage->recipe) return compute(storage, byte, bytes);
      if (mark != MARK_DEFINED) x = with_poison(x, mark ? mark : storage->untouched);
    }
  } else if (storage->recipe) {
    return compute(storage, byte, bytes);
  }
  const char *from = storage->data + byte;
  if (bytes == sizeof(uint32_t)) { /* the usual size, without a call */
    uint32_t word;
    memcpy(&word, from, sizeof word);
    x.bits = word;
  } else {
    memcpy(&x.bits, from, (size_t)bytes);
  }
  if (!format->is_complex) x.bits &= low_bits(format->width);
  return x;
}

/* ---- Arrays ---- */

array_t array_dense_view(storage_t *storage, const format_t *format, const shape_t *shape) {
  array_t view = {.storage = storage, .format = format, .lanes = 1, .shape = *shape};
  uint64_t stride = 1;
  for (int d = shape->rank - 1; d >= 0; d--) {
    view.strides[d] = (int64_t)stride;
    stride *= (uint64_t)shape->sizes[d];
  }
  return view;
}

array_t *array_keep(const step_t *s, const array_t *view) {
  array_t *array = heap_allocate(s, &s->run->heap, sizeof *array);
  *array = *view;
  array->references = 1;
  array->storage->references++;
  return array;
}

void array_release(const step_t *s, array_t *array) {
  if (!array || --array->references) return;
  storage_t *storage = array->storage;
  heap_release(&s->run->heap, array);
  if (storage->heap == &s->run->heap) storage_release(storage); /* else it is a global */
}

array_t *array_create(const step_t *s, const format_t *format, const shape_t *shape,
                      poison_t untouched) {
  storage_t *storage =
      storage_create(s, &s->run->heap, step_checked_count(s, shape), format->bytes, untouched);
  array_t view = array_dense_view(storage, format, shape);
  return array_keep(s, &view);
}

array_t *array_clone(const step_t *s, const array_t *array) {
  int64_t count = shape_count(&array->shape) * array->lanes;
  storage_t *storage = storage_create(s, &s->run->heap, count, array->format->bytes, 0);
  array_t view = array_dense_view(storage, array->format, &array->shape);
  view.lanes = array->lanes;
  array_copy(s, &view, array);
  return array_keep(s, &view);
}

/* ---- Elements ---- */

static int64_t byte_of(const step_t *s, const array_t *array, int64_t position, int64_t lane,
                       const char *access) {
  const storage_t *storage = array->storage;
  step_count(s, 1);
  if (storage->freed_by)
    step_fault(s, LOCKSTEP_FAULT_OUT_OF_BOUNDS, "a %s of a buffer that was freed at line %d",
               access, op_place(storage->freed_by->op).line);
  signed_bits_t number = ((signed_bits_t)array->offset + position) * array->lanes + lane;
  signed_bits_t byte = array->base_byte + number * array->format->bytes;
  if (byte < storage->first_byte || byte + array->format->bytes > storage->end_byte)
    step_fault(s, LOCKSTEP_FAULT_OUT_OF_BOUNDS,
               "a %s at byte %" PRId64 " of a buffer of %" PRId64 " bytes, through a view that "
               "reaches outside it",
               access, (int64_t)(byte - storage->first_byte),
               storage->end_byte - storage->first_byte);
  return (int64_t)byte;
}

static int64_t position_of(const step_t *s, const array_t *array, const int64_t *at,
                           const char *access) {
  uint64_t position = 0;
  for (int d = 0; d < array->shape.rank; d++) {
    if (at[d] < 0 || at[d] >= array->shape.sizes[d])
      step_fault(s, LOCKSTEP_FAULT_OUT_OF_BOUNDS,
                 "a %s at index %" PRId64 " of dimension %d, whose size is %" PRId64, access, at[d],
                 d, array->shape.sizes[d]);
    position += (uint64_t)at[d] * (uint64_t)array->strides[d];
  }
  return (int64_t)position;
}

number_t array_read_lane(const step_t *s, const array_t *array, const int64_t *at, int64_t lane) {
  int64_t byte = byte_of(s, array, position_of(s, array, at, "read"), lane, "read");
  return load(array->storage, byte, array->format);
}

void array_write_lane(const step_t *s, const array_t *array, const int64_t *at, int64_t lane,
                      number_t x) {
  int64_t byte = byte_of(s, array, position_of(s, array, at, "write"), lane, "write");
  if (array->storage->is_constant) step_fault(s, LOCKSTEP_FAULT_UNDEFINED, "a write to a constant");
  store(s, array->storage, byte, array->format->bytes, x);
}

number_t array_read_nth(const step_t *s, const array_t *array, int64_t position) {
  return load(array->storage, byte_of(s, array, position, 0, "read"), array->format);
}

void array_write_nth(const step_t *s, const array_t *array, int64_t position, number_t x) {
  store(s, array->storage, byte_of(s, array, position, 0, "write"), array->format->bytes, x);
}

int64_t array_read_index(const step_t *s, const array_t *array, const int64_t *at) {
  number_t x = step_require_defined(s, array_read(s, array, at), "is used as an index or a size");
  return (int64_t)as_integer(array->format, x);
}

void array_copy(const step_t *s, const array_t *to, const array_t *from) {
  step_require_shape(s, &from->shape, &to->shape);
  FOR_EACH_INDEX (at, &to->shape)
    for (int64_t lane = 0; lane < to->lanes; lane++)
      array_write_lane(s, to, at, lane, array_read_lane(s, from, at, lane));
}

/* ---- Results ---- */

bool array_may_wait(const step_t *s) {
  return step_keeps_operands(s) && !s->node->has_effects && result_type(s)->kind == TYPE_TENSOR;
}

void array_define_planned(const step_t *s, const shape_t *shape, element_rule_t rule,
                          const void *plan, size_t plan_bytes) {
  array_t *result = array_create(s, &result_type(s)->format, shape, 0);
  step_t planned = *s;
  planned.plan = plan;
  if (array_may_wait(s)) {
    recipe_t *recipe = heap_allocate(s, &s->run->heap, (int64_t)(sizeof *recipe + plan_bytes));
    *recipe = (recipe_t){planned, rule, *shape};
    if (plan) recipe->step.plan = memcpy(recipe->plan, plan, plan_bytes);
    result->storage->recipe = recipe;
  } else {
    int64_t position = 0;
    FOR_EACH_INDEX (at, shape) array_write_nth(s, result, position++, rule(&planned, at));
  }
  give_array(s, result);
}

static number_t element_of_view(const step_t *s, const int64_t *at) {
  return array_read(s, s->plan, at);
}

void array_define_from_view(const step_t *s, const array_t *view) {
  array_define_planned(s, &view->shape, element_of_view, view, sizeof *view);
}

static number_t same_everywhere(const step_t *s, const int64_t *at) {
  (void)at;
  return *(const number_t *)s->plan;
}

void array_define_filled(const step_t *s, const shape_t *shape, number_t x) {
  array_define_planned(s, shape, same_everywhere, &x, sizeof x);
}

void array_define_reshaped(const step_t *s, const array_t *source, const shape_t *shape) {
  step_require_size(s, "an element count of", shape_count(&source->shape),
                    step_checked_count(s, shape));
  array_t view = array_dense_view(source->storage, &result_type(s)->format, shape);
  give_array(s, array_keep(s, &view));
}
