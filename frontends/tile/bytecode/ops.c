/* A kernel's ops, field by field as forms.c lays them out. Values are numbered in the order of
 * their definitions, and a block's numbers are used again after it. */
#include "frontends/tile/bytecode/forms.h"

#include <inttypes.h>

enum { MOST_SINGLE_VALUES = 5 }; /* mmaf_scaled has that many operands */

static void read_block(cursor_t *c, tile_op_t *parent, tile_block_t *block);

static tile_values_t allocate_values(reader_t *reader, size_t count) {
  return (tile_values_t){READER_NEW(reader, tile_value_t *, count), count};
}

static tile_value_t *create_value(const cursor_t *c, const tile_type_t *type) {
  if (type->kind == TYPE_NUMBER || type->kind == TYPE_POINTER || type->kind == TYPE_FUNCTION)
    tile_reject(c, "a value is a tile, a view or a token");
  tile_value_t *value = READER_NEW(c->reader, tile_value_t, 1);
  *value = (tile_value_t){type, c->reader->kernel->value_count++, c->reader->loop_depth, 0};
  return value;
}

static tile_value_t *read_new_value(cursor_t *c) { return create_value(c, tile_read_type(c)); }

static void bring_into_scope(reader_t *reader, tile_values_t values) {
  LIST_EACH (value, values) LIST_PUSH(&reader->values, *value);
}

static tile_value_t *read_operand(cursor_t *c) {
  const reader_t *reader = c->reader;
  uint64_t number = tile_read_varint(c);
  if (number >= reader->values.count)
    tile_reject(c, "value %" PRIu64 " is not defined here", number);
  tile_value_t *value = reader->values.items[number];
  bool is_repeated = reader->loop_depth > value->depth || tile_op_is(reader->op, "broadcast");
  value->uses += 1 + is_repeated;
  return value;
}

static tile_values_t read_values(cursor_t *c, tile_value_t *(*read_one)(cursor_t *)) {
  tile_values_t values = allocate_values(c->reader, tile_read_count(c));
  for (size_t i = 0; i < values.count; i++) values.items[i] = read_one(c);
  return values;
}

static void append_value(reader_t *reader, tile_values_t *values, tile_value_t *value) {
  if (!values->items) values->items = allocate_values(reader, MOST_SINGLE_VALUES).items;
  values->items[values->count++] = value;
}

static void read_regions(cursor_t *c, tile_op_t *op) {
  reader_t *reader = c->reader;
  size_t count = tile_op_is(op, "if") ? 2 : 1;
  if (tile_read_varint(c) != count) tile_reject(c, "'%s' has a wrong number of regions", op->name);
  if (++reader->nesting > reader->most_nesting)
    tile_refuse(c, "regions nest more than %d deep (--max-nesting raises the limit)",
                reader->most_nesting);
  int repeats = !tile_op_is(op, "if");
  reader->loop_depth += repeats;
  for (size_t i = 0; i < count; i++) {
    uint64_t blocks = tile_read_varint(c);
    bool is_missing_else = i == 1 && blocks == 0;
    if (blocks != 1 && !is_missing_else) tile_reject(c, "a region has one block");
    if (blocks) read_block(c, op, &op->blocks[i]);
  }
  reader->loop_depth -= repeats;
  reader->nesting--;
  reader->op = op;
  if (repeats) op->exits &= EXIT_RETURN;
}

static update_t read_multicast_update(cursor_t *c) {
  static const update_t updates[] = {UPDATE_ADD,          UPDATE_MIN,         UPDATE_MAX,
                                     UPDATE_AND,          UPDATE_OR,          UPDATE_XOR,
                                     UPDATE_MIN_UNSIGNED, UPDATE_MAX_UNSIGNED};
  return updates[tile_read_enum(c, COUNT_OF(updates) - 1, "kind of reduction")];
}

static void read_field(cursor_t *c, tile_op_t *op, field_kind_t kind) {
  switch (kind) {
  case NO_FIELD: break;
  case RESULT: append_value(c->reader, &op->results, read_new_value(c)); break;
  case RESULTS: op->results = read_values(c, read_new_value); break;
  case FLAGS: op->flags = tile_read_varint(c); break;
  case OPERAND: append_value(c->reader, &op->operands, read_operand(c)); break;
  case OPERANDS: op->operands = read_values(c, read_operand); break;
  case TARGET: op->target = read_operand(c); break;
  case STORED: op->stored = read_operand(c); break;
  case EXPECTED: op->expected = read_operand(c); break;
  case MASK: op->mask = read_operand(c); break;
  case PADDING: op->padding = read_operand(c); break;
  case TOKEN: op->token = read_operand(c); break;
  case INDICES: op->indices = read_values(c, read_operand); break;
  case SIZES: op->sizes = read_values(c, read_operand); break;
  case STRIDES: op->strides = read_values(c, read_operand); break;
  case ROUNDING:
    op->rounding = (tile_rounding_t)tile_read_enum(c, ROUND_NEAREST_AWAY, "rounding");
    break;
  case SIGN: op->is_signed[0] = tile_read_enum(c, 1, "signedness"); break;
  case SECOND_SIGN: op->is_signed[1] = tile_read_enum(c, 1, "signedness"); break;
  case COMPARISON:
    op->comparison = (tile_comparison_t)tile_read_enum(c, GREATER_OR_EQUAL, "comparison");
    break;
  case ORDERED: op->is_ordered = tile_read_enum(c, 1, "ordering of a comparison"); break;
  case REVERSED: op->is_reversed = tile_read_fixed(c, 1); break;
  case ORDER: op->order = (order_t)tile_read_enum(c, ORDER_BOTH, "memory order"); break;
  case SCOPE: op->scope = (scope_t)tile_read_enum(c, SCOPE_SYSTEM, "memory scope"); break;
  case UPDATE: op->update = (update_t)tile_read_enum(c, UPDATE_EXCHANGE, "atomic update"); break;
  case MULTICAST_UPDATE: op->update = read_multicast_update(c); break;
  case DIM: op->dim = tile_read_enum(c, MOST_TILE_RANK - 1, "dimension"); break;
  case COUNT:
    op->count = tile_read_enum(c, MOST_TILE_ELEMENTS, "count that Lockstep allocates");
    break;
  case TEXT: op->text = tile_read_string(c); break;
  case PERMUTATION: op->list_size = tile_read_list(c, 4, op->list); break;
  case IN_BOUNDS: op->list_size = tile_read_list(c, 1, op->list); break;
  case VALUE: op->constant = tile_read_constant(c, result_tile(op)); break;
  case IDENTITIES: op->constant = tile_read_identities(c); break;
  case ASSUMPTION: tile_read_assumption(c, op); break;
  case HINTS: tile_skip_dictionary(c); break;
  case IGNORED: tile_read_varint(c); break;
  case REGIONS: read_regions(c, op); break;
  }
}

static bool is_present(const reader_t *reader, const tile_op_t *op, int field) {
  uint64_t flag = (uint64_t)field >> FLAG_SHIFT;
  int since = field >> SINCE_SHIFT & FIELD_KIND_MASK;
  return reader->minor >= since && (op->flags & flag) == flag;
}

/* A reduction's body runs for each element, so it cannot have tiles of its own. */
static void check_reduction_body(const cursor_t *c, const tile_op_t *op) {
  const tile_op_t *reduction = op->parent;
  while (reduction && !tile_op_is(reduction, "reduce scan")) reduction = reduction->parent;
  if (!reduction) return;
  bool is_scalar = !op->target && !tile_op_is(op, "reduce scan mmaf mmai mmaf_scaled print_tko "
                                                  "alloca return join_tokens");
  LIST_EACH (value, op->results) is_scalar &= (*value)->type->kind == TYPE_TILE;
  LIST_EACH (value, op->results) is_scalar = is_scalar && tile_count((*value)->type) == 1;
  if (tile_op_is(op, "for loop assume assert"))
    LIST_EACH (value, op->operands)
      is_scalar = is_scalar && (*value)->type->kind == TYPE_TILE && tile_count((*value)->type) == 1;
  if (!is_scalar)
    tile_refuse(c, "the body of a '%s' may only compute on scalars, and has this '%s'",
                reduction->name, op->name);
}

static void check_op(const cursor_t *c, const form_t *form, const tile_op_t *op) {
  enum { IS_SHARED_BETWEEN_BLOCKS = 1 };
  if (!form->rule(op))
    tile_reject(c, "the operands, results and attributes of this '%s' do not fit together",
                op->name);
  check_reduction_body(c, op);
  if (tile_op_is(op, "get_global") && !tile_find_global(c->reader->program, op->text))
    tile_reject(c, "there is no global '%s'", op->text);
  if (tile_op_is(op, "alloca") && op->flags & IS_SHARED_BETWEEN_BLOCKS)
    tile_refuse(c, "an 'alloca' that is global is not supported");
}

static tile_op_t *read_op(cursor_t *c, const tile_op_t *parent) {
  reader_t *reader = c->reader;
  tile_op_t *op = READER_NEW(reader, tile_op_t, 1);
  op->parent = parent;
  op->place = tile_next_place(reader, parent ? parent->place : reader->kernel->place);
  reader->op = op;
  cursor_t start = *c;
  uint64_t opcode = tile_read_varint(c);
  const form_t *form = tile_find_form(opcode);
  if (!form) tile_refuse(&start, "the op with code %" PRIu64 " is not known", opcode);
  if (!form->rule) tile_refuse(&start, "'%s' is not supported", form->name);
  if (form->since > reader->minor)
    tile_reject(&start, "'%s' came with Tile IR 13.%d, and this is 13.%d", form->name, form->since,
                reader->minor);
  op->name = form->name;
  op->reads = form->memory & READS;
  op->writes = form->memory & WRITES;
  for (int i = 0; i < MOST_FIELDS; i++)
    if (is_present(reader, op, form->fields[i]))
      read_field(c, op, (field_kind_t)(form->fields[i] & FIELD_KIND_MASK));
  check_op(&start, form, op);
  if (tile_op_is(op, "continue")) op->exits = EXIT_CONTINUE;
  if (tile_op_is(op, "break")) op->exits = EXIT_BREAK;
  if (tile_op_is(op, "return")) op->exits = EXIT_RETURN;
  bring_into_scope(reader, op->results);
  return op;
}

/* Reads up to the terminator, and returns how many ops that was. */
static size_t read_ops(cursor_t *c, tile_op_t *parent, tile_block_t *block) {
  reader_t *reader = c->reader;
  size_t outer_values = reader->values.count, count = 0;
  int outer_nesting = reader->nesting;
  bring_into_scope(reader, block->arguments);
  for (tile_op_t **link = &block->first;; link = &(*link)->next) {
    tile_op_t *op = *link = read_op(c, parent);
    count++;
    if (parent) parent->exits |= op->exits;
    if (tile_op_is(op, "yield continue break return")) break;
    /* What follows an early exit will be translated into a branch. */
    if (op->exits && ++reader->nesting > reader->most_nesting)
      tile_refuse(c, "there are more than %d early exits in a row", reader->most_nesting);
  }
  reader->values.count = outer_values;
  reader->nesting = outer_nesting;
  return count;
}

static void read_block(cursor_t *c, tile_op_t *parent, tile_block_t *block) {
  block->arguments = read_values(c, read_new_value);
  size_t count = tile_read_count(c);
  if (read_ops(c, parent, block) != count) tile_reject(c, "a block does not end at its terminator");
}

void tile_read_body(cursor_t *c, const tile_type_t *signature) {
  tile_block_t *body = &c->reader->kernel->body;
  body->arguments = allocate_values(c->reader, signature->parameters.count);
  for (size_t i = 0; i < body->arguments.count; i++) {
    const tile_type_t *type = signature->parameters.items[i];
    if (type->kind != TYPE_TILE || type->rank)
      tile_reject(c, "parameter %zu is neither a number nor a pointer", i);
    body->arguments.items[i] = create_value(c, type);
  }
  read_ops(c, NULL, body);
  if (c->at != c->end) tile_reject(c, "the kernel goes on after its 'return'");
  c->reader->op = NULL;
}
