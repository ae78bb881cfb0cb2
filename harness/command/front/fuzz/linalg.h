#ifndef LOCKSTEP_FRONT_FUZZ_LINALG_H
#define LOCKSTEP_FRONT_FUZZ_LINALG_H

#include "support/text.h"

#include <stdint.h>

void text_append_linalg_program(text_t *text, uint64_t seed);

#endif
