/* Subscribers. A fence compares the world with one shadow that they all share, and gives each its
 * part of the differences.
 *
 * They come and go with the latch held. A subscriber's events change only in a fence, or in a poll,
 * which has the latch shared. */
#ifndef ORR_ENGINE_EVENTS_SUBSCRIBERS_H
#define ORR_ENGINE_EVENTS_SUBSCRIBERS_H

#include "base/handle.h"
#include "engine/events/compare.h"
#include "txn/state/locks.h"

/* Zeroed but for the first four, which are fixed, it is empty. */
typedef struct orr_subscribers {
    orr_heap *heap;
    orr_pool *pool;
    orr_locks *locks;
    const orr_versions *versions;
    ORR_VEC(struct orr_subscriber_state *) all;
    orr_handle_table handles;
    orr_shadow shadow;
    orr_comparison comparison;
    orr_spare_diff spare;
} orr_subscribers;

/* orr_subscriber_create(). */
orr_status orr_subscribers_create(orr_subscribers *subscribers, const orr_subscriber_desc *desc,
                                  orr_subscriber **subscriber);

/* In a fence with the events pending, or with exclusive access. After a failure, calling again
 * finishes it, and all start again. */
orr_status orr_subscribers_update(orr_subscribers *subscribers, uint64_t tick);

/* With exclusive access, before the state ends: all start again after the next update. */
void orr_subscribers_forget(orr_subscribers *subscribers);

/* With exclusive access: frees the working memory. */
void orr_subscribers_trim(orr_subscribers *subscribers);

/* Before the state ends. */
void orr_subscribers_free(orr_subscribers *subscribers);

#endif
