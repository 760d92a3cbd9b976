#include "txn/transactions.h"

#include "txn/own_overlay.h"

enum { KEPT_BYTES = 1 << 20, KEPT_TRANSACTIONS = 64 };

static void attach(orr_transaction *txn, orr_transactions *owner)
{
    txn->owner = owner;
    txn->heap = txn->writes.heap = owner->heap;
    txn->locks = owner->locks;
    txn->versions = owner->versions;
}

/* One that cannot stage is ordered at its snapshot, and has nothing to validate. */
static uint32_t effective_flags(const orr_transactions *owner, uint32_t flags)
{
    const uint32_t validation = ORR_TXN_VALIDATE_READS | ORR_TXN_SERIALIZABLE;
    if (owner->durability->read_only || (flags & ORR_TXN_READ_ONLY)) {
        return (flags | ORR_TXN_READ_ONLY) & ~validation;
    }
    return flags & ORR_TXN_SERIALIZABLE ? flags | validation : flags;
}

orr_status orr_txn_open(orr_transactions *owner, uint32_t flags, orr_transaction **txn)
{
    ORR_ASSERT(orr_latch_is_held(&owner->locks->latch));
    if (owner->open == owner->all.count) {
        ORR_TRY(ORR_VEC_RESERVE(owner->heap, &owner->all, 1));
        orr_transaction *made = ORR_NEW(owner->heap, orr_transaction);
        if (made == NULL) {
            return ORR_NO_MEMORY;
        }
        attach(made, owner);
        ORR_VEC_PUSH(&owner->all, made);
    }
    *txn = owner->all.items[owner->open];
    ORR_TRY(orr_handle_open(owner->heap, &owner->handles, *txn, &(*txn)->handle));
    (*txn)->position = owner->open++;
    (*txn)->state = owner->versions->state;
    (*txn)->flags = effective_flags(owner, flags);
    (*txn)->is_db_read_only = owner->durability->read_only;
    (*txn)->failure = ORR_OK;
    (*txn)->is_managed = (*txn)->is_exclusive = false;
    orr_history_open(&owner->versions->history, &(*txn)->snapshot,
                     atomic_load_explicit(&owner->versions->sequence, memory_order_relaxed));
    return ORR_OK;
}

static void release_ids(orr_transaction *txn, bool committed)
{
    orr_id_allocator *allocator = &txn->state->world.allocator;
    const orr_write_set *set = &txn->writes;
    orr_ids_release(allocator, set->discarded_ids.items, set->discarded_ids.count);
    for (size_t group = 0; !committed && group < set->spawned.count; group++) {
        const orr_spawn_group *spawned = &set->spawned.items[group];
        orr_ids_release(allocator, orr_spawned_ids(spawned), spawned->count);
    }
    orr_entity destroyed[256];
    size_t count = 0;
    for (size_t at = 0; committed && at < set->changes.count; at++) {
        destroyed[count] = set->changes.items[at].entity;
        count += set->changes.items[at].to == NULL;
        if (count == ORR_COUNT_OF(destroyed) || at + 1 == set->changes.count) {
            orr_ids_release(allocator, destroyed, count);
            count = 0;
        }
    }
}

/* With the latch held, and the snapshot closed. */
static void recycle(orr_transaction *txn, bool committed)
{
    orr_transactions *owner = txn->owner;
    if (txn->writes.effects & ORR_WRITES_ROWS) {
        release_ids(txn, committed);
    }
    orr_handle_close(&owner->handles, &txn->handle);
    orr_plain_forget(&txn->plain);
    if (txn->overlays != NULL) {
        orr_own_overlays_drop(txn);
    }
    orr_write_set_clear(&txn->writes);
    ORR_VEC_RECYCLE(&txn->reads, KEPT_BYTES);
    if (!orr_predicates_are_empty(&txn->predicates)) {
        orr_predicates_clear(&txn->predicates);
    }
    ORR_VEC_RECYCLE(&txn->scratch, KEPT_BYTES);
    ORR_VEC_RECYCLE(&txn->body, KEPT_BYTES);
    txn->note.count = 0;
    if (txn->tally.made > 0) {
        txn->tally = (orr_search_tally){0};
    }

    orr_transaction **all = owner->all.items;
    ORR_ASSERT(txn->position < owner->open && all[txn->position] == txn);
    const size_t last = --owner->open;
    all[txn->position] = all[last];
    all[txn->position]->position = txn->position;
    all[last] = txn;
    if (owner->all.count - last > KEPT_TRANSACTIONS) {
        orr_txn_free(all[--owner->all.count]);
    }
}

void orr_txn_close(orr_transaction *txn, bool committed)
{
    ORR_ASSERT(orr_latch_is_locked(&txn->locks->latch));
    orr_versions_close_snapshot(txn->owner->versions, &txn->snapshot);
    recycle(txn, committed);
}

bool orr_transactions_in_body(orr_transactions *owner)
{
    bool is_transacting = false;
    orr_latch_hold(&owner->locks->latch);
    for (size_t at = 0; at < owner->open; at++) {
        is_transacting |= owner->all.items[at]->is_managed;
    }
    orr_latch_unhold(&owner->locks->latch);
    return is_transacting;
}

void orr_transactions_abandon(orr_transactions *owner)
{
    while (owner->open > 0) {
        orr_txn_close(owner->all.items[0], false);
    }
}

void orr_txn_discard(orr_transaction *txn)
{
    orr_transactions *owner = txn->owner;
    orr_latch_hold(&owner->locks->latch);
    orr_locks_close_snapshot(owner->locks, &txn->snapshot);
    recycle(txn, false);
    orr_latch_unhold(&owner->locks->latch);
}

void orr_txn_direct(orr_transaction *txn, orr_transactions *owner, orr_handle *handle,
                    const orr_declared *declared, orr_failure *violation)
{
    attach(txn, owner);
    txn->state = owner->versions->state;
    txn->handle = handle;
    atomic_store_explicit(&handle->object, txn, memory_order_relaxed);
    txn->declared = declared;
    txn->violation = violation;
    txn->flags = ORR_TXN_READ_ONLY;
}

void orr_txn_free(orr_transaction *txn)
{
    orr_own_overlays_drop(txn);
    orr_write_set_free(&txn->writes);
    ORR_VEC_FREE(&txn->reads);
    orr_predicates_free(&txn->predicates);
    ORR_VEC_FREE(&txn->scratch);
    ORR_VEC_FREE(&txn->body);
    ORR_VEC_FREE(&txn->note);
    if (txn->declared == NULL) {
        orr_latch_return_pass(&txn->locks->latch, &txn->pass);
        orr_free(txn);
    }
}

void orr_transactions_free(orr_transactions *owner)
{
    for (size_t at = 0; at < owner->all.count; at++) {
        orr_txn_free(owner->all.items[at]);
    }
    ORR_VEC_FREE(&owner->all);
    orr_handle_table_free(&owner->handles);
}
