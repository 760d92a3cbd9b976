/* A commit as the body of a record. docs/file-format.md has the layout. */
#ifndef ORR_TXN_STATE_COMMIT_BODY_H
#define ORR_TXN_STATE_COMMIT_BODY_H

#include "txn/state/write_set.h"

/* Replaces `body` with the bounds on ids and then the set, less its transient values. A list is
 * stored as a change to the newest that is committed, of which `deferred` may have some. So a set
 * with ORR_WRITES_LISTS needs the latch held from here to its commit. */
orr_status orr_commit_encode(orr_world *world, const orr_write_set *deferred,
                             const orr_write_set *set, orr_bytes *body);

/* Replaces `set` with what follows the bounds, from any bytes, and checks all but its links against
 * the world, whose allocator has those bounds. It changes no answer.
 * Statuses: ORR_CORRUPT, ORR_LIMIT. */
orr_status orr_commit_decode(orr_world *world, orr_byte_reader in, orr_write_set *set);

/* The entities of the commits that are about to be replayed. Zeroed, it is ready. */
typedef struct orr_foresight {
    orr_aspect recent[8];
    size_t count;
} orr_foresight;

/* Starts fetching what the first writes of such a commit will touch. It takes any bytes. */
void orr_commit_foresee(orr_foresight *foresight, const orr_world *world, orr_byte_reader in);

#endif
