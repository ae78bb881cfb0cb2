/* If one statement writes a buffer as 4 x 64 and the next reads it as 2 x 2 x 64, the first's loop
 * of 4 is cut in two. That may cut its other buffers in turn, so it goes on until nothing changes.
 * A cut keeps the order of all points, and a nest later joins the loops that it can. */
#include "codegen/simplify/statement.h"

static void cut_loop(statement_t *statement, int loop, int64_t inner) {
  size_t bytes = (size_t)(statement->rank++ - loop) * sizeof(int64_t);
  memmove(&statement->extents[loop + 1], &statement->extents[loop], bytes);
  statement->extents[loop] /= inner;
  statement->extents[loop + 1] = inner;
  LIST_EACH (reference, statement->references) {
    memmove(&reference->strides[loop + 1], &reference->strides[loop], bytes);
    reference->strides[loop] *= inner;
  }
}

bool statement_cut_at(statement_t *statement, size_t reference, int64_t stride) {
  bool has_cut = false;
  for (int loop = 0; loop < statement->rank && statement->rank < MOST_LOOPS; loop++) {
    int64_t step = statement->references.items[reference].strides[loop];
    if (!step || step >= stride || stride % step) continue;
    int64_t inner = stride / step;
    if (inner >= statement->extents[loop] || statement->extents[loop] % inner) continue;
    cut_loop(statement, loop, inner);
    has_cut = true;
  }
  return has_cut;
}

typedef struct {
  statement_t *statement;
  size_t index;
} use_t;
typedef LIST(use_t) use_list_t;

static bool align_uses(const use_list_t *uses) {
  bool has_cut = false;
  LIST_EACH (from, *uses)
    for (int loop = 0; loop < from->statement->rank; loop++) {
      int64_t stride = from->statement->references.items[from->index].strides[loop];
      LIST_EACH (to, *uses) has_cut |= statement_cut_at(to->statement, to->index, stride);
    }
  return has_cut;
}

/* A statement that reads windows shares no kernel with their writer. */
static use_list_t find_uses(const sequence_t *sequence, MlirValue buffer) {
  use_list_t uses = {0};
  LIST_EACH (statement, sequence->statements)
    for (size_t i = 0; i < statement->references.count; i++) {
      const reference_t *reference = &statement->references.items[i];
      if (same_value(reference->buffer, buffer) && !reference_overlaps(statement, reference))
        LIST_PUSH(&uses, (use_t){statement, i});
    }
  return uses;
}

void sequence_align_loops(sequence_t *sequence) {
  LIST(use_list_t) buffers = {0};
  map_t seen = {0};
  LIST_EACH (statement, sequence->statements)
    LIST_EACH (reference, statement->references) {
      if (!reference->is_output || map_get(&seen, reference->buffer.ptr)) continue;
      bind_value(&seen, reference->buffer, reference->buffer);
      LIST_PUSH(&buffers, find_uses(sequence, reference->buffer));
    }
  for (bool has_cut = true; has_cut;) {
    has_cut = false;
    LIST_EACH (uses, buffers) has_cut |= align_uses(uses);
  }
  LIST_EACH (uses, buffers) LIST_FREE(uses);
  LIST_FREE(&buffers);
  map_free(&seen);
}
