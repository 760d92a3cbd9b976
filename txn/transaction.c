/* Beginning and ending transactions, and the locks around their calls. */
#include "txn/transaction.h"

#include "base/sized.h"
#include "txn/patch.h"

#include <sched.h>

enum { KEPT_BYTES = 1 << 20, KEPT_TRANSACTIONS = 64, DEFAULT_ATTEMPTS = 100 };

static orr_status check_spoiled(const orr_transaction *txn)
{
    if (ORR_UNLIKELY(txn->spoiled != ORR_OK)) {
        return ORR_FAIL(txn->spoiled,
                        "an earlier call failed with %s and left a change half "
                        "staged; roll the transaction back",
                        orr_status_name(txn->spoiled));
    }
    return ORR_OK;
}

static orr_status wait_for_writers(orr_transaction *txn, orr_component in_place)
{
    txn->access = (orr_access){.is_one_call = true};
    if (in_place == ORR_ALL_VALUES) {
        memset(&txn->access.reads, 0xff, sizeof txn->access.reads);
    } else {
        orr_bitset_add(&txn->access.reads, in_place);
    }
    ORR_TRY(orr_gate_enter(&txn->core->gate, &txn->turn, &txn->access));
    txn->is_gated = true;
    orr_latch_share(&txn->core->latch);
    return ORR_OK;
}

static orr_status lock_for_in_place(orr_transaction *txn, orr_component in_place)
{
    orr_core *core = txn->core;
    if (orr_gate_is_iterating(&core->gate)) {
        return ORR_FAIL(ORR_ITERATING,
                        "reading in-place values waits for iterations, and this thread is inside "
                        "one; read through orr_batch_txn(), and write through a command buffer");
    }
    /* An iteration locks the latch as it opens, so none starts writing during this call. */
    if (in_place != ORR_ALL_VALUES) {
        orr_latch_share(&core->latch);
        if (core->writers[in_place] == 0) {
            return ORR_OK;
        }
        orr_latch_unshare(&core->latch);
    }
    return wait_for_writers(txn, in_place);
}

orr_status orr_txn_lock(orr_transaction *txn, orr_component in_place)
{
    ORR_TRY(check_spoiled(txn));
    if (ORR_UNLIKELY(txn->depth > 0 || txn->is_exclusive)) {
        if (in_place != ORR_NO_VALUES && !txn->is_gated && !txn->is_exclusive) {
            return ORR_FAIL(ORR_INVALID, "the callback of a search in a versioned tree cannot "
                                         "read in-place values; filter its results instead");
        }
    } else if (in_place != ORR_NO_VALUES) {
        ORR_TRY(lock_for_in_place(txn, in_place));
    } else {
        orr_latch_share(&txn->core->latch);
    }
    txn->depth++;
    if (ORR_UNLIKELY(txn->snapshot.too_old)) {
        return orr_txn_leave(txn, orr_fail_too_old());
    }
    return ORR_OK;
}

void orr_txn_unlock(orr_transaction *txn)
{
    if (--txn->depth == 0 && !txn->is_exclusive) {
        orr_latch_unshare(&txn->core->latch);
        if (txn->is_gated) {
            txn->is_gated = false;
            orr_gate_leave(&txn->core->gate, &txn->turn);
        }
    }
}

orr_status orr_txn_check_staging(const orr_transaction *txn)
{
    if (ORR_UNLIKELY(txn->flags & ORR_TXN_READ_ONLY)) {
        return ORR_FAIL(ORR_READ_ONLY, "%s",
                        txn->permit != NULL    ? "a batch's transaction only reads; record changes "
                                                 "in its command buffer"
                        : txn->core->read_only ? "the database is open read-only"
                                               : "the transaction is read-only");
    }
    if (ORR_UNLIKELY(txn->depth > 0)) {
        return ORR_FAIL(ORR_INVALID, "a search's callback cannot stage changes");
    }
    return check_spoiled(txn);
}

orr_status orr_txn_undeclared(orr_transaction *txn, orr_component component, bool for_values)
{
    orr_set_message("%s is %s, but the query has no %s for it",
                    orr_txn_schema(txn)->components[component]->name,
                    for_values ? "read by id" : "searched", for_values ? "ORR_BY_ID term" : "term");
    orr_failure_keep(txn->violation, ORR_UNDECLARED);
    return ORR_UNDECLARED;
}

/* One that cannot stage is ordered at its snapshot, and has nothing to validate. */
static uint32_t effective_flags(const orr_core *core, uint32_t flags)
{
    const uint32_t validation = ORR_TXN_VALIDATE_READS | ORR_TXN_SERIALIZABLE;
    if (core->read_only || (flags & ORR_TXN_READ_ONLY)) {
        return (flags | ORR_TXN_READ_ONLY) & ~validation;
    }
    return flags & ORR_TXN_SERIALIZABLE ? flags | validation : flags;
}

orr_status orr_txn_open(orr_core *core, uint32_t flags, orr_transaction **txn)
{
    if (core->open_transactions == core->transactions.count) {
        ORR_TRY(ORR_VEC_RESERVE(core->heap, &core->transactions, 1));
        orr_transaction *made = ORR_NEW(core->heap, orr_transaction);
        if (made == NULL) {
            return ORR_NO_MEMORY;
        }
        made->core = core;
        made->writes.heap = core->heap;
        ORR_VEC_PUSH(&core->transactions, made);
    }
    *txn = core->transactions.items[core->open_transactions];
    ORR_TRY(orr_ticket_issue(core->heap, &core->tickets, *txn, &(*txn)->ticket));
    (*txn)->position = core->open_transactions++;
    (*txn)->state = core->state;
    (*txn)->flags = effective_flags(core, flags);
    (*txn)->spoiled = ORR_OK;
    (*txn)->is_managed = (*txn)->is_exclusive = false;
    orr_history_open(&core->history, &(*txn)->snapshot,
                     atomic_load_explicit(&core->sequence, memory_order_relaxed));
    return ORR_OK;
}

static void release_ids(orr_transaction *txn, bool committed)
{
    orr_id_allocator *allocator = &txn->state->world.allocator;
    const orr_write_set *set = &txn->writes;
    orr_ids_release(allocator, set->burnt.items, set->burnt.count);
    for (size_t group = 0; !committed && group < set->births.count; group++) {
        const orr_births *births = &set->births.items[group];
        orr_ids_release(allocator, orr_births_ids(births), births->count);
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
    orr_core *core = txn->core;
    if (txn->writes.effects & ORR_WRITES_ROWS) {
        release_ids(txn, committed);
    }
    orr_ticket_cancel(&core->tickets, &txn->ticket);
    orr_patches_drop(txn);
    orr_write_set_clear(&txn->writes);
    ORR_VEC_RECYCLE(&txn->reads, KEPT_BYTES);
    orr_predicates_clear(&txn->predicates);
    ORR_VEC_RECYCLE(&txn->scratch, KEPT_BYTES);
    ORR_VEC_RECYCLE(&txn->record, KEPT_BYTES);

    orr_transaction **all = core->transactions.items;
    const size_t last = --core->open_transactions;
    all[txn->position] = all[last];
    all[txn->position]->position = txn->position;
    all[last] = txn;
    if (core->transactions.count - last > KEPT_TRANSACTIONS) {
        orr_txn_free(all[--core->transactions.count]);
    }
}

void orr_txn_close(orr_transaction *txn, bool committed)
{
    orr_core *core = txn->core;
    orr_history_close(&core->history, &txn->snapshot);
    orr_history_trim(&core->history, atomic_load_explicit(&core->sequence, memory_order_relaxed));
    recycle(txn, committed);
}

bool orr_core_is_transacting(orr_core *core)
{
    bool is_transacting = false;
    orr_latch_hold(&core->latch);
    for (size_t at = 0; at < core->open_transactions; at++) {
        is_transacting |= core->transactions.items[at]->is_managed;
    }
    orr_latch_unhold(&core->latch);
    return is_transacting;
}

void orr_core_abandon_transactions(orr_core *core)
{
    while (core->open_transactions > 0) {
        orr_txn_close(core->transactions.items[0], false);
    }
}

orr_status orr_txn_check_ending(const orr_transaction *txn)
{
    if (txn->permit != NULL || txn->is_managed || txn->depth > 0) {
        return ORR_FAIL(ORR_INVALID, "a transaction cannot be ended by a callback or a batch that "
                                     "was lent it");
    }
    return ORR_OK;
}

void orr_txn_discard(orr_transaction *txn)
{
    orr_core *core = txn->core;
    orr_latch_hold(&core->latch);
    orr_core_close_snapshot(core, &txn->snapshot);
    recycle(txn, false);
    orr_latch_unhold(&core->latch);
}

void orr_txn_rollback(orr_txn *handle)
{
    orr_transaction *txn;
    if (orr_ticket_is_live(handle) && orr_txn_resolve(handle, __func__, &txn) == ORR_OK &&
        orr_txn_check_ending(txn) == ORR_OK) {
        orr_txn_discard(txn);
    }
}

static orr_status read_options(const orr_txn_options *theirs, orr_txn_options *ours)
{
    const uint32_t both = ORR_TXN_DURABLE | ORR_TXN_ASYNC;
    ORR_TRY(ORR_SIZED_READ(orr_txn_options, ours, theirs));
    ORR_TRY(orr_check_flags(
        ours->flags, ORR_TXN_READ_ONLY | ORR_TXN_VALIDATE_READS | ORR_TXN_SERIALIZABLE | both,
        "orr_txn_options"));
    ORR_TRY(orr_check_reserved(ours->reserved, "orr_txn_options"));
    if ((ours->flags & both) == both) {
        return ORR_FAIL(ORR_INVALID, "a transaction is ORR_TXN_DURABLE or ORR_TXN_ASYNC, not both");
    }
    return ORR_OK;
}

static orr_status begin(orr_core *core, uint32_t flags, orr_transaction **txn)
{
    orr_latch_hold(&core->latch);
    const orr_status status = orr_txn_open(core, flags, txn);
    orr_latch_unhold(&core->latch);
    return status;
}

orr_status orr_core_begin(orr_core *core, const orr_txn_options *options, orr_txn **handle)
{
    orr_txn_options ours;
    orr_transaction *txn;
    ORR_TRY(read_options(options, &ours));
    ORR_TRY(begin(core, ours.flags, &txn));
    *handle = orr_txn_handle(txn);
    return ORR_OK;
}

orr_status orr_core_transact(orr_core *core, const orr_txn_options *options, orr_txn_fn *body,
                             void *context, uint64_t *sequence)
{
    orr_txn_options ours;
    ORR_TRY(read_options(options, &ours));
    for (uint32_t left = ours.max_attempts > 0 ? ours.max_attempts : DEFAULT_ATTEMPTS;;) {
        orr_transaction *txn;
        ORR_TRY(begin(core, ours.flags, &txn));
        txn->is_managed = true;
        orr_clear_message();
        orr_status status = orr_callback_gave(body(context, orr_txn_handle(txn)));
        txn->is_managed = false;
        if (status == ORR_OK) {
            status = orr_txn_commit(orr_txn_handle(txn), sequence);
        } else {
            orr_txn_discard(txn);
        }
        if ((status != ORR_CONFLICT && status != ORR_TOO_OLD) || --left == 0) {
            return status;
        }
        sched_yield();
    }
}

void orr_txn_direct(orr_transaction *txn, orr_core *core, orr_ticket *ticket,
                    const orr_permit *permit, orr_failure *violation)
{
    txn->core = core;
    txn->state = core->state;
    txn->ticket = ticket;
    atomic_store_explicit(&ticket->object, txn, memory_order_relaxed);
    txn->permit = permit;
    txn->violation = violation;
    txn->flags = ORR_TXN_READ_ONLY;
}

void orr_txn_free(orr_transaction *txn)
{
    orr_patches_drop(txn);
    orr_write_set_free(&txn->writes);
    ORR_VEC_FREE(&txn->reads);
    orr_predicates_free(&txn->predicates);
    ORR_VEC_FREE(&txn->scratch);
    ORR_VEC_FREE(&txn->record);
    if (txn->permit == NULL) {
        orr_free(txn);
    }
}
