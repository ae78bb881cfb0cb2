#include "ref/tune/tune.h"

#include "lower/lower.h"

/* Up to this stride, it is quicker to load all elements and drop some. */
enum { MOST_THINNED_STRIDE = 4 };

strip_t strip_until(builder_t *b, int loop, int count, MlirValue first, MlirValue end) {
  if (count == 1) return (strip_t){loop, 1, NO_VALUE};
  return (strip_t){loop, count, ix_min(b, ix_sub(b, end, first), ix(b, count))};
}

static bool is_whole(strip_t strip) {
  return !strip.active.ptr || ir_is_constant(strip.active, strip.count);
}

static MlirValue build_lane_numbers(builder_t *b, int count) {
  return build_value(b, "vector.step", NO_VALUES, vector_type(count, index_type(b)), NO_ATTRS);
}

MlirValue ref_build_lane_mask(builder_t *b, strip_t strip) {
  MlirType i32 = int_type(b, 32);
  MlirValue numbers =
      build_resize(b, build_lane_numbers(b, strip.count), vector_type(strip.count, i32));
  return ix_less(b, numbers, build_splat(b, build_resize(b, strip.active, i32), strip.count));
}

static void mark_if_narrow(const builder_t *b, MlirOperation access, MlirValue memory) {
  MlirType element = element_type(type_of(memory));
  if (ir_bit_width(element) == 1 || mlirTypeIsABF16(element))
    op_set_attr(access, AS_INTEGERS_ATTR, unit_attr(b));
}

MlirValue strip_load(builder_t *b, MlirValue memory, MlirValue index, strip_t strip) {
  if (strip.count == 1) return build_load(b, memory, VALUES(index));
  MlirType type = vector_type(strip.count, element_type(type_of(memory)));
  MlirValue value =
      is_whole(strip)
          ? build_vector_load(b, memory, index, strip.count, 0)
          : build_value(b, "vector.maskedload",
                        VALUES(memory, index, ref_build_lane_mask(b, strip), build_zero(b, type)),
                        type, NO_ATTRS);
  mark_if_narrow(b, defining_op(value), memory);
  return value;
}

void strip_store(builder_t *b, MlirValue value, MlirValue memory, MlirValue index, strip_t strip) {
  if (strip.count == 1) {
    build_store(b, value, memory, VALUES(index));
    return;
  }
  MlirOperation store = is_whole(strip)
                            ? build_vector_store(b, value, memory, index, 0)
                            : build_op(b, "vector.maskedstore",
                                       VALUES(memory, index, ref_build_lane_mask(b, strip), value),
                                       NO_TYPES, NO_ATTRS);
  mark_if_narrow(b, store, memory);
}

void ref_build_prefetch(builder_t *b, MlirValue memory, MlirValue index) {
  enum { SECOND_LEVEL = 2 };
  build_op(b, "memref.prefetch", VALUES(memory, index), NO_TYPES,
           ATTRS({"isWrite", mlirBoolAttrGet(b->context, false)},
                 {"localityHint", int_attr(b, 32, SECOND_LEVEL)},
                 {"isDataCache", mlirBoolAttrGet(b->context, true)}));
}

MlirValue ref_pick_lanes(builder_t *b, MlirValue x, MlirValue y, const int64_t *lanes, int count) {
  MlirType element = element_type(type_of(x)), moved = element;
  if (mlirTypeIsABF16(element)) moved = int_type(b, 16); /* or LLVM moves them one by one */
  MlirType whole = ir_with_element_type(type_of(x), moved);
  MlirValue picked = build_value(
      b, "vector.shuffle",
      VALUES(build_cast(b, "arith.bitcast", x, whole), build_cast(b, "arith.bitcast", y, whole)),
      vector_type(count, moved), ATTRS({"mask", mlirDenseI64ArrayGet(b->context, count, lanes)}));
  return build_cast(b, "arith.bitcast", picked, vector_type(count, element));
}

/* An idle lane has the element of the last active one. */
static MlirValue lane_index(builder_t *b, const access_t *access, MlirValue first, strip_t strip,
                            int lane) {
  MlirValue steps = ix(b, lane);
  if (lane && !is_whole(strip)) steps = ix_min(b, steps, ix_plus(b, strip.active, -1));
  return ix_add(b, first, ix_mul(b, steps, access->strides[strip.loop]));
}

bool ref_reads_lane_by_lane(const access_t *access, int loop) {
  int64_t stride = -1;
  constant_int(access->strides[loop], &stride);
  if (!access->memref.ptr || stride == 0) return false;
  return stride < 0 || stride > MOST_THINNED_STRIDE;
}

static MlirValue load_thinned(builder_t *b, MlirValue memory, MlirValue first, strip_t strip,
                              int64_t stride) {
  MlirValue active = strip.active.ptr ? strip.active : ix(b, strip.count);
  strip_t span = {.count = (int)power_of_two_above(strip.count * stride),
                  .active = ix_plus(b, ix_times(b, active, stride), 1 - stride)};
  MlirValue all = strip_load(b, memory, first, span);
  int64_t lanes[MOST_LANES];
  for (int lane = 0; lane < strip.count; lane++) lanes[lane] = lane * stride;
  return ref_pick_lanes(b, all, all, lanes, strip.count);
}

MlirValue strip_read(builder_t *b, const access_t *access, const point_t *point, strip_t strip) {
  MlirValue first = access_index(b, access, point), stride = access->strides[strip.loop];
  if (strip.count == 1 || !access_moves(access, strip.loop)) return access_load(b, access, first);
  if (!access->memref.ptr) {
    MlirValue steps = build_lane_numbers(b, strip.count);
    if (!ir_is_constant(stride, 1)) steps = ix_mul(b, steps, build_splat(b, stride, strip.count));
    return ix_add(b, steps, build_splat(b, first, strip.count));
  }
  int64_t known = 0;
  if (!ref_reads_lane_by_lane(access, strip.loop) && constant_int(stride, &known))
    return known == 1 ? strip_load(b, access->flat, first, strip)
                      : load_thinned(b, access->flat, first, strip, known);
  MlirValue scalars[MOST_LANES];
  for (int lane = 0; lane < strip.count; lane++)
    scalars[lane] = access_load(b, access, lane_index(b, access, first, strip, lane));
  return build_vector(b, scalars, strip.count);
}

void strip_write(builder_t *b, const access_t *access, const point_t *point, strip_t strip,
                 MlirValue value) {
  MlirValue first = access_index(b, access, point);
  value = ref_in_all_lanes(b, value, strip.count);
  if (strip.count == 1 || access_is_contiguous(access, strip.loop)) {
    strip_store(b, value, access->flat, first, strip);
    return;
  }
  /* Backwards, so that the last active lane overwrites what the idle ones store. */
  for (int lane = strip.count - 1; lane >= 0; lane--)
    build_store(b, build_lane(b, value, lane), access->flat,
                VALUES(lane_index(b, access, first, strip, lane)));
}

/* In each group of lanes, takes one half of x's and y's in turn. */
static MlirValue interleave(builder_t *b, MlirValue x, MlirValue y, int count, int group,
                            int half) {
  int64_t lanes[MOST_SQUARE_LANES];
  for (int i = 0; i < count; i++)
    lanes[i] = i / group * group + half * group / 2 + i % group / 2 + i % 2 * count;
  return ref_pick_lanes(b, x, y, lanes, count);
}

/* Takes the even or the odd groups of x, and then of y. */
static MlirValue deal_groups(builder_t *b, MlirValue x, MlirValue y, int count, int group,
                             int odd) {
  int64_t lanes[MOST_SQUARE_LANES];
  for (int i = 0; i < count; i++) lanes[i] = (i / group * 2 + odd) * group + i % group;
  return ref_pick_lanes(b, x, y, lanes, count);
}

/* x86 shuffles best within groups of 16 bytes, or whole groups. So the small squares that those
 * make are transposed first, and then change places. */
void ref_transpose_square(builder_t *b, MlirValue *vectors, int count) {
  int group = (int)min_i64(count, 16 / type_bytes(element_type(type_of(*vectors)))),
      groups = count / group;
  MlirValue before[MOST_SQUARE_LANES];
  for (int round = 1; round < count; round *= 2) {
    memcpy(before, vectors, (size_t)count * sizeof *vectors);
    for (int i = 0; i < count; i++) {
      int within = i % group, set = i / group;
      if (round < group) {
        int first = set * group + within / 2;
        vectors[i] =
            interleave(b, before[first], before[first + group / 2], count, group, within % 2);
      } else {
        int first = 2 * set % groups * group + within;
        vectors[i] =
            deal_groups(b, before[first], before[first + group], count, group, 2 * set >= groups);
      }
    }
  }
}

void ref_read_square(builder_t *b, const access_t *access, const point_t *point, strip_t strip,
                     MlirValue *out) {
  MlirValue first = access_index(b, access, point);
  for (int lane = 0; lane < strip.count; lane++)
    out[lane] = build_vector_load(b, access->flat, lane_index(b, access, first, strip, lane),
                                  strip.count, 0);
  ref_transpose_square(b, out, strip.count);
}

void ref_read_square_of_pairs(builder_t *b, const access_t *access, const point_t *point,
                              strip_t strip, MlirValue *out) {
  enum { HALF_BITS = 16 };
  MlirValue first = access_index(b, access, point), pairs[MOST_SQUARE_LANES];
  for (int lane = 0; lane < strip.count; lane++) {
    MlirValue row = strip_load(b, access->flat, lane_index(b, access, first, strip, lane),
                               (strip_t){.count = 2 * strip.count});
    pairs[lane] = build_cast(b, "vector.bitcast", row, vector_type(strip.count, int_type(b, 32)));
  }
  ref_transpose_square(b, pairs, strip.count);
  for (int step = 0; step < 2 * strip.count; step++) {
    MlirValue half = build_with_int(b, "arith.shrui", pairs[step / 2], step % 2 ? HALF_BITS : 0);
    half = build_resize(b, half, vector_type(strip.count, int_type(b, HALF_BITS)));
    out[step] = build_bitcast(b, half, vector_type(strip.count, access_type(b, access)));
  }
}
