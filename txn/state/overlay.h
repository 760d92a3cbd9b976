/* The overlay: commits that are kept aside from the world while an iteration reads it.
 *
 * An iteration reads columns and trees with no latch. So a commit of versioned values that one is
 * reading goes to the overlay, as does every commit after it until the overlay is merged:
 * iterations then see whole commits, in order. Each index that is wrong about the overlay has one
 * patch, which all transactions share.
 *
 * Every call is made with the latch locked. */
#ifndef ORR_TXN_STATE_OVERLAY_H
#define ORR_TXN_STATE_OVERLAY_H

#include "txn/state/core.h"

/* Whether a commit of `set` must go to the overlay. */
bool orr_overlay_is_needed(const orr_core *core, const orr_write_set *set);

/* After this, publishing `set` cannot fail. */
orr_status orr_overlay_reserve(orr_core *core, const orr_write_set *set);
void orr_overlay_publish(orr_core *core, const orr_write_set *set);

/* Applies it to the world, unless an iteration is reading what it would change. */
orr_status orr_overlay_merge(orr_core *core);

#endif
