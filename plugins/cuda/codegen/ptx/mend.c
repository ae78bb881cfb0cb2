/* What upstream's translation to LLVM IR gets wrong, or has no way to say. */
#include "codegen/ptx/ptx.h"

#include <llvm-c/Target.h>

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

void mend_translation(LLVMModuleRef module, MlirOperation kernels) {
  FOR_EACH_OP (op, op_body(kernels)) {
    if (!op_is(op, "gpu.func") || !op_has_attr(op, "gpu.kernel")) continue;
    pass_maps_by_value(module, op);
    fix_register_count(module, op);
  }
  use_instructions(module);
  mend_shared_memory(module, uses_nvidia_ops(kernels));
}

/* If the new name is taken, LLVM adds a number to it. */
static void respell(LLVMValueRef symbol) {
  text_t name = {0};
  append_ptx_name(&name, llvm_name(symbol));
  if (!starts_with(llvm_name(symbol), "__nv")) LLVMSetValueName2(symbol, name.data, name.size);
  text_free(&name);
}

void export_only_kernels(LLVMModuleRef module) {
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function)) {
    if (LLVMIsDeclaration(function) || LLVMGetFunctionCallConv(function) == LLVMPTXKernelCallConv)
      continue;
    LLVMSetLinkage(function, LLVMInternalLinkage);
    respell(function);
  }
  for (LLVMValueRef global = LLVMGetFirstGlobal(module); global; global = LLVMGetNextGlobal(global))
    if (!starts_with(llvm_name(global), "llvm.")) respell(global);
}
