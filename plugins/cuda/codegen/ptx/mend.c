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
    if (function) ir_replace_with_intrinsic(function, names[i / 2][1]);
    text_free(&name);
  }
}

enum { SHARED_SPACE = 3 };

/* Upstream makes it one static byte, which overlaps the rest. */
static void declare_as_dynamic(LLVMValueRef global) {
  LLVMSetAlignment(global, (unsigned)max_i64(LLVMGetAlignment(global), DYNAMIC_SHARED_ALIGNMENT));
  LLVMSetInitializer(global, NULL);
  LLVMSetLinkage(global, LLVMExternalLinkage);
}

/* The C API cannot move a global, so a new one takes its place. */
static void declare_last(LLVMValueRef global, int64_t alignment) {
  text_t name = {0};
  text_printf(&name, "%s", llvm_name(global));
  LLVMSetValueName2(global, "", 0);
  LLVMTypeRef type = LLVMGlobalGetValueType(global);
  LLVMValueRef moved = LLVMAddGlobalInAddressSpace(LLVMGetGlobalParent(global), type,
                                                   text_string(&name), SHARED_SPACE);
  LLVMSetInitializer(moved, LLVMGetUndef(type));
  LLVMSetLinkage(moved, LLVMInternalLinkage);
  LLVMSetAlignment(moved, (unsigned)alignment);
  LLVMReplaceAllUsesWith(global, moved);
  LLVMDeleteGlobal(global);
  text_free(&name);
}

/* Upstream aligns a buffer only for its element, which is too little for a vector. */
static void mend_shared_memory(LLVMModuleRef module, bool with_nvidia_ops) {
  shared_buffer_list_t buffers = {0};
  for (LLVMValueRef global = LLVMGetFirstGlobal(module); global;
       global = LLVMGetNextGlobal(global)) {
    if (LLVMGetPointerAddressSpace(LLVMTypeOf(global)) != SHARED_SPACE) continue;
    int64_t bytes =
        (int64_t)LLVMABISizeOfType(LLVMGetModuleDataLayout(module), LLVMGlobalGetValueType(global));
    int64_t alignment = shared_alignment(bytes, LLVMGetAlignment(global), with_nvidia_ops);
    if (bytes)
      LIST_PUSH(&buffers, (shared_buffer_t){bytes, alignment, global});
    else
      declare_as_dynamic(global);
  }
  ir_sort_shared_buffers(&buffers);
  LIST_EACH (buffer, buffers) declare_last(buffer->owner, buffer->alignment);
  LIST_FREE(&buffers);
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
  for (int i = 0, position = 1; i < ir_workgroup_arguments(kernel).first; i++) {
    MlirType type = type_of(block_argument(op_body(kernel), i));
    for (size_t a = 0; ir_is_tensor_map(type) && a < COUNT_OF(attributes); a++)
      LLVMAddAttributeAtIndex(LLVMGetNamedFunction(module, symbol_name(kernel)), (unsigned)position,
                              attributes[a]);
    position += ir_parameter_count(type);
  }
}

/* Upstream lets a thread go on after it, and the code behind a check then pays for that. */
static void end_at_failed_assertions(LLVMModuleRef module) {
  static const char *const names[] = {"noreturn", "cold"};
  LLVMValueRef function = LLVMGetNamedFunction(module, "__assertfail");
  for (size_t i = 0; function && i < COUNT_OF(names); i++)
    LLVMAddAttributeAtIndex(
        function, LLVMAttributeFunctionIndex,
        LLVMCreateEnumAttribute(LLVMGetModuleContext(module), attribute_kind(names[i]), 0));
}

void ptx_mend_translation(LLVMModuleRef module, MlirOperation kernels) {
  FOR_EACH_OP (op, op_body(kernels))
    if (op_is(op, "gpu.func") && op_has_attr(op, "gpu.kernel")) pass_maps_by_value(module, op);
  use_instructions(module);
  if (ir_has_lowered_kernels(kernels)) return;
  end_at_failed_assertions(module);
  mend_shared_memory(module, ir_uses_nvidia_ops(kernels));
}

static bool converts_a_signed_bit(LLVMValueRef instruction) {
  if (!LLVMIsASIToFPInst(instruction)) return false;
  LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(instruction, 0));
  if (LLVMGetTypeKind(type) == LLVMVectorTypeKind) type = LLVMGetElementType(type);
  return LLVMGetIntTypeWidth(type) == 1;
}

/* [signed-bit-to-bf16] NVPTX converts a true i1 to a bf16 of +1, and not of -1. */
static void select_instead_of_converting(LLVMBuilderRef builder, LLVMValueRef conversion) {
  LLVMValueRef bit = LLVMGetOperand(conversion, 0);
  LLVMTypeRef type = LLVMTypeOf(conversion);
  LLVMPositionBuilderBefore(builder, conversion);
  LLVMValueRef minus_one = LLVMBuildSIToFP(builder, LLVMConstAllOnes(LLVMTypeOf(bit)), type, "");
  LLVMReplaceAllUsesWith(conversion,
                         LLVMBuildSelect(builder, bit, minus_one, LLVMConstNull(type), ""));
}

/* This comes after the optimiser, which makes such conversions out of wider ones. */
void ptx_mend_optimized(LLVMModuleRef module, MlirOperation kernels) {
  if (ir_has_lowered_kernels(kernels)) return;
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function))
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block))
      for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
        if (converts_a_signed_bit(at)) select_instead_of_converting(builder, at);
  LLVMDisposeBuilder(builder);
}

/* If the new name is taken, LLVM adds a number to it. */
static void respell(LLVMValueRef symbol) {
  text_t name = {0};
  ptx_append_name(&name, llvm_name(symbol));
  if (!starts_with(llvm_name(symbol), "__nv")) LLVMSetValueName2(symbol, name.data, name.size);
  text_free(&name);
}

void ptx_export_only_kernels(LLVMModuleRef module) {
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
