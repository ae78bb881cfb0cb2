#include "ir/memref.h"

MlirType memref_type_for(MlirType element, values_t sizes, MlirAttribute space) {
  int64_t *shape = NEW_ARRAY(int64_t, sizes.count);
  for (size_t d = 0; d < sizes.count; d++)
    if (!constant_int(sizes.items[d], &shape[d]) || shape[d] < 0)
      shape[d] = mlirShapedTypeGetDynamicSize();
  MlirType type = mlirMemRefTypeContiguousGet(element, (intptr_t)sizes.count, shape, space);
  free(shape);
  return type;
}

bool ir_in_workgroup_memory(MlirType memref) {
  enum { SHARED_SPACE = 3 }; /* NVPTX's number for it */
  MlirAttribute space = mlirMemRefTypeGetMemorySpace(memref);
  if (!space.ptr) return false;
  if (mlirAttributeIsAInteger(space)) return mlirIntegerAttrGetValueInt(space) == SHARED_SPACE;
  return string_ends_with(type_string(memref), WORKGROUP_SPACE ">") ||
         string_ends_with(type_string(memref), "#nvvm.memory_space<shared>>");
}

MlirValue build_dim(builder_t *b, MlirValue buffer, int dim) {
  MlirType type = type_of(buffer);
  if (mlirShapedTypeHasRank(type) && !mlirShapedTypeIsDynamicDim(type, dim))
    return ix(b, mlirShapedTypeGetDimSize(type, dim));
  return build_value(b, is_memref(type) ? "memref.dim" : "tensor.dim", VALUES(buffer, ix(b, dim)),
                     index_type(b), NO_ATTRS);
}

value_list_t build_sizes(builder_t *b, MlirValue buffer) {
  value_list_t sizes = {0};
  for (int d = 0; d < rank_of(type_of(buffer)); d++) LIST_PUSH(&sizes, build_dim(b, buffer, d));
  return sizes;
}

MlirValue build_empty_like(builder_t *b, MlirValue tensor, MlirType type) {
  value_list_t sizes = {0};
  for (int d = 0; d < rank_of(type); d++)
    if (mlirShapedTypeIsDynamicDim(type, d)) LIST_PUSH(&sizes, build_dim(b, tensor, d));
  MlirValue empty = build_value(b, "tensor.empty", VALUES_OF(sizes), type, NO_ATTRS);
  LIST_FREE(&sizes);
  return empty;
}

MlirValue build_alloc(builder_t *b, MlirType element, values_t sizes) {
  MlirType type = memref_type_for(element, sizes, mlirAttributeGetNull());
  value_list_t dynamic = {0};
  for (size_t d = 0; d < sizes.count; d++)
    if (mlirShapedTypeIsDynamicDim(type, (intptr_t)d)) LIST_PUSH(&dynamic, sizes.items[d]);
  MlirValue memref = build_value(b, "memref.alloc", VALUES_OF(dynamic), type,
                                 ATTRS(SEGMENTS(b, (int32_t)dynamic.count, 0)));
  LIST_FREE(&dynamic);
  return memref;
}

MlirValue build_entry_alloca(const builder_t *b, MlirType type) {
  builder_t entry = builder_at_start(b->function);
  return build_value(
      &entry, "memref.alloca", NO_VALUES, type,
      ATTRS(SEGMENTS(b, 0, 0), {"alignment", int_attr(b, 64, ir_buffer_alignment(type))}));
}

MlirValue build_load(builder_t *b, MlirValue memref, values_t indices) {
  value_list_t operands = {0};
  LIST_PUSH(&operands, memref);
  ir_push_values(&operands, indices);
  MlirValue value =
      build_value(b, "memref.load", VALUES_OF(operands), element_type(type_of(memref)), NO_ATTRS);
  LIST_FREE(&operands);
  return value;
}

void build_store(builder_t *b, MlirValue value, MlirValue memref, values_t indices) {
  value_list_t operands = {0};
  ir_push_values(&operands, VALUES(value, memref));
  ir_push_values(&operands, indices);
  build_op(b, "memref.store", VALUES_OF(operands), NO_TYPES, NO_ATTRS);
  LIST_FREE(&operands);
}

static MlirAttribute alignment_attr(const builder_t *b, int64_t alignment) {
  return alignment ? int_attr(b, 64, alignment) : mlirAttributeGetNull();
}

MlirValue build_vector_load(builder_t *b, MlirValue memref, MlirValue index, int lanes,
                            int64_t alignment) {
  return build_value(b, "vector.load", VALUES(memref, index),
                     vector_type(lanes, element_type(type_of(memref))),
                     ATTRS({"alignment", alignment_attr(b, alignment)}));
}

MlirOperation build_vector_store(builder_t *b, MlirValue vector, MlirValue memref, MlirValue index,
                                 int64_t alignment) {
  return build_op(b, "vector.store", VALUES(vector, memref, index), NO_TYPES,
                  ATTRS({"alignment", alignment_attr(b, alignment)}));
}

layout_t build_layout(builder_t *b, MlirValue memref) {
  enum { BASE, OFFSET, FIRST_SIZE }; /* the op's results; the strides follow the sizes */
  MlirType type = type_of(memref);
  int rank = rank_of(type);
  type_list_t types = {0};
  LIST_PUSH(&types,
            memref_type_for(element_type(type), NO_VALUES, mlirMemRefTypeGetMemorySpace(type)));
  for (int i = 0; i < 1 + 2 * rank; i++) LIST_PUSH(&types, index_type(b));
  MlirOperation op =
      build_op(b, "memref.extract_strided_metadata", VALUES(memref), TYPES_OF(types), NO_ATTRS);
  LIST_FREE(&types);

  int64_t *strides = NEW_ARRAY(int64_t, rank);
  int64_t offset = 0;
  bool strided =
      mlirLogicalResultIsSuccess(mlirMemRefTypeGetStridesAndOffset(type, strides, &offset));
  layout_t layout = {.base = op_result(op, BASE)};
  layout.offset = strided && !is_dynamic(offset) ? ix(b, offset) : op_result(op, OFFSET);
  layout.sizes = build_sizes(b, memref);
  for (int d = 0; d < rank; d++) {
    MlirValue at_run_time = op_result(op, FIRST_SIZE + rank + d);
    LIST_PUSH(&layout.strides,
              strided && !is_dynamic(strides[d]) ? ix(b, strides[d]) : at_run_time);
  }
  free(strides);
  return layout;
}

void layout_free(layout_t *layout) {
  LIST_FREE(&layout->sizes);
  LIST_FREE(&layout->strides);
}

MlirValue build_flat_view(builder_t *b, MlirValue base, MlirValue size) {
  MlirType from = type_of(base);
  MlirType type =
      memref_type_for(element_type(from), VALUES(size), mlirMemRefTypeGetMemorySpace(from));
  int64_t offset = 0, extent = mlirShapedTypeGetDimSize(type, 0), stride = 1;
  bool dynamic = is_dynamic(extent);
  return build_value(b, "memref.reinterpret_cast", dynamic ? VALUES(base, size) : VALUES(base),
                     type,
                     ATTRS(SEGMENTS(b, 1, 0, dynamic, 0),
                           {"static_offsets", mlirDenseI64ArrayGet(b->context, 1, &offset)},
                           {"static_sizes", mlirDenseI64ArrayGet(b->context, 1, &extent)},
                           {"static_strides", mlirDenseI64ArrayGet(b->context, 1, &stride)}));
}

MlirValue build_base_address(builder_t *b, MlirValue memref) {
  return build_cast(b, "memref.extract_aligned_pointer_as_index", memref, index_type(b));
}

MlirValue build_address(builder_t *b, MlirValue memref, values_t indices) {
  layout_t layout = build_layout(b, memref);
  MlirValue offset = layout.offset;
  for (size_t d = 0; d < indices.count && d < layout.strides.count; d++)
    offset = ix_add(b, offset, ix_mul(b, indices.items[d], layout.strides.items[d]));
  layout_free(&layout);
  return ix_add(b, build_base_address(b, memref),
                ix_times(b, offset, type_bytes(element_type(type_of(memref)))));
}

static MlirValue insert_field(builder_t *b, MlirValue descriptor, MlirValue value, int64_t field,
                              bool in_array) {
  MlirAttribute position = mlirDenseI64ArrayGet(b->context, 1 + in_array, (int64_t[]){field, 0});
  return build_value(b, "llvm.insertvalue", VALUES(descriptor, value), type_of(descriptor),
                     ATTRS({"position", position}));
}

/* No op makes a memref of an address. So this fills in the descriptor of an endless memref of
 * bytes, as the conversion to LLVM will lay it out, and takes a view of that. */
MlirValue build_memref_at(builder_t *b, MlirValue address, MlirType type, values_t dynamic_sizes) {
  enum { ALLOCATED, ALIGNED, OFFSET, SIZES, STRIDES, FIELDS };
  MlirType i64 = int_type(b, 64);
  MlirValue pointer =
      build_cast(b, "llvm.inttoptr", build_resize(b, address, i64), pointer_type(b));
  MlirValue fields[FIELDS] = {[ALLOCATED] = pointer,
                              [ALIGNED] = pointer,
                              [OFFSET] = build_int(b, i64, 0),
                              [SIZES] = build_int(b, i64, INT64_MAX),
                              [STRIDES] = build_int(b, i64, 1)};
  MlirType struct_type =
      ir_parse_type(b, "!llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)>");
  MlirValue descriptor = build_value(b, "llvm.mlir.poison", NO_VALUES, struct_type, NO_ATTRS);
  for (int i = 0; i < FIELDS; i++)
    descriptor = insert_field(b, descriptor, fields[i], i, i >= SIZES);
  MlirValue bytes = build_cast(b, "builtin.unrealized_conversion_cast", descriptor,
                               ir_parse_type(b, "memref<?xi8>"));
  value_list_t operands = {0};
  ir_push_values(&operands, VALUES(bytes, ix(b, 0)));
  ir_push_values(&operands, dynamic_sizes);
  MlirValue view = build_value(b, "memref.view", VALUES_OF(operands), type, NO_ATTRS);
  LIST_FREE(&operands);
  return view;
}

MlirType ir_in_space(MlirType type, MlirAttribute space) {
  if (mlirTypeIsAUnrankedMemRef(type)) return mlirUnrankedMemRefTypeGet(element_type(type), space);
  if (!mlirTypeIsAMemRef(type) || mlirMemRefTypeGetMemorySpace(type).ptr == space.ptr) return type;
  int64_t *shape = NEW_ARRAY(int64_t, rank_of(type));
  for (int d = 0; d < rank_of(type); d++) shape[d] = mlirShapedTypeGetDimSize(type, d);
  type = mlirMemRefTypeGet(element_type(type), rank_of(type), shape, mlirMemRefTypeGetLayout(type),
                           space);
  free(shape);
  return type;
}

MlirType ir_in_default_space(MlirType type) { return ir_in_space(type, mlirAttributeGetNull()); }

MlirValue build_memref_over(builder_t *b, MlirValue address, MlirType type,
                            values_t dynamic_sizes) {
  return build_cast(b, "memref.memory_space_cast",
                    build_memref_at(b, address, ir_in_default_space(type), dynamic_sizes), type);
}

MlirValue build_string(builder_t *b, const char *string) {
  size_t size = strlen(string) + 1;
  uint64_t hash = UINT64_C(0xCBF29CE484222325); /* FNV-1a: equal strings share a global */
  for (size_t i = 0; i < size; i++) hash = (hash ^ (uint8_t)string[i]) * UINT64_C(0x100000001B3);
  text_t name = {0};
  text_printf(&name, "lockstep.string.%016llx", (unsigned long long)hash);
  if (!ir_find_symbol(b->table, name.data).ptr) {
    builder_t top = builder_at_end(b->table);
    build_with_regions(
        &top, "llvm.mlir.global", NO_VALUES, NO_TYPES,
        ATTRS({"sym_name", string_attr(b, name.data)}, {"constant", unit_attr(b)},
              {"linkage", ir_parse_attr(b, "#llvm.linkage<private>")},
              {"global_type", mlirTypeAttrGet(ir_parse_type(b, "!llvm.array<%zu x i8>", size))},
              {"value", mlirStringAttrGet(b->context, mlirStringRefCreate(string, size))}),
        &(MlirBlock){NULL}, 1);
  }
  MlirValue pointer = build_value(b, "llvm.mlir.addressof", NO_VALUES, pointer_type(b),
                                  ATTRS({"global_name", symbol_attr(b, name.data)}));
  text_free(&name);
  return build_resize(b, build_cast(b, "llvm.ptrtoint", pointer, int_type(b, 64)), index_type(b));
}

MlirOperation ir_begin_generic(builder_t *b, int rank, values_t inputs, values_t outputs,
                               bool reduces) {
  mlirContextGetOrLoadDialect(b->context, string_ref("linalg"));
  value_list_t operands = {0};
  ir_push_values(&operands, inputs);
  ir_push_values(&operands, outputs);
  LIST(MlirAttribute) maps = {0}, iterators = {0};
  MlirBlock body = ir_create_block(b, NO_TYPES);
  LIST_EACH (operand, operands) {
    MlirType type = type_of(*operand);
    LIST_PUSH(&maps,
              mlirAffineMapAttrGet(mlirAffineMapMinorIdentityGet(b->context, rank, rank_of(type))));
    mlirBlockAddArgument(body, element_type(type), b->location);
  }
  for (int d = 0; d < rank; d++)
    LIST_PUSH(&iterators,
              ir_parse_attr(b, "#linalg.iterator_type<%s>", reduces ? "reduction" : "parallel"));
  bool on_tensors = outputs.count && mlirTypeIsATensor(type_of(outputs.items[0]));
  type_list_t results = types_of(on_tensors ? outputs : NO_VALUES);
  MlirOperation generic = build_with_regions(
      b, "linalg.generic", VALUES_OF(operands), TYPES_OF(results),
      ATTRS(SEGMENTS(b, (int32_t)inputs.count, (int32_t)outputs.count),
            {"indexing_maps", mlirArrayAttrGet(b->context, (intptr_t)maps.count, maps.items)},
            {"iterator_types", mlirArrayAttrGet(b->context, rank, iterators.items)}),
      &body, 1);
  b->block = body;
  b->before = NO_OP;
  LIST_FREE(&operands);
  LIST_FREE(&maps);
  LIST_FREE(&iterators);
  LIST_FREE(&results);
  return generic;
}

void ir_end_generic(builder_t *b, MlirOperation generic, values_t yielded) {
  build_op(b, "linalg.yield", yielded, NO_TYPES, NO_ATTRS);
  b->block = mlirOperationGetBlock(generic);
  b->before = op_next(generic);
}

MlirValue build_affine(builder_t *b, MlirAffineExpr expr, const MlirValue *dims) {
  if (mlirAffineExprIsAConstant(expr)) return ix(b, mlirAffineConstantExprGetValue(expr));
  if (mlirAffineExprIsADim(expr)) return dims[mlirAffineDimExprGetPosition(expr)];
  MlirValue x = build_affine(b, mlirAffineBinaryOpExprGetLHS(expr), dims);
  MlirValue y = build_affine(b, mlirAffineBinaryOpExprGetRHS(expr), dims);
  if (mlirAffineExprIsAAdd(expr)) return ix_add(b, x, y);
  if (mlirAffineExprIsAMul(expr)) return ix_mul(b, x, y);
  if (mlirAffineExprIsACeilDiv(expr)) return build_binary(b, "arith.ceildivsi", x, y);
  MlirValue quotient = build_binary(b, "arith.floordivsi", x, y);
  return mlirAffineExprIsAMod(expr) ? ix_sub(b, x, ix_mul(b, quotient, y)) : quotient;
}

bool ir_match_access(MlirOperation op, memory_access_t *out) {
  static const struct {
    const char *name;
    int memref; /* the indices follow it */
    bool reads, writes;
    enum { SCALAR, RESULT, FIRST_OPERAND, LAST_OPERAND } vector;
  } forms[] = {
      {"memref.load", 0, true, false, SCALAR},
      {"memref.store", 1, false, true, SCALAR},
      {"memref.atomic_rmw", 1, true, true, SCALAR},
      {"memref.generic_atomic_rmw", 0, true, true, SCALAR},
      {"vector.load", 0, true, false, RESULT},
      {"vector.store", 1, false, true, FIRST_OPERAND},
      {"vector.maskedload", 0, true, false, RESULT},
      {"vector.maskedstore", 0, false, true, LAST_OPERAND},
      {"vector.transfer_read", 0, true, false, RESULT},
      {"vector.transfer_write", 1, false, true, FIRST_OPERAND},
  };
  for (size_t i = 0; i < COUNT_OF(forms); i++) {
    if (!op_is(op, forms[i].name)) continue;
    MlirValue memref = op_operand(op, forms[i].memref);
    if (!mlirTypeIsAMemRef(type_of(memref))) return false;
    *out = (memory_access_t){.memref = memref,
                             .indices = {forms[i].memref + 1, rank_of(type_of(memref))},
                             .reads = forms[i].reads,
                             .writes = forms[i].writes,
                             .atomic = forms[i].reads && forms[i].writes};
    if (forms[i].vector == RESULT) out->vector = type_of(op_result(op, 0));
    if (forms[i].vector == FIRST_OPERAND) out->vector = type_of(op_operand(op, 0));
    if (forms[i].vector == LAST_OPERAND)
      out->vector = type_of(op_operand(op, operand_count(op) - 1));
    return true;
  }
  return false;
}

const char *ir_atomic_kind(MlirOperation atomic_rmw) {
  /* In the order of arith's AtomicRMWKind. */
  static const char *const kinds[] = {"addf", "addi", "andi",     "assign",  "maximumf", "maxnumf",
                                      "maxs", "maxu", "minimumf", "minnumf", "mins",     "minu",
                                      "mulf", "muli", "ori",      "xori"};
  return kinds[op_int_attr(atomic_rmw, "kind", 0)];
}

bool ir_atomic_commutes(MlirOperation atomic) {
  return op_is(atomic, "memref.atomic_rmw") && !value_is_used(op_result(atomic, 0)) &&
         !mlirTypeIsAFloat(type_of(op_result(atomic, 0))) &&
         !same_string(ir_atomic_kind(atomic), "assign");
}

int ir_transfer_dimension(MlirOperation transfer, int dim) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(op_attr(transfer, "permutation_map"));
  for (int r = 0; r < mlirAffineMapGetNumResults(map); r++)
    if (mlirAffineExprIsFunctionOfDim(mlirAffineMapGetResult(map, r), dim)) return r;
  return -1;
}

int64_t access_reach(MlirOperation op, const memory_access_t *access, int dim) {
  if (!access->vector.ptr || mlirTypeIsAVector(element_type(type_of(access->memref)))) return 1;
  int along = op_has_attr(op, "permutation_map")
                  ? ir_transfer_dimension(op, dim)
                  : dim - access->indices.count + rank_of(access->vector);
  return along < 0 ? 1 : mlirShapedTypeGetDimSize(access->vector, along);
}

mixed_t ir_subview_part(MlirOperation subview, subview_list_t list, int dim) {
  static const char *const names[] = {"static_offsets", "static_sizes", "static_strides"};
  MlirAttribute statics = op_attr(subview, names[list]);
  int64_t constant = mlirDenseI64ArrayGetElement(statics, dim);
  if (!is_dynamic(constant)) return (mixed_t){constant, NO_VALUE};
  int operand = op_segment(subview, 1 + (int)list).first;
  for (int d = 0; d < dim; d++) operand += is_dynamic(mlirDenseI64ArrayGetElement(statics, d));
  return (mixed_t){0, op_operand(subview, operand)};
}
