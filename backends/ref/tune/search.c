/* Reductions that pick among their terms, such as an argmax. What they do at a tie or a NaN depends
 * on the order, but most terms change nothing.
 *
 * So the body is tried on a vector of terms at once, each with the state so far. If no lane's state
 * changes, neither would it for those terms one after another, and they are skipped. Only the other
 * strips run in order. This holds for any body; which ones it is used for is a matter of speed. */
#include "ref/tune/tune.h"

#include "jit/jit.h"

enum { LONG_ROW = 4096, FEW_ROWS = 4 }; /* otherwise rows in lanes are as quick */

static bool picks(MlirValue yielded) {
  return op_is_any(defining_op(yielded),
                   "arith.select arith.maximumf arith.minimumf arith.maxnumf arith.minnumf "
                   "arith.maxsi arith.minsi arith.maxui arith.minui");
}

bool suits_search(builder_t *b, const nest_t *nest) {
  if (!has_rows_of_terms(nest) || nest->rank != nest->parallel_rank + 1) return false;
  LIST_EACH (output, nest_anchor(nest)->outputs)
    if (!picks(output->yielded)) return false;
  return is_constant(ix_less(b, ix(b, LONG_ROW), nest->extents[nest->rank - 1]), 1) ||
         is_constant(ix_less(b, nest_size(b, nest, parallel_loops(nest)), ix(b, FEW_ROWS)), 1);
}

static MlirValue differ_in_bits(builder_t *b, MlirValue x, MlirValue y) {
  MlirType element = element_type(type_of(x));
  if (!mlirTypeIsAFloat(element)) return build_cmpi(b, "ne", x, y);
  MlirType bits = with_element_type(type_of(x), int_type(b, bit_width(element)));
  return build_cmpi(b, "ne", build_bitcast(b, x, bits), build_bitcast(b, y, bits));
}

static MlirValue would_change(builder_t *b, const nest_t *nest, const point_t *point, strip_t strip,
                              const map_t *known, const MlirValue *state) {
  size_t count = nest_anchor(nest)->outputs.count;
  MlirValue *tried = memcpy(NEW_ARRAY(MlirValue, count), state, count * sizeof *state);
  apply_body(b, nest, point, strip, known, tried);
  MlirValue changes = build_zero(b, vector_type(strip.count, int_type(b, 1)));
  for (size_t i = 0; i < count; i++)
    changes =
        build_or(b, changes, differ_in_bits(b, tried[i], build_splat(b, state[i], strip.count)));
  free(tried);
  return build_any(b, changes);
}

static void take_in_order(builder_t *b, const nest_t *nest, point_t point, const map_t *known,
                          MlirValue from, MlirValue to, MlirValue *state) {
  loop_t term = begin_for(b, from, to, ix(b, 1), state, (int)nest_anchor(nest)->outputs.count);
  keep_loop_as_is(term.op);
  point.at[nest->rank - 1] = term.index;
  apply_body(b, nest, &point, (strip_t){.count = 1}, known, state);
  end_for(b, &term, state);
}

static void search_row(builder_t *b, const nest_t *nest, point_t point) {
  const strip_t scalar = {.count = 1},
                strip = {.loop = nest->rank - 1, .count = jit_vector_bytes() / 2};
  const output_t *outputs = nest_anchor(nest)->outputs.items;
  int count = (int)nest_anchor(nest)->outputs.count;
  MlirValue *state = NEW_ARRAY(MlirValue, 2 * count), *changed = state + count;
  for (int i = 0; i < count; i++)
    state[i] = read_input(b, nest, &outputs[i].initial, &point, scalar);
  map_t known = {0};
  hoist_invariants(b, nest, &point, scalar, reduction_loops(nest), &known);

  MlirValue terms = nest->extents[strip.loop];
  MlirValue whole = ix_sub(b, terms, ix_rem(b, terms, ix(b, strip.count)));
  loop_t first = begin_for(b, ix(b, 0), whole, ix(b, strip.count), state, count);
  point.at[strip.loop] = first.index;
  branch_t matters = begin_if(b, would_change(b, nest, &point, strip, &known, state));
  memcpy(changed, state, (size_t)count * sizeof *state);
  take_in_order(b, nest, point, &known, first.index, ix_plus(b, first.index, strip.count), changed);
  begin_else(b, &matters, (values_t){changed, (size_t)count});
  end_if(b, &matters, state, count);
  end_for(b, &first, state);
  take_in_order(b, nest, point, &known, whole, terms, state);

  point.at[strip.loop] = NO_VALUE;
  for (int i = 0; i < count; i++)
    write_strip(b, &nest->accesses.items[outputs[i].access], &point, scalar, state[i]);
  map_free(&known);
  free(state);
}

void emit_search(builder_t *b, const nest_t *nest) { for_each_output(b, nest, search_row); }
