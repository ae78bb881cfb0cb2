/* Vectors of bf16, against arithmetic in doubles that is rounded once. */
#include "support/testing.h"

#include "support/floats.h"

#include <math.h>

enum { CODES = 1 << 16 };

static void assert_rounded(const DLTensor *array, int64_t index, double exact) {
  assert_true(same_float(get_float(array, index), bf16_to_double(bf16_from_double(exact))));
}

/* At each code, and just below, at and just above the midpoint after it. */
static void narrowing_rounds_to_nearest_even(void **state UNUSED) {
  static const uint32_t low_bits[] = {0, 0x7FFF, 0x8000, 0x8001};
  const char *source = "!x = tensor<?xf32> !y = tensor<?xbf16>\nfunc.func @f(%x: !x) -> !y {\n"
                       "  %y = arith.truncf %x : !x to !y\n  return %y : !y\n}";
  DLTensor x = array_of(F32, format("%d", 4 * CODES), NULL), y;
  for (uint32_t i = 0; i < 4 * CODES; i++) ((uint32_t *)x.data)[i] = i / 4 << 16 | low_bits[i % 4];
  assert_ok(call(compile(source), &x, 1, &y, 1));
  for (int i = 0; i < 4 * CODES; i++) assert_rounded(&y, i, get_float(&x, i));
}

static void arithmetic_is_right_for_every_code(void **state UNUSED) {
  const char *source =
      "!t = tensor<?xbf16>\nfunc.func @f(%x: !t, %y: !t) -> (!t, !t, !t, !t, !t) {\n"
      "  %a = arith.addf %x, %y : !t\n  %s = arith.subf %x, %y : !t\n"
      "  %m = arith.mulf %x, %y : !t\n  %d = arith.divf %x, %y : !t\n"
      "  %g = arith.maximumf %x, %y : !t\n  return %a, %s, %m, %d, %g : !t, !t, !t, !t, !t\n}";
  DLTensor in[2], out[5];
  for (int side = 0; side < 2; side++) {
    in[side] = array_of(BF16, format("%d", CODES), NULL);
    for (int i = 0; i < CODES; i++)
      ((uint16_t *)in[side].data)[i] =
          (uint16_t)(i + side * (i % 2 ? 40503 * (i % 997) : i % 511 + 1));
  }
  assert_ok(call(compile(source), in, 2, out, 5));
  for (int i = 0; i < CODES; i++) {
    double x = get_float(&in[0], i), y = get_float(&in[1], i);
    double exact[] = {x + y, x - y, x * y, x / y, isunordered(x, y) ? NAN : fmax(x, y)};
    for (size_t op = 0; op < COUNT_OF(exact); op++) assert_rounded(&out[op], i, exact[op]);
  }
}

RUN_TESTS(TEST(narrowing_rounds_to_nearest_even), TEST(arithmetic_is_right_for_every_code))
