/* A gpu.module's way to the llvm and nvvm dialects. */
#include "codegen/ptx/ptx.h"

#include <inttypes.h>

extern const char unroll_vectors_mlir[];

/* A GPU's assertion has a fixed text, so only the values that are constants get into it. */
static void append_check_message(text_t *text, MlirOperation check) {
  if (op_int_attr(check, "kind", LOCKSTEP_FAULT_ASSERT) == LOCKSTEP_FAULT_OUT_OF_BOUNDS)
    text_printf(text, "index out of bounds: ");
  for (const char *at = op_string_attr(check, "msg"); *at; at++) {
    if (!starts_with(at, "{a}") && !starts_with(at, "{b}")) {
      text_append(text, at, 1);
      continue;
    }
    int64_t known = 0;
    if (constant_int(op_operand(check, at[1] == 'a' ? 1 : 2), &known))
      text_printf(text, "%" PRId64, known);
    else
      text_printf(text, "?");
    at += strlen("a}");
  }
}

static void build_assertion(builder_t *b, MlirOperation check) {
  text_t message = {0};
  append_check_message(&message, check);
  build_op(b, "cf.assert", VALUES(op_operand(check, 0)), NO_TYPES,
           ATTRS({"msg", string_attr(b, text_string(&message))}));
  text_free(&message);
}

static void build_trap(builder_t *b, MlirOperation check) {
  branch_t failed = ir_begin_if(b, build_not(b, op_operand(check, 0)));
  build_op(b, "llvm.intr.trap", NO_VALUES, NO_TYPES, NO_ATTRS);
  ir_end_if(b, &failed, NULL, 0);
}

static void convert_checks(MlirOperation kernels) {
  op_list_t calls = ir_collect_ops(kernels, "func.call");
  LIST_EACH (call, calls) {
    if (!op_is_check(*call)) continue;
    builder_t b = builder_before(*call);
    /* An assertion is a call, and ptxas serialises the wgmma of any function that has one. */
    if (ir_contains_op(b.function, "nvvm.wgmma.mma_async nvgpu.warpgroup.mma"))
      build_trap(&b, *call);
    else
      build_assertion(&b, *call);
    mlirOperationDestroy(*call);
  }
  LIST_FREE(&calls);
  if (ir_find_symbol(kernels, CHECK_FUNCTION).ptr)
    mlirOperationDestroy(ir_find_symbol(kernels, CHECK_FUNCTION));
}

/* Only generated code has this flag. libdevice's exp2f spends three instructions on subnormals. */
static MlirValue use_fast_exp2(builder_t *b, MlirOperation op) {
  if (!same_string(op_enum_attr(op, "fastmath"), "afn") ||
      !mlirTypeIsAF32(type_of(op_result(op, 0))))
    return NO_VALUE;
  return build_value(b, "llvm.call_intrinsic", VALUES(op_operand(op, 0)), type_of(op_result(op, 0)),
                     ATTRS({"intrin", string_attr(b, "llvm.nvvm.ex2.approx.ftz.f32")},
                           SEGMENTS(b, 1, 0),
                           {"op_bundle_sizes", mlirDenseI32ArrayGet(b->context, 0, NULL)}));
}

/* [fma-rounds-twice] Upstream would compute it in f32. */
static MlirValue use_half_fma(builder_t *b, MlirOperation op) {
  MlirType type = type_of(op_result(op, 0));
  if (ir_bit_width(element_type(type)) != 16) return NO_VALUE;
  bool has_lanes = mlirTypeIsAVector(type);
  MlirType flat = has_lanes ? vector_type(element_count(type), element_type(type)) : type;
  MlirValue x[3];
  for (int i = 0; i < 3; i++) x[i] = build_cast(b, "vector.shape_cast", op_operand(op, i), flat);
  MlirValue fused = build_value(b, "llvm.intr.fma", (values_t){x, 3}, flat, NO_ATTRS);
  return build_cast(b, "vector.shape_cast", fused, type);
}

static bool needs_unrolling(MlirOperation op) {
  if (!op_in_dialects(op, "vector") || op_is_any(op, "vector.extract vector.insert")) return false;
  bool flat =
      op_is_any(op, "vector.load vector.store vector.broadcast vector.from_elements vector.fma");
  for (int i = 0; i < result_count(op); i++) flat &= rank_of(type_of(op_result(op, i))) <= 1;
  return !flat;
}

/* LLVM ends the process at an instruction that it cannot select. */
static bool needs_later_gpu(MlirOperation op) {
  static const char *const prefixes[] = {
      "nvvm.tcgen05",         "nvvm.clusterlaunchcontrol", "nvvm.st.bulk",
      "nvvm.mma.block_scale", "nvvm.mma.sp.block_scale",   "nvvm.convert.f32x4"};
  for (size_t i = 0; i < COUNT_OF(prefixes); i++)
    if (starts_with(op_name(op), prefixes[i])) return true;
  return op_is(op, "nvvm.redux.sync") && mlirTypeIsAFloat(type_of(op_result(op, 0)));
}

static bool is_wide_float(MlirValue value) {
  MlirType type = type_of(value);
  return !is_buffer(type) && mlirTypeIsAFloat(element_type(type)) &&
         ir_bit_width(element_type(type)) > 64;
}

/* LLVM ends the process at these too, for want of a library. */
static bool computes_on_wide_floats(MlirOperation op) {
  if (!op_in_dialects(op, "arith math") ||
      op_is_any(op, "arith.constant arith.select arith.bitcast"))
    return false;
  return is_wide_float(op_operand(op, 0)) || is_wide_float(op_result(op, 0));
}

/* For maxf and minf on matrices of f16, upstream gives a vector a scalar NaN, and LLVM crashes. */
static MlirValue splat_scalar_constant(builder_t *b, MlirOperation op) {
  (void)b;
  MlirType type = type_of(op_result(op, 0));
  MlirAttribute value = op_attr(op, "value");
  if (mlirTypeIsAVector(type) && mlirAttributeIsAFloat(value))
    op_set_attr(op, "value", mlirDenseElementsAttrSplatGet(type, value));
  return NO_VALUE;
}

/* Upstream's pass reads only plain locations, and LLVM needs one on each call that it inlines. */
static void simplify_locations(MlirOperation op, place_t outer) {
  MlirLocation location = mlirOperationGetLocation(op);
  bool may_name_function = mlirLocationIsACallSite(location) || mlirLocationIsAName(location);
  if (op_is(op, "cf.assert") && may_name_function) return; /* which its message then has */
  place_t place = op_place(op).file ? op_place(op) : outer;
  mlirOperationSetLocation(
      op, mlirLocationFileLineColGet(mlirOperationGetContext(op), string_ref(place.file),
                                     (unsigned)place.line, (unsigned)place.column));
  for (int r = 0; r < region_count(op); r++)
    FOR_EACH_BLOCK (block, mlirOperationGetRegion(op, r))
      FOR_EACH_OP (inner, block) simplify_locations(inner, place);
}

/* As nvcc's -lineinfo: .file and .loc, which change no instruction. */
static lockstep_status_t add_line_information(MlirOperation module, lockstep_error_t *error) {
  simplify_locations(module, (place_t){.file = "-"});
  return run_passes(
      module, "ensure-debug-info-scope-on-llvm-func{emission-kind=DebugDirectivesOnly}", error);
}

lockstep_status_t ptx_lower_to_nvvm(MlirOperation module, MlirOperation kernels,
                                    lockstep_error_t *error) {
  MlirOperation refused = ir_find_op(kernels, needs_later_gpu);
  if (refused.ptr)
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, refused, "sm_90 lacks '%s'", op_name(refused));
  refused = ir_find_op(kernels, computes_on_wide_floats);
  if (refused.ptr)
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, refused,
                   "a GPU has no '%s' on floats of more than 64 bits", op_name(refused));
  bool is_users = ir_has_lowered_kernels(kernels);
  simplify_locations(module, (place_t){.file = "-"});
  convert_checks(kernels);
  ptx_pin_scopes(kernels);
  rewrite_values(kernels, "math.exp2", use_fast_exp2);
  TRY(run_passes(module, "convert-linalg-to-loops,convert-complex-to-standard", error));
  rewrite_values(kernels, "math.fma", use_half_fma);
  if (ir_find_op(kernels, needs_unrolling).ptr)
    TRY(run_transform(kernels, unroll_vectors_mlir, "unroll_vectors", error));

  TRY(ir_lower_nvgpu(kernels, error));
  ptx_loop_on_half_words(kernels);
  TRY(ir_expand_memref_ops(module, error));
  TRY(run_passes(
      module,
      "expand-strided-metadata,lower-affine," CANONICALIZE ",convert-scf-to-"
      "cf,convert-nvvm-to-llvm,"
      "gpu.module(convert-gpu-to-nvvm,convert-vector-to-llvm,convert-to-llvm," CANONICALIZE
      ",cse,reconcile-unrealized-casts)",
      error));
  rewrite_values(kernels, "llvm.mlir.constant", splat_scalar_constant);
  if (!is_users) ptx_keep_orderings(kernels);
  TRY(ir_require_dialects(kernels, "llvm nvvm", "the GPU", error));
  return add_line_information(module, error);
}
