/* What every backend must do with arguments and results. */
#include "support/testing.h"

#include <math.h>

static const char add_source[] =
    "func.func @add(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {\n"
    "  %sum = arith.addf %a, %b : tensor<?x?xf32>\n"
    "  return %sum : tensor<?x?xf32>\n}";
static const char twice_source[] =
    "func.func @twice(%x: memref<?x?xf32>, %y: memref<?x?xf32>) {\n"
    "  linalg.add ins(%x, %x : memref<?x?xf32>, memref<?x?xf32>) outs(%y : memref<?x?xf32>)\n"
    "  return\n}";

static void every_element_type(void **state UNUSED) {
  const struct {
    const char *type, *op;
    DLDataType dtype;
  } types[] = {
      {"i8", "arith.addi", I8},     {"i16", "arith.addi", I16},   {"i32", "arith.addi", I32},
      {"i64", "arith.addi", I64},   {"index", "arith.addi", I64}, {"f16", "arith.addf", F16},
      {"bf16", "arith.addf", BF16}, {"f32", "arith.addf", F32},   {"f64", "arith.addf", F64},
      {"i5", "arith.addi", I8},     {"i24", "arith.addi", I32}};
  for (size_t i = 0; i < COUNT_OF(types); i++) {
    lockstep_executable_t *executable =
        compile(format("!t = %s\nfunc.func @f(%%x: tensor<3x!t>, %%s: !t) -> (tensor<3x!t>, !t) {\n"
                       "  %%all = tensor.splat %%s : tensor<3x!t>\n"
                       "  %%y = %s %%x, %%all : tensor<3x!t>\n"
                       "  %%t = %s %%s, %%s : !t\n"
                       "  return %%y, %%t : tensor<3x!t>, !t\n}",
                       types[i].type, types[i].op, types[i].op));
    DLTensor results[2];
    assert_ok(call(executable,
                   ARGUMENTS(ARRAY(types[i].dtype, "3", -7, 1, 9), ARRAY(types[i].dtype, "", -3)),
                   results, 2));
    assert_true(same_dtype(results[0].dtype, types[i].dtype));
    assert_values(results[0], "3", -10, -2, 6);
    assert_values(results[1], "", -6);
  }
}

static void truth_values_and_complex_numbers(void **state UNUSED) {
  lockstep_executable_t *executable = compile(
      "!c = complex<f32>\nfunc.func @f(%m: tensor<3xi1>, %flip: i1, %z: tensor<2x!c>, %w: !c) -> "
      "(tensor<3xi1>, i1, tensor<2x!c>, !c) {\n"
      "  %all = tensor.splat %flip : tensor<3xi1>\n"
      "  %flipped = arith.xori %m, %all : tensor<3xi1>\n"
      "  %scaled = linalg.map ins(%z : tensor<2x!c>) outs(%z : tensor<2x!c>) (%e: !c, %o: !c) { %p "
      "= complex.mul %e, %w : !c linalg.yield %p : !c }\n"
      "  %conjugate = complex.conj %w : !c\n"
      "  return %flipped, %flip, %scaled, %conjugate : tensor<3xi1>, i1, tensor<2x!c>, !c\n}");
  DLTensor results[4];
  assert_ok(call(executable,
                 ARGUMENTS(ARRAY(I1, "3", 1, 0, 1), ARRAY(I1, "", 1), ARRAY(C64, "2", 1, 2, 3, 4),
                           ARRAY(C64, "", 0, 1)),
                 results, 4));
  assert_values(results[0], "3", 0, 1, 0);
  assert_values(results[1], "", 1);
  assert_values(results[2], "2", -2, 1, -4, 3);
  assert_values(results[3], "", 0, -1);
}

static void empty_and_rank_zero(void **state UNUSED) {
  DLTensor result,
      nothing = {.device = HOST_DEVICE, .ndim = 2, .dtype = F32, .shape = (int64_t[]){0, 5}};
  assert_ok(call(compile(add_source), ARGUMENTS(nothing, nothing), &result, 1));
  assert_true(shape_is_same(&result, &nothing));
  lockstep_executable_t *sum =
      compile("func.func @f(%x: tensor<?x?xf32>, %start: tensor<f32>) -> tensor<f32> {\n"
              "  %s = linalg.reduce { arith.addf } ins(%x : tensor<?x?xf32>) outs(%start : "
              "tensor<f32>) dimensions = [0, 1]\n"
              "  return %s : tensor<f32>\n}");
  assert_ok(call(sum, ARGUMENTS(nothing, ARRAY(F32, "", -0.0)), &result, 1));
  assert_values(result, "", -0.0);
  assert_ok(call(sum, ARGUMENTS(array_of(F32, "2x3", NULL), ARRAY(F32, "", 100)), &result, 1));
  assert_values(result, "", 115);
}

static void tensor_arguments_are_never_overwritten(void **state UNUSED) {
  lockstep_executable_t *executable =
      compile("func.func @f(%x: tensor<3xf32>) -> tensor<3xf32> {\n"
              "  %y = linalg.add ins(%x, %x : tensor<3xf32>, tensor<3xf32>) outs(%x : "
              "tensor<3xf32>) -> tensor<3xf32>\n"
              "  return %y : tensor<3xf32>\n}");
  DLTensor x = on_device(ARRAY(F32, "3", 1, 2, 3)), result;
  assert_ok(call(executable, ARGUMENTS(x), &result, 1));
  assert_values(result, "3", 2, 4, 6);
  assert_values(x, "3", 1, 2, 3);
  assert_int_equal(result.device.device_type, x.device.device_type);
}

static void results_that_alias_get_their_own_memory(void **state UNUSED) {
  lockstep_executable_t *executable =
      compile("!t = tensor<2xf32>\nfunc.func @f(%x: !t) -> (!t, !t, !t, !t, tensor<1xf32>) {\n"
              "  %y = arith.mulf %x, %x : !t\n"
              "  %c = arith.constant dense<[7.0, 8.0]> : !t\n"
              "  %part = tensor.extract_slice %y[1] [1] [1] : !t to tensor<1xf32>\n"
              "  return %y, %y, %x, %c, %part : !t, !t, !t, !t, tensor<1xf32>\n}");
  for (int round = 0; round < 2; round++) {
    DLTensor x = round ? on_device(ARRAY(F32, "2", 2, 3)) : ARRAY(F32, "2", 2, 3), results[5];
    assert_ok(call(executable, ARGUMENTS(x), results, 5));
    assert_values(results[0], "2", 4, 9);
    assert_values(results[1], "2", 4, 9);
    assert_values(results[2], "2", 2, 3);
    assert_values(results[3], "2", 7, 8);
    assert_values(results[4], "1", 9);
    for (int i = 0; i < 5; i++)
      for (int j = -1; j < i; j++)
        assert_false(tensor_overlaps(&results[i], j < 0 ? &x : &results[j]));
    if (on_host(&results[3]))
      array_set_float(&results[3], 0, -1); /* the constant is not handed out */
  }
}

static void strided_views_for_dense_parameters(void **state UNUSED) {
  lockstep_executable_t *add = compile(add_source), *twice = compile(twice_source);
  for (int round = 0; round < 2; round++) {
    DLTensor base = round ? on_device(array_of(F32, "12", NULL)) : array_of(F32, "12", NULL),
             result;
    assert_ok(call(add, ARGUMENTS(view_of(base, 1, "2x3", "1x2"), view_of(base, 11, "2x3", "0x-4")),
                   &result, 1));
    assert_values(result, "2x3", 12, 10, 8, 13, 11, 9);
    /* Interleaved, but with no element in common. */
    assert_ok(call(twice, ARGUMENTS(view_of(base, 1, "2x2", "6x2"), view_of(base, 0, "2x2", "6x2")),
                   NULL, 0));
    assert_values(base, "12", 2, 1, 6, 3, 4, 5, 14, 7, 18, 9, 10, 11);
  }
}

static void unaligned_pointers(void **state UNUSED) {
  DLTensor base = on_device(array_of(F32, "20", NULL)), result;
  assert_ok(call(compile(add_source),
                 ARGUMENTS(view_of(base, 1, "2x4", "4x1"), view_of(base, 11, "2x4", "4x1")),
                 &result, 1));
  assert_values(result, "2x4", 12, 14, 16, 18, 20, 22, 24, 26);
  DLTensor odd = view_of(on_device(array_of(F32, "9", NULL)), 0, "2x2", "4x2"),
           source = ARRAY(F32, "2x2", 1, 2, 3, 4);
  odd.byte_offset = 1;
  assert_ok(lockstep_buffer_copy(backend, &odd, &source, NULL, &error));
  assert_ok(call(compile(add_source), ARGUMENTS(odd, source), &result, 1));
  assert_values(result, "2x2", 2, 4, 6, 8);
}

static void strided_and_unranked_parameters(void **state UNUSED) {
  const char *const layouts[] = {"strided<[?, ?], offset: ?>", "strided<[?, 1], offset: ?>",
                                 "strided<[7, 2], offset: 3>", "strided<[1, 2]>"};
  for (size_t i = 0; i < COUNT_OF(layouts); i++) {
    lockstep_executable_t *executable =
        compile(format("!m = memref<2x2xf32, %s>\nfunc.func @f(%%m: !m) -> !m {\n"
                       "  linalg.mul ins(%%m, %%m : !m, !m) outs(%%m : !m)\n  return %%m : !m\n}",
                       layouts[i]));
    DLTensor base = on_device(array_of(F32, "12", NULL)), result;
    assert_ok(call(executable, ARGUMENTS(view_of(base, 2, "2x2", "7x2")), &result, 1));
    assert_values(result, "2x2", 4, 16, 81, 121);
    assert_values(base, "12", 0, 1, 4, 3, 16, 5, 6, 7, 8, 81, 10, 121);
  }
  DLTensor results[2];
  assert_ok(call(
      compile(
          "func.func @f(%m: memref<*xi32>) -> (index, memref<*xi32>) {\n"
          "  %rank = memref.rank %m : memref<*xi32>\n  return %rank, %m : index, memref<*xi32>\n}"),
      ARGUMENTS(view_of(array_of(I32, "6", NULL), 0, "1x2x2", "1x1x3")), results, 2));
  assert_values(results[0], "", 3);
  assert_values(results[1], "1x2x2", 0, 3, 1, 4);
}

static void arguments_that_share_memory(void **state UNUSED) {
  lockstep_executable_t *twice = compile(twice_source);
  DLTensor x = ARRAY(F32, "2x2", 1, 2, 3, 4);
  assert_ok(call(twice, ARGUMENTS(x, x), NULL, 0));
  assert_values(x, "2x2", 2, 4, 6, 8);
  /* In program order, each element doubles the one written four before it. */
  DLTensor base = on_device(array_of(F32, "16", NULL));
  assert_ok(call(twice,
                 ARGUMENTS(view_of(base, 0, "1x12", "12x1"), view_of(base, 4, "1x12", "12x1")),
                 NULL, 0));
  assert_values(base, "16", 0, 1, 2, 3, 0, 2, 4, 6, 0, 4, 8, 12, 0, 8, 16, 24);
}

static void fills_the_callers_outputs(void **state UNUSED) {
  lockstep_executable_t *add = compile(add_source);
  for (int round = 0; round < 2; round++) {
    DLTensor (*place)(DLTensor) = round ? on_device : to_host;
    DLTensor x = place(ARRAY(F32, "2x2", 1, 2, 3, 4)), dense = place(array_of(F32, "2x2", NULL)),
             base = place(array_of(F32, "6", NULL));
    assert_ok(call_into(add, ARGUMENTS(x, x), &dense, 1));
    assert_values(dense, "2x2", 2, 4, 6, 8);
    assert_ok(call_into(add, ARGUMENTS(x, x), ARGUMENTS(view_of(base, 1, "2x2", "1x3"))));
    assert_values(base, "6", 0, 2, 6, 3, 4, 8);
    assert_ok(call_into(add, ARGUMENTS(x, view_of(x, 0, "2x2", "1x2")), &x, 1));
    assert_values(x, "2x2", 2, 5, 5, 8);
    assert_status(call_into(add, ARGUMENTS(x, x), ARGUMENTS(view_of(base, 0, "3x2", "2x1"))),
                  LOCKSTEP_INVALID_ARGUMENT, "output 0 is 3x2xf32, but the result is 2x2xf32");
  }
}

static void wrong_calls_name_the_argument(void **state UNUSED) {
  lockstep_executable_t *add = compile(add_source);
  DLTensor x = array_of(F32, "2x3", NULL), result, elsewhere = x, hollow = x;
  elsewhere.device.device_type = kDLROCM;
  hollow.data = NULL;
  assert_status(call(add, ARGUMENTS(x), &result, 1), LOCKSTEP_INVALID_ARGUMENT,
                "@add takes 2 arguments, and got 1");
  assert_status(call(add, ARGUMENTS(x, x), NULL, 0), LOCKSTEP_INVALID_ARGUMENT,
                "@add has 1 result");
  assert_status(call(add, ARGUMENTS(x, array_of(F64, "2x3", NULL)), &result, 1),
                LOCKSTEP_INVALID_ARGUMENT, "argument 1 has type tensor<?x?xf32>, and got 2x3xf64");
  assert_status(call(add, ARGUMENTS(array_of(F32, "6", NULL), x), &result, 1),
                LOCKSTEP_INVALID_ARGUMENT, "argument 0 has type tensor<?x?xf32>, and got 6xf32");
  assert_status(call(add, ARGUMENTS(x, array_of(F32, "2x4", NULL)), &result, 1),
                LOCKSTEP_INVALID_ARGUMENT,
                "argument 1 has type tensor<?x?xf32>, and got 2x4xf32, but its dimension 1 must "
                "equal dimension 1 of argument 0, which is 2x3xf32");
  assert_status(call(add, ARGUMENTS(x, elsewhere), &result, 1), LOCKSTEP_INVALID_ARGUMENT,
                "argument 1 is on DLPack device (10, 0)");
  assert_status(call(add, ARGUMENTS(hollow, x), &result, 1), LOCKSTEP_INVALID_ARGUMENT,
                "argument 0 has no data");
  lockstep_executable_t *window =
      compile("!v = memref<?xf32>\nfunc.func @f(%x: !v, %w: !v, %y: !v) {\n"
              "  linalg.conv_1d ins(%x, %w : !v, !v) outs(%y : !v)\n  return\n}");
  assert_status(
      call(window,
           ARGUMENTS(array_of(F32, "5", NULL), array_of(F32, "3", NULL), array_of(F32, "4", NULL)),
           NULL, 0),
      LOCKSTEP_INVALID_ARGUMENT,
      "test.mlir:3:3: operand 0 of 'linalg.conv_1d' has size 5 in dimension 0, but needs at least "
      "6");
}

static void globals_keep_their_state(void **state UNUSED) {
  lockstep_executable_t *executable =
      compile("!m = memref<2xi32>\nmemref.global \"private\" @total : !m = dense<[10, 20]>\n"
              "func.func @f(%x: !m) -> !m {\n  %total = memref.get_global @total : !m\n"
              "  linalg.add ins(%total, %x : !m, !m) outs(%total : !m)\n  return %total : !m\n}");
  DLTensor first, second;
  assert_ok(call(executable, ARGUMENTS(ARRAY(I32, "2", 1, 2)), &first, 1));
  assert_ok(call(executable, ARGUMENTS(ARRAY(I32, "2", 1, 2)), &second, 1));
  assert_values(first, "2", 11, 22);
  assert_values(second, "2", 12, 24);
}

static void fuse_fma_rounds_once(void **state UNUSED) {
  const lockstep_entry_t *entry =
      entry_of("!t = tensor<1xf32>\nfunc.func @f(%x: !t, %c: !t) -> !t {\n"
               "  %square = arith.mulf %x, %x fastmath<fast> : !t\n"
               "  %y = arith.addf %square, %c fastmath<fast> : !t\n  return %y : !t\n}");
  for (int i = 0; i < 4; i++) {
    lockstep_options_t options = {
        .struct_size = sizeof options, .opt_level = i / 2 * 3, .fuse_fma = i % 2};
    lockstep_executable_t *executable = NULL;
    DLTensor result;
    assert_ok(lockstep_compile(entry, backend, &options, &executable, &error));
    assert_ok(call(executable,
                   ARGUMENTS(ARRAY(F32, "1", 1 + 0x1p-13), ARRAY(F32, "1", -1 - 0x1p-12)), &result,
                   1));
    lockstep_executable_destroy(executable);
    assert_values(result, "1", options.fuse_fma ? 0x1p-26 : 0);
  }
}

static void poison_has_one_value_everywhere(void **state UNUSED) {
  if (backend == find_backend("interp")) skip(); /* it reports the poison, as tests/interp tests */
  DLTensor results[4];
  assert_ok(
      call(compile("!i = tensor<4xi32>\n!f = tensor<4xf32>\nfunc.func @f(%x: !i, %by: !i, %a: !f, "
                   "%b: !f) -> (!i, !i, !i, !f) {\n"
                   "  %left = arith.shli %x, %by : !i\n  %right = arith.shrsi %x, %by : !i\n"
                   "  %whole = arith.fptosi %a : !f to !i\n  %most = arith.maxnumf %a, %b : !f\n"
                   "  return %left, %right, %whole, %most : !i, !i, !i, !f\n}"),
           ARGUMENTS(ARRAY(I32, "4", -8, -8, 8, 8), ARRAY(I32, "4", 1, 32, 33, -1),
                     ARRAY(F32, "4", NAN, 0x1p40, -0x1p40, -0.0), ARRAY(F32, "4", 1, NAN, 2, 0)),
           results, 4));
  assert_values(results[0], "4", -16, 0, 0, 0);
  assert_values(results[1], "4", -4, -1, 0, 0);
  assert_values(results[2], "4", 0, INT32_MAX, INT32_MIN, 0);
  assert_values(results[3], "4", 1, 0x1p40, 2, 0);
}

static void what_is_not_lowered_is_named(void **state UNUSED) {
  lockstep_executable_t *executable = NULL;
  const lockstep_entry_t *entry = entry_of(
      "func.func @f(%x: i32) -> i32 {\n  %y = spirv.BitCount %x : i32\n  return %y : i32\n}");
  assert_status(lockstep_compile(entry, backend, NULL, &executable, &error), LOCKSTEP_UNSUPPORTED,
                "test.mlir:2:8: 'spirv.BitCount'");
  assert_int_equal(error.line, 2);
  entry = entry_of("func.func private @nowhere(i32)\nfunc.func @f(%x: i32) {\n  call @nowhere(%x) "
                   ": (i32) -> ()\n  return\n}");
  assert_status(lockstep_compile(entry, backend, NULL, &executable, &error), LOCKSTEP_UNSUPPORTED,
                "'nowhere' is not defined");
}

static void times_a_call(void **state UNUSED) {
  double seconds = -1;
  DLTensor x = on_device(array_of(F32, "64x64", NULL)), y = on_device(x);
  lockstep_call_t request = {.struct_size = sizeof request,
                             .arguments = (DLTensor[]){x, y},
                             .argument_count = 2,
                             .seconds = &seconds};
  assert_ok(lockstep_call(compile(twice_source), &request, &error));
  assert_true(seconds > 0);
}

RUN_TESTS(TEST(every_element_type), TEST(truth_values_and_complex_numbers),
          TEST(empty_and_rank_zero), TEST(tensor_arguments_are_never_overwritten),
          TEST(results_that_alias_get_their_own_memory), TEST(strided_views_for_dense_parameters),
          TEST(unaligned_pointers), TEST(strided_and_unranked_parameters),
          TEST(arguments_that_share_memory), TEST(fills_the_callers_outputs),
          TEST(wrong_calls_name_the_argument), TEST(globals_keep_their_state),
          TEST(fuse_fma_rounds_once), TEST(poison_has_one_value_everywhere),
          TEST(what_is_not_lowered_is_named), TEST(times_a_call))
