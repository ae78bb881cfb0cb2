/* A tensor core adds a group of exact products and the accumulator in one step. It lines them up
 * with the largest exponent among them, cuts each toward zero, and cuts the exact sum again. So the
 * work is two passes: find that exponent, then add integers.
 *
 * Factors of moderate size, which all in f16 are, have products that are exact in f32. Then one
 * scale for each sum lines up all its terms, in half the instructions. */
#include "model/machine/tensor_core.h"

#include "model/bits.h"
#include "support/floats.h"
#include "support/memory.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
  MOST_ROWS = 64,
  MOST_TERMS = 32,
  USUAL_TERMS = 16,
  LANES = 32,             /* columns at a time, in loops that the compiler vectorises */
  KEPT_BITS = 25,         /* below the largest exponent */
  KEPT_BITS_OF_8 = 13,    /* the same in a wgmma on 8-bit floats, whose sums have no more either */
  LEAST_EXPONENT = -300,  /* below that of any product */
  NO_EXPONENT = -4096,    /* of a zero, which takes no part */
  MODERATE_EXPONENT = 50, /* twice this and KEPT_BITS are within f32's range */
};

int model_format_bits(model_format_t format) {
  static const int bits[MODEL_FORMAT_COUNT] = {
      [MODEL_F16] = 16, [MODEL_BF16] = 16, [MODEL_TF32] = 32, [MODEL_F32] = 32, [MODEL_F64] = 64,
      [MODEL_S8] = 8,   [MODEL_U8] = 8,    [MODEL_S4] = 4,    [MODEL_U4] = 4,   [MODEL_S32] = 32,
      [MODEL_E4M3] = 8, [MODEL_E5M2] = 8,  [MODEL_B1] = 1};
  return bits[format];
}

static inline int32_t larger(int32_t x, int32_t y) { return x > y ? x : y; }

/* value = significand * 2^exponent. A subnormal is not normalised. True for an infinity or a NaN.
 */
static inline int decode(uint32_t bits, bool is_half, float *significand, int32_t *exponent) {
  int32_t field = (int32_t)(is_half ? bits >> 10 & 0x1F : bits >> 23 & 0xFF);
  int32_t fraction = (int32_t)(is_half ? (bits & 0x3FF) << 13 : bits & 0x7FFFFF) | (field != 0)
                                                                                       << 23;
  *significand = float_from_bits(float_bits((float)fraction * 0x1p-23F) |
                                 (is_half ? bits << 16 : bits) >> 31 << 31);
  *exponent = larger(field, 1) - (is_half ? 15 : 127);
  *exponent += (NO_EXPONENT - *exponent) & -(fraction == 0);
  return field == (is_half ? 0x1F : 0xFF);
}

/* A bf16 and a tf32 are the upper bits of an f32. */
static inline uint32_t widen(uint32_t bits, model_format_t format) {
  return bits << (format == MODEL_BF16 ? 16 : 0) & (format == MODEL_TF32 ? ~0x1FFFU : ~0U);
}

/* Two loops, since a choice inside would keep it from being vectorised. */
static inline __attribute__((always_inline)) int decode_all(const uint32_t *restrict bits,
                                                            int count, model_format_t format,
                                                            float *restrict significands,
                                                            int32_t *restrict exponents) {
  int special = 0;
  if (format == MODEL_F16)
    for (int i = 0; i < count; i++)
      special |= decode(bits[i], true, &significands[i], &exponents[i]);
  else
    for (int i = 0; i < count; i++)
      special |= decode(widen(bits[i], format), false, &significands[i], &exponents[i]);
  return special;
}

static double value_of(uint32_t bits, model_format_t format) {
  return format == MODEL_F16 ? f16_to_double((uint16_t)bits) : float_from_bits(widen(bits, format));
}

/* 0 below the normal numbers. */
static inline float power_of_two(int32_t exponent) {
  return float_from_bits((uint32_t)larger(exponent + 127, 0) << 23);
}

/* significand * 2^shift, cut toward zero. */
static inline int32_t cut(float significand, int32_t shift) {
  return (int32_t)(significand * power_of_two(shift));
}

/* Puts significands and exponents together again. False if one is not of moderate size. */
static inline __attribute__((always_inline)) int
join_if_moderate(const float *restrict significands, const int32_t *restrict exponents, int count,
                 float *restrict values, int16_t *restrict short_exponents) {
  int are_moderate = 1;
  for (int i = 0; i < count; i++) {
    are_moderate &= (abs(exponents[i]) <= MODERATE_EXPONENT) | (exponents[i] == NO_EXPONENT);
    values[i] = significands[i] * power_of_two(exponents[i]);
    short_exponents[i] = (int16_t)exponents[i];
  }
  return are_moderate;
}

typedef struct {
  float significands[MOST_TERMS][LANES], values[MOST_TERMS][LANES];
  int32_t exponents[MOST_TERMS][LANES];
  int16_t short_exponents[MOST_TERMS][LANES]; /* of which a vector holds twice as many */
  int are_moderate;
} columns_t;

typedef struct {
  float significands[MOST_TERMS], values[MOST_TERMS];
  int32_t exponents[MOST_TERMS];
  int16_t short_exponents[MOST_TERMS];
  int has_special, are_moderate;
} row_t;

/* The terms that are added at once. */
typedef struct {
  int first, terms, kept_bits;
} step_t;

/* 17 terms can overflow 32 bits, so they go in two halves. */
typedef int32_t halves_t[2][LANES];

static inline __attribute__((always_inline)) void
add_any_products(const row_t *row, const columns_t *columns, step_t step, const int width,
                 const int32_t *top, halves_t halves) {
#pragma GCC unroll 2
  for (int half = 0; half < 2; half++)
#pragma GCC unroll 8
    for (int k = half * step.terms / 2; k < (half + 1) * step.terms / 2; k++)
      for (int j = 0; j < width; j++)
        halves[half][j] +=
            cut(row->significands[k] * columns->significands[k][j],
                row->exponents[k] + step.kept_bits + columns->exponents[k][j] - top[j]);
}

static inline __attribute__((always_inline)) void
add_moderate_products(const row_t *row, const columns_t *columns, step_t step, const int width,
                      const int32_t *top, halves_t halves) {
  float scales[LANES];
  for (int j = 0; j < width; j++) /* under a lower top, all products are zeros */
    scales[j] = power_of_two(step.kept_bits - larger(top[j], -2 * MODERATE_EXPONENT));
#pragma GCC unroll 2
  for (int half = 0; half < 2; half++)
#pragma GCC unroll 8
    for (int k = half * step.terms / 2; k < (half + 1) * step.terms / 2; k++)
      for (int j = 0; j < width; j++)
        halves[half][j] += (int32_t)(row->values[k] * columns->values[k][j] * scales[j]);
}

/* Each sum is exact in a double. */
static inline __attribute__((always_inline)) void
add_terms(const row_t *row, const columns_t *columns, step_t step, const int width,
          const uint32_t *accumulators, bool is_half, double *sums) {
  const int kept_bits = step.kept_bits;
  int16_t top_product[LANES];
  for (int j = 0; j < width; j++) top_product[j] = LEAST_EXPONENT;
#pragma GCC unroll 16
  for (int k = 0; k < step.terms; k++)
    for (int j = 0; j < width; j++) {
      int16_t exponent = (int16_t)(row->short_exponents[k] + columns->short_exponents[k][j]);
      top_product[j] = (int16_t)larger(top_product[j], exponent);
    }
  int32_t top[LANES];
  halves_t halves = {0};
  for (int j = 0; j < width; j++) {
    float own = 0;
    int32_t own_exponent = 0;
    decode(accumulators[j], is_half, &own, &own_exponent);
    top[j] = larger(own_exponent, top_product[j]);
    halves[0][j] = cut(own, own_exponent + kept_bits - top[j]);
  }
  if (row->are_moderate && columns->are_moderate)
    add_moderate_products(row, columns, step, width, top, halves);
  else
    add_any_products(row, columns, step, width, top, halves);
  for (int j = 0; j < width; j++) {
    uint64_t bits = (uint64_t)(top[j] - kept_bits + 1023) << 52;
    double unit = 0;
    memcpy(&unit, &bits, sizeof unit);
    sums[j] = ((double)halves[0][j] + halves[1][j]) * unit;
  }
}

static inline uint32_t cut_to_f32(double sum) {
  float nearest = (float)sum;
  return float_bits(nearest) - ((fabs((double)nearest) > fabs(sum)) & (fabs(sum) < 0x1p128));
}

/* With an infinity or a NaN among its terms, a sum is what IEEE arithmetic makes of it. */
static double unless_special(const model_product_t *p, step_t step, const uint32_t *row,
                             const uint32_t *column, uint32_t accumulator, double sum) {
  double plain = value_of(accumulator, p->c), sign = p->negates ? -1 : 1;
  for (int k = step.first; k < step.first + step.terms; k++)
    plain += sign * value_of(row[k], p->a) * value_of(column[(ptrdiff_t)k * p->n], p->b);
  return isfinite(plain) ? sum : plain;
}

/* Takes `width` columns, which is a constant at each call. `b` and `c` point to the first. */
static inline __attribute__((always_inline)) void
multiply_columns(const model_product_t *p, step_t step, const row_t *rows, const int width,
                 const uint32_t *a, const uint32_t *b, uint32_t *c) {
  columns_t columns;
  int special = 0, special_columns[LANES] = {0};
  columns.are_moderate = 1;
  for (int k = 0; k < step.terms; k++) {
    special |= decode_all(&b[(ptrdiff_t)(step.first + k) * p->n], width, p->b,
                          columns.significands[k], columns.exponents[k]);
    columns.are_moderate &= join_if_moderate(columns.significands[k], columns.exponents[k], width,
                                             columns.values[k], columns.short_exponents[k]);
  }
  int32_t special_exponent = p->b == MODEL_F16 ? 16 : 128;
  for (int k = 0; special && k < step.terms; k++)
    for (int j = 0; j < width; j++)
      special_columns[j] |= columns.exponents[k][j] == special_exponent;
  uint32_t all_ones = p->c == MODEL_F16 ? 0x7C00 : 0x7F800000; /* in an accumulator's exponent */
  uint32_t kept = UINT32_MAX << larger(FLT_MANT_DIG - 1 - step.kept_bits, 0);

  for (int i = 0; i < p->m; i++) {
    uint32_t *out = &c[(ptrdiff_t)i * p->n];
    double sums[LANES];
    int is_special[LANES], is_any_special = 0;
    for (int j = 0; j < width; j++) {
      is_special[j] = rows[i].has_special | special_columns[j] | ((out[j] & all_ones) == all_ones);
      is_any_special |= is_special[j];
    }
    if (p->c == MODEL_F16)
      add_terms(&rows[i], &columns, step, width, out, true, sums);
    else if (step.terms == USUAL_TERMS) /* as a constant, so that the sums stay in registers */
      add_terms(&rows[i], &columns, (step_t){0, USUAL_TERMS, step.kept_bits}, width, out, false,
                sums);
    else
      add_terms(&rows[i], &columns, step, width, out, false, sums);
    for (int j = 0; is_any_special && j < width; j++)
      if (is_special[j])
        sums[j] = unless_special(p, step, &a[(ptrdiff_t)i * p->k], &b[j], out[j], sums[j]);
    if (p->c == MODEL_F16)
      for (int j = 0; j < width; j++) out[j] = f16_from_double(sums[j]);
    else
      for (int j = 0; j < width; j++) out[j] = cut_to_f32(sums[j]) & kept;
  }
}

__attribute__((target_clones("arch=x86-64-v4", "avx2", "default"))) static void
multiply_floats(const model_product_t *product, step_t step, const uint32_t *a, const uint32_t *b,
                uint32_t *c) {
  enum { FEWEST_COLUMNS = 8 };
  const model_product_t p = *product; /* which no store can then change */
  row_t rows[MOST_ROWS];
  float sign = p.negates ? -1 : 1;
  for (int i = 0; i < p.m; i++) {
    rows[i].has_special = decode_all(&a[i * p.k + step.first], step.terms, p.a,
                                     rows[i].significands, rows[i].exponents);
    for (int k = 0; k < step.terms; k++) rows[i].significands[k] *= sign;
    rows[i].are_moderate = join_if_moderate(rows[i].significands, rows[i].exponents, step.terms,
                                            rows[i].values, rows[i].short_exponents);
  }
  int first = 0;
  for (; first + LANES <= p.n; first += LANES)
    multiply_columns(&p, step, rows, LANES, a, b + first, c + first);
  for (; first < p.n; first += FEWEST_COLUMNS)
    multiply_columns(&p, step, rows, FEWEST_COLUMNS, a, b + first, c + first);
}

/* Every 8-bit float is an f16. */
static void widen_to_halves(model_format_t *format, uint32_t *elements, int count) {
  for (int i = 0; i < count; i++)
    elements[i] = *format == MODEL_E4M3 ? half_from_e4m3((uint8_t)elements[i]) : elements[i] << 8;
  *format = MODEL_F16;
}

static void multiply_in_steps(model_product_t p, uint32_t *a, uint32_t *b, uint32_t *c) {
  step_t step = {.terms = p.a == MODEL_TF32 ? 8 : USUAL_TERMS, .kept_bits = KEPT_BITS};
  if (model_format_bits(p.a) == 8) {
    /* Hopper has no such mma.sync of its own: it converts, and takes that of f16. */
    if (p.is_of_warpgroup) step = (step_t){.terms = MOST_TERMS, .kept_bits = KEPT_BITS_OF_8};
    widen_to_halves(&p.a, a, p.m * p.k);
    widen_to_halves(&p.b, b, p.k * p.n);
  }
  step.terms = (int)min_i64(step.terms, p.k);
  for (; step.first < p.k; step.first += step.terms) multiply_floats(&p, step, a, b, c);
}

/* ---- The exact ones ---- */

static inline int32_t integer_of(uint32_t bits, int spare, bool is_signed) {
  return is_signed ? (int32_t)(bits << spare) >> spare : (int32_t)bits;
}

__attribute__((target_clones("avx2", "default"))) static void
multiply_integers(const model_product_t *p, const uint32_t *a, const uint32_t *b, uint32_t *c) {
  enum { MOST_COLUMNS = 256 };
  int spare = 32 - model_format_bits(p->a);
  bool a_signed = p->a == MODEL_S8 || p->a == MODEL_S4;
  bool b_signed = p->b == MODEL_S8 || p->b == MODEL_S4;
  for (int i = 0; i < p->m; i++, c += p->n) {
    int32_t sums[MOST_COLUMNS] = {0};
    for (int k = 0; k < p->k; k++) {
      int32_t factor = integer_of(a[i * p->k + k], spare, a_signed);
      const uint32_t *row = &b[(ptrdiff_t)k * p->n];
      if (p->counts_differences)
        for (int j = 0; j < p->n; j++) sums[j] += factor ^ (int32_t)row[j];
      else
        for (int j = 0; j < p->n; j++) sums[j] += factor * integer_of(row[j], spare, b_signed);
    }
    for (int j = 0; j < p->n; j++) {
      int64_t sum = (int64_t)sums[j] + (int32_t)c[j];
      c[j] = (uint32_t)(p->saturates ? max_i64(min_i64(sum, INT32_MAX), INT32_MIN) : sum);
    }
  }
}

static double double_at(const uint32_t *matrix, ptrdiff_t index) {
  double value = 0;
  memcpy(&value, &matrix[2 * index], sizeof value);
  return value;
}

/* A chain of FMAs. */
static void multiply_doubles(const model_product_t *p, const uint32_t *a, const uint32_t *b,
                             uint32_t *c) {
  for (ptrdiff_t i = 0; i < p->m; i++)
    for (ptrdiff_t j = 0; j < p->n; j++) {
      double sum = double_at(c, i * p->n + j);
      for (ptrdiff_t k = 0; k < p->k; k++)
        sum = fma(double_at(a, i * p->k + k), double_at(b, k * p->n + j), sum);
      memcpy(&c[2 * (i * p->n + j)], &sum, sizeof sum);
    }
}

void model_multiply(const model_product_t *product, uint32_t *a, uint32_t *b, uint32_t *c) {
  if (product->overwrites) memset(c, 0, (size_t)product->m * (size_t)product->n * sizeof *c);
  if (product->c == MODEL_S32)
    multiply_integers(product, a, b, c);
  else if (product->c == MODEL_F64)
    multiply_doubles(product, a, b, c);
  else
    multiply_in_steps(*product, a, b, c);
}
