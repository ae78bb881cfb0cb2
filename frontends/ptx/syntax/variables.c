/* Declarations of variables and registers, and the variables' first values. */
#include "frontends/ptx/syntax/numbers.h"
#include "frontends/ptx/syntax/parser.h"

#include <sys/mman.h>

/* sm_90's limits, but for the last, which is ours. */
enum {
  MOST_LOCAL_BYTES = 512 << 10,
  MOST_CONSTANT_BYTES = 64 << 10,
  MOST_PARAMETER_BYTES = 32764,
  MOST_ALIGNMENT = 1 << 16,
};
static const int64_t most_global_bytes = INT64_C(1) << 32;

/* Unused bytes after each global variable, so that an overrun lands in none. */
enum { GAP_BYTES = 256 };

static ptx_type_t parse_type(ptx_parser_t *p) {
  if (ptx_is_at(p, ".texref") || ptx_is_at(p, ".samplerref") || ptx_is_at(p, ".surfref"))
    ptx_syntax_error(p, LOCKSTEP_UNSUPPORTED, "the GPU model lacks textures and surfaces");
  ptx_type_t type = PTX_NO_TYPE;
  if (p->token.kind == TOKEN_DIRECTIVE)
    type = ptx_type_named(p->token.text + 1, p->token.length - 1);
  if (!type) ptx_expected(p, "a type");
  ptx_advance(p);
  return type;
}

static int64_t parse_alignment(ptx_parser_t *p) {
  int64_t alignment = ptx_parse_count(p, 1, MOST_ALIGNMENT);
  if (alignment & (alignment - 1))
    ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "an alignment must be a power of two");
  return alignment;
}

/* All that stands between the state space and the first name. */
static ptx_variable_t parse_element(ptx_parser_t *p, ptx_space_t space) {
  ptx_variable_t element = {.space = space};
  int64_t lanes = 1;
  while (!element.type) {
    if (ptx_accept(p, ".align")) {
      element.alignment = parse_alignment(p);
    } else if (ptx_accept(p, ".v2")) {
      lanes = 2;
    } else if (ptx_accept(p, ".v4")) {
      lanes = 4;
    } else if (ptx_accept(p, ".attribute")) {
      while (p->token.kind != TOKEN_END && !ptx_accept(p, ")")) ptx_advance(p);
    } else {
      element.type = parse_type(p);
    }
  }
  element.bytes = lanes * ptx_bytes(element.type);
  element.alignment = max_i64(element.alignment, element.bytes);
  /* What follows is about the memory that a parameter points to. */
  element.is_pointer = ptx_accept(p, ".ptr");
  while (p->token.kind == TOKEN_DIRECTIVE) {
    if (ptx_accept(p, ".align"))
      parse_alignment(p);
    else
      ptx_advance(p);
  }
  return element;
}

/* ---- First values ---- */

static void append_zeros(text_t *bytes, int64_t count) {
  for (int64_t i = 0; i < count; i++) text_append(bytes, "", 1);
}

/* `name`, `generic(name)`, or one byte of either, as in `0xFF00(name)`. */
static void parse_relocation(ptx_parser_t *p, ptx_relocation_t relocation, ptx_operand_t first) {
  relocation.target = first;
  bool is_masked = first.kind == PTX_INTEGER && ptx_accept(p, "(");
  if (is_masked) {
    relocation.shift = __builtin_ctzll(first.value | UINT64_C(1) << 63);
    relocation.bytes = 1;
    relocation.target = ptx_parse_operand(p);
  }
  if (relocation.target.kind == PTX_LABEL && same_string(relocation.target.name, "generic")) {
    ptx_expect(p, "(");
    relocation.is_generic = true;
    relocation.target = ptx_parse_operand(p);
    ptx_expect(p, ")");
    if (ptx_is_at(p, "+")) relocation.target.value += (uint64_t)ptx_parse_integer(p);
  }
  if (is_masked) ptx_expect(p, ")");

  const ptx_operand_t *target = &relocation.target;
  if (target->kind == PTX_FUNCTION)
    target->function->is_address_taken = true;
  else if (target->kind != PTX_VARIABLE || target->variable->is_external ||
           (target->variable->space != PTX_GLOBAL && target->variable->space != PTX_CONSTANT))
    ptx_syntax_error(p, LOCKSTEP_INVALID_IR,
                     "a first value must be a number, or the address of a function or of a "
                     "variable in global or constant memory");
  LIST_PUSH(&p->relocations, relocation);
}

static void parse_values(ptx_parser_t *p, const ptx_variable_t *variable, text_t *bytes) {
  if (ptx_accept(p, "{")) {
    ptx_enter(p);
    do parse_values(p, variable, bytes);
    while (ptx_accept(p, ",") && !ptx_is_at(p, "}"));
    ptx_expect(p, "}");
    p->depth--;
    return;
  }
  int size = ptx_bytes(variable->type);
  ptx_relocation_t relocation = {
      .holder = variable, .offset = (int64_t)bytes->size, .bytes = (int)min_i64(size, 8)};
  ptx_operand_t value = ptx_parse_operand(p);
  uint64_t bits = 0;
  if (ptx_is_at(p, "(") || !ptx_constant_bits(&value, variable->type, &bits))
    parse_relocation(p, relocation, value);
  text_append(bytes, (const char *)&bits, (size_t)relocation.bytes);
  append_zeros(bytes, size - relocation.bytes);
}

static void parse_initializer(ptx_parser_t *p, ptx_variable_t *variable, int dimensions) {
  if (variable->space != PTX_GLOBAL && variable->space != PTX_CONSTANT)
    ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "only global and constant memory has first values");
  LIST_PUSH(&p->initializers, (ptx_initializer_t){.variable = variable});
  text_t *bytes = &p->initializers.items[p->initializers.count - 1].bytes;
  parse_values(p, variable, bytes);
  if (!variable->bytes) variable->bytes = (int64_t)bytes->size;
  if ((int64_t)bytes->size > variable->bytes)
    ptx_syntax_error(p, LOCKSTEP_INVALID_IR, "'%s' has too many first values", variable->name);
  if (dimensions > 1 && (int64_t)bytes->size < variable->bytes)
    ptx_syntax_error(p, LOCKSTEP_UNSUPPORTED, "give all first values of '%s', or make it flat",
                     variable->name);
}

static char *address_of(const ptx_module_t *module, const ptx_variable_t *variable) {
  const ptx_block_t *block = variable->space == PTX_GLOBAL ? &module->globals : &module->constants;
  return block->memory + variable->offset;
}

static uint64_t value_of(const ptx_module_t *module, const ptx_relocation_t *relocation) {
  const ptx_operand_t *target = &relocation->target;
  if (target->kind == PTX_FUNCTION) return PTX_FUNCTION_WINDOW + target->function->index;
  if (target->variable->space == PTX_CONSTANT && !relocation->is_generic)
    return (uint64_t)target->variable->offset + target->value;
  return (uintptr_t)address_of(module, target->variable) + target->value;
}

static void allocate(ptx_parser_t *p, ptx_block_t *block) {
  if (!block->bytes) return;
  void *memory =
      mmap(NULL, (size_t)block->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    ptx_syntax_error(p, LOCKSTEP_OUT_OF_MEMORY, "out of memory for the module's variables");
  block->memory = memory;
}

void ptx_initialize_variables(ptx_parser_t *p) {
  ptx_module_t *module = p->module;
  allocate(p, &module->globals);
  allocate(p, &module->constants);
  LIST_EACH (initializer, p->initializers)
    memcpy(address_of(module, initializer->variable), initializer->bytes.data,
           initializer->bytes.size);
  LIST_EACH (relocation, p->relocations) {
    uint64_t value = value_of(module, relocation) >> relocation->shift;
    memcpy(address_of(module, relocation->holder) + relocation->offset, &value,
           (size_t)relocation->bytes);
  }
}

/* ---- Variables ---- */

static void take_room(ptx_parser_t *p, ptx_variable_t *variable, int64_t *used, int64_t most) {
  variable->offset = round_up(*used, variable->alignment);
  *used = variable->offset + variable->bytes;
  if (*used > most)
    ptx_syntax_error(p, LOCKSTEP_INVALID_IR,
                     "with '%s', its state space passes the limit of %lld bytes", variable->name,
                     (long long)most);
}

static void place(ptx_parser_t *p, ptx_variable_t *variable) {
  ptx_module_t *module = p->module;
  if (variable->space == PTX_GLOBAL) {
    take_room(p, variable, &module->globals.bytes, most_global_bytes);
    module->globals.bytes += GAP_BYTES;
  }
  if (variable->space == PTX_CONSTANT)
    take_room(p, variable, &module->constants.bytes, MOST_CONSTANT_BYTES);
  if (variable->space == PTX_PARAMETER)
    take_room(p, variable, &p->function->parameter_bytes, MOST_PARAMETER_BYTES);
  if (variable->space != PTX_LOCAL) return;
  if (!p->function)
    ptx_syntax_error(p, LOCKSTEP_UNSUPPORTED, "'%s' must be inside a function", variable->name);
  take_room(p, variable, &p->function->frame_bytes, MOST_LOCAL_BYTES);
}

static const ptx_variable_t *parse_declarator(ptx_parser_t *p, ptx_variable_t element) {
  LIST_PUSH(&p->module->variables, NEW(ptx_variable_t));
  ptx_variable_t *variable = p->module->variables.items[p->module->variables.count - 1];
  *variable = element;
  variable->name = ptx_expect_name(p);
  int dimensions = 0;
  for (; ptx_accept(p, "["); dimensions++) {
    int64_t most = most_global_bytes / max_i64(variable->bytes, 1);
    variable->bytes *= ptx_is_at(p, "]") ? 0 : ptx_parse_count(p, 0, most);
    variable->is_array = true;
    ptx_expect(p, "]");
  }
  ptx_bind(p, variable->name, (ptx_operand_t){.kind = PTX_VARIABLE, .variable = variable});
  if (ptx_accept(p, "=")) {
    variable->is_external = false;
    parse_initializer(p, variable, dimensions);
  }
  if (!variable->is_external) place(p, variable);
  return variable;
}

bool ptx_parse_variables(ptx_parser_t *p, bool is_external) {
  ptx_space_t space = PTX_GENERIC;
  if (ptx_is_at(p, ".global")) space = PTX_GLOBAL;
  if (ptx_is_at(p, ".const")) space = PTX_CONSTANT;
  if (ptx_is_at(p, ".shared")) space = PTX_SHARED;
  if (ptx_is_at(p, ".local") || ptx_is_at(p, ".param")) space = PTX_LOCAL;
  if (space == PTX_GENERIC) return false;
  ptx_advance(p);
  ptx_variable_t element = parse_element(p, space);
  element.is_external = is_external;
  do parse_declarator(p, element);
  while (ptx_accept(p, ","));
  ptx_expect(p, ";");
  return true;
}

const ptx_variable_t *ptx_parse_parameter(ptx_parser_t *p) {
  if (ptx_is_at(p, ".reg"))
    ptx_syntax_error(p, LOCKSTEP_UNSUPPORTED,
                     "the GPU model lacks parameters in registers; declare them with .param");
  ptx_expect(p, ".param");
  return parse_declarator(p, parse_element(p, p->function->is_entry ? PTX_PARAMETER : PTX_LOCAL));
}

void ptx_parse_registers(ptx_parser_t *p) {
  if (ptx_is_at(p, ".v2") || ptx_is_at(p, ".v4"))
    ptx_syntax_error(p, LOCKSTEP_UNSUPPORTED,
                     "the GPU model lacks vector registers; use scalar ones in braces");
  ptx_type_t type = parse_type(p);
  do {
    const char *name = ptx_expect_name(p);
    ptx_operand_t meaning = {.kind = PTX_REGISTER, .value = p->function->registers.count};
    if (ptx_accept(p, "<")) {
      int64_t count = ptx_parse_count(p, 0, INT32_MAX);
      ptx_expect(p, ">");
      if (!count) continue;
      ptx_binding_t *range = ptx_bind(p, name, meaning);
      range->register_count = (uint64_t)count;
      range->type = type;
    } else {
      ptx_bind(p, name, meaning);
      LIST_PUSH(&p->function->registers, type);
    }
  } while (ptx_accept(p, ","));
  ptx_expect(p, ";");
}
