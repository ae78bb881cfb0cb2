/* The host function that launches a kernel in PTX or Tile IR, as far as the two are alike. */
#include "api/launcher.h"

launcher_t launcher_create(lockstep_module_t *module, place_t place, lockstep_error_t *error) {
  launcher_t l = {
      .module = module, .source = mlirOperationClone(module->op), .place = place, .error = error};
  l.b = builder_at_end(l.source);
  l.b.location = mlirLocationFileLineColGet(l.b.context, string_ref(place.file),
                                            (unsigned)place.line, (unsigned)place.column);
  return l;
}

lockstep_status_t launcher_refuse(const launcher_t *l, const char *format, ...) {
  text_t cause = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&cause, format, arguments);
  va_end(arguments);
  if (l->place.line)
    error_set(l->error, "%s:%d: %s", l->place.file, l->place.line, cause.data);
  else
    error_set(l->error, "%s: %s", l->place.file, cause.data);
  text_free(&cause);
  return LOCKSTEP_INVALID_ARGUMENT;
}

void launcher_begin(launcher_t *l, const char *name, types_t arguments) {
  l->b = builder_at_end(
      build_function(&l->b, name, arguments, NO_TYPES, ir_create_block(&l->b, arguments)));
}

lockstep_status_t launcher_finish(launcher_t *l, lockstep_status_t status,
                                  const lockstep_entry_t **out_entry) {
  LIST_FREE(&l->names);
  if (status == LOCKSTEP_OK) {
    build_op(&l->b, "func.return", NO_VALUES, NO_TYPES, NO_ATTRS);
    status = ir_verify_op(l->source, l->error);
  }
  if (status != LOCKSTEP_OK) {
    mlirOperationDestroy(l->source);
    return status;
  }
  lockstep_entry_t *entry = NULL;
  TRY(entry_create(l->module, l->source, symbol_name(l->b.function), &entry, l->error));
  entry->wraps_kernel = true;
  *out_entry = entry;
  return LOCKSTEP_OK;
}

/* ---- With a spec's arguments, and a destination for each of its results ---- */

static MlirType as_buffer(MlirType type) {
  int64_t shape[LOCKSTEP_MAX_RANK];
  int rank = mlirTypeIsAShaped(type) ? rank_of(type) : 0;
  for (int d = 0; d < rank; d++) shape[d] = mlirShapedTypeGetDimSize(type, d);
  MlirType element = element_type(type);
  if (mlirTypeIsAInteger(element)) /* arith takes none that has a sign */
    element = mlirIntegerTypeGet(mlirTypeGetContext(type), (unsigned)ir_bit_width(element));
  return mlirMemRefTypeContiguousGet(element, rank, shape, mlirAttributeGetNull());
}

/* There is a shape such as MxK for each argument that has one. */
static void name_sizes(launcher_t *l, const char *const *shapes, size_t shape_count) {
  const lockstep_entry_t *spec = l->spec;
  for (size_t i = 0, next = 0; i < spec->argument_count && next < shape_count; i++) {
    const lockstep_param_t *param = &spec->params[i].info;
    if (param->kind == LOCKSTEP_SCALAR || !param->rank) continue;
    const char *at = shapes[next++];
    for (int d = 0; at && *at && d < param->rank; d++) {
      named_size_t size = {.name = at, .length = strcspn(at, "x,")};
      size.value = build_dim(&l->b, block_argument(l->b.block, (int)i), d);
      LIST_PUSH(&l->names, size);
      at += size.length + (at[size.length] != '\0');
    }
  }
}

lockstep_status_t launcher_begin_like_spec(launcher_t *l, const char *name,
                                           const lockstep_entry_t *spec, const char *const *shapes,
                                           size_t shape_count) {
  l->spec = spec;
  for (size_t i = 0; i < spec->argument_count + spec->result_count; i++)
    if (spec->params[i].info.rank == LOCKSTEP_UNRANKED)
      return launcher_refuse(l, "the spec needs ranks for its arguments and results");
  MlirType signature =
      mlirTypeAttrGetValue(op_attr(ir_find_symbol(spec->source, spec->name), "function_type"));
  type_list_t types = {0};
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumInputs(signature); i++) {
    MlirType type = mlirFunctionTypeGetInput(signature, i);
    LIST_PUSH(&types, spec->params[i].info.kind == LOCKSTEP_SCALAR ? type : as_buffer(type));
  }
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(signature); i++)
    LIST_PUSH(&types, as_buffer(mlirFunctionTypeGetResult(signature, i)));
  launcher_begin(l, name, TYPES_OF(types));
  name_sizes(l, shapes, shape_count);
  LIST_FREE(&types);
  return LOCKSTEP_OK;
}

MlirValue api_convert_scalar(builder_t *b, MlirValue value, MlirType to) {
  MlirType from = type_of(value);
  if (mlirTypeEqual(from, to)) return value;
  if (mlirTypeIsAFloat(from)) {
    MlirType wide = mlirF64TypeGet(b->context);
    if (ir_bit_width(from) == ir_bit_width(to)) return value;
    if (ir_bit_width(from) < 64) value = build_cast(b, "arith.extf", value, wide);
    return ir_bit_width(to) < 64 ? build_cast(b, "arith.truncf", value, to) : value;
  }
  if (ir_bit_width(from) == 1) value = build_resize(b, value, index_type(b));
  if (!mlirTypeIsAIndex(type_of(value)))
    value = build_cast(b, "arith.index_cast", value, index_type(b));
  if (!mlirTypeIsAFloat(to)) return build_cast(b, "arith.index_cast", value, to);
  return build_cast(b, "arith.sitofp", build_cast(b, "arith.index_cast", value, int_type(b, 64)),
                    to);
}

/* Takes `argK` or `outK` if that is all of the item. Null if it is not, or the spec has no such. */
static MlirValue take_argument(const launcher_t *l, const char **at) {
  const lockstep_entry_t *spec = l->spec;
  bool is_result = starts_with(*at, "out");
  if ((!is_result && !starts_with(*at, "arg")) || !strspn(*at + 3, "0123456789")) return NO_VALUE;
  char *end = NULL;
  size_t number = strtoul(*at + 3, &end, 10);
  end += strspn(end, " ");
  if ((*end && *end != ',') || number >= (is_result ? spec->result_count : spec->argument_count))
    return NO_VALUE;
  *at = end;
  return block_argument(l->b.block, (int)(number + (is_result ? spec->argument_count : 0)));
}

/* Takes a number that is written with a point or an exponent, or is an infinity. */
static MlirValue take_float(launcher_t *l, const char **at) {
  char *end = NULL;
  double value = string_to_double(*at, &end);
  if (end == *at || (*end && *end != ',') || starts_with(*at, "0x") ||
      *at + strspn(*at, "+-0123456789") == end)
    return NO_VALUE;
  *at = end;
  return build_float(&l->b, mlirF64TypeGet(l->b.context), value);
}

static lockstep_status_t take_expression(launcher_t *l, const char *option, const char *whole,
                                         const char **at, MlirValue *out) {
  const char *problem = size_expression_build(&l->b, &l->names, at, out);
  if (!problem) return LOCKSTEP_OK;
  return FAIL(l->error, LOCKSTEP_INVALID_ARGUMENT, "%s '%s', at column %td: %s", option, whole,
              *at - whole + 1, problem);
}

/* `scratch:BYTES` is a buffer that holds nothing yet. */
static lockstep_status_t take_item(launcher_t *l, const char *whole, const char **at,
                                   MlirValue *out) {
  static const char scratch[] = "scratch:";
  *at += strspn(*at, " ");
  if (starts_with(*at, "null") && strchr(", ", (*at)[4])) {
    *at += 4 + strspn(*at + 4, " ");
    *out = ix(&l->b, 0);
    return LOCKSTEP_OK;
  }
  bool is_scratch = starts_with(*at, scratch);
  if (is_scratch) *at += strlen(scratch);
  *out = is_scratch ? NO_VALUE : take_argument(l, at);
  if (!out->ptr && !is_scratch) *out = take_float(l, at);
  if (!out->ptr) TRY(take_expression(l, "--params", whole, at, out));
  if (is_scratch) *out = build_alloc(&l->b, int_type(&l->b, 8), VALUES(*out));
  return LOCKSTEP_OK;
}

lockstep_status_t launcher_read_items(launcher_t *l, const char *list, value_list_t *items) {
  for (const char *at = list; *at; at += *at == ',') {
    MlirValue value = NO_VALUE;
    TRY(take_item(l, list, &at, &value));
    LIST_PUSH(items, value);
  }
  return LOCKSTEP_OK;
}

lockstep_status_t launcher_read_grid(launcher_t *l, const char *grid, MlirValue out[3]) {
  const char *at = grid;
  if (!at) return launcher_refuse(l, "the kernel needs a grid (--grid)");
  for (int d = 0; d < 3; d++) {
    out[d] = ix(&l->b, 1);
    if (*at) TRY(take_expression(l, "--grid", grid, &at, &out[d]));
    if (*at) at++;
  }
  return *at ? launcher_refuse(l, "a grid has at most three sizes") : LOCKSTEP_OK;
}
