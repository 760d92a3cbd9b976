/* Observers. At each fence, each searches its region and compares the hits with its last set. */
#ifndef ORR_ENGINE_TICK_OBSERVERS_H
#define ORR_ENGINE_TICK_OBSERVERS_H

#include "base/handle.h"
#include "txn/state/locks.h"

#include <orrery/interest.h>

typedef struct orr_observer_state orr_observer_state;

/* Zeroed but for the first four, which are fixed, it is empty. Changed with the latch held. */
typedef struct orr_observers {
    orr_heap *heap;
    orr_pool *pool;
    orr_latch *latch;
    const orr_versions *versions;
    ORR_VEC(orr_observer_state *) all;
    orr_handle_table handles;
    struct orr_interest_worker *workers; /* NULL until the first update. */
    uint32_t worker_count;
    /* The state and the stamp of the last update. */
    uint64_t epoch;
    uint64_t stamp;
} orr_observers;

/* With exclusive access, and the trees maintained. After a failure, calling again finishes it. */
orr_status orr_observers_update(orr_observers *observers, uint64_t *events);

/* With exclusive access: has every observer search again, whatever seems not to have changed. */
static inline void orr_observers_invalidate(orr_observers *observers)
{
    observers->epoch = 0;
}

void orr_observers_free(orr_observers *observers);

#endif
