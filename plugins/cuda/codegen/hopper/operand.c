/* TMA reads an operand in place if it is a plain strided array with aligned rows. Any other is
 * first packed into one, which costs a pass over it and leaves the product at full speed. Only
 * windows and quantised weights, which packing would multiply, are gathered by threads. */
#include "codegen/hopper/hopper.h"

enum { MOST_MAP_RANK = MOST_BATCH_LOOPS + 2 };

static loop_set_t own_loops(const operand_t *operand) {
  return operand->narrow.loops[operand->side];
}

static const access_t *access_of(const operand_t *operand, const input_t *input) {
  if (input->uniform.ptr || !side_uses(&operand->narrow, operand->side, input)) return NULL;
  return &operand->nest->accesses.items[input->access];
}

static bool has_windows(const access_t *access) {
  MlirOperation view = access->memref.ptr ? defining_op(access->memref) : NO_OP;
  if (view.ptr && op_has_attr(view, WINDOWS_ATTR)) return true;
  for (intptr_t r = 0; access->memref.ptr && r < mlirAffineMapGetNumResults(access->map); r++)
    if (mlirAffineExprIsAAdd(mlirAffineMapGetResult(access->map, r))) return true;
  return false;
}

static bool is_contiguous_along(const operand_t *operand, loop_set_t loops) {
  LIST_EACH (input, nest_anchor(operand->nest)->inputs)
    if (loops && access_of(operand, input) &&
        access_is_contiguous(access_of(operand, input), last_loop(loops)))
      return true;
  return false;
}

static const char *ptx_type_of(MlirType type, MlirOperation cast, bool allows_tf32) {
  if (mlirTypeIsAF16(type)) return "f16";
  if (mlirTypeIsABF16(type)) return "bf16";
  if (mlirTypeIsAF32(type)) return allows_tf32 ? "tf32" : NULL;
  if (ir_bit_width(type) != 8 || !nest_is_lane_type(type) || !mlirTypeIsAInteger(type)) return NULL;
  return op_is(cast, "arith.extui") ? "u8" : "s8";
}

bool operand_match(const nest_t *nest, const contraction_t *contraction, int side, bool allows_tf32,
                   operand_t *operand) {
  *operand = (operand_t){.nest = nest, .narrow = *contraction, .side = side};
  MlirValue *value = &operand->narrow.sides[side];
  MlirOperation cast = defining_op(*value);
  if (op_is_any(cast, "arith.extf arith.extsi arith.extui")) *value = op_operand(cast, 0);
  operand->format =
      (tile_format_t){type_of(*value), ptx_type_of(type_of(*value), cast, allows_tf32), true};
  if (!operand->format.ptx_type || ir_bit_width(contraction->type) > 32 ||
      __builtin_popcount(contraction->batch) > MOST_BATCH_LOOPS)
    return false;
  LIST_EACH (input, nest_anchor(nest)->inputs)
    operand->has_windows |= access_of(operand, input) && has_windows(access_of(operand, input));
  operand->is_gathered = operand->has_windows;
  /* Only 16-bit types can be transposed on their way into a wgmma. */
  if (!operand->is_gathered && ir_bit_width(operand->format.type) == 16)
    operand->format.along_terms = !is_contiguous_along(operand, own_loops(operand));
  return true;
}

bool operand_is_dequantised(const operand_t *operand) {
  LIST_EACH (input, nest_anchor(operand->nest)->inputs)
    if (access_of(operand, input) && is_quantised(type_of(input->inner)))
      return mlirTypeIsAFloat(operand->format.type);
  return false;
}

static MlirValue sample_at(builder_t *b, const operand_t *operand, sample_t *sample, int lane) {
  return sample_side(b, sample, &operand->narrow, operand->side, lane,
                     build_zero(b, operand->format.type));
}

static sample_t locate_sample(builder_t *b, const operand_t *operand, MlirValue batch,
                              MlirValue position, MlirValue term, int lanes) {
  const nest_t *nest = operand->nest;
  sample_t sample = {
      .nest = nest,
      .lanes = {nest->rank - 1, lanes},
      .valid = build_and(b, ix_less(b, position, operand->size), ix_less(b, term, operand->terms))};
  nest_locate(b, nest, operand->narrow.batch, batch, &sample.point);
  nest_locate(b, nest, own_loops(operand), position, &sample.point);
  nest_locate(b, nest, reduction_loops(nest), term, &sample.point);
  return sample;
}

/* ---- The array that TMA reads: batches, then rows, then what runs along a row ---- */

typedef struct {
  int rank;
  MlirValue flat, offset, sizes[MOST_MAP_RANK], strides[MOST_MAP_RANK];
} array_t;

static array_t shape_array(builder_t *b, const operand_t *operand) {
  array_t array = {0};
  for (int loop = 0; loop < operand->nest->parallel_rank; loop++)
    if (operand->narrow.batch & loop_bit(loop))
      array.sizes[array.rank++] = operand->nest->extents[loop];
  array.sizes[array.rank++] = operand->format.along_terms ? operand->size : operand->terms;
  array.sizes[array.rank++] = operand->format.along_terms ? operand->terms : operand->size;
  array.offset = ix(b, 0);
  return array;
}

/* Returns whether TMA can take it. */
static MlirValue find_in_place(builder_t *b, const operand_t *operand, array_t *array) {
  const nest_t *nest = operand->nest;
  const access_t *access = NULL;
  LIST_EACH (input, nest_anchor(nest)->inputs)
    if (same_value(input->inner, operand->narrow.sides[operand->side]))
      access = access_of(operand, input);
  if (!access || !access->memref.ptr || access->overhangs) return build_bool(b, false);
  int rank = 0;
  for (int loop = 0; loop < nest->parallel_rank; loop++)
    if (operand->narrow.batch & loop_bit(loop)) array->strides[rank++] = access->strides[loop];
  loop_set_t along = operand->format.along_terms ? reduction_loops(nest) : own_loops(operand);
  loop_set_t across = (reduction_loops(nest) | own_loops(operand)) & ~along;
  /* A single row may have any stride. */
  array->strides[rank] = across ? access_stride_over(nest, access, across) : operand->terms;
  array->strides[rank + 1] = ix(b, 1);
  if (!array->strides[rank].ptr || !access_is_dense(nest, access, along))
    return build_bool(b, false);
  array->flat = access->flat;
  array->offset = access->offset;
  int64_t aligned = VECTOR_BYTES / type_bytes(operand->format.type);
  MlirValue fits = build_and(b, ix_divisible(b, access->offset, aligned),
                             codegen_base_is_aligned(b, access, VECTOR_BYTES));
  for (int d = 0; d + 1 < array->rank; d++) {
    fits = build_and(b, fits, ix_divisible(b, array->strides[d], aligned));
    /* A dense array has a stride of 0 only if it is empty, and then nothing is loaded. */
    if (ir_has_identity_layout(type_of(access->memref)) && !ir_is_constant(array->strides[d], 0))
      array->strides[d] = ix_max(b, array->strides[d], ix(b, aligned));
    else
      fits = build_and(b, fits, ix_less(b, ix(b, 0), array->strides[d]));
  }
  return fits;
}

/* Packing takes a square at a time through shared memory, to read and write each in its own order.
 */
enum { PITCH = PANEL + 1 /* puts a column's elements in different banks */ };

typedef struct {
  const operand_t *operand;
  const array_t *packed;
  MlirValue shared, thread, batch, corner[2];
} square_t;

static void move_square(builder_t *b, const square_t *square, bool writes, bool goes_down_columns) {
  const operand_t *operand = square->operand;
  loop_t lines = begin_range(b, ix(b, 0), ix(b, PANEL), BLOCK_THREADS / PANEL);
  MlirValue within[2];
  within[goes_down_columns] = ix_add(b, lines.index, ix_div(b, square->thread, ix(b, PANEL)));
  within[!goes_down_columns] = ix_rem(b, square->thread, ix(b, PANEL));
  MlirValue at[] = {ix_add(b, square->corner[0], within[0]),
                    ix_add(b, square->corner[1], within[1])};
  MlirValue cell = ix_add(b, ix_times(b, within[0], PITCH), within[1]);
  bool along_terms = operand->format.along_terms;
  sample_t sample = locate_sample(b, operand, square->batch, at[!along_terms], at[along_terms], 1);
  if (writes) {
    int rows = square->packed->rank - 2;
    branch_t inside = ir_begin_if(b, sample.valid);
    MlirValue row = ix_add(b, ix_mul(b, square->batch, square->packed->sizes[rows]), at[0]);
    build_store(b, build_load(b, square->shared, VALUES(cell)), square->packed->flat,
                VALUES(ix_add(b, ix_mul(b, row, square->packed->strides[rows]), at[1])));
    ir_end_if(b, &inside, NULL, 0);
  } else {
    build_store(b, sample_at(b, operand, &sample, 0), square->shared, VALUES(cell));
  }
  sample_free(&sample);
  ir_end_for(b, &lines, NULL);
}

static void emit_packing(builder_t *b, const operand_t *operand, const array_t *packed,
                         MlirValue needed) {
  const MlirValue *sizes = packed->sizes + packed->rank - 2;
  MlirValue squares[] = {ix_ceil_div(b, sizes[0], ix(b, PANEL)),
                         ix_ceil_div(b, sizes[1], ix(b, PANEL))};
  MlirValue blocks = ix_mul(b, nest_size(b, operand->nest, operand->narrow.batch),
                            ix_mul(b, squares[0], squares[1]));
  for (int d = 0; d < 2; d++) squares[d] = ix_max(b, squares[d], ix(b, 1));
  launch_t launch =
      kernel_begin(b, "pack", build_select(b, needed, blocks, ix(b, 0)), BLOCK_THREADS);
  square_t square = {.operand = operand, .packed = packed, .thread = launch.thread};
  square.shared = ir_add_workgroup_buffer(b, operand->format.type, (int64_t)PANEL * PITCH);
  MlirValue rest = ix_div(b, launch.block, squares[1]);
  square.corner[0] = ix_times(b, ix_rem(b, rest, squares[0]), PANEL);
  square.corner[1] = ix_times(b, ix_rem(b, launch.block, squares[1]), PANEL);
  square.batch = ix_div(b, rest, squares[0]);
  bool transposes = operand->format.along_terms && is_contiguous_along(operand, own_loops(operand));
  move_square(b, &square, false, transposes);
  build_barrier(b);
  move_square(b, &square, true, false);
  kernel_end(b, &launch);
}

static array_t pack(builder_t *b, const operand_t *operand, MlirValue needed) {
  array_t packed = shape_array(b, operand);
  MlirValue count = ix(b, 1), row = ix(b, terms_per_panel(&operand->format));
  for (int d = packed.rank - 1; d >= 0; d--) {
    packed.strides[d] = count;
    count = ix_mul(b, count, ix_max(b, packed.sizes[d], ix(b, 1)));
    if (d == packed.rank - 1) count = ix_mul(b, ix_ceil_div(b, count, row), row);
  }
  packed.flat =
      build_alloc(b, operand->format.type, VALUES(build_select(b, needed, count, ix(b, 0))));
  emit_packing(b, operand, &packed, needed);
  return packed;
}

static MlirValue build_array_view(builder_t *b, const array_t *array) {
  int64_t dynamic[MOST_MAP_RANK];
  value_list_t operands = {0};
  ir_push_values(&operands, VALUES(array->flat, array->offset));
  for (int d = 0; d < array->rank; d++) {
    dynamic[d] = mlirShapedTypeGetDynamicSize();
    LIST_PUSH(&operands, ix_max(b, array->sizes[d], ix(b, 1)));
  }
  ir_push_values(&operands, (values_t){array->strides, (size_t)array->rank});
  MlirType element = element_type(type_of(array->flat));
  MlirType type = mlirMemRefTypeGet(
      element, array->rank, dynamic,
      mlirStridedLayoutAttrGet(b->context, mlirShapedTypeGetDynamicStrideOrOffset(), array->rank,
                               dynamic),
      mlirMemRefTypeGetMemorySpace(type_of(array->flat)));
  MlirAttribute open = mlirDenseI64ArrayGet(b->context, array->rank, dynamic);
  MlirValue view =
      build_value(b, "memref.reinterpret_cast", VALUES_OF(operands), type,
                  ATTRS(SEGMENTS(b, 1, 1, array->rank, array->rank),
                        {"static_offsets", mlirDenseI64ArrayGet(b->context, 1, dynamic)},
                        {"static_sizes", open}, {"static_strides", open}));
  LIST_FREE(&operands);
  return build_cast(b, "memref.memory_space_cast", view, ir_in_default_space(type));
}

static MlirType box_type(const builder_t *b, const operand_t *operand) {
  int rank = __builtin_popcount(operand->narrow.batch) + 2;
  int64_t box[MOST_MAP_RANK] = {1, 1, 1, PANEL, terms_per_panel(&operand->format)};
  return mlirMemRefTypeContiguousGet(operand->format.type, rank, box + MOST_MAP_RANK - rank,
                                     ir_parse_attr(b, WORKGROUP_SPACE));
}

void operand_prepare(builder_t *b, operand_t *operand) {
  operand->size = nest_size(b, operand->nest, own_loops(operand));
  operand->terms = nest_size(b, operand->nest, reduction_loops(operand->nest));
  if (operand->is_gathered) return;
  array_t in_place = shape_array(b, operand);
  MlirValue fits = find_in_place(b, operand, &in_place),
            view = ir_is_constant(fits, 0) ? NO_VALUE : build_array_view(b, &in_place);
  if (!ir_is_constant(fits, 1)) {
    array_t packed = pack(b, operand, build_not(b, fits));
    view = build_select(b, fits, view, build_array_view(b, &packed));
  }
  MlirType box = box_type(b, operand);
  value_list_t operands = {0};
  LIST_PUSH(&operands,
            build_cast(b, "memref.cast", view,
                       mlirUnrankedMemRefTypeGet(operand->format.type, mlirAttributeGetNull())));
  for (int d = 0; d < rank_of(box); d++)
    LIST_PUSH(&operands, ix(b, mlirShapedTypeGetDimSize(box, d)));
  mlirContextGetOrLoadDialect(b->context, string_ref("nvgpu"));
  operand->map =
      build_value(b, "nvgpu.tma.create.descriptor", VALUES_OF(operands),
                  ir_parse_type(b,
                                "!nvgpu.tensormap.descriptor<tensor = %s, swizzle = swizzle_128b, "
                                "l2promo = l2promo_128b, oob = zero, interleave = none>",
                                type_string(box)),
                  NO_ATTRS);
  LIST_FREE(&operands);
}

/* ---- In the kernel ---- */

void operand_load_panel(builder_t *b, const operand_t *operand, const shared_t *shared,
                        panel_t panel, const ring_t *ring, MlirValue slot, bool multicasts) {
  MlirType box = box_type(b, operand);
  point_t point = {0};
  nest_locate(b, operand->nest, operand->narrow.batch, panel.batch, &point);
  bool along_terms = operand->format.along_terms;
  value_list_t operands = {0};
  ir_push_values(&operands, VALUES(shared_view(b, shared, panel.offset, box), ring->full,
                                   operand->map, along_terms ? panel.term : panel.position,
                                   along_terms ? panel.position : panel.term));
  for (int loop = operand->nest->parallel_rank - 1; loop >= 0; loop--)
    if (point.at[loop].ptr) LIST_PUSH(&operands, point.at[loop]);
  LIST_PUSH(&operands, slot);
  enum { BOTH_BLOCKS = 3 }; /* a bit for each of the cluster's */
  if (multicasts) LIST_PUSH(&operands, build_int(b, int_type(b, 16), BOTH_BLOCKS));
  build_op(b, "nvgpu.tma.async.load", VALUES_OF(operands), NO_TYPES,
           ATTRS(SEGMENTS(b, 1, 1, 1, rank_of(box), 1, multicasts, 0)));
  LIST_FREE(&operands);
}

/* The thread's `piece`th 16 bytes; `cell` gets their place among the panels. */
static MlirValue gather_chunk(builder_t *b, const operand_t *operand, panel_t first,
                              MlirValue piece, MlirValue thread, int lanes, MlirValue *cell) {
  enum { CHUNKS = ROW_BYTES / VECTOR_BYTES };
  int64_t bytes = type_bytes(operand->format.type);
  int count = VECTOR_BYTES / (int)bytes;
  MlirValue number = ix_add(b, ix_times(b, piece, WARPGROUP), thread),
            row = ix_div(b, number, ix(b, CHUNKS)), chunk = ix_rem(b, number, ix(b, CHUNKS));
  if (!is_contiguous_along(operand, reduction_loops(operand->nest)) ||
      (lanes == 1 && is_contiguous_along(operand, own_loops(operand)))) {
    row = ix_add(b, ix_times(b, ix_div(b, number, ix(b, (int64_t)PANEL * CHUNKS)), PANEL),
                 ix_rem(b, number, ix(b, PANEL)));
    chunk = ix_rem(b, ix_div(b, number, ix(b, PANEL)), ix(b, CHUNKS));
  }
  *cell = ix_div(b, panel_offset(b, row, chunk), ix(b, bytes));
  MlirValue values[MAX_LANES], position = ix_add(b, first.position, row),
                               term = ix_add(b, first.term, ix_times(b, chunk, count));
  for (int i = 0; i < count; i += lanes) {
    sample_t sample = locate_sample(b, operand, first.batch, position, ix_plus(b, term, i), lanes);
    for (int lane = 0; lane < lanes; lane++)
      values[i + lane] = sample_at(b, operand, &sample, lane);
    sample_free(&sample);
  }
  return build_vector(b, values, count);
}

void operand_gather_panels(builder_t *b, const operand_t *operand, const shared_t *shared,
                           panel_t first, int count, MlirValue thread) {
  enum { PIECES = PANEL_BYTES / VECTOR_BYTES / WARPGROUP, MOST_IN_FLIGHT = 8 };
  const nest_t *nest = operand->nest;
  int64_t bytes = type_bytes(operand->format.type);
  lanes_t lanes = codegen_static_lanes(b, nest, nest->rank - 1, VECTOR_BYTES / bytes);
  int together = lanes.count > 1 ? (int)min_i64(MOST_IN_FLIGHT, (int64_t)count * PIECES) : 1;
  MlirValue panels = shared_array(b, shared, first.offset, operand->format.type,
                                  (int64_t)count * PANEL_BYTES / bytes);
  loop_t piece = begin_range(b, ix(b, 0), ix(b, (int64_t)count * PIECES), together);
  ir_keep_loop_as_is(piece.op);
  MlirValue chunks[MOST_IN_FLIGHT], cells[MOST_IN_FLIGHT];
  for (int i = 0; i < together; i++)
    chunks[i] =
        gather_chunk(b, operand, first, ix_plus(b, piece.index, i), thread, lanes.count, &cells[i]);
  for (int i = 0; i < together; i++)
    build_vector_store(b, chunks[i], panels, cells[i], VECTOR_BYTES);
  ir_end_for(b, &piece, NULL);
}
