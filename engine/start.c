#include "engine/start.h"

#include "txn/state/logging.h"
#include "txn/state/references.h"

static orr_status open_catalog(orr_db *db, bool read_only, bool *rebuilt)
{
    orr_catalog_options options = {
        .folder = db->durability.store ? db->durability.store->folder.text : NULL,
        .format_version = ORR_FORMAT_VERSION,
        .read_only = read_only};
    memcpy(options.uuid, db->uuid, sizeof db->uuid);
    orr_catalog_close(db->schemas.catalog);
    db->schemas.catalog = NULL;
    return orr_catalog_open(&db->heap, &options, orr_db_schema(db), &db->schemas.catalog, rebuilt);
}

static orr_status start_in_memory(orr_db *db)
{
    const orr_state_config config = orr_db_state_config(db);
    orr_image_head head;
    orr_state *state;
    ORR_TRY(orr_uuid_generate(db->uuid));
    ORR_TRY(orr_state_load(&config, &(orr_block_source){0}, NULL, &head, &state));
    orr_status status = orr_state_derive(state);
    status =
        status == ORR_OK ? orr_schemas_keep(&db->schemas, orr_world_schema(&state->world)) : status;
    if (status != ORR_OK) {
        orr_state_destroy(state);
        return status;
    }
    orr_position start = {0};
    memcpy(start.timeline, db->uuid, sizeof start.timeline);
    db->format_version = ORR_FORMAT_VERSION;
    db->durability.summary.is_closed = true;
    orr_db_install(db, state);
    orr_db_move_to(db, &start);
    return open_catalog(db, false, &(bool){false});
}

static orr_status upgrade(orr_db *db, orr_reader *loaded)
{
    orr_log_summary *summary = &db->durability.summary;
    /* A folder that would then be refused for its catalog stays as release 1.0 can read it. */
    ORR_TRY(open_catalog(db, true, &(bool){false}));
    orr_checkpoint changes = {.heap = &db->heap};
    orr_status status = orr_image_save(&db->versions.state->world, summary->time,
                                       summary->is_closed, db->pool, &changes);
    orr_checkpoint_sort(&changes);
    status = status == ORR_OK
                 ? orr_store_upgrade(db->durability.store, loaded, &changes, db->versions.tick)
                 : status;
    orr_checkpoint_free(&changes);
    ORR_TRY(status);
    orr_summary_note_checkpoint(summary);
    summary->date = loaded->date;
    orr_durability_post(&db->durability);
    db->format_version = ORR_FORMAT_VERSION;
    db->position = loaded->cursor.position;
    orr_log(&db->logger, ORR_LOG_INFO, "%s was upgraded to format %d", loaded->folder,
            ORR_FORMAT_VERSION);
    return ORR_OK;
}

static orr_status start_writing(orr_db *db, orr_reader *loaded)
{
    const bool is_new = loaded->data.head.blocks.count == 0 && db->position.record == 0;
    bool rebuilt;
    ORR_TRY(db->format_version < ORR_FORMAT_VERSION ? upgrade(db, loaded) : ORR_OK);
    /* After recovery, because the log is the authority and the catalog can be rebuilt from it. */
    ORR_TRY(open_catalog(db, false, &rebuilt));
    db->recovery.catalog_rebuilt = rebuilt && !is_new;
    if (db->recovery.catalog_rebuilt) {
        orr_log(&db->logger, ORR_LOG_WARNING, "the catalog was rebuilt from the data file");
    }
    ORR_TRY(orr_store_start(db->durability.store, loaded));
    if (db->options.flags & ORR_OPEN_FOLLOW) {
        return ORR_OK;
    }
    ORR_TRY(orr_log_opening(&db->durability, &db->versions.state->world, db->versions.tick));
    /* A crash may have come between a destroy and the fence that stores what it cleared. */
    orr_latch_hold(&db->locks.latch);
    const orr_status status = orr_references_catch_up(&db->locks);
    orr_latch_unhold(&db->locks.latch);
    ORR_TRY(status);
    /* So that a disk which takes no writes is known now, and the opening is part of every position.
     */
    return orr_durability_wait(&db->durability, ORR_EVERYTHING);
}

orr_status orr_db_start(orr_db *db, const char *path)
{
    if (path == NULL) {
        return start_in_memory(db);
    }
    const orr_options *ours = &db->options;
    const orr_store_options options = {ours->flags,       ours->map_bytes,     ours->journal_bytes,
                                       ours->queue_bytes, ours->backlog_bytes, db->logger};
    ORR_TRY(orr_catalog_check_folder(path));
    ORR_TRY(orr_store_open(&db->heap, path, &options, &db->durability.store));
    orr_replica replica = {0};
    orr_status status = orr_db_load(db, NULL, &replica);
    if (status == ORR_OK) {
        memcpy(db->uuid, replica.reader->data.head.uuid, sizeof db->uuid);
        orr_db_adopt(db, &replica);
        status = ours->flags & ORR_OPEN_READ_ONLY ? open_catalog(db, true, &(bool){false})
                                                  : start_writing(db, replica.reader);
    }
    orr_replica_free(&replica);
    return status;
}
