#include "ir/gpu.h"

#include <mlir-c/Dialect/GPU.h>
#include <mlir-c/Dialect/LLVM.h>

/* Compute capability 9.0, in the tables of the CUDA C++ Programming Guide. */
const lockstep_limits_t ir_hopper_limits = {.grid = {INT32_MAX, 65535, 65535},
                                            .block = {1024, 1024, 64},
                                            .threads = 1024,
                                            .shared_bytes = 227 << 10,
                                            .static_shared_bytes = 48 << 10,
                                            .cluster_blocks = 8};

MlirValue build_gpu_id(builder_t *b, const char *name, char axis) {
  return build_value(b, name, NO_VALUES, index_type(b),
                     ATTRS({"dimension", ir_parse_attr(b, "#gpu<dim %c>", axis)}));
}

MlirValue build_thread_rank(builder_t *b) {
  MlirValue rank = build_gpu_id(b, "gpu.thread_id", 'z');
  for (char axis = 'y'; axis >= 'x'; axis--)
    rank = ix_add(b, ix_mul(b, rank, build_gpu_id(b, "gpu.block_dim", axis)),
                  build_gpu_id(b, "gpu.thread_id", axis));
  return rank;
}

MlirValue build_block_size(builder_t *b) {
  MlirValue size = ix(b, 1);
  for (const char *axis = "xyz"; *axis; axis++)
    size = ix_mul(b, size, build_gpu_id(b, "gpu.block_dim", *axis));
  return size;
}

void build_barrier(builder_t *b) { build_op(b, "gpu.barrier", NO_VALUES, NO_TYPES, NO_ATTRS); }

MlirValue build_whole_shuffle(builder_t *b, const char *mode, MlirValue value, MlirValue offset,
                              MlirValue width, MlirValue *out_valid) {
  MlirOperation shuffle = build_op(
      b, "gpu.shuffle", VALUES(value, offset, width), TYPES(type_of(value), int_type(b, 1)),
      ATTRS({"mode", ir_parse_attr(b, "#gpu<shuffle_mode %s>", mode)}));
  if (out_valid) *out_valid = op_result(shuffle, 1);
  return op_result(shuffle, 0);
}

static MlirValue shuffle_scalar(builder_t *b, const char *mode, MlirValue value, MlirValue offset,
                                MlirValue width, MlirValue *out_valid) {
  enum { WORD_BITS = 32 }; /* what one shuffle moves */
  int bits = ir_bit_width(type_of(value));
  MlirType word = int_type(b, WORD_BITS);
  MlirType wide = int_type(b, (int)round_up(bits, WORD_BITS));
  MlirValue sent = build_resize(b, build_bitcast(b, value, int_type(b, bits)), wide);
  MlirValue received = NO_VALUE;
  for (int low = 0; low < bits; low += WORD_BITS) {
    MlirValue piece = low ? build_with_int(b, "arith.shrui", sent, low) : sent;
    piece = build_whole_shuffle(b, mode, build_resize(b, piece, word), offset, width, out_valid);
    piece = build_resize(b, piece, wide);
    if (low == 0)
      received = piece;
    else
      received =
          build_binary(b, "arith.ori", received, build_with_int(b, "arith.shli", piece, low));
  }
  return build_bitcast(b, build_resize(b, received, int_type(b, bits)), type_of(value));
}

MlirValue build_shuffle(builder_t *b, const char *mode, MlirValue value, MlirValue offset,
                        MlirValue width, MlirValue *out_valid) {
  MlirType type = type_of(value);
  bool complex = mlirTypeIsAComplex(type);
  value_list_t parts = {0};
  if (complex) {
    LIST_PUSH(&parts, build_cast(b, "complex.re", value, mlirComplexTypeGetElementType(type)));
    LIST_PUSH(&parts, build_cast(b, "complex.im", value, mlirComplexTypeGetElementType(type)));
  } else {
    parts = build_scalars(b, value);
  }
  LIST_EACH (part, parts) *part = shuffle_scalar(b, mode, *part, offset, width, out_valid);
  value = complex ? build_value(b, "complex.create", VALUES_OF(parts), type, NO_ATTRS)
                  : build_from_scalars(b, VALUES_OF(parts), type);
  LIST_FREE(&parts);
  return value;
}

segment_t ir_workgroup_arguments(MlirOperation kernel) {
  /* A gpu.launch's body first takes ids and sizes, in x, y and z: of blocks, threads and clusters.
   */
  enum { IDS_AND_SIZES = 12, WITH_CLUSTERS = 18 };
  int count = (int)op_int_attr(kernel, "workgroup_attributions", 0);
  if (op_is(kernel, "gpu.func"))
    return (segment_t){(int)mlirFunctionTypeGetNumInputs(function_type(kernel)), count};
  bool has_clusters = op_segment(kernel, LAUNCH_CLUSTER).count;
  return (segment_t){has_clusters ? WITH_CLUSTERS : IDS_AND_SIZES, count};
}

MlirValue ir_add_workgroup_buffer(const builder_t *b, MlirType element, int64_t count) {
  MlirOperation kernel = b->function;
  segment_t buffers = ir_workgroup_arguments(kernel);
  op_set_attr(kernel, "workgroup_attributions", int_attr(b, 64, buffers.count + 1));
  MlirType type =
      mlirMemRefTypeContiguousGet(element, 1, &count, ir_parse_attr(b, WORKGROUP_SPACE));
  return mlirBlockInsertArgument(op_body(kernel), buffers.first + buffers.count, type, b->location);
}

MlirOperation ir_find_kernel(MlirOperation module, MlirOperation launch) {
  MlirOperation kernels = ir_find_symbol(module, op_string_attr(launch, "kernel"));
  if (!op_is(kernels, "gpu.module")) return NO_OP;
  return ir_find_symbol(kernels, mlirSymbolRefAttrGetLeafReference(op_attr(launch, "kernel")).data);
}

MlirStringRef ir_find_image(MlirOperation binary) {
  MlirAttribute objects = op_attr(binary, "objects");
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(objects); i++) {
    MlirAttribute object = mlirArrayAttrGetElement(objects, i);
    text_t target = {0};
    mlirAttributePrint(mlirGPUObjectAttrGetTarget(object), ir_append_to_text, &target);
    bool is_nvidia = starts_with(text_string(&target), "#nvvm.");
    text_free(&target);
    if (is_nvidia) return mlirGPUObjectAttrGetObject(object);
  }
  return (MlirStringRef){NULL, 0};
}

/* A cubin and a fatbin each have a NUL within their first bytes. */
bool ir_image_is_ptx(MlirStringRef image) { return image.length && strstr(image.data, ".version"); }

bool ir_image_is_tile_ir(MlirStringRef image) {
  return image.length && same_string(image.data, "\x7FTileIR");
}

bool ir_has_lowered_kernels(MlirOperation kernels) {
  FOR_EACH_OP (op, op_body(kernels))
    if (op_is(op, "llvm.func") && op_has_attr(op, "gpu.kernel")) return true;
  return false;
}

value_list_t launch_operands(MlirOperation launch) {
  segment_t group = op_segment(launch, LAUNCH_ARGUMENTS);
  value_list_t operands = {0};
  for (int i = 0; i < group.count; i++) LIST_PUSH(&operands, op_operand(launch, group.first + i));
  return operands;
}

static argument_kind_t kind_of_argument(MlirType type) {
  if (mlirTypeIsAMemRef(type)) return MEMREF_ARGUMENT;
  if (mlirTypeIsAUnrankedMemRef(type)) return UNRANKED_ARGUMENT;
  if (mlirTypeIsALLVMPointerType(type)) return POINTER_ARGUMENT;
  return ir_is_tensor_map(type) ? TENSOR_MAP_ARGUMENT : SCALAR_ARGUMENT;
}

argument_list_t ir_describe_arguments(MlirOperation launch) {
  argument_list_t arguments = {0};
  value_list_t operands = launch_operands(launch);
  int position = 0;
  LIST_EACH (operand, operands) {
    MlirType type = type_of(*operand);
    launch_argument_t argument = {
        .kind = kind_of_argument(type), .position = position, .type = type_string(type)};
    if (is_memref(type)) argument.element_bytes = type_bytes(element_type(type));
    if (argument.kind == MEMREF_ARGUMENT) argument.rank = rank_of(type);
    LIST_PUSH(&arguments, argument);
    position += ir_parameter_count(type);
  }
  LIST_FREE(&operands);
  return arguments;
}
