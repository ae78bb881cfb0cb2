/* Arrays, and pointers into them.
 *
 * A pointer is a number that is the same on every backend: its array's index, plus one, above
 * TILE_OFFSET_BITS bits of an offset in bytes. Nearly always its array is known beforehand, and an
 * access goes straight to that memref. Otherwise the high bits choose among the arrays of its
 * type. */
#include "frontends/tile/translate/translator.h"

#include "frontends/tile/watch/watch.h"

MlirValue array_address(builder_t *b, int array) {
  return build_int(b, int_type(b, 64), (int64_t)(array + 1) << TILE_OFFSET_BITS);
}

static MlirType stored_type(const tile_array_t *array) {
  return element_type(type_of(array->memory));
}

static int add_array(translator_t *t, const char *name, MlirValue memory) {
  tile_array_t array = {.name = string_copy(name), .memory = memory};
  if (memory.ptr) array.least_bytes = (int)type_bytes(stored_type(&array));
  LIST_PUSH(&t->arrays, array);
  return (int)t->arrays.count - 1;
}

static MlirValue flatten(builder_t *b, MlirValue memref) {
  int rank = rank_of(type_of(memref));
  MlirValue count = ix(b, 1);
  for (int d = 0; d < rank; d++) count = ix_mul(b, count, build_dim(b, memref, d));
  return rank == 1 ? memref : build_flat_view(b, memref, count);
}

static int add_global(translator_t *t, const tile_op_t *op) {
  for (size_t i = t->launch->arguments.count; i < t->arrays.count; i++)
    if (!t->arrays.items[i].is_private && same_string(t->arrays.items[i].name, op->text))
      return (int)i;
  const tile_global_t *global = tile_find_global(t->launch->program, op->text);
  builder_t outside = builder_before(t->grid);
  int bits = bits_in_memory(global->type->number);
  return add_array(t, op->text,
                   tile_build_global(&outside, global->type, global->value, bits, false));
}

static int add_allocation(translator_t *t, const tile_op_t *op) {
  const number_type_t *number = result_tile(op)->number;
  int64_t count = max_i64(number->bits == 4 ? ceil_div(op->count, 2) : op->count, 1);
  int array =
      add_array(t, "an alloca", tile_create_buffer(t, tile_stored_type(&t->b, number), count));
  t->arrays.items[array].is_private = true;
  return array;
}

/* ---- Origins: a data flow analysis, which goes over the ops until nothing changes ---- */

static bool is_pointer_or_view(const tile_value_t *value) {
  return value->type->has_pointers ||
         (value->type->kind != TYPE_TILE && value->type->kind != TYPE_TOKEN);
}

static bool add_origin(const translator_t *t, const tile_value_t *value, int origin) {
  int *known = &held(t, value)->origin;
  if (origin == UNKNOWN_YET || *known == origin || *known == ANY_ARRAY) return false;
  *known = *known == UNKNOWN_YET ? origin : ANY_ARRAY;
  return true;
}

/* The values are lined up at their ends, since a `for` has its bounds and its counter first. */
static bool pass_origins(const translator_t *t, tile_values_t from, tile_values_t to) {
  bool changed = false;
  for (size_t i = 1; i <= from.count && i <= to.count; i++)
    changed |= add_origin(t, to.items[to.count - i], held(t, from.items[from.count - i])->origin);
  return changed;
}

static bool trace_control(const translator_t *t, const tile_op_t *op) {
  const tile_op_t *owner = tile_op_is(op, "continue break") ? enclosing_loop(op) : op;
  if (tile_op_is(op, "yield")) return pass_origins(t, op->operands, op->parent->results);
  if (tile_op_is(op, "break")) return pass_origins(t, op->operands, owner->results);
  bool changed = pass_origins(t, op->operands, owner->blocks[0].arguments);
  return (tile_op_is(owner, "for") && pass_origins(t, op->operands, owner->results)) || changed;
}

static bool trace_op(translator_t *t, const tile_op_t *op) {
  if (tile_op_is(op, "for loop yield continue break")) return trace_control(t, op);
  bool changed = false;
  LIST_EACH (argument, op->blocks[0].arguments) /* a reduction's */
    if (is_pointer_or_view(*argument)) changed |= add_origin(t, *argument, ANY_ARRAY);
  LIST_EACH (result, op->results) {
    if (!is_pointer_or_view(*result)) continue;
    LIST_EACH (operand, op->operands) changed |= add_origin(t, *result, held(t, *operand)->origin);
    if (held(t, *result)->origin != UNKNOWN_YET) continue;
    if (tile_op_is(op, "int_to_ptr")) changed |= add_origin(t, *result, ANY_ARRAY);
    if (tile_op_is(op, "get_global")) changed |= add_origin(t, *result, add_global(t, op));
    if (tile_op_is(op, "alloca")) changed |= add_origin(t, *result, add_allocation(t, op));
  }
  return changed;
}

static bool visit_ops(translator_t *t, const tile_op_t *first,
                      bool (*visit)(translator_t *, const tile_op_t *)) {
  bool changed = false;
  for (const tile_op_t *op = first; op; op = op->next) {
    changed |= visit(t, op);
    for (size_t i = 0; i < COUNT_OF(op->blocks); i++)
      changed |= visit_ops(t, op->blocks[i].first, visit);
  }
  return changed;
}

/* What the arrays hold that a pointer of unknown origin can reach: its own numbers, or else others
 * of that size. */
static MlirType reachable_type(const translator_t *t, const number_type_t *number) {
  MlirType own = tile_stored_type(&t->b, number), other = own;
  LIST_EACH (array, t->arrays) {
    if (!array->memory.ptr) continue;
    if (mlirTypeEqual(stored_type(array), own)) return own;
    if (type_bytes(stored_type(array)) == type_bytes(own)) other = stored_type(array);
  }
  return other;
}

static bool can_reach(const translator_t *t, const tile_value_t *pointer,
                      const tile_array_t *array) {
  int origin = held(t, pointer)->origin;
  if (origin >= 0) return array == &t->arrays.items[origin];
  return array->memory.ptr &&
         mlirTypeEqual(stored_type(array), reachable_type(t, pointer->type->number));
}

static bool note_access(translator_t *t, const tile_op_t *op) {
  if (!op->target) return false;
  int bytes = (int)ceil_div(op->target->type->number->bits, 8);
  LIST_EACH (array, t->arrays) {
    if (!can_reach(t, op->target, array)) continue;
    array->is_written |= op->writes;
    array->least_bytes = (int)min_i64(array->least_bytes, bytes);
  }
  return false;
}

void tile_find_arrays(translator_t *t) {
  const tile_launch_t *launch = t->launch;
  const tile_block_t *body = &launch->kernel->body;
  builder_t outside = builder_before(t->grid);
  for (size_t i = 0; i < launch->kernel->value_count; i++) t->values[i].origin = UNKNOWN_YET;
  for (size_t i = 0; i < launch->arguments.count; i++) {
    MlirValue argument = launch->arguments.items[i];
    bool is_array = is_memref(type_of(argument));
    add_array(t, launch->names[i], is_array ? flatten(&outside, argument) : NO_VALUE);
    if (i < body->arguments.count && is_pointer_or_view(body->arguments.items[i]))
      add_origin(t, body->arguments.items[i], is_array ? (int)i : ANY_ARRAY);
  }
  while (visit_ops(t, body->first, trace_op)) continue;
  visit_ops(t, body->first, note_access);
}

void tile_watch_arrays(translator_t *t, builder_t *b, bool private_ones) {
  LIST_EACH (array, t->arrays)
    if (array->is_written && array->is_private == private_ones)
      tile_build_call(b, TILE_WATCH_ARRAY,
                      VALUES(ix(b, array - t->arrays.items), build_dim(b, array->memory, 0),
                             ix(b, type_bytes(stored_type(array))), ix(b, array->least_bytes)),
                      array->name, false);
}

/* ---- Following a pointer ---- */

static MlirValue size_in_bytes(builder_t *b, const tile_array_t *array) {
  return ix_times(b, build_dim(b, array->memory, 0), type_bytes(stored_type(array)));
}

static MlirValue with_any_size(builder_t *b, MlirValue memory) {
  return build_cast(b, "memref.cast", memory,
                    ir_parse_type(b, "memref<?x%s>", type_string(element_type(type_of(memory)))));
}

/* A pointer into none of them gets a size of 0, so the access fails its check. */
static MlirValue choose_array(translator_t *t, const tile_value_t *pointer, MlirValue address,
                              access_target_t *target) {
  builder_t *b = &t->b;
  MlirValue bytes = ix(b, 0);
  target->name = "the array that its pointer is into";
  target->start = build_with_int(b, "arith.andi", address, -(INT64_C(1) << TILE_OFFSET_BITS));
  LIST_EACH (array, t->arrays) {
    if (!can_reach(t, pointer, array)) continue;
    MlirValue own = tile_to_index(b, array_address(b, (int)(array - t->arrays.items)));
    MlirValue is_it = build_cmpi(b, "eq", target->start, own);
    MlirValue memory = with_any_size(b, array->memory);
    target->memory = target->memory.ptr ? build_select(b, is_it, memory, target->memory) : memory;
    bytes = build_select(b, is_it, size_in_bytes(b, array), bytes);
  }
  if (!target->memory.ptr)
    target->memory = tile_create_buffer(t, tile_stored_type(b, target->number), 1);
  return bytes;
}

access_target_t tile_find_target(translator_t *t, const tile_value_t *pointer, MlirValue address) {
  builder_t *b = &t->b;
  int origin = held(t, pointer)->origin;
  int bits = bits_in_memory(pointer->type->number);
  access_target_t target = {.number = pointer->type->number};
  MlirValue bytes = NO_VALUE;
  address = tile_to_index(b, address);
  if (origin < 0) {
    bytes = choose_array(t, pointer, address, &target);
  } else {
    const tile_array_t *array = &t->arrays.items[origin];
    target.name = array->name;
    target.memory = array->memory;
    target.start = ix(b, (int64_t)(origin + 1) << TILE_OFFSET_BITS);
    bytes = size_in_bytes(b, array);
  }
  MlirValue offset = ix_sub(b, address, target.start);
  if (bits == 4) {
    target.index = ix_times(b, offset, 2);
    target.count = ix_times(b, bytes, 2);
    return target;
  }
  tile_require(b, ix_divisible(b, offset, bits / 8), LOCKSTEP_FAULT_OUT_OF_BOUNDS, offset, NO_VALUE,
               "a pointer to %s is misaligned, at byte {a} of %s", target.number->name,
               target.name);
  target.index = build_with_int(b, "arith.shrsi", offset, __builtin_ctz((unsigned)bits / 8));
  target.count = ix_div(b, bytes, ix(b, bits / 8));
  return target;
}

/* ---- Ops that make pointers, views and tokens ---- */

static void point_to_array(translator_t *t, const tile_op_t *op) {
  held_t *pointer = held(t, op->results.items[0]);
  pointer->scalar = array_address(&t->b, pointer->origin);
}

static void fill_list(translator_t *t, const int64_t *known, int rank, tile_values_t dynamic,
                      MlirValue *out) {
  for (int d = 0, next = 0; d < rank; d++)
    out[d] = known[d] == TILE_DYNAMIC ? tile_to_index(&t->b, held(t, dynamic.items[next++])->scalar)
                                      : ix(&t->b, known[d]);
}

static void make_tensor_view(translator_t *t, const tile_op_t *op) {
  const tile_type_t *type = result_tile(op);
  tensor_view_t *view = NEW(tensor_view_t);
  LIST_PUSH(&t->views, view);
  view->address = operand_scalar(t, op, 0);
  fill_list(t, type->shape, type->rank, op->sizes, view->sizes);
  fill_list(t, type->strides, type->rank, op->strides, view->strides);
  held(t, op->results.items[0])->view = view;
}

/* The rest is in its type. */
static void make_tile_view(translator_t *t, const tile_op_t *op) {
  tile_define_as(t, op->results.items[0], held(t, op->operands.items[0]));
}

/* Launches never overlap, and an array has one address, so the fences only pass a token on. */
static void join_tokens(translator_t *t, const tile_op_t *op) {
  MlirValue token = op->operands.count ? operand_scalar(t, op, 0) : ix(&t->b, 0);
  for (size_t i = 1; i < op->operands.count; i++)
    token = tile_build_call(&t->b, TILE_WATCH_JOIN, VALUES(token, operand_scalar(t, op, i)), NULL,
                            true);
  held(t, op->results.items[0])->scalar = token;
}

const translation_t array_ops[] = {
    {"get_global alloca", .translate = point_to_array},
    {"make_tensor_view", .translate = make_tensor_view},
    {"make_partition_view make_strided_view make_gather_scatter_view", .translate = make_tile_view},
    {"make_token join_tokens memory_fence_alias_tko gdc_wait_tko gdc_launch_dependents_tko",
     .translate = join_tokens},
    {0},
};
