#include "txn/transactions.h"

#include "txn/listing.h"
#include "txn/own_overlay.h"

enum { KEPT_BYTES = 1 << 20, KEPT_TRANSACTIONS = 16 };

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

/* Inside the stripe, with the latch shared. */
static orr_status take_from_list(orr_transactions *owner, uint32_t stripe, orr_transaction **txn)
{
    orr_transaction_list *list = &owner->lists[stripe];
    if (list->open == list->all.count) {
        ORR_TRY(ORR_VEC_RESERVE(owner->heap, &list->all, 1));
        orr_transaction *made = ORR_NEW(owner->heap, orr_transaction);
        if (made == NULL) {
            return ORR_NO_MEMORY;
        }
        attach(made, owner);
        made->stripe = stripe;
        ORR_VEC_PUSH(&list->all, made);
    }
    *txn = list->all.items[list->open];
    ORR_TRY(orr_handle_open(owner->heap, &list->handles, *txn, &(*txn)->handle));
    (*txn)->position = list->open++;
    (*txn)->state = owner->versions->state;
    (*txn)->is_managed = (*txn)->is_exclusive = false;
    (*txn)->snapshot = orr_versions_of_newest(owner->versions, stripe);
    orr_snapshots_add(&owner->versions->history.snapshots, &(*txn)->snapshot);
    return ORR_OK;
}

orr_status orr_txn_open(orr_transactions *owner, uint32_t flags, orr_transaction **txn)
{
    orr_latch *latch = &owner->locks->latch;
    const uint32_t stripe = orr_stripe_choose();
    orr_latch_share_in(latch, stripe);
    orr_latch_enter_stripe(latch, stripe);
    const orr_status status = take_from_list(owner, stripe, txn);
    orr_latch_leave_stripe(latch, stripe);
    orr_latch_unshare_in(latch, stripe);
    ORR_TRY(status);
    (*txn)->flags = effective_flags(owner, flags);
    (*txn)->is_db_read_only = owner->durability->read_only;
    (*txn)->failure = ORR_OK;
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

/* It needs no lock, but the open snapshot, which keeps the state from being replaced. */
static void empty(orr_transaction *txn, bool committed)
{
    if (txn->writes.effects & ORR_WRITES_ROWS) {
        release_ids(txn, committed);
    }
    orr_plain_forget(&txn->plain);
    if (txn->overlays != NULL) {
        orr_own_overlays_drop(txn);
    }
    orr_listings_clear(txn);
    orr_write_set_clear(&txn->writes);
    if (ORR_UNLIKELY(!orr_pins_are_unused(&txn->pins))) {
        orr_pins_free(&txn->pins);
    }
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
}

/* With the latch shared or held. Gives a transaction that is to be freed, or NULL. */
static orr_transaction *return_to_list(orr_transaction *txn)
{
    orr_transactions *owner = txn->owner;
    const uint32_t stripe = txn->stripe;
    orr_transaction_list *list = &owner->lists[stripe];
    orr_latch_enter_stripe(&owner->locks->latch, stripe);
    orr_snapshots_remove(&owner->versions->history.snapshots, &txn->snapshot);
    orr_handle_close(&list->handles, &txn->handle);
    orr_transaction **all = list->all.items;
    ORR_ASSERT(txn->position < list->open && all[txn->position] == txn);
    const size_t last = --list->open;
    all[txn->position] = all[last];
    all[txn->position]->position = txn->position;
    all[last] = txn;
    orr_transaction *surplus =
        list->all.count - last > KEPT_TRANSACTIONS ? all[--list->all.count] : NULL;
    orr_latch_leave_stripe(&owner->locks->latch, stripe);
    return surplus;
}

void orr_txn_close(orr_transaction *txn, bool committed)
{
    ORR_ASSERT(orr_latch_is_held(&txn->locks->latch) && !orr_latch_is_locked(&txn->locks->latch));
    empty(txn, committed);
    orr_transaction *surplus = return_to_list(txn);
    if (surplus != NULL) {
        orr_txn_free(surplus);
    }
}

void orr_txn_discard(orr_transaction *txn)
{
    orr_locks *locks = txn->locks;
    const uint32_t stripe = txn->stripe;
    empty(txn, false);
    orr_latch_share_in(&locks->latch, stripe);
    const bool has_kept_much = orr_history_is_kept_by(&locks->versions->history, &txn->snapshot);
    orr_transaction *surplus = return_to_list(txn);
    orr_latch_unshare_in(&locks->latch, stripe);
    if (ORR_UNLIKELY(surplus != NULL)) {
        orr_txn_free(surplus);
    }
    if (ORR_UNLIKELY(has_kept_much)) {
        orr_locks_tidy(locks);
    }
}

void orr_txn_close_handle(orr_transaction *txn)
{
    orr_latch_enter_stripe(&txn->locks->latch, txn->stripe);
    orr_handle_close(&txn->owner->lists[txn->stripe].handles, &txn->handle);
    orr_latch_leave_stripe(&txn->locks->latch, txn->stripe);
}

orr_status orr_txn_open_handle(orr_transaction *txn)
{
    orr_latch_enter_stripe(&txn->locks->latch, txn->stripe);
    const orr_status status =
        orr_handle_open(txn->heap, &txn->owner->lists[txn->stripe].handles, txn, &txn->handle);
    orr_latch_leave_stripe(&txn->locks->latch, txn->stripe);
    return status;
}

bool orr_transactions_in_body(orr_transactions *owner)
{
    orr_latch *latch = &owner->locks->latch;
    bool is_transacting = false;
    orr_latch_lock(latch);
    for (size_t stripe = 0; stripe < ORR_STRIPES; stripe++) {
        for (size_t at = 0; at < owner->lists[stripe].open; at++) {
            is_transacting |= owner->lists[stripe].all.items[at]->is_managed;
        }
    }
    orr_latch_unlock(latch);
    return is_transacting;
}

void orr_transactions_abandon(orr_transactions *owner)
{
    for (size_t stripe = 0; stripe < ORR_STRIPES; stripe++) {
        while (owner->lists[stripe].open > 0) {
            orr_txn_close(owner->lists[stripe].all.items[0], false);
        }
    }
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

static void free_memory(orr_transaction *txn)
{
    orr_own_overlays_drop(txn);
    orr_listings_free(txn);
    orr_write_set_free(&txn->writes);
    txn->writes = (orr_write_set){.heap = txn->heap};
    orr_pins_free(&txn->pins);
    orr_workspace_free(txn->workspace);
    txn->workspace = NULL;
    ORR_VEC_FREE(&txn->reads);
    orr_predicates_free(&txn->predicates);
    ORR_VEC_FREE(&txn->scratch);
    ORR_VEC_FREE(&txn->body);
    ORR_VEC_FREE(&txn->note);
}

void orr_transactions_trim(orr_transactions *owner)
{
    ORR_ASSERT(orr_latch_is_locked(&owner->locks->latch));
    for (size_t stripe = 0; stripe < ORR_STRIPES; stripe++) {
        const orr_transaction_list *list = &owner->lists[stripe];
        for (size_t at = list->open; at < list->all.count; at++) {
            free_memory(list->all.items[at]);
        }
    }
}

void orr_txn_free(orr_transaction *txn)
{
    free_memory(txn);
    if (txn->declared == NULL) {
        orr_latch_return_pass(&txn->locks->latch, txn->stripe, &txn->pass);
        orr_free(txn);
    }
}

void orr_transactions_free(orr_transactions *owner)
{
    for (size_t stripe = 0; stripe < ORR_STRIPES; stripe++) {
        orr_transaction_list *list = &owner->lists[stripe];
        for (size_t at = 0; at < list->all.count; at++) {
            orr_txn_free(list->all.items[at]);
        }
        ORR_VEC_FREE(&list->all);
        orr_handle_table_free(&list->handles);
    }
}
