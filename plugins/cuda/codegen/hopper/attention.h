/* What the two halves of the attention generator share. */
#ifndef LOCKSTEP_HOPPER_ATTENTION_H
#define LOCKSTEP_HOPPER_ATTENTION_H

#include "codegen/hopper/softmax.h"

enum {
  KEYS = 128, /* that one step takes */
  KEY_PANELS = KEYS / PANEL,
};

typedef struct {
  softmax_t *softmax;
  operand_t query, key, value;
  epilogue_t epilogue;
  MlirValue extents[NEST_MAX_RANK];
  int key_depth, value_depth; /* in panels */
  int consumers;              /* each has a panel of queries */
  int64_t keys_at, values_at, staging_at;
  MlirValue batches, tiles, steps_per_split;
  MlirValue tops, totals; /* of each split and row, if there are several splits */
  /* Inside the kernel. */
  shared_t shared;
  ring_t query_ring, key_ring, value_ring;
  MlirValue batch, split, first_query, first_step, steps;
} attention_t;

typedef struct {
  MlirValue group, thread; /* which consumer, and which thread in it */
} consumer_thread_t;

/* Of one slot in the ring of keys or of values. */
static inline int64_t stage_bytes(int depth) { return (int64_t)depth * KEY_PANELS * PANEL_BYTES; }

static inline MlirValue first_key_of(builder_t *b, const attention_t *a, MlirValue step) {
  return ix_times(b, ix_add(b, a->first_step, step), KEYS);
}

/* The least and the greatest place in their sequence, of `count` queries from `first` on. Heads
 * that share their keys follow each other, so those queries may reach into the next head's. */
typedef struct {
  MlirValue least, greatest;
} places_t;

places_t attention_find_places(builder_t *b, const attention_t *a, MlirValue first, int count);

/* All that a consumer does, to the store of its rows. */
void attention_consume(builder_t *b, const attention_t *a, consumer_thread_t consumer);

/* One output of the second kernel, from the parts that the splits left. `user` is the attention. */
MlirValue attention_join_splits(builder_t *b, const void *user, MlirValue output, MlirValue line);

#endif
