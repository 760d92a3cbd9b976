#include "txn/state/latch.h"

#include "base/thread.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Revoking costs a changer some microseconds, which this many reads with a pass would have saved.
 * Checked builds give passes early, so that every suite runs with them. */
#ifdef ORR_CHECKED
enum { READS_TO_EARN = 3 };
#else
enum { READS_TO_EARN = 1024 };
#endif

/* Most reads end within the first, and most small commits within the second. */
enum { SPINS_FOR_READER = 1000, SPINS_FOR_BAR = 100, NAP_NANOSECONDS = 20000 };

#ifdef ORR_CHECKED
_Thread_local uint32_t orr_latches_here;
_Thread_local void (*orr_yield_hook)(void);
#endif

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

void orr_latch_init(orr_latch *latch)
{
    pthread_rwlockattr_t attributes;
    *latch = (orr_latch){.mutex = PTHREAD_MUTEX_INITIALIZER,
                         .gives_passes = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)};
    pthread_rwlockattr_init(&attributes);
#ifdef __GLIBC__ /* musl has no such choice. Readers hold the queue only to count themselves. */
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
#endif
    pthread_rwlock_init(&latch->queue, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    for (size_t stripe = 0; stripe < ORR_STRIPES; stripe++) {
        pthread_mutex_init(&latch->stripes[stripe].mutex, NULL);
    }
}

void orr_latch_free(orr_latch *latch)
{
    for (size_t stripe = 0; stripe < ORR_STRIPES; stripe++) {
        pthread_mutex_destroy(&latch->stripes[stripe].mutex);
    }
    pthread_rwlock_destroy(&latch->queue);
    pthread_mutex_destroy(&latch->mutex);
}

void orr_latch_wait_to_share(orr_latch *latch, orr_latch_stripe *own)
{
    own->readers--;
    const double start = orr_now();
    for (int spins = 0; spins < SPINS_FOR_BAR && latch->is_barred; spins++) {
        orr_cpu_relax();
    }
    /* No bar can begin before this reader is counted, so a stream of commits cannot starve it. */
    pthread_rwlock_rdlock(&latch->queue);
    own->readers++;
    pthread_rwlock_unlock(&latch->queue);
    orr_waits_add(&own->waits, start);
}

void orr_latch_wait_to_hold(orr_latch *latch)
{
    const double start = orr_now();
    pthread_mutex_lock(&latch->mutex);
    ORR_WHEN_CHECKED((latch->is_held = true, orr_latches_here++));
    orr_waits_add(&latch->hold_waits, start);
}

void orr_latch_share_earning(orr_latch *latch, uint32_t stripe, orr_latch_pass *pass)
{
    orr_latch_share_in(latch, stripe);
    ORR_ASSERT(!atomic_load_explicit(&pass->is_valid, memory_order_relaxed));
    if (pass->bars_seen != latch->bars) {
        pass->bars_seen = latch->bars;
        pass->quiet_reads = 0;
    }
    if (latch->gives_passes && ++pass->quiet_reads >= READS_TO_EARN) {
        if (!pass->is_listed) {
            orr_latch_enter_stripe(latch, stripe);
            pass->next = latch->stripes[stripe].passes;
            latch->stripes[stripe].passes = pass;
            orr_latch_leave_stripe(latch, stripe);
        }
        pass->is_listed = true;
        ORR_POST(pass->is_valid, true);
    }
}

void orr_latch_return_pass(orr_latch *latch, uint32_t stripe, orr_latch_pass *pass)
{
    orr_latch_share_in(latch, stripe);
    if (pass->is_listed) {
        orr_latch_enter_stripe(latch, stripe);
        orr_latch_pass **link = &latch->stripes[stripe].passes;
        while (*link != pass) {
            link = &(*link)->next;
        }
        *link = pass->next;
        pass->is_listed = false;
        atomic_store_explicit(&pass->is_valid, false, memory_order_relaxed);
        orr_latch_leave_stripe(latch, stripe);
    }
    orr_latch_unshare_in(latch, stripe);
}

/* A bar's wait for the readers that are in. */
typedef struct drain {
    bool may_wait;
    uint64_t looks;
    double start; /* Once it has looked in vain. */
} drain;

/* False if it must give up instead. */
static bool look_again(drain *wait)
{
    if (!wait->may_wait) {
        return false;
    }
    if (wait->looks++ == 0) {
        wait->start = orr_now();
    } else if (wait->looks < SPINS_FOR_READER) {
        orr_cpu_relax();
    } else {
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    }
    return true;
}

/* A reader marks its pass and then tests it, and this does the opposite. The system call puts a
 * memory barrier into every running thread, so one of the two sees what the other wrote. */
static ORR_NOINLINE bool revoke_passes(orr_latch *latch, drain *wait)
{
    ORR_EACH_STRIPE (stripe, &latch->used) {
        for (orr_latch_pass *pass = latch->stripes[stripe].passes; pass; pass = pass->next) {
            atomic_store(&pass->is_valid, false);
        }
    }
    if (ORR_UNLIKELY(!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))) {
        /* The program has forbidden the call since the database was opened. A store leaves its
         * core in far less time than a nap takes, and this happens only once. */
        latch->gives_passes = false;
        for (const double until = orr_now() + 0.01; orr_now() < until;) {
            orr_nap();
        }
    }
    ORR_EACH_STRIPE (stripe, &latch->used) {
        orr_latch_pass **passes = &latch->stripes[stripe].passes;
        for (; *passes != NULL; *passes = (*passes)->next) {
            while ((*passes)->is_in_use || (*passes)->is_glancing) {
                if (!look_again(wait)) {
                    return false;
                }
            }
            (*passes)->is_listed = false;
        }
    }
    return true;
}

/* With the queue written. */
ORR_INLINE bool empty_out(orr_latch *latch, drain *wait)
{
    bool has_passes = false;
    latch->is_barred = true;
    ORR_EACH_STRIPE (stripe, &latch->used) {
        while (latch->stripes[stripe].readers > 0) {
            if (!look_again(wait)) {
                return false;
            }
        }
        has_passes |= latch->stripes[stripe].passes != NULL;
    }
    latch->bars++;
    return ORR_LIKELY(!has_passes) || revoke_passes(latch, wait);
}

void orr_latch_bar(orr_latch *latch)
{
    drain wait = {.may_wait = true};
    pthread_rwlock_wrlock(&latch->queue);
    empty_out(latch, &wait);
    if (ORR_UNLIKELY(wait.looks > 0)) {
        orr_waits_add(&latch->bar_waits, wait.start);
    }
}

bool orr_latch_try_upgrade(orr_latch *latch)
{
    ORR_ASSERT(latch->is_held && !latch->is_locked);
    if (pthread_rwlock_trywrlock(&latch->queue) != 0) {
        return false;
    }
    if (!empty_out(latch, &(drain){.may_wait = false})) {
        orr_latch_unbar(latch);
        return false;
    }
    ORR_WHEN_CHECKED(latch->is_locked = true);
    return true;
}
