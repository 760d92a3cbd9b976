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

static void share_latch(orr_transaction *txn)
{
    if (!orr_latch_pass_enter(&txn->pass)) {
        orr_plain_forget(&txn->plain);
        orr_latch_share_earning(&txn->locks->latch, &txn->pass);
    }
}

static void unshare_latch(orr_transaction *txn)
{
    if (orr_latch_pass_is_in_use(&txn->pass)) {
        orr_latch_pass_leave(&txn->pass);
    } else {
        orr_latch_unshare(&txn->locks->latch);
    }
}

static orr_status wait_for_writers(orr_transaction *txn, orr_component in_place)
{
    txn->access = (orr_access){.is_one_call = true};
    if (in_place == ORR_ALL_VALUES) {
        memset(&txn->access.reads, 0xff, sizeof txn->access.reads);
    } else {
        orr_bitset_add(&txn->access.reads, in_place);
    }
    ORR_TRY(orr_gate_enter(&txn->locks->gate, &txn->request, &txn->access));
    txn->is_gated = true;
    share_latch(txn);
    return ORR_OK;
}

static orr_status lock_for_in_place(orr_transaction *txn, orr_component in_place)
{
    orr_locks *locks = txn->locks;
    if (orr_gate_is_iterating(&locks->gate)) {
        return ORR_FAIL(ORR_ITERATING,
                        "reading in-place values waits for iterations, and this thread is inside "
                        "one; read through orr_batch_txn(), and write through a command buffer");
    }
    /* An iteration locks the latch as it opens, so none starts writing during this call. */
    if (in_place != ORR_ALL_VALUES) {
        share_latch(txn);
        if (locks->writers[in_place] == 0) {
            return ORR_OK;
        }
        unshare_latch(txn);
    }
    return wait_for_writers(txn, in_place);
}

orr_status orr_txn_lock(orr_transaction *txn, orr_component in_place)
{
    ORR_TRY(check_not_failed(txn));
    if (ORR_UNLIKELY(txn->depth > 0 || txn->is_exclusive)) {
        if (in_place != ORR_NO_VALUES && !txn->is_gated && !txn->is_exclusive) {
            return ORR_FAIL(ORR_INVALID, "the callback of a search in a versioned tree cannot "
                                         "read in-place values; filter its results instead");
        }
    } else if (in_place != ORR_NO_VALUES) {
        txn->in_place = in_place;
        ORR_TRY(lock_for_in_place(txn, in_place));
    } else {
        txn->in_place = in_place;
        share_latch(txn);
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
        if (txn->is_gated) {
            txn->is_gated = false;
            orr_gate_leave(&txn->locks->gate, &txn->request);
        }
    }
}

orr_status orr_txn_yield(orr_transaction *txn)
{
    ORR_ASSERT(txn->depth == 1 && !txn->is_exclusive);
    orr_txn_unlock(txn);
    orr_latch_between_slices();
    if (txn->in_place == ORR_NO_VALUES) {
        share_latch(txn);
    } else {
        /* It can fail only inside an iteration, where the call would not have begun. */
        (void)lock_for_in_place(txn, txn->in_place);
    }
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
