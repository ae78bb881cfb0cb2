/* Constant expressions, and the operands of instructions. */
#include "frontends/ptx/syntax/parser.h"

/* ---- Integers, with C's operators ---- */

static int64_t parse_unary(ptx_parser_t *p) {
  uint64_t value = p->token.value;
  ptx_enter(p);
  if (p->token.kind == TOKEN_INTEGER) {
    ptx_advance(p);
  } else if (ptx_accept(p, "WARP_SZ")) {
    value = 32;
  } else if (ptx_accept(p, "-")) {
    value = -(uint64_t)parse_unary(p);
  } else if (ptx_accept(p, "+")) {
    value = (uint64_t)parse_unary(p);
  } else if (ptx_accept(p, "~")) {
    value = ~(uint64_t)parse_unary(p);
  } else if (ptx_accept(p, "!")) {
    value = !parse_unary(p);
  } else if (ptx_accept(p, "(")) {
    value = (uint64_t)ptx_parse_integer(p);
    ptx_expect(p, ")");
  } else {
    ptx_expected(p, "an integer");
  }
  p->depth--;
  return (int64_t)value;
}

static int64_t apply(ptx_parser_t *p, const char *operator, int64_t left, int64_t right) {
  uint64_t a = (uint64_t)left, b = (uint64_t)right;
  if (string_is_one_of(operator, "/ %") && !right)
    ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "a constant is divided by zero");
  if (same_string(operator, "/")) return right == -1 ? (int64_t)-a : left / right;
  if (same_string(operator, "%")) return (int64_t)(a % b);
  if (same_string(operator, "*")) return (int64_t)(a * b);
  if (same_string(operator, "+")) return (int64_t)(a + b);
  if (same_string(operator, "-")) return (int64_t)(a - b);
  if (same_string(operator, "<<")) return (int64_t)(a << b % 64);
  if (same_string(operator, ">>")) return left >> b % 64;
  if (same_string(operator, "&")) return left & right;
  if (same_string(operator, "^")) return left ^ right;
  if (same_string(operator, "|")) return left | right;
  if (same_string(operator, "&&")) return left && right;
  if (same_string(operator, "||")) return left || right;
  if (same_string(operator, "==")) return left == right;
  if (same_string(operator, "!=")) return left != right;
  if (left == right) return operator[1] == '=';
  return (left < right) == (*operator == '<');
}

static int64_t parse_binary(ptx_parser_t *p, size_t loosest) {
  static const char *const levels[] = {"||",    "&&",        "|",     "^",   "&",
                                       "== !=", "< > <= >=", "<< >>", "+ -", "* / %"};
  int64_t value = parse_unary(p);
  while (p->token.kind == TOKEN_MARK && !strchr(",;])}", *p->token.text)) {
    char operator[3] = {0};
    memcpy(operator, p->token.text, p->token.length);
    size_t level = loosest;
    while (level < COUNT_OF(levels) && !string_is_one_of(operator, levels[level])) level++;
    if (level == COUNT_OF(levels)) break;
    ptx_advance(p);
    value = apply(p, operator, value, parse_binary(p, level + 1));
  }
  return value;
}

int64_t ptx_parse_integer(ptx_parser_t *p) {
  int64_t value = parse_binary(p, 0);
  if (!ptx_accept(p, "?")) return value;
  ptx_enter(p);
  int64_t if_true = ptx_parse_integer(p);
  ptx_expect(p, ":");
  int64_t if_false = ptx_parse_integer(p);
  p->depth--;
  return value ? if_true : if_false;
}

int64_t ptx_parse_count(ptx_parser_t *p, int64_t least, int64_t most) {
  ptx_token_t start = p->token;
  int64_t value = parse_unary(p);
  if (value >= least && value <= most) return value;
  p->token = start;
  ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "this must be from %lld to %lld", (long long)least,
                   (long long)most);
}

/* ---- Operands ---- */

uint32_t ptx_store_parts(ptx_parser_t *p, size_t mark) {
  if (!p->function) ptx_expected(p, "a constant");
  uint32_t first = (uint32_t)p->function->operands.count;
  for (size_t i = mark; i < p->parts.count; i++) {
    if (p->parts.items[i].kind == PTX_LABEL) LIST_PUSH(&p->unresolved, p->function->operands.count);
    LIST_PUSH(&p->function->operands, p->parts.items[i]);
  }
  p->parts.count = mark;
  return first;
}

static ptx_operand_t with_parts(ptx_parser_t *p, ptx_operand_kind_t kind, size_t mark) {
  uint32_t count = (uint32_t)(p->parts.count - mark);
  return (ptx_operand_t){.kind = kind, .first = ptx_store_parts(p, mark), .count = count};
}

static ptx_operand_t parse_several(ptx_parser_t *p, ptx_operand_kind_t kind, const char *close) {
  size_t mark = p->parts.count;
  if (!ptx_is_at(p, close)) do
      LIST_PUSH(&p->parts, ptx_parse_operand(p));
    while (ptx_accept(p, ","));
  ptx_expect(p, close);
  return with_parts(p, kind, mark);
}

static uint64_t parse_offset(ptx_parser_t *p) {
  return ptx_is_at(p, "+") || ptx_is_at(p, "-") ? (uint64_t)ptx_parse_integer(p) : 0;
}

/* What no scope knows yet is a special register or a label. */
static ptx_operand_t parse_name(ptx_parser_t *p) {
  const char *name = ptx_expect_name(p);
  ptx_operand_t operand = {.kind = *name == '%' ? PTX_SPECIAL : PTX_LABEL};
  if (same_string(name, "_"))
    operand.kind = PTX_SINK;
  else
    ptx_look_up(p, name, &operand);
  operand.name = name;
  /* An inner scope may yet define a label of the same name. */
  if (operand.kind == PTX_LABEL) operand.value = UINT64_MAX;
  if (operand.kind == PTX_VARIABLE && ptx_accept(p, "[")) {
    operand.value = (uint64_t)ptx_parse_integer(p) * (uint64_t)ptx_bytes(operand.variable->type);
    ptx_expect(p, "]");
  }
  if (operand.kind == PTX_VARIABLE) operand.value += parse_offset(p);
  return operand;
}

static bool is_at_name(const ptx_parser_t *p) {
  return p->token.kind == TOKEN_WORD && !ptx_is_at(p, "WARP_SZ");
}

static ptx_operand_t parse_address(ptx_parser_t *p) {
  size_t mark = p->parts.count;
  LIST_PUSH(&p->parts, is_at_name(p) ? parse_name(p) : ptx_parse_operand(p));
  uint64_t offset = parse_offset(p);
  while (ptx_accept(p, ",")) LIST_PUSH(&p->parts, ptx_parse_operand(p));
  ptx_expect(p, "]");
  ptx_operand_t address = with_parts(p, PTX_ADDRESS, mark);
  address.value = offset;
  return address;
}

/* The token after this one. */
static ptx_token_t look_ahead(ptx_parser_t *p) {
  ptx_token_t token = p->token;
  const char *at = p->at, *line_start = p->line_start;
  int line = p->line;
  ptx_advance(p);
  ptx_token_t next = p->token;
  p->token = token;
  p->at = at;
  p->line_start = line_start;
  p->line = line;
  return next;
}

static bool is_float(ptx_token_t token) {
  return token.kind == TOKEN_SINGLE || token.kind == TOKEN_DOUBLE;
}

static ptx_operand_t parse_float(ptx_parser_t *p) {
  uint64_t is_negative = ptx_accept(p, "-");
  ptx_operand_t operand = {.kind = PTX_DOUBLE, .value = p->token.value ^ is_negative << 63};
  if (p->token.kind == TOKEN_SINGLE)
    operand = (ptx_operand_t){.kind = PTX_SINGLE, .value = p->token.value ^ is_negative << 31};
  ptx_advance(p);
  return operand;
}

/* A parenthesis opens an expression too, but that holds no name. */
static bool is_at_list(ptx_parser_t *p) {
  if (!ptx_is_at(p, "(")) return false;
  ptx_token_t next = look_ahead(p);
  return next.kind == TOKEN_WORD || (next.kind == TOKEN_MARK && *next.text == ')');
}

static ptx_operand_t parse_single(ptx_parser_t *p) {
  if (is_at_name(p)) return parse_name(p);
  if (ptx_accept(p, "[")) return parse_address(p);
  if (ptx_accept(p, "{")) return parse_several(p, PTX_VECTOR, "}");
  if (is_at_list(p) && ptx_accept(p, "(")) return parse_several(p, PTX_LIST, ")");
  if (is_float(p->token) || (ptx_is_at(p, "-") && is_float(look_ahead(p)))) return parse_float(p);
  if (ptx_is_at(p, "!") && look_ahead(p).kind == TOKEN_WORD) {
    ptx_advance(p);
    ptx_operand_t operand = parse_name(p);
    operand.is_negated = true;
    return operand;
  }
  if (p->token.kind != TOKEN_INTEGER && p->token.kind != TOKEN_WORD &&
      (p->token.kind != TOKEN_MARK || !strchr("(+-~!", *p->token.text)))
    ptx_expected(p, "an operand");
  return (ptx_operand_t){.kind = PTX_INTEGER, .value = (uint64_t)ptx_parse_integer(p)};
}

ptx_operand_t ptx_parse_operand(ptx_parser_t *p) {
  ptx_enter(p);
  ptx_operand_t operand = parse_single(p);
  if (ptx_accept(p, "|")) {
    size_t mark = p->parts.count;
    LIST_PUSH(&p->parts, operand);
    LIST_PUSH(&p->parts, parse_single(p));
    operand = with_parts(p, PTX_PAIR, mark);
  }
  p->depth--;
  return operand;
}
