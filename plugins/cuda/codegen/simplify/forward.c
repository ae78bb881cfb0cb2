/* A statement computes an input where it needs it, in place of loading it.
 *
 * The buffer was written in pieces, each by a statement without a reduction: one piece for a fill
 * or a copy, two for a padding, several for a concatenation. The pieces' strides give the buffer a
 * grid of dimensions, on which each piece is a box. If the reader's position on each dimension is
 * linear in its loops, then so is the place of all that a piece loads, and the reader can take over
 * the piece's references and body. It evaluates every piece, and selects the last whose box it is
 * in. The others' loads may then lie outside their buffers; see OVERHANG_ATTR. */
#include "codegen/simplify/statement.h"

enum {
  MOST_PIECES = 4,
  MOST_REFERENCES = 24,
  MOST_JOINED_ELEMENTS = 1 << 20, /* with more, a launch costs less than loading every piece */
  MOST_CHEAP_OPS = 6, /* of a body that costs less than a load, and so may be repeated */
};

typedef struct {
  int count;
  bool covers;                     /* the first is the whole buffer */
  statement_t *items[MOST_PIECES]; /* the earliest first */
} pieces_t;

/* ---- Which inputs ---- */

static bool is_cheap(const statement_t *statement) {
  return statement_op_count(statement) <= MOST_CHEAP_OPS &&
         !ir_contains_dialect(statement->holder, "math complex") &&
         !ir_contains_op(statement->holder, "arith.divf arith.remf");
}

/* Such a statement costs nothing where it is, since it joins the reduction's kernel. */
static bool ends_reduction(const sequence_t *sequence, ptrdiff_t writer, ptrdiff_t follower) {
  for (ptrdiff_t between = writer + 1; between < follower; between++)
    if (statement_loads(&sequence->statements.items[between])) return false;
  return statement_reductions(&sequence->statements.items[writer]);
}

static bool can_move_to(const sequence_t *sequence, ptrdiff_t piece, size_t reader) {
  const statement_t *statement = &sequence->statements.items[piece];
  if (!statement_output(statement) || statement_reductions(statement) ||
      !body_is_speculatable(op_body(statement->holder)))
    return false;
  LIST_EACH (reference, statement->references) {
    if (!reference->buffer.ptr || !value_is_used(reference->inner)) continue;
    ptrdiff_t writer = sequence_last_writer(sequence, reader, reference->buffer);
    if (writer >= piece) return false;
    if (writer >= 0 && ends_reduction(sequence, writer, piece)) return false;
  }
  return true;
}

static bool find_pieces(const sequence_t *sequence, size_t reader, MlirValue buffer,
                        pieces_t *pieces) {
  *pieces = (pieces_t){0};
  for (ptrdiff_t at = sequence_last_writer(sequence, reader, buffer); at >= 0;
       at = sequence_last_writer(sequence, (size_t)at, buffer)) {
    statement_t *piece = &sequence->statements.items[at];
    if (pieces->count == MOST_PIECES || !can_move_to(sequence, at, reader) ||
        !same_value(statement_output(piece)->buffer, buffer))
      return false;
    memmove((void *)(pieces->items + 1), (void *)pieces->items,
            (size_t)pieces->count++ * sizeof(statement_t *));
    pieces->items[0] = piece;
    pieces->covers = statement_overwrites(piece, buffer);
    if (pieces->covers) break;
  }
  return pieces->count;
}

static int count_reads(const sequence_t *sequence, MlirValue buffer) {
  int count = 0;
  LIST_EACH (statement, sequence->statements)
    LIST_EACH (reference, statement->references)
      count += same_value(reference->buffer, buffer) && value_is_used(reference->inner);
  return count;
}

static bool pays(const sequence_t *sequence, const statement_t *reader, const reference_t *input,
                 const pieces_t *pieces) {
  size_t references = reader->references.count;
  bool cheap = true;
  for (int i = 0; i < pieces->count; i++) {
    references += pieces->items[i]->references.count;
    cheap &= is_cheap(pieces->items[i]);
  }
  if (references > MOST_REFERENCES) return false;
  const statement_t *first = pieces->items[0];
  if (pieces->count == 1 && cheap && !statement_loads(first)) return true;
  if (!is_temporary(sequence, input->buffer)) return false;
  bool reads_once = count_reads(sequence, input->buffer) == 1 && !statement_reductions(reader) &&
                    statement_points(reader, UINT32_MAX) <= buffer_size(input);
  if (pieces->count > 1) return cheap || reads_once;
  return reads_once || !statement_op_count(first);
}

/* ---- Where the reader is ---- */

typedef struct {
  int rank;
  int64_t strides[MOST_LOOPS], sizes[MOST_LOOPS]; /* the fastest dimension first */
} grid_t;

static bool add_dimension(grid_t *grid, int64_t stride) {
  int at = 0;
  while (at < grid->rank && grid->strides[at] < stride) at++;
  if (!stride || (at < grid->rank && grid->strides[at] == stride)) return true;
  if (grid->rank == MOST_LOOPS) return false;
  memmove(grid->strides + at + 1, grid->strides + at,
          (size_t)(grid->rank++ - at) * sizeof(int64_t));
  grid->strides[at] = stride;
  return true;
}

/* The first piece is the same everywhere, so where it lies does not matter. */
static bool is_background(const pieces_t *pieces) {
  return pieces->covers && statement_is_fill(pieces->items[0]);
}

static bool find_grid(const pieces_t *pieces, int64_t size, grid_t *grid) {
  *grid = (grid_t){.rank = 1, .strides = {1}};
  for (int i = 0; i < pieces->count; i++) {
    if (!i && is_background(pieces)) continue;
    for (int loop = 0; loop < pieces->items[i]->rank; loop++)
      if (!add_dimension(grid, statement_output(pieces->items[i])->strides[loop])) return false;
  }
  for (int d = 0; d + 1 < grid->rank; d++) {
    if (grid->strides[d + 1] % grid->strides[d]) return false;
    grid->sizes[d] = grid->strides[d + 1] / grid->strides[d];
  }
  grid->sizes[grid->rank - 1] = ceil_div(size, grid->strides[grid->rank - 1]);
  return true;
}

/* The reference's position on each dimension. False if one would carry into the next. */
static bool locate(statement_t *statement, size_t index, const grid_t *grid,
                   reference_t *coordinates) {
  for (int d = 0; d < grid->rank; d++) statement_cut_at(statement, index, grid->strides[d]);
  reference_t rest = statement->references.items[index];
  if (rest.offset < 0) return false;
  for (int d = grid->rank; d-- > 0;) {
    coordinates[d] = (reference_t){.offset = rest.offset / grid->strides[d]};
    rest.offset %= grid->strides[d];
    for (int loop = 0; loop < statement->rank; loop++) {
      coordinates[d].strides[loop] = rest.strides[loop] / grid->strides[d];
      rest.strides[loop] %= grid->strides[d];
    }
    if (reference_last(statement, &coordinates[d]) >= grid->sizes[d]) return false;
  }
  return true;
}

/* A piece on the grid: each dimension has one of its loops, or none. */
typedef struct {
  int64_t first[MOST_LOOPS], extents[MOST_LOOPS];
  int loops[MOST_LOOPS];
} box_t;

static bool find_box(statement_t *piece, const grid_t *grid, box_t *box) {
  reference_t coordinates[MOST_LOOPS];
  if (!locate(piece, (size_t)(statement_output(piece) - piece->references.items), grid,
              coordinates))
    return false;
  for (int d = 0; d < grid->rank; d++) {
    loop_set_t loops = reference_loops(piece, &coordinates[d]);
    box->first[d] = coordinates[d].offset;
    box->loops[d] = loops ? last_loop(loops) : -1;
    box->extents[d] = loops ? piece->extents[box->loops[d]] : 1;
    if (loops && (loops != loop_bit(box->loops[d]) || coordinates[d].strides[box->loops[d]] != 1))
      return false;
  }
  return true;
}

static bool boxes_meet(const grid_t *grid, const box_t *a, const box_t *b) {
  for (int d = 0; d < grid->rank; d++)
    if (a->first[d] >= b->first[d] + b->extents[d] || b->first[d] >= a->first[d] + a->extents[d])
      return false;
  return true;
}

static bool pieces_fill(const pieces_t *pieces, const grid_t *grid, const box_t *boxes,
                        int64_t size) {
  for (int i = 0; !pieces->covers && i < pieces->count; i++) {
    size -= statement_points(pieces->items[i], UINT32_MAX);
    for (int j = 0; j < i; j++)
      if (boxes_meet(grid, &boxes[i], &boxes[j])) return false;
  }
  return pieces->covers || !size;
}

/* ---- Taking a piece over ---- */

typedef struct {
  statement_t *reader;
  builder_t b;
  grid_t grid;
  reference_t coordinates[MOST_LOOPS];
} site_t;

static reference_t rebase(const site_t *site, const box_t *box, const reference_t *theirs) {
  reference_t ours = {.buffer = theirs->buffer, .offset = theirs->offset};
  for (int d = 0; d < site->grid.rank; d++) {
    if (box->loops[d] < 0) continue;
    int64_t stride = theirs->strides[box->loops[d]];
    ours.offset += stride * (site->coordinates[d].offset - box->first[d]);
    for (int loop = 0; loop < site->reader->rank; loop++)
      ours.strides[loop] += stride * site->coordinates[d].strides[loop];
  }
  return ours;
}

static MlirValue build_piece(site_t *site, const statement_t *piece, const box_t *box) {
  map_t values = {0};
  LIST_EACH (theirs, piece->references)
    if (!theirs->is_output)
      bind_value(
          &values, theirs->inner,
          statement_add_reference(site->reader, rebase(site, box, theirs), type_of(theirs->inner)));
  MlirValue value = statement_body_clone_slice(&site->b, op_operand(yield_of(piece), 0), &values);
  map_free(&values);
  return value;
}

static MlirValue build_is_inside(site_t *site, const box_t *box) {
  builder_t *b = &site->b;
  MlirValue is_inside = build_bool(b, true);
  for (int d = 0; d < site->grid.rank; d++) {
    reference_t within = site->coordinates[d];
    within.offset -= box->first[d];
    int64_t largest = reference_last(site->reader, &within);
    if (within.offset >= 0 && largest < box->extents[d]) continue;
    if (largest < 0 || within.offset >= box->extents[d]) return build_bool(b, false);
    MlirValue position = statement_add_reference(site->reader, within, index_type(b));
    is_inside = build_and(b, is_inside, build_cmpi(b, "ult", position, ix(b, box->extents[d])));
  }
  return is_inside;
}

static bool take_over(const sequence_t *sequence, statement_t *reader, size_t index,
                      const pieces_t *pieces) {
  reference_t input = reader->references.items[index];
  MlirOperation start = mlirBlockGetFirstOperation(op_body(reader->holder));
  site_t site = {.reader = reader, .b = statement_body_builder(sequence, start)};
  if (!find_grid(pieces, buffer_size(&input), &site.grid)) return false;
  box_t boxes[MOST_PIECES] = {0};
  for (int i = is_background(pieces); i < pieces->count; i++)
    if (!find_box(pieces->items[i], &site.grid, &boxes[i])) return false;
  if (!pieces_fill(pieces, &site.grid, boxes, buffer_size(&input)) ||
      !locate(reader, index, &site.grid, site.coordinates))
    return false;

  MlirValue value = build_piece(&site, pieces->items[0], &boxes[0]);
  for (int i = 1; i < pieces->count; i++) {
    MlirValue is_inside = build_is_inside(&site, &boxes[i]);
    value =
        build_select(&site.b, is_inside, build_piece(&site, pieces->items[i], &boxes[i]), value);
  }
  mlirValueReplaceAllUsesOfWith(input.inner, value);
  statement_drop_unused(reader);
  return true;
}

static bool overwrites_inputs(const statement_t *reader, const pieces_t *pieces) {
  for (int i = 0; i < pieces->count; i++)
    LIST_EACH (output, reader->references)
      if (output->is_output && statement_reads(pieces->items[i], output->buffer)) return true;
  return false;
}

static bool forward_input(sequence_t *sequence, size_t position, size_t index) {
  statement_t *reader = &sequence->statements.items[position];
  const reference_t *input = &reader->references.items[index];
  pieces_t pieces;
  return !input->is_output && input->buffer.ptr && !statement_writes(reader, input->buffer) &&
         find_pieces(sequence, position, input->buffer, &pieces) &&
         !overwrites_inputs(reader, &pieces) && pays(sequence, reader, input, &pieces) &&
         take_over(sequence, reader, index, &pieces);
}

/* ---- Buffers that have to be written all the same ---- */

/* A copy of a buffer onto itself, in its own shape. */
static statement_t build_self_copy(const sequence_t *sequence, const statement_t *like,
                                   MlirValue buffer) {
  statement_t copy = statement_create(sequence, mlirOperationGetLocation(like->holder));
  reference_t whole = {.buffer = buffer, .strides = {1}};
  copy.rank = 1;
  copy.extents[0] = buffer_size(&whole);
  MlirValue value = statement_add_reference(&copy, whole, element_type(type_of(buffer)));
  whole.is_output = true;
  statement_add_reference(&copy, whole, type_of(value));
  mlirOperationSetOperands(yield_of(&copy), 1, &value);
  return copy;
}

/* If the statement is the last piece of a small buffer, one more follows that writes it whole, and
 * so leaves the pieces dead. */
static void join_pieces(sequence_t *sequence, size_t position) {
  const statement_t *last = &sequence->statements.items[position];
  const reference_t *output = statement_output(last);
  pieces_t pieces;
  if (!output || buffer_size(output) > MOST_JOINED_ELEMENTS ||
      sequence_last_writer(sequence, sequence->statements.count, output->buffer) !=
          (ptrdiff_t)position ||
      !find_pieces(sequence, position + 1, output->buffer, &pieces) || pieces.count < 2)
    return;
  for (const statement_t *between = pieces.items[0]; between <= last; between++)
    if (statement_reads(between, output->buffer)) return;
  statement_t joined = build_self_copy(sequence, last, output->buffer);
  if (take_over(sequence, &joined, 0, &pieces))
    sequence_insert(sequence, position + 1, joined);
  else
    statement_free(&joined);
}

void sequence_join_pieces(sequence_t *sequence) {
  for (size_t position = sequence->statements.count; position-- > 0;)
    join_pieces(sequence, position);
}

/* ---- Initial values ---- */

/* A fill joins a reduction's kernel only if it stands right before it. Returns whether the
 * statement has got one of its own for this output. */
static bool repeat_fill(sequence_t *sequence, size_t position, size_t index) {
  const statement_t *reader = &sequence->statements.items[position];
  const reference_t *output = &reader->references.items[index];
  if (!output->is_output || !value_is_used(output->inner) ||
      !statement_overwrites(reader, output->buffer))
    return false;
  ptrdiff_t writer = sequence_last_writer(sequence, position, output->buffer);
  if (writer < 0) return false;
  const statement_t *fill = &sequence->statements.items[writer];
  if (!statement_is_fill(fill) || !statement_overwrites(fill, output->buffer) ||
      !body_is_speculatable(op_body(fill->holder)))
    return false;
  sequence_insert(sequence, position, statement_copy(fill));
  return true;
}

void sequence_forward_values(sequence_t *sequence) {
  for (size_t position = 0; position < sequence->statements.count; position++) {
    /* What it takes over may be forwarded in turn, so it starts again after each. */
    for (size_t i = 0; i < sequence->statements.items[position].references.count;)
      i = forward_input(sequence, position, i) ? 0 : i + 1;
    for (size_t i = 0; i < sequence->statements.items[position].references.count; i++)
      position += repeat_fill(sequence, position, i);
  }
}
