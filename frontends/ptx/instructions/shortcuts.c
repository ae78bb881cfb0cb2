/* The commonest arithmetic, on whole planes, in loops that the compiler vectorises. Each gives the
 * same bits as its general form, and a test holds them to that. */
#include "frontends/ptx/compile/decoder.h"

#include <math.h>

/* Defines a step from an expression in a, b and c, which are the operands' values in one lane. Each
 * of A, B and C says how many words that operand has, and R how many the result has. */
#define SHORTCUT(name, R, A, B, C, expression)                                                     \
  MODEL_VECTORISED static PTX_STEP(name) {                                                         \
    const uint32_t *p[6];                                                                          \
    for (int i = 0; i < (A) + (B) + (C); i++) p[i] = ptx_plane(w, in->words[(R) + i]);             \
    uint32_t low[MODEL_LANES], high[MODEL_LANES];                                                  \
    for (int lane = 0; lane < MODEL_LANES; lane++) {                                               \
      VALUE_##A(a, 0);                                                                             \
      VALUE_##B(b, A);                                                                             \
      VALUE_##C(c, (A) + (B));                                                                     \
      TYPE_##R result = (TYPE_##R)(expression);                                                    \
      low[lane] = (uint32_t)result;                                                                \
      high[lane] = (uint32_t)((uint64_t)result >> 32);                                             \
    }                                                                                              \
    ptx_set_plane(ptx_result(w, in, 0), low, lanes);                                               \
    if ((R) == 2) ptx_set_plane(ptx_result(w, in, 1), high, lanes);                                \
  }
#define TYPE_1 uint32_t
#define TYPE_2 uint64_t
#define VALUE_0(name, at)
#define VALUE_1(name, at) uint32_t name = p[at][lane]
#define VALUE_2(name, at) uint64_t name = p[at][lane] | (uint64_t)p[(at) + 1][lane] << 32

#define INLINE static inline __attribute__((always_inline))

/* ---- Floats ---- */

#define F(bits) float_from_bits(bits)
#define D(bits) double_from_bits(bits)

enum { F32_NAN = 0x7FFFFFFF, HALF_NAN = 0x7FFF };
#define SIGN 0x80000000U

INLINE uint32_t choose(bool condition, uint32_t a, uint32_t b) {
  uint32_t mask = -(uint32_t)condition;
  return (a & mask) | (b & ~mask);
}
INLINE uint32_t is_nan(uint32_t bits) { return (int32_t)(bits & ~SIGN) > 0x7F800000; }
INLINE uint32_t single(float value) {
  return choose(is_nan(float_bits(value)), F32_NAN, float_bits(value));
}
INLINE uint32_t flush(uint32_t bits) { return choose(bits & 0x7F800000, bits, bits & SIGN); }

/* As integers in the order of the floats, with -0 below +0. */
INLINE int32_t ordinal(uint32_t bits) {
  return (int32_t)(bits ^ ((uint32_t)((int32_t)bits >> 31) >> 1));
}
INLINE uint32_t extreme(uint32_t a, uint32_t b, bool is_larger, bool keeps_nan) {
  uint32_t result = choose((ordinal(a) > ordinal(b)) == is_larger, a, b);
  if (keeps_nan) return choose(is_nan(a) | is_nan(b), F32_NAN, result);
  return choose(is_nan(a), choose(is_nan(b), F32_NAN, b), choose(is_nan(b), a, result));
}

/* libdevice's exp has one. The product is exact in a double, and Knuth's TwoSum gives what the sum
 * loses, so the two tell whether the nearest float lies above the true result. */
INLINE uint32_t fma_downward(uint32_t a, uint32_t b, uint32_t c) {
  float nearest = fmaf(F(a), F(b), F(c));
  double product = (double)F(a) * F(b);
  double sum = product + F(c);
  double part = sum - product;
  double lost = (product - (sum - part)) + (F(c) - part);
  uint32_t bits = float_bits(nearest);
  uint32_t below = bits + choose(bits & SIGN, 1, UINT32_MAX);
  bits = choose((sum - nearest) + lost < 0, below, bits);
  return choose(is_nan(bits), F32_NAN, choose(sum == 0, ((a ^ b) | c) & SIGN, bits));
}

INLINE float from_bf16(uint32_t bits) { return F(bits << 16); }
INLINE uint32_t to_bf16(float value) {
  uint32_t bits = float_bits(value);
  return choose(is_nan(bits), HALF_NAN, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/* A subnormal's bits are its value in units of 2^-24. */
INLINE float from_f16(uint32_t bits) {
  uint32_t magnitude = bits & 0x7FFF, shifted = magnitude << 13;
  uint32_t normal = choose(magnitude >= 0x7C00, shifted | 0x7F800000, shifted + ((127 - 15) << 23));
  uint32_t subnormal = float_bits((float)(int32_t)magnitude * 0x1p-24F);
  return F(choose(magnitude < 0x400, subnormal, normal) | (bits << 16 & SIGN));
}

/* Adding 0.5 rounds to a multiple of 2^-24, which leaves a subnormal's bits at the bottom. */
INLINE uint32_t to_f16(float value) {
  uint32_t bits = float_bits(value), magnitude = bits & ~SIGN;
  uint32_t normal = (magnitude - ((127 - 15) << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13;
  uint32_t subnormal = float_bits(F(magnitude) + 0.5F) - float_bits(0.5F);
  uint32_t result = choose(magnitude < float_bits(0x1p-14F), subnormal, normal);
  result = choose(magnitude >= float_bits(0x1p16F), 0x7C00, result) | (bits & SIGN) >> 16;
  return choose(is_nan(bits), HALF_NAN, result);
}

#define HALF(format, operator, a, b) to_##format(from_##format(a) operator from_##format(b))
#define PAIR(format, operator)                                                                     \
  HALF(format, operator, a, b) | HALF(format, operator, a >> 16, b >> 16) << 16

/* ---- Integers ---- */

#define S16(value) ((int16_t)(value))
#define S32(value) ((int32_t)(value))
#define S64(value) ((int64_t)(value))
#define U16(value) ((uint16_t)(value))
#define SAME(value) (value)

INLINE uint32_t permute(uint32_t a, uint32_t b, uint32_t selectors) {
  uint32_t result = 0;
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) {
    uint32_t selector = selectors >> 4 * i;
    uint32_t byte = choose(selector & 4, b, a) >> (selector & 3) * 8 & 0xFF;
    result |= choose(selector & 8, (byte >> 7) * 0xFF, byte) << 8 * i;
  }
  return result;
}

INLINE uint32_t shift_right(uint32_t a, uint32_t count) {
  return choose(count < 32, a >> count % 32, 0);
}

/* ---- The list: (step, words of the result and of three operands, mnemonics, expression) ---- */

#define COMPARISONS(X, name, words, as, type, others)                                              \
  X(name##_lt, 1, words, words, 0, "setp.lt." type, as(a) < as(b))                                 \
  X(name##_le, 1, words, words, 0, "setp.le." type, as(a) <= as(b))                                \
  X(name##_gt, 1, words, words, 0, "setp.gt." type, as(a) > as(b))                                 \
  X(name##_ge, 1, words, words, 0, "setp.ge." type, as(a) >= as(b))                                \
  X(name##_eq, 1, words, words, 0, "setp.eq." type others("setp.eq."), as(a) == as(b))
#define NO_OTHERS(stem)
#define LIKE_16(stem) " " stem "b16 " stem "s16"
#define LIKE_32(stem) " " stem "b32 " stem "s32"
#define LIKE_64(stem) " " stem "b64 " stem "s64"

#define FLOAT_OPERATION(X, name, operator)                                                         \
  X(name##_f32, 1, 1, 1, 0, #name ".f32 " #name ".rn.f32", single(F(a) operator F(b)))             \
  X(name##_ftz, 1, 1, 1, 0, #name ".ftz.f32 " #name ".rn.ftz.f32",                                 \
    flush(single(F(flush(a)) operator F(flush(b)))))                                               \
  X(name##_f64, 2, 2, 2, 0, #name ".f64 " #name ".rn.f64", double_bits(D(a) operator D(b)))        \
  X(name##_f16, 1, 1, 1, 0, #name ".f16 " #name ".rn.f16", HALF(f16, operator, a, b))              \
  X(name##_f16x2, 1, 1, 1, 0, #name ".f16x2 " #name ".rn.f16x2", PAIR(f16, operator))              \
  X(name##_bf16, 1, 1, 1, 0, #name ".bf16 " #name ".rn.bf16", HALF(bf16, operator, a, b))          \
  X(name##_bf16x2, 1, 1, 1, 0, #name ".bf16x2 " #name ".rn.bf16x2", PAIR(bf16, operator))

// clang-format off
#define SHORTCUTS(X)                                                                               \
  X(add_32, 1, 1, 1, 0, "add.s32 add.u32 add.s16 add.u16", a + b)                                  \
  X(add_64, 2, 2, 2, 0, "add.s64 add.u64", a + b)                                                  \
  X(sub_32, 1, 1, 1, 0, "sub.s32 sub.u32 sub.s16 sub.u16", a - b)                                  \
  X(sub_64, 2, 2, 2, 0, "sub.s64 sub.u64", a - b)                                                  \
  X(neg_32, 1, 1, 0, 0, "neg.s32 neg.s16", -a)                                                     \
  X(neg_64, 2, 2, 0, 0, "neg.s64", -a)                                                             \
  X(mul_32, 1, 1, 1, 0, "mul.lo.s32 mul.lo.u32 mul.lo.s16 mul.lo.u16", a * b)                      \
  X(mul_64, 2, 2, 2, 0, "mul.lo.s64 mul.lo.u64", a * b)                                            \
  X(mad_32, 1, 1, 1, 1, "mad.lo.s32 mad.lo.u32 mad.lo.s16 mad.lo.u16", a * b + c)                  \
  X(mad_64, 2, 2, 2, 2, "mad.lo.s64 mad.lo.u64", a * b + c)                                        \
  X(mul_wide_u16, 1, 1, 1, 0, "mul.wide.u16", (a & 0xFFFF) * (b & 0xFFFF))                         \
  X(mul_wide_s32, 2, 1, 1, 0, "mul.wide.s32", S64(S32(a)) * S32(b))                                \
  X(mul_wide_u32, 2, 1, 1, 0, "mul.wide.u32", (uint64_t)a * b)                                     \
  X(mad_wide_s32, 2, 1, 1, 2, "mad.wide.s32", (uint64_t)(S64(S32(a)) * S32(b)) + c)                \
  X(mad_wide_u32, 2, 1, 1, 2, "mad.wide.u32", (uint64_t)a * b + c)                                 \
  X(mul_hi_u16, 1, 1, 1, 0, "mul.hi.u16", (a & 0xFFFF) * (b & 0xFFFF) >> 16)                       \
  X(mul_hi_s32, 1, 1, 1, 0, "mul.hi.s32", S64(S32(a)) * S32(b) >> 32)                              \
  X(mul_hi_u32, 1, 1, 1, 0, "mul.hi.u32", (uint64_t)a * b >> 32)                                   \
  X(mul_hi_s64, 2, 2, 2, 0, "mul.hi.s64", (__int128)S64(a) * S64(b) >> 64)                         \
  X(mul_hi_u64, 2, 2, 2, 0, "mul.hi.u64", (unsigned __int128)a * b >> 64)                          \
  X(div_u32, 1, 1, 1, 0, "div.u32", b ? a / b : UINT32_MAX)                                        \
  X(rem_u32, 1, 1, 1, 0, "rem.u32", b ? a % b : UINT32_MAX)                                        \
  X(div_s32, 1, 1, 1, 0, "div.s32", b ? S64(S32(a)) / S32(b) : -1)                                 \
  X(rem_s32, 1, 1, 1, 0, "rem.s32", b ? S64(S32(a)) % S32(b) : -1)                                 \
  X(min_s32, 1, 1, 1, 0, "min.s32", S32(a) < S32(b) ? a : b)                                       \
  X(max_s32, 1, 1, 1, 0, "max.s32", S32(a) > S32(b) ? a : b)                                       \
  X(min_u32, 1, 1, 1, 0, "min.u32", a < b ? a : b)                                                 \
  X(max_u32, 1, 1, 1, 0, "max.u32", a > b ? a : b)                                                 \
  X(min_s64, 2, 2, 2, 0, "min.s64", S64(a) < S64(b) ? a : b)                                       \
  X(max_s64, 2, 2, 2, 0, "max.s64", S64(a) > S64(b) ? a : b)                                       \
  X(min_u64, 2, 2, 2, 0, "min.u64", a < b ? a : b)                                                 \
  X(max_u64, 2, 2, 2, 0, "max.u64", a > b ? a : b)                                                 \
  X(and_32, 1, 1, 1, 0, "and.b32 and.b16 and.pred", a & b)                                         \
  X(and_64, 2, 2, 2, 0, "and.b64", a & b)                                                          \
  X(or_32, 1, 1, 1, 0, "or.b32 or.b16 or.pred", a | b)                                             \
  X(or_64, 2, 2, 2, 0, "or.b64", a | b)                                                            \
  X(xor_32, 1, 1, 1, 0, "xor.b32 xor.b16 xor.pred", a ^ b)                                         \
  X(xor_64, 2, 2, 2, 0, "xor.b64", a ^ b)                                                          \
  X(not_32, 1, 1, 0, 0, "not.b32 not.b16 not.pred", ~a)                                            \
  X(not_64, 2, 2, 0, 0, "not.b64", ~a)                                                             \
  X(shl_32, 1, 1, 1, 0, "shl.b32 shl.b16", choose(b < 32, a << b % 32, 0))                         \
  X(shl_64, 2, 2, 1, 0, "shl.b64", a << (uint64_t)b % 64 & -(uint64_t)(b < 64))                    \
  X(shr_u16, 1, 1, 1, 0, "shr.u16 shr.b16", shift_right(a & 0xFFFF, b))                            \
  X(shr_u32, 1, 1, 1, 0, "shr.u32 shr.b32", shift_right(a, b))                                     \
  X(shr_u64, 2, 2, 1, 0, "shr.u64 shr.b64", a >> (uint64_t)b % 64 & -(uint64_t)(b < 64))           \
  X(shr_s32, 1, 1, 1, 0, "shr.s32", S32(a) >> (b < 31 ? b : 31))                                   \
  X(shr_s64, 2, 2, 1, 0, "shr.s64", S64(a) >> (b < 63 ? b : 63))                                   \
  X(bfe_u32, 1, 1, 1, 1, "bfe.u32",                                                                \
    shift_right(a, b & 0xFF) & ~choose((c & 0xFF) < 32, UINT32_MAX << c % 32, 0))                  \
  X(prmt, 1, 1, 1, 1, "prmt.b32", permute(a, b, c))                                                \
  X(selp_32, 1, 1, 1, 1, "selp.b32 selp.u32 selp.s32 selp.f32 selp.b16 selp.u16 selp.s16",         \
    choose(c & 1, a, b))                                                                           \
  X(selp_64, 2, 2, 2, 1, "selp.b64 selp.u64 selp.s64 selp.f64",                                    \
    choose(c & 1, (uint32_t)a, (uint32_t)b) | (uint64_t)choose(c & 1, a >> 32, b >> 32) << 32)     \
  COMPARISONS(X, s16, 1, S16, "s16", NO_OTHERS)                                                    \
  COMPARISONS(X, u16, 1, U16, "u16", LIKE_16)                                                      \
  COMPARISONS(X, s32, 1, S32, "s32", NO_OTHERS)                                                    \
  COMPARISONS(X, u32, 1, SAME, "u32", LIKE_32)                                                     \
  COMPARISONS(X, s64, 2, S64, "s64", NO_OTHERS)                                                    \
  COMPARISONS(X, u64, 2, SAME, "u64", LIKE_64)                                                     \
  COMPARISONS(X, f32, 1, F, "f32", NO_OTHERS)                                                      \
  X(ne_16, 1, 1, 1, 0, "setp.ne.u16" LIKE_16("setp.ne."), U16(a) != U16(b))                        \
  X(ne_32, 1, 1, 1, 0, "setp.ne.u32" LIKE_32("setp.ne."), a != b)                                  \
  X(ne_64, 1, 2, 2, 0, "setp.ne.u64" LIKE_64("setp.ne."), a != b)                                  \
  X(neu_f32, 1, 1, 1, 0, "setp.neu.f32", F(a) != F(b))                                             \
  X(ltu_f32, 1, 1, 1, 0, "setp.ltu.f32", !(F(a) >= F(b)))                                          \
  X(leu_f32, 1, 1, 1, 0, "setp.leu.f32", !(F(a) > F(b)))                                           \
  X(gtu_f32, 1, 1, 1, 0, "setp.gtu.f32", !(F(a) <= F(b)))                                          \
  X(geu_f32, 1, 1, 1, 0, "setp.geu.f32", !(F(a) < F(b)))                                           \
  X(nan_f32, 1, 1, 1, 0, "setp.nan.f32", is_nan(a) | is_nan(b))                                    \
  X(num_f32, 1, 1, 1, 0, "setp.num.f32", !(is_nan(a) | is_nan(b)))                                 \
  FLOAT_OPERATION(X, add, +)                                                                       \
  FLOAT_OPERATION(X, sub, -)                                                                       \
  FLOAT_OPERATION(X, mul, *)                                                                       \
  X(fma_f32, 1, 1, 1, 1, "fma.rn.f32", single(fmaf(F(a), F(b), F(c))))                             \
  X(fma_down, 1, 1, 1, 1, "fma.rm.f32", fma_downward(a, b, c))                                     \
  X(fma_ftz, 1, 1, 1, 1, "fma.rn.ftz.f32",                                                         \
    flush(single(fmaf(F(flush(a)), F(flush(b)), F(flush(c))))))                                    \
  X(fma_f64, 2, 2, 2, 2, "fma.rn.f64", double_bits(fma(D(a), D(b), D(c))))                         \
  X(div_f32, 1, 1, 1, 0, "div.rn.f32 div.full.f32", single(F(a) / F(b)))                           \
  X(rcp_f32, 1, 1, 0, 0, "rcp.rn.f32 rcp.approx.f32", single(1 / F(a)))                            \
  X(rcp_ftz, 1, 1, 0, 0, "rcp.approx.ftz.f32", flush(single(1 / F(flush(a)))))                     \
  X(sqrt_f32, 1, 1, 0, 0, "sqrt.rn.f32 sqrt.approx.f32", single(sqrtf(F(a))))                      \
  X(ex2_f32, 1, 1, 0, 0, "ex2.approx.f32", single(exp2f(F(a))))                              \
  X(ex2_ftz, 1, 1, 0, 0, "ex2.approx.ftz.f32", flush(single(exp2f(F(flush(a))))))            \
  X(neg_f32, 1, 1, 0, 0, "neg.f32", a ^ SIGN)                                                      \
  X(abs_f32, 1, 1, 0, 0, "abs.f32", a & ~SIGN)                                                     \
  X(min_f32, 1, 1, 1, 0, "min.f32", extreme(a, b, false, false))                                   \
  X(max_f32, 1, 1, 1, 0, "max.f32", extreme(a, b, true, false))                                    \
  X(min_nan, 1, 1, 1, 0, "min.NaN.f32", extreme(a, b, false, true))                                \
  X(max_nan, 1, 1, 1, 0, "max.NaN.f32", extreme(a, b, true, true))                                 \
  X(u64_u32, 2, 1, 0, 0, "cvt.u64.u32 cvt.s64.u32", a)                                             \
  X(u64_u16, 2, 1, 0, 0, "cvt.u64.u16", U16(a))                                                    \
  X(s64_s32, 2, 1, 0, 0, "cvt.s64.s32 cvt.u64.s32", S64(S32(a)))                                   \
  X(u32_u64, 1, 2, 0, 0, "cvt.u32.u64 cvt.s32.s64", a)                                             \
  X(u16_u64, 1, 2, 0, 0, "cvt.u16.u64", U16(a))                                                    \
  X(u32_u16, 1, 1, 0, 0, "cvt.u32.u16 cvt.u16.u32", U16(a))                                        \
  X(s32_s16, 1, 1, 0, 0, "cvt.s32.s16", S16(a))                                                    \
  X(s32_s8, 1, 1, 0, 0, "cvt.s32.s8 cvt.s16.s8", (int8_t)a)                                        \
  X(f32_s32, 1, 1, 0, 0, "cvt.rn.f32.s32", float_bits((float)S32(a)))                              \
  X(f32_f16, 1, 1, 0, 0, "cvt.f32.f16", single(from_f16(a)))                                       \
  X(f32_bf16, 1, 1, 0, 0, "cvt.f32.bf16", a << 16)                                                 \
  X(f16_f32, 1, 1, 0, 0, "cvt.rn.f16.f32", to_f16(F(a)))                                           \
  X(bf16_f32, 1, 1, 0, 0, "cvt.rn.bf16.f32", to_bf16(F(a)))                                        \
  X(f16x2_f32, 1, 1, 1, 0, "cvt.rn.f16x2.f32", to_f16(F(a)) << 16 | to_f16(F(b)))                  \
  X(bf16x2_f32, 1, 1, 1, 0, "cvt.rn.bf16x2.f32", to_bf16(F(a)) << 16 | to_bf16(F(b)))              \
  X(sat_f32, 1, 1, 0, 0, "cvt.sat.f32.f32",                             \
    choose(F(a) > 0, choose(F(a) > 1, float_bits(1), a), 0))
// clang-format on

#define DEFINE(name, R, A, B, C, mnemonics, expression)                                            \
  SHORTCUT(step_##name, R, A, B, C, expression)
SHORTCUTS(DEFINE)

#define ENTRY(name, R, A, B, C, mnemonics, expression)                                             \
  {mnemonics, step_##name, (R) + (A) + (B) + (C)},
const ptx_shortcut_t ptx_shortcuts[] = {SHORTCUTS(ENTRY){0}};
