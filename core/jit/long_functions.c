/* Keeps compile time linear for a function with hundreds of buffers, such as a whole model.
 *
 * LLVM's instruction selection and its schedulers take time that is quadratic in the length of a
 * basic block, and in the operands of one call. So the call with all the buffers is inlined, which
 * leaves a plain load for each, and long blocks are cut into short ones. */
#include "ir/llvm.h"
#include "jit/jit.h"

enum {
  MOST_OPERANDS = 200,  /* of a call; some thirty matrices */
  LONGEST_BLOCK = 1024, /* instructions; below this, the quadratic term does not show */
  PIECE = 128,          /* instructions */
};

static unsigned count_scalars(LLVMTypeRef type) {
  if (LLVMGetTypeKind(type) == LLVMArrayTypeKind) return (unsigned)LLVMGetArrayLength2(type);
  if (LLVMGetTypeKind(type) != LLVMStructTypeKind) return 1;
  unsigned count = 0;
  for (unsigned i = 0; i < LLVMCountStructElementTypes(type); i++)
    count += count_scalars(LLVMStructGetTypeAtIndex(type, i));
  return count;
}

static bool has_long_call(LLVMValueRef function) {
  LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(function));
  return LLVMCountParams(function) + count_scalars(result) > MOST_OPERANDS;
}

static bool is_used_once(LLVMValueRef function) {
  LLVMUseRef use = LLVMGetFirstUse(function);
  return use && !LLVMGetNextUse(use);
}

static bool has_attribute(LLVMValueRef function, const char *name) {
  unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
  return LLVMGetEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, kind);
}

lockstep_status_t jit_inline_long_calls(LLVMModuleRef module, LLVMTargetMachineRef machine,
                                        lockstep_error_t *error) {
  bool found = false;
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function)) {
    if (LLVMIsDeclaration(function) || !has_long_call(function) || !is_used_once(function) ||
        has_attribute(function, "noinline"))
      continue;
    llvm_add_attribute(function, "alwaysinline");
    found = true;
  }
  if (!found) return LOCKSTEP_OK;
  /* The last two remove the struct of all results, which each insertion would copy. */
  return ir_optimize_module(module, machine, "always-inline,function(instsimplify,dce)", error);
}

/* ---- Cutting blocks ---- */

static size_t count_instructions(LLVMBasicBlockRef block) {
  size_t count = 0;
  for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
    count++;
  return count;
}

/* An unrolled loop is scheduled better whole. */
static bool loops_to_itself(LLVMBasicBlockRef block) {
  LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
  for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++)
    if (LLVMGetSuccessor(branch, i) == block) return true;
  return false;
}

static void redirect_branches(LLVMBasicBlockRef from, LLVMBasicBlockRef to) {
  LIST(LLVMValueRef) branches = {0};
  for (LLVMUseRef use = LLVMGetFirstUse(LLVMBasicBlockAsValue(from)); use;
       use = LLVMGetNextUse(use))
    if (LLVMIsAInstruction(LLVMGetUser(use))) LIST_PUSH(&branches, LLVMGetUser(use));
  LIST_EACH (branch, branches)
    for (unsigned i = 0; i < LLVMGetNumSuccessors(*branch); i++)
      if (LLVMGetSuccessor(*branch, i) == from) LLVMSetSuccessor(*branch, i, to);
  LIST_FREE(&branches);
}

static void move_instruction(LLVMBuilderRef builder, LLVMValueRef instruction) {
  LLVMInstructionRemoveFromParent(instruction);
  LLVMInsertIntoBuilder(builder, instruction);
}

/* Outside the entry block, they would move the stack pointer. */
static void move_allocas(LLVMBuilderRef builder, LLVMBasicBlockRef entry) {
  for (LLVMValueRef at = LLVMGetFirstInstruction(entry), next = NULL; at; at = next) {
    next = LLVMGetNextInstruction(at);
    if (LLVMIsAAllocaInst(at) && LLVMIsAConstantInt(LLVMGetOperand(at, 0)))
      move_instruction(builder, at);
  }
}

/* LLVM would join the pieces again, but leaves a block alone whose address is stored somewhere. */
static void keep_apart(LLVMValueRef function, LLVMBasicBlockRef piece) {
  LLVMValueRef address = LLVMBlockAddress(function, piece);
  LLVMValueRef holder = LLVMAddGlobal(LLVMGetGlobalParent(function), LLVMTypeOf(address), "piece");
  LLVMSetLinkage(holder, LLVMPrivateLinkage);
  LLVMSetInitializer(holder, address);
}

/* Moves the start of `block` to a new one before it. `block` keeps its terminator, and so its place
 * in the phis of its successors. */
static void cut_off_piece(LLVMBuilderRef builder, LLVMBasicBlockRef block) {
  LLVMValueRef function = LLVMGetBasicBlockParent(block);
  bool is_entry = block == LLVMGetEntryBasicBlock(function);
  LLVMBasicBlockRef piece =
      LLVMInsertBasicBlockInContext(LLVMGetBuilderContext(builder), block, "");
  redirect_branches(block, piece);
  LLVMPositionBuilderAtEnd(builder, piece);
  if (is_entry) move_allocas(builder, block);
  while (LLVMIsAPHINode(LLVMGetFirstInstruction(block)))
    move_instruction(builder, LLVMGetFirstInstruction(block));
  for (int i = 0; i < PIECE && !LLVMIsATerminatorInst(LLVMGetFirstInstruction(block)); i++)
    move_instruction(builder, LLVMGetFirstInstruction(block));
  LLVMBuildBr(builder, block);
  if (!is_entry) keep_apart(function, piece);
}

void jit_cut_long_blocks(LLVMModuleRef module) {
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function))
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
      size_t length = count_instructions(block);
      if (length <= LONGEST_BLOCK || loops_to_itself(block)) continue;
      for (size_t cuts = length / PIECE; cuts; cuts--) cut_off_piece(builder, block);
    }
  LLVMDisposeBuilder(builder);
}
