/* A transaction, and the locking around each call on it.
 *
 * There are three kinds. An ordinary one takes the latch for each call. Playback's runs with
 * exclusive access throughout. A batch's is "direct": its iteration already holds still all that it
 * may touch, so it has no snapshot and takes no lock. */
#ifndef ORR_TXN_TRANSACTION_H
#define ORR_TXN_TRANSACTION_H

#include "base/callback.h"
#include "txn/predicates.h"
#include "txn/state/core.h"

#include <orrery/txn.h>

/* What a direct transaction may touch. */
typedef struct orr_permit {
    orr_bitset indexes;
    orr_bitset values;
} orr_permit;

struct orr_transaction {
    orr_core *core;
    orr_state *state;
    orr_ticket *ticket;       /* The caller's orr_txn, while it has one. */
    const orr_permit *permit; /* NULL unless it is direct. */
    orr_failure *violation;   /* Where a direct one reports what its permit lacks. */
    uint32_t flags;           /* ORR_TXN_* */
    uint32_t depth;           /* Calls in progress: more than one inside a search's callback. */
    bool is_gated;            /* The outermost has a turn at the gate. */
    bool is_exclusive;        /* It is playback's, whose thread has every lock. */
    bool is_managed;          /* It is lent to a body, which may not end it. */
    orr_status spoiled;       /* The failure that left a change half staged. */
    size_t position;          /* In the core's list. */
    orr_snapshot snapshot;
    orr_write_set writes;
    struct orr_patch *patches;
    ORR_VEC(orr_aspect) reads;
    orr_predicates predicates;
    orr_vec64 scratch;
    orr_bytes record;
    orr_turn turn;
    orr_access access;
};

/* Finds the transaction behind a handle, for the public function `call`. Refuses one that has
 * ended, and a call from a callback that was not lent this one. */
static inline orr_status orr_txn_resolve(orr_txn *handle, const char *call, orr_transaction **txn)
{
    *txn = orr_ticket_object(handle, call, "txn");
    if (ORR_UNLIKELY(*txn == NULL)) {
        return ORR_INVALID;
    }
    return (*txn)->permit != NULL ? ORR_OK : orr_refuse_in_callback((*txn)->core->heap, *txn, call);
}

static inline orr_txn *orr_txn_handle(const orr_transaction *txn)
{
    return (orr_txn *)txn->ticket;
}

/* For orr_txn_enter(): which in-place values the call reads, if not one component's. */
enum { ORR_NO_VALUES = 0, ORR_ALL_VALUES = ORR_MAX_COMPONENTS + 1 };

/* What copying a value of a component reads. A staged LocalToWorld is computed when it is read. */
static inline orr_component orr_in_place_read(const orr_record *record)
{
    if (record->storage == ORR_VERSIONED || record->size == 0) {
        return ORR_NO_VALUES;
    }
    return record->id == ORR_LOCAL_TO_WORLD ? ORR_LOCAL_TRANSFORM : record->id;
}

/* Starts a call that reads. Statuses: ORR_TOO_OLD, ORR_ITERATING, and a spoiled one's. */
orr_status orr_txn_lock(orr_transaction *txn, orr_component in_place);
void orr_txn_unlock(orr_transaction *txn);

static inline orr_status orr_txn_enter(orr_transaction *txn, orr_component in_place)
{
    return txn->permit != NULL ? ORR_OK : orr_txn_lock(txn, in_place);
}

/* Ends the call, and passes its status on. */
static inline orr_status orr_txn_leave(orr_transaction *txn, orr_status status)
{
    if (txn->permit == NULL) {
        orr_txn_unlock(txn);
    }
    return status;
}

/* Refuses to stage in a transaction that cannot. Statuses: ORR_READ_ONLY, and a spoiled one's. */
orr_status orr_txn_check_staging(const orr_transaction *txn);

/* Refuses to end a transaction that is not the caller's to end. */
orr_status orr_txn_check_ending(const orr_transaction *txn);

/* Fails the iteration of a direct transaction. */
orr_status orr_txn_undeclared(orr_transaction *txn, orr_component component, bool for_values);

/* Check a registered component against a direct transaction's permit. Statuses: ORR_UNDECLARED. */
static inline orr_status orr_txn_may_search(orr_transaction *txn, orr_component component)
{
    return txn->permit == NULL || orr_bitset_has(&txn->permit->indexes, component)
               ? ORR_OK
               : orr_txn_undeclared(txn, component, false);
}

static inline orr_status orr_txn_may_read(orr_transaction *txn, orr_component component)
{
    return txn->permit == NULL || orr_bitset_has(&txn->permit->values, component)
               ? ORR_OK
               : orr_txn_undeclared(txn, component, true);
}

/* Remembers a read, if the transaction validates them. */
static inline orr_status orr_txn_note_read(orr_transaction *txn, orr_entity entity,
                                           orr_component aspect)
{
    if (!(txn->flags & ORR_TXN_VALIDATE_READS)) {
        return ORR_OK;
    }
    return ORR_VEC_APPEND(txn->core->heap, &txn->reads, (orr_aspect){entity, aspect});
}

static inline bool orr_txn_is_serializable(const orr_transaction *txn)
{
    return ORR_UNLIKELY(txn->flags & ORR_TXN_SERIALIZABLE);
}

/* The same for what a call learns on its way, and gives away by its status or its result. Only a
 * serializable transaction validates that. */
static inline orr_status orr_txn_note_learned(orr_transaction *txn, orr_entity entity,
                                              uint32_t aspect)
{
    return orr_txn_is_serializable(txn) ? orr_txn_note_read(txn, entity, aspect) : ORR_OK;
}

static inline const orr_schema *orr_txn_schema(const orr_transaction *txn)
{
    return orr_world_schema(&txn->state->world);
}

/* With the latch held: a transaction on the newest commit, with a handle. */
orr_status orr_txn_open(orr_core *core, uint32_t flags, orr_transaction **txn);

/* With the latch locked: ends it. If it was not committed, the ids of its spawns are used up. */
void orr_txn_close(orr_transaction *txn, bool committed);

/* With the latch locked, and exclusive access if the writes need it: validates, journals and
 * publishes. `record` is encoded already. The transaction stays to be closed. */
orr_status orr_txn_publish(orr_transaction *txn);

/* With no lock: ends it, and discards its changes. */
void orr_txn_discard(orr_transaction *txn);

/* With no lock: whether a body that orr_transact() called has yet to return. */
bool orr_core_is_transacting(orr_core *core);

/* With the latch locked: rolls back every open transaction, so that their ids are free again. */
void orr_core_abandon_transactions(orr_core *core);

/* The public calls that start from a database. */
orr_status orr_core_begin(orr_core *core, const orr_txn_options *options, orr_txn **handle);
orr_status orr_core_transact(orr_core *core, const orr_txn_options *options, orr_txn_fn *body,
                             void *context, uint64_t *sequence);

/* Points `txn`, which is zeroed or was direct before, at the state that an iteration holds.
 * `ticket` becomes its handle, which the caller cancels. */
void orr_txn_direct(orr_transaction *txn, orr_core *core, orr_ticket *ticket,
                    const orr_permit *permit, orr_failure *violation);

/* Frees what it owns, and unless it is direct, the transaction itself. */
void orr_txn_free(orr_transaction *txn);

#endif
