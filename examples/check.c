/* Cross-checks a file, as a project's own test suite would: ./check FILE */
#include <lockstep/check.h>
#include <stdio.h>

int main(int argc, char **argv) {
  lockstep_error_t error;
  lockstep_context_t *context = NULL;
  lockstep_module_t *module = NULL;
  lockstep_report_t *report = NULL;
  lockstep_check_t check = LOCKSTEP_CHECK_INIT;
  bool failed = lockstep_context_create(&context, &error) ||
                lockstep_module_load(context, argv[argc - 1], &module, &error) ||
                lockstep_module_find_entry(module, NULL, &check.entry, &error) ||
                lockstep_check(&check, &report, &error);
  puts(failed ? error.message : report->text);
  failed = failed || report->verdict != LOCKSTEP_AGREE;
  lockstep_report_destroy(report);
  lockstep_module_destroy(module);
  lockstep_context_destroy(context);
  return failed;
}
