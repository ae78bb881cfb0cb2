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
  const char *const sources[] = {counted, endless};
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

RUN_TESTS(TEST(slow_is_not_a_fault), TEST(a_listener_can_stop_any_loop))
