/* Atomic updates that keep their ordering and their scope.
 *
 * LLVM 22 selects a plain `atom` for every atomicrmw that PTX has an instruction for, and a plain
 * `atom` is relaxed, at the GPU's scope. So each that asks for anything else is written out as
 * inline PTX. The rest become loops around a `cas`, for which LLVM keeps both. */
#include "codegen/ptx/ptx.h"

#include <mlir-c/Dialect/LLVM.h>

/* On a gpu.module whose memref atomics need no ordering. */
#define RELAXED_ATTR "lockstep.relaxed_atomics"

/* As the llvm dialect numbers them. */
enum { NOT_ATOMIC = 0, MONOTONIC = 2, ACQUIRE = 4, RELEASE = 5, ACQ_REL = 6, SEQ_CST = 7 };
enum { XCHG, ADD, SUB, AND, NAND, OR, XOR, MAX, MIN, UMAX, UMIN, FADD, UINC = 15, UDEC = 16 };
enum { GLOBAL_SPACE = 1, SHARED_SPACE = 3, CLUSTER_SPACE = 7 };

/* ---- Which need an ordering ---- */

/* An update orders other accesses only for a thread that can tell that it has happened. */
static bool may_observe_updates(MlirOperation op) {
  if (op_is(op, "memref.atomic_rmw")) return value_is_used(op_result(op, 0));
  if (op_is(op, "llvm.load"))
    return op_int_attr(op, "ordering", NOT_ATOMIC) != NOT_ATOMIC || op_has_attr(op, "volatile_");
  return op_is_any(op, "memref.generic_atomic_rmw llvm.atomicrmw llvm.cmpxchg llvm.inline_asm "
                       "llvm.call_intrinsic nvvm.inline_ptx gpu.binary");
}

void ptx_relax_atomics(MlirOperation module) {
  if (ir_find_op(module, may_observe_updates).ptr) return;
  FOR_EACH_OP (op, op_body(module))
    if (op_is(op, "gpu.module") && ir_contains_op(op, "memref.atomic_rmw"))
      op_set_attr(op, RELAXED_ATTR, mlirUnitAttrGet(mlirOperationGetContext(op)));
}

void ptx_pin_scopes(MlirOperation kernels) {
  op_list_t updates = ir_collect_ops(kernels, "llvm.atomicrmw llvm.cmpxchg");
  LIST_EACH (update, updates) {
    builder_t b = builder_before(*update);
    if (!op_has_attr(*update, "syncscope")) op_set_attr(*update, "syncscope", string_attr(&b, ""));
  }
  LIST_FREE(&updates);
}

static unsigned space_of(MlirOperation update) {
  return mlirLLVMPointerTypeGetAddressSpace(type_of(op_operand(update, 0)));
}

/* Upstream makes each memref atomic acquire and release for the whole system, which would cost a
 * histogram a fence that waits for the host at each element. */
static void narrow_memref_atomic(MlirOperation update, bool relaxed) {
  builder_t b = builder_before(update);
  op_set_attr(update, "syncscope", string_attr(&b, "device"));
  if (relaxed && op_is(update, "llvm.atomicrmw"))
    op_set_attr(update, "ordering", int_attr(&b, 64, MONOTONIC));
}

/* ---- Writing them out ---- */

/* The end of the instruction's name, such as "add.u32"; false if PTX has none. */
static bool append_operation(text_t *text, int64_t operation, MlirType type) {
  static const struct {
    int operation;
    const char *name;
  } on_integers[] = {{XCHG, "exch.b"}, {ADD, "add.u"},  {SUB, "add.u"},  {AND, "and.b"},
                     {OR, "or.b"},     {XOR, "xor.b"},  {MAX, "max.s"},  {MIN, "min.s"},
                     {UMAX, "max.u"},  {UMIN, "min.u"}, {UINC, "inc.u"}, {UDEC, "dec.u"}};
  int bits = mlirTypeIsALLVMPointerType(type) ? 64 : ir_bit_width(type);
  if (operation == FADD && bits) {
    text_printf(text, "add.%s%s", bits == 16 ? "noftz." : "", type_string(type));
    return true;
  }
  bool wraps = operation == UINC || operation == UDEC;
  if (bits != 32 && (bits != 64 || wraps)) return false;
  for (size_t i = 0; i < COUNT_OF(on_integers); i++)
    if (on_integers[i].operation == operation) text_printf(text, "%s%d", on_integers[i].name, bits);
  return text->size;
}

static const char *scope_of(MlirOperation update) {
  const char *scope = op_string_attr(update, "syncscope");
  if (string_is_one_of(scope, "block singlethread")) return "cta";
  if (same_string(scope, "cluster")) return "cluster";
  return same_string(scope, "device") ? "gpu" : "sys";
}

static const char *semantics_of(int64_t ordering) {
  if (ordering == ACQUIRE) return "acquire";
  if (ordering == RELEASE) return "release";
  return ordering >= ACQ_REL ? "acq_rel" : "relaxed";
}

static const char *space_suffix(unsigned space) {
  if (space == GLOBAL_SPACE) return ".global";
  if (space == SHARED_SPACE) return ".shared";
  return space == CLUSTER_SPACE ? ".shared::cluster" : "";
}

static void build_fence(builder_t *b, MlirOperation update, int64_t ordering) {
  build_op(
      b, "llvm.fence", NO_VALUES, NO_TYPES,
      ATTRS({"ordering", int_attr(b, 64, ordering)}, {"syncscope", op_attr(update, "syncscope")}));
}

/* LLVM makes a bitwise update of a byte one of the whole word, again with a plain `atom`. */
static void put_between_fences(MlirOperation update, int64_t ordering) {
  builder_t before = builder_before(update);
  builder_t after = builder_after(update);
  if (ordering >= RELEASE) build_fence(&before, update, max_i64(ordering, ACQ_REL));
  if (ordering == ACQUIRE || ordering >= ACQ_REL) build_fence(&after, update, ACQ_REL);
}

static MlirValue build_atom(builder_t *b, MlirOperation update, const char *operation) {
  int64_t ordering = op_int_attr(update, "ordering", MONOTONIC);
  MlirValue value = op_operand(update, 1);
  MlirType type = type_of(value);
  if (op_int_attr(update, "bin_op", XCHG) == SUB) {
    MlirValue zero = build_value(b, "llvm.mlir.zero", NO_VALUES, type, NO_ATTRS);
    value = build_binary(b, "llvm.sub", zero, value);
  }
  if (ordering == SEQ_CST) build_fence(b, update, SEQ_CST);
  const char *constraints = "=l,l,l,~{memory}";
  if (ir_bit_width(type) == 32) constraints = "=r,l,r,~{memory}";
  if (ir_bit_width(type) == 16) constraints = "=h,l,h,~{memory}";
  text_t instruction = {0};
  text_printf(&instruction, "atom.%s.%s%s.%s $0, [$1], $2;", semantics_of(ordering),
              scope_of(update), space_suffix(space_of(update)), operation);
  MlirValue old = build_value(b, "llvm.inline_asm", VALUES(op_operand(update, 0), value), type,
                              ATTRS({"asm_string", string_attr(b, instruction.data)},
                                    {"constraints", string_attr(b, constraints)},
                                    {"has_side_effects", unit_attr(b)}));
  text_free(&instruction);
  return old;
}

static MlirValue write_out(builder_t *b, MlirOperation update) {
  int64_t ordering = op_int_attr(update, "ordering", MONOTONIC);
  int64_t operation = op_int_attr(update, "bin_op", XCHG);
  if (ordering == MONOTONIC && same_string(scope_of(update), "gpu")) return NO_VALUE;
  text_t name = {0};
  MlirValue old = NO_VALUE;
  if (append_operation(&name, operation, type_of(op_result(update, 0))))
    old = build_atom(b, update, name.data);
  else if (operation == AND || operation == OR || operation == XOR)
    put_between_fences(update, ordering);
  text_free(&name);
  return old;
}

/* ---- Elements of 16 bits ----
 *
 * LLVM would swap the whole word around one. That races with plain accesses to its neighbour, which
 * may also be unwritten, or past the buffer's end. */

static MlirValue loop_on_half_word(builder_t *b, MlirOperation update) {
  if (ir_bit_width(type_of(op_result(update, 0))) != 16) return NO_VALUE;
  return same_string(ir_atomic_kind(update), "addf") ? NO_VALUE : ir_build_atomic_loop(b, update);
}

void ptx_loop_on_half_words(MlirOperation kernels) {
  rewrite_values(kernels, "memref.atomic_rmw", loop_on_half_word);
}

static MlirValue build_with_field(builder_t *b, MlirValue pair, int64_t field, MlirValue value) {
  return build_value(b, "llvm.insertvalue", VALUES(pair, value), type_of(pair),
                     ATTRS({"position", mlirDenseI64ArrayGet(b->context, 1, &field)}));
}

static MlirValue swap_half_word(builder_t *b, MlirOperation swap) {
  enum { EQUAL = 0 }; /* llvm.icmp's predicate */
  MlirValue expected = op_operand(swap, 1);
  if (ir_bit_width(type_of(expected)) != 16) return NO_VALUE;
  int64_t ordering = op_int_attr(swap, "success_ordering", MONOTONIC);
  int64_t on_failure = op_int_attr(swap, "failure_ordering", MONOTONIC);
  if (on_failure == SEQ_CST) ordering = SEQ_CST;
  if (on_failure == ACQUIRE && ordering == RELEASE) ordering = ACQ_REL;
  if (on_failure == ACQUIRE && ordering == MONOTONIC) ordering = ACQUIRE;
  if (ordering == SEQ_CST) build_fence(b, swap, SEQ_CST);
  text_t instruction = {0};
  text_printf(&instruction, "atom.%s.%s%s.cas.b16 $0, [$1], $2, $3;", semantics_of(ordering),
              scope_of(swap), space_suffix(space_of(swap)));
  MlirValue old =
      build_value(b, "llvm.inline_asm", VALUES(op_operand(swap, 0), expected, op_operand(swap, 2)),
                  type_of(expected),
                  ATTRS({"asm_string", string_attr(b, instruction.data)},
                        {"constraints", string_attr(b, "=h,l,h,h,~{memory}")},
                        {"has_side_effects", unit_attr(b)}));
  text_free(&instruction);
  MlirValue swapped = build_value(b, "llvm.icmp", VALUES(old, expected), int_type(b, 1),
                                  ATTRS({"predicate", int_attr(b, 64, EQUAL)}));
  MlirValue pair =
      build_value(b, "llvm.mlir.poison", NO_VALUES, type_of(op_result(swap, 0)), NO_ATTRS);
  return build_with_field(b, build_with_field(b, pair, 0, old), 1, swapped);
}

void ptx_keep_orderings(MlirOperation kernels) {
  op_list_t updates = ir_collect_ops(kernels, "llvm.atomicrmw llvm.cmpxchg");
  LIST_EACH (update, updates)
    if (!op_has_attr(*update, "syncscope"))
      narrow_memref_atomic(*update, op_has_attr(kernels, RELAXED_ATTR));
  LIST_FREE(&updates);
  rewrite_values(kernels, "llvm.atomicrmw", write_out);
  rewrite_values(kernels, "llvm.cmpxchg", swap_half_word);
}
