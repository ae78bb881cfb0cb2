/* Cloning, moving, outlining and retyping IR. */
#ifndef LOCKSTEP_IR_REWRITE_H
#define LOCKSTEP_IR_REWRITE_H

#include "ir/build.h"
#include "support/map.h"

static inline void bind_value(map_t *map, MlirValue from, MlirValue to) {
  map_put(map, from.ptr, to.ptr);
}
/* A value that is not bound stands for itself. */
static inline MlirValue bound_value(const map_t *map, MlirValue value) {
  const void *found = map_get(map, value.ptr);
  return found ? (MlirValue){found} : value;
}

/* Clones `op` with the values that it uses taken from `map`, and binds its results there. */
MlirOperation ir_clone_op(builder_t *b, MlirOperation op, map_t *map);
/* The same op without regions, on other operands and result types. */
MlirOperation ir_rebuild_op(builder_t *b, MlirOperation op, values_t operands, types_t results);
void ir_move_op(builder_t *b, MlirOperation op);
/* Moves all but the terminator. */
void ir_move_body(builder_t *b, MlirBlock from);

/* The values that `op` or its regions use, and that are defined outside it; each once. */
value_list_t ir_used_values(MlirOperation op);
/* Cuts the body of `op` off from the values around it: those for which `sink` holds are computed
 * again inside, and the rest become new arguments, from `position` on. Returns the latter. */
value_list_t ir_isolate_body(MlirOperation op, int position, bool (*sink)(MlirOperation));
void ir_set_function_type(MlirOperation function, types_t arguments, types_t results);
/* Sets a function's type from its first `count` block arguments, and from values that it returns.
 */
void ir_derive_function_type(MlirOperation function, int count, values_t returned);

/* Replaces each op of these names, which has one result, with what `rewrite` gives, unless that is
 * null. */
void rewrite_values(MlirOperation root, const char *names,
                    MlirValue (*rewrite)(builder_t *, MlirOperation));
void ir_erase_dead_ops(MlirOperation root);

/* Rewrites the type of every value, function and global inside `root`. */
typedef MlirType (*type_rule_t)(MlirType type);
void ir_retype(MlirOperation root, type_rule_t rule);

#endif
