/* Kernels in CUDA Tile IR. lockstep_module_create reads their bytecode, and an entry that launches
 * one is like any other. The conventions are those of lockstep.h.
 *
 * lockstep_module_find_entry gives the plainest such entry: a flat buffer of any size for each
 * pointer, a scalar for each other parameter, and then the grid's three sizes. */
#ifndef LOCKSTEP_PUBLIC_TILE_H
#define LOCKSTEP_PUBLIC_TILE_H

#include <lockstep/lockstep.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Also true for a module that was derived from one. */
LOCKSTEP_API bool lockstep_module_is_tile(const lockstep_module_t *module);

/* All is borrowed. */
typedef struct {
  uint32_t struct_size;
  const char *name; /* NULL for the only kernel */
  /* Sizes, or expressions such as "ceildiv(N,16),M". With NULL and no spec, the entry's last three
   * arguments are the grid. */
  const char *grid;

  /* Either an argument for each parameter: a buffer like that array, whose sizes may be
   * LOCKSTEP_DYNAMIC, or with NULL a scalar. Any more are buffers that the kernel reaches through
   * LOCKSTEP_TILE_ADDRESS. With fewer, each array also stands for its sizes and strides, as cuTile
   * passes them. */
  const DLTensor *const *like;
  size_t like_count;

  /* Or the spec's arguments, and then a buffer for each of its results; see lockstep_ptx_entry_t.
   * Here too an array may stand for its sizes and strides, and NULL lists them all in order. */
  const lockstep_entry_t *spec;
  const char *parameters;
  const char *const *shapes;
  size_t shape_count;

  const char *const *names; /* of the first arguments, for reports */
  size_t name_count;
  /* The entry launches the bytecode itself, which `cuda` has NVIDIA's tileiras compile. */
  bool uses_tileiras;
} lockstep_tile_entry_t;
#define LOCKSTEP_TILE_ENTRY_INIT {.struct_size = sizeof(lockstep_tile_entry_t)}

LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_module_find_tile_entry(lockstep_module_t *module, const lockstep_tile_entry_t *request,
                                const lockstep_entry_t **out_entry, lockstep_error_t *error);

/* What a kernel takes for the address of the entry's argument with this index, on every backend.
 * It is for pointers that are passed as numbers or lie in memory, as in cuTile's lists. */
#define LOCKSTEP_TILE_OFFSET_BITS 40
#define LOCKSTEP_TILE_ADDRESS(argument) (((uint64_t)(argument) + 1) << LOCKSTEP_TILE_OFFSET_BITS)

#ifdef __cplusplus
}
#endif
#endif
