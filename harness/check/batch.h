/* A function that treats each row, or head, or image, by itself can be checked on fewer of them.
 * rehearsal.c saves time that way, and slabs.c memory. */
#ifndef LOCKSTEP_CHECK_BATCH_H
#define LOCKSTEP_CHECK_BATCH_H

#include "check/checker.h"

#include <lockstep/derive.h>

/* A number for each batch axis. */
typedef struct {
  int64_t along[LOCKSTEP_MAX_RANK];
} box_t;

/* The arrays are the arguments, and then the results. */
typedef struct {
  int axis_count;
  box_t whole;
  size_t array_count;
  lockstep_axes_t *axes;
  lockstep_shape_t *shapes;
} batch_t;

/* For a call of the reference on these inputs, which need no data. It has no axes if the arrays
 * have fewer than `least_elements` together. Free it in any case. */
batch_t batch_find(const checker_t *c, const arrays_t *inputs, double least_elements);
void batch_free(batch_t *batch);
/* An array's shape, and the elements of all arrays, in a batch of these sizes. */
lockstep_shape_t batch_shape(const batch_t *batch, size_t array, const box_t *sizes);
double batch_elements(const batch_t *batch, const box_t *sizes);

#endif
