#include "codegen/ptx/ptx.h"

#include <inttypes.h>
#include <llvm-c/Target.h>
#include <pthread.h>

static void initialize_target(void) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

static void ignore_diagnostic(LLVMDiagnosticInfoRef info, void *unused) {
  (void)info, (void)unused;
}

/* ---- The target ---- */

static const char *inline_ptx(MlirOperation op) {
  return op_string_attr(op, op_is(op, "nvvm.inline_ptx") ? "ptxCode" : "asm_string");
}

static bool has_inline_ptx(MlirOperation op) {
  return op_is_any(op, "nvvm.inline_ptx llvm.inline_asm");
}

/* What came for sm_90 after PTX 8.0. */
static bool needs_later_ptx(MlirOperation op) {
  static const char *const words[] = {
      "tensormap",      "sync_restrict",      "st.async",         "red.async",
      "fence.acquire",  "fence.release",      "multimem",         ".b128",
      ".mmio",          "arrive.relaxed",     "wait.relaxed",     "parity.relaxed",
      "_tx.relaxed",    "shared::cta.global", "atom.global.v",    "red.global.v",
      ".satfinite.f16", ".satfinite.bf16",    "ordered_metadata", "param::"};
  for (size_t i = 0; has_inline_ptx(op) && i < COUNT_OF(words); i++)
    if (strstr(inline_ptx(op), words[i])) return true;
  return op_is_any(op, "nvvm.fence.proxy.acquire nvvm.fence.proxy.release nvvm.fence.sync_restrict "
                       "nvvm.fence.proxy.sync_restrict "
                       "nvgpu.tma.fence.descriptor nvvm.cp.async.bulk.shared.cluster.global") ||
         op_int_attr(op, "isCTAOnly", 0) ||
         (op_in_dialects(op, "nvvm") && op_int_attr(op, "relaxed", 0));
}

/* The rest of Hopper's instructions are in sm_90, which later GPUs can run. */
static bool needs_hopper(MlirOperation op) {
  static const char *const words[] = {"wgmma", "warpgroup", "setmax", "tensormap.replace"};
  const char *text = has_inline_ptx(op) ? inline_ptx(op) : op_name(op);
  if (op_is(op, "llvm.call_intrinsic")) text = op_string_attr(op, "intrin");
  for (size_t i = 0; i < COUNT_OF(words); i++)
    if (strstr(text, words[i])) return true;
  return false;
}

enum { PARAMETER_BYTES_IN_PTX_80 = 4096, MOST_PARAMETER_BYTES = 32764 };

/* The oldest that will do. PTX 8.0 is what a driver for CUDA 12.0 takes. */
static const char *choose_version(MlirOperation kernels, int64_t parameter_bytes) {
  if (ir_find_op(kernels, needs_later_ptx).ptr) return "+ptx86";
  return parameter_bytes > PARAMETER_BYTES_IN_PTX_80 ? "+ptx81" : "+ptx80";
}

/* Code for sm_90a runs on no later GPU. */
static const char *choose_chip(MlirOperation kernels) {
  return ir_find_op(kernels, needs_hopper).ptr ? "sm_90a" : "sm_90";
}

static lockstep_status_t create_machine(MlirOperation kernels, int64_t parameter_bytes,
                                        LLVMTargetMachineRef *machine, lockstep_error_t *error) {
  if (*machine) LLVMDisposeTargetMachine(*machine);
  return ir_create_target_machine("nvptx64-nvidia-cuda", choose_chip(kernels),
                                  choose_version(kernels, parameter_bytes),
                                  LLVMCodeGenLevelAggressive, machine, error);
}

static int64_t parameter_bytes_of(LLVMValueRef kernel) {
  LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(kernel));
  int64_t bytes = 0;
  for (unsigned i = 0; i < LLVMCountParams(kernel); i++) {
    LLVMAttributeRef by_value = LLVMGetEnumAttributeAtIndex(kernel, i + 1, attribute_kind("byval"));
    LLVMAttributeRef aligned = LLVMGetEnumAttributeAtIndex(kernel, i + 1, attribute_kind("align"));
    LLVMTypeRef type =
        by_value ? LLVMGetTypeAttributeValue(by_value) : LLVMTypeOf(LLVMGetParam(kernel, i));
    int64_t alignment = LLVMABIAlignmentOfType(layout, type);
    if (by_value && aligned) alignment = (int64_t)LLVMGetEnumAttributeValue(aligned);
    bytes = round_up(bytes, alignment) + (int64_t)LLVMABISizeOfType(layout, type);
  }
  return bytes;
}

/* The most that any kernel's parameters take. */
static lockstep_status_t measure_parameters(LLVMModuleRef module, MlirOperation kernels,
                                            int64_t *out_bytes, lockstep_error_t *error) {
  FOR_EACH_OP (kernel, op_body(kernels)) {
    if (!op_has_attr(kernel, "gpu.kernel")) continue;
    int64_t bytes = parameter_bytes_of(LLVMGetNamedFunction(module, symbol_name(kernel)));
    *out_bytes = max_i64(*out_bytes, bytes);
    if (bytes > MOST_PARAMETER_BYTES)
      return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, kernel,
                     "this kernel's parameters take %" PRId64 " bytes, and the limit is %d%s",
                     bytes, MOST_PARAMETER_BYTES,
                     op_has_attr(kernel, STRATEGY_ATTR) ? "; --opt-level 0 fuses no ops" : "");
  }
  return LOCKSTEP_OK;
}

/* ---- The steps ---- */

lockstep_status_t ptx_generate(MlirOperation kernels, const codegen_options_t *options, text_t *ptx,
                               lockstep_error_t *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize_target);
  MlirOperation module =
      mlirModuleGetOperation(mlirModuleCreateEmpty(mlirOperationGetLocation(kernels)));
  builder_t b = builder_at_end(module);
  MlirOperation copy = mlirOperationClone(kernels);
  ir_insert_op(&b, copy);
  LLVMContextRef context = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(context, ignore_diagnostic, NULL); /* the default one exits */
  LLVMTargetMachineRef machine = NULL;
  LLVMModuleRef translated = NULL;
  LLVMMemoryBufferRef assembly = NULL;
  int64_t parameter_bytes = 0;

  lockstep_status_t status = create_machine(kernels, parameter_bytes, &machine, error);
  if (status == LOCKSTEP_OK) status = ptx_lower_to_nvvm(module, copy, error);
  if (status == LOCKSTEP_OK)
    status = ir_translate_module(copy, context, machine, &translated, error);
  if (status != LOCKSTEP_OK) goto done;
  ptx_mend_translation(translated, kernels);
  status = measure_parameters(translated, kernels, &parameter_bytes, error);
  if (status == LOCKSTEP_OK && parameter_bytes > PARAMETER_BYTES_IN_PTX_80)
    status = create_machine(kernels, parameter_bytes, &machine, error);
  if (status == LOCKSTEP_OK) status = libdevice_link(translated, copy, options, error);
  if (status != LOCKSTEP_OK) goto done;
  ptx_export_only_kernels(translated);
  status = ir_optimize_module(translated, machine,
                              options->opt_level ? "default<O3>" : "default<O1>", error);
  if (status != LOCKSTEP_OK) goto done;
  ptx_mend_optimized(translated, kernels);
  status = ir_generate_code(translated, machine, LLVMAssemblyFile, &assembly, error);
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
