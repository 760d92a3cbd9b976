/* Copying a database into a new folder. */
#include "engine/database.h"

static orr_status copy_catalog(void *context, const char *folder)
{
    orr_db *db = context;
    return orr_catalog_copy(db->catalog, orr_db_schema(db), folder);
}

/* The world is held only while its image is copied, not while that is written. */
static orr_status export_memory(orr_db *db, const char *path, orr_checkpoint *checkpoint)
{
    orr_core *core = &db->core;
    orr_turn turn;
    uint64_t bytes;
    ORR_TRY(orr_core_enter(core, &turn));
    const uint64_t sequence = core->sequence;
    orr_image_forget(&core->state->world);
    const orr_status status =
        orr_image_save(&core->state->world, (orr_timeline){core->tick, core->resume_tick}, true,
                       core->pool, checkpoint, &bytes);
    orr_core_leave(core, &turn);
    ORR_TRY(status);
    return orr_store_export(checkpoint, db->uuid, sequence, path,
                            &(orr_catalog_maker){copy_catalog, db});
}

static orr_status copy_database(orr_db *db, const char *path)
{
    /* After a disk has failed, memory has the only whole copy. */
    if (db->core.store != NULL && orr_health(db) == ORR_OK) {
        return orr_store_backup(db->core.store, path, &(orr_catalog_maker){copy_catalog, db});
    }
    orr_checkpoint *checkpoint;
    ORR_TRY(orr_checkpoint_begin(&db->heap, NULL, &checkpoint));
    const orr_status status = export_memory(db, path, checkpoint);
    orr_checkpoint_abandon(checkpoint);
    return status;
}

orr_status orr_backup(orr_db *db, const char *path)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(path);
    ORR_TRY(orr_db_lock_schema(db));
    const orr_status status = copy_database(db, path);
    pthread_mutex_unlock(&db->schema_mutex);
    return status;
}
