/* Shared memory, rings of mbarriers, and wgmma, as ops. */
#include "codegen/hopper/hopper.h"

#include <mlir-c/Dialect/LLVM.h>

static void build_bare(builder_t *b, const char *name) {
  build_op(b, name, NO_VALUES, NO_TYPES, NO_ATTRS);
}

static MlirValue ix_and(builder_t *b, MlirValue x, int64_t mask) {
  return build_binary(b, "arith.andi", x, ix(b, mask));
}

/* ---- Shared memory ---- */

shared_t shared_open(builder_t *b) {
  static const char *const dialects[] = {"llvm", "nvgpu", "nvvm"};
  for (size_t i = 0; i < COUNT_OF(dialects); i++)
    mlirContextGetOrLoadDialect(b->context, string_ref(dialects[i]));
  shared_t shared = {.bytes = build_value(b, "gpu.dynamic_shared_memory", NO_VALUES,
                                          ir_parse_type(b, "memref<?xi8, " WORKGROUP_SPACE ">"),
                                          NO_ATTRS)};
  MlirValue start = build_base_address(b, shared.bytes);
  shared.padding = ix_and(b, ix_sub(b, ix(b, 0), start), SHARED_PADDING - 1);
  shared.address = ix_add(b, start, shared.padding);
  return shared;
}

MlirValue shared_view(builder_t *b, const shared_t *shared, MlirValue offset, MlirType type) {
  return build_value(b, "memref.view", VALUES(shared->bytes, ix_add(b, shared->padding, offset)),
                     type, NO_ATTRS);
}

MlirValue shared_array(builder_t *b, const shared_t *shared, MlirValue offset, MlirType element,
                       int64_t count) {
  return shared_view(
      b, shared, offset,
      mlirMemRefTypeContiguousGet(element, 1, &count, ir_parse_attr(b, WORKGROUP_SPACE)));
}

MlirValue panel_offset(builder_t *b, MlirValue row, MlirValue chunk) {
  return ix_add(b, ix_times(b, row, ROW_BYTES),
                ix_times(b, build_binary(b, "arith.xori", chunk, ix_and(b, row, 7)), VECTOR_BYTES));
}

/* ---- Rings ---- */

ring_t ring_create(builder_t *b, int stages, MlirValue is_first_thread, int fillers, int users) {
  MlirType type = ir_parse_type(
      b, "!nvgpu.mbarrier.group<memorySpace = " WORKGROUP_SPACE ", num_barriers = %d>", stages);
  ring_t ring = {.stages = stages};
  ring.full = build_value(b, "nvgpu.mbarrier.create", NO_VALUES, type, NO_ATTRS);
  ring.empty = build_value(b, "nvgpu.mbarrier.create", NO_VALUES, type, NO_ATTRS);
  branch_t first = ir_begin_if(b, is_first_thread);
  loop_t slot = begin_range(b, ix(b, 0), ix(b, stages), 1);
  build_op(b, "nvgpu.mbarrier.init", VALUES(ring.full, ix(b, fillers), slot.index), NO_TYPES,
           NO_ATTRS);
  build_op(b, "nvgpu.mbarrier.init", VALUES(ring.empty, ix(b, users), slot.index), NO_TYPES,
           NO_ATTRS);
  ir_end_for(b, &slot, NULL);
  build_bare(b, "nvvm.fence.mbarrier.init");
  ir_end_if(b, &first, NULL, 0);
  return ring;
}

void build_cluster_barrier(builder_t *b) {
  build_bare(b, "nvvm.cluster.arrive");
  build_bare(b, "nvvm.cluster.wait");
}

void ring_publish(builder_t *b, bool to_cluster) {
  if (to_cluster)
    build_cluster_barrier(b);
  else
    build_barrier(b);
}

static MlirValue await_phase(builder_t *b, const ring_t *ring, MlirValue group, MlirValue turn,
                             int64_t laps_back) {
  enum { TICKS = 10000000 }; /* between tries */
  MlirValue stages = ix(b, ring->stages), slot = ix_rem(b, turn, stages);
  MlirValue parity =
      build_resize(b, ix_plus(b, ix_div(b, turn, stages), laps_back), int_type(b, 1));
  build_op(b, "nvgpu.mbarrier.try_wait.parity", VALUES(group, parity, ix(b, TICKS), slot), NO_TYPES,
           NO_ATTRS);
  return slot;
}

MlirValue ring_await_empty(builder_t *b, const ring_t *ring, MlirValue turn) {
  return await_phase(b, ring, ring->empty, turn, 1);
}
MlirValue ring_await_full(builder_t *b, const ring_t *ring, MlirValue turn) {
  return await_phase(b, ring, ring->full, turn, 0);
}

void ring_expect_bytes(builder_t *b, const ring_t *ring, MlirValue slot, int64_t bytes) {
  build_op(b, "nvgpu.mbarrier.arrive.expect_tx", VALUES(ring->full, ix(b, bytes), slot), NO_TYPES,
           NO_ATTRS);
}

static void arrive(builder_t *b, MlirValue group, MlirValue slot) {
  build_value(b, "nvgpu.mbarrier.arrive", VALUES(group, slot),
              ir_parse_type(b, "!nvgpu.mbarrier.token"), NO_ATTRS);
}

void ring_arrive_full(builder_t *b, const ring_t *ring, MlirValue slot) {
  arrive(b, ring->full, slot);
}

void ring_arrive_empty(builder_t *b, const ring_t *ring, MlirValue turn, MlirValue peer) {
  MlirValue slot = ix_rem(b, turn, ix(b, ring->stages));
  if (!peer.ptr) {
    arrive(b, ring->empty, slot);
    return;
  }
  MlirValue address =
      build_value(b, "nvgpu.mbarrier.get", VALUES(ring->empty, slot), int_type(b, 32), NO_ATTRS);
  MlirValue local = build_cast(b, "llvm.inttoptr", address, ir_parse_type(b, "!llvm.ptr<3>"));
  MlirValue remote =
      build_value(b, "nvvm.mapa", VALUES(local, build_resize(b, peer, int_type(b, 32))),
                  ir_parse_type(b, "!llvm.ptr<7>"), NO_ATTRS);
  build_op(b, "nvvm.mbarrier.arrive", VALUES(remote), NO_TYPES, NO_ATTRS);
}

void build_proxy_fence(builder_t *b) {
  build_op(b, "nvvm.fence.proxy", NO_VALUES, NO_TYPES,
           ATTRS({"kind", ir_parse_attr(b, "#nvvm.proxy_kind<async.shared>")},
                 {"space", ir_parse_attr(b, "#nvvm.shared_space<cta>")}));
}

void build_register_claim(builder_t *b, bool is_consumer) {
  enum { PRODUCER = 40, CONSUMER = 232 }; /* 40 + 2 * 232 = 3 * 168 */
  build_op(b, "nvvm.setmaxregister", NO_VALUES, NO_TYPES,
           ATTRS({"regCount", int_attr(b, 32, is_consumer ? CONSUMER : PRODUCER)},
                 {"action",
                  ir_parse_attr(b, "#nvvm<action %s>", is_consumer ? "increase" : "decrease")}));
}

void build_warp_sync(builder_t *b) {
  build_op(b, "nvvm.bar.warp.sync", VALUES(build_i32(b, -1)), NO_TYPES, NO_ATTRS);
}

/* ---- wgmma. Register 4j + 2h + e is row 16 * warp + lane / 4 + 8h, column 8j + 2 * (lane % 4) +
 * e. ---- */

static attr_t field(const builder_t *b, int64_t position) {
  return (attr_t){"position", mlirDenseI64ArrayGet(b->context, 1, &position)};
}

MlirValue hopper_accumulator_zero(builder_t *b, MlirType element, int columns) {
  type_list_t fields = {0};
  for (int i = 0; i < columns / 2; i++) LIST_PUSH(&fields, element);
  MlirType type = mlirLLVMStructTypeLiteralGet(b->context, columns / 2, fields.items, false);
  LIST_FREE(&fields);
  return build_value(b, "llvm.mlir.zero", NO_VALUES, type, NO_ATTRS);
}

value_list_t hopper_accumulator_values(builder_t *b, MlirValue accumulator) {
  MlirType type = type_of(accumulator);
  value_list_t values = {0};
  for (intptr_t i = 0; i < mlirLLVMStructTypeGetNumElementTypes(type); i++)
    LIST_PUSH(&values, build_value(b, "llvm.extractvalue", VALUES(accumulator),
                                   mlirLLVMStructTypeGetElementType(type, i), ATTRS(field(b, i))));
  return values;
}

MlirValue hopper_accumulator_of(builder_t *b, values_t values) {
  MlirValue accumulator =
      hopper_accumulator_zero(b, type_of(values.items[0]), 2 * (int)values.count);
  for (size_t i = 0; i < values.count; i++)
    accumulator = build_value(b, "llvm.insertvalue", VALUES(accumulator, values.items[i]),
                              type_of(accumulator), ATTRS(field(b, (int64_t)i)));
  return accumulator;
}

enum { UNIT = 16 }; /* of a descriptor's addresses, in bytes */

/* The start address is in bits 0 to 13, the leading stride from 16, the stride between groups of
 * eight rows from 32, and the swizzle from 62. */
static MlirValue build_descriptor(builder_t *b, const tile_format_t *format, MlirValue address,
                                  int64_t panel_stride) {
  enum { SWIZZLE_128 = 1, EIGHT_ROWS = 8 * ROW_BYTES, ADDRESS_BITS = 18 };
  int64_t form = (int64_t)SWIZZLE_128 << 62 | (int64_t)(EIGHT_ROWS / UNIT) << 32 |
                 (format->along_terms ? 1 : panel_stride / UNIT) << 16;
  MlirValue start = ix_div(b, ix_and(b, address, (1 << ADDRESS_BITS) - 1), ix(b, UNIT));
  return build_resize(b, ix_plus(b, start, form), int_type(b, 64));
}

static MlirValue advance_descriptor(builder_t *b, const tile_format_t *format, MlirValue first,
                                    int64_t steps) {
  int64_t terms = STEP_BYTES / type_bytes(format->type);
  int64_t bytes = format->along_terms ? STEP_BYTES : terms * ROW_BYTES;
  return build_with_int(b, "arith.addi", first, steps * bytes / UNIT);
}

MlirValue wgmma_from_panels(builder_t *b, MlirValue accumulator, const tile_format_t *formats,
                            const MlirValue *addresses, int64_t panel_stride, bool overwrites) {
  MlirType type = type_of(accumulator);
  int terms = STEP_BYTES / (int)type_bytes(formats[ROWS].type),
      columns = 2 * (int)mlirLLVMStructTypeGetNumElementTypes(type);
  MlirAttribute one = ir_parse_attr(b, "#nvvm.wgmma_scale_in<one>");
  MlirValue first[2], at[2];
  for (int side = 0; side < 2; side++)
    first[side] = build_descriptor(b, &formats[side], addresses[side], panel_stride);
  for (int64_t step = 0; step < ROW_BYTES / STEP_BYTES; step++) {
    for (int side = 0; side < 2; side++)
      at[side] = advance_descriptor(b, &formats[side], first[side], step);
    accumulator = build_value(
        b, "nvvm.wgmma.mma_async", VALUES(accumulator, at[ROWS], at[COLUMNS]), type,
        ATTRS({"shape", ir_parse_attr(b, "#nvvm.shape<m = 64, n = %d, k = %d>", columns, terms)},
              {"typeA", ir_parse_attr(b, "#nvvm.wgmma_type<%s>", formats[ROWS].ptx_type)},
              {"typeB", ir_parse_attr(b, "#nvvm.wgmma_type<%s>", formats[COLUMNS].ptx_type)},
              {"typeD", ir_parse_attr(b, "#nvvm.wgmma_type<%s>",
                                      mlirTypeIsAFloat(formats[ROWS].type) ? "f32" : "s32")},
              {"scaleD",
               ir_parse_attr(b, "#nvvm.wgmma_scale_out<%s>", overwrites && !step ? "zero" : "one")},
              {"scaleA", one}, {"scaleB", one},
              {"layoutA",
               ir_parse_attr(b, "#nvvm.mma_layout<%s>", formats[ROWS].along_terms ? "row" : "col")},
              {"layoutB", ir_parse_attr(b, "#nvvm.mma_layout<%s>",
                                        formats[COLUMNS].along_terms ? "col" : "row")}));
  }
  return accumulator;
}

/* Inline PTX that reads and writes the accumulator, as $0 and up, and reads `more` after it. */
static MlirValue build_in_place(builder_t *b, const char *ptx, MlirValue accumulator, values_t more,
                                const char *their_constraints) {
  value_list_t operands = hopper_accumulator_values(b, accumulator);
  text_t constraints = {0};
  const char *result_kind = mlirTypeIsAFloat(type_of(operands.items[0])) ? "=f," : "=r,";
  for (size_t i = 0; i < operands.count; i++) text_printf(&constraints, "%s", result_kind);
  for (size_t i = 0; i < operands.count; i++) text_printf(&constraints, "%zu,", i);
  text_printf(&constraints, "%s~{memory}", their_constraints);
  ir_push_values(&operands, more);
  MlirValue result = build_value(b, "llvm.inline_asm", VALUES_OF(operands), type_of(accumulator),
                                 ATTRS({"asm_string", string_attr(b, ptx)},
                                       {"constraints", string_attr(b, constraints.data)},
                                       {"has_side_effects", unit_attr(b)}));
  text_free(&constraints);
  LIST_FREE(&operands);
  return result;
}

/* The nvvm dialect's wgmma takes only descriptors. */
MlirValue wgmma_from_registers(builder_t *b, MlirValue accumulator, const MlirValue *registers,
                               const tile_format_t *format, MlirValue address) {
  int count = (int)mlirLLVMStructTypeGetNumElementTypes(type_of(accumulator));
  text_t ptx = {0};
  text_printf(&ptx, "{ .reg .pred adds; setp.eq.b32 adds, 0, 0;\n");
  text_printf(&ptx, "wgmma.mma_async.sync.aligned.m64n%dk16.f32.%s.%s {", 2 * count,
              format->ptx_type, format->ptx_type);
  for (int i = 0; i < count; i++) text_printf(&ptx, "%s$%d", i ? ", " : "", i);
  int next = 2 * count; /* after the results, and the operands that are tied to them */
  text_printf(&ptx, "}, {$%d, $%d, $%d, $%d}, $%d, adds, 1, 1, %d; }", next, next + 1, next + 2,
              next + 3, next + 4, !format->along_terms);
  MlirValue first = build_descriptor(b, format, address, PANEL_BYTES);
  for (int64_t step = 0; step < ROW_BYTES / STEP_BYTES; step++) {
    const MlirValue *left = registers + 4 * step;
    MlirValue right = advance_descriptor(b, format, first, step);
    accumulator = build_in_place(b, ptx.data, accumulator,
                                 VALUES(left[0], left[1], left[2], left[3], right), "r,r,r,r,l,");
  }
  text_free(&ptx);
  return accumulator;
}

MlirValue hopper_accumulator_pin(builder_t *b, MlirValue accumulator) {
  return build_in_place(b, "", accumulator, NO_VALUES, "");
}

MlirValue wgmma_await_accumulator(builder_t *b, MlirValue accumulator, int pending) {
  wgmma_await(b, pending);
  return hopper_accumulator_pin(b, accumulator);
}

void build_hold(builder_t *b, value_list_t *values) {
  MlirValue held = hopper_accumulator_pin(b, hopper_accumulator_of(b, VALUES_OF(*values)));
  LIST_FREE(values);
  *values = hopper_accumulator_values(b, held);
}

void wgmma_begin(builder_t *b) { build_bare(b, "nvvm.wgmma.fence.aligned"); }
void wgmma_commit(builder_t *b) { build_bare(b, "nvvm.wgmma.commit.group.sync.aligned"); }
void wgmma_await(builder_t *b, int pending) {
  build_op(b, "nvvm.wgmma.wait.group.sync.aligned", NO_VALUES, NO_TYPES,
           ATTRS({"group", int_attr(b, 64, pending)}));
}
