#include "txn/transaction.h"

static orr_status check_not_failed(const orr_transaction *txn)
{
    if (ORR_UNLIKELY(txn->failure != ORR_OK)) {
        return ORR_FAIL(txn->failure,
                        "an earlier call failed with %s and left a change half "
                        "staged; roll the transaction back",
                        orr_status_name(txn->failure));
    }
    return ORR_OK;
}

ORR_INLINE void share_latch(orr_transaction *txn)
{
    if (!orr_latch_pass_enter(&txn->pass)) {
        orr_plain_forget(&txn->plain);
        orr_latch_share_earning(&txn->locks->latch, txn->stripe, &txn->pass);
    }
}

ORR_INLINE void unshare_latch(orr_transaction *txn)
{
    if (orr_latch_pass_is_in_use(&txn->pass)) {
        orr_latch_pass_leave(&txn->pass);
    } else {
        orr_latch_unshare_in(&txn->locks->latch, txn->stripe);
    }
}

/* The column that an iteration would write, to change what a call reads. */
static orr_component source_of(orr_component in_place)
{
    return in_place == ORR_LOCAL_TO_WORLD ? ORR_LOCAL_TRANSFORM : in_place;
}

static bool is_being_written(const orr_locks *locks, orr_component in_place)
{
    return in_place == ORR_ALL_VALUES ? locks->writing_iterations > 0
                                      : locks->is_written[source_of(in_place)];
}

/* An iteration that writes bars the latch as it opens, so once that is shared none can start, and
 * the gate has done its job. */
static ORR_NOINLINE void wait_for_writers(orr_transaction *txn)
{
    orr_gate_request request;
    orr_access access = {.is_passing = true};
    if (txn->in_place == ORR_ALL_VALUES) {
        memset(&access.reads, 0xff, sizeof access.reads);
    } else {
        orr_bitset_add(&access.reads, source_of(txn->in_place));
    }
    unshare_latch(txn);
    /* It can fail only inside an iteration, where the call has been refused. */
    (void)orr_gate_enter(&txn->locks->gate, &request, &access);
    share_latch(txn);
    orr_gate_leave(&txn->locks->gate, &request);
}

/* Shares the latch, and waits for whatever is writing what the outermost call reads. */
ORR_INLINE void take_locks(orr_transaction *txn)
{
    orr_locks *locks = txn->locks;
    share_latch(txn);
    if (txn->in_place != ORR_NO_VALUES) {
        if (ORR_UNLIKELY(is_being_written(locks, txn->in_place))) {
            wait_for_writers(txn);
        }
        if (txn->in_place == ORR_LOCAL_TO_WORLD || txn->in_place == ORR_ALL_VALUES) {
            orr_pending_await(&locks->pending, ORR_LOCAL_TO_WORLD);
        }
    }
    if (txn->fenced_index != 0) {
        orr_pending_await(&locks->pending, txn->fenced_index);
    }
}

static ORR_NOINLINE orr_status enter_from_callback(orr_transaction *txn, orr_component in_place,
                                                   orr_component fenced_index)
{
    if (in_place != ORR_NO_VALUES && txn->in_place != ORR_ALL_VALUES) {
        return ORR_FAIL(ORR_INVALID, "the callback of a search in a versioned tree cannot "
                                     "read in-place values; filter its results instead");
    }
    if (fenced_index != 0) {
        orr_pending_await(&txn->locks->pending, fenced_index);
    }
    return ORR_OK;
}

orr_status orr_txn_lock(orr_transaction *txn, orr_component in_place, orr_component fenced_index)
{
    ORR_TRY(check_not_failed(txn));
    if (ORR_UNLIKELY(txn->depth > 0 || txn->is_exclusive)) {
        ORR_TRY(txn->is_exclusive ? ORR_OK : enter_from_callback(txn, in_place, fenced_index));
    } else if (in_place != ORR_NO_VALUES && orr_gate_is_iterating(&txn->locks->gate)) {
        return ORR_FAIL(ORR_ITERATING,
                        "reading in-place values waits for iterations, and this thread is inside "
                        "one; read through orr_batch_txn(), and write through a command buffer");
    } else {
        txn->in_place = in_place;
        txn->fenced_index = fenced_index;
        take_locks(txn);
    }
    txn->depth++;
    if (ORR_UNLIKELY(txn->snapshot.too_old)) {
        return orr_txn_leave(txn, orr_fail_too_old());
    }
    return ORR_OK;
}

void orr_txn_unlock(orr_transaction *txn)
{
    ORR_ASSERT(txn->depth > 0);
    if (--txn->depth == 0 && !txn->is_exclusive) {
        unshare_latch(txn);
    }
}

orr_status orr_txn_yield(orr_transaction *txn)
{
    ORR_ASSERT(txn->depth == 1 && !txn->is_exclusive);
    orr_txn_unlock(txn);
    return orr_txn_relock(txn);
}

orr_status orr_txn_relock(orr_transaction *txn)
{
    orr_latch_between_slices();
    take_locks(txn);
    txn->depth = 1;
    return txn->snapshot.too_old ? orr_fail_too_old() : ORR_OK;
}

orr_status orr_txn_check_staging(orr_transaction *txn)
{
    orr_plain_forget(&txn->plain);
    if (ORR_UNLIKELY(txn->flags & ORR_TXN_READ_ONLY)) {
        return ORR_FAIL(ORR_READ_ONLY, "%s",
                        txn->declared != NULL  ? "a batch's transaction only reads; record changes "
                                                 "in its command buffer"
                        : txn->is_db_read_only ? "the database is open read-only"
                                               : "the transaction is read-only");
    }
    if (ORR_UNLIKELY(txn->depth > 0)) {
        return ORR_FAIL(ORR_INVALID, "a search's callback cannot stage changes");
    }
    return check_not_failed(txn);
}

orr_status orr_txn_undeclared(orr_transaction *txn, orr_component component, bool for_values)
{
    orr_set_message("%s is %s, but the query has no %s for it",
                    orr_txn_schema(txn)->components[component]->name,
                    for_values ? "read by id" : "searched", for_values ? "ORR_BY_ID term" : "term");
    orr_failure_keep(txn->violation, ORR_UNDECLARED);
    return ORR_UNDECLARED;
}

orr_status orr_txn_check_ending(const orr_transaction *txn)
{
    if (txn->declared != NULL || txn->is_managed || txn->depth > 0) {
        return ORR_FAIL(ORR_INVALID, "a transaction cannot be ended by a callback or a batch that "
                                     "was lent it");
    }
    return ORR_OK;
}
