/* The only functions outside the module that the interpreter knows: those that print. It writes
 * what MLIR's runner libraries would, and hands observed values to the caller. */
#include "interp/dialects/dialects.h"
#include "lower/runtime_names.h"
#include "support/clock.h"
#include "support/tensor.h"

#include <inttypes.h>
#include <stdio.h>

static __attribute__((format(printf, 2, 3))) void emit(const step_t *s, const char *format, ...) {
  if (s->run->witness) return; /* the other side has printed it already */
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
}

static void emit_number(const step_t *s, const format_t *format, number_t x) {
  step_require_defined(s, x, "is printed");
  if (format->is_complex)
    emit(s, "(%g,%g)", number_to_double(format, real_part(format, x)),
         number_to_double(format, imaginary_part(format, x)));
  else if (format->is_float)
    emit(s, "%g", number_to_double(format, x));
  else if (format->is_unsigned)
    emit(s, "%" PRIu64, (uint64_t)x.bits);
  else
    emit(s, "%" PRId64, (int64_t)as_integer(format, x));
}

typedef struct {
  const char *open, *close;
  bool lines_up; /* as the runner's printMemref: a line for each row, and spaces by the rank */
} brackets_t;

static void emit_nested(const step_t *s, const array_t *array, const format_t *format,
                        const brackets_t *brackets, position_t *position, int d) {
  if (d == array->shape.rank) {
    emit_number(s, format, array_read(s, array, position->at));
    return;
  }
  bool breaks_line = brackets->lines_up && d + 1 < array->shape.rank;
  emit(s, "%s", brackets->open);
  for (position->at[d] = 0; position->at[d] < array->shape.sizes[d]; position->at[d]++) {
    if (position->at[d])
      emit(s, ", %s%*s", breaks_line ? "\n" : "", brackets->lines_up ? d + 1 : 0, "");
    emit_nested(s, array, format, brackets, position, d + 1);
  }
  emit(s, "%s", brackets->close);
}

static void emit_array(const step_t *s, const format_t *format, const brackets_t *brackets) {
  const array_t *array = operand_array(s, 0);
  if (!array->shape.rank) emit(s, "%s", brackets->open);
  emit_nested(s, array, format, brackets, &(position_t){{0}}, 0);
  if (!array->shape.rank) emit(s, "%s", brackets->close);
}

static const char *punctuation(const char *name) {
  static const char *const marks[][2] = {{"newline printNewline", "\n"},
                                         {"comma printComma", ", "},
                                         {"open printOpen", "( "},
                                         {"close printClose", " )"}};
  for (size_t i = 0; i < COUNT_OF(marks); i++)
    if (string_is_one_of(name, marks[i][0])) return marks[i][1];
  return "";
}

void interp_vector_print(const step_t *s) {
  if (op_has_attr(s->node->op, "stringLiteral")) {
    emit(s, "%s", op_string_attr(s->node->op, "stringLiteral"));
    return;
  }
  if (operands_of(s)) {
    format_t format = *operand_format(s, 0);
    format.is_unsigned |= mlirTypeIsAIndex(element_type(operand_type(s, 0)->mlir));
    if (operand_array(s, 0))
      emit_array(s, &format, &(brackets_t){"( ", " )", false});
    else
      emit_number(s, &format, operand_number(s, 0));
  }
  emit(s, "%s", punctuation(node_word(s->node, "punctuation")));
}

static void emit_list(const step_t *s, const char *name, const int64_t *items, int count) {
  emit(s, " %s = [", name);
  for (int d = 0; d < count; d++) emit(s, "%s%" PRId64, d ? ", " : "", items[d]);
  emit(s, "]");
}

static void print_memref(const step_t *s) {
  const array_t *array = operand_array(s, 0);
  emit(s, "Unranked Memref base@ = %p rank = %d offset = %" PRId64, (void *)array->storage->data,
       array->shape.rank, array->offset);
  emit_list(s, "sizes", array->shape.sizes, array->shape.rank);
  emit_list(s, "strides", array->strides, array->shape.rank);
  emit(s, " data = \n");
  emit_array(s, array->format, &(brackets_t){"[", "]", true});
  emit(s, "\n");
}

/* ---- lockstep_derive_observed. runtime_names.h describes its calls. ---- */

static void observe(const step_t *s, int site_operand, const array_t *array) {
  const lockstep_invocation_t *invocation = s->run->invocation;
  int64_t site = operand_index(s, site_operand);
  int64_t packed = operand_index(s, site_operand + 1);
  DLTensor value = {.data = array->storage->data,
                    .device = HOST_DEVICE,
                    .ndim = array->shape.rank,
                    .shape = (int64_t *)array->shape.sizes,
                    .strides = (int64_t *)array->strides};
  memcpy(&value.dtype, &packed, sizeof value.dtype);
  FOR_EACH_INDEX (at, &array->shape)
    step_require_defined(s, array_read(s, array, at), "is printed");
  if (invocation->visit_printed && value.ndim <= LOCKSTEP_MAX_RANK)
    invocation->visit_printed(invocation->user, (size_t)(site >> 32), (int32_t)site, &value);
}

static void observe_array(const step_t *s) {
  array_t *dense = array_clone(s, operand_array(s, 0));
  observe(s, 1, dense);
  array_release(s, dense);
}

/* A float arrives as an f64, and is handed over in the type that it had. */
static void observe_number(const step_t *s) {
  enum { SITE, DTYPE, VALUE };
  int64_t packed = operand_index(s, DTYPE);
  DLDataType dtype;
  memcpy(&dtype, &packed, sizeof dtype);
  format_t format = *operand_format(s, VALUE);
  number_t x = operand_number(s, VALUE);
  if (format.is_float && dtype.bits < format.width) {
    MlirContext context = mlirOperationGetContext(s->node->op);
    MlirType type = dtype.bits == 32 ? mlirF32TypeGet(context) : mlirF16TypeGet(context);
    format_of_type(dtype.code == kDLBfloat ? mlirBF16TypeGet(context) : type, &format);
    x = with_poison(rounded(&format, number_to_double(operand_format(s, VALUE), x)), x.poison);
  }
  array_t *scalar = array_create(s, &format, &(shape_t){0}, 0);
  array_write_nth(s, scalar, 0, x);
  observe(s, SITE, scalar);
  array_release(s, scalar);
}

/* ---- By name ---- */

#define NUMBER_PRINTERS "printF16 printBF16 printF32 printF64 printI64"
#define MEMREF_PRINTERS                                                                            \
  "printMemrefF16 printMemrefBF16 printMemrefF32 printMemrefF64 printMemrefI8 printMemrefI16 "     \
  "printMemrefI32 printMemrefI64 printMemrefInd printMemrefC32 printMemrefC64"
#define NUMBER_OBSERVERS RUNTIME_OBSERVE_INTEGER " " RUNTIME_OBSERVE_FLOAT

bool interp_has_external(const char *name) {
  return *punctuation(name) || interp_is_tile_call(name) ||
         starts_with(name, OBSERVE_BUFFER_PREFIX) ||
         string_is_one_of(name,
                          NUMBER_PRINTERS " " MEMREF_PRINTERS " " NUMBER_OBSERVERS " rtclock");
}

void interp_call_external(const step_t *s, const char *name, int first_argument) {
  bool takes_array = operands_of(s) && operand_array(s, 0);
  if (first_argument) step_fail(s, LOCKSTEP_UNSUPPORTED, "interp calls '%s' only directly", name);
  if (interp_call_tile(s, name)) return;
  if (starts_with(name, OBSERVE_BUFFER_PREFIX) && takes_array && operands_of(s) == 3)
    observe_array(s);
  else if (string_is_one_of(name, NUMBER_OBSERVERS) && operands_of(s) == 3)
    observe_number(s);
  else if (string_is_one_of(name, MEMREF_PRINTERS) && takes_array && !results_of(s))
    print_memref(s);
  else if (string_is_one_of(name, NUMBER_PRINTERS) && operands_of(s) && !takes_array &&
           !results_of(s))
    emit_number(s, operand_format(s, 0), operand_number(s, 0));
  else if (same_string(name, "rtclock") && results_of(s) == 1 && result_format(s)->is_float)
    give_number(s, real_result(s, clock_seconds()));
  else if (*punctuation(name) && !results_of(s))
    emit(s, "%s", punctuation(name));
  else
    step_fail(s, LOCKSTEP_UNSUPPORTED, "'%s' is declared with a type that it does not have", name);
}
