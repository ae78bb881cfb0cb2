/* From a gpu.module to PTX. It drives LLVM itself, since upstream's gpu-module-to-binary leaves a
 * missing libdevice unreported and gives no chance to mend shared memory. */
#include "codegen/codegen.h"

#include "ir/llvm.h"

#include <ctype.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Target.h>
#include <pthread.h>

extern const char unroll_vectors_mlir[];

void append_ptx_name(text_t *text, const char *symbol) {
  for (; *symbol; symbol++)
    text_printf(text, "%c", isalnum((unsigned char)*symbol) ? *symbol : '_');
}

/* ---- In MLIR ---- */

static void convert_checks(MlirOperation kernels) {
  op_list_t calls = collect_ops(kernels, "func.call");
  LIST_EACH (call, calls) {
    if (!op_is_check(*call)) continue;
    builder_t b = builder_before(*call);
    build_op(&b, "cf.assert", VALUES(op_operand(*call, 0)), NO_TYPES,
             ATTRS({"msg", string_attr(&b, "a size or an index is out of range")}));
    mlirOperationDestroy(*call);
  }
  LIST_FREE(&calls);
  if (find_symbol(kernels, CHECK_FUNCTION).ptr)
    mlirOperationDestroy(find_symbol(kernels, CHECK_FUNCTION));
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

static bool needs_later_ptx(MlirOperation op) {
  return op_is_any(op, "nvvm.fence.proxy.acquire nvvm.fence.proxy.release nvvm.fence.sync_restrict "
                       "nvvm.fence.proxy.sync_restrict "
                       "nvgpu.tma.fence.descriptor nvvm.cp.async.bulk.shared.cluster.global") ||
         op_int_attr(op, "isCTAOnly", 0) ||
         (op_in_dialects(op, "nvvm") && op_int_attr(op, "relaxed", 0));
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

/* `module` holds just `kernels`. */
static lockstep_status_t lower_to_nvvm(MlirOperation module, MlirOperation kernels,
                                       lockstep_error_t *error) {
  MlirOperation refused = find_op(kernels, needs_later_gpu);
  if (refused.ptr)
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, refused, "sm_90 lacks '%s'", op_name(refused));
  convert_checks(kernels);
  rewrite_values(kernels, "math.exp2", use_fast_exp2);
  TRY(run_passes(module, "convert-linalg-to-loops,convert-complex-to-standard", error));
  if (find_op(kernels, needs_unrolling).ptr)
    TRY(run_transform(kernels, unroll_vectors_mlir, "unroll_vectors", error));

  TRY(lower_nvgpu(kernels, error));
  TRY(run_passes(module,
                 "memref-expand,expand-strided-metadata,lower-affine,canonicalize,convert-scf-to-"
                 "cf,convert-nvvm-to-llvm,"
                 "gpu.module(convert-gpu-to-nvvm,convert-vector-to-llvm,convert-to-llvm,"
                 "canonicalize,cse,reconcile-unrealized-casts)",
                 error));
  rewrite_values(kernels, "llvm.mlir.constant", splat_scalar_constant);
  return require_dialects(kernels, "llvm nvvm", "the GPU", error);
}

/* ---- In LLVM IR ---- */

/* Upstream sends these to libdevice too. As instructions they are exact, and need no library. */
static void use_instructions(LLVMModuleRef module) {
  static const char *const names[][2] = {{"sqrt", "llvm.sqrt"},      {"fma", "llvm.fma"},
                                         {"fabs", "llvm.fabs"},      {"floor", "llvm.floor"},
                                         {"ceil", "llvm.ceil"},      {"trunc", "llvm.trunc"},
                                         {"rint", "llvm.roundeven"}, {"fmax", "llvm.maxnum"},
                                         {"fmin", "llvm.minnum"},    {"copysign", "llvm.copysign"}};
  for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
    text_t name = {0};
    text_printf(&name, "__nv_%s%s", names[i / 2][0], i % 2 ? "f" : "");
    LLVMValueRef function = LLVMGetNamedFunction(module, name.data);
    if (function) replace_with_intrinsic(function, names[i / 2][1]);
    text_free(&name);
  }
}

static void mend_shared_memory(LLVMModuleRef module, bool with_nvidia_ops) {
  enum { SHARED_SPACE = 3 };
  for (LLVMValueRef global = LLVMGetFirstGlobal(module); global;
       global = LLVMGetNextGlobal(global)) {
    if (LLVMGetPointerAddressSpace(LLVMTypeOf(global)) != SHARED_SPACE) continue;
    /* Upstream aligns a buffer only for its element, which is too little for a vector. */
    uint64_t bytes =
        LLVMABISizeOfType(LLVMGetModuleDataLayout(module), LLVMGlobalGetValueType(global));
    LLVMSetAlignment(global, (unsigned)shared_alignment((int64_t)bytes, LLVMGetAlignment(global),
                                                        with_nvidia_ops));
    /* And it makes dynamic shared memory one static byte, which overlaps the rest. */
    if (!starts_with(llvm_name(global), "__dynamic_shmem__")) continue;
    LLVMSetAlignment(global, DYNAMIC_SHARED_ALIGNMENT);
    LLVMSetInitializer(global, NULL);
    LLVMSetLinkage(global, LLVMExternalLinkage);
  }
}

static bool is_missing(LLVMValueRef function) {
  return LLVMIsDeclaration(function) && LLVMGetFirstUse(function) &&
         !LLVMGetIntrinsicID(function) &&
         !is_one_of(llvm_name(function), "vprintf __assertfail malloc free __nvvm_reflect");
}

static LLVMValueRef first_missing(LLVMModuleRef module) {
  LLVMValueRef function = LLVMGetFirstFunction(module);
  while (function && !is_missing(function)) function = LLVMGetNextFunction(function);
  return function;
}

/* The conversion to NVVM sends the calls of a declared function to a C wrapper. */
static const char *declared_name(LLVMValueRef function) {
  static const char wrapper[] = "_mlir_ciface_";
  return llvm_name(function) + (starts_with(llvm_name(function), wrapper) ? strlen(wrapper) : 0);
}

/* A module's own declaration of erff, say, means libdevice's. */
static void adopt_libm_names(LLVMModuleRef module, LLVMModuleRef library) {
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function)) {
    text_t name = {0};
    text_printf(&name, "__nv_%s", declared_name(function));
    LLVMValueRef theirs = is_missing(function) ? LLVMGetNamedFunction(library, name.data) : NULL;
    if (theirs && LLVMGlobalGetValueType(theirs) == LLVMGlobalGetValueType(function)) {
      LLVMValueRef declared = LLVMGetNamedFunction(module, name.data);
      if (declared)
        LLVMReplaceAllUsesWith(function, declared);
      else
        LLVMSetValueName2(function, name.data, name.size);
    }
    text_free(&name);
  }
}

static void ignore_diagnostic(LLVMDiagnosticInfoRef info, void *unused) {
  (void)info, (void)unused;
}

static lockstep_status_t link_file(LLVMModuleRef module, const char *path,
                                   lockstep_error_t *error) {
  LLVMMemoryBufferRef bitcode = NULL;
  LLVMModuleRef library = NULL;
  char *message = NULL;
  bool failed = LLVMCreateMemoryBufferWithContentsOfFile(path, &bitcode, &message);
  LLVMDisposeMessage(message);
  if (failed || LLVMGetBitcodeModuleInContext2(LLVMGetModuleContext(module), bitcode, &library)) {
    LLVMDisposeMemoryBuffer(bitcode);
    return FAIL(error, LOCKSTEP_UNAVAILABLE, "%s cannot be read as libdevice", path);
  }
  LLVMSetTarget(library, LLVMGetTarget(module));
  LLVMSetDataLayout(library, LLVMGetDataLayoutStr(module));
  /* With this linkage, only the functions that are called are even read. */
  for (LLVMValueRef function = LLVMGetFirstFunction(library); function;
       function = LLVMGetNextFunction(function))
    if (!LLVMIsDeclaration(function) && LLVMGetLinkage(function) == LLVMExternalLinkage)
      LLVMSetLinkage(function, LLVMLinkOnceODRLinkage);
  adopt_libm_names(module, library);
  return LLVMLinkModules2(module, library)
             ? FAIL(error, LOCKSTEP_COMPILE_FAILED, "%s cannot be linked", path)
             : LOCKSTEP_OK;
}

static lockstep_status_t link_libdevice(LLVMModuleRef module, MlirOperation kernels,
                                        lockstep_error_t *error) {
  if (!first_missing(module)) return LOCKSTEP_OK;
  text_t path = {0};
  if (!find_libdevice(&path))
    return FAIL(error, LOCKSTEP_UNAVAILABLE,
                "a kernel calls %s, which needs NVIDIA's libdevice.10.bc, and that was not found. "
                "Get it with "
                "`pip install nvidia-nvvm`, or install the CUDA toolkit and set CUDA_HOME, or set "
                "LOCKSTEP_LIBDEVICE to the file",
                llvm_name(first_missing(module)));
  lockstep_status_t status = link_file(module, path.data, error);
  text_free(&path);
  if (status != LOCKSTEP_OK || !first_missing(module)) return status;
  const char *name = declared_name(first_missing(module));
  MlirOperation declaration = find_symbol(kernels, name);
  return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, declaration.ptr ? declaration : kernels,
                 "a kernel calls the external function '%s', which the GPU lacks", name);
}

static unsigned attribute_kind(const char *name) {
  return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

/* A tensor map travels in the kernel's parameters, so a launch copies nothing to the device. As a
 * grid constant it is used in place. */
static void pass_maps_by_value(LLVMModuleRef module, MlirOperation kernel) {
  static const char in_place[] = "nvvm.grid_constant";
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMAttributeRef attributes[] = {
      LLVMCreateTypeAttribute(context, attribute_kind("byval"),
                              LLVMArrayType2(LLVMInt8TypeInContext(context), 128)),
      LLVMCreateEnumAttribute(context, attribute_kind("align"), 64),
      LLVMCreateStringAttribute(context, in_place, sizeof in_place - 1, "", 0)};
  for (int i = 0, position = 1; i < workgroup_arguments(kernel).first; i++) {
    MlirType type = type_of(block_argument(op_body(kernel), i));
    for (size_t a = 0; is_tensor_map(type) && a < COUNT_OF(attributes); a++)
      LLVMAddAttributeAtIndex(LLVMGetNamedFunction(module, symbol_name(kernel)), (unsigned)position,
                              attributes[a]);
    position += parameter_count(type);
  }
}

/* ptxas ignores setmaxnreg unless it can tell how many registers the block starts with. */
static void fix_register_count(LLVMModuleRef module, MlirOperation kernel) {
  static const char key[] = "nvvm.minctasm";
  if (op_has_attr(kernel, STRATEGY_ATTR) && contains_op(kernel, "nvvm.setmaxregister"))
    LLVMAddAttributeAtIndex(
        LLVMGetNamedFunction(module, symbol_name(kernel)), LLVMAttributeFunctionIndex,
        LLVMCreateStringAttribute(LLVMGetModuleContext(module), key, sizeof key - 1, "1", 1));
}

static void export_only_kernels(LLVMModuleRef module) {
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function)) {
    if (LLVMIsDeclaration(function)) continue;
    if (LLVMGetFunctionCallConv(function) != LLVMPTXKernelCallConv)
      LLVMSetLinkage(function, LLVMInternalLinkage);

    text_t name = {0};
    append_ptx_name(&name, llvm_name(function));
    LLVMSetValueName2(function, name.data, name.size);
    text_free(&name);
  }
}

static void initialize_target(void) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

lockstep_status_t generate_ptx(MlirOperation kernels, int opt_level, text_t *ptx,
                               lockstep_error_t *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize_target);
  MlirOperation module =
      mlirModuleGetOperation(mlirModuleCreateEmpty(mlirOperationGetLocation(kernels)));
  builder_t b = builder_at_end(module);
  MlirOperation original = kernels;
  kernels = mlirOperationClone(original);
  insert_op(&b, kernels);
  LLVMContextRef context = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(context, ignore_diagnostic, NULL); /* the default one exits */
  LLVMTargetMachineRef machine = NULL;
  LLVMModuleRef translated = NULL;
  LLVMMemoryBufferRef assembly = NULL;

  /* PTX 8.0 is what a driver for CUDA 12.0 takes. Code for sm_90a runs on no later GPU. */
  bool with_nvidia_ops = uses_nvidia_ops(kernels);
  lockstep_status_t status =
      create_target_machine("nvptx64-nvidia-cuda", with_nvidia_ops ? "sm_90a" : "sm_90",
                            find_op(kernels, needs_later_ptx).ptr ? "+ptx86" : "+ptx80",
                            LLVMCodeGenLevelAggressive, &machine, error);
  if (status == LOCKSTEP_OK) status = lower_to_nvvm(module, kernels, error);
  if (status == LOCKSTEP_OK)
    status = translate_module(kernels, context, machine, &translated, error);
  if (status != LOCKSTEP_OK) goto done;
  FOR_EACH_OP (op, op_body(original)) {
    if (!op_is(op, "gpu.func") || !op_has_attr(op, "gpu.kernel")) continue;
    pass_maps_by_value(translated, op);
    fix_register_count(translated, op);
  }
  use_instructions(translated);
  mend_shared_memory(translated, with_nvidia_ops);
  status = link_libdevice(translated, kernels, error);
  if (status != LOCKSTEP_OK) goto done;
  export_only_kernels(translated);
  status = generate_code(translated, machine, opt_level ? "default<O3>" : "default<O1>",
                         LLVMAssemblyFile, &assembly, error);
  if (status == LOCKSTEP_OK)
    text_append(ptx, LLVMGetBufferStart(assembly), LLVMGetBufferSize(assembly));
done:
  if (assembly) LLVMDisposeMemoryBuffer(assembly);
  if (translated) LLVMDisposeModule(translated);
  if (machine) LLVMDisposeTargetMachine(machine);
  LLVMContextDispose(context);
  mlirOperationDestroy(module);
  return status;
}
