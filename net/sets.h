/* Setting values of the mirror, and writing the news of them while they are at hand. */
#ifndef ORR_NET_SETS_H
#define ORR_NET_SETS_H

#include "net/mirror.h"

#include <orrery/events.h>

/* Sets of one component that is no list. They are of different rows, and need no memory. */
typedef struct orr_set_run {
    const orr_change_event *events;
    size_t count;
    uint32_t index;
} orr_set_run;

/* On the workers of `db`. Unless the mirror `owes_records`, a round's runs come in the order of
 * their indexes, and each adds its part to the records. */
orr_status orr_apply_sets(const orr_mirror *mirror, orr_db *db, uint32_t vector_path,
                          orr_set_run run);

/* Sets one value of a cell that there is. If that is news, the slot is left with no record. */
void orr_set_unshared(const orr_mirror *mirror, size_t slot, uint32_t index, const void *value);

/* Writes the records that the mirror owes. */
orr_status orr_share_changed_rows(const orr_mirror *mirror, orr_db *db);

#endif
