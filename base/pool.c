#include "base/pool.h"

#include "base/cpu.h"
#include "base/thread.h"

#include <fenv.h>

/* The loops of one tick follow each other within microseconds, and waking a sleeper takes tens of
 * them. So a thread watches this long before it sleeps, where each has a core of its own. */
#define SPIN_SECONDS 100e-6

typedef struct worker {
    orr_pool *pool;
    pthread_t thread;
    uint32_t number;
} worker;

struct orr_pool {
    pthread_mutex_t mutex;
    pthread_cond_t work_came;
    pthread_cond_t work_ended;
    uint32_t workers;
    uint32_t started; /* Workers that exist, the caller included. */
    bool spins;
    bool is_stopping;
    bool is_open; /* Workers may still join the loop. */
    atomic_bool is_taken;
    orr_task_fn *task;
    void *context;
    size_t count;
    fenv_t floating_point;                     /* The caller's rounding and flush-to-zero modes. */
    _Alignas(ORR_CACHE_LINE) atomic_uint loop; /* Counts the loops. Changed under the mutex, */
    atomic_uint helping;                       /* as is this: threads inside the loop. */
    _Alignas(ORR_CACHE_LINE) atomic_size_t next;
    _Alignas(ORR_CACHE_LINE) worker threads[];
};

/* Watches, for a moment, for `word` to equal `value` or, without `equal`, to differ from it. */
static void spin(const orr_pool *pool, atomic_uint *word, unsigned value, bool equal)
{
    const double until = orr_now() + SPIN_SECONDS;
    while (pool->spins && (atomic_load(word) == value) != equal && orr_now() < until) {
        orr_cpu_relax();
    }
}

static void run_tasks(orr_pool *pool, uint32_t number)
{
    for (size_t task; (task = atomic_fetch_add(&pool->next, 1)) < pool->count;) {
        pool->task(pool->context, task, number);
    }
}

static void *work(void *argument)
{
    const worker *self = argument;
    orr_pool *pool = self->pool;
    for (unsigned seen = 0;;) {
        spin(pool, &pool->loop, seen, false);
        pthread_mutex_lock(&pool->mutex);
        while (pool->loop == seen && !pool->is_stopping) {
            pthread_cond_wait(&pool->work_came, &pool->mutex);
        }
        if (pool->is_stopping) {
            pthread_mutex_unlock(&pool->mutex);
            return NULL;
        }
        seen = pool->loop;
        if (pool->is_open) {
            pool->helping++;
            pthread_mutex_unlock(&pool->mutex);
            fesetenv(&pool->floating_point);
            run_tasks(pool, self->number);
            pthread_mutex_lock(&pool->mutex);
            if (--pool->helping == 0) {
                pthread_cond_signal(&pool->work_ended);
            }
        }
        pthread_mutex_unlock(&pool->mutex);
    }
}

orr_status orr_pool_create(orr_heap *heap, uint32_t workers, orr_pool **pool)
{
    orr_pool *made = orr_alloc_zeroed(heap, sizeof(orr_pool) + workers * sizeof(worker));
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    pthread_mutex_init(&made->mutex, NULL);
    pthread_cond_init(&made->work_came, NULL);
    pthread_cond_init(&made->work_ended, NULL);
    made->workers = workers;
    made->started = 1;
    made->spins = workers <= orr_cpu_cores();
    *pool = made;
    return ORR_OK;
}

void orr_pool_destroy(orr_pool *pool)
{
    if (pool == NULL) {
        return;
    }
    pthread_mutex_lock(&pool->mutex);
    pool->is_stopping = true;
    pthread_cond_broadcast(&pool->work_came);
    pthread_mutex_unlock(&pool->mutex);
    for (uint32_t number = 1; number < pool->started; number++) {
        pthread_join(pool->threads[number].thread, NULL);
    }
    pthread_cond_destroy(&pool->work_ended);
    pthread_cond_destroy(&pool->work_came);
    pthread_mutex_destroy(&pool->mutex);
    orr_free(pool);
}

uint32_t orr_pool_workers(const orr_pool *pool)
{
    return pool != NULL ? pool->workers : 1;
}

/* If the system refuses a thread, the loop runs on those that there are. */
static void start_workers(orr_pool *pool)
{
    while (pool->started < pool->workers) {
        worker *next = &pool->threads[pool->started];
        *next = (worker){.pool = pool, .number = pool->started};
        if (orr_thread_start(&next->thread, "orrery-worker", work, next) != ORR_OK) {
            return;
        }
        pool->started++;
    }
}

void orr_pool_run(orr_pool *pool, size_t count, orr_task_fn *task, void *context)
{
    if (count < 2 || orr_pool_workers(pool) < 2 || atomic_exchange(&pool->is_taken, true)) {
        for (size_t at = 0; at < count; at++) {
            task(context, at, 0);
        }
        return;
    }
    start_workers(pool);
    pthread_mutex_lock(&pool->mutex);
    pool->task = task;
    pool->context = context;
    pool->count = count;
    fegetenv(&pool->floating_point);
    pool->next = 0;
    pool->is_open = true;
    pool->loop++;
    pthread_cond_broadcast(&pool->work_came);
    pthread_mutex_unlock(&pool->mutex);

    run_tasks(pool, 0);

    spin(pool, &pool->helping, 0, true);
    pthread_mutex_lock(&pool->mutex);
    pool->is_open = false;
    while (pool->helping > 0) {
        pthread_cond_wait(&pool->work_ended, &pool->mutex);
    }
    pthread_mutex_unlock(&pool->mutex);
    atomic_store(&pool->is_taken, false);
}
