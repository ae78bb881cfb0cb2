/* Puts checks before a kernel's loads and stores. Bounds and alignment are always checked, in line.
 * When the model looks for faults, it also watches the access, and skips one that is out of bounds.
 */
#include "ir/operand_groups.h"
#include "modelled/convert/convert.h"

#include <mlir-c/Dialect/LLVM.h>

/* A box of elements that an op touches if `active` holds. */
typedef struct {
  MlirValue memref, active;
  MlirValue stored; /* the value of a plain store of one run, or null */
  MlirValue index[LOCKSTEP_MAX_RANK], reach[LOCKSTEP_MAX_RANK]; /* a null reach is 1 */
} box_t;

static box_t box_at(builder_t *b, MlirOperation op, int memref) {
  box_t box = {.memref = op_operand(op, memref), .active = build_bool(b, true)};
  for (int d = 0; d < rank_of(type_of(box.memref)); d++)
    box.index[d] = op_operand(op, memref + 1 + d);
  return box;
}

/* ---- Bounds ---- */

static MlirValue part_of(builder_t *b, MlirOperation subview, subview_list_t list, int dim) {
  mixed_t part = ir_subview_part(subview, list, dim);
  return part.value.ptr ? part.value : ix(b, part.constant);
}

static box_t in_source_of(builder_t *b, const box_t *box, MlirOperation subview) {
  box_t outer = {.memref = op_operand(subview, 0), .active = box->active};
  MlirType type = type_of(box->memref);
  int rank = rank_of(type_of(outer.memref));
  for (int d = 0, kept = 0; d < rank; d++) {
    mixed_t size = ir_subview_part(subview, SUBVIEW_SIZES, d);
    outer.index[d] = part_of(b, subview, SUBVIEW_OFFSETS, d);
    /* A rank-reducing subview drops dimensions of size 1. */
    bool has_more_to_drop = rank - d > rank_of(type) - kept;
    bool is_unit = !size.value.ptr && size.constant == 1;
    if (has_more_to_drop && is_unit &&
        (kept == rank_of(type) || mlirShapedTypeGetDimSize(type, kept) != 1))
      continue;
    MlirValue stride = part_of(b, subview, SUBVIEW_STRIDES, d);
    outer.index[d] = ix_add(b, outer.index[d], ix_mul(b, box->index[kept], stride));
    if (box->reach[kept].ptr)
      outer.reach[d] = ix_plus(b, ix_mul(b, ix_plus(b, box->reach[kept], -1), stride), 1);
    kept++;
  }
  return outer;
}

/* Returns whether the box is inside, also in what its memref is a slice of. */
static MlirValue check_bounds(builder_t *b, converter_t *c, step_site_t site, box_t box) {
  int rank = rank_of(type_of(box.memref));
  MlirValue inside = build_bool(b, true);
  MlirValue shown[2 * LOCKSTEP_MAX_RANK]; /* for the report: the index, and then the sizes */
  for (int d = 0; d < rank; d++) {
    MlirValue size = build_dim(b, box.memref, d);
    MlirValue starts = build_cmpi(b, "ult", box.index[d], size);
    shown[rank + d] = size;
    shown[d] = box.index[d];
    inside = build_and(b, inside, starts);
    if (!box.reach[d].ptr) continue;
    MlirValue last = ix_add(b, box.index[d], ix_plus(b, box.reach[d], -1));
    inside = build_and(b, inside, build_cmpi(b, "ult", last, size));
    shown[d] = build_select(b, starts, last, shown[d]);
  }
  site.step = step_out_of_bounds;
  site.text = type_string(type_of(box.memref));
  site.groups[0] = (segment_t){0, rank};
  site.groups[1] = (segment_t){rank, rank};
  MlirValue fails = build_and(b, box.active, build_not(b, inside));
  if (!ir_is_constant(fails, 0)) {

    branch_t branch = ir_begin_if(b, fails);
    modelled_build_step(b, c, site, (values_t){shown, 2 * (size_t)rank}, NO_TYPES, NULL);
    ir_end_if(b, &branch, NULL, 0);
  }
  while (op_is(defining_op(box.memref), "memref.cast") &&
         mlirTypeIsAMemRef(type_of(op_operand(defining_op(box.memref), 0))))
    box.memref = op_operand(defining_op(box.memref), 0);
  if (!op_is(defining_op(box.memref), "memref.subview")) return inside;
  box.active = build_and(b, box.active, inside);
  return build_and(b, inside,
                   check_bounds(b, c, site, in_source_of(b, &box, defining_op(box.memref))));
}

static void check_run(converter_t *c, MlirOperation op, int memref, model_role_t role,
                      MlirValue rows, MlirValue columns) {
  builder_t b = builder_before(op);
  box_t box = box_at(&b, op, memref);
  int rank = rank_of(type_of(box.memref));
  if (rank > 1) box.reach[rank - 2] = rows;
  if (rank > 0) box.reach[rank - 1] = columns;
  if (columns.ptr) box.active = build_not(&b, ix_equals(&b, columns, 0));
  step_site_t site = modelled_site_of(op, NULL);
  site.described.role = role;
  check_bounds(&b, c, site, box);
}

/* With another leading dimension than the memref's own, only the engine can tell. */
static void check_subgroup_matrix(converter_t *c, MlirOperation op) {
  builder_t b = builder_before(op);
  int memref = result_count(op) ? 0 : 1; /* a store has its value first */
  const char *shape =
      strchr(type_string(type_of(memref ? op_operand(op, 0) : op_result(op, 0))), '<') + 1;
  int64_t sizes[] = {strtol(shape, NULL, 10), strtol(strchr(shape, 'x') + 1, NULL, 10)};
  bool transposed = op_has_attr(op, "transpose");
  layout_t layout = build_layout(&b, op_operand(op, memref));
  bool is_own =
      layout.strides.count > 1 && !mlirTypeIsAVector(element_type(type_of(op_operand(op, memref))));
  MlirValue matches = is_own ? ix_equals(&b, layout.strides.items[layout.strides.count - 2],
                                         op_int_attr(op, "leadDimension", 0))
                             : build_bool(&b, false);
  layout_free(&layout);
  check_run(c, op, memref, memref ? MODEL_WRITES : MODEL_READS,
            build_select(&b, matches, ix(&b, sizes[transposed]), ix(&b, 1)),
            build_select(&b, matches, ix(&b, sizes[!transposed]), ix(&b, 1)));
}

/* These lose their memrefs on the way to nvvm. */
void modelled_check_matrix_bounds(converter_t *c, MlirOperation kernels) {
  op_list_t ops =
      ir_collect_ops(kernels, "gpu.subgroup_mma_load_matrix gpu.subgroup_mma_store_matrix "
                              "nvgpu.device_async_copy nvgpu.ldmatrix");
  LIST_EACH (op, ops) {
    builder_t b = builder_before(*op);
    if (op_is(*op, "nvgpu.device_async_copy")) {
      MlirValue count = ix(&b, op_int_attr(*op, "dstElements", 0));
      check_run(c, *op, 0, MODEL_WRITES, NO_VALUE, count);
      check_run(c, *op, op_segment(*op, ASYNC_COPY_SOURCE).first, MODEL_READS, NO_VALUE,
                op_segment(*op, ASYNC_COPY_SOURCE_ELEMENTS).count
                    ? op_operand(*op, operand_count(*op) - 1)
                    : count);
    } else if (op_is(*op, "nvgpu.ldmatrix")) {
      /* The lanes past the last tile give addresses that nothing reads. */
      enum { TILE_ROWS = 8, ROW_BYTES = 16 };
      MlirValue lane = ix_rem(&b, modelled_read_id(&b, c, ID_RANK), ix(&b, WARP_SIZE));
      MlirValue row = ix(&b, ROW_BYTES / type_bytes(element_type(type_of(op_operand(*op, 0)))));
      check_run(c, *op, 0, MODEL_READS, NO_VALUE,
                build_select(&b,
                             ix_less(&b, lane, ix(&b, TILE_ROWS * op_int_attr(*op, "numTiles", 0))),
                             row, ix(&b, 0)));
    } else {
      check_subgroup_matrix(c, *op);
    }
  }
  LIST_FREE(&ops);
}

/* ---- Watching ---- */

/* Whether an access can be a fault although it is in bounds. Most reads of arguments cannot. */
static MlirValue needs_watching(builder_t *b, converter_t *c, MlirValue memref) {
  while (op_is_any(defining_op(memref), "memref.subview memref.cast memref.collapse_shape "
                                        "memref.expand_shape memref.assume_alignment"))
    memref = op_operand(defining_op(memref), 0);
  enum { WATCHED_BITS = 63 }; /* ID_WATCHED has one for each of the kernel's first arguments */
  if (!mlirValueIsABlockArgument(memref)) return build_bool(b, true);
  MlirOperation owner = mlirBlockGetParentOperation(ir_defining_block(memref));
  if (!op_is(owner, "gpu.func") || ir_defining_block(memref).ptr != op_body(owner).ptr)
    return build_bool(b, true);
  int64_t position = mlirBlockArgumentGetArgNumber(memref);
  if (position >= WATCHED_BITS || position >= ir_workgroup_arguments(owner).first)
    return build_bool(b, true);
  return build_cmpi(b, "ne",
                    build_binary(b, "arith.andi", modelled_read_id(b, c, ID_WATCHED),
                                 ix(b, INT64_C(1) << position)),
                    ix(b, 0));
}

/* The address of a copy of a value that does not fit a word. Null if the copy would have other
 * bytes than the store writes. */
static MlirValue build_spilled(builder_t *b, MlirValue value, int64_t bytes) {
  MlirType type = type_of(value), element = element_type(type);
  bool is_dense = mlirTypeIsAComplex(type) || ir_bit_width(element) == 8 * type_bytes(element);
  if (is_memref(type) || !is_dense || rank_of(type) > 1 ||
      element_count(type) * type_bytes(element) != bytes)
    return NO_VALUE;
  MlirValue copy = build_entry_alloca(b, memref_type_for(type, NO_VALUES, mlirAttributeGetNull()));
  build_store(b, value, copy, NO_VALUES);
  return build_base_address(b, copy);
}

/* `allowed` where the access need not be watched. */
static MlirValue build_watch(builder_t *b, converter_t *c, step_site_t site, MlirValue address,
                             MlirValue stored, MlirValue needed, MlirValue allowed) {
  branch_t branch = ir_begin_if(b, build_and(b, needed, allowed));
  MlirValue bits = stored.ptr ? modelled_build_scalar_bits(b, stored) : NO_VALUE;
  site.value_is_spilled = stored.ptr && !bits.ptr;
  if (site.value_is_spilled) bits = build_spilled(b, stored, site.described.bytes);
  site.has_value = bits.ptr;
  if (!bits.ptr) bits = ix(b, 0);
  MlirValue answer =
      op_result(build_call(b, FIBER_WATCH, VALUES(modelled_add_site(b, c, site), address, bits),
                           TYPES(index_type(b))),
                0);
  ir_begin_else(b, &branch, VALUES(build_cmpi(b, "ne", answer, ix(b, 0))));
  ir_end_if(b, &branch, &allowed, 1);
  return allowed;
}

static MlirValue check_alignment(builder_t *b, converter_t *c, step_site_t site, MlirValue address,
                                 int64_t alignment, MlirValue allowed) {
  if (alignment < 2) return allowed;
  MlirValue aligned = ix_divisible(b, address, alignment);
  site.step = step_misaligned;
  site.number = alignment;
  branch_t branch = ir_begin_if(b, build_and(b, allowed, build_not(b, aligned)));
  modelled_build_notice(b, c, site, VALUES(address));
  ir_end_if(b, &branch, NULL, 0);
  return build_and(b, allowed, aligned);
}

/* One of the kernel's own, which may be at any offset. The model's own are aligned. */
static bool is_byte_view(MlirValue memref) {
  while (op_is_view(defining_op(memref)) && !op_is(defining_op(memref), "memref.view"))
    memref = op_operand(defining_op(memref), 0);
  return op_is(defining_op(memref), "memref.view") &&
         !op_is(defining_op(op_operand(defining_op(memref), 0)),
                "builtin.unrealized_conversion_cast");
}

/* Returns whether the op may go ahead, as far as this box goes. It is a run of `count` elements. */
static MlirValue check_box(builder_t *b, converter_t *c, step_site_t site, const box_t *box,
                           int64_t count, int64_t alignment) {
  MlirType type = type_of(box->memref);
  int64_t element = type_bytes(element_type(type));
  MlirValue allowed = check_bounds(b, c, site, *box);
  if (is_byte_view(box->memref) && ir_bit_width(element_type(type)))
    alignment = max_i64(alignment, element);
  if (alignment < 2 && !c->table->finds_faults) return allowed;
  MlirValue address = build_address(b, box->memref, (values_t){box->index, (size_t)rank_of(type)});
  allowed = check_alignment(b, c, site, address, alignment, build_and(b, allowed, box->active));
  site.described.bytes = (int32_t)(count * element);
  if (c->table->finds_faults && site.described.bytes)
    allowed =
        build_watch(b, c, site, address, box->stored, needs_watching(b, c, box->memref), allowed);
  return build_or(b, allowed, build_not(b, box->active));
}

/* ---- Vector ops whose lanes are not one run ---- */

static MlirValue lane_of_mask(MlirOperation op, const value_list_t *mask, const int64_t *position,
                              int rank, int64_t lane) {
  if (!op_has_attr(op, "permutation_map")) return mask->items[lane];
  /* A transfer's mask has the memref's order, and no broadcast dimensions. */
  MlirType type = type_of(
      result_count(op) && op_is(op, "vector.transfer_read") ? op_result(op, 0) : op_operand(op, 0));
  lane = 0;
  for (int d = 0; d < rank; d++)
    if (ir_transfer_dimension(op, d) >= 0)
      lane = lane * mlirShapedTypeGetDimSize(type, ir_transfer_dimension(op, d)) +
             position[ir_transfer_dimension(op, d)];
  return mask->items[lane];
}

static MlirValue mask_of(MlirOperation op) {
  if (op_has_attr(op, "permutation_map"))
    return op_segment(op, TRANSFER_MASK).count ? op_operand(op, op_segment(op, TRANSFER_MASK).first)
                                               : NO_VALUE;
  if (op_is_any(op, "vector.load vector.store")) return NO_VALUE;
  return op_operand(op, operand_count(op) - 2);
}

static void move_to_lane(builder_t *b, MlirOperation op, box_t *box, MlirType vector,
                         const int64_t *position) {
  int rank = rank_of(type_of(box->memref));
  for (int d = 0; d < rank; d++) {
    bool is_transfer = op_has_attr(op, "permutation_map");
    int along = is_transfer ? ir_transfer_dimension(op, d) : d - rank + rank_of(vector);
    if (along < 0) continue;
    box->index[d] = ix_plus(b, box->index[d], position[along]);
    if (is_transfer &&
        !mlirBoolAttrGetValue(mlirArrayAttrGetElement(op_attr(op, "in_bounds"), along)))
      box->active =
          build_and(b, box->active, ix_less(b, box->index[d], build_dim(b, box->memref, d)));
  }
}

/* A gather's offsets count elements from its base, across rows. */
static void move_by(builder_t *b, box_t *box, MlirValue offset) {
  for (int d = rank_of(type_of(box->memref)) - 1; d >= 0; d--) {
    box->index[d] = ix_add(b, box->index[d], offset);
    if (!d) break;
    MlirValue size = ix_max(b, build_dim(b, box->memref, d), ix(b, 1));
    offset = build_binary(b, "arith.floordivsi", box->index[d], size);
    box->index[d] = ix_sub(b, box->index[d], ix_mul(b, offset, size));
  }
}

static MlirValue check_lanes(builder_t *b, converter_t *c, step_site_t site, MlirOperation op,
                             const box_t *first, MlirType vector) {
  bool gathers = op_is_any(op, "vector.gather vector.scatter");
  bool packs = op_is_any(op, "vector.expandload vector.compressstore");
  value_list_t mask = mask_of(op).ptr ? build_scalars(b, mask_of(op)) : (value_list_t){0};
  value_list_t offsets =
      gathers ? build_scalars(b, op_operand(op, operand_count(op) - 3)) : (value_list_t){0};
  MlirValue allowed = build_bool(b, true);
  MlirValue packed = ix(b, 0);
  int64_t *position = NEW_ARRAY(int64_t, rank_of(vector));
  for (int64_t lane = 0; lane < element_count(vector); lane++) {
    int64_t rest = lane;
    for (int d = rank_of(vector) - 1; d >= 0; d--) {
      position[d] = rest % mlirShapedTypeGetDimSize(vector, d);
      rest /= mlirShapedTypeGetDimSize(vector, d);
    }
    box_t box = *first;
    if (mask.count)
      box.active = lane_of_mask(op, &mask, position, rank_of(type_of(box.memref)), lane);
    if (gathers || packs)
      move_by(b, &box,
              packs ? packed
                    : build_cast(b, "arith.index_cast", offsets.items[lane], index_type(b)));
    else
      move_to_lane(b, op, &box, vector, position);
    if (packs) packed = ix_add(b, packed, build_resize(b, box.active, index_type(b)));
    allowed = build_and(b, allowed, check_box(b, c, site, &box, 1, 0));
  }
  free(position);
  LIST_FREE(&mask);
  LIST_FREE(&offsets);
  return allowed;
}

/* ---- Each kind of op ---- */

/* Whether the value is stored again as it is, and nothing computes with it. */
static bool only_moves(MlirValue value) {
  FOR_EACH_USE (use, value) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    int operand = (int)mlirOpOperandGetOperandNumber(use);
    bool moves = op_is_any(user, "memref.store vector.store") && operand == 0;
    if (op_is_any(user, "vector.extract vector.from_elements vector.to_elements vector.broadcast"))
      moves = only_moves(op_result(user, 0));
    else if (op_is(user, "scf.yield") && op_is(op_parent(user), "scf.if"))
      moves = only_moves(op_result(op_parent(user), operand));
    if (!moves) return false;
  }
  return true;
}

static step_site_t describe_access(MlirOperation op, bool writes) {
  step_site_t site = modelled_site_of(op, NULL);
  site.described.role = writes ? MODEL_WRITES : MODEL_READS;
  if (writes && is_atomic(op) && result_count(op)) site.described.role = MODEL_UPDATES;
  site.described.order = order_of(op);
  site.described.ignores_result = !result_count(op) || !value_is_used(op_result(op, 0));
  /* Bufferization copies tensors whole, also those that are still being filled. */
  const char *strategy = op_string_attr(ir_enclosing_op(op, "gpu.func func.func"), STRATEGY_ATTR);
  site.described.only_moves = site.described.role == MODEL_READS &&
                              copies_whole_buffers(strategy) && only_moves(op_result(op, 0));
  return site;
}

/* Whether the op reads one place again and again, which another thread may be meant to change. */
static bool may_poll(MlirOperation op, int first_address, int address_count) {
  MlirOperation loop = ir_enclosing_op(op, "scf.while");
  MlirOperation function = ir_enclosing_op(op, "gpu.func func.func");
  if (!result_count(op) || !value_is_used(op_result(op, 0))) return false;
  if (!loop.ptr) return is_atomic(op) && !ir_ancestor_in_block(op, op_body(function)).ptr;
  int64_t ignored = 0;
  for (int i = first_address; i < first_address + address_count; i++)
    if (ir_defined_inside(op_operand(op, i), loop) && !constant_int(op_operand(op, i), &ignored) &&
        operand_count(loop))
      return false;
  return is_atomic(op) ||
         (!operand_count(loop) && op_is(op, "memref.load") &&
          !op_is(defining_op(ir_memory_root(op_operand(op, 0))), "memref.alloca") &&
          ir_bit_width(type_of(op_result(op, 0))));
}

/* Reports a poll, and moves the op under `allowed`. Where it is skipped, its result is zero. */
static void finish_access(builder_t *b, converter_t *c, MlirOperation op, MlirValue allowed,
                          bool polls, bool is_shared) {
  MlirType type = result_count(op) ? type_of(op_result(op, 0)) : (MlirType){NULL};
  if (polls) {
    builder_t after = builder_after(op);
    step_site_t site = modelled_site_of(op, step_poll);
    site.flag = !is_shared;
    modelled_build_notice(&after, c, site, VALUES(op_result(op, 0)));
  }
  if (!c->table->finds_faults || ir_is_constant(allowed, 1)) return;
  b->before = op_next(op);
  branch_t branch = ir_begin_if(b, allowed);
  ir_move_op(b, op);
  MlirValue result = NO_VALUE;
  if (type.ptr) {
    ir_begin_else(b, &branch, VALUES(op_result(op, 0)));
    result = type_bytes(type) && !is_memref(type)
                 ? build_zero(b, type)
                 : build_value(b, "ub.poison", NO_VALUES, type,
                               ATTRS({"value", ir_parse_attr(b, "#ub.poison")}));
  }
  ir_end_if(b, &branch, &result, type.ptr != NULL);
  if (!type.ptr || same_value(result, op_result(op, 0))) return;
  MlirOperation yield = mlirBlockGetTerminator(mlirOperationGetBlock(op));
  mlirValueReplaceAllUsesExcept(op_result(op, 0), result, 1, &yield);
}

static void instrument_memref_access(converter_t *c, MlirOperation op,
                                     const memory_access_t *access) {
  builder_t b = builder_before(op);
  MlirType type = type_of(access->memref);
  step_site_t site = describe_access(op, access->writes);
  box_t box = box_at(&b, op, access->indices.first - 1);
  bool is_single = !access->vector.ptr || mlirTypeIsAVector(element_type(type));
  int64_t count = is_single ? 1 : element_count(access->vector);
  bool is_run = is_single || (op_is_any(op, "vector.load vector.store") &&
                              rank_of(access->vector) == 1 && rank_of(type));
  if (is_run && op_is_any(op, "memref.store vector.store")) box.stored = op_operand(op, 0);
  if (is_run && count > 1) box.reach[rank_of(type) - 1] = ix(&b, count);
  MlirValue allowed = is_run ? check_box(&b, c, site, &box, count, op_int_attr(op, "alignment", 0))
                             : check_lanes(&b, c, site, op, &box, access->vector);
  finish_access(&b, c, op, allowed,
                is_single && may_poll(op, access->indices.first - 1, 1 + access->indices.count),
                ir_in_workgroup_memory(type));
}

static void instrument_pointer_access(converter_t *c, MlirOperation op) {
  builder_t b = builder_before(op);
  int pointer = op_is(op, "llvm.store");
  MlirType type = type_of(op_is(op, "llvm.load") ? op_result(op, 0) : op_operand(op, !pointer));
  step_site_t site = describe_access(op, !op_is(op, "llvm.load"));
  site.described.bytes = mlirTypeIsALLVMPointerType(type) ? 8 : (int32_t)type_bytes(type);
  MlirValue address = modelled_pointer_to_index(&b, op_operand(op, pointer));
  MlirValue allowed = build_bool(&b, true);
  allowed = check_alignment(&b, c, site, address,
                            op_int_attr(op, "alignment", site.described.bytes), allowed);
  /* A pointer has no bounds of its own, so only the model can keep it from the host's memory. */
  MlirValue stored = pointer && !is_atomic(op) ? op_operand(op, 0) : NO_VALUE;
  if (site.described.bytes)
    allowed = build_watch(&b, c, site, address, stored, build_bool(&b, true), allowed);
  finish_access(&b, c, op, allowed, may_poll(op, pointer, 1),
                string_ends_with(type_string(type_of(op_operand(op, pointer))), "<3>"));
}

static void register_private_buffer(converter_t *c, MlirOperation alloca) {
  builder_t b = builder_after(alloca);
  MlirValue buffer = op_result(alloca, 0);
  step_site_t site = modelled_site_of(alloca, step_private_buffer);
  site.text = type_string(type_of(buffer));
  site.described.bytes = (int32_t)max_i64(type_bytes(element_type(type_of(buffer))), 1);
  MlirValue bytes = ix(&b, site.described.bytes);
  for (int d = 0; d < rank_of(type_of(buffer)); d++)
    bytes = ix_mul(&b, bytes, build_dim(&b, buffer, d));
  MlirValue flags = build_value(&b, "memref.alloca", VALUES(bytes),
                                ir_parse_type(&b, "memref<?xi8>"), ATTRS(SEGMENTS(&b, 1, 0)));
  for (int i = 0; i < 3; i++) site.groups[i] = (segment_t){i, 1};
  modelled_build_step(&b, c, site,
                      VALUES(build_base_address(&b, buffer), bytes, build_base_address(&b, flags)),
                      NO_TYPES, NULL);
}

static bool match_scattered(MlirOperation op, memory_access_t *out) {
  if (!op_is_any(op, "vector.gather vector.scatter vector.expandload vector.compressstore") ||
      !mlirTypeIsAMemRef(type_of(op_operand(op, 0))))
    return false;
  bool reads = op_is_any(op, "vector.gather vector.expandload");
  *out = (memory_access_t){.memref = op_operand(op, 0),
                           .indices = {1, rank_of(type_of(op_operand(op, 0)))},
                           .reads = reads,
                           .writes = !reads,
                           .vector = type_of(op_operand(op, operand_count(op) - 1))};
  return true;
}

void modelled_instrument_accesses(converter_t *c, MlirOperation kernels) {
  op_list_t ops = ir_collect_ops(kernels, NULL);
  LIST_EACH (op, ops) {
    memory_access_t access;
    if (ir_match_access(*op, &access) || match_scattered(*op, &access)) {
      MlirOperation source = defining_op(access.memref);
      if ((!source.ptr || !op_has_attr(source, HOST_BUFFER_ATTR)) &&
          access.indices.count <= LOCKSTEP_MAX_RANK)
        instrument_memref_access(c, *op, &access);
    } else if (op_is_any(*op, "llvm.load llvm.store llvm.atomicrmw llvm.cmpxchg")) {
      instrument_pointer_access(c, *op);
    } else if (op_is(*op, "memref.alloca") && c->table->finds_faults) {
      register_private_buffer(c, *op);
    }
  }
  LIST_FREE(&ops);
}
