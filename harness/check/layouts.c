/* Inputs with memory that the candidate must not use: gaps between their elements, and NaN in the
 * elements that the reference ignores. */
#include "check/checker.h"

#include <math.h>
#include <sys/mman.h>

/* ---- Gaps ---- */

enum { OFFSET = 16 }; /* elements before the first, which keeps it aligned */

/* Each free stride goes past all the others, with a gap. A row's gap keeps the next row aligned.
 * Returns how many elements the view spans. */
static int64_t spread_out(const lockstep_argument_survey_t *type, layout_kind_t layout,
                          view_t *view) {
  enum { ROW_GAP = 16 };
  int rank = view->tensor.ndim, outermost = -1;
  int64_t span = 1;
  for (int d = 0; d < rank; d++) {
    view->strides[d] = type->strides[d];
    if (type->strides[d] != LOCKSTEP_DYNAMIC) span += (view->shape[d] - 1) * type->strides[d];
  }
  for (int step = 0; step < rank; step++) {
    int d = layout == TRANSPOSED ? step : rank - 1 - step;
    if (type->strides[d] != LOCKSTEP_DYNAMIC) continue;
    if (span == 1)
      view->strides[d] = layout == TRANSPOSED && rank > 1 ? 1 : 2 + (layout == TRANSPOSED);
    else
      view->strides[d] = round_up(span, ROW_GAP) + ROW_GAP;
    span += (view->shape[d] - 1) * view->strides[d];
    if (view->shape[d] > 1) outermost = d;
  }
  if (layout != FAR_APART || outermost < 0) return span;
  int64_t steps = view->shape[outermost] - 1;
  int64_t gap = round_up(ceil_div(INT64_C(1) << 31, steps), ROW_GAP);
  view->strides[outermost] += gap;
  return span + steps * gap;
}

/* It is made in the backend's own memory, since a call would close the gaps on the way there. */
static lockstep_status_t copy_with_gaps(lockstep_backend_t *backend, const DLTensor *dense,
                                        int64_t span, view_t *view, DLManagedTensor **out,
                                        lockstep_error_t *error) {
  DLManagedTensor *flat = NULL;
  int64_t lead = OFFSET * dtype_bytes(dense->dtype);
  span += OFFSET;
  TRY(lockstep_buffer_create(NULL, dense->dtype, 1, &span, &flat, error));
  memset(flat->dl_tensor.data, dense->dtype.code == LOCKSTEP_DL_BOOL ? 1 : unwritten_byte(1),
         tensor_bytes(&flat->dl_tensor));
  view->tensor.data = (char *)flat->dl_tensor.data + lead;
  lockstep_status_t status = lockstep_buffer_copy(NULL, &view->tensor, dense, NULL, error);
  if (status == LOCKSTEP_OK) status = arrays_copy_one(backend, &flat->dl_tensor, out, error);
  lockstep_buffer_destroy(flat);
  TRY(status);
  view->tensor.data = (char *)(*out)->dl_tensor.data + lead;
  view->tensor.device = (*out)->dl_tensor.device;
  return LOCKSTEP_OK;
}

typedef struct {
  DLManagedTensor managed;
  void *start;
  size_t bytes;
} mapping_t;

static void release_mapping(DLManagedTensor *managed) {
  mapping_t *mapping = (mapping_t *)managed;
  munmap(mapping->start, mapping->bytes);
  free(mapping);
}

/* The gaps are never touched, so they take no memory. There is room on both sides, so that an
 * offset that wraps at 32 bits finds zeros and does not crash. */
static lockstep_status_t copy_far_apart(const DLTensor *dense, int64_t span, view_t *view,
                                        DLManagedTensor **out, lockstep_error_t *error) {
  size_t margin = (size_t)dtype_bytes(dense->dtype) << 31;
  size_t bytes = 2 * margin + (size_t)(span * dtype_bytes(dense->dtype));
  char *start =
      mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED)
    return FAIL(error, LOCKSTEP_OUT_OF_MEMORY, "there is no room for %zu bytes of addresses",
                bytes);
  madvise(start, bytes, MADV_NOHUGEPAGE);
  mapping_t *mapping = NEW(mapping_t);
  *mapping = (mapping_t){{.deleter = release_mapping}, start, bytes};
  *out = &mapping->managed;
  view->tensor.data = start + margin;
  return lockstep_buffer_copy(NULL, &view->tensor, dense, NULL, error);
}

static bool can_have_gaps(const lockstep_argument_survey_t *type, const DLTensor *array) {
  for (int d = 0; d < array->ndim; d++)
    if (type->strides[d] < LOCKSTEP_DYNAMIC) return false;
  return type->has_free_strides && tensor_count(array);
}

static lockstep_status_t bring_home(lockstep_backend_t *backend, const DLTensor *from,
                                    DLManagedTensor **place, lockstep_error_t *error) {
  DLManagedTensor *home = NULL;
  lockstep_status_t status = arrays_fetch_one(backend, from, &home, error);
  lockstep_buffer_destroy(*place);
  *place = home;
  return status;
}

lockstep_status_t layouts_call_with_gaps(const checker_t *c, const side_t *side,
                                         layout_kind_t layout, const arrays_t *inputs,
                                         const lockstep_call_t *settings, outcome_t *outcome,
                                         lockstep_error_t *error) {
  if (layout == DENSE)
    return call_on_copies(side->entry, side->executable, inputs, settings, outcome, error);
  *outcome = (outcome_t){arrays_create(lockstep_entry_result_count(side->entry)),
                         arrays_create(inputs->count)};
  view_t *views = NEW_ARRAY(view_t, inputs->count);
  DLTensor *arguments = arrays_views(inputs);
  DLManagedTensor **copies = outcome->arguments.items;
  lockstep_status_t status = LOCKSTEP_OK;
  for (size_t i = 0; status == LOCKSTEP_OK && i < inputs->count; i++) {
    const lockstep_argument_survey_t *type = &c->candidate_survey->arguments[i];
    view_init(&views[i], &arguments[i]);
    if (can_have_gaps(type, &arguments[i])) {
      int64_t span = spread_out(type, layout, &views[i]);
      if (layout == FAR_APART)
        status = copy_far_apart(&arguments[i], span, &views[i], &copies[i], error);
      else
        status = copy_with_gaps(side->backend, &arguments[i], span, &views[i], &copies[i], error);
      arguments[i] = views[i].tensor;
    } else if (lockstep_entry_argument(side->entry, i)->written) {
      status = arrays_copy_one(NULL, &arguments[i], &copies[i], error);
      if (status == LOCKSTEP_OK) arguments[i] = copies[i]->dl_tensor;
    }
  }
  lockstep_call_t call = *settings;
  call.memref_offset = OFFSET;
  call.arguments = arguments;
  call.argument_count = inputs->count;
  call.results = outcome->results.items;
  call.result_count = outcome->results.count;
  if (status == LOCKSTEP_OK) status = lockstep_call(side->executable, &call, error);
  if (status == LOCKSTEP_OK) status = lockstep_backend_synchronize(side->backend, NULL, error);
  for (size_t i = 0; status == LOCKSTEP_OK && i < inputs->count; i++)
    if (copies[i]) status = bring_home(side->backend, &arguments[i], &copies[i], error);
  LIST_EACH (result, outcome->results)
    if (status == LOCKSTEP_OK)
      status = bring_home(side->backend, &(*result)->dl_tensor, result, error);
  free(arguments);
  free(views);
  if (status != LOCKSTEP_OK) outcome_free(outcome);
  return status;
}

/* ---- Elements that the reference ignores ---- */

typedef struct {
  const checker_t *c;
  trial_t *trial;
  const DLTensor *array;
  int runs_left;
  int64_t poisoned;
} search_t;

/* The elements whose position, in steps of `stride` and modulo `size`, is from `first` to `end`. */
typedef struct {
  int64_t stride, size, first, end;
} slab_t;

static int64_t fill_slab(const DLTensor *array, slab_t slab, double value) {
  int64_t changed = 0;
  for (int64_t i = 0, count = number_count(array); i < count; i++) {
    int64_t position = i / parts_of(array->dtype) / slab.stride % slab.size;
    if (position < slab.first || position >= slab.end) continue;
    changed += !same_float(get_float(array, i), value);
    array_set_float(array, i, value);
  }
  return changed;
}

static bool same_arrays(const arrays_t *a, const arrays_t *b) {
  for (size_t i = 0; i < a->count; i++)
    if (a->items[i] && !array_same_bits(&a->items[i]->dl_tensor, &b->items[i]->dl_tensor))
      return false;
  return true;
}

static bool keeps_its_answer(search_t *s) {
  const side_t *side = &s->c->reference;
  const outcome_t *expected = &s->trial->reference.outcome;
  listener_t listener = {.entry = side->entry, .backend = side->backend};
  lockstep_call_t quiet = call_with_listener(&listener, true);
  outcome_t outcome = {0};
  lockstep_error_t error;
  s->runs_left--;
  bool keeps = call_on_copies(side->entry, side->executable, &s->trial->inputs, &quiet, &outcome,
                              &error) == LOCKSTEP_OK &&
               same_arrays(&expected->results, &outcome.results) &&
               same_arrays(&expected->arguments, &outcome.arguments);
  outcome_free(&outcome);
  faults_free(&listener.faults);
  return keeps;
}

/* A maximum may pass over a NaN that it reads, so numbers of both signs are tried too. */
static bool poison_if_ignored(search_t *s, slab_t slab) {
  static const double probes[] = {NAN, 1e4, -1e4, NAN};
  void *saved = NEW_ARRAY(char, tensor_bytes(s->array));
  memcpy(saved, s->array->data, tensor_bytes(s->array));
  int64_t changed = fill_slab(s->array, slab, probes[0]);
  bool is_ignored = true;
  for (size_t i = 1; changed && is_ignored && i < COUNT_OF(probes); i++) {
    is_ignored = keeps_its_answer(s);
    fill_slab(s->array, slab, probes[i]);
  }
  if (is_ignored)
    s->poisoned += changed;
  else
    memcpy(s->array->data, saved, tensor_bytes(s->array));
  free(saved);
  return is_ignored;
}

/* Ever finer pieces, from the end, where padding mostly is. */
static void search_dimension(search_t *s, int64_t stride, int64_t size) {
  enum { RUNS_PER_DIMENSION = 128 };
  s->runs_left = RUNS_PER_DIMENSION;
  for (int64_t piece = power_of_two_above(size); piece > 0 && size > 0; piece /= 2)
    for (int64_t end = size; end > 0 && s->runs_left > 0; end -= piece)
      poison_if_ignored(s, (slab_t){stride, size, end - piece, end});
}

int64_t layouts_poison_unread(const checker_t *c, const wishes_t *wishes, trial_t *trial) {
  search_t s = {.c = c, .trial = trial};
  for (size_t i = 0; i < trial->inputs.count; i++) {
    s.array = &trial->inputs.items[i]->dl_tensor;
    if (wishes->given.items[i] || !holds_floats(s.array->dtype) || evidence_is_written(c, i))
      continue;
    int64_t stride = 1;
    for (int d = s.array->ndim - 1; d >= 0; stride *= s.array->shape[d--])
      search_dimension(&s, stride, s.array->shape[d]);
    if (s.array->ndim != 1) search_dimension(&s, 1, tensor_count(s.array));
  }
  return s.poisoned;
}
