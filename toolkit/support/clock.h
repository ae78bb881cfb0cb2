#ifndef LOCKSTEP_SUPPORT_CLOCK_H
#define LOCKSTEP_SUPPORT_CLOCK_H

#include <stddef.h>

double clock_seconds(void);                        /* monotonic, and the same in every process */
double clock_median(double *values, size_t count); /* leaves them sorted */

#endif
