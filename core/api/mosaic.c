/* Mosaic GPU's host code is written for XLA: it takes a stream and an array of pointers, builds
 * memrefs from those, and has mosaic_gpu_init_tma_desc fill an array of tensor maps, which the
 * kernel gets by value. This says the same in upstream's terms, with memref arguments and
 * nvgpu.tma.create.descriptor, so that every backend takes it.  */
#include "api/mosaic.h"

#include "ir/gpu.h"
#include "ir/passes.h"
#include "ir/rewrite.h"

#define INIT_MAP "mosaic_gpu_init_tma_desc"
#define BUFFER_NUMBER "mosaic_gpu.from_kernel_arg_idx"

enum { MOST_BUFFERS = 1024, MOST_RANK = 5 };
/* The operands of INIT_MAP. */
enum { MAP, DATA, TYPE, RANK, SIZES, STRIDES, SWIZZLE, BOX, OPERANDS };
/* Of its TYPE. Otherwise the element type says it all. */
enum { UNSIGNED_32 = 3, UNSIGNED_64 = 4 };

static lockstep_status_t refuse(MlirOperation op, const char *what, lockstep_error_t *error) {
  return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, op, "Mosaic GPU's %s is not supported", what);
}

/* The first operand of the op that made `value`, if it is one of these. */
static MlirValue source_of(MlirValue value, const char *names) {
  MlirOperation op = value.ptr ? defining_op(value) : NO_OP;
  return op_is_any(op, names) ? op_operand(op, 0) : NO_VALUE;
}

/* A pointer as a base and a constant index. */
static MlirValue split_pointer(MlirValue pointer, int64_t *out_index) {
  MlirOperation op = defining_op(pointer);
  *out_index = 0;
  if (!op_is(op, "llvm.getelementptr") || operand_count(op) != 1) return pointer;
  *out_index = mlirDenseI32ArrayGetElement(op_attr(op, "rawConstantIndices"), 0);
  return op_operand(op, 0);
}

/* ---- Tensor maps ---- */

/* The memref whose pointer and offset give the map's data. Its sizes and strides are the map's. */
static MlirValue find_tensor(MlirValue data) {
  MlirOperation sum = defining_op(data);
  if (!op_is(sum, "llvm.getelementptr") || operand_count(sum) != 2) return NO_VALUE;
  MlirValue address = source_of(source_of(op_operand(sum, 0), "llvm.inttoptr"), "arith.index_cast");
  MlirValue offset = source_of(op_operand(sum, 1), "arith.index_cast");
  MlirValue tensor = source_of(address, "memref.extract_aligned_pointer_as_index");
  if (same_value(tensor, source_of(offset, "memref.extract_strided_metadata"))) return tensor;
  return NO_VALUE;
}

/* The constants that were stored to an array. */
static bool read_array(MlirOperation function, MlirValue array, int count, int64_t *out) {
  int found = 0;
  FOR_EACH_OP (op, op_body(function)) {
    int64_t index = 0;
    if (op_is(op, "llvm.store") && same_value(split_pointer(op_operand(op, 1), &index), array) &&
        index >= 0 && index < count)
      found += constant_int(op_operand(op, 0), &out[index]);
  }
  return found == count;
}

/* Null if the call is not as Mosaic GPU writes it. */
static MlirValue build_map(MlirOperation call) {
  MlirValue tensor = find_tensor(op_operand(call, DATA));
  int rank = tensor.ptr ? rank_of(type_of(tensor)) : 0;
  int64_t box[MOST_RANK], swizzle = 0, type = 0;
  if (rank < 1 || rank > MOST_RANK || !constant_int(op_operand(call, SWIZZLE), &swizzle) ||
      !constant_int(op_operand(call, TYPE), &type) ||
      !read_array(op_parent(call), op_operand(call, BOX), rank, box))
    return NO_VALUE;
  MlirType element = element_type(type_of(tensor));
  if (ir_bit_width(element) < 8) return NO_VALUE;

  builder_t b = builder_before(call);
  text_t settings = {0};
  for (int d = 0; d < rank; d++) text_printf(&settings, "%lldx", (long long)box[d]);
  text_printf(&settings, "%s, 3>, swizzle = ", type_string(element));
  text_printf(&settings, swizzle > 16 ? "swizzle_%lldb" : "none", (long long)swizzle);
  MlirType map_type =
      ir_parse_type(&b,
                    "!nvgpu.tensormap.descriptor<tensor = memref<%s, l2promo = none, "
                    "oob = zero, interleave = none>",
                    settings.data);
  text_free(&settings);
  if (!map_type.ptr) return NO_VALUE;
  MlirValue operands[1 + MOST_RANK] = {build_cast(
      &b, "memref.cast", tensor, mlirUnrankedMemRefTypeGet(element, mlirAttributeGetNull()))};
  for (int d = 0; d < rank; d++) operands[1 + d] = ix(&b, box[d]);
  MlirValue map = build_value(&b, "nvgpu.tma.create.descriptor",
                              (values_t){operands, 1 + (size_t)rank}, map_type, NO_ATTRS);
  if (type == UNSIGNED_32 || type == UNSIGNED_64)
    op_set_attr(defining_op(map), UNSIGNED_MAP_ATTR, unit_attr(&b));
  return map;
}

/* In the kernel, the array of maps is a cast of what the host loaded from it. */
static bool is_array_in_kernel(MlirValue pointer, MlirValue array) {
  MlirValue loaded = source_of(pointer, "builtin.unrealized_conversion_cast");
  return same_value(source_of(loaded, "llvm.load"), array);
}

/* Has the kernel use `map` where it used that place in the array. */
static void pass_map(MlirOperation function, MlirValue place, MlirValue map) {
  int64_t offset = 0;
  MlirValue array = split_pointer(place, &offset);
  op_list_t ops = ir_collect_ops(function, NULL);
  LIST_EACH (op, ops) {
    for (int i = 0; !op_is(*op, "llvm.getelementptr") && i < operand_count(*op); i++) {
      int64_t used = 0;
      MlirValue pointer = op_operand(*op, i);
      if (!is_array_in_kernel(split_pointer(pointer, &used), array) || used != offset) continue;
      builder_t b = builder_before(*op);
      mlirOperationSetOperand(
          *op, i, build_cast(&b, "builtin.unrealized_conversion_cast", map, type_of(pointer)));
    }
  }
  LIST_FREE(&ops);
}

static lockstep_status_t adopt_maps(MlirOperation function, lockstep_error_t *error) {
  FOR_EACH_OP (call, op_body(function)) {
    if (!op_is(call, "func.call") || !same_string(op_string_attr(call, "callee"), INIT_MAP))
      continue;
    MlirValue map = operand_count(call) == OPERANDS ? build_map(call) : NO_VALUE;
    if (!map.ptr)
      return refuse(call, "tensor map of another GPU's memory or of narrow elements", error);
    pass_map(function, op_operand(call, MAP), map);
    mlirOperationDestroy(call);
  }
  /* They only filled that call's arrays. */
  FOR_EACH_OP (op, op_body(function))
    if (op_is(op, "llvm.store")) mlirOperationDestroy(op);
  return LOCKSTEP_OK;
}

/* ---- The entry ---- */

/* A buffer that the kernel ignores may have left no trace of its type. */
static void add_buffer_arguments(MlirOperation function) {
  builder_t b = builder_at_start(function);
  MlirOperation casts[MOST_BUFFERS] = {0};
  int64_t count = 0;
  FOR_EACH_OP (op, op_body(function)) {
    int64_t number = op_int_attr(op, BUFFER_NUMBER, -1);
    if (!op_is(op, "builtin.unrealized_conversion_cast") || number < 0 || number >= MOST_BUFFERS)
      continue;
    casts[number] = op;
    count = max_i64(count, number + 1);
  }
  for (int64_t i = 0; i < count; i++) {
    MlirType type =
        casts[i].ptr ? type_of(op_result(casts[i], 0)) : ir_parse_type(&b, "memref<0xi8>");
    MlirValue argument = mlirBlockAddArgument(op_body(function), type, b.location);
    if (casts[i].ptr) ir_replace_op(casts[i], VALUES(argument));
  }
}

static void launch_without_stream(MlirOperation launch) {
  enum { GROUPS = 11 };
  builder_t b = builder_before(launch);
  int32_t groups[GROUPS] = {0};
  for (int i = 1; i < GROUPS; i++) groups[i] = op_segment(launch, i).count;
  value_list_t operands = op_operands(launch);
  size_t tokens = (size_t)op_segment(launch, 0).count;
  MlirBlock none = {NULL};
  MlirOperation plain = build_with_regions(
      &b, "gpu.launch", (values_t){operands.items + tokens, operands.count - tokens}, NO_TYPES,
      ATTRS({"operandSegmentSizes", mlirDenseI32ArrayGet(b.context, GROUPS, groups)}), &none, 1);
  mlirRegionTakeBody(mlirOperationGetRegion(plain, 0), mlirOperationGetRegion(launch, 0));
  mlirOperationDestroy(launch);
  LIST_FREE(&operands);
}

/* On the host, that is all but calls and the launch. */
static void erase_unused_plumbing(MlirOperation function) {
  op_list_t ops = ir_collect_ops(function, NULL);
  for (size_t i = ops.count; i-- > 0;) {
    MlirOperation op = ops.items[i];
    bool is_plumbing = ir_enclosing_op(op, "gpu.launch").ptr
                           ? op_is_any(op, "llvm.getelementptr builtin.unrealized_conversion_cast")
                           : !region_count(op) && !op_is_any(op, "func.call llvm.call");
    bool is_used = !result_count(op);
    for (int r = 0; r < result_count(op); r++) is_used |= value_is_used(op_result(op, r));
    if (is_plumbing && !is_used) mlirOperationDestroy(op);
  }
  LIST_FREE(&ops);
}

/* In JAX an integer division by zero gives some number, and its helpers compute such quotients only
 * to drop them. Here it would be a fault, so it gives all ones, as it does in PTX on the model. */
static MlirValue define_division(builder_t *b, MlirOperation op) {
  MlirValue divisor = op_operand(op, 1);
  MlirType type = type_of(divisor);
  int64_t known = 0;
  if (constant_int(divisor, &known) && known) return NO_VALUE;
  MlirValue is_zero = build_cmpi(b, "eq", divisor, build_int(b, type, 0));
  MlirValue quotient = build_binary(b, op_name(op), op_operand(op, 0),
                                    build_select(b, is_zero, build_int(b, type, 1), divisor));
  return build_select(b, is_zero, build_int(b, type, -1), quotient);
}

static bool is_entry(MlirOperation op) {
  return op_is(op, "func.func") && op_body(op).ptr &&
         string_ends_with(symbol_name(op), "_mosaic_gpu") &&
         same_string(type_string(function_type(op)), "(!llvm.ptr, !llvm.ptr) -> ()");
}

static lockstep_status_t adopt_entry(MlirOperation function, lockstep_error_t *error) {
  MlirBlock body = op_body(function);
  add_buffer_arguments(function);
  TRY(adopt_maps(function, error));
  FOR_EACH_OP (op, body)
    if (op_is(op, "gpu.launch") && !(result_count(op) && value_is_used(op_result(op, 0))))
      launch_without_stream(op);
  rewrite_values(function, "arith.divsi arith.divui arith.remsi arith.remui", define_division);
  erase_unused_plumbing(function);
  if (value_is_used(block_argument(body, 0)) || value_is_used(block_argument(body, 1)))
    return refuse(function, "communication between GPUs", error);
  mlirBlockEraseArgument(body, 1);
  mlirBlockEraseArgument(body, 0);
  ir_derive_function_type(function, argument_count(body), NO_VALUES);
  return LOCKSTEP_OK;
}

lockstep_status_t mosaic_adopt_module(MlirOperation module, lockstep_error_t *error) {
  bool is_mosaic = false;
  FOR_EACH_OP (op, op_body(module)) {
    if (!is_entry(op)) continue;
    is_mosaic = true;
    TRY(adopt_entry(op, error));
  }
  FOR_EACH_OP (op, op_body(module))
    if (is_mosaic && string_is_one_of(symbol_name(op), INIT_MAP " global_scratch"))
      op_set_attr(op, "sym_visibility",
                  mlirStringAttrGet(mlirOperationGetContext(op), string_ref("private")));
  return is_mosaic ? run_passes(module, "symbol-dce", error) : LOCKSTEP_OK;
}
