/* Every parser that the project wrote, behind one function. The first byte chooses the parser. */
#ifndef LOCKSTEP_FUZZ_PARSERS_H
#define LOCKSTEP_FUZZ_PARSERS_H

#include <stddef.h>
#include <stdint.h>

enum { NPY, NPZ, SHAPE, ASSUMPTION, SCHEDULE, PIPELINE, CACHE_ENTRY, SOURCE, TILE_IR, PARSERS };

/* Aborts if a parser breaks a promise. Returns whether it accepted the input. */
int parse_anything(const uint8_t *data, size_t size);

#endif
