/* The small formats and languages that the project reads and writes itself. */
#include "calls/assume.h"
#include "support/floats.h"
#include "support/testing.h"

#include <math.h>

static void narrow_floats_round_trip(void **state UNUSED) {
  for (unsigned bits = 0; bits <= UINT16_MAX; bits++) {
    double half = f16_to_double((uint16_t)bits), brain = bf16_to_double((uint16_t)bits);
    assert_true(isnan(half) ? (bits & 0x7FFF) > 0x7C00 : f16_from_double(half) == bits);
    assert_true(isnan(brain) ? (bits & 0x7FFF) > 0x7F80 : bf16_from_double(brain) == bits);
  }
  assert_true(f16_to_double(0x3C00) == 1 && f16_to_double(1) == 0x1p-24 &&
              bf16_to_double(0xC000) == -2);
}

static void narrowing_rounds_once_to_even(void **state UNUSED) {
  assert_int_equal(bf16_from_double(1 + 0x1p-8), 0x3F80);
  assert_int_equal(bf16_from_double(1 + 0x1p-8 + 0x1p-40), 0x3F81);
  assert_int_equal(f16_from_double(65519), 0x7BFF);
  assert_int_equal(f16_from_double(65520), 0x7C00);
  assert_int_equal(f16_from_double(0x1p-25), 0);
  assert_int_equal(f16_from_double(0x1.8p-25), 1);
  DLTensor results[2];
  assert_ok(call(compile("func.func @f(%x: f64, %y: f32) -> (bf16, bf16) {\n"
                         "  %a = arith.truncf %x : f64 to bf16\n  %b = arith.truncf %y : f32 to "
                         "bf16\n  return %a, %b : bf16, bf16\n}"),
                 ARGUMENTS(ARRAY(F64, "", 1 + 0x1p-8 + 0x1p-40), ARRAY(F32, "", 0x1.8p-133)),
                 results, 2));
  assert_values(results[0], "", 1 + 0x1p-7);
  assert_values(results[1], "", 0x1p-132);
}

static bool k_is_24(void *user UNUSED, const char *name, size_t length, int64_t *out_size) {
  *out_size = 24;
  return length == 1 && *name == 'K';
}

static bool holds(const char *text) {
  bool result = false;
  assert_ok(assume_evaluate(text, k_is_24, NULL, &result, &error));
  return result;
}

static void assumptions_follow_c(void **state UNUSED) {
  assert_true(holds("K % 8 == 0") && holds("2 + K * 2 == 50 && !(K < 24) ") &&
              holds("K - 4 - 4 == 16") && holds("K > 30 || K <= 24"));
  assert_false(holds("K % 5 == 0") || holds("K / 0 == 0") || holds("K != 24"));
  bool ignored = false;
  assert_status(assume_evaluate("K + M", k_is_24, NULL, &ignored, &error),
                LOCKSTEP_INVALID_ARGUMENT, "column 5: no --shape has this name");
  assert_status(assume_evaluate("(K", k_is_24, NULL, &ignored, &error), LOCKSTEP_INVALID_ARGUMENT,
                "')' is missing");
  assert_status(assume_evaluate("K = 8", k_is_24, NULL, &ignored, &error),
                LOCKSTEP_INVALID_ARGUMENT, "an operator is missing");
}

static void destroy_buffer(void *buffer) { lockstep_buffer_destroy(buffer); }

static lockstep_status_t read_npy(const char *header, const char *data, size_t size,
                                  DLTensor *out) {
  const char *path = temporary_path("x.npy");
  FILE *file = fopen(path, "wb");
  if (!file) return LOCKSTEP_NOT_FOUND;
  fprintf(file, "\x93NUMPY%c%c%c%c%s", 1, 0, (int)strlen(header), 0, header);
  assert_true(fwrite(data, 1, size, file) == size && fclose(file) == 0);
  DLManagedTensor *array = NULL;
  TRY(npy_read(path, &array, &error));
  *out = ((DLManagedTensor *)at_test_end(array, destroy_buffer))->dl_tensor;
  return LOCKSTEP_OK;
}

static void reads_npy_in_any_order(void **state UNUSED) {
  DLTensor array;
  assert_ok(read_npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }",
                     "\0\1\0\2\0\3\0\4\0\5\1\0", 12, &array));
  assert_values(array, "2x3", 1, 3, 5, 2, 4, 256);
  assert_status(
      read_npy("{'descr': '<i2', 'fortran_order': False, 'shape': (4,), }", "\0\1", 2, &array),
      LOCKSTEP_INVALID_ARGUMENT, "x.npy: it is cut short");
  assert_status(read_npy("{'descr': '|O', 'fortran_order': False, 'shape': (), }", "", 0, &array),
                LOCKSTEP_INVALID_ARGUMENT, "pickled");
  assert_status(read_npy("{'descr': '<f4', 'shape': (9223372036854775807, 2), }", "", 0, &array),
                LOCKSTEP_INVALID_ARGUMENT, "overflow");
  assert_status(read_npy("{'descr': '<f4', 'shape': (3", "", 0, &array), LOCKSTEP_INVALID_ARGUMENT,
                "no valid shape");
}

RUN_TESTS(TEST(narrow_floats_round_trip), TEST(narrowing_rounds_once_to_even),
          TEST(assumptions_follow_c), TEST(reads_npy_in_any_order))
