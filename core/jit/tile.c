/* The runtime's side of the calls in toolkit/ir/tile.h. */
#include "ir/tile.h"
#include "frontends/tile/watch/watch.h"
#include "jit/messages.h"
#include "jit/runtime.h"

/* What each of them gets first. */
#define UNUSED __attribute__((unused))
#define SITE                                                                                       \
  UNUSED const char *text, UNUSED const char *file, UNUSED int64_t line, UNUSED int64_t column

static void print(SITE, int64_t bits, int64_t is_float) {
  jit_print_tile_number(runtime_call()->invocation, text, bits, is_float);
}

static int64_t scrambles(SITE) { return runtime_call()->invocation->thread_order; }

static tile_watch_t *watch(void) {
  call_t *call = runtime_call();
  if (!call->tile_watch) call->tile_watch = tile_watch_create();
  return call->tile_watch;
}

static void watch_array(SITE, size_t array, int64_t count, int64_t element_bytes,
                        int64_t least_bytes) {
  if (tile_watch_array(watch(), array, text, count, (int)element_bytes, (int)least_bytes)) return;
  lockstep_error_t error = {0};
  error_set(&error, "out of memory: there is no room to watch %s for races", text);
  runtime_fail(LOCKSTEP_OUT_OF_MEMORY, &error);
}

static void watch_block(SITE, int64_t x, int64_t y, int64_t z) {
  tile_watch_block(watch(), (int64_t[]){x, y, z});
}

static void watch_begin(SITE, int64_t token, int64_t traits) {
  tile_watch_begin(watch(), &(tile_site_t){file, text, (int)line, (int)column, (int)traits},
                   (tile_token_t)token);
}

static void watch_touch(SITE, uint64_t address, int64_t changes_nothing) {
  tile_watch_touch(watch(), address, changes_nothing);
}

static int64_t watch_end(SITE) { return tile_watch_end(watch()); }

static int64_t watch_join(SITE, int64_t a, int64_t b) {
  return tile_watch_join(watch(), (tile_token_t)a, (tile_token_t)b);
}

static void watch_finish(SITE) {
  const lockstep_invocation_t *invocation = runtime_call()->invocation;
  lockstep_error_t error = {0};
  lockstep_status_t status = tile_watch_report(watch(), invocation->visit_fault,
                                               invocation->visit_note, invocation->user, &error);
  tile_watch_destroy(watch());
  runtime_call()->tile_watch = NULL;
  if (status != LOCKSTEP_OK) runtime_fail(status, &error);
}

const jit_symbol_t tile_symbols[] = {
    JIT_SYMBOL(RUNTIME_TILE_PREFIX TILE_PRINT, print),
    JIT_SYMBOL(RUNTIME_TILE_PREFIX TILE_SCRAMBLES, scrambles),
    JIT_SYMBOL(RUNTIME_TILE_PREFIX TILE_WATCH_ARRAY, watch_array),
    JIT_SYMBOL(RUNTIME_TILE_PREFIX TILE_WATCH_BLOCK, watch_block),
    JIT_SYMBOL(RUNTIME_TILE_PREFIX TILE_WATCH_BEGIN, watch_begin),
    JIT_SYMBOL(RUNTIME_TILE_PREFIX TILE_WATCH_TOUCH, watch_touch),
    JIT_SYMBOL(RUNTIME_TILE_PREFIX TILE_WATCH_END, watch_end),
    JIT_SYMBOL(RUNTIME_TILE_PREFIX TILE_WATCH_JOIN, watch_join),
    JIT_SYMBOL(RUNTIME_TILE_PREFIX TILE_WATCH_FINISH, watch_finish),
    {NULL, NULL},
};
