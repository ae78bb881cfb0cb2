/* Two accesses to a place race if one writes, neither happens before the other, and they are not
 * both atomic at a scope that covers both. Tokens order a block's ops, and program order does not.
 * An acquire that reads what a release wrote, or an atomic update of that, orders two blocks.
 *
 * Each run of a memory op is an event. Each place has a cell, with its last plain store and a list
 * of the events since. Lists are never changed, so the cells that an op touches share theirs. */
#include "frontends/tile/watch/watch.h"

#include "frontends/tile/watch/order.h"
#include "support/error.h"

#include <inttypes.h>

/* What an event was to a cell; each is a bit. */
enum {
  PLAIN_LOAD = 1,
  TWIN_STORE = 2, /* a plain store that raced with a later one of the same value */
  ATOMIC_LOAD = 4,
  ATOMIC_STORE = 8,
  BLOCK_LOAD = 16, /* these two are atomic only within their block */
  BLOCK_STORE = 32,
  ANY_STORE = TWIN_STORE | ATOMIC_STORE | BLOCK_STORE,
  ANY_ROLE = 63,
};

/* Past this many, there is a note in place of more memory. */
enum { MOST_NODES = 1 << 27 };

typedef uint32_t event_id_t, link_id_t; /* 0 stands for none */

typedef struct {
  uint32_t site, block;
  node_id_t node;
} event_t;

typedef struct {
  event_id_t event;
  link_id_t rest;
  uint8_t role, roles; /* its own, and those of the whole list */
} link_t;

typedef struct {
  event_id_t store;
  link_id_t since;
  node_id_t released; /* what an acquire gets here */
} cell_t;

typedef struct {
  const char *name;
  cell_t *cells;
  uint64_t bytes;
  int element_bytes, cell_bytes;
} shadow_t;

typedef struct {
  event_id_t earlier, later;
  size_t array;
  int64_t element, count;
  bool is_harmless;
} race_t;

typedef struct {
  int64_t at[3];
} block_t;

struct tile_watch {
  LIST(shadow_t) arrays;
  LIST(tile_site_t) sites;
  LIST(block_t) blocks;
  LIST(event_t) events;
  LIST(link_t) links;
  LIST(race_t) races;
  order_graph_t order;
  bool gave_up;

  /* The op in hand. */
  event_id_t event;
  int traits;
  node_id_t awaited, acquired, last_acquired;
  size_t array;
  int64_t element;
  struct {
    cell_t before, after;
    bool changes_nothing, is_valid;
  } last; /* its last step without a race, which most of its cells repeat */
};

tile_watch_t *tile_watch_create(void) {
  tile_watch_t *watch = NEW(tile_watch_t);
  LIST_PUSH(&watch->events, (event_t){0});
  LIST_PUSH(&watch->links, (link_t){0});
  return watch;
}

void tile_watch_destroy(tile_watch_t *watch) {
  if (!watch) return;
  LIST_EACH (array, watch->arrays) free(array->cells);
  LIST_FREE(&watch->arrays);
  LIST_FREE(&watch->sites);
  LIST_FREE(&watch->blocks);
  LIST_FREE(&watch->events);
  LIST_FREE(&watch->links);
  LIST_FREE(&watch->races);
  order_free(&watch->order);
  free(watch);
}

bool tile_watch_array(tile_watch_t *watch, size_t array, const char *name, int64_t count,
                      int element_bytes, int least_bytes) {
  while (watch->arrays.count <= array) LIST_PUSH(&watch->arrays, (shadow_t){0});
  shadow_t *shadow = &watch->arrays.items[array];
  uint64_t bytes = (uint64_t)count * (uint64_t)element_bytes;
  free(shadow->cells);
  cell_t *cells = calloc(bytes / (uint64_t)least_bytes + 1, sizeof *cells);
  *shadow = (shadow_t){name, cells, cells ? bytes : 0, element_bytes, least_bytes};
  return cells;
}

void tile_watch_block(tile_watch_t *watch, const int64_t block[3]) {
  if (!watch->gave_up) LIST_PUSH(&watch->blocks, (block_t){{block[0], block[1], block[2]}});
}

static uint32_t find_site(tile_watch_t *watch, const tile_site_t *site) {
  LIST_EACH (known, watch->sites)
    if (known->line == site->line && known->column == site->column && known->file == site->file &&
        known->op == site->op && known->traits == site->traits)
      return (uint32_t)(known - watch->sites.items);
  LIST_PUSH(&watch->sites, *site);
  return (uint32_t)watch->sites.count - 1;
}

void tile_watch_begin(tile_watch_t *watch, const tile_site_t *site, tile_token_t token) {
  watch->gave_up |= watch->order.nodes.count + watch->links.count > MOST_NODES;
  if (watch->gave_up) return;
  event_t event = {find_site(watch, site), (uint32_t)watch->blocks.count - 1,
                   order_add(&watch->order, token, 0)};
  watch->event = (event_id_t)watch->events.count;
  LIST_PUSH(&watch->events, event);
  watch->traits = site->traits;
  watch->awaited = token;
  watch->acquired = watch->last_acquired = 0;
  watch->last.is_valid = false;
}

tile_token_t tile_watch_join(tile_watch_t *watch, tile_token_t a, tile_token_t b) {
  return watch->gave_up ? 0 : order_join(&watch->order, a, b);
}

tile_token_t tile_watch_end(tile_watch_t *watch) {
  return tile_watch_join(watch, watch->events.items[watch->event].node, watch->acquired);
}

/* ---- Accesses ---- */

static bool is_same_block(const tile_watch_t *watch, event_id_t a, event_id_t b) {
  return watch->events.items[a].block == watch->events.items[b].block;
}

/* One for each pair of sites and each way to race. */
static void add_race(tile_watch_t *watch, event_id_t earlier, bool is_harmless) {
  const event_t *events = watch->events.items;
  event_id_t later = watch->event;
  watch->last.is_valid = false;
  LIST_EACH (race, watch->races)
    if (events[race->earlier].site == events[earlier].site &&
        events[race->later].site == events[later].site && race->is_harmless == is_harmless &&
        is_same_block(watch, race->earlier, race->later) == is_same_block(watch, earlier, later)) {
      race->count++;
      return;
    }
  LIST_PUSH(&watch->races, (race_t){earlier, later, watch->array, watch->element, 1, is_harmless});
}

/* What the op itself acquires does not count: had its block run first, there would have been
 * nothing to acquire. So a sum that one block zeroes races with the other blocks' atomic adds. */
static bool comes_after(tile_watch_t *watch, event_id_t earlier) {
  return order_leads_to(&watch->order, watch->events.items[earlier].node, watch->awaited);
}

static int role_of(int traits, bool writes) {
  if (traits & TILE_ATOMIC) return writes ? ATOMIC_STORE : ATOMIC_LOAD;
  if (traits & TILE_ATOMIC_IN_BLOCK) return writes ? BLOCK_STORE : BLOCK_LOAD;
  return writes ? TWIN_STORE : PLAIN_LOAD;
}

/* The first race is enough, and a long list would make each access slow. */
static void check_list(tile_watch_t *watch, link_id_t list, int conflicts) {
  bool is_atomic = watch->traits & (TILE_ATOMIC | TILE_ATOMIC_IN_BLOCK);
  for (link_t link; (link = watch->links.items[list]).roles & conflicts; list = link.rest) {
    bool share_scope = is_atomic && !(link.role & (PLAIN_LOAD | TWIN_STORE)) &&
                       is_same_block(watch, link.event, watch->event);
    if (!(link.role & conflicts) || share_scope || comes_after(watch, link.event)) continue;
    add_race(watch, link.event, false);
    return;
  }
}

static link_id_t add_link(tile_watch_t *watch, link_id_t rest, event_id_t event, int role) {
  link_t first = watch->links.items[rest];
  if (first.event == event && first.role == role) return rest;
  LIST_PUSH(&watch->links, (link_t){event, rest, (uint8_t)role, (uint8_t)(first.roles | role)});
  return (link_id_t)watch->links.count - 1;
}

static cell_t store_plainly(tile_watch_t *watch, cell_t cell, bool is_same_value) {
  bool is_ordered = !cell.store || comes_after(watch, cell.store);
  /* An atomic store since then has changed the value that this one is compared with. */
  int others = watch->links.items[cell.since].roles;
  is_same_value &= !(others & (ATOMIC_STORE | BLOCK_STORE));
  if (!is_ordered) add_race(watch, cell.store, is_same_value);
  check_list(watch, cell.since, is_same_value ? ANY_ROLE & ~TWIN_STORE : ANY_ROLE);
  cell_t after = {.store = watch->event};
  if (is_same_value && others == TWIN_STORE) after.since = cell.since;
  if (is_same_value && !is_ordered && cell.store != watch->event)
    after.since = add_link(watch, after.since, cell.store, TWIN_STORE);
  return after;
}

/* Nothing if the last atomic store is another block's, and one of the two has a block's scope. */
static node_id_t acquire(const tile_watch_t *watch, cell_t cell) {
  int apart = watch->traits & TILE_ATOMIC ? BLOCK_STORE : BLOCK_STORE | ATOMIC_STORE;
  link_t link = watch->links.items[cell.since];
  while (link.roles & apart && !(link.role & (BLOCK_STORE | ATOMIC_STORE)))
    link = watch->links.items[link.rest];
  return link.role & apart && !is_same_block(watch, link.event, watch->event) ? 0 : cell.released;
}

static cell_t access_cell(tile_watch_t *watch, cell_t cell, bool changes_nothing) {
  int traits = watch->traits;
  bool reads = traits & TILE_READS, writes = traits & TILE_WRITES && !(reads && changes_nothing);
  int role = role_of(traits, writes);
  if (role == TWIN_STORE) return store_plainly(watch, cell, changes_nothing);

  node_id_t acquired = reads && traits & TILE_ACQUIRES ? acquire(watch, cell) : 0;
  int conflicts = writes ? ANY_ROLE : ANY_STORE;
  if (traits & TILE_ATOMIC) conflicts &= ~(ATOMIC_LOAD | ATOMIC_STORE);
  if (cell.store && !comes_after(watch, cell.store)) add_race(watch, cell.store, false);
  check_list(watch, cell.since, conflicts);
  if (acquired != watch->last_acquired)
    watch->acquired = order_join(&watch->order, watch->acquired, acquired);
  watch->last_acquired = acquired;

  cell.since = add_link(watch, cell.since, watch->event, role);
  if (writes && !reads) cell.released = 0;
  if (writes && traits & TILE_RELEASES)
    cell.released =
        order_join(&watch->order, cell.released, watch->events.items[watch->event].node);
  return cell;
}

static void touch_cell(tile_watch_t *watch, cell_t *cell, bool changes_nothing) {
  if (!watch->last.is_valid || watch->last.changes_nothing != changes_nothing ||
      memcmp(cell, &watch->last.before, sizeof *cell) != 0) {
    watch->last.is_valid = true;
    watch->last.changes_nothing = changes_nothing;
    watch->last.before = *cell;
    watch->last.after = access_cell(watch, *cell, changes_nothing);
  }
  *cell = watch->last.after;
}

void tile_watch_touch(tile_watch_t *watch, uint64_t address, bool changes_nothing) {
  size_t array = (address >> TILE_OFFSET_BITS) - 1;
  uint64_t offset = address % (UINT64_C(1) << TILE_OFFSET_BITS);
  uint64_t end = offset + (uint64_t)(watch->traits >> TILE_BYTES_SHIFT);
  if (watch->gave_up || array >= watch->arrays.count) return;
  const shadow_t *shadow = &watch->arrays.items[array];
  if (end > shadow->bytes) return;
  int shift = __builtin_ctz((unsigned)shadow->cell_bytes);
  watch->array = array;
  watch->element = (int64_t)(offset >> __builtin_ctz((unsigned)shadow->element_bytes));
  for (uint64_t cell = offset >> shift; cell < end >> shift; cell++)
    touch_cell(watch, &shadow->cells[cell], changes_nothing);
}

/* ---- Reports ---- */

static lockstep_party_t party_of(const tile_watch_t *watch, event_id_t id) {
  const event_t *event = &watch->events.items[id];
  const tile_site_t *site = &watch->sites.items[event->site];
  lockstep_party_t party = {site->file, site->line, site->column, site->op, .thread = {-1, -1, -1}};
  memcpy(party.block, watch->blocks.items[event->block].at, sizeof party.block);
  return party;
}

static int traits_of(const tile_watch_t *watch, event_id_t id) {
  return watch->sites.items[watch->events.items[id].site].traits;
}

static const char *verb_of(int traits) {
  bool is_atomic = traits & (TILE_ATOMIC | TILE_ATOMIC_IN_BLOCK);
  if (traits & TILE_READS && traits & TILE_WRITES) return "atomically updates";
  if (traits & TILE_READS) return is_atomic ? "atomically loads" : "loads";
  return is_atomic ? "atomically stores" : "stores";
}

static void append_block(text_t *text, const lockstep_party_t *party) {
  text_printf(text, "block (%" PRId64 ", %" PRId64 ", %" PRId64 ")", party->block[0],
              party->block[1], party->block[2]);
}

static void describe_race(text_t *text, const tile_watch_t *watch, const race_t *race) {
  lockstep_party_t later = party_of(watch, race->later);
  lockstep_party_t earlier = party_of(watch, race->earlier);
  int traits = traits_of(watch, race->later);
  int others = traits_of(watch, race->earlier);
  text_printf(text, "%s:%d:%d: ", later.file, later.line, later.column);
  append_block(text, &later);
  text_printf(text, " %s element %" PRId64 " of %s", verb_of(traits), race->element,
              watch->arrays.items[race->array].name);
  if (race->earlier == race->later) {
    text_printf(text, " twice in one op, in no defined order");
    return;
  }
  bool is_one_block = is_same_block(watch, race->earlier, race->later);
  text_printf(text, ", which %s", is_one_block ? "it also" : "");
  if (!is_one_block) append_block(text, &earlier);
  text_printf(text, " %s at line %d", verb_of(others), earlier.line);
  if (!same_string(earlier.file, later.file)) text_printf(text, " of %s", earlier.file);
  text_printf(text, ", and %s the two",
              is_one_block ? "no token orders" : "no release and acquire order");
  if (!is_one_block && (traits | others) & TILE_ATOMIC_IN_BLOCK)
    text_printf(text, "; the atomic's scope is only its block");
}

lockstep_status_t tile_watch_report(const tile_watch_t *watch, lockstep_fault_visitor_t visit_fault,
                                    lockstep_note_visitor_t visit_note, void *user,
                                    lockstep_error_t *error) {
  lockstep_status_t status = LOCKSTEP_OK;
  LIST_EACH (race, watch->races) {
    text_t message = {0}, index = {0};
    describe_race(&message, watch, race);
    if (race->is_harmless) text_printf(&message, "; the values are the same, so it is no fault");
    text_printf(&index, "[%" PRId64 "]", race->element);
    lockstep_fault_t fault = {
        .kind = LOCKSTEP_FAULT_RACE,
        .count = race->count,
        .message = message.data,
        .buffer = watch->arrays.items[race->array].name,
        .index = index.data,
        .party_count = 2,
        .parties = {party_of(watch, race->later), party_of(watch, race->earlier)}};
    if (race->is_harmless && visit_note) visit_note(user, message.data);
    if (!race->is_harmless && visit_fault) visit_fault(user, &fault);
    if (!race->is_harmless && status == LOCKSTEP_OK) {
      status = FAIL(error, LOCKSTEP_KERNEL_FAULT, "%s", message.data);
      error->fault = fault.kind;
      error->line = fault.parties[0].line;
    }
    text_free(&message);
    text_free(&index);
  }
  if (watch->gave_up && visit_note)
    visit_note(user, "the launch was too long to watch to its end, so later races would be missed");
  return status;
}
