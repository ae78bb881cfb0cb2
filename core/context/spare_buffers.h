/* Host buffers, of which a few large ones are kept for reuse once they are released.
 *
 * malloc gives such a block back to the system, and its fresh pages cost the next call more than
 * most kernels do. The spares are shared by all contexts and threads. */
#ifndef LOCKSTEP_CONTEXT_SPARE_BUFFERS_H
#define LOCKSTEP_CONTEXT_SPARE_BUFFERS_H

#include <stddef.h>

/* As alloc_host_buffer. The block may also be released with free. */
void *context_take_host_buffer(size_t bytes);
/* Takes a block from malloc or its kin, or NULL. */
void context_release_host_buffer(void *address);

#endif
