/* Steps in the vector dialect. */
#include "command/front/fuzz/generator.h"

static term_t vector_like(const term_t *x, list_t shape) {
  return shaped(VECTOR, x->element, shape);
}

/* Of rank 0 it is a scalar. */
static term_t part_like(const term_t *x, list_t shape) {
  return shaped(shape.count ? VECTOR : SCALAR, x->element, shape);
}

static list_t tail_of(list_t list, int first) {
  list_t tail = {0};
  for (int i = first; i < list.count; i++) list_append(&tail, list.at[i]);
  return tail;
}

static const char *draw_kind(generator_t *g, const term_t *x) {
  if (is_float(x->element))
    return DRAW_WORD(g, "add", "add", "mul", "minimumf", "maximumf", "minnumf", "maxnumf");
  return DRAW_WORD(g, "add", "add", "mul", "and", "or", "xor", "minsi", "maxsi", "minui", "maxui");
}

static void emit_indices(generator_t *g, term_t *const *indices, int count) {
  for (int i = 0; i < count; i++) fuzz_emit(g, i ? ", $v" : "$v", indices[i]);
}

static term_t *draw_mask(generator_t *g, list_t shape) {
  term_t like = shaped(VECTOR, I1, shape);
  term_t *bounds[MOST_RANK];
  list_t constant = {0};
  bool is_empty = chance(g, 8);
  for (int d = 0; d < shape.count; d++)
    list_append(&constant, is_empty ? 0 : draw(g, 1, shape.at[d]));
  if (chance(g, 3)) return fuzz_define(g, like, "vector.constant_mask [$l] : $r", constant);
  if (chance(g, 3)) return operand_like(g, like);
  for (int d = 0; d < shape.count; d++)
    bounds[d] = fuzz_some_index(g, draw(g, -1, shape.at[d] + 2));
  term_t *mask = fuzz_begin_op(g, like);
  fuzz_emit(g, "vector.create_mask ");
  emit_indices(g, bounds, shape.count);
  fuzz_emit(g, " : $r\n");
  return mask;
}

/* An op that may stand in a vector.mask. */
static void begin_masked(generator_t *g, term_t like, term_t *mask) {
  fuzz_begin_op(g, like);
  if (mask) fuzz_emit(g, "vector.mask $v { ", mask);
}

static void end_masked(generator_t *g, term_t *mask) {
  fuzz_emit(g, mask ? " } : $t -> $r\n" : "\n", mask);
}

static term_t *maybe_mask(generator_t *g, list_t shape) {
  return chance(g, 2) ? draw_mask(g, shape) : NULL;
}

/* ---- Rearranging ---- */

static void broadcast(generator_t *g, term_t *x) {
  list_t shape = draw_shape(g, x->shape.count < 4 ? draw(g, 0, 1) : 0);
  for (int d = 0; d < x->shape.count; d++)
    list_append(&shape, x->shape.at[d] == 1 ? draw(g, 1, 3) : x->shape.at[d]);
  if (list_product(shape) > MOST_LANES) return;
  if (chance(g, 6)) x = operand_like(g, scalar_of(x->element));
  fuzz_define(g, vector_like(x, shape), "vector.broadcast $v : $t to $r", x, x);
}

static void shape_cast(generator_t *g, term_t *x) {
  list_t shape = {0};
  int rest = list_product(x->shape);
  for (int left = draw(g, 0, 3); left; left--) {
    int size = draw(g, 1, 6);
    while (rest % size) size--;
    list_append(&shape, size);
    rest /= size;
  }
  list_append(&shape, rest);
  fuzz_define(g, vector_like(x, shape), "vector.shape_cast $v : $t to $r", x, x);
}

static void transpose(generator_t *g, term_t *x) {
  list_t order = draw_permutation(g, x->shape.count), shape = {0};
  for (int d = 0; d < order.count; d++) list_append(&shape, x->shape.at[order.at[d]]);
  fuzz_define(g, vector_like(x, shape), "vector.transpose $v, [$l] : $t to $r", x, order, x);
}

static void extract_or_insert(generator_t *g, term_t *x) {
  int depth = draw(g, 1, x->shape.count);
  term_t like = part_like(x, tail_of(x->shape, depth));
  list_t position = {0};
  while (position.count < depth)
    list_append(&position, draw(g, 0, x->shape.at[position.count] - 1));
  if (x->shape.count == 1 && chance(g, 2))
    fuzz_define(g, like, "vector.extract $v[$v] : $r from $t", x,
                fuzz_some_index(g, position.at[0]), x);
  else if (chance(g, 2))
    fuzz_define(g, like, "vector.extract $v[$l] : $r from $t", x, position, x);
  else
    fuzz_define(g, *x, "vector.insert $v, $v[$l] : $t into $r", operand_like(g, like), x, position,
                &like);
}

static void strided_slice(generator_t *g, term_t *x) {
  list_t offsets = {0}, sizes = {0}, ones = {0};
  for (int d = 0; d < x->shape.count; d++) {
    list_append(&offsets, chance(g, 2) ? 0 : draw(g, 0, x->shape.at[d] - 1));
    list_append(&sizes, draw(g, 1, x->shape.at[d] - offsets.at[d]));
    list_append(&ones, 1);
  }
  if (chance(g, 2)) {
    fuzz_define(
        g, vector_like(x, sizes),
        "vector.extract_strided_slice $v {offsets = [$l], sizes = [$l], strides = [$l]} : $t to $r",
        x, offsets, sizes, ones, x);
    return;
  }
  int first = draw(g, 0, sizes.count - 1);
  term_t *part = operand_like(g, vector_like(x, tail_of(sizes, first)));
  fuzz_define(g, *x,
              "vector.insert_strided_slice $v, $v {offsets = [$l], strides = [$l]} : $t into $r",
              part, x, offsets, tail_of(ones, first), part);
}

static void shuffle(generator_t *g, term_t *x) {
  term_t *y = operand_like(g, *x);
  list_t shape = x->shape, rows = {0};
  if (chance(g, 3) && list_product(shape) <= MOST_LANES / 2) {
    shape.at[shape.count - 1] *= 2;
    fuzz_define(g, vector_like(x, shape), "vector.interleave $v, $v : $t -> $r", x, y, x);
    return;
  }
  shape.at[0] = draw(g, 1, 4);
  while (rows.count < shape.at[0]) list_append(&rows, draw(g, 0, 2 * x->shape.at[0] - 1));
  fuzz_define(g, vector_like(x, shape), "vector.shuffle $v, $v [$l] : $t, $t", x, y, rows, x, x);
}

static void bitcast(generator_t *g, term_t *x) {
  element_t to = DRAW_FROM(g, element_t, I8, I16, I32, I64);
  list_t shape = x->shape;
  int bits = shape.at[shape.count - 1] * element_bits(x->element);
  if (is_float(x->element) || x->element == INDEX || bits % element_bits(to)) return;
  shape.at[shape.count - 1] = bits / element_bits(to);
  if (list_product(shape) <= MOST_LANES)
    fuzz_define(g, shaped(VECTOR, to, shape), "vector.bitcast $v : $t to $r", x, x);
}

/* ---- Reducing ---- */

static void reduce(generator_t *g, term_t *x) {
  list_t reduced = {0}, kept = {0};
  for (int d = 0, surely = draw(g, 0, x->shape.count - 1); d < x->shape.count; d++)
    if (d == surely || chance(g, 3))
      list_append(&reduced, d);
    else
      list_append(&kept, x->shape.at[d]);
  term_t *start = operand_like(g, part_like(x, kept));
  term_t *mask = maybe_mask(g, x->shape);
  begin_masked(g, *start, mask);
  if (x->shape.count > 1 || chance(g, 3))
    fuzz_emit(g, "vector.multi_reduction <$s>, $v, $v [$l] : $t to $r", draw_kind(g, x), x, start,
              reduced, x);
  else if (chance(g, 2))
    fuzz_emit(g, "vector.reduction <$s>, $v, $v : $t into $r", draw_kind(g, x), x, start, x);
  else
    fuzz_emit(g, "vector.reduction <$s>, $v : $t into $r", draw_kind(g, x), x, x);
  end_masked(g, mask);
}

static void scan(generator_t *g, term_t *x) {
  int axis = draw(g, 0, x->shape.count - 1);
  list_t rest = {0};
  for (int d = 0; d < x->shape.count; d++)
    if (d != axis) list_append(&rest, x->shape.at[d]);
  if (x->element == INDEX) return;
  term_t *start = operand_like(g, vector_like(x, rest));
  int id = g->term_count;
  fuzz_emit(
      g,
      "  %scan$d:2 = vector.scan <$s>, $v, $v {inclusive = $s, reduction_dim = $d : i64} : $t, "
      "$t\n",
      id, draw_kind(g, x), x, start, DRAW_WORD(g, "true", "false"), axis, x, start);
  fuzz_define(g, *x, "vector.shape_cast %scan$d#0 : $r to $r", id);
}

static void contract(generator_t *g, term_t *x) {
  if (x->shape.count != 2 || x->element == INDEX) return;
  bool turns_left = chance(g, 3);
  bool turns_right = chance(g, 2);
  int rows = x->shape.at[turns_left], depth = x->shape.at[!turns_left], columns = draw(g, 1, 4);
  element_t wide = x->element;
  if (chance(g, 3) && element_bits(wide) < 32) wide = is_float(wide) ? F32 : I32;
  term_t *y = operand_like(
      g, vector_like(x, turns_right ? LIST_OF(columns, depth) : LIST_OF(depth, columns)));
  term_t *start = operand_like(g, shaped(VECTOR, wide, LIST_OF(rows, columns)));
  term_t *mask = maybe_mask(g, LIST_OF(rows, columns, depth));
  begin_masked(g, *start, mask);
  fuzz_emit(
      g,
      "vector.contract {indexing_maps = [affine_map<(i, j, k) -> ($s)>, affine_map<(i, j, k) -> "
      "($s)>, "
      "affine_map<(i, j, k) -> (i, j)>], iterator_types = [\"parallel\", \"parallel\", "
      "\"reduction\"], "
      "kind = #vector.kind<$s>} $v, $v, $v : $t, $t into $r",
      turns_left ? "k, i" : "i, k", turns_right ? "j, k" : "k, j", draw_kind(g, x), x, y, start, x,
      y);
  end_masked(g, mask);
}

static void outer_product(generator_t *g, term_t *x) {
  if (x->shape.count != 1 || x->shape.at[0] > MOST_LANES / 6) return;
  term_t *y = operand_like(g, vector_like(x, draw_shape(g, 1)));
  term_t *start = operand_like(g, vector_like(x, LIST_OF(x->shape.at[0], y->shape.at[0])));
  term_t *mask = maybe_mask(g, start->shape);
  begin_masked(g, *start, mask);
  fuzz_emit(g, "vector.outerproduct $v, $v, $v {kind = #vector.kind<$s>} : $t, $t", x, y, start,
            draw_kind(g, x), x, y);
  end_masked(g, mask);
}

/* ---- Through a tensor ---- */

typedef struct {
  term_t *indices[MOST_RANK], *mask;
  list_t order; /* the tensor's dimension for each of the vector's */
  bool masks_outside, is_inside[MOST_RANK];
} transfer_t;

static transfer_t draw_transfer(generator_t *g, const term_t *tensor, list_t shape, list_t order) {
  transfer_t transfer = {.order = order, .masks_outside = chance(g, 2)};
  list_t mask_shape = {0};
  for (int d = 0; d < tensor->shape.count; d++) {
    int start = chance(g, 2) ? 0 : draw(g, 0, tensor->shape.at[d] - 1);
    transfer.indices[d] = fuzz_some_index(g, start);
    for (int v = 0; v < order.count; v++) {
      if (order.at[v] != d) continue;
      transfer.is_inside[v] = start + shape.at[v] <= tensor->shape.at[d] && !chance(g, 4);
      list_append(&mask_shape, shape.at[v]);
    }
  }
  transfer.mask = maybe_mask(g, mask_shape);
  return transfer;
}

static void emit_transfer_end(generator_t *g, const transfer_t *transfer, int rank) {
  if (transfer->mask && !transfer->masks_outside) fuzz_emit(g, ", $v", transfer->mask);
  for (int v = 0; v < transfer->order.count; v++)
    fuzz_emit(g, "$s$s", v ? ", " : " {in_bounds = [", transfer->is_inside[v] ? "true" : "false");
  for (int d = 0; d < rank; d++)
    fuzz_emit(g, "$sd$d", d ? ", " : "], permutation_map = affine_map<(", d);
  for (int v = 0; v < transfer->order.count; v++)
    fuzz_emit(g, "$sd$d", v ? ", " : ") -> (", transfer->order.at[v]);
  fuzz_emit(g, ")>}");
}

static void write_and_read(generator_t *g, term_t *x) {
  int rank = x->shape.count + (x->shape.count < 3 && chance(g, 3));
  list_t order = tail_of(chance(g, 2) ? draw_permutation(g, rank) : (list_t){rank, {0, 1, 2, 3, 4}},
                         rank - x->shape.count);
  list_t sizes = draw_shape(g, rank);
  for (int v = 0; v < order.count; v++)
    if (!chance(g, 3)) sizes.at[order.at[v]] = x->shape.at[v] + (chance(g, 3) ? 2 : 0);
  term_t *tensor = operand_like(g, shaped(TENSOR, x->element, sizes));
  transfer_t transfer = draw_transfer(g, tensor, x->shape, order);
  term_t *outer = transfer.masks_outside ? transfer.mask : NULL;
  begin_masked(g, *tensor, outer);
  fuzz_emit(g, "vector.transfer_write $v, $v[", x, tensor);
  emit_indices(g, transfer.indices, rank);
  fuzz_emit(g, "]");
  emit_transfer_end(g, &transfer, rank);
  fuzz_emit(g, " : $t, $r", x);
  end_masked(g, outer);
  tensor = &g->terms[g->term_count - 1];
  if (chance(g, 4)) return;

  if (chance(g, 2)) transfer = draw_transfer(g, tensor, x->shape, order);
  term_t *padding = operand_like(g, scalar_of(x->element));
  outer = transfer.masks_outside ? transfer.mask : NULL;
  begin_masked(g, *x, outer);
  fuzz_emit(g, "vector.transfer_read $v[", tensor);
  emit_indices(g, transfer.indices, rank);
  fuzz_emit(g, "], $v", padding);
  emit_transfer_end(g, &transfer, rank);
  fuzz_emit(g, " : $t, $r", tensor);
  end_masked(g, outer);
}

static void gather(generator_t *g, term_t *x) {
  enum { COLUMNS = 4 };
  term_t *table = operand_like(g, shaped(TENSOR, x->element, LIST_OF(2, COLUMNS)));
  term_t like = retyped(x, I32);
  term_t *any = operand_like(g, like);
  term_t *offsets =
      fuzz_define(g, like, "arith.andi $v, $v : $r", any, fuzz_whole_number(g, like, COLUMNS - 1));
  term_t *mask = draw_mask(g, x->shape);
  term_t *row = fuzz_some_index(g, draw(g, 0, 1));
  fuzz_define(g, *x, "vector.gather $v[$v, %c0] [$v], $v, $v : $t, $t, $t, $r into $r", table, row,
              offsets, mask, x, table, offsets, mask);
}

void step_on_vectors(generator_t *g, term_t *x) {
  typedef void (*step_t)(generator_t *, term_t *);
  DRAW_FROM(g, step_t, step_on_numbers, step_on_numbers, broadcast, broadcast, shape_cast,
            shape_cast, transpose, extract_or_insert, extract_or_insert, strided_slice, shuffle,
            bitcast, reduce, reduce, scan, contract, contract, outer_product, write_and_read,
            write_and_read, gather)(g, x);
}
