/* The gpu dialect's ops, against values worked out by hand. */
#include "support/testing.h"

/* `body` has %t, the thread's rank, and leaves an i32 in %r, which lands in the result. */
static lockstep_status_t run_block(const char *threads, const char *buffers, const char *body,
                                   DLTensor *out) {
  const char *source =
      format("func.func @f(%%out: memref<?xi32>, %%x: index, %%y: index) {\n  %%c1 = "
             "arith.constant 1 : index\n"
             "  gpu.launch blocks(%%bx, %%by, %%bz) in (%%gx = %%c1, %%gy = %%c1, %%gz = %%c1) "
             "threads(%%tx, %%ty, %%tz) in (%%sx = %%x, %%sy = %%y, %%sz = %%c1) %s {\n"
             "    %%row = arith.muli %%ty, %%sx : index %%rank = arith.addi %%row, %%tx : index "
             "%%t = arith.index_cast %%rank : index to i32\n"
             "%s\n    memref.store %%r, %%out[%%rank] : memref<?xi32>\n    gpu.terminator\n  }\n  "
             "return\n}",
             buffers, body);
  DLTensor shape = array_of(I32, threads, NULL);
  *out = array_of(I32, format("%d", (int)tensor_count(&shape)), NULL);
  return call(compile(source),
              ARGUMENTS(*out, ARRAY(I64, "", (double)shape.shape[1]),
                        ARRAY(I64, "", (double)shape.shape[0])),
              NULL, 0);
}

#define assert_each(threads, buffers, body, expected)                                              \
  do {                                                                                             \
    DLTensor out;                                                                                  \
    assert_ok(run_block(threads, buffers, body, &out));                                            \
    for (int t = 0; t < tensor_count(&out); t++)                                                   \
      assert_int_equal(array_get_integer(&out, t), expected);                                      \
  } while (0)

static void ids(void **state UNUSED) {
  assert_each("7x10", "", "%l = gpu.lane_id %r = arith.index_cast %l : index to i32", t % 32);
  assert_each("7x10", "", "%l = gpu.subgroup_id : index %r = arith.index_cast %l : index to i32",
              t / 32);
  assert_each("7x10", "", "%l = gpu.num_subgroups : index %r = arith.index_cast %l : index to i32",
              3);
  assert_each("7x10", "", "%l = gpu.global_id y %r = arith.index_cast %l : index to i32", t / 10);
}

static void shuffles_of_wide_values_and_narrow_warps(void **state UNUSED) {
  assert_each("1x64", "",
              "%w = arith.constant 32 : i32 %o = arith.constant 9 : i32 %x64 = arith.sitofp %t : "
              "i32 to f64\n"
              "%s, %ok = gpu.shuffle xor %x64, %o, %w : f64 %r = arith.fptosi %s : f64 to i32",
              t ^ 9);
  const char *narrow =
      "%%w = arith.constant 12 : i32 %%o = arith.constant 5 : i32 %%none = arith.constant -1 : "
      "i32\n"
      "%%s, %%ok = gpu.shuffle %s %%t, %%o, %%w : i32 %%r = arith.select %%ok, %%s, %%none : i32";
  assert_each("1x12", "", format(narrow, "up"), t >= 5 ? t - 5 : -1);
  assert_each("1x12", "", format(narrow, "down"), t < 7 ? t + 5 : -1);
}

static void reductions(void **state UNUSED) {
  assert_each("1x70", "", "%r = gpu.subgroup_reduce add %t : (i32) -> i32",
              t < 32   ? 496
              : t < 64 ? 1520
                       : 399);
  assert_each("1x64", "",
              "%r = gpu.subgroup_reduce maxsi %t cluster(size = 4, stride = 2) : (i32) -> i32",
              t | 6);
  assert_each("9x11", "",
              "%f = arith.sitofp %t : i32 to f16 %m = gpu.all_reduce maximumf %f {} : (f16) -> f16 "
              "%r = arith.fptosi %m : f16 to i32",
              98);
  assert_each("1x1024", "",
              "%r = gpu.all_reduce %t { ^bb0(%a: i32, %b: i32): %s = arith.addi %a, %b : i32 "
              "gpu.yield %s : i32 } : (i32) -> i32",
              523776);
}

static void a_true_bit_converts_to_minus_one(void **state UNUSED) {
  const char *direct = "%bit = arith.trunci %t : i32 to i1 %f = arith.sitofp %bit : i1 to bf16\n"
                       "%half = arith.bitcast %f : bf16 to i16 %r = arith.extui %half : i16 to i32";
  const char *widened =
      "%one = arith.constant 1 : i32 %low = arith.andi %t, %one : i32\n"
      "%bit = arith.cmpi eq, %low, %one : i32 %wide = arith.extsi %bit : i1 to i8\n"
      "%f = arith.sitofp %wide : i8 to bf16\n"
      "%half = arith.bitcast %f : bf16 to i16 %r = arith.extui %half : i16 to i32";
  enum { BF16_MINUS_ONE = 0xbf80 };
  assert_each("1x8", "", direct, t % 2 ? BF16_MINUS_ONE : 0);
  assert_each("1x8", "", widened, t % 2 ? BF16_MINUS_ONE : 0);
}

static void private_memory_is_each_threads_own(void **state UNUSED) {
  assert_each(
      "1x96", "private(%mine: memref<2048xi32, #gpu.address_space<private>>)",
      "memref.store %t, %mine[%c1] : memref<2048xi32, #gpu.address_space<private>> gpu.barrier\n"
      "%r = memref.load %mine[%c1] : memref<2048xi32, #gpu.address_space<private>>",
      t);
}

static void atomics_make_a_lock(void **state UNUSED) {
  assert_each("1x64", "workgroup(%s: memref<2xi32, #gpu.address_space<workgroup>>)",
              "%c0 = arith.constant 0 : index %zero = arith.constant 0 : i32 %one = arith.constant "
              "1 : i32\n"
              "%first = arith.cmpi eq, %t, %zero : i32\n"
              "scf.if %first { memref.store %zero, %s[%c0] : memref<2xi32, "
              "#gpu.address_space<workgroup>> } gpu.barrier\n"
              "%last = arith.constant 63 : i32 %turn = arith.subi %last, %t : i32\n"
              "scf.while : () -> () {\n"
              "  %now = memref.atomic_rmw addi %zero, %s[%c0] : (i32, memref<2xi32, "
              "#gpu.address_space<workgroup>>) -> i32\n"
              "  %wait = arith.cmpi ne, %now, %turn : i32 scf.condition(%wait) } do { scf.yield }\n"
              "%r = memref.atomic_rmw addi %one, %s[%c0] : (i32, memref<2xi32, "
              "#gpu.address_space<workgroup>>) -> i32",
              63 - t);
}

static void a_launch_past_a_limit_names_it(void **state UNUSED) {
  DLTensor out;
  assert_status(run_block("33x32", "", "%r = arith.constant 0 : i32", &out), LOCKSTEP_UNSUPPORTED,
                "test.mlir:3: cannot launch: the number of threads in a block is 1056, and the "
                "limit is 1024");
}

static void the_model_reports_divergence(void **state UNUSED) {
  /* In PTX, neither waits for a thread that has exited. */
  if (!same_string(lockstep_backend_name(backend), "ref")) skip();
  static const char *const ops[] = {
      "gpu.barrier",
      "%s, %ok = gpu.shuffle xor %t, %r, %w : i32 memref.store %s, %out[%rank] : memref<?xi32>"};
  for (size_t i = 0; i < COUNT_OF(ops); i++) {
    DLTensor out;
    const char *body = format("%%r = arith.constant 7 : i32 %%w = arith.constant 32 : i32 %%few = "
                              "arith.cmpi slt, %%t, %%r : i32 scf.if %%few {\n%s }",
                              ops[i]);
    assert_status(run_block("1x64", "", body, &out), LOCKSTEP_KERNEL_FAULT, "never reach");
    assert_true(error.fault == LOCKSTEP_FAULT_DIVERGENT && error.line == 6);
  }
}

static void the_host_shares_memory_with_kernels(void **state UNUSED) {
  DLTensor x = ARRAY(F32, "4", 1, 2, 3, 4), result;
  assert_ok(
      call(compile("module attributes {gpu.container_module} {\n"
                   "gpu.module @m { func.func @square(%v: f32) -> f32 { %s = arith.mulf %v, %v : "
                   "f32 return %s : f32 }\n"
                   "  gpu.func @k(%a: memref<4xf32>) kernel { %i = gpu.block_id x %v = memref.load "
                   "%a[%i] : memref<4xf32>\n"
                   "    %s = func.call @square(%v) : (f32) -> f32 memref.store %s, %a[%i] : "
                   "memref<4xf32> gpu.return } }\n"
                   "func.func @f(%x: memref<4xf32>) -> f32 {\n  %c1 = arith.constant 1 : index %c4 "
                   "= arith.constant 4 : index\n"
                   "  %ten = arith.constant 10.0 : f32 memref.store %ten, %x[%c1] : memref<4xf32>\n"
                   "  %t0 = gpu.wait async %d, %t1 = gpu.alloc async [%t0] () : memref<4xf32>\n"
                   "  %t2 = gpu.memcpy async [%t1] %d, %x : memref<4xf32>, memref<4xf32>\n"
                   "  %t3 = gpu.launch_func async [%t2] @m::@k blocks in (%c4, %c1, %c1) threads "
                   "in (%c1, %c1, %c1) args(%d : memref<4xf32>)\n"
                   "  %t4 = gpu.memcpy async [%t3] %x, %d : memref<4xf32>, memref<4xf32>\n"
                   "  %t5 = gpu.dealloc async [%t4] %d : memref<4xf32> gpu.wait [%t5]\n"
                   "  gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) "
                   "args(%x : memref<4xf32>)\n"
                   "  %v = memref.load %x[%c1] : memref<4xf32> return %v : f32 } }"),
           &x, 1, &result, 1));
  assert_values(x, "4", 1, 100, 9, 16);
  assert_values(result, "", 100);
}

RUN_TESTS(TEST(ids), TEST(shuffles_of_wide_values_and_narrow_warps), TEST(reductions),
          TEST(a_true_bit_converts_to_minus_one), TEST(private_memory_is_each_threads_own),
          TEST(atomics_make_a_lock), TEST(a_launch_past_a_limit_names_it),
          TEST(the_model_reports_divergence), TEST(the_host_shares_memory_with_kernels))
