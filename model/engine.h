/* What an engine gives the model, and what the model does for it.
 *
 * The model hands the engine one warp at a time, and the engine runs the lanes in `warp->ready`
 * until none is left. No call here blocks. One that makes lanes wait takes them out of `ready`, and
 * the model puts them back when they may go on. After a fault that leaves the cluster no meaning,
 * `ready` is empty for good.
 *
 * Addresses are the host's, also those of shared memory. A plane is one 32-bit register of each of
 * a warp's lanes. */
#ifndef LOCKSTEP_MODEL_ENGINE_H
#define LOCKSTEP_MODEL_ENGINE_H

#include "model/machine/tensor_core.h"
#include "model/machine/threads.h"
#include "model/tensor_map.h"

struct model_engine {
  /* Fits cluster->engine_state, which is NULL or from an earlier launch, to this one. False if
   * memory runs out. */
  bool (*prepare)(model_cluster_t *cluster);
  void (*begin)(model_cluster_t *cluster); /* puts its threads at the kernel's start */
  void (*run)(model_warp_t *warp);
  void (*release)(void *engine_state);
  void (*leave)(void); /* optional: this CPU thread is done, perhaps by a longjmp */
};

/* ---- Scheduling (machine/machine.c, cluster.c) ---- */

void model_exit(model_warp_t *warp, uint32_t lanes);
/* Lets all others run first. */
void model_yield(model_warp_t *warp, uint32_t lanes);
/* Yields, for lanes that have found nothing new in a loop that may wait for other threads. */
void model_idle(model_warp_t *warp, uint32_t lanes, const model_site_t *site, bool on_other_blocks);
/* The opposite: something has changed, so the launch is not stuck. */
void model_note_progress(model_warp_t *warp);
/* For an engine that has run for long, to give the caller a chance to stop it. */
void model_pulse(model_warp_t *warp, bool advancing);
void model_abandon(model_warp_t *warp);

/* The place in this order of the one at `position`, among `count`. */
int64_t model_permute(int64_t position, int64_t count, uint32_t order);
void model_spread(int64_t rank, const int64_t *size, int64_t *out_id); /* x is fastest */
void model_block_id(const model_grid_t *grid, int64_t cluster_number, int rank, int64_t *out_id);

/* ---- Lanes that act together (machine/warp.c) ---- */

/* `lanes` have come to an instruction that they take with all `members`. If those are there,
 * returns them, and the caller does it for all. If not, returns 0, and the lanes wait. They are
 * ready again when another caller has met them, or when a lane has exited: then they call again. */
uint32_t model_meet(model_warp_t *warp, uint32_t lanes, uint32_t members, const model_site_t *site);
/* The same for a warpgroup, once the whole warp has met. Returns its first warp, or NULL. */
model_warp_t *model_meet_warpgroup(model_warp_t *warp, const model_site_t *site);

/* Orders the accesses of lanes that have met. No other collective does. */
void model_sync_lanes(model_warp_t *warp, uint32_t lanes);

/* A shuffle passes on what atomics have acquired: one lane acquires for its warp in NVIDIA's
 * cooperative groups, and the others cannot get ahead of the value that it sends them. */
void model_share_acquired(model_warp_t *warp, uint32_t lanes);

typedef enum { MODEL_BUTTERFLY, MODEL_UP, MODEL_DOWN, MODEL_INDEX } model_shuffle_t;
/* The lane that `lane` reads, or -1 for its own value. The operands are those of shfl.sync. */
static inline int model_shuffle_source(model_shuffle_t mode, int lane, uint32_t distance,
                                       uint32_t clamp) {
  int offset = (int)(distance % MODEL_LANES), segment = (int)(clamp >> 8) % MODEL_LANES;
  int limit = (lane & segment) | ((int)(clamp % MODEL_LANES) & ~segment);
  if (mode == MODEL_UP) return lane - offset >= limit ? lane - offset : -1;
  int source = (lane & segment) | (offset & ~segment);
  if (mode == MODEL_BUTTERFLY) source = lane ^ offset;
  if (mode == MODEL_DOWN) source = lane + offset;
  return source <= limit ? source : -1;
}

typedef enum { MODEL_ANY, MODEL_ALL, MODEL_BALLOT, MODEL_UNIFORM } model_vote_t;
uint32_t model_vote(model_vote_t mode, uint32_t lanes, uint32_t ayes);
/* Those of `lanes` whose value is the same as that of `lane`. */
uint32_t model_match(uint32_t lanes, const uint64_t *values, int lane);

/* ---- Barriers and fences (machine/barriers.c). The lanes have met. ---- */

typedef struct {
  uint64_t number;
  uint64_t threads; /* 0 for all of the block */
  uint32_t ayes;    /* the lanes that vote yes */
  bool waits;
} model_arrival_t;
void model_barrier(model_warp_t *warp, uint32_t lanes, const model_site_t *site,
                   model_arrival_t arrival);

void model_cluster_arrive(model_warp_t *warp, uint32_t lanes, const model_site_t *site);
void model_cluster_wait(model_warp_t *warp, uint32_t lanes, const model_site_t *site);
void model_set_registers(model_warp_t *warp, const model_site_t *site, int count);

void model_fence(model_thread_t *thread, const model_site_t *site);
void model_proxy_fence(model_thread_t *thread); /* between ordinary accesses and bulk ones */

/* ---- Loads, stores and atomics (faults/accesses.c) ---- */

enum { MODEL_ACCESS_BYTES = 32 }; /* the most that a lane's `values` hold */

typedef struct {
  const model_site_t *site;
  uint32_t lanes;
  const uintptr_t *addresses; /* by lane */
  /* If not empty, the buffer that the addresses were derived from, and so must stay in. */
  uintptr_t begin, end;
  /* A store's, by lane. If not NULL, the model stores them, and lets equal writes race. */
  const uint8_t (*values)[MODEL_ACCESS_BYTES];
  /* With this, a read of unwritten bytes is not reported, but puts its lane in `undefined`. A store
   * to shared memory leaves the bytes of those lanes unwritten. */
  bool tracks_undefined;
  uint32_t undefined;
  uint32_t spare; /* the lanes of a global load whose values have no effect, and so cannot race */
} model_access_t;

/* Checks the access, and returns the lanes that may go ahead with it. */
uint32_t model_access(model_warp_t *warp, model_access_t *access);
/* The same for one thread. `value` is as `values` is there. */
bool model_access_one(model_thread_t *thread, const model_site_t *site, uintptr_t address,
                      const uint8_t *value);
/* Whether a read of global memory there could be a fault although it is in bounds. */
bool model_is_watched(const model_grid_t *grid, uintptr_t address);
/* Whether any of the bytes, which model_access has allowed, has been written. */
bool model_has_been_written(const model_warp_t *warp, uintptr_t address, int64_t bytes);
/* After model_access, for one that is not weak. A failed compare-and-swap has not written. */
void model_order_access(model_thread_t *thread, const model_site_t *site, uintptr_t address,
                        bool has_written);

/* ---- Arithmetic of atomics and reductions (machine/reductions.c) ---- */

typedef enum {
  MODEL_ADD,
  MODEL_MIN,
  MODEL_MAX,
  MODEL_AND,
  MODEL_OR,
  MODEL_XOR,
  MODEL_INCREMENT,
  MODEL_DECREMENT,
  MODEL_EXCHANGE,
} model_reduction_t;
uint64_t model_reduce(model_reduction_t kind, model_element_t element, uint64_t old,
                      uint64_t operand);

/* ---- mbarriers (machine/mbarrier.c) ---- */

typedef struct {
  int64_t arrivals;
  int64_t bytes; /* that the phase is to expect as well; negative once they have come */
  bool drops;    /* later phases expect so many fewer arrivals */
} model_signal_t;

void model_mbarrier_init(model_thread_t *thread, const model_site_t *site, uintptr_t address,
                         int64_t count);
void model_mbarrier_invalidate(model_thread_t *thread, const model_site_t *site, uintptr_t address);
/* Returns the number of the phase, which serves as a token and as a parity. */
uint64_t model_mbarrier_signal(model_thread_t *thread, const model_site_t *site, uintptr_t address,
                               model_signal_t signal);
/* Whether the phase of this parity is over. If not, the lanes yield. */
bool model_mbarrier_test(model_warp_t *warp, uint32_t lanes, const model_site_t *site,
                         uintptr_t address, uint64_t parity);
/* Arrives when the thread's cp.async copies are done; unless it `counts`, as an extra arrival. */
void model_mbarrier_await_copies(model_thread_t *thread, const model_site_t *site,
                                 uintptr_t address, bool counts);

/* ---- Asynchronous copies (machine/copies.c, tensor_copies.c) ---- */

/* cp.async: fills `bytes` of shared memory, with zeros past the first `taken`. */
void model_copy(model_thread_t *thread, const model_site_t *site, uintptr_t to, uintptr_t from,
                int64_t bytes, int64_t taken);
/* An ordinary copy of the site's bytes, from shared to global memory. */
void model_copy_now(model_thread_t *thread, const model_site_t *site, uintptr_t to, uintptr_t from);
void model_copy_commit(model_thread_t *thread, const model_site_t *site);
void model_copy_wait(model_thread_t *thread, int64_t pending);

typedef struct {
  uintptr_t to, from; /* a tensor copy has only the one in shared memory */
  int64_t bytes;      /* not for a tensor copy */
  bool is_from_shared;
  bool is_from_registers; /* st.async: `from` is the engine's, and there are at most 16 bytes */

  uintptr_t mbarrier; /* of a copy into shared memory */
  bool multicasts;
  uint32_t blocks; /* a bit for each that a multicast goes to */

  bool reduces;
  model_reduction_t reduction;
  model_element_t element; /* not for a tensor copy */

  const model_tensor_map_t *map;
  int rank;
  int32_t corner[MODEL_TENSOR_RANK];
} model_bulk_t;

void model_bulk_load(model_thread_t *thread, const model_site_t *site, const model_bulk_t *copy);
void model_bulk_store(model_thread_t *thread, const model_site_t *site, const model_bulk_t *copy);
void model_tensor_load(model_thread_t *thread, const model_site_t *site, const model_bulk_t *copy);
void model_tensor_store(model_thread_t *thread, const model_site_t *site, const model_bulk_t *copy);
void model_bulk_commit(model_thread_t *thread, const model_site_t *site);
void model_bulk_wait(model_thread_t *thread, int64_t pending, bool only_for_reads);

/* ---- Matrices in a warp's registers (machine/fragments.c). All 32 lanes have met. ---- */

typedef enum { MODEL_LEFT, MODEL_RIGHT, MODEL_SUMS } model_layout_t; /* mma's A, B and C */

typedef struct {
  model_layout_t layout;
  int rows, columns, bits;
  bool is_packed; /* narrow elements share a register. One of 64 bits always takes two planes. */
  uint32_t *const *planes;
} model_fragment_t;

/* Room for one instruction's matrices. */
enum { MODEL_SCRATCH_WORDS = 112 << 10 };
uint32_t *model_scratch(const model_warp_t *warp);

/* Between a fragment and a row-major matrix that has an element in each word, or each two. */
void model_gather_fragment(const model_fragment_t *fragment, uint32_t *matrix);
void model_scatter_fragment(const model_fragment_t *fragment, const uint32_t *matrix);
int model_fragment_planes(const model_fragment_t *fragment);

typedef struct {
  model_fragment_t a, b, c, d;
  /* With sparsity, `a` has half its columns, and these say which. */
  const uint32_t *metadata;
  uint32_t selector;
} model_mma_t;
void model_mma(model_warp_t *warp, const model_product_t *product, const model_mma_t *operands);

/* ldmatrix or stmatrix, as the site says: lane 8 * t + r has the address of row r of tile t. */
void model_move_tiles(model_warp_t *warp, model_access_t *rows, int tiles, bool transposes,
                      uint32_t *const *planes);
/* wmma's load or store. `stride` is in elements, between rows, or columns if it `transposes`. */
void model_move_fragment(model_warp_t *warp, const model_site_t *site,
                         const model_fragment_t *fragment, uintptr_t address, int64_t stride,
                         bool transposes);

/* ---- Warpgroup products (machine/wgmma.c) ---- */

typedef struct {
  uint64_t a_descriptor, b_descriptor;
  uint32_t *const *a[MODEL_GROUP_WARPS]; /* each warp's planes; NULL if A has a descriptor */
  uint32_t *const *sums[MODEL_GROUP_WARPS];
  const uint32_t *metadata[MODEL_GROUP_WARPS]; /* as in model_mma_t */
  uint32_t selector;
} model_wgmma_t;
/* `group` is from model_meet_warpgroup. */
void model_wgmma(model_warp_t *group, const model_site_t *site, const model_product_t *product,
                 const model_wgmma_t *operands);
void model_wgmma_commit(model_warp_t *warp, const model_site_t *site);
void model_wgmma_wait(model_warp_t *warp, int64_t pending);
/* The number, from 1, of the group that a product would join now, and of the last that is done. */
uint32_t model_wgmma_open_group(const model_warp_t *warp);
uint32_t model_wgmma_finished_group(const model_warp_t *warp);
void model_report_in_flight(model_thread_t *thread, const model_site_t *site);
void model_report_unfenced_wgmma(model_warp_t *warp, const model_site_t *site);

/* ---- Counting (counters/). These are only for a cluster that has a tally. ---- */

/* `lanes` include those whose guard fails. */
void model_count_instruction(const model_warp_t *warp, const model_site_t *site, uint32_t lanes);
void model_count_branch(const model_warp_t *warp, const model_site_t *site, uint32_t lanes,
                        uint32_t taken);

typedef struct {
  const model_site_t *site;
  model_role_t role;
  uint32_t lanes;
  const uintptr_t *addresses; /* by lane, and aligned */
  int bytes;                  /* at each */
  bool is_of_rows;            /* of matrices, as in ldmatrix */
} model_request_t;
void model_count_request(const model_warp_t *warp, const model_request_t *request);

/* One request for any spans of global memory, which are in the order of their beginnings. */
typedef struct {
  uintptr_t begin, end;
} model_span_t;
void model_count_spans(const model_warp_t *warp, const model_site_t *site, model_role_t role,
                       const model_span_t *spans, size_t count);
void model_sort_spans(model_span_t *spans, size_t count);

/* ---- Printing (machine/print.c) ---- */

/* Gives the next argument of printf, which has so many bytes. False if there is none. */
typedef bool (*model_argument_reader_t)(void *user, int bytes, uint64_t *out_bits);
/* Appends the string at this address, if the engine can read it. */
typedef bool (*model_string_reader_t)(void *user, uint64_t address, text_t *out);
void model_print(const model_thread_t *thread, const char *format, model_argument_reader_t next,
                 model_string_reader_t read_string, void *user);
typedef struct {
  const char *message, *file, *function;
  int line;
} model_assertion_t;
/* What CUDA prints for each thread that fails one. A run that looks for faults only reports it. */
void model_print_assertion(const model_thread_t *thread, const model_assertion_t *assertion);

/* ---- Reports (faults/findings.c, names.c) ---- */

typedef struct {
  char buffer[256], index[128];
} model_location_t;
model_location_t model_locate(const model_thread_t *thread, uintptr_t address);

/* The text follows "thread (x, y, z) of block (x, y, z) ". */
void model_report(model_thread_t *thread, const model_site_t *site, lockstep_fault_kind_t kind,
                  const char *format, ...) PRINTF_LIKE(4);
/* The text follows "... reads [3] of argument 0". */
void model_report_at(model_thread_t *thread, const model_site_t *site, lockstep_fault_kind_t kind,
                     const model_location_t *location, const char *problem);
/* For an access that has left the buffer which begins at `home`. */
void model_report_stray(model_thread_t *thread, const model_site_t *site, model_role_t role,
                        uintptr_t home, uintptr_t address);
void model_report_misaligned(model_thread_t *thread, const model_site_t *site, uintptr_t address,
                             int64_t alignment);
/* Ends the run with a status that is no fault. */
void model_refuse(model_thread_t *thread, const model_site_t *site, const char *what);
/* Each distinct text is delivered once. */
void model_note(const model_grid_t *grid, const char *format, ...) PRINTF_LIKE(2);

#endif
