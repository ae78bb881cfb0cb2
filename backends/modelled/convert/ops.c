/* The ops that are steps of the engine. docs/gpu-model.md lists them for users. */
#include "modelled/convert/convert.h"

typedef struct {
  const char *names;
  step_t step;
  struct {
    const char *attribute, *words; /* the choice is the position of the attribute's word */
    int fixed;
  } choice;
  const char *number, *flag; /* attributes */
  bool always_flagged;
  int last_group; /* if not 0, all operands from this one on are one group */
} form_t;

#define TENSOR "nvvm.cp.async.bulk.tensor."

static const form_t forms[] = {
    {"gpu.barrier", step_barrier, .choice.fixed = NO_REDUCTION},
    {"gpu.shuffle", step_gpu_shuffle, .choice = {"mode", "xor up down idx", 0}},
    {"nvvm.exit", .step = step_exit},

    {"nvvm.barrier nvvm.barrier0", step_barrier,
     .choice = {"reductionOp", "popc and or", NO_REDUCTION}},
    {"nvvm.barrier.arrive", step_barrier, .choice.fixed = NO_REDUCTION, .always_flagged = true},
    {"nvvm.cluster.arrive", .step = step_cluster_arrive},
    {"nvvm.cluster.arrive.relaxed", step_cluster_arrive, .always_flagged = true},
    {"nvvm.cluster.wait", .step = step_cluster_wait},
    {"nvvm.fence.mbarrier.init nvvm.fence.sc.cluster nvvm.fence.sync_restrict nvvm.memory.barrier "
     "llvm.fence",
     .step = step_fence},
    {"nvvm.fence.proxy nvvm.fence.proxy.sync_restrict", .step = step_proxy_fence},

    {"nvvm.bar.warp.sync", .step = step_sync_warp},
    {"nvvm.shfl.sync", step_shuffle, .choice = {"kind", "bfly up down idx", 0}},
    {"nvvm.vote.sync", step_vote, .choice = {"kind", "any all ballot uni", 0}},
    {"nvvm.match.sync", step_match, .choice = {"kind", "any all", 0}},
    {"nvvm.redux.sync", step_redux, .choice = {"kind", "add min max and or xor umin umax", 0}},
    {"nvvm.elect.sync", .step = step_elect},
    {"nvvm.setmaxregister", step_set_registers, .number = "regCount"},

    {"nvvm.mbarrier.init", .step = step_mbarrier_init},
    {"nvvm.mbarrier.inval", .step = step_mbarrier_invalidate},
    {"nvvm.mbarrier.arrive nvvm.mbarrier.arrive.nocomplete", step_mbarrier_arrive,
     .flag = "relaxed"},
    {"nvvm.mbarrier.arrive.expect_tx", step_mbarrier_arrive, .choice.fixed = ARRIVE_EXPECTING,
     .flag = "relaxed"},
    {"nvvm.mbarrier.arrive_drop nvvm.mbarrier.arrive_drop.nocomplete", step_mbarrier_arrive,
     .choice.fixed = ARRIVE_DROPPING, .flag = "relaxed"},
    {"nvvm.mbarrier.arrive_drop.expect_tx", step_mbarrier_arrive,
     .choice.fixed = ARRIVE_EXPECTING | ARRIVE_DROPPING, .flag = "relaxed"},
    {"nvvm.mbarrier.expect_tx", .step = step_mbarrier_expect},
    {"nvvm.mbarrier.complete_tx", .step = step_mbarrier_complete},
    {"nvvm.mbarrier.try_wait.parity", .step = step_mbarrier_wait},
    {"nvvm.mbarrier.test.wait nvvm.mbarrier.try_wait", .step = step_mbarrier_test},

    {"nvvm.cp.async.shared.global", step_copy, .number = "size"},
    {"nvvm.cp.async.commit.group", .step = step_copy_commit},
    {"nvvm.cp.async.wait.group", step_copy_wait, .number = "n"},
    {"nvvm.cp.async.mbarrier.arrive", step_copy_arrive, .flag = "noinc"},
    {"nvvm.cp.async.bulk.shared.cluster.global", .step = step_bulk_load},
    {"nvvm.cp.async.bulk.shared.cluster.shared.cta", step_bulk_load, .always_flagged = true},
    {"nvvm.cp.async.bulk.global.shared.cta", .step = step_bulk_store},
    {"nvvm.cp.async.bulk.commit.group", .step = step_bulk_commit},
    {"nvvm.cp.async.bulk.wait_group", step_bulk_wait, .number = "group", .flag = "read"},
    {TENSOR "shared.cluster.global", .step = step_tensor_load},
    {TENSOR "global.shared.cta", .step = step_tensor_store},
    {TENSOR "reduce", step_tensor_reduce, .choice = {"redKind", "add min max and or xor", 0}},

    {"nvvm.ldmatrix", step_load_matrix, .choice = {"layout", "row col", 0}, .number = "num"},
    {"nvvm.stmatrix", step_store_matrix, .choice = {"layout", "row col", 0}, .last_group = 1},
    {"nvvm.mma.sync", .step = step_mma},
    {"nvvm.wgmma.fence.aligned", .step = step_wgmma_fence},
    {"nvvm.wgmma.mma_async", .step = step_wgmma},
    {"nvvm.wgmma.commit.group.sync.aligned", .step = step_wgmma_commit},
    {"nvvm.wgmma.wait.group.sync.aligned", step_wgmma_wait, .number = "group"},
};

/* These change only how fast a kernel runs, or order what the model does not cache. */
static const char hints[] =
    "nvvm.prefetch nvvm.cp.async.bulk.prefetch " TENSOR "prefetch nvvm.nanosleep nvvm.pmevent "
    "nvvm.griddepcontrol nvvm.fence.proxy.acquire nvvm.fence.proxy.release";

lockstep_status_t modelled_refuse_op(MlirOperation op, lockstep_error_t *error) {
  if (op_is_any(op, "nvvm.inline_ptx llvm.inline_asm"))
    return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, op,
                   "inline PTX ('%s') has no meaning in MLIR; use --backend sim or cuda, and "
                   "--against a spec to check it",
                   op_name(op));
  return FAIL_AT(error, LOCKSTEP_UNSUPPORTED, op, "the GPU model lacks '%s', or this form of it",
                 op_name(op));
}

static int position_of(const char *word, const char *words) {
  size_t length = strlen(word);
  for (int position = 0; *words; position++, words += strspn(words, " ")) {
    if (strcspn(words, " ") == length && starts_with(words, word)) return position;
    words += strcspn(words, " ");
  }
  return -1;
}

static bool has_other(MlirOperation op, const char *attribute, const char *word) {
  return op_has_attr(op, attribute) && !same_string(op_enum_attr(op, attribute), word);
}

static bool read_attributes(MlirOperation op, const form_t *form, step_site_t *site) {
  site->choice = form->choice.fixed;
  if (form->choice.attribute && op_has_attr(op, form->choice.attribute)) {
    site->choice = position_of(op_enum_attr(op, form->choice.attribute), form->choice.words);
    if (site->choice < 0) return false;
  }
  site->number = form->number ? op_int_attr(op, form->number, 0) : 0;
  site->flag = form->always_flagged ||
               (form->flag && op_has_attr(op, form->flag) && op_int_attr(op, form->flag, 1));
  if (starts_with(op_name(op), TENSOR) &&
      (has_other(op, "mode", "tile") || op_has_attr(op, "group")))
    return false;
  if (has_other(op, "eltType", "b16")) return false;
  return (form->step != step_mma && form->step != step_wgmma) ||
         modelled_read_product(op, &site->product);
}

static void find_groups(MlirOperation op, const form_t *form, step_site_t *site) {
  MlirAttribute sizes = op_attr(op, "operandSegmentSizes");
  int skipped = op_is(op, "nvvm.barrier.arrive") && operand_count(op) == 1; /* its id is optional */
  for (int i = 0; sizes.ptr && i < mlirDenseArrayGetNumElements(sizes); i++)
    site->groups[i] = op_segment(op, i);
  for (int i = 0; !sizes.ptr && i < operand_count(op); i++) {
    if (form->last_group && i > form->last_group)
      site->groups[form->last_group].count++;
    else
      site->groups[i + skipped] = (segment_t){i, 1};
  }
}

/* What the model has to know of a step. */
static void describe_step(MlirOperation op, step_site_t *site) {
  model_site_t *described = &site->described;
  step_t step = site->step;
  if (step == step_fence) described->order = is_atomic(op) ? order_of(op) : MODEL_ACQUIRE_RELEASE;
  if (step == step_cluster_arrive || step == step_mbarrier_arrive)
    described->order = site->flag ? MODEL_RELAXED : MODEL_RELEASE;
  if (step == step_load_matrix || step == step_store_matrix) {
    described->role = step == step_load_matrix ? MODEL_READS : MODEL_WRITES;
    described->bytes = described->alignment = 16; /* a row of a tile */
  }
  /* An op that takes a mask may meet its like at another place. */
  const step_t masked[] = {step_sync_warp, step_shuffle, step_vote, step_match, step_redux};
  for (int i = 0; i < (int)COUNT_OF(masked); i++)
    if (step == masked[i]) described->meeting = 1 + i + (int)COUNT_OF(masked) * site->choice;
  /* The gpu dialect asks for all threads, where PTX lets off those that have exited. A shuffle
   * from such a lane has no value, though. */
  described->is_barrier = step == step_barrier;
  if (op_in_dialects(op, "nvvm") && step != step_shuffle)
    described->needs_everyone = !described->meeting && !described->is_barrier && step != step_elect;
  if (op_in_dialects(op, "nvvm") && described->is_barrier) described->meeting = -1 - site->flag;
}

static bool convert_step(builder_t *b, converter_t *c, MlirOperation op, const form_t *form) {
  step_site_t site = modelled_site_of(op, form->step);
  if (!read_attributes(op, form, &site)) return false;
  describe_step(op, &site);
  find_groups(op, form, &site);
  value_list_t operands = op_operands(op);
  MlirType types[2];
  MlirValue results[2];
  size_t count = (size_t)result_count(op);
  for (size_t i = 0; i < count; i++) types[i] = type_of(op_result(op, (int)i));
  modelled_build_step(b, c, site, VALUES_OF(operands), (types_t){types, count}, results);
  LIST_FREE(&operands);
  ir_replace_op(op, (values_t){results, count});
  return true;
}

/* As C promotes them. */
static void convert_print(builder_t *b, converter_t *c, MlirOperation op) {
  step_site_t site = modelled_site_of(op, step_print);
  site.text = op_string_attr(op, "format");
  value_list_t operands = op_operands(op);
  LIST_EACH (operand, operands)
    if (mlirTypeIsAFloat(type_of(*operand)))
      *operand = build_cast(b, "arith.extf", *operand, mlirF64TypeGet(b->context));
  modelled_build_notice(b, c, site, VALUES_OF(operands));
  LIST_FREE(&operands);
  mlirOperationDestroy(op);
}

/* As upstream's lowering finds it: the name in the innermost location of a call stack. */
static const char *function_named_by(MlirLocation location) {
  while (mlirLocationIsACallSite(location)) location = mlirLocationCallSiteGetCallee(location);
  if (!mlirLocationIsAName(location)) return "(unknown)";
  return mlirIdentifierStr(mlirLocationNameGetName(location)).data;
}

static void convert_assertion(converter_t *c, MlirOperation op) {
  builder_t b = builder_before(op);
  step_site_t site = modelled_site_of(op, step_print_assertion);
  site.text = op_string_attr(op, "msg");
  site.function = function_named_by(b.location);
  branch_t failed = ir_begin_if(&b, build_not(&b, op_operand(op, 0)));
  modelled_build_notice(&b, c, site, NO_VALUES);
  site.step = step_fail_assertion;
  modelled_build_notice(&b, c, site, NO_VALUES);
  ir_end_if(&b, &failed, NULL, 0);
  mlirOperationDestroy(op);
}

static bool is_shared_symbol(MlirOperation op) {
  return op_is(op, "llvm.mlir.addressof") &&
         string_ends_with(type_string(type_of(op_result(op, 0))), "<3>");
}

static bool convert_op(converter_t *c, MlirOperation op) {
  if (op_is(op, "cf.assert")) {
    convert_assertion(c, op);
    return true;
  }
  if (!op_in_dialects(op, "gpu nvgpu nvvm llvm") || op_is_any(op, "gpu.func gpu.return"))
    return true;
  if (op_is_any(op, hints) ||
      (op_is(op, "nvvm.fence.proxy") &&
       !string_is_one_of(op_enum_attr(op, "kind"), "async async.shared async.global"))) {
    mlirOperationDestroy(op);
    return true;
  }
  builder_t b = builder_before(op);
  if (op_is(op, "gpu.printf")) {
    convert_print(&b, c, op);
    return true;
  }
  for (size_t i = 0;
       (!op_in_dialects(op, "llvm") || op_is(op, "llvm.fence")) && i < COUNT_OF(forms); i++)
    if (op_is_any(op, forms[i].names)) return convert_step(&b, c, op, &forms[i]);
  MlirValue value = modelled_compute_in_place(&b, c, op);
  if (!value.ptr)
    return op_in_dialects(op, "llvm") && !op_is(op, "llvm.inline_asm") && !is_shared_symbol(op) &&
           !starts_with(op_string_attr(op, "intrin"), "llvm.nvvm.");
  ir_replace_op(op, VALUES(value));
  return true;
}

lockstep_status_t modelled_convert_ops(converter_t *c, MlirOperation kernels,
                                       lockstep_error_t *error) {
  lockstep_status_t status = LOCKSTEP_OK;
  op_list_t ops = ir_collect_ops(kernels, NULL);
  LIST_EACH (op, ops)
    if (status == LOCKSTEP_OK && !convert_op(c, *op)) status = modelled_refuse_op(*op, error);
  LIST_FREE(&ops);
  return status;
}
