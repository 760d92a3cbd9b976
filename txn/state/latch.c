#include "txn/state/latch.h"

#include "base/cpu.h"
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

/* Most reads end within this many spins. A search's callback may take any time. */
enum { SPINS = 1000, NAP_NANOSECONDS = 20000 };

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
                         .passes_mutex = PTHREAD_MUTEX_INITIALIZER,
                         .gives_passes = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)};
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&latch->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
}

void orr_latch_free(orr_latch *latch)
{
    pthread_rwlock_destroy(&latch->lock);
    pthread_mutex_destroy(&latch->passes_mutex);
    pthread_mutex_destroy(&latch->mutex);
}

void orr_latch_share_earning(orr_latch *latch, orr_latch_pass *pass)
{
    orr_latch_share(latch);
    ORR_ASSERT(!atomic_load_explicit(&pass->is_valid, memory_order_relaxed));
    if (pass->changes_seen != latch->changes) {
        pass->changes_seen = latch->changes;
        pass->quiet_reads = 0;
    }
    if (latch->gives_passes && ++pass->quiet_reads >= READS_TO_EARN) {
        pthread_mutex_lock(&latch->passes_mutex);
        pass->next = latch->passes;
        latch->passes = pass;
        atomic_store_explicit(&pass->is_valid, true, memory_order_relaxed);
        pthread_mutex_unlock(&latch->passes_mutex);
    }
}

void orr_latch_return_pass(orr_latch *latch, orr_latch_pass *pass)
{
    if (!atomic_load_explicit(&pass->is_valid, memory_order_relaxed)) {
        return;
    }
    pthread_mutex_lock(&latch->passes_mutex);
    orr_latch_pass **link = &latch->passes;
    while (*link != pass) {
        link = &(*link)->next;
    }
    *link = pass->next;
    atomic_store_explicit(&pass->is_valid, false, memory_order_relaxed);
    pthread_mutex_unlock(&latch->passes_mutex);
}

static void wait_until_clear(const atomic_bool *mark)
{
    for (uint64_t looks = 0; atomic_load_explicit(mark, memory_order_acquire); looks++) {
        if (looks < SPINS) {
            orr_cpu_relax();
        } else {
            nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
        }
    }
}

/* A reader marks its pass and then tests it, and this does the opposite. The system call puts a
 * memory barrier into every running thread, so one of the two sees what the other wrote. */
void orr_latch_revoke_passes(orr_latch *latch)
{
    for (orr_latch_pass *pass = latch->passes; pass != NULL; pass = pass->next) {
        atomic_store(&pass->is_valid, false);
    }
    if (ORR_UNLIKELY(!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))) {
        /* The program has forbidden the call since the database was opened. A store leaves its
         * core in far less time than a nap takes, and this happens only once. */
        latch->gives_passes = false;
        for (const double until = orr_now() + 0.01; orr_now() < until;) {
            orr_nap();
        }
    }
    for (const orr_latch_pass *pass = latch->passes; pass != NULL; pass = pass->next) {
        wait_until_clear(&pass->is_in_use);
        wait_until_clear(&pass->is_glancing);
    }
    latch->passes = NULL;
}
