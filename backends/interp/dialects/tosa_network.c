/* TOSA's operators that make an element from many: products, windows, reductions and resampling.
 * Images are laid out as [batch, space..., channel]. */
#include "interp/dialects/dialects.h"

#include <math.h>

enum { PLAIN, DEPTHWISE, TRANSPOSED }; /* convolutions */
enum { INPUT, WEIGHT, BIAS };

/* A sum of floats is rounded to its type at each term; one of integers is exact until the end. */
typedef struct {
  format_t format;
  number_t real; /* and the poison of either kind */
  signed_bits_t integer;
} sum_t;

static format_t accumulator_format(const step_t *s) {
  format_t format = *result_format(s);
  if (op_has_attr(s->node->op, "acc_type"))
    format_of_type(mlirTypeAttrGetValue(op_attr(s->node->op, "acc_type")), &format);
  return format;
}

/* An implementation may multiply a term by a zero, such as padding, or leave it out. That tells
 * only on an infinity or a NaN, so a witness does not vouch for what is made of those. */
static number_t open_unless_finite(const step_t *s, int operand, number_t x) {
  const format_t *format = operand_format(s, operand);
  if (!s->run->witness || !format->is_float || isfinite(number_to_double(format, x))) return x;
  return with_poison(x, step_poison(s, POISON_UNSPECIFIED));
}

static signed_bits_t zero_point(const step_t *s, int operand) {
  number_t x = array_read_nth(s, operand_array(s, operand), 0);
  return as_integer(operand_format(s, operand), step_require_defined(s, x, "is a zero point"));
}

/* Operands 0 and 1 are the factors, and the last two their zero points. */
static void add_product(const step_t *s, sum_t *sum, const int64_t *left, const int64_t *right) {
  number_t x[] = {operand_element(s, 0, left), operand_element(s, 1, right)};
  if (sum->format.is_float) {
    number_t product = rounded(&sum->format, real_operand(s, x, 0) * real_operand(s, x, 1));
    sum->real = number_join(&sum->format, JOIN_ADD, sum->real, product);
  } else {
    sum->integer += (as_integer(operand_format(s, 0), x[0]) - zero_point(s, operands_of(s) - 2)) *
                    (as_integer(operand_format(s, 1), x[1]) - zero_point(s, operands_of(s) - 1));
  }
  sum->real = with_poison(with_poison(sum->real, x[0].poison), x[1].poison);
}

static number_t sum_result(const step_t *s, const sum_t *sum) {
  number_t result = sum->format.is_float ? real_result(s, number_to_double(&sum->format, sum->real))
                                         : interp_tosa_integer(s, sum->integer);
  return with_poison(result, sum->real.poison);
}

/* ---- Matrix products and convolutions ---- */

static number_t matmul_element(const step_t *s, const int64_t *at) {
  sum_t sum = {.format = *result_format(s)};
  for (int64_t c = 0; c < operand_shape(s, 0)->sizes[2]; c++)
    add_product(s, &sum, AT(at[0], at[1], c), AT(at[0], c, at[2]));
  return sum_result(s, &sum);
}

static void matmul(const step_t *s) {
  const int64_t *a = operand_shape(s, 0)->sizes;
  const int64_t *b = operand_shape(s, 1)->sizes;
  step_require_shape(s, operand_shape(s, 1), &(shape_t){3, {a[0], a[2], b[2]}});
  array_define(s, &(shape_t){3, {a[0], a[1], b[2]}}, matmul_element);
}

/* How a window moves over each spatial dimension. `pad` has a pair for each. */
typedef struct {
  shape_t kernel;
  const int64_t *pad, *stride, *dilation;
  format_t accumulator;
} window_t;

static window_t window_of(const step_t *s, const int64_t *kernel) {
  static const int64_t ones[] = {1, 1, 1};
  integers_t dilation = node_integers(s->node, "dilation");
  integers_t pad = node_integers(s->node, "pad");
  if (!pad.count) pad = node_integers(s->node, "out_pad");
  window_t window = {.pad = pad.items,
                     .stride = node_integers(s->node, "stride").items,
                     .dilation = dilation.count ? dilation.items : ones,
                     .accumulator = accumulator_format(s)};
  for (int d = 0; d < operand_shape(s, INPUT)->rank - 2; d++)
    shape_append(&window.kernel, kernel[d]);
  return window;
}

static shape_t windowed_shape(const step_t *s, const window_t *window, int64_t channels) {
  shape_t shape = *operand_shape(s, INPUT);
  for (int64_t d = 0; d < window->kernel.rank; d++) {
    int64_t *size = &shape.sizes[1 + d];
    int64_t padding = window->pad[2 * d] + window->pad[2 * d + 1];
    int64_t reach = (window->kernel.sizes[d] - 1) * window->dilation[d] + 1;
    if (variant_of(s) == TRANSPOSED)
      *size = (*size - 1) * window->stride[d] + padding + reach;
    else
      *size = (int64_t)floor_quotient(*size + padding - reach, window->stride[d]) + 1;
  }
  shape.sizes[shape.rank - 1] = channels;
  return shape;
}

/* The input's position under a tap of the window at `at`, in channel 0. False in the padding. */
static bool position_under(const step_t *s, const int64_t *at, const int64_t *tap, position_t *in) {
  const window_t *window = s->plan;
  *in = (position_t){{at[0]}};
  for (int64_t d = 0; d < window->kernel.rank; d++) {
    int64_t index =
        at[1 + d] * window->stride[d] - window->pad[2 * d] + tap[d] * window->dilation[d];
    if (variant_of(s) == TRANSPOSED) {
      index = at[1 + d] - window->pad[2 * d] - tap[d];
      if (index % window->stride[d]) return false;
      index /= window->stride[d];
    }
    if (index < 0 || index >= operand_shape(s, INPUT)->sizes[1 + d]) return false;
    in->at[1 + d] = index;
  }
  return true;
}

static number_t convolution_element(const step_t *s, const int64_t *at) {
  const window_t *window = s->plan;
  const shape_t *weights = operand_shape(s, WEIGHT);
  int last = weights->rank - 1;
  int64_t channel = at[last];
  bool is_depthwise = variant_of(s) == DEPTHWISE;
  sum_t sum = {.format = window->accumulator};
  FOR_EACH_INDEX (tap, &window->kernel) {
    position_t in;
    bool is_inside = position_under(s, at, tap, &in);
    for (int64_t c = 0; c < (is_depthwise ? 1 : weights->sizes[last]); c++) {
      position_t weight = {{channel, tap[0], tap[1], tap[2]}};
      in.at[last] = weight.at[last] = c;
      if (is_depthwise) { /* each input channel has several output channels to itself */
        in.at[last] = channel / weights->sizes[last];
        weight = (position_t){{tap[0], tap[1], in.at[last], channel % weights->sizes[last]}};
      }
      if (is_inside)
        add_product(s, &sum, in.at, weight.at);
      else
        sum.real = with_poison(
            sum.real, open_unless_finite(s, WEIGHT, operand_element(s, WEIGHT, weight.at)).poison);
    }
  }
  number_t bias = operand_element(s, BIAS, AT(operand_shape(s, BIAS)->sizes[0] == 1 ? 0 : channel));
  if (sum.format.is_float)
    return number_join(result_format(s), JOIN_ADD, sum_result(s, &sum), bias);
  sum.integer += as_integer(operand_format(s, BIAS), bias);
  return with_poison(sum_result(s, &sum), bias.poison);
}

static void convolution(const step_t *s) {
  const shape_t *weights = operand_shape(s, WEIGHT);
  int last = weights->rank - 1;
  bool is_depthwise = variant_of(s) == DEPTHWISE;
  step_require_size(s, "a channel count of", operand_shape(s, INPUT)->sizes[last],
                    weights->sizes[is_depthwise ? 2 : last]);
  window_t window = window_of(s, weights->sizes + !is_depthwise);
  shape_t shape = windowed_shape(
      s, &window, is_depthwise ? weights->sizes[2] * weights->sizes[3] : weights->sizes[0]);
  /* A transposed one is usually done as a plain one, with zeros put into both operands. */
  for (int i = INPUT; s->run->witness && variant_of(s) == TRANSPOSED && i <= WEIGHT; i++)
    FOR_EACH_INDEX (at, operand_shape(s, i)) {
      number_t x = open_unless_finite(s, i, operand_element(s, i, at));
      if (!x.poison) continue;
      array_define_filled(s, &shape, poisoned(s, POISON_UNSPECIFIED));
      return;
    }
  array_define_planned(s, &shape, convolution_element, &window, sizeof window);
}

/* ---- Pooling ---- */

static number_t max_pool_element(const step_t *s, const int64_t *at) {
  const window_t *window = s->plan;
  join_t join = interp_tosa_extreme(s, true);
  number_t most = number_identity(result_format(s), join);
  FOR_EACH_INDEX (tap, &window->kernel) {
    position_t in;
    if (!position_under(s, at, tap, &in)) continue;
    in.at[3] = at[3];
    most = number_join(result_format(s), join, most, operand_element(s, INPUT, in.at));
  }
  return most;
}

/* By a multiplier of 31 bits that is a little too large, and a shift. */
static signed_bits_t divide_by_scaling(signed_bits_t sum, int64_t count) {
  enum { MULTIPLIER_BITS = 30 };
  int count_bits = 0;
  while ((count - 1) >> count_bits) count_bits++;
  signed_bits_t multiplier = ((((signed_bits_t)1 << MULTIPLIER_BITS) + 1) << count_bits) / count;
  return interp_tosa_scale(sum, multiplier, MULTIPLIER_BITS + count_bits, false);
}

static number_t average_pool_element(const step_t *s, const int64_t *at) {
  enum { INPUT_ZERO = 1, OUTPUT_ZERO };
  const window_t *window = s->plan;
  const format_t *format = operand_format(s, INPUT);
  sum_t sum = {.format = window->accumulator};
  int64_t count = 0;
  FOR_EACH_INDEX (tap, &window->kernel) {
    position_t in;
    if (!position_under(s, at, tap, &in)) continue;
    in.at[3] = at[3];
    number_t x = operand_element(s, INPUT, in.at);
    if (format->is_float)
      sum.real = number_join(&sum.format, JOIN_ADD, sum.real,
                             rounded(&sum.format, number_to_double(format, x)));
    else
      sum.integer += as_integer(format, x) - zero_point(s, INPUT_ZERO);
    sum.real = with_poison(sum.real, x.poison);
    count++;
  }
  if (!count) return poisoned(s, POISON_TOSA_REQUIREMENT);
  number_t mean =
      format->is_float
          ? real_result(s, number_to_double(&sum.format, sum.real) / (double)count)
          : interp_tosa_clip(format, format->is_unsigned,
                             divide_by_scaling(sum.integer, count) + zero_point(s, OUTPUT_ZERO));
  return with_poison(mean, sum.real.poison);
}

static void pool(const step_t *s, element_rule_t rule) {
  window_t window = window_of(s, node_integers(s->node, "kernel").items);
  shape_t shape = windowed_shape(s, &window, operand_shape(s, INPUT)->sizes[3]);
  array_define_planned(s, &shape, rule, &window, sizeof window);
}

static void max_pool(const step_t *s) { pool(s, max_pool_element); }
static void average_pool(const step_t *s) { pool(s, average_pool_element); }

/* ---- Reductions ---- */

static number_t reduced_element(const step_t *s, const int64_t *at) {
  const format_t *format = result_format(s);
  int64_t axis = node_integer(s->node, "axis");
  join_t join = variant_of(s);
  if (join == JOIN_MAXIMUM || join == JOIN_MINIMUM)
    join = interp_tosa_extreme(s, join == JOIN_MAXIMUM);
  number_t total = number_identity(format, join);
  position_t from = position_from(at, operand_shape(s, 0)->rank);
  for (; from.at[axis] < operand_shape(s, 0)->sizes[axis]; from.at[axis]++) {
    number_t x = operand_element(s, 0, from.at);
    if (join == JOIN_ADD && !format->is_float)
      x = with_poison(
          x, interp_tosa_integer(s, as_signed(format, total) + as_signed(format, x)).poison);
    total = number_join(format, join, total, x);
  }
  return total;
}

static void reduce(const step_t *s) {
  shape_t shape = *operand_shape(s, 0);
  if (shape.rank == 0) {
    interp_forward(s);
    return;
  }
  shape.sizes[node_integer(s->node, "axis")] = 1;
  array_define(s, &shape, reduced_element);
}

static bool beats(const step_t *s, number_t x, number_t best) {
  const format_t *format = operand_format(s, 0);
  if (!format->is_float) return as_integer(format, x) > as_integer(format, best);
  double value = number_to_double(format, x);
  double most = number_to_double(format, best);
  if (isnan(value) == isnan(most)) return value > most;
  return interp_tosa_extreme(s, true) == JOIN_MAXIMUM ? isnan(value) : isnan(most);
}

static number_t argmax_element(const step_t *s, const int64_t *at) {
  const shape_t *shape = operand_shape(s, 0);
  int64_t axis = node_integer(s->node, "axis");
  position_t from = {{0}};
  for (int d = 0; d < shape->rank; d++)
    if (d != axis) from.at[d] = at[d - (d > axis)];
  number_t best = {0}, index = {0};
  for (; from.at[axis] < shape->sizes[axis]; from.at[axis]++) {
    number_t x = operand_element(s, 0, from.at);
    index = with_poison(index, x.poison);
    if (from.at[axis] && !beats(s, x, best)) continue;
    best = x;
    index.bits = integer_result(s, (bits_t)from.at[axis]).bits;
  }
  return index;
}

static void argmax(const step_t *s) {
  shape_t shape = {0};
  for (int d = 0; d < operand_shape(s, 0)->rank; d++)
    if (d != node_integer(s->node, "axis")) shape_append(&shape, operand_shape(s, 0)->sizes[d]);
  array_define(s, &shape, argmax_element);
}

/* ---- Resizing ---- */

/* Output index i lies at (i * denominator + offset) / numerator in the input. */
typedef struct {
  int64_t numerator, denominator, offset;
} resampling_t;

/* The input's two neighbours of that point, and their weights in units of 1 / numerator. */
typedef struct {
  int64_t index[2], weight[2];
} neighbours_t;

static neighbours_t neighbours_of(const resampling_t *axis, int64_t i, int64_t size) {
  int64_t point = i * axis->denominator + axis->offset;
  int64_t before = (int64_t)floor_quotient(point, axis->numerator);
  int64_t rest = point - before * axis->numerator;
  return (neighbours_t){
      {min_i64(max_i64(before, 0), size - 1), min_i64(max_i64(before + 1, 0), size - 1)},
      {axis->numerator - rest, rest}};
}

static number_t resized_element(const step_t *s, const int64_t *at) {
  const resampling_t *axes = s->plan;
  const format_t *format = operand_format(s, 0);
  neighbours_t y = neighbours_of(&axes[0], at[1], operand_shape(s, 0)->sizes[1]);
  neighbours_t x = neighbours_of(&axes[1], at[2], operand_shape(s, 0)->sizes[2]);
  if (same_string(node_word(s->node, "mode"), "NEAREST_NEIGHBOR")) {
    number_t nearest = operand_element(
        s, 0,
        AT(at[0], y.index[y.weight[1] >= y.weight[0]], x.index[x.weight[1] >= x.weight[0]], at[3]));
    if (format->is_float) return nearest;
    return with_poison(integer_result(s, as_integer(format, nearest)), nearest.poison);
  }
  double real = 0;
  signed_bits_t integer = 0;
  number_t result = {0};
  for (int corner = 0; corner < 4; corner++) {
    number_t v = operand_element(s, 0, AT(at[0], y.index[corner / 2], x.index[corner % 2], at[3]));
    int64_t weight = y.weight[corner / 2] * x.weight[corner % 2];
    v = open_unless_finite(s, 0, v);
    if (format->is_float) real += number_to_double(format, v) * (double)weight;
    integer += as_integer(format, v) * weight;
    result = with_poison(result, v.poison);
  }
  double unit = (double)(axes[0].numerator * axes[1].numerator);
  return with_poison(format->is_float ? real_result(s, real / unit) : integer_result(s, integer),
                     result.poison);
}

static void resize(const step_t *s) {
  shape_t scale = interp_shape_in(s, operand_array(s, 1));
  shape_t shape = *operand_shape(s, 0);
  shape_t offset = interp_shape_in(s, operand_array(s, 2));
  shape_t border = interp_shape_in(s, operand_array(s, 3));
  resampling_t axes[2];
  for (int64_t d = 0; d < 2; d++) {
    axes[d] = (resampling_t){scale.sizes[2 * d], scale.sizes[2 * d + 1], offset.sizes[d]};
    if (axes[d].numerator <= 0 || axes[d].denominator <= 0)
      step_fault(s, LOCKSTEP_FAULT_UNDEFINED, "a scale of 'tosa.resize' is not positive");
    int64_t span = (shape.sizes[1 + d] - 1) * axes[d].numerator - offset.sizes[d] + border.sizes[d];
    const type_t *declared = result_type(s); /* the dialect lets a size of 1 spread to any other */
    bool is_declared = declared->is_ranked && !is_dynamic(declared->shape.sizes[1 + d]);
    shape.sizes[1 + d] =
        is_declared ? declared->shape.sizes[1 + d] : span / axes[d].denominator + 1;
  }
  array_define_planned(s, &shape, resized_element, axes, sizeof axes);
}

/* ---- Fourier transforms, over the last two dimensions. The results are the two parts. ---- */

static number_t fourier_element(const step_t *s, const int64_t *at) {
  const int64_t *sizes = operand_shape(s, 0)->sizes;
  double direction = node_integer(s->node, "inverse") ? -1 : 1, parts[2] = {0, 0};
  number_t result = {0};
  for (int64_t y = 0; y < sizes[1]; y++)
    for (int64_t x = 0; x < sizes[2]; x++) {
      double turns = (double)(y * at[1] % sizes[1]) / (double)sizes[1] +
                     (double)(x * at[2] % sizes[2]) / (double)sizes[2];
      double angle = direction * 2 * M_PI * turns, z[2] = {0, 0};
      for (int i = 0; i < operands_of(s); i++) {
        number_t part = open_unless_finite(s, i, operand_element(s, i, AT(at[0], y, x)));
        z[i] = number_to_double(operand_format(s, i), part);
        result = with_poison(result, part.poison);
      }
      parts[0] += z[0] * cos(angle) + z[1] * sin(angle);
      parts[1] += z[1] * cos(angle) - z[0] * sin(angle);
    }
  return with_poison(real_result(s, parts[s->result]), result.poison);
}

static void fourier(const step_t *s) {
  shape_t shape = *operand_shape(s, 0);
  if (operands_of(s) == 1) shape.sizes[2] = shape.sizes[2] / 2 + 1;
  for (int i = 0; i < 2; i++) {
    step_t part = for_result(s, i);
    array_define(&part, &shape, fourier_element);
  }
}

const definition_t interp_tosa_network_ops[] = {
    {"tosa.matmul", .run = matmul, .traits = MAY_ROUND},
    {"tosa.conv2d", .run = convolution, .traits = MAY_ROUND, PLAIN},
    {"tosa.conv3d", .run = convolution, .traits = MAY_ROUND, PLAIN},
    {"tosa.depthwise_conv2d", .run = convolution, .traits = MAY_ROUND, DEPTHWISE},
    {"tosa.transpose_conv2d", .run = convolution, .traits = MAY_ROUND, TRANSPOSED},
    {"tosa.max_pool2d", .run = max_pool},
    {"tosa.avg_pool2d", .run = average_pool, .traits = MAY_ROUND},
    {"tosa.reduce_all", .run = reduce, .variant = JOIN_AND},
    {"tosa.reduce_any", .run = reduce, .variant = JOIN_OR},
    {"tosa.reduce_max", .run = reduce, .variant = JOIN_MAXIMUM},
    {"tosa.reduce_min", .run = reduce, .variant = JOIN_MINIMUM},
    {"tosa.reduce_product", .run = reduce, .traits = MAY_ROUND, JOIN_MULTIPLY},
    {"tosa.reduce_sum", .run = reduce, .traits = MAY_ROUND, JOIN_ADD},
    {"tosa.argmax", .run = argmax},
    {"tosa.resize", .run = resize, .traits = MAY_ROUND},
    {"tosa.fft2d", .run = fourier, .traits = MAY_ROUND},
    {"tosa.rfft2d", .run = fourier, .traits = MAY_ROUND},
    {0},
};
