/* What the files share that read the bytecode. Every allocation belongs to the program, so a
 * failure can jump straight out. */
#ifndef LOCKSTEP_TILE_READER_H
#define LOCKSTEP_TILE_READER_H

#include "frontends/tile/bytecode/program.h"

#include <setjmp.h>

enum { MAJOR_VERSION = 13, FIRST_MINOR = 1, LAST_MINOR = 5 };

typedef struct reader reader_t;

typedef struct {
  reader_t *reader;
  const uint8_t *at, *end;
} cursor_t;

/* Entries of any size, with an array of their offsets in front. */
typedef struct {
  const char *what;
  size_t count;
  int offset_bytes;
  const uint8_t *offsets;
  cursor_t data;
} table_t;

struct reader {
  tile_program_t *program;
  const char *file;
  const uint8_t *start;
  int minor, most_nesting;
  table_t strings, constants, types, debug_entries;
  const char **read_strings;      /* each is read at its first use */
  const tile_type_t **read_types; /* likewise */
  int type_depth;

  cursor_t debug_functions, debug_places; /* where each function's places begin, and all of those */

  /* In a kernel. */
  tile_kernel_t *kernel;
  cursor_t places;             /* of the ops still to come; empty if there are none */
  LIST(tile_value_t *) values; /* those in scope, by the bytecode's numbers */
  const tile_op_t *op;         /* the one being read */
  int nesting, loop_depth;

  lockstep_status_t status;
  lockstep_error_t *error;
  jmp_buf escape;
};

/* ---- cursor.c ---- */

_Noreturn void reject(const cursor_t *at, const char *format, ...) PRINTF_LIKE(2); /* malformed */
_Noreturn void refuse(const cursor_t *at, const char *format, ...) PRINTF_LIKE(2); /* beyond us */
void *reader_allocate(reader_t *reader, size_t count, size_t size);
#define READER_NEW(reader, type, count) ((type *)reader_allocate(reader, count, sizeof(type)))

cursor_t take_bytes(cursor_t *c, uint64_t size);
uint64_t read_fixed(cursor_t *c, int bytes);
uint64_t read_varint(cursor_t *c);
int64_t read_signed_varint(cursor_t *c);
/* Of items that take a byte or more, so it cannot exceed what is left. */
size_t read_count(cursor_t *c);
int read_enum(cursor_t *c, int last, const char *what);
/* Signed integers of `bytes` each, after their count, which it returns. */
int read_list(cursor_t *c, int bytes, int64_t out[MOST_TILE_RANK]);
void skip_padding(cursor_t *c, const uint8_t *origin, uint64_t alignment);

table_t read_table(cursor_t *c, const uint8_t *origin, int offset_bytes, const char *what);
cursor_t table_entry(const cursor_t *user, const table_t *table, uint64_t index);
const char *read_string(cursor_t *c);

/* ---- types.c ---- */

const tile_type_t *read_type(cursor_t *c);

/* ---- attributes.c ---- */

constant_t read_constant(cursor_t *c, const tile_type_t *tile);
constant_t read_identities(cursor_t *c);
void read_assumption(cursor_t *c, tile_op_t *op);
void skip_attribute(cursor_t *c);
void skip_dictionary(cursor_t *c);

/* ---- places.c ---- */

void read_debug_section(cursor_t *c);
void begin_places(cursor_t *c, uint64_t function); /* counted from 1 */
place_t next_place(reader_t *reader, place_t fallback);

/* ---- ops.c ---- */

void read_body(cursor_t *c, const tile_type_t *signature);

/* ---- rules.c: each says whether an op's operands, results and attributes fit together. ---- */

typedef bool rule_t(const tile_op_t *op);
rule_t on_floats, on_integers, on_nothing, compares_floats, compares_integers, selects, raises,
    converts_floats, float_to_integer, integer_to_float, extends, truncates, casts_bits,
    integer_to_pointer, pointer_to_integer, casts_pointer, offsets, assumes, asserts, prints;
rule_t is_constant_op, is_iota, broadcasts, reshapes, permutes, concatenates, extracts, inserts,
    packs, unpacks, reduces, scans, multiplies_floats, multiplies_integers, multiplies_scaled;
rule_t gives_pointer, gives_integers, gives_token, makes_tensor_view, makes_tile_view,
    measures_tensor, measures_index_space, accesses_pointers, accesses_view;
rule_t is_for, is_loop, is_if, yields, continues, breaks;

#endif
