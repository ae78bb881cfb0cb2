/* An argmax has no op that joins two partial results: what it does at a tie or a NaN depends on the
 * order. As written it would take one thread for each output.
 *
 * But without NaNs, only one term decides: the first of the largest, say. That term is found by an
 * ordinary maximum over keys, with the value's bits above and the position below. A second
 * statement then runs the body as written, on that term alone. It runs it on all terms where the
 * row has a NaN, or where zeros of both signs could tie, so the result is always that of the plain
 * loop. */
#include "codegen/simplify/statement.h"

enum { LEAST_TERMS = 64, POSITION_BITS = 32 };

/* ---- Matching: the body is run on symbols, for each way that a term can compare ---- */

typedef enum { BELOW, EQUAL, ABOVE } order_t; /* of the term, to the best so far */
typedef enum { UNKNOWN, NO, YES, TERM, BEST, OLD_PLACE, NEW_PLACE } symbol_t;

typedef struct {
  const statement_t *statement;
  MlirValue best, place; /* the two accumulators */
  MlirValue term, new_place;
  bool is_signed, is_unsigned;
  bool seeks_largest, takes_last;
} search_t;

static bool needs_accumulators(const search_t *s, MlirValue value) {
  return statement_body_value_needs(value, s->best) || statement_body_value_needs(value, s->place);
}

static symbol_t truth(bool holds) { return holds ? YES : NO; }

/* Bit 0, 1 or 2 is set if the op holds for a first operand that is below, equal or above. */
static int outcomes_of(search_t *s, MlirOperation comparison) {
  enum { LT = 1, EQ = 2, GT = 4, ALL = 7, FIRST_SIGNED = 2, FIRST_UNSIGNED = 6 };
  static const int of_integers[] = {EQ,      LT | GT, LT,      LT | EQ, GT,
                                    GT | EQ, LT,      LT | EQ, GT,      GT | EQ};
  static const int of_floats[] = {0,  EQ, GT,      GT | EQ, LT,      LT | EQ, LT | GT, ALL,
                                  EQ, GT, GT | EQ, LT,      LT | EQ, LT | GT, 0,       ALL};
  int64_t predicate = op_int_attr(comparison, "predicate", 0);
  if (op_is(comparison, "arith.cmpf")) return of_floats[predicate];
  s->is_unsigned |= predicate >= FIRST_UNSIGNED;
  s->is_signed |= predicate >= FIRST_SIGNED && predicate < FIRST_UNSIGNED;
  return of_integers[predicate];
}

/* The first value of each type that needs no accumulator is taken for the term, or its place. */
static symbol_t name_input(search_t *s, MlirValue value, bool is_compared) {
  if (ir_is_constant(value, 0) && ir_bit_width(type_of(value)) == 1) return NO;
  if (ir_is_constant(value, 1) && ir_bit_width(type_of(value)) == 1) return YES;
  if (is_compared && !s->term.ptr) s->term = value;
  if (same_value(value, s->term)) return TERM;
  if (!is_compared && !s->new_place.ptr) s->new_place = value;
  return same_value(value, s->new_place) ? NEW_PLACE : UNKNOWN;
}

static symbol_t evaluate(search_t *s, MlirValue value, order_t order, bool is_compared);

static symbol_t evaluate_comparison(search_t *s, MlirOperation op, order_t order) {
  symbol_t x = evaluate(s, op_operand(op, 0), order, true);
  symbol_t y = evaluate(s, op_operand(op, 1), order, true);
  if ((x != TERM && x != BEST) || (y != TERM && y != BEST)) return UNKNOWN;
  order_t first = x == TERM ? order : ABOVE - order; /* the first operand, to the second */
  if (x == y) first = EQUAL;
  if (op_is_any(op, "arith.cmpf arith.cmpi")) return truth(outcomes_of(s, op) >> first & 1);
  s->is_signed |= string_ends_with(op_name(op), "si");
  s->is_unsigned |= string_ends_with(op_name(op), "ui");
  return starts_with(op_name(op), "arith.max") == (first == ABOVE) ? x : y;
}

static symbol_t evaluate(search_t *s, MlirValue value, order_t order, bool is_compared) {
  if (same_value(value, s->best)) return BEST;
  if (same_value(value, s->place)) return OLD_PLACE;
  MlirOperation op = defining_op(value);
  bool tests_for_nan = op_is(op, "arith.cmpf") && same_value(op_operand(op, 0), op_operand(op, 1));
  if (!needs_accumulators(s, value) && !tests_for_nan) return name_input(s, value, is_compared);
  if (op_is_any(op, "arith.cmpf arith.cmpi") || starts_with(op_name(op), "arith.max") ||
      starts_with(op_name(op), "arith.min"))
    return evaluate_comparison(s, op, order);
  if (!op_is_any(op, "arith.select arith.andi arith.ori arith.xori")) return UNKNOWN;
  symbol_t x = evaluate(s, op_operand(op, 0), order, false);
  if (x != YES && x != NO) return UNKNOWN;
  if (op_is(op, "arith.select"))
    return evaluate(s, op_operand(op, x == YES ? 1 : 2), order, is_compared);
  symbol_t y = evaluate(s, op_operand(op, 1), order, false);
  if (y != YES && y != NO) return UNKNOWN;
  if (op_is(op, "arith.xori")) return truth(x != y);
  return truth(op_is(op, "arith.andi") ? x == YES && y == YES : x == YES || y == YES);
}

static bool match_with(search_t *s, int best) {
  symbol_t values[3], places[3];
  for (order_t order = BELOW; order <= ABOVE; order++) {
    values[order] = evaluate(s, op_operand(yield_of(s->statement), best), order, true);
    places[order] = evaluate(s, op_operand(yield_of(s->statement), !best), order, false);
  }
  s->seeks_largest = values[ABOVE] == TERM;
  s->takes_last = places[EQUAL] == NEW_PLACE;
  order_t wins = s->seeks_largest ? ABOVE : BELOW, loses = ABOVE - wins;
  return values[wins] == TERM && places[wins] == NEW_PLACE && values[loses] == BEST &&
         places[loses] == OLD_PLACE && (values[EQUAL] == TERM || values[EQUAL] == BEST) &&
         (s->takes_last || places[EQUAL] == OLD_PLACE) && !(s->is_signed && s->is_unsigned) &&
         nest_is_lane_type(type_of(s->best)) &&
         ir_bit_width(type_of(s->best)) <= 64 - POSITION_BITS;
}

static bool match_search(const statement_t *statement, search_t *search) {
  enum { MOST_OPS = 24 }; /* the symbolic run remembers nothing */
  int64_t terms = statement_points(statement, statement_reductions(statement));
  if (operand_count(yield_of(statement)) != 2 || terms < LEAST_TERMS || terms >> POSITION_BITS ||
      statement_op_count(statement) > MOST_OPS || !body_is_speculatable(op_body(statement->holder)))
    return false;
  value_list_t outputs = {0};
  bool matches = true;
  LIST_EACH (reference, statement->references) {
    if (reference->is_output) LIST_PUSH(&outputs, reference->inner);
    matches &= !reference->buffer.ptr || !reference_overhangs(statement, reference);
  }
  bool found = false;
  for (int best = 0; matches && !found && best < (int)outputs.count; best++) {
    *search = (search_t){statement, outputs.items[best], .place = outputs.items[!best]};
    found = match_with(search, best);
  }
  LIST_FREE(&outputs);
  return found;
}

/* ---- The keys ---- */

enum { HAS_NAN = 1, HAS_NEGATIVE_ZERO = 2 };

/* An i32 that orders as the value does, when taken as unsigned. Both zeros get the same. */
static MlirValue build_rank(builder_t *b, const search_t *s, MlirValue value) {
  MlirType i32 = int_type(b, 32);
  MlirValue sign = build_i32(b, INT32_MIN);
  if (s->is_unsigned) return build_resize(b, value, i32);
  if (!mlirTypeIsAFloat(type_of(value)))
    return build_binary(b, "arith.xori", build_cast(b, "arith.extsi", value, i32), sign);
  MlirValue bits =
      build_bitcast(b, build_cast(b, "arith.extf", value, mlirF32TypeGet(b->context)), i32);
  MlirValue magnitude = build_with_int(b, "arith.andi", bits, INT32_MAX);
  return build_select(b, build_cmpi(b, "slt", bits, build_i32(b, 0)),
                      build_binary(b, "arith.subi", sign, magnitude),
                      build_binary(b, "arith.addi", sign, magnitude));
}

static MlirValue build_flags(builder_t *b, MlirValue value) {
  MlirValue none = build_i32(b, 0);
  if (!mlirTypeIsAFloat(type_of(value))) return none;
  int width = ir_bit_width(type_of(value));
  MlirValue is_negative_zero =
      build_cmpi(b, "eq", build_bitcast(b, value, int_type(b, width)),
                 build_int(b, int_type(b, width), -(INT64_C(1) << (width - 1))));
  return build_select(b, build_cmpf(b, "uno", value, value), build_i32(b, HAS_NAN),
                      build_select(b, is_negative_zero, build_i32(b, HAS_NEGATIVE_ZERO), none));
}

static MlirValue flip_if(builder_t *b, bool flips, MlirValue word) {
  return flips ? build_with_int(b, "arith.xori", word, -1) : word;
}

/* Dense over these loops. */
static reference_t count_over(const statement_t *statement, loop_set_t loops) {
  reference_t reference = {0};
  for (int64_t loop = statement->rank, size = 1; loop-- > 0;) {
    if (!(loops & loop_bit((int)loop))) continue;
    reference.strides[loop] = size;
    size *= statement->extents[loop];
  }
  return reference;
}

static statement_t build_search(const sequence_t *sequence, const search_t *s, reference_t keys,
                                reference_t flags) {
  statement_t search = statement_create_over(sequence, s->statement, UINT32_MAX);
  builder_t b = statement_body_builder(sequence, yield_of(&search));
  map_t values = {0};
  LIST_EACH (input, s->statement->references)
    if (statement_body_value_needs(s->term, input->inner))
      bind_value(&values, input->inner,
                 statement_add_reference(&search, *input, type_of(input->inner)));
  MlirValue term = statement_body_clone_slice(&b, s->term, &values);
  map_free(&values);
  MlirType i64 = int_type(&b, 64);
  MlirType i32 = int_type(&b, 32);
  MlirValue position = build_resize(
      &b,
      statement_add_reference(&search, count_over(&search, statement_reductions(s->statement)),
                              index_type(&b)),
      i32);
  MlirValue high = build_resize(&b, flip_if(&b, !s->seeks_largest, build_rank(&b, s, term)), i64);
  MlirValue low = build_resize(&b, flip_if(&b, !s->takes_last, position), i64);
  MlirValue key =
      build_binary(&b, "arith.ori", build_with_int(&b, "arith.shli", high, POSITION_BITS), low);
  keys.is_output = flags.is_output = true;
  MlirValue results[2];
  results[0] = build_binary(&b, "arith.maxui", statement_add_reference(&search, keys, i64), key);
  results[1] = build_binary(&b, "arith.ori", statement_add_reference(&search, flags, i32),
                            build_flags(&b, term));
  mlirOperationSetOperands(yield_of(&search), 2, results);
  return search;
}

static statement_t build_zeros(const sequence_t *sequence, const statement_t *original,
                               reference_t zeros) {
  loop_set_t parallel = ~statement_reductions(original);
  statement_t fill = statement_create_over(sequence, original, parallel);
  builder_t b = statement_body_builder(sequence, yield_of(&fill));
  zeros.is_output = true;
  MlirType type = element_type(type_of(zeros.buffer));
  statement_add_reference(&fill, reference_on(original, zeros, parallel), type);
  MlirValue zero = build_zero(&b, type);
  mlirOperationSetOperands(yield_of(&fill), 1, &zero);
  return fill;
}

/* ---- The body as written ---- */

static MlirValue build_input(builder_t *b, sequence_t *sequence, const statement_t *original,
                             statement_t *finish, const reference_t *input, MlirValue term) {
  loop_set_t reduced = statement_reductions(original);
  reference_t start = reference_on(original, *input, ~reduced);
  start.buffer = NO_VALUE;
  MlirValue index = statement_add_reference(finish, start, index_type(b));
  for (int loop = original->rank; loop-- > 0;) {
    if (!(reduced & loop_bit(loop))) continue;
    MlirValue extent = ix(b, original->extents[loop]);
    index = ix_add(b, index, ix_times(b, ix_rem(b, term, extent), input->strides[loop]));
    term = ix_div(b, term, extent);
  }
  if (!input->buffer.ptr) return index;
  map_put(&sequence->temporaries, input->buffer.ptr, NULL); /* this load is no reference */
  MlirValue flat =
      build_flat_view(&sequence->b, input->buffer, ix(&sequence->b, buffer_size(input)));
  return build_load(b, flat, VALUES(index));
}

static MlirValue build_needs_all_terms(builder_t *b, const search_t *s, MlirValue key,
                                       MlirValue flags, MlirValue initial) {
  if (!mlirTypeIsAFloat(type_of(initial))) return build_bool(b, false);
  MlirValue rank =
      build_resize(b, build_with_int(b, "arith.shrui", key, POSITION_BITS), int_type(b, 32));
  MlirValue is_zero =
      build_cmpi(b, "eq", flip_if(b, !s->seeks_largest, rank), build_i32(b, INT32_MIN));
  MlirValue matter =
      build_select(b, is_zero, flags, build_with_int(b, "arith.andi", flags, HAS_NAN));
  return build_or(b, build_cmpi(b, "ne", matter, build_i32(b, 0)),
                  build_cmpf(b, "uno", initial, initial));
}

static statement_t build_finish(sequence_t *sequence, const search_t *s, reference_t keys,
                                reference_t flags) {
  const statement_t *original = s->statement;
  loop_set_t parallel = ~statement_reductions(original);
  statement_t finish = statement_create_over(sequence, original, parallel);
  builder_t b = statement_body_builder(sequence, yield_of(&finish));
  MlirValue key =
      statement_add_reference(&finish, reference_on(original, keys, parallel), int_type(&b, 64));
  MlirValue seen =
      statement_add_reference(&finish, reference_on(original, flags, parallel), int_type(&b, 32));
  MlirValue results[2] = {0}, initial = NO_VALUE;
  int count = 0;
  LIST_EACH (output, original->references) {
    if (!output->is_output) continue;
    results[count] = statement_add_reference(&finish, reference_on(original, *output, parallel),
                                             type_of(output->inner));
    if (same_value(output->inner, s->best)) initial = results[count];
    count++;
  }
  MlirValue needs_all = build_needs_all_terms(&b, s, key, seen, initial);
  MlirValue winner = build_resize(
      &b, flip_if(&b, !s->takes_last, build_resize(&b, key, int_type(&b, 32))), index_type(&b));
  MlirValue terms = ix(&b, statement_points(original, ~parallel));
  loop_t term = ir_begin_for(&b, build_select(&b, needs_all, ix(&b, 0), winner),
                             build_select(&b, needs_all, terms, ix_plus(&b, winner, 1)), ix(&b, 1),
                             results, 2);
  ir_keep_loop_as_is(term.op);
  map_t values = {0};
  count = 0;
  LIST_EACH (reference, original->references) {
    if (reference->is_output)
      bind_value(&values, reference->inner, results[count++]);
    else
      bind_value(&values, reference->inner,
                 build_input(&b, sequence, original, &finish, reference, term.index));
  }
  for (int i = 0; i < 2; i++)
    results[i] = statement_body_clone_slice(&b, op_operand(yield_of(original), i), &values);
  ir_end_for(&b, &term, results);
  mlirOperationSetOperands(yield_of(&finish), 2, results);
  map_free(&values);
  return finish;
}

static void split_search(sequence_t *sequence, size_t position, const search_t *search) {
  statement_t original = *search->statement;
  loop_set_t parallel = ~statement_reductions(&original);
  int64_t outputs = statement_points(&original, parallel);
  reference_t keys = count_over(&original, parallel), flags = keys;
  keys.buffer = sequence_allocate(sequence, int_type(&sequence->b, 64), outputs);
  flags.buffer = sequence_allocate(sequence, int_type(&sequence->b, 32), outputs);
  statement_t before[] = {build_zeros(sequence, &original, keys),
                          build_zeros(sequence, &original, flags),
                          build_search(sequence, search, keys, flags)};
  sequence->statements.items[position] = build_finish(sequence, search, keys, flags);
  /* The fills of its initial values stay right before it, where they join its kernel. */
  while (position && statement_is_fill(&sequence->statements.items[position - 1]) &&
         statement_writes(&original,
                          statement_output(&sequence->statements.items[position - 1])->buffer))
    position--;
  for (size_t i = 0; i < COUNT_OF(before); i++) sequence_insert(sequence, position + i, before[i]);
  statement_free(&original);
}

void sequence_split_searches(sequence_t *sequence) {
  for (size_t position = sequence->statements.count; position-- > 0;) {
    search_t search;
    if (match_search(&sequence->statements.items[position], &search))
      split_search(sequence, position, &search);
  }
}
