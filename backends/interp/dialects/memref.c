#include "interp/dialects/dialects.h"

static void give_view(const step_t *s, const array_t *view) { give_array(s, array_keep(s, view)); }

/* ---- Allocating ---- */

/* A layout that is not strided only permutes memory that no other op can see into. */
static void take_static_layout(const type_t *type, array_t *view) {
  int64_t strides[MOST_DIMENSIONS], offset = 0;
  if (mlirLogicalResultIsFailure(mlirMemRefTypeGetStridesAndOffset(type->mlir, strides, &offset)))
    return;
  if (!is_dynamic(offset)) view->offset = offset;
  for (int d = 0; d < view->shape.rank; d++)
    if (is_dynamic(strides[d])) return;
  memcpy(view->strides, strides, (size_t)view->shape.rank * sizeof *strides);
}

array_t *interp_allocate(const step_t *s, const shape_t *shape) {
  const type_t *type = result_type(s);
  array_t view = array_dense_view(NULL, &type->format, shape);
  view.lanes = shape_count(&type->lanes);
  signed_bits_t span = step_checked_count(s, shape);
  if (span && type->is_ranked && !ir_has_identity_layout(type->mlir)) {
    take_static_layout(type, &view);
    span = view.offset + 1;
    for (int d = 0; d < shape->rank; d++)
      span += (signed_bits_t)(shape->sizes[d] - 1) * max_i64(view.strides[d], 0);
  }
  span *= view.lanes;
  view.storage = storage_create(s, &s->run->heap, span > INT64_MAX ? INT64_MAX : (int64_t)span,
                                type->format.bytes, step_poison(s, POISON_UNWRITTEN));
  return array_keep(s, &view);
}

static void alloc(const step_t *s) {
  shape_t shape = operand_result_shape(s, 0);
  give_array(s, interp_allocate(s, &shape));
}

static void alloc_on_stack(const step_t *s) {
  alloc(s);
  storage_push(s, value_of(s, s->node->results.items[0])->array->storage);
}

static void dealloc(const step_t *s) { storage_deallocate(s, operand_array(s, 0)->storage); }

static void reallocate(const step_t *s) {
  shape_t shape = operand_result_shape(s, 1);
  array_t *result = interp_allocate(s, &shape);
  array_t from = *operand_array(s, 0), to = *result;
  from.shape.sizes[0] = to.shape.sizes[0] = min_i64(from.shape.sizes[0], to.shape.sizes[0]);
  array_copy(s, &to, &from);
  dealloc(s);
  give_array(s, result);
}

static void alloca_scope(const step_t *s) {
  const storage_t *top = s->run->stack;
  step_run_region(s, s->node->regions.items[0]);
  storage_pop_to(s, top);
}

static void get_global(const step_t *s) { give_view(s, interp_global(s, "name")); }

/* ---- Reading and writing ---- */

void interp_load(const step_t *s, const array_t *memref, const int64_t *at) {
  if (result_type(s)->kind == TYPE_SCALAR) {
    give_number(s, array_read(s, memref, at));
    return;
  }
  array_t *vector = array_create(s, result_format(s), &result_type(s)->shape, 0);
  for (int64_t lane = 0; lane < memref->lanes; lane++)
    array_write_nth(s, vector, lane, array_read_lane(s, memref, at, lane));
  give_array(s, vector);
}

void interp_store(const step_t *s, value_t value, const array_t *memref, const int64_t *at) {
  for (int64_t lane = 0; lane < memref->lanes; lane++)
    array_write_lane(s, memref, at, lane,
                     value.array ? array_read_nth(s, value.array, lane) : value.number);
}

static position_t indices_after(const step_t *s, int memref) {
  return operand_indices(s, memref + 1, operand_shape(s, memref)->rank);
}

static void load(const step_t *s) { interp_load(s, operand_array(s, 0), indices_after(s, 0).at); }

static void store(const step_t *s) {
  interp_store(s, operand_value(s, 0), operand_array(s, 1), indices_after(s, 1).at);
}

static void copy(const step_t *s) { array_copy(s, operand_array(s, 1), operand_array(s, 0)); }

join_t interp_atomic_join(int64_t kind) {
  static const join_t kinds[] = {
      /* addf */ JOIN_ADD,
      /* addi */ JOIN_ADD,
      /* andi */ JOIN_AND,
      /* assign */ JOIN_ASSIGN,
      /* maximumf */ JOIN_MAXIMUM,
      /* maxnumf */ JOIN_MAX_NUMBER,
      /* maxs */ JOIN_MAX_SIGNED,
      /* maxu */ JOIN_MAX_UNSIGNED,
      /* minimumf */ JOIN_MINIMUM,
      /* minnumf */ JOIN_MIN_NUMBER,
      /* mins */ JOIN_MIN_SIGNED,
      /* minu */ JOIN_MIN_UNSIGNED,
      /* mulf */ JOIN_MULTIPLY,
      /* muli */ JOIN_MULTIPLY,
      /* ori */ JOIN_OR,
      /* xori */ JOIN_XOR,
  };
  return kinds[kind];
}

static void atomic_rmw(const step_t *s) {
  position_t position = indices_after(s, 1);
  number_t old = operand_element(s, 1, position.at);
  join_t join = interp_atomic_join(node_integer(s->node, "kind"));
  array_write(s, operand_array(s, 1), position.at,
              number_join(result_format(s), join, old, operand_number(s, 0)));
  give_number(s, old);
}

/* The result is the value that was there, as for memref.atomic_rmw. */
static void generic_atomic_rmw(const step_t *s) {
  const block_t *body = s->node->regions.items[0];
  position_t position = indices_after(s, 0);
  number_t old = operand_element(s, 0, position.at);
  value_of(s, body->arguments.items[0])->number = old;
  step_t yield = step_enter(s, body);
  array_write(s, operand_array(s, 0), position.at, operand_number(&yield, 0));
  give_number(s, old);
}

/* ---- DMA, which is over as soon as it starts ---- */

/* One end of a transfer, which runs through the memref's elements in C order. */
typedef struct {
  const array_t *memref;
  int64_t start, space;
} dma_end_t;

static dma_end_t dma_end_at(const step_t *s, int operand, const int64_t *at) {
  dma_end_t end = {.memref = operand_array(s, operand)};
  for (int d = 0; d < end.memref->shape.rank; d++)
    end.start = end.start * end.memref->shape.sizes[d] + at[d];
  MlirAttribute space = mlirMemRefTypeGetMemorySpace(operand_type(s, operand)->mlir);
  if (space.ptr) end.space = mlirAttributeIsAInteger(space) ? mlirIntegerAttrGetValueInt(space) : 1;
  return end;
}

static position_t dma_position(const step_t *s, const dma_end_t *end, int64_t distance) {
  position_t position = {{0}};
  int64_t element = end->start + distance, count = shape_count(&end->memref->shape);
  if (element < 0 || element >= count)
    step_fault(s, LOCKSTEP_FAULT_OUT_OF_BOUNDS, "a transfer reaches element %lld of %lld",
               (long long)element, (long long)count);
  shape_index_of(&end->memref->shape, element, position.at);
  return position;
}

/* A stride is that of the slower memory, which has the lower number. */
void interp_dma(const step_t *s, const dma_t *dma) {
  dma_end_t source = dma_end_at(s, 0, dma->from.at);
  dma_end_t target = dma_end_at(s, dma->target, dma->to.at);
  int64_t count = operand_index(s, dma->count), stride = count, run = count;
  if (dma->stride < operands_of(s)) {
    stride = operand_index(s, dma->stride);
    run = operand_index(s, dma->stride + 1);
  }
  if (count > 0 && run <= 0) step_fault(s, LOCKSTEP_FAULT_UNDEFINED, "a stride has no elements");
  bool source_is_slower = source.space <= target.space;
  for (int64_t i = 0; i < count; i++) {
    int64_t strided = i / run * stride + i % run;
    position_t from = dma_position(s, &source, source_is_slower ? strided : i);
    position_t to = dma_position(s, &target, source_is_slower ? i : strided);
    for (int64_t lane = 0; lane < source.memref->lanes; lane++)
      array_write_lane(s, target.memref, to.at, lane,
                       array_read_lane(s, source.memref, from.at, lane));
    step_count(s, 1);
  }
}

static void dma_start(const step_t *s) {
  dma_t dma = {.from = indices_after(s, 0), .target = 1 + operand_shape(s, 0)->rank};
  dma.to = indices_after(s, dma.target);
  dma.count = dma.target + 1 + operand_shape(s, dma.target)->rank;
  int tag = dma.count + 1;
  dma.stride = tag + 1 + operand_shape(s, tag)->rank;
  interp_dma(s, &dma);
}

/* ---- Views ---- */

static void subview(const step_t *s) {
  array_t view = interp_slice(s, operand_array(s, 0), 1, result_type(s));
  give_view(s, &view);
}

static void reinterpret_cast(const step_t *s) {
  array_t view = *operand_array(s, 0);
  int next = 1;
  view.offset = operand_mixed_list(s, node_integers(s->node, "static_offsets"), &next).sizes[0];
  view.shape = operand_mixed_list(s, node_integers(s->node, "static_sizes"), &next);
  shape_t strides = operand_mixed_list(s, node_integers(s->node, "static_strides"), &next);
  memcpy(view.strides, strides.sizes, sizeof view.strides);
  give_view(s, &view);
}

static void view_bytes(const step_t *s) {
  const array_t *bytes = operand_array(s, 0);
  shape_t shape = operand_result_shape(s, 2);
  array_t view = array_dense_view(bytes->storage, result_format(s), &shape);
  view.lanes = shape_count(&result_type(s)->lanes);
  view.base_byte = bytes->base_byte + bytes->offset + operand_index(s, 1);
  give_view(s, &view);
}

static void transpose(const step_t *s) {
  const affine_map_t *map = node_maps(s->node, "permutation");
  int64_t order[MOST_DIMENSIONS];
  for (int d = 0; d < map->result_count; d++) order[d] = map->results[d].value;
  array_t view = interp_transposed(operand_array(s, 0), (integers_t){order, map->result_count});
  give_view(s, &view);
}

static void reshape(const step_t *s) {
  array_t view = *operand_array(s, 0);
  shape_t shape = interp_shape_in(s, operand_array(s, 1));
  step_require_size(s, "an element count of", shape_count(&view.shape),
                    step_checked_count(s, &shape));
  view.shape = shape;
  memcpy(view.strides, array_dense_view(NULL, view.format, &shape).strides, sizeof view.strides);
  give_view(s, &view);
}

static void expand_shape(const step_t *s) {
  const array_t *source = operand_array(s, 0);
  shape_t lengths = interp_group_lengths(s);
  array_t view = *source;
  view.shape = interp_expanded_shape(s);
  for (int d = 0; d < view.shape.rank; d++) view.strides[d] = 1; /* for a source of rank 0 */
  for (int group = lengths.rank - 1, d = view.shape.rank - 1; group >= 0; group--) {
    int64_t stride = source->strides[group];
    for (int64_t member = 0; member < lengths.sizes[group]; member++, d--) {
      view.strides[d] = stride;
      stride *= view.shape.sizes[d];
    }
  }
  give_view(s, &view);
}

/* A group steps as its innermost dimension does that has more than one element. */
static void collapse_shape(const step_t *s) {
  const array_t *source = operand_array(s, 0);
  shape_t lengths = interp_group_lengths(s);
  array_t view = *source;
  view.shape = interp_collapsed_shape(s);
  for (int group = lengths.rank - 1, d = source->shape.rank - 1; group >= 0; group--) {
    int64_t inner = 1;
    view.strides[group] = source->strides[d];
    for (int64_t member = 0; member < lengths.sizes[group]; member++, d--) {
      if (source->shape.sizes[d] == 1 || shape_count(&view.shape) == 0) continue;
      if (inner == 1) view.strides[group] = source->strides[d];
      if (source->strides[d] != view.strides[group] * inner)
        step_fault(s, LOCKSTEP_FAULT_UNDEFINED, "the collapsed dimensions are not contiguous");
      inner *= source->shape.sizes[d];
    }
  }
  give_view(s, &view);
}

static void extract_strided_metadata(const step_t *s) {
  enum { BASE, OFFSET, SIZES };
  const array_t *source = operand_array(s, 0);
  array_t base = *source;
  base.shape.rank = 0;
  base.offset = 0;
  give_view(s, &base);
  variable_t *const *results = s->node->results.items;
  int rank = source->shape.rank;
  value_of(s, results[OFFSET])->number = index_number(source->offset);
  for (int d = 0; d < rank; d++) {
    value_of(s, results[SIZES + d])->number = index_number(source->shape.sizes[d]);
    value_of(s, results[SIZES + rank + d])->number = index_number(source->strides[d]);
  }
}

static void extract_pointer(const step_t *s) {
  const array_t *source = operand_array(s, 0);
  /* No two runs have the same addresses. */
  if (s->run->witness) step_fail(s, LOCKSTEP_UNSUPPORTED, "the module looks at an address");
  give_number(s, index_number((intptr_t)source->storage->data + source->base_byte));
}

const definition_t interp_memref_ops[] = {
    {"memref.alloc", .run = alloc},
    {"memref.alloca", .run = alloc_on_stack},
    {"memref.realloc", .run = reallocate},
    {"memref.dealloc", .run = dealloc},
    {"memref.alloca_scope", .run = alloca_scope},
    {"memref.get_global", .run = get_global},
    {"memref.load", .run = load},
    {"memref.store", .run = store},
    {"memref.copy", .run = copy},
    {"memref.atomic_rmw", .run = atomic_rmw},
    {"memref.generic_atomic_rmw", .run = generic_atomic_rmw},
    {"memref.dma_start", .run = dma_start},
    {"memref.dma_wait", .run = interp_forward},
    {"memref.subview", .run = subview},
    {"memref.reinterpret_cast", .run = reinterpret_cast},
    {"memref.view", .run = view_bytes},
    {"memref.transpose", .run = transpose},
    {"memref.reshape", .run = reshape},
    {"memref.expand_shape", .run = expand_shape},
    {"memref.collapse_shape", .run = collapse_shape},
    {"memref.extract_strided_metadata", .run = extract_strided_metadata},
    {"memref.extract_aligned_pointer_as_index", .run = extract_pointer},
    {"memref.dim", .run = interp_dim},
    {"memref.rank", .run = interp_rank},
    {"memref.cast", .run = interp_forward},
    {"memref.memory_space_cast", .run = interp_forward},
    {"memref.assume_alignment", .run = interp_forward},
    {"memref.distinct_objects", .run = interp_forward},
    {"memref.prefetch", .run = interp_forward},
    {.name = "memref.global"},
    {.name = "memref.alloca_scope.return"},
    {.name = "memref.atomic_yield"},
    {0},
};
