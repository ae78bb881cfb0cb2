/* 8-bit floats, against the definition of each format. */
#include "support/testing.h"

#include <math.h>

#define U8 ((DLDataType){kDLUInt, 8, 1})

static const struct {
  const char *name;
  int fraction_bits, bias, largest; /* the last is a code */
  bool has_infinity;
} formats[] = {{"f8E5M2", 2, 15, 0x7B, true},
               {"f8E4M3FN", 3, 7, 0x7E, false},
               {"f8E4M3FNUZ", 3, 8, 0x7F, false},
               {"f8E5M2FNUZ", 2, 16, 0x7F, false},
               {"f8E3M4", 4, 3, 0x6F, true}};

static double value_of(size_t f, int code) {
  int bits = formats[f].fraction_bits, exponent = code >> bits, fraction = code & ((1 << bits) - 1);
  return ldexp(fraction + (exponent ? 1 << bits : 0),
               (exponent ? exponent : 1) - formats[f].bias - bits);
}

static DLTensor convert(const char *op, const char *from, const char *to, DLTensor x) {
  DLTensor y;
  assert_ok(call(compile(format("func.func @f(%%x: tensor<?x%s>) -> tensor<?x%s> {\n  %%y = "
                                "arith.%s %%x : tensor<?x%s> to "
                                "tensor<?x%s>\n  return %%y : tensor<?x%s>\n}",
                                from, to, op, from, to, to)),
                 &x, 1, &y, 1));
  return y;
}

static void every_code_widens_exactly(void **state UNUSED) {
  for (size_t f = 0; f < COUNT_OF(formats); f++) {
    DLTensor wide = convert("extf", formats[f].name, "f32", array_of(U8, "256", NULL));
    for (int code = 0; code < 256; code++) {
      int size = code & 0x7F, largest = formats[f].largest;
      double expected = size <= largest                                  ? value_of(f, size)
                        : formats[f].has_infinity && size == largest + 1 ? INFINITY
                                                                         : NAN;
      if (code == 0x80 && largest == 0x7F) expected = NAN;
      assert_true(same_float(get_float(&wide, code), code > 0x7F ? -expected : expected));
    }
  }
}

/* Just below, at and just above the midpoint after each code. Past the largest lies the code of
 * infinity, or else of NaN. */
static void narrowing_rounds_to_nearest_even(void **state UNUSED) {
  for (size_t f = 0; f < COUNT_OF(formats); f++) {
    int count = 3 * (formats[f].largest + 1);
    DLTensor x = array_of(f % 2 ? F64 : F32, format("%d", count), NULL);
    for (int i = 0; i < count; i++)
      array_set_float(&x, i,
                      (value_of(f, i / 3) + value_of(f, i / 3 + 1)) / 2 *
                          (1 + (i % 3 - 1) * (f % 2 ? 0x1p-50 : 0x1p-22)));
    DLTensor codes = convert("truncf", f % 2 ? "f64" : "f32", formats[f].name, x);
    for (int i = 0; i < count; i++)
      assert_int_equal(array_get_integer(&codes, i), i / 3 + (i % 3 == 1 ? i / 3 % 2 : i % 3 / 2));
  }
}

static void arithmetic_and_constants_work(void **state UNUSED) {
  const char *source = "!t = tensor<2xf8E4M3FN>\nfunc.func @f(%x: !t) -> !t {\n  %c = "
                       "arith.constant dense<[1.5, -2.0]> : !t\n"
                       "  %y = arith.mulf %x, %c : !t\n  return %y : !t\n}";
  DLTensor y;
  assert_ok(call(compile(source), ARGUMENTS(ARRAY(U8, "2", 0x40, 0x38)), &y, 1)); /* 2 and 1 */
  assert_values(y, "2", 0x44, 0xC0);
  assert_says(0, "agree", "check '%s' --backend %s", write_file("f.mlir", source),
              lockstep_backend_name(backend));
}

RUN_TESTS(TEST(every_code_widens_exactly), TEST(narrowing_rounds_to_nearest_even),
          TEST(arithmetic_and_constants_work))
