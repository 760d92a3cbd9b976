/* A private copy of a folder's world, as of any moment that the folder keeps.
 *
 * Opening, refreshing, copying and looking back all start with one. It has only rows until its user
 * derives it. One thread at a time uses it. */
#ifndef ORR_ENGINE_LOG_REPLICA_H
#define ORR_ENGINE_LOG_REPLICA_H

#include "engine/log/changes.h"
#include "storage/disk/reader.h"
#include "txn/state/commit_body.h"
#include "txn/state/log_summary.h"

/* Zeroed but for the first two, it is ready. */
typedef struct orr_replica {
    orr_state_config config;
    const orr_schema *known; /* To share records with, or NULL. */

    /* Its user may take either of these, and leave NULL. */
    orr_reader *reader;
    orr_state *state;

    orr_log_summary summary;
    orr_replay replay;
    orr_change_teller teller;
    orr_foresight foresight;
    orr_byte_reader ahead; /* The records of the cursor's frame after the `foreseen` one. */
    uint64_t foreseen;
} orr_replica;

/* Loads the newest durable state through a copy of `reader`, which is unused. Statuses: those of
 * orr_reader_load(). */
orr_status orr_replica_load(orr_replica *replica, orr_reader reader);

/* Loads `moment`. Statuses: ORR_GONE, ORR_NOT_FOUND, and those of loading. */
orr_status orr_replica_load_moment(orr_replica *replica, orr_reader reader,
                                   const orr_moment *moment);

/* Loads where `desc` starts, and goes on from there until a callback asks for no more.
 * Statuses: ORR_GONE, and those of loading. */
orr_status orr_replica_tell_history(orr_replica *replica, orr_reader reader,
                                    const orr_history_desc *desc);

static inline const orr_position *orr_replica_position(const orr_replica *replica)
{
    return &replica->reader->cursor.position;
}

void orr_replica_free(orr_replica *replica);

/* For a reader that was taken from a replica. NULL is harmless. */
void orr_reader_destroy(orr_reader *reader);

#endif
