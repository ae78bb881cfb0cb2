/* Every op runs at once, in program order, and leaves its footprint: the bytes that it read and
 * wrote. Two ops race if their footprints conflict, and no chain of tokens leads from one to the
 * other.
 *
 * As in upstream's lowering, `gpu.wait async` starts a stream, and an op goes on the stream of its
 * first token. A token is a vector clock over the streams. Ops that the host has waited for are
 * dropped, so the clocks stay short. */
#include "modelled/streams.h"

#include "jit/runtime.h"
#include "modelled/modelled.h"
#include "support/map.h"

#include <stdio.h>

#define STREAM_AFTER "lockstep.stream.after"   /* (token): the next op follows it */
#define STREAM_BEGIN "lockstep.stream.begin"   /* (its op_kind_t, whether it is async, line) */
#define STREAM_TOUCH "lockstep.stream.touch"   /* (address, bytes, its model_role_t) */
#define STREAM_END "lockstep.stream.end"       /* () -> the op's token */
#define STREAM_FORGET "lockstep.stream.forget" /* (address, bytes) that are freed */

typedef enum { LAUNCH, COPY, FILL, WAIT, OTHER } op_kind_t;

typedef struct {
  int64_t stream, position;
} progress_t;
typedef LIST(progress_t) stream_clock_t;

typedef struct {
  uintptr_t begin, end;
  model_role_t role;
} range_t;

typedef struct {
  progress_t progress;
  op_kind_t kind;
  bool is_async;
  int line;
  size_t previous;      /* on its stream: an index, plus 1 */
  stream_clock_t clock; /* what it follows, and itself */
  LIST(range_t) footprint;
} op_t;

struct streams {
  model_run_t *run;
  streams_t *outer;
  LIST(op_t) ops; /* since the host last waited for all. */
  int64_t dropped;
  stream_clock_t host;
  map_t last_on_stream; /* an index in `ops`, plus 1 */
  op_t open;
};

static _Thread_local streams_t *current;

/* ---- Clocks ---- */

static bool has_reached(const stream_clock_t *clock, progress_t progress) {
  LIST_EACH (known, *clock)
    if (known->stream == progress.stream) return known->position >= progress.position;
  return false;
}

static void reach(stream_clock_t *clock, progress_t progress) {
  LIST_EACH (known, *clock) {
    if (known->stream != progress.stream) continue;
    known->position = max_i64(known->position, progress.position);
    return;
  }
  LIST_PUSH(clock, progress);
}

static void join(stream_clock_t *clock, const stream_clock_t *other) {
  LIST_EACH (progress, *other) reach(clock, *progress);
}

static void free_op(op_t *op) {
  LIST_FREE(&op->clock);
  LIST_FREE(&op->footprint);
}

static void drop_ops(streams_t *streams) {
  LIST_EACH (op, streams->ops) free_op(op);
  streams->dropped += (int64_t)streams->ops.count;
  streams->ops.count = streams->host.count = 0;
  map_free(&streams->last_on_stream);
}

/* ---- Races ---- */

static int by_begin(const void *first, const void *second) {
  const range_t *a = first, *b = second;
  return (a->begin > b->begin) - (a->begin < b->begin);
}

static void report(const streams_t *streams, const op_t *ops[2], const range_t *ranges[2]) {
  static const char *const nouns[] = {[LAUNCH] = "launch", [COPY] = "copy", [FILL] = "fill"};
  static const char *const names[] = {
      [LAUNCH] = "gpu.launch", [COPY] = "gpu.memcpy", [FILL] = "gpu.memset"};
  static const char *const verbs[] = {"reads", "writes", "atomically updates"};
  uintptr_t address = ranges[0]->begin > ranges[1]->begin ? ranges[0]->begin : ranges[1]->begin;
  model_allocation_t buffer = {.name = "a buffer", .begin = address};
  model_allocation_list_t allocations = {0};
  allocations_list(NULL, NULL, NULL, &allocations);
  LIST_EACH (allocation, allocations)
    if (address >= allocation->begin && address < allocation->end) buffer = *allocation;
  LIST_FREE(&allocations);

  const char *file = program_file(runtime_call()->program);
  char index[32];
  snprintf(index, sizeof index, "byte %zu", address - buffer.begin);
  text_t message = {0};
  text_printf(&message,
              "%s:%d: the %s %s %s of %s, and the %s at line %d %s it on another stream. No token "
              "orders the two",
              file ? file : "", ops[0]->line, nouns[ops[0]->kind], verbs[ranges[0]->role], index,
              buffer.name, nouns[ops[1]->kind], ops[1]->line, verbs[ranges[1]->role]);
  lockstep_fault_t fault = {.kind = LOCKSTEP_FAULT_RACE,
                            .count = 1,
                            .message = message.data,
                            .buffer = buffer.name,
                            .index = index,
                            .party_count = 2};
  for (int i = 0; i < 2; i++)
    fault.parties[i] = (lockstep_party_t){
        .file = file, .line = ops[i]->line, .op = names[ops[i]->kind], .thread = {-1, -1, -1}};
  model_add_fault(streams->run, &fault);
  text_free(&message);
}

/* Sweeps both footprints in the order of addresses, with each side's furthest range of each role.
 */
static void compare(const streams_t *streams, const op_t *later, const op_t *earlier) {
  const op_t *ops[2] = {later, earlier};
  const range_t *furthest[2][MODEL_UPDATES + 1] = {0};
  size_t next[2] = {0};
  while (next[0] < later->footprint.count || next[1] < earlier->footprint.count) {
    int side = next[0] == later->footprint.count ||
               (next[1] < earlier->footprint.count &&
                earlier->footprint.items[next[1]].begin < later->footprint.items[next[0]].begin);
    const range_t *ranges[2];
    const range_t *range = ranges[side] = &ops[side]->footprint.items[next[side]++];
    if (range->begin == range->end) continue;
    for (model_role_t role = MODEL_READS; role <= MODEL_UPDATES; role++) {
      const range_t *other = ranges[!side] = furthest[!side][role];
      if (!other || other->end <= range->begin) continue;
      if (role == range->role && role != MODEL_WRITES) continue;
      report(streams, ops, ranges);
      return;
    }
    const range_t **mine = &furthest[side][range->role];
    if (!*mine || (*mine)->end < range->end) *mine = range;
  }
}

static const void *stream_key(int64_t stream) { return (const void *)(uintptr_t)stream; }

static void find_races(const streams_t *streams, const op_t *op) {
  for (size_t i = 0; op->footprint.count && i < streams->last_on_stream.capacity; i++) {
    for (size_t next = (uintptr_t)streams->last_on_stream.slots[i].value; next;) {
      const op_t *other = &streams->ops.items[next - 1];
      if (has_reached(&op->clock, other->progress)) break;
      /* A copy of the host's ordinary memory has all but finished when it is queued, and many
       * programs launch right after one. */
      if (op->is_async || other->kind != COPY) compare(streams, op, other);
      next = other->previous;
    }
  }
}

/* ---- What the host code calls. A token is its op's number, and then its stream's. ---- */

enum { STREAM_BITS = 32 };

static void stream_after(int64_t token) {
  if (!current) return;
  int64_t number = (token >> STREAM_BITS) - current->dropped;
  if (!current->open.progress.stream) current->open.progress.stream = (uint32_t)token;
  if (number > 0) join(&current->open.clock, &current->ops.items[number - 1].clock);
}

static void stream_begin(int64_t kind, int64_t is_async, int64_t line) {
  if (!current) return;
  op_t *op = &current->open;
  op->kind = (op_kind_t)kind;
  op->is_async = is_async;
  op->line = (int)line;
  op->progress.position = current->dropped + (int64_t)current->ops.count + 1;
  if (!op->progress.stream || (kind == WAIT && is_async))
    op->progress.stream = op->progress.position;
  op->previous = (uintptr_t)map_get(&current->last_on_stream, stream_key(op->progress.stream));
  if (op->previous) join(&op->clock, &current->ops.items[op->previous - 1].clock);
  join(&op->clock, &current->host);
  reach(&op->clock, op->progress);
}

void streams_add_footprint(void *user, uintptr_t begin, uintptr_t end, model_role_t role,
                           const model_site_t *site) {
  (void)site;
  op_t *op = &((streams_t *)user)->open;
  range_t *last = op->footprint.count ? &op->footprint.items[op->footprint.count - 1] : NULL;
  if (last && last->role == role && last->end == begin)
    last->end = end;
  else
    LIST_PUSH(&op->footprint, (range_t){begin, end, role});
}

static void stream_touch(uintptr_t address, uintptr_t bytes, int64_t role) {
  if (current) streams_add_footprint(current, address, address + bytes, (model_role_t)role, NULL);
}

static bool host_knows_all(const streams_t *streams) {
  for (size_t i = 0; i < streams->last_on_stream.capacity; i++)
    for (size_t next = (uintptr_t)streams->last_on_stream.slots[i].value; next;) {
      const op_t *op = &streams->ops.items[next - 1];
      if (has_reached(&streams->host, op->progress)) break;
      if (op->footprint.count) return false;
      next = op->previous;
    }
  return true;
}

static int64_t stream_end(void) {
  if (!current) return 0;
  op_t op = current->open;
  current->open = (op_t){0};
  if (op.footprint.count) qsort(op.footprint.items, op.footprint.count, sizeof(range_t), by_begin);
  find_races(current, &op);
  LIST_PUSH(&current->ops, op);
  if (op.is_async)
    map_put(&current->last_on_stream, stream_key(op.progress.stream),
            (const void *)current->ops.count);
  else
    LIST_EACH (progress, op.clock)
      if (progress->stream != op.progress.position) reach(&current->host, *progress);
  if (!op.is_async && host_knows_all(current)) drop_ops(current);
  return op.progress.position << STREAM_BITS | op.progress.stream;
}

static void stream_forget(uintptr_t address, uintptr_t bytes) {
  if (!current) return;
  LIST_EACH (op, current->ops)
    LIST_EACH (range, op->footprint)
      if (range->begin - address < bytes) range->end = range->begin;
}

const jit_symbol_t streams_symbols[] = {
    JIT_SYMBOL(STREAM_AFTER, stream_after),   JIT_SYMBOL(STREAM_BEGIN, stream_begin),
    JIT_SYMBOL(STREAM_TOUCH, stream_touch),   JIT_SYMBOL(STREAM_END, stream_end),
    JIT_SYMBOL(STREAM_FORGET, stream_forget), {NULL, NULL},
};

streams_t *streams_begin(model_run_t *run) {
  streams_t *streams = NEW(streams_t);
  streams->run = run;
  streams->outer = current;
  return current = streams;
}

void streams_end(streams_t *streams) {
  if (!streams) return;
  current = streams->outer;
  drop_ops(streams);
  free_op(&streams->open);
  LIST_FREE(&streams->ops);
  LIST_FREE(&streams->host);
  free(streams);
}

/* ---- Instrumenting ---- */

static bool is_token(MlirValue value) {
  MlirType type = type_of(value);
  return !mlirTypeIsAShaped(type) && !ir_bit_width(type) &&
         same_string(type_string(type), "!gpu.async.token");
}

static MlirValue token_of(MlirOperation op) {
  MlirValue last = result_count(op) ? op_result(op, result_count(op) - 1) : NO_VALUE;
  return last.ptr && is_token(last) ? last : NO_VALUE;
}

/* Only a buffer in one piece is watched. Returns its size in bytes, or null. */
static MlirValue build_bytes(builder_t *b, MlirValue buffer) {
  MlirType type = type_of(buffer);
  if (!mlirTypeIsAMemRef(type) || !ir_has_identity_layout(type)) return NO_VALUE;
  MlirValue bytes = ix(b, type_bytes(element_type(type)));
  for (int d = 0; d < rank_of(type); d++) bytes = ix_mul(b, bytes, build_dim(b, buffer, d));
  return bytes;
}

static void build_touch(builder_t *b, MlirValue buffer, model_role_t role) {
  MlirValue bytes = build_bytes(b, buffer);
  if (!bytes.ptr) return;
  build_call(b, STREAM_TOUCH, VALUES(build_address(b, buffer, NO_VALUES), bytes, ix(b, role)),
             NO_TYPES);
}

static op_kind_t kind_of(MlirOperation op) {
  if (op_is(op, "gpu.launch_func")) return LAUNCH;
  if (op_is(op, "gpu.memcpy")) return COPY;
  if (op_is(op, "gpu.memset")) return FILL;
  return op_is(op, "gpu.wait") ? WAIT : OTHER;
}

static void instrument_op(MlirOperation op) {
  static const char cast[] = "builtin.unrealized_conversion_cast";
  builder_t b = builder_before(op);
  int last = operand_count(op) - 1; /* tokens come first */
  MlirValue freed = op_is_any(op, "gpu.dealloc memref.dealloc")
                        ? build_bytes(&b, op_operand(op, last))
                        : NO_VALUE;
  if (freed.ptr)
    build_call(&b, STREAM_FORGET, VALUES(build_address(&b, op_operand(op, last), NO_VALUES), freed),
               NO_TYPES);
  if (op_is(op, "memref.dealloc")) return;

  for (int i = 0; i <= last && is_token(op_operand(op, i)); i++)
    build_call(&b, STREAM_AFTER, VALUES(build_cast(&b, cast, op_operand(op, i), index_type(&b))),
               NO_TYPES);
  op_kind_t kind = kind_of(op);
  MlirValue token = token_of(op);
  build_call(&b, STREAM_BEGIN,
             VALUES(ix(&b, kind), ix(&b, token.ptr != NULL), ix(&b, op_place(op).line)), NO_TYPES);
  if (kind == COPY) build_touch(&b, op_operand(op, last), MODEL_READS);
  if (kind == COPY || kind == FILL) build_touch(&b, op_operand(op, last - 1), MODEL_WRITES);

  b = builder_after(op);
  MlirValue number = op_result(build_call(&b, STREAM_END, NO_VALUES, TYPES(index_type(&b))), 0);
  if (token.ptr) mlirValueReplaceAllUsesOfWith(token, build_cast(&b, cast, number, type_of(token)));
}

bool streams_instrument(MlirOperation module) {
  op_list_t ops = ir_collect_ops(
      module,
      "gpu.launch_func gpu.alloc gpu.dealloc gpu.memcpy gpu.memset gpu.wait memref.dealloc");
  bool is_async = false;
  LIST_EACH (op, ops) is_async |= token_of(*op).ptr != NULL;
  LIST_EACH (op, ops)
    if (is_async && !ir_enclosing_op(*op, "gpu.module").ptr) instrument_op(*op);
  LIST_FREE(&ops);
  return is_async;
}

static int count_async(MlirOperation module, const char *name) {
  op_list_t ops = ir_collect_ops(module, name);
  int count = 0;
  LIST_EACH (op, ops) count += token_of(*op).ptr != NULL;
  LIST_FREE(&ops);
  return count;
}

bool streams_may_overlap_launches(MlirOperation module) {
  return count_async(module, "gpu.wait") > 1 && count_async(module, "gpu.launch_func") > 1;
}
