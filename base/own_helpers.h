/* A pool's helpers, on threads of its own. They start when first needed, and sleep when idle.
 * Guarded by the mutex of the loops. */
#ifndef ORR_BASE_OWN_HELPERS_H
#define ORR_BASE_OWN_HELPERS_H

#include "base/loops.h"

typedef struct orr_own_helpers orr_own_helpers;

/* NULL if there is no memory. */
orr_own_helpers *orr_own_helpers_create(orr_heap *heap, orr_loops *loops, uint32_t count);

/* With the mutex: tells them of a loop that has opened. */
void orr_own_helpers_call(orr_own_helpers *helpers);

/* Without it, and with no loop open. NULL is harmless. */
void orr_own_helpers_destroy(orr_own_helpers *helpers);

#endif
