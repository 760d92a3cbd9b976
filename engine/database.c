#include "engine/database.h"

#include "txn/state/logging.h"

orr_status orr_db_check_replaceable(orr_db *db, const char *action)
{
    if (orr_snapshots_census(&db->versions.history.snapshots).count > 0 ||
        orr_command_queue_open(&db->commands) > 0) {
        return ORR_FAIL(ORR_BUSY, "cannot %s while a transaction or a command buffer is open",
                        action);
    }
    return ORR_OK;
}

orr_status orr_db_check_has_log(orr_db *db, const char *call)
{
    if (db->durability.store == NULL) {
        return ORR_FAIL(ORR_UNSUPPORTED, "%s: a database in memory has no log", call);
    }
    if (db->format_version < ORR_FORMAT_VERSION) {
        return ORR_FAIL(ORR_UNSUPPORTED,
                        "%s: %s has format 1, with no log; opening it to write upgrades it", call,
                        db->durability.store->folder.text);
    }
    return ORR_OK;
}

orr_status orr_db_store_migration(orr_db *db, orr_state *state, uint64_t tick)
{
    const orr_schema *next = orr_world_schema(&state->world);
    ORR_TRY(orr_schemas_keep(&db->schemas, next));
    ORR_TRY(orr_catalog_append(db->schemas.catalog, orr_db_schema(db), next));
    ORR_TRY(orr_log_migration(&db->durability, &state->world, tick));
    return orr_durability_wait(&db->durability, ORR_EVERYTHING);
}

void orr_db_install(orr_db *db, orr_state *state)
{
    orr_fence_forget(&db->fence);
    orr_versions_install(&db->versions, state);
}

void orr_db_move_to(orr_db *db, const orr_position *position)
{
    const orr_log_summary *summary = &db->durability.summary;
    orr_durability_post(&db->durability);
    db->position = *position;
    db->recovery = ORR_INIT(orr_recovery, .was_clean = summary->is_closed,
                            .tick = orr_summary_tick(summary), .in_place_tick = summary->time.tick,
                            .sequence = position->sequence, .commits_replayed = summary->commits);
    orr_versions_move_to(&db->versions, position->sequence, db->recovery.tick);
}

orr_state_config orr_db_state_config(orr_db *db)
{
    return (orr_state_config){&db->heap, db->options.vector_path, db->pool, .has_indexes = true,
                              .may_be_fenced = db->durability.store != NULL &&
                                               !(db->options.flags & ORR_OPEN_READ_ONLY)};
}

orr_status orr_state_derive(orr_state *state)
{
    orr_transform_pass pass = {0};
    orr_fence_stats unused = {0};
    /* Matrices follow the links, and trees in local space follow the matrices. */
    ORR_TRY(orr_world_link(&state->world));
    const orr_status status = orr_transform_run(&pass, state, state->config.pool, &unused);
    orr_transform_pass_free(&pass);
    ORR_TRY(status);
    return orr_state_build_indexes(state);
}

orr_status orr_db_load(orr_db *db, const orr_moment *moment, orr_replica *replica)
{
    replica->config = orr_db_state_config(db);
    replica->known = orr_db_schema(db);
    const orr_reader reader = orr_store_reader(&db->heap, db->durability.store);
    ORR_TRY(moment != NULL ? orr_replica_load_moment(replica, reader, moment)
                           : orr_replica_load(replica, reader));
    orr_world *world = &replica->state->world;
    /* Only after the last record is it known which slots are neither alive nor free. */
    ORR_TRY(orr_ids_reclaim(&db->heap, &world->allocator, &world->slots));
    /* Once, from the finished rows, which is faster than keeping indexes up through the replay. */
    ORR_TRY(orr_state_derive(replica->state));
    return orr_schemas_keep(&db->schemas, orr_world_schema(world));
}

void orr_db_adopt(orr_db *db, orr_replica *replica)
{
    orr_db_install(db, replica->state);
    replica->state = NULL;
    db->durability.summary = replica->summary;
    db->format_version = (uint32_t)replica->reader->data.head.version;
    orr_db_move_to(db, orr_replica_position(replica));
    if (db->options.flags & ORR_OPEN_READ_ONLY) {
        orr_reader_destroy(db->reader);
        db->reader = replica->reader;
        orr_reader_rest(db->reader);
        replica->reader = NULL;
    }
}
