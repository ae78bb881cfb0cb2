#include "codegen/simplify/statement.h"

/* ---- Making and changing ---- */

statement_t statement_create(const sequence_t *sequence, MlirLocation location) {
  builder_t b = sequence->b;
  b.location = location;
  MlirBlock body = ir_create_block(&b, NO_TYPES);
  MlirOperation holder =
      build_with_regions(&b, "scf.execute_region", NO_VALUES, NO_TYPES, NO_ATTRS, &body, 1);
  b = builder_at_end(holder);
  build_op(&b, "linalg.yield", NO_VALUES, NO_TYPES, NO_ATTRS);
  mlirOperationRemoveFromParent(holder);
  return (statement_t){.holder = holder};
}

statement_t statement_create_over(const sequence_t *sequence, const statement_t *other,
                                  loop_set_t loops) {
  statement_t statement = statement_create(sequence, mlirOperationGetLocation(other->holder));
  for (int loop = 0; loop < other->rank; loop++)
    if (loops & loop_bit(loop)) statement.extents[statement.rank++] = other->extents[loop];
  return statement;
}

reference_t reference_on(const statement_t *statement, reference_t reference, loop_set_t loops) {
  int kept = 0;
  for (int loop = 0; loop < statement->rank; loop++)
    if (loops & loop_bit(loop)) reference.strides[kept++] = reference.strides[loop];
  while (kept < MOST_LOOPS) reference.strides[kept++] = 0;
  return reference;
}

statement_t statement_copy(const statement_t *statement) {
  statement_t copy = {.rank = statement->rank, .holder = mlirOperationClone(statement->holder)};
  memcpy(copy.extents, statement->extents, sizeof copy.extents);
  LIST_EACH (original, statement->references) {
    reference_t reference = *original;
    reference.inner =
        block_argument(op_body(copy.holder), (int)mlirBlockArgumentGetArgNumber(original->inner));
    LIST_PUSH(&copy.references, reference);
  }
  return copy;
}

void statement_free(statement_t *statement) {
  mlirOperationDestroy(statement->holder);
  LIST_FREE(&statement->references);
}

void sequence_insert(sequence_t *sequence, size_t position, statement_t statement) {
  LIST_PUSH(&sequence->statements, statement);
  statement_t *at = sequence->statements.items + position;
  memmove(at + 1, at, (sequence->statements.count - 1 - position) * sizeof *at);
  *at = statement;
}

builder_t statement_body_builder(const sequence_t *sequence, MlirOperation op) {
  builder_t b = sequence->b;
  b.block = mlirOperationGetBlock(op);
  b.before = op;
  b.location = mlirOperationGetLocation(op_parent(op));
  return b;
}

MlirValue statement_add_reference(statement_t *statement, reference_t reference, MlirType type) {
  reference.inner = mlirBlockAddArgument(op_body(statement->holder), type,
                                         mlirOperationGetLocation(statement->holder));
  LIST_PUSH(&statement->references, reference);
  return reference.inner;
}

MlirValue sequence_allocate(sequence_t *sequence, MlirType element, int64_t count) {
  MlirValue buffer = build_alloc(&sequence->b, element, VALUES(ix(&sequence->b, count)));
  bind_value(&sequence->temporaries, buffer, buffer);
  return buffer;
}

static bool is_in_body(MlirOperation op) { return op.ptr && !op_parent(op_parent(op)).ptr; }

MlirValue statement_body_clone_slice(builder_t *b, MlirValue value, map_t *values) {
  MlirOperation op = defining_op(value);
  if (is_in_body(op) && !map_get(values, value.ptr)) {
    for (int i = 0; i < operand_count(op); i++)
      statement_body_clone_slice(b, op_operand(op, i), values);
    ir_clone_op(b, op, values);
  }
  return bound_value(values, value);
}

/* Forward, so that each op is visited once. */
bool statement_body_value_needs(MlirValue value, MlirValue argument) {
  map_t reached = {0};
  bind_value(&reached, argument, argument);
  FOR_EACH_OP (op, ir_defining_block(argument)) {
    bool follows = false;
    for (int i = 0; i < operand_count(op); i++)
      follows |= map_get(&reached, op_operand(op, i).ptr) != NULL;
    for (int i = 0; follows && i < result_count(op); i++)
      bind_value(&reached, op_result(op, i), argument);
  }
  bool needs = map_get(&reached, value.ptr);
  map_free(&reached);
  return needs;
}

void statement_drop_unused(statement_t *statement) {
  ir_erase_dead_ops(statement->holder);
  size_t kept = 0;
  LIST_EACH (reference, statement->references)
    if (reference->is_output || value_is_used(reference->inner))
      statement->references.items[kept++] = *reference;
  statement->references.count = kept;
}

/* ---- Queries ---- */

loop_set_t reference_loops(const statement_t *statement, const reference_t *reference) {
  loop_set_t loops = 0;
  for (int loop = 0; loop < statement->rank; loop++)
    if (reference->strides[loop]) loops |= loop_bit(loop);
  return loops;
}

int64_t statement_points(const statement_t *statement, loop_set_t loops) {
  int64_t points = 1;
  for (int loop = 0; loop < statement->rank; loop++)
    if (loops & loop_bit(loop)) points *= statement->extents[loop];
  return points;
}

bool statement_loads(const statement_t *statement) {
  LIST_EACH (reference, statement->references)
    if (reference->buffer.ptr && value_is_used(reference->inner)) return true;
  return false;
}

bool statement_is_fill(const statement_t *statement) {
  return statement->references.count == 1 && !statement_loads(statement);
}

int statement_op_count(const statement_t *statement) {
  int count = -1; /* for the yield */
  FOR_EACH_OP (op, op_body(statement->holder)) count++;
  return count;
}

int64_t reference_last(const statement_t *statement, const reference_t *position) {
  int64_t largest = position->offset;
  for (int loop = 0; loop < statement->rank; loop++)
    largest += position->strides[loop] * (statement->extents[loop] - 1);
  return largest;
}

bool reference_overhangs(const statement_t *statement, const reference_t *reference) {
  return reference->offset < 0 || reference_last(statement, reference) >= buffer_size(reference);
}

int reference_order(const statement_t *statement, const reference_t *reference, int *order) {
  int count = 0;
  for (int loop = 0; loop < statement->rank; loop++) {
    if (!reference->strides[loop]) continue;
    int at = count++;
    for (; at && reference->strides[order[at - 1]] < reference->strides[loop]; at--)
      order[at] = order[at - 1];
    order[at] = loop;
  }
  return count;
}

bool reference_overlaps(const statement_t *statement, const reference_t *reference) {
  int order[MOST_LOOPS];
  int64_t reach = 0;
  for (int i = reference_order(statement, reference, order); i-- > 0;) {
    if (reference->strides[order[i]] <= reach) return true;
    reach += reference->strides[order[i]] * (statement->extents[order[i]] - 1);
  }
  return false;
}

const reference_t *statement_output(const statement_t *statement) {
  if (operand_count(yield_of(statement)) != 1) return NULL;
  LIST_EACH (reference, statement->references)
    if (reference->is_output) return reference;
  return NULL;
}

loop_set_t statement_reductions(const statement_t *statement) {
  loop_set_t loops = loop_bit(statement->rank) - 1;
  LIST_EACH (reference, statement->references)
    if (reference->is_output) loops &= ~reference_loops(statement, reference);
  return loops;
}

bool statement_reads(const statement_t *statement, MlirValue buffer) {
  LIST_EACH (reference, statement->references)
    if (reference->buffer.ptr && value_is_used(reference->inner) &&
        ir_may_alias(reference->buffer, buffer))
      return true;
  return false;
}

bool statement_writes(const statement_t *statement, MlirValue buffer) {
  LIST_EACH (reference, statement->references)
    if (reference->is_output && ir_may_alias(reference->buffer, buffer)) return true;
  return false;
}

bool statement_overwrites(const statement_t *statement, MlirValue buffer) {
  LIST_EACH (reference, statement->references)
    if (reference->is_output && same_value(reference->buffer, buffer) &&
        statement_points(statement, reference_loops(statement, reference)) ==
            buffer_size(reference))
      return true;
  return false;
}

ptrdiff_t sequence_last_writer(const sequence_t *sequence, size_t end, MlirValue buffer) {
  ptrdiff_t position = (ptrdiff_t)end - 1;
  while (position >= 0 && !statement_writes(&sequence->statements.items[position], buffer))
    position--;
  return position;
}

/* ---- The steps in order ---- */

static bool is_read_later(const sequence_t *sequence, size_t position, MlirValue buffer) {
  while (++position < sequence->statements.count) {
    const statement_t *later = &sequence->statements.items[position];
    if (statement_reads(later, buffer)) return true;
    if (statement_overwrites(later, buffer)) return false;
  }
  return !is_temporary(sequence, buffer);
}

static void remove_dead_statements(sequence_t *sequence) {
  for (size_t position = sequence->statements.count; position-- > 0;) {
    statement_t *statement = &sequence->statements.items[position];
    bool is_dead = body_is_speculatable(op_body(statement->holder));
    LIST_EACH (reference, statement->references)
      is_dead = is_dead &&
                !(reference->is_output && is_read_later(sequence, position, reference->buffer));
    if (!is_dead) continue;
    statement_free(statement);
    memmove(statement, statement + 1,
            (--sequence->statements.count - position) * sizeof *statement);
  }
}

static void simplify_sequence(const MlirOperation *generics, size_t count, const target_t *target,
                              op_list_t *out) {
  sequence_t sequence = sequence_read(generics, count);
  sequence_forward_values(&sequence);
  remove_dead_statements(&sequence);
  /* What is left of a narrowed temporary's writer may be a mere copy. */
  sequence_narrow_temporaries(&sequence);
  sequence_forward_values(&sequence);
  remove_dead_statements(&sequence);
  sequence_join_pieces(&sequence);
  remove_dead_statements(&sequence);
  if (target->has_wgmma) sequence_split_sides(&sequence);
  sequence_round_sums(&sequence);
  sequence_split_searches(&sequence);
  sequence_align_loops(&sequence);
  sequence_write(&sequence, out);
  for (size_t i = 0; i < count; i++) mlirOperationDestroy(generics[i]);
}

void sequence_simplify(op_list_t *run, const target_t *target) {
  op_list_t simplified = {0};
  for (size_t first = 0; first < run->count;) {
    size_t end = first;
    while (end < run->count && statement_can_hold(run->items[end])) end++;
    if (end > first) simplify_sequence(run->items + first, end - first, target, &simplified);
    if (end < run->count) LIST_PUSH(&simplified, run->items[end]);
    first = end + 1;
  }
  LIST_FREE(run);
  *run = simplified;
}
