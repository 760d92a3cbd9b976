/* Applying a record of the log to a state, in two steps of which the second cannot fail.
 *
 * It takes any bytes. Both steps need exclusive access, and nothing may come between them. */
#ifndef ORR_ENGINE_LOG_REPLAY_H
#define ORR_ENGINE_LOG_REPLAY_H

#include "storage/fenced.h"
#include "storage/image.h"
#include "txn/state/apply.h"

/* Zeroed, it is ready. Between the steps it describes the record. */
typedef struct orr_replay {
    const orr_stored_record *record;
    orr_byte_reader entries;   /* Its body, after the bounds on ids. */
    orr_fenced_reading fenced; /* A fence's. */
    size_t run_bytes;          /* Of those, also after the last step. */
    orr_write_set set;         /* A commit's. */
    const orr_schema *schema;  /* The next, if it changes. */
    orr_state *next;           /* A migration's, which is not derived. */
    orr_applier applier;
} orr_replay;

/* Checks the record and makes room for it. It changes no answer, and a failure needs no cancelling.
 * Statuses: ORR_CORRUPT, ORR_LIMIT. */
orr_status orr_replay_prepare(orr_replay *replay, orr_state *state,
                              const orr_stored_record *record);

/* Applies it. For a migration it gives the state that is to replace `state`, and otherwise NULL. */
orr_state *orr_replay_publish(orr_replay *replay, orr_state *state);

void orr_replay_cancel(orr_replay *replay, orr_state *state);
void orr_replay_free(orr_replay *replay);

/* Makes a state from an image, or for no blocks an empty one, and gives the image's head. `known`
 * is a schema to share records with, or NULL. Statuses: ORR_CORRUPT. */
orr_status orr_state_load(const orr_state_config *config, const orr_block_source *blocks,
                          const orr_schema *known, orr_image_head *head, orr_state **state);

#endif
