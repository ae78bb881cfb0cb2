/* What ops do to memory, and which memrefs may be the same memory. The C API has no side-effect
 * queries, so ops are known by name, and an unknown one may do anything. */
#ifndef LOCKSTEP_IR_EFFECTS_H
#define LOCKSTEP_IR_EFFECTS_H

#include "ir/build.h"

#include <lockstep/lockstep.h>

/* On the entry function, whose memref arguments are taken to be distinct memory. */
#define DISTINCT_ARGUMENTS_ATTR "lockstep.distinct_arguments"
/* The callee of a run-time check: (ok, a, b), with its message as an attribute. */
#define CHECK_FUNCTION "lockstep.check"
/* The callee of tracked arithmetic, which only counts ties on the side. */
#define TRACK_FUNCTION "lockstep.track"

bool op_is_view(MlirOperation op); /* its first result shows the memory of its first operand */
bool op_reads_only_metadata(MlirOperation op);
bool op_is_check(MlirOperation op); /* a run-time check or an assertion */
/* With LOCKSTEP_FAULT_NONE, the failure is the caller's mistake. The message may hold {a} and {b}.
 */
void build_check(builder_t *b, MlirValue ok, lockstep_fault_kind_t kind, const char *message,
                 MlirValue a, MlirValue b_value);
/* It has no regions, touches no memory and does not branch. It may still divide by zero. */
bool op_is_pure(MlirOperation op);
bool op_calls_pure_function(MlirOperation op);
bool op_may_divide_by_zero(MlirOperation op);
bool op_is_terminator(MlirOperation op);
bool ir_returns_memref(MlirOperation op);

/* The value that a chain of views starts from. */
MlirValue ir_memory_root(MlirValue memref);
bool ir_may_alias(MlirValue a, MlirValue b);
/* Whether anything may write through the memref or a view of it. */
bool ir_may_be_written(MlirValue memref);

typedef struct {
  MlirOperation op;
  MlirValue memref;
  bool writes;
} effect_t;
typedef LIST(effect_t) effect_list_t;
/* Lists the reads and writes inside the regions of `root`, other than of memory that is allocated
 * there. False if an op may do more than that, such as print or call. */
bool ir_collect_effects(MlirOperation root, effect_list_t *effects);

#endif
