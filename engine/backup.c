/* Copying a database into a new folder: as it is now, or as it was. */
#include "base/cpu.h"
#include "engine/database.h"
#include "engine/log/moment.h"
#include "storage/disk/new_file.h"

/* What is to be written. */
typedef struct copy {
    orr_db *db;
    orr_checkpoint image;
    orr_head head;
    const orr_schema *schema; /* It holds a reference. */
} copy;

typedef orr_status copy_maker(copy *made, const orr_moment *moment);

static orr_status take_world(copy *made, orr_world *world, const orr_log_summary *summary,
                             orr_pool *pool, const orr_position *position)
{
    made->head = orr_head_make(made->db->uuid, position, summary->date);
    made->schema = orr_schema_retain(orr_world_schema(world));
    return orr_image_export(world, summary->time, summary->is_closed, pool, &made->image);
}

/* No record has led up to this world, so no follower can go on from it. It is held only while its
 * image is copied, not while that is written. */
static orr_status copy_memory(copy *made, const orr_moment *moment)
{
    (void)moment;
    orr_db *db = made->db;
    orr_gate_request request;
    ORR_TRY(orr_locks_enter_sole(&db->locks, &request));
    const orr_log_summary summary = {{db->versions.tick, db->durability.summary.time.resume_tick},
                                     true,
                                     .date = {db->versions.tick + 1, orr_wall_clock()}};
    orr_position position = db->position;
    position.sequence = db->versions.sequence;
    const orr_status status =
        take_world(made, &db->versions.state->world, &summary, db->pool, &position);
    orr_locks_leave_sole(&db->locks, &request);
    return status == ORR_OK ? orr_position_start(&made->head.last.position) : status;
}

/* The order in which the writer will give out ids, which no record holds. */
typedef struct next_ids {
    orr_position position; /* Zero if they are not known. */
    orr_id_allocator ids;
} next_ids;

static orr_status note_next_ids(orr_db *db, next_ids *next)
{
    if (db->durability.read_only) {
        return ORR_OK;
    }
    /* Not shared: a commit takes and frees ids while readers are in. */
    orr_latch_hold(&db->locks.latch);
    const orr_writer_state writer = orr_writer_get_state(&db->durability.store->writer);
    orr_status status = ORR_OK;
    if (writer.queued_bytes == 0) {
        next->position = writer.end.position;
        status = orr_ids_copy(&db->heap, &db->versions.state->world.allocator, &next->ids);
    }
    orr_latch_unhold(&db->locks.latch);
    return status;
}

static orr_status take_newest(copy *made, orr_replica *replica, next_ids *next)
{
    ORR_TRY(note_next_ids(made->db, next));
    ORR_TRY(orr_replica_load(replica, orr_db_side_reader(made->db)));
    const orr_head *head = &replica->reader->data.head;
    orr_world *world = &replica->state->world;
    orr_position position = *orr_replica_position(replica);
    /* So that a copy made between two ticks goes on exactly as the original does. */
    if (orr_position_equal(&position, &next->position)) {
        ORR_TRY(orr_ids_copy(world->heap, &next->ids, &world->allocator));
    }
    if (head->version == 1) {
        ORR_TRY(orr_position_start(&position));
        replica->summary.date =
            (orr_record_date){orr_summary_tick(&replica->summary) + 1, orr_wall_clock()};
    }
    ORR_TRY(take_world(made, world, &replica->summary, NULL, &position));
    made->head.retention = head->retention;
    return ORR_OK;
}

static orr_status copy_newest(copy *made, const orr_moment *moment)
{
    (void)moment;
    orr_replica replica = {.config.heap = &made->db->heap};
    next_ids next = {0};
    orr_ids_init(&next.ids);
    const orr_status status = take_newest(made, &replica, &next);
    orr_ids_free(&next.ids);
    orr_replica_free(&replica);
    return status;
}

/* Restoring */

/* What a restore takes from the end of the log, however far back it goes. */
typedef struct log_end {
    orr_id_bounds bounds;
    orr_keep retention;
} log_end;

static orr_status note_checkpoint(void *context, const orr_head *head, orr_block_source *blocks)
{
    orr_image_reader image = {.source = blocks};
    ORR_TRY(blocks->list.count > 0 ? orr_image_load_head(&image) : ORR_OK);
    *(log_end *)context = (log_end){image.head.bounds, head->retention};
    return ORR_OK;
}

static orr_status note_record(void *context, const orr_stored_record *record)
{
    log_end *end = context;
    orr_id_bounds bounds;
    orr_take_into(&(orr_byte_reader){record->body, record->body_size, false}, &bounds,
                  sizeof bounds);
    end->bounds.slots = ORR_MAX(end->bounds.slots, bounds.slots);
    end->bounds.generation = ORR_MAX(end->bounds.generation, bounds.generation);
    return ORR_OK;
}

static orr_status read_log_end(orr_db *db, log_end *end)
{
    orr_reader reader = orr_db_side_reader(db);
    const orr_status status =
        orr_reader_load(&reader, &(orr_log_visitor){note_checkpoint, note_record, end});
    orr_reader_close(&reader);
    return status;
}

static orr_status take_moment(copy *made, const orr_moment *moment, orr_replica *replica)
{
    log_end end;
    ORR_TRY(orr_replica_load_moment(replica, orr_db_side_reader(made->db), moment));
    ORR_TRY(read_log_end(made->db, &end));
    orr_world *world = &replica->state->world;
    orr_position position = *orr_replica_position(replica);
    ORR_TRY(orr_ids_advance(&world->allocator, end.bounds));
    ORR_TRY(orr_uuid_generate(position.timeline));
    ORR_TRY(orr_position_start(&position));
    ORR_TRY(take_world(made, world, &replica->summary, NULL, &position));
    made->head.retention = end.retention;
    return ORR_OK;
}

static orr_status copy_moment(copy *made, const orr_moment *moment)
{
    orr_replica replica = {.config.heap = &made->db->heap};
    const orr_status status = take_moment(made, moment, &replica);
    orr_replica_free(&replica);
    return status;
}

/* Writing */

static orr_status copy_catalog(void *context, const char *folder)
{
    const copy *made = context;
    return orr_catalog_copy(made->db->schemas.catalog, made->schema, folder);
}

static orr_status write_copy(orr_db *db, const char *path, copy_maker *make,
                             const orr_moment *moment, orr_position *position)
{
    copy made = {db, .image.heap = &db->heap};
    orr_export target;
    ORR_TRY(orr_catalog_check_folder(path));
    ORR_TRY(orr_export_begin(&target, path));
    orr_status status = make(&made, moment);
    if (status == ORR_OK) {
        status = orr_export_write(&target, &made.image, &made.head,
                                  &(orr_catalog_maker){copy_catalog, &made});
    }
    if (status == ORR_OK && position != NULL) {
        *position = made.head.last.position;
    }
    orr_schema_release(made.schema);
    orr_checkpoint_free(&made.image);
    return orr_export_end(&target, status);
}

orr_status orr_backup(orr_db *db, const char *path)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(path);
    /* After a disk has failed, memory has the only whole copy. */
    const bool is_on_disk = db->durability.store != NULL &&
                            orr_durability_wait(&db->durability, ORR_EVERYTHING) == ORR_OK;
    return write_copy(db, path, is_on_disk ? copy_newest : copy_memory, NULL, NULL);
}

orr_status orr_seed_follower(orr_db *db, const char *path, orr_position *position)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(path);
    ORR_REQUIRE(position);
    ORR_TRY(orr_db_check_has_log(db, __func__));
    /* No record leads on from a copy that is made from memory. */
    ORR_TRY(orr_durability_wait(&db->durability, ORR_EVERYTHING));
    return write_copy(db, path, copy_newest, NULL, position);
}

orr_status orr_restore(orr_db *db, const orr_moment *moment, const char *path)
{
    orr_moment ours;
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(moment);
    ORR_REQUIRE(path);
    ORR_TRY(orr_moment_read(moment, &ours));
    ORR_TRY(orr_db_check_has_log(db, __func__));
    /* What a failed disk did store can still be restored. */
    orr_durability_wait(&db->durability, ORR_EVERYTHING);
    return write_copy(db, path, copy_moment, &ours, NULL);
}
