/* What every transaction, iteration and command buffer of one database shares.
 *
 * Two locks guard it, always taken in this order:
 *   the gate   for as long as an iteration is open, or a change of rows is being made;
 *   the latch  for the length of one read, commit or fence.
 * Only a migration waits for the disk under them. */
#ifndef ORR_TXN_STATE_CORE_H
#define ORR_TXN_STATE_CORE_H

#include "base/log.h"
#include "base/ticket.h"
#include "storage/image.h"
#include "txn/state/apply.h"
#include "txn/state/gate.h"
#include "txn/state/history.h"
#include "txn/state/latch.h"

typedef struct orr_transaction orr_transaction;

typedef struct orr_core {
    /* Fixed once it is open. */
    orr_heap *heap;
    orr_logger logger;
    orr_store *store; /* NULL in memory. */
    orr_pool *pool;
    uint64_t journal_limit;
    bool read_only;
    bool commits_async;

    orr_gate gate;
    _Alignas(ORR_CACHE_LINE) orr_latch latch;

    /* Changed with the latch locked. The atomic ones may be read without it. */
    _Alignas(ORR_CACHE_LINE) orr_state *state; /* Replaced only while no snapshot is open. */
    uint64_t epoch;                            /* Rises each time, for caches that point into it. */
    _Atomic uint64_t sequence;
    _Atomic uint64_t tick;
    uint64_t resume_tick;
    uint64_t commits;
    uint64_t conflicts;
    orr_history history;
    orr_write_set overlay; /* See txn/state/overlay.h. */
    struct orr_patch *overlay_patches;
    orr_bitset overlaid; /* The components that have values in the overlay. */
    uint64_t overlaid_fields[ORR_MAX_COMPONENTS + 1]; /* See orr_core_index_lags(). */
    uint64_t merged;                          /* The newest commit that the world itself has. */
    uint32_t readers[ORR_MAX_COMPONENTS + 1]; /* Open iterations, by component. */
    uint32_t writers[ORR_MAX_COMPONENTS + 1];
    orr_applier applier;

    /* Changed with the latch held. */
    ORR_VEC(orr_transaction *)
    transactions; /* The first `open_transactions`, then those kept for reuse. */
    size_t open_transactions;
    orr_tickets tickets;
} orr_core;

/* `core` is zeroed. Its maker sets the fixed members, and gives it a state. */
void orr_core_init(orr_core *core, orr_heap *heap, uint64_t history_limit);

/* Frees the state and the transactions too, but not the store or the pool. */
void orr_core_free(orr_core *core);

/* Puts `state` in place of the old one, which it frees. No snapshot may be open. */
void orr_core_install(orr_core *core, orr_state *state, uint64_t sequence, orr_timeline time);

/* Refuses a change to a database that is read-only, or whose disk has failed. */
orr_status orr_core_check_writable(const orr_core *core);

/* Exclusive access: no iteration open, the latch locked and the overlay merged.
 * Statuses: ORR_ITERATING. */
orr_status orr_core_enter(orr_core *core, orr_turn *turn);
void orr_core_leave(orr_core *core, orr_turn *turn);

/* Fields that are 64 apart share a bit, which only costs a closer look. */
static inline uint64_t orr_field_bit(const orr_record *record, const orr_field *field)
{
    return (uint64_t)1 << (field - record->fields) % 64;
}

/* Whether the overlay may have a value that the index or tree of `field` is wrong about. */
static inline bool orr_core_index_lags(const orr_core *core, const orr_record *record,
                                       const orr_field *field)
{
    return core->overlaid_fields[record->id] & orr_field_bit(record, field);
}

/* With the latch held: ends a snapshot, and drops the old versions that only it needed. */
void orr_core_close_snapshot(orr_core *core, orr_snapshot *snapshot);

/* What an iteration holds from its opening to its closing. */
typedef struct orr_hold {
    orr_access access; /* The caller sets it. */
    orr_turn turn;
    orr_presence presence;
    orr_snapshot snapshot; /* Of the versioned values that it sees. */
} orr_hold;

/* Statuses: ORR_ITERATING, and for one that writes, those of orr_core_check_writable(). */
orr_status orr_core_hold(orr_core *core, orr_hold *hold);

/* On the thread that took it. */
void orr_core_release(orr_core *core, orr_hold *hold);

/* With exclusive access and a store: hands everything that has changed to the writer. `bytes` may
 * be NULL. */
orr_status orr_core_checkpoint(orr_core *core, bool closing, uint64_t *bytes);

/* The same for a world that is about to replace the live one. */
orr_status orr_core_save(orr_core *core, orr_world *world, bool closing, uint64_t *bytes);

/* With no lock: checkpoints if the journal has passed its bound. While iterations are open it waits
 * for them if `may_wait`, and otherwise leaves the work to a later call. */
void orr_core_bound_journal(orr_core *core, bool may_wait);

#endif
