/* A module as it is written, with each name resolved. It knows no instruction's meaning. */
#ifndef LOCKSTEP_PTX_SYNTAX_H
#define LOCKSTEP_PTX_SYNTAX_H

#include "frontends/ptx/ptx.h"
#include "frontends/ptx/syntax/types.h"
#include "support/map.h"

typedef struct ptx_function ptx_function_t;

typedef struct {
  const char *name;
  ptx_space_t space;
  ptx_type_t type;
  int64_t bytes, alignment;
  /* In its function's frame or parameters, or in the module's block for its space. Shared memory is
   * laid out for each kernel instead. */
  int64_t offset;
  bool is_array, is_external, is_pointer;
} ptx_variable_t;

typedef enum {
  PTX_REGISTER, /* `value` is its number in the function */
  PTX_SPECIAL,  /* a register such as %tid.x, by `name` */
  PTX_INTEGER,
  PTX_SINGLE, /* the bits of an f32 */
  PTX_DOUBLE,
  PTX_VARIABLE, /* its address, plus `value` */
  PTX_FUNCTION,
  PTX_LABEL, /* `value` is the statement that follows it */
  PTX_SINK,  /* `_` */
  /* These have parts. */
  PTX_VECTOR,  /* {a, b} */
  PTX_PAIR,    /* a|b */
  PTX_LIST,    /* (a, b) */
  PTX_ADDRESS, /* [a + value], or for a tensor [a + value, {x, y}] */
} ptx_operand_kind_t;

typedef struct {
  ptx_operand_kind_t kind;
  bool is_negated;
  uint64_t value;
  const char *name;
  union {
    const ptx_variable_t *variable;
    ptx_function_t *function;
  };
  uint32_t first, count; /* of its parts, in the function's operands */
} ptx_operand_t;

typedef struct {
  int32_t file, line, column; /* from .loc; line 0 if there is none */
} ptx_place_t;

typedef struct {
  const char *mnemonic; /* with its modifiers */
  int32_t line, column;
  ptx_place_t source;
  bool has_guard;
  ptx_operand_t guard;
  uint32_t first, count; /* its operands */
} ptx_statement_t;

typedef LIST(const ptx_variable_t *) ptx_variable_list_t;

/* The label of a .branchtargets directive is on a statement of this name, which lists them. */
#define PTX_BRANCH_TARGETS ".branchtargets"

struct ptx_function {
  ptx_entry_t entry; /* of any function, its name and line */
  size_t index;
  bool is_entry, has_body, is_address_taken;
  ptx_function_t *alias_of;
  ptx_variable_list_t parameters, results;
  int64_t parameter_bytes, frame_bytes;
  int64_t most_registers, least_blocks; /* .maxnreg and .minnctapersm, or 0 */
  LIST(ptx_type_t) registers;
  LIST(ptx_statement_t) statements;
  LIST(ptx_operand_t) operands;
};

/* An address in a variable's first value, which is known only once memory has been allocated. */
typedef struct {
  const ptx_variable_t *holder;
  int64_t offset;
  int bytes, shift; /* so many of its bytes, from this bit on */
  ptx_operand_t target;
  bool is_generic;
} ptx_relocation_t;

typedef struct {
  char *memory;
  int64_t bytes;
} ptx_block_t;

struct ptx_module {
  const char *name;
  text_t text;
  map_t strings; /* see ptx_intern */
  map_t files;   /* the names from .file, by number plus 1 */
  LIST(ptx_function_t *) functions;
  LIST(ptx_variable_t *) variables; /* of every space and scope */
  ptx_block_t globals, constants;
};

/* The module's one copy of this string. */
const char *ptx_intern(ptx_module_t *module, const char *string, size_t length);

/* Generic addresses of what is not the host's memory. A host has no addresses this high. */
enum { PTX_WINDOW_SHIFT = 48 };
#define PTX_SHARED_WINDOW (UINT64_C(1) << PTX_WINDOW_SHIFT)
#define PTX_LOCAL_WINDOW (UINT64_C(2) << PTX_WINDOW_SHIFT)
#define PTX_FUNCTION_WINDOW (UINT64_C(3) << PTX_WINDOW_SHIFT) /* plus a function's index */

#endif
