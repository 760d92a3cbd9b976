/* Applying a write set to a state, in two steps of which the second cannot fail.
 *
 * The set must be valid for the state as it is: each change's `from` is its entity's table, and
 * links name living parents and form no cycle. Both steps need exclusive access to all that the set
 * touches. */
#ifndef ORR_TXN_STATE_APPLY_H
#define ORR_TXN_STATE_APPLY_H

#include "txn/state/state.h"
#include "txn/state/write_set.h"

/* Working memory, kept from one set to the next. Zeroed, it is ready. */
typedef struct orr_applier {
    ORR_VEC(orr_index *) indexes; /* Those that have work. */
    orr_table_list tables;
    orr_vec32 locations;
    orr_row_ranges ranges;
} orr_applier;

/* Makes all the room that publishing needs, and changes no answer. Statuses: ORR_LIMIT. */
orr_status orr_apply_reserve(orr_applier *applier, orr_state *state, orr_write_set *set);

/* Follows a successful orr_apply_reserve(). The ids of destroyed entities are the caller's to
 * release. Of the set's spawns, only the ids may be read afterwards. */
void orr_apply_publish(orr_applier *applier, orr_state *state, orr_write_set *set);

/* Between two sets: frees the part whose size follows theirs. */
void orr_applier_trim(orr_applier *applier);

void orr_applier_free(orr_applier *applier);

#endif
