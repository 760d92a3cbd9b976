/* The loops that are running on a pool, and how helpers are shared among them.
 *
 * A loop's caller works on it until no task is left, and then waits only for the tasks that helpers
 * have begun. So every loop ends even if no helper ever comes. */
#ifndef ORR_BASE_LOOPS_H
#define ORR_BASE_LOOPS_H

#include "base/pool.h"

#include <fenv.h>
#include <pthread.h>

/* It lives on its caller's stack. */
typedef struct orr_loop {
    _Alignas(ORR_CACHE_LINE) atomic_size_t next;
    _Alignas(ORR_CACHE_LINE) orr_task_fn *task;
    void *context;
    size_t count;
    fenv_t floating_point; /* The caller's rounding and flush-to-zero modes. */
    struct orr_loop *later;
    atomic_uint helpers; /* Changed under the mutex. */
} orr_loop;

typedef struct orr_loops {
    pthread_mutex_t mutex; /* Guards this and the pool's helpers. */
    pthread_cond_t helper_left;
    orr_loop *first; /* The one that has gone longest without a new helper. */
    bool spins;      /* Each thread has a core of its own. */

    /* Changed under the mutex. */
    _Alignas(ORR_CACHE_LINE) atomic_uint opened;
    atomic_uint open_count;
} orr_loops;

void orr_loops_init(orr_loops *loops, bool spins);
void orr_loops_free(orr_loops *loops);

/* With the mutex: lets helpers join a loop that is zeroed but for its task, context and count. */
void orr_loops_open(orr_loops *loops, orr_loop *loop);

/* Without it: works on the loop as worker 0, and returns when all its tasks have ended. */
void orr_loops_complete(orr_loops *loops, orr_loop *loop);

/* With the mutex: the loop that most needs a helper, or NULL if none has a task left. */
orr_loop *orr_loops_neediest(const orr_loops *loops);

/* With the mutex, which it lets go of meanwhile: works on a loop for one turn, which ends early at
 * `until` on the clock of orr_now() unless that is 0. It leaves the thread in the loop's
 * floating-point mode. */
void orr_loops_help(orr_loops *loops, orr_loop *loop, uint32_t worker, double until);

/* Without it: watches, for a moment, for `opened` to move on from `seen`. */
void orr_loops_watch(const orr_loops *loops, unsigned seen);

#endif
