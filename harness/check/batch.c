#include "check/batch.h"

static bool find_shapes(const lockstep_entry_t *entry, const arrays_t *inputs, batch_t *batch) {
  for (size_t i = 0; i < inputs->count; i++) {
    const DLTensor *input = &inputs->items[i]->dl_tensor;
    batch->shapes[i].rank = input->ndim;
    for (int d = 0; d < input->ndim; d++) batch->shapes[i].sizes[d] = input->shape[d];
  }
  DLTensor *views = arrays_views(inputs);
  lockstep_error_t error;
  lockstep_status_t status = lockstep_entry_result_shapes(entry, views, inputs->count,
                                                          batch->shapes + inputs->count, &error);
  free(views);
  return status == LOCKSTEP_OK;
}

batch_t batch_find(const checker_t *c, const arrays_t *inputs, double least_elements) {
  enum { MOST_GROWTH = 8 }; /* from arguments to results; so a small check asks for no shapes */
  const lockstep_entry_t *entry = c->reference.entry;
  double elements = 0;
  LIST_EACH (input, *inputs) elements += (double)tensor_count(&(*input)->dl_tensor);
  if (elements * MOST_GROWTH < least_elements || c->prints || c->reference_survey->has_state ||
      c->check.reference || lockstep_entry_launches_kernels(entry))
    return (batch_t){0};

  batch_t batch = {.array_count = inputs->count + lockstep_entry_result_count(entry)};
  batch.axes = NEW_ARRAY(lockstep_axes_t, batch.array_count);
  batch.shapes = NEW_ARRAY(lockstep_shape_t, batch.array_count);
  int count = lockstep_entry_batch_axes(entry, batch.axes);
  if (!count || !find_shapes(entry, inputs, &batch)) return batch;
  for (size_t i = 0; i < batch.array_count; i++)
    for (int d = 0; d < batch.shapes[i].rank; d++)
      if (batch.axes[i].of_dim[d] >= 0)
        batch.whole.along[batch.axes[i].of_dim[d]] = batch.shapes[i].sizes[d];
  for (int axis = 0; axis < count; axis++)
    if (!batch.whole.along[axis]) return batch;
  if (batch_elements(&batch, &batch.whole) >= least_elements) batch.axis_count = count;
  return batch;
}

void batch_free(batch_t *batch) {
  free(batch->axes);
  free(batch->shapes);
}

lockstep_shape_t batch_shape(const batch_t *batch, size_t array, const box_t *sizes) {
  lockstep_shape_t shape = batch->shapes[array];
  for (int d = 0; d < shape.rank; d++) {
    int axis = batch->axes[array].of_dim[d];
    if (axis >= 0) shape.sizes[d] = sizes->along[axis];
  }
  return shape;
}

double batch_elements(const batch_t *batch, const box_t *sizes) {
  double all = 0;
  for (size_t i = 0; i < batch->array_count; i++) {
    lockstep_shape_t shape = batch_shape(batch, i, sizes);
    double elements = 1;
    for (int d = 0; d < shape.rank; d++) elements *= (double)shape.sizes[d];
    all += elements;
  }
  return all;
}
