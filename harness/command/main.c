#include "command/command.h"

int main(int argc, char **argv) {
  options_t options;
  exit_status_t status = EXIT_DONE;
  if (parse_options(argc, argv, &options, &status)) status = run_in_worker(&options);
  options_free(&options);
  return (int)status;
}
