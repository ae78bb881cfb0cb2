/* These try bufferization. Every tensor has the same type, so that any can stand anywhere, and
 * steps overwrite tensors that later ones still read. A region's body is made of the same steps,
 * and hands on any tensors that are in scope, which may be one tensor twice. */
#include "command/front/fuzz/flow.h"

#include "command/front/fuzz/generator.h"

enum { SIZE = 6, MOST_DEPTH = 2, MOST_CARRIED = 3, MOST_VISIBLE = 200 };

static const char preamble[] = "!t = tensor<6xi32>\n!half = tensor<3xi32>\n!one = tensor<1xi32>\n"
                               "!m = memref<6xi32>\n";
#define PARAMETERS "%v0: !t, %v1: !t, %m: !m, %x: i32"

typedef struct {
  generator_t *g;
  int visible[MOST_VISIBLE], visible_count; /* the numbers of the tensors that are in scope */
  int names;                                /* used so far */
  int depth;                                /* of regions */
  bool may_call;
} flow_t;

static void add_steps(flow_t *f, int count);

static int new_name(flow_t *f) { return f->names++; }

static int make_visible(flow_t *f, int name) {
  if (f->visible_count < MOST_VISIBLE) f->visible[f->visible_count++] = name;
  return name;
}

/* The latest are the likeliest. */
static int any_tensor(flow_t *f) {
  int from = chance(f->g, 3) ? 0 : (int)max_i64(f->visible_count - 3, 0);
  return f->visible[draw(f->g, from, f->visible_count - 1)];
}

static list_t any_tensors(flow_t *f, int count) {
  list_t tensors = {0};
  while (tensors.count < count) list_append(&tensors, any_tensor(f));
  return tensors;
}

static list_t new_names(flow_t *f, int count) {
  list_t names = {0};
  while (names.count < count) list_append(&names, new_name(f));
  return names;
}

static void make_all_visible(flow_t *f, list_t names) {
  for (int i = 0; i < names.count; i++) make_visible(f, names.at[i]);
}

/* The format is written once for each, with commas between. It may take the name, twice. */
static void emit_each(flow_t *f, const char *format, list_t names, list_t others) {
  for (int i = 0; i < names.count; i++) {
    if (i) fuzz_emit(f->g, ", ");
    fuzz_emit(f->g, format, names.at[i], others.at[i]);
  }
}

static void emit_names(flow_t *f, list_t names) { emit_each(f, "%v$d", names, names); }
static void emit_types(flow_t *f, list_t names) { emit_each(f, "!t", names, names); }

static void emit_typed(flow_t *f, list_t names) {
  emit_names(f, names);
  fuzz_emit(f->g, " : ");
  emit_types(f, names);
}

/* The number of an i32 that depends on the inputs. */
static int any_number(flow_t *f) {
  int element = new_name(f), sum = new_name(f), index = draw(f->g, 0, SIZE - 1);
  if (chance(f->g, 4))
    fuzz_emit(f->g, "  %v$d = memref.load %m[%c$d] : !m\n", element, index);
  else
    fuzz_emit(f->g, "  %v$d = tensor.extract %v$d[%c$d] : !t\n", element, any_tensor(f), index);
  fuzz_emit(f->g, "  %v$d = arith.addi %v$d, %x : i32\n", sum, element);
  return sum;
}

static int any_condition(flow_t *f) {
  int number = any_number(f), condition = new_name(f);
  fuzz_emit(f->g, "  %v$d = arith.trunci %v$d : i32 to i1\n", condition, number);
  return condition;
}

/* Writes `%name = `. The tensor comes into scope at once, so draw the operands first. */
static void begin_tensor(flow_t *f) { fuzz_emit(f->g, "  %v$d = ", make_visible(f, new_name(f))); }

/* ---- Steps without regions ---- */

static void insert(flow_t *f) {
  int number = any_number(f), into = any_tensor(f);
  begin_tensor(f);
  fuzz_emit(f->g, "tensor.insert %v$d into %v$d[%c$d] : !t\n", number, into,
            draw(f->g, 0, SIZE - 1));
}

static void combine(flow_t *f) {
  list_t operands = any_tensors(f, 3);
  if (chance(f->g, 2)) {
    operands.at[2] = new_name(f);
    fuzz_emit(f->g, "  %v$d = tensor.empty() : !t\n", operands.at[2]);
  }
  begin_tensor(f);
  fuzz_emit(f->g, "linalg.$s ins(%v$d, %v$d : !t, !t) outs(%v$d : !t) -> !t\n",
            DRAW_WORD(f->g, "add", "mul"), operands.at[0], operands.at[1], operands.at[2]);
}

static void make_anew(flow_t *f) {
  if (chance(f->g, 2)) {
    begin_tensor(f);
    fuzz_emit(f->g, "arith.constant dense<[3, 1, 4, 1, 5, $d]> : !t\n", draw(f->g, 8, 9));
    return;
  }
  int number = any_number(f), into = any_tensor(f);
  begin_tensor(f);
  fuzz_emit(f->g, "linalg.fill ins(%v$d : i32) outs(%v$d : !t) -> !t\n", number, into);
}

static const char *any_half(flow_t *f) {
  return DRAW_WORD(f->g, "[0] [3] [1]", "[1] [3] [1]", "[3] [3] [1]", "[0] [3] [2]", "[1] [3] [2]");
}

static void move_half(flow_t *f) {
  int from = any_tensor(f), half = new_name(f), into = chance(f->g, 2) ? from : any_tensor(f);
  const char *place = any_half(f);
  fuzz_emit(f->g, "  %v$d = tensor.extract_slice %v$d$s : !t to !half\n", half, from, place);
  if (chance(f->g, 2)) {
    int plain = half, out = half;
    if (chance(f->g, 2)) fuzz_emit(f->g, "  %v$d = tensor.empty() : !half\n", out = new_name(f));
    half = new_name(f);
    fuzz_emit(f->g,
              "  %v$d = linalg.add ins(%v$d, %v$d : !half, !half) outs(%v$d : !half) -> !half\n",
              half, plain, plain, out);
  }
  if (chance(f->g, 2)) place = any_half(f);
  begin_tensor(f);
  fuzz_emit(f->g, "tensor.insert_slice %v$d into %v$d$s : !half into !t\n", half, into, place);
}

static void reverse(flow_t *f) {
  list_t operands = any_tensors(f, 2);
  begin_tensor(f);
  fuzz_emit(f->g,
            "linalg.generic {indexing_maps = [affine_map<(i) -> (5 - i)>, affine_map<(i) -> (i)>], "
            "iterator_types = [\"parallel\"]} ins(%v$d : !t) outs(%v$d : !t) {\n"
            "  ^bb0(%in: i32, %out: i32):\n    %r = arith.subi %in, $s : i32\n"
            "    linalg.yield %r : i32\n  } -> !t\n",
            operands.at[0], operands.at[1], DRAW_WORD(f->g, "%out", "%x"));
}

static void through_vector(flow_t *f) {
  list_t operands = any_tensors(f, 2);
  int vector = new_name(f);
  fuzz_emit(f->g, "  %v$d = vector.transfer_read %v$d[%c$d], %x : !t, vector<3xi32>\n", vector,
            operands.at[0], draw(f->g, 0, SIZE - 1));
  begin_tensor(f);
  fuzz_emit(f->g, "vector.transfer_write %v$d, %v$d[%c$d] : vector<3xi32>, !t\n", vector,
            operands.at[1], draw(f->g, 0, SIZE - 1));
}

static void select_one(flow_t *f) {
  int condition = any_condition(f);
  list_t operands = any_tensors(f, 2);
  begin_tensor(f);
  fuzz_emit(f->g, "arith.select %v$d, %v$d, %v$d : !t\n", condition, operands.at[0],
            operands.at[1]);
}

static void use_memory(flow_t *f) {
  int kind = draw(f->g, 0, 3);
  if (kind == 0) {
    int number = any_number(f);
    fuzz_emit(f->g, "  memref.store %v$d, %m[%c$d] : !m\n", number, draw(f->g, 0, SIZE - 1));
  } else if (kind == 1) {
    fuzz_emit(f->g,
              "  bufferization.materialize_in_destination %v$d in writable %m : (!t, !m) -> ()\n",
              any_tensor(f));
  } else {
    begin_tensor(f);
    fuzz_emit(f->g,
              kind == 2
                  ? "bufferization.to_tensor %m : !m to !t\n"
                  : "tensor.generate {\n  ^bb0(%at: index):\n"
                    "    %r = memref.load %m[%at] : !m\n    tensor.yield %r : i32\n  } : !t\n");
  }
}

static void call(flow_t *f) {
  if (!f->may_call) return;
  list_t operands = any_tensors(f, 2), results = new_names(f, 2);
  fuzz_emit(
      f->g,
      "  %v$d, %v$d = func.call @helper(%v$d, %v$d, %m, %x) : (!t, !t, !m, i32) -> (!t, !t)\n",
      results.at[0], results.at[1], operands.at[0], operands.at[1]);
  make_all_visible(f, results);
}

/* ---- Steps with regions ---- */

/* Steps that see `arguments`, and then the tensors that they hand on. */
static list_t add_body(flow_t *f, list_t arguments, int count) {
  int visible_outside = f->visible_count;
  make_all_visible(f, arguments);
  f->depth++;
  add_steps(f, draw(f->g, 0, 3));
  f->depth--;
  list_t handed = any_tensors(f, count);
  f->visible_count = visible_outside;
  return handed;
}

static void add_yielding_body(flow_t *f, list_t arguments, int count) {
  list_t yielded = add_body(f, arguments, count);
  fuzz_emit(f->g, "  scf.yield ");
  emit_typed(f, yielded);
  fuzz_emit(f->g, "\n");
}

/* Writes `%a, %b = `. They come into scope when the op is complete. */
static list_t begin_results(flow_t *f, int most) {
  list_t results = new_names(f, draw(f->g, 1, most));
  fuzz_emit(f->g, "  ");
  emit_names(f, results);
  fuzz_emit(f->g, " = ");
  return results;
}

static void emit_result_types(flow_t *f, list_t results) {
  fuzz_emit(f->g, " -> (");
  emit_types(f, results);
  fuzz_emit(f->g, ") {\n");
}

static void branch(flow_t *f) {
  int condition = any_condition(f);
  bool has_blocks = chance(f->g, 4);
  list_t results = begin_results(f, 2);
  fuzz_emit(f->g, has_blocks ? "scf.execute_region" : "scf.if %v$d", condition);
  emit_result_types(f, results);
  if (has_blocks) fuzz_emit(f->g, "  cf.cond_br %v$d, ^then, ^else\n^then:\n", condition);
  add_yielding_body(f, (list_t){0}, results.count);
  fuzz_emit(f->g, has_blocks ? "^else:\n" : "  } else {\n");
  add_yielding_body(f, (list_t){0}, results.count);
  fuzz_emit(f->g, "  }\n");
  make_all_visible(f, results);
}

static const char *any_count(flow_t *f) { return DRAW_WORD(f->g, "%c1", "%c3", "%c3", "%rounds"); }

static void counted_loop(flow_t *f) {
  list_t results = begin_results(f, MOST_CARRIED), carried = new_names(f, results.count);
  fuzz_emit(f->g, "scf.for %i$d = %c0 to $s step %c1 iter_args(", results.at[0], any_count(f));
  emit_each(f, "%v$d = %v$d", carried, any_tensors(f, results.count));
  fuzz_emit(f->g, ")");
  emit_result_types(f, results);
  add_yielding_body(f, carried, results.count);
  fuzz_emit(f->g, "  }\n");
  make_all_visible(f, results);
}

static void open_loop(flow_t *f) {
  int id = new_name(f), count = draw(f->g, 1, 2);
  list_t results = new_names(f, count), before = new_names(f, count), after = new_names(f, count);
  fuzz_emit(f->g, "  %last$d, ", id);
  emit_names(f, results);
  fuzz_emit(f->g, " = scf.while (%i$d = %c0, ", id);
  emit_each(f, "%v$d = %v$d", before, any_tensors(f, count));
  const char *types = count == 1 ? "(index, !t)" : "(index, !t, !t)";
  fuzz_emit(f->g, ") : $s -> $s {\n  %more$d = arith.cmpi ult, %i$d, $s : index\n", types, types,
            id, id, any_count(f));
  list_t passed = add_body(f, before, count);
  fuzz_emit(f->g, "  scf.condition(%more$d) %i$d, ", id, id);
  emit_names(f, passed);
  fuzz_emit(f->g, " : index, ");
  emit_types(f, passed);
  fuzz_emit(f->g, "\n  } do {\n^bb0(%j$d: index, ", id);
  emit_each(f, "%v$d: !t", after, after);
  fuzz_emit(f->g, "):\n  %next$d = arith.addi %j$d, %c1 : index\n", id, id);
  passed = add_body(f, after, count);
  fuzz_emit(f->g, "  scf.yield %next$d, ", id);
  emit_names(f, passed);
  fuzz_emit(f->g, " : index, ");
  emit_types(f, passed);
  fuzz_emit(f->g, "\n  }\n");
  make_all_visible(f, results);
}

/* A round reads only its own element of a shared output, so that rounds do not race. */
static void parallel_loop(flow_t *f) {
  list_t results = begin_results(f, 2), shared = new_names(f, results.count), parts = {0};
  fuzz_emit(f->g, "scf.forall (%own) in ($d) shared_outs(", draw(f->g, SIZE - 1, SIZE));
  emit_each(f, "%v$d = %v$d", shared, any_tensors(f, results.count));
  fuzz_emit(f->g, ")");
  emit_result_types(f, results);
  fuzz_emit(f->g, "    %mirrored = arith.subi %c5, %own : index\n");
  while (parts.count < results.count) {
    bool is_shared = chance(f->g, 2);
    int from = is_shared ? shared.at[draw(f->g, 0, shared.count - 1)] : any_tensor(f);
    int part = new_name(f), twice = new_name(f);
    fuzz_emit(f->g, "    %v$d = tensor.extract_slice %v$d[$s] [1] [1] : !t to !one\n", part, from,
              is_shared ? "%own" : "%mirrored");
    fuzz_emit(f->g,
              "    %v$d = linalg.add ins(%v$d, %v$d : !one, !one) outs(%v$d : !one) -> !one\n",
              twice, part, part, part);
    list_append(&parts, chance(f->g, 3) ? part : twice);
  }
  fuzz_emit(f->g, "    scf.forall.in_parallel {\n");
  for (int i = 0; i < parts.count; i++)
    fuzz_emit(f->g,
              "      tensor.parallel_insert_slice %v$d into %v$d[%own] [1] [1] : !one into !t\n",
              parts.at[i], shared.at[i]);
  fuzz_emit(f->g, "    }\n  }\n");
  make_all_visible(f, results);
}

/* A loop of branches, which only a function's own region can hold. */
static void loop_of_blocks(flow_t *f) {
  if (f->depth) return;
  int id = new_name(f), carried = new_name(f);
  fuzz_emit(f->g, "  cf.br ^head$d(%c0, %v$d : index, !t)\n^head$d(%i$d: index, %v$d: !t):\n", id,
            any_tensor(f), id, id, carried);
  fuzz_emit(f->g, "  %more$d = arith.cmpi ult, %i$d, $s : index\n", id, id, any_count(f));
  fuzz_emit(f->g, "  cf.cond_br %more$d, ^body$d, ^done$d\n^body$d:\n", id, id, id, id);
  int handed = add_body(f, LIST_OF(carried), 1).at[0];
  fuzz_emit(f->g, "  %next$d = arith.addi %i$d, %c1 : index\n", id, id);
  fuzz_emit(f->g, "  cf.br ^head$d(%next$d, %v$d : index, !t)\n^done$d:\n", id, id, handed, id);
  make_visible(f, carried);
}

static void add_steps(flow_t *f, int count) {
  typedef void (*step_t)(flow_t *);
  for (int i = 0; i < count; i++) {
    step_t step =
        DRAW_FROM(f->g, step_t, insert, insert, insert, combine, combine, make_anew, move_half,
                  move_half, reverse, through_vector, select_one, use_memory, call);
    if (f->depth < MOST_DEPTH && chance(f->g, 3))
      step = DRAW_FROM(f->g, step_t, branch, branch, counted_loop, counted_loop, open_loop,
                       parallel_loop, loop_of_blocks);
    step(f);
  }
}

/* ---- A program ---- */

static void add_function(generator_t *g, const char *head, bool is_entry) {
  flow_t f = {.g = g, .visible = {0, 1}, .visible_count = 2, .names = 2, .may_call = is_entry};
  list_t results = {.count = is_entry ? 3 : 2};
  fuzz_emit(g, "func.func $s(" PARAMETERS ") -> (", head);
  emit_types(&f, results);
  fuzz_emit(g, ")$s {\n", !is_entry && chance(g, 2) ? " attributes {no_inline}" : "");
  for (int i = 0; i < SIZE; i++) fuzz_emit(g, "  %c$d = arith.constant $d : index\n", i, i);
  fuzz_emit(g, "  %any = arith.index_castui %x : i32 to index\n"
               "  %rounds = arith.andi %any, %c3 : index\n");
  if (is_entry) combine(&f); /* a tensor that may be overwritten, which no argument may */
  add_steps(&f, is_entry ? draw(g, 2, 6) : draw(g, 0, 3));
  results = any_tensors(&f, results.count);
  results.at[0] = f.visible[f.visible_count - 1];
  fuzz_emit(g, "  return ");
  emit_typed(&f, results);
  fuzz_emit(g, "\n}\n");
}

void text_append_flow_program(text_t *text, uint64_t seed) {
  generator_t *g = NEW(generator_t);
  g->random = random_split((random_t){seed}, 2);
  g->term_count = 1; /* `emit` looks at the last */
  add_function(g, "@fuzzed", true);
  if (strstr(g->body.data, "@helper")) add_function(g, "private @helper", false);
  text_printf(text, "%s%s", preamble, g->body.data);
  text_free(&g->body);
  free(g);
}
