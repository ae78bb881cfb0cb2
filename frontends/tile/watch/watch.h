/* Finds the races of one launch, by Tile IR's memory model. The blocks run one after another, and
 * tell it each element that they touch in an array that is written. */
#ifndef LOCKSTEP_TILE_WATCH_H
#define LOCKSTEP_TILE_WATCH_H

#include <lockstep/tile.h>

enum { TILE_OFFSET_BITS = LOCKSTEP_TILE_OFFSET_BITS };

/* What a memory op does. Above these stands the size of its elements. */
enum {
  TILE_READS = 1,
  TILE_WRITES = 2,
  TILE_ATOMIC = 4, /* for the whole device, or more */
  TILE_ATOMIC_IN_BLOCK = 8,
  TILE_ACQUIRES = 16,
  TILE_RELEASES = 32,
  TILE_BYTES_SHIFT = 8,
};

/* Its strings outlive the watch. */
typedef struct {
  const char *file, *op;
  int line, column;
  int traits;
} tile_site_t;

/* Stands for all that happens before it. 0 stands for nothing. */
typedef uint32_t tile_token_t;

typedef struct tile_watch tile_watch_t;
tile_watch_t *tile_watch_create(void);
void tile_watch_destroy(tile_watch_t *watch); /* accepts NULL */

/* `least_bytes` is the size of the smallest access to it. Doing this again forgets all accesses.
 * False if there is no memory for it. */
bool tile_watch_array(tile_watch_t *watch, size_t array, const char *name, int64_t count,
                      int element_bytes, int least_bytes);
void tile_watch_block(tile_watch_t *watch, const int64_t block[3]);

/* A memory op, which waits for `token`. */
void tile_watch_begin(tile_watch_t *watch, const tile_site_t *site, tile_token_t token);
/* `changes_nothing` is for a store of what was there, and for a compare-and-swap that failed. */
void tile_watch_touch(tile_watch_t *watch, uint64_t address, bool changes_nothing);
tile_token_t tile_watch_end(tile_watch_t *watch);
tile_token_t tile_watch_join(tile_watch_t *watch, tile_token_t a, tile_token_t b);

/* Tells the visitors, which may be NULL. With a race, it returns LOCKSTEP_KERNEL_FAULT. */
lockstep_status_t tile_watch_report(const tile_watch_t *watch, lockstep_fault_visitor_t visit_fault,
                                    lockstep_note_visitor_t visit_note, void *user,
                                    lockstep_error_t *error);

#endif
