/* --assume: C's integer expressions, parsed by precedence climbing and evaluated on the way. An
 * overflow, or a divisor that is not positive, makes the condition false. */
#include "calls/assume.h"

#include "support/memory.h"

#include <ctype.h>

enum { MOST_DEPTH = 64 };

typedef struct {
  const char *at, *problem;
  size_lookup_t lookup;
  void *user;
  int depth;
  bool undefined;
} parser_t;

/* Longer spellings come first. */
static const struct {
  const char *spelling;
  int precedence;
} operators[] = {{"||", 1}, {"&&", 2}, {"==", 3}, {"!=", 3}, {"<=", 4}, {">=", 4}, {"<", 4},
                 {">", 4},  {"+", 5},  {"-", 5},  {"*", 6},  {"/", 6},  {"%", 6}};

size_t assume_name_length(const char *text) {
  size_t length = 0;
  while (isalpha((unsigned char)text[length]) || text[length] == '_' ||
         (length && isdigit((unsigned char)text[length])))
    length++;
  return length;
}

static bool accept(parser_t *parser, const char *word) {
  while (isspace((unsigned char)*parser->at)) parser->at++;
  if (parser->problem || !starts_with(parser->at, word)) return false;
  parser->at += strlen(word);
  return true;
}

static int64_t apply(parser_t *parser, const char *op, int64_t x, int64_t y) {
  bool or_equal = op[1] == '=';
  switch (op[0]) {
  case '|': return x || y;
  case '&': return x && y;
  case '=': return x == y;
  case '!': return x != y;
  case '<': return x < y || (or_equal && x == y);
  case '>': return x > y || (or_equal && x == y);
  case '+': parser->undefined |= __builtin_add_overflow(x, y, &x); return x;
  case '-': parser->undefined |= __builtin_sub_overflow(x, y, &x); return x;
  case '*': parser->undefined |= __builtin_mul_overflow(x, y, &x); return x;
  default:
    parser->undefined |= y <= 0;
    if (y <= 0) return 0;
    return op[0] == '/' ? x / y : x % y;
  }
}

static int64_t parse_binary(parser_t *parser, int precedence);

static int64_t parse_operand(parser_t *parser) {
  int64_t value = 0;
  if (++parser->depth > MOST_DEPTH) {
    parser->problem = "it is nested too deeply";
  } else if (accept(parser, "(")) {
    value = parse_binary(parser, 1);
    if (!accept(parser, ")") && !parser->problem) parser->problem = "a ')' is missing";
  } else if (accept(parser, "!")) {
    value = !parse_operand(parser);
  } else if (accept(parser, "-")) {
    value = apply(parser, "-", 0, parse_operand(parser));
  } else if (isdigit((unsigned char)*parser->at)) {
    value = strtoll(parser->at, (char **)&parser->at, 10);
  } else if (!assume_name_length(parser->at)) {
    parser->problem = "a name or a number is missing";
  } else if (parser->lookup(parser->user, parser->at, assume_name_length(parser->at), &value)) {
    parser->at += assume_name_length(parser->at);
  } else {
    parser->problem = "no --shape has this name";
  }
  parser->depth--;
  return value;
}

/* The index of the next operator, if it binds at least so tightly; else -1. */
static int accept_operator(parser_t *parser, int precedence) {
  for (size_t i = 0; i < COUNT_OF(operators); i++)
    if (operators[i].precedence >= precedence && accept(parser, operators[i].spelling))
      return (int)i;
  return -1;
}

static int64_t parse_binary(parser_t *parser, int precedence) {
  int64_t value = parse_operand(parser);
  for (int i; (i = accept_operator(parser, precedence)) >= 0;) {
    int64_t right = parse_binary(parser, operators[i].precedence + 1);
    value = apply(parser, operators[i].spelling, value, right);
  }
  return value;
}

lockstep_status_t assume_evaluate(const char *text, size_lookup_t lookup, void *user,
                                  bool *out_holds, lockstep_error_t *error) {
  parser_t parser = {.at = text, .lookup = lookup, .user = user};
  *out_holds = parse_binary(&parser, 1) && !parser.undefined;
  if (!parser.problem && *parser.at) parser.problem = "an operator is missing";
  if (!parser.problem) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "--assume '%s', at column %td: %s", text,
              parser.at - text + 1, parser.problem);
}
