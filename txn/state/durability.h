/* How a database's changes reach its store: whether they may, and when they are checkpointed.
 * txn/state/logging.h makes their records. */
#ifndef ORR_TXN_STATE_DURABILITY_H
#define ORR_TXN_STATE_DURABILITY_H

#include "storage/disk/store.h"
#include "storage/fenced.h"
#include "txn/state/locks.h"
#include "txn/state/log_summary.h"

typedef struct orr_durability {
    /* Fixed once the database is open. */
    orr_heap *heap;
    const orr_logger *logger;
    orr_pool *pool;
    orr_store *store;       /* NULL in memory. */
    uint64_t journal_limit; /* 0 for none. */
    uint64_t store_interval;
    bool commits_async;

    /* Changed with the latch held, and read without it. */
    atomic_bool read_only; /* A follower is so too, until it is promoted. */
    atomic_bool is_sealed; /* It was the writer, and is read-only for good. */
    atomic_bool wants_checkpoint;

    /* Used with the latch held. */
    _Alignas(ORR_CACHE_LINE) orr_log_summary summary;
    orr_fenced_changes changes;
    /* The summary's, for those who do not hold it. */
    _Atomic uint64_t commit_bytes;
    _Atomic int64_t record_time;
} orr_durability;

/* Whether there is a store, and this handle writes to it, as a follower does. */
static inline bool orr_durability_writes(const orr_durability *durability)
{
    return durability->store != NULL && durability->store->is_started;
}

/* Refuses a change to a database that is read-only, or whose disk has failed. */
orr_status orr_durability_check_writable(const orr_durability *durability);

/* With no lock: these two are the writer's, if there is one. */
static inline orr_status orr_durability_wait(const orr_durability *durability, uint64_t sequence)
{
    return orr_durability_writes(durability) ? orr_writer_wait(&durability->store->writer, sequence)
                                             : ORR_OK;
}

static inline orr_status orr_durability_throttle(const orr_durability *durability)
{
    return orr_durability_writes(durability) ? orr_writer_throttle(&durability->store->writer)
                                             : ORR_OK;
}

/* With the latch held, after the summary has changed. */
static inline void orr_durability_post(orr_durability *durability)
{
    ORR_POST(durability->commit_bytes, durability->summary.commit_bytes);
    ORR_POST(durability->record_time, durability->summary.date.time);
}

/* With the latch held: counts in a record that has been queued. */
void orr_durability_count(orr_durability *durability, const orr_stored_record *record,
                          size_t run_bytes);

/* The next three need the latch held, no deferred commit, and a handle that writes. */

/* Waits for the last checkpoint, and gives an empty one to submit or to abandon. */
orr_status orr_durability_begin_checkpoint(orr_durability *durability, orr_checkpoint **checkpoint);
void orr_durability_submit_checkpoint(orr_durability *durability, bool seals);

/* Both of those, for all that has changed in `world`. If it `seals`, no record will follow. */
orr_status orr_durability_checkpoint(orr_durability *durability, orr_world *world, bool seals);

/* Likewise: starts a checkpoint if one is due and none is under way. A failure is only logged,
 * since the next call tries again. */
void orr_durability_tend(orr_durability *durability, orr_world *world);

/* The same with no lock. While an iteration keeps commits deferred, the first leaves the work to a
 * later call, and the second waits for all iterations. */
void orr_durability_bound_log(orr_durability *durability, orr_locks *locks);
void orr_durability_force_checkpoint(orr_durability *durability, orr_locks *locks);

/* With exclusive access: frees the buffers that are kept for the next records and checkpoint. */
void orr_durability_trim(orr_durability *durability);

#endif
