/* Cuts PTX into tokens. */
#include "frontends/ptx/syntax/parser.h"
#include "model/bits.h"

#include <locale.h>

_Noreturn void ptx_syntax_error(ptx_parser_t *p, lockstep_status_t status, const char *format,
                                ...) {
  text_t cause = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&cause, format, arguments);
  va_end(arguments);
  error_set(p->error, "%s:%d:%d: %s", p->module->name, p->token.line, p->token.column, cause.data);
  text_free(&cause);
  if (p->error) p->error->line = p->token.line;
  p->status = status;
  longjmp(p->escape, 1);
}

_Noreturn void ptx_expected(ptx_parser_t *p, const char *what) {
  enum { MOST_SHOWN = 60 };
  if (p->token.kind == TOKEN_END)
    ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "expected %s, but the file ends", what);
  ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "expected %s, but found '%.*s'", what,
                   (int)min_i64((int64_t)p->token.length, MOST_SHOWN), p->token.text);
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
static bool is_in_name(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '$'; }

static char peek(const ptx_parser_t *p, size_t ahead) {
  return (size_t)(p->end - p->at) > ahead ? p->at[ahead] : '\0';
}

static void take_character(ptx_parser_t *p) {
  char taken = *p->at++;
  if (taken != '\n' && (taken != '\r' || peek(p, 0) == '\n')) return;
  p->line++;
  p->line_start = p->at;
}

static bool is_before(const ptx_parser_t *p, const char *text) {
  return (size_t)(p->end - p->at) >= strlen(text) && memcmp(p->at, text, strlen(text)) == 0;
}

/* False in a comment that never ends. */
static bool skip_blanks(ptx_parser_t *p) {
  for (;;) {
    if (peek(p, 0) && strchr(" \t\r\n\f\v", peek(p, 0))) {
      take_character(p);
    } else if (peek(p, 0) == '/' && peek(p, 1) == '/') {
      if (is_before(p, "// begin inline asm")) p->is_in_inline_asm = true;
      if (is_before(p, "// end inline asm")) p->is_in_inline_asm = false;
      while (p->at < p->end && *p->at != '\n' && *p->at != '\r') p->at++;
    } else if (peek(p, 0) == '/' && peek(p, 1) == '*') {
      const char *close = memmem(p->at + 2, (size_t)(p->end - p->at - 2), "*/", 2);
      if (!close) return false;
      while (p->at < close + 2) take_character(p);
    } else {
      return true;
    }
  }
}

static void begin(ptx_parser_t *p, const char *text, size_t size) {
  static const char byte_order_mark[] = "\xEF\xBB\xBF";
  p->at = text;
  p->end = text + size;
  if (size >= 3 && !memcmp(text, byte_order_mark, 3)) p->at += 3;
  while (p->end > p->at && !p->end[-1]) p->end--; /* compilers count the final NUL */
  p->line_start = p->at;
  p->line = 1;
}

void ptx_begin_tokens(ptx_parser_t *p, const char *text, size_t size) {
  begin(p, text, size);
  ptx_advance(p);
}

bool ptx_is_ptx(const char *text, size_t size) {
  static const char first[] = ".version";
  ptx_parser_t p = {0};
  begin(&p, text, size);
  return skip_blanks(&p) && (size_t)(p.end - p.at) >= strlen(first) &&
         !memcmp(p.at, first, strlen(first));
}

static void read_word(ptx_parser_t *p, bool takes_dots) {
  p->at++;
  for (;;) {
    if (is_in_name(peek(p, 0)) || (takes_dots && peek(p, 0) == '.' && is_in_name(peek(p, 1))))
      p->at++;
    else if (peek(p, 0) == ':' && peek(p, 1) == ':')
      p->at += 2;
    else
      return;
  }
}

static double parse_decimal(const char *text, char **out_end) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  double value = strtod_l(text, out_end, plain);
  freelocale(plain);
  return value;
}

static void read_number(ptx_parser_t *p) {
  enum { SINGLE_DIGITS = 8, DOUBLE_DIGITS = 16 };
  ptx_token_t *token = &p->token;
  char base = peek(p, 0) == '0' ? (char)(peek(p, 1) | ' ') : '\0'; /* in lower case */
  bool is_prefixed = base && strchr("xbfd", base), is_decimal_float = false;
  for (char last = 0, c; (c = peek(p, 0)); last = c, p->at++) {
    bool is_exponent_sign = !is_prefixed && (c == '+' || c == '-') && (last | ' ') == 'e';
    if (!is_in_name(c) && c != '.' && !is_exponent_sign) break;
    is_decimal_float |= !is_prefixed && (c == '.' || (c | ' ') == 'e');
  }
  token->length = (size_t)(p->at - token->text);
  p->scratch.size = 0;
  text_append(&p->scratch, token->text, token->length);

  char *digits = p->scratch.data + (is_prefixed ? 2 : 0), *end = NULL;
  token->kind = TOKEN_INTEGER;
  if (is_decimal_float) {
    token->kind = TOKEN_DOUBLE;
    token->value = double_bits(parse_decimal(digits, &end));
  } else if (!is_prefixed) {
    token->value = strtoull(digits, &end, 0);
  } else {
    token->value = strtoull(digits, &end, base == 'b' ? 2 : 16);
    if (base == 'f') token->kind = TOKEN_SINGLE;
    if (base == 'd') token->kind = TOKEN_DOUBLE;
    if (base == 'f' && end - digits != SINGLE_DIGITS) end = digits;
    if (base == 'd' && end - digits != DOUBLE_DIGITS) end = digits;
  }
  if (end == digits || (*end && !same_string(end, "U"))) ptx_expected(p, "a number");
}

static void read_string(ptx_parser_t *p) {
  for (p->at++; peek(p, 0) != '"'; p->at += peek(p, 0) == '\\' && peek(p, 1) ? 2 : 1)
    if (!peek(p, 0) || peek(p, 0) == '\n')
      ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "this string never ends");
  p->at++;
}

static void read_mark(ptx_parser_t *p) {
  char pair[] = {peek(p, 0), peek(p, 1), '\0'};
  if (*pair == '#')
    ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "this needs the C preprocessor; run cpp -P on it");
  if (*pair == '.') ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "a word must follow this dot");
  if (p->line == 1 && (uint8_t)*pair >= 0xFE)
    ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "this is UTF-16; save the file as UTF-8");
  if (!*pair || !strchr("{}[]()<>,;:@!|&^~+-*/%=?", *pair))
    ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "the byte 0x%02X cannot stand in PTX", (uint8_t)*pair);
  p->at += pair[1] && string_is_one_of(pair, "<< >> <= >= == != && ||") ? 2 : 1;
}

void ptx_advance(ptx_parser_t *p) {
  bool is_closed = skip_blanks(p);
  ptx_token_t *token = &p->token;
  *token =
      (ptx_token_t){.text = p->at, .line = p->line, .column = (int)(p->at - p->line_start) + 1};
  if (!is_closed) ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "this comment never ends");
  if (p->at == p->end) return;

  char first = peek(p, 0);
  char second = peek(p, 1);
  if (is_digit(first)) {
    read_number(p);
  } else if (is_in_name(first) || (first == '%' && is_in_name(second))) {
    token->kind = TOKEN_WORD;
    read_word(p, true);
  } else if (first == '.' && is_in_name(second)) {
    token->kind = TOKEN_DIRECTIVE;
    read_word(p, false);
  } else if (first == '"') {
    token->kind = TOKEN_STRING;
    read_string(p);
  } else {
    token->kind = TOKEN_MARK;
    read_mark(p);
  }
  token->length = (size_t)(p->at - token->text);
}

bool ptx_accept(ptx_parser_t *p, const char *text) {
  if (!ptx_is_at(p, text)) return false;
  ptx_advance(p);
  return true;
}

void ptx_expect(ptx_parser_t *p, const char *text) {
  if (ptx_accept(p, text)) return;
  p->scratch.size = 0;
  text_printf(&p->scratch, "'%s'", text);
  ptx_expected(p, p->scratch.data);
}

const char *ptx_expect_name(ptx_parser_t *p) {
  if (p->token.kind != TOKEN_WORD) ptx_expected(p, "a name");
  const char *name = ptx_intern(p->module, p->token.text, p->token.length);
  ptx_advance(p);
  return name;
}

void ptx_enter(ptx_parser_t *p) {
  if (++p->depth > PTX_MOST_NESTING)
    ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "this is nested more than %d deep", PTX_MOST_NESTING);
}
