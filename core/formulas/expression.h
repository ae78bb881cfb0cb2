/* Integer expressions, as nodes that come after their operands. */
#ifndef LOCKSTEP_FORMULAS_EXPRESSION_H
#define LOCKSTEP_FORMULAS_EXPRESSION_H

#include "ir/query.h"
#include "support/map.h"

#include <lockstep/lockstep.h>

typedef enum {
  CONSTANT,
  SYMBOL,
  UNKNOWN,
  ADD,
  SUBTRACT,
  MULTIPLY,
  DIVIDE,
  REMAINDER,
  CEIL_DIVIDE,
  FLOOR_DIVIDE,
  MINIMUM,
  MAXIMUM,
  AND,
  OR,
  XOR,
  SHIFT_LEFT,
  SHIFT_RIGHT,
  LEADING_ZEROS,
  SELECT,
  NOT,
  EQUAL,
  UNEQUAL,
  LESS,
  LESS_EQUAL,
  GREATER,
  GREATER_EQUAL, /* in arith.cmpi's order */
} operator_t;

enum { NO_NODE = -1 };

typedef struct {
  operator_t op;
  int operands[3];  /* a symbol's first is what it is until it is bound, or NO_NODE */
  bool is_unsigned; /* of a comparison, a minimum or a maximum */
  bool is_bound;    /* of a symbol */
  int64_t value;
  char *name; /* of a symbol */
} formula_node_t;
typedef LIST(formula_node_t) nodes_t;

int formula_add_node(nodes_t *nodes, operator_t op, int a, int b, int c);
int formula_add_constant(nodes_t *nodes, int64_t value);
/* Computes these nodes in order, and returns the first that has no value, or NULL. Dividing by 0
 * gives 0: the host's code does that under a condition. */
const formula_node_t *formula_compute_nodes(formula_node_t *nodes, const int *steps, size_t count);
void formula_append_expression(text_t *text, const nodes_t *nodes, int node);

/* reader.c: the nodes for values of a function. */
typedef struct {
  int value; /* of an integer; for a buffer, its address */
  int sizes[LOCKSTEP_MAX_RANK], strides[LOCKSTEP_MAX_RANK];
} argument_nodes_t;

typedef struct {
  nodes_t *nodes;
  MlirBlock body;
  const argument_nodes_t *arguments;
  map_t known;
} formula_reader_t;
int formula_read_value(formula_reader_t *reader, MlirValue value);

#endif
