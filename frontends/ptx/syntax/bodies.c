/* The statements of a function. */
#include "frontends/ptx/syntax/parser.h"

void ptx_skip_statement(ptx_parser_t *p) {
  while (p->token.kind != TOKEN_END && !ptx_is_at(p, ";")) ptx_advance(p);
  ptx_expect(p, ";");
}

/* ---- Line information ---- */

enum { COLUMN_BITS = 16, FILE_BITS = 16, MOST_IN_FIELD = (1 << 16) - 1 };

static ptx_place_t parse_place(ptx_parser_t *p) {
  ptx_place_t place = {.file = (int32_t)ptx_parse_count(p, 0, MOST_IN_FIELD)};
  place.line = (int32_t)ptx_parse_count(p, 0, INT32_MAX);
  place.column = (int32_t)min_i64(ptx_parse_count(p, 0, INT32_MAX), MOST_IN_FIELD);
  return place;
}

/* As a key or a value of a map, which is never NULL. */
static const void *pack(ptx_place_t place) {
  uint64_t bits = ((uint64_t)place.line << FILE_BITS | (uint64_t)place.file) << COLUMN_BITS;
  return (void *)((bits | (uint64_t)place.column) + 1);
}

static ptx_place_t unpack(const void *packed) {
  uint64_t bits = (uintptr_t)packed - 1;
  return (ptx_place_t){.file = (int32_t)(bits >> COLUMN_BITS & MOST_IN_FIELD),
                       .line = (int32_t)(bits >> (COLUMN_BITS + FILE_BITS)),
                       .column = (int32_t)(bits & MOST_IN_FIELD)};
}

/* Code that was inlined from a library is reported at the innermost line of the kernel's own file.
 */
static void parse_location(ptx_parser_t *p) {
  /* LLVM takes each line of an asm string for one more line of the source. Triton's are made up. */
  bool is_trusted = !p->is_in_inline_asm;
  ptx_place_t place = parse_place(p), reported = place;
  while (ptx_accept(p, ",")) {
    if (ptx_accept(p, "inlined_at")) {
      const void *caller = pack(parse_place(p));
      const void *known = map_get(&p->inlined, caller);
      ptx_place_t outer = unpack(known ? known : caller);
      if (outer.file != place.file || !place.line) reported = outer;
    } else {
      ptx_expect(p, "function_name");
      ptx_advance(p);
      if (ptx_is_at(p, "+")) ptx_parse_integer(p);
    }
  }
  if (!is_trusted) return;
  map_put(&p->inlined, pack(place), pack(reported));
  if (reported.line) p->source = reported;
}

/* ---- Statements ---- */

static void parse_operands(ptx_parser_t *p, ptx_statement_t statement) {
  size_t mark = p->parts.count;
  if (!ptx_is_at(p, ";")) do
      LIST_PUSH(&p->parts, ptx_parse_operand(p));
    while (ptx_accept(p, ","));
  ptx_expect(p, ";");
  statement.count = (uint32_t)(p->parts.count - mark);
  statement.first = ptx_store_parts(p, mark);
  LIST_PUSH(&p->function->statements, statement);
}

static void define_label(ptx_parser_t *p, const char *name, ptx_statement_t statement) {
  const ptx_binding_t *known = ptx_find_binding(p, name);
  if (known && known >= &p->bindings.items[p->scope_start])
    ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "'%s' is defined twice", name);
  ptx_bind(p, name, (ptx_operand_t){.kind = PTX_LABEL, .value = p->function->statements.count});
  /* These two only tell ptxas what an indirect call may reach. */
  if (ptx_is_at(p, ".callprototype") || ptx_is_at(p, ".calltargets")) ptx_skip_statement(p);
  statement.mnemonic = PTX_BRANCH_TARGETS;
  if (ptx_accept(p, PTX_BRANCH_TARGETS)) parse_operands(p, statement);
}

static void parse_statement(ptx_parser_t *p) {
  ptx_statement_t statement = {.source = p->source, .has_guard = ptx_accept(p, "@")};
  if (statement.has_guard) {
    bool is_negated = ptx_accept(p, "!");
    const char *name = ptx_expect_name(p);
    if (!ptx_look_up(p, name, &statement.guard) || statement.guard.kind != PTX_REGISTER)
      ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "the predicate '%s' is not declared", name);
    statement.guard.is_negated = is_negated;
  }
  if (p->token.kind != TOKEN_WORD) ptx_expected(p, "an instruction");
  statement.line = p->token.line;
  statement.column = p->token.column;
  const char *word = ptx_expect_name(p);
  if (!statement.has_guard && ptx_accept(p, ":")) {
    define_label(p, word, statement);
    return;
  }
  /* There may be blanks before a modifier. */
  enum { MOST_LENGTH = 512 };
  for (; p->token.kind == TOKEN_DIRECTIVE && strlen(word) < MOST_LENGTH; ptx_advance(p)) {
    p->scratch.size = 0;
    text_printf(&p->scratch, "%s%.*s", word, (int)p->token.length, p->token.text);
    word = ptx_intern(p->module, p->scratch.data, p->scratch.size);
  }
  statement.mnemonic = word;
  parse_operands(p, statement);
}

void ptx_parse_block(ptx_parser_t *p) {
  ptx_expect(p, "{");
  ptx_enter(p);
  ptx_scope_t scope = ptx_open_scope(p);
  while (!ptx_is_at(p, "}")) {
    if (ptx_is_at(p, "{"))
      ptx_parse_block(p);
    else if (p->token.kind != TOKEN_DIRECTIVE && !ptx_is_at(p, ";"))
      parse_statement(p);
    else if (ptx_accept(p, ".loc"))
      parse_location(p);
    else if (ptx_accept(p, ".reg"))
      ptx_parse_registers(p);
    else if (ptx_is_at(p, ".pragma") || ptx_is_at(p, ";"))
      ptx_skip_statement(p);
    else if (!ptx_parse_variables(p, ptx_accept(p, ".extern")))
      ptx_expected(p, "an instruction or a declaration");
  }
  ptx_close_scope(p, scope);
  p->depth--;
  ptx_advance(p);
}
