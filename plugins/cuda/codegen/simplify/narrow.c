/* A temporary that holds widened 16-bit values, perhaps times a constant, is kept in 16 bits: its
 * readers widen and scale. That halves its traffic, and lets tensor cores read it. PyTorch's
 * attention has three such, for its queries, keys and values.
 *
 * Likewise, sums that all their readers round to 16 bits are rounded once, by the kernel that makes
 * them. */
#include "codegen/simplify/statement.h"

/* The 16-bit value that is all there is to the statement's result, or null. */
static MlirValue find_narrow(const statement_t *writer) {
  MlirValue value = op_operand(yield_of(writer), 0);
  strip_scale(&value);
  if (!op_is(defining_op(value), "arith.extf")) return NO_VALUE;
  value = op_operand(defining_op(value), 0);
  if (ir_bit_width(type_of(value)) == 16 && ir_defined_inside(value, writer->holder)) return value;
  return NO_VALUE;
}

/* Where the life of what the statement at `position` wrote ends; 0 if a later one updates it. */
static size_t find_end(const sequence_t *sequence, size_t position, MlirValue buffer) {
  while (++position < sequence->statements.count) {
    const statement_t *later = &sequence->statements.items[position];
    if (statement_writes(later, buffer))
      return statement_overwrites(later, buffer) && !statement_reads(later, buffer) ? position : 0;
  }
  return position;
}

static void widen_in_reader(const sequence_t *sequence, statement_t *reader, size_t index,
                            const statement_t *writer, MlirValue narrow, MlirValue stored) {
  reference_t wide = reader->references.items[index], reference = wide;
  reference.buffer = stored;
  map_t values = {0};
  bind_value(&values, narrow, statement_add_reference(reader, reference, type_of(narrow)));
  builder_t b =
      statement_body_builder(sequence, mlirBlockGetFirstOperation(op_body(reader->holder)));
  mlirValueReplaceAllUsesOfWith(
      wide.inner, statement_body_clone_slice(&b, op_operand(yield_of(writer), 0), &values));
  map_free(&values);
}

static void narrow_output(sequence_t *sequence, size_t position) {
  statement_t *writer = &sequence->statements.items[position];
  reference_t *output = (reference_t *)statement_output(writer);
  if (!output || !is_temporary(sequence, output->buffer) || value_is_used(output->inner) ||
      statement_reductions(writer) || !statement_overwrites(writer, output->buffer))
    return;
  MlirValue narrow = find_narrow(writer), buffer = output->buffer;
  size_t end = find_end(sequence, position, buffer);
  if (!narrow.ptr || !end) return;

  MlirValue stored = sequence_allocate(sequence, type_of(narrow), buffer_size(output));
  for (size_t later = position + 1; later < end; later++) {
    statement_t *reader = &sequence->statements.items[later];
    for (size_t i = 0; i < reader->references.count; i++)
      if (same_value(reader->references.items[i].buffer, buffer))
        widen_in_reader(sequence, reader, i, writer, narrow, stored);
    statement_drop_unused(reader);
  }
  output->buffer = stored;
  mlirValueSetType(output->inner, type_of(narrow));
  mlirOperationSetOperands(yield_of(writer), 1, &narrow);
  statement_drop_unused(writer);
}

/* The one op that uses this input, if that rounds it to 16 bits. */
static MlirOperation find_rounding(const reference_t *input) {
  if (!ir_has_one_use(input->inner)) return NO_OP;
  MlirOperation user = mlirOpOperandGetOwner(mlirValueGetFirstUse(input->inner));
  bool rounds = op_is(user, "arith.truncf") && !op_has_attr(user, "roundingmode") &&
                ir_bit_width(type_of(op_result(user, 0))) == 16;
  return rounds ? user : NO_OP;
}

/* The type that the statements from `first` to `end` all round the buffer to, or null. */
static MlirType find_rounded_type(const sequence_t *sequence, size_t first, size_t end,
                                  MlirValue buffer) {
  MlirType type = {NULL};
  for (size_t position = first; position < end; position++)
    LIST_EACH (input, sequence->statements.items[position].references) {
      if (!same_value(input->buffer, buffer)) continue;
      MlirOperation rounding = find_rounding(input);
      if (!rounding.ptr || (type.ptr && !mlirTypeEqual(type, type_of(op_result(rounding, 0)))))
        return (MlirType){NULL};
      type = type_of(op_result(rounding, 0));
    }
  return type;
}

static statement_t build_rounding(const sequence_t *sequence, const statement_t *reduction,
                                  MlirValue stored) {
  reference_t sums = *statement_output(reduction);
  loop_set_t loops = reference_loops(reduction, &sums);
  statement_t rounding = statement_create_over(sequence, reduction, loops);
  reference_t reference = reference_on(reduction, sums, loops);
  reference.is_output = false;
  MlirValue value = statement_add_reference(&rounding, reference, type_of(sums.inner));
  reference.buffer = stored;
  reference.is_output = true;
  MlirValue old = statement_add_reference(&rounding, reference, element_type(type_of(stored)));
  builder_t b = statement_body_builder(sequence, yield_of(&rounding));
  value = build_cast(&b, "arith.truncf", value, type_of(old));
  mlirOperationSetOperands(yield_of(&rounding), 1, &value);
  return rounding;
}

static void round_sums(sequence_t *sequence, size_t position) {
  const statement_t *reduction = &sequence->statements.items[position];
  const reference_t *output = statement_output(reduction);
  if (!output || !is_temporary(sequence, output->buffer) || !statement_reductions(reduction) ||
      !statement_overwrites(reduction, output->buffer))
    return;
  MlirValue buffer = output->buffer;
  size_t end = find_end(sequence, position, buffer);
  MlirType type = find_rounded_type(sequence, position + 1, end, buffer);
  /* A reader right behind the sums shares their kernel as it is. */
  if (!type.ptr || (statement_reads(reduction + 1, buffer) && !statement_reductions(reduction + 1)))
    return;

  MlirValue stored = sequence_allocate(sequence, type, buffer_size(output));
  for (size_t later = position + 1; later < end; later++) {
    statement_t *reader = &sequence->statements.items[later];
    for (size_t i = 0; i < reader->references.count; i++) {
      reference_t input = reader->references.items[i];
      if (!same_value(input.buffer, buffer)) continue;
      input.buffer = stored;
      ir_replace_op(find_rounding(&input), VALUES(statement_add_reference(reader, input, type)));
    }
    statement_drop_unused(reader);
  }
  sequence_insert(sequence, position + 1, build_rounding(sequence, reduction, stored));
}

void sequence_narrow_temporaries(sequence_t *sequence) {
  for (size_t position = 0; position < sequence->statements.count; position++)
    narrow_output(sequence, position);
}

void sequence_round_sums(sequence_t *sequence) {
  for (size_t position = 0; position < sequence->statements.count; position++)
    round_sums(sequence, position);
}
