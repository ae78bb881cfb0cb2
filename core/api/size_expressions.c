/* Expressions over the names of sizes, as host code. */
#include "api/launcher.h"

#include <ctype.h>

enum { MOST_DEPTH = 64 };

typedef struct {
  builder_t *b;
  const size_names_t *names;
  const char *at, *problem;
  int depth;
} parser_t;

static bool accept(parser_t *p, const char *word) {
  p->at += strspn(p->at, " \t");
  if (p->problem || !starts_with(p->at, word)) return false;
  p->at += strlen(word);
  return true;
}

static MlirValue fail(parser_t *p, const char *problem) {
  if (!p->problem) p->problem = problem;
  return ix(p->b, 1);
}

static MlirValue parse_sum(parser_t *p);

/* A size may be 0, and then its quotient is never used. */
static MlirValue divisor(parser_t *p, MlirValue value) {
  if (ir_is_constant(value, 0)) return fail(p, "it divides by 0");
  return ix_max(p->b, value, ix(p->b, 1));
}

static MlirValue parse_call(parser_t *p, MlirValue (*function)(builder_t *, MlirValue, MlirValue)) {
  MlirValue first = parse_sum(p);
  if (!accept(p, ",")) return fail(p, "a ',' is missing");
  MlirValue second = parse_sum(p);
  if (!accept(p, ")")) return fail(p, "a ')' is missing");
  return function(p->b, first, function == ix_ceil_div ? divisor(p, second) : second);
}

static MlirValue parse_name(parser_t *p) {
  size_t length = 0;
  while (isalnum((unsigned char)p->at[length]) || p->at[length] == '_') length++;
  LIST_EACH (name, *p->names) {
    if (name->length != length || memcmp(name->name, p->at, length) != 0) continue;
    p->at += length;
    return name->value;
  }
  if (length > 3 && (starts_with(p->at, "arg") || starts_with(p->at, "out")))
    return fail(p, "the spec has no such argument or result, or it is not all of its item");
  return fail(p, length ? "no --shape has this name" : "a name or a number is missing");
}

static MlirValue parse_operand(parser_t *p) {
  if (accept(p, "ceildiv(") || accept(p, "cdiv(")) return parse_call(p, ix_ceil_div);
  if (accept(p, "min(")) return parse_call(p, ix_min);
  if (accept(p, "max(")) return parse_call(p, ix_max);
  if (accept(p, "(")) {
    MlirValue value = parse_sum(p);
    return accept(p, ")") ? value : fail(p, "a ')' is missing");
  }
  if (!isdigit((unsigned char)*p->at)) return parse_name(p);
  return ix(p->b, (int64_t)strtoull(p->at, (char **)&p->at, starts_with(p->at, "0x") ? 16 : 10));
}

static MlirValue parse_product(parser_t *p) {
  MlirValue value = parse_operand(p);
  for (;;) {
    if (accept(p, "*"))
      value = ix_mul(p->b, value, parse_operand(p));
    else if (accept(p, "//") || accept(p, "/"))
      value = ix_div(p->b, value, divisor(p, parse_operand(p)));
    else if (accept(p, "%"))
      value = ix_rem(p->b, value, divisor(p, parse_operand(p)));
    else
      return value;
  }
}

static MlirValue parse_sum(parser_t *p) {
  if (++p->depth > MOST_DEPTH) return fail(p, "it is nested too deeply");
  MlirValue value = accept(p, "-") ? ix_sub(p->b, ix(p->b, 0), parse_product(p)) : parse_product(p);
  for (;;) {
    if (accept(p, "+"))
      value = ix_add(p->b, value, parse_product(p));
    else if (accept(p, "-"))
      value = ix_sub(p->b, value, parse_product(p));
    else
      break;
  }
  p->depth--;
  return value;
}

const char *size_expression_build(builder_t *b, const size_names_t *names, const char **at,
                                  MlirValue *out) {
  parser_t p = {.b = b, .names = names, .at = *at};
  *out = parse_sum(&p);
  if (*p.at && *p.at != ',') fail(&p, "an operator or a ',' is missing");
  *at = p.at;
  return p.problem;
}
