/* How a database's changes reach its store: whether they may, and when they are checkpointed.
 *
 * The members are fixed once the database is open, so no lock guards them. */
#ifndef ORR_TXN_STATE_DURABILITY_H
#define ORR_TXN_STATE_DURABILITY_H

#include "txn/state/locks.h"

typedef struct orr_durability {
    orr_heap *heap;
    const orr_logger *logger;
    orr_pool *pool;
    orr_store *store; /* NULL in memory. */
    uint64_t journal_limit;
    bool read_only;
    bool commits_async;
} orr_durability;

/* Whether there is a store, and this handle writes to it. */
static inline bool orr_durability_writes(const orr_durability *durability)
{
    return durability->store != NULL && !durability->read_only;
}

/* Refuses a change to a database that is read-only, or whose disk has failed. */
orr_status orr_durability_check_writable(const orr_durability *durability);

/* With no lock: orr_store_wait(), if there is anything to wait for. */
static inline orr_status orr_durability_wait(const orr_durability *durability, uint64_t sequence)
{
    return orr_durability_writes(durability) ? orr_store_wait(durability->store, sequence) : ORR_OK;
}

/* With exclusive access: hands all that has changed in `world` to the writer, if there is one.
 * `world` is the live one, or is about to replace it. `bytes` may be NULL. */
orr_status orr_durability_checkpoint(const orr_durability *durability, orr_world *world,
                                     orr_timeline time, bool closing, uint64_t *bytes);

/* With no lock: checkpoints if the journal has passed its bound. While iterations are open it waits
 * for them if `may_wait`, and otherwise leaves the work to a later call. */
void orr_durability_bound_journal(const orr_durability *durability, orr_locks *locks,
                                  bool may_wait);

#endif
