/* The two locks on a database's memory, and the order of all its locks.
 *
 * A thread never waits for one of these while it has a later one:
 *   1. the schemas' mutex (engine/schemas.h), for a registration, or to follow a log.
 *      A thread that is inside an iteration only tries for it;
 *   2. the gate (txn/state/gate.h), for an iteration, a fence, a commit of more than
 *      versioned values, or a read of an in-place value that an iteration is writing;
 *   3. the latch (txn/state/latch.h), for the length of one read, commit or fence;
 *   4. the mutex of the scheduler, of the command queue or of the list of queries;
 *   5. the mutex of the pool of batches, the id allocator, the archetypes, the workers,
 *      the latch's passes or the catalog;
 *   6. the store's own locks: the archive's mutex, and then the checkpointer's or the writer's.
 *
 * "Exclusive access" is an exclusive request at the gate, with the latch locked and the deferred
 * commits merged. Only a migration, a close and following a log wait for the disk with that. */
#ifndef ORR_TXN_STATE_LOCKS_H
#define ORR_TXN_STATE_LOCKS_H

#include "txn/state/gate.h"
#include "txn/state/latch.h"
#include "txn/state/versions.h"

typedef struct orr_locks {
    orr_versions *versions; /* What they guard. */
    orr_gate gate;
    _Alignas(ORR_CACHE_LINE) orr_latch latch;
    /* By component, the open iterations that write it. Guarded by the latch. */
    _Alignas(ORR_CACHE_LINE) uint32_t writers[ORR_MAX_COMPONENTS + 1];
} orr_locks;

/* `locks` is zeroed. */
void orr_locks_init(orr_locks *locks, orr_versions *versions);
void orr_locks_free(orr_locks *locks);

/* Takes exclusive access. Statuses: ORR_ITERATING. */
orr_status orr_locks_enter(orr_locks *locks, orr_gate_request *request);

/* The second half of that, for a caller whom the gate has admitted in any way: locks the latch, and
 * merges what can be merged. After a failure it has left the gate too. */
orr_status orr_locks_enter_admitted(orr_locks *locks, orr_gate_request *request);

/* Unlocks the latch, and leaves the gate. */
void orr_locks_leave(orr_locks *locks, orr_gate_request *request);

/* With the latch held: ends a snapshot. It keeps readers out only if old versions can be dropped.
 */
void orr_locks_close_snapshot(orr_locks *locks, orr_snapshot *snapshot);

#endif
