/* The shapes and types of tensor-core ops, subgroup matrices, and accumulators in flight. */
#include "modelled/convert/convert.h"

#include <mlir-c/Dialect/LLVM.h>
#include <stdio.h>

static model_format_t format_named(const char *name) {
  static const char *const names[] = {"f16", "bf16",    "tf32",          "f32",
                                      "f64", "s8 si8",  "u8 ui8",        "s4",
                                      "u4",  "s32 i32", "e4m3 f8E4M3FN", "e5m2 f8E5M2"};
  model_format_t format = MODEL_F16;
  while (format < COUNT_OF(names) && !string_is_one_of(name, names[format])) format++;
  return format < COUNT_OF(names) ? format : MODEL_FORMAT_COUNT;
}

static model_format_t format_of(MlirType type) {
  return format_named(type_string(element_type(type)));
}

static void read_shape(MlirOperation op, model_product_t *product) {
  text_t text = {0};
  mlirAttributePrint(op_attr(op, "shape"), ir_append_to_text, &text);
  char *at = text.data;
  product->m = (int)strtol(strchr(at, '=') + 1, &at, 10);
  product->n = (int)strtol(strchr(at, '=') + 1, &at, 10);
  product->k = (int)strtol(strchr(at, '=') + 1, &at, 10);
  text_free(&text);
}

static bool says(MlirOperation op, const char *attribute, const char *word) {
  return same_string(op_enum_attr(op, attribute), word);
}

static model_format_t multiplicand_format(MlirOperation op, const char *attribute) {
  if (!op_has_attr(op, attribute)) return format_of(type_of(op_operand(op, 0)));
  return format_named(op_enum_attr(op, attribute));
}

bool modelled_read_product(MlirOperation op, model_product_t *p) {
  read_shape(op, p);
  if (op_is(op, "nvvm.mma.sync")) {
    p->a = multiplicand_format(op, "multiplicandAPtxType");
    p->b = multiplicand_format(op, "multiplicandBPtxType");
    p->c = format_of(mlirLLVMStructTypeGetElementType(type_of(op_result(op, 0)), 0));
    p->saturates = says(op, "intOverflowBehavior", "satfinite");
    if ((p->m == 8 && p->a == MODEL_F16) ||
        format_of(type_of(op_operand(op, operand_count(op) - 1))) != p->c)
      return false;
  } else {
    p->a = format_named(op_enum_attr(op, "typeA"));
    p->b = format_named(op_enum_attr(op, "typeB"));
    p->c = format_named(op_enum_attr(op, "typeD"));
    p->saturates = says(op, "satfinite", "satfinite");
    p->overwrites = says(op, "scaleD", "zero");
    p->negates = says(op, "scaleA", "neg") != says(op, "scaleB", "neg");
    p->is_of_warpgroup = true;
    p->a_transposed = says(op, "layoutA", "col");
    p->b_transposed = says(op, "layoutB", "row");
  }
  return p->a != MODEL_FORMAT_COUNT && p->b != MODEL_FORMAT_COUNT && p->c != MODEL_FORMAT_COUNT;
}

/* ---- Subgroup matrices: each lane holds a vector of its elements ---- */

typedef struct {
  int rows, columns;
  char element[8];
} matrix_t;

/* The C API cannot read this type's parameters. */
static bool read_matrix(MlirType type, matrix_t *matrix) {
  static const char prefix[] = "!gpu.mma_matrix<";
  if (mlirTypeIsAShaped(type) || ir_bit_width(type) || !starts_with(type_string(type), prefix))
    return false;
  char *at = NULL;
  matrix->rows = (int)strtol(type_string(type) + strlen(prefix), &at, 10);
  matrix->columns = (int)strtol(at + 1, &at, 10);
  snprintf(matrix->element, sizeof matrix->element, "%.*s", (int)strcspn(at + 1, ","), at + 1);
  return true;
}

static MlirType as_fragment(MlirType type) {
  matrix_t matrix;
  if (!read_matrix(type, &matrix)) return type;
  const char *element = matrix.element + (matrix.element[0] == 's' || matrix.element[0] == 'u');
  return vector_type(matrix.rows * matrix.columns / WARP_SIZE,
                     mlirTypeParseGet(mlirTypeGetContext(type), string_ref(element)));
}

static bool is_modelled_matrix(MlirValue value) {
  matrix_t matrix;
  if (!read_matrix(type_of(value), &matrix)) return true;
  int count = matrix.rows * matrix.columns;
  if (same_string(matrix.element, "f64")) /* 8x8, 8x4 or 4x8 */
    return max_i64(matrix.rows, matrix.columns) == 8 && (count == 32 || count == 64);
  return matrix.rows % 8 == 0 && matrix.columns % 8 == 0 && count <= 512;
}

static bool describe_matrix_op(MlirOperation op, step_site_t *site) {
  if (result_count(op) && !is_modelled_matrix(op_result(op, 0))) return false;
  matrix_t a = {0}, b = {0}, c = {0};
  *site = modelled_site_of(op, NULL);
  if (op_is(op, "gpu.subgroup_mma_compute")) {
    read_matrix(type_of(op_operand(op, 0)), &a);
    read_matrix(type_of(op_operand(op, 1)), &b);
    read_matrix(type_of(op_operand(op, 2)), &c);
    bool is_tf32 = same_string(a.element, "f32");
    site->step = step_wmma;
    site->product = (model_product_t){a.rows,
                                      b.columns,
                                      a.columns,
                                      is_tf32 ? MODEL_TF32 : format_named(a.element),
                                      is_tf32 ? MODEL_TF32 : format_named(b.element),
                                      .c = format_named(c.element)};
    if (same_string(a.element, "f64")) return a.columns == 4;
    return a.columns == (is_tf32 ? 8 : 16);
  }
  if (!op_has_attr(op, "leadDimension")) return true;
  site->step = result_count(op) ? step_wmma_load : step_wmma_store;
  MlirType type = type_of(result_count(op) ? op_result(op, 0) : op_operand(op, 0));
  read_matrix(type, &a);
  site->product = (model_product_t){.m = a.rows, .n = a.columns};
  site->described.bytes = (int32_t)type_bytes(element_type(as_fragment(type)));
  site->described.role = result_count(op) ? MODEL_READS : MODEL_WRITES;
  site->number = op_int_attr(op, "leadDimension", 0);
  site->flag = op_has_attr(op, "transpose");
  return true;
}

static void add_group(builder_t *b, step_site_t *site, int group, MlirValue value,
                      value_list_t *operands) {
  value_list_t scalars = build_scalars(b, value);
  site->groups[group] = (segment_t){(int)operands->count, (int)scalars.count};
  ir_push_values(operands, VALUES_OF(scalars));
  LIST_FREE(&scalars);
}

static MlirValue build_matrix_step(builder_t *b, converter_t *c, MlirOperation op,
                                   step_site_t site) {
  value_list_t all = op_operands(op), operands = {0};
  size_t memref = site.step == step_wmma_store;
  for (int i = 0; site.step == step_wmma && i < 3; i++)
    add_group(b, &site, i, all.items[i], &operands);
  if (site.step != step_wmma)
    add_group(b, &site, 0,
              build_address(b, all.items[memref],
                            (values_t){all.items + memref + 1, all.count - memref - 1}),
              &operands);
  if (memref) add_group(b, &site, 1, all.items[0], &operands);
  MlirType type = memref ? (MlirType){NULL} : type_of(op_result(op, 0)), types[WARP_SIZE];
  MlirValue results[WARP_SIZE];
  size_t count = memref ? 0 : (size_t)element_count(type);
  for (size_t i = 0; i < count; i++) types[i] = element_type(type);
  modelled_build_step(b, c, site, VALUES_OF(operands), (types_t){types, count}, results);
  LIST_FREE(&all);
  LIST_FREE(&operands);
  return count ? build_vector(b, results, (int)count) : NO_VALUE;
}

static MlirValue build_elementwise(builder_t *b, MlirOperation op) {
  static const char *const renamed[][2] = {{"maxf", "maximumf"},
                                           {"minf", "minimumf"},
                                           {"divs", "divsi"},
                                           {"divu", "divui"},
                                           {"negatef", "negf"}};
  const char *kind = op_enum_attr(op, "opType");
  MlirType type = type_of(op_result(op, 0));
  if (same_string(kind, "negates"))
    return build_binary(b, "arith.subi", build_zero(b, type), op_operand(op, 0));
  for (size_t i = 0; i < COUNT_OF(renamed); i++)
    if (same_string(kind, renamed[i][0])) kind = renamed[i][1];
  char name[32];
  snprintf(name, sizeof name, "arith.%s", kind);
  value_list_t operands = op_operands(op);
  MlirValue result = build_value(b, name, VALUES_OF(operands), type, NO_ATTRS);
  LIST_FREE(&operands);
  return result;
}

static MlirValue build_local_op(builder_t *b, MlirOperation op) {
  MlirType type = type_of(op_result(op, 0));
  if (op_is(op, "gpu.subgroup_mma_elementwise")) return build_elementwise(b, op);
  if (op_is(op, "gpu.subgroup_mma_constant_matrix"))
    return build_cast(
        b, "vector.broadcast",
        build_cast(b, "builtin.unrealized_conversion_cast", op_operand(op, 0), element_type(type)),
        type);
  int64_t dynamic = mlirShapedTypeGetDynamicSize();
  value_list_t operands = op_operands(op);
  MlirValue result = build_value(
      b, mlirTypeIsAVector(type) ? "vector.insert" : "vector.extract", VALUES_OF(operands), type,
      ATTRS({"static_position", mlirDenseI64ArrayGet(b->context, 1, &dynamic)}));
  LIST_FREE(&operands);
  return result;
}

lockstep_status_t modelled_convert_subgroup_matrices(converter_t *c, MlirOperation kernels,
                                                     lockstep_error_t *error) {
  op_list_t ops = ir_collect_ops(
      kernels,
      "gpu.subgroup_mma_load_matrix gpu.subgroup_mma_store_matrix gpu.subgroup_mma_compute "
      "gpu.subgroup_mma_constant_matrix gpu.subgroup_mma_elementwise "
      "gpu.subgroup_mma_extract_thread_local gpu.subgroup_mma_insert_thread_local");
  step_site_t *sites = NEW_ARRAY(step_site_t, ops.count);
  lockstep_status_t status = LOCKSTEP_OK;
  for (size_t i = 0; status == LOCKSTEP_OK && i < ops.count; i++)
    if (!describe_matrix_op(ops.items[i], &sites[i]))
      status = modelled_refuse_op(ops.items[i], error);
  if (status == LOCKSTEP_OK && ops.count) ir_retype(kernels, as_fragment);
  for (size_t i = 0; status == LOCKSTEP_OK && i < ops.count; i++) {
    builder_t b = builder_before(ops.items[i]);
    MlirValue result = sites[i].step ? build_matrix_step(&b, c, ops.items[i], sites[i])
                                     : build_local_op(&b, ops.items[i]);
    ir_replace_op(ops.items[i], (values_t){&result, result.ptr != NULL});
  }
  free(sites);
  LIST_FREE(&ops);
  return status;
}

/* ---- Accumulators: a last field says which group of wgmma ops has to finish before a read ---- */

static bool is_accumulator(MlirType type, intptr_t fields) {
  if (fields < 2) return false;
  MlirType first = mlirLLVMStructTypeGetElementType(type, 0);
  bool is =
      mlirTypeIsAVector(first) ? type_bytes(first) == 4 : ir_bit_width(first) == 32 && fields >= 4;
  for (intptr_t i = 1; is && i < fields; i++)
    is = mlirTypeEqual(mlirLLVMStructTypeGetElementType(type, i), first);
  return is;
}

bool modelled_is_accumulator_tag(MlirType structure, intptr_t field) {
  return field == mlirLLVMStructTypeGetNumElementTypes(structure) - 1 &&
         ir_bit_width(mlirLLVMStructTypeGetElementType(structure, field)) == 64 &&
         is_accumulator(structure, field);
}

static MlirType with_tag(MlirType type) {
  if (!mlirTypeIsALLVMStructType(type) || !mlirLLVMStructTypeIsLiteral(type)) return type;
  type_list_t fields = {0};
  for (intptr_t i = 0; i < mlirLLVMStructTypeGetNumElementTypes(type); i++)
    LIST_PUSH(&fields, with_tag(mlirLLVMStructTypeGetElementType(type, i)));
  if (is_accumulator(type, (intptr_t)fields.count))
    LIST_PUSH(&fields, mlirIntegerTypeGet(mlirTypeGetContext(type), 64));
  type = mlirLLVMStructTypeLiteralGet(mlirTypeGetContext(type), (intptr_t)fields.count,
                                      fields.items, false);
  LIST_FREE(&fields);
  return type;
}

static MlirValue as_zero(builder_t *b, MlirOperation op) {
  MlirType type = type_of(op_result(op, 0));
  if (!mlirTypeIsALLVMStructType(type)) return NO_VALUE;
  return build_value(b, "llvm.mlir.zero", NO_VALUES, type, NO_ATTRS);
}

/* `checked` has the block in which each accumulator was last checked. */
static void check_field_use(converter_t *c, MlirOperation op, map_t *checked) {
  MlirValue whole = op_operand(op, 0);
  MlirAttribute position = op_attr(op, "position");
  intptr_t depth = mlirDenseArrayGetNumElements(position);
  int64_t path[2] = {mlirDenseI64ArrayGetElement(position, 0)};
  MlirType type = type_of(whole);
  if (depth == 2 && mlirTypeIsALLVMStructType(type))
    type = mlirLLVMStructTypeGetElementType(type, path[0]);
  if (depth > 2 || !mlirTypeIsALLVMStructType(type)) return;
  path[depth - 1] = mlirLLVMStructTypeGetNumElementTypes(type) - 1;
  MlirBlock block = mlirOperationGetBlock(op);
  if (!modelled_is_accumulator_tag(type, path[depth - 1]) ||
      (depth == 1 && map_get(checked, whole.ptr) == block.ptr))
    return;
  map_put(checked, whole.ptr, block.ptr);
  builder_t b = builder_before(op);
  MlirValue tag = build_value(&b, "llvm.extractvalue", VALUES(whole), int_type(&b, 64),
                              ATTRS({"position", mlirDenseI64ArrayGet(b.context, depth, path)}));
  modelled_build_notice(&b, c, modelled_site_of(op, step_read_accumulator), VALUES(tag));
}

void modelled_watch_accumulators(converter_t *c, MlirOperation kernels) {
  ir_retype(kernels, with_tag);
  rewrite_values(kernels, "llvm.mlir.undef llvm.mlir.poison", as_zero);
  map_t checked = {0};
  op_list_t reads = ir_collect_ops(kernels, "llvm.extractvalue");
  LIST_EACH (op, reads) check_field_use(c, *op, &checked);
  LIST_FREE(&reads);
  map_free(&checked);
}
