/* Commit: validate, reserve, journal, and then publish, which cannot fail. */
#include "txn/placement.h"
#include "txn/state/journal.h"
#include "txn/state/overlay.h"
#include "txn/validate.h"

static orr_status reserve_and_journal(orr_transaction *txn, bool overlaid, uint64_t sequence)
{
    orr_core *core = txn->core;
    orr_write_set *set = &txn->writes;
    if (set->effects & ORR_WRITES_ROWS) {
        ORR_TRY(orr_place_new_transforms(txn));
    }
    ORR_TRY(overlaid ? orr_overlay_reserve(core, set)
                     : orr_apply_reserve(&core->applier, core->state, set));
    ORR_TRY(orr_history_log(&core->history, &core->state->world, &core->overlay,
                            overlaid ? core->merged : 0, set, sequence));
    if (core->store == NULL) {
        return ORR_OK;
    }
    orr_journal_set_tick(&txn->record, core->tick);
    return orr_store_append(core->store, txn->record.items, txn->record.count, &sequence);
}

orr_status orr_txn_publish(orr_transaction *txn)
{
    orr_core *core = txn->core;
    const orr_status verdict = orr_txn_validate(txn);
    core->conflicts += verdict == ORR_CONFLICT;
    ORR_TRY(verdict);

    const uint64_t sequence = core->sequence + 1;
    const uint64_t logged = orr_history_end(&core->history);
    const bool overlaid = orr_overlay_is_needed(core, &txn->writes);
    txn->snapshot.leaving = true;
    const orr_status status = reserve_and_journal(txn, overlaid, sequence);
    if (status != ORR_OK) {
        orr_history_retract(&core->history, logged);
        return status;
    }
    if (overlaid) {
        orr_overlay_publish(core, &txn->writes);
    } else {
        orr_apply_publish(&core->applier, core->state, &txn->writes);
        core->merged = sequence;
    }
    atomic_store_explicit(&core->sequence, sequence, memory_order_release);
    core->resume_tick = core->tick + 1;
    core->commits++;
    return ORR_OK;
}

/* All that may wait, or take long, before the latch is locked. */
static orr_status prepare(orr_transaction *txn, orr_turn *turn)
{
    orr_core *core = txn->core;
    ORR_TRY(orr_txn_check_staging(txn));
    if (core->store != NULL) {
        ORR_TRY(orr_journal_encode(&txn->state->world, &txn->writes, &txn->record));
        ORR_TRY(orr_store_throttle(core->store));
    }
    return turn != NULL ? orr_gate_enter(&core->gate, turn, NULL) : ORR_OK;
}

static orr_status commit_changes(orr_transaction *txn, uint64_t *sequence)
{
    orr_core *core = txn->core;
    orr_turn turn;
    const bool is_exclusive = txn->writes.effects & ORR_WRITES_ROWS;
    orr_status status = prepare(txn, is_exclusive ? &turn : NULL);
    if (status != ORR_OK) {
        orr_txn_discard(txn);
        return status;
    }
    orr_latch_lock(&core->latch);
    status = orr_overlay_merge(core);
    if (status == ORR_OK) {
        status = orr_txn_publish(txn);
    }
    *sequence = core->sequence;
    orr_txn_close(txn, status == ORR_OK);
    orr_latch_unlock(&core->latch);
    if (is_exclusive) {
        orr_gate_leave(&core->gate, &turn);
    }
    return status;
}

orr_status orr_txn_commit(orr_txn *handle, uint64_t *sequence)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(orr_txn_check_ending(txn));
    orr_core *core = txn->core;
    const bool only_reads = orr_write_set_is_empty(&txn->writes) && txn->spoiled == ORR_OK;
    /* One that only read waits, for the commits that it saw, only if it asks to. */
    const bool waits = (txn->flags & ORR_TXN_DURABLE) ||
                       !(only_reads || (txn->flags & ORR_TXN_ASYNC) || core->commits_async);
    uint64_t number = txn->snapshot.sequence;
    if (only_reads) {
        orr_txn_discard(txn);
    } else {
        ORR_TRY(commit_changes(txn, &number));
        orr_core_bound_journal(core, false);
    }
    if (sequence != NULL) {
        *sequence = number;
    }
    return waits && core->store != NULL && !core->read_only ? orr_store_wait(core->store, number)
                                                            : ORR_OK;
}
