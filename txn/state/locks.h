/* The locks on a database's memory, and the order of all its locks.
 *
 * A thread never waits for one of these while it has a later one:
 *   1. the schemas' mutex (engine/schemas.h), for a registration, or to follow a log.
 *      A thread that is inside an iteration only tries for it;
 *   2. the gate (txn/state/gate.h), for an iteration, a fence, a commit of more than
 *      versioned values, or a read of an in-place value that an iteration is writing;
 *   3. the latch (txn/state/latch.h), held and then shared or barred, for the length of one read,
 *      commit or fence;
 *   4. a part that a fence has yet to write (txn/state/pending.h);
 *   5. the mutex of the scheduler, of the command queue, of the list of queries or of one of the
 *      latch's stripes;
 *   6. the mutex of the pool of batches, the id allocator, the archetypes, the workers or the
 *      catalog;
 *   7. the store's own locks: the archive's mutex, and then the checkpointer's or the writer's.
 *
 * "Sole access" is an exclusive request at the gate, with the latch held and the deferred commits
 * merged: nothing else changes the world, but transactions read it. "Exclusive access" has the
 * latch locked as well. A fence lets in the iterations that only read, once it has played its
 * commands. Only a migration, a close and following a log wait for the disk with either. */
#ifndef ORR_TXN_STATE_LOCKS_H
#define ORR_TXN_STATE_LOCKS_H

#include "txn/state/gate.h"
#include "txn/state/latch.h"
#include "txn/state/pending.h"
#include "txn/state/versions.h"

typedef struct orr_locks {
    orr_versions *versions; /* What they guard. */
    orr_gate gate;
    orr_latch latch;
    orr_pending pending;

    /* The open iterations that write anything, and by component, whether one writes it. They rise
     * with the latch barred. */
    _Alignas(ORR_CACHE_LINE) atomic_uint writing_iterations;
    atomic_bool is_written[ORR_MAX_COMPONENTS + 1];
} orr_locks;

/* `locks` is zeroed. */
void orr_locks_init(orr_locks *locks, orr_versions *versions);
void orr_locks_free(orr_locks *locks);

/* With the latch held: merges the deferred commits, if there are any and that can be done. */
orr_status orr_locks_merge(orr_locks *locks);

/* Take and give up sole access. Statuses: ORR_ITERATING. */
orr_status orr_locks_enter_sole(orr_locks *locks, orr_gate_request *request);
void orr_locks_leave_sole(orr_locks *locks, orr_gate_request *request);

/* The same for exclusive access. */
orr_status orr_locks_enter(orr_locks *locks, orr_gate_request *request);
void orr_locks_leave(orr_locks *locks, orr_gate_request *request);

/* With the latch shared or held: these list a snapshot in its stripe, and end it. */
void orr_locks_open_snapshot(orr_locks *locks, orr_snapshot *snapshot);
void orr_locks_close_snapshot(orr_locks *locks, orr_snapshot *snapshot);

/* With no lock, after a snapshot has ended that kept many old versions: frees some, unless any
 * other call is under way. Commits and fences free the rest. */
void orr_locks_tidy(orr_locks *locks);

#endif
