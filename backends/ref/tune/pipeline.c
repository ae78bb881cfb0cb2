/* Runs several nests on one block of rows after another, so that what one makes is still in the
 * cache when the next needs it: the steps of a softmax or a norm, or a padding and its window.
 *
 * A nest's row loops are its first few parallel ones, as many in each nest. If all accesses to what
 * the nests write have those as their leading indices, no block needs anything from another. A
 * buffer that only these nests use then shrinks to one block, and each task has its own. Loops and
 * dimensions of size 1 do not count anywhere. */
#include "ref/tune/tune.h"

#include "ir/effects.h"
#include "lower/guards.h"

enum {
  MOST_NESTS = 24,
  BLOCK_BYTES = 32 << 10, /* of the largest buffer: a few stay in the nearest caches */
  LARGE_BLOCK_BYTES =
      256 << 10,    /* past this, losing threads may cost more than the cache gains... */
  MANY_BLOCKS = 32, /* ...unless there are so many */
  UNKNOWN = -1,
};

typedef struct {
  const nest_t *items;
  size_t count;
} nests_t;

/* The nest's nth parallel loop, or -1. */
static int row_loop(const nest_t *nest, int n) {
  for (int loop = 0; loop < nest->parallel_rank; loop++)
    if (!ir_is_constant(nest->extents[loop], 1) && n-- == 0) return loop;
  return -1;
}

static loop_set_t row_loops(const nest_t *nest, int first, int end) {
  loop_set_t loops = 0;
  for (int n = first; n < end; n++) loops |= loop_bit(row_loop(nest, n));
  return loops;
}

static int count_loops(const nest_t *nest, int end) {
  int count = 0;
  for (int loop = 0; loop < end; loop++) count += !ir_is_constant(nest->extents[loop], 1);
  return count;
}

static int64_t size_of(MlirValue memref, int dim) {
  return mlirShapedTypeGetDimSize(type_of(memref), dim);
}

/* ---- The depth: how many row loops there can be ---- */

static int dims_kept_by_slice(MlirOperation subview) {
  MlirValue source = op_operand(subview, 0);
  int kept = 0;
  for (int d = 0; d < rank_of(type_of(source)); d++) {
    mixed_t size = ir_subview_part(subview, SUBVIEW_SIZES, d);
    mixed_t stride = ir_subview_part(subview, SUBVIEW_STRIDES, d);
    if (size.value.ptr || size.constant != size_of(source, d) || stride.value.ptr ||
        stride.constant != 1)
      break;
    kept += size.constant != 1;
  }
  return kept;
}

static int dims_kept_by_reshape(MlirOperation reshape, MlirValue expanded) {
  int kept = 0, dim = 0;
  for (int group = 0; group < mlirArrayAttrGetNumElements(op_attr(reshape, "reassociation"));
       group++) {
    int proper = 0;
    for (intptr_t i = 0; i < lower_group_length(reshape, group); i++)
      proper += size_of(expanded, dim++) != 1;
    if (proper > 1) break;
    kept += proper;
  }
  return kept;
}

/* How many leading dimensions a view has in common with the buffer that it shows. */
static int dims_kept(MlirValue memref) {
  MlirOperation view = defining_op(memref);
  if (!op_is_view(view)) return NEST_MAX_RANK;
  int kept = 0;
  if (op_is(view, "memref.subview")) kept = dims_kept_by_slice(view);
  if (op_is(view, "memref.expand_shape")) kept = dims_kept_by_reshape(view, memref);
  if (op_is(view, "memref.collapse_shape")) kept = dims_kept_by_reshape(view, op_operand(view, 0));
  return (int)min_i64(kept, dims_kept(op_operand(view, 0)));
}

static int indexing_loop(const access_t *access, int dim) {
  MlirAffineExpr expr = mlirAffineMapGetResult(access->map, dim);
  return mlirAffineExprIsADim(expr) ? (int)mlirAffineDimExprGetPosition(expr) : NEST_MAX_RANK;
}

/* How many of the buffer's leading dimensions are indexed by the row loops. */
static int leading_rows(const nest_t *nest, const access_t *access) {
  int rows = 0;
  for (int d = 0; d < rank_of(type_of(access->memref)); d++) {
    if (size_of(access->memref, d) == 1) continue;
    if (indexing_loop(access, d) != row_loop(nest, rows)) break;
    rows++;
  }
  return (int)min_i64(rows, dims_kept(access->memref));
}

/* A block of rows would cut up a buffer that lies the other way round. */
static int rows_before_transposition(const nest_t *nest, const access_t *access) {
  int n = 0;
  for (int row; (row = row_loop(nest, n)) >= 0; n++)
    for (int loop = row + 1; loop < nest->rank && access_is_contiguous(access, row); loop++)
      if (access_moves(access, loop) && !ir_is_constant(nest->extents[loop], 1)) return n;
  return n;
}

static bool have_one_root(const access_t *a, const access_t *b) {
  return a->memref.ptr && b->memref.ptr &&
         same_value(ir_memory_root(a->memref), ir_memory_root(b->memref));
}

static bool body_reads_output(const nest_t *reader, const nest_t *writer) {
  effect_list_t effects = {0};
  bool reads = !ir_collect_effects(nest_anchor(reader)->op, &effects);
  LIST_EACH (effect, effects)
    LIST_EACH (access, writer->accesses)
      reads |= access->written && ir_may_alias(effect->memref, access->memref);
  LIST_FREE(&effects);
  return reads;
}

/* The depth at which two nests are safe together. Raises `shared` to that of the data that they
 * have in common, up to which their row loops are known to be equally long. */
static int depth_of_pair(const nest_t *first, const nest_t *second, int *shared) {
  if (body_reads_output(first, second) || body_reads_output(second, first)) return 0;
  int depth = NEST_MAX_RANK;
  LIST_EACH (a, first->accesses)
    LIST_EACH (b, second->accesses) {
      if (!a->memref.ptr || !b->memref.ptr) continue;
      int rows = 0;
      if (have_one_root(a, b)) rows = (int)min_i64(leading_rows(first, a), leading_rows(second, b));
      *shared = (int)max_i64(*shared, rows);
      if ((a->written || b->written) && ir_may_alias(a->memref, b->memref))
        depth = (int)min_i64(depth, rows);
    }
  return depth;
}

/* The depth that the last of the nests allows. */
static int depth_of_last(nests_t nests) {
  const nest_t *last = &nests.items[nests.count - 1];
  int depth = count_loops(last, last->parallel_rank);
  int shared = nests.count > 1 ? 0 : depth;
  LIST_EACH (access, last->accesses)
    depth = (int)min_i64(depth, rows_before_transposition(last, access));
  for (const nest_t *earlier = nests.items; earlier < last; earlier++)
    depth = (int)min_i64(depth, depth_of_pair(earlier, last, &shared));
  contraction_t contraction; /* which has blocks of its own */
  return nest_match_contraction(last, &contraction) ? 0 : (int)min_i64(depth, shared);
}

/* ---- The size of a block ---- */

/* The most bytes that one row has in any buffer, or UNKNOWN. */
static int64_t row_bytes(nests_t nests, int depth) {
  int64_t most = 1;
  LIST_EACH (nest, nests)
    LIST_EACH (access, nest->accesses) {
      if (!access->memref.ptr || leading_rows(nest, access) < depth) continue;
      int64_t bytes = type_bytes(element_type(type_of(access->memref)));
      for (int d = 0; d < rank_of(type_of(access->memref)); d++) {
        if (row_loops(nest, 0, depth) & loop_bit(indexing_loop(access, d))) continue;
        if (is_dynamic(size_of(access->memref, d))) return UNKNOWN;
        bytes *= size_of(access->memref, d);
      }
      most = max_i64(most, bytes);
    }
  return most;
}

static int64_t count_rows(const nest_t *nest, int depth) {
  int64_t rows = 1, extent = 0;
  for (int n = 0; n < depth; n++) {
    if (!constant_int(nest->extents[row_loop(nest, n)], &extent)) return UNKNOWN;
    rows *= extent;
  }
  return rows;
}

/* An ordered reduction of a whole row fills its lanes with rows. */
static int least_height(nests_t nests, int depth) {
  LIST_EACH (nest, nests)
    if (nest_reduces(nest) && count_loops(nest, nest->parallel_rank) == depth)
      return MOST_SQUARE_LANES;
  return 1;
}

static int most_loops(nests_t nests) {
  int most = 0;
  LIST_EACH (nest, nests) most = (int)max_i64(most, count_loops(nest, nest->rank));
  return most;
}

static bool has_good_blocks(nests_t nests, int depth) {
  int64_t bytes = row_bytes(nests, depth);
  int64_t height = least_height(nests, depth);
  if (bytes == UNKNOWN) return most_loops(nests) == depth + 1;
  return bytes * height <= LARGE_BLOCK_BYTES ||
         count_rows(nests.items, depth) >= height * MANY_BLOCKS;
}

/* 0 if the nests are not to run together. Fewer row loops leave longer ones to the generators. */
static int choose_depth(nests_t nests, int most) {
  int depth = (int)min_i64(most, most_loops(nests) - 1);
  while (depth > 1 && row_bytes(nests, depth - 1) != UNKNOWN &&
         row_bytes(nests, depth - 1) <= 2 * (int64_t)BLOCK_BYTES)
    depth--;
  return depth > 0 && has_good_blocks(nests, depth) ? depth : 0;
}

/* Takes nests for as long as they go well together. */
static nests_t gather_nests(const nest_t *first, size_t available, int *depth) {
  nests_t nests = {first, 0};
  for (int most = NEST_MAX_RANK; nests.count < available && nests.count < MOST_NESTS;
       nests.count++) {
    nests_t more = {first, nests.count + 1};
    most = (int)min_i64(most, depth_of_last(more));
    int chosen = choose_depth(more, most);
    if (nests.count && !chosen) break;
    *depth = chosen;
  }
  return nests;
}

/* ---- Emitting ---- */

static bool is_used_only_by(MlirValue memref, nests_t nests) {
  FOR_EACH_USE (use, memref) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    bool is_inside = op_reads_only_metadata(user) ||
                     (op_is_view(user) && is_used_only_by(op_result(user, 0), nests));
    LIST_EACH (nest, nests) is_inside |= nest_anchor(nest)->op.ptr == user.ptr;
    if (!is_inside) return false;
  }
  return true;
}

static bool can_shrink(MlirValue root, nests_t nests, int depth) {
  MlirOperation first = nest_anchor(nests.items)->op;
  if (!op_is(defining_op(root), "memref.alloc") || !ir_has_identity_layout(type_of(root)) ||
      ir_defining_block(root).ptr != mlirOperationGetBlock(first).ptr)
    return false;
  LIST_EACH (nest, nests)
    LIST_EACH (access, nest->accesses)
      if (access->memref.ptr && same_value(ir_memory_root(access->memref), root) &&
          leading_rows(nest, access) < depth)
        return false;
  return is_used_only_by(root, nests);
}

static MlirValue build_row_length(builder_t *b, MlirValue root, int depth) {
  MlirValue length = ix(b, 1);
  for (int d = 0; d < rank_of(type_of(root)); d++)
    if (size_of(root, d) != 1 && depth-- <= 0) length = ix_mul(b, length, build_dim(b, root, d));
  return length;
}

typedef struct {
  MlirValue root, row_length, scratch;
} shrunk_t;
typedef LIST(shrunk_t) shrunk_list_t;

static shrunk_list_t find_shrinkable(builder_t *b, nests_t nests, int depth) {
  shrunk_list_t found = {0};
  LIST_EACH (nest, nests)
    LIST_EACH (access, nest->accesses) {
      if (!access->written) continue;
      MlirValue root = ir_memory_root(access->memref);
      bool is_new = true;
      LIST_EACH (known, found) is_new &= !same_value(known->root, root);
      if (is_new && can_shrink(root, nests, depth))
        LIST_PUSH(&found, (shrunk_t){root, build_row_length(b, root, depth), NO_VALUE});
    }
  return found;
}

/* The row loops from the nth on, if every access walks them as one, are cut into blocks. */
static int first_blocked_loop(nests_t nests, int depth) {
  int first = 0;
  LIST_EACH (nest, nests)
    LIST_EACH (access, nest->accesses)
      while (!access_stride_over(nest, access, row_loops(nest, first, depth)).ptr) first++;
  return first;
}

/* Cuts the nest down to `height` rows, from `first_row` on. */
static void restrict_to_block(builder_t *b, nest_t *nest, int depth, MlirValue first_row,
                              MlirValue height, const shrunk_list_t *shrunk) {
  loop_set_t rows = row_loops(nest, 0, depth);
  point_t corner = {0};
  nest_locate(b, nest, rows, first_row, &corner);
  LIST_EACH (access, nest->accesses) {
    access->offset = access_index(b, access, &corner);
    LIST_EACH (buffer, *shrunk) {
      if (!access->memref.ptr || !same_value(ir_memory_root(access->memref), buffer->root))
        continue;
      access->flat = buffer->scratch;
      access->offset = ix_sub(b, access->offset, ix_mul(b, first_row, buffer->row_length));
    }
  }
  for (int loop = 0; loop < nest->parallel_rank; loop++)
    if (rows & loop_bit(loop)) nest->extents[loop] = loop == last_loop(rows) ? height : ix(b, 1);
}

static MlirValue choose_height(builder_t *b, nests_t nests, int depth) {
  int64_t least = least_height(nests, depth);
  int64_t bytes = row_bytes(nests, depth);
  if (bytes != UNKNOWN) return ix(b, max_i64(BLOCK_BYTES / bytes / least, 1) * least);
  MlirValue length = ix(b, 1);
  LIST_EACH (nest, nests)
    length = ix_max(b, length, nest_size(b, nest, all_loops(nest) & ~row_loops(nest, 0, depth)));
  MlirValue fitting = ix_div(b, ix(b, BLOCK_BYTES / (int64_t)sizeof(float) / least), length);
  return ix_times(b, ix_max(b, fitting, ix(b, 1)), least);
}

static void emit_blocks(builder_t *b, nest_t *stages, nests_t nests, int depth) {
  int blocked = first_blocked_loop(nests, depth);
  MlirValue one = ix(b, 1);
  MlirValue bands = nest_size(b, stages, row_loops(stages, 0, blocked));
  MlirValue rows = nest_size(b, stages, row_loops(stages, blocked, depth));
  MlirValue height = ix_min(b, choose_height(b, nests, depth), ix_max(b, rows, one));
  MlirValue blocks = ix_ceil_div(b, rows, height), first = NO_VALUE, end = NO_VALUE;
  shrunk_list_t shrunk = find_shrinkable(b, nests, depth);

  MlirValue points = ix(b, 0);
  LIST_EACH (nest, nests) points = ix_add(b, points, nest_size(b, nest, all_loops(nest)));

  tasks_t tasks = ref_begin_shares(b, ix_mul(b, bands, blocks),
                                   ref_count_useful_threads(b, points, TASK_POINTS), &first, &end);
  LIST_EACH (buffer, shrunk)
    buffer->scratch = build_alloc(b, element_type(type_of(buffer->root)),
                                  VALUES(ix_mul(b, height, buffer->row_length)));
  loop_t block = begin_range(b, first, end, 1);
  blocks = ix_max(b, blocks, one);
  MlirValue top = ix_mul(b, ix_rem(b, block.index, blocks), height);
  MlirValue first_row = ix_add(b, ix_mul(b, ix_div(b, block.index, blocks), rows), top);
  if (!ir_is_constant(ix_rem(b, rows, height), 0)) height = ix_min(b, height, ix_sub(b, rows, top));
  for (size_t i = 0; i < nests.count; i++) {
    restrict_to_block(b, &stages[i], depth, first_row, height, &shrunk);
    ref_emit_nest(b, &stages[i]);
  }
  ir_end_for(b, &block, NULL);
  tasks_end(b, &tasks);
  LIST_FREE(&shrunk);
}

size_t ref_emit_pipeline(nest_t *nests, size_t available) {
  int depth = 0;
  nests_t taken = gather_nests(nests, available, &depth);
  /* All that they use is defined where the last one stands. */
  builder_t b = builder_before(nest_anchor(&nests[taken.count - 1])->op);
  if (taken.count == 1)
    ref_emit_nest(&b, nests);
  else
    emit_blocks(&b, nests, taken, depth);
  return taken.count;
}
