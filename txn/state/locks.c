#include "txn/state/locks.h"

enum { TIDIED_BLOCKS = 8 };

void orr_locks_init(orr_locks *locks, orr_versions *versions)
{
    locks->versions = versions;
    orr_gate_init(&locks->gate);
    orr_latch_init(&locks->latch);
    orr_pending_init(&locks->pending);
}

void orr_locks_free(orr_locks *locks)
{
    orr_pending_free(&locks->pending);
    orr_latch_free(&locks->latch);
    orr_gate_free(&locks->gate);
}

orr_status orr_locks_merge(orr_locks *locks)
{
    orr_versions *versions = locks->versions;
    if (ORR_LIKELY(!orr_versions_has_deferred(versions)) ||
        orr_deferred_is_read(&versions->deferred)) {
        return ORR_OK;
    }
    orr_latch_upgrade(&locks->latch);
    const orr_status status = orr_deferred_merge(&versions->deferred, &versions->applier,
                                                 versions->state, versions->sequence);
    orr_latch_downgrade(&locks->latch);
    return status;
}

orr_status orr_locks_enter_sole(orr_locks *locks, orr_gate_request *request)
{
    ORR_TRY(orr_gate_enter(&locks->gate, request, NULL));
    orr_latch_hold(&locks->latch);
    const orr_status status = orr_locks_merge(locks);
    if (status != ORR_OK) {
        orr_locks_leave_sole(locks, request);
        return status;
    }
    ORR_ASSERT(locks->versions->deferred.merged == locks->versions->sequence);
    return ORR_OK;
}

void orr_locks_leave_sole(orr_locks *locks, orr_gate_request *request)
{
    orr_latch_unhold(&locks->latch);
    orr_gate_leave(&locks->gate, request);
}

orr_status orr_locks_enter(orr_locks *locks, orr_gate_request *request)
{
    ORR_TRY(orr_locks_enter_sole(locks, request));
    orr_latch_upgrade(&locks->latch);
    return ORR_OK;
}

void orr_locks_leave(orr_locks *locks, orr_gate_request *request)
{
    orr_latch_downgrade(&locks->latch);
    orr_locks_leave_sole(locks, request);
}

void orr_locks_open_snapshot(orr_locks *locks, orr_snapshot *snapshot)
{
    orr_latch_enter_stripe(&locks->latch, snapshot->stripe);
    orr_snapshots_add(&locks->versions->history.snapshots, snapshot);
    orr_latch_leave_stripe(&locks->latch, snapshot->stripe);
}

void orr_locks_close_snapshot(orr_locks *locks, orr_snapshot *snapshot)
{
    orr_latch_enter_stripe(&locks->latch, snapshot->stripe);
    orr_snapshots_remove(&locks->versions->history.snapshots, snapshot);
    orr_latch_leave_stripe(&locks->latch, snapshot->stripe);
}

static bool has_much_to_free(orr_locks *locks)
{
    const orr_history *history = &locks->versions->history;
    orr_latch_share(&locks->latch);
    const uint64_t needed =
        orr_history_bytes_from(history, orr_snapshots_census(&history->snapshots).position);
    const bool has = orr_history_bytes_from(history, 0) - needed > ORR_UNTIDY_BYTES ||
                     orr_history_has_spares(history);
    orr_latch_unshare(&locks->latch);
    return has;
}

void orr_locks_tidy(orr_locks *locks)
{
    orr_spare *spares = NULL;
    if (has_much_to_free(locks) && orr_latch_try_hold(&locks->latch)) {
        if (orr_latch_try_upgrade(&locks->latch)) {
            spares = orr_versions_trim(locks->versions, TIDIED_BLOCKS);
            orr_latch_downgrade(&locks->latch);
        }
        orr_latch_unhold(&locks->latch);
    }
    orr_spares_free(spares);
}
