/* From the host code's arithmetic to expressions. */
#include "formulas/expression.h"
#include "ir/effects.h"

static int unknown(formula_reader_t *reader) {
  return formula_add_node(reader->nodes, UNKNOWN, NO_NODE, NO_NODE, NO_NODE);
}

static const argument_nodes_t *argument_of(const formula_reader_t *reader, MlirValue value) {
  if (!mlirValueIsABlockArgument(value) || ir_defining_block(value).ptr != reader->body.ptr)
    return NULL;
  return &reader->arguments[mlirBlockArgumentGetArgNumber(value)];
}

static MlirValue without_casts(MlirValue memref) {
  while (op_is_any(defining_op(memref), "memref.cast tensor.cast"))
    memref = op_operand(defining_op(memref), 0);
  return memref;
}

static int read_size(formula_reader_t *reader, MlirValue memref, int64_t dim) {
  const argument_nodes_t *argument = argument_of(reader, without_casts(memref));
  return argument && dim >= 0 && dim < LOCKSTEP_MAX_RANK ? argument->sizes[dim] : unknown(reader);
}

/* Its results are the base, the offset, the sizes and the strides. The base is the first element.
 */
static int read_metadata(formula_reader_t *reader, MlirValue value) {
  MlirValue memref = op_operand(defining_op(value), 0);
  enum { FIRST_SIZE = 2 };
  int field = (int)mlirOpResultGetResultNumber(value) - FIRST_SIZE;
  int rank = rank_of(type_of(memref));
  const argument_nodes_t *argument = argument_of(reader, without_casts(memref));
  if (!argument) return unknown(reader);
  if (field < 0) return formula_add_constant(reader->nodes, 0);
  return field < rank ? argument->sizes[field] : argument->strides[field - rank];
}

static int read_address(formula_reader_t *reader, MlirValue memref) {
  const argument_nodes_t *argument = argument_of(reader, ir_memory_root(memref));
  return argument ? argument->value : formula_add_constant(reader->nodes, 0);
}

static bool is_one_less(MlirValue value, MlirValue than) {
  int64_t known = 0;
  if (constant_int(than, &known)) return ir_is_constant(value, known - 1);
  MlirOperation sum = defining_op(value);
  return op_is(sum, "arith.addi") && same_value(op_operand(sum, 0), than) &&
         ir_is_constant(op_operand(sum, 1), -1);
}

/* The generators write ceildiv(x, y) as (x + (y - 1)) / y. */
static int read_ceil_division(formula_reader_t *reader, MlirOperation division) {
  MlirOperation sum = defining_op(op_operand(division, 0));
  if (!op_is(division, "arith.divui") || !op_is(sum, "arith.addi")) return NO_NODE;
  MlirValue divisor = op_operand(division, 1);
  if (!is_one_less(op_operand(sum, 1), divisor)) return NO_NODE;
  int dividend = formula_read_value(reader, op_operand(sum, 0));
  return formula_add_node(reader->nodes, CEIL_DIVIDE, dividend, formula_read_value(reader, divisor),
                          NO_NODE);
}

static int read_arithmetic(formula_reader_t *reader, MlirOperation op) {
  /* arith.cmpi has eq, ne and four signed orderings, as operator_t has, and then the unsigned four.
   */
  enum { SIGNED_PREDICATES = 6, ORDERINGS = 4 };
  static const char *const names[] = {[ADD] = "addi",
                                      [SUBTRACT] = "subi",
                                      [MULTIPLY] = "muli",
                                      [DIVIDE] = "divui divsi",
                                      [REMAINDER] = "remui remsi",
                                      [CEIL_DIVIDE] = "ceildivui ceildivsi",
                                      [FLOOR_DIVIDE] = "floordivsi",
                                      [MINIMUM] = "minsi minui",
                                      [MAXIMUM] = "maxsi maxui",
                                      [AND] = "andi",
                                      [OR] = "ori",
                                      [XOR] = "xori",
                                      [SHIFT_LEFT] = "shli",
                                      [SHIFT_RIGHT] = "shrui shrsi",
                                      [LEADING_ZEROS] = "ctlz",
                                      [SELECT] = "select",
                                      [EQUAL] = "cmpi"};
  const char *name = op_in_dialects(op, "arith math") ? strchr(op_name(op), '.') + 1 : "?";
  size_t found = 0;
  while (found < COUNT_OF(names) && !(names[found] && string_is_one_of(name, names[found])))
    found++;
  if (found == COUNT_OF(names)) return unknown(reader);
  int operands[3] = {NO_NODE, NO_NODE, NO_NODE};
  for (int i = 0; i < operand_count(op); i++)
    operands[i] = formula_read_value(reader, op_operand(op, i));
  int64_t predicate = op_int_attr(op, "predicate", 0);
  bool is_unsigned = predicate >= SIGNED_PREDICATES || string_ends_with(name, "ui");
  if (predicate >= SIGNED_PREDICATES) predicate -= ORDERINGS;
  int node = formula_add_node(reader->nodes, (operator_t)((int64_t)found + predicate), operands[0],
                              operands[1], operands[2]);
  reader->nodes->items[node].is_unsigned = is_unsigned;
  return node;
}

static int read_new_value(formula_reader_t *reader, MlirValue value) {
  MlirOperation op = defining_op(value);
  int64_t known = 0;
  if (argument_of(reader, value)) return argument_of(reader, value)->value;
  if (constant_int(value, &known))
    return formula_add_constant(reader->nodes,
                                ir_bit_width(type_of(value)) == 1 ? known & 1 : known);
  if (op_is_any(op, "memref.dim tensor.dim") && constant_int(op_operand(op, 1), &known))
    return read_size(reader, op_operand(op, 0), known);
  if (op_is(op, "memref.extract_strided_metadata")) return read_metadata(reader, value);
  if (op_is(op, "memref.extract_aligned_pointer_as_index"))
    return read_address(reader, op_operand(op, 0));
  if (op_is_any(op, "arith.index_cast arith.index_castui arith.extsi arith.extui arith.trunci"))
    return formula_read_value(reader, op_operand(op, 0));
  int rounded_up = op.ptr && operand_count(op) ? read_ceil_division(reader, op) : NO_NODE;
  return rounded_up != NO_NODE ? rounded_up : read_arithmetic(reader, op);
}

int formula_read_value(formula_reader_t *reader, MlirValue value) {
  int node = (int)(uintptr_t)map_get(&reader->known, value.ptr) - 1;
  if (node == NO_NODE) node = read_new_value(reader, value);
  map_put(&reader->known, value.ptr, (const void *)(uintptr_t)(node + 1));
  return node;
}
