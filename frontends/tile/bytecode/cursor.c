/* Numbers, tables and strings, each held to the bytes that are there. */
#include "frontends/tile/bytecode/reader.h"

#include <inttypes.h>

static _Noreturn void fail(const cursor_t *at, lockstep_status_t status, text_t *cause) {
  reader_t *reader = at->reader;
  text_t place = {0};
  if (reader->op && reader->op->place.line > 1) text_append_place(&place, reader->op->place);
  error_set(reader->error, "%s: at byte %td: %s%s", reader->file, at->at - reader->start,
            text_string(&place), cause->data);
  if (reader->error && place.size) reader->error->line = reader->op->place.line;
  text_free(&place);
  text_free(cause);
  reader->status = status;
  longjmp(reader->escape, 1);
}

_Noreturn void tile_reject(const cursor_t *at, const char *format, ...) {
  text_t cause = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&cause, format, arguments);
  va_end(arguments);
  fail(at, LOCKSTEP_INVALID_IR, &cause);
}

_Noreturn void tile_refuse(const cursor_t *at, const char *format, ...) {
  text_t cause = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&cause, format, arguments);
  va_end(arguments);
  fail(at, LOCKSTEP_UNSUPPORTED, &cause);
}

void *reader_allocate(reader_t *reader, size_t count, size_t size) {
  void *memory = alloc_array(count, size);
  LIST_PUSH(&reader->program->allocations, memory);
  return memory;
}

static size_t bytes_left(const cursor_t *c) { return (size_t)(c->end - c->at); }

cursor_t tile_take_bytes(cursor_t *c, uint64_t size) {
  if (size > bytes_left(c))
    tile_reject(c, "the data ends %" PRIu64 " bytes too soon", size - bytes_left(c));
  c->at += size;
  return (cursor_t){c->reader, c->at - size, c->at};
}

uint64_t tile_read_fixed(cursor_t *c, int bytes) {
  uint64_t value = 0;
  memcpy(&value, tile_take_bytes(c, (uint64_t)bytes).at, (size_t)bytes);
  return value;
}

uint64_t tile_read_varint(cursor_t *c) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    uint64_t byte = tile_read_fixed(c, 1);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  tile_reject(c, "a number has more than 64 bits");
}

/* The sign is in the lowest bit. */
int64_t tile_read_signed_varint(cursor_t *c) {
  uint64_t value = tile_read_varint(c);
  return (int64_t)((value >> 1) ^ -(value & 1));
}

size_t tile_read_count(cursor_t *c) {
  uint64_t count = tile_read_varint(c);
  if (count > bytes_left(c))
    tile_reject(c, "%" PRIu64 " items cannot fit in the %zu bytes that are left", count,
                bytes_left(c));
  return count;
}

int tile_read_enum(cursor_t *c, int last, const char *what) {
  uint64_t value = tile_read_varint(c);
  if (value > (uint64_t)last) tile_reject(c, "%" PRIu64 " is no %s", value, what);
  return (int)value;
}

int tile_read_list(cursor_t *c, int bytes, int64_t out[MOST_TILE_RANK]) {
  size_t count = tile_read_count(c);
  if (count > MOST_TILE_RANK)
    tile_refuse(c, "a rank of %zu is above the limit of %d", count, MOST_TILE_RANK);
  int spare_bits = 64 - 8 * bytes;
  for (size_t i = 0; i < count; i++)
    out[i] = (int64_t)(tile_read_fixed(c, bytes) << spare_bits) >> spare_bits;
  return (int)count;
}

void tile_skip_padding(cursor_t *c, const uint8_t *origin, uint64_t alignment) {
  if (!alignment || alignment & (alignment - 1))
    tile_reject(c, "an alignment of %" PRIu64 " is no power of two", alignment);
  tile_take_bytes(c, -(uint64_t)(c->at - origin) & (alignment - 1));
}

table_t tile_read_table(cursor_t *c, const uint8_t *origin, int offset_bytes, const char *what) {
  table_t table = {.what = what, .count = tile_read_count(c), .offset_bytes = offset_bytes};
  if (!table.count) return table;
  tile_skip_padding(c, origin, (uint64_t)offset_bytes);
  table.offsets = tile_take_bytes(c, table.count * (size_t)offset_bytes).at;
  table.data = *c;
  return table;
}

static uint64_t entry_offset(const table_t *table, uint64_t index) {
  if (index == table->count) return bytes_left(&table->data);
  uint64_t offset = 0;
  memcpy(&offset, table->offsets + index * (size_t)table->offset_bytes,
         (size_t)table->offset_bytes);
  return offset;
}

cursor_t table_entry(const cursor_t *user, const table_t *table, uint64_t index) {
  if (index >= table->count)
    tile_reject(user, "there is no %s %" PRIu64 "; the file has %zu", table->what, index,
                table->count);
  uint64_t begin = entry_offset(table, index);
  uint64_t end = entry_offset(table, index + 1);
  cursor_t data = table->data;
  if (begin > end) tile_reject(&data, "%s %" PRIu64 " ends before it begins", table->what, index);
  tile_take_bytes(&data, begin);
  return tile_take_bytes(&data, end - begin);
}

const char *tile_read_string(cursor_t *c) {
  reader_t *reader = c->reader;
  uint64_t index = tile_read_varint(c);
  cursor_t entry = table_entry(c, &reader->strings, index);
  if (!reader->read_strings[index])
    reader->read_strings[index] =
        memcpy(READER_NEW(reader, char, bytes_left(&entry) + 1), entry.at, bytes_left(&entry));
  return reader->read_strings[index];
}
