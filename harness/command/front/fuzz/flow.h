/* Random programs in which tensors flow through branches, loops and calls. */
#ifndef LOCKSTEP_FRONT_FUZZ_FLOW_H
#define LOCKSTEP_FRONT_FUZZ_FLOW_H

#include "support/text.h"

#include <stdint.h>

void text_append_flow_program(text_t *text, uint64_t seed);

#endif
