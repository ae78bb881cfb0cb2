#include "support/testing.h"

static const char identity[] =
    "func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> { return %x : tensor<4xf32> }";

static lockstep_status_t load(const char *flaw, lockstep_backend_t **out) {
  return lockstep_backend_load(context, build_path(format("tests/plugins/%s.so", flaw)), out,
                               &error);
}

static void each_flaw_has_its_own_message(void **state UNUSED) {
  static const char *const flaws[][2] = {
      {"no_entry", "does not export lockstep_plugin_backend"},
      {"no_table", "returned no table"},
      {"tiny_table", "struct_size, 8, is too small"},
      {"wrong_abi", "built for ABI 99, and this library has ABI 1"},
      {"no_name", "lacks the required slot 'name'"},
      {"no_run", "lacks the required slot 'run'"},
      {"taken_name", "already called 'ref'"},
      {"unresolved", "undefined symbol: defined_nowhere"}};
  lockstep_backend_t *loaded = NULL;
  for (size_t i = 0; i < COUNT_OF(flaws); i++) {
    assert_status(load(flaws[i][0], &loaded), LOCKSTEP_BAD_PLUGIN, flaws[i][1]);
    assert_contains(error.message, format("%s.so: ", flaws[i][0]));
    assert_null(loaded);
  }
  assert_status(load("absent", &loaded), LOCKSTEP_NOT_FOUND, "No such file");
  assert_status(lockstep_backend_load(context, write_file("text.so", identity), &loaded, &error),
                LOCKSTEP_BAD_PLUGIN, "cannot be loaded");
}

static void flaws_that_show_later(void **state UNUSED) {
  lockstep_backend_t *loaded = NULL;
  DLTensor result;
  assert_ok(load("no_device", &loaded));
  assert_status(lockstep_backend_open(loaded, NULL, &error), LOCKSTEP_UNAVAILABLE,
                "not plugged in");
  assert_ok(load("half_device", &loaded));
  assert_status(lockstep_backend_open(loaded, NULL, &error), LOCKSTEP_BAD_PLUGIN, "lacks allocate");
  assert_ok(load("no_result", &loaded));
  assert_status(call(compile_with(entry_of(identity), loaded, 3),
                     ARGUMENTS(array_of(F32, "4", NULL)), &result, 1),
                LOCKSTEP_BAD_PLUGIN, "gave no result 0");
}

static void tables_of_other_sizes_work(void **state UNUSED) {
  static const char *const names[] = {"sound", "old_table", "new_table"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    lockstep_backend_t *loaded = NULL;
    DLTensor result;
    assert_ok(load(names[i], &loaded));
    assert_ptr_equal(find_backend(names[i]), loaded);
    assert_string_equal(lockstep_backend_description(loaded), i == 1 ? "" : "a fixture");
    assert_ok(call(compile_with(entry_of(identity), loaded, 3),
                   ARGUMENTS(view_of(array_of(F32, "8", NULL), 1, "4", "2")), &result, 1));
    assert_values(result, "4", 1, 3, 5, 7);
  }
}

static void the_command_finds_plugins_on_the_path(void **state UNUSED) {
  const char *file = write_file("identity.mlir", identity);
  setenv("LOCKSTEP_PLUGIN_PATH", format("/no/such/folder:%s", build_path("tests/plugins")), true);
  process_t listing = run_lockstep("backends");
  assert_exit(listing, 0);
  assert_contains(listing.out, "a fixture");
  assert_contains(listing.out, "built for ABI 99");
  assert_exit(run_lockstep("check '%s' --backend sound", file), 0);
  assert_exit(run_lockstep("check '%s' --backend wrong_abi", file), 3);
  assert_exit(run_lockstep("check '%s' --backend no_device", file), 3);
  /* It declares no liberties, so one ulp in one element is a disagreement. */
  process_t wrong = run_lockstep("check '%s' --backend wrong_answer", file);
  assert_exit(wrong, 1);
  assert_contains(wrong.out, "1 of 4 elements differ. The worst is at [3]");
  process_t crash = run_lockstep("check '%s' --backend crashes --json", file);
  assert_exit(crash, 1);
  assert_string_equal(
      json_string_at(json_array_get(json_object_get(json_of(crash), "faults"), 0), "kind"),
      "crash");
  assert_contains(crash.out, "running it on crashes crashed: Segmentation fault");
  unsetenv("LOCKSTEP_PLUGIN_PATH");
}

RUN_TESTS(TEST(each_flaw_has_its_own_message), TEST(flaws_that_show_later),
          TEST(tables_of_other_sizes_work), TEST(the_command_finds_plugins_on_the_path))
