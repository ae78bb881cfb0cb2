/* A module as the interpreter holds it: a node for each op, and a variable for each SSA value. It
 * mirrors the IR one to one, and only saves the walk through MLIR's C API at each step. */
#ifndef LOCKSTEP_INTERP_CODE_H
#define LOCKSTEP_INTERP_CODE_H

#include "interp/number.h"
#include "support/map.h"

#include <lockstep/plugin.h>

enum { MOST_DIMENSIONS = 24 }; /* of a value, and of a nest of loops */

typedef struct {
  int rank;
  int64_t sizes[MOST_DIMENSIONS];
} shape_t;

typedef enum { TYPE_SCALAR, TYPE_VECTOR, TYPE_TENSOR, TYPE_MEMREF, TYPE_FUNCTION } type_kind_t;

typedef struct {
  MlirType mlir;
  type_kind_t kind;
  format_t format;
  bool is_ranked;
  shape_t shape; /* scalable sizes are multiplied out; dynamic ones are MLIR's marker */
  shape_t lanes; /* of each element, in a memref or tensor of vectors */
} type_t;

typedef struct node node_t;
typedef struct block block_t;

typedef struct {
  int slot; /* in its function's frame */
  const type_t *type;
  const block_t *block;
  /* The last op of that block to use it, directly or in its regions, and how often. */
  const node_t *last_user;
  int last_uses;
  bool leaves_block; /* another block of the same region uses it */
} variable_t;

typedef LIST(variable_t *) variables_t;

struct block {
  node_t *owner;
  variables_t arguments;
  LIST(node_t *) nodes; /* the last is the terminator */
};

typedef struct definition definition_t;
typedef struct attribute attribute_t;

struct node {
  MlirOperation op;
  const definition_t *definition;
  uint32_t serial;
  const block_t *block;
  variables_t operands, results;
  variables_t dying;          /* tensors and vectors that nothing needs after this op */
  LIST(block_t *) regions;    /* their entry blocks; NULL for an empty region */
  LIST(block_t *) successors; /* of a branch */
  bool is_scalar;             /* all its operands and results are */
  bool has_effects;           /* it, or an op inside it, touches a memref, calls or prints */
  bool no_signed_wrap, no_unsigned_wrap, is_exact;
  int slot_count;          /* of a function */
  attribute_t *attributes; /* those that were asked for so far */
};

typedef struct {
  MlirOperation module; /* its own copy */
  int vscale;
  bool fuses_fma;
  LIST(node_t *) nodes; /* by serial number */
  map_t symbols;        /* from the interned name to the node */
  LIST(block_t *) blocks;
  LIST(variable_t *) variables;
  LIST(type_t *) types;
} code_t;

/* LOCKSTEP_UNSUPPORTED names the first op or type that the interpreter lacks. Free `code` even
 * then. */
lockstep_status_t code_load(code_t *code, const lockstep_source_t *source, lockstep_error_t *error);
void code_free(code_t *code);
const node_t *code_symbol(const code_t *code, const char *name);

static inline const node_t *terminator_of(const block_t *block) {
  return block->nodes.items[block->nodes.count - 1];
}

/* ---- attributes.c: each is decoded at its first use. `name` must be a literal. ---- */

typedef struct {
  const int64_t *items;
  int count;
} integers_t;
static inline bool integers_contain(integers_t list, int64_t value) {
  for (int i = 0; i < list.count; i++)
    if (list.items[i] == value) return true;
  return false;
}

typedef enum {
  AFFINE_CONSTANT,
  AFFINE_INPUT,
  AFFINE_ADD,
  AFFINE_MULTIPLY,
  AFFINE_MOD,
  AFFINE_FLOOR_DIVIDE,
  AFFINE_CEILING_DIVIDE,
} affine_kind_t;

typedef struct affine_expression {
  affine_kind_t kind;
  int64_t value; /* the constant, or which input: the dimensions, and then the symbols */
  struct affine_expression *left, *right;
} affine_expression_t;

typedef struct {
  int input_count, result_count;
  affine_expression_t *results;
} affine_map_t;

/* From an integer, a truth value or any kind of array of them. None if it is absent. */
integers_t node_integers(const node_t *node, const char *name);
int64_t node_integer(const node_t *node, const char *name);  /* 0 if it is absent */
const char *node_word(const node_t *node, const char *name); /* an enum's case, or a symbol */
number_t node_number(const node_t *node, const char *name);
/* From a map, an array of maps, or an integer set, whose constraints are the results. A linalg op
 * has "indexing_maps" even if they are implied. */
const affine_map_t *node_maps(const node_t *node, const char *name);
/* A group of a variadic op's operands. */
segment_t node_segment(const node_t *node, int group);
void node_free_attributes(node_t *node);

#endif
