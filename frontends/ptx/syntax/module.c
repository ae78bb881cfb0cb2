/* A module's directives, and the signatures of its functions. */
#include "frontends/ptx/syntax/parser.h"

#include <sys/mman.h>

/* ---- Functions ---- */

static void parse_parameters(ptx_parser_t *p, ptx_variable_list_t *list) {
  if (!ptx_accept(p, "(")) return;
  if (!ptx_is_at(p, ")")) do
      LIST_PUSH(list, ptx_parse_parameter(p));
    while (ptx_accept(p, ","));
  ptx_expect(p, ")");
}

static void parse_sizes(ptx_parser_t *p, int64_t *sizes) {
  enum { MOST_THREADS = 1024 };
  sizes[0] = sizes[1] = sizes[2] = 1;
  int d = 0;
  do sizes[d++] = ptx_parse_count(p, 1, MOST_THREADS);
  while (d < 3 && ptx_accept(p, ","));
}

static void parse_tuning(ptx_parser_t *p, ptx_function_t *function) {
  while (p->token.kind == TOKEN_DIRECTIVE) {
    if (ptx_accept(p, ".maxntid"))
      parse_sizes(p, function->entry.largest_block);
    else if (ptx_accept(p, ".reqntid"))
      parse_sizes(p, function->entry.required_block);
    else if (ptx_accept(p, ".reqnctapercluster"))
      parse_sizes(p, function->entry.required_cluster);
    else if (ptx_accept(p, ".maxnreg"))
      function->most_registers = ptx_parse_count(p, 1, INT16_MAX);
    else if (ptx_accept(p, ".minnctapersm"))
      function->least_blocks = ptx_parse_count(p, 0, INT16_MAX);
    else if (ptx_accept(p, ".maxclusterrank") || ptx_accept(p, ".maxnctapersm") ||
             ptx_accept(p, ".abi_preserve") || ptx_accept(p, ".abi_preserve_control"))
      ptx_parse_integer(p);
    else if (ptx_is_at(p, ".pragma"))
      ptx_skip_statement(p);
    else if (!ptx_accept(p, ".noreturn") && !ptx_accept(p, ".explicitcluster"))
      return;
  }
}

static void describe_entry(ptx_function_t *function) {
  ptx_parameter_t *parameters = NEW_ARRAY(ptx_parameter_t, function->parameters.count);
  for (size_t i = 0; i < function->parameters.count; i++) {
    const ptx_variable_t *variable = function->parameters.items[i];
    parameters[i] = (ptx_parameter_t){.name = variable->name,
                                      .type = ptx_types[variable->type].name,
                                      .bytes = variable->bytes,
                                      .is_array = variable->is_array,
                                      .is_pointer = variable->is_pointer};
  }
  function->entry.parameters = parameters;
  function->entry.parameter_count = function->parameters.count;
}

static void parse_body(ptx_parser_t *p, ptx_function_t *function) {
  function->has_body = true;
  p->source = (ptx_place_t){0};
  ptx_parse_block(p);
  if (!p->unresolved.count) return;
  size_t unknown = p->unresolved.items[0];
  const ptx_statement_t *statement = function->statements.items;
  while (statement->first + statement->count <= unknown) statement++;
  p->token.line = statement->line;
  p->token.column = statement->column;
  ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "'%s' is not declared",
                   function->operands.items[unknown].name);
}

/* Earlier code points to the declaration, so a definition takes its place. */
static ptx_function_t *merge_with_declaration(ptx_parser_t *p, ptx_function_t *function) {
  const ptx_binding_t *known = ptx_find_binding(p, function->entry.name);
  if (!known || known->meaning.kind != PTX_FUNCTION || !ptx_is_at(p, "{")) return function;
  ptx_function_t *declared = known->meaning.function;
  ptx_function_t declaration = *declared;
  if (declared->has_body)
    ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "'%s' is defined twice", function->entry.name);
  *declared = *function;
  declared->index = declaration.index;
  declared->is_address_taken = declaration.is_address_taken;
  declaration.index = function->index;
  *function = declaration;
  return declared;
}

static void parse_function(ptx_parser_t *p) {
  ptx_function_t *function = NEW(ptx_function_t);
  function->index = p->module->functions.count;
  LIST_PUSH(&p->module->functions, function);
  function->is_entry = ptx_is_at(p, ".entry");
  function->entry.line = p->token.line;
  ptx_advance(p);

  p->function = function;
  ptx_scope_t scope = ptx_open_scope(p);
  if (!function->is_entry) parse_parameters(p, &function->results);
  const char *name = function->entry.name = ptx_expect_name(p);
  parse_parameters(p, &function->parameters);
  parse_tuning(p, function);
  p->function = function = merge_with_declaration(p, function);
  ptx_operand_t meaning = {.kind = PTX_FUNCTION, .function = function};
  if (ptx_is_at(p, "{")) {
    ptx_bind(p, name, meaning); /* so that it can call itself */
    parse_body(p, function);
    describe_entry(function);
  } else if (!ptx_accept(p, ";") && p->token.kind != TOKEN_DIRECTIVE) {
    ptx_expected(p, "a body or ';'");
  }
  ptx_close_scope(p, scope);
  p->function = NULL;
  if (!ptx_find_binding(p, name)) ptx_bind(p, name, meaning);
}

/* ---- Directives ---- */

/* Any version will do: an instruction that is too new is refused by its name. */
static void parse_header(ptx_parser_t *p) {
  enum { NEWEST_TARGET = 90 };
  ptx_expect(p, ".version");
  if (p->token.kind != TOKEN_DOUBLE) ptx_expected(p, "a version such as 8.0");
  ptx_advance(p);
  ptx_expect(p, ".target");
  do {
    ptx_token_t token = p->token;
    const char *target = ptx_expect_name(p);
    if (!starts_with(target, "sm_") || strtol(target + 3, NULL, 10) <= NEWEST_TARGET) continue;
    p->token = token;
    ptx_syntax_error(p, LOCKSTEP_UNSUPPORTED,
                     "this is for %s, but the GPU model is an sm_90; compile for sm_90a", target);
  } while (ptx_accept(p, ","));
  if (!ptx_accept(p, ".address_size") || !ptx_accept(p, "64"))
    ptx_syntax_error(p, LOCKSTEP_UNSUPPORTED, "the GPU model needs '.address_size 64' here");
}

static void append_unquoted(text_t *text, ptx_token_t token) {
  for (size_t i = 1; i + 1 < token.length; i++) {
    const char *at = &token.text[i];
    char byte = *at;
    if (byte == '\\' && strspn(at + 1, "01234567") >= 3) {
      byte = (char)((at[1] - '0') * 64 + (at[2] - '0') * 8 + (at[3] - '0'));
      i += 3;
    } else if (byte == '\\') {
      byte = token.text[++i];
    }
    if (byte) text_append(text, &byte, 1);
  }
}

/* There may be a folder before the name, and a time and a size after it. */
static void parse_file(ptx_parser_t *p) {
  int64_t number = ptx_parse_count(p, 0, INT32_MAX);
  if (p->token.kind != TOKEN_STRING) ptx_expected(p, "a file's name");
  ptx_token_t folder = {0}, name = p->token;
  ptx_advance(p);
  if (p->token.kind == TOKEN_STRING) {
    folder = name;
    name = p->token;
    ptx_advance(p);
  }
  while (ptx_accept(p, ",")) ptx_parse_integer(p);
  text_t path = {0};
  if (folder.length > 2 && name.text[1] != '/') {
    append_unquoted(&path, folder);
    text_append(&path, "/", 1);
  }
  append_unquoted(&path, name);
  map_put(&p->module->files, (void *)(uintptr_t)(number + 1),
          ptx_intern(p->module, text_string(&path), path.size));
  text_free(&path);
}

/* Debugging data. */
static void skip_section(ptx_parser_t *p) {
  while (p->token.kind != TOKEN_END && !ptx_is_at(p, "}")) ptx_advance(p);
  ptx_expect(p, "}");
}

static void parse_alias(ptx_parser_t *p) {
  const char *name = ptx_expect_name(p);
  ptx_expect(p, ",");
  ptx_operand_t meaning = ptx_parse_operand(p);
  const ptx_binding_t *declared = ptx_find_binding(p, name);
  if (meaning.kind != PTX_FUNCTION || !declared || declared->meaning.kind != PTX_FUNCTION)
    ptx_expected(p, "two functions");
  declared->meaning.function->alias_of = meaning.function;
  ptx_expect(p, ";");
}

static void parse_directive(ptx_parser_t *p) {
  bool is_external = ptx_accept(p, ".extern");
  if (ptx_is_at(p, ".visible") || ptx_is_at(p, ".weak") || ptx_is_at(p, ".common")) ptx_advance(p);
  if (ptx_is_at(p, ".entry") || ptx_is_at(p, ".func"))
    parse_function(p);
  else if (ptx_accept(p, ".file"))
    parse_file(p);
  else if (ptx_accept(p, ".section"))
    skip_section(p);
  else if (ptx_accept(p, ".alias"))
    parse_alias(p);
  else if (ptx_is_at(p, ".pragma") || ptx_is_at(p, ";"))
    ptx_skip_statement(p);
  else if (!ptx_parse_variables(p, is_external))
    ptx_expected(p, "a function or a variable");
}

/* ---- Modules ---- */

static void free_parser(ptx_parser_t *p) {
  LIST_EACH (binding, p->bindings) map_free(&binding->numbers);
  LIST_EACH (initializer, p->initializers) text_free(&initializer->bytes);
  LIST_FREE(&p->bindings);
  LIST_FREE(&p->unresolved);
  LIST_FREE(&p->parts);
  LIST_FREE(&p->initializers);
  LIST_FREE(&p->relocations);
  map_free(&p->innermost);
  map_free(&p->inlined);
  text_free(&p->scratch);
  free(p);
}

lockstep_status_t ptx_module_create(const char *text, size_t size, const char *name,
                                    ptx_module_t **out_module, lockstep_error_t *error) {
  ptx_parser_t *const p = NEW(ptx_parser_t);
  p->module = NEW(ptx_module_t);
  p->module->name = ptx_intern(p->module, name, strlen(name));
  p->error = error;
  text_append(&p->module->text, text, size);
  if (!setjmp(p->escape)) {
    ptx_begin_tokens(p, text, size);
    parse_header(p);
    while (p->token.kind != TOKEN_END) parse_directive(p);
    ptx_initialize_variables(p);
  }
  lockstep_status_t status = p->status;
  *out_module = status == LOCKSTEP_OK ? p->module : NULL;
  if (status != LOCKSTEP_OK) ptx_module_destroy(p->module);
  free_parser(p);
  return status;
}

static void free_function(ptx_function_t *function) {
  free((void *)function->entry.parameters);
  LIST_FREE(&function->parameters);
  LIST_FREE(&function->results);
  LIST_FREE(&function->registers);
  LIST_FREE(&function->statements);
  LIST_FREE(&function->operands);
  free(function);
}

void ptx_module_destroy(ptx_module_t *module) {
  if (!module) return;
  text_free(&module->text);
  LIST_EACH (function, module->functions) free_function(*function);
  LIST_EACH (variable, module->variables) free(*variable);
  LIST_FREE(&module->functions);
  LIST_FREE(&module->variables);
  for (size_t i = 0; i < module->strings.capacity; i++)
    free((void *)module->strings.slots[i].value);
  map_free(&module->strings);
  map_free(&module->files);
  if (module->globals.memory) munmap(module->globals.memory, (size_t)module->globals.bytes);
  if (module->constants.memory) munmap(module->constants.memory, (size_t)module->constants.bytes);
  free(module);
}

const ptx_entry_t *ptx_module_entry(const ptx_module_t *module, size_t index) {
  LIST_EACH (function, module->functions)
    if ((*function)->is_entry && (*function)->has_body && index-- == 0) return &(*function)->entry;
  return NULL;
}
