/* What marks a module that was made from CUDA Tile IR. It is plain upstream MLIR, which any backend
 * can run, and these let one run it well:
 *
 *   scf.parallel {lockstep.tile_grid}   over the tile blocks, with an allocation for each tile
 *     scf.parallel                      over a tile's elements; these never nest
 *     linalg.generic                    a batched matrix product {lockstep.tile_product}
 *
 * Outside those two, a block only computes on scalars and reads tiles. */
#ifndef LOCKSTEP_IR_TILE_H
#define LOCKSTEP_IR_TILE_H

#include "ir/memref.h"

#define TILE_MODULE_ATTR "lockstep.tile"
#define TILE_GRID_ATTR "lockstep.tile_grid"
/* On the grid: its blocks communicate or print, so the result depends on their order. */
#define TILE_IN_ORDER_ATTR "lockstep.in_order"
#define TILE_PRODUCT_ATTR "lockstep.tile_product"
/* On a load or a store that is atomic: "relaxed", "acquire" or "release". */
#define TILE_ORDER_ATTR "lockstep.memory_order"

/* Calls that a kernel makes. Their operands and results are indices, and some have a text. */
#define TILE_CALL_PREFIX "lockstep.tile."
#define TILE_TEXT_ATTR "text"
#define TILE_PRINT TILE_CALL_PREFIX "print" /* (bits, whether of an f64); the text is a format */
/* () -> the call's thread order. Any but 0 varies what Tile IR leaves undetermined. */
#define TILE_SCRAMBLES TILE_CALL_PREFIX "scrambles"

/* These tell frontends/tile/watch/watch.h what happens, and may all be dropped. */
#define TILE_WATCH_PREFIX TILE_CALL_PREFIX "watch."
#define TILE_WATCH_ARRAY TILE_WATCH_PREFIX "array"
#define TILE_WATCH_BLOCK TILE_WATCH_PREFIX "block"
#define TILE_WATCH_BEGIN TILE_WATCH_PREFIX "begin"
#define TILE_WATCH_TOUCH TILE_WATCH_PREFIX "touch"
#define TILE_WATCH_END TILE_WATCH_PREFIX "end"
#define TILE_WATCH_JOIN TILE_WATCH_PREFIX "join"
#define TILE_WATCH_FINISH TILE_WATCH_PREFIX "finish"

/* Those whose callee begins with `prefix`. */
op_list_t ir_collect_calls(MlirOperation root, const char *prefix);
void ir_drop_tile_watch(MlirOperation module);
MlirOperation ir_find_tile_grid(MlirOperation module); /* null if there is none */

/* An scf.parallel from 0 in steps of 1, with the builder moved into its body. */
MlirOperation ir_begin_parallel(builder_t *b, values_t extents);
void ir_end_parallel(builder_t *b, MlirOperation loop);

#endif
