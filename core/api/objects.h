/* What the public handles are. Each holds a count on what it was made from. */
#ifndef LOCKSTEP_API_OBJECTS_H
#define LOCKSTEP_API_OBJECTS_H

#include "api/params.h"
#include "context/context.h"

lockstep_pass_t api_find_user_pass(const char *name); /* NULL if there is none */
lockstep_context_t *context_create(const library_parts_t *parts);
lockstep_context_t *context_retain(lockstep_context_t *context);

struct lockstep_module {
  int references;
  lockstep_context_t *context;
  MlirOperation op;         /* flat, and without transform scripts */
  MlirOperation as_written; /* null if that is the same */
  LIST(lockstep_entry_t *) entries;
  char *name;
  text_t text;               /* empty for bytecode */
  struct ptx_module *ptx;    /* NULL unless the text is PTX */
  struct tile_program *tile; /* NULL unless it came as Tile IR */
  text_t tile_bytecode;
  lockstep_module_t *origin; /* of a derived module: the one that has the text */
};
/* Takes `op`. */
lockstep_module_t *module_derive(const lockstep_module_t *from, MlirOperation op);
static inline MlirOperation module_as_written(const lockstep_module_t *module) {
  return module->as_written.ptr ? module->as_written : module->op;
}

struct lockstep_entry {
  lockstep_module_t *module;
  const char *name;
  MlirOperation source; /* the module, cut down to this function and what it needs */
  size_t argument_count, result_count;
  param_t *params;
  bool wraps_kernel;
  /* Both are made at their first use. */
  lockstep_program_t *shape_function;
  MlirOperation inlined;
};
/* Takes `source`, a copy of the module that holds the function. */
lockstep_status_t entry_create(lockstep_module_t *module, MlirOperation source, const char *name,
                               lockstep_entry_t **out_entry, lockstep_error_t *error);
/* Takes `changed`, a copy of the entry's source, and makes a module and its entry of that. */
lockstep_status_t entry_derive(const lockstep_entry_t *entry, MlirOperation changed,
                               const lockstep_entry_t **out_entry, lockstep_error_t *error);
void entry_destroy(lockstep_entry_t *entry);
lockstep_source_t entry_source(const lockstep_entry_t *entry, const lockstep_options_t *options);

/* shapes.c: cuts a copy of the entry's source down to a function that returns its results' sizes.
 */
lockstep_status_t api_reduce_to_result_sizes(MlirOperation module, const char *name,
                                             lockstep_error_t *error);

/* A compiled copy between two strided views on a device. */
typedef struct {
  int rank;
  int64_t element_bytes;
  void *compiled;
} copier_t;

struct lockstep_backend {
  lockstep_context_t *context;
  char *name;
  lockstep_backend_table_t table;
  lockstep_numerics_t numerics;
  char *load_failure; /* of a plugin that is only listed */
  bool opened;
  lockstep_device_t device;
  LIST(copier_t) copiers;
};
void backend_destroy(lockstep_backend_t *backend);
void backend_add_builtins(lockstep_context_t *context);
/* NULL for a backend that works on the host. */
static inline const lockstep_device_t *backend_device(const lockstep_backend_t *backend) {
  return backend && backend->table.open && backend->opened ? &backend->device : NULL;
}
lockstep_status_t backend_check_loaded(const lockstep_backend_t *backend, lockstep_error_t *error);

/* How a call's memref arguments share memory. */
typedef struct {
  size_t *same_as; /* for each argument, the first that is the very same view */
  bool overlapping;
} aliasing_t;

typedef struct {
  aliasing_t aliasing;
  void *compiled;
} variant_t;

struct lockstep_executable {
  const lockstep_entry_t *entry;
  lockstep_backend_t *backend;
  lockstep_options_t options;
  bool has_kernels;
  void *compiled; /* for arguments that are all distinct */
  LIST(variant_t) variants;
  lockstep_verifier_t *verifier; /* NULL unless its calls are cross-checked */
};
lockstep_status_t executable_variant(lockstep_executable_t *executable, const aliasing_t *aliasing,
                                     void **out_compiled, lockstep_error_t *error);
/* The backend's `lower`, on a module that the caller destroys. */
lockstep_status_t api_backend_lower(const lockstep_backend_t *backend,
                                    const lockstep_source_t *source, MlirOperation *out_module,
                                    lockstep_error_t *error);
/* Takes in a caller's options, which may be NULL, or of another release's size. */
lockstep_status_t api_read_options(const lockstep_options_t *given, lockstep_options_t *out,
                                   lockstep_error_t *error);

/* buffer.c. Takes `block`, which holds the dense `view`, and came from the device of `backend`, or
 * from malloc if that is NULL. */
DLManagedTensor *buffer_adopt(lockstep_backend_t *backend, const DLTensor *view, void *block);
/* Like lockstep_buffer_create and _destroy, but in the order of `stream`. */
lockstep_status_t buffer_create_on(lockstep_backend_t *backend, const DLTensor *like, void *stream,
                                   DLManagedTensor **out_buffer, lockstep_error_t *error);
void buffer_destroy_on(DLManagedTensor *buffer, void *stream);
lockstep_status_t buffer_check_location(const lockstep_backend_t *backend, const DLTensor *view,
                                        const char *role, size_t index, lockstep_error_t *error);

#define REQUIRE(pointer)                                                                           \
  do {                                                                                             \
    if (!(pointer))                                                                                \
      return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s: %s is NULL", __func__, #pointer);         \
  } while (0)

#endif
