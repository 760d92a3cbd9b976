#include "txn/commit.h"

#include "txn/poses.h"
#include "txn/state/journal.h"
#include "txn/validate.h"

orr_status orr_txn_encode(orr_transaction *txn)
{
    return txn->owner->durability->store != NULL
               ? orr_journal_encode(&txn->state->world, &txn->writes, &txn->journal_record)
               : ORR_OK;
}

orr_status orr_txn_publish(orr_transaction *txn)
{
    orr_versions *versions = txn->owner->versions;
    orr_store *store = txn->owner->durability->store;
    orr_write_set *set = &txn->writes;
    ORR_ASSERT(orr_latch_is_locked(&txn->locks->latch) && txn->state == versions->state);

    /* Under the same lock as the change itself, so that no other commit comes between the two. */
    orr_status status = orr_txn_validate(txn);
    txn->owner->conflicts += status == ORR_CONFLICT;
    ORR_TRY(status);

    /* After validation, since a new entity's matrix rests on its parents as they now stand. */
    if (set->effects & ORR_WRITES_ROWS) {
        ORR_TRY(orr_stage_new_matrices(txn));
    }

    /* All memory is taken before the journal record is queued: that cannot be taken back. */
    const bool is_deferred = orr_deferred_is_needed(&versions->deferred, set);
    ORR_TRY(is_deferred ? orr_deferred_reserve(&versions->deferred, set)
                        : orr_apply_reserve(&versions->applier, versions->state, set));

    /* Other snapshots get the old values while those are still there. This one needs none. */
    const uint64_t sequence = versions->sequence + 1;
    const uint64_t history_end = orr_history_end(&versions->history);
    txn->snapshot.leaving = true;
    status =
        orr_history_log(&versions->history, &versions->state->world, &versions->deferred.values,
                        is_deferred ? versions->deferred.merged : 0, set, sequence);

    /* The last step that can fail. The latch makes the journal's order that of the commits. */
    if (status == ORR_OK && store != NULL) {
        uint64_t stored_as;
        orr_journal_set_tick(&txn->journal_record, versions->tick);
        status = orr_store_append(store, txn->journal_record.items, txn->journal_record.count,
                                  &stored_as);
        ORR_ASSERT(status != ORR_OK || stored_as == sequence);
    }
    if (status != ORR_OK) {
        orr_history_retract(&versions->history, history_end);
        return status;
    }

    if (is_deferred) {
        orr_deferred_add(&versions->deferred, &versions->state->world, set);
    } else {
        orr_apply_publish(&versions->applier, versions->state, set);
        versions->deferred.merged = sequence;
    }
    atomic_store_explicit(&versions->sequence, sequence, memory_order_release);
    /* After a crash the world resumes past this tick, so that its systems do not commit twice. */
    versions->resume_tick = versions->tick + 1;
    txn->owner->commits++;
    return ORR_OK;
}

/* Ends the transaction, whatever the status. */
static orr_status commit_changes(orr_transaction *txn, uint64_t *sequence)
{
    orr_locks *locks = txn->locks;
    orr_versions *versions = txn->owner->versions;
    orr_store *store = txn->owner->durability->store;
    const bool changes_rows = txn->writes.effects & ORR_WRITES_ROWS;
    orr_gate_request request;

    /* All that takes long, or may wait for the disk or for iterations, comes before the latch. */
    orr_status status = orr_txn_check_staging(txn);
    if (status == ORR_OK) {
        status = orr_txn_encode(txn);
    }
    if (status == ORR_OK && store != NULL) {
        status = orr_store_throttle(store);
    }
    if (status == ORR_OK && changes_rows) {
        status = orr_gate_enter(&locks->gate, &request, NULL);
    }
    if (status != ORR_OK) {
        orr_txn_discard(txn);
        return status;
    }

    orr_latch_lock(&locks->latch);
    /* Earlier commits reach the world before this one, or else this one is deferred behind them. */
    status = orr_versions_merge(versions);
    if (status == ORR_OK) {
        status = orr_txn_publish(txn);
    }
    *sequence = versions->sequence;
    /* Under the latch, so that the ids of what it destroyed are freed in the order of the commits.
     */
    orr_txn_close(txn, status == ORR_OK);
    orr_latch_unlock(&locks->latch);
    if (changes_rows) {
        orr_gate_leave(&locks->gate, &request);
    }
    return status;
}

orr_status orr_txn_commit(orr_txn *handle, uint64_t *sequence)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(orr_txn_check_ending(txn));
    const orr_durability *durability = txn->owner->durability;
    orr_locks *locks = txn->locks;
    const bool only_reads = orr_write_set_is_empty(&txn->writes) && txn->failure == ORR_OK;
    /* A transaction that only read waits, for the commits that it saw, only if it asks to. */
    const bool waits = (txn->flags & ORR_TXN_DURABLE) ||
                       !(only_reads || (txn->flags & ORR_TXN_ASYNC) || durability->commits_async);
    uint64_t number = txn->snapshot.sequence;
    if (only_reads) {
        orr_txn_discard(txn);
    } else {
        ORR_TRY(commit_changes(txn, &number));
        orr_durability_bound_journal(durability, locks, false);
    }
    if (sequence != NULL) {
        *sequence = number;
    }
    /* With no lock, so that the commits of other threads can join the same flush. */
    return waits ? orr_durability_wait(durability, number) : ORR_OK;
}
