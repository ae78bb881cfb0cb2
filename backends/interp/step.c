/* Runs blocks, and moves values between their variables. */
#include "context/context.h"
#include "interp/dialects/dialects.h"
#include "support/clock.h"

/* ---- Operands and results ---- */

int64_t operand_index(const step_t *s, int i) {
  number_t x = step_require_defined(s, operand_number(s, i), "is used as an index or a size");
  return (int64_t)as_signed(operand_format(s, i), x);
}

bool operand_condition(const step_t *s, int i) {
  return step_require_defined(s, operand_number(s, i), "decides a branch").bits;
}

position_t operand_indices(const step_t *s, int first, int count) {
  position_t position = {{0}};
  for (int d = 0; d < count; d++) position.at[d] = operand_index(s, first + d);
  return position;
}

shape_t operand_mixed_list(const step_t *s, integers_t list, int *next) {
  if (list.count > MOST_DIMENSIONS)
    step_fail(s, LOCKSTEP_UNSUPPORTED, "interp takes at most %d dimensions", MOST_DIMENSIONS);
  shape_t filled = {0};
  for (int d = 0; d < list.count; d++)
    shape_append(&filled, is_dynamic(list.items[d]) ? operand_index(s, (*next)++) : list.items[d]);
  return filled;
}

shape_t operand_result_shape(const step_t *s, int first) {
  const shape_t *declared = &result_type(s)->shape;
  return operand_mixed_list(s, (integers_t){declared->sizes, declared->rank}, &first);
}

bool step_keeps_operands(const step_t *s) {
  const block_t *block = s->node->block;
  return s->frame->keeps_values && !block->owner->block && block == block->owner->regions.items[0];
}

static bool dies_here(const step_t *s, const variable_t *variable) {
  return variable->last_user == s->node && variable->last_uses == 1 && !variable->leaves_block &&
         !step_keeps_operands(s);
}

/* A reference to the operand's value, which is the frame's own if that is done with it. */
static value_t take_operand(const step_t *s, int i) {
  const variable_t *variable = s->node->operands.items[i];
  value_t value = *value_of(s, variable);
  if (!value.array || !dies_here(s, variable)) return retained(value);
  value_of(s, variable)->array = NULL;
  return value;
}

array_t *operand_for_update(const step_t *s, int i) {
  array_t *array = operand_array(s, i);
  const storage_t *storage = array->storage;
  bool is_unseen = dies_here(s, s->node->operands.items[i]) && array->references == 1 &&
                   storage->references == 1 && storage->owns_data && !storage->recipe;
  if (is_unseen || operand_type(s, i)->kind == TYPE_MEMREF) return array_retain(array);
  return array_clone(s, array);
}

void step_assign(const step_t *s, const variable_t *variable, value_t value) {
  array_release(s, value_of(s, variable)->array);
  *value_of(s, variable) = value;
}

void interp_give_value(const step_t *s, value_t value) {
  const type_t *type = result_type(s);
  if (value.array && type->is_ranked) step_require_shape(s, &value.array->shape, &type->shape);
  step_assign(s, s->node->results.items[s->result], value);
}

void step_pass(const step_t *from, int first, variable_t *const *to, size_t count) {
  value_t values[count + 1];
  for (size_t i = 0; i < count; i++) values[i] = take_operand(from, first + (int)i);
  for (size_t i = 0; i < count; i++) step_assign(from, to[i], values[i]);
}

void step_move(const step_t *s, variable_t *const *from, variable_t *const *to, size_t count) {
  for (size_t i = 0; i < count; i++) {
    step_assign(s, to[i], *value_of(s, from[i]));
    value_of(s, from[i])->array = NULL;
  }
}

/* ---- Elementwise ops ---- */

enum { MOST_ELEMENTWISE_OPERANDS = 5 }; /* tosa.rescale's */

static number_t apply(const step_t *s, const number_t *operands) {
  const definition_t *definition = s->node->definition;
  if (!(definition->traits & SEES_POISON))
    for (int i = 0; i < operands_of(s); i++)
      if (operands[i].poison) return (number_t){.poison = operands[i].poison};
  return definition->element(s, operands);
}

static void apply_to_scalars(step_t *s) {
  number_t operands[MOST_ELEMENTWISE_OPERANDS];
  for (int i = 0; i < operands_of(s); i++) operands[i] = operand_number(s, i);
  for (s->result = 0; s->result < results_of(s); s->result++) give_number(s, apply(s, operands));
}

/* An operand of lower rank lines up with the last dimensions. */
static number_t broadcast_element(const step_t *s, const array_t *array, const shape_t *shape,
                                  const int64_t *at) {
  int64_t from[MOST_DIMENSIONS];
  int missing = shape->rank - array->shape.rank;
  for (int d = 0; d < array->shape.rank; d++)
    from[d] = array->shape.sizes[d] == 1 ? 0 : at[missing + d];
  return array_read(s, array, from);
}

static number_t apply_at(const step_t *s, const int64_t *at) {
  number_t operands[MOST_ELEMENTWISE_OPERANDS];
  for (int i = 0; i < operands_of(s); i++) {
    const array_t *array = operand_array(s, i);
    operands[i] = array ? broadcast_element(s, array, s->plan, at) : operand_number(s, i);
  }
  return apply(s, operands);
}

static shape_t common_shape(const step_t *s) {
  bool broadcasts = s->node->definition->traits & BROADCASTS;
  shape_t shape = {.rank = -1};
  for (int i = 0; i < operands_of(s); i++)
    if (operand_array(s, i) && operand_shape(s, i)->rank > shape.rank) shape = *operand_shape(s, i);
  for (int i = 0; i < operands_of(s); i++) {
    const array_t *array = operand_array(s, i);
    for (int d = 0; array && d < array->shape.rank; d++) {
      int64_t size = array->shape.sizes[d];
      int64_t *common = &shape.sizes[shape.rank - array->shape.rank + d];
      if (broadcasts && *common == 1) *common = size;
      if (!broadcasts || size != 1) step_require_size(s, "size", size, *common);
    }
  }
  /* A zero point has rank 1, even beside data of rank 0. */
  if (result_type(s)->is_ranked && result_type(s)->shape.rank == 0) shape.rank = 0;
  return shape;
}

static void apply_to_arrays(step_t *s) {
  if (result_type(s)->kind == TYPE_MEMREF)
    step_fail(s, LOCKSTEP_UNSUPPORTED, "interp does not cast the elements of a memref");
  shape_t shape = common_shape(s);
  for (s->result = 0; s->result < results_of(s); s->result++)
    array_define_planned(s, &shape, apply_at, &shape, sizeof shape);
}

void step_run_elementwise(const step_t *s) {
  step_t each = *s;
  if (s->node->is_scalar)
    apply_to_scalars(&each);
  else
    apply_to_arrays(&each);
}

/* ---- Blocks ---- */

static void run_node(const step_t *outer, const node_t *node) {
  step_t s = step_at(outer, node);
  const definition_t *definition = node->definition;
  if (definition->traits & MAY_ROUND && s.run->witness)
    s.run->witness->may_round |= operand_format(&s, 0)->is_float;
  if (definition->run)
    definition->run(&s);
  else
    step_run_elementwise(&s);
  if (node->dying.count && !step_keeps_operands(&s))
    LIST_EACH (variable, node->dying) step_assign(&s, *variable, (value_t){0});
}

step_t step_enter(const step_t *s, const block_t *block) {
  int open_loops = s->run->open_loops;
  s->run->advanced |= !open_loops;
  for (;;) {
    step_count(s, (int64_t)block->nodes.count);
    for (size_t i = 0; i + 1 < block->nodes.count; i++) run_node(s, block->nodes.items[i]);
    step_t end = step_at(s, terminator_of(block));
    if (end.node->definition->run) end.node->definition->run(&end);
    s->run->open_loops = open_loops + (end.node->successors.count > 0);
    if (!end.node->successors.count) return end;
    block = interp_take_branch(&end);
  }
}

void step_run_region(const step_t *s, const block_t *block) {
  if (!block) return;
  step_t end = step_enter(s, block);
  step_pass(&end, 0, s->node->results.items, s->node->results.count);
}

number_t step_evaluate_at(const step_t *s, const block_t *block, const int64_t *at) {
  for (size_t d = 0; d < block->arguments.count; d++)
    value_of(s, block->arguments.items[d])->number = index_number(at[d]);
  step_t end = step_enter(s, block);
  return operand_number(&end, 0);
}

void step_descend(const step_t *s) {
  enum { MOST_DEPTH = 1000 }; /* a level takes up to some 4 KiB of the C stack */
  if (++s->run->depth > MOST_DEPTH)
    step_fail(s, LOCKSTEP_UNSUPPORTED, "interp follows calls only %d deep", MOST_DEPTH);
}

void step_call(const step_t *s, const node_t *function, const value_t *arguments,
               value_t *results) {
  const block_t *body = function->regions.items[0];
  int64_t bytes = (int64_t)(sizeof(frame_t) + (size_t)function->slot_count * sizeof(value_t));
  step_t inside = {s->run, heap_allocate(s, &s->run->heap, bytes), function, 0, NULL};
  bool is_entry = s->run->depth == 0;
  inside.frame->keeps_values =
      is_entry ? s->run->witness && s->run->witness->samples : step_keeps_operands(s);
  for (size_t i = 0; i < body->arguments.count; i++)
    *value_of(&inside, body->arguments.items[i]) = arguments[i];
  const storage_t *top = s->run->stack;
  step_descend(s);
  step_t end = step_enter(&inside, body);
  storage_pop_to(&end, top);
  s->run->depth--;
  for (int i = 0; i < operands_of(&end); i++) results[i] = retained(operand_value(&end, i));
  if (inside.frame->keeps_values) return;
  for (int i = 0; i < function->slot_count; i++) array_release(s, inside.frame->slots[i].array);
  heap_release(&s->run->heap, inside.frame);
}

void step_look_at_clock(const step_t *s) {
  enum { STEPS_BETWEEN_LOOKS = 4096 };
  run_t *run = s->run;
  run->next_look_at_clock = run->steps + STEPS_BETWEEN_LOOKS;
  run->status =
      context_pulse(run->interpreter->context, run->advanced || !run->open_loops, run->error);
  run->advanced = false;
  if (run->status != LOCKSTEP_OK) longjmp(run->exit, 1);
  if (run->witness && run->steps > run->witness->free_steps && clock_seconds() > run->deadline)
    step_fault(s, LOCKSTEP_FAULT_TIMEOUT, "the interpreter's budget ran out here");
}
