/* Happens-before, as a graph. A node comes after at most two others, which were made before it. */
#ifndef LOCKSTEP_TILE_ORDER_H
#define LOCKSTEP_TILE_ORDER_H

#include "support/memory.h"

#include <stdbool.h>

typedef uint32_t node_id_t; /* 0 stands for none */

typedef struct {
  node_id_t parents[2];
  node_id_t reached_from;   /* the start of the last search that came by */
  node_id_t known_follower; /* the start of the last search that looked for it, and found it */
} order_node_t;

/* Zero-initialise it to start. */
typedef struct {
  LIST(order_node_t) nodes;
  node_id_t start;          /* of the search in hand */
  LIST(node_id_t) frontier; /* its nodes whose parents are still to be reached; a max-heap */
} order_graph_t;

node_id_t order_add(order_graph_t *graph, node_id_t a, node_id_t b); /* always a new node */
node_id_t order_join(order_graph_t *graph, node_id_t a, node_id_t b);
bool order_leads_to(order_graph_t *graph, node_id_t earlier, node_id_t later); /* or is it */
void order_free(order_graph_t *graph);

#endif
