/* Calls that pass an array of pointers. They are made in LLVM IR, where each memref is already
 * spread over plain arguments, so one convention serves the entry, parallel loops and kernels. */
#include "ir/llvm.h"
#include "jit/jit.h"
#include "lower/runtime_names.h"

typedef struct {
  LLVMModuleRef module;
  LLVMContextRef context;
  LLVMBuilderRef builder;
  LLVMTypeRef pointer, nothing;
} packer_t;

static LLVMValueRef slot_at(const packer_t *p, LLVMValueRef slots, unsigned index) {
  LLVMValueRef position = LLVMConstInt(LLVMInt64TypeInContext(p->context), index, false);
  return LLVMBuildGEP2(p->builder, p->pointer, slots, &position, 1, "");
}

static LLVMValueRef slot_target(const packer_t *p, LLVMValueRef slots, unsigned index) {
  return LLVMBuildLoad2(p->builder, p->pointer, slot_at(p, slots, index), "");
}

static void begin_body(const packer_t *p, LLVMValueRef function) {
  LLVMPositionBuilderAtEnd(p->builder, LLVMAppendBasicBlockInContext(p->context, function, ""));
}

static LLVMValueRef find_or_declare(const packer_t *p, const char *name, unsigned pointers) {
  LLVMValueRef function = LLVMGetNamedFunction(p->module, name);
  LLVMTypeRef parameters[] = {p->pointer, p->pointer};
  if (function) return function;
  return LLVMAddFunction(p->module, name,
                         LLVMFunctionType(p->nothing, parameters, pointers, false));
}

static LLVMValueRef packed_twin(const packer_t *p, const char *prefix, const char *rest) {
  text_t name = {0};
  text_printf(&name, "%s%s" PACKED_SUFFIX, prefix, rest);
  LLVMValueRef twin = find_or_declare(p, name.data, 1);
  text_free(&name);
  return twin;
}

/* The twin loads each argument through its slot, calls `function`, and stores the results. */
static void define_twin(const packer_t *p, LLVMValueRef function, unsigned results) {
  LLVMValueRef twin = packed_twin(p, "", llvm_name(function));
  LLVMValueRef slots = LLVMGetParam(twin, 0);
  begin_body(p, twin);
  unsigned count = LLVMCountParams(function);
  LLVMValueRef *arguments = NEW_ARRAY(LLVMValueRef, count);
  for (unsigned i = 0; i < count; i++) {
    arguments[i] = LLVMBuildLoad2(p->builder, LLVMTypeOf(LLVMGetParam(function, i)),
                                  slot_target(p, slots, i), "");
    LLVMSetAlignment(arguments[i], 1);
  }
  LLVMValueRef returned =
      LLVMBuildCall2(p->builder, LLVMGlobalGetValueType(function), function, arguments, count, "");
  for (unsigned i = 0; i < results; i++) {
    LLVMValueRef value =
        results > 1 ? LLVMBuildExtractValue(p->builder, returned, i, "") : returned;
    LLVMSetAlignment(LLVMBuildStore(p->builder, value, slot_target(p, slots, count + i)), 1);
  }
  LLVMBuildRetVoid(p->builder);
  free((void *)arguments);
}

/* The runtime gets the slots, which end with a null, and for a parallel loop its task. */
static void define_spreader(const packer_t *p, LLVMValueRef function, const char *runtime,
                            LLVMValueRef task) {
  llvm_add_attribute(function, "noinline"); /* or a model's entry would grow with each of them */
  begin_body(p, function);
  unsigned count = LLVMCountParams(function);
  LLVMValueRef slots = LLVMBuildAlloca(p->builder, LLVMArrayType2(p->pointer, count + 1), "");
  for (unsigned i = 0; i < count; i++) {
    LLVMValueRef cell = LLVMBuildAlloca(p->builder, LLVMTypeOf(LLVMGetParam(function, i)), "");
    LLVMBuildStore(p->builder, LLVMGetParam(function, i), cell);
    LLVMBuildStore(p->builder, cell, slot_at(p, slots, i));
  }
  LLVMBuildStore(p->builder, LLVMConstNull(p->pointer), slot_at(p, slots, count));
  LLVMValueRef arguments[] = {slots, task};
  unsigned passed = task ? 2 : 1;
  LLVMValueRef callee = find_or_declare(p, runtime, passed);
  LLVMBuildCall2(p->builder, LLVMGlobalGetValueType(callee), callee, arguments, passed, "");
  LLVMBuildRetVoid(p->builder);
}

void jit_define_packed_calls(LLVMModuleRef module, int entry_results) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  packer_t p = {module, context, LLVMCreateBuilderInContext(context),
                LLVMPointerTypeInContext(context, 0), LLVMVoidTypeInContext(context)};
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function)) {
    const char *name = llvm_name(function);
    if (string_ends_with(name, PACKED_SUFFIX)) continue;
    if (starts_with(name, LAUNCH_PREFIX)) define_spreader(&p, function, RUNTIME_LAUNCH, NULL);
    if (starts_with(name, PARALLEL_PREFIX))
      define_spreader(&p, function, RUNTIME_PARALLEL,
                      packed_twin(&p, TASK_PREFIX, name + strlen(PARALLEL_PREFIX)));
    if (same_string(name, ENTRY_FUNCTION)) define_twin(&p, function, (unsigned)entry_results);
    if (starts_with(name, TASK_PREFIX) || starts_with(name, KERNEL_PREFIX))
      define_twin(&p, function, 0);
    if (!LLVMIsDeclaration(function)) LLVMSetLinkage(function, LLVMInternalLinkage);
  }
  LLVMDisposeBuilder(p.builder);
}
