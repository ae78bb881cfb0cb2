/* Branches and loops. Tile IR may leave a loop from inside an `if`, and scf may not. So what
 * control flow carries waits in slots in memory, an early exit is noted in a variable, and what it
 * skips stands in a branch. */
#include "frontends/tile/translate/translator.h"

static bool is_scalar(const tile_value_t *value) {
  return value->type->kind == TYPE_TOKEN || tile_count(value->type) == 1;
}

static void create_slots(translator_t *t, tile_values_t values) {
  LIST_EACH (value, values)
    held(t, *value)->slot = is_scalar(*value)
                                ? tile_create_variable(t, tile_scalar_type(&t->b, (*value)->type))
                                : tile_create_buffer_for(t, (*value)->type);
}

static void take_slots(translator_t *t, tile_value_t *const *values, tile_values_t owners) {
  for (size_t i = 0; i < owners.count; i++) {
    MlirValue slot = held(t, owners.items[i])->slot;
    if (is_scalar(values[i]))
      held(t, values[i])->scalar =
          tile_read_buffer(&t->b, slot, NO_VALUE, tile_scalar_type(&t->b, values[i]->type));
    else
      tile_define_in_buffer(t, values[i], slot);
  }
}

static void fill_slots(translator_t *t, tile_values_t owners, tile_value_t *const *values) {
  for (size_t i = 0; i < owners.count; i++) {
    MlirValue slot = held(t, owners.items[i])->slot;
    if (is_scalar(values[i]))
      tile_write_buffer(&t->b, slot, NO_VALUE, held(t, values[i])->scalar);
    else if (!same_value(held(t, values[i])->buffer, slot))
      tile_copy(t, values[i], slot);
  }
}

static bool may_read_other_slots(const translator_t *t, tile_values_t owners, size_t own,
                                 const held_t *value) {
  for (size_t i = 0; i < owners.count; i++)
    if (i != own && same_value(value->buffer, held(t, owners.items[i])->slot)) return true;
  return value->recipe;
}

/* The next round's tiles may be made of this round's, so they are set aside first. */
static void refill_slots(translator_t *t, tile_values_t owners, tile_value_t *const *values) {
  held_t *before = NEW_ARRAY(held_t, owners.count);
  for (size_t i = 0; i < owners.count; i++) before[i] = *held(t, values[i]);
  for (size_t i = 0; i < owners.count; i++)
    if (may_read_other_slots(t, owners, i, held(t, values[i])))
      tile_define_in_buffer(t, values[i], tile_spill(t, values[i]));
  fill_slots(t, owners, values);
  for (size_t i = 0; i < owners.count; i++) *held(t, values[i]) = before[i];
  free(before);
}

/* ---- Exits ---- */

static MlirValue current_exit(translator_t *t) { return build_load(&t->b, t->exit, NO_VALUES); }

static void set_exit(translator_t *t, int exit) {
  build_store(&t->b, ix(&t->b, exit), t->exit, NO_VALUES);
}

/* Only a return goes on past the end of a loop's round, or of the loop. */
static void settle_exit(translator_t *t) {
  build_store(&t->b, build_with_int(&t->b, "arith.andi", current_exit(t), EXIT_RETURN), t->exit,
              NO_VALUES);
}

static const tile_op_t *translate_unless_leaving(translator_t *t, const tile_op_t *first) {
  branch_t stays = ir_begin_if(&t->b, ix_equals(&t->b, current_exit(t), 0));
  const tile_op_t *terminator = tile_translate_ops(t, first);
  ir_end_if(&t->b, &stays, NULL, 0);
  return terminator;
}

const tile_op_t *tile_translate_ops(translator_t *t, const tile_op_t *first) {
  for (const tile_op_t *op = first;; op = op->next) {
    tile_translate_op(t, op);
    if (!op->next) return op;
    if (op->exits) return translate_unless_leaving(t, op->next);
  }
}

static void yield(translator_t *t, const tile_op_t *op) {
  if (tile_op_is(op->parent, "if")) fill_slots(t, op->parent->results, op->operands.items);
}

/* A `for` carries its results, and a `loop` its arguments. */
static void continue_loop(translator_t *t, const tile_op_t *op) {
  const tile_op_t *loop = enclosing_loop(op);
  refill_slots(t, tile_op_is(loop, "for") ? loop->results : loop->blocks[0].arguments,
               op->operands.items);
  if (op->parent != loop) set_exit(t, EXIT_CONTINUE);
}

static void break_loop(translator_t *t, const tile_op_t *op) {
  fill_slots(t, enclosing_loop(op)->results, op->operands.items);
  set_exit(t, EXIT_BREAK);
}

static void return_from_kernel(translator_t *t, const tile_op_t *op) {
  if (op->parent) set_exit(t, EXIT_RETURN);
}

/* ---- Regions ---- */

static void branch(translator_t *t, const tile_op_t *op) {
  create_slots(t, op->results);
  branch_t arms = ir_begin_if(&t->b, operand_scalar(t, op, 0));
  tile_translate_ops(t, op->blocks[0].first);
  if (op->blocks[1].first) {
    ir_begin_else(&t->b, &arms, NO_VALUES);
    tile_translate_ops(t, op->blocks[1].first);
  }
  ir_end_if(&t->b, &arms, NULL, 0);
  take_slots(t, op->results.items, op->results);
}

static void counted_loop(translator_t *t, const tile_op_t *op) {
  enum { FROM, TO, STEP, BOUNDS, IS_UNSIGNED = 1 };
  builder_t *b = &t->b;
  const tile_block_t *body = &op->blocks[0];
  MlirValue bounds[BOUNDS];
  for (size_t i = 0; i < BOUNDS; i++)
    bounds[i] = tile_build_extension(b, operand_scalar(t, op, i), !(op->flags & IS_UNSIGNED),
                                     index_type(b));
  MlirValue is_empty = build_cmpi(b, "sge", bounds[FROM], bounds[TO]);
  tile_require(b, build_or(b, ix_less(b, ix(b, 0), bounds[STEP]), is_empty), LOCKSTEP_FAULT_ASSERT,
               bounds[STEP], NO_VALUE, "a loop's step is {a}, and must be positive");
  create_slots(t, op->results);
  fill_slots(t, op->results, op->operands.items + BOUNDS);
  loop_t loop =
      ir_begin_for(b, bounds[FROM], bounds[TO], ix_max(b, bounds[STEP], ix(b, 1)), NULL, 0);
  held(t, body->arguments.items[0])->scalar =
      build_cast(b, "arith.index_cast", loop.index, type_of(operand_scalar(t, op, FROM)));
  take_slots(t, body->arguments.items + 1, op->results);
  if (op->exits)
    translate_unless_leaving(t, body->first);
  else
    tile_translate_ops(t, body->first);
  settle_exit(t);
  ir_end_for(b, &loop, NULL);
  take_slots(t, op->results.items, op->results);
}

static void open_loop(translator_t *t, const tile_op_t *op) {
  builder_t *b = &t->b;
  const tile_block_t *body = &op->blocks[0];
  create_slots(t, body->arguments);
  create_slots(t, op->results);
  fill_slots(t, body->arguments, op->operands.items);
  MlirBlock blocks[] = {ir_create_block(b, NO_TYPES), ir_create_block(b, NO_TYPES)};
  build_with_regions(b, "scf.while", NO_VALUES, NO_TYPES, NO_ATTRS, blocks, 2);
  builder_t outside = *b;
  b->block = blocks[0];
  b->before = NO_OP;
  take_slots(t, body->arguments.items, body->arguments);
  tile_translate_ops(t, body->first);
  MlirValue goes_on = ix_less(b, current_exit(t), ix(b, EXIT_BREAK));
  settle_exit(t);
  b->location = outside.location;
  build_op(b, "scf.condition", VALUES(goes_on), NO_TYPES, NO_ATTRS);
  b->block = blocks[1];
  build_op(b, "scf.yield", NO_VALUES, NO_TYPES, NO_ATTRS);
  *b = outside;
  take_slots(t, op->results.items, op->results);
}

const translation_t control_ops[] = {
    {"if", .translate = branch},
    {"for", .translate = counted_loop},
    {"loop", .translate = open_loop},
    {"yield", .translate = yield},
    {"continue", .translate = continue_loop},
    {"break", .translate = break_loop},
    {"return", .translate = return_from_kernel},
    {0},
};
