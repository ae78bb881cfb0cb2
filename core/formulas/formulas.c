/* Launches as formulas in a function's sizes.
 *
 * The lowered host code computes each grid and block from the arguments' sizes. Following those
 * operands back gives a graph of expressions, which can be printed, or evaluated for given sizes
 * with no compiler. A launch's roots are the nodes that it needs. */
#include "api/objects.h"
#include "formulas/expression.h"
#include "ir/gpu.h"
#include "jit/program.h"

#include <inttypes.h>
#include <lockstep/formulas.h>

/* Positions among the roots. Up to SHARED, they follow a launch's groups of operands. */
enum { GRID = 0, BLOCK = 3, CLUSTER = 6, SHARED = 9, CONDITION = 10, EXTENTS = 11 };
enum { MOST_ROOTS = EXTENTS + LOCKSTEP_MAX_RANK };

typedef struct {
  lockstep_site_t shown;
  lockstep_launch_t launch;
  int roots[MOST_ROOTS], root_count;
  char *texts[MOST_ROOTS];
  LIST(int) steps; /* the nodes that the roots need, in order */
} launch_site_t;

typedef struct {
  char *name;
  int node;
} name_t;

struct lockstep_formulas {
  lockstep_module_t *module;
  nodes_t nodes;
  LIST(name_t) names;
  LIST(launch_site_t) sites;
};

/* ---- The arguments ---- */

/* The parser keeps no name, but it keeps where the name stands. */
static void append_argument_name(text_t *text, const lockstep_entry_t *entry, size_t index) {
  place_t place = place_of(mlirValueGetLocation(
      block_argument(op_body(ir_find_symbol(entry->source, entry->name)), (int)index)));
  size_t length = 0;
  const char *line = lockstep_module_line(
      entry->module, place.file && same_string(place.file, "-") ? entry->module->name : place.file,
      place.line, &length);
  const char *at =
      line && place.column >= 1 && (size_t)place.column < length ? line + place.column - 1 : "";
  if (*at == '%' && !strchr("0123456789", at[1]))
    text_append(text, at + 1, strcspn(at + 1, ": \t\r\n"));
  else
    text_printf(text, "arg%zu", index);
}

/* Gives `node` a name, or with NO_NODE a new symbol that starts out as `fallback`. */
static int name_node(lockstep_formulas_t *f, const char *argument, size_t index, const char *field,
                     int dim, int node, int fallback) {
  text_t suffix = {0}, name = {0}, numbered = {0};
  text_printf(&suffix, dim < 0 ? "%s" : "%s%d", field, dim);
  text_printf(&name, "%s%s", argument, suffix.data);
  text_printf(&numbered, "arg%zu%s", index, suffix.data);
  if (node == NO_NODE) {
    node = formula_add_node(&f->nodes, SYMBOL, fallback, NO_NODE, NO_NODE);
    f->nodes.items[node].name = name.data;
  }
  LIST_PUSH(&f->names, (name_t){name.data, node});
  LIST_PUSH(&f->names, (name_t){numbered.data, node});
  text_free(&suffix);
  return node;
}

/* The node for a size that the function fixes, or ties to an earlier one; else NO_NODE. */
static int settled_size(lockstep_formulas_t *f, const param_t *params, const argument_nodes_t *all,
                        size_t index, int dim) {
  if (params[index].required_shape[dim] != LOCKSTEP_DYNAMIC)
    return formula_add_constant(&f->nodes, params[index].required_shape[dim]);
  for (size_t i = 0; params[index].required_class[dim] >= 0 && i <= index; i++)
    for (int d = 0; d < (i < index ? params[i].info.rank : dim); d++)
      if (params[i].required_class[d] == params[index].required_class[dim]) return all[i].sizes[d];
  return NO_NODE;
}

/* Without a module in `f`, it is known by its number. */
static void add_argument(lockstep_formulas_t *f, const lockstep_entry_t *entry,
                         argument_nodes_t *all, size_t index) {
  const param_t *param = &entry->params[index];
  argument_nodes_t *own = &all[index];
  text_t name = {0};
  if (f->module)
    append_argument_name(&name, entry, index);
  else
    text_printf(&name, "arg%zu", index);
  bool is_scalar = param->info.kind == LOCKSTEP_SCALAR;
  own->value = name_node(f, name.data, index, is_scalar ? "" : ".address", -1, NO_NODE,
                         is_scalar ? NO_NODE : formula_add_constant(&f->nodes, 0));
  int rank = param->info.likely_rank;
  for (int d = 0; d < rank; d++)
    own->sizes[d] = name_node(f, name.data, index, ".dim", d,
                              settled_size(f, entry->params, all, index, d), NO_NODE);
  for (int d = rank - 1, dense = formula_add_constant(&f->nodes, 1); d >= 0; d--) {
    own->strides[d] =
        name_node(f, name.data, index, ".stride", d, param->dense ? dense : NO_NODE, dense);
    dense = d == rank - 1 ? own->sizes[d]
                          : formula_add_node(&f->nodes, MULTIPLY, own->sizes[d], dense, NO_NODE);
  }
  text_free(&name);
}

/* ---- The sites ---- */

static int read_condition(formula_reader_t *reader, MlirOperation op) {
  int condition = NO_NODE;
  for (MlirOperation parent; !op_is(parent = op_parent(op), "func.func"); op = parent) {
    if (!op_is(parent, "scf.if")) continue;
    int test = formula_read_value(reader, op_operand(parent, 0));
    if (mlirOperationGetBlock(op).ptr != op_body(parent).ptr)
      test = formula_add_node(reader->nodes, NOT, test, NO_NODE, NO_NODE);
    condition = condition == NO_NODE
                    ? test
                    : formula_add_node(reader->nodes, AND, test, condition, NO_NODE);
  }
  return condition;
}

/* A node comes after its operands, so one backward sweep marks all that the roots need. */
static void find_steps(const nodes_t *nodes, launch_site_t *site) {
  bool *needed = NEW_ARRAY(bool, nodes->count);
  for (int i = 0; i < site->root_count; i++) needed[site->roots[i]] = true;
  for (size_t node = nodes->count; node-- > 0;)
    for (int i = 0; needed[node] && i < 3; i++)
      if (nodes->items[node].operands[i] != NO_NODE) needed[nodes->items[node].operands[i]] = true;
  for (size_t node = 0; node < nodes->count; node++)
    if (needed[node] && nodes->items[node].op != CONSTANT) LIST_PUSH(&site->steps, (int)node);
  free(needed);
}

static void write_texts(nodes_t *nodes, launch_site_t *site, bool conditional) {
  int64_t fixed_bytes = site->launch.static_shared_bytes;
  for (int i = 0; i < site->root_count; i++) {
    int node = site->roots[i];
    if (i == SHARED && fixed_bytes)
      node = nodes->items[node].op == CONSTANT
                 ? formula_add_constant(nodes, fixed_bytes + nodes->items[node].value)
                 : formula_add_node(nodes, ADD, node, formula_add_constant(nodes, fixed_bytes),
                                    NO_NODE);
    text_t text = {0};
    formula_append_expression(&text, nodes, node);
    site->texts[i] = text.data;
  }
  lockstep_site_t *shown = &site->shown;
  *shown = (lockstep_site_t){site->launch.kernel,
                             site->launch.strategy,
                             site->launch.line,
                             conditional ? site->texts[CONDITION] : NULL,
                             .shared_bytes = site->texts[SHARED],
                             .extent_count = site->launch.extent_count};
  for (int d = 0; d < 3; d++) {
    shown->grid[d] = site->texts[GRID + d];
    shown->block[d] = site->texts[BLOCK + d];
    shown->cluster[d] = site->texts[CLUSTER + d];
  }
  for (int i = 0; i < shown->extent_count; i++) shown->extents[i] = site->texts[EXTENTS + i];
}

static void add_site(lockstep_formulas_t *f, formula_reader_t *reader, MlirOperation op,
                     const value_list_t *extents) {
  launch_site_t site = {.launch = lower_describe_launch(op), .root_count = EXTENTS};
  for (int i = GRID; i <= SHARED; i++) {
    segment_t size = op_segment(op, LAUNCH_GRID + i);
    site.roots[i] = size.count ? formula_read_value(reader, op_operand(op, size.first))
                               : formula_add_constant(&f->nodes, i != SHARED);
  }
  int condition = read_condition(reader, op);
  site.roots[CONDITION] = condition == NO_NODE ? formula_add_constant(&f->nodes, 1) : condition;
  for (size_t i = 0; has_extents(&site.launch) && i < extents->count; i++)
    site.roots[site.root_count++] = formula_read_value(reader, extents->items[i]);
  site.launch.extent_count = site.root_count - EXTENTS;
  find_steps(&f->nodes, &site);
  write_texts(&f->nodes, &site, condition != NO_NODE);
  LIST_PUSH(&f->sites, site);
}

static formula_reader_t begin_reading(lockstep_formulas_t *f, const lockstep_entry_t *entry,
                                      MlirOperation module) {
  argument_nodes_t *arguments = NEW_ARRAY(argument_nodes_t, entry->argument_count);
  for (size_t i = 0; i < entry->argument_count; i++) add_argument(f, entry, arguments, i);
  return (formula_reader_t){
      &f->nodes, op_body(ir_find_symbol(module, entry->name)), arguments, {0}};
}

static void end_reading(formula_reader_t *reader) {
  map_free(&reader->known);
  free((void *)reader->arguments);
}

static void read_module(lockstep_formulas_t *f, const lockstep_entry_t *entry,
                        MlirOperation module) {
  formula_reader_t reader = begin_reading(f, entry, module);
  op_list_t ops = ir_collect_ops(module, "func.call gpu.launch_func");
  value_list_t extents = {0};
  LIST_EACH (op, ops) {
    if (op_is(*op, "gpu.launch_func")) add_site(f, &reader, *op, &extents);
    if (!same_string(op_string_attr(*op, "callee"), EXTENT_FUNCTION)) continue;
    int64_t position = 0;
    if (!constant_int(op_operand(*op, 0), &position) || position < 0) continue;
    if (position == 0) extents.count = 0;
    LIST_PUSH(&extents, op_operand(*op, 1));
  }
  LIST_FREE(&extents);
  LIST_FREE(&ops);
  end_reading(&reader);
}

lockstep_status_t lockstep_entry_result_formula(const lockstep_entry_t *entry, size_t result,
                                                int32_t dim, lockstep_writer_t write, void *user,
                                                lockstep_error_t *error) {
  REQUIRE(entry);
  REQUIRE(write);
  int position = dim;
  for (size_t i = 0; i < entry->result_count; i++) {
    int rank = lockstep_entry_result(entry, i)->rank;
    if (rank == LOCKSTEP_UNRANKED)
      return FAIL(error, LOCKSTEP_UNSUPPORTED, "result %zu is unranked", i);
    position += i < result ? rank : 0;
  }
  if (result >= entry->result_count || dim < 0 || dim >= lockstep_entry_result(entry, result)->rank)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "there is no dimension %d of result %zu", dim,
                result);
  MlirOperation module = mlirOperationClone(entry->source);
  lockstep_status_t status = api_reduce_to_result_sizes(module, entry->name, error);
  if (status == LOCKSTEP_OK) status = run_passes(module, "lower-affine,canonicalize", error);
  if (status == LOCKSTEP_OK) {
    lockstep_formulas_t *f = NEW(lockstep_formulas_t);
    formula_reader_t reader = begin_reading(f, entry, module);
    text_t text = {0};
    formula_append_expression(
        &text, &f->nodes,
        formula_read_value(&reader, op_operand(mlirBlockGetTerminator(reader.body), position)));
    write(user, text.data, text.size);
    text_free(&text);
    end_reading(&reader);
    lockstep_formulas_destroy(f);
  }
  mlirOperationDestroy(module);
  return status;
}

static bool is_lowered_launch(MlirOperation op) {
  return op_is(op, "gpu.launch_func") && !ir_enclosing_op(op, "func.func").ptr;
}

lockstep_status_t lockstep_formulas_create(const lockstep_entry_t *entry,
                                           lockstep_backend_t *backend,
                                           const lockstep_options_t *given,
                                           lockstep_formulas_t **out_formulas,
                                           lockstep_error_t *error) {
  REQUIRE(out_formulas);
  *out_formulas = NULL;
  REQUIRE(entry);
  REQUIRE(backend);
  lockstep_error_t ignored;
  lockstep_options_t options;
  TRY(api_read_options(given, &options, error));
  lockstep_source_t source = entry_source(entry, &options);
  MlirOperation module = NO_OP;
  TRY(api_backend_lower(backend, &source, &module, error ? error : &ignored));
  /* These leave only the sizes and strides of arguments. */
  lockstep_status_t status = run_passes(module,
                                        "func.func(resolve-shaped-type-result-dims,expand-strided-"
                                        "metadata,lower-affine,canonicalize,cse)",
                                        error);
  MlirOperation lowered = ir_find_op(module, is_lowered_launch);
  if (status == LOCKSTEP_OK && lowered.ptr)
    status = FAIL_AT(error, LOCKSTEP_UNSUPPORTED, lowered,
                     "host code in the llvm dialect has no formulas; give sizes, with --shape");
  if (status == LOCKSTEP_OK) {
    *out_formulas = NEW(lockstep_formulas_t);
    (*out_formulas)->module = entry->module;
    entry->module->references++;
    read_module(*out_formulas, entry, module);
  }
  mlirOperationDestroy(module);
  return status;
}

void lockstep_formulas_destroy(lockstep_formulas_t *f) {
  if (!f) return;
  LIST_EACH (site, f->sites) {
    for (int i = 0; i < site->root_count; i++) free(site->texts[i]);
    LIST_FREE(&site->steps);
  }
  LIST_EACH (name, f->names) free(name->name);
  LIST_FREE(&f->sites);
  LIST_FREE(&f->names);
  LIST_FREE(&f->nodes);
  lockstep_module_destroy(f->module);
  free(f);
}

const lockstep_site_t *lockstep_formulas_site(const lockstep_formulas_t *f, size_t index) {
  if (!f) return NULL;
  return index < f->sites.count ? &f->sites.items[index].shown : NULL;
}

/* ---- Evaluating ---- */

lockstep_status_t lockstep_formulas_bind(lockstep_formulas_t *f, const char *name, int64_t value,
                                         lockstep_error_t *error) {
  REQUIRE(f);
  REQUIRE(name);
  formula_node_t *node = NULL;
  LIST_EACH (known, f->names)
    if (!node && same_string(known->name, name)) node = &f->nodes.items[known->node];
  if (!node || node->op > SYMBOL)
    return FAIL(error, LOCKSTEP_NOT_FOUND, "no size that can be bound is called '%s'", name);
  if (value < 0 && strstr(name, ".dim"))
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s cannot be negative", name);
  if ((node->op == CONSTANT || node->is_bound) && node->value != value)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s cannot be %" PRId64 ": %s is %" PRId64, name,
                value, node->op == CONSTANT ? "it always" : node->name, node->value);
  node->is_bound = true;
  node->value = value;
  return LOCKSTEP_OK;
}

void lockstep_formulas_unbind_all(lockstep_formulas_t *f) {
  if (!f) return;
  LIST_EACH (name, f->names) f->nodes.items[name->node].is_bound = false;
}

lockstep_status_t lockstep_formulas_evaluate(lockstep_formulas_t *f, size_t index,
                                             const lockstep_launch_t **out_launch,
                                             lockstep_error_t *error) {
  REQUIRE(out_launch);
  *out_launch = NULL;
  REQUIRE(f);
  if (index >= f->sites.count)
    return FAIL(error, LOCKSTEP_NOT_FOUND, "there is no site %zu", index);
  launch_site_t *site = &f->sites.items[index];
  formula_node_t *nodes = f->nodes.items;
  const formula_node_t *open = formula_compute_nodes(nodes, site->steps.items, site->steps.count);
  if (open && open->op == SYMBOL)
    return FAIL(error, LOCKSTEP_INVALID_ARGUMENT, "%s is not bound", open->name);
  if (open)
    return FAIL(error, LOCKSTEP_UNSUPPORTED,
                "the launch at line %d depends on data or on a loop; lockstep_plan follows loops",
                site->launch.line);
  lockstep_launch_t *launch = &site->launch;
  for (int d = 0; d < 3; d++) {
    launch->grid[d] = nodes[site->roots[GRID + d]].value;
    launch->block[d] = nodes[site->roots[BLOCK + d]].value;
    launch->cluster[d] = nodes[site->roots[CLUSTER + d]].value;
  }
  launch->dynamic_shared_bytes = nodes[site->roots[SHARED]].value;
  for (int i = 0; i < launch->extent_count; i++)
    launch->extents[i] = nodes[site->roots[EXTENTS + i]].value;
  if (!nodes[site->roots[CONDITION]].value || !launch->grid[0] || !launch->grid[1] ||
      !launch->grid[2])
    return LOCKSTEP_OK;
  TRY(jit_check_launch(f->module->name, launch, &ir_hopper_limits, error));
  *out_launch = launch;
  return LOCKSTEP_OK;
}
