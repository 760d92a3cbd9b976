#include "base/host_helpers.h"

#include "base/bitset.h"
#include "base/cpu.h"

/* After this long a task makes way for the host's others, and queues a successor. */
#define STAY_SECONDS 1e-3

/* Beside the tasks that are wanted, there are those that are leaving or are not finished yet. */
enum { TASKS_PER_HELPER = 4 };

typedef enum task_stage { UNUSED, QUEUED, RUNNING, ENDED } task_stage;

typedef struct host_task {
    orr_host_helpers *owner;
    task_stage stage;
    pthread_t enqueuer;
    bool is_enqueuing;
    bool ran_inline;
    void *ticket; /* Once it is not enqueuing. Whoever will finish it takes it. */
} host_task;

struct orr_host_helpers {
    orr_loops *loops;
    orr_enqueue_fn *enqueue;
    orr_finish_fn *finish;
    void *context;
    uint32_t vacancies;
    orr_bitset idle_workers; /* The numbers that no running task has. */
    size_t task_count;
    host_task tasks[];
};

_Static_assert((int)ORR_MAX_WORKERS <= (int)ORR_BITSET_END, "a bitset holds any set of workers");

orr_host_helpers *orr_host_helpers_create(orr_heap *heap, orr_loops *loops,
                                          const orr_pool_desc *desc)
{
    const size_t tasks = (size_t)TASKS_PER_HELPER * (desc->workers - 1);
    orr_host_helpers *helpers = orr_alloc_zeroed(heap, sizeof *helpers + tasks * sizeof(host_task));
    if (helpers == NULL) {
        return NULL;
    }
    helpers->loops = loops;
    helpers->enqueue = desc->enqueue;
    helpers->finish = desc->finish;
    helpers->context = desc->context;
    helpers->vacancies = desc->workers - 1;
    helpers->task_count = tasks;
    for (uint32_t worker = 1; worker < desc->workers; worker++) {
        orr_bitset_add(&helpers->idle_workers, worker);
    }
    return helpers;
}

/* With the mutex, which it lets go of meanwhile. */
static void finish(orr_host_helpers *helpers, host_task *task)
{
    void *ticket = task->ticket;
    task->ticket = NULL;
    pthread_mutex_unlock(&helpers->loops->mutex);
    helpers->finish(helpers->context, ticket);
    pthread_mutex_lock(&helpers->loops->mutex);
    task->stage = UNUSED;
}

/* Likewise. False if there was no ticket to finish. */
static bool finish_one(orr_host_helpers *helpers, bool only_ended)
{
    for (host_task *task = helpers->tasks; task < helpers->tasks + helpers->task_count; task++) {
        if (task->ticket != NULL && (task->stage == ENDED || !only_ended)) {
            finish(helpers, task);
            return true;
        }
    }
    return false;
}

/* Likewise. The host's thread keeps its floating-point mode. */
static void help_for_a_while(orr_host_helpers *helpers)
{
    const double until = orr_now() + STAY_SECONDS;
    const uint32_t worker = orr_bitset_next(&helpers->idle_workers, 0);
    fenv_t hosts;
    fegetenv(&hosts);
    orr_bitset_remove(&helpers->idle_workers, worker);
    for (orr_loop *loop; (loop = orr_loops_neediest(helpers->loops)) != NULL;) {
        orr_loops_help(helpers->loops, loop, worker, until);
        if (orr_now() > until) {
            break;
        }
    }
    orr_bitset_add(&helpers->idle_workers, worker);
    fesetenv(&hosts);
}

static void work(void *argument)
{
    host_task *task = argument;
    orr_host_helpers *helpers = task->owner;
    pthread_mutex_lock(&helpers->loops->mutex);
    task->stage = RUNNING;
    /* Inside `enqueue` it would only take a caller, with its locks, away from its own loop. */
    task->ran_inline = task->is_enqueuing && pthread_equal(task->enqueuer, pthread_self());
    if (!task->ran_inline) {
        help_for_a_while(helpers);
    }
    helpers->vacancies++;
    if (!task->ran_inline) {
        while (finish_one(helpers, true)) {
        }
        orr_host_helpers_call(helpers, orr_loops_neediest(helpers->loops) != NULL);
    }
    task->stage = ENDED;
    pthread_mutex_unlock(&helpers->loops->mutex);
}

static host_task *unused_task(orr_host_helpers *helpers)
{
    for (size_t at = 0; at < helpers->task_count; at++) {
        if (helpers->tasks[at].stage == UNUSED) {
            return &helpers->tasks[at];
        }
    }
    return NULL;
}

/* False if the host has no other thread to give. */
static bool enqueue(orr_host_helpers *helpers, host_task *task)
{
    *task = (host_task){helpers, QUEUED, pthread_self(), .is_enqueuing = true};
    helpers->vacancies--;
    pthread_mutex_unlock(&helpers->loops->mutex);
    void *ticket = helpers->enqueue(helpers->context, work, task);
    pthread_mutex_lock(&helpers->loops->mutex);
    task->is_enqueuing = false;
    task->ticket = ticket;
    if (ticket == NULL) {
        helpers->vacancies += task->stage == QUEUED;
        task->stage = UNUSED;
        return false;
    }
    if (task->ran_inline) {
        /* It has returned, so the host has nothing to wait for. */
        finish(helpers, task);
        return false;
    }
    return true;
}

void orr_host_helpers_call(orr_host_helpers *helpers, size_t wanted)
{
    for (; wanted > 0 && helpers->vacancies > 0; wanted--) {
        host_task *task = unused_task(helpers);
        if (task == NULL || !enqueue(helpers, task)) {
            return;
        }
    }
}

void orr_host_helpers_destroy(orr_host_helpers *helpers)
{
    if (helpers == NULL) {
        return;
    }
    /* A task that is finishing or enqueuing another has a ticket too, so none is missed. */
    pthread_mutex_lock(&helpers->loops->mutex);
    while (finish_one(helpers, false)) {
    }
    pthread_mutex_unlock(&helpers->loops->mutex);
    orr_free(helpers);
}
