/* NVIDIA's tools refuse some text that editors write, and that our own reader takes. */
#ifndef LOCKSTEP_PTX_ASCII_H
#define LOCKSTEP_PTX_ASCII_H

#include "support/text.h"

/* The same module on the same lines, as ptxas and the driver take it. The caller frees it. */
text_t ptx_as_ascii(const text_t *source);

#endif
