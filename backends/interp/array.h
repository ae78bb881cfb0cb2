/* Vectors, tensors and memrefs. Each is a strided view of a storage; vectors and tensors are always
 * dense, and change only where nothing else can see them.
 *
 * A storage keeps a mark beside each element: untouched, defined, or the poison that it holds. An
 * untouched element is what the storage began as: defined, never written, or not computed yet. The
 * last lets a witness sample a large result, since only the elements that it asks for, and those
 * that they are made of, are ever computed. */
#ifndef LOCKSTEP_INTERP_ARRAY_H
#define LOCKSTEP_INTERP_ARRAY_H

#include "interp/code.h"

typedef struct step step_t;
typedef struct recipe recipe_t;

/* Knows all its blocks, so that a fault may leave from anywhere and leak nothing. */
typedef struct {
  struct heap_block *first;
  int64_t bytes, most_bytes;
} heap_t;
/* Zeroed. Ends the call if there is no memory. */
void *heap_allocate(const step_t *s, heap_t *heap, int64_t bytes);
void heap_release(heap_t *heap, void *block);
void heap_clear(heap_t *heap);

typedef struct storage {
  int references;
  heap_t *heap;
  char *data;
  int64_t first_byte, end_byte; /* the part of `data` that exists */
  bool owns_data, is_constant, is_on_stack;
  struct storage *below; /* on that stack */
  const node_t *freed_by;
  poison_t *marks; /* NULL while all are untouched */
  int mark_shift;  /* a mark covers 1 << mark_shift bytes */
  poison_t untouched;
  recipe_t *recipe; /* for the untouched elements, if they are still to be computed */
} storage_t;

typedef struct {
  int references; /* 0 for a view on the C stack, which holds nothing */
  storage_t *storage;
  const format_t *format;
  int64_t lanes;             /* numbers to an element: 1, except in a memref of vectors */
  int64_t base_byte, offset; /* the offset counts elements from the base */
  shape_t shape;
  int64_t strides[MOST_DIMENSIONS];
} array_t;

/* ---- Shapes ---- */

static inline int64_t shape_count(const shape_t *shape) {
  int64_t count = 1;
  for (int d = 0; d < shape->rank; d++) count *= shape->sizes[d];
  return count;
}
static inline void shape_append(shape_t *shape, int64_t size) {
  shape->sizes[shape->rank++] = size;
}
static inline bool shape_contains(const shape_t *shape, const int64_t *at) {
  for (int d = 0; d < shape->rank; d++)
    if (at[d] < 0 || at[d] >= shape->sizes[d]) return false;
  return true;
}
/* Moves to the next index in C order. False after the last. */
static inline bool shape_advance(const shape_t *shape, int64_t *at) {
  for (int d = shape->rank - 1; d >= 0; d--) {
    if (++at[d] < shape->sizes[d]) return true;
    at[d] = 0;
  }
  return false;
}
static inline void shape_index_of(const shape_t *shape, int64_t position, int64_t *at) {
  for (int d = shape->rank - 1; d >= 0; d--) {
    at[d] = position % shape->sizes[d];
    position /= shape->sizes[d];
  }
}
#define FOR_EACH_INDEX(at, shape)                                                                  \
  for (int64_t at[MOST_DIMENSIONS] = {0}, at##_exists = shape_contains(shape, at); at##_exists;    \
       at##_exists = shape_advance(shape, at))

typedef struct {
  int64_t at[MOST_DIMENSIONS];
} position_t;
static inline position_t position_from(const int64_t *at, int rank) {
  position_t copy = {{0}};
  memcpy(copy.at, at, (size_t)rank * sizeof *at);
  return copy;
}

/* ---- Making and keeping ---- */

/* Dense, with one reference. Each element is `untouched` until it is written. */
array_t *array_create(const step_t *s, const format_t *format, const shape_t *shape,
                      poison_t untouched);
storage_t *storage_create(const step_t *s, heap_t *heap, int64_t count, int64_t element_bytes,
                          poison_t untouched);
/* For memory that is someone else's. */
storage_t *storage_borrow(const step_t *s, void *data, int64_t first_byte, int64_t end_byte,
                          int element_bytes);
void storage_deallocate(const step_t *s, storage_t *storage);
/* An alloca's storage lives until the stack is cut back to below it. */
void storage_push(const step_t *s, storage_t *storage);
void storage_pop_to(const step_t *s, const storage_t *top);
array_t array_dense_view(storage_t *storage, const format_t *format, const shape_t *shape);
/* Gives a view a life of its own, with one reference. */
array_t *array_keep(const step_t *s, const array_t *view);
void array_release(const step_t *s, array_t *array);
static inline array_t *array_retain(array_t *array) {
  if (array) array->references++;
  return array;
}
array_t *array_clone(const step_t *s, const array_t *array); /* dense */

/* ---- Elements. An index out of range is a fault of `s`. ---- */

number_t array_read_lane(const step_t *s, const array_t *array, const int64_t *at, int64_t lane);
void array_write_lane(const step_t *s, const array_t *array, const int64_t *at, int64_t lane,
                      number_t x);
static inline number_t array_read(const step_t *s, const array_t *array, const int64_t *at) {
  return array_read_lane(s, array, at, 0);
}
static inline void array_write(const step_t *s, const array_t *array, const int64_t *at,
                               number_t x) {
  array_write_lane(s, array, at, 0, x);
}
#define AT(...) ((const int64_t[]){__VA_ARGS__})
/* By position in C order, of a dense array. */
number_t array_read_nth(const step_t *s, const array_t *array, int64_t position);
void array_write_nth(const step_t *s, const array_t *array, int64_t position, number_t x);
/* An integer that says where or how much, which poison must not. */
int64_t array_read_index(const step_t *s, const array_t *array, const int64_t *at);
/* Their shapes must be equal. */
void array_copy(const step_t *s, const array_t *to, const array_t *from);

/* ---- Results that are defined element by element ---- */

typedef number_t (*element_rule_t)(const step_t *s, const int64_t *at);
/* Sets the step's result. The rule may run later, and may read only the op's operands, its
 * attributes and `s->plan`, which is a copy of `plan`. */
void array_define_planned(const step_t *s, const shape_t *shape, element_rule_t rule,
                          const void *plan, size_t plan_bytes);
static inline void array_define(const step_t *s, const shape_t *shape, element_rule_t rule) {
  array_define_planned(s, shape, rule, NULL, 0);
}
/* The result is what a view of an operand shows. */
void array_define_from_view(const step_t *s, const array_t *view);
void array_define_filled(const step_t *s, const shape_t *shape, number_t x);
/* The result has an operand's elements in the same order. */
void array_define_reshaped(const step_t *s, const array_t *source, const shape_t *shape);
/* Whether the step's results wait until their elements are asked for. */
bool array_may_wait(const step_t *s);

#endif
