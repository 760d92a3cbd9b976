/* A transaction, and the locking around each call on it.
 *
 * There are three kinds. An ordinary one takes the latch for each call. Playback's runs with
 * sole access throughout. A batch's is "direct": its iteration already holds still all that it
 * may touch, so it has no snapshot and takes no lock.
 *
 * A transaction belongs to one thread at a time. */
#ifndef ORR_TXN_TRANSACTION_H
#define ORR_TXN_TRANSACTION_H

#include "base/callback.h"
#include "base/handle.h"
#include "txn/pins.h"
#include "txn/plain_reads.h"
#include "txn/predicates.h"
#include "txn/search_grid.h"
#include "txn/state/locks.h"
#include "txn/workspace.h"

#include <orrery/txn.h>

/* What a direct transaction may touch. */
typedef struct orr_declared {
    orr_bitset indexes;
    orr_bitset values;
} orr_declared;

typedef struct orr_transaction {
    struct orr_transactions *owner;
    orr_heap *heap;
    orr_locks *locks;
    const orr_versions *versions;
    orr_state *state;
    orr_handle *handle;           /* The caller's orr_txn, while it has one. */
    const orr_declared *declared; /* NULL unless it is direct. */
    orr_failure *violation;       /* Where a direct one reports a use that was not declared. */
    uint32_t flags;               /* ORR_TXN_* */
    uint32_t depth;               /* Calls in progress: more than one inside a search's callback. */
    uint32_t stripe;              /* Of the latch. It stays for as long as this memory does. */
    orr_component in_place;       /* What the outermost reads: in-place values, */
    orr_component fenced_index;   /* and a part that fences write, or 0. */
    bool is_exclusive;            /* It is playback's, whose thread has sole access. */
    bool is_managed;              /* It is lent to a body, which may not end it. */
    bool is_db_read_only;
    orr_status failure;  /* The failure that left a change half staged. */
    size_t position;     /* In its stripe's list. */
    orr_latch_pass pass; /* It outlasts the transaction, for the next that has this memory. */
    orr_plain_reads plain;
    orr_snapshot snapshot;
    orr_write_set writes;
    struct orr_own_overlay *overlays;
    struct orr_listing *listings;
    ORR_VEC(orr_aspect) reads;
    orr_predicates predicates;
    orr_search_tally tally;
    orr_pins pins;
    orr_workspace *workspace; /* Or NULL. */
    orr_vec64 scratch;
    orr_bytes body; /* Of its record. */
    orr_bytes note; /* Empty, or with its NUL. */
} orr_transaction;

/* Finds the transaction behind a handle, for the public function `call`. Refuses one that has
 * ended, and a call from a callback that was not lent this one. */
static inline orr_status orr_txn_resolve(orr_txn *handle, const char *call, orr_transaction **txn)
{
    *txn = orr_handle_object(handle, call, "txn");
    if (ORR_UNLIKELY(*txn == NULL)) {
        return ORR_INVALID;
    }
    return (*txn)->declared != NULL ? ORR_OK : orr_refuse_in_callback((*txn)->heap, *txn, call);
}

static inline orr_txn *orr_txn_handle(const orr_transaction *txn)
{
    return (orr_txn *)txn->handle;
}

/* For orr_txn_enter(): which in-place values the call reads, if not one component's. */
enum { ORR_NO_VALUES = 0, ORR_ALL_VALUES = ORR_MAX_COMPONENTS + 1 };

/* What copying a value of a component reads. LocalToWorld stands for LocalTransform too, since a
 * staged one is computed when it is read. */
static inline orr_component orr_in_place_read(const orr_record *record)
{
    return record->storage == ORR_VERSIONED || record->size == 0 ? ORR_NO_VALUES : record->id;
}

/* For the two below. */
orr_status orr_txn_lock(orr_transaction *txn, orr_component in_place, orr_component fenced_index);
void orr_txn_unlock(orr_transaction *txn);

/* Starts a call that reads. Statuses: ORR_TOO_OLD, ORR_ITERATING, and a failed one's. */
static inline orr_status orr_txn_enter(orr_transaction *txn, orr_component in_place)
{
    return txn->declared != NULL ? ORR_OK : orr_txn_lock(txn, in_place, 0);
}

/* The same for a call that asks one of a component's indexes. */
static inline orr_status orr_txn_enter_index(orr_transaction *txn, const orr_index *index,
                                             orr_component in_place)
{
    return txn->declared != NULL
               ? ORR_OK
               : orr_txn_lock(txn, in_place,
                              index->follows == ORR_FOLLOWS_FENCES ? index->record->id : 0);
}

/* Ends the call, and passes its status on. */
static inline orr_status orr_txn_leave(orr_transaction *txn, orr_status status)
{
    if (txn->declared == NULL) {
        orr_txn_unlock(txn);
    }
    return status;
}

/* Inside a call: whether it is free to give way. A call from a search's callback is not, nor is one
 * of playback, of a batch or of a commit. */
static inline bool orr_txn_may_give_way(const orr_transaction *txn)
{
    return txn->declared == NULL && txn->depth == 1 && !txn->is_exclusive;
}

/* Whether it is, and a commit or fence waits for it. It costs a few loads. */
static inline bool orr_txn_is_awaited(const orr_transaction *txn)
{
    return orr_txn_may_give_way(txn) && orr_latch_is_awaited(&txn->locks->latch);
}

/* Gives way, and goes on with the call. Any commits and fences may have run, so no pointer into the
 * world, its indexes, the history or the deferred commits is good, and the transaction's overlays
 * have to catch up again. The state, its tables and its index objects themselves stay. Whatever the
 * status, the call has still to be left. Statuses: ORR_TOO_OLD. */
orr_status orr_txn_yield(orr_transaction *txn);

/* Its second half, for a call that has done private work since its own orr_txn_unlock(). */
orr_status orr_txn_relock(orr_transaction *txn);

/* Starts every call that stages: refuses a transaction that cannot, and ends its plain reads.
 * Statuses: ORR_READ_ONLY, and a failed one's. */
orr_status orr_txn_check_staging(orr_transaction *txn);

/* Refuses to end a transaction that is not the caller's to end. */
orr_status orr_txn_check_ending(const orr_transaction *txn);

/* Fails the iteration of a direct transaction. */
orr_status orr_txn_undeclared(orr_transaction *txn, orr_component component, bool for_values);

/* Check a registered component against what a direct transaction declared. Statuses:
 * ORR_UNDECLARED. */
static inline orr_status orr_txn_may_search(orr_transaction *txn, orr_component component)
{
    return txn->declared == NULL || orr_bitset_has(&txn->declared->indexes, component)
               ? ORR_OK
               : orr_txn_undeclared(txn, component, false);
}

static inline orr_status orr_txn_may_read(orr_transaction *txn, orr_component component)
{
    return txn->declared == NULL || orr_bitset_has(&txn->declared->values, component)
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
    return ORR_VEC_APPEND(txn->heap, &txn->reads, (orr_aspect){entity, aspect});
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

#endif
