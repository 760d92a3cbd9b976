#include "txn/commit.h"

#include "base/vacate.h"
#include "schema/value.h"
#include "txn/poses.h"
#include "txn/state/commit_body.h"
#include "txn/state/logging.h"
#include "txn/state/references.h"
#include "txn/validate.h"

static orr_status encode(orr_transaction *txn)
{
    return txn->owner->durability->store != NULL
               ? orr_commit_encode(&txn->state->world, &txn->versions->deferred.values,
                                   &txn->writes, &txn->body)
               : ORR_OK;
}

/* Whether its record depends on the newest state: a list is stored as a change to it, and rules
 * may add to what is staged. */
static bool encodes_late(const orr_transaction *txn)
{
    const uint32_t effects = txn->writes.effects;
    return (effects & ORR_WRITES_LISTS) ||
           ((effects & ORR_WRITES_DESTROYS) && txn->state->world.has_rules);
}

orr_status orr_txn_encode(orr_transaction *txn)
{
    return encodes_late(txn) ? ORR_OK : encode(txn);
}

/* With the latch locked. */
static orr_status change_world(orr_transaction *txn)
{
    orr_versions *versions = txn->owner->versions;
    orr_deferred *deferred = &versions->deferred;
    orr_history *history = &versions->history;
    orr_write_set *set = &txn->writes;

    /* All memory is taken before the record is queued: that cannot be taken back. */
    const bool is_deferred = orr_deferred_is_needed(deferred, set);
    ORR_TRY(is_deferred ? orr_deferred_reserve(deferred, set)
                        : orr_apply_reserve(&versions->applier, versions->state, set));
    if (!orr_versions_has_deferred(versions)) {
        deferred->position = orr_history_end(history);
    }

    /* Other snapshots get the old values while those are still there. This one needs none. */
    const uint64_t sequence = versions->sequence + 1;
    txn->snapshot.leaving = true;
    orr_status status = orr_history_log(history, &versions->state->world, &deferred->values,
                                        is_deferred ? deferred->merged : 0, set, sequence);

    /* The last step that can fail. The latch makes the log's order that of the commits. */
    if (status == ORR_OK) {
        status = orr_log_commit(txn->owner->durability, versions->tick, &txn->body, &txn->note);
    }
    if (status != ORR_OK) {
        orr_history_retract(history);
        return status;
    }

    orr_history_publish(history, set, sequence);
    if (is_deferred) {
        orr_deferred_add(deferred, &versions->state->world, set);
    } else {
        orr_apply_publish(&versions->applier, versions->state, set);
        orr_keep_new_matrices(txn);
        if (set->effects & ORR_WRITES_DESTROYS) {
            orr_references_clear(versions->state, set);
        }
        deferred->merged = sequence;
        ORR_POST(versions->entities, versions->state->world.entity_count);
    }
    atomic_store_explicit(&versions->sequence, sequence, memory_order_release);
    ORR_POST(txn->owner->commits, ORR_PEEK(txn->owner->commits) + 1);
    return ORR_OK;
}

/* A set is applied without looking anything up in it, so these can make room for the new rows. */
static void free_large_maps(orr_write_set *set)
{
    if (ORR_UNLIKELY(set->entities.capacity * sizeof(orr_map_slot) >= ORR_VACATE_STEP)) {
        orr_map_free(&set->entities);
        orr_map_free(&set->parents);
    }
}

orr_status orr_txn_publish(orr_transaction *txn)
{
    orr_latch *latch = &txn->locks->latch;
    ORR_ASSERT(orr_latch_is_held(latch) && txn->state == txn->versions->state);

    if ((txn->writes.effects & ORR_WRITES_DESTROYS) || txn->pins.has_edited) {
        ORR_TRY(orr_references_catch_up(txn->locks));
    }
    /* Under the same hold as the change itself, so that no other commit comes between the two. */
    orr_status status = orr_txn_validate(txn);
    if (status == ORR_CONFLICT) {
        txn->owner->conflicts++;
    }
    ORR_TRY(status);

    /* After validation, since a new entity's matrix rests on its parents as they now stand. */
    if (txn->writes.effects & ORR_WRITES_ROWS) {
        ORR_TRY(orr_stage_new_matrices(txn));
    }

    ORR_TRY(encodes_late(txn) ? encode(txn) : ORR_OK);
    free_large_maps(&txn->writes);
    /* Readers are kept out for this step alone. */
    orr_latch_upgrade(latch);
    status = change_world(txn);
    orr_spare *spares = status == ORR_OK ? orr_versions_trim(txn->owner->versions, 1) : NULL;
    orr_latch_downgrade(latch);
    if (ORR_UNLIKELY(spares != NULL)) {
        orr_spares_free(spares);
    }
    return status;
}

/* Ends the transaction, whatever the status. */
static orr_status commit_changes(orr_transaction *txn, uint64_t *sequence)
{
    orr_locks *locks = txn->locks;
    orr_versions *versions = txn->owner->versions;
    const bool changes_rows = txn->writes.effects & ORR_WRITES_ROWS;
    orr_gate_request request;

    /* All that takes long, or may wait for the disk or for iterations, comes before the latch. */
    orr_status status = orr_txn_check_staging(txn);
    if (status == ORR_OK) {
        status = orr_txn_encode(txn);
    }
    if (status == ORR_OK) {
        status = orr_durability_throttle(txn->owner->durability);
    }
    if (status == ORR_OK && changes_rows) {
        status = orr_gate_enter(&locks->gate, &request, NULL);
    }
    if (status != ORR_OK) {
        orr_txn_discard(txn);
        return status;
    }

    orr_latch_hold(&locks->latch);
    /* Earlier commits reach the world before this one, or else this one is deferred behind them. */
    status = orr_locks_merge(locks);
    if (status == ORR_OK) {
        status = orr_txn_publish(txn);
    }
    *sequence = versions->sequence;
    const bool has_kept_much =
        status != ORR_OK && orr_history_is_kept_by(&versions->history, &txn->snapshot);
    /* Under the latch, so that the ids of what it destroyed are freed in the order of the commits.
     */
    orr_txn_close(txn, status == ORR_OK);
    orr_latch_unhold(&locks->latch);
    if (changes_rows) {
        orr_gate_leave(&locks->gate, &request);
    }
    if (ORR_UNLIKELY(has_kept_much)) {
        orr_locks_tidy(locks);
    }
    return status;
}

orr_status orr_txn_commit(orr_txn *handle, uint64_t *sequence)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(orr_txn_check_ending(txn));
    orr_durability *durability = txn->owner->durability;
    orr_locks *locks = txn->locks;
    const bool only_reads =
        orr_write_set_is_empty(&txn->writes) && txn->note.count == 0 && txn->failure == ORR_OK;
    /* A transaction that only read waits, for the commits that it saw, only if it asks to. */
    const bool waits = (txn->flags & ORR_TXN_DURABLE) ||
                       !(only_reads || (txn->flags & ORR_TXN_ASYNC) || durability->commits_async);
    uint64_t number = txn->snapshot.sequence;
    if (only_reads) {
        orr_txn_discard(txn);
    } else {
        ORR_TRY(commit_changes(txn, &number));
        orr_durability_bound_log(durability, locks);
    }
    if (sequence != NULL) {
        *sequence = number;
    }
    /* With no lock, so that the commits of other threads can join the same flush. */
    return waits ? orr_durability_wait(durability, number) : ORR_OK;
}

orr_status orr_txn_note(orr_txn *handle, const char *note)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(orr_txn_check_staging(txn));
    if (txn->is_exclusive) {
        return ORR_FAIL(
            ORR_INVALID,
            "a recorded transaction cannot have a note: it is only a part of playback's commit");
    }
    const size_t length = note != NULL ? strnlen(note, ORR_MAX_NOTE + 1) : 0;
    if (length > ORR_MAX_NOTE) {
        return ORR_FAIL(ORR_LIMIT, "a note has at most %d bytes", ORR_MAX_NOTE);
    }
    if (!orr_is_utf8((const uint8_t *)note, length)) {
        return ORR_FAIL(ORR_INVALID, "the note is not valid UTF-8");
    }
    if (length > 0) {
        ORR_TRY(ORR_VEC_EXTEND(txn->heap, &txn->note, length + 1));
        memcpy(txn->note.items, note, length + 1);
    }
    txn->note.count = length > 0 ? length + 1 : 0;
    return ORR_OK;
}
