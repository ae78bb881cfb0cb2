/* On the host, a tensor map is the address of its lockstep_tensor_map_t. */
#include "ir/gpu.h"
#include "lower/lower.h"
#include "lower/runtime_names.h"

#include <stddef.h>

enum { MAP_WORDS = sizeof(lockstep_tensor_map_t) / sizeof(int64_t), MOST_MAP_RANK = 5 };
#define WORD(field) ((int)(offsetof(lockstep_tensor_map_t, field) / sizeof(int64_t)))

/* The C API cannot read this type's parameters, but their values are words of their own. */
static int64_t setting(MlirType map, const char *const *words, int count) {
  int found = count - 1;
  while (found && !strstr(type_string(map), words[found])) found--;
  return found;
}

static MlirValue with_rank(builder_t *b, MlirValue tensor, int rank) {
  MlirOperation cast = defining_op(tensor);
  if (op_is(cast, "memref.cast") && mlirTypeIsAMemRef(type_of(op_operand(cast, 0))))
    return op_operand(cast, 0);
  int64_t dynamic[MOST_MAP_RANK];
  for (int d = 0; d < rank; d++) dynamic[d] = mlirShapedTypeGetDynamicSize();
  MlirType type = mlirMemRefTypeGet(
      element_type(type_of(tensor)), rank, dynamic,
      mlirStridedLayoutAttrGet(b->context, mlirShapedTypeGetDynamicStrideOrOffset(), rank, dynamic),
      mlirUnrankedMemrefGetMemorySpace(type_of(tensor)));
  MlirValue actual = build_cast(b, "memref.rank", tensor, index_type(b));
  build_check(b, ix_equals(b, actual, rank), LOCKSTEP_FAULT_NONE,
              "a tensor of rank {a} has a box of rank {b}", actual, ix(b, rank));
  return build_cast(b, "memref.cast", tensor, type);
}

static DLDataTypeCode type_code_of(MlirType element) {
  if (mlirTypeIsABF16(element)) return kDLBfloat;
  if (mlirTypeIsAFloat(element) && ir_bit_width(element) > 8) return kDLFloat;
  return mlirTypeIsAInteger(element) && !mlirIntegerTypeIsUnsigned(element) ? kDLInt : kDLUInt;
}

static lockstep_status_t lower_map(MlirOperation op, lockstep_error_t *error) {
  builder_t b = builder_before(op);
  int rank = operand_count(op) - 1;
  MlirValue tensor =
      rank >= 1 && rank <= MOST_MAP_RANK ? with_rank(&b, op_operand(op, 0), rank) : NO_VALUE;
  if (!tensor.ptr || rank_of(type_of(tensor)) != rank)
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, op,
                   "a tensor map needs a tensor and a box of one rank, from 1 to 5");
  MlirType map = type_of(op_result(op, 0));
  MlirType element = element_type(type_of(tensor));
  MlirValue words[MAP_WORDS] = {0};
  words[WORD(data)] = build_address(&b, tensor, NO_VALUES);
  words[WORD(type_code)] =
      ix(&b, op_has_attr(op, UNSIGNED_MAP_ATTR) ? kDLUInt : type_code_of(element));
  words[WORD(element_bytes)] = ix(&b, type_bytes(element));
  words[WORD(rank)] = ix(&b, rank);
  words[WORD(swizzle)] =
      ix(&b, setting(map, (const char *[]){"", "swizzle_32b", "swizzle_64b", "swizzle_128b"}, 4));
  words[WORD(interleave)] =
      ix(&b, setting(map, (const char *[]){"", "interleave_16b", "interleave_32b"}, 3));
  words[WORD(l2_promotion)] =
      ix(&b, setting(map, (const char *[]){"", "l2promo_64b", "l2promo_128b", "l2promo_256b"}, 4));
  words[WORD(fills_with_nan)] = ix(&b, setting(map, (const char *[]){"", "oob = nan"}, 2));
  layout_t layout = build_layout(&b, tensor);
  for (int d = 0; d < rank; d++) {
    words[WORD(sizes) + d] = layout.sizes.items[rank - 1 - d];
    words[WORD(strides) + d] =
        ix_times(&b, layout.strides.items[rank - 1 - d], type_bytes(element));
    words[WORD(box) + d] = op_operand(op, rank - d);
  }
  layout_free(&layout);
  MlirValue record = build_entry_alloca(
      &b, memref_type_for(index_type(&b), VALUES(ix(&b, MAP_WORDS)), mlirAttributeGetNull()));
  op_set_attr(defining_op(record), HOST_BUFFER_ATTR, unit_attr(&b));
  for (int i = 0; i < MAP_WORDS; i++)
    build_store(&b, words[i].ptr ? words[i] : ix(&b, 0), record, VALUES(ix(&b, i)));
  /* The address is passed once more, to show that the map is a use of the tensor. */
  MlirOperation call = build_call(
      &b, RUNTIME_TENSOR_MAP,
      VALUES(build_base_address(&b, record), ix(&b, op_place(op).line), words[WORD(data)]),
      TYPES(index_type(&b)));
  ir_replace_op(op, VALUES(op_result(call, 0)));
  return LOCKSTEP_OK;
}

static MlirType map_as_address(MlirType type) {
  return ir_is_tensor_map(type) ? mlirIndexTypeGet(mlirTypeGetContext(type)) : type;
}

lockstep_status_t lower_tensor_maps(MlirOperation module, lockstep_error_t *error) {
  lockstep_status_t status = LOCKSTEP_OK;
  op_list_t ops = ir_collect_ops(module, "nvgpu.tma.create.descriptor");
  LIST_EACH (op, ops)
    if (status == LOCKSTEP_OK) status = lower_map(*op, error);
  FOR_EACH_OP (function, op_body(module))
    if (ops.count && op_is(function, "func.func")) ir_retype(function, map_as_address);
  LIST_FREE(&ops);
  return status;
}
