/* memref.dma_start, which nothing upstream lowers, as a loop. It is over before its wait. */
#include "lower/guards.h"

/* One end of a transfer, which runs through the memref's elements in C order. */
typedef struct {
  MlirValue memref, start;
  value_list_t sizes;
} end_t;

static end_t read_end(builder_t *b, MlirOperation dma, int *next) {
  end_t end = {.memref = op_operand(dma, (*next)++), .start = ix(b, 0)};
  end.sizes = build_sizes(b, end.memref);
  LIST_EACH (size, end.sizes)
    end.start = ix_add(b, ix_mul(b, end.start, *size), op_operand(dma, (*next)++));
  return end;
}

/* The first index takes what is left, so that an overrun is out of bounds. */
static value_list_t build_indices(builder_t *b, const end_t *end, MlirValue distance) {
  value_list_t indices = {0};
  ir_push_values(&indices, VALUES_OF(end->sizes));
  MlirValue rest = ix_add(b, end->start, distance);
  for (size_t d = indices.count; d-- > 1;) {
    indices.items[d] = ix_rem(b, rest, end->sizes.items[d]);
    rest = ix_div(b, rest, end->sizes.items[d]);
  }
  if (indices.count) indices.items[0] = rest;
  return indices;
}

static int64_t space_number(MlirValue memref) {
  MlirAttribute space = mlirMemRefTypeGetMemorySpace(type_of(memref));
  if (!space.ptr) return 0;
  return mlirAttributeIsAInteger(space) ? mlirIntegerAttrGetValueInt(space) : 1;
}

static void copy_in_a_loop(builder_t *b, MlirOperation dma) {
  int next = 0;
  end_t source = read_end(b, dma, &next);
  end_t target = read_end(b, dma, &next);
  MlirValue count = op_operand(dma, next++);
  next += 1 + rank_of(type_of(op_operand(dma, next))); /* the tag */
  loop_t loop = begin_range(b, ix(b, 0), count, 1);
  MlirValue strided = loop.index;
  if (next < operand_count(dma)) {
    MlirValue stride = op_operand(dma, next);
    MlirValue run = op_operand(dma, next + 1);
    strided = ix_add(b, ix_mul(b, ix_div(b, loop.index, run), stride), ix_rem(b, loop.index, run));
  }
  /* The stride is that of the slower memory, which has the lower number. */
  bool source_is_slower = space_number(source.memref) <= space_number(target.memref);
  value_list_t from = build_indices(b, &source, source_is_slower ? strided : loop.index);
  value_list_t to = build_indices(b, &target, source_is_slower ? loop.index : strided);
  build_store(b, build_load(b, source.memref, VALUES_OF(from)), target.memref, VALUES_OF(to));
  ir_end_for(b, &loop, NULL);
  mlirOperationDestroy(dma);
  LIST_FREE(&from);
  LIST_FREE(&to);
  LIST_FREE(&source.sizes);
  LIST_FREE(&target.sizes);
}

static void erase(builder_t *b, MlirOperation op) {
  (void)b;
  mlirOperationDestroy(op);
}

void lower_dma(MlirOperation module) {
  lower_rewrite_ops(module, "memref.dma_start", copy_in_a_loop);
  lower_rewrite_ops(module, "memref.dma_wait", erase);
}
