/* Observers. At each fence, each searches its region and compares the hits with its last set. */
#ifndef ORR_ENGINE_TICK_INTEREST_H
#define ORR_ENGINE_TICK_INTEREST_H

#include "txn/state/core.h"

#include <orrery/interest.h>

typedef struct orr_observer_state orr_observer_state;

/* Zeroed, it is empty. Changed with the latch held. */
typedef struct orr_observers {
    ORR_VEC(orr_observer_state *) all;
    orr_tickets tickets;
    struct orr_interest_worker *workers; /* NULL until the first update. */
    uint32_t worker_count;
    /* The state and the stamp of the last update. Clearing `epoch` has every observer search again,
     * whatever seems not to have changed. */
    uint64_t epoch;
    uint64_t stamp;
} orr_observers;

/* With exclusive access, and the trees maintained. After a failure, calling again finishes it. */
orr_status orr_observers_update(orr_observers *observers, orr_core *core, uint64_t *events);

void orr_observers_free(orr_observers *observers);

#endif
