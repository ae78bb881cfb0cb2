#include "command/front/fuzz/generator.h"

#include "command/front/front.h"
#include "command/front/fuzz/flow.h"
#include "command/front/fuzz/linalg.h"

#include <inttypes.h>

static const struct {
  const char *name;
  int bits, fraction_bits;
} elements[ELEMENT_KINDS] = {{"i1", 1, 0},    {"i8", 8, 0},     {"i16", 16, 0},  {"i32", 32, 0},
                             {"i64", 64, 0},  {"index", 64, 0}, {"f16", 16, 10}, {"bf16", 16, 7},
                             {"f32", 32, 23}, {"f64", 64, 52}};

int element_bits(element_t element) { return elements[element].bits; }

int list_product(list_t list) {
  int product = 1;
  for (int i = 0; i < list.count; i++) product *= list.at[i];
  return product;
}

list_t draw_shape(generator_t *g, int rank) {
  list_t shape = {0};
  while (shape.count < rank) list_append(&shape, chance(g, 4) ? 1 : draw(g, 1, rank > 2 ? 3 : 6));
  return shape;
}

list_t draw_permutation(generator_t *g, int count) {
  list_t order = {.count = count};
  for (int i = 0; i < count; i++) {
    int other = draw(g, 0, i);
    order.at[i] = order.at[other];
    order.at[other] = i;
  }
  return order;
}

element_t draw_element(generator_t *g) {
  return chance(g, 2) ? DRAW_FROM(g, element_t, F32, I32)
                      : (element_t)draw(g, 0, ELEMENT_KINDS - 1);
}

/* ---- Writing ---- */

static void append_type(text_t *text, const term_t *term) {
  if (term->form != SCALAR) text_printf(text, term->form == VECTOR ? "vector<" : "tensor<");
  for (int d = 0; d < term->shape.count; d++)
    text_printf(text, term->dynamic >> d & 1 ? "?x" : "%dx", term->shape.at[d]);
  text_printf(text, "%s%s", elements[term->element].name, term->form == SCALAR ? "" : ">");
}

static void append_formatted(text_t *text, const term_t *result, const char *format,
                             va_list arguments) {
  for (const char *mark; (mark = strchr(format, '$')); format = mark + 2) {
    text_append(text, format, (size_t)(mark - format));
    term_t *term = strchr("vte", mark[1]) ? va_arg(arguments, term_t *) : NULL;
    list_t list = mark[1] == 'l' ? va_arg(arguments, list_t) : (list_t){0};
    if (mark[1] == 'v') {
      text_printf(text, "%%v%d", term->id);
      term->is_used = true;
    }
    if (mark[1] == 't' || mark[1] == 'r') append_type(text, term ? term : result);
    if (mark[1] == 'e') text_printf(text, "%s", elements[term->element].name);
    if (mark[1] == 'd') text_printf(text, "%d", va_arg(arguments, int));
    if (mark[1] == 's') text_printf(text, "%s", va_arg(arguments, const char *));
    for (int i = 0; i < list.count; i++) text_printf(text, i ? ", %d" : "%d", list.at[i]);
  }
  text_printf(text, "%s", format);
}

void fuzz_emit(generator_t *g, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  append_formatted(&g->body, &g->terms[g->term_count - 1], format, arguments);
  va_end(arguments);
}

static term_t *add_term(generator_t *g, term_t like) {
  like.id = g->term_count;
  like.is_used = like.is_empty = false;
  g->terms[g->term_count] = like;
  return &g->terms[g->term_count++];
}

term_t *fuzz_begin_op(generator_t *g, term_t like) {
  term_t *term = add_term(g, like);
  text_printf(&g->body, "  %%v%d = ", term->id);
  return term;
}

term_t *fuzz_define(generator_t *g, term_t like, const char *format, ...) {
  term_t *term = fuzz_begin_op(g, like);
  va_list arguments;
  va_start(arguments, format);
  append_formatted(&g->body, term, format, arguments);
  va_end(arguments);
  text_printf(&g->body, "\n");
  return term;
}

/* ---- Operands ---- */

/* A float that has no decimal spelling is written as its bits. */
static void emit_extreme_float(generator_t *g, element_t element) {
  uint64_t sign = UINT64_C(1) << (elements[element].bits - 1);
  uint64_t one = UINT64_C(1) << elements[element].fraction_bits, infinity = sign - one;
  uint64_t magnitude =
      DRAW_FROM(g, uint64_t, infinity, infinity, infinity + one / 2, infinity - 1, 1);
  text_printf(&g->body, "0x%" PRIX64, magnitude | (chance(g, 2) ? sign : 0));
}

void fuzz_emit_literal(generator_t *g, element_t element) {
  int64_t highest = element == I1 ? 1 : INT64_MAX >> (64 - elements[element].bits);
  if (element == I1)
    fuzz_emit(g, DRAW_WORD(g, "true", "false"));
  else if (!is_float(element))
    text_printf(&g->body, "%" PRId64,
                DRAW_FROM(g, int64_t, 0, 0, 1, 1, -1, -1, 2, 3, -2, 7, -5, 100, highest,
                          highest - 1, -highest, -highest - 1, highest / 2 + 1));
  else if (chance(g, 6))
    emit_extreme_float(g, element);
  else
    fuzz_emit(
        g, DRAW_WORD(g, "0.0", "0.0", "-0.0", "1.0", "1.0", "-1.0", "2.0", "0.5", "-2.5", "3.0"));
}

static void emit_nested_literals(generator_t *g, const term_t *like, int d) {
  if (d == like->shape.count) {
    fuzz_emit_literal(g, like->element);
    return;
  }
  for (int i = 0; i < like->shape.at[d]; i++) {
    fuzz_emit(g, i ? ", " : "[");
    emit_nested_literals(g, like, d + 1);
  }
  fuzz_emit(g, "]");
}

void fuzz_emit_dense(generator_t *g, term_t like) {
  enum { MOST_LISTED = 24 };
  fuzz_emit(g, "dense<");
  bool is_splat = chance(g, 2) || list_product(like.shape) > MOST_LISTED;
  emit_nested_literals(g, &like, is_splat ? like.shape.count : 0);
  fuzz_emit(g, "> : $t", &like);
}

static term_t *new_constant(generator_t *g, term_t like) {
  term_t *term = fuzz_begin_op(g, like);
  fuzz_emit(g, "arith.constant ");
  if (like.form != SCALAR) {
    fuzz_emit_dense(g, like);
  } else {
    fuzz_emit_literal(g, like.element);
    if (like.element != I1) fuzz_emit(g, " : $r");
  }
  fuzz_emit(g, "\n");
  return term;
}

term_t *fuzz_whole_number(generator_t *g, term_t like, int value) {
  if (like.form == SCALAR && like.element == I1)
    return fuzz_define(g, like, "arith.constant $s", value ? "true" : "false");
  return fuzz_define(
      g, like, like.form == SCALAR ? "arith.constant $d$s : $r" : "arith.constant dense<$d$s> : $r",
      value, is_float(like.element) ? ".0" : "");
}

static void emit_origin(generator_t *g, int rank) {
  for (int d = 0; d < rank; d++) fuzz_emit(g, d ? ", %c0" : "%c0");
}

static term_t *with_hidden_sizes(generator_t *g, term_t *whole, term_t like) {
  term_t *sizes[MOST_RANK] = {0};
  list_t zeros = {.count = like.shape.count}, ones = zeros;
  for (int d = 0; d < like.shape.count; d++) {
    if (like.dynamic >> d & 1) sizes[d] = fuzz_hidden_index(g, like.shape.at[d]);
    ones.at[d] = 1;
  }
  term_t *term = fuzz_begin_op(g, like);
  fuzz_emit(g, "tensor.extract_slice $v[$l] [", whole, zeros);
  for (int d = 0; d < like.shape.count; d++) {
    if (d) fuzz_emit(g, ", ");
    if (sizes[d])
      fuzz_emit(g, "$v", sizes[d]);
    else
      fuzz_emit(g, "$d", like.shape.at[d]);
  }
  fuzz_emit(g, "] [$l] : $t to $r\n", ones, whole);
  return term;
}

term_t *fuzz_new_argument(generator_t *g, term_t like) {
  term_t *argument =
      add_term(g, shaped(like.form == SCALAR ? SCALAR : TENSOR, like.element, like.shape));
  text_printf(&g->arguments, "%s%%v%d: ", g->arguments.size ? ", " : "", argument->id);
  append_type(&g->arguments, argument);
  argument->is_used = true;
  if (like.dynamic) return with_hidden_sizes(g, argument, like);
  if (like.form != VECTOR) return argument;
  term_t *padding = fuzz_whole_number(g, scalar_of(like.element), 0);
  term_t *vector = fuzz_begin_op(g, like);
  fuzz_emit(g, "vector.transfer_read $v[", argument);
  emit_origin(g, like.shape.count);
  fuzz_emit(g, "], $v : $t, $r\n", padding, argument);
  return vector;
}

static bool same_type(const term_t *a, const term_t *b) {
  return a->form == b->form && a->element == b->element && a->dynamic == b->dynamic &&
         a->shape.count == b->shape.count &&
         memcmp(a->shape.at, b->shape.at, (size_t)a->shape.count * sizeof(int)) == 0;
}

term_t *operand_like(generator_t *g, term_t like) {
  for (int i = g->term_count - 1; i >= 0; i--)
    if (same_type(&g->terms[i], &like) && !g->terms[i].is_empty && chance(g, 4))
      return &g->terms[i];
  return !like.dynamic && chance(g, 2) ? new_constant(g, like) : fuzz_new_argument(g, like);
}

term_t *fuzz_hidden_index(generator_t *g, int value) {
  term_t index = scalar_of(INDEX);
  term_t *known = fuzz_whole_number(g, index, value);
  term_t *raised = fuzz_define(g, index, "arith.maxsi %unknown, $v : index", known);
  return fuzz_define(g, index, "arith.minsi $v, $v : index", raised, known);
}

term_t *fuzz_some_index(generator_t *g, int value) {
  return chance(g, 2) ? fuzz_hidden_index(g, value) : fuzz_whole_number(g, scalar_of(INDEX), value);
}

/* ---- A program ---- */

static term_t *as_result(generator_t *g, term_t *term) {
  if (term->form != VECTOR) return term;
  term_t like = shaped(TENSOR, term->element, term->shape);
  term_t *empty = fuzz_define(g, like, "tensor.empty() : $r");
  term_t *tensor = fuzz_begin_op(g, like);
  fuzz_emit(g, "vector.transfer_write $v, $v[", term, empty);
  emit_origin(g, like.shape.count);
  fuzz_emit(g, "] : $t, $r\n", term);
  return tensor;
}

static void append_function(generator_t *g, text_t *text) {
  text_t names = {0}, types = {0};
  for (int i = 0, count = g->term_count; i < count && g->term_count < MOST_TERMS - 2; i++) {
    if (g->terms[i].is_used) continue;
    const term_t *result = as_result(g, &g->terms[i]);
    text_printf(&names, "%s%%v%d", names.size ? ", " : "", result->id);
    if (types.size) text_printf(&types, ", ");
    append_type(&types, result);
  }
  bool hides = strstr(g->body.data, "%unknown");
  text_printf(text, "func.func @fuzzed(%s%s) -> (%s) {\n", g->arguments.data,
              hides ? ", %unknown: index" : "", types.data);
  text_printf(text, "  %%c0 = arith.constant 0 : index\n%s  return %s : %s\n}\n", g->body.data,
              names.data, types.data);
  text_free(&names);
  text_free(&types);
}

static void append_stepwise_program(text_t *text, uint64_t seed) {
  enum { MOST_STEPS = 7, TERMS_PER_STEP = 60 };
  static const struct {
    void (*step)(generator_t *, term_t *);
    fuzz_form_t form;
  } families[] = {{NULL, TENSOR},
                  {step_on_scalars, SCALAR},
                  {step_on_vectors, VECTOR},
                  {step_on_tensors, TENSOR},
                  {step_in_tosa, TENSOR}};
  generator_t *g = NEW(generator_t);
  g->random = random_split((random_t){seed}, 1);
  int family = draw(g, 0, (int)COUNT_OF(families) - 1);
  fuzz_form_t form = families[family].form;
  element_t element = draw_element(g);
  if (families[family].step == step_in_tosa)
    element = DRAW_FROM(g, element_t, F32, F32, F16, I8, I8, I16, I32);
  term_t *x = fuzz_new_argument(
      g, shaped(form, element, draw_shape(g, form == SCALAR ? 0 : draw(g, 1, 3))));
  const term_t *first = x;
  for (int left = draw(g, 1, MOST_STEPS); families[family].step && (left > 0 || x == first);
       left--) {
    if (g->term_count > MOST_TERMS - 2 * TERMS_PER_STEP) break;
    int before = g->term_count;
    families[family].step(g, x);
    term_t *last = &g->terms[g->term_count - 1];
    if (g->term_count > before && last->form == form && (x == first || !chance(g, 6))) x = last;
    if (g->term_count > before && x == first && left <= 1) break;
  }
  if (families[family].step)
    append_function(g, text);
  else
    text_append_linalg_program(text, seed);
  text_free(&g->arguments);
  text_free(&g->body);
  free(g);
}

void text_append_random_program(text_t *text, uint64_t seed) {
  enum { FAMILIES = 6 };
  random_t random = random_split((random_t){seed}, 3);
  if (random_between(&random, 1, FAMILIES) == 1)
    text_append_flow_program(text, seed);
  else
    append_stepwise_program(text, seed);
}
