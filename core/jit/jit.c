#include "jit/jit.h"

#include "ir/llvm.h"
#include "jit/runtime.h"
#include "jit/runtime_names.h"

#include <dlfcn.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <pthread.h>

struct jit {
  LLVMOrcLLJITRef orc;
  text_t problem; /* what ORC would otherwise print */
};

typedef LIST(LLVMOrcCSymbolMapPair) symbol_list_t;

static const struct {
  const char *name;
  int vector_bytes;
} levels[] = {{"x86-64", 16}, {"x86-64-v2", 16}, {"x86-64-v3", 32}, {"x86-64-v4", 64}};

static int chosen_level(void) {
  const char *name = getenv("LOCKSTEP_CPU");
  for (size_t i = 0; name && i < COUNT_OF(levels); i++)
    if (same_string(name, levels[i].name)) return (int)i;
  return -1;
}

int jit_vector_bytes(void) {
  if (chosen_level() >= 0) return levels[chosen_level()].vector_bytes;
  return __builtin_cpu_supports("avx512f") ? 64 : __builtin_cpu_supports("avx") ? 32 : 16;
}

static void initialize_llvm(void) {
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  LLVMInitializeNativeAsmParser();
}

static lockstep_status_t create_machine(effort_t effort, LLVMTargetMachineRef *out,
                                        lockstep_error_t *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize_llvm);
  char *triple = LLVMGetDefaultTargetTriple(), *cpu = LLVMGetHostCPUName(),
       *host = LLVMGetHostCPUFeatures();
  int level = chosen_level();
  text_t features = {0};
  /* These conversions to bf16 flush subnormals. */
  if (level < 0) text_printf(&features, "%s,-avx512bf16,-avxneconvert", host);
  lockstep_status_t status = create_target_machine(
      triple, level < 0 ? cpu : levels[level].name, text_string(&features),
      effort != OPTIMIZE_NOTHING ? LLVMCodeGenLevelDefault : LLVMCodeGenLevelNone, out, error);
  text_free(&features);
  LLVMDisposeMessage(triple);
  LLVMDisposeMessage(cpu);
  LLVMDisposeMessage(host);
  return status;
}

/* Keeps the bits from depending on the optimiser or the processor: LLVM would fold and rewrite
 * libm's functions by rules of its own, and fuse fmuladd only where there is an instruction. */
static void pin_results(LLVMModuleRef module) {
  LLVMAttributeRef opaque =
      LLVMCreateEnumAttribute(LLVMGetModuleContext(module),
                              LLVMGetEnumAttributeKindForName("nobuiltin", strlen("nobuiltin")), 0);
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function)) {
    if (starts_with(llvm_name(function), "llvm.fmuladd"))
      replace_with_intrinsic(function, "llvm.fma");
    else if (LLVMIsDeclaration(function) && !LLVMGetIntrinsicID(function))
      LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, opaque);
  }
}

static bool in_table(const jit_symbol_t *table, const char *name) {
  while (table && table->name && !same_string(table->name, name)) table++;
  return table && table->name;
}

static void *find_in_libraries(const char *name) {
  static const char *const libraries[] = {"libmlir_c_runner_utils.so." LOCKSTEP_LLVM_VERSION,
                                          "libmlir_runner_utils.so." LOCKSTEP_LLVM_VERSION};
  void *address = dlsym(RTLD_DEFAULT, name);
  for (size_t i = 0; !address && i < COUNT_OF(libraries); i++) {
    void *library = dlopen(libraries[i], RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library) continue;
    address = dlsym(library, name);
    dlclose(library);
  }
  return address;
}

static void add_symbol(jit_t *jit, symbol_list_t *symbols, const char *name, uintptr_t address) {
  LIST_PUSH(symbols, (LLVMOrcCSymbolMapPair){LLVMOrcLLJITMangleAndIntern(jit->orc, name),
                                             {address, {LLVMJITSymbolGenericFlagsExported, 0}}});
}

static lockstep_status_t define_symbols(jit_t *jit, MlirOperation source, LLVMModuleRef module,
                                        const jit_symbol_t *extra, lockstep_error_t *error) {
  lockstep_status_t status = LOCKSTEP_OK;
  symbol_list_t symbols = {0};
  for (const jit_symbol_t *symbol = runtime_symbols; symbol->name; symbol++)
    add_symbol(jit, &symbols, symbol->name, (uintptr_t)symbol->address);
  for (const jit_symbol_t *symbol = extra; symbol && symbol->name; symbol++)
    add_symbol(jit, &symbols, symbol->name, (uintptr_t)symbol->address);
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function)) {
    const char *name = llvm_name(function);
    if (!LLVMIsDeclaration(function) || !LLVMGetFirstUse(function) ||
        LLVMGetIntrinsicID(function) || in_table(runtime_symbols, name) || in_table(extra, name))
      continue;
    void *address = find_in_libraries(name);
    MlirOperation declaration = find_symbol(source, name);
    if (address)
      add_symbol(jit, &symbols, name, (uintptr_t)address);
    else
      status = FAIL_AT(error, LOCKSTEP_UNSUPPORTED, declaration.ptr ? declaration : source,
                       "the external function '%s' is not defined anywhere", name);
  }
  LLVMErrorRef failure = LLVMOrcJITDylibDefine(
      LLVMOrcLLJITGetMainJITDylib(jit->orc), LLVMOrcAbsoluteSymbols(symbols.items, symbols.count));
  LIST_FREE(&symbols);
  return failure ? llvm_status(failure, error) : status;
}

static void keep_problem(void *user, LLVMErrorRef failure) {
  char *message = LLVMGetErrorMessage(failure);
  text_printf(user, "%s", message);
  LLVMDisposeErrorMessage(message);
}

lockstep_status_t jit_compile(MlirOperation module, effort_t effort, int entry_results,
                              const jit_symbol_t *extra, jit_t **out_jit, lockstep_error_t *error) {
  static const char *const pipelines[] = {
      "default<O0>",
      "cgscc(inline),function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
      "loop-mssa(loop-rotate,licm),instsimplify,adce,simplifycfg),globaldce",
      "default<O1>", "default<O2>"};
  jit_t *jit = NEW(jit_t);
  LLVMContextRef context = LLVMContextCreate();
  LLVMTargetMachineRef machine = NULL;
  LLVMModuleRef translated = NULL;
  LLVMMemoryBufferRef object = NULL;
  lockstep_status_t status = create_machine(effort, &machine, error);
  if (status == LOCKSTEP_OK)
    status = translate_module(module, context, machine, &translated, error);
  if (status == LOCKSTEP_OK) status = llvm_status(LLVMOrcCreateLLJIT(&jit->orc, NULL), error);
  if (status != LOCKSTEP_OK) goto done;

  LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit->orc), keep_problem,
                                          &jit->problem);
  define_packed_calls(translated, entry_results);
  pin_results(translated);
  status = define_symbols(jit, module, translated, extra, error);
  if (status == LOCKSTEP_OK)
    status = generate_code(translated, machine, pipelines[effort], LLVMObjectFile, &object, error);
  if (status == LOCKSTEP_OK)
    status = llvm_status(
        LLVMOrcLLJITAddObjectFile(jit->orc, LLVMOrcLLJITGetMainJITDylib(jit->orc), object), error);
  if (status == LOCKSTEP_OK && !jit_find(jit, ENTRY_FUNCTION))
    status = FAIL(error, LOCKSTEP_COMPILE_FAILED, "linking failed: %s", text_string(&jit->problem));
done:
  if (translated) LLVMDisposeModule(translated);
  if (machine) LLVMDisposeTargetMachine(machine);
  LLVMContextDispose(context);
  if (status != LOCKSTEP_OK) jit_destroy(jit);
  *out_jit = status == LOCKSTEP_OK ? jit : NULL;
  return status;
}

packed_function_t jit_find(jit_t *jit, const char *name) {
  text_t packed = {0};
  text_printf(&packed, "%s" PACKED_SUFFIX, name);
  LLVMOrcExecutorAddress address = 0;
  LLVMErrorRef failure = LLVMOrcLLJITLookup(jit->orc, &address, packed.data);
  if (failure) LLVMConsumeError(failure);
  text_free(&packed);
  return (packed_function_t)address;
}

void jit_destroy(jit_t *jit) {
  if (!jit) return;
  if (jit->orc) (void)llvm_status(LLVMOrcDisposeLLJIT(jit->orc), NULL);
  text_free(&jit->problem);
  free(jit);
}
