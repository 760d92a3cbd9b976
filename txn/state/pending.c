#include "txn/state/pending.h"

void orr_pending_init(orr_pending *pending)
{
    *pending =
        (orr_pending){.mutex = PTHREAD_MUTEX_INITIALIZER, .cleared = PTHREAD_COND_INITIALIZER};
}

void orr_pending_free(orr_pending *pending)
{
    pthread_cond_destroy(&pending->cleared);
    pthread_mutex_destroy(&pending->mutex);
}

void orr_pending_clear(orr_pending *pending, orr_component part)
{
    if (orr_pending_has(pending, part)) {
        pthread_mutex_lock(&pending->mutex);
        atomic_store_explicit(&pending->parts[part], false, memory_order_release);
        pthread_mutex_unlock(&pending->mutex);
        pthread_cond_broadcast(&pending->cleared);
    }
}

void orr_pending_sleep(orr_pending *pending, orr_component part)
{
    const double start = orr_now();
    pthread_mutex_lock(&pending->mutex);
    while (orr_pending_has(pending, part)) {
        pthread_cond_wait(&pending->cleared, &pending->mutex);
    }
    pthread_mutex_unlock(&pending->mutex);
    orr_waits_add(&pending->waits, start);
}
