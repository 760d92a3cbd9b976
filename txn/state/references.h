/* Keeping up with the references that are written in place.
 *
 * No commit sees such a write, so a rule's index learns of it before the next destroy, or at the
 * fence. A reference to an entity that is dead by then is cleared, whatever its rule. A clearing is
 * a write in place too: were a commit to store it, it would store half of a tick with it. */
#ifndef ORR_TXN_STATE_REFERENCES_H
#define ORR_TXN_STATE_REFERENCES_H

#include "txn/state/locks.h"

/* For orr_references_catch_up(). */
orr_status orr_references_follow(orr_locks *locks);

/* With the latch held and no iteration open. It locks the latch only if a reference has changed. */
static inline orr_status orr_references_catch_up(orr_locks *locks)
{
    return ORR_LIKELY(locks->versions->state->world.ruled.count == 0)
               ? ORR_OK
               : orr_references_follow(locks);
}

/* With the latch locked, after `set` has been applied to a state that had caught up: clears the
 * in-place references to what it destroyed. With no memory, it leaves that to the next catching up.
 */
void orr_references_clear(orr_state *state, const orr_write_set *set);

#endif
