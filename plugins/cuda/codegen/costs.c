/* What a plan says of a generated kernel: its loops, and the least that it has to move and compute.
 * The host announces them before the launch, since they may depend on dynamic sizes. */
#include "codegen/codegen.h"

static void announce(builder_t *b, int position, MlirValue value) {
  build_call(b, EXTENT_FUNCTION, VALUES(ix(b, position), value), NO_TYPES);
}

void costs_announce_extents(builder_t *b, const MlirValue *extents, int count) {
  for (int i = 0; i < count; i++) announce(b, i, extents[i]);
}

void costs_announce(builder_t *b, costs_t costs) {
  announce(b, BYTES_POSITION, costs.bytes);
  announce(b, FLOPS_POSITION, costs.flops);
}

/* Windows overlap, but each element counts once. */
MlirValue access_bytes(builder_t *b, const nest_t *nest, const access_t *access) {
  loop_set_t loops = 0;
  for (int loop = 0; loop < nest->rank; loop++)
    if (access_moves(access, loop)) loops |= loop_bit(loop);
  MlirValue elements = ix_min(b, nest_size(b, nest, loops), build_dim(b, access->flat, 0));
  return ix_times(b, elements, type_bytes(access_type(b, access)));
}

/* A function such as exp counts as one, and a conversion or a selection as none. */
static int count_flops(MlirOperation generic) {
  int flops = 0;
  op_list_t ops = ir_collect_ops(generic, NULL);
  LIST_EACH (op, ops) {
    bool computes = op_in_dialects(*op, "math") ||
                    op_is_any(*op, "arith.addf arith.subf arith.mulf arith.divf arith.remf "
                                   "arith.maximumf arith.minimumf arith.maxnumf arith.minnumf");
    flops += computes + op_is(*op, "math.fma");
  }
  LIST_FREE(&ops);
  return flops;
}

costs_t nest_costs(builder_t *b, const nest_t *nest) {
  costs_t costs = {ix(b, 0), ix(b, 0)};
  LIST_EACH (access, nest->accesses)
    if (access->memref.ptr && nest_reads(nest, access))
      costs.bytes = ix_add(b, costs.bytes, access_bytes(b, nest, access));
  LIST_EACH (member, nest->members) {
    LIST_EACH (output, member->outputs)
      if (output->stored)
        costs.bytes =
            ix_add(b, costs.bytes, access_bytes(b, nest, &nest->accesses.items[output->access]));
    loop_set_t loops = parallel_loops(nest);
    if (member->role != MEMBER_OUTER) loops |= reduction_loops(nest);
    costs.flops =
        ix_add(b, costs.flops, ix_times(b, nest_size(b, nest, loops), count_flops(member->op)));
  }
  return costs;
}
