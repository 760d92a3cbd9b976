/* A pool's helpers, as tasks on the host's threads. Guarded by the mutex of the loops.
 *
 * A task belongs to the pool and not to one loop, so no loop waits for it to start. Nor does a
 * loop's caller wait in the host's `finish`: that may run the host's other tasks, which could need
 * the locks that the caller holds. Each task finishes the tickets of those that have ended. */
#ifndef ORR_BASE_HOST_HELPERS_H
#define ORR_BASE_HOST_HELPERS_H

#include "base/loops.h"

typedef struct orr_host_helpers orr_host_helpers;

/* `desc` has its number of workers filled in. NULL if there is no memory. */
orr_host_helpers *orr_host_helpers_create(orr_heap *heap, orr_loops *loops,
                                          const orr_pool_desc *desc);

/* With the mutex, which it lets go of meanwhile: asks the host for up to `wanted` more. */
void orr_host_helpers_call(orr_host_helpers *helpers, size_t wanted);

/* Without it, and with no loop open. NULL is harmless. */
void orr_host_helpers_destroy(orr_host_helpers *helpers);

#endif
