/* Tokens order a block's ops only in part, so a vector clock would need an entry for each op. This
 * searches the graph instead, which is needed only where two accesses conflict.
 *
 * A search goes backward, latest node first, and stops when all that are left are older than its
 * goal. Two things keep it short. The next search from the same node goes on where it stopped. And
 * a goal remembers one node that follows it, so a chain of blocks that all look for the first one
 * need each look only as far as the block before. */
#include "frontends/tile/watch/order.h"

node_id_t order_add(order_graph_t *graph, node_id_t a, node_id_t b) {
  if (!graph->nodes.count) LIST_PUSH(&graph->nodes, (order_node_t){0});
  LIST_PUSH(&graph->nodes, (order_node_t){.parents = {a, b}});
  return (node_id_t)graph->nodes.count - 1;
}

node_id_t order_join(order_graph_t *graph, node_id_t a, node_id_t b) {
  if (!a || a == b) return b;
  return b ? order_add(graph, a, b) : a;
}

static bool is_reached(const order_graph_t *graph, node_id_t node) {
  return graph->nodes.items[node].reached_from == graph->start;
}

static void reach(order_graph_t *graph, node_id_t node) {
  graph->nodes.items[node].reached_from = graph->start;
  LIST_PUSH(&graph->frontier, node);
  node_id_t *heap = graph->frontier.items;
  size_t at = graph->frontier.count - 1;
  for (; at && heap[(at - 1) / 2] < node; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
  heap[at] = node;
}

static node_id_t take_latest(order_graph_t *graph) {
  node_id_t *heap = graph->frontier.items;
  node_id_t latest = heap[0];
  node_id_t last = heap[--graph->frontier.count];
  size_t at = 0, count = graph->frontier.count;
  for (size_t child; (child = 2 * at + 1) < count; at = child) {
    if (child + 1 < count && heap[child + 1] > heap[child]) child++;
    if (heap[child] <= last) break;
    heap[at] = heap[child];
  }
  heap[at] = last;
  return latest;
}

/* A node may still bear the mark of an earlier search from the same start. What that mark says is
 * true, but the frontier is gone, so the search must go through the node again. */
static void step(order_graph_t *graph) {
  node_id_t latest = take_latest(graph);
  while (graph->frontier.count && graph->frontier.items[0] == latest) take_latest(graph);
  for (int i = 0; i < 2; i++)
    if (graph->nodes.items[latest].parents[i]) reach(graph, graph->nodes.items[latest].parents[i]);
}

bool order_leads_to(order_graph_t *graph, node_id_t earlier, node_id_t later) {
  if (earlier >= later) return earlier == later;
  if (graph->start != later) {
    graph->start = later;
    graph->frontier.count = 0;
    reach(graph, later);
  }
  node_id_t follower = graph->nodes.items[earlier].known_follower;
  while (!is_reached(graph, earlier) && !is_reached(graph, follower)) {
    if (!graph->frontier.count || graph->frontier.items[0] < earlier) return false;
    step(graph);
  }
  graph->nodes.items[earlier].known_follower = later;
  return true;
}

void order_free(order_graph_t *graph) {
  LIST_FREE(&graph->nodes);
  LIST_FREE(&graph->frontier);
}
