/* Where NVIDIA's math library for kernels may be. */
#include "codegen/codegen.h"

#include <glob.h>

#define IN_TOOLKIT "/nvvm/libdevice/libdevice.10.bc"
/* NVIDIA's wheels: nvidia-nvvm, and before CUDA 13 nvidia-cuda-nvcc-cu12. */
#define IN_PYTHON "/lib/python3*/*-packages/nvidia/*" IN_TOOLKIT

static bool matches(const char *pattern, text_t *path) {
  glob_t found;
  bool any = glob(pattern, 0, NULL, &found) == 0;
  if (any) text_printf(path, "%s", found.gl_pathv[found.gl_pathc - 1]);
  globfree(&found);
  return any;
}

static bool matches_under(const char *folder, size_t length, const char *pattern, text_t *path) {
  text_t full = {0};
  for (size_t i = 0; i < length; i++)
    text_printf(&full, "%s%c", strchr("*?[\\", folder[i]) ? "\\" : "", folder[i]);
  text_printf(&full, "%s", pattern);
  bool found = matches(full.data, path);
  text_free(&full);
  return found;
}

bool find_libdevice(text_t *path) {
  const char *chosen = getenv("LOCKSTEP_LIBDEVICE");
  if (chosen && *chosen) return matches_under(chosen, strlen(chosen), "", path);
  static const struct {
    const char *variable, *pattern; /* a variable may hold a list of folders */
  } places[] = {
      {"CUDA_HOME", IN_TOOLKIT},
      {"CUDA_PATH", IN_TOOLKIT},
      {"CUDA_ROOT", IN_TOOLKIT},
      {"CONDA_PREFIX", IN_TOOLKIT},
      {NULL, "/usr/local/cuda" IN_TOOLKIT},
      {NULL, "/usr/local/cuda-*" IN_TOOLKIT},
      {NULL, "/opt/cuda" IN_TOOLKIT},
      {NULL, "/usr/lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc"},
      {NULL, "/usr/lib/cuda" IN_TOOLKIT},
      {"PATH", "/.." IN_TOOLKIT},
      {"VIRTUAL_ENV", IN_PYTHON},
      {"PATH", "/.." IN_PYTHON},
      {"PYTHONPATH", "/nvidia/*" IN_TOOLKIT},
      {"HOME", "/.local" IN_PYTHON},
      {"HOME", "/.pyenv/versions/*" IN_PYTHON},
  };
  for (size_t i = 0; i < COUNT_OF(places); i++) {
    if (!places[i].variable && matches(places[i].pattern, path)) return true;
    const char *list = places[i].variable ? getenv(places[i].variable) : NULL;
    for (size_t length = 0; list && *list; list += length + (list[length] == ':')) {
      length = strcspn(list, ":");
      if (length && matches_under(list, length, places[i].pattern, path)) return true;
    }
  }
  return false;
}
