/* The tick fence: the passes that end a tick, in their order.
 *
 * It holds the latch throughout, so nothing else changes. It keeps readers out only to publish the
 * commands and to mark what the later passes will write (txn/state/pending.h). */
#ifndef ORR_ENGINE_TICK_FENCE_H
#define ORR_ENGINE_TICK_FENCE_H

#include "engine/events/subscribers.h"
#include "engine/interest/observers.h"
#include "engine/tick/shrink.h"
#include "engine/tick/tick_times.h"
#include "engine/tick/transform.h"
#include "txn/commands/commands.h"

/* Zeroed but for its fixed members, it is ready once its times are. */
typedef struct orr_fence_state {
    /* Fixed. */
    const orr_logger *logger;
    orr_locks *locks;
    orr_versions *versions;
    orr_durability *durability;
    orr_command_queue *commands;
    orr_observers *observers;
    orr_subscribers *subscribers;
    uint64_t max_lag;

    /* The passes' working memory. Used with the latch held. */
    orr_transform_pass transforms;
    orr_row_ranges changed_rows;
    orr_shrinker shrinker;

    orr_tick_times times;
} orr_fence_state;

/* With no lock: orr_fence(). `stats` may be NULL. */
orr_status orr_fence_run(orr_fence_state *fence, double systems_seconds, orr_fence_stats *stats);

/* With exclusive access, for a handle that follows a log and has no fences of its own: leaves the
 * matrices and every index as an opening would. After a failure the same call finishes the job. */
orr_status orr_fence_settle(orr_fence_state *fence);

/* Frees the working memory, which belongs to one state. The next fence makes it again. */
void orr_fence_forget(orr_fence_state *fence);

#endif
