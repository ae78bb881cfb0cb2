#include "codegen/sample.h"

/* A lane's value is kept under the address of what it is a value of, plus the lane. */
_Static_assert(sizeof(output_t) >= MAX_LANES && sizeof(access_t) >= MAX_LANES, "keys must differ");

static MlirValue recall(const sample_t *sample, const void *what, int lane) {
  return (MlirValue){
      map_get(&sample->known, (const char *)what + (sample->lanes.count > 1 ? lane : 0))};
}

void sample_set_load(sample_t *sample, const access_t *access, int lane, MlirValue value) {
  map_put(&sample->known, (const char *)access + lane, value.ptr);
}

void sample_set_output(sample_t *sample, const output_t *output, int lane, MlirValue value) {
  map_put(&sample->known, (const char *)output + lane, value.ptr);
}

static bool moves_whole(const builder_t *b, const access_t *access, lanes_t lanes) {
  return lanes.count > 1 && access_moves_whole(b, access, lanes.loop);
}

static int64_t lane_bytes(const builder_t *b, const access_t *access, lanes_t lanes) {
  return min_i64(lanes.count * type_bytes(access_type(b, access)), VECTOR_BYTES);
}

/* Of one element, or of all lanes at once. An aligned vector is wholly inside or outside. */
static MlirValue load_at(builder_t *b, const access_t *access, MlirValue index, lanes_t lanes) {
  MlirValue is_inside = build_bool(b, true), value = NO_VALUE;
  if (access->overhangs) is_inside = build_cmpi(b, "ult", index, build_dim(b, access->flat, 0));
  branch_t guard = ir_begin_if(b, is_inside);
  if (moves_whole(b, access, lanes))
    value = build_vector_load(b, access->flat, index, lanes.count, lane_bytes(b, access, lanes));
  else
    value = access_load(b, access, index);
  ir_end_if(b, &guard, &value, 1);
  return value;
}

static void load(builder_t *b, sample_t *sample, const access_t *access) {
  lanes_t lanes = sample->lanes;
  bool whole = moves_whole(b, access, lanes);
  int count = whole || !access_moves(access, lanes.loop) ? 1 : lanes.count;
  MlirValue first = access_index(b, access, &sample->point), loaded[MAX_LANES];
  branch_t guard = ir_begin_if(b, access->memref.ptr ? sample->valid : build_bool(b, true));
  for (int lane = 0; lane < count; lane++)
    loaded[lane] = load_at(b, access, access_lane(b, access, first, lanes, lane), lanes);
  ir_end_if(b, &guard, loaded, count);
  for (int lane = 0; lane < lanes.count; lane++)
    sample_set_load(sample, access, lane,
                    whole ? build_lane(b, loaded[0], lane) : loaded[lane % count]);
}

MlirValue sample_load(builder_t *b, sample_t *sample, const access_t *access, int lane) {
  if (sample->outer && recall(sample->outer, access, lane).ptr)
    return recall(sample->outer, access, lane);
  if (!recall(sample, access, lane).ptr) load(b, sample, access);
  return recall(sample, access, lane);
}

MlirValue sample_input(builder_t *b, sample_t *sample, const input_t *input, int lane) {
  if (input->uniform.ptr) return input->uniform;
  if (input->member < 0)
    return sample_load(b, sample, &sample->nest->accesses.items[input->access], lane);
  const member_t *source = &sample->nest->members.items[input->member];
  if (source->role != MEMBER_FULL && sample->outer) sample = sample->outer;
  if (source->role != MEMBER_REDUCTION) sample_evaluate(b, sample, source);
  return recall(sample, &source->outputs.items[input->output], lane);
}

/* `results` names values of the body, and receives them. Where the sample is invalid they are
 * `otherwise`, or if that is NULL, anything. */
static void run_body(builder_t *b, const sample_t *sample, const member_t *member, map_t *values,
                     MlirValue *results, const MlirValue *otherwise, int count) {
  branch_t guard = ir_begin_if(b, member->speculatable ? build_bool(b, true) : sample->valid);
  nest_evaluate_body(b, op_body(member->op), values);
  for (int i = 0; i < count; i++) results[i] = bound_value(values, results[i]);
  ir_end_if(b, &guard, results, count);
  for (int i = 0; otherwise && i < count; i++)
    results[i] = build_select(b, sample->valid, results[i], otherwise[i]);
  map_free(values);
}

static MlirValue *run_member(builder_t *b, sample_t *sample, const member_t *member, int lane,
                             const MlirValue *sums) {
  int count = (int)member->outputs.count;
  MlirValue *results = NEW_ARRAY(MlirValue, count);
  map_t values = {0};
  LIST_EACH (input, member->inputs)
    bind_value(&values, input->inner, sample_input(b, sample, input, lane));
  for (int i = 0; i < count; i++) {
    results[i] = member->outputs.items[i].yielded;
    if (sums) bind_value(&values, member->outputs.items[i].initial.inner, sums[i]);
  }
  run_body(b, sample, member, &values, results, sums, count);
  return results;
}

void sample_evaluate(builder_t *b, sample_t *sample, const member_t *member) {
  if (map_get(&sample->known, member)) return;
  map_put(&sample->known, member, member);
  for (int lane = 0; lane < sample->lanes.count; lane++) {
    MlirValue *results = run_member(b, sample, member, lane, NULL);
    for (size_t i = 0; i < member->outputs.count; i++)
      sample_set_output(sample, &member->outputs.items[i], lane, results[i]);
    free(results);
  }
}

void sample_accumulate(builder_t *b, sample_t *sample, const member_t *member, int lane,
                       MlirValue *sums) {
  MlirValue *results = run_member(b, sample, member, lane, sums);
  memcpy(sums, results, member->outputs.count * sizeof *sums);
  free(results);
}

MlirValue sample_side(builder_t *b, sample_t *sample, const contraction_t *contraction, int side,
                      int lane, MlirValue padding) {
  const member_t *anchor = nest_anchor(sample->nest);
  map_t values = {0};
  LIST_EACH (input, anchor->inputs)
    if (side_uses(contraction, side, input))
      bind_value(&values, input->inner, sample_input(b, sample, input, lane));
  MlirValue result = contraction->sides[side];
  run_body(b, sample, anchor, &values, &result, &padding, 1);
  return result;
}

void sample_evaluate_all(builder_t *b, sample_t *sample, bool outer) {
  LIST_EACH (member, sample->nest->members) {
    bool wanted = !member->speculatable && !member->outputs.count;
    LIST_EACH (output, member->outputs) wanted |= output->stored;
    if (wanted && member->role == (outer ? MEMBER_OUTER : MEMBER_FULL))
      sample_evaluate(b, sample, member);
  }
}

static void store(builder_t *b, const sample_t *sample, const output_t *output) {
  const access_t *access = &sample->nest->accesses.items[output->access];
  lanes_t lanes = sample->lanes;
  MlirValue first = access_index(b, access, &sample->point), values[MAX_LANES];
  for (int lane = 0; lane < lanes.count; lane++) values[lane] = recall(sample, output, lane);
  if (moves_whole(b, access, lanes))
    build_vector_store(b, build_vector(b, values, lanes.count), access->flat, first,
                       lane_bytes(b, access, lanes));
  else
    for (int lane = 0; lane < lanes.count; lane++)
      build_store(b, values[lane], access->flat,
                  VALUES(access_lane(b, access, first, lanes, lane)));
}

void sample_store_all(builder_t *b, sample_t *sample, bool outer, MlirValue condition) {
  sample_evaluate_all(b, sample, outer);
  branch_t guard = ir_begin_if(b, build_and(b, sample->valid, condition));
  LIST_EACH (member, sample->nest->members)
    LIST_EACH (output, member->outputs)
      if (output->stored && (member->role != MEMBER_FULL) == outer) store(b, sample, output);
  ir_end_if(b, &guard, NULL, 0);
}

void run_point_in_order(builder_t *b, const nest_t *nest, MlirValue position) {
  sample_t outer = {.nest = nest, .lanes = {0, 1}, .valid = build_bool(b, true)};
  nest_locate(b, nest, parallel_loops(nest), position, &outer.point);
  const member_t *member = nest_anchor(nest);
  if (nest_reduces(nest)) {
    int count = (int)member->outputs.count;
    MlirValue *sums = NEW_ARRAY(MlirValue, count);
    for (int i = 0; i < count; i++)
      sums[i] = sample_input(b, &outer, &member->outputs.items[i].initial, 0);
    loop_t term =
        ir_begin_for(b, ix(b, 0), nest_size(b, nest, reduction_loops(nest)), ix(b, 1), sums, count);
    sample_t inner = {
        .nest = nest, .point = outer.point, .lanes = outer.lanes, .valid = outer.valid};
    nest_locate(b, nest, reduction_loops(nest), term.index, &inner.point);
    sample_accumulate(b, &inner, member, 0, sums);
    ir_end_for(b, &term, sums);
    for (int i = 0; i < count; i++)
      sample_set_output(&outer, &member->outputs.items[i], 0, sums[i]);
    sample_free(&inner);
    free(sums);
  }
  sample_store_all(b, &outer, nest_reduces(nest), outer.valid);
  sample_free(&outer);
}

lanes_t codegen_widest_lanes(const builder_t *b, const nest_t *nest, int loop) {
  int64_t widest = 1;
  bool any = false;
  LIST_EACH (access, nest->accesses) {
    any |= access_moves_whole(b, access, loop);
    if (access_is_contiguous(access, loop) && nest_touches(nest, access))
      widest = max_i64(widest, type_bytes(access_type(b, access)));
  }
  LIST_EACH (member, nest->members)
    any &= member->speculatable || !ir_contains_dialect(member->op, "scf");
  return (lanes_t){loop, any ? (int)max_i64(VECTOR_BYTES / widest, 1) : 1};
}

/* The core aligns every buffer that it allocates, and each dense argument. */
static bool is_known_aligned(MlirValue memref) {
  for (; op_is_view(defining_op(memref)); memref = op_operand(defining_op(memref), 0))
    if (op_is(defining_op(memref), "memref.view")) return false;
  if (mlirValueIsAOpResult(memref))
    return op_is_any(defining_op(memref), "memref.alloc memref.alloca memref.get_global");
  return op_has_attr(mlirBlockGetParentOperation(ir_defining_block(memref)),
                     DISTINCT_ARGUMENTS_ATTR) &&
         (!mlirTypeIsAMemRef(type_of(memref)) || ir_has_identity_layout(type_of(memref)));
}

MlirValue codegen_base_is_aligned(builder_t *b, const access_t *access, int64_t bytes) {
  if (is_known_aligned(access->memref)) return build_bool(b, true);
  return ix_divisible(b, build_base_address(b, access->flat), bytes);
}

MlirValue lanes_are_aligned(builder_t *b, const nest_t *nest, lanes_t lanes) {
  MlirValue aligned = build_bool(b, lanes.count > 1);
  LIST_EACH (access, nest->accesses) {
    if (!moves_whole(b, access, lanes) || !nest_touches(nest, access)) continue;
    aligned = build_and(b, aligned, ix_divisible(b, access->offset, lanes.count));
    if (access->overhangs)
      aligned = build_and(b, aligned, ix_divisible(b, build_dim(b, access->flat, 0), lanes.count));
    for (int loop = 0; loop < nest->rank; loop++)
      if (loop != lanes.loop)
        aligned = build_and(b, aligned, ix_divisible(b, access->strides[loop], lanes.count));
    aligned =
        build_and(b, aligned, codegen_base_is_aligned(b, access, lane_bytes(b, access, lanes)));
  }
  return aligned;
}

MlirValue lanes_fit(builder_t *b, const nest_t *nest, lanes_t lanes) {
  return build_and(b, lanes_are_aligned(b, nest, lanes),
                   ix_divisible(b, nest->extents[lanes.loop], lanes.count));
}

lanes_t codegen_static_lanes(builder_t *b, const nest_t *nest, int loop, int64_t most) {
  lanes_t lanes = codegen_widest_lanes(b, nest, loop);
  lanes.count = (int)min_i64(lanes.count, most);
  return ir_is_constant(lanes_fit(b, nest, lanes), 1) ? lanes : (lanes_t){loop, 1};
}

void codegen_emit_variants(builder_t *b, MlirValue condition,
                           void (*emit)(builder_t *, const void *, bool wide), const void *plan) {
  int64_t known = 0;
  if (constant_int(condition, &known)) {
    emit(b, plan, known);
    return;
  }
  branch_t branch = ir_begin_if(b, condition);
  emit(b, plan, true);
  ir_begin_else(b, &branch, NO_VALUES);
  emit(b, plan, false);
  ir_end_if(b, &branch, NULL, 0);
}
