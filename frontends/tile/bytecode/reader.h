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

_Noreturn void tile_reject(const cursor_t *at, const char *format, ...)
    PRINTF_LIKE(2); /* malformed */
_Noreturn void tile_refuse(const cursor_t *at, const char *format, ...)
    PRINTF_LIKE(2); /* beyond us */
void *reader_allocate(reader_t *reader, size_t count, size_t size);
#define READER_NEW(reader, type, count) ((type *)reader_allocate(reader, count, sizeof(type)))

cursor_t tile_take_bytes(cursor_t *c, uint64_t size);
uint64_t tile_read_fixed(cursor_t *c, int bytes);
uint64_t tile_read_varint(cursor_t *c);
int64_t tile_read_signed_varint(cursor_t *c);
/* Of items that take a byte or more, so it cannot exceed what is left. */
size_t tile_read_count(cursor_t *c);
int tile_read_enum(cursor_t *c, int last, const char *what);
/* Signed integers of `bytes` each, after their count, which it returns. */
int tile_read_list(cursor_t *c, int bytes, int64_t out[MOST_TILE_RANK]);
void tile_skip_padding(cursor_t *c, const uint8_t *origin, uint64_t alignment);

table_t tile_read_table(cursor_t *c, const uint8_t *origin, int offset_bytes, const char *what);
cursor_t table_entry(const cursor_t *user, const table_t *table, uint64_t index);
const char *tile_read_string(cursor_t *c);

/* ---- types.c ---- */

const tile_type_t *tile_read_type(cursor_t *c);

/* ---- attributes.c ---- */

constant_t tile_read_constant(cursor_t *c, const tile_type_t *tile);
constant_t tile_read_identities(cursor_t *c);
void tile_read_assumption(cursor_t *c, tile_op_t *op);
void tile_skip_attribute(cursor_t *c);
void tile_skip_dictionary(cursor_t *c);

/* ---- places.c ---- */

void tile_read_debug_section(cursor_t *c);
void tile_begin_places(cursor_t *c, uint64_t function); /* counted from 1 */
place_t tile_next_place(reader_t *reader, place_t fallback);

/* ---- ops.c ---- */

void tile_read_body(cursor_t *c, const tile_type_t *signature);

/* ---- rules.c: each says whether an op's operands, results and attributes fit together. ---- */

typedef bool rule_t(const tile_op_t *op);
rule_t rule_on_floats, rule_on_integers, rule_on_nothing, rule_compares_floats,
    rule_compares_integers, rule_selects, rule_raises, rule_converts_floats, rule_float_to_integer,
    rule_integer_to_float, rule_extends, rule_truncates, rule_casts_bits, rule_integer_to_pointer,
    rule_pointer_to_integer, rule_casts_pointer, rule_offsets, rule_assumes, rule_asserts,
    rule_prints;
rule_t rule_is_constant_op, rule_is_iota, rule_broadcasts, rule_reshapes, rule_permutes,
    rule_concatenates, rule_extracts, rule_inserts, rule_packs, rule_unpacks, rule_reduces,
    rule_scans, rule_multiplies_floats, rule_multiplies_integers, rule_multiplies_scaled;
rule_t rule_gives_pointer, rule_gives_integers, rule_gives_token, rule_makes_tensor_view,
    rule_makes_tile_view, rule_measures_tensor, rule_measures_index_space, rule_accesses_pointers,
    rule_accesses_view;
rule_t rule_is_for, rule_is_loop, rule_is_if, rule_yields, rule_continues, rule_breaks;

#endif
