/* How each op is laid out in the bytecode. */
#ifndef LOCKSTEP_TILE_FORMS_H
#define LOCKSTEP_TILE_FORMS_H

#include "frontends/tile/bytecode/reader.h"

/* A plural is a count and then that many. */
typedef enum {
  NO_FIELD,
  RESULT,
  RESULTS,
  FLAGS,
  /* Operands. */
  OPERAND,
  OPERANDS,
  TARGET,
  STORED,
  EXPECTED,
  MASK,
  PADDING,
  TOKEN,
  INDICES,
  SIZES,
  STRIDES,
  /* Attributes. */
  ROUNDING,
  SIGN,
  SECOND_SIGN,
  COMPARISON,
  ORDERED,
  REVERSED,
  ORDER,
  SCOPE,
  UPDATE,
  MULTICAST_UPDATE,
  DIM,
  COUNT,
  TEXT,
  PERMUTATION,
  IN_BOUNDS,
  VALUE,
  IDENTITIES,
  ASSUMPTION,
  HINTS,
  IGNORED, /* a number that changes no defined result, such as a promise not to overflow */
  REGIONS,
} field_kind_t;

/* A field is its kind, with these conditions added. */
enum { FIELD_KIND_MASK = 0xFF, SINCE_SHIFT = 8, FLAG_SHIFT = 16, MOST_FIELDS = 12 };
#define SINCE(minor) ((minor) << SINCE_SHIFT)
#define IF_FLAG(bit) (1 << (FLAG_SHIFT + (bit)))

enum { READS = 1, WRITES = 2 };

typedef struct {
  const char *name;
  rule_t *rule;
  int fields[MOST_FIELDS];
  int since; /* the minor version that brought it */
  int memory;
} form_t;

const form_t *tile_find_form(uint64_t opcode); /* NULL if there is none */

#endif
