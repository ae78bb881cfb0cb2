/* Stands in for the cuda plugin, and hands `sim` the PTX in the file that PLANTED_PTX names.
 * With PLANTED_ONCE, only the first module gets it, so that a check's rehearsal has sound PTX. */
#include "support/error.h"

#include <dlfcn.h>
#include <lockstep/plugin.h>
#include <stdlib.h>

static const lockstep_backend_table_t *real_table;

static lockstep_status_t write_planted(const lockstep_source_t *source, MlirOperation kernels,
                                       lockstep_writer_t write, void *user,
                                       lockstep_error_t *error) {
  static bool has_planted;
  if (has_planted && getenv("PLANTED_ONCE"))
    return real_table->write_ptx(source, kernels, write, user, error);
  has_planted = true;
  text_t ptx = {0};
  const char *path = getenv("PLANTED_PTX");
  bool was_read = path && text_read_file(&ptx, path);
  if (was_read) write(user, ptx.data, ptx.size);
  text_free(&ptx);
  return was_read ? LOCKSTEP_OK : FAIL(error, LOCKSTEP_NOT_FOUND, "PLANTED_PTX names no file");
}

const lockstep_backend_table_t *lockstep_plugin_backend(const lockstep_host_t *host) {
  static lockstep_backend_table_t table;
  text_t path = {0};
  Dl_info core;
  if (!dladdr(host, &core)) return NULL;
  int folder = (int)(strrchr(core.dli_fname, '/') - core.dli_fname);
  text_printf(&path, "%.*s/lockstep/cuda.so", folder, core.dli_fname);
  void *real = dlopen(path.data, RTLD_NOW | RTLD_LOCAL);
  text_free(&path);
  if (!real) return NULL;
  typedef const lockstep_backend_table_t *(*entry_point_t)(const lockstep_host_t *);
  real_table = ((entry_point_t)dlsym(real, "lockstep_plugin_backend"))(host);
  table = *real_table;
  table.write_ptx = write_planted;
  return &table;
}
