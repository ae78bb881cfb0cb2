/* The compile cache, through the command. */
#include "support/testing.h"

static const char source[] = "func.func @f(%%x: f32) -> f32 { %%k = arith.constant %d.0 : f32 %%y "
                             "= arith.mulf %%x, %%k : f32 "
                             "%%z = arith.addf %%y, %%k : f32 return %%z : f32 }";

static const char *use_cache(void) {
  setenv("LOCKSTEP_CACHE_DIR", temporary_path("cache"), true);
  return getenv("LOCKSTEP_CACHE_DIR");
}

static const char *command_for(int factor, const char *options) {
  return format("'%s' run '%s' --backend ref --input 2 %s", build_path("bin/lockstep"),
                write_file(format("%d.mlir", factor), format(source, factor)), options);
}

static void assert_runs(int factor, const char *options) {
  assert_string_equal(run_shell(command_for(factor, options)).out,
                      format("result 0: f32 = %d\n", 3 * factor));
}

static long shell_number(const char *script) { return strtol(run_shell(script).out, NULL, 10); }
static const char *listing(const char *cache) {
  return run_shell(format("find '%s' -type f -printf '%%i %%p\\n' | sort", cache)).out;
}

static void a_second_run_writes_nothing(void **state UNUSED) {
  const char *cache = use_cache();
  assert_runs(5, "");
  const char *before = listing(cache);
  assert_runs(5, "");
  assert_true(*before);
  assert_string_equal(listing(cache), before);
}

static void all_that_affects_the_code_is_in_the_key(void **state UNUSED) {
  const char *count = format("find '%s' -type f | wc -l", use_cache());
  const char *commands[] = {command_for(5, ""), command_for(6, ""), command_for(5, "--opt-level 0"),
                            command_for(5, "--fuse-fma"),
                            format("LOCKSTEP_CPU=x86-64 %s", command_for(5, ""))};
  for (long i = 0; i < (long)COUNT_OF(commands); i++) {
    assert_exit(run_shell(commands[i]), 0);
    assert_int_equal(shell_number(count), 2 * (i + 1)); /* an object, and its program */
  }
}

static void a_damaged_entry_is_rebuilt(void **state UNUSED) {
  static const char *const harms[] = {"truncate -s 0 $f", "truncate -s -1 $f",
                                      "printf X | dd of=$f bs=1 seek=300 conv=notrunc status=none",
                                      "echo >>$f"};
  const char *cache = use_cache(),
             *sizes = format("find '%s' -type f -printf '%%s\\n' | sort", cache);
  assert_runs(5, "");
  const char *whole = run_shell(sizes).out;
  for (size_t i = 0; i < COUNT_OF(harms); i++) {
    assert_exit(run_shell(format("for f in '%s'/*/*; do %s; done", cache, harms[i])), 0);
    const char *harmed = listing(cache);
    assert_runs(5, "");
    assert_string_not_equal(listing(cache), harmed);
    assert_string_equal(run_shell(sizes).out, whole);
  }
}

static void it_stays_within_its_limit(void **state UNUSED) {
  const char *cache = use_cache();
  setenv("LOCKSTEP_CACHE_BYTES", "48000", true);
  for (int factor = 1; factor <= 30; factor++) assert_runs(factor, "");
  unsetenv("LOCKSTEP_CACHE_BYTES");
  assert_in_range(shell_number(format("cat '%s'/*/* | wc -c", cache)), 1, 48000);
}

static void writers_may_race_and_be_killed(void **state UNUSED) {
  use_cache();
  const char *command = command_for(7, "");
  run_shell(format("for t in 2 3 4 5 6 7 8 9; do timeout -s KILL 0.0$t %s & timeout -s KILL 0.$t "
                   "%s & done; wait",
                   command, command));
  assert_runs(7, "");
}

static void a_folder_that_cannot_be_written_is_no_error(void **state UNUSED) {
  setenv("LOCKSTEP_CACHE_DIR", format("%s/below", write_file("file", "")), true);
  assert_runs(5, "");
}

RUN_TESTS(TEST(a_second_run_writes_nothing), TEST(all_that_affects_the_code_is_in_the_key),
          TEST(a_damaged_entry_is_rebuilt), TEST(it_stays_within_its_limit),
          TEST(writers_may_race_and_be_killed), TEST(a_folder_that_cannot_be_written_is_no_error))
