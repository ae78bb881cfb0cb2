/* The values that a program prints. They are kept as one stream of numbers, since a lowered program
 * prints the same numbers from other places. */
#ifndef LOCKSTEP_CALLS_PRINTED_H
#define LOCKSTEP_CALLS_PRINTED_H

#include "calls/arrays.h"

#include <lockstep/tracking.h>

typedef struct {
  size_t site, count; /* the next so many numbers are from this site */
} printed_run_t;

typedef struct {
  int32_t line;
  DLDataType dtype;
  lockstep_shape_t shape; /* of one print, or flat if there were several */
  size_t count;
} print_site_t;

typedef struct printed {
  LIST(lockstep_tracked_t) numbers; /* an integer's bits are in `value` */
  LIST(printed_run_t) runs;
  LIST(print_site_t) sites;
} printed_t;

void printed_add(printed_t *printed, size_t site, int32_t line, const DLTensor *value);
void printed_free(printed_t *printed);
/* The numbers of `printed`, as an array for each site of `layout`, which has as many; NULL for a
 * site that printed nothing. With `tracked`, floats stay tracked numbers. */
lockstep_status_t printed_arrays(const printed_t *layout, const printed_t *printed, bool tracked,
                                 arrays_t *out, lockstep_error_t *error);

#endif
