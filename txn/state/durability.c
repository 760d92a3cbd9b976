#include "txn/state/durability.h"

orr_status orr_durability_check_writable(const orr_durability *durability)
{
    if (durability->read_only) {
        return ORR_FAIL(ORR_READ_ONLY, "the database is open read-only");
    }
    return durability->store != NULL ? orr_store_health(durability->store) : ORR_OK;
}

orr_status orr_durability_checkpoint(const orr_durability *durability, orr_world *world,
                                     orr_timeline time, bool closing, uint64_t *bytes)
{
    orr_checkpoint *checkpoint;
    uint64_t ignored;
    if (!orr_durability_writes(durability)) {
        return ORR_OK;
    }
    ORR_TRY(orr_checkpoint_begin(durability->heap, durability->store, &checkpoint));
    const orr_status status = orr_image_save(world, time, closing, durability->pool, checkpoint,
                                             bytes != NULL ? bytes : &ignored);
    if (status != ORR_OK) {
        orr_checkpoint_abandon(checkpoint);
        return status;
    }
    /* Still with exclusive access: a checkpoint drops every journal record that was appended before
     * it, so no commit may come between the image and its submission. */
    orr_checkpoint_submit(checkpoint);
    return ORR_OK;
}

static bool journal_is_past_bound(const orr_durability *durability)
{
    return durability->store != NULL &&
           orr_store_journal_bytes(durability->store) > durability->journal_limit &&
           orr_durability_check_writable(durability) == ORR_OK;
}

void orr_durability_bound_journal(const orr_durability *durability, orr_locks *locks, bool may_wait)
{
    orr_gate_request request;
    if (!journal_is_past_bound(durability) || orr_gate_is_iterating(&locks->gate) ||
        !(may_wait ? orr_gate_enter(&locks->gate, &request, NULL) == ORR_OK
                   : orr_gate_try(&locks->gate, &request))) {
        return;
    }
    orr_status status = orr_locks_enter_admitted(locks, &request);
    if (status == ORR_OK) {
        /* Every committer sees the bound passed, and only the first of them need act. */
        if (journal_is_past_bound(durability)) {
            status = orr_durability_checkpoint(durability, &locks->versions->state->world,
                                               orr_versions_time(locks->versions), false, NULL);
        }
        orr_locks_leave(locks, &request);
    }
    if (status != ORR_OK) {
        orr_log(durability->logger, ORR_LOG_WARNING, "a checkpoint is put off: %s",
                orr_error_message());
    }
}
