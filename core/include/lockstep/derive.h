/* New modules from old ones: after the user's passes, and cut down to find a bug. The original is
 * never changed. Where the result is an entry, the caller destroys its lockstep_entry_module. */
#ifndef LOCKSTEP_DERIVE_H
#define LOCKSTEP_DERIVE_H

#include <lockstep/lockstep.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The user's own lowering ----------------------------------------------------------------- */

/* `pipeline` runs this pass alone. Both strings are valid during the callback. Returns false to
 * stop. */
typedef bool (*lockstep_pass_visitor_t)(void *user, const char *name, const char *pipeline);

/* Visits the passes of a pipeline in order. It is written as for mlir-opt, nested or flat:
 * "builtin.module(func.func(cse),inline)", "cse,inline" or "--cse --inline". */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_pipeline_visit(
    const char *pipeline, lockstep_pass_visitor_t visit, void *user, lockstep_error_t *error);

/* If `pipeline`, as a visitor got it, names a registered pipeline: writes the passes that it stands
 * for, and returns true. */
LOCKSTEP_API bool lockstep_pipeline_expand(lockstep_context_t *context, const char *pipeline,
                                           lockstep_writer_t write, void *user);

/* A transform script whose @__transform_main has only its first `count` ops, and the last of those.
 * LOCKSTEP_NOT_FOUND if it has fewer. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_derive_script_beginning(
    const lockstep_module_t *script, size_t count, lockstep_module_t **out_script,
    lockstep_party_t *out_last, lockstep_error_t *error);

typedef struct {
  uint32_t struct_size;
  const lockstep_module_t *transform; /* has a sequence @__transform_main, which is applied first */
  const char *pipeline;
} lockstep_lowering_t;
#define LOCKSTEP_LOWERING_INIT {.struct_size = sizeof(lockstep_lowering_t)}

/* A function that the passes bufferize or turn into llvm.func can still be called. A pipeline that
 * is badly written is LOCKSTEP_INVALID_ARGUMENT; a pass that fails, LOCKSTEP_COMPILE_FAILED; and
 * one that leaves invalid IR, LOCKSTEP_INVALID_IR. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_derive_lowered(const lockstep_module_t *module, const lockstep_lowering_t *lowering,
                        lockstep_module_t **out_module, lockstep_error_t *error);

/* The same, for the module of an entry, and then the entry of the same name. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_derive_lowered_entry(const lockstep_entry_t *entry, const lockstep_lowering_t *lowering,
                              const lockstep_entry_t **out_entry, lockstep_error_t *error);

/* As text that parses again. An entry's has only what the function needs. */
LOCKSTEP_API void lockstep_module_print(const lockstep_module_t *module, lockstep_writer_t write,
                                        void *user);
LOCKSTEP_API void lockstep_entry_print(const lockstep_entry_t *entry, lockstep_writer_t write,
                                       void *user);

/* ---- Smaller functions ----------------------------------------------------------------------- */

/* A step is an op at the top of the function, after inlining, that does more than name a constant,
 * a size or a view. A function with branches at its top has none. */
LOCKSTEP_API size_t lockstep_entry_step_count(const lockstep_entry_t *entry);
/* Fills `file`, `line`, `column` and `op`, whose strings live as long as the context. */
LOCKSTEP_API void lockstep_entry_step(const lockstep_entry_t *entry, size_t index,
                                      lockstep_party_t *out_step);
/* Fills a number for each step. Those of two entries in one context are equal where the steps are
 * the same op on the same constants, arguments and earlier steps' results. With `any_ties`,
 * float comparisons count as one op whatever their predicate, and so do roundings to an integer. */
LOCKSTEP_API void lockstep_entry_step_digests(const lockstep_entry_t *entry, bool any_ties,
                                              uint64_t *out_digests);

typedef enum {
  LOCKSTEP_STEP_CONTRACTS = 1, /* it sums products, as a matmul or a convolution does */
  LOCKSTEP_STEP_REDUCES = 2,
  LOCKSTEP_STEP_EXPONENTIATES = 4,
  LOCKSTEP_STEP_ONLY_MOVES = 8,   /* it copies, reshapes or widens, and rounds nothing */
  LOCKSTEP_STEP_HAS_EFFECTS = 16, /* it uses memory, prints or calls */
} lockstep_step_trait_t;

typedef struct {
  const size_t *operands; /* the earlier steps whose results it uses */
  size_t operand_count;
  uint64_t digest;    /* as above, but the same whichever steps those are */
  uint32_t traits;    /* lockstep_step_trait_t's bits */
  int32_t float_bits; /* if its one result is a tensor of floats of 16 bits or more; else 0 */
  int64_t elements;   /* of that tensor, or LOCKSTEP_DYNAMIC */
} lockstep_step_t;

typedef struct {
  const lockstep_step_t *steps; /* `count` of them, and then one for the return */
  size_t count;
} lockstep_step_graph_t;

/* NULL if the entry has no steps. */
LOCKSTEP_API lockstep_step_graph_t *lockstep_step_graph_create(const lockstep_entry_t *entry);
LOCKSTEP_API void lockstep_step_graph_destroy(lockstep_step_graph_t *graph);

typedef struct {
  const size_t *items;
  size_t count;
} lockstep_step_list_t;
/* Takes one more argument for each step in `fed`, which later steps use in place of its result.
 * Returns the result of each step in `shown`, where the count of steps stands for the entry's own
 * results. Steps that lead to none of those are dropped. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_derive_staged(
    const lockstep_entry_t *entry, lockstep_step_list_t fed, lockstep_step_list_t shown,
    const lockstep_entry_t **out_entry, lockstep_error_t *error);

/* The steps from `first` up to `end`. It takes the entry's arguments, and then the values that the
 * excerpt from 0 to `first` returns. It returns the values that later steps need, or with
 * `only_last` just those of its last step, and then drops the steps that do not lead there. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_derive_excerpt(const lockstep_entry_t *entry, size_t first, size_t end, bool only_last,
                        const lockstep_entry_t **out_entry, lockstep_error_t *error);
/* Without the arguments whose `uses` are 0. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_derive_trimmed(
    const lockstep_entry_t *entry, const lockstep_entry_t **out_entry, lockstep_error_t *error);
/* With `to` for every static size and index constant that is `from`. It may compute something else;
 * it fails if it is no longer valid. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_derive_resized(const lockstep_entry_t *entry, int64_t from, int64_t to,
                        const lockstep_entry_t **out_entry, lockstep_error_t *error);

/* A batch axis is a set of dimensions, one in each output and at most one in each argument, along
 * which a slice of the outputs depends only on that slice of the arguments. The rows of a softmax
 * are one, and a matrix product has two. */
typedef struct {
  int32_t of_dim[LOCKSTEP_MAX_RANK]; /* the axis's number, or -1 */
} lockstep_axes_t;
/* Fills one for each argument, and then for each result. Returns the number of axes that it found,
 * which is at most LOCKSTEP_MAX_RANK. */
LOCKSTEP_API int lockstep_entry_batch_axes(const lockstep_entry_t *entry,
                                           lockstep_axes_t *out_axes);
/* The same function with these sizes along its batch axes. Dynamic sizes stay so. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_derive_narrowed(const lockstep_entry_t *entry, const int64_t *sizes,
                         const lockstep_entry_t **out_entry, lockstep_error_t *error);

/* After one of the edits of a test-case reducer, which are numbered from 0: an op, a region or a
 * result goes, or a value becomes a further argument. It computes something else.
 * LOCKSTEP_NOT_FOUND past the last edit; another error if this one gives nothing that is valid and
 * smaller. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t
lockstep_derive_reduced(const lockstep_entry_t *entry, size_t edit,
                        const lockstep_entry_t **out_entry, lockstep_error_t *error);

/* ---- Programs that print --------------------------------------------------------------------- */

/* The values that it would print go to the call's `visit_printed`, and its timers stand still.
 * Times are not printed. `out_entry` is NULL if the entry has no timer and prints no value. */
LOCKSTEP_API LOCKSTEP_MUST_USE lockstep_status_t lockstep_derive_observed(
    const lockstep_entry_t *entry, const lockstep_entry_t **out_entry, lockstep_error_t *error);

#ifdef __cplusplus
}
#endif
#endif
