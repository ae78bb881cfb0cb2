/* No command harms a file of the user's, and no verdict is lost for want of a place to write. */
#include "support/testing.h"

#include <lockstep/check.h>
#include <sys/stat.h>
#include <unistd.h>

static const char twice[] = "func.func @f(%x: tensor<4xi32>) -> tensor<4xi32> {\n"
                            "  %y = arith.addi %x, %x : tensor<4xi32>\n"
                            "  return %y : tensor<4xi32>\n}\n";
static const char squared[] = "func.func @f(%x: tensor<4xi32>) -> tensor<4xi32> {\n"
                              "  %y = arith.muli %x, %x : tensor<4xi32>\n"
                              "  return %y : tensor<4xi32>\n}\n";
#define DISAGREEMENT "check kernel.mlir --against spec.mlir --backend ref"

static void enter_folder(void) {
  write_file("kernel.mlir", squared);
  write_file("spec.mlir", twice);
  assert_int_equal(chdir(temporary_path("")), 0);
}

static bool exists(const char *path) { return access(path, F_OK) == 0; }

static void a_verdict_outlives_its_files(void **state UNUSED) {
  enter_folder();
  write_file("notes.txt", "mine");
  static const char *const flags[] = {"--repro .",         "--repro notes.txt/bug",
                                      "--junit notes.txt", "--html spec.mlir",
                                      "--html .",          "--junit /dev/full"};
  for (size_t i = 0; i < COUNT_OF(flags); i++) {
    process_t check = run_lockstep(DISAGREEMENT " %s", flags[i]);
    assert_exit(check, 1);
    assert_true(starts_with(check.out, "disagree") && *check.err);
  }
  assert_string_equal(read_text("kernel.mlir"), squared);
  assert_string_equal(read_text("spec.mlir"), twice);
  assert_string_equal(read_text("notes.txt"), "mine");
  assert_false(exists("repro.sh"));
  assert_says(2, "agree: @f", "check spec.mlir --backend ref --junit notes.txt");
  assert_says(2, "already for --junit", "check spec.mlir --backend ref --junit a --html a");
  assert_says(2, "already for --junit", "check spec.mlir --backend ref --junit b/c --html ./b/c");
  assert_contains(read_text("b/c"), "<testsuite ");
  assert_says(0, "<testsuite ", "check spec.mlir --backend ref --junit -");
  assert_false(exists("-"));
  assert_says(0, "is its own spec", "check spec.mlir --against ./spec.mlir --backend ref");
}

static void our_own_files_are_replaced_until_they_are_changed(void **state UNUSED) {
  enter_folder();
  for (int round = 0; round < 2; round++)
    assert_says(1, "reproducer: bug/repro.sh", DISAGREEMENT " --repro bug");
  assert_exit(run_shell("echo '// mine' >>bug/kernel.mlir"), 0);
  assert_says(1, "bug/kernel.mlir: Lockstep did not write", DISAGREEMENT " --repro bug");
  assert_contains(read_text("bug/kernel.mlir"), "// mine");
}

static void an_edited_report_is_moved_aside(void **state UNUSED) {
  enter_folder();
  const char *check = "check spec.mlir --backend ref --junit r.xml --html r.html";
  for (int round = 0; round < 2; round++) assert_says(0, "agree", "%s", check);
  assert_false(exists("r.xml.~1~") || exists("r.html.~1~"));
  assert_exit(run_shell("echo '<!-- mine -->' | tee -a r.xml >>r.html"), 0);
  assert_says(0, "agree", "%s", check);
  assert_contains(read_text("r.xml.~1~"), "<!-- mine -->");
  assert_contains(read_text("r.html.~1~"), "<!-- mine -->");
  assert_false(exists("r.xml.~2~") || exists("r.html.~2~"));
}

static void a_result_does_not_replace_an_input(void **state UNUSED) {
  enter_folder();
  assert_says(0, "out0.npy", "run spec.mlir --backend ref --out .");
  assert_says(2, "this file is an input", "run spec.mlir --backend ref --input out0.npy --out .");
  assert_exit(run_shell("cp out0.npy arg0.npy"), 0);
  assert_says(0, "out0.npy", "run spec.mlir --backend ref --input arg0.npy --out .");
}

static void links_and_modes_stay(void **state UNUSED) {
  enter_folder();
  assert_true(symlink("real.xml", "link.xml") == 0 && symlink("/proc/self/fd/1", "stdout") == 0);
  assert_says(1, "disagree", DISAGREEMENT " --junit link.xml");
  assert_int_equal(chmod("real.xml", 0640), 0);
  assert_says(0, "agree", "check spec.mlir --backend ref --junit link.xml");
  struct stat link, real;
  assert_true(lstat("link.xml", &link) == 0 && S_ISLNK(link.st_mode));
  assert_true(stat("real.xml", &real) == 0 && (real.st_mode & ACCESSPERMS) == 0640);
  assert_contains(read_text("real.xml"), "failures=\"0\"");
  assert_says(0, "<testsuite ", "check spec.mlir --backend ref --junit stdout");
}

static void bisect_keeps_its_input(void **state UNUSED) {
  enter_folder();
  assert_says(1, "lockstep-bisect/before.mlir", "bisect spec.mlir --pipeline give-up %s",
              with_test_passes());
  const char *saved = read_text("lockstep-bisect/before.mlir");
  assert_says(0, "does not change", "bisect lockstep-bisect/before.mlir --pipeline cse");
  assert_says(2, "this file is an input",
              "bisect lockstep-bisect/before.mlir --pipeline cse --out lockstep-bisect");
  assert_says(0, "does not change", "bisect kernel.mlir --pipeline cse");
  assert_string_equal(read_text("lockstep-bisect/before.mlir"), saved);
  assert_false(exists("lockstep-bisect-2"));
}

static void parts_have_folders_of_their_own(void **state UNUSED) {
  enter_folder();
  write_file("both.mlir", format("%s// -----\n%s", twice, squared));
  assert_says(0, "out0.npy", "run both.mlir --backend ref --split-input-file --out o --dump-ir d");
  assert_true(exists("o/1-both.mlir/out0.npy") && exists("o/2-both.mlir/out0.npy"));
  assert_contains(read_text("d/1-both.mlir/1-source.mlir"), "addi");
  assert_contains(read_text("d/2-both.mlir/1-source.mlir"), "muli");
}

/* The second file says when its turn has come, and then never gives its text. */
static void a_killed_check_leaves_no_green_report(void **state UNUSED) {
  enter_folder();
  assert_says(0, "agree", "check spec.mlir --backend ref --junit r.xml");
  run_shell(format("mkfifo never.mlir; '%s' check spec.mlir never.mlir --backend ref --jobs 1 "
                   "--junit r.xml & exec 3>never.mlir; kill -KILL $!; wait",
                   build_path("bin/lockstep")));
  assert_contains(read_text("r.xml"), "errors=\"2\"");
}

static void a_folders_reproducers_are_no_input(void **state UNUSED) {
  enter_folder();
  for (int round = 0; round < 2; round++)
    assert_says(1, "2 modules", "check . --against spec.mlir --backend ref --repro bug");
}

static void a_copy_may_overlap(void **state UNUSED) {
  DLTensor array = ARRAY(F32, "4", 1, 2, 3, 4), backwards = view_of(array, 3, "4", "-1");
  assert_ok(lockstep_buffer_copy(NULL, &backwards, &array, NULL, &error));
  assert_values(array, "4", 4, 3, 2, 1);
}

static void a_check_refuses_missing_lists(void **state UNUSED) {
  const lockstep_entry_t *entry = entry_of(twice);
  const lockstep_check_t checks[] = {{sizeof *checks, entry, .input_count = 1},
                                     {sizeof *checks, entry, .shape_count = 1},
                                     {sizeof *checks, entry, .assumption_count = 1}};
  lockstep_report_t *report = NULL;
  for (size_t i = 0; i < COUNT_OF(checks); i++)
    assert_status(lockstep_check(&checks[i], &report, &error), LOCKSTEP_INVALID_ARGUMENT, "count");
}

static void a_null_handle_is_empty(void **state UNUSED) {
  assert_null(lockstep_entry_argument(NULL, 0));
  assert_null(lockstep_module_context(lockstep_entry_module(NULL)));
  assert_int_equal(lockstep_entry_result_count(NULL), 0);
  assert_string_equal(lockstep_backend_name(NULL), "");
}

RUN_TESTS(TEST(a_null_handle_is_empty), TEST(a_verdict_outlives_its_files),
          TEST(our_own_files_are_replaced_until_they_are_changed),
          TEST(an_edited_report_is_moved_aside), TEST(a_result_does_not_replace_an_input),
          TEST(links_and_modes_stay), TEST(bisect_keeps_its_input),
          TEST(parts_have_folders_of_their_own), TEST(a_killed_check_leaves_no_green_report),
          TEST(a_folders_reproducers_are_no_input), TEST(a_copy_may_overlap),
          TEST(a_check_refuses_missing_lists))
