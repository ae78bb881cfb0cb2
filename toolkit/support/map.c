/* Open addressing with linear probing, in a table that is a power of two and at most half full. */
#include "support/map.h"

#include "support/memory.h"

static struct map_slot *find_slot(const map_t *map, const void *key) {
  /* Fibonacci hashing: 2^64 over the golden ratio spreads aligned addresses over the high bits. */
  static const uint64_t multiplier = UINT64_C(0x9E3779B97F4A7C15);
  size_t mask = map->capacity - 1;
  size_t at = ((uintptr_t)key * multiplier >> 32) & mask;
  while (map->slots[at].key && map->slots[at].key != key) at = (at + 1) & mask;
  return &map->slots[at];
}

const void *map_get(const map_t *map, const void *key) {
  return map->capacity ? find_slot(map, key)->value : NULL;
}

void map_put(map_t *map, const void *key, const void *value) {
  enum { FIRST_CAPACITY = 32 };
  if (2 * map->count >= map->capacity) {
    map_t grown = {.count = map->count,
                   .capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY};
    grown.slots = NEW_ARRAY(struct map_slot, grown.capacity);
    for (size_t i = 0; i < map->capacity; i++)
      if (map->slots[i].key) *find_slot(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
  }
  struct map_slot *slot = find_slot(map, key);
  map->count += !slot->key;
  *slot = (struct map_slot){key, value};
}

map_t map_copy(const map_t *map) {
  map_t copy = {NEW_ARRAY(struct map_slot, map->capacity), map->count, map->capacity};
  for (size_t i = 0; i < map->capacity; i++) copy.slots[i] = map->slots[i];
  return copy;
}

void map_free(map_t *map) {
  free(map->slots);
  *map = (map_t){0};
}
