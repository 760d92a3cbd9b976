/* Moving a handle on by another's records: those of its own folder, or those that the caller
 * brings.
 */
#include "engine/database.h"
#include "engine/log/moment.h"
#include "txn/state/logging.h"
#include "txn/state/references.h"

#include <inttypes.h>

static orr_status enter(orr_db *db, const char *action, orr_gate_request *request)
{
    ORR_TRY(orr_locks_enter(&db->locks, request));
    const orr_status status = orr_db_check_replaceable(db, action);
    if (status != ORR_OK) {
        orr_locks_leave(&db->locks, request);
    }
    return status;
}

/* All that can fail between the two steps of a replay. The follower's own log comes last, since
 * that cannot be taken back. */
static orr_status accept(orr_db *db)
{
    const orr_replay *replay = &db->replay;
    const bool stores = orr_durability_writes(&db->durability);
    ORR_TRY(orr_teller_prepare(&db->heap, &db->teller, orr_db_schema(db)));
    ORR_TRY(replay->next != NULL ? orr_state_derive(replay->next) : ORR_OK);
    if (replay->schema != NULL) {
        ORR_TRY(orr_schemas_keep(&db->schemas, replay->schema));
        ORR_TRY(stores ? orr_catalog_append(db->schemas.catalog, orr_db_schema(db), replay->schema)
                       : ORR_OK);
    }
    return stores ? orr_writer_append(&db->durability.store->writer, replay->record) : ORR_OK;
}

/* With exclusive access. Matrices and indexes of in-place values are left for orr_fence_settle().
 */
static orr_status take_record(void *context, const orr_stored_record *record)
{
    orr_db *db = context;
    orr_state *state = db->versions.state;
    ORR_TRY(orr_replay_prepare(&db->replay, state, record));
    const orr_status status = accept(db);
    if (status != ORR_OK) {
        orr_replay_cancel(&db->replay, state);
        return status;
    }
    orr_tell_changes(&db->teller, &db->replay, &state->world);
    orr_state *next = orr_replay_publish(&db->replay, state);
    if (next != NULL) {
        orr_db_install(db, next);
    }
    db->versions.schema = orr_world_schema(&db->versions.state->world);
    orr_durability_count(&db->durability, record, db->replay.run_bytes);
    orr_db_move_to(db, &record->position);
    return ORR_OK;
}

/* Refreshing and seeking. A NULL moment is the newest. */

static orr_status catch_up(orr_db *db, const orr_moment *moment)
{
    orr_gate_request request;
    orr_failure first = {0};
    bool has_more = true;
    ORR_TRY(enter(db, moment != NULL ? "seek" : "refresh", &request));
    const orr_position position = db->position;
    orr_failure_keep(&first,
                     orr_reader_catch_up(db->reader, &position, moment,
                                         &(orr_log_visitor){NULL, take_record, db}, &has_more));
    orr_failure_keep(&first, orr_fence_settle(&db->fence));
    if (moment != NULL && !has_more) {
        orr_failure_keep(&first, orr_moment_check_has_come(moment, db->position.sequence,
                                                           &db->durability.summary));
    }
    orr_locks_leave(&db->locks, &request);
    return orr_failure_raise(&first);
}

static orr_status replace_state(orr_db *db, const orr_moment *moment, orr_replica *replica)
{
    orr_gate_request request;
    ORR_TRY(orr_db_load(db, moment, replica));
    if (memcmp(replica->reader->data.head.uuid, db->uuid, sizeof db->uuid) != 0) {
        return ORR_FAIL(ORR_DIVERGED, "%s now holds another database", replica->reader->folder);
    }
    ORR_TRY(enter(db, moment != NULL ? "seek" : "refresh", &request));
    orr_db_adopt(db, replica);
    const orr_status status = orr_subscribers_update(&db->subscribers, db->versions.tick);
    orr_locks_leave(&db->locks, &request);
    return status;
}

static orr_status load_again(orr_db *db, const orr_moment *moment)
{
    orr_replica replica = {0};
    const orr_status status = replace_state(db, moment, &replica);
    orr_replica_free(&replica);
    return status;
}

/* With the schemas' mutex, which every change to a read-only handle holds. */
static orr_status move_to(orr_db *db, const orr_moment *moment)
{
    bool is_near = true;
    db->has_sought |= moment != NULL;
    if (db->has_sought) {
        ORR_TRY(orr_reader_is_near(db->reader, &db->position, db->durability.summary.date, moment,
                                   &is_near));
    }
    orr_status status = is_near ? catch_up(db, moment) : ORR_GONE;
    status = status == ORR_GONE || status == ORR_DIVERGED ? load_again(db, moment) : status;
    db->has_sought &= moment != NULL || status != ORR_OK;
    return status;
}

static orr_status lock_and_move(orr_db *db, const orr_moment *moment)
{
    ORR_TRY(orr_gate_refuse_iterating(&db->locks.gate));
    ORR_TRY(orr_schemas_lock(&db->schemas, &db->locks.gate));
    const orr_status status = db->reader != NULL ? move_to(db, moment) : ORR_OK;
    orr_schemas_unlock(&db->schemas);
    return status;
}

orr_status orr_refresh(orr_db *db)
{
    ORR_REQUIRE_DB(db);
    return lock_and_move(db, NULL);
}

orr_status orr_seek(orr_db *db, const orr_moment *moment)
{
    orr_moment ours;
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(moment);
    ORR_TRY(orr_moment_read(moment, &ours));
    ORR_TRY(orr_db_check_has_log(db, __func__));
    if (!(db->options.flags & ORR_OPEN_READ_ONLY)) {
        return ORR_FAIL(ORR_INVALID, "only a handle opened with ORR_OPEN_READ_ONLY can seek");
    }
    return lock_and_move(db, &ours);
}

/* Applying */

static orr_status check_follows(const orr_position *own, const orr_position *before)
{
    if (!orr_same_timeline(own, before)) {
        return ORR_FAIL(ORR_DIVERGED,
                        "the record is of another database, or of another timeline of this one");
    }
    if (own->record != before->record) {
        return ORR_FAIL(ORR_DIVERGED, "the next record is %" PRIu64 ", not %" PRIu64,
                        own->record + 1, before->record + 1);
    }
    if (!orr_position_equal(own, before)) {
        return ORR_FAIL(
            ORR_DIVERGED,
            "record %" PRIu64
            " follows another history than this handle has: start again from a new copy",
            before->record + 1);
    }
    return ORR_OK;
}

/* With exclusive access. */
static orr_status apply(orr_db *db, const orr_stored_record *record, const orr_position *before)
{
    if (!db->durability.read_only || db->durability.is_sealed) {
        return ORR_FAIL(ORR_INVALID, "only a read-only handle or a follower applies records");
    }
    if (!orr_position_equal(&db->position, &record->position)) {
        ORR_TRY(check_follows(&db->position, before));
        ORR_TRY(take_record(db, record));
    }
    orr_durability_tend(&db->durability, &db->versions.state->world);
    return orr_fence_settle(&db->fence);
}

orr_status orr_apply(orr_db *db, const void *bytes, size_t size, orr_log_change_fn *callback,
                     void *context)
{
    orr_stored_record record;
    orr_position before;
    orr_gate_request request;
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(bytes);
    ORR_TRY(orr_db_check_has_log(db, __func__));
    ORR_TRY(orr_gate_refuse_iterating(&db->locks.gate));
    ORR_TRY(orr_record_unwrap(bytes, size, &record, &before));
    ORR_TRY(orr_durability_throttle(&db->durability));
    ORR_TRY(orr_schemas_lock(&db->schemas, &db->locks.gate));
    orr_status status = enter(db, "apply a record", &request);
    if (status == ORR_OK) {
        db->teller.callback = callback;
        db->teller.context = context;
        status = apply(db, &record, &before);
        db->teller.callback = NULL;
        orr_locks_leave(&db->locks, &request);
    }
    orr_schemas_unlock(&db->schemas);
    return status;
}

/* With exclusive access. */
static orr_status promote(orr_db *db)
{
    orr_world *world = &db->versions.state->world;
    if (!db->durability.read_only || db->durability.is_sealed ||
        !orr_durability_writes(&db->durability)) {
        return ORR_FAIL(ORR_INVALID,
                        "only a handle opened with ORR_OPEN_FOLLOW can be promoted, and only once");
    }
    ORR_TRY(orr_fence_settle(&db->fence));
    /* The free list does not know which ids the records have taken. */
    ORR_TRY(orr_ids_advance(&world->allocator, world->allocator.bounds));
    ORR_TRY(orr_ids_reclaim(&db->heap, &world->allocator, &world->slots));
    ORR_TRY(orr_log_opening(&db->durability, world, db->versions.tick));
    db->durability.read_only = false;
    /* The last record may have been a destroy. With no memory, the next fence does this. */
    orr_latch_downgrade(&db->locks.latch);
    (void)orr_references_catch_up(&db->locks);
    orr_latch_upgrade(&db->locks.latch);
    return ORR_OK;
}

orr_status orr_promote(orr_db *db)
{
    orr_gate_request request;
    ORR_REQUIRE_DB(db);
    ORR_TRY(enter(db, "promote", &request));
    const orr_status status = promote(db);
    orr_locks_leave(&db->locks, &request);
    return status == ORR_OK ? orr_durability_wait(&db->durability, ORR_EVERYTHING) : status;
}

/* Subscribing */

static orr_position position_of(orr_db *db)
{
    if (!db->durability.read_only || db->durability.is_sealed) {
        return orr_writer_get_state(&db->durability.store->writer).end.position;
    }
    orr_latch_share(&db->locks.latch);
    const orr_position position = db->position;
    orr_latch_unshare(&db->locks.latch);
    return position;
}

orr_status orr_get_position(orr_db *db, orr_position *position)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(position);
    ORR_TRY(orr_db_check_has_log(db, __func__));
    *position = position_of(db);
    return ORR_OK;
}

orr_status orr_feed_open(orr_db *db, const orr_position *after, orr_feed **feed)
{
    ORR_REQUIRE(feed);
    *feed = NULL;
    ORR_REQUIRE_DB(db);
    ORR_TRY(orr_db_check_has_log(db, __func__));
    const orr_position own = position_of(db);
    if (after != NULL && !orr_same_timeline(after, &own)) {
        return ORR_FAIL(ORR_DIVERGED,
                        "the position is of another database than %s, or of another timeline of it",
                        db->durability.store->folder.text);
    }
    /* A follower is ahead of its own folder until its records are flushed. */
    ORR_TRY(db->durability.read_only ? orr_durability_wait(&db->durability, ORR_EVERYTHING)
                                     : ORR_OK);
    return orr_feeds_open(&db->feeds, db->durability.store, db->uuid, after != NULL ? after : &own,
                          feed);
}
