/* A module becomes an object file, which is what the cache keeps. ORC only links: each symbol that
 * the object lacks is looked up here first, so that a missing one is an error with a place. */
#include "jit/jit.h"

#include "cache/cache.h"
#include "context/context.h"

#include "ir/llvm.h"
#include "jit/runtime.h"
#include "lower/runtime_names.h"

#include <dlfcn.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Object.h>
#include <llvm-c/Target.h>
#include <pthread.h>
#include <stdio.h>

struct jit {
  LLVMOrcLLJITRef orc;
  text_t problem; /* what ORC would otherwise print */
  lockstep_key_t key;
};

typedef LIST(LLVMOrcCSymbolMapPair) symbol_list_t;

static const struct {
  const char *name;
  int vector_bytes;
} levels[] = {{"x86-64", 16}, {"x86-64-v2", 16}, {"x86-64-v3", 32}, {"x86-64-v4", 64}};

/* Its index in `levels`, or -1 for this very processor. */
static int chosen_level(void) {
  const char *name = getenv("LOCKSTEP_CPU");
  for (size_t i = 0; name && i < COUNT_OF(levels); i++)
    if (same_string(name, levels[i].name)) return (int)i;
  return -1;
}

int jit_vector_bytes(void) {
  if (chosen_level() >= 0) return levels[chosen_level()].vector_bytes;
  if (__builtin_cpu_supports("avx512f")) return 64;
  return __builtin_cpu_supports("avx") ? 32 : 16;
}

bool jit_has_fma(void) {
  return chosen_level() >= 0 ? jit_vector_bytes() > 16 : __builtin_cpu_supports("fma");
}

static void initialize_llvm(void) {
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  LLVMInitializeNativeAsmParser();
}

void jit_describe_target(text_t *text) {
  char *cpu = LLVMGetHostCPUName();
  char *features = LLVMGetHostCPUFeatures();
  text_printf(text, "%s %s %d\n", cpu, features, chosen_level());
  LLVMDisposeMessage(cpu);
  LLVMDisposeMessage(features);
}

static lockstep_status_t create_machine(effort_t effort, LLVMTargetMachineRef *out,
                                        lockstep_error_t *error) {
  char *triple = LLVMGetDefaultTargetTriple();
  char *cpu = LLVMGetHostCPUName();
  char *host = LLVMGetHostCPUFeatures();
  int level = chosen_level();
  text_t features = {0};
  /* These conversions to bf16 flush subnormals. */
  if (level < 0) text_printf(&features, "%s,-avx512bf16,-avxneconvert", host);
  lockstep_status_t status = ir_create_target_machine(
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
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function)) {
    if (starts_with(llvm_name(function), "llvm.fmuladd"))
      ir_replace_with_intrinsic(function, "llvm.fma");
    else if (LLVMIsDeclaration(function) && !LLVMGetIntrinsicID(function))
      llvm_add_attribute(function, "nobuiltin");
  }
}

/* A name that ends in a dot stands for all that begin with it. */
static void *in_table(const jit_symbol_t *table, const char *name) {
  for (; table && table->name; table++) {
    bool is_prefix = string_ends_with(table->name, ".");
    if (is_prefix ? starts_with(name, table->name) : same_string(name, table->name))
      return (void *)table->address;
  }
  return NULL;
}

static void *find_in_libraries(const char *name) {
  static const char *const libraries[] = {
      LOCKSTEP_LLVM_LIB "/libmlir_c_runner_utils.so." LOCKSTEP_LLVM_VERSION,
      LOCKSTEP_LLVM_LIB "/libmlir_runner_utils.so." LOCKSTEP_LLVM_VERSION};
  const int flags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
  void *address = dlsym(RTLD_DEFAULT, name);
  for (size_t i = 0; !address && i < COUNT_OF(libraries); i++) {
    /* Under a sanitizer, dlopen does not search this library's run path. */
    void *library = dlopen(strrchr(libraries[i], '/') + 1, flags);
    if (!library) library = dlopen(libraries[i], flags);
    if (!library) continue;
    address = dlsym(library, name);
    dlclose(library);
  }
  return address;
}

static void *find_address(const jit_imports_t *imports, const char *name) {
  if (imports->context && same_string(name, RUNTIME_TRACKED_APPLY))
    return (void *)imports->context->parts->tracked_apply;
  void *address = in_table(runtime_symbols, name);
  if (!address) address = in_table(mgpu_symbols, name);
  if (!address) address = in_table(tile_symbols, name);
  if (!address) address = in_table(imports->functions, name);
  if (!address) address = in_table(imports->weights, name);
  if (!address) address = context_find_user_symbol(imports->context, name);
  return address ? address : find_in_libraries(name);
}

static void add_symbol(jit_t *jit, symbol_list_t *symbols, const char *name, uintptr_t address) {
  LIST_PUSH(symbols, (LLVMOrcCSymbolMapPair){LLVMOrcLLJITMangleAndIntern(jit->orc, name),
                                             {address, {LLVMJITSymbolGenericFlagsExported, 0}}});
}

/* `source` may be null. */
static lockstep_status_t define_symbols(jit_t *jit, MlirOperation source,
                                        LLVMMemoryBufferRef object, const jit_imports_t *imports,
                                        lockstep_error_t *error) {
  char *message = NULL;
  LLVMBinaryRef binary = LLVMCreateBinary(object, NULL, &message);
  LLVMDisposeMessage(message);
  if (!binary) return FAIL(error, LOCKSTEP_COMPILE_FAILED, "the object file cannot be read");
  lockstep_status_t status = LOCKSTEP_OK;
  symbol_list_t symbols = {0};
  LLVMSymbolIteratorRef symbol = LLVMObjectFileCopySymbolIterator(binary);
  LLVMSectionIteratorRef section = LLVMObjectFileCopySectionIterator(binary);
  for (; !LLVMObjectFileIsSymbolIteratorAtEnd(binary, symbol); LLVMMoveToNextSymbol(symbol)) {
    const char *name = LLVMGetSymbolName(symbol);
    LLVMMoveToContainingSection(section, symbol);
    bool is_defined = !LLVMObjectFileIsSectionIteratorAtEnd(binary, section);
    if (!*name || is_defined) continue;
    void *address = find_address(imports, name);
    MlirOperation declaration = !address && source.ptr ? ir_find_symbol(source, name) : NO_OP;
    if (address)
      add_symbol(jit, &symbols, name, (uintptr_t)address);
    else if (declaration.ptr)
      status = FAIL_AT(
          error, LOCKSTEP_UNSUPPORTED, declaration,
          "the external %s '%s' is not defined anywhere; --shared-libs names libraries to look in",
          op_is(declaration, "llvm.func") ? "function" : "global", name);
  }
  LLVMDisposeSectionIterator(section);
  LLVMDisposeSymbolIterator(symbol);
  LLVMDisposeBinary(binary);
  LLVMErrorRef failure = NULL;
  if (symbols.count)
    failure = LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit->orc),
                                    LLVMOrcAbsoluteSymbols(symbols.items, symbols.count));
  LIST_FREE(&symbols);
  return failure ? llvm_status(failure, error) : status;
}

static void keep_problem(void *user, LLVMErrorRef failure) {
  char *message = LLVMGetErrorMessage(failure);
  text_printf(user, "%s", message);
  LLVMDisposeErrorMessage(message);
}

static lockstep_status_t make_object(MlirOperation module, effort_t effort, int entry_results,
                                     text_t *object, lockstep_error_t *error) {
  static const char scalars[] =
      "cgscc(inline),function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
      "loop-mssa(loop-rotate,licm),instsimplify,adce,simplifycfg),globaldce";
  static const char *const pipelines[] = {"default<O0>", scalars, "default<O1>", "default<O2>"};
  LLVMContextRef context = LLVMContextCreate();
  LLVMTargetMachineRef machine = NULL;
  LLVMModuleRef translated = NULL;
  LLVMMemoryBufferRef code = NULL;
  lockstep_status_t status = create_machine(effort, &machine, error);
  if (status == LOCKSTEP_OK)
    status = ir_translate_module(module, context, machine, &translated, error);
  if (status == LOCKSTEP_OK) {
    jit_define_packed_calls(translated, entry_results);
    LLVMSetSourceFileName(translated, "", 0); /* or it is a symbol, which we would look for */
    pin_results(translated);
    status = jit_inline_long_calls(translated, machine, error);
  }
  if (status == LOCKSTEP_OK) {
    char pipeline[sizeof scalars + 64];
    snprintf(pipeline, sizeof pipeline, "mergefunc,%s,function(lower-matrix-intrinsics<minimal>)",
             pipelines[effort]);
    status = ir_optimize_module(translated, machine, pipeline, error);
  }
  if (status == LOCKSTEP_OK) {
    jit_cut_long_blocks(translated);
    status = ir_generate_code(translated, machine, LLVMObjectFile, &code, error);
  }
  if (status == LOCKSTEP_OK) text_append(object, LLVMGetBufferStart(code), LLVMGetBufferSize(code));
  if (code) LLVMDisposeMemoryBuffer(code);
  if (translated) LLVMDisposeModule(translated);
  if (machine) LLVMDisposeTargetMachine(machine);
  LLVMContextDispose(context);
  return status;
}

static lockstep_status_t link_object(jit_t *jit, MlirOperation source, const text_t *object,
                                     const jit_imports_t *imports, lockstep_error_t *error) {
  TRY(llvm_status(LLVMOrcCreateLLJIT(&jit->orc, NULL), error));
  LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit->orc), keep_problem,
                                          &jit->problem);
  LLVMMemoryBufferRef buffer =
      LLVMCreateMemoryBufferWithMemoryRangeCopy(object->data, object->size, "lockstep");
  lockstep_status_t status = define_symbols(jit, source, buffer, imports, error);
  if (status != LOCKSTEP_OK) LLVMDisposeMemoryBuffer(buffer);
  TRY(status);
  TRY(llvm_status(
      LLVMOrcLLJITAddObjectFile(jit->orc, LLVMOrcLLJITGetMainJITDylib(jit->orc), buffer), error));
  if (jit_find(jit, ENTRY_FUNCTION)) return LOCKSTEP_OK; /* ORC links at the first look-up */
  return FAIL(error, LOCKSTEP_COMPILE_FAILED, "linking failed: %s", text_string(&jit->problem));
}

/* Without a module, only from the cache. */
static lockstep_status_t create(lockstep_key_t key, MlirOperation module, effort_t effort,
                                int entry_results, const jit_imports_t *imports, jit_t **out_jit,
                                lockstep_error_t *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize_llvm);
  jit_t *jit = NEW(jit_t);
  jit->key = key;
  text_t object = {0};
  lockstep_status_t status = LOCKSTEP_OK;
  if (!cache_load(key, text_write, &object)) {
    status = module.ptr ? make_object(module, effort, entry_results, &object, error)
                        : LOCKSTEP_NOT_FOUND;
    if (status == LOCKSTEP_OK) cache_store(key, object.data, object.size);
  }
  if (status == LOCKSTEP_OK) status = link_object(jit, module, &object, imports, error);
  text_free(&object);
  if (status != LOCKSTEP_OK) jit_destroy(jit);
  *out_jit = status == LOCKSTEP_OK ? jit : NULL;
  return status;
}

lockstep_status_t jit_compile(MlirOperation module, effort_t effort, int entry_results,
                              const jit_imports_t *imports, jit_t **out_jit,
                              lockstep_error_t *error) {
  text_t settings = {0};
  jit_describe_target(&settings);
  text_printf(&settings, "an object at effort %d with %d results", (int)effort, entry_results);
  lockstep_key_t key = cache_key(module, settings.data);
  text_free(&settings);
  return create(key, module, effort, entry_results, imports, out_jit, error);
}

bool jit_recall(lockstep_key_t key, const jit_imports_t *imports, jit_t **out_jit) {
  return create(key, NO_OP, OPTIMIZE_NOTHING, 0, imports, out_jit, NULL) == LOCKSTEP_OK;
}

lockstep_key_t jit_key(const jit_t *jit) { return jit->key; }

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
