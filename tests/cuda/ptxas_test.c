/* NVIDIA's assembler takes every kernel that the tests know, and the benchmarks' without spills. */
#include "support/testing.h"

#include <stdio.h>

#define WITH_TOOLKIT "PATH=$PATH:$CUDA_HOME/bin:/usr/local/cuda/bin; "

static const char *assemble(const char *path, const char *options) {
  const char *ptx = temporary_path("kernel.ptx");
  assert_exit(run_lockstep("plan '%s' --backend cuda --emit ptx %s >'%s'", path, options, ptx), 0);
  if (!*read_text(ptx)) return ""; /* it needs no kernel */
  process_t ptxas = run_shell(format(WITH_TOOLKIT "ptxas -arch=sm_90a -v '%s' -o /dev/null", ptx));
  assert_exit(ptxas, 0);
  if (strstr(ptxas.err, "Performance Loss"))
    fail_msg("%s", ptxas.err); /* as when wgmma is serialised */
  return ptxas.err;
}

static void assembles(void **state) {
  const char *line = directive(*state, "CHECK", 0);
  if (!line)
    assemble(*state, directive(*state, "OPTIONS", 0) ? directive(*state, "OPTIONS", 0) : "");
  for (size_t i = 1; line; line = directive(*state, "CHECK", i++))
    assemble(*state, format("%.*s", (int)(strstr(line, "=>") - line), line));
}

static void assembles_without_spills(void **state) {
  const char *report = assemble(*state, ""), *spills = " bytes spill stores";
  for (const char *at = report; (at = strstr(at, spills)); at++)
    if (!starts_with(at - 2, " 0")) fail_msg("%s", report);
  assert_true(!*report || strstr(report, spills));
}

int main(int argc, char **argv) {
  bool found = run_shell(WITH_TOOLKIT "command -v ptxas").status == 0;
  tear_down(NULL);
  if (!found) {
    puts("there is no ptxas");
    return EXIT_SKIPPED;
  }
  test_list_t tests = {0};
  add_file_tests(&tests, "share/cases/*/*/kernel.mlir", assembles);
  add_file_tests(&tests, "share/faults/*.mlir", assembles);
  add_file_tests(&tests, "share/kernels/*.mlir", assembles);
  add_file_tests(&tests, "share/programs/*.mlir", assembles);
  add_file_tests(&tests, "share/examples/*.mlir", assembles);
  add_file_tests(&tests, "share/bench/*.mlir", assembles_without_spills);
  return run_file_tests(argc, argv, &tests);
}
