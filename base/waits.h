/* A count of the times that threads have had to wait for something, and of how long. Any thread may
 * add to it or read it. Zeroed, it is empty. */
#ifndef ORR_BASE_WAITS_H
#define ORR_BASE_WAITS_H

#include "base/cpu.h"

#include <stdatomic.h>

typedef struct orr_waits {
    _Atomic uint64_t count;
    _Atomic uint64_t nanoseconds;
} orr_waits;

/* For a wait that began at `start`, on the clock of orr_now(), and has just ended. */
static inline void orr_waits_add(orr_waits *waits, double start)
{
    atomic_fetch_add_explicit(&waits->nanoseconds, (uint64_t)((orr_now() - start) * 1e9),
                              memory_order_relaxed);
    atomic_fetch_add_explicit(&waits->count, 1, memory_order_relaxed);
}

/* Adds them to two sums. */
static inline void orr_waits_read(const orr_waits *waits, uint64_t *count, double *seconds)
{
    *count += atomic_load_explicit(&waits->count, memory_order_relaxed);
    *seconds += (double)atomic_load_explicit(&waits->nanoseconds, memory_order_relaxed) * 1e-9;
}

#endif
