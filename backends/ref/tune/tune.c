#include "ref/tune/tune.h"

#include "ir/effects.h"

enum { FEW_OPS = 16 };

typedef LIST(nest_t) run_t; /* generics with nothing between them that touches memory */

void ref_emit_nest(builder_t *b, nest_t *nest) {
  nest_merge_loops(b, nest);
  contraction_t contraction;
  if (nest_match_contraction(nest, &contraction))
    ref_emit_matmul(b, nest, &contraction);
  else if (ref_suits_exact_reduction(nest))
    ref_emit_exact_reduction(b, nest);
  else if (ref_suits_whole_rows(b, nest))
    ref_emit_whole_rows(b, nest);
  else
    ref_emit_pointwise(b, nest);
}

static bool covers_buffer(const access_t *access) {
  return mlirAffineMapIsProjectedPermutation(access->map);
}

/* The scalar that is all that the nest writes, or null. */
static MlirValue fill_value(const nest_t *nest) {
  const member_t *member = nest_anchor(nest);
  MlirBlock body = op_body(member->op);
  if (member->outputs.count != 1 || nest_reduces(nest) ||
      !op_is_terminator(mlirBlockGetFirstOperation(body)) ||
      !covers_buffer(&nest->accesses.items[member->outputs.items[0].access]))
    return NO_VALUE;
  if (member->inputs.count) return member->inputs.items[0].uniform;
  return member->outputs.items[0].yielded;
}

static MlirValue output_buffer(const nest_t *nest, const output_t *output) {
  return nest->accesses.items[output->access].memref;
}

/* A reduction starts from a scalar, in place of a buffer that one of the last ops fills with it. */
static void absorb_fill(run_t *run, const nest_t *reduction, output_t *output) {
  if (!covers_buffer(&reduction->accesses.items[output->access])) return;
  for (size_t i = run->count; i-- > 0;) {
    nest_t *fill = &run->items[i];
    if (!fill_value(fill).ptr) return;
    MlirValue filled = output_buffer(fill, nest_anchor(fill)->outputs.items);
    if (!ir_may_alias(filled, output_buffer(reduction, output))) continue;
    if (!same_value(filled, output_buffer(reduction, output))) return;
    output->initial.uniform = fill_value(fill);
    mlirOperationDestroy(nest_anchor(fill)->op);
    nest_free(fill);
    memmove(fill, fill + 1, (--run->count - i) * sizeof *fill);
    return;
  }
}

static void emit_run(run_t *run) {
  for (size_t done = 0; done < run->count;)
    done += ref_emit_pipeline(run->items + done, run->count - done);
  LIST_EACH (nest, *run) {
    mlirOperationDestroy(nest_anchor(nest)->op);
    nest_free(nest);
  }
  run->count = 0;
}

static bool continues(const run_t *run, MlirOperation generic) {
  if (!run->count) return true;
  MlirOperation op = op_next(nest_anchor(&run->items[run->count - 1])->op);
  while (op_is_pure(op) || op_is_check(op) || op_is(op, "memref.alloc")) op = op_next(op);
  return op.ptr == generic.ptr;
}

/* The generators hold a sum in a register until its end, and take a stride of 0 for a broadcast. */
static bool suits_generators(const nest_t *nest) {
  bool suits = true;
  LIST_EACH (input, nest_anchor(nest)->inputs)
    suits &=
        !nest_reduces(nest) || input->uniform.ptr || !nest->accesses.items[input->access].written;
  LIST_EACH (access, nest->accesses)
    for (int d = 0; access->memref.ptr && d < rank_of(type_of(access->memref)); d++)
      suits &= mlirShapedTypeGetDimSize(type_of(access->memref), d) != 0;
  return suits;
}

static void add_to_run(run_t *run, MlirOperation generic) {
  nest_t nest;
  if (!continues(run, generic)) emit_run(run);
  if (!nest_analyze(&generic, 1, &nest)) return;
  if (!suits_generators(&nest)) {
    nest_free(&nest);
    return;
  }
  builder_t b = builder_before(generic);
  nest_prepare_unmerged(&b, &nest);
  if (nest_reduces(&nest))
    LIST_EACH (output, nest_anchor(&nest)->outputs) absorb_fill(run, &nest, output);
  LIST_PUSH(run, nest);
}

/* So that a buffer goes if only its sizes are used. */
static MlirValue size_from_allocation(builder_t *b, MlirOperation dim_op) {
  (void)b;
  MlirValue memref = op_operand(dim_op, 0);
  int64_t dim = 0;
  if (!op_is(defining_op(memref), "memref.alloc") || !constant_int(op_operand(dim_op, 1), &dim) ||
      dim < 0 || dim >= rank_of(type_of(memref)) ||
      !mlirShapedTypeIsDynamicDim(type_of(memref), dim))
    return NO_VALUE;
  int earlier = 0;
  for (int d = 0; d < dim; d++) earlier += mlirShapedTypeIsDynamicDim(type_of(memref), d);
  return op_operand(defining_op(memref), earlier);
}

lockstep_status_t tune_module(MlirOperation module, lockstep_error_t *error) {
  ref_forward_widenings(module);
  threaded_list_t threaded = {0};
  TRY(ref_choose_threaded_loops(module, &threaded, error));
  op_list_t ops = ir_collect_ops(module, "linalg.generic");
  /* Code that is generated inside a threaded loop needs a stack frame of its own. */
  if (ops.count > FEW_OPS || threaded.count)
    op_set_attr(module, MANY_OPS_ATTR, mlirUnitAttrGet(mlirOperationGetContext(module)));
  run_t run = {0};
  LIST_EACH (op, ops)
    if (!ir_enclosing_op(*op, "gpu.module linalg.generic").ptr) add_to_run(&run, *op);
  emit_run(&run);
  LIST_FREE(&run);
  LIST_FREE(&ops);
  ref_thread_loops(&threaded);
  rewrite_values(module, "memref.dim", size_from_allocation);
  ir_erase_dead_ops(module);
  return LOCKSTEP_OK;
}
