/* Ops that a thread computes by itself: ids, addresses in shared memory, and conversions. */
#include "modelled/convert/convert.h"

#include <mlir-c/Dialect/LLVM.h>

#define REGISTER "nvvm.read.ptx.sreg."

/* Each is `id`, or that divided by or modulo the cluster's size. */
static const struct {
  const char *gpu, *nvvm;
  int id;
  MlirValue (*by_cluster)(builder_t *, MlirValue, MlirValue);
} axis_ids[] = {
    {"gpu.thread_id", REGISTER "tid.", ID_THREAD, NULL},
    {"gpu.block_id", REGISTER "ctaid.", ID_BLOCK, NULL},
    {"gpu.block_dim", REGISTER "ntid.", ID_BLOCK_SIZE, NULL},
    {"gpu.grid_dim", REGISTER "nctaid.", ID_GRID_SIZE, NULL},
    {"gpu.cluster_id", REGISTER "clusterid.", ID_BLOCK, ix_div},
    {"gpu.cluster_dim", REGISTER "nclusterid.", ID_GRID_SIZE, ix_div},
    {"gpu.cluster_block_id", REGISTER "cluster.ctaid.", ID_BLOCK, ix_rem},
    {"gpu.cluster_dim_blocks", REGISTER "cluster.nctaid.", ID_CLUSTER_SIZE, NULL},
};

static MlirValue lane(builder_t *b, converter_t *c) {
  return ix_rem(b, modelled_read_id(b, c, ID_RANK), ix(b, WARP_SIZE));
}

static MlirValue lane_mask(builder_t *b, converter_t *c, const char *relation) {
  MlirValue own = build_binary(b, "arith.shli", ix(b, 1), lane(b, c));
  if (same_string(relation, "eq")) return own;
  MlirValue low = ix_plus(b, string_is_one_of(relation, "le gt") ? ix_add(b, own, own) : own, -1);
  return relation[0] == 'l' ? low : ix_sub(b, ix(b, -1), low);
}

static MlirValue compute_id(builder_t *b, converter_t *c, MlirOperation op) {
  const char *name = op_name(op);
  for (size_t i = 0; i < COUNT_OF(axis_ids); i++) {
    if (!op_is(op, axis_ids[i].gpu) && !starts_with(name, axis_ids[i].nvvm)) continue;
    const char *letter = name + strlen(name) - 1;
    if (op_is(op, axis_ids[i].gpu)) letter = op_enum_attr(op, "dimension");
    int axis = *letter - 'x';
    MlirValue id = modelled_read_id(b, c, axis_ids[i].id + axis);
    if (!axis_ids[i].by_cluster) return id;
    return axis_ids[i].by_cluster(b, id, modelled_read_id(b, c, ID_CLUSTER_SIZE + axis));
  }
  if (op_is_any(op, "gpu.lane_id " REGISTER "laneid")) return lane(b, c);
  if (op_is(op, REGISTER "warpsize")) return ix(b, WARP_SIZE);
  if (op_is(op, REGISTER "warpid"))
    return ix_div(b, modelled_read_id(b, c, ID_RANK), ix(b, WARP_SIZE));
  if (op_is(op, REGISTER "dynamic.smem.size"))
    return modelled_read_id(b, c, ID_DYNAMIC_SHARED_BYTES);
  if (starts_with(name, REGISTER "lanemask.")) return lane_mask(b, c, strrchr(name, '.') + 1);
  if (op_is(op, REGISTER "cluster.ctarank"))
    return ix_div(b, ix_rem(b, modelled_read_id(b, c, ID_SHARED), ix(b, MODEL_CLUSTER_WINDOW)),
                  ix(b, MODEL_SHARED_WINDOW));
  if (!op_is(op, REGISTER "cluster.nctarank")) return NO_VALUE;
  MlirValue blocks = ix(b, 1);
  for (int axis = 0; axis < 3; axis++)
    blocks = ix_mul(b, blocks, modelled_read_id(b, c, ID_CLUSTER_SIZE + axis));
  return blocks;
}

/* ---- Addresses ---- */

enum { SHARED_SPACE = 3, CLUSTER_SPACE = 7 };

/* The place with these low bits, in the window that this thread's block is in. */
static MlirValue in_window(builder_t *b, converter_t *c, MlirValue address, int64_t window) {
  MlirValue own = modelled_read_id(b, c, ID_SHARED);
  return ix_add(b, ix_sub(b, own, ix_rem(b, own, ix(b, window))),
                ix_rem(b, address, ix(b, window)));
}

static MlirValue compute_pointer(builder_t *b, converter_t *c, MlirOperation op) {
  MlirType type = type_of(op_result(op, 0));
  unsigned space = mlirLLVMPointerTypeGetAddressSpace(type);
  MlirValue address = NO_VALUE;
  if (op_is(op, "nvvm.mapa")) {
    MlirValue rank = build_resize(b, op_operand(op, 1), index_type(b));
    MlirValue offset =
        ix_rem(b, modelled_pointer_to_index(b, op_operand(op, 0)), ix(b, MODEL_SHARED_WINDOW));
    address = ix_add(b, in_window(b, c, offset, MODEL_CLUSTER_WINDOW),
                     ix_times(b, rank, MODEL_SHARED_WINDOW));
  } else if (space == SHARED_SPACE || space == CLUSTER_SPACE) {
    address = in_window(b, c, build_resize(b, op_operand(op, 0), index_type(b)),
                        space == SHARED_SPACE ? MODEL_SHARED_WINDOW : MODEL_CLUSTER_WINDOW);
  }
  if (!address.ptr) return NO_VALUE;
  return build_cast(b, "llvm.inttoptr", build_resize(b, address, int_type(b, 64)), type);
}

static MlirType in_generic_space(MlirType type) {
  MlirContext context = mlirTypeGetContext(type);
  if (mlirTypeIsALLVMPointerType(type)) return mlirLLVMPointerTypeGet(context, 0);
  if (!mlirTypeIsALLVMStructType(type) || !mlirLLVMStructTypeIsLiteral(type)) return type;
  type_list_t fields = {0};
  for (intptr_t i = 0; i < mlirLLVMStructTypeGetNumElementTypes(type); i++)
    LIST_PUSH(&fields, in_generic_space(mlirLLVMStructTypeGetElementType(type, i)));
  type = mlirLLVMStructTypeLiteralGet(context, (intptr_t)fields.count, fields.items,
                                      mlirLLVMStructTypeIsPacked(type));
  LIST_FREE(&fields);
  return type;
}

static MlirValue first_operand(builder_t *b, MlirOperation op) {
  (void)b;
  return op_operand(op, 0);
}

void modelled_erase_pointer_spaces(MlirOperation kernels) {
  ir_retype(kernels, in_generic_space);
  rewrite_values(kernels, "llvm.addrspacecast", first_operand);
}

/* ---- Conversions ---- */

/* Adds a bias, and clears the low bits: none toward zero, half for "rna", which rounds ties away,
 * and for "rn" just under half plus the last bit that is kept, which sends ties to even. */
static MlirValue round_to_tf32(builder_t *b, MlirValue x, const char *rounding) {
  enum { DROPPED = 13 };
  MlirValue bits = build_bitcast(b, x, int_type(b, 32));
  MlirValue bias = build_i32(b, same_string(rounding, "rz") ? 0 : 1 << (DROPPED - 1));
  if (same_string(rounding, "rn")) {
    MlirValue is_odd =
        build_binary(b, "arith.andi", build_binary(b, "arith.shrui", bits, build_i32(b, DROPPED)),
                     build_i32(b, 1));
    bias = build_binary(b, "arith.addi", build_i32(b, (1 << (DROPPED - 1)) - 1), is_odd);
  }
  MlirValue rounded = build_select(b, build_cmpf(b, "uno", x, x), build_i32(b, INT32_MAX),
                                   build_binary(b, "arith.addi", bits, bias));
  return build_binary(b, "arith.andi", rounded, build_i32(b, -(1 << DROPPED)));
}

static MlirValue compute_conversion(builder_t *b, MlirOperation op) {
  MlirValue x = op_operand(op, 0);
  MlirType type = type_of(op_result(op, 0));
  const char *rounding = op_enum_attr(op, "rnd");
  if (op_is(op, "nvvm.rcp.approx.ftz.f"))
    return build_binary(b, "arith.divf", build_float(b, type, 1), x);
  if (op_int_attr(op, "relu", 0) || same_string(op_enum_attr(op, "sat"), "satfinite"))
    return NO_VALUE;
  if (op_is(op, "nvvm.convert.float.to.tf32")) return round_to_tf32(b, x, rounding);
  if (!same_string(rounding, "rn")) return NO_VALUE;
  return build_cast(b, "arith.truncf", build_vector(b, (MlirValue[]){op_operand(op, 1), x}, 2),
                    type);
}

MlirValue modelled_compute_in_place(builder_t *b, converter_t *c, MlirOperation op) {
  if (op_is_any(op, "nvvm.mapa llvm.inttoptr")) return compute_pointer(b, c, op);
  if (op_is_any(op, "nvvm.rcp.approx.ftz.f nvvm.convert.float.to.tf32 nvvm.convert.f32x2.to.f16x2 "
                    "nvvm.convert.f32x2.to.bf16x2"))
    return compute_conversion(b, op);
  if (op_is(op, "gpu.dynamic_shared_memory"))
    return build_memref_over(b, modelled_read_id(b, c, ID_DYNAMIC_SHARED),
                             type_of(op_result(op, 0)),
                             VALUES(modelled_read_id(b, c, ID_DYNAMIC_SHARED_BYTES)));
  MlirValue id = op_in_dialects(op, "gpu nvvm") ? compute_id(b, c, op) : NO_VALUE;
  return id.ptr ? build_resize(b, id, type_of(op_result(op, 0))) : NO_VALUE;
}
