/* A savepoint: a state of a write set to which it can go back, in time proportional to what has
 * been staged since. A set has one at a time.
 *
 * Ending one in either way gives ORR_NO_MEMORY if there was none for keeping it. The set is then
 * only fit to be rolled back whole. */
#ifndef ORR_TXN_STATE_SAVEPOINT_H
#define ORR_TXN_STATE_SAVEPOINT_H

#include "txn/state/write_set.h"

void orr_savepoint_open(orr_write_set *set);

/* Keeps what has been staged. The savepoint's `written` lasts until the next is opened. */
orr_status orr_savepoint_release(orr_write_set *set);

/* Takes it back. The ids of the spawns since are used up if `discards_ids`, and else are the
 * caller's to stage again or to release. */
orr_status orr_savepoint_roll_back(orr_write_set *set, bool discards_ids);

#endif
