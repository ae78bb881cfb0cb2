/* Generated code has no way to return an error. So each thread runs it under a frame, and a failure
 * jumps back to there. Nothing leaks, since the call knows every block that the code allocated.
 * Where several tasks fail, the lowest one's error is kept, whatever the number of threads. */
#include "jit/runtime.h"

#include "context/context.h"
#include "context/spare_buffers.h"
#include "frontends/tile/watch/watch.h"
#include "ir/gpu.h"
#include "jit/messages.h"
#include "jit/pool.h"
#include "jit/program.h"
#include "lower/runtime_names.h"
#include "support/floats.h"
#include "support/tensor.h"

#include <immintrin.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/mman.h>

typedef struct {
  call_t *call;
  int64_t task;
  bool is_one_of_many; /* of the threads of a parallel loop: one inside it gets no more */
  jmp_buf escape;
} frame_t;
static _Thread_local frame_t *frame;

call_t *runtime_call(void) { return frame->call; }

/* ---- Failing ---- */

_Noreturn void runtime_fail(lockstep_status_t status, const lockstep_error_t *error) {
  call_t *call = frame->call;
  pthread_mutex_lock(&call->lock);
  if (frame->task < call->failed_task) {
    call->failed_task = frame->task;
    call->status = status;
    *call->error = *error;
  }
  pthread_mutex_unlock(&call->lock);
  longjmp(frame->escape, 1);
}

_Noreturn void runtime_fault(lockstep_fault_kind_t kind, int line, const char *format, ...) {
  lockstep_error_t error = {.fault = kind, .line = line};
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error.message, sizeof error.message, format, arguments);
  va_end(arguments);
  runtime_fail(kind == LOCKSTEP_FAULT_NONE ? LOCKSTEP_INVALID_ARGUMENT : LOCKSTEP_KERNEL_FAULT,
               &error);
}

#define OR_FAIL(function, ...)                                                                     \
  do {                                                                                             \
    lockstep_error_t error_;                                                                       \
    lockstep_status_t status_ = function(__VA_ARGS__, &error_);                                    \
    if (status_ != LOCKSTEP_OK) runtime_fail(status_, &error_);                                    \
  } while (0)

void runtime_pulse(bool advancing) { OR_FAIL(context_pulse, frame->call->context, advancing); }

static void pulse_from_loop(int64_t is_counted) { runtime_pulse(is_counted); }

static void failed_check(int64_t kind, int64_t line, const char *message, int64_t a, int64_t b) {
  char text[sizeof((lockstep_error_t *)NULL)->message];
  jit_fill_check_message(text, sizeof text, message, a, b);
  runtime_fault((lockstep_fault_kind_t)kind, (int)line, "%s", text);
}

static void run_protected(call_t *call, int64_t task, void (*body)(void *), void *argument) {
  enum { IEEE_DEFAULTS = 0x1F80 }; /* the application may have asked to flush subnormals */
  frame_t inner = {.call = call, .task = task};
  frame_t *const outer = frame;
  const unsigned control = _mm_getcsr();
  _mm_setcsr(IEEE_DEFAULTS);
  frame = &inner;
  if (!setjmp(inner.escape)) body(argument);
  frame = outer;
  _mm_setcsr(control);
}

void call_begin(call_t *call) {
  pthread_mutex_init(&call->lock, NULL);
  call->failed_task = INT64_MAX;
}

lockstep_status_t call_run(call_t *call, void (*body)(void *), void *argument) {
  run_protected(call, 0, body, argument);
  return call->status;
}

/* ---- Memory ---- */

static void release(const call_t *call, const heap_block_t *block) {
  const lockstep_device_t *device = call->invocation->device;
  if (block->placement == IN_HOST_MEMORY)
    context_release_host_buffer(block->address);
  else
    device->release(device->self, block->address, block->placement == IN_UNIFIED_MEMORY,
                    call->invocation->stream);
}

void call_end(call_t *call) {
  LIST_EACH (block, call->blocks) {
    release(call, block);
    free(block->written);
  }
  LIST_FREE(&call->blocks);
  tile_watch_destroy(call->tile_watch);
  pthread_mutex_destroy(&call->lock);
}

heap_block_t *call_find_block(call_t *call, const void *address) {
  for (size_t i = call->blocks.count; i-- > 0;) {
    heap_block_t *block = &call->blocks.items[i];
    if ((uintptr_t)address - (uintptr_t)block->address < block->bytes) return block;
  }
  return NULL;
}

void call_forget_block(call_t *call, heap_block_t *block) {
  call->room += block->bytes;
  free(block->written);
  *block = call->blocks.items[--call->blocks.count];
}

const heap_block_t *runtime_find_block(const void *address) {
  return call_find_block(frame->call, address);
}

void *runtime_allocate(size_t bytes, placement_t placement) {
  call_t *call = frame->call;
  const lockstep_device_t *device = call->invocation->device;
  void *address = NULL;
  if (bytes == 0) bytes = 1; /* so that each block has an address of its own */
  if (bytes <= INT64_MAX && bytes > call->room) {
    lockstep_error_t error;
    error_set(
        &error,
        "out of memory: the module asked for %zu bytes, and the limit on a call's buffers leaves "
        "%zu (--max-buffer-bytes raises it)",
        bytes, (size_t)call->room);
    runtime_fail(LOCKSTEP_OUT_OF_MEMORY, &error);
  }
  if (placement == IN_HOST_MEMORY)
    address = context_take_host_buffer(bytes);
  else if (bytes <= INT64_MAX)
    OR_FAIL(device->allocate, device->self, bytes, placement == IN_UNIFIED_MEMORY,
            call->invocation->stream, &address);
  if (!address) {
    lockstep_error_t error;
    if (bytes > INT64_MAX)
      error_set(&error, "the module asked for a buffer whose size is negative or overflows");
    else
      error_set(&error, "out of memory: the module asked for %zu bytes", bytes);
    runtime_fail(LOCKSTEP_OUT_OF_MEMORY, &error);
  }
  pthread_mutex_lock(&call->lock);
  call->room -= bytes < call->room ? bytes : call->room;
  LIST_PUSH(&call->blocks, (heap_block_t){.address = address,
                                          .bytes = bytes,
                                          .placement = placement,
                                          .serial = ++call->serial,
                                          .owner = pthread_self()});
  pthread_mutex_unlock(&call->lock);
  return address;
}

static void fill_with_pattern(char *address, size_t bytes) {
  const uint64_t pattern = LOCKSTEP_FRESH_BITS;
  for (size_t at = 0; at + sizeof pattern <= bytes; at += sizeof pattern)
    memcpy(address + at, &pattern, sizeof pattern);
  memcpy(address + bytes - bytes % sizeof pattern, &pattern, bytes % sizeof pattern);
}

static void synchronize(const call_t *call) {
  const lockstep_device_t *device = call->invocation->device;
  OR_FAIL(device->synchronize, device->self, call->invocation->stream);
}

/* A pool hands out what an earlier run left, which may be the very values that a kernel fails to
 * write. One page comes from the host, and the filled part then doubles. */
static void fill_on_device(const call_t *call, char *address, size_t bytes) {
  const lockstep_device_t *device = call->invocation->device;
  char page[4096];
  size_t filled = bytes < sizeof page ? bytes : sizeof page;
  fill_with_pattern(page, filled);
  OR_FAIL(device->copy, device->self, address, page, filled, call->invocation->stream);
  synchronize(call);
  for (size_t more; filled < bytes; filled += more) {
    more = (size_t)min_i64((int64_t)filled, (int64_t)(bytes - filled));
    OR_FAIL(device->copy, device->self, address + filled, address, more, call->invocation->stream);
  }
  if (call->placement == IN_UNIFIED_MEMORY) synchronize(call);
}

static void mark_fresh(char *address, size_t bytes) {
  fill_with_pattern(address, bytes);
  pthread_mutex_lock(&frame->call->lock);
  call_find_block(frame->call, address)->written = calloc(bytes / 8 + 2, 1);
  pthread_mutex_unlock(&frame->call->lock);
}

void *runtime_allocate_buffer(int64_t bytes, int64_t result) {
  const call_t *call = frame->call;
  bool starts_as_pattern = call->marks_fresh_memory || call->fills_fresh_memory;
  if (result != NO_RESULT && call->placement != IN_UNIFIED_MEMORY && !starts_as_pattern) {
    const DLTensor *offer = &call->invocation->offers[result];
    if (offer->data && tensor_bytes(offer) == (size_t)bytes) return offer->data;
  }
  void *address = runtime_allocate((size_t)bytes, call->placement);
  if (call->marks_fresh_memory) mark_fresh(address, (size_t)bytes);
  if (call->fills_fresh_memory && bytes) fill_on_device(call, address, (size_t)bytes);
  return address;
}

static void *allocate_on_host(size_t bytes) { return runtime_allocate(bytes, IN_HOST_MEMORY); }

/* Memory that is not the call's, such as an argument, stays with its owner. */
void runtime_free(void *address) {
  call_t *call = frame->call;
  pthread_mutex_lock(&call->lock);
  heap_block_t *block = call_find_block(call, address);
  if (block) {
    release(call, block);
    call_forget_block(call, block);
  }
  pthread_mutex_unlock(&call->lock);
}

/* A loop's body frees what it allocated, by mark and sweep: a mark is a serial number, the code
 * keeps the blocks that live on, and the sweep frees this thread's others since the mark. */
static int64_t mark(void) {
  pthread_mutex_lock(&frame->call->lock);
  int64_t serial = frame->call->serial;
  pthread_mutex_unlock(&frame->call->lock);
  return serial;
}

static void keep(void *address) {
  pthread_mutex_lock(&frame->call->lock);
  heap_block_t *block = call_find_block(frame->call, address);
  if (block) block->kept = true;
  pthread_mutex_unlock(&frame->call->lock);
}

static void sweep(int64_t since) {
  call_t *call = frame->call;
  pthread_mutex_lock(&call->lock);
  for (size_t i = call->blocks.count; i-- > 0;) {
    heap_block_t *block = &call->blocks.items[i];
    if (block->serial <= since || !pthread_equal(block->owner, pthread_self())) continue;
    bool kept = block->kept;
    block->kept = false;
    if (kept) continue;
    release(call, block);
    call_forget_block(call, block);
  }
  pthread_mutex_unlock(&call->lock);
}

/* ---- The device ---- */

static void *device_global(const void *address, size_t bytes) {
  void *copy = NULL;
  OR_FAIL(program_upload_global, frame->call->program, address, bytes,
          frame->call->invocation->stream, &copy);
  return copy;
}

static void copy(void *to, const void *from, size_t bytes, int64_t host_reads) {
  call_t *call = frame->call;
  const lockstep_device_t *device = call->invocation->device;
  call->read_back |= host_reads != 0;
  if (!bytes) return;
  if (call->placement != IN_DEVICE_MEMORY) {
    memmove(to, from, bytes);
    return;
  }
  if (host_reads) memset(to, 0, bytes); /* what a plan reads, whose device copies nothing */
  OR_FAIL(device->copy, device->self, to, from, bytes, call->invocation->stream);
  if (host_reads) synchronize(call);
}

static void check_tensor_map(const lockstep_tensor_map_t *map, int64_t line) {
  const char *problem = ir_tensor_map_problem(map);
  if (problem)
    runtime_fault(LOCKSTEP_FAULT_NONE, (int)line, "%s:%d: cannot make a tensor map: %s",
                  program_file(frame->call->program), (int)line, problem);
}

static const lockstep_tensor_map_t *create_tensor_map(const lockstep_tensor_map_t *map,
                                                      int64_t line) {
  check_tensor_map(map, line);
  return memcpy(runtime_allocate(sizeof *map, IN_HOST_MEMORY), map, sizeof *map);
}

static void note_extent(int64_t position, int64_t value) {
  call_t *call = frame->call;
  if (position == 0) call->bytes = call->flops = 0;
  if (position == BYTES_POSITION) call->bytes = value;
  if (position == FLOPS_POSITION) call->flops = value;
  if (position < 0) return;
  call->extents[position] = value;
  call->extent_count = (int32_t)position + 1;
}

typedef struct {
  _Alignas(128) char bytes[128];
} encoded_map_t;

static bool encodes_tensor_maps(const lockstep_launcher_t *launcher) {
  return launcher->struct_size > offsetof(lockstep_launcher_t, encode_tensor_map) &&
         launcher->encode_tensor_map;
}

void *runtime_place_tensor_map(const lockstep_tensor_map_t *map) {
  const call_t *call = frame->call;
  check_tensor_map(map, 0);
  encoded_map_t encoded = {0};
  /* A plan has no encoder, and its launches read nothing. */
  if (call->launcher && encodes_tensor_maps(call->launcher))
    OR_FAIL(call->launcher->encode_tensor_map, call->launcher->self, map, &encoded);
  void *placed = runtime_allocate(sizeof encoded, call->placement);
  copy(placed, &encoded, sizeof encoded, false);
  return placed;
}

/* An unranked memref points to its descriptor, which the host has on its stack. */
static void move_descriptor_to_device(const call_t *call, void **rank_and_descriptor) {
  size_t bytes = sizeof(int64_t) * (size_t)(3 + 2 * *(int64_t *)rank_and_descriptor[0]);
  void **descriptor = rank_and_descriptor[1];
  void *moved = runtime_allocate(bytes, call->placement);
  copy(moved, *descriptor, bytes, false);
  *descriptor = moved;
}

static void hand_to_launcher(const call_t *call, size_t index, const lockstep_launch_t *sized,
                             void **parameters) {
  const lockstep_launcher_t *launcher = call->launcher;
  const argument_list_t *arguments = program_launch_arguments(call->program, index);
  size_t map_count = 0;
  LIST_EACH (argument, *arguments) map_count += argument->kind == TENSOR_MAP_ARGUMENT;
  encoded_map_t maps[map_count + 1];
  encoded_map_t *map = maps;
  LIST_EACH (argument, *arguments) {
    void **parameter = &parameters[argument->position];
    if (argument->kind == UNRANKED_ARGUMENT) move_descriptor_to_device(call, parameter);
    if (argument->kind == TENSOR_MAP_ARGUMENT && encodes_tensor_maps(launcher)) {
      OR_FAIL(launcher->encode_tensor_map, launcher->self, *(lockstep_tensor_map_t **)*parameter,
              map);
      *parameter = map++;
    }
  }
  OR_FAIL(launcher->launch, launcher->self, index, sized, parameters, call->invocation);
  LIST_EACH (argument, *arguments)
    if (argument->kind == UNRANKED_ARGUMENT)
      runtime_free(*(void **)parameters[argument->position + 1]);
}

/* The slots hold the site's number, and then what the launch's groups of operands do. */
static void launch(void **slots) {
  const call_t *call = frame->call;
  int64_t header[LAUNCH_HEADER_SLOTS];
  for (int i = 0; i < LAUNCH_HEADER_SLOTS; i++) header[i] = *(int64_t *)slots[i];
  size_t site = (size_t)header[0];
  lockstep_launch_t sized = *program_launch(call->program, site);
  memcpy(sized.grid, &header[LAUNCH_GRID], sizeof sized.grid);
  memcpy(sized.block, &header[LAUNCH_BLOCK], sizeof sized.block);
  memcpy(sized.cluster, &header[LAUNCH_CLUSTER], sizeof sized.cluster);
  sized.dynamic_shared_bytes = header[LAUNCH_SHARED_BYTES];
  sized.follows_readback = call->read_back;
  if (!sized.grid[0] || !sized.grid[1] || !sized.grid[2]) return;
  if (call->extent_count && has_extents(&sized)) {
    sized.extent_count = call->extent_count;
    memcpy(sized.extents, call->extents, sizeof sized.extents);
  }
  if (has_extents(&sized) && !is_helper_launch(&sized)) {
    sized.bytes = call->bytes;
    sized.flops = call->flops;
  }
  OR_FAIL(jit_check_launch, program_file(call->program), &sized, call->launcher->limits);
  hand_to_launcher(call, site, &sized, slots + LAUNCH_HEADER_SLOTS);
  if (call->placement == IN_UNIFIED_MEMORY) synchronize(call);
}

/* ---- Threads ----
 * A thread begins with the same share of the tasks in every job, so that it finds its data in its
 * own caches. Then it helps with the others. The caller goes through all shares in order, so no
 * task is left out that comes before one that fails. */

enum { MOST_SHARES = 64, CACHE_LINE = 64 };

typedef struct {
  _Alignas(CACHE_LINE) atomic_int_fast64_t next;
  int64_t end;
} share_t;

typedef struct {
  call_t *call;
  pthread_t caller;
  share_t *shares;
  int share_count;
  int64_t batch;
  void (*task)(void *, int64_t);
  void (*finish)(void *);
  void *argument;
} job_t;

static void take_share(const job_t *job, share_t *share) {
  for (int64_t first; (first = atomic_fetch_add(&share->next, job->batch)) < share->end;)
    for (int64_t i = first; i < min_i64(first + job->batch, share->end); i++) {
      if (i > job->call->failed_task) return;
      frame->task = i;
      job->task(job->argument, i);
      runtime_pulse(true);
    }
}

static void take_tasks(void *user) {
  job_t *job = user;
  frame->is_one_of_many = true;
  int own = pthread_equal(pthread_self(), job->caller) ? 0 : pool_worker_number();
  for (int i = 0; i < job->share_count; i++)
    take_share(job, &job->shares[(own + i) % job->share_count]);
}

static void work(void *user) {
  job_t *job = user;
  run_protected(job->call, 0, take_tasks, job);
  if (job->finish) job->finish(job->argument);
}

/* With one share, the tasks start in order. */
static void run_job(job_t job, int64_t count, int threads, int most_shares) {
  enum { BATCHES_PER_THREAD = 32 };
  share_t shares[MOST_SHARES];
  threads = (int)max_i64(1, min_i64(threads, count));
  job.call = frame->call;
  job.caller = pthread_self();
  job.shares = shares;
  job.share_count = (int)min_i64(threads, most_shares);
  job.batch = max_i64(1, count / threads / BATCHES_PER_THREAD);
  int64_t length = (count - 1) / job.share_count + 1;
  for (int i = 0; i < job.share_count; i++) {
    atomic_init(&shares[i].next, i * length);
    shares[i].end = min_i64((i + 1) * length, count);
  }
  pool_run(threads, work, &job);
  if (frame->call->status != LOCKSTEP_OK) longjmp(frame->escape, 1);
}

void runtime_parallel(int64_t count, int threads, void (*task)(void *, int64_t),
                      void (*finish)(void *), void *argument) {
  run_job((job_t){.task = task, .finish = finish, .argument = argument}, count, threads, 1);
}

typedef struct {
  void **slots;
  size_t count;
  packed_function_t body;
} parallel_loop_t;

static void run_iteration(void *user, int64_t index) {
  const parallel_loop_t *loop = user;
  void *slots[loop->count];
  memcpy((void *)slots, (void *)loop->slots, sizeof slots);
  slots[0] = &index;
  loop->body(slots);
}

static void parallel_loop(void **slots, packed_function_t body) {
  parallel_loop_t loop = {slots, 1, body};
  while (slots[loop.count]) loop.count++;
  int64_t count = *(int64_t *)slots[0];
  if (count == 1 || frame->is_one_of_many)
    for (int64_t i = 0; i < count; i++) run_iteration(&loop, i);
  else
    run_job((job_t){.task = run_iteration, .argument = &loop}, count, pool_threads(), MOST_SHARES);
}

static int64_t thread_count(void) { return frame->is_one_of_many ? 1 : pool_threads(); }

/* ---- What LLVM's own code calls ---- */

/* A bf16 is returned in the low half of a float's register. MLIR's own version rounds twice. */
static float bf16_in_register(double value) { return float_from_bits(bf16_from_double(value)); }

/* Adding just under half of what is dropped, and the last bit that is kept, rounds to even. */
static float bf16_from_float(float value) {
  enum { DROPPED_BITS = 16, UNDER_HALF = 0x7FFF, QUIET_BIT = 0x400000 };
  uint32_t bits = float_bits(value);
  if (value != value)
    bits |= QUIET_BIT;
  else
    bits += UNDER_HALF + (bits >> DROPPED_BITS & 1);
  return float_from_bits(bits >> DROPPED_BITS);
}

const jit_symbol_t runtime_symbols[] = {
    JIT_SYMBOL(RUNTIME_FAULT, failed_check),
    JIT_SYMBOL(RUNTIME_ALLOCATE, runtime_allocate_buffer),
    JIT_SYMBOL(RUNTIME_THREADS, thread_count),
    JIT_SYMBOL(RUNTIME_MARK, mark),
    JIT_SYMBOL(RUNTIME_KEEP, keep),
    JIT_SYMBOL(RUNTIME_SWEEP, sweep),
    JIT_SYMBOL(RUNTIME_GLOBAL, device_global),
    JIT_SYMBOL(RUNTIME_COPY, copy),
    JIT_SYMBOL(RUNTIME_PULSE, pulse_from_loop),
    JIT_SYMBOL(RUNTIME_LAUNCH, launch),
    JIT_SYMBOL(RUNTIME_TENSOR_MAP, create_tensor_map),
    JIT_SYMBOL(RUNTIME_PARALLEL, parallel_loop),
    JIT_SYMBOL(EXTENT_FUNCTION, note_extent),
    JIT_SYMBOL(RUNTIME_REDUCE_ANGLE, huge_angle_reduce),
    JIT_SYMBOL(RUNTIME_CALLBACK, callback_run),
    JIT_SYMBOL(RUNTIME_OBSERVE_INTEGER, observe_integer),
    JIT_SYMBOL(RUNTIME_OBSERVE_FLOAT, observe_float),
    JIT_SYMBOL(RUNTIME_OBSERVE_TRACKED, observe_tracked),
    JIT_SYMBOL(OBSERVE_BUFFER_PREFIX, observe_buffer),
    JIT_SYMBOL("malloc", allocate_on_host),
    JIT_SYMBOL("free", runtime_free),
    JIT_SYMBOL("__truncsfbf2", bf16_from_float),
    JIT_SYMBOL("__truncdfbf2", bf16_in_register),
    {NULL, NULL},
};
