/* Assertions, assumptions and prints. A GPU never looks at an assumption, but its compiler relies
 * on it, so one that is false is a fault. */
#include "frontends/tile/translate/translator.h"

#include <inttypes.h>

typedef void element_check_t(translator_t *t, const tile_op_t *op, tile_position_t position);

static void check_elements(translator_t *t, const tile_op_t *op, element_check_t *check) {
  const tile_type_t *type = operand_tile(op, 0);
  if (type->kind != TYPE_TILE || tile_count(type) == 1) {
    check(t, op, tile_first_position(&t->b, type));
    return;
  }
  sweep_t sweep = tile_begin_sweep(t, type);
  check(t, op, sweep.position);
  tile_end_sweep(t, &sweep);
}

static void check_assertion(translator_t *t, const tile_op_t *op, tile_position_t position) {
  const tile_type_t *tile = operand_tile(op, 0);
  tile_require(&t->b, element_of(t, op->operands.items[0], position), LOCKSTEP_FAULT_ASSERT,
               tile_flat_index(&t->b, tile, position), NO_VALUE, "an assertion failed%s%s%s",
               tile_count(tile) > 1 ? " at element {a}" : "", *op->text ? ": " : "", op->text);
}

static void assertion(translator_t *t, const tile_op_t *op) {
  check_elements(t, op, check_assertion);
}

/* ---- Assumptions ---- */

static MlirValue assumed_at(translator_t *t, const tile_op_t *op, tile_position_t position) {
  const tile_value_t *value = op->operands.items[0];
  const tensor_view_t *view = held(t, value)->view;
  return tile_build_extension(&t->b, view ? view->address : element_of(t, value, position), true,
                              index_type(&t->b));
}

/* cuTile makes assumptions of a signature's promises, and those have no line of their own. */
static void append_subject(text_t *text, const translator_t *t, const tile_op_t *op) {
  tile_values_t parameters = t->launch->kernel->body.arguments;
  text_printf(text, "an assumption");
  for (size_t i = 0; i < parameters.count; i++)
    if (same_value(held(t, parameters.items[i])->scalar, operand_scalar(t, op, 0)))
      text_printf(text, " about %s", t->launch->names[i]);
  text_printf(text, " is false");
}

static void check_divisible(translator_t *t, const tile_op_t *op, tile_position_t position,
                            const char *subject) {
  builder_t *b = &t->b;
  const assumption_t *assumption = &op->assumption;
  const tile_type_t *type = operand_tile(op, 0);
  MlirValue value = assumed_at(t, op, position), first = value;
  if (assumption->every > 1) {
    MlirValue *along = &position.at[assumption->along];
    MlirValue rank = ix_rem(b, *along, ix(b, assumption->every));
    *along = ix_sub(b, *along, rank);
    first = assumed_at(t, op, position);
    int64_t step = type->has_pointers ? ceil_div(type->number->bits, 8) : 1;
    MlirValue expected = ix_add(b, first, ix_times(b, rank, step));
    tile_require(b, build_cmpi(b, "eq", value, expected), LOCKSTEP_FAULT_ASSERT, value, expected,
                 "%s: {a} stands where a group that counts up has {b}", subject);
  }
  MlirValue rest = build_with_int(b, "arith.remsi", first, assumption->divisor);
  if (type->has_pointers || type->kind != TYPE_TILE)
    tile_require(b, ix_equals(b, rest, 0), LOCKSTEP_FAULT_ASSERT, rest, NO_VALUE,
                 "%s: an address is {a} past a multiple of %" PRId64, subject, assumption->divisor);
  else
    tile_require(b, ix_equals(b, rest, 0), LOCKSTEP_FAULT_ASSERT, first, NO_VALUE,
                 "%s: {a} is no multiple of %" PRId64, subject, assumption->divisor);
}

static void check_bounded(translator_t *t, const tile_op_t *op, tile_position_t position,
                          const char *subject) {
  builder_t *b = &t->b;
  MlirValue value = assumed_at(t, op, position);
  MlirValue lowest = ix(b, op->assumption.lowest);
  MlirValue highest = ix(b, op->assumption.highest);
  if (op->assumption.lowest != INT64_MIN)
    tile_require(b, build_cmpi(b, "sge", value, lowest), LOCKSTEP_FAULT_ASSERT, value, lowest,
                 "%s: {a} is below {b}", subject);
  if (op->assumption.highest != INT64_MAX)
    tile_require(b, build_cmpi(b, "sle", value, highest), LOCKSTEP_FAULT_ASSERT, value, highest,
                 "%s: {a} is above {b}", subject);
}

static void check_same(translator_t *t, const tile_op_t *op, tile_position_t position,
                       const char *subject) {
  builder_t *b = &t->b;
  MlirValue value = assumed_at(t, op, position);
  for (int d = 0; d < op->list_size; d++)
    position.at[d] = ix_sub(b, position.at[d], ix_rem(b, position.at[d], ix(b, op->list[d])));
  MlirValue first = assumed_at(t, op, position);
  tile_require(b, build_cmpi(b, "eq", value, first), LOCKSTEP_FAULT_ASSERT, first, value,
               "%s: {a} and {b} are in one group of equal elements", subject);
}

static void check_assumption(translator_t *t, const tile_op_t *op, tile_position_t position) {
  text_t subject = {0};
  append_subject(&subject, t, op);
  if (op->assumption.kind == ASSUME_DIVISIBLE) check_divisible(t, op, position, subject.data);
  if (op->assumption.kind == ASSUME_BOUNDED) check_bounded(t, op, position, subject.data);
  if (op->assumption.kind == ASSUME_SAME) check_same(t, op, position, subject.data);
  text_free(&subject);
}

static MlirValue unchanged(translator_t *t, const tile_op_t *op, tile_position_t position) {
  return element_of(t, op->operands.items[0], position);
}

static void assume(translator_t *t, const tile_op_t *op) {
  static const translation_t lazily = {.pick = unchanged};
  const held_t *value = held(t, op->operands.items[0]);
  check_elements(t, op, check_assumption);
  if (value->recipe)
    tile_define_by_recipe(t, op, &lazily);
  else
    tile_define_as(t, op->results.items[0], value);
}

/* ---- Printing ---- */

static void print_text(builder_t *b, const char *format) {
  if (*format) tile_build_call(b, TILE_PRINT, VALUES(ix(b, 0), ix(b, 0)), format, false);
}

/* Every number goes to printf as a double or a long long. */
static void print_number(builder_t *b, MlirValue x, const tile_type_t *tile,
                         const char *conversion) {
  int size = (int)strlen(conversion) - 1;
  char letter = conversion[size];
  bool as_float = strchr("eEfFgGaA", letter);
  bool is_float = !tile->has_pointers && tile->number->kind != NUMBER_INTEGER;
  text_t format = {0};
  text_printf(&format, "%s%.*s%s%c", letter == 'p' ? "0x" : "", size, conversion,
              as_float ? "" : "ll", letter == 'p' ? 'x' : letter);
  if (is_float) x = tile_raw_bits(b, float_to_f64(b, x, tile->number));
  bool is_signed = strchr("di", letter) && ir_bit_width(type_of(x)) > 1;
  tile_build_call(b, TILE_PRINT,
                  VALUES(tile_build_extension(b, x, is_signed, index_type(b)), ix(b, as_float)),
                  format.data, false);
  text_free(&format);
}

static void print_tile(translator_t *t, const tile_value_t *tile, const char *conversion,
                       tile_position_t position, int d) {
  builder_t *b = &t->b;
  if (d == tile->type->rank) {
    print_number(b, element_of(t, tile, position), tile->type, conversion);
    return;
  }
  print_text(b, "[");
  loop_t along = begin_range(b, ix(b, 0), ix(b, tile->type->shape[d]), 1);
  branch_t follows = ir_begin_if(b, ix_less(b, ix(b, 0), along.index));
  print_text(b, ", ");
  ir_end_if(b, &follows, NULL, 0);
  position.at[d] = along.index;
  print_tile(t, tile, conversion, position, d + 1);
  ir_end_for(b, &along, NULL);
  print_text(b, "]");
}

/* In a sweep over one element, so that one of a GPU's threads does it. */
static void print(translator_t *t, const tile_op_t *op) {
  builder_t *b = &t->b;
  sweep_t once = tile_begin_sweep_over(t, NO_VALUES);
  format_piece_t piece;
  size_t next = 0;
  for (const char *at = op->text; *at && tile_read_format_piece(at, &piece); at += piece.size) {
    text_t literal = {0};
    text_append(&literal, at, piece.literal_size);
    print_text(b, text_string(&literal));
    text_free(&literal);
    if (*piece.conversion)
      print_tile(t, op->operands.items[next++], piece.conversion, (tile_position_t){0}, 0);
  }
  tile_end_sweep(t, &once);
  op_set_attr(t->grid, TILE_IN_ORDER_ATTR, unit_attr(b));
  LIST_EACH (token, op->results)
    held(t, *token)->scalar = op->token ? held(t, op->token)->scalar : ix(b, 0);
}

const translation_t debugging_ops[] = {
    {"assert", .translate = assertion},
    {"assume", .translate = assume},
    {"print_tko", .translate = print},
    {0},
};
