/* Debug information. Each function lists an entry for itself, and then one for each op in order. */
#include "frontends/tile/bytecode/reader.h"

enum { LOCATION_TAG = 4, CALL_SITE_TAG = 6 };

void tile_read_debug_section(cursor_t *c) {
  reader_t *reader = c->reader;
  const uint8_t *origin = c->at;
  size_t functions = tile_read_count(c);
  tile_skip_padding(c, origin, sizeof(uint32_t));
  reader->debug_functions = tile_take_bytes(c, functions * sizeof(uint32_t));
  size_t places = tile_read_count(c);
  tile_skip_padding(c, origin, sizeof(uint64_t));
  reader->debug_places = tile_take_bytes(c, places * sizeof(uint64_t));
  reader->debug_entries = tile_read_table(c, origin, sizeof(uint32_t), "debug entry");
}

void tile_begin_places(cursor_t *c, uint64_t function) {
  reader_t *reader = c->reader;
  cursor_t starts = reader->debug_functions;
  reader->places = (cursor_t){0};
  if (!function || !starts.at) return;
  if (function > (size_t)(starts.end - starts.at) / sizeof(uint32_t))
    tile_reject(c, "the function's debug information is missing");
  tile_take_bytes(&starts, (function - 1) * sizeof(uint32_t));
  reader->places = reader->debug_places;
  tile_take_bytes(&reader->places, tile_read_fixed(&starts, sizeof(uint32_t)) * sizeof(uint64_t));
}

/* Some of cuTile's functions are written in cuTile, and the user cares about the call. */
static bool is_users(place_t place) { return place.file && !strstr(place.file, "/cuda/tile/"); }

/* `steps` bounds the walk, since entries could form a circle. */
static place_t find_place(const cursor_t *user, uint64_t index, int *steps) {
  if (!index || --*steps < 0) return (place_t){0};
  cursor_t entry = table_entry(user, &user->reader->debug_entries, index - 1);
  uint64_t tag = tile_read_varint(&entry);
  if (tag == CALL_SITE_TAG) {
    place_t callee = find_place(user, tile_read_varint(&entry), steps);
    return is_users(callee) ? callee : find_place(user, tile_read_varint(&entry), steps);
  }
  if (tag != LOCATION_TAG) return (place_t){0};
  tile_read_varint(&entry); /* its scope */
  place_t place = {.file = tile_read_string(&entry)};
  place.line = (int)(tile_read_varint(&entry) & INT32_MAX);
  place.column = (int)(tile_read_varint(&entry) & INT32_MAX);
  return place;
}

place_t tile_next_place(reader_t *reader, place_t fallback) {
  if (reader->places.at == reader->places.end) return fallback;
  int steps = 256;
  place_t place =
      find_place(&reader->places, tile_read_fixed(&reader->places, sizeof(uint64_t)), &steps);
  return place.line ? place : fallback;
}
