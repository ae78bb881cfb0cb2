/* Names for op_segment's groups, in the order in which upstream's definitions declare them. Those
 * of a launch are in gpu.h. */
#ifndef LOCKSTEP_IR_OPERAND_GROUPS_H
#define LOCKSTEP_IR_OPERAND_GROUPS_H

enum { LINALG_INPUTS, LINALG_OUTPUTS };
enum { PARALLEL_LOWER_BOUNDS, PARALLEL_UPPER_BOUNDS }; /* scf.parallel */
enum { TRANSFER_MASK = 3 };                            /* vector.transfer_read and transfer_write */
enum { ASYNC_COPY_SOURCE = 2, ASYNC_COPY_SOURCE_ELEMENTS = 4 }; /* nvgpu.device_async_copy */
enum { TMA_LOAD_DESCRIPTOR = 2 };                               /* nvgpu.tma.async.load */

#endif
