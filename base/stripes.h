/* Stripes: how threads keep off each other's cache lines.
 *
 * What all readers would write is kept as ORR_STRIPES copies, and each thread uses the copy of its
 * own stripe. Two threads on one stripe are slower and no less right, and one of them soon moves.
 */
#ifndef ORR_BASE_STRIPES_H
#define ORR_BASE_STRIPES_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdint.h>

enum { ORR_STRIPES = 64 };

typedef struct orr_stripe_choice {
    uint32_t stripe;
    uint32_t pins;     /* While there are any, the thread stays where it is. */
    uint32_t patience; /* Uses of a stripe that another has taken, before it moves. */
} orr_stripe_choice;

/* For the functions below. */
extern ORR_HOT_THREAD_LOCAL orr_stripe_choice orr_stripe_here;
extern _Atomic(const orr_stripe_choice *) orr_stripe_owners[ORR_STRIPES];
void orr_stripe_move(void);

static inline uint32_t orr_stripe_choose(void)
{
    if (ORR_UNLIKELY(atomic_load_explicit(&orr_stripe_owners[orr_stripe_here.stripe],
                                          memory_order_relaxed) != &orr_stripe_here)) {
        orr_stripe_move();
    }
    return orr_stripe_here.stripe;
}

/* For a caller with nowhere to remember its stripe: each gives the same one. */
static inline uint32_t orr_stripe_pin(void)
{
    const uint32_t stripe = orr_stripe_choose();
    orr_stripe_here.pins++;
    return stripe;
}

static inline uint32_t orr_stripe_unpin(void)
{
    orr_stripe_here.pins--;
    return orr_stripe_here.stripe;
}

/* The stripes that have ever been used, so that the rest need not be looked at. */
typedef _Atomic uint64_t orr_stripe_set;

static inline void orr_stripe_set_add(orr_stripe_set *set, uint32_t stripe)
{
    if (ORR_UNLIKELY(!(*set >> stripe & 1))) {
        *set |= (uint64_t)1 << stripe;
    }
}

#define ORR_EACH_STRIPE(stripe, set)                                                               \
    for (uint64_t stripe##_left = *(set), stripe;                                                  \
         stripe##_left != 0 && ((stripe) = (uint64_t)__builtin_ctzll(stripe##_left), 1);           \
         stripe##_left &= stripe##_left - 1)

#endif
