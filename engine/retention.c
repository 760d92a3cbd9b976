/* What the folder keeps: setting that, looking back through it, and giving the rest back. */
#include "base/sized.h"
#include "engine/database.h"
#include "engine/log/moment.h"

/* A follower keeps a folder of its own, so it may decide this too. */
static orr_status check_owns_folder(orr_db *db, const char *call)
{
    ORR_TRY(db->options.flags & ORR_OPEN_READ_ONLY ? orr_durability_check_writable(&db->durability)
                                                   : ORR_OK);
    ORR_TRY(orr_db_check_has_log(db, call));
    ORR_TRY(orr_gate_refuse_iterating(&db->locks.gate));
    return orr_store_health(db->durability.store);
}

orr_status orr_set_retention(orr_db *db, const orr_retention *retention)
{
    orr_retention ours;
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(retention);
    ORR_TRY(ORR_SIZED_READ(orr_retention, &ours, retention));
    ORR_TRY(orr_check_reserved(ours.reserved, "orr_retention"));
    ORR_TRY(check_owns_folder(db, __func__));
    return orr_checkpointer_retain(&db->durability.store->checkpointer,
                                   (orr_keep){ours.seconds, ours.bytes});
}

orr_status orr_get_retained(orr_db *db, orr_retained *retained)
{
    orr_head head;
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(retained);
    ORR_TRY(orr_db_check_has_log(db, __func__));
    ORR_TRY(orr_oldest_head(&db->heap, db->durability.store->folder.text, &head));
    const orr_retained ours =
        ORR_INIT(orr_retained, .seconds = head.retention.seconds, .bytes = head.retention.bytes,
                 .oldest_sequence = head.last.position.sequence, .oldest_tick = head.date.tick,
                 .oldest_time = head.date.time);
    return ORR_SIZED_WRITE(orr_retained, retained, &ours);
}

static orr_status visit_history(orr_db *db, const orr_history_desc *desc)
{
    /* What a failed disk did store can still be read. */
    orr_durability_wait(&db->durability, ORR_EVERYTHING);
    orr_replica replica = {.config.heap = &db->heap};
    const orr_status status = orr_replica_tell_history(&replica, orr_db_side_reader(db), desc);
    orr_replica_free(&replica);
    return status;
}

orr_status orr_visit_history(orr_db *db, const orr_history_desc *desc)
{
    orr_history_desc ours;
    orr_moment after;
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(desc);
    ORR_TRY(ORR_SIZED_READ(orr_history_desc, &ours, desc));
    ORR_TRY(orr_check_reserved(ours.reserved, "orr_history_desc"));
    ORR_REQUIRE(ours.change);
    if (ours.after != NULL) {
        ORR_TRY(orr_moment_read(ours.after, &after));
        ours.after = &after;
    }
    ORR_TRY(orr_db_check_has_log(db, __func__));
    return visit_history(db, &ours);
}

orr_status orr_visit_changes(orr_db *db, uint64_t from_sequence, orr_entity entity,
                             orr_log_change_fn *callback, void *context)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(callback);
    ORR_TRY(orr_db_check_has_log(db, __func__));
    const orr_moment before =
        ORR_INIT(orr_moment, .by = ORR_AT_SEQUENCE, .value = from_sequence - 1);
    const orr_status status =
        visit_history(db, &ORR_INIT(orr_history_desc, .after = from_sequence > 0 ? &before : NULL,
                                    .entity = entity, .change = callback, .context = context));
    if (status == ORR_GONE && from_sequence > 0) {
        orr_set_message("%s; changes start at the commit after that", orr_error_message());
    }
    return status;
}

orr_status orr_compact(orr_db *db)
{
    orr_gate_request request;
    ORR_REQUIRE_DB(db);
    if (db->durability.store == NULL) {
        return ORR_OK;
    }
    ORR_TRY(check_owns_folder(db, __func__));
    orr_store *store = db->durability.store;
    /* A checkpoint in a new, small segment leaves all the others spent. */
    ORR_TRY(orr_checkpointer_wait(&store->checkpointer));
    ORR_TRY(orr_writer_wait(&store->writer, ORR_EVERYTHING));
    ORR_TRY(orr_writer_roll(&store->writer));
    ORR_TRY(orr_locks_enter_sole(&db->locks, &request));
    const orr_status status =
        orr_durability_checkpoint(&db->durability, &db->versions.state->world, false);
    orr_locks_leave_sole(&db->locks, &request);
    ORR_TRY(status);
    ORR_TRY(orr_checkpointer_wait(&store->checkpointer));
    return orr_checkpointer_compact(&store->checkpointer);
}
