/* The latch guards the world in memory for the length of one call: many read, or one changes it.
 *
 * A thread has it "shared" to read, "held" to keep changers out, or "locked" to change the world.
 * Holding is a mutex, on which changers queue. Locking adds a bar, which keeps new readers back and
 * waits for those that are in. Those that it kept back get their turn before the next bar.
 *
 * Readers count themselves in their thread's stripe (base/stripes.h), so they write no line in
 * common. That still costs two atomic instructions, which keep one read's cache misses from
 * overlapping the next's. So a reader that has shared the latch many times with no bar in between
 * earns a pass, with which it needs none. The next bar revokes every pass, and waits for those that
 * are in use. */
#ifndef ORR_TXN_STATE_LATCH_H
#define ORR_TXN_STATE_LATCH_H

#include "base/assert.h"
#include "base/stripes.h"
#include "base/waits.h"

#include <pthread.h>
#include <stdbool.h>

/* It belongs to one thread at a time, and is for one stripe of one latch. Zeroed, it is not yet
 * valid. */
typedef struct orr_latch_pass {
    atomic_bool is_valid; /* It is listed, and there has been no bar since. */
    atomic_bool is_in_use;
    atomic_bool is_glancing;
    bool is_listed;       /* In its stripe. A bar that gives up leaves it so. */
    uint32_t quiet_reads; /* Since the latch's `bars` came to `bars_seen`. */
    uint64_t bars_seen;
    struct orr_latch_pass *next;
} orr_latch_pass;

typedef struct orr_latch_stripe {
    _Alignas(ORR_CACHE_LINE) atomic_uint readers;
    orr_latch_pass *passes;
    /* For what readers list by stripe: passes, snapshots and transactions. It is taken with the
     * latch shared or held, so a thread that has the latch locked can do without it. */
    pthread_mutex_t mutex;
    orr_waits waits; /* For a bar to lift. */
} orr_latch_stripe;

typedef struct orr_latch {
    /* All that readers look at. */
    _Alignas(ORR_CACHE_LINE) atomic_bool is_barred;
    bool gives_passes; /* The kernel has the barrier that revoking needs. */
    uint64_t bars;     /* How many there have been. */
    orr_stripe_set used;

    _Alignas(ORR_CACHE_LINE) pthread_mutex_t mutex;
    pthread_rwlock_t queue; /* Written for the length of a bar, and read by those that it stops. */
    orr_waits hold_waits;
    orr_waits bar_waits; /* For readers to leave. */
    bool is_held;
    bool is_locked;

    orr_latch_stripe stripes[ORR_STRIPES];
} orr_latch;

#ifdef ORR_CHECKED
/* For tests. How many latches this thread has in any way; and if set, a stand-in for a changer that
 * always waits for this thread, which is called whenever the thread gives way. */
extern _Thread_local uint32_t orr_latches_here;
extern _Thread_local void (*orr_yield_hook)(void);
#endif

void orr_latch_init(orr_latch *latch);
void orr_latch_free(orr_latch *latch);

/* Reading */

/* For orr_latch_share_in(). */
void orr_latch_wait_to_share(orr_latch *latch, orr_latch_stripe *own);

/* A reader counts itself and then looks for a bar, and a bar does the opposite, so one of the two
 * sees the other. */
ORR_INLINE void orr_latch_share_in(orr_latch *latch, uint32_t stripe)
{
    orr_stripe_set_add(&latch->used, stripe);
    latch->stripes[stripe].readers++;
    if (ORR_UNLIKELY(latch->is_barred)) {
        orr_latch_wait_to_share(latch, &latch->stripes[stripe]);
    }
    ORR_WHEN_CHECKED(orr_latches_here++);
}

ORR_INLINE void orr_latch_unshare_in(orr_latch *latch, uint32_t stripe)
{
    ORR_WHEN_CHECKED(orr_latches_here--);
    atomic_fetch_sub_explicit(&latch->stripes[stripe].readers, 1, memory_order_release);
}

/* The same in this thread's stripe. */
static inline void orr_latch_share(orr_latch *latch)
{
    orr_latch_share_in(latch, orr_stripe_pin());
}

static inline void orr_latch_unshare(orr_latch *latch)
{
    orr_latch_unshare_in(latch, orr_stripe_unpin());
}

static inline void orr_latch_enter_stripe(orr_latch *latch, uint32_t stripe)
{
    pthread_mutex_lock(&latch->stripes[stripe].mutex);
}

static inline void orr_latch_leave_stripe(orr_latch *latch, uint32_t stripe)
{
    pthread_mutex_unlock(&latch->stripes[stripe].mutex);
}

/* For a reader that works in slices: whether a changer is waiting. It costs one load. */
static inline bool orr_latch_is_awaited(const orr_latch *latch)
{
#ifdef ORR_CHECKED
    if (orr_yield_hook != NULL) {
        return true;
    }
#endif
    return atomic_load_explicit(&latch->is_barred, memory_order_relaxed);
}

/* Between two slices, with nothing shared. */
static inline void orr_latch_between_slices(void)
{
#ifdef ORR_CHECKED
    void (*hook)(void) = orr_yield_hook;
    if (hook != NULL) {
        orr_yield_hook = NULL;
        hook();
        orr_yield_hook = hook;
    }
#endif
}

/* Lets a waiting changer by, and shares the latch again. */
static inline void orr_latch_yield(orr_latch *latch)
{
    orr_latch_unshare(latch);
    orr_latch_between_slices();
    orr_latch_share(latch);
}

/* Passes */

/* For the functions below: sets one of a pass's two marks, and leaves it set if the pass is valid.
 */
ORR_INLINE bool orr_latch_pass_mark(const orr_latch_pass *pass, atomic_bool *mark)
{
    ORR_ASSERT(!atomic_load_explicit(mark, memory_order_relaxed));
    atomic_store_explicit(mark, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst); /* Revoking the passes makes it a barrier. */
    if (ORR_LIKELY(atomic_load_explicit(&pass->is_valid, memory_order_acquire))) {
        return true;
    }
    atomic_store_explicit(mark, false, memory_order_release);
    return false;
}

/* Shares the latch if the pass is valid, and never waits. The pass must not be in use. */
ORR_INLINE bool orr_latch_pass_enter(orr_latch_pass *pass)
{
    const bool is_valid = orr_latch_pass_mark(pass, &pass->is_in_use);
    ORR_WHEN_CHECKED(orr_latches_here += is_valid);
    return is_valid;
}

ORR_INLINE void orr_latch_pass_leave(orr_latch_pass *pass)
{
    ORR_WHEN_CHECKED(orr_latches_here--);
    atomic_store_explicit(&pass->is_in_use, false, memory_order_release);
}

/* The same for a read that calls nothing. It has a mark of its own, so its caller need not find out
 * whether the pass is in use. */
ORR_INLINE bool orr_latch_glance_begin(orr_latch_pass *pass)
{
    return orr_latch_pass_mark(pass, &pass->is_glancing);
}

ORR_INLINE void orr_latch_glance_end(orr_latch_pass *pass)
{
    atomic_store_explicit(&pass->is_glancing, false, memory_order_release);
}

static inline bool orr_latch_pass_is_in_use(const orr_latch_pass *pass)
{
    return atomic_load_explicit(&pass->is_in_use, memory_order_relaxed);
}

/* orr_latch_share_in(), for a reader whose pass has just been refused. It may make the pass valid.
 */
void orr_latch_share_earning(orr_latch *latch, uint32_t stripe, orr_latch_pass *pass);

/* With the latch neither shared nor locked: before the memory of a pass is freed. */
void orr_latch_return_pass(orr_latch *latch, uint32_t stripe, orr_latch_pass *pass);

/* Changing */

/* For assertions, by a thread that should have it so. Only checked builds keep track. */
static inline bool orr_latch_is_held(const orr_latch *latch)
{
    return latch->is_held;
}

static inline bool orr_latch_is_locked(const orr_latch *latch)
{
    return latch->is_locked;
}

static inline bool orr_latch_try_hold(orr_latch *latch)
{
    if (pthread_mutex_trylock(&latch->mutex) != 0) {
        return false;
    }
    ORR_WHEN_CHECKED((latch->is_held = true, orr_latches_here++));
    return true;
}

/* For orr_latch_hold(). */
void orr_latch_wait_to_hold(orr_latch *latch);

static inline void orr_latch_hold(orr_latch *latch)
{
    if (ORR_UNLIKELY(!orr_latch_try_hold(latch))) {
        orr_latch_wait_to_hold(latch);
    }
}

static inline void orr_latch_unhold(orr_latch *latch)
{
    ORR_ASSERT(latch->is_held && !latch->is_locked);
    ORR_WHEN_CHECKED((latch->is_held = false, orr_latches_here--));
    pthread_mutex_unlock(&latch->mutex);
}

/* Keeps readers out, but not a thread that holds the latch. */
void orr_latch_bar(orr_latch *latch);

static inline void orr_latch_unbar(orr_latch *latch)
{
    atomic_store_explicit(&latch->is_barred, false, memory_order_release);
    pthread_rwlock_unlock(&latch->queue);
}

/* From held to locked, and back. */
static inline void orr_latch_upgrade(orr_latch *latch)
{
    ORR_ASSERT(latch->is_held && !latch->is_locked);
    orr_latch_bar(latch);
    ORR_WHEN_CHECKED(latch->is_locked = true);
}

static inline void orr_latch_downgrade(orr_latch *latch)
{
    ORR_ASSERT(latch->is_locked);
    ORR_WHEN_CHECKED(latch->is_locked = false);
    orr_latch_unbar(latch);
}

/* orr_latch_upgrade(), unless it would have to wait. */
bool orr_latch_try_upgrade(orr_latch *latch);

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
