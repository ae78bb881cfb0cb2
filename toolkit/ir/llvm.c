#include "ir/llvm.h"

#include "ir/memref.h"
#include "ir/rewrite.h"

#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <mlir-c/Target/LLVMIR.h>

/* `value` becomes an integer, and its users get it back as a number. */
static void hold_as_bits(builder_t b, MlirValue value, MlirType bits) {
  MlirType number = type_of(value);
  mlirValueSetType(value, bits);
  MlirValue as_number = build_bitcast(&b, value, number);
  MlirOperation cast = defining_op(as_number);
  mlirValueReplaceAllUsesExcept(value, as_number, 1, &cast);
}

/* A cmpxchg takes no floats, and upstream gives it some. So the loop is made to swap the bits. */
static void update_as_bits(MlirOperation update) {
  MlirValue memref = op_operand(update, 0);
  MlirValue result = op_result(update, 0);
  MlirType number = type_of(result);
  if (!mlirTypeIsAFloat(number)) return;
  builder_t b = builder_before(update);
  MlirType bits = int_type(&b, ir_bit_width(number));
  mlirOperationSetOperand(update, 0,
                          build_cast(&b, "builtin.unrealized_conversion_cast", memref,
                                     ir_with_element_type(type_of(memref), bits)));
  MlirOperation yield = mlirBlockGetTerminator(op_body(update));
  b = builder_before(yield);
  mlirOperationSetOperand(yield, 0, build_bitcast(&b, op_operand(yield, 0), bits));
  hold_as_bits(builder_at_start(update), block_argument(op_body(update), 0), bits);
  hold_as_bits(builder_after(update), result, bits);
}

/* Upstream lowers a body only if that defines what it yields. No fold removes a freeze. */
static void yield_own_value(MlirOperation update) {
  MlirOperation yield = mlirBlockGetTerminator(op_body(update));
  builder_t b = builder_before(yield);
  mlirContextGetOrLoadDialect(b.context, string_ref("llvm"));
  mlirOperationSetOperand(yield, 0, build_unary(&b, "llvm.freeze", op_operand(yield, 0)));
}

static MlirValue build_updated(builder_t *b, const char *kind, MlirValue old, MlirValue operand) {
  if (same_string(kind, "assign")) return operand;
  text_t name = {0};
  text_printf(&name, "arith.%s%s", kind, string_is_one_of(kind, "maxs maxu mins minu") ? "i" : "");
  MlirValue updated = build_binary(b, name.data, old, operand);
  text_free(&name);
  return updated;
}

MlirValue ir_build_atomic_loop(builder_t *b, MlirOperation update) {
  MlirValue operand = op_operand(update, 0);
  MlirType type = type_of(operand);
  builder_t inside = *b;
  inside.block = ir_create_block(b, TYPES(type));
  inside.before = NO_OP;
  MlirValue updated =
      build_updated(&inside, ir_atomic_kind(update), block_argument(inside.block, 0), operand);
  build_op(&inside, "memref.atomic_yield", VALUES(updated), NO_TYPES, NO_ATTRS);
  value_list_t operands = op_operands(update);
  MlirOperation loop = build_with_regions(b, "memref.generic_atomic_rmw",
                                          (values_t){operands.items + 1, operands.count - 1},
                                          TYPES(type), NO_ATTRS, &inside.block, 1);
  LIST_FREE(&operands);
  return op_result(loop, 0);
}

/* LLVM has no atomic product, and upstream's expansion leaves it out. */
static MlirValue multiply_in_a_loop(builder_t *b, MlirOperation update) {
  if (!string_is_one_of(ir_atomic_kind(update), "mulf muli")) return NO_VALUE;
  return ir_build_atomic_loop(b, update);
}

/* Upstream's lowering does not convert the types of a scope's results, and the loops inside would
 * become blocks, of which a scope may have only one. */
static void open_alloca_scope(MlirOperation scope) {
  builder_t b = builder_before(scope);
  MlirValue top = build_value(&b, "llvm.intr.stacksave", NO_VALUES, pointer_type(&b), NO_ATTRS);
  ir_move_body(&b, op_body(scope));
  build_op(&b, "llvm.intr.stackrestore", VALUES(top), NO_TYPES, NO_ATTRS);
  value_list_t results = op_operands(mlirBlockGetTerminator(op_body(scope)));
  ir_replace_op(scope, VALUES_OF(results));
  LIST_FREE(&results);
}

/* [reshape-narrow-sizes] A shape of unknown length is read as indices, whatever its type. */
static MlirValue widen_shape(builder_t *b, MlirOperation reshape) {
  MlirValue shape = op_operand(reshape, 1);
  if (mlirShapedTypeHasStaticShape(type_of(shape))) return NO_VALUE;
  MlirValue rank = build_dim(b, shape, 0);
  MlirValue sizes = build_value(b, "memref.alloca", VALUES(rank),
                                ir_parse_type(b, "memref<?xindex>"), ATTRS(SEGMENTS(b, 1, 0)));
  loop_t loop = begin_range(b, ix(b, 0), rank, 1);
  build_store(b, build_resize(b, build_load(b, shape, VALUES(loop.index)), index_type(b)), sizes,
              VALUES(loop.index));
  ir_end_for(b, &loop, NULL);
  mlirOperationSetOperand(reshape, 1, sizes);
  return NO_VALUE;
}

lockstep_status_t ir_expand_memref_ops(MlirOperation module, lockstep_error_t *error) {
  op_list_t scopes = ir_collect_ops(module, "memref.alloca_scope");
  LIST_EACH (scope, scopes) open_alloca_scope(*scope);
  LIST_FREE(&scopes);
  rewrite_values(module, "memref.reshape", widen_shape);
  rewrite_values(module, "memref.atomic_rmw", multiply_in_a_loop);
  if (ir_contains_op(module, "memref.atomic_rmw memref.reshape"))
    TRY(run_passes(module, "memref-expand", error));
  op_list_t updates = ir_collect_ops(module, "memref.generic_atomic_rmw");
  LIST_EACH (update, updates) {
    update_as_bits(*update);
    yield_own_value(*update);
  }
  LIST_FREE(&updates);
  return LOCKSTEP_OK;
}

lockstep_status_t llvm_status(LLVMErrorRef failure, lockstep_error_t *error) {
  if (!failure) return LOCKSTEP_OK;
  char *message = LLVMGetErrorMessage(failure);
  error_set(error, "LLVM: %s", message);
  LLVMDisposeErrorMessage(message);
  return LOCKSTEP_COMPILE_FAILED;
}

static lockstep_status_t message_status(bool failed, char *message, lockstep_error_t *error) {
  if (failed) error_set(error, "LLVM: %s", message);
  LLVMDisposeMessage(message);
  return failed ? LOCKSTEP_COMPILE_FAILED : LOCKSTEP_OK;
}

lockstep_status_t ir_create_target_machine(const char *triple, const char *cpu,
                                           const char *features, LLVMCodeGenOptLevel level,
                                           LLVMTargetMachineRef *out, lockstep_error_t *error) {
  LLVMTargetRef target = NULL;
  char *message = NULL;
  bool failed = LLVMGetTargetFromTriple(triple, &target, &message);
  *out = failed ? NULL
                : LLVMCreateTargetMachine(target, triple, cpu, features, level, LLVMRelocPIC,
                                          LLVMCodeModelSmall);
  return message_status(failed, message, error);
}

lockstep_status_t ir_translate_module(MlirOperation module, LLVMContextRef context,
                                      LLVMTargetMachineRef machine, LLVMModuleRef *out,
                                      lockstep_error_t *error) {
  /* Translation derives the alignment of each access from the layout, so that comes first. */
  MlirContext mlir = mlirOperationGetContext(module);
  LLVMTargetDataRef data = LLVMCreateTargetDataLayout(machine);
  char *layout = LLVMCopyStringRepOfTargetData(data);
  char *triple = LLVMGetTargetMachineTriple(machine);
  op_set_attr(module, "llvm.data_layout", mlirStringAttrGet(mlir, string_ref(layout)));
  op_set_attr(module, "llvm.target_triple", mlirStringAttrGet(mlir, string_ref(triple)));
  LLVMDisposeMessage(layout);
  LLVMDisposeMessage(triple);
  LLVMDisposeTargetData(data);

  diagnostics_t diagnostics;
  diagnostics_begin(&diagnostics, mlir);
  *out = mlirTranslateModuleToLLVMIR(module, context);
  return diagnostics_end(&diagnostics, *out ? LOCKSTEP_OK : LOCKSTEP_COMPILE_FAILED,
                         "the translation to LLVM IR failed", error);
}

lockstep_status_t ir_optimize_module(LLVMModuleRef module, LLVMTargetMachineRef machine,
                                     const char *pipeline, lockstep_error_t *error) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMPassBuilderOptionsSetLoopVectorization(options, true);
  LLVMPassBuilderOptionsSetSLPVectorization(options, true);
  LLVMErrorRef failure = LLVMRunPasses(module, pipeline, machine, options);
  LLVMDisposePassBuilderOptions(options);
  return llvm_status(failure, error);
}

lockstep_status_t ir_generate_code(LLVMModuleRef module, LLVMTargetMachineRef machine,
                                   LLVMCodeGenFileType type, LLVMMemoryBufferRef *out,
                                   lockstep_error_t *error) {
  char *message = NULL;
  bool failed = LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, &message, out);
  return message_status(failed, message, error);
}

const char *llvm_name(LLVMValueRef value) {
  size_t length = 0;
  return LLVMGetValueName2(value, &length);
}

void llvm_add_attribute(LLVMValueRef function, const char *name) {
  LLVMContextRef context = LLVMGetModuleContext(LLVMGetGlobalParent(function));
  unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
  LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                          LLVMCreateEnumAttribute(context, kind, 0));
}

void ir_replace_with_intrinsic(LLVMValueRef function, const char *intrinsic) {
  LLVMTypeRef type = LLVMGetReturnType(LLVMGlobalGetValueType(function));
  unsigned id = LLVMLookupIntrinsicID(intrinsic, strlen(intrinsic));
  LLVMReplaceAllUsesWith(function,
                         LLVMGetIntrinsicDeclaration(LLVMGetGlobalParent(function), id, &type, 1));
}
