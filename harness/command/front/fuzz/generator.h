/* Random programs that are defined for every input: no division by zero, no index out of range, no
 * poison. A program is of one family, and each of its steps applies an op to an earlier value.
 * Constants lean to the edges of their types, where folders go wrong. */
#ifndef LOCKSTEP_FRONT_FUZZ_GENERATOR_H
#define LOCKSTEP_FRONT_FUZZ_GENERATOR_H

#include "calls/random.h"
#include "support/memory.h"
#include "support/text.h"

enum { MOST_RANK = 5, MOST_TERMS = 400, MOST_LANES = 200 };

typedef enum { I1, I8, I16, I32, I64, INDEX, F16, BF16, F32, F64, ELEMENT_KINDS } element_t;
static inline bool is_float(element_t element) { return element >= F16; }
int element_bits(element_t element);

typedef enum { SCALAR, VECTOR, TENSOR } fuzz_form_t;

/* A shape, or any other short list of numbers. */
typedef struct {
  int count, at[2 * MOST_RANK];
} list_t;
#define LIST_OF(...) ((list_t){sizeof((int[]){__VA_ARGS__}) / sizeof(int), {__VA_ARGS__}})
static inline void list_append(list_t *list, int item) { list->at[list->count++] = item; }
int list_product(list_t list);

typedef struct {
  int id;
  fuzz_form_t form;
  element_t element;
  list_t shape;
  unsigned dynamic;       /* a bit for each size that the type does not tell */
  bool is_used, is_empty; /* the last: a tensor whose elements nothing may read */
} term_t;

typedef struct {
  random_t random;
  text_t arguments, body;
  term_t terms[MOST_TERMS];
  int term_count;
} generator_t;

/* ---- Drawing ---- */

static inline int draw(generator_t *g, int low, int high) {
  return (int)random_between(&g->random, low, high);
}
static inline bool chance(generator_t *g, int one_in) { return draw(g, 1, one_in) == 1; }
#define DRAW_FROM(g, type, ...)                                                                    \
  ((type[]){__VA_ARGS__})[draw(g, 0, (int)COUNT_OF(((type[]){__VA_ARGS__})) - 1)]
#define DRAW_WORD(g, ...) DRAW_FROM(g, const char *, __VA_ARGS__)
list_t draw_shape(generator_t *g, int rank); /* small, and often with sizes of 1 */
list_t draw_permutation(generator_t *g, int count);
element_t draw_element(generator_t *g);

/* ---- Writing ----
 * In a format, $v is a term's name, $t its type and $e its element's type; $d is an int, $s a
 * string, and $l a list_t, without brackets. */

void fuzz_emit(generator_t *g, const char *format, ...);
/* Writes `%name = ` and the format, and ends the line. There, $r is the new term's type. */
term_t *fuzz_define(generator_t *g, term_t like, const char *format, ...);
/* The same for an op that later calls of `emit` finish. */
term_t *fuzz_begin_op(generator_t *g, term_t like);
static inline term_t scalar_of(element_t element) { return (term_t){.element = element}; }
static inline term_t shaped(fuzz_form_t form, element_t element, list_t shape) {
  return (term_t){.form = form, .element = element, .shape = shape};
}
static inline term_t retyped(const term_t *term, element_t element) {
  term_t like = *term;
  like.element = element;
  return like;
}

/* ---- Operands ---- */

void fuzz_emit_literal(generator_t *g, element_t element);
void fuzz_emit_dense(generator_t *g, term_t like); /* dense<...> : its type */
term_t *fuzz_new_argument(generator_t *g, term_t like);
term_t *fuzz_whole_number(generator_t *g, term_t like, int value);
/* An earlier term of this type, a constant, or one from a new argument. */
term_t *operand_like(generator_t *g, term_t like);
/* An index that no folder knows to be this value. */
term_t *fuzz_hidden_index(generator_t *g, int value);
/* A constant or a hidden one. */
term_t *fuzz_some_index(generator_t *g, int value);

/* ---- The families ---- */

void step_on_numbers(generator_t *g, term_t *x); /* scalars.c: of any form */
void step_on_scalars(generator_t *g, term_t *x);
void step_on_vectors(generator_t *g, term_t *x);
void step_on_tensors(generator_t *g, term_t *x);
void step_in_tosa(generator_t *g, term_t *x);

#endif
