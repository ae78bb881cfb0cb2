#include "model/machine/tensor_core.h"

#include "support/floats.h"

#include <float.h>
#include <math.h>

enum {
  MOST_ROWS = 64,
  MOST_TERMS = 16,
  LANES = 32,          /* columns at a time, in loops that the compiler vectorises */
  KEPT_BITS = 25,      /* below the largest exponent */
  NO_EXPONENT = -4096, /* of a zero, which takes no part */
};

int format_bits(format_t format) { return (int[]){16, 16, 32, 32, 64, 8, 8, 4, 4, 32, 0}[format]; }

static inline float as_float(uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint32_t as_bits(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline int32_t larger(int32_t x, int32_t y) { return x > y ? x : y; }

/* value = significand * 2^exponent. A subnormal is not normalised. True for an infinity or a NaN.
 */
static inline bool decode(uint32_t bits, bool is_half, float *significand, int32_t *exponent) {
  int32_t field = (int32_t)(is_half ? bits >> 10 & 0x1F : bits >> 23 & 0xFF);
  int32_t fraction = (int32_t)(is_half ? (bits & 0x3FF) << 13 : bits & 0x7FFFFF) | (field != 0)
                                                                                       << 23;
  *significand =
      as_float(as_bits((float)fraction * 0x1p-23F) | (is_half ? bits << 16 : bits) >> 31 << 31);
  *exponent = fraction ? larger(field, 1) - (is_half ? 15 : 127) : NO_EXPONENT;
  return field == (is_half ? 0x1F : 0xFF);
}

/* A bf16 and a tf32 are the upper bits of an f32. */
static inline uint32_t widen(uint32_t bits, format_t format) {
  return (format == AS_BF16 ? bits << 16 : bits) & (format == AS_TF32 ? ~0x1FFFU : ~0U);
}

static double value_of(uint32_t bits, format_t format) {
  return format == AS_F16 ? f16_to_double((uint16_t)bits) : as_float(widen(bits, format));
}

/* significand * 2^shift, cut toward zero. */
static inline int32_t cut(float significand, int32_t shift) {
  return (int32_t)(significand * as_float((uint32_t)larger(shift + 127, 0) << 23));
}

typedef struct {
  float significands[MOST_TERMS][LANES];
  int32_t exponents[MOST_TERMS][LANES];
} columns_t;

typedef struct {
  float significands[MOST_TERMS];
  int32_t exponents[MOST_TERMS];
} row_t;

/* Each sum is exact in a double. 17 terms can overflow 32 bits, so they go in two halves. */
static inline void add_terms(const row_t *row, const columns_t *columns, int terms,
                             const uint32_t *accumulators, bool is_half, double *sums) {
  float own[LANES];
  int32_t own_exponent[LANES], top[LANES], halves[2][LANES] = {0};
  for (int j = 0; j < LANES; j++) {
    decode(accumulators[j], is_half, &own[j], &own_exponent[j]);
    top[j] = larger(own_exponent[j], -300);
  }
  for (int k = 0; k < terms; k++)
    for (int j = 0; j < LANES; j++)
      top[j] = larger(top[j], row->exponents[k] + columns->exponents[k][j]);
  for (int j = 0; j < LANES; j++) halves[0][j] = cut(own[j], own_exponent[j] + KEPT_BITS - top[j]);
  for (int half = 0; half < 2; half++)
    for (int k = half * terms / 2; k < (half + 1) * terms / 2; k++)
      for (int j = 0; j < LANES; j++)
        halves[half][j] += cut(row->significands[k] * columns->significands[k][j],
                               row->exponents[k] + KEPT_BITS + columns->exponents[k][j] - top[j]);
  for (int j = 0; j < LANES; j++) {
    uint64_t bits = (uint64_t)(top[j] - KEPT_BITS + 1023) << 52;
    double unit = 0;
    memcpy(&unit, &bits, sizeof unit);
    sums[j] = ((double)halves[0][j] + halves[1][j]) * unit;
  }
}

static inline uint32_t cut_to_f32(double sum) {
  float nearest = (float)sum;
  return as_bits(nearest) - ((fabs((double)nearest) > fabs(sum)) & (fabs(sum) < 0x1p128));
}

/* With an infinity or a NaN among its terms, a sum is what IEEE arithmetic makes of it. */
static double unless_special(const product_t *p, const uint32_t *row, const uint32_t *column,
                             uint32_t accumulator, double sum) {
  double plain = value_of(accumulator, p->c);
  for (int k = 0; k < p->k; k++)
    plain += (p->negates ? -1 : 1) * value_of(row[k], p->a) *
             value_of(column[(ptrdiff_t)k * p->n], p->b);
  return isfinite(plain) ? sum : plain;
}

__attribute__((target_clones("arch=x86-64-v4", "avx2", "default"))) static void
multiply_floats(const product_t *p, const uint32_t *a, const uint32_t *b, uint32_t *c) {
  row_t rows[MOST_ROWS];
  int special = 0;
  for (int i = 0; i < p->m; i++)
    for (int k = 0; k < p->k; k++) {
      special |= decode(widen(a[i * p->k + k], p->a), p->a == AS_F16, &rows[i].significands[k],
                        &rows[i].exponents[k]);
      if (p->negates) rows[i].significands[k] *= -1;
    }
  for (int first = 0; first < p->n; first += LANES) {
    int count = (int)min_i64(p->n - first, LANES);
    columns_t columns = {0};
    for (int k = 0; k < p->k; k++)
      for (int j = 0; j < count; j++)
        special |= decode(widen(b[k * p->n + first + j], p->b), p->b == AS_F16,
                          &columns.significands[k][j], &columns.exponents[k][j]);
    for (int i = 0; i < p->m; i++) {
      uint32_t accumulators[LANES] = {0}, *out = &c[i * p->n + first];
      double sums[LANES];
      int any_special = special || p->c == AS_F16;
      for (int j = 0; !p->overwrites && j < count; j++) accumulators[j] = out[j];
      for (int j = 0; j < LANES; j++) any_special |= (accumulators[j] >> 23 & 0xFF) == 0xFF;
      if (p->c == AS_F16)
        add_terms(&rows[i], &columns, p->k, accumulators, true, sums);
      else
        add_terms(&rows[i], &columns, p->k, accumulators, false, sums);
      for (int j = 0; any_special && j < count; j++)
        sums[j] =
            unless_special(p, &a[(ptrdiff_t)i * p->k], &b[first + j], accumulators[j], sums[j]);
      for (int j = 0; p->c == AS_F16 && j < count; j++) out[j] = f16_from_double(sums[j]);
      for (int j = 0; p->c != AS_F16 && j < count; j++) out[j] = cut_to_f32(sums[j]);
    }
  }
}

static inline int32_t integer_of(uint32_t bits, int spare, bool is_signed) {
  return is_signed ? (int32_t)(bits << spare) >> spare : (int32_t)bits;
}

__attribute__((target_clones("avx2", "default"))) static void
multiply_integers(const product_t *p, const uint32_t *a, const uint32_t *b, uint32_t *c) {
  enum { MOST_COLUMNS = 256 };
  int spare = 32 - format_bits(p->a);
  bool a_signed = p->a == AS_S8 || p->a == AS_S4, b_signed = p->b == AS_S8 || p->b == AS_S4;
  for (int i = 0; i < p->m; i++, c += p->n) {
    int32_t sums[MOST_COLUMNS] = {0};
    for (int k = 0; k < p->k; k++) {
      int32_t factor = integer_of(a[i * p->k + k], spare, a_signed);
      for (int j = 0; j < p->n; j++)
        sums[j] += factor * integer_of(b[k * p->n + j], spare, b_signed);
    }
    for (int j = 0; j < p->n; j++) {
      int64_t sum = (int64_t)sums[j] + (p->overwrites ? 0 : (int32_t)c[j]);
      c[j] = (uint32_t)(p->saturates ? max_i64(min_i64(sum, INT32_MAX), INT32_MIN) : sum);
    }
  }
}

void multiply_matrices(const product_t *product, const uint32_t *a, const uint32_t *b,
                       uint32_t *c) {
  if (product->c == AS_S32)
    multiply_integers(product, a, b, c);
  else
    multiply_floats(product, a, b, c);
}
