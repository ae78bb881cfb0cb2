/* A whole `lockstep run`, with nothing cached and with everything, beside `mlir-opt | mlir-runner`
 * on a small add. */
#include "support.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 21 };

static const char upstream[] = "'" LLVM_BIN "/mlir-opt' \"$1/share/bench/small_add.mlir\" "
                               "--one-shot-bufferize=bufferize-function-boundaries "
                               "--convert-linalg-to-loops --convert-scf-to-cf --convert-to-llvm "
                               "--reconcile-unrealized-casts | "
                               "'" LLVM_BIN "/mlir-runner' -O2 >/dev/null";

/* Both go through a shell, which gets the build folder as $1. */
static void run_script(void *script) {
  text_t folder = {0};
  text_append_build_path(&folder, "");
  char *words[] = {"sh", "-c", script, "sh", folder.data, NULL};
  pid_t child = 0;
  int status = 0;
  if (posix_spawnp(&child, "sh", NULL, NULL, words, environ) != 0 ||
      waitpid(child, &status, 0) < 0 || status != 0)
    require(FAIL(&last_error, LOCKSTEP_INVALID_ARGUMENT, "this failed: %s", (const char *)script));
  text_free(&folder);
}

int main(void) {
  if (access(LLVM_BIN "/mlir-runner", X_OK) != 0) {
    printf("\nmlir-runner is missing, so start-up is not measured\n");
    return 0;
  }
  static const char *const names[] = {"small_add", "small_add_dynamic"};
  print_heading("lockstep run, the whole process", "mlir-opt | mlir-runner");
  for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
    text_t ours = {0}, title = {0};
    text_printf(&ours,
                "LOCKSTEP_CACHE_DIR=%s \"$1/bin/lockstep\" run --backend ref "
                "\"$1/share/bench/%s.mlir\" >/dev/null",
                i % 2 ? "\"$1/bench-cache\"" : "", names[i / 2]);
    text_printf(&title, "%s%s", names[i / 2], i % 2 ? ", cached" : "");
    double seconds[2];
    race((contestant_t){run_script, ours.data}, (contestant_t){run_script, (void *)upstream},
         ROUNDS, seconds);
    print_row(title.data, 1e3 * seconds[0], 1e3 * seconds[1], "ms", seconds[1] / seconds[0]);
    text_free(&ours);
    text_free(&title);
  }
  return 0;
}
