/* What the fence in progress has yet to write. Readers run beside a fence, and only those that need
 * one of these parts wait.
 *
 * A part is named by a component: LocalToWorld for the world matrices, and any other for its
 * indexes. Parts are marked with the latch locked, and the fence does not lock it again until all
 * are cleared. So a reader waits with the latch shared, and cannot miss its turn. */
#ifndef ORR_TXN_STATE_PENDING_H
#define ORR_TXN_STATE_PENDING_H

#include "base/compiler.h"
#include "base/waits.h"

#include <orrery/schema.h>
#include <pthread.h>

enum {
    ORR_PENDING_EVENTS = 0,                    /* The observers' sets, and all events. */
    ORR_PENDING_PAST = ORR_MAX_COMPONENTS + 1, /* The past of every component that keeps one. */
    ORR_PENDING_PARTS
};

typedef struct orr_pending {
    _Alignas(ORR_CACHE_LINE) atomic_bool parts[ORR_PENDING_PARTS];
    pthread_mutex_t mutex;
    pthread_cond_t cleared;
    orr_waits waits;
} orr_pending;

void orr_pending_init(orr_pending *pending);
void orr_pending_free(orr_pending *pending);

static inline void orr_pending_mark(orr_pending *pending, orr_component part)
{
    atomic_store_explicit(&pending->parts[part], true, memory_order_relaxed);
}

static inline bool orr_pending_has(const orr_pending *pending, orr_component part)
{
    return atomic_load_explicit(&pending->parts[part], memory_order_acquire);
}

/* It is harmless if the part is not marked. */
void orr_pending_clear(orr_pending *pending, orr_component part);

/* For orr_pending_await(). */
void orr_pending_sleep(orr_pending *pending, orr_component part);

/* With the latch shared, or inside an iteration. */
static inline void orr_pending_await(orr_pending *pending, orr_component part)
{
    if (ORR_UNLIKELY(orr_pending_has(pending, part))) {
        orr_pending_sleep(pending, part);
    }
}

#endif
