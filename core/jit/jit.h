/* From the llvm dialect to machine code in this process, through ORC. */
#ifndef LOCKSTEP_JIT_JIT_H
#define LOCKSTEP_JIT_JIT_H

#include "support/error.h"

#include <llvm-c/TargetMachine.h>
#include <lockstep/plugin.h>
#include <mlir-c/IR.h>

typedef void (*any_function_t)(void);
typedef struct {
  const char *name; /* NULL ends a table */
  any_function_t address;
} jit_symbol_t;
#define JIT_SYMBOL(name, function) {name, (any_function_t)(function)}

typedef struct jit jit_t;
typedef void (*packed_function_t)(void **slots); /* see runtime_names.h */

typedef enum {
  OPTIMIZE_NOTHING,
  OPTIMIZE_SCALARS, /* for code whose loops are as they should be: a quarter of the time */
  OPTIMIZE_SOME,
  OPTIMIZE_ALL,
} effort_t;

/* Symbols are looked for in the runtime, in these (each may be NULL), in the process, and in MLIR's
 * runner utilities. */
typedef struct {
  const jit_symbol_t *functions, *weights;
  const lockstep_context_t *context; /* its libraries */
} jit_imports_t;
lockstep_status_t jit_compile(MlirOperation module, effort_t effort, int entry_results,
                              const jit_imports_t *imports, jit_t **out_jit,
                              lockstep_error_t *error);
/* The same from the cache, under the key that another's jit_key gave. False if it is not there. */
bool jit_recall(lockstep_key_t key, const jit_imports_t *imports, jit_t **out_jit);
lockstep_key_t jit_key(const jit_t *jit);
/* The CPU that code is made for, for a key. */
void jit_describe_target(text_t *text);
/* The packed twin of a function; NULL if there is none. */
packed_function_t jit_find(jit_t *jit, const char *name);
void jit_destroy(jit_t *jit);

/* Of the CPU that code is made for: the host's, or the x86-64 level that LOCKSTEP_CPU names. */
int jit_vector_bytes(void);
bool jit_has_fma(void);

/* packing.c: defines the functions that runtime_names.h describes. */
void jit_define_packed_calls(LLVMModuleRef module, int entry_results);

/* long_functions.c: before LLVM's optimiser, and after it. */
lockstep_status_t jit_inline_long_calls(LLVMModuleRef module, LLVMTargetMachineRef machine,
                                        lockstep_error_t *error);
void jit_cut_long_blocks(LLVMModuleRef module);

#endif
