#include "support/cuda_toolkit.h"

#include "support/memory.h"

#include <glob.h>

#define WHEELS "/lib/python3*/*-packages/nvidia/*"

/* `folder` is taken as it is, and the rest as patterns. Of several, the last is the newest. */
static bool find_under(const char *folder, size_t length, const char *root, const char *pattern,
                       text_t *path) {
  text_t full = {0};
  for (size_t i = 0; i < length; i++)
    text_printf(&full, "%s%c", strchr("*?[{\\", folder[i]) ? "\\" : "", folder[i]);
  text_printf(&full, "%s/%s", root, pattern);
  glob_t found;
  bool any = glob(full.data, GLOB_BRACE, NULL, &found) == 0;
  if (any) text_printf(path, "%s", found.gl_pathv[found.gl_pathc - 1]);
  globfree(&found);
  text_free(&full);
  return any;
}

bool cuda_toolkit_find(const char *pattern, text_t *path) {
  static const struct {
    const char *variable, *root; /* a variable may hold a list of folders */
  } places[] = {
      {"CUDA_HOME", ""},
      {"CUDA_PATH", ""},
      {"CUDA_ROOT", ""},
      {"CONDA_PREFIX", ""},
      {NULL, "/usr/local/cuda"},
      {NULL, "/usr/local/cuda-*"},
      {NULL, "/opt/cuda"},
      {NULL, "/usr/lib/nvidia-cuda-toolkit"},
      {NULL, "/usr/lib/cuda"},
      {"PATH", "/.."},
      {"VIRTUAL_ENV", WHEELS},
      {"PATH", "/.." WHEELS},
      {"PYTHONPATH", "/nvidia/*"},
      {"HOME", "/.local" WHEELS},
      {"HOME", "/.pyenv/versions/*" WHEELS},
  };
  for (size_t i = 0; i < COUNT_OF(places); i++) {
    if (!places[i].variable && find_under("", 0, places[i].root, pattern, path)) return true;
    const char *list = places[i].variable ? getenv(places[i].variable) : NULL;
    for (size_t length = 0; list && *list; list += length + (list[length] == ':')) {
      length = strcspn(list, ":");
      if (length && find_under(list, length, places[i].root, pattern, path)) return true;
    }
  }
  /* Lockstep's own wheel may lie beside NVIDIA's, in an environment that is not active. */
  text_t package = {0};
  text_append_build_path(&package, "..");
  bool found = find_under(package.data, package.size, "/nvidia/*", pattern, path);
  text_free(&package);
  return found;
}
