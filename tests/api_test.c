/* Modules, entries and signatures: all that needs no backend of a particular kind. */
#include "support/testing.h"

static lockstep_status_t find(const char *source, const char *name, const char **out_found) {
  lockstep_module_t *module = NULL;
  const lockstep_entry_t *entry = NULL;
  TRY(lockstep_module_create(context, source, strlen(source), "test.mlir", &module, &error));
  lockstep_status_t status = lockstep_module_find_entry(module, name, &entry, &error);
  if (entry && out_found) *out_found = format("%s", lockstep_entry_name(entry));
  lockstep_module_destroy(module);
  return status;
}

static void exports_only_its_api(void **state UNUSED) {
  const char *listing = "nm -D --defined-only '%s' | awk '{ print $3 }'";
  const char *library = run_shell(format(listing, build_path("lib/liblockstep.so"))).out;
  assert_contains(library, "lockstep_call\n");
  for (const char *line = library; *line; line = strchr(line, '\n') + 1)
    assert_true(starts_with(line, "lockstep_"));
  assert_string_equal(run_shell(format(listing, build_path("lib/lockstep/cuda.so"))).out,
                      "lockstep_plugin_backend\n");
}

static void bad_text_is_an_error_with_its_place(void **state UNUSED) {
  assert_status(find("func.func @f() {\n  return %x : f32\n}", NULL, NULL), LOCKSTEP_INVALID_IR,
                "test.mlir:2:10: ");
  assert_int_equal(error.line, 2);
  assert_status(find("func.func @f() -> f32 {\n  return\n}", NULL, NULL), LOCKSTEP_INVALID_IR,
                "test.mlir:2:3: ");
  assert_status(find("ML\xEFR\x01garbage", NULL, NULL), LOCKSTEP_INVALID_IR, "test.mlir");
  assert_status(find("", NULL, NULL), LOCKSTEP_NOT_FOUND, "no func.func");
}

static void missing_things_are_errors(void **state UNUSED) {
  lockstep_module_t *module = NULL;
  lockstep_backend_t *found = NULL;
  assert_status(lockstep_module_load(context, "no/such.mlir", &module, &error), LOCKSTEP_NOT_FOUND,
                "no/such.mlir: No such file");
  assert_status(lockstep_module_load(context, "/", &module, &error), LOCKSTEP_NOT_FOUND,
                "Is a directory");
  assert_status(lockstep_module_create(NULL, "", 0, NULL, &module, &error),
                LOCKSTEP_INVALID_ARGUMENT, "context is NULL");
  assert_status(lockstep_backend_find(context, "tpu", &found, &error), LOCKSTEP_NOT_FOUND,
                "ref, sim, interp, cuda");
  assert_int_equal(lockstep_backend_find(context, "tpu", &found, NULL), LOCKSTEP_NOT_FOUND);
  assert_null(module);
  assert_null(found);
}

static void reads_bytecode_with_its_resources(void **state UNUSED) {
  lockstep_module_t *module = NULL;
  const lockstep_entry_t *entry = NULL;
  DLTensor result;
  assert_ok(
      lockstep_module_load(context, build_path("share/kernels/weights.mlirbc"), &module, &error));
  assert_ok(lockstep_module_find_entry(module, NULL, &entry, &error));
  lockstep_executable_t *executable = compile_with(entry, backend, 3);
  lockstep_module_destroy(module);
  assert_ok(call(executable, ARGUMENTS(ARRAY(F32, "2", 10, 20)), &result, 1));
  assert_values(result, "2", 11, 22);
}

static void chooses_the_entry(void **state UNUSED) {
  const char *name = NULL, *two = "func.func @a() { return }\nfunc.func @b() { return }\n";
  assert_ok(
      find("func.func @leaf() { return }\nfunc.func @root() { call @leaf() : () -> ()\nreturn }",
           NULL, &name));
  assert_string_equal(name, "root");
  assert_ok(find(format("%sfunc.func @main() { return }", two), NULL, &name));
  assert_string_equal(name, "main");
  assert_ok(find("module { module @inner { func.func @deep() { return } } }", NULL, &name));
  assert_string_equal(name, "deep");
  assert_ok(find(two, "b", &name));
  assert_string_equal(name, "b");
  assert_status(find(two, NULL, NULL), LOCKSTEP_NOT_FOUND, "the choices are: a, b");
  assert_status(find(two, "c", NULL), LOCKSTEP_NOT_FOUND, "no function 'c'");
}

static void describes_the_signature(void **state UNUSED) {
  const lockstep_entry_t *entry = entry_of(
      "func.func @f(%a: tensor<?x4xbf16>, %b: memref<*xindex>, %c: memref<2xi1>, %d: i1) -> i1 {\n"
      "  %i = arith.constant 0 : index\n"
      "  memref.store %d, %c[%i] : memref<2xi1>\n"
      "  return %d : i1\n}");
  assert_int_equal(lockstep_entry_argument_count(entry), 4);
  const lockstep_param_t *a = lockstep_entry_argument(entry, 0),
                         *b = lockstep_entry_argument(entry, 1);
  assert_true(a->kind == LOCKSTEP_TENSOR && same_dtype(a->dtype, BF16) && a->rank == 2);
  assert_true(a->shape[0] == LOCKSTEP_DYNAMIC && a->shape[1] == 4);
  assert_string_equal(a->type, "tensor<?x4xbf16>");
  assert_true(b->kind == LOCKSTEP_MEMREF && same_dtype(b->dtype, I64) &&
              b->rank == LOCKSTEP_UNRANKED && !b->written);
  assert_true(lockstep_entry_argument(entry, 2)->written);
  assert_true(lockstep_entry_result(entry, 0)->kind == LOCKSTEP_SCALAR &&
              same_dtype(lockstep_entry_result(entry, 0)->dtype, I1));
  assert_null(lockstep_entry_argument(entry, 4));
  assert_null(lockstep_entry_result(entry, 1));
}

static void refuses_what_it_would_get_wrong(void **state UNUSED) {
  assert_status(find("func.func @f(%v: vector<4xf32>) { return }", NULL, NULL),
                LOCKSTEP_UNSUPPORTED, "argument 0 of @f has type vector<4xf32>");
  assert_status(find("func.func @f() {\n\"my.op\"() : () -> ()\nreturn }", NULL, NULL),
                LOCKSTEP_UNSUPPORTED, "test.mlir:2:1: 'my.op'");
  assert_status(
      find("!t = tensor<4xf32, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>\n"
           "func.func @f(%x: !t) -> !t { return %x : !t }",
           NULL, NULL),
      LOCKSTEP_UNSUPPORTED, "sparse");
}

static void gives_result_shapes_without_data(void **state UNUSED) {
  const lockstep_entry_t *entry = entry_of(
      "func.func @f(%x: tensor<?x?xf32>, %n: index) -> (tensor<?x?xf32>, f32, tensor<?x3xf32>) {\n"
      "  %zero = arith.constant 0.0 : f32\n"
      "  %y = math.exp %x : tensor<?x?xf32>\n"
      "  %p = tensor.pad %y low[0, 1] high[%n, 2] { ^bb0(%i: index, %j: index): tensor.yield %zero "
      ": f32 } : tensor<?x?xf32> to tensor<?x?xf32>\n"
      "  %s = tensor.splat %zero[%n] : tensor<?x3xf32>\n"
      "  return %p, %zero, %s : tensor<?x?xf32>, f32, tensor<?x3xf32>\n}");
  DLTensor x = {
      .device = {kDLCUDA, 0}, .ndim = 2, .dtype = F32, .shape = (int64_t[]){100000, 300000}};
  lockstep_shape_t shapes[3];
  assert_ok(lockstep_entry_result_shapes(entry, ARGUMENTS(x, ARRAY(I64, "", 5)), shapes, &error));
  assert_true(shapes[0].rank == 2 && shapes[0].sizes[0] == 100005 && shapes[0].sizes[1] == 300003);
  assert_true(shapes[1].rank == 0 && shapes[2].rank == 2 && shapes[2].sizes[0] == 5 &&
              shapes[2].sizes[1] == 3);

  entry = entry_of("func.func @f(%n: tensor<index>) -> tensor<?xf32> {\n"
                   "  %size = tensor.extract %n[] : tensor<index>\n"
                   "  %y = tensor.empty(%size) : tensor<?xf32>\n"
                   "  return %y : tensor<?xf32>\n}");
  assert_status(lockstep_entry_result_shapes(entry, ARGUMENTS(ARRAY(I64, "", 5)), shapes, &error),
                LOCKSTEP_UNSUPPORTED,
                "test.mlir:2:11: a result's shape depends on 'tensor.extract'");
}

static void takes_structs_of_other_sizes(void **state UNUSED) {
  const lockstep_entry_t *entry = entry_of("func.func @f() { return }");
  struct {
    lockstep_options_t known;
    char later[64];
  } newer = {LOCKSTEP_OPTIONS_INIT, "more"};
  newer.known.struct_size = sizeof newer;
  lockstep_executable_t *executable = NULL;
  assert_ok(lockstep_compile(entry, backend, &newer.known, &executable, &error));
  assert_ok(lockstep_call(
      executable,
      &(lockstep_call_t){.struct_size = offsetof(lockstep_call_t, stream), .seconds = (double *)1},
      &error));
  assert_status(lockstep_call(executable, &(lockstep_call_t){0}, &error), LOCKSTEP_INVALID_ARGUMENT,
                "LOCKSTEP_CALL_INIT");
  lockstep_executable_destroy(executable);
  newer.known.opt_level = 4;
  assert_status(lockstep_compile(entry, backend, &newer.known, &executable, &error),
                LOCKSTEP_INVALID_ARGUMENT, "from 0 to 3");
}

static void assert_fault(const char *body, lockstep_fault_kind_t kind, const char *words) {
  const lockstep_entry_t *entry =
      entry_of(format("func.func @f(%%m: memref<2x3xi32>, %%i: index) {\n%s\nreturn }", body));
  for (int level = 0; level <= 3; level += 3) {
    assert_status(call(compile_with(entry, backend, level),
                       ARGUMENTS(array_of(I32, "2x3", NULL), ARRAY(I64, "", 1)), NULL, 0),
                  LOCKSTEP_KERNEL_FAULT, words);
    assert_int_equal(error.fault, kind);
    assert_int_equal(error.line, 3);
  }
}

static void ref_reports_undefined_behaviour(void **state UNUSED) {
  assert_fault("%j = arith.constant 3 : index %v = memref.load %m[%i, %i] : memref<2x3xi32> %k = "
               "arith.subi %i, %i : index\n"
               "memref.store %v, %m[%k, %j] : memref<2x3xi32>",
               LOCKSTEP_FAULT_OUT_OF_BOUNDS,
               "a write at index 3 of dimension 1 of memref<2x3xi32>, whose size is 3");
  assert_fault("%z = arith.constant 0 : index\n%v = vector.load %m[%z, %i] : memref<2x3xi32>, "
               "vector<3xi32>\n"
               "vector.store %v, %m[%i, %z] : memref<2x3xi32>, vector<3xi32>",
               LOCKSTEP_FAULT_OUT_OF_BOUNDS, "a read at index 3 of dimension 1");
  assert_fault("%z = arith.constant 0 : index %one = memref.load %m[%z, %i] : memref<2x3xi32> "
               "%zero = memref.load %m[%z, %z] : memref<2x3xi32>\n"
               "%q = arith.divsi %one, %zero : i32\nmemref.store %q, %m[%z, %z] : memref<2x3xi32>",
               LOCKSTEP_FAULT_ASSERT, "division by zero");
  assert_fault("%no = arith.cmpi ne, %i, %i : index\ncf.assert %no, \"100% sure\"",
               LOCKSTEP_FAULT_ASSERT, "an assertion failed: 100% sure");
}

static void a_size_that_cannot_be_had_is_an_error(void **state UNUSED) {
  lockstep_executable_t *executable = compile("func.func @f(%n: index) -> tensor<?x?xf32> {\n"
                                              "  %one = arith.constant 1.0 : f32\n"
                                              "  %y = tensor.splat %one[%n, %n] : tensor<?x?xf32>\n"
                                              "  return %y : tensor<?x?xf32>\n}");
  DLTensor result;
  assert_status(call(executable, ARGUMENTS(ARRAY(I64, "", 1 << 30)), &result, 1),
                LOCKSTEP_OUT_OF_MEMORY, "asked for");
  assert_status(call(executable, ARGUMENTS(ARRAY(I64, "", 0x1p40)), &result, 1),
                LOCKSTEP_OUT_OF_MEMORY, "overflows");
  assert_status(call(executable, ARGUMENTS(ARRAY(I64, "", -1)), &result, 1), LOCKSTEP_OUT_OF_MEMORY,
                "negative");
}

static void the_example_program_runs(void **state UNUSED) {
  assert_string_equal(run_shell(format("'%s' sim", build_path("bin/example_call"))).out, "1 4 9\n");
}

RUN_TESTS(TEST(exports_only_its_api), TEST(bad_text_is_an_error_with_its_place),
          TEST(missing_things_are_errors), TEST(reads_bytecode_with_its_resources),
          TEST(chooses_the_entry), TEST(describes_the_signature),
          TEST(refuses_what_it_would_get_wrong), TEST(gives_result_shapes_without_data),
          TEST(takes_structs_of_other_sizes), TEST(ref_reports_undefined_behaviour),
          TEST(a_size_that_cannot_be_had_is_an_error), TEST(the_example_program_runs))
