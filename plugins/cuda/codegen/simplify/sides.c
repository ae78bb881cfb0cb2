/* Tensor cores read their factors from memory, so one that is computed has to be written out first.
 * As a statement of its own, right behind the last one that it reads from, it often joins that
 * one's kernel: a product then stores its result in 16 bits and in the layout that the next one
 * needs. Other products could compute a factor in place, but would do so again for each output. */
#include "codegen/simplify/statement.h"

/* TMA takes rows that are a multiple of 16 bytes. */
enum { ROW_MULTIPLE = 8 };

typedef struct {
  MlirValue narrow; /* the factor before it is widened, and scaled */
  loop_set_t loops;
} factor_t;

static factor_t find_factor(const statement_t *statement, MlirValue side) {
  strip_scale(&side);
  factor_t factor = {side, 0};
  if (op_is(defining_op(side), "arith.extf")) factor.narrow = op_operand(defining_op(side), 0);
  LIST_EACH (reference, statement->references)
    if (statement_body_value_needs(side, reference->inner))
      factor.loops |= reference_loops(statement, reference);
  return factor;
}

static bool match_factors(const statement_t *statement, factor_t *factors) {
  const reference_t *output = statement_output(statement);
  MlirOperation sum = defining_op(op_operand(yield_of(statement), 0));
  if (!output || !statement_reductions(statement) || !op_is(sum, "arith.addf") ||
      !ir_has_one_use(output->inner) || !body_is_speculatable(op_body(statement->holder)))
    return false;
  int accumulator = same_value(op_operand(sum, 1), output->inner);
  MlirOperation product = defining_op(op_operand(sum, !accumulator));
  if (!same_value(op_operand(sum, accumulator), output->inner) || !op_is(product, "arith.mulf") ||
      ir_bit_width(type_of(output->inner)) > 32)
    return false;
  for (int side = 0; side < 2; side++)
    factors[side] = find_factor(statement, op_operand(product, side));
  return true;
}

static bool is_half(const factor_t *factor) { return ir_bit_width(type_of(factor->narrow)) == 16; }

/* Fused attention takes two more kinds of product than a matmul does: one whose weights are still
 * wide, and one with a single query in each batch. */
static bool suits_tensor_cores(const statement_t *statement, const factor_t *factor,
                               const factor_t *other, bool may_be_attention) {
  loop_set_t parallel = reference_loops(statement, statement_output(statement));
  bool has_own = parallel & factor->loops & ~other->loops;
  bool other_has_own = parallel & other->loops & ~factor->loops;
  bool is_batched = parallel & factor->loops & other->loops;
  if (!is_half(factor)) return false;
  if (may_be_attention && is_batched) return has_own || other_has_own;
  return has_own && other_has_own && mlirTypeEqual(type_of(factor->narrow), type_of(other->narrow));
}

/* As the activation between two layers is, where it can join the first one's kernel. */
static bool is_reused_result(const sequence_t *sequence, size_t position, const factor_t *factor) {
  enum { LEAST_REUSE = 64 };
  const statement_t *product = &sequence->statements.items[position];
  if (statement_points(product, ~factor->loops) < LEAST_REUSE) return false;
  ptrdiff_t last = -1;
  LIST_EACH (reference, product->references)
    if (reference->buffer.ptr && statement_body_value_needs(factor->narrow, reference->inner))
      last = max_i64(last, sequence_last_writer(sequence, position, reference->buffer));
  if (last < 0) return false;
  const statement_t *writer = &sequence->statements.items[last];
  loop_set_t reduced = statement_reductions(writer);
  return reduced && statement_points(writer, ~reduced) == statement_points(product, factor->loops);
}

/* Windows would be multiplied by writing them out, and quantised weights widened. The pieces of a
 * concatenation overlap too, but together they are as large as the factor. */
static bool is_better_gathered(const statement_t *statement, const factor_t *factor) {
  bool overlaps = false;
  int64_t elements = 0;
  LIST_EACH (reference, statement->references) {
    if (!reference->buffer.ptr || !statement_body_value_needs(factor->narrow, reference->inner))
      continue;
    if (is_quantised(type_of(reference->inner))) return true;
    overlaps |= reference_overlaps(statement, reference);
    elements += buffer_size(reference);
  }
  return overlaps && statement_points(statement, factor->loops) > elements;
}

static bool is_contiguous_along(const statement_t *statement, const factor_t *factor, int loop) {
  LIST_EACH (reference, statement->references)
    if (reference->buffer.ptr && reference->strides[loop] == 1 &&
        statement_body_value_needs(factor->narrow, reference->inner))
      return true;
  return false;
}

/* Makes these loops, taken in `order`, the next slower dimensions. Returns the size so far. */
static int64_t lay_out(const statement_t *statement, const int *order, int count, loop_set_t loops,
                       int64_t size, reference_t *reference) {
  for (int i = count; i-- > 0;) {
    if (!(loops & loop_bit(order[i]))) continue;
    reference->strides[order[i]] = size;
    size *= statement->extents[order[i]];
  }
  return size;
}

/* Batches, then rows, which run along the terms or along the side's own loops, as its inputs do.
 * Returns the number of elements, or 0 if TMA could not read them. */
static int64_t choose_layout(const statement_t *statement, const factor_t *factor,
                             const factor_t *other, reference_t *reference) {
  int order[MOST_LOOPS], count = reference_order(statement, statement_output(statement), order);
  loop_set_t terms = statement_reductions(statement), own = factor->loops & ~other->loops & ~terms;
  int fastest_own = 0;
  for (int i = 0; i < count; i++)
    if (own & loop_bit(order[i])) fastest_own = order[i];
  for (int loop = 0; loop < statement->rank; loop++)
    if (terms & loop_bit(loop)) order[count++] = loop;
  loop_set_t along = is_contiguous_along(statement, factor, fastest_own) ? own : terms;
  if (terms & ~factor->loops || statement_points(statement, along) % ROW_MULTIPLE) return 0;
  int64_t size = lay_out(statement, order, count, along, 1, reference);
  size = lay_out(statement, order, count, (own | terms) & ~along, size, reference);
  return lay_out(statement, order, count, factor->loops & ~own & ~terms, size, reference);
}

static statement_t build_writer(const sequence_t *sequence, const statement_t *product,
                                const factor_t *factor, reference_t written) {
  statement_t writer = statement_create_over(sequence, product, factor->loops);
  map_t values = {0};
  LIST_EACH (reference, product->references)
    if (statement_body_value_needs(factor->narrow, reference->inner))
      bind_value(&values, reference->inner,
                 statement_add_reference(&writer, reference_on(product, *reference, factor->loops),
                                         type_of(reference->inner)));
  written.is_output = true;
  statement_add_reference(&writer, reference_on(product, written, factor->loops),
                          type_of(factor->narrow));
  builder_t b = statement_body_builder(sequence, yield_of(&writer));
  MlirValue value = statement_body_clone_slice(&b, factor->narrow, &values);
  mlirOperationSetOperands(yield_of(&writer), 1, &value);
  map_free(&values);
  return writer;
}

/* Behind the last statement that it waits for; if there is none, before the product's fill. */
static size_t choose_position(const sequence_t *sequence, size_t product,
                              const statement_t *writer) {
  ptrdiff_t last = -1;
  LIST_EACH (reference, writer->references)
    if (reference->buffer.ptr)
      last = max_i64(last, sequence_last_writer(sequence, product, reference->buffer));
  if (last >= 0) return (size_t)last + 1;
  MlirValue sums = statement_output(&sequence->statements.items[product])->buffer;
  return product - (product && statement_writes(&sequence->statements.items[product - 1], sums));
}

static bool split_off_side(sequence_t *sequence, size_t position, int side, bool may_be_attention) {
  statement_t *product = &sequence->statements.items[position];
  factor_t factors[2];
  if (!match_factors(product, factors)) return false;
  const factor_t *factor = &factors[side];
  if (mlirValueIsABlockArgument(factor->narrow) || is_better_gathered(product, factor))
    return false;
  if (!suits_tensor_cores(product, factor, &factors[!side], may_be_attention) &&
      !is_reused_result(sequence, position, factor))
    return false;
  reference_t stored = {0};
  int64_t size = choose_layout(product, factor, &factors[!side], &stored);
  if (!size) return false;
  stored.buffer = sequence_allocate(sequence, type_of(factor->narrow), size);
  statement_t writer = build_writer(sequence, product, factor, stored);
  mlirValueReplaceAllUsesOfWith(factor->narrow,
                                statement_add_reference(product, stored, type_of(factor->narrow)));
  statement_drop_unused(product);
  sequence_insert(sequence, choose_position(sequence, position, &writer), writer);
  return true;
}

void sequence_split_sides(sequence_t *sequence) {
  bool has_exp = false;
  LIST_EACH (statement, sequence->statements)
    has_exp |= ir_contains_op(statement->holder, "math.exp");
  for (size_t position = 0; position < sequence->statements.count; position++)
    for (int side = 0; side < 2; side++)
      position += split_off_side(sequence, position, side, has_exp);
}
