/* NVIDIA's math library for kernels. */
#include "codegen/ptx/ptx.h"

#include "support/cuda_toolkit.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <unistd.h>

/* ---- Finding it ---- */

bool libdevice_find(text_t *path) {
  const char *chosen = getenv("LOCKSTEP_LIBDEVICE");
  if (!chosen || !*chosen) return cuda_toolkit_find("{,nvvm/}libdevice/libdevice.10.bc", path);
  if (access(chosen, F_OK)) return false;
  text_printf(path, "%s", chosen);
  return true;
}

/* ---- Linking it ---- */

static bool is_missing(LLVMValueRef function) {
  return LLVMIsDeclaration(function) && LLVMGetFirstUse(function) &&
         !LLVMGetIntrinsicID(function) &&
         !string_is_one_of(llvm_name(function), "vprintf __assertfail malloc free __nvvm_reflect");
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

static bool is_on_floats(LLVMValueRef function) {
  LLVMTypeKind kind = LLVMGetTypeKind(LLVMGetReturnType(LLVMGlobalGetValueType(function)));
  return LLVMCountParams(function) && (kind == LLVMFloatTypeKind || kind == LLVMDoubleTypeKind);
}

static bool library_has(LLVMModuleRef library, const char *name, LLVMValueRef function) {
  if (!library) return is_on_floats(function); /* whoever runs the PTX will tell */
  LLVMValueRef theirs = LLVMGetNamedFunction(library, name);
  return theirs && LLVMGlobalGetValueType(theirs) == LLVMGlobalGetValueType(function);
}

/* A module's own declaration of erff, say, means libdevice's. `library` may be NULL. */
static void adopt_libm_names(LLVMModuleRef module, LLVMModuleRef library) {
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function)) {
    if (!is_missing(function) || starts_with(llvm_name(function), "__nv_")) continue;
    text_t name = {0};
    text_printf(&name, "%s%s", starts_with(declared_name(function), "__nv_") ? "" : "__nv_",
                declared_name(function));
    if (library_has(library, name.data, function)) {
      LLVMValueRef declared = LLVMGetNamedFunction(module, name.data);
      if (declared && !LLVMIsDeclaration(declared)) { /* the wrapper, which must not call itself */
        LLVMSetValueName2(declared, "wrapper", strlen("wrapper"));
        declared = NULL;
      }
      if (declared)
        LLVMReplaceAllUsesWith(function, declared);
      else
        LLVMSetValueName2(function, name.data, name.size);
    }
    text_free(&name);
  }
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
  if (!LLVMLinkModules2(module, library)) return LOCKSTEP_OK;
  return FAIL(error, LOCKSTEP_COMPILE_FAILED, "%s cannot be linked", path);
}

static lockstep_status_t refuse_call(LLVMValueRef function, MlirOperation kernels,
                                     lockstep_error_t *error) {
  MlirOperation declaration = ir_find_symbol(kernels, declared_name(function));
  return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, declaration.ptr ? declaration : kernels,
                 "a kernel calls the external function '%s', which the GPU lacks",
                 declared_name(function));
}

static lockstep_status_t leave_external(LLVMModuleRef module, MlirOperation kernels,
                                        lockstep_error_t *error) {
  adopt_libm_names(module, NULL);
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function))
    if (is_missing(function) && !starts_with(llvm_name(function), "__nv_"))
      return refuse_call(function, kernels, error);
  return LOCKSTEP_OK;
}

lockstep_status_t libdevice_link(LLVMModuleRef module, MlirOperation kernels,
                                 const codegen_options_t *options, lockstep_error_t *error) {
  if (!first_missing(module)) return LOCKSTEP_OK;
  if (!options->libdevice && options->may_lack_libdevice)
    return leave_external(module, kernels, error);
  if (!options->libdevice)
    return FAIL(error, LOCKSTEP_UNAVAILABLE,
                "a kernel calls %s, which needs NVIDIA's libdevice.10.bc, and that was not found. "
                "Get it with `pip install nvidia-nvvm`, or install the CUDA toolkit and set "
                "CUDA_HOME, or set LOCKSTEP_LIBDEVICE to the file",
                llvm_name(first_missing(module)));
  TRY(link_file(module, options->libdevice, error));
  return first_missing(module) ? refuse_call(first_missing(module), kernels, error) : LOCKSTEP_OK;
}
