/* From statements back to linalg.generic ops. A reference becomes a view with a dimension for each
 * loop that moves it. Equal views are one value, which is how a nest knows them for the same. */
#include "codegen/simplify/statement.h"

typedef struct {
  MlirValue buffer, value;
  int rank;
  bool overhangs;
  int64_t offset, sizes[MOST_LOOPS], strides[MOST_LOOPS];
} view_t;
typedef LIST(view_t) view_list_t;

static view_t view_of(const statement_t *statement, const reference_t *reference) {
  int order[MOST_LOOPS];
  view_t view = {.buffer = reference->buffer, .offset = reference->offset};
  view.overhangs = view.buffer.ptr && reference_overhangs(statement, reference);
  view.rank = reference_order(statement, reference, order);
  for (int d = 0; d < view.rank; d++) {
    view.sizes[d] = statement->extents[order[d]];
    view.strides[d] = reference->strides[order[d]];
  }
  return view;
}

static view_t *find_view(const view_list_t *views, const view_t *wanted) {
  LIST_EACH (view, *views)
    if (same_value(view->buffer, wanted->buffer) && view->offset == wanted->offset &&
        !memcmp(view->sizes, wanted->sizes, sizeof view->sizes) &&
        !memcmp(view->strides, wanted->strides, sizeof view->strides))
      return view;
  return NULL;
}

static bool is_whole_buffer(const view_t *view) {
  int64_t size = 1;
  for (int d = view->rank; d-- > 0; size *= view->sizes[d])
    if (view->strides[d] != size) return false;
  return !view->offset && size == element_count(type_of(view->buffer));
}

static MlirType type_of_view(const builder_t *b, const view_t *view, int64_t offset) {
  MlirType whole = type_of(view->buffer);
  MlirAttribute layout = mlirAttributeGetNull();
  if (!is_whole_buffer(view))
    layout = mlirStridedLayoutAttrGet(b->context, offset, view->rank, view->strides);
  return mlirMemRefTypeGet(element_type(whole), view->rank, view->sizes, layout,
                           mlirMemRefTypeGetMemorySpace(whole));
}

static MlirValue build_view(builder_t *b, const view_t *view) {
  int64_t offset = view->overhangs ? 0 : view->offset;
  MlirType type = type_of_view(b, view, offset);
  if (mlirTypeEqual(type, type_of(view->buffer))) return view->buffer;
  MlirValue value = build_value(
      b, "memref.reinterpret_cast", VALUES(view->buffer), type,
      ATTRS(SEGMENTS(b, 1, 0, 0, 0),
            {"static_offsets", mlirDenseI64ArrayGet(b->context, 1, &offset)},
            {"static_sizes", mlirDenseI64ArrayGet(b->context, view->rank, view->sizes)},
            {"static_strides", mlirDenseI64ArrayGet(b->context, view->rank, view->strides)}));
  if (view->overhangs)
    op_set_attr(defining_op(value), OVERHANG_ATTR, int_attr(b, 64, view->offset));
  return value;
}

static bool is_only_view(const view_list_t *views, const view_t *view) {
  LIST_EACH (other, *views)
    if (other != view && same_value(other->buffer, view->buffer)) return false;
  return true;
}

/* A temporary with one view is allocated anew in that shape, so that a nest can leave it out. */
static view_list_t build_views(sequence_t *sequence) {
  view_list_t views = {0};
  LIST_EACH (statement, sequence->statements)
    LIST_EACH (reference, statement->references) {
      view_t view = view_of(statement, reference);
      if (view.buffer.ptr && !find_view(&views, &view)) LIST_PUSH(&views, view);
    }
  builder_t *b = &sequence->b;
  LIST_EACH (view, views) {
    if (is_temporary(sequence, view->buffer) && is_whole_buffer(view) && is_only_view(&views, view))
      view->value = build_value(b, "memref.alloc", NO_VALUES, type_of_view(b, view, 0),
                                ATTRS(SEGMENTS(b, 0, 0)));
    else
      view->value = build_view(b, view);
  }
  return views;
}

typedef struct {
  value_list_t operands;
  LIST(MlirAttribute) maps;
  MlirBlock body;
  map_t values; /* the statement's, in that body */
  loop_set_t sized;
} generic_t;

static MlirValue add_operand(const builder_t *b, generic_t *generic, int rank, MlirValue memref,
                             const int *loops) {
  MlirAffineExpr results[MOST_LOOPS];
  int count = rank_of(type_of(memref));
  for (int d = 0; d < count; d++) {
    results[d] = mlirAffineDimExprGet(b->context, loops[d]);
    generic->sized |= loop_bit(loops[d]);
  }
  LIST_PUSH(&generic->operands, memref);
  LIST_PUSH(&generic->maps,
            mlirAffineMapAttrGet(mlirAffineMapGet(b->context, rank, 0, count, results)));
  return mlirBlockAddArgument(generic->body, element_type(type_of(memref)), b->location);
}

static void add_operands(const builder_t *b, generic_t *generic, const statement_t *statement,
                         const view_list_t *views, bool outputs) {
  LIST_EACH (reference, statement->references) {
    if (!reference->buffer.ptr || reference->is_output != outputs) continue;
    int order[MOST_LOOPS];
    reference_order(statement, reference, order);
    view_t wanted = view_of(statement, reference);
    MlirValue memref = find_view(views, &wanted)->value;
    if (reference_overlaps(statement, reference))
      op_set_attr(defining_op(memref), WINDOWS_ATTR, unit_attr(b));
    bind_value(&generic->values, reference->inner,
               add_operand(b, generic, statement->rank, memref, order));
  }
}

/* A generic takes its extents from its operands. This one is never read, nor allocated. */
static void add_shape_operand(builder_t *b, generic_t *generic, const statement_t *statement,
                              loop_set_t loops) {
  int order[MOST_LOOPS];
  value_list_t sizes = {0};
  for (int loop = 0; loop < statement->rank; loop++) {
    if (!(loops & loop_bit(loop))) continue;
    order[sizes.count] = loop;
    LIST_PUSH(&sizes, ix(b, statement->extents[loop]));
  }
  add_operand(b, generic, statement->rank, build_alloc(b, int_type(b, 8), VALUES_OF(sizes)), order);
  LIST_FREE(&sizes);
}

static MlirValue build_position(builder_t *b, const statement_t *statement,
                                const reference_t *reference) {
  MlirValue position = ix(b, reference->offset);
  for (int loop = 0; loop < statement->rank; loop++) {
    if (!reference->strides[loop]) continue;
    MlirValue index = build_value(b, "linalg.index", NO_VALUES, index_type(b),
                                  ATTRS({"dim", int_attr(b, 64, loop)}));
    position = ix_add(b, position, ix_times(b, index, reference->strides[loop]));
  }
  return position;
}

static MlirOperation write_statement(builder_t b, const statement_t *statement,
                                     const view_list_t *views) {
  b.location = mlirOperationGetLocation(statement->holder);
  generic_t generic = {.body = ir_create_block(&b, NO_TYPES)};
  loop_set_t reduced = statement_reductions(statement);
  add_operands(&b, &generic, statement, views, false);
  if (reduced & ~generic.sized)
    add_shape_operand(&b, &generic, statement, reduced & ~generic.sized);
  int32_t inputs = (int32_t)generic.operands.count;
  add_operands(&b, &generic, statement, views, true);
  MlirAttribute iterators[MOST_LOOPS];
  for (int loop = 0; loop < statement->rank; loop++)
    iterators[loop] = ir_parse_attr(&b, "#linalg.iterator_type<%s>",
                                    reduced & loop_bit(loop) ? "reduction" : "parallel");
  MlirAttribute maps =
      mlirArrayAttrGet(b.context, (intptr_t)generic.maps.count, generic.maps.items);
  MlirOperation op = build_with_regions(
      &b, "linalg.generic", VALUES_OF(generic.operands), NO_TYPES,
      ATTRS(SEGMENTS(&b, inputs, (int32_t)generic.operands.count - inputs), {"indexing_maps", maps},
            {"iterator_types", mlirArrayAttrGet(b.context, statement->rank, iterators)}),
      &generic.body, 1);
  b = builder_at_end(op);
  LIST_EACH (reference, statement->references)
    if (!reference->buffer.ptr)
      bind_value(&generic.values, reference->inner, build_position(&b, statement, reference));
  FOR_EACH_OP (inner, op_body(statement->holder)) ir_clone_op(&b, inner, &generic.values);
  LIST_FREE(&generic.operands);
  LIST_FREE(&generic.maps);
  map_free(&generic.values);
  return op;
}

void sequence_write(sequence_t *sequence, op_list_t *out) {
  view_list_t views = build_views(sequence);
  LIST_EACH (statement, sequence->statements) {
    LIST_PUSH(out, write_statement(sequence->b, statement, &views));
    statement_free(statement);
  }
  LIST_FREE(&views);
  LIST_FREE(&sequence->statements);
  map_free(&sequence->temporaries);
}
