/* A wide argmax is spread over the GPU, and still gives what the plain loop does. */
#include "support/testing.h"

#include <math.h>

enum { ROWS = 8, COLUMNS = 200 };

static const char *search_source(const char *type, const char *body) {
  return format(
      "!row = tensor<8x%s>\n!at = tensor<8xi64>\n!all = tensor<8x200x%s>\n"
      "func.func @f(%%x: !all, %%start: !row, %%none: !at) -> (!row, !at) {\n"
      "  %%r:2 = linalg.generic {iterator_types = [\"parallel\", \"reduction\"],\n"
      "      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>,\n"
      "                       affine_map<(i, j) -> (i)>]}\n"
      "      ins(%%x : !all) outs(%%start, %%none : !row, !at) {\n"
      "  ^bb0(%%v: %s, %%best: %s, %%old: i64):\n"
      "    %%j = linalg.index 1 : index\n    %%new = arith.index_cast %%j : index to i64\n"
      "    %s\n    %%at = arith.select %%wins, %%new, %%old : i64\n"
      "    linalg.yield %%kept, %%at : %s, i64\n  } -> (!row, !at)\n"
      "  return %%r#0, %%r#1 : !row, !at\n}",
      type, type, type, type, body, type);
}

/* Each row has ties, and for floats something that makes the order matter. */
static void assert_same_as_ref(DLDataType dtype, const char *type, const char *body) {
  static double values[ROWS][COLUMNS];
  double starts[ROWS] = {-100, 100, 0, -100, 100, -100, 100, 3};
  for (int row = 0; row < ROWS; row++)
    for (int j = 0; j < COLUMNS; j++) values[row][j] = (j * 7 + row) % 23 - 11;
  if (dtype.code == kDLFloat) {
    values[0][150] = values[1][2] = starts[2] = NAN;
    for (int j = 0; j < COLUMNS; j++) values[3][j] = values[4][j] = j % 3 ? 0.0 : -0.0;
    values[5][77] = INFINITY;
    values[6][99] = -INFINITY;
  }
  const char *source = search_source(type, body);
  assert_says(0, "row-reduction", "plan '%s' --backend cuda", write_file("f.mlir", source));
  DLTensor results[2][2], arguments[] = {array_of(dtype, "8x200", values[0]),
                                         array_of(dtype, "8", starts), array_of(I64, "8", NULL)};
  assert_ok(call(compile(source), arguments, 3, results[0], 2));
  assert_ok(
      call(compile_with(entry_of(source), find_backend("ref"), 0), arguments, 3, results[1], 2));
  double expected[ROWS];
  for (int i = 0; i < 2; i++) {
    for (int row = 0; row < ROWS; row++)
      expected[row] = holds_floats(results[1][i].dtype)
                          ? get_float(&results[1][i], row)
                          : (double)array_get_integer(&results[1][i], row);
    check_values(results[0][i], "8", expected, ROWS, __FILE__, __LINE__);
  }
}

static void as_pytorch_exports_it(void **state UNUSED) {
  assert_same_as_ref(
      F32, "f32",
      "%kept = arith.maximumf %v, %best : f32\n%wins = arith.cmpf ogt, %v, %best : f32");
}

static void as_tosa_lowers_it(void **state UNUSED) {
  assert_same_as_ref(F16, "f16",
                     "%above = arith.cmpf ugt, %v, %best : f16\n"
                     "%is_number = arith.cmpf ord, %best, %best : f16\n"
                     "%wins = arith.andi %above, %is_number : i1\n"
                     "%kept = arith.select %wins, %v, %best : f16");
}

static void the_last_of_the_least(void **state UNUSED) {
  assert_same_as_ref(
      F32, "f32",
      "%wins = arith.cmpf oge, %best, %v : f32\n%kept = arith.select %wins, %v, %best : f32");
}

static void signed_and_unsigned_integers(void **state UNUSED) {
  assert_same_as_ref(I8, "i8",
                     "%kept = arith.minsi %v, %best : i8\n%wins = arith.cmpi slt, %v, %best : i8");
  assert_same_as_ref(
      I32, "i32", "%kept = arith.maxui %v, %best : i32\n%wins = arith.cmpi uge, %v, %best : i32");
}

static void another_body_keeps_its_order(void **state UNUSED) {
  const char *mixed =
      "%kept = arith.maxsi %v, %best : i32\n%wins = arith.cmpi ugt, %v, %best : i32";
  assert_says(0, "ordered-reduction", "plan '%s' --backend cuda",
              write_file("f.mlir", search_source("i32", mixed)));
}

RUN_TESTS(TEST(as_pytorch_exports_it), TEST(as_tosa_lowers_it), TEST(the_last_of_the_least),
          TEST(signed_and_unsigned_integers), TEST(another_body_keeps_its_order))
