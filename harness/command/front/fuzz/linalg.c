/* Random programs in linalg, large enough to be tiled, that are defined for every input: no
 * division by zero, no shift past the width. Shapes are lists of axes, and an axis is static or
 * dynamic for the whole program. */
#include "command/front/fuzz/linalg.h"
#include "calls/random.h"
#include "support/memory.h"

#include <stdio.h>

enum { MOST_RANK = 4, MOST_AXES = 64, MOST_VALUES = 96, MOST_ELEMENTS = 30000, NAME_BYTES = 96 };

typedef enum { I1, I8, I16, I32, I64, F16, BF16, F32, F64, C32, ELEMENTS } element_t;
static const char *const element_names[] = {"i1",  "i8",   "i16", "i32", "i64",
                                            "f16", "bf16", "f32", "f64", "complex<f32>"};

typedef struct {
  int size; /* a typical one, if it is dynamic */
  bool dynamic;
  bool derived; /* from another by a slice or a pad, so that no argument can have it */
  bool defined; /* %dN holds it */
} axis_t;

typedef struct {
  int rank, axes[MOST_RANK];
} shape_t;

typedef struct {
  int id;
  element_t element;
  shape_t shape;
  bool used;
  char type[NAME_BYTES];
} value_t;

typedef struct {
  random_t random;
  text_t arguments, body;
  axis_t axes[MOST_AXES];
  value_t values[MOST_VALUES];
  int axis_count, value_count, next_id;
} program_t;

static int pick(program_t *p, int count) { return (int)random_between(&p->random, 0, count - 1); }
static bool one_in(program_t *p, int n) { return !pick(p, n); }
#define PICK(p, ...)                                                                               \
  ((const char *[]){__VA_ARGS__})[pick(p, (int)COUNT_OF(((const char *[]){__VA_ARGS__})))]
#define EMIT(p, ...) text_printf(&(p)->body, __VA_ARGS__)

static bool is_float(element_t element) { return element >= F16 && element <= F64; }

static element_t pick_element(program_t *p) {
  return one_in(p, 3) ? F32 : (element_t)pick(p, ELEMENTS);
}

static int add_axis(program_t *p, axis_t axis) {
  p->axes[p->axis_count] = axis;

  return p->axis_count++;
}

static int volume(const program_t *p, shape_t shape) {
  int count = 1;
  for (int d = 0; d < shape.rank; d++) count *= (int)max_i64(p->axes[shape.axes[d]].size, 1);
  return count;
}

/* One that keeps an array of `others` elements small. */
static int fresh_axis(program_t *p, int others) {
  static const int sizes[] = {1,  2,  3,  4,  5,  7,   8,   13,  16,  24,
                              31, 32, 33, 64, 67, 128, 130, 257, 1030};
  enum { DYNAMIC_SIZE = 48 };
  bool dynamic = others * DYNAMIC_SIZE <= MOST_ELEMENTS && one_in(p, 3);
  int size = dynamic ? DYNAMIC_SIZE : sizes[pick(p, (int)COUNT_OF(sizes))];
  while (size > 1 && others * size > MOST_ELEMENTS) size /= 3;
  return add_axis(p, (axis_t){(int)max_i64(size, 1), dynamic, false, !dynamic});
}

static value_t name_value(program_t *p, element_t element, shape_t shape) {
  value_t value = {.id = p->next_id++, .element = element, .shape = shape};
  text_t type = {0};
  text_printf(&type, "tensor<");
  for (int d = 0; d < shape.rank; d++)
    text_printf(&type, p->axes[shape.axes[d]].dynamic ? "?x" : "%dx", p->axes[shape.axes[d]].size);
  snprintf(value.type, sizeof value.type, "%s%s>", type.data, element_names[element]);
  text_free(&type);
  return value;
}

static value_t *keep(program_t *p, value_t value) {
  p->values[p->value_count] = value;
  return &p->values[p->value_count++];
}

static value_t *add_argument(program_t *p, element_t element, shape_t shape) {
  value_t value = name_value(p, element, shape);
  text_printf(&p->arguments, "%s%%v%d: %s", p->arguments.size ? ", " : "", value.id, value.type);
  for (int d = 0; d < shape.rank; d++) {
    int axis = shape.axes[d];
    if (p->axes[axis].defined) continue;
    p->axes[axis].defined = true;
    EMIT(p, "  %%d%d = tensor.dim %%v%d, %%c%d : %s\n", axis, value.id, d, value.type);
  }
  value.used = true;
  return keep(p, value);
}

static value_t make_empty(program_t *p, element_t element, shape_t shape) {
  value_t value = name_value(p, element, shape);
  EMIT(p, "  %%v%d = tensor.empty(", value.id);
  for (int d = 0, count = 0; d < shape.rank; d++)
    if (p->axes[shape.axes[d]].dynamic) EMIT(p, "%s%%d%d", count++ ? ", " : "", shape.axes[d]);
  EMIT(p, ") : %s\n", value.type);
  return value;
}

static int make_scalar(program_t *p, element_t element, int number) {
  int id = p->next_id++;
  if (element == C32)
    EMIT(p, "  %%v%d = complex.constant [%d.0 : f32, 0.0 : f32] : complex<f32>\n", id, number);
  else
    EMIT(p, "  %%v%d = arith.constant %d%s : %s\n", id, element == I1 ? number & 1 : number,
         is_float(element) ? ".0" : "", element_names[element]);
  return id;
}

static value_t make_filled(program_t *p, element_t element, shape_t shape, int number) {
  int scalar = make_scalar(p, element, number);
  value_t empty = make_empty(p, element, shape);
  value_t value = name_value(p, element, shape);
  EMIT(p, "  %%v%d = linalg.fill ins(%%v%d : %s) outs(%%v%d : %s) -> %s\n", value.id, scalar,
       element_names[element], empty.id, empty.type, value.type);
  return value;
}

static int position_of(shape_t shape, int axis) {
  for (int d = 0; d < shape.rank; d++)
    if (shape.axes[d] == axis) return d;
  return -1;
}

static shape_t shuffled(program_t *p, shape_t shape) {
  for (int d = shape.rank - 1; d > 0; d--) {
    int other = pick(p, d + 1), axis = shape.axes[d];
    shape.axes[d] = shape.axes[other];
    shape.axes[other] = axis;
  }
  return shape;
}

/* A generic over `loops`. `body` takes %x, %y and %out to %r. Operands find their loops by axis. */
static void add_generic(program_t *p, shape_t loops, const value_t *x, const value_t *y,
                        const value_t *out, const char *body) {
  const value_t *operands[] = {x, y, out};
  value_t result = name_value(p, out->element, out->shape);
  EMIT(p, "  %%v%d = linalg.generic {indexing_maps = [", result.id);
  for (int i = 0; i < 3; i++) {
    if (!operands[i]) continue;
    EMIT(p, "%saffine_map<(", i ? ", " : "");
    for (int d = 0; d < loops.rank; d++) EMIT(p, "%sd%d", d ? ", " : "", d);
    EMIT(p, ") -> (");
    for (int d = 0; d < operands[i]->shape.rank; d++)
      EMIT(p, "%sd%d", d ? ", " : "", position_of(loops, operands[i]->shape.axes[d]));
    EMIT(p, ")>");
  }
  EMIT(p, "], iterator_types = [");
  for (int d = 0; d < loops.rank; d++)
    EMIT(p, "%s\"%s\"", d ? ", " : "",
         position_of(out->shape, loops.axes[d]) < 0 ? "reduction" : "parallel");
  EMIT(p, "]}\n      ins(%%v%d", x->id);
  if (y) EMIT(p, ", %%v%d", y->id);
  EMIT(p, " : %s%s%s) outs(%%v%d : %s) {\n  ^bb0(%%x: %s, ", x->type, y ? ", " : "",
       y ? y->type : "", out->id, out->type, element_names[x->element]);
  if (y) EMIT(p, "%%y: %s, ", element_names[y->element]);
  EMIT(p, "%%out: %s):\n", element_names[out->element]);
  text_expand(&p->body, body,
              (binding_t[]){{"T", element_names[x->element]}, {"R", element_names[out->element]}},
              2);
  EMIT(p, "    linalg.yield %%r : %s\n  } -> %s\n", element_names[out->element], result.type);
  keep(p, result);
}

static void add_map(program_t *p, const value_t *x, const value_t *y, element_t element,
                    text_t *body) {
  value_t out = make_empty(p, element, x->shape);
  add_generic(p, x->shape, x, y, &out, body->data);
  text_free(body);
}

static void add_unary(program_t *p, const value_t *x) {
  text_t body = {0};
  if (x->element == C32)
    text_printf(&body, "    %%r = complex.%s %%x : ${T}\n", PICK(p, "neg", "conj"));
  else if (!is_float(x->element))
    text_printf(&body, "    %%r = math.%s %%x : ${T}\n", PICK(p, "absi", "ctpop", "ctlz", "cttz"));
  else if (one_in(p, 4))
    text_printf(&body, "    %%a = math.absf %%x : ${T}\n    %%r = math.%s %%a : ${T}\n",
                PICK(p, "sqrt", "log1p"));
  else
    text_printf(&body, "    %%r = %s %%x : ${T}\n",
                PICK(p, "arith.negf", "math.absf", "math.tanh", "math.sin", "math.erf", "math.exp",
                     "math.floor", "math.roundeven"));
  add_map(p, x, NULL, x->element, &body);
}

static bool fits_within(const value_t *inner, const value_t *outer) {
  bool fits = inner->element == outer->element;
  for (int d = 0; d < inner->shape.rank; d++)
    fits &= position_of(outer->shape, inner->shape.axes[d]) >= 0;
  return fits;
}

/* An earlier value or a new argument that broadcasts to `x`, perhaps transposed. */
static const value_t *pick_partner(program_t *p, const value_t *x) {
  for (int tries = 0; tries < 3; tries++) {
    value_t *other = &p->values[pick(p, p->value_count)];
    if (other == x || !fits_within(other, x)) continue;
    other->used = true;
    return other;
  }
  shape_t shape = {0};
  bool whole = one_in(p, 2);
  for (int d = 0; d < x->shape.rank; d++)
    if (!p->axes[x->shape.axes[d]].derived && (whole || one_in(p, 2)))
      shape.axes[shape.rank++] = x->shape.axes[d];
  return add_argument(p, x->element, one_in(p, 5) ? shuffled(p, shape) : shape);
}

static void append_binary(program_t *p, element_t element, text_t *body) {
  static const char plain[] = "    %%r = %s %%x, %%y : ${T}\n";
  bool floats = is_float(element);
  if (element == C32)
    text_printf(body, plain, PICK(p, "complex.add", "complex.sub", "complex.mul"));
  else if (one_in(p, 6))
    text_printf(
        body,
        "    %%c = arith.cmp%s, %%x, %%y : ${T}\n    %%r = arith.select %%c, %%x, %%y : ${T}\n",
        floats ? PICK(p, "f olt", "f uge", "f oeq") : PICK(p, "i slt", "i ugt", "i ne"));
  else if (floats)
    text_printf(body, plain,
                PICK(p, "arith.addf", "arith.addf", "arith.subf", "arith.mulf", "arith.mulf",
                     "arith.divf", "arith.maximumf", "arith.minimumf", "arith.maxnumf"));
  else if (element != I1 && one_in(p, 4))
    text_printf(
        body,
        "    %%six = arith.constant 6 : ${T}\n    %%one = arith.constant 1 : ${T}\n"
        "    %%even = arith.andi %%y, %%six : ${T}\n    %%odd = arith.ori %%even, %%one : ${T}\n"
        "    %%r = arith.%s %%x, %%odd : ${T}\n",
        PICK(p, "divsi", "divui", "remsi", "remui", "shli", "shrsi", "shrui"));
  else
    text_printf(body, plain,
                PICK(p, "arith.addi", "arith.subi", "arith.muli", "arith.xori", "arith.andi",
                     "arith.maxsi", "arith.minui"));
}

static void add_binary(program_t *p, const value_t *x) {
  const value_t *y = pick_partner(p, x);
  text_t body = {0};
  append_binary(p, x->element, &body);
  add_map(p, x, y, x->element, &body);
}

static const char *pick_cast(program_t *p, element_t from, element_t to) {
  if (is_float(from)) return to > from ? "extf" : "truncf";
  if (is_float(to)) return PICK(p, "sitofp", "sitofp", "uitofp");
  return to > from ? PICK(p, "extsi", "extui") : "trunci";
}

static void add_cast(program_t *p, const value_t *x) {
  element_t from = x->element, to = pick_element(p);
  /* A float that does not fit an integer is poison, so floats only go through a comparison. */
  if (from == C32) to = F32;
  if (is_float(from) && !is_float(to)) to = one_in(p, 3) ? I1 : F32;
  if (to == C32 || to == from || (from + to == F16 + BF16 && is_float(from) && is_float(to)))
    to = from == F32 ? F16 : F32;
  text_t body = {0};
  if (from == C32)
    text_printf(&body, "    %%r = complex.%s %%x : ${T}\n", PICK(p, "re", "im"));
  else if (is_float(from) && to == I1)
    text_printf(&body,
                "    %%z = arith.constant 0.5 : ${T}\n    %%r = arith.cmpf ogt, %%x, %%z : ${T}\n");
  else
    text_printf(&body, "    %%r = arith.%s %%x : ${T} to ${R}\n", pick_cast(p, from, to));
  add_map(p, x, NULL, to, &body);
}

static const char *pick_combiner(program_t *p, element_t element) {
  if (element == C32) return "complex.add";
  if (is_float(element))
    return PICK(p, "arith.addf", "arith.addf", "arith.maximumf", "arith.minnumf");
  return PICK(p, "arith.addi", "arith.muli", "arith.xori", "arith.maxsi", "arith.minui");
}

static void add_reduction(program_t *p, const value_t *x) {
  shape_t kept = {0};
  for (int d = 0, surely = pick(p, x->shape.rank); d < x->shape.rank; d++)
    if (d != surely && !one_in(p, 4)) kept.axes[kept.rank++] = x->shape.axes[d];
  text_t body = {0};
  text_printf(&body, "    %%r = %s %%out, %%x : ${T}\n", pick_combiner(p, x->element));
  value_t out = make_filled(p, x->element, kept, pick(p, 3));
  add_generic(p, x->shape, x, NULL, &out, body.data);
  text_free(&body);
}

static void add_contraction(program_t *p, const value_t *x) {
  int summed = x->shape.axes[pick(p, x->shape.rank)];
  if (p->axes[summed].derived || x->shape.rank == MOST_RANK || x->element == C32) return;
  int size = (int)max_i64(p->axes[summed].size, 1);
  int column = fresh_axis(p, (int)max_i64(volume(p, x->shape) / min_i64(size, 64), size));
  shape_t loops = x->shape, right = {2, {summed, column}}, result = {0};
  for (int d = 0; d < x->shape.rank; d++) {
    int axis = x->shape.axes[d];
    if (axis != summed) result.axes[result.rank++] = axis;
    if (axis != summed && x->shape.rank == 3 && right.rank == 2 && !p->axes[axis].derived &&
        one_in(p, 2))
      right = (shape_t){3, {axis, summed, column}};
  }
  loops.axes[loops.rank++] = result.axes[result.rank++] = column;
  element_t sum = x->element;
  if (sum == I8) sum = I32;
  if (sum == F16 || sum == BF16) sum = F32;
  const value_t *y = add_argument(p, x->element, one_in(p, 3) ? shuffled(p, right) : right);
  const char *kind = is_float(sum) ? "f" : "i";
  const char *widen = is_float(sum) ? "extf" : "extsi";
  text_t body = {0};
  if (sum != x->element)
    text_printf(&body,
                "    %%a = arith.%s %%x : ${T} to ${R}\n    %%b = arith.%s %%y : ${T} to ${R}\n",
                widen, widen);
  text_printf(&body, "    %%m = arith.mul%s %s : ${R}\n    %%r = arith.add%s %%out, %%m : ${R}\n",
              kind, sum != x->element ? "%a, %b" : "%x, %y", kind);
  value_t out = make_filled(p, sum, result, one_in(p, 4));
  add_generic(p, loops, x, y, &out, body.data);
  text_free(&body);
}

static void add_transpose(program_t *p, const value_t *x) {
  value_t out = make_empty(p, x->element, shuffled(p, x->shape));
  const value_t *result = keep(p, name_value(p, x->element, out.shape));
  EMIT(p, "  %%v%d = linalg.transpose ins(%%v%d : %s) outs(%%v%d : %s) permutation = [", result->id,
       x->id, x->type, out.id, out.type);
  for (int d = 0; d < out.shape.rank; d++)
    EMIT(p, "%s%d", d ? ", " : "", position_of(x->shape, out.shape.axes[d]));
  EMIT(p, "]\n");
}

static void add_broadcast(program_t *p, const value_t *x) {
  if (x->shape.rank == MOST_RANK) return;
  int position = pick(p, x->shape.rank + 1);
  int axis = fresh_axis(p, volume(p, x->shape));
  if (p->axes[axis].dynamic) add_argument(p, F32, (shape_t){1, {axis}});
  shape_t shape = {0};
  for (int d = 0; d <= x->shape.rank; d++)
    shape.axes[shape.rank++] = d == position ? axis : x->shape.axes[d - (d > position)];
  value_t out = make_empty(p, x->element, shape);
  EMIT(p, "  %%v%d = linalg.broadcast ins(%%v%d : %s) outs(%%v%d : %s) dimensions = [%d]\n",
       keep(p, name_value(p, x->element, shape))->id, x->id, x->type, out.id, out.type, position);
}

/* A list with `number` at `position`, and `others` elsewhere. */
static void emit_list(program_t *p, int rank, int position, int number, int others) {
  for (int d = 0; d < rank; d++) EMIT(p, "%s%d", d ? ", " : "[", d == position ? number : others);
  EMIT(p, "] ");
}

static void add_slice(program_t *p, const value_t *x) {
  int position = pick(p, x->shape.rank);
  int stride = 1 + one_in(p, 3);
  shape_t shape = x->shape;
  axis_t whole = p->axes[shape.axes[position]];
  if (whole.size < 2) return;
  int offset = whole.dynamic ? 0 : pick(p, whole.size / 2 + 1);
  int room = (whole.size - offset + stride - 1) / stride;
  int size = whole.dynamic ? whole.size / 2 : room - pick(p, (room + 1) / 2);
  int axis = add_axis(p, (axis_t){size, whole.dynamic, whole.dynamic, true});
  if (whole.dynamic)
    EMIT(p, "  %%d%d = arith.divui %%d%d, %%c2 : index\n", axis, shape.axes[position]);
  shape.axes[position] = axis;
  const value_t *result = keep(p, name_value(p, x->element, shape));
  EMIT(p, "  %%v%d = tensor.extract_slice %%v%d", result->id, x->id);
  emit_list(p, shape.rank, position, offset, 0);
  for (int d = 0; d < shape.rank; d++) {
    const axis_t *part = &p->axes[shape.axes[d]];
    EMIT(p, part->dynamic ? "%s%%d%d" : "%s%d", d ? ", " : "[",
         part->dynamic ? shape.axes[d] : part->size);
  }
  EMIT(p, "] ");
  emit_list(p, shape.rank, position, stride, 1);
  EMIT(p, ": %s to %s\n", x->type, result->type);
}

static void add_pad(program_t *p, const value_t *x) {
  int position = pick(p, x->shape.rank);
  int low = pick(p, 3);
  int high = pick(p, 4);
  int filler = make_scalar(p, x->element, pick(p, 3));
  shape_t shape = x->shape;
  axis_t bare = p->axes[shape.axes[position]];
  int axis = add_axis(p, (axis_t){bare.size + low + high, bare.dynamic, bare.dynamic, true});
  if (bare.dynamic)
    EMIT(p, "  %%d%d = affine.apply affine_map<(n) -> (n + %d)>(%%d%d)\n", axis, low + high,
         shape.axes[position]);
  shape.axes[position] = axis;
  const value_t *result = keep(p, name_value(p, x->element, shape));
  EMIT(p, "  %%v%d = tensor.pad %%v%d low", result->id, x->id);
  emit_list(p, shape.rank, position, low, 0);
  EMIT(p, "high");
  emit_list(p, shape.rank, position, high, 0);
  for (int d = 0; d < shape.rank; d++) EMIT(p, "%s%%i%d: index", d ? ", " : "{\n  ^bb0(", d);
  EMIT(p, "):\n    tensor.yield %%v%d : %s\n  } : %s to %s\n", filler, element_names[x->element],
       x->type, result->type);
}

static void add_softmax(program_t *p, const value_t *x) {
  if (x->element != F32 && x->element != F64) return;
  value_t out = make_empty(p, x->element, x->shape);
  int dimension = pick(p, x->shape.rank);
  EMIT(p, "  %%v%d = linalg.softmax dimension(%d) ins(%%v%d : %s) outs(%%v%d : %s) -> %s\n",
       keep(p, name_value(p, x->element, x->shape))->id, dimension, x->id, x->type, out.id,
       out.type, out.type);
}

static void add_step(program_t *p) {
  enum { FOR_ANY_RANK = 6 };
  static void (*const steps[])(program_t *, const value_t *) = {
      add_unary,     add_binary,    add_binary,    add_binary,      add_cast,
      add_broadcast, add_reduction, add_reduction, add_contraction, add_contraction,
      add_slice,     add_pad,       add_transpose, add_softmax};
  int before = p->value_count;
  value_t *x = &p->values[one_in(p, 4) ? pick(p, before) : before - 1];
  steps[pick(p, x->shape.rank ? (int)COUNT_OF(steps) : FOR_ANY_RANK)](p, x);
  x->used |= p->value_count > before;
}

void text_append_linalg_program(text_t *text, uint64_t seed) {
  program_t *p = NEW(program_t);
  p->random = random_split((random_t){seed}, 0);
  for (int i = 0; i < MOST_RANK; i++) EMIT(p, "  %%c%d = arith.constant %d : index\n", i, i);
  shape_t shape = {0};
  for (int rank = 1 + pick(p, 2) + pick(p, 2); shape.rank < rank; shape.rank++)
    shape.axes[shape.rank] = fresh_axis(p, volume(p, shape));
  add_argument(p, pick_element(p), shuffled(p, shape));
  for (int left = 1 + pick(p, 7); left > 0 || p->value_count == 1; left--) add_step(p);

  text_t names = {0}, types = {0};
  for (const value_t *value = p->values; value < p->values + p->value_count; value++) {
    if (value->used && value < p->values + p->value_count - 1) continue;
    text_printf(&names, "%s%%v%d", names.size ? ", " : "", value->id);
    text_printf(&types, "%s%s", types.size ? ", " : "", value->type);
  }
  text_printf(text, "func.func @fuzzed(%s) -> (%s) {\n%s  return %s : %s\n}\n", p->arguments.data,
              types.data, p->body.data, names.data, types.data);
  text_free(&names);
  text_free(&types);
  text_free(&p->arguments);
  text_free(&p->body);
  free(p);
}
