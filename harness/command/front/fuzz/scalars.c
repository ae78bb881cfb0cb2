/* Steps in arith, math, index, affine and scf. */
#include "command/front/fuzz/generator.h"

static term_t *apply(generator_t *g, const char *op, term_t *x, term_t *y) {
  return fuzz_define(g, *x, "$s $v, $v : $r", op, x, y);
}

static term_t *apply_with(generator_t *g, const char *op, term_t *x, int value) {
  return apply(g, op, x, fuzz_whole_number(g, *x, value));
}

static term_t *compare(generator_t *g, term_t *x, term_t *y) {
  const char *predicate = is_float(x->element)
                              ? DRAW_WORD(g, "f oeq", "f ogt", "f ole", "f one", "f ord", "f ueq",
                                          "f ult", "f uge", "f une")
                              : DRAW_WORD(g, "i eq", "i ne", "i slt", "i sle", "i sgt", "i sge",
                                          "i ult", "i ule", "i ugt", "i uge");
  return fuzz_define(g, retyped(x, I1), "arith.cmp$s, $v, $v : $t", predicate, x, y, x);
}

/* Neither 0 nor -1, which a signed division can overflow by. */
static term_t *divisor_like(generator_t *g, term_t *x) {
  if (chance(g, 2))
    return fuzz_whole_number(g, *x, DRAW_FROM(g, int, 1, 2, 3, 8, -2, -3, 127, -128));
  term_t *odd = apply_with(g, "arith.ori", operand_like(g, *x), 1);
  return apply_with(g, "arith.andi", odd, -3);
}

static term_t *shift_like(generator_t *g, term_t *x) {
  return apply_with(g, "arith.andi", operand_like(g, *x), element_bits(x->element) - 1);
}

static void binary(generator_t *g, term_t *x) {
  term_t *y = chance(g, 8) ? x : operand_like(g, *x);
  const char *op =
      is_float(x->element)
          ? DRAW_WORD(g, "arith.addf", "arith.subf", "arith.mulf", "arith.divf", "arith.maximumf",
                      "arith.minimumf", "arith.maxnumf", "arith.minnumf", "arith.remf")
          : DRAW_WORD(g, "arith.addi", "arith.subi", "arith.muli", "arith.andi", "arith.ori",
                      "arith.xori", "arith.maxsi", "arith.minsi", "arith.maxui", "arith.minui");
  if (chance(g, 3))
    apply(g, op, y, x);
  else
    apply(g, op, x, y);
}

static void guarded(generator_t *g, term_t *x) {
  if (x->element == I1) return;
  if (is_float(x->element)) {
    term_t *y = operand_like(g, *x);
    term_t *z = operand_like(g, *x);
    if (chance(g, 2))
      fuzz_define(g, *x, "math.clampf $v to [$v, $v] : $r", x, y, z);
    else if (chance(g, 2))
      fuzz_define(g, *x, "math.fma $v, $v, $v : $r", x, y, z);
    else
      apply(g, DRAW_WORD(g, "math.atan2", "math.powf"), y, z);
  } else if (chance(g, 3)) {
    const char *op = DRAW_WORD(g, "arith.shli", "arith.shrsi", "arith.shrui");
    apply(g, op, x, shift_like(g, x));
  } else {
    const char *op = DRAW_WORD(g, "arith.divsi", "arith.divui", "arith.remsi", "arith.remui",
                               "arith.ceildivsi", "arith.ceildivui", "arith.floordivsi");
    apply(g, op, x, divisor_like(g, x));
  }
}

static void unary(generator_t *g, term_t *x) {
  if (x->element == INDEX) return;
  fuzz_define(g, *x, "$s $v : $r",
              is_float(x->element)
                  ? DRAW_WORD(g, "arith.negf", "math.absf", "math.ceil", "math.floor", "math.round",
                              "math.roundeven", "math.trunc", "math.sqrt", "math.rsqrt", "math.exp",
                              "math.log", "math.tanh", "math.cbrt", "math.expm1", "math.log1p")
                  : DRAW_WORD(g, "math.absi", "math.ctlz", "math.cttz", "math.ctpop"),
              x);
}

static void select_by_comparing(generator_t *g, term_t *x) {
  term_t *y = operand_like(g, *x);
  term_t *z = chance(g, 2) ? y : operand_like(g, *x);
  term_t *condition = compare(g, x, y);
  if (chance(g, 4)) return;
  fuzz_define(g, *x, "arith.select $v, $v, $v : $t, $r", condition, x, z, condition);
}

/* A float goes to an integer only through a comparison: it might not fit. */
static void convert(generator_t *g, term_t *x) {
  element_t from = x->element, to = draw_element(g);
  bool widens = element_bits(to) > element_bits(from);
  const char *op = widens ? DRAW_WORD(g, "extsi", "extui") : "trunci", *mode = "";
  if (from == to || (is_float(from) && !is_float(to)) || (from == INDEX && is_float(to))) return;
  if (from == INDEX || to == INDEX) {
    op = DRAW_WORD(g, "index_cast", "index_castui");
  } else if (is_float(to) && !is_float(from)) {
    op = DRAW_WORD(g, "sitofp", "uitofp");
  } else if (element_bits(to) == element_bits(from)) {
    return;
  } else if (is_float(to)) {
    op = widens ? "extf" : "truncf";
    if (!widens && chance(g, 3))
      mode = DRAW_WORD(g, " downward", " upward", " toward_zero", " to_nearest_away");
  }
  fuzz_define(g, retyped(x, to), "arith.$s $v$s : $t to $r", op, x, mode, x);
}

static void extended(generator_t *g, term_t *x) {
  if (is_float(x->element)) return;
  term_t *y = operand_like(g, *x);
  int id = g->term_count;
  fuzz_emit(g, "  %low$d, %high$d = arith.$s $v, $v : $t\n", id, id,
            DRAW_WORD(g, "mulsi_extended", "mului_extended"), x, y, x);
  fuzz_define(g, *x,
              chance(g, 2) ? "arith.xori %low$d, %high$d : $r" : "arith.ori %high$d, %high$d : $r",
              id, id);
}

void step_on_numbers(generator_t *g, term_t *x) {
  typedef void (*step_t)(generator_t *, term_t *);
  DRAW_FROM(g, step_t, binary, binary, binary, guarded, guarded, unary, select_by_comparing,
            convert, convert, extended)(g, x);
}

/* ---- Indices ---- */

static term_t *as_index(generator_t *g, term_t *x) {
  if (x->element == INDEX) return x;
  if (is_float(x->element)) x = compare(g, x, operand_like(g, *x));
  return fuzz_define(g, scalar_of(INDEX), "index.cast$s $v : $t to index", DRAW_WORD(g, "s", "u"),
                     x, x);
}

static void index_op(generator_t *g, term_t *x) {
  term_t index = scalar_of(INDEX);
  x = as_index(g, x);
  const char *op = DRAW_WORD(g, "add", "sub", "sub", "mul", "and", "or", "xor", "maxs", "minu");
  term_t *y = operand_like(g, index);
  if (chance(g, 3)) {
    op = DRAW_WORD(g, "divs", "divu", "ceildivs", "ceildivu", "floordivs", "rems", "remu");
    y = divisor_like(g, x);
  } else if (chance(g, 5)) {
    op = DRAW_WORD(g, "shl", "shrs", "shru");
    y = shift_like(g, x);
  }
  x = fuzz_define(g, index, "index.$s $v, $v", op, x, y);
  if (!chance(g, 3)) return;
  y = operand_like(g, index);
  fuzz_define(g, scalar_of(I1), "index.cmp $s($v, $v)",
              DRAW_WORD(g, "eq", "slt", "sge", "ult", "ugt"), x, y);
}

/* Far from overflowing, which in an affine expression is undefined. */
static term_t *small_index(generator_t *g, term_t *x) {
  return apply_with(g, "arith.remsi", as_index(g, x), DRAW_FROM(g, int, 7, 20, 100));
}

/* Over d0, d1 and a positive s0. */
static void emit_expression(generator_t *g, int depth) {
  if (depth == 0 || chance(g, 6)) {
    fuzz_emit(g, DRAW_WORD(g, "d0", "d0", "d0", "d1", "d1", "s0", "1", "-1", "4"));
    return;
  }
  fuzz_emit(g, "(");
  emit_expression(g, depth - 1);
  if (chance(g, 2)) {
    fuzz_emit(g, DRAW_WORD(g, " + ", " - "));
    emit_expression(g, depth - 1);
  } else {
    fuzz_emit(g, DRAW_WORD(g, " * ", " * -", " floordiv ", " ceildiv ", " mod "));
    fuzz_emit(g, DRAW_WORD(g, "1", "2", "2", "3", "4", "4", "8", "s0"));
  }
  fuzz_emit(g, ")");
}

static void affine_map(generator_t *g, term_t *x) {
  term_t *d0 = small_index(g, x);
  term_t *d1 = small_index(g, operand_like(g, scalar_of(INDEX)));
  for (int composed = draw(g, 1, 2); composed; composed--) {
    term_t *s0 = fuzz_some_index(g, draw(g, 1, 5));
    int results = chance(g, 3) ? draw(g, 2, 3) : 1;
    term_t *result = fuzz_begin_op(g, scalar_of(INDEX));
    fuzz_emit(g, "affine.$s affine_map<(d0, d1)[s0] -> (",
              results == 1 ? "apply" : DRAW_WORD(g, "min", "max"));
    for (int i = 0; i < results; i++) {
      if (i) fuzz_emit(g, ", ");
      emit_expression(g, 3);
    }
    fuzz_emit(g, ")>($v, $v)[$v]\n", d0, d1, s0);
    d0 = result;
  }
}

static void affine_indices(generator_t *g, term_t *x) {
  term_t *linear = small_index(g, x);
  term_t *size = fuzz_some_index(g, draw(g, 1, 4));
  int id = g->term_count, last = draw(g, 1, 4);
  fuzz_emit(g, "  %digits$d:3 = affine.delinearize_index $v into ($v, $d) : index, index, index\n",
            id, linear, size, last);
  list_t order = chance(g, 2) ? LIST_OF(0, 1, 2) : draw_permutation(g, 3);
  fuzz_define(
      g, scalar_of(INDEX),
      "affine.linearize_index [%digits$d#$d, %digits$d#$d, %digits$d#$d] by ($v, $d) : index", id,
      order.at[0], id, order.at[1], id, order.at[2], size, chance(g, 2) ? last : draw(g, 1, 4));
}

/* ---- Control flow. Names inside a region are its own, and are not offered outside. ---- */

/* Takes %sum and an index %i to %next. */
static void emit_round(generator_t *g, term_t *x, const char *dialect, bool yields_counter) {
  if (is_float(x->element))
    fuzz_emit(
        g,
        "    %n = arith.index_cast %i : index to i32\n    %term = arith.sitofp %n : i32 to $t\n"
        "    %next = arith.subf %term, %sum : $t\n",
        x, x);
  else if (x->element == INDEX)
    fuzz_emit(
        g,
        "    %twice = arith.addi %sum, %sum : index\n    %next = arith.subi %i, %twice : index\n");
  else
    fuzz_emit(
        g,
        "    %term = arith.index_cast %i : index to $t\n    %next = arith.subi %term, %sum : $t\n",
        x, x);
  fuzz_emit(
      g, yields_counter ? "    $s.yield %later, $s : index, $t\n  }" : "    $s.yield $s : $t\n  }",
      dialect, chance(g, 8) ? "%sum" : "%next", x);
}

static void counted_loop(generator_t *g, term_t *x) {
  term_t counter = scalar_of(I8);
  term_t *lower = operand_like(g, counter);
  term_t *upper = operand_like(g, counter);
  term_t *step = fuzz_whole_number(g, counter, DRAW_FROM(g, int, 1, 2, 3, 100, 127));
  fuzz_begin_op(g, *x);
  fuzz_emit(g, "scf.for $s%k = $v to $v step $v iter_args(%sum = $v) -> ($r) : i8 {\n",
            chance(g, 3) ? "unsigned " : "", lower, upper, step, x);
  fuzz_emit(g, "    %i = arith.index_cast %k : i8 to index\n");
  emit_round(g, x, "scf", false);
  fuzz_emit(g, "\n");
}

static void affine_loop(generator_t *g, term_t *x) {
  term_t *bound = fuzz_some_index(g, draw(g, -2, 9));
  fuzz_begin_op(g, *x);
  fuzz_emit(g, "affine.for %i = $d to ", draw(g, -3, 3));
  if (chance(g, 2))
    fuzz_emit(g, "$d", draw(g, -2, 9));
  else
    fuzz_emit(g, "min affine_map<()[s0] -> (s0, $d)>()[$v]", draw(g, 0, 9), bound);
  fuzz_emit(g, " step $d iter_args(%sum = $v) -> ($r) {\n", draw(g, 1, 4), x);
  emit_round(g, x, "affine", false);
  fuzz_emit(g, "\n");
}

static void choice(generator_t *g, term_t *x) {
  term_t *other = operand_like(g, *x);
  term_t *index = as_index(g, operand_like(g, scalar_of(INDEX)));
  if (chance(g, 2)) {
    fuzz_define(
        g, *x,
        "scf.index_switch $v -> $r\n  case $s { scf.yield $v : $r }\n  default { scf.yield $v : "
        "$r }",
        index, DRAW_WORD(g, "0", "1", "-1", "4294967296"), x, other);
    return;
  }
  index = small_index(g, index);
  term_t *s0 = fuzz_some_index(g, draw(g, 1, 5));
  fuzz_begin_op(g, *x);
  fuzz_emit(g, "affine.if affine_set<(d0, d1)[s0] : (");
  emit_expression(g, 2);
  fuzz_emit(g, " $s 0)>($v, $v)[$v] -> $r { affine.yield $v : $r } else { affine.yield $v : $r }\n",
            DRAW_WORD(g, ">=", "=="), index, s0, s0, x, other);
}

static void open_loop(generator_t *g, term_t *x) {
  term_t *end = fuzz_some_index(g, draw(g, -1, 6));
  term_t *stride = fuzz_some_index(g, draw(g, 1, 3));
  int id = g->term_count;
  fuzz_emit(g, "  %exit$d:2 = scf.while (%i = %c0, %sum = $v) : (index, $t) -> (index, $t) {\n", id,
            x, x, x);
  fuzz_emit(g, "    %more = arith.cmpi $s, %i, $v : index\n", DRAW_WORD(g, "slt", "sle"), end);
  fuzz_emit(
      g, "    scf.condition(%more) %i, %sum : index, $t\n  } do {\n  ^bb0(%i: index, %sum: $t):\n",
      x, x);
  fuzz_emit(g, "    %later = arith.addi %i, $v : index\n", stride);
  emit_round(g, x, "scf", true);
  fuzz_emit(g, "\n");
  fuzz_define(g, *x, "scf.execute_region -> $r { scf.yield %exit$d#1 : $r }", id);
}

/* ---- Powers and complex numbers ---- */

static void power(generator_t *g, term_t *x) {
  if (x->element == I1 || x->element == INDEX) return;
  term_t like = is_float(x->element) ? scalar_of(I32) : *x;
  term_t *exponent = apply_with(g, "arith.andi", operand_like(g, like), 7);
  if (chance(g, 3)) x = operand_like(g, *x);
  fuzz_define(g, *x,
              is_float(x->element) ? "math.fpowi $v, $v : $r, i32" : "math.ipowi $v, $v : $r", x,
              exponent);
}

static void complex_op(generator_t *g, term_t *x) {
  if (x->element != F32 && x->element != F64) return;
  term_t *y = operand_like(g, *x);
  term_t *z = operand_like(g, *x);
  int id = g->term_count;
  fuzz_emit(g, "  %p$d = complex.create $v, $v : complex<$t>\n", id, x, y, x);
  fuzz_emit(g, "  %q$d = complex.create $v, $v : complex<$t>\n", id, z, x, x);
  if (chance(g, 2))
    fuzz_emit(g, "  %z$d = complex.$s %p$d, %q$d", id, DRAW_WORD(g, "add", "sub", "mul", "div"), id,
              id);
  else
    fuzz_emit(g, "  %z$d = complex.$s %p$d", id,
              DRAW_WORD(g, "neg", "conj", "exp", "sqrt", "sign", "tanh", "cos", "log"), id);
  fuzz_emit(g, " : complex<$t>\n", x);
  fuzz_define(g, *x, "complex.$s %z$d : complex<$r>", DRAW_WORD(g, "re", "im", "abs"), id);
}

void step_on_scalars(generator_t *g, term_t *x) {
  typedef void (*step_t)(generator_t *, term_t *);
  step_t step = step_on_numbers;
  if (chance(g, 2))
    step = DRAW_FROM(g, step_t, index_op, index_op, affine_map, affine_map, affine_indices,
                     counted_loop, affine_loop, choice, open_loop, power, complex_op);
  step(g, x);
}
