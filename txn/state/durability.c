#include "txn/state/durability.h"

enum {
    LEAST_WORK = 9 << 20, /* Less is replayed in a moment, however small the world. */
    WORLDS_OF_WORK = 6,   /* What recovery may have to replay, in loads of the world's size. */
    RETAINED_PARTS = 4    /* Retention can drop the log only at a checkpoint. */
};

orr_status orr_durability_check_writable(const orr_durability *durability)
{
    if (durability->read_only) {
        return ORR_FAIL(ORR_READ_ONLY, "%s",
                        durability->is_sealed ? "the database is sealed, and takes no more changes"
                        : orr_durability_writes(durability)
                            ? "the database is a follower, and so read-only until it is promoted"
                            : "the database is open read-only");
    }
    return durability->store != NULL ? orr_store_health(durability->store) : ORR_OK;
}

static bool is_checkpoint_due(const orr_durability *durability)
{
    const orr_log_summary *summary = &durability->summary;
    const orr_checkpointer *checkpointer = &durability->store->checkpointer;
    const uint64_t world = atomic_load_explicit(&checkpointer->world_bytes, memory_order_relaxed);
    const uint64_t kept =
        atomic_load_explicit(&checkpointer->retention_bytes, memory_order_relaxed);
    const uint64_t limit = durability->journal_limit;
    const bool is_long = summary->work > LEAST_WORK || (limit > 0 && summary->bytes > limit);
    return (is_long && summary->work > WORLDS_OF_WORK * world) ||
           (limit > 0 && summary->commit_bytes > limit) ||
           (kept > 2 * world && summary->bytes > kept / RETAINED_PARTS);
}

void orr_durability_count(orr_durability *durability, const orr_stored_record *record,
                          size_t run_bytes)
{
    orr_summary_add(&durability->summary, record, run_bytes);
    orr_durability_post(durability);
    if (orr_durability_writes(durability) && !durability->wants_checkpoint &&
        is_checkpoint_due(durability)) {
        durability->wants_checkpoint = true;
    }
}

orr_status orr_durability_begin_checkpoint(orr_durability *durability, orr_checkpoint **checkpoint)
{
    ORR_TRY(orr_checkpointer_wait(&durability->store->checkpointer));
    *checkpoint = orr_checkpointer_begin(&durability->store->checkpointer);
    ORR_ASSERT(*checkpoint != NULL); /* Only a thread that holds the latch begins one. */
    return ORR_OK;
}

void orr_durability_submit_checkpoint(orr_durability *durability, bool seals)
{
    orr_checkpointer_submit(&durability->store->checkpointer, durability->summary.date, seals);
    orr_summary_note_checkpoint(&durability->summary);
    orr_durability_post(durability);
    durability->wants_checkpoint = false;
}

orr_status orr_durability_checkpoint(orr_durability *durability, orr_world *world, bool seals)
{
    const orr_log_summary *summary = &durability->summary;
    orr_checkpoint *checkpoint;
    ORR_TRY(orr_durability_begin_checkpoint(durability, &checkpoint));
    const orr_status status =
        orr_image_save(world, summary->time, summary->is_closed, durability->pool, checkpoint);
    if (status != ORR_OK) {
        orr_checkpointer_abandon(&durability->store->checkpointer);
        return status;
    }
    /* Still with the latch held: it stands for every record that was queued before it, so none
     * may come between the image and its submission. */
    orr_durability_submit_checkpoint(durability, seals);
    return ORR_OK;
}

static bool can_start_checkpoint(const orr_durability *durability)
{
    return ORR_UNLIKELY(durability->wants_checkpoint) && !durability->store->checkpointer.is_busy &&
           !durability->store->writer.has_failed;
}

static void put_off(const orr_durability *durability, orr_status status)
{
    if (status != ORR_OK) {
        orr_log(durability->logger, ORR_LOG_WARNING, "a checkpoint is put off: %s",
                orr_error_message());
    }
}

void orr_durability_tend(orr_durability *durability, orr_world *world)
{
    if (can_start_checkpoint(durability)) {
        /* The wish may be older than the last checkpoint's news of the world's size. */
        durability->wants_checkpoint = is_checkpoint_due(durability);
        put_off(durability, durability->wants_checkpoint
                                ? orr_durability_checkpoint(durability, world, false)
                                : ORR_OK);
    }
}

/* Iterations do not matter to it, since they write none of the columns that it copies. */
void orr_durability_bound_log(orr_durability *durability, orr_locks *locks)
{
    if (!can_start_checkpoint(durability)) {
        return;
    }
    orr_latch_hold(&locks->latch);
    put_off(durability, orr_locks_merge(locks));
    if (!orr_versions_has_deferred(locks->versions)) {
        orr_durability_tend(durability, &locks->versions->state->world);
    }
    orr_latch_unhold(&locks->latch);
}

void orr_durability_force_checkpoint(orr_durability *durability, orr_locks *locks)
{
    orr_gate_request request;
    if (!can_start_checkpoint(durability) || orr_gate_is_iterating(&locks->gate)) {
        return;
    }
    const orr_status status = orr_locks_enter_sole(locks, &request);
    put_off(durability, status);
    if (status == ORR_OK) {
        orr_durability_tend(durability, &locks->versions->state->world);
        orr_locks_leave_sole(locks, &request);
    }
}

void orr_durability_trim(orr_durability *durability)
{
    orr_fenced_changes_free(&durability->changes);
    if (orr_durability_writes(durability)) {
        orr_writer_trim(&durability->store->writer);
        orr_checkpointer_trim(&durability->store->checkpointer);
    }
}
