/* The loop over the grid, and the way from an op to its definition. */
#include "frontends/tile/translate/translator.h"

#include "ir/effects.h"

MlirLocation tile_location_of(const builder_t *b, place_t place) {
  return mlirLocationFileLineColGet(b->context, string_ref(place.file), (unsigned)place.line,
                                    (unsigned)place.column);
}

MlirValue tile_build_call(builder_t *b, const char *callee, values_t operands, const char *text,
                          bool has_result) {
  MlirOperation call =
      build_call(b, callee, operands, has_result ? TYPES(index_type(b)) : NO_TYPES);
  if (text) op_set_attr(call, TILE_TEXT_ATTR, string_attr(b, text));
  return has_result ? op_result(call, 0) : NO_VALUE;
}

void tile_require(builder_t *b, MlirValue ok, lockstep_fault_kind_t kind, MlirValue a,
                  MlirValue b_value, const char *format, ...) {
  text_t message = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&message, format, arguments);
  va_end(arguments);
  build_check(b, ok, kind, text_string(&message), a, b_value);
  text_free(&message);
}

/* The reader lets through no op that lacks one. */
static const translation_t *find_definition(const tile_op_t *op) {
  static const translation_t *const tables[] = {elementwise_ops, shape_ops, reduction_ops,
                                                control_ops,     array_ops, debugging_ops};
  for (size_t i = 0; i < COUNT_OF(tables); i++)
    for (const translation_t *definition = tables[i]; definition->names; definition++)
      if (tile_op_is(op, definition->names)) return definition;
  abort();
}

void tile_translate_op(translator_t *t, const tile_op_t *op) {
  t->b.location = tile_location_of(&t->b, op->place);
  if (op->target) {
    tile_translate_access(t, op);
    return;
  }
  const translation_t *definition = find_definition(op);
  if (definition->translate)
    definition->translate(t, op);
  else
    tile_define_by_recipe(t, op, definition);
}

static void bind_parameters(translator_t *t) {
  tile_values_t parameters = t->launch->kernel->body.arguments;
  for (size_t i = 0; i < parameters.count; i++) {
    MlirValue argument = t->launch->arguments.items[i];
    held(t, parameters.items[i])->scalar =
        is_memref(type_of(argument)) ? array_address(&t->b, (int)i) : argument;
  }
}

typedef struct {
  bool has_atomics;
  bool may_wait; /* it reads memory in a loop that has no count */
} contact_t;

static void survey_contact(const tile_op_t *first, bool is_in_open_loop, contact_t *contact) {
  for (const tile_op_t *op = first; op; op = op->next) {
    contact->has_atomics |= op->target && op->order != ORDER_WEAK;
    contact->may_wait |= op->target && op->reads && is_in_open_loop;
    for (size_t i = 0; i < COUNT_OF(op->blocks); i++)
      survey_contact(op->blocks[i].first, is_in_open_loop || tile_op_is(op, "loop"), contact);
  }
}

/* Atomics order the blocks as they happen to run, which hides a reliance on the first block being
 * first. So odd variations run them backward, unless one might wait for an earlier one. */
static MlirValue choose_block(translator_t *t, MlirValue turn, MlirValue count) {
  builder_t *b = &t->b;
  contact_t contact = {0};
  survey_contact(t->launch->kernel->body.first, false, &contact);
  if (!contact.has_atomics || contact.may_wait) return turn;
  MlirValue from_end = ix_sub(b, ix_plus(b, count, -1), turn);
  return build_select(b, ix_divisible(b, t->variation, 2), turn, from_end);
}

/* Blocks are numbered with x fastest. */
static void begin_grid(translator_t *t) {
  builder_t *b = &t->b;
  MlirValue sizes[3], count = ix(b, 1);
  for (int d = 0; d < 3; d++) {
    sizes[d] = ix_max(b, t->launch->grid[d], ix(b, 0));
    tile_require(b, build_cmpi(b, "sle", sizes[d], ix(b, d ? UINT16_MAX : INT32_MAX)),
                 LOCKSTEP_FAULT_NONE, sizes[d], ix(b, d ? UINT16_MAX : INT32_MAX),
                 "cannot launch: the grid's %c size is {a}, and the limit is {b}", 'x' + d);
    count = ix_mul(b, count, sizes[d]);
  }
  for (int d = 0; d < 3; d++) sizes[d] = ix_max(b, sizes[d], ix(b, 1));
  t->grid = ir_begin_parallel(b, VALUES(count));
  op_set_attr(t->grid, TILE_GRID_ATTR, unit_attr(b));
  MlirValue rest = choose_block(t, block_argument(op_body(t->grid), 0), count);
  for (int d = 0; d < 3; d++) {
    t->block[d] = ix_rem(b, rest, sizes[d]);
    rest = ix_div(b, rest, sizes[d]);
  }
}

static void translate_kernel(translator_t *t) {
  builder_t *b = &t->b;
  t->variation = tile_build_call(b, TILE_SCRAMBLES, NO_VALUES, NULL, true);
  begin_grid(t);
  tile_find_arrays(t);
  builder_t before = builder_before(t->grid);
  tile_watch_arrays(t, &before, false);
  tile_build_call(b, TILE_WATCH_BLOCK, (values_t){t->block, 3}, NULL, false);
  tile_watch_arrays(t, b, true);
  bind_parameters(t);
  t->exit = tile_create_variable(t, index_type(b));
  build_store(b, ix(b, 0), t->exit, NO_VALUES);
  tile_translate_ops(t, t->launch->kernel->body.first);
  LIST_EACH (buffer, t->buffers) build_op(b, "memref.dealloc", VALUES(*buffer), NO_TYPES, NO_ATTRS);
  ir_end_parallel(b, t->grid);
  tile_build_call(b, TILE_WATCH_FINISH, NO_VALUES, NULL, false);
}

lockstep_status_t tile_build_launch(builder_t *b, const tile_launch_t *launch,
                                    lockstep_error_t *error) {
  translator_t t = {.b = *b,
                    .launch = launch,
                    .values = NEW_ARRAY(held_t, launch->kernel->value_count),
                    .error = error};
  t.b.location = tile_location_of(b, launch->kernel->place);
  op_set_attr(b->table, TILE_MODULE_ATTR, unit_attr(b));
  translate_kernel(&t);
  LIST_EACH (array, t.arrays) free(array->name);
  LIST_EACH (view, t.views) free(*view);
  LIST_FREE(&t.arrays);
  LIST_FREE(&t.views);
  LIST_FREE(&t.buffers);
  free(t.values);
  return t.status;
}
