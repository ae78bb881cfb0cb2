/* What the parser's files share. It descends recursively, with one token of lookahead. The first
 * error leaves by a longjmp, so all that it allocates hangs on the parser or the module. */
#ifndef LOCKSTEP_PTX_PARSER_H
#define LOCKSTEP_PTX_PARSER_H

#include "frontends/ptx/syntax/syntax.h"

#include <setjmp.h>

enum { PTX_MOST_NESTING = 256 };

typedef enum {
  TOKEN_END,
  TOKEN_WORD,      /* a name, or a mnemonic with its dots */
  TOKEN_DIRECTIVE, /* a dot and one word */
  TOKEN_INTEGER,
  TOKEN_SINGLE,
  TOKEN_DOUBLE,
  TOKEN_STRING, /* with its quotes */
  TOKEN_MARK,
} ptx_token_kind_t;

typedef struct {
  ptx_token_kind_t kind;
  const char *text;
  size_t length;
  uint64_t value;
  int line, column;
} ptx_token_t;

/* What a name means in some scope. `%r<9>` is one binding of `%r`, for nine registers. */
typedef struct {
  const char *name;
  ptx_operand_t meaning;
  uint64_t register_count; /* 0 unless it is such a range */
  ptx_type_t type;
  map_t numbers;   /* of the range's registers that have been used; both plus 1 */
  size_t shadowed; /* the binding that it hides, plus 1 */
} ptx_binding_t;

/* A variable's first value, until there is memory for it. */
typedef struct {
  const ptx_variable_t *variable;
  text_t bytes;
} ptx_initializer_t;

typedef struct {
  ptx_module_t *module;
  const char *at, *end, *line_start;
  int line, depth;
  ptx_token_t token;
  bool is_in_inline_asm; /* by the comments that LLVM puts around it */

  jmp_buf escape;
  lockstep_status_t status;
  lockstep_error_t *error;

  LIST(ptx_binding_t) bindings;
  map_t innermost;           /* each name's binding, plus 1 */
  size_t scope_start;        /* the first binding of the innermost scope */
  ptx_function_t *function;  /* whose body it is in */
  LIST(size_t) unresolved;   /* operands that must turn out to be labels */
  LIST(ptx_operand_t) parts; /* of the operands that are being read */
  ptx_place_t source;
  map_t inlined; /* for each place in a .loc, the one that reports give for it */
  LIST(ptx_initializer_t) initializers;
  LIST(ptx_relocation_t) relocations;
  text_t scratch;
} ptx_parser_t;

/* ---- tokens.c ---- */

void ptx_begin_tokens(ptx_parser_t *p, const char *text, size_t size);
void ptx_advance(ptx_parser_t *p);
/* At the current token. */
_Noreturn void ptx_syntax_error(ptx_parser_t *p, lockstep_status_t status, const char *format, ...)
    PRINTF_LIKE(3);
_Noreturn void ptx_expected(ptx_parser_t *p, const char *what);

static inline bool ptx_is_at(const ptx_parser_t *p, const char *text) {
  return p->token.length == strlen(text) && !memcmp(p->token.text, text, p->token.length);
}
bool ptx_accept(ptx_parser_t *p, const char *text);
void ptx_expect(ptx_parser_t *p, const char *text);
const char *ptx_expect_name(ptx_parser_t *p);
void ptx_enter(ptx_parser_t *p); /* one level of nesting; the caller leaves it by p->depth-- */

/* ---- operands.c ---- */

int64_t ptx_parse_integer(ptx_parser_t *p); /* a constant expression */
int64_t ptx_parse_count(ptx_parser_t *p, int64_t least, int64_t most);
ptx_operand_t ptx_parse_operand(ptx_parser_t *p);
/* Moves the parts from `mark` on into the function's operands, and returns the first. */
uint32_t ptx_store_parts(ptx_parser_t *p, size_t mark);

/* ---- scopes.c ---- */

ptx_binding_t *ptx_bind(ptx_parser_t *p, const char *name, ptx_operand_t meaning);
ptx_binding_t *ptx_find_binding(const ptx_parser_t *p, const char *name);
bool ptx_look_up(ptx_parser_t *p, const char *name, ptx_operand_t *out_meaning);
typedef struct {
  size_t outer_start, first_unresolved;
} ptx_scope_t;
ptx_scope_t ptx_open_scope(ptx_parser_t *p);
void ptx_close_scope(ptx_parser_t *p, ptx_scope_t scope);

/* ---- variables.c ---- */

/* At a state space. Declares all up to the semicolon; false if it is at something else. */
bool ptx_parse_variables(ptx_parser_t *p, bool is_external);
/* At .param, in a signature. */
const ptx_variable_t *ptx_parse_parameter(ptx_parser_t *p);
void ptx_parse_registers(ptx_parser_t *p);
/* Allocates the module's blocks, and gives the variables their first values. */
void ptx_initialize_variables(ptx_parser_t *p);

/* ---- bodies.c ---- */

void ptx_parse_block(ptx_parser_t *p);
void ptx_skip_statement(ptx_parser_t *p);

#endif
