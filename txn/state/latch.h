/* The latch guards the world in memory for the length of one call: many read, or one changes it.
 *
 * A waiting changer holds new readers back. Changers queue on a mutex first, so only one waits at
 * the lock itself, and the readers behind it get their turn before the next. The mutex alone guards
 * the bookkeeping that readers never look at.
 *
 * So a thread has it "shared" to read, "held" for that bookkeeping, or "locked" to change the
 * world. */
#ifndef ORR_TXN_STATE_LATCH_H
#define ORR_TXN_STATE_LATCH_H

#include "base/assert.h"

#include <pthread.h>
#include <stdbool.h>

typedef struct orr_latch {
    pthread_mutex_t mutex;
    pthread_rwlock_t lock;
    bool is_held;
    bool is_locked;
} orr_latch;

static inline void orr_latch_init(orr_latch *latch)
{
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&latch->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    pthread_mutex_init(&latch->mutex, NULL);
}

static inline void orr_latch_free(orr_latch *latch)
{
    pthread_rwlock_destroy(&latch->lock);
    pthread_mutex_destroy(&latch->mutex);
}

static inline void orr_latch_share(orr_latch *latch)
{
    pthread_rwlock_rdlock(&latch->lock);
}

static inline void orr_latch_unshare(orr_latch *latch)
{
    pthread_rwlock_unlock(&latch->lock);
}

/* For assertions, by a thread that should have it so. Only checked builds keep track. */
static inline bool orr_latch_is_held(const orr_latch *latch)
{
    return latch->is_held;
}

static inline bool orr_latch_is_locked(const orr_latch *latch)
{
    return latch->is_locked;
}

/* Keeps changers out, but not readers. */
static inline void orr_latch_hold(orr_latch *latch)
{
    pthread_mutex_lock(&latch->mutex);
    ORR_WHEN_CHECKED(latch->is_held = true);
}

static inline void orr_latch_unhold(orr_latch *latch)
{
    ORR_ASSERT(latch->is_held && !latch->is_locked);
    ORR_WHEN_CHECKED(latch->is_held = false);
    pthread_mutex_unlock(&latch->mutex);
}

/* From held to locked, and back. */
static inline void orr_latch_upgrade(orr_latch *latch)
{
    ORR_ASSERT(latch->is_held);
    pthread_rwlock_wrlock(&latch->lock);
    ORR_WHEN_CHECKED(latch->is_locked = true);
}

static inline void orr_latch_downgrade(orr_latch *latch)
{
    ORR_ASSERT(latch->is_locked);
    ORR_WHEN_CHECKED(latch->is_locked = false);
    pthread_rwlock_unlock(&latch->lock);
}

/* Keeps everybody out. */
static inline void orr_latch_lock(orr_latch *latch)
{
    orr_latch_hold(latch);
    orr_latch_upgrade(latch);
}

static inline void orr_latch_unlock(orr_latch *latch)
{
    orr_latch_downgrade(latch);
    orr_latch_unhold(latch);
}

#endif
