#include "txn/state/locks.h"

void orr_locks_init(orr_locks *locks, orr_versions *versions)
{
    locks->versions = versions;
    orr_gate_init(&locks->gate);
    orr_latch_init(&locks->latch);
}

void orr_locks_free(orr_locks *locks)
{
    orr_latch_free(&locks->latch);
    orr_gate_free(&locks->gate);
}

orr_status orr_locks_enter_admitted(orr_locks *locks, orr_gate_request *request)
{
    orr_latch_lock(&locks->latch);
    const orr_status status = orr_versions_merge(locks->versions);
    if (status != ORR_OK) {
        orr_locks_leave(locks, request);
    }
    return status;
}

orr_status orr_locks_enter(orr_locks *locks, orr_gate_request *request)
{
    ORR_TRY(orr_gate_enter(&locks->gate, request, NULL));
    ORR_TRY(orr_locks_enter_admitted(locks, request));
    ORR_ASSERT(locks->versions->deferred.merged == locks->versions->sequence);
    return ORR_OK;
}

void orr_locks_leave(orr_locks *locks, orr_gate_request *request)
{
    orr_latch_unlock(&locks->latch);
    orr_gate_leave(&locks->gate, request);
}

void orr_locks_close_snapshot(orr_locks *locks, orr_snapshot *snapshot)
{
    orr_history *history = &locks->versions->history;
    ORR_ASSERT(orr_latch_is_held(&locks->latch));
    orr_history_close(history, snapshot);
    if (orr_history_can_trim(history)) {
        orr_latch_upgrade(&locks->latch);
        orr_history_trim(history, locks->versions->sequence);
        orr_latch_downgrade(&locks->latch);
    }
}
