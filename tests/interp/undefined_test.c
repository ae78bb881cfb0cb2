/* What interp reports, and what it must not. */
#include "support/testing.h"

/* `body` starts at line 2, takes %x and %y to %r, and has %t, %m and %i, which is y as an index. */
static lockstep_status_t run_on(const char *body, int x, int y, DLTensor *result) {
  return call(compile(format("func.func @f(%%x: i32, %%y: i32, %%i: index, %%t: tensor<4xi32>, "
                             "%%m: memref<4xi32>) -> i32 {\n%s\n  return %%r : i32\n}",
                             body)),
              ARGUMENTS(ARRAY(I32, "", x), ARRAY(I32, "", y), ARRAY(I64, "", y),
                        array_of(I32, "4", NULL), array_of(I32, "4", NULL)),
              result, 1);
}

/* Each body gives `value` for the harmless y, and faults for the other. */
static const struct {
  const char *body;
  int x, harmless, value, harmful;
  lockstep_fault_kind_t kind;
  int line;
  const char *words;
} cases[] = {
    {"%r = arith.divsi %x, %y : i32", 7, -2, -3, 0, LOCKSTEP_FAULT_ASSERT, 2, "division by zero"},
    {"%r = arith.floordivsi %x, %y : i32", INT32_MIN, 1 << 30, -2, -1, LOCKSTEP_FAULT_ASSERT, 2,
     "overflows"},
    {"%r = arith.addi %x, %y overflow<nsw> : i32", INT32_MAX, -1, INT32_MAX - 1, 1,
     LOCKSTEP_FAULT_POISON, 2, "under nsw, which gives poison, and that reaches result 0 (line 3)"},
    {"%r = arith.subi %x, %y overflow<nuw> : i32", 1, 1, 0, 2, LOCKSTEP_FAULT_POISON, 2,
     "under nuw"},
    {"%r = arith.shli %x, %y overflow<nsw> : i32", -1, 31, INT32_MIN, 32, LOCKSTEP_FAULT_POISON, 2,
     "by the width"},
    {"%r = arith.divui %x, %y exact : i32", 6, 3, 2, 4, LOCKSTEP_FAULT_POISON, 2, "marked exact"},
    {"%f = arith.sitofp %y : i32 to f32\n%r = arith.fptoui %f : f32 to i32", 0, 5, 5, -1,
     LOCKSTEP_FAULT_POISON, 3, "cannot hold"},
    {"%p = arith.shrui %x, %y : i32\n%c = arith.cmpi eq, %p, %x : i32\n"
     "%r = scf.if %c -> i32 { scf.yield %x : i32 } else { scf.yield %y : i32 }",
     8, 1, 1, 40, LOCKSTEP_FAULT_POISON, 2, "decides a branch (line 4)"},
    {"%p = ub.poison : i32\n%c = arith.cmpi eq, %x, %y : i32\n%r = arith.select %c, %x, %p : i32",
     3, 3, 3, 4, LOCKSTEP_FAULT_POISON, 2, "'ub.poison'"},
    {"%r = tensor.extract %t[%i] : tensor<4xi32>", 0, 3, 3, 4, LOCKSTEP_FAULT_OUT_OF_BOUNDS, 2,
     "a read at index 4 of dimension 0, whose size is 4"},
    {"memref.store %x, %m[%i] : memref<4xi32>\n%r = memref.load %m[%i] : memref<4xi32>", 9, 0, 9,
     -1, LOCKSTEP_FAULT_OUT_OF_BOUNDS, 2, "a write at index -1"},
    {"%s = tensor.extract_slice %t[%i] [2] [2] : tensor<4xi32> to tensor<2xi32>\n%r = "
     "tensor.extract %s[%i] : tensor<2xi32>",
     0, 1, 3, 2, LOCKSTEP_FAULT_OUT_OF_BOUNDS, 2, "a slice reaches index 4"},
    {"%v = memref.reinterpret_cast %m to offset: [2], sizes: [4], strides: [1] : memref<4xi32> to "
     "memref<4xi32, strided<[1], offset: 2>>\n"
     "%r = memref.load %v[%i] : memref<4xi32, strided<[1], offset: 2>>",
     0, 1, 3, 2, LOCKSTEP_FAULT_OUT_OF_BOUNDS, 3, "through a view"},
    {"%v = vector.load %m[%i] : memref<4xi32>, vector<2xi32>\n%r = vector.reduction <add>, %v : "
     "vector<2xi32> into i32",
     0, 2, 5, 3, LOCKSTEP_FAULT_OUT_OF_BOUNDS, 2, "from outside its memref"},
    {"%e = tensor.empty() : tensor<2xi32>\n%c0 = arith.constant 0 : index\n"
     "%w = tensor.insert %x into %e[%c0] : tensor<2xi32>\n%r = tensor.extract %w[%i] : "
     "tensor<2xi32>",
     6, 0, 6, 1, LOCKSTEP_FAULT_UNINITIALIZED, 2, "nothing writes"},
    {"%a = memref.alloc() : memref<i32>\nmemref.store %x, %a[] : memref<i32>\n%c = arith.cmpi eq, "
     "%x, %y : i32\n"
     "scf.if %c { memref.dealloc %a : memref<i32> }\n%r = memref.load %a[] : memref<i32>",
     6, 0, 6, 6, LOCKSTEP_FAULT_OUT_OF_BOUNDS, 6, "freed at line 5"},
    {"%a = memref.alloca_scope -> memref<4xi32> {\n%b = memref.alloca() : memref<4xi32>\n%c = "
     "arith.cmpi eq, %x, %y : i32\n"
     "%d = arith.select %c, %b, %m : memref<4xi32>\nmemref.alloca_scope.return %d : "
     "memref<4xi32>\n}\n%r = memref.load %a[%i] : memref<4xi32>",
     1, 2, 2, 1, LOCKSTEP_FAULT_OUT_OF_BOUNDS, 8, "freed at line 2"},
    {"%z = arith.constant 0 : i32\n%r = scf.for %k = %z to %x step %y iter_args(%s = %z) -> i32 : "
     "i32 { scf.yield %k : i32 }",
     7, 3, 6, 0, LOCKSTEP_FAULT_UNDEFINED, 3, "step is not positive"},
};

static void each_fault_has_its_kind_and_line(void **state UNUSED) {
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    DLTensor result;
    assert_ok(run_on(cases[i].body, cases[i].x, cases[i].harmless, &result));
    assert_values(result, "", cases[i].value);
    assert_status(run_on(cases[i].body, cases[i].x, cases[i].harmful, &result),
                  LOCKSTEP_KERNEL_FAULT, cases[i].words);
    assert_int_equal(error.fault, cases[i].kind);
    assert_int_equal(error.line, cases[i].line);
  }
}

/* A tensor that dies at an op is changed in place there. */
static void a_tensor_that_is_still_needed_keeps_its_values(void **state UNUSED) {
  DLTensor result;
  assert_ok(run_on(
      "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n"
      "%own = arith.addi %t, %t : tensor<4xi32>\n"
      "%square = tensor.expand_shape %own [[0, 1]] output_shape [2, 2] : tensor<4xi32> into "
      "tensor<2x2xi32>\n"
      "%last = scf.for %k = %c0 to %i step %c1 iter_args(%u = %own) -> tensor<4xi32> {\n"
      "  %w = tensor.insert %x into %u[%k] : tensor<4xi32>\n  scf.yield %w : tensor<4xi32>\n}\n"
      "%old = tensor.extract %square[%c0, %c1] : tensor<2x2xi32>\n"
      "%new = tensor.extract %last[%c1] : tensor<4xi32>\n%r = arith.subi %new, %old : i32",
      100, 4, &result));
  assert_values(result, "", 98);
}

static void endless_recursion_is_an_error(void **state UNUSED) {
  assert_status(call(compile("func.func @main() {\n  call @main() : () -> ()\n  return\n}"), NULL,
                     0, NULL, 0),
                LOCKSTEP_UNSUPPORTED, "test.mlir:2:3: interp follows calls only");
}

RUN_TESTS(TEST(each_fault_has_its_kind_and_line),
          TEST(a_tensor_that_is_still_needed_keeps_its_values), TEST(endless_recursion_is_an_error))
