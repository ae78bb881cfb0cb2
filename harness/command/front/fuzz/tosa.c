/* Steps in TOSA, on the types that its specification has for each operator. */
#include "command/front/fuzz/generator.h"

static term_t tensor_like(const term_t *x, list_t shape) {
  return shaped(TENSOR, x->element, shape);
}

static term_t *constant_of(generator_t *g, element_t element, int value) {
  return fuzz_define(g, shaped(TENSOR, element, LIST_OF(1)),
                     "\"tosa.const\"() {values = dense<$d$s> : $r} : () -> $r", value,
                     is_float(element) ? ".0" : "");
}

/* Only 8-bit integers may have one that is not 0. */
static term_t *zero_point(generator_t *g, element_t element) {
  return constant_of(g, element, element == I8 ? DRAW_FROM(g, int, 0, 0, 5, -3, 127, -128) : 0);
}

static term_t *tosa_operand(generator_t *g, term_t like) {
  if (chance(g, 2)) return operand_like(g, like);
  term_t *constant = fuzz_begin_op(g, like);
  fuzz_emit(g, "\"tosa.const\"() {values = ");
  fuzz_emit_dense(g, like);
  fuzz_emit(g, "} : () -> $r\n");
  return constant;
}

/* Names it %shapeID_NUMBER, where ID is that of the next term. */
static void emit_shape(generator_t *g, int number, list_t values) {
  fuzz_emit(g,
            "  %shape$d_$d = tosa.const_shape {values = dense<[$l]> : tensor<$dxindex>} : () -> "
            "!tosa.shape<$d>\n",
            g->term_count, number, values, values.count, values.count);
}

static term_t *reshape_to(generator_t *g, term_t *x, list_t shape) {
  emit_shape(g, 0, shape);
  return fuzz_define(g, tensor_like(x, shape),
                     "tosa.reshape $v, %shape$d_0 : ($t, !tosa.shape<$d>) -> $r", x, g->term_count,
                     x, shape.count);
}

static list_t factors_of(generator_t *g, int count, int rank) {
  list_t shape = {0};
  while (shape.count < rank - 1) {
    int size = shape.count ? draw(g, 1, 5) : draw(g, 1, 2);
    while (count % size) size--;
    list_append(&shape, size);
    count /= size;
  }
  list_append(&shape, count);
  return shape;
}

static term_t *with_rank(generator_t *g, term_t *x, int rank) {
  return x->shape.count == rank ? x : reshape_to(g, x, factors_of(g, list_product(x->shape), rank));
}

static const char *nan_mode(generator_t *g, const term_t *x) {
  return is_float(x->element) ? DRAW_WORD(g, "PROPAGATE", "IGNORE") : "PROPAGATE";
}

static term_t *cast_to(generator_t *g, term_t *x, element_t to) {
  return fuzz_define(g, retyped(x, to), "tosa.cast $v : ($t) -> $r", x, x);
}

/* ---- Elementwise ---- */

static term_t *broadcast_partner(generator_t *g, const term_t *x) {
  term_t like = *x;
  for (int d = 0; d < like.shape.count; d++)
    if (chance(g, 4)) like.shape.at[d] = 1;
  return tosa_operand(g, like);
}

static void binary(generator_t *g, term_t *x) {
  if (!is_float(x->element) && x->element != I32) x = cast_to(g, x, I32);
  term_t *y = broadcast_partner(g, x);
  term_t like = *x;
  if (chance(g, 4)) x = tosa_operand(g, like);
  const char *op =
      DRAW_WORD(g, "add", "sub", "maximum", "minimum", "equal", "greater", "greater_equal");
  if (starts_with(op, "m")) {
    fuzz_define(g, like, "tosa.$s $v, $v {nan_mode = $s} : ($t, $t) -> $r", op, x, y,
                nan_mode(g, x), x, y);
  } else if (strlen(op) == strlen("add")) {
    fuzz_define(g, like, "tosa.$s $v, $v : ($t, $t) -> $r", op, x, y, x, y);
  } else {
    term_t *holds =
        fuzz_define(g, retyped(x, I1), "tosa.$s $v, $v : ($t, $t) -> $r", op, x, y, x, y);
    fuzz_define(g, like, "tosa.select $v, $v, $v : ($t, $t, $t) -> $r", holds, x, y, holds, x, y);
  }
}

static void multiply(generator_t *g, term_t *x) {
  term_t *y = broadcast_partner(g, x);
  term_t *shift = constant_of(g, I8, x->element == I32 && chance(g, 2) ? draw(g, 1, 40) : 0);
  fuzz_define(g, retyped(x, is_float(x->element) ? x->element : I32),
              "tosa.mul $v, $v, $v : ($t, $t, $t) -> $r", x, y, shift, x, y, shift);
}

static void bitwise(generator_t *g, term_t *x) {
  if (is_float(x->element)) return;
  term_t *y = broadcast_partner(g, x);
  const char *op = DRAW_WORD(g, "bitwise_and", "bitwise_or", "bitwise_xor"), *rounding = "";
  if (chance(g, 2)) {
    term_t *most = fuzz_whole_number(g, *y, element_bits(x->element) - 1);
    y = fuzz_define(g, *y, "tosa.bitwise_and $v, $v : ($r, $r) -> $r", y, most);
    op = DRAW_WORD(g, "logical_left_shift", "logical_right_shift", "arithmetic_right_shift");
    if (starts_with(op, "arithmetic"))
      rounding = DRAW_WORD(g, " {round = true}", " {round = false}");
  } else if (x->element == I32 && chance(g, 2)) {
    y = fuzz_whole_number(g, *y, DRAW_FROM(g, int, 1, 2, -2, 7));
    op = "intdiv";
  }
  fuzz_define(g, *x, "tosa.$s $v, $v$s : ($t, $t) -> $r", op, x, y, rounding, x, y);
}

static void unary(generator_t *g, term_t *x) {
  if (chance(g, 3)) {
    term_t *from = zero_point(g, x->element);
    term_t *to = zero_point(g, x->element);
    fuzz_define(g, *x, "tosa.negate $v, $v, $v : ($r, $t, $t) -> $r", x, from, to, from, to);
    return;
  }
  const char *op = x->element == I32 ? DRAW_WORD(g, "abs", "clz", "bitwise_not") : "bitwise_not";
  if (is_float(x->element))
    op = DRAW_WORD(g, "abs", "ceil", "floor", "exp", "log", "reciprocal", "rsqrt", "sigmoid",
                   "tanh", "erf", "sin");
  fuzz_define(g, *x, "tosa.$s $v : ($r) -> $r", op, x);
}

static void clamp(generator_t *g, term_t *x) {
  int low = DRAW_FROM(g, int, -128, -2, 0, 1);
  int high = DRAW_FROM(g, int, 1, 6, 127);
  const char *point = is_float(x->element) ? ".0" : "";
  fuzz_define(
      g, *x, "tosa.clamp $v {min_val = $d$s : $e, max_val = $d$s : $e, nan_mode = $s} : ($r) -> $r",
      x, low, point, x, high, point, x, nan_mode(g, x));
}

static void cast(generator_t *g, term_t *x) {
  if (chance(g, 4)) x = tosa_operand(g, retyped(x, DRAW_FROM(g, element_t, I1, I8, I32, F32)));
  if (!is_float(x->element) && x->element != I1 && chance(g, 6)) x = cast_to(g, x, I1);
  cast_to(g, x, DRAW_FROM(g, element_t, I8, I16, I32, F16, F32));
}

static void rescale(generator_t *g, term_t *x) {
  if (is_float(x->element)) return;
  element_t to = DRAW_FROM(g, element_t, I8, I16, I32);
  term_t *multiplier = constant_of(g, I32, DRAW_FROM(g, int, 1 << 30, 1518500250, 2147483647));
  term_t *shift = constant_of(g, I8, draw(g, 31, 40));
  term_t *from = zero_point(g, x->element);
  term_t *onto = zero_point(g, to);
  fuzz_define(
      g, retyped(x, to),
      "tosa.rescale $v, $v, $v, $v, $v {scale32 = true, rounding_mode = $s, per_channel = false, "
      "input_unsigned = false, output_unsigned = false} : ($t, $t, $t, $t, $t) -> $r",
      x, multiplier, shift, from, onto, DRAW_WORD(g, "SINGLE_ROUND", "DOUBLE_ROUND"), x, multiplier,
      shift, from, onto);
}

static void table(generator_t *g, term_t *x) {
  if (x->element != I8 && x->element != I16) return;
  term_t *entries = fuzz_new_argument(g, tensor_like(x, LIST_OF(x->element == I8 ? 256 : 513)));
  fuzz_define(g, retyped(x, x->element == I8 ? I8 : I32), "tosa.table $v, $v : ($t, $t) -> $r", x,
              entries, x, entries);
}

/* ---- Layout ---- */

static void reshape(generator_t *g, term_t *x) {
  reshape_to(g, x, factors_of(g, list_product(x->shape), draw(g, 1, 4)));
}

static void reorder(generator_t *g, term_t *x) {
  list_t order = draw_permutation(g, x->shape.count), shape = {0};
  for (int d = 0; d < order.count; d++) list_append(&shape, x->shape.at[order.at[d]]);
  if (chance(g, 3))
    fuzz_define(g, *x, "tosa.reverse $v {axis = $d : i32} : ($r) -> $r", x, order.at[0]);
  else
    fuzz_define(g, tensor_like(x, shape), "tosa.transpose $v {perms = array<i32: $l>} : ($t) -> $r",
                x, order, x);
}

static void slice(generator_t *g, term_t *x) {
  list_t start = {0}, shape = {0};
  for (int d = 0; d < x->shape.count; d++) {
    list_append(&start, chance(g, 2) ? 0 : draw(g, 0, x->shape.at[d] - 1));
    list_append(&shape, draw(g, 1, x->shape.at[d] - start.at[d]));
  }
  emit_shape(g, 0, start);
  emit_shape(g, 1, shape);
  fuzz_define(
      g, tensor_like(x, shape),
      "tosa.slice $v, %shape$d_0, %shape$d_1 : ($t, !tosa.shape<$d>, !tosa.shape<$d>) -> $r", x,
      g->term_count, g->term_count, x, shape.count, shape.count);
}

static void enlarge(generator_t *g, term_t *x) {
  if (list_product(x->shape) > MOST_LANES / 4) return;
  int axis = draw(g, 0, x->shape.count - 1);
  int way = draw(g, 0, 2);
  list_t shape = x->shape, amounts = {0};
  if (way == 0) {
    term_t *y = tosa_operand(g, *x);
    shape.at[axis] *= 2;
    fuzz_define(g, tensor_like(x, shape), "tosa.concat $v, $v {axis = $d : i32} : ($t, $t) -> $r",
                x, y, axis, x, y);
  } else if (way == 1) {
    for (int d = 0; d < shape.count; d++) list_append(&amounts, d == axis ? draw(g, 1, 3) : 1);
    shape.at[axis] *= amounts.at[axis];
    emit_shape(g, 0, amounts);
    fuzz_define(g, tensor_like(x, shape), "tosa.tile $v, %shape$d_0 : ($t, !tosa.shape<$d>) -> $r",
                x, g->term_count, x, shape.count);
  } else {
    term_t *filler = constant_of(g, x->element, draw(g, -1, 1));
    for (int side = 0; side < 2 * shape.count; side++) {
      list_append(&amounts, chance(g, 3));
      shape.at[side / 2] += amounts.at[side];
    }
    emit_shape(g, 0, amounts);
    fuzz_define(g, tensor_like(x, shape),
                "tosa.pad $v, %shape$d_0, $v : ($t, !tosa.shape<$d>, $t) -> $r", x, g->term_count,
                filler, x, amounts.count, filler);
  }
}

/* ---- Many to one ---- */

static void reduce(generator_t *g, term_t *x) {
  int axis = draw(g, 0, x->shape.count - 1);
  list_t shape = x->shape, without = {0};
  shape.at[axis] = 1;
  for (int d = 0; d < shape.count; d++)
    if (d != axis) list_append(&without, shape.at[d]);
  if (chance(g, 4) && without.count)
    fuzz_define(g, shaped(TENSOR, I32, without),
                "tosa.argmax $v {axis = $d : i32, nan_mode = $s} : ($t) -> $r", x, axis,
                nan_mode(g, x), x);
  else if (chance(g, 2))
    fuzz_define(g, tensor_like(x, shape),
                "tosa.reduce_$s $v {axis = $d : i32, nan_mode = $s} : ($t) -> $r",
                DRAW_WORD(g, "max", "min"), x, axis, nan_mode(g, x), x);
  else
    fuzz_define(g, tensor_like(x, shape), "tosa.reduce_$s $v {axis = $d : i32} : ($t) -> $r",
                is_float(x->element) && chance(g, 3) ? "product" : "sum", x, axis, x);
}

static bool has_products(const term_t *x) { return x->element == I8 || x->element == F32; }
static element_t sum_of(const term_t *x) { return is_float(x->element) ? F32 : I32; }

static void matmul(generator_t *g, term_t *x) {
  if (!has_products(x)) return;
  x = with_rank(g, x, 3);
  int columns = draw(g, 1, 4);
  term_t *y = tosa_operand(g, tensor_like(x, LIST_OF(x->shape.at[0], x->shape.at[2], columns)));
  term_t *a = zero_point(g, x->element);
  term_t *b = zero_point(g, x->element);
  fuzz_define(g, shaped(TENSOR, sum_of(x), LIST_OF(x->shape.at[0], x->shape.at[1], columns)),
              "tosa.matmul $v, $v, $v, $v : ($t, $t, $t, $t) -> $r", x, y, a, b, x, y, a, b);
}

typedef struct {
  list_t kernel, stride, dilation, pad, shape;
} window_t;

/* The strides divide the padded size evenly, and no window lies wholly in the padding. */
static window_t draw_window(generator_t *g, const term_t *x, bool dilates) {
  window_t w = {.shape = x->shape};
  for (int d = 1; d <= 2; d++) {
    int kernel = draw(g, 1, 3);
    int dilation = dilates ? draw(g, 1, 2) : 1;
    int stride = draw(g, 1, 2);
    int most = dilates ? 2 : kernel - 1;
    int before = draw(g, 0, most);
    int after = draw(g, 0, most);
    int room = x->shape.at[d] + before + after - 1;
    while ((kernel - 1) * dilation > room) kernel--;
    room -= (kernel - 1) * dilation;
    if (room % stride) stride = 1;
    list_append(&w.kernel, kernel);
    list_append(&w.stride, stride);
    list_append(&w.dilation, dilation);
    list_append(&w.pad, before);
    list_append(&w.pad, after);
    w.shape.at[d] = room / stride + 1;
  }
  return w;
}

static void convolve(generator_t *g, term_t *x) {
  if (!has_products(x) || list_product(x->shape) > MOST_LANES / 3) return;
  x = with_rank(g, x, 4);
  window_t w = draw_window(g, x, true);
  const char *op = DRAW_WORD(g, "conv2d", "depthwise_conv2d", "transpose_conv2d");
  int channels = x->shape.at[3], outputs = draw(g, 1, 2);
  list_t weights = LIST_OF(outputs, w.kernel.at[0], w.kernel.at[1], channels);
  if (op[0] == 'd') weights = LIST_OF(w.kernel.at[0], w.kernel.at[1], channels, outputs);
  w.shape.at[3] = op[0] == 'd' ? channels * outputs : outputs;
  for (int d = 0; op[0] == 't' && d < 2; d++)
    w.shape.at[1 + d] = (x->shape.at[1 + d] - 1) * w.stride.at[d] + w.pad.at[d + d] +
                        w.pad.at[d + d + 1] + w.kernel.at[d];
  term_t *y = tosa_operand(g, tensor_like(x, weights));
  term_t *bias =
      tosa_operand(g, shaped(TENSOR, sum_of(x), LIST_OF(chance(g, 4) ? 1 : w.shape.at[3])));
  term_t *a = zero_point(g, x->element);
  term_t *b = zero_point(g, x->element);
  fuzz_begin_op(g, shaped(TENSOR, sum_of(x), w.shape));
  fuzz_emit(g, "tosa.$s $v, $v, $v, $v, $v {acc_type = $e, stride = array<i64: $l>, ", op, x, y,
            bias, a, b, bias, w.stride);
  fuzz_emit(g,
            op[0] == 't' ? "out_pad = array<i64: $l>"
                         : "pad = array<i64: $l>, dilation = array<i64: $l>",
            w.pad, w.dilation);
  fuzz_emit(g, "} : ($t, $t, $t, $t, $t) -> $r\n", x, y, bias, a, b);
}

static void pool(generator_t *g, term_t *x) {
  if (x->element == I32 || list_product(x->shape) > MOST_LANES) return;
  x = with_rank(g, x, 4);
  window_t w = draw_window(g, x, false);
  term_t *a = zero_point(g, x->element);
  term_t *b = zero_point(g, x->element);
  term_t sum = scalar_of(sum_of(x));
  bool averages = chance(g, 2);
  a->is_used = b->is_used = true;
  fuzz_begin_op(g, tensor_like(x, w.shape));
  if (averages)
    fuzz_emit(g, "tosa.avg_pool2d $v, $v, $v {acc_type = $e, ", x, a, b, &sum);
  else
    fuzz_emit(g, "tosa.max_pool2d $v {nan_mode = $s, ", x, nan_mode(g, x));
  fuzz_emit(g,
            "kernel = array<i64: $l>, stride = array<i64: $l>, pad = array<i64: $l>} : ", w.kernel,
            w.stride, w.pad);
  fuzz_emit(g, averages ? "($t, $t, $t) -> $r\n" : "($t) -> $r\n", x, a, b);
}

static void resize(generator_t *g, term_t *x) {
  if (!has_products(x) || list_product(x->shape) > MOST_LANES / 8) return;
  x = with_rank(g, x, 4);
  list_t scale = {0}, offset = {0}, border = {0}, shape = x->shape;
  for (int d = 1; d <= 2; d++) {
    int up = draw(g, 2, 4);
    int down = draw(g, 1, 2);
    int start = draw(g, -1, 0);
    int span = (x->shape.at[d] - 1) * up - start;
    list_append(&scale, up);
    list_append(&scale, down);
    list_append(&offset, start);
    list_append(&border, span % down);
    shape.at[d] = (span + span % down) / down + 1;
  }
  bool blends = chance(g, 2);
  int id = g->term_count;
  emit_shape(g, 0, scale);
  emit_shape(g, 1, offset);
  emit_shape(g, 2, border);
  fuzz_define(
      g, shaped(TENSOR, blends ? sum_of(x) : x->element, shape),
      "tosa.resize $v, %shape$d_0, %shape$d_1, %shape$d_2 {mode = $s} : ($t, !tosa.shape<4>, "
      "!tosa.shape<2>, !tosa.shape<2>) -> $r",
      x, id, id, id, blends ? "BILINEAR" : "NEAREST_NEIGHBOR", x);
}

void step_in_tosa(generator_t *g, term_t *x) {
  typedef void (*step_t)(generator_t *, term_t *);
  DRAW_FROM(g, step_t, binary, binary, multiply, bitwise, unary, unary, clamp, cast, cast, rescale,
            table, reshape, reorder, slice, enlarge, reduce, reduce, matmul, convolve, convolve,
            pool, resize)(g, x);
}
