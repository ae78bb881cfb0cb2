/* What generated code calls. Every argument and result is an index unless it says otherwise. */
#ifndef LOCKSTEP_LOWER_RUNTIME_NAMES_H
#define LOCKSTEP_LOWER_RUNTIME_NAMES_H

enum { NO_RESULT = -1 };

#define RUNTIME_FAULT "lockstep.fault" /* (kind, line, message, a, b); does not return */
#define RUNTIME_ALLOCATE                                                                           \
  "lockstep.allocate"                      /* (bytes, the result that it is for or -1) -> address */
#define RUNTIME_THREADS "lockstep.threads" /* () -> how many a parallel loop gets */
#define RUNTIME_MARK "lockstep.mark"       /* () -> a mark, which later allocations come after */
#define RUNTIME_KEEP "lockstep.keep"       /* (address): the next sweep spares its block */
#define RUNTIME_SWEEP "lockstep.sweep"     /* (mark): frees what this thread allocated since */
#define RUNTIME_GLOBAL "lockstep.global"   /* (address, bytes) -> its copy on the device */
#define RUNTIME_COPY "lockstep.copy"       /* (to, from, bytes, whether the host reads it next) */
#define RUNTIME_PULSE "lockstep.pulse"     /* (whether a counted loop calls it) */
/* The same from a kernel's thread, whose engine defines it. */
#define RUNTIME_KERNEL_PULSE "lockstep.kernel_pulse"

/* (an f64 x, quarters: 0 or 1, part: 0 or 1) -> an f64. The two parts add up to the r from -pi/2
 * to pi/2 with sin r = sin(x + quarters pi/2). */
#define RUNTIME_REDUCE_ANGLE "lockstep.reduce_angle"

/* (its index in the context, a record of dtype, rank and descriptor for each, arguments, all) */
#define RUNTIME_CALLBACK "lockstep.callback"

#define RUNTIME_TENSOR_MAP                                                                         \
  "lockstep.tensor_map" /* (a lockstep_tensor_map_t, line, its data) -> a lasting copy */

/* Before the name of a call of toolkit/ir/tile.h: (its text, file, line, column, its operands). */
#define RUNTIME_TILE_PREFIX "lockstep.run."

/* What a program prints. A site is its index << 32 | its line, and a dtype is a DLDataType's bytes.
 * These take (site, dtype, an i64 or an f64, or the four fields of a tracked number). */
#define RUNTIME_OBSERVE_INTEGER "lockstep.observe.integer"
#define RUNTIME_OBSERVE_FLOAT "lockstep.observe.float"
#define RUNTIME_OBSERVE_TRACKED "lockstep.observe.tracked"
/* And a number, since each has its own type: (an unranked memref, site, dtype). */
#define OBSERVE_BUFFER_PREFIX "lockstep.observe.buffer."

/* The JIT defines a function with one of these prefixes, whatever its arguments: it spreads them
 * into an array of pointers, and passes that to the runtime. lockstep.launch.N(N, grid x 3, block x
 * 3, cluster x 3, shared bytes, the kernel's arguments...) lockstep.parallel.N(count, arguments...)
 * calls lockstep.task.N(i, arguments...) for each i */
#define LAUNCH_PREFIX "lockstep.launch."
#define PARALLEL_PREFIX "lockstep.parallel."
#define LAUNCH_HEADER_SLOTS 11
#define RUNTIME_LAUNCH "lockstep.run_launch"
#define RUNTIME_PARALLEL "lockstep.run_parallel"

/* And it gives each of these a twin that takes such an array, followed by slots for the results. */
#define ENTRY_FUNCTION "lockstep.entry"
#define TASK_PREFIX "lockstep.task."
#define KERNEL_PREFIX "lockstep.kernel." /* the kernel of launch site N, on the GPU model */
#define PACKED_SUFFIX ".packed"

#define RUNTIME_TRACKED_APPLY "lockstep.tracked_apply" /* see tracking/arithmetic.h */
/* On a tracked module: its buffers are eight times too large for the GPU's limits, and its atomics
 * are plain accesses. */
#define TRACKED_MODULE_ATTR "lockstep.tracked"

#endif
