#include "base/stripes.h"

/* With more threads than stripes some must share, and they should not keep moving. */
enum { PATIENCE = 1024 };

ORR_HOT_THREAD_LOCAL orr_stripe_choice orr_stripe_here;
_Alignas(ORR_CACHE_LINE) _Atomic(const orr_stripe_choice *) orr_stripe_owners[ORR_STRIPES];
static atomic_uint moves;

/* Nothing tells of a thread's end. But its successor usually gets the same memory, and so finds its
 * stripe. Otherwise they are taken in turn, and a living owner moves on in its own time. */
void orr_stripe_move(void)
{
    orr_stripe_choice *here = &orr_stripe_here;
    if (here->pins > 0 || here->patience-- > 0) {
        return;
    }
    here->patience = PATIENCE;
    for (here->stripe = 0; here->stripe < ORR_STRIPES; here->stripe++) {
        if (orr_stripe_owners[here->stripe] == here) {
            return;
        }
    }
    here->stripe = moves++ % ORR_STRIPES;
    orr_stripe_owners[here->stripe] = here;
}
