#include "formulas/expression.h"

#include <inttypes.h>

int formula_add_node(nodes_t *nodes, operator_t op, int a, int b, int c) {
  LIST_PUSH(nodes, (formula_node_t){.op = op, .operands = {a, b, c}});
  return (int)nodes->count - 1;
}

int formula_add_constant(nodes_t *nodes, int64_t value) {
  int node = formula_add_node(nodes, CONSTANT, NO_NODE, NO_NODE, NO_NODE);
  nodes->items[node].value = value;
  return node;
}

static int64_t divide(operator_t op, int64_t x, int64_t y) {
  if (y == 0 || (y == -1 && x == INT64_MIN)) return 0;
  /* On some processors, a division of 64 bits takes four times as long. */
  bool is_wide = (uint64_t)(x | y) > UINT32_MAX;
  int64_t quotient = is_wide ? x / y : (uint32_t)x / (uint32_t)y;
  if (op == REMAINDER) return x - quotient * y;
  if (x == quotient * y) return quotient;
  bool negative = (x < 0) != (y < 0); /* C has rounded toward zero */
  if (op == CEIL_DIVIDE && !negative) return quotient + 1;
  if (op == FLOOR_DIVIDE && negative) return quotient - 1;
  return quotient;
}

static int64_t operand_value(const formula_node_t *nodes, const formula_node_t *node, int operand) {
  return node->operands[operand] == NO_NODE ? 0 : nodes[node->operands[operand]].value;
}

static int64_t compute_node(const formula_node_t *nodes, const formula_node_t *node) {
  int64_t x = operand_value(nodes, node, 0);
  int64_t y = operand_value(nodes, node, 1);
  bool less = node->is_unsigned ? (uint64_t)x < (uint64_t)y : x < y;
  switch (node->op) {
  case CONSTANT:
  case UNKNOWN: return node->value;
  case SYMBOL: return node->is_bound ? node->value : x;
  case ADD: return (int64_t)((uint64_t)x + (uint64_t)y);
  case SUBTRACT: return (int64_t)((uint64_t)x - (uint64_t)y);
  case MULTIPLY: return (int64_t)((uint64_t)x * (uint64_t)y);
  case MINIMUM: return less ? x : y;
  case MAXIMUM: return less ? y : x;
  case AND: return x & y;
  case OR: return x | y;
  case XOR: return x ^ y;
  case SHIFT_LEFT: return (int64_t)((uint64_t)x << (y & 63));
  case SHIFT_RIGHT: return x >> (y & 63);
  case LEADING_ZEROS: return x ? __builtin_clzll((uint64_t)x) : 64;
  case SELECT: return x ? y : nodes[node->operands[2]].value;
  case NOT: return !x;
  case EQUAL: return x == y;
  case UNEQUAL: return x != y;
  case LESS: return less;
  case LESS_EQUAL: return less || x == y;
  case GREATER: return !less && x != y;
  case GREATER_EQUAL: return !less;
  default: return divide(node->op, x, y);
  }
}

const formula_node_t *formula_compute_nodes(formula_node_t *nodes, const int *steps, size_t count) {
  for (size_t i = 0; i < count; i++) {
    formula_node_t *node = &nodes[steps[i]];
    if (node->op == UNKNOWN ||
        (node->op == SYMBOL && !node->is_bound && node->operands[0] == NO_NODE))
      return node;
    node->value = compute_node(nodes, node);
  }
  return NULL;
}

/* The precedences are C's. One of 0 is that of a function. */
static const struct {
  const char *spelling;
  int precedence;
} spellings[] = {
    [ADD] = {"+", 7},
    [SUBTRACT] = {"-", 7},
    [MULTIPLY] = {"*", 8},
    [DIVIDE] = {"/", 8},
    [REMAINDER] = {"%", 8},
    [CEIL_DIVIDE] = {"ceildiv", 0},
    [FLOOR_DIVIDE] = {"floordiv", 0},
    [MINIMUM] = {"min", 0},
    [MAXIMUM] = {"max", 0},
    [AND] = {"&", 3},
    [OR] = {"|", 1},
    [XOR] = {"^", 2},
    [SHIFT_LEFT] = {"<<", 6},
    [SHIFT_RIGHT] = {">>", 6},
    [LEADING_ZEROS] = {"clz", 0},
    [SELECT] = {"select", 0},
    [NOT] = {"!", 0},
    [EQUAL] = {"==", 4},
    [UNEQUAL] = {"!=", 4},
    [LESS] = {"<", 5},
    [LESS_EQUAL] = {"<=", 5},
    [GREATER] = {">", 5},
    [GREATER_EQUAL] = {">=", 5},
};

/* Shared operands are written out each time, which can grow without measure. */
enum { MOST_CHARACTERS = 600 };

static void append_within(text_t *text, const nodes_t *nodes, int index, int outer) {
  const formula_node_t *node = &nodes->items[index];
  int precedence = spellings[node->op].precedence;
  if (text->size > MOST_CHARACTERS) {
    text_printf(text, "...");
  } else if (node->op == CONSTANT) {
    text_printf(text, "%" PRId64, node->value);
  } else if (node->op == SYMBOL) {
    text_printf(text, "%s", node->name);
  } else if (node->op == UNKNOWN) {
    text_printf(text, "?");
  } else if (precedence) {
    text_printf(text, "%s", precedence < outer ? "(" : "");
    append_within(text, nodes, node->operands[0], precedence);
    text_printf(text, " %s ", spellings[node->op].spelling);
    append_within(text, nodes, node->operands[1], precedence + 1);
    text_printf(text, "%s", precedence < outer ? ")" : "");
  } else {
    text_printf(text, "%s(", spellings[node->op].spelling);
    for (int i = 0; i < 3 && node->operands[i] != NO_NODE; i++) {
      text_printf(text, "%s", i ? ", " : "");
      append_within(text, nodes, node->operands[i], 0);
    }
    text_printf(text, ")");
  }
}

void formula_append_expression(text_t *text, const nodes_t *nodes, int node) {
  append_within(text, nodes, node, 0);
}
