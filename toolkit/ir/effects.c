#include "ir/effects.h"
#include "ir/operand_groups.h"

#include "ir/gpu.h"
#include "ir/memref.h"
#include "support/map.h"

bool op_is_view(MlirOperation op) {
  return op_is_any(op, "memref.subview memref.cast memref.reinterpret_cast memref.view "
                       "memref.collapse_shape memref.expand_shape memref.transpose memref.reshape "
                       "memref.extract_strided_metadata memref.memory_space_cast "
                       "memref.assume_alignment vector.type_cast");
}

bool op_reads_only_metadata(MlirOperation op) { return op_is_any(op, "memref.dim memref.rank"); }

static bool calls(MlirOperation op, const char *callee) {
  return op_is(op, "func.call") && same_string(op_string_attr(op, "callee"), callee);
}

bool op_is_check(MlirOperation op) { return op_is(op, "cf.assert") || calls(op, CHECK_FUNCTION); }

void build_check(builder_t *b, MlirValue ok, lockstep_fault_kind_t kind, const char *message,
                 MlirValue a, MlirValue b_value) {
  if (ir_is_constant(ok, 1)) return;
  MlirOperation call =
      build_call(b, CHECK_FUNCTION,
                 VALUES(ok, a.ptr ? a : ix(b, 0), b_value.ptr ? b_value : ix(b, 0)), NO_TYPES);
  op_set_attr(call, "msg", string_attr(b, message));
  op_set_attr(call, "kind", int_attr(b, 32, kind));
}

bool op_is_terminator(MlirOperation op) {
  return mlirBlockGetTerminator(mlirOperationGetBlock(op)).ptr == op.ptr;
}

bool ir_returns_memref(MlirOperation op) {
  for (int i = 0; i < result_count(op); i++)
    if (is_memref(type_of(op_result(op, i)))) return true;
  return false;
}

static bool takes_memref(MlirOperation op) {
  for (int i = 0; i < operand_count(op); i++)
    if (is_memref(type_of(op_operand(op, i)))) return true;
  return false;
}

bool op_is_pure(MlirOperation op) {
  if (!op.ptr || region_count(op)) return false;
  if (op_in_dialects(op, "arith math complex index ub")) return true;
  if (op_in_dialects(op, "vector") && result_count(op) && !takes_memref(op)) return true;
  return (op_is_view(op) && !op_is(op, "memref.reshape")) || op_reads_only_metadata(op) ||
         op_is_any(op, "memref.get_global memref.extract_aligned_pointer_as_index linalg.index "
                       "affine.apply affine.min affine.max builtin.unrealized_conversion_cast");
}

bool op_may_divide_by_zero(MlirOperation op) {
  if (!op_is_any(op, "arith.divsi arith.divui arith.remsi arith.remui arith.ceildivsi "
                     "arith.ceildivui arith.floordivsi index.divs index.divu index.rems index.remu "
                     "index.ceildivs index.ceildivu index.floordivs"))
    return false;
  int64_t divisor = 0;
  return !constant_int(op_operand(op, 1), &divisor) || divisor == 0 || divisor == -1;
}

MlirValue ir_memory_root(MlirValue memref) {
  while (op_is_view(defining_op(memref))) memref = op_operand(defining_op(memref), 0);
  return memref;
}

static bool is_allocation(MlirValue root) {
  return op_is_any(defining_op(root), "memref.alloc memref.alloca gpu.alloc");
}

/* Whether no other root of this kind can be the same memory. */
static bool is_identified(MlirValue root) {
  if (mlirValueIsAOpResult(root))
    return is_allocation(root) || op_is(defining_op(root), "memref.get_global");
  MlirOperation owner = mlirBlockGetParentOperation(ir_defining_block(root));
  return op_has_attr(owner, DISTINCT_ARGUMENTS_ATTR) &&
         op_body(owner).ptr == ir_defining_block(root).ptr;
}

static bool is_allocated_after(MlirValue root, MlirValue other) {
  if (!is_allocation(root)) return false;
  MlirOperation beside = ir_ancestor_in_block(defining_op(root), ir_defining_block(other));
  return beside.ptr && (mlirValueIsABlockArgument(other) ||
                        mlirOperationIsBeforeInBlock(defining_op(other), beside));
}

/* As in LLVM's basic alias analysis: two roots differ if each is an object of its own, or if one
 * was allocated when the other already existed. Offsets within a root are not looked at. */
bool ir_may_alias(MlirValue a, MlirValue b) {
  a = ir_memory_root(a);
  b = ir_memory_root(b);
  if (same_value(a, b)) return true;
  if (op_is(defining_op(a), "memref.get_global") && op_is(defining_op(b), "memref.get_global"))
    return same_string(op_string_attr(defining_op(a), "name"),
                       op_string_attr(defining_op(b), "name"));
  return !(is_identified(a) && is_identified(b)) && !is_allocated_after(a, b) &&
         !is_allocated_after(b, a);
}

static bool kernel_only_reads(MlirOperation launch, int operand) {
  MlirOperation kernel = ir_find_kernel(ir_enclosing_op(launch, "builtin.module"), launch);
  int position = operand - op_segment(launch, LAUNCH_ARGUMENTS).first;
  return op_is(kernel, "gpu.func") && position >= 0 &&
         !ir_may_be_written(block_argument(op_body(kernel), position));
}

static bool only_reads_operand(MlirOperation op, int operand) {
  memory_access_t access;
  if (ir_match_access(op, &access)) return !access.writes;
  if (op_in_dialects(op, "linalg") && op_has_attr(op, "operandSegmentSizes"))
    return operand < op_segment(op, LINALG_INPUTS).count;
  if (op_is_any(op, "memref.copy linalg.transpose linalg.broadcast linalg.softmax"))
    return operand == 0;
  if (op_is(op, "nvgpu.device_async_copy"))
    return operand == op_segment(op, ASYNC_COPY_SOURCE).first;
  if (op_is(op, "nvgpu.tma.async.load"))
    return operand == op_segment(op, TMA_LOAD_DESCRIPTOR).first;
  if (op_is(op, "gpu.memcpy")) return operand == operand_count(op) - 1;
  if (op_is(op, "gpu.launch_func")) return kernel_only_reads(op, operand);
  return op_is_any(
      op, "affine.load affine.vector_load vector.gather vector.expandload "
          "memref.prefetch memref.dim memref.rank gpu.subgroup_mma_load_matrix nvgpu.ldmatrix "
          "nvgpu.tma.prefetch.descriptor nvgpu.tma.fence.descriptor gpu.host_register "
          "gpu.host_unregister");
}

bool ir_may_be_written(MlirValue memref) {
  FOR_EACH_USE (use, memref) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (op_is_view(user) || op_is(user, "nvgpu.tma.create.descriptor")) {
      if (ir_may_be_written(op_result(user, 0))) return true;
    } else if (!only_reads_operand(user, (int)mlirOpOperandGetOperandNumber(use))) {
      return true;
    }
  }
  return false;
}

/* Whether the op calls a function that only computes on its arguments. `visited` ends recursion. */
static bool calls_pure_function(MlirOperation op, map_t *visited) {
  if (!op_is(op, "func.call")) return false;
  MlirOperation callee = ir_find_symbol(ir_enclosing_op(op, "builtin.module gpu.module"),
                                        op_string_attr(op, "callee"));
  if (calls(op, TRACK_FUNCTION) || map_get(visited, callee.ptr)) return true;
  if (!callee.ptr || !op_body(callee).ptr) return false;
  map_put(visited, callee.ptr, callee.ptr);
  bool pure = true;
  op_list_t ops = ir_collect_ops(callee, NULL);
  LIST_EACH (inner, ops)
    pure = pure && (op_is_pure(*inner) || op_is_check(*inner) || op_in_dialects(*inner, "scf cf") ||
                    op_is(*inner, "func.return") || calls_pure_function(*inner, visited));
  LIST_FREE(&ops);
  return pure;
}

bool op_calls_pure_function(MlirOperation op) {
  map_t visited = {0};
  bool pure = calls_pure_function(op, &visited);
  map_free(&visited);
  return pure;
}

static bool has_no_effects(MlirOperation op) {
  return op_is_pure(op) || op_is_check(op) || op_in_dialects(op, "scf") ||
         op_calls_pure_function(op);
}

bool ir_collect_effects(MlirOperation root, effect_list_t *effects) {
  bool known = true;
  op_list_t ops = ir_collect_ops(root, NULL);
  LIST_EACH (op, ops) {
    if (has_no_effects(*op)) continue;
    known &= op_in_dialects(*op, "memref linalg vector") && !op_is(*op, "vector.print");
    for (int i = 0; i < operand_count(*op); i++) {
      MlirValue memref = op_operand(*op, i);
      if (!is_memref(type_of(memref))) continue;
      MlirValue origin = ir_memory_root(memref);
      if (is_allocation(origin) && ir_defined_inside(origin, root)) continue;
      LIST_PUSH(effects, (effect_t){*op, memref, !only_reads_operand(*op, i)});
    }
  }
  LIST_FREE(&ops);
  return known;
}
