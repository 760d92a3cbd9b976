/* Copying a database into a new folder. */
#include "engine/database.h"

static orr_status copy_catalog(void *context, const char *folder)
{
    orr_db *db = context;
    return orr_catalog_copy(db->schemas.catalog, orr_db_schema(db), folder);
}

/* The world is held only while its image is copied, not while that is written. */
static orr_status export_memory(orr_db *db, const char *path, orr_checkpoint *checkpoint)
{
    orr_gate_request request;
    uint64_t bytes;
    ORR_TRY(orr_locks_enter(&db->locks, &request));
    const uint64_t sequence = db->versions.sequence;
    orr_image_forget(&db->versions.state->world);
    const orr_status status =
        orr_image_save(&db->versions.state->world, orr_versions_time(&db->versions), true, db->pool,
                       checkpoint, &bytes);
    orr_locks_leave(&db->locks, &request);
    ORR_TRY(status);
    return orr_store_export(checkpoint, db->uuid, sequence, path,
                            &(orr_catalog_maker){copy_catalog, db});
}

static orr_status copy_database(orr_db *db, const char *path)
{
    /* After a disk has failed, memory has the only whole copy. */
    if (db->durability.store != NULL && orr_health(db) == ORR_OK) {
        return orr_store_backup(db->durability.store, path, &(orr_catalog_maker){copy_catalog, db});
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
    ORR_TRY(orr_schemas_lock(&db->schemas, &db->locks.gate));
    const orr_status status = copy_database(db, path);
    orr_schemas_unlock(&db->schemas);
    return status;
}
