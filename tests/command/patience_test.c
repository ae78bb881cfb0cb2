/* A run that is slow is told from one that is stuck, and either can be stopped. */
#include "support/testing.h"

/* It would take centuries. */
static const char counted[] = "func.func @f(%x: f64) -> f64 {\n"
                              "  %c0 = arith.constant 0 : index\n  %c3 = arith.constant 3 : index\n"
                              "  %n = arith.constant 0x4000000000000000 : index\n"
                              "  %r = scf.for %i = %c0 to %n step %c3 iter_args(%s = %x) -> f64 {\n"
                              "    %t = math.cos %s : f64\n    scf.yield %t : f64\n  }\n"
                              "  return %r : f64\n}";

static const char endless[] = "func.func @f(%x: f64) -> f64 {\n  %true = arith.constant true\n"
                              "  %r = scf.while (%s = %x) : (f64) -> f64 {\n"
                              "    scf.condition(%true) %s : f64\n  } do {\n  ^bb0(%s: f64):\n"
                              "    %t = math.cos %s : f64\n    scf.yield %t : f64\n  }\n"
                              "  return %r : f64\n}";

#define BRANCHES                                                                                   \
  "  cf.br ^round(%x : f64)\n^round(%s: f64):\n  %t = math.cos %s : f64\n"                         \
  "  %again = arith.cmpf ord, %t, %t : f64\n"                                                      \
  "  cf.cond_br %again, ^round(%t : f64), ^done\n^done:\n"

static const char branches[] = "func.func @f(%x: f64) -> f64 {\n" BRANCHES "  return %t : f64\n}";

static const char branches_in_region[] =
    "func.func @f(%x: f64) -> f64 {\n  %r = scf.execute_region -> f64 no_inline {\n" BRANCHES
    "  scf.yield %t : f64\n  }\n  return %r : f64\n}";

static const char lowered[] =
    "llvm.func @f(%x: f64) -> f64 {\n  llvm.br ^round(%x : f64)\n^round(%s: f64):\n"
    "  %t = llvm.intr.cos(%s) : (f64) -> f64\n  %again = llvm.fcmp \"ord\" %t, %t : f64\n"
    "  llvm.cond_br %again, ^round(%t : f64), ^done\n^done:\n  llvm.return %t : f64\n}";

/* Never more than 100 calls deep, and yet 2^100 calls. */
static const char recursive[] =
    "func.func @f(%x: f64) -> f64 {\n  %most = arith.constant 100.0 : f64\n"
    "  %deep = arith.cmpf ogt, %x, %most : f64\n  %r = scf.if %deep -> f64 {\n"
    "    scf.yield %x : f64\n  } else {\n    %one = arith.constant 1.0 : f64\n"
    "    %y = arith.addf %x, %one : f64\n    %a = func.call @f(%y) : (f64) -> f64\n"
    "    %t = math.cos %a : f64\n    %z = arith.maximumf %y, %t : f64\n"
    "    %b = func.call @f(%z) : (f64) -> f64\n    scf.yield %b : f64\n  }\n  return %r : f64\n}";

#define KERNEL(waiting)                                                                            \
  "func.func @f(%x: f64) -> f64 {\n  %c1 = arith.constant 1 : index\n"                             \
  "  %out = memref.alloc() : memref<f64>\n"                                                        \
  "  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)\n"                      \
  "      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {\n" waiting BRANCHES         \
  "  memref.store %t, %out[] : memref<f64>\n  gpu.terminator\n  }\n"                               \
  "  %r = memref.load %out[] : memref<f64>\n  return %r : f64\n}"

static void slow_is_not_a_fault(void **state UNUSED) {
  const char *path = write_file("slow.mlir", counted);
  assert_says(4, "budget", "check '%s' --backend ref --budget 0.5", path);
  assert_says(4, "budget", "run '%s' --backend ref --timeout 2 --budget 3", path);
}

static bool stop_at_third_pulse(void *count, bool advancing) {
  (void)advancing;
  return ++*(int *)count < 3;
}

static void a_listener_can_stop_any_loop(void **state UNUSED) {
  const char *const sources[] = {counted, endless,   branches,   branches_in_region,
                                 lowered, recursive, KERNEL(""), KERNEL("  gpu.barrier\n")};
  for (size_t i = 0; i < COUNT_OF(sources); i++) {
    int pulses = 0;
    lockstep_context_swap_pulse(context, (lockstep_pulse_t){stop_at_third_pulse, &pulses});
    DLTensor result;
    assert_status(call(compile(sources[i]), ARGUMENTS(ARRAY(F64, "", 1)), &result, 1),
                  LOCKSTEP_INTERRUPTED, "interrupted");
    assert_int_equal(pulses, 3);
    lockstep_context_swap_pulse(context, (lockstep_pulse_t){0});
  }
}

/* Such a loop is cut into strips of 4096 rounds. */
static void a_pulse_changes_no_loop(void **state UNUSED) {
  static const struct {
    const char *type;
    int64_t low, high, step;
  } loops[] = {{"index", 0, 8192, 1},
               {"index", 5, -5, 1},
               {"i16", -30000, 30001, 7},
               {"i32", INT32_MAX - 20000, INT32_MAX - 3, 3},
               {"i64", INT64_MAX - 9000, INT64_MAX - 2, 2}};
  for (size_t i = 0; i < COUNT_OF(loops); i++) {
    const char *path = write_file(
        "loop.mlir",
        format(
            "!t = %s\nfunc.func @f(%%low: !t, %%high: !t) -> (i64, !t) {\n"
            "  %%step = arith.constant %lld : !t\n  %%c0 = arith.constant 0 : i64\n"
            "  %%c1 = arith.constant 1 : i64\n  %%r:2 = scf.for %%i = %%low to %%high step %%step\n"
            "      iter_args(%%n = %%c0, %%last = %%low) -> (i64, !t) : !t {\n"
            "    %%m = arith.addi %%n, %%c1 : i64\n    scf.yield %%m, %%i : i64, !t\n  }\n"
            "  return %%r#0, %%r#1 : i64, !t\n}",
            loops[i].type, (long long)loops[i].step));
    long long rounds = 0, last = loops[i].low;
    for (int64_t at = loops[i].low; at < loops[i].high; at += loops[i].step, rounds++) last = at;
    process_t run = run_lockstep("run '%s' --backend ref --input=%lld --input=%lld", path,
                                 (long long)loops[i].low, (long long)loops[i].high);
    assert_contains(run.out, format("= %lld\nresult 1", rounds));
    assert_true(string_ends_with(run.out, format("= %lld\n", last)));
  }
}

RUN_TESTS(TEST(a_pulse_changes_no_loop), TEST(slow_is_not_a_fault),
          TEST(a_listener_can_stop_any_loop))
