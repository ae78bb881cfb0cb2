/* Contractions on the tensor cores.
 *
 * One warpgroup of each block fills a ring of stages in shared memory, and the others multiply them
 * with wgmma, 64 rows each. A stage is made of panels: 64 rows of 128 bytes, swizzled.
 *
 *   ops.c        mbarriers and wgmma, as ops
 *   operand.c    how a side gets into panels: by TMA, after packing if need be, or gathered
 *   epilogue.c   from accumulators to the rest of the nest
 *   matmul.c     products and convolutions
 *   softmax.c    recognises attention, and attention.c writes it */
#ifndef LOCKSTEP_HOPPER_HOPPER_H
#define LOCKSTEP_HOPPER_HOPPER_H

#include "codegen/codegen.h"
#include "codegen/sample.h"

enum {
  PANEL = 64,
  ROW_BYTES = 128,
  PANEL_BYTES = PANEL * ROW_BYTES,
  WARPGROUP = 128,
  STEP_BYTES = 32 /* along k, of one wgmma */
};
enum { ROWS, COLUMNS };

/* ---- ops.c ---- */

/* Dynamic shared memory from its first multiple of 1024 bytes, where the swizzle starts over. */
typedef struct {
  MlirValue bytes, padding, address;
} shared_t;
enum { SHARED_PADDING = 1024 };
shared_t shared_open(builder_t *b);
MlirValue shared_view(builder_t *b, const shared_t *shared, MlirValue offset, MlirType type);
MlirValue shared_array(builder_t *b, const shared_t *shared, MlirValue offset, MlirType element,
                       int64_t count);
/* Where a 16-byte chunk of a row lies in a panel, in bytes. */
MlirValue panel_offset(builder_t *b, MlirValue row, MlirValue chunk);

/* `turn` counts the stages that have gone through a ring. */
typedef struct {
  MlirValue full, empty;
  int stages;
} ring_t;
ring_t ring_create(builder_t *b, int stages, MlirValue is_first_thread, int fillers, int users);
void ring_publish(builder_t *b, bool to_cluster);
MlirValue ring_await_empty(builder_t *b, const ring_t *ring,
                           MlirValue turn); /* both return the slot */
MlirValue ring_await_full(builder_t *b, const ring_t *ring, MlirValue turn);
void ring_expect_bytes(builder_t *b, const ring_t *ring, MlirValue slot, int64_t bytes);
void ring_arrive_full(builder_t *b, const ring_t *ring, MlirValue slot);
/* In the cluster's block `peer`, unless that is null. */
void ring_arrive_empty(builder_t *b, const ring_t *ring, MlirValue turn, MlirValue peer);
void build_cluster_barrier(builder_t *b);
void build_proxy_fence(builder_t *b);
void build_warp_sync(builder_t *b);
/* In a block of three warpgroups, which get 168 registers each: a lone producer thread needs few.
 */
void build_register_claim(builder_t *b, bool is_consumer);

/* A side of a wgmma. */
typedef struct {
  MlirType type;
  const char *ptx_type;
  bool along_terms; /* a panel's row runs along k; else along 64 positions */
} tile_format_t;
static inline int terms_per_panel(const tile_format_t *format) {
  return ROW_BYTES / (int)type_bytes(format->type);
}

MlirValue hopper_accumulator_zero(builder_t *b, MlirType element, int columns);
value_list_t hopper_accumulator_values(builder_t *b, MlirValue accumulator);
MlirValue hopper_accumulator_of(builder_t *b, values_t values);
/* The same values, which LLVM must have in their registers at this point. */
MlirValue hopper_accumulator_pin(builder_t *b, MlirValue accumulator);
void wgmma_begin(builder_t *b);
/* Adds the product of one panel's worth of terms, at these addresses. The panels of the columns are
 * `panel_stride` bytes apart if their rows run along them, and else follow each other. */
MlirValue wgmma_from_panels(builder_t *b, MlirValue accumulator, const tile_format_t *formats,
                            const MlirValue *addresses, int64_t panel_stride, bool overwrites);
/* The same for a left side in registers, each with two 16-bit values. */
enum { PANEL_REGISTERS = 16 };
MlirValue wgmma_from_registers(builder_t *b, MlirValue accumulator, const MlirValue *registers,
                               const tile_format_t *format, MlirValue address);
void wgmma_commit(builder_t *b);
void wgmma_await(builder_t *b, int pending);
/* Waits likewise, and returns the accumulator, whose uses LLVM then cannot move before the wait. */
MlirValue wgmma_await_accumulator(builder_t *b, MlirValue accumulator, int pending);
/* Keeps LLVM from putting off the computation of these f32 values until their first use. */
void build_hold(builder_t *b, value_list_t *values);

/* ---- operand.c ---- */

enum { MOST_BATCH_LOOPS = 3 };

typedef struct {
  const nest_t *nest;
  contraction_t narrow; /* whose side is the value before it is widened */
  int side;
  tile_format_t format;
  bool has_windows; /* as a convolution's input */
  bool is_gathered; /* threads load it, and not TMA */
  MlirValue size, terms, map;
} operand_t;

/* False if the side is not one that tensor cores take. */
bool operand_match(const nest_t *nest, const contraction_t *contraction, int side, bool allows_tf32,
                   operand_t *operand);
bool operand_is_dequantised(const operand_t *operand);
/* On the host: makes the tensor map, and launches a packing kernel where TMA cannot read in place.
 */
void operand_prepare(builder_t *b, operand_t *operand);

/* A panel of an operand. `batch` counts the batch loops as one. */
typedef struct {
  MlirValue batch, position, term, offset;
} panel_t;
void operand_load_panel(builder_t *b, const operand_t *operand, const shared_t *shared,
                        panel_t panel, const ring_t *ring, MlirValue slot, bool multicasts);
/* By the 128 threads of a warpgroup. */
void operand_gather_panels(builder_t *b, const operand_t *operand, const shared_t *shared,
                           panel_t first, int count, MlirValue thread);

/* ---- epilogue.c ---- */

/* A warp stages 16 rows of 32 sums. The pitch spreads its pairs over the banks. */
enum { WARP_ROWS = 16, STRIP = 32, STRIP_PITCH = 40, SUM_BYTES = 4 };
enum { STAGING_BYTES = PANEL * STRIP_PITCH * SUM_BYTES }; /* of a warpgroup */

typedef struct {
  const nest_t *nest;
  const contraction_t *contraction;
  MlirValue sizes[2], terms;
  lanes_t lanes;
  MlirValue is_wide;
  MlirValue splits, parts; /* with more than one split, sums go to `parts` for a second kernel */
} epilogue_t;

/* A warpgroup's 64 rows. */
typedef struct {
  MlirValue batch, split, first[2], staging, thread;
} tile_t;

epilogue_t epilogue_plan(builder_t *b, const nest_t *nest, const contraction_t *contraction);
void epilogue_store_tile(builder_t *b, const epilogue_t *epilogue, const shared_t *shared,
                         tile_t tile, values_t sums);
void epilogue_split(builder_t *b, epilogue_t *epilogue, MlirValue splits, MlirType sum_type);
/* The second kernel. `join` gives the sum of an output, which is in that line of all batches' rows,
 * from its parts. */
typedef MlirValue (*join_t)(builder_t *b, const void *user, MlirValue output, MlirValue line);
void epilogue_emit_finish(builder_t *b, const epilogue_t *epilogue, join_t join, const void *user);
MlirValue epilogue_load_part(builder_t *b, const epilogue_t *epilogue, MlirValue split,
                             MlirValue output);

#endif
