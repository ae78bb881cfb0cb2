/* How a kernel's code calls the model. Each thread has a record of 64-bit words: its ids, and
 * slots. An op becomes a site in a table. Its operands are spread over the slots, the thread calls
 * FIBER_STEP with the site's number, and the results are collected from the same slots. */
#include "modelled/convert/convert.h"

#include <mlir-c/Dialect/LLVM.h>

MlirValue modelled_record_of(const builder_t *b, converter_t *c) {
  MlirOperation function = b->function;
  if (!map_get(&c->records, function.ptr)) {
    builder_t start = builder_at_start(function);
    MlirValue address =
        op_result(build_call(&start, FIBER_RECORD, NO_VALUES, TYPES(index_type(b))), 0);
    MlirType type =
        memref_type_for(index_type(b), VALUES(ix(&start, ID_COUNT)), mlirAttributeGetNull());
    MlirValue record = build_memref_at(&start, address, type, NO_VALUES);
    op_set_attr(defining_op(record), HOST_BUFFER_ATTR, unit_attr(b));
    map_put(&c->records, function.ptr, record.ptr);
  }
  return (MlirValue){map_get(&c->records, function.ptr)};
}

MlirValue modelled_read_id(builder_t *b, converter_t *c, int position) {
  return build_load(b, modelled_record_of(b, c), VALUES(ix(b, position)));
}

model_order_t order_of(MlirOperation op) {
  enum { LLVM_ACQUIRE = 4, LLVM_RELEASE = 5 }; /* the weaker ones are before, the stronger after */
  if (op_is_any(op, "memref.atomic_rmw memref.generic_atomic_rmw")) return MODEL_ACQUIRE_RELEASE;
  if (!op_is_any(op, "llvm.atomicrmw llvm.cmpxchg llvm.load llvm.store llvm.fence"))
    return MODEL_WEAK;
  int64_t ordering =
      op_int_attr(op, op_is(op, "llvm.cmpxchg") ? "success_ordering" : "ordering", 0);
  if (ordering == LLVM_ACQUIRE) return MODEL_ACQUIRE;
  if (ordering == LLVM_RELEASE) return MODEL_RELEASE;
  if (ordering > LLVM_RELEASE) return MODEL_ACQUIRE_RELEASE;
  return ordering || op_has_attr(op, "volatile_") ? MODEL_RELAXED : MODEL_WEAK;
}

model_scope_t scope_of(MlirOperation op) {
  const char *scope = op_is(op, "nvvm.memory.barrier") ? op_enum_attr(op, "scope")
                                                       : op_string_attr(op, "syncscope");
  if (string_is_one_of(scope, "cta block singlethread")) return MODEL_BLOCK;
  if (same_string(scope, "cluster") ||
      op_is_any(op, "nvvm.fence.sc.cluster nvvm.fence.mbarrier.init nvvm.fence.sync_restrict"))
    return MODEL_CLUSTER;
  return MODEL_GPU;
}

step_site_t modelled_site_of(MlirOperation op, step_t step) {
  place_t place = op_place(op);
  model_site_t described = {.name = op_name(op),
                            .file = place.file,
                            .line = place.line,
                            .column = place.column,
                            .scope = scope_of(op),
                            .alignment = 1,
                            .needs_everyone = true};
  return (step_site_t){.described = described, .step = step, .choice = -1};
}

MlirValue modelled_add_site(builder_t *b, converter_t *c, step_site_t site) {
  LIST_PUSH(&c->table->sites, site);
  return ix(b, (int64_t)c->table->sites.count - 1);
}

const step_site_t *modelled_called_site(const converter_t *c, MlirOperation op) {
  int64_t index = 0;
  if (!op_is(op, "func.call") ||
      !string_is_one_of(op_string_attr(op, "callee"), FIBER_STEP " " FIBER_WATCH))
    return NULL;
  return constant_int(op_operand(op, 0), &index) ? &c->table->sites.items[index] : NULL;
}

MlirValue modelled_pointer_to_index(builder_t *b, MlirValue pointer) {
  return build_resize(b, build_cast(b, "llvm.ptrtoint", pointer, int_type(b, 64)), index_type(b));
}

static attr_t field_attr(const builder_t *b, int64_t field) {
  return (attr_t){"position", mlirDenseI64ArrayGet(b->context, 1, &field)};
}

static MlirType bits_of(const builder_t *b, MlirType type) {
  return int_type(b, (int)element_count(type) * ir_bit_width(element_type(type)));
}

static void spread_value(builder_t *b, MlirValue value, value_list_t *words) {
  MlirType type = type_of(value);
  if (mlirTypeIsALLVMStructType(type)) {
    for (intptr_t i = 0; i < mlirLLVMStructTypeGetNumElementTypes(type); i++)
      spread_value(b,
                   build_value(b, "llvm.extractvalue", VALUES(value),
                               mlirLLVMStructTypeGetElementType(type, i), ATTRS(field_attr(b, i))),
                   words);
  } else if (mlirTypeIsALLVMPointerType(type)) {
    LIST_PUSH(words, modelled_pointer_to_index(b, value));
  } else {
    if (!mlirTypeIsAIndex(type)) value = build_cast(b, "llvm.bitcast", value, bits_of(b, type));
    LIST_PUSH(words, build_resize(b, value, index_type(b)));
  }
}

MlirValue modelled_build_scalar_bits(builder_t *b, MlirValue value) {
  MlirType type = type_of(value);
  if (mlirTypeIsAShaped(type) || !ir_bit_width(type) || ir_bit_width(type) > 64) return NO_VALUE;
  value_list_t words = {0};
  spread_value(b, value, &words);
  MlirValue bits = words.items[0];
  LIST_FREE(&words);
  return bits;
}

static MlirValue collect_value(builder_t *b, converter_t *c, MlirType type, bool takes_tag,
                               int *slot) {
  if (!mlirTypeIsALLVMStructType(type))
    return build_cast(
        b, "llvm.bitcast",
        build_resize(b, modelled_read_id(b, c, ID_SLOTS + (*slot)++), bits_of(b, type)), type);
  MlirValue value = build_value(b, "llvm.mlir.zero", NO_VALUES, type, NO_ATTRS);
  for (intptr_t i = 0; i < mlirLLVMStructTypeGetNumElementTypes(type); i++) {
    if (modelled_is_accumulator_tag(type, i) && !takes_tag) continue;
    MlirValue field =
        collect_value(b, c, mlirLLVMStructTypeGetElementType(type, i), takes_tag, slot);
    value = build_value(b, "llvm.insertvalue", VALUES(value, field), type, ATTRS(field_attr(b, i)));
  }
  return value;
}

void modelled_build_step(builder_t *b, converter_t *c, step_site_t site, values_t operands,
                         types_t types, MlirValue *results) {
  value_list_t words = {0};
  for (segment_t *group = site.groups; group < site.groups + MOST_GROUPS; group++) {
    int first = (int)words.count;
    for (int i = 0; i < group->count; i++)
      spread_value(b, operands.items[group->first + i], &words);
    *group = (segment_t){first, (int)min_i64((int64_t)words.count, SLOT_COUNT) - first};
  }
  for (size_t i = 0; i < words.count && i < SLOT_COUNT; i++)
    build_store(b, words.items[i], modelled_record_of(b, c), VALUES(ix(b, ID_SLOTS + (int64_t)i)));
  LIST_FREE(&words);
  build_call(b, FIBER_STEP, VALUES(modelled_add_site(b, c, site)), NO_TYPES);
  int slot = 0;
  for (size_t i = 0; i < types.count; i++)
    results[i] = collect_value(b, c, types.items[i], site.step == step_wgmma, &slot);
}

void modelled_build_notice(builder_t *b, converter_t *c, step_site_t site, values_t operands) {
  site.groups[0] = (segment_t){0, (int)operands.count};
  modelled_build_step(b, c, site, operands, NO_TYPES, NULL);
}
