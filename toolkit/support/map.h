/* A hash map from pointers to pointers. Zero-initialise it to start. */
#ifndef LOCKSTEP_SUPPORT_MAP_H
#define LOCKSTEP_SUPPORT_MAP_H

#include <stddef.h>

typedef struct {
  struct map_slot {
    const void *key, *value;
  } *slots;
  size_t count, capacity;
} map_t;

const void *map_get(const map_t *map, const void *key); /* NULL if absent */
void map_put(map_t *map, const void *key, const void *value);
map_t map_copy(const map_t *map);
void map_free(map_t *map);

#endif
