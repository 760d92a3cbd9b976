/* The latch guards the world in memory for the length of one call: many read, or one changes it.
 *
 * A waiting changer holds new readers back. Changers queue on a mutex first, so only one waits at
 * the lock itself, and the readers behind it get their turn before the next. The mutex alone guards
 * the bookkeeping that readers never look at.
 *
 * So a thread has it "shared" to read, "held" for that bookkeeping, or "locked" to change the
 * world.
 *
 * The lock costs a read two atomic instructions on a line that all readers write, and those keep
 * one read's cache misses from overlapping the next's. So a reader that has shared the latch many
 * times with no change in between earns a pass, with which it writes only its own memory. The next
 * changer revokes every pass, and waits for those that are in use. */
#ifndef ORR_TXN_STATE_LATCH_H
#define ORR_TXN_STATE_LATCH_H

#include "base/assert.h"
#include "base/compiler.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* It belongs to one thread at a time, and is for one latch. Zeroed, it is not yet valid. */
typedef struct orr_latch_pass {
    atomic_bool is_valid; /* The latch has it listed, and has not been locked since. */
    atomic_bool is_in_use;
    atomic_bool is_glancing;
    uint32_t quiet_reads; /* Since the latch's `changes` came to `changes_seen`. */
    uint64_t changes_seen;
    struct orr_latch_pass *next;
} orr_latch_pass;

typedef struct orr_latch {
    pthread_mutex_t mutex;
    pthread_rwlock_t lock;
    uint64_t changes;             /* How often it has been locked. */
    orr_latch_pass *passes;       /* The valid ones. Changed with the latch locked, or with both */
    pthread_mutex_t passes_mutex; /* this and the latch shared or held. */
    bool gives_passes;            /* The kernel has the barrier that revoking needs. */
    atomic_bool is_awaited;
    bool is_held;
    bool is_locked;
} orr_latch;

#ifdef ORR_CHECKED
/* For tests. How many latches this thread has in any way; and if set, a stand-in for a changer that
 * always waits for this thread, which is called whenever the thread gives way. */
extern _Thread_local uint32_t orr_latches_here;
extern _Thread_local void (*orr_yield_hook)(void);
#endif

void orr_latch_init(orr_latch *latch);
void orr_latch_free(orr_latch *latch);

static inline void orr_latch_share(orr_latch *latch)
{
    pthread_rwlock_rdlock(&latch->lock);
    ORR_WHEN_CHECKED(orr_latches_here++);
}

static inline void orr_latch_unshare(orr_latch *latch)
{
    ORR_WHEN_CHECKED(orr_latches_here--);
    pthread_rwlock_unlock(&latch->lock);
}

/* For a reader that works in slices: whether a changer is waiting. It costs one load. */
static inline bool orr_latch_is_awaited(const orr_latch *latch)
{
#ifdef ORR_CHECKED
    if (orr_yield_hook != NULL) {
        return true;
    }
#endif
    return atomic_load_explicit(&latch->is_awaited, memory_order_relaxed);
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

/* For the functions below: sets one of a pass's two marks, and leaves it set if the pass is valid.
 */
ORR_INLINE bool orr_latch_pass_mark(const orr_latch_pass *pass, atomic_bool *mark)
{
    ORR_ASSERT(!atomic_load_explicit(mark, memory_order_relaxed));
    atomic_store_explicit(mark, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst); /* orr_latch_revoke_passes() makes it a barrier. */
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

/* orr_latch_share(), for a reader whose pass has just been refused. It may make the pass valid. */
void orr_latch_share_earning(orr_latch *latch, orr_latch_pass *pass);

/* With the latch held, or no other thread left: before the memory of a pass is freed. */
void orr_latch_return_pass(orr_latch *latch, orr_latch_pass *pass);

/* For orr_latch_upgrade(). */
void orr_latch_revoke_passes(orr_latch *latch);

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
    ORR_WHEN_CHECKED(orr_latches_here++);
}

static inline void orr_latch_unhold(orr_latch *latch)
{
    ORR_ASSERT(latch->is_held && !latch->is_locked);
    ORR_WHEN_CHECKED(latch->is_held = false);
    ORR_WHEN_CHECKED(orr_latches_here--);
    pthread_mutex_unlock(&latch->mutex);
}

/* From held to locked, and back. */
static inline void orr_latch_upgrade(orr_latch *latch)
{
    ORR_ASSERT(latch->is_held);
    atomic_store_explicit(&latch->is_awaited, true, memory_order_relaxed);
    pthread_rwlock_wrlock(&latch->lock);
    latch->changes++;
    if (ORR_UNLIKELY(latch->passes != NULL)) {
        orr_latch_revoke_passes(latch);
    }
    atomic_store_explicit(&latch->is_awaited, false, memory_order_relaxed);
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
