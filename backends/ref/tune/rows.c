/* Ordered reductions of rows that are too few, or too long, to give each a lane. The terms are read
 * in vectors, a strip at a time, and still count in their order.
 *
 * In a search, such as an argmax, most terms change nothing. So the body is tried on the whole
 * strip, each lane with the state so far. If no lane's state changes, neither would it for those
 * terms one after another, and they are skipped. In a sum, all that does not depend on the state is
 * computed for the whole strip, and only the rest lane by lane. Both ways are right for any body;
 * which one gets which is a matter of speed. */
#include "ref/tune/tune.h"

#include "jit/jit.h"
#include "lower/lower.h"

enum { LONG_ROW = 4096, FEW_ROWS = 4 }; /* otherwise rows in lanes are as quick */

typedef struct {
  const nest_t *nest;
  point_t point;
  strip_t strip;
  map_t known; /* what is the same for all terms */
  int count;   /* of outputs, and so of values in the state */
} row_t;

static bool is_search(const nest_t *nest) {
  LIST_EACH (output, nest_anchor(nest)->outputs)
    if (!op_is_any(defining_op(output->yielded),
                   "arith.select arith.maximumf arith.minimumf arith.maxnumf arith.minnumf "
                   "arith.maxsi arith.minsi arith.maxui arith.minui"))
      return false;
  return true;
}

/* Cheaper terms are ready before the sum so far is. */
static bool has_costly_terms(const nest_t *nest) {
  FOR_EACH_OP (op, op_body(nest_anchor(nest)->op))
    if (math_has_function(op) || op_is_any(op, "arith.divf math.sqrt math.rsqrt")) return true;
  return false;
}

bool ref_suits_whole_rows(builder_t *b, const nest_t *nest) {
  if (!ref_has_rows_of_terms(nest) || nest->rank != nest->parallel_rank + 1) return false;
  bool are_few =
      ir_is_constant(ix_less(b, nest_size(b, nest, parallel_loops(nest)), ix(b, FEW_ROWS)), 1);
  if (!is_search(nest)) return are_few && has_costly_terms(nest);
  return are_few || ir_is_constant(ix_less(b, ix(b, LONG_ROW), nest->extents[nest->rank - 1]), 1);
}

static void take_one_by_one(builder_t *b, const row_t *row, MlirValue from, MlirValue to,
                            MlirValue *state) {
  loop_t term = ir_begin_for(b, from, to, ix(b, 1), state, row->count);
  ir_keep_loop_as_is(term.op);
  point_t point = row->point;
  point.at[row->strip.loop] = term.index;
  ref_apply_body(b, row->nest, &point, (strip_t){.count = 1}, &row->known, state);
  ir_end_for(b, &term, state);
}

/* ---- A search ---- */

static MlirValue differ_in_bits(builder_t *b, MlirValue x, MlirValue y) {
  MlirType element = element_type(type_of(x));
  if (!mlirTypeIsAFloat(element)) return build_cmpi(b, "ne", x, y);
  MlirType bits = ir_with_element_type(type_of(x), int_type(b, ir_bit_width(element)));
  return build_cmpi(b, "ne", build_bitcast(b, x, bits), build_bitcast(b, y, bits));
}

static void search_strip(builder_t *b, const row_t *row, MlirValue *state) {
  size_t bytes = (size_t)row->count * sizeof *state;
  int lanes = row->strip.count;
  MlirValue *next = memcpy(NEW_ARRAY(MlirValue, row->count), state, bytes);
  ref_apply_body(b, row->nest, &row->point, row->strip, &row->known, next);
  MlirValue changes = build_zero(b, vector_type(lanes, int_type(b, 1)));
  for (int i = 0; i < row->count; i++)
    changes = build_or(b, changes, differ_in_bits(b, next[i], build_splat(b, state[i], lanes)));

  branch_t matters = ir_begin_if(b, build_any(b, changes));
  MlirValue first = row->point.at[row->strip.loop];
  memcpy(next, state, bytes);
  take_one_by_one(b, row, first, ix_plus(b, first, lanes), next);
  ir_begin_else(b, &matters, (values_t){next, (size_t)row->count});
  ir_end_if(b, &matters, state, row->count);
  free(next);
}

/* ---- A sum ---- */

static void sum_strip(builder_t *b, const row_t *row, MlirValue *state) {
  map_t values = map_copy(&row->known);
  ref_hoist_invariants(b, row->nest, &row->point, row->strip, 0, &values);
  loop_t lane = ir_begin_for(b, ix(b, 0), ix(b, row->strip.count), ix(b, 1), state, row->count);
  ref_keep_one_lane(b, op_body(nest_anchor(row->nest)->op), lane.index, &values);
  ref_apply_body(b, row->nest, &row->point, (strip_t){.count = 1}, &values, state);
  ir_end_for(b, &lane, state);
  map_free(&values);
}

/* ---- Either ---- */

static void reduce_row(builder_t *b, const nest_t *nest, point_t point) {
  const strip_t scalar = {.count = 1};
  const output_t *outputs = nest_anchor(nest)->outputs.items;
  int lanes = jit_vector_bytes() / (int)sizeof(float) * (is_search(nest) ? 2 : 1);
  row_t row = {.nest = nest,
               .point = point,
               .strip = {.loop = nest->rank - 1, .count = lanes},
               .count = (int)nest_anchor(nest)->outputs.count};
  MlirValue *state = NEW_ARRAY(MlirValue, row.count);
  for (int i = 0; i < row.count; i++)
    state[i] = ref_read_input(b, nest, &outputs[i].initial, &point, scalar);
  ref_hoist_invariants(b, nest, &point, scalar, reduction_loops(nest), &row.known);

  MlirValue terms = nest->extents[row.strip.loop];
  MlirValue whole = ix_sub(b, terms, ix_rem(b, terms, ix(b, lanes)));
  loop_t first = ir_begin_for(b, ix(b, 0), whole, ix(b, lanes), state, row.count);
  row.point.at[row.strip.loop] = first.index;
  if (is_search(nest))
    search_strip(b, &row, state);
  else
    sum_strip(b, &row, state);
  ir_end_for(b, &first, state);
  take_one_by_one(b, &row, whole, terms, state);

  for (int i = 0; i < row.count; i++)
    strip_write(b, &nest->accesses.items[outputs[i].access], &point, scalar, state[i]);
  map_free(&row.known);
  free(state);
}

void ref_emit_whole_rows(builder_t *b, const nest_t *nest) {
  ref_for_each_output(b, nest, reduce_row);
}
