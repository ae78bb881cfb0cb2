/* Tile IR's typing rules, as far as the translation relies on them. Where forms.c gives an op a
 * fixed number of operands or results, a rule need not count them. */
#include "frontends/tile/bytecode/reader.h"

typedef const tile_type_t *type_t;

static bool is_tile(type_t type) { return type->kind == TYPE_TILE; }
static bool has_numbers(type_t type) { return is_tile(type) && !type->has_pointers; }
static bool has_pointers(type_t type) { return is_tile(type) && type->has_pointers; }
static bool has_integers(type_t type) {
  return has_numbers(type) && type->number->kind == NUMBER_INTEGER;
}
static bool has_any_floats(type_t type) { return has_numbers(type) && !has_integers(type); }
static bool has_floats(type_t type) {
  return has_numbers(type) && type->number->kind == NUMBER_FLOAT;
}
static bool has_bits(type_t type, int bits) {
  return has_integers(type) && type->number->bits == bits;
}
static bool is_integer(type_t type) { return has_integers(type) && !type->rank; }
static bool is_token(type_t type) { return type->kind == TYPE_TOKEN; }
static bool can_be_carried(type_t type) { return is_tile(type) || is_token(type); }

static bool same_elements(type_t a, type_t b) {
  return is_tile(a) && is_tile(b) && a->number == b->number && a->has_pointers == b->has_pointers;
}

static tile_values_t after(tile_values_t values, size_t count) {
  if (count < values.count) return (tile_values_t){values.items + count, values.count - count};
  return (tile_values_t){0};
}

static bool all_are(tile_values_t values, bool (*is)(type_t)) {
  LIST_EACH (value, values)
    if (!is((*value)->type)) return false;
  return true;
}

static bool all_have_type(tile_values_t values, type_t type) {
  LIST_EACH (value, values)
    if (!tile_same_type((*value)->type, type)) return false;
  return true;
}

static bool same_types(tile_values_t a, tile_values_t b) {
  if (a.count != b.count) return false;
  for (size_t i = 0; i < a.count; i++)
    if (!tile_same_type(a.items[i]->type, b.items[i]->type)) return false;
  return true;
}

/* ---- Element by element ---- */

static bool maps(const tile_op_t *op, bool (*from)(type_t), bool (*to)(type_t)) {
  LIST_EACH (operand, op->operands)
    if (!is_tile((*operand)->type) || !tile_same_shape_of_tiles((*operand)->type, result_tile(op)))
      return false;
  return from(operand_tile(op, 0)) && to(result_tile(op));
}

static bool keeps_type(const tile_op_t *op) { return all_have_type(op->operands, result_tile(op)); }

bool rule_on_nothing(const tile_op_t *op) { return !op->operands.count && !op->results.count; }
bool rule_on_floats(const tile_op_t *op) { return has_floats(result_tile(op)) && keeps_type(op); }
bool rule_on_integers(const tile_op_t *op) {
  return has_integers(result_tile(op)) && keeps_type(op);
}

static bool compares(const tile_op_t *op, bool (*is)(type_t)) {
  return maps(op, is, has_integers) && has_bits(result_tile(op), 1) &&
         all_have_type(op->operands, operand_tile(op, 0));
}

bool rule_compares_floats(const tile_op_t *op) { return compares(op, has_floats); }
bool rule_compares_integers(const tile_op_t *op) { return compares(op, has_integers); }

bool rule_selects(const tile_op_t *op) {
  return maps(op, is_tile, is_tile) && has_bits(operand_tile(op, 0), 1) &&
         all_have_type(after(op->operands, 1), result_tile(op));
}

static bool takes_integer_second(const tile_op_t *op, bool (*is)(type_t)) {
  return maps(op, is, is) && same_elements(operand_tile(op, 0), result_tile(op)) &&
         has_integers(operand_tile(op, 1));
}

bool rule_raises(const tile_op_t *op) { return takes_integer_second(op, has_floats); }
bool rule_offsets(const tile_op_t *op) { return takes_integer_second(op, has_pointers); }
bool rule_converts_floats(const tile_op_t *op) { return maps(op, has_any_floats, has_any_floats); }
bool rule_float_to_integer(const tile_op_t *op) { return maps(op, has_any_floats, has_integers); }
bool rule_integer_to_float(const tile_op_t *op) { return maps(op, has_integers, has_any_floats); }
bool rule_casts_pointer(const tile_op_t *op) { return maps(op, has_pointers, has_pointers); }

static int growth_in_bits(const tile_op_t *op) {
  return result_tile(op)->number->bits - operand_tile(op, 0)->number->bits;
}

bool rule_extends(const tile_op_t *op) {
  return maps(op, has_integers, has_integers) && growth_in_bits(op) > 0;
}

bool rule_truncates(const tile_op_t *op) {
  return maps(op, has_integers, has_integers) && growth_in_bits(op) < 0;
}

bool rule_casts_bits(const tile_op_t *op) {
  return maps(op, has_numbers, has_numbers) && growth_in_bits(op) == 0;
}

bool rule_integer_to_pointer(const tile_op_t *op) {
  return maps(op, is_tile, has_pointers) && has_bits(operand_tile(op, 0), 64);
}

bool rule_pointer_to_integer(const tile_op_t *op) {
  return maps(op, has_pointers, is_tile) && has_bits(result_tile(op), 64);
}

/* ---- Promises and debugging ---- */

bool rule_assumes(const tile_op_t *op) {
  const assumption_t *assumption = &op->assumption;
  type_t type = result_tile(op);
  bool fits = keeps_type(op) && (has_integers(type) || has_pointers(type) ||
                                 (type->kind == TYPE_TENSOR_VIEW && assumption->every == 1));
  if (assumption->kind == ASSUME_DIVISIBLE)
    return fits && assumption->divisor > 0 && assumption->every > 0 &&
           (assumption->every == 1 || (assumption->along >= 0 && assumption->along < type->rank));
  for (int d = 0; d < op->list_size; d++) fits &= op->list[d] > 0;
  return fits && (assumption->kind != ASSUME_SAME || op->list_size == type->rank);
}

bool rule_asserts(const tile_op_t *op) { return has_bits(operand_tile(op, 0), 1); }

static bool takes_token(const tile_op_t *op) { return !op->token || is_token(op->token->type); }

bool rule_prints(const tile_op_t *op) {
  size_t conversions = 0;
  format_piece_t piece;
  for (const char *at = op->text; *at; at += piece.size) {
    if (!tile_read_format_piece(at, &piece)) return false;
    conversions += *piece.conversion != '\0';
  }
  return conversions == op->operands.count && all_are(op->operands, is_tile) && takes_token(op) &&
         op->results.count <= 1 && all_are(op->results, is_token);
}

/* ---- Shapes ---- */

bool rule_is_constant_op(const tile_op_t *op) { return has_numbers(result_tile(op)); }

bool rule_is_iota(const tile_op_t *op) {
  return has_integers(result_tile(op)) && result_tile(op)->rank == 1;
}

static bool keeps_rank(type_t from, type_t to) {
  return same_elements(from, to) && from->rank == to->rank;
}

bool rule_broadcasts(const tile_op_t *op) {
  type_t from = operand_tile(op, 0);
  type_t to = result_tile(op);
  bool fits = keeps_rank(from, to);
  for (int d = 0; d < to->rank; d++) fits &= from->shape[d] == 1 || from->shape[d] == to->shape[d];
  return fits;
}

bool rule_reshapes(const tile_op_t *op) {
  type_t from = operand_tile(op, 0);
  type_t to = result_tile(op);
  return same_elements(from, to) && tile_count(from) == tile_count(to);
}

bool rule_permutes(const tile_op_t *op) {
  type_t from = operand_tile(op, 0);
  type_t to = result_tile(op);
  if (!keeps_rank(from, to) || op->list_size != to->rank) return false;
  unsigned seen = 0;
  for (int d = 0; d < to->rank; d++) {
    int64_t source = op->list[d];
    if (source < 0 || source >= to->rank || from->shape[source] != to->shape[d]) return false;
    seen |= 1U << source;
  }
  return __builtin_popcount(seen) == to->rank;
}

/* Sizes are powers of two, so the two parts are equal. */
bool rule_concatenates(const tile_op_t *op) {
  type_t part = operand_tile(op, 0);
  type_t whole = result_tile(op);
  bool fits = keeps_rank(part, whole) && op->dim < whole->rank && all_have_type(op->operands, part);
  for (int d = 0; fits && d < whole->rank; d++)
    fits = whole->shape[d] == part->shape[d] * (d == op->dim ? 2 : 1);
  return fits;
}

static bool is_part_of(type_t part, type_t whole, tile_values_t indices) {
  bool fits = keeps_rank(part, whole) && indices.count == (size_t)whole->rank &&
              all_are(indices, is_integer);
  for (int d = 0; d < whole->rank; d++) fits &= part->shape[d] <= whole->shape[d];
  return fits;
}

bool rule_extracts(const tile_op_t *op) {
  return op->results.count == 1 && op->operands.count >= 1 &&
         is_part_of(result_tile(op), operand_tile(op, 0), after(op->operands, 1));
}

bool rule_inserts(const tile_op_t *op) {
  return op->results.count == 1 && op->operands.count >= 2 &&
         tile_same_type(operand_tile(op, 1), result_tile(op)) &&
         is_part_of(operand_tile(op, 0), result_tile(op), after(op->operands, 2));
}

static bool are_bytes_of(type_t bytes, type_t numbers) {
  return has_bits(bytes, 8) && has_numbers(numbers) && bytes->rank == 1 && numbers->rank == 1 &&
         8 * bytes->shape[0] == numbers->number->bits * numbers->shape[0];
}

bool rule_packs(const tile_op_t *op) { return are_bytes_of(result_tile(op), operand_tile(op, 0)); }
bool rule_unpacks(const tile_op_t *op) {
  return are_bytes_of(operand_tile(op, 0), result_tile(op));
}

/* ---- Reductions and products ---- */

static bool is_element_of(const tile_value_t *scalar, type_t tile) {
  return same_elements(scalar->type, tile) && !scalar->type->rank;
}

static bool combines(const tile_op_t *op) {
  size_t count = op->operands.count;
  tile_values_t arguments = op->blocks[0].arguments;
  bool fits = count && op->results.count == count && op->constant.count == count &&
              arguments.count == 2 * count && op->dim < operand_tile(op, 0)->rank;
  for (size_t i = 0; fits && i < count; i++) {
    type_t tile = operand_tile(op, i);
    fits = tile_same_shape_of_tiles(tile, operand_tile(op, 0)) &&
           same_elements(op->results.items[i]->type, tile) &&
           is_element_of(arguments.items[2 * i], tile) &&
           is_element_of(arguments.items[2 * i + 1], tile);
  }
  return fits;
}

bool rule_scans(const tile_op_t *op) {
  return combines(op) && same_types(op->operands, op->results);
}

bool rule_reduces(const tile_op_t *op) {
  if (!combines(op)) return false;
  type_t from = operand_tile(op, 0);
  LIST_EACH (result, op->results) {
    type_t to = (*result)->type;
    if (to->rank != from->rank - 1) return false;
    for (int d = 0; d < to->rank; d++)
      if (to->shape[d] != from->shape[d + (d >= op->dim)]) return false;
  }
  return true;
}

/* Whether `a` and `b` are [batch] x rows x terms and [batch] x terms x columns. */
static bool are_factors_of(type_t a, type_t b, type_t product) {
  int rank = product->rank, rows = rank - 2, columns = rank - 1;
  if ((rank != 2 && rank != 3) || a->rank != rank || !keeps_rank(a, b)) return false;
  if (rank == 3 && (a->shape[0] != product->shape[0] || b->shape[0] != product->shape[0]))
    return false;
  return a->shape[rows] == product->shape[rows] && a->shape[columns] == b->shape[rows] &&
         b->shape[columns] == product->shape[columns];
}

static bool multiplies(const tile_op_t *op) {
  return are_factors_of(operand_tile(op, 0), operand_tile(op, 1), result_tile(op)) &&
         tile_same_type(operand_tile(op, 2), result_tile(op));
}

bool rule_multiplies_floats(const tile_op_t *op) {
  return multiplies(op) && has_any_floats(operand_tile(op, 0)) && has_floats(result_tile(op));
}

bool rule_multiplies_integers(const tile_op_t *op) {
  return multiplies(op) && has_bits(operand_tile(op, 0), 8) && has_bits(result_tile(op), 32);
}

bool rule_multiplies_scaled(const tile_op_t *op) {
  type_t scales = operand_tile(op, 3);
  int terms = scales->rank - 1;
  return rule_multiplies_floats(op) && has_any_floats(scales) &&
         are_factors_of(scales, operand_tile(op, 4), result_tile(op)) &&
         scales->shape[terms] <= operand_tile(op, 0)->shape[terms];
}

/* ---- Memory ---- */

bool rule_gives_pointer(const tile_op_t *op) {
  return has_pointers(result_tile(op)) && !result_tile(op)->rank;
}

bool rule_gives_integers(const tile_op_t *op) { return all_are(op->results, is_integer); }

bool rule_gives_token(const tile_op_t *op) {
  return op->results.count == 1 && is_token(result_tile(op)) && all_are(op->operands, is_token);
}

static bool fills_gaps(tile_values_t values, const int64_t *list, int rank) {
  size_t gaps = 0;
  for (int d = 0; d < rank; d++) gaps += list[d] == TILE_DYNAMIC;
  return values.count == gaps && all_are(values, is_integer);
}

bool rule_makes_tensor_view(const tile_op_t *op) {
  if (op->results.count != 1) return false;
  type_t base = operand_tile(op, 0);
  type_t view = result_tile(op);
  return has_pointers(base) && !base->rank && view->kind == TYPE_TENSOR_VIEW &&
         view->number == base->number && fills_gaps(op->sizes, view->shape, view->rank) &&
         fills_gaps(op->strides, view->strides, view->rank);
}

bool rule_makes_tile_view(const tile_op_t *op) {
  return result_tile(op)->tensor && tile_same_type(result_tile(op)->tensor, operand_tile(op, 0));
}

static bool measures(const tile_op_t *op) {
  return op->results.count == (size_t)operand_tile(op, 0)->rank && rule_gives_integers(op);
}

bool rule_measures_tensor(const tile_op_t *op) {
  return operand_tile(op, 0)->kind == TYPE_TENSOR_VIEW && measures(op);
}

bool rule_measures_index_space(const tile_op_t *op) {
  return operand_tile(op, 0)->tensor && measures(op);
}

static bool can_update(const tile_op_t *op, const number_type_t *number) {
  if (op->order == ORDER_WEAK || number->bits < 16 || number->kind == NUMBER_TF32) return false;
  if (op->expected || op->update == UPDATE_EXCHANGE) return true;
  if (number->kind == NUMBER_INTEGER) return op->update != UPDATE_ADD_FLOAT;
  return op->update == UPDATE_ADD_FLOAT || op->update == UPDATE_ADD || op->update == UPDATE_MAX ||
         op->update == UPDATE_MIN;
}

static bool is_data_for(const tile_value_t *value, type_t target) {
  return !value || (has_numbers(value->type) && value->type->number == target->number &&
                    tile_same_shape_of_tiles(value->type, target));
}

/* The results are a tile, if it gives what it read, and then a token. */
static bool accesses(const tile_op_t *op, bool gives_tile) {
  type_t target = op->target->type;
  return op->results.count == 1U + gives_tile &&
         all_are(after(op->results, gives_tile), is_token) && takes_token(op) &&
         (!gives_tile || is_data_for(op->results.items[0], target)) &&
         is_data_for(op->stored, target) && is_data_for(op->expected, target) &&
         is_data_for(op->padding, target) &&
         (!op->reads || !op->writes || can_update(op, target->number));
}

bool rule_accesses_pointers(const tile_op_t *op) {
  type_t pointers = op->target->type;
  return has_pointers(pointers) && pointers->number->bits != 4 && accesses(op, op->reads) &&
         (!op->mask ||
          (has_bits(op->mask->type, 1) && tile_same_shape_of_tiles(op->mask->type, pointers)));
}

bool rule_accesses_view(const tile_op_t *op) {
  type_t view = op->target->type;
  bool fits = view->tensor && op->indices.count == (size_t)view->rank && accesses(op, !op->writes);
  for (int d = 0; fits && d < view->rank; d++) {
    type_t index = op->indices.items[d]->type;
    if (view->kind == TYPE_GATHER_VIEW && d == view->sparse_dim)
      fits = has_integers(index) && index->rank == 1 && index->shape[0] == view->shape[d];
    else
      fits = is_integer(index);
  }
  return fits;
}

/* ---- Control flow ---- */

bool rule_is_for(const tile_op_t *op) {
  enum { BOUNDS = 3 }; /* from, to and step */
  tile_values_t arguments = op->blocks[0].arguments;
  return op->operands.count >= BOUNDS && arguments.count && is_integer(arguments.items[0]->type) &&
         all_have_type((tile_values_t){op->operands.items, BOUNDS}, arguments.items[0]->type) &&
         same_types(after(op->operands, BOUNDS), op->results) &&
         same_types(after(arguments, 1), op->results) && all_are(op->results, can_be_carried);
}

bool rule_is_loop(const tile_op_t *op) {
  return same_types(op->operands, op->blocks[0].arguments) &&
         all_are(op->operands, can_be_carried) && all_are(op->results, can_be_carried);
}

bool rule_is_if(const tile_op_t *op) {
  return has_bits(operand_tile(op, 0), 1) && !operand_tile(op, 0)->rank &&
         all_are(op->results, can_be_carried) && (op->blocks[1].first || !op->results.count) &&
         !op->blocks[0].arguments.count && !op->blocks[1].arguments.count;
}

bool rule_yields(const tile_op_t *op) {
  const tile_op_t *parent = op->parent;
  if (op->results.count || !parent || tile_op_is(parent, "for loop")) return false;
  if (tile_op_is(parent, "if")) return same_types(op->operands, parent->results);
  bool fits = op->operands.count == parent->results.count;
  for (size_t i = 0; fits && i < op->operands.count; i++)
    fits = is_element_of(op->operands.items[i], parent->results.items[i]->type);
  return fits;
}

bool rule_continues(const tile_op_t *op) {
  const tile_op_t *loop = enclosing_loop(op);
  return !op->results.count && loop && tile_op_is(loop, "for loop") &&
         same_types(op->operands, after(loop->blocks[0].arguments, tile_op_is(loop, "for")));
}

bool rule_breaks(const tile_op_t *op) {
  const tile_op_t *loop = enclosing_loop(op);
  return !op->results.count && loop && tile_op_is(loop, "loop") &&
         same_types(op->operands, loop->results);
}
