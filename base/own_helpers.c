#include "base/own_helpers.h"

#include "base/thread.h"

typedef struct helper {
    orr_own_helpers *owner;
    pthread_t thread;
    uint32_t worker;
} helper;

struct orr_own_helpers {
    orr_loops *loops;
    pthread_cond_t work_came;
    uint32_t count;
    uint32_t started;
    bool is_stopping;
    helper all[];
};

orr_own_helpers *orr_own_helpers_create(orr_heap *heap, orr_loops *loops, uint32_t count)
{
    orr_own_helpers *helpers = orr_alloc_zeroed(heap, sizeof *helpers + count * sizeof(helper));
    if (helpers != NULL) {
        helpers->loops = loops;
        helpers->count = count;
        pthread_cond_init(&helpers->work_came, NULL);
    }
    return helpers;
}

static void wait_for_work(orr_own_helpers *helpers)
{
    orr_loops *loops = helpers->loops;
    const unsigned seen = loops->opened;
    pthread_mutex_unlock(&loops->mutex);
    orr_loops_watch(loops, seen);
    pthread_mutex_lock(&loops->mutex);
    while (loops->opened == seen && !helpers->is_stopping) {
        pthread_cond_wait(&helpers->work_came, &loops->mutex);
    }
}

static void *work(void *argument)
{
    const helper *self = argument;
    orr_loops *loops = self->owner->loops;
    pthread_mutex_lock(&loops->mutex);
    while (!self->owner->is_stopping) {
        orr_loop *loop = orr_loops_neediest(loops);
        if (loop != NULL) {
            orr_loops_help(loops, loop, self->worker, 0);
        } else {
            wait_for_work(self->owner);
        }
    }
    pthread_mutex_unlock(&loops->mutex);
    return NULL;
}

void orr_own_helpers_call(orr_own_helpers *helpers)
{
    pthread_cond_broadcast(&helpers->work_came);
    /* If the system refuses a thread, the loop runs on those that there are. */
    for (; helpers->started < helpers->count; helpers->started++) {
        helper *next = &helpers->all[helpers->started];
        *next = (helper){.owner = helpers, .worker = helpers->started + 1};
        if (orr_thread_start(&next->thread, "orrery-worker", work, next) != ORR_OK) {
            return;
        }
    }
}

void orr_own_helpers_destroy(orr_own_helpers *helpers)
{
    if (helpers == NULL) {
        return;
    }
    pthread_mutex_lock(&helpers->loops->mutex);
    helpers->is_stopping = true;
    pthread_cond_broadcast(&helpers->work_came);
    pthread_mutex_unlock(&helpers->loops->mutex);
    for (uint32_t at = 0; at < helpers->started; at++) {
        pthread_join(helpers->all[at].thread, NULL);
    }
    pthread_cond_destroy(&helpers->work_came);
    orr_free(helpers);
}
