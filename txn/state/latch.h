/* The latch guards the world in memory for the length of one call: many read, or one changes it.
 *
 * A waiting changer holds new readers back. Changers queue on a mutex first, so only one waits at
 * the lock itself, and the readers behind it get their turn before the next. The mutex alone guards
 * the bookkeeping that readers never look at. */
#ifndef ORR_TXN_STATE_LATCH_H
#define ORR_TXN_STATE_LATCH_H

#include <pthread.h>

typedef struct orr_latch {
    pthread_mutex_t mutex;
    pthread_rwlock_t lock;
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

/* Keeps changers out, but not readers. */
static inline void orr_latch_hold(orr_latch *latch)
{
    pthread_mutex_lock(&latch->mutex);
}

static inline void orr_latch_unhold(orr_latch *latch)
{
    pthread_mutex_unlock(&latch->mutex);
}

static inline void orr_latch_lock(orr_latch *latch)
{
    pthread_mutex_lock(&latch->mutex);
    pthread_rwlock_wrlock(&latch->lock);
}

static inline void orr_latch_unlock(orr_latch *latch)
{
    pthread_rwlock_unlock(&latch->lock);
    pthread_mutex_unlock(&latch->mutex);
}

#endif
