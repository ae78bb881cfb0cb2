/* Steps that slice and reshape tensors, whose types often do not tell their sizes. */
#include "command/front/fuzz/generator.h"

/* A list whose items are literals, or values where `values` has one. */
typedef struct {
  list_t numbers;
  term_t *values[2 * MOST_RANK];
} mixed_t;

static void mixed_append(generator_t *g, mixed_t *list, int number, bool is_value) {
  list->values[list->numbers.count] = is_value ? fuzz_some_index(g, number) : NULL;
  list_append(&list->numbers, number);
}

static void emit_mixed(generator_t *g, const mixed_t *list) {
  fuzz_emit(g, "[");
  for (int i = 0; i < list->numbers.count; i++) {
    if (i) fuzz_emit(g, ", ");
    if (list->values[i])
      fuzz_emit(g, "$v", list->values[i]);
    else
      fuzz_emit(g, "$d", list->numbers.at[i]);
  }
  fuzz_emit(g, "] ");
}

static bool is_dynamic(const term_t *x, int d) { return x->dynamic >> d & 1; }

static void add_dimension(term_t *like, int size, bool hidden) {
  like->dynamic |= (unsigned)hidden << like->shape.count;
  list_append(&like->shape, size);
}

static term_t of_rank_zero(const term_t *x) { return shaped(TENSOR, x->element, (list_t){0}); }

static term_t *empty_like(generator_t *g, term_t like) {
  term_t *sizes[MOST_RANK];
  int count = 0;
  for (int d = 0; d < like.shape.count; d++)
    if (is_dynamic(&like, d)) sizes[count++] = fuzz_some_index(g, like.shape.at[d]);
  term_t *empty = fuzz_begin_op(g, like);
  empty->is_empty = true;
  fuzz_emit(g, "tensor.empty(");
  for (int i = 0; i < count; i++) fuzz_emit(g, i ? ", $v" : "$v", sizes[i]);
  fuzz_emit(g, ") : $r\n");
  return empty;
}

/* ---- Slices ---- */

static void slice(generator_t *g, term_t *x) {
  mixed_t offsets = {0}, sizes = {0}, strides = {0};
  term_t like = of_rank_zero(x);
  for (int d = 0; d < x->shape.count; d++) {
    int offset = chance(g, 2) ? 0 : draw(g, 0, x->shape.at[d] - 1);
    int stride = chance(g, 4) ? 2 : 1;
    int room = (x->shape.at[d] - offset + stride - 1) / stride;
    int size = chance(g, 2) ? room : draw(g, 1, room);
    bool hidden = chance(g, 4);
    mixed_append(g, &offsets, offset, chance(g, 4));
    mixed_append(g, &sizes, size, hidden);
    mixed_append(g, &strides, stride, chance(g, 8));
    if (hidden || size != 1 || chance(g, 2)) add_dimension(&like, size, hidden);
  }
  term_t *part = chance(g, 2) ? operand_like(g, like) : NULL;
  fuzz_begin_op(g, part ? *x : like);
  if (part)
    fuzz_emit(g, "tensor.insert_slice $v into $v", part, x);
  else
    fuzz_emit(g, "tensor.extract_slice $v", x);
  emit_mixed(g, &offsets);
  emit_mixed(g, &sizes);
  emit_mixed(g, &strides);
  fuzz_emit(g, part ? ": $t into $r\n" : ": $t to $r\n", part ? part : x);
}

static void pad(generator_t *g, term_t *x) {
  mixed_t sides[2] = {0};
  term_t like = of_rank_zero(x);
  if (!x->shape.count || list_product(x->shape) > MOST_LANES / 4) return;
  for (int d = 0; d < x->shape.count; d++) {
    for (int i = 0; i < 2; i++)
      mixed_append(g, &sides[i], chance(g, 3) ? draw(g, 1, 2) : 0, chance(g, 6));
    add_dimension(&like, sides[0].numbers.at[d] + x->shape.at[d] + sides[1].numbers.at[d],
                  is_dynamic(x, d) || sides[0].values[d] || sides[1].values[d]);
  }
  term_t *filler = operand_like(g, scalar_of(x->element));
  fuzz_begin_op(g, like);
  fuzz_emit(g, "tensor.pad $v low", x);
  emit_mixed(g, &sides[0]);
  fuzz_emit(g, "high");
  emit_mixed(g, &sides[1]);
  for (int d = 0; d < x->shape.count; d++)
    fuzz_emit(g, "$s%i$d: index", d ? ", " : "{\n  ^bb0(", d);
  fuzz_emit(g, "):\n    tensor.yield $v : $t\n  } : $t to $r\n", filler, filler, x);
}

static void concat(generator_t *g, term_t *x) {
  if (!x->shape.count || list_product(x->shape) > MOST_LANES / 2) return;
  int axis = draw(g, 0, x->shape.count - 1);
  term_t other = *x, like = *x;
  other.shape.at[axis] = draw(g, 1, x->shape.at[axis]);
  like.shape.at[axis] += other.shape.at[axis];
  term_t *y = operand_like(g, other);
  fuzz_define(g, like, "tensor.concat dim($d) $v, $v : ($t, $t) -> $r", axis, x, y, x, y);
}

/* ---- Reshapes ---- */

static void emit_groups(generator_t *g, list_t lengths) {
  fuzz_emit(g, "[");
  for (int group = 0, d = 0; group < lengths.count; group++) {
    list_t members = {0};
    while (members.count < lengths.at[group]) list_append(&members, d++);
    fuzz_emit(g, group ? ", [$l]" : "[$l]", members);
  }
  fuzz_emit(g, "]");
}

static void collapse(generator_t *g, term_t *x) {
  list_t lengths = {0};
  term_t like = of_rank_zero(x);
  for (int d = 0; d < x->shape.count; d++) {
    if (d == 0 || chance(g, 2)) {
      list_append(&lengths, 0);
      add_dimension(&like, 1, false);
    }
    lengths.at[lengths.count - 1]++;
    like.shape.at[lengths.count - 1] *= x->shape.at[d];
    like.dynamic |= (unsigned)is_dynamic(x, d) << (lengths.count - 1);
  }
  if (lengths.count == x->shape.count) return;
  fuzz_begin_op(g, like);
  fuzz_emit(g, "tensor.collapse_shape $v ", x);
  emit_groups(g, lengths);
  fuzz_emit(g, " : $t into $r\n", x);
}

static void expand(generator_t *g, term_t *x) {
  if (!x->shape.count || x->shape.count >= MOST_RANK - 1) return;
  list_t lengths = {0};
  mixed_t sizes = {0};
  term_t like = of_rank_zero(x);
  for (int d = 0, split = draw(g, 0, x->shape.count - 1); d < x->shape.count; d++) {
    int first = d == split ? draw(g, 1, x->shape.at[d]) : x->shape.at[d];
    while (x->shape.at[d] % first) first--;
    int hidden = is_dynamic(x, d) ? draw(g, 1, 3) : 0; /* a bit for each half */
    list_append(&lengths, d == split ? 2 : 1);
    for (int half = 0; half < lengths.at[d]; half++) {
      int size = half ? x->shape.at[d] / first : first;
      bool is_hidden = d == split ? hidden >> half & 1 : hidden;
      mixed_append(g, &sizes, size, is_hidden);
      add_dimension(&like, size, is_hidden);
    }
  }
  fuzz_begin_op(g, like);
  fuzz_emit(g, "tensor.expand_shape $v ", x);
  emit_groups(g, lengths);
  fuzz_emit(g, " output_shape ");
  emit_mixed(g, &sizes);
  fuzz_emit(g, ": $t into $r\n", x);
}

static void cast(generator_t *g, term_t *x) {
  term_t like = *x;
  like.dynamic = (unsigned)draw(g, 0, (1 << x->shape.count) - 1);
  fuzz_define(g, like, "tensor.cast $v : $t to $r", x, x);
}

static void pack(generator_t *g, term_t *x) {
  if (!x->shape.count || x->shape.count >= MOST_RANK - 1 || x->dynamic) return;
  int axis = draw(g, 0, x->shape.count - 1);
  int tile = draw(g, 1, 3);
  bool hides_tile = chance(g, 3);
  list_t order = draw_permutation(g, x->shape.count);
  term_t like = of_rank_zero(x);
  for (int d = 0; d < order.count; d++) {
    int size = x->shape.at[order.at[d]];
    add_dimension(&like, order.at[d] == axis ? (size + tile - 1) / tile : size,
                  hides_tile && order.at[d] == axis);
  }
  add_dimension(&like, tile, hides_tile);
  mixed_t tiles = {0};
  mixed_append(g, &tiles, tile, hides_tile);
  term_t *filler = operand_like(g, scalar_of(x->element));
  term_t *empty = empty_like(g, like);
  term_t *packed = fuzz_begin_op(g, like);
  fuzz_emit(g,
            "linalg.pack $v padding_value($v : $t) outer_dims_perm = [$l] inner_dims_pos = [$d] "
            "inner_tiles = ",
            x, filler, filler, order, axis);
  emit_mixed(g, &tiles);
  fuzz_emit(g, "into $v : $t -> $r\n", empty, x);
  if (chance(g, 2)) return;
  empty = empty_like(g, *x);
  fuzz_begin_op(g, *x);
  fuzz_emit(g,
            "linalg.unpack $v outer_dims_perm = [$l] inner_dims_pos = [$d] inner_tiles = ", packed,
            order, axis);
  emit_mixed(g, &tiles);
  fuzz_emit(g, "into $v : $t -> $r\n", empty, packed);
}

/* ---- Ops that fusion moves the others past ---- */

static void transpose(generator_t *g, term_t *x) {
  if (!x->shape.count) return;
  list_t order = draw_permutation(g, x->shape.count);
  term_t like = of_rank_zero(x);
  for (int d = 0; d < order.count; d++)
    add_dimension(&like, x->shape.at[order.at[d]], is_dynamic(x, order.at[d]));
  term_t *empty = empty_like(g, like);
  fuzz_define(g, like, "linalg.transpose ins($v : $t) outs($v : $r) permutation = [$l]", x, x,
              empty, order);
}

static void subtract(generator_t *g, term_t *x) {
  term_t *y = operand_like(g, *x);
  fuzz_define(g, *x, "arith.sub$s $v, $v : $r", is_float(x->element) ? "f" : "i", x, y);
}

static void reduce(generator_t *g, term_t *x) {
  if (!x->shape.count) return;
  int axis = draw(g, 0, x->shape.count - 1);
  term_t like = of_rank_zero(x);
  for (int d = 0; d < x->shape.count; d++)
    if (d != axis) add_dimension(&like, x->shape.at[d], is_dynamic(x, d));
  term_t *start = operand_like(g, like);
  fuzz_define(g, like, "linalg.reduce { arith.$s } ins($v : $t) outs($v : $r) dimensions = [$d]",
              is_float(x->element) ? "maximumf" : "addi", x, x, start, axis);
}

static void element(generator_t *g, term_t *x) {
  mixed_t position = {0};
  for (int d = 0; d < x->shape.count; d++)
    mixed_append(g, &position, draw(g, 0, x->shape.at[d] - 1), true);
  term_t *value = chance(g, 2) ? operand_like(g, scalar_of(x->element)) : NULL;
  fuzz_begin_op(g, value ? *x : scalar_of(x->element));
  if (value)
    fuzz_emit(g, "tensor.insert $v into $v", value, x);
  else
    fuzz_emit(g, "tensor.extract $v", x);
  emit_mixed(g, &position);
  fuzz_emit(g, ": $t\n", x);
}

/* ---- Ops that bufferization may do in place, on values that others still need ---- */

static const char *sum_op(const term_t *x) { return is_float(x->element) ? "addf" : "addi"; }

static void overwrite(generator_t *g, term_t *x) {
  term_t *y = operand_like(g, *x);
  term_t *filler = operand_like(g, scalar_of(x->element));
  x->is_used = filler->is_used = true;
  if (chance(g, 3))
    fuzz_define(g, *x, "linalg.fill ins($v : $t) outs($v : $r) -> $r", filler, filler, x);
  else if (chance(g, 2))
    fuzz_define(g, *x, "linalg.copy ins($v : $r) outs($v : $r) -> $r", y, x);
  else
    fuzz_define(g, *x,
                "linalg.map ins($v : $r) outs($v : $r) (%in: $e, %out: $e) {\n"
                "    %sum = arith.$s %in, %out : $e\n    linalg.yield %sum : $e\n  }",
                y, x, x, x, sum_op(x), x, x);
  x->is_used = chance(g, 2);
}

static void choose(generator_t *g, term_t *x) {
  term_t *y = chance(g, 3) ? x : operand_like(g, *x);
  term_t *condition = operand_like(g, scalar_of(I1));
  if (chance(g, 3))
    fuzz_define(g, *x, "arith.select $v, $v, $v : $r", condition, x, y);
  else
    fuzz_define(g, *x, "scf.if $v -> $r { scf.yield $v : $r } else { scf.yield $v : $r }",
                condition, x, y);
}

/* Each round moves an element of one tensor into the other, and may then swap the two. */
static void loop(generator_t *g, term_t *x) {
  if (!x->shape.count) return;
  term_t *y = chance(g, 3) ? x : operand_like(g, *x);
  term_t *one = fuzz_some_index(g, 1);
  term_t *rounds = fuzz_some_index(g, draw(g, 0, x->shape.at[0]));
  const char *rest =
      &", %c0, %c0, %c0, %c0"[strlen(", %c0") * (size_t)(MOST_RANK - x->shape.count)];
  int id = g->term_count;
  fuzz_emit(
      g, "  %pair$d:2 = scf.for %i = %c0 to $v step $v iter_args(%a = $v, %b = $v) -> ($t, $t) {\n",
      id, rounds, one, x, y, x, x);
  fuzz_emit(g,
            "    %old = tensor.extract %a[%c0$s] : $t\n    %other = tensor.extract %b[%i$s] : $t\n",
            rest, x, rest, x);
  fuzz_emit(g, "    %sum = arith.$s %old, %other : $e\n", sum_op(x), x);
  fuzz_emit(g, "    %new = tensor.insert %sum into %$s[%i$s] : $t\n", DRAW_WORD(g, "a", "b"), rest,
            x);
  fuzz_emit(g, "    scf.yield $s : $t, $t\n  }\n",
            DRAW_WORD(g, "%new, %b", "%b, %new", "%new, %a", "%a, %new", "%new, %new"), x, x);
  fuzz_define(g, *x, "arith.sub$s %pair$d#0, %pair$d#1 : $r", is_float(x->element) ? "f" : "i", id,
              id);
}

void step_on_tensors(generator_t *g, term_t *x) {
  typedef void (*step_t)(generator_t *, term_t *);
  DRAW_FROM(g, step_t, slice, slice, slice, pad, concat, collapse, collapse, expand, expand, cast,
            pack, transpose, subtract, subtract, reduce, element, overwrite, overwrite, choose,
            loop)(g, x);
}
