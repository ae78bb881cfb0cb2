/* Sizes past 32-bit indices, and past the 65,535 blocks that a grid's y and z can have. */
#include "support/testing.h"

static void more_than_two_billion_elements(void **state UNUSED) {
  const int64_t size = ((int64_t)1 << 31) + 77;
  lockstep_executable_t *executable = compile(
      "!m = memref<?xi8>\nfunc.func @f(%m: !m) -> memref<i8> {\n"
      "  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = "
      "[\"parallel\"]} outs(%m : !m) {\n"
      "  ^bb0(%unused: i8):\n"
      "    %i = linalg.index 0 : index\n    %c25 = arith.constant 25 : index\n"
      "    %high = arith.shrui %i, %c25 : index\n    %byte = arith.index_cast %high : index to i8\n"
      "    linalg.yield %byte : i8\n  }\n"
      "  %zero = arith.constant 0 : i8\n  %sum = memref.alloc() : memref<i8>\n"
      "  linalg.fill ins(%zero : i8) outs(%sum : memref<i8>)\n"
      "  linalg.reduce { arith.addi } ins(%m : !m) outs(%sum : memref<i8>) dimensions = [0]\n"
      "  return %sum : memref<i8>\n}");
  DLManagedTensor *buffer = NULL;
  DLTensor sum;
  assert_ok(lockstep_buffer_create(backend, I8, 1, &size, &buffer, &error));
  assert_ok(call(executable, &buffer->dl_tensor, 1, &sum, 1));
  assert_values(view_of(buffer->dl_tensor, ((int64_t)1 << 31) - 1, "3", "1"), "3", 63, 64, 64);
  assert_values(view_of(buffer->dl_tensor, size - 1, "1", "1"), "1", 64);
  assert_values(sum, "", 77 * 64 % 256); /* each whole run of 2^25 adds a multiple of 256 */
  lockstep_buffer_destroy(buffer);
}

static void more_than_65535_blocks(void **state UNUSED) {
  lockstep_executable_t *executable = compile(
      "!t = tensor<70000x2x2xi32>\nfunc.func @f(%a: !t) -> !t {\n"
      "  %c = linalg.batch_matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t\n  return %c : !t\n}");
  DLTensor a = array_of(I32, "70000x2x2", NULL), c;
  for (int64_t i = 0; i < tensor_count(&a); i++)
    array_set_integer(&a, i, i % 4 == 3 ? i / 400 : i % 4);
  assert_ok(call(executable, &a, 1, &c, 1));
  assert_values(view_of(c, (int64_t)4 * 69999, "4", "1"), "4", 2, 700, 1400, 2 + 699 * 699 + 699);
}

RUN_TESTS(TEST(more_than_two_billion_elements), TEST(more_than_65535_blocks))
