/* Observers. At a fence, each that may see a change searches its region, and compares the hits with
 * its last set. */
#ifndef ORR_ENGINE_INTEREST_OBSERVERS_H
#define ORR_ENGINE_INTEREST_OBSERVERS_H

#include "base/handle.h"
#include "engine/interest/members.h"
#include "txn/state/locks.h"

#include <orrery/interest.h>

typedef struct orr_observer_state orr_observer_state;

/* The part of an observer that every fence reads, kept in one array. */
typedef struct orr_interest {
    orr_observer_state *observer;
    orr_entity follow;
    orr_component component;
    orr_component follow_component;
    double centre[3];
    double half_size[3];
    double enter_radius;
    double leave_radius;
    uint8_t rows; /* An orr_rows_wanted. */
    bool has_filter : 1;
    bool calls_back : 1;
    bool is_new; /* Made or changed since the last fence. */
    bool has_origin;
    /* Its tree, in its owner's list, and under ORR_ALL_ROWS that one's twin. */
    uint16_t watched;
    uint16_t watched_twin;
    double origin[3]; /* As of the last fence. */
    orr_members members;
} orr_interest;

/* Zeroed but for the first four, which are fixed, it is empty. Changed with the latch held. */
typedef struct orr_observers {
    orr_heap *heap;
    orr_pool *pool;
    orr_locks *locks;
    const orr_versions *versions;
    ORR_VEC(orr_interest) all;
    orr_handle_table handles;
    bool has_news; /* One was made, changed or destroyed since the last update. */

    /* What follows from `all`, as of the last update. */
    ORR_VEC(struct orr_watched) watched;
    orr_bitset inputs; /* The components that they watch or follow. */
    bool any_calls_back;

    orr_vec32 due;                       /* Positions in `all`. */
    struct orr_interest_worker *workers; /* NULL until the first update. */
    uint32_t worker_count;
    /* The state and the stamp of the last update. */
    uint64_t epoch;
    uint64_t stamp;
} orr_observers;

/* In a fence, with the trees maintained and the events pending. After a failure, calling again
 * finishes it. */
orr_status orr_observers_update(orr_observers *observers, uint64_t *events);

/* With exclusive access: has every observer search again, whatever seems not to have changed. */
static inline void orr_observers_invalidate(orr_observers *observers)
{
    observers->epoch = 0;
}

/* With exclusive access: frees their working memory, and the room in their queues. */
void orr_observers_trim(orr_observers *observers);

void orr_observers_free(orr_observers *observers);

#endif
