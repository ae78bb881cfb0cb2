/* The 16-bit float formats, which C lacks. Narrowing rounds once, to nearest even. */
#ifndef LOCKSTEP_SUPPORT_FLOATS_H
#define LOCKSTEP_SUPPORT_FLOATS_H

#include <stdint.h>

double f16_to_double(uint16_t bits);
double bf16_to_double(uint16_t bits);
uint16_t f16_from_double(double value);
uint16_t bf16_from_double(double value);

#endif
