/* An entry is a func.func. This gives one to a function that is already an llvm.func. */
#ifndef LOCKSTEP_LOWER_LLVM_ENTRIES_H
#define LOCKSTEP_LOWER_LLVM_ENTRIES_H

#include "ir/query.h"

/* Around a pass: a function that it converts keeps its old type in an attribute. */
void lower_note_signatures(MlirOperation module);
void lower_drop_unneeded_signatures(MlirOperation module);

/* Replaces the llvm.func with a func.func of its name that calls it. Null if its arguments are
 * pointers whose meaning is not known. */
MlirOperation lower_wrap_llvm_function(MlirOperation function);

#endif
