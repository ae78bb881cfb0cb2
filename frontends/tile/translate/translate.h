/* Builds a kernel's launch as upstream MLIR; toolkit/ir/tile.h has its outline. */
#ifndef LOCKSTEP_TILE_TRANSLATE_H
#define LOCKSTEP_TILE_TRANSLATE_H

#include "frontends/tile/bytecode/program.h"
#include "ir/build.h"

typedef struct {
  const tile_program_t *program;
  const tile_kernel_t *kernel;
  MlirValue grid[3]; /* indices */
  /* One for each parameter: a memref with an identity layout for a pointer, and else a scalar of
   * tile_scalar_type. Any more are memrefs that the kernel reaches by their addresses. */
  values_t arguments;
  const char *const *names; /* of the arguments, for messages */
} tile_launch_t;

/* A pointer is an i64, and a float of 8 bits or less is its bits. */
MlirType tile_scalar_type(const builder_t *b, const tile_type_t *tile);
/* What an array of these numbers holds, in whole bytes. */
MlirType tile_stored_type(const builder_t *b, const number_type_t *number);

/* `b` is in a function. It leaves valid IR also where it refuses. */
lockstep_status_t tile_build_launch(builder_t *b, const tile_launch_t *launch,
                                    lockstep_error_t *error);

#endif
