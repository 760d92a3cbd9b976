/* The public calls that dump, load and compare whole worlds. */
#include "base/sized.h"
#include "engine/database.h"
#include "engine/dump/compare.h"
#include "engine/dump/file.h"
#include "engine/dump/read.h"
#include "engine/dump/write.h"

static orr_status start_progress(const orr_dump_options *options, const char *job,
                                 orr_meter *progress)
{
    *progress = (orr_meter){.job = job};
    ORR_TRY(ORR_SIZED_READ(orr_dump_options, &progress->options, options));
    return orr_check_reserved(progress->options.reserved, "orr_dump_options");
}

/* A private copy */

static orr_status take_image(orr_db *db, orr_checkpoint *image)
{
    orr_gate_request request;
    ORR_TRY(orr_locks_enter_sole(&db->locks, &request));
    const orr_tick_time time = {db->versions.tick, db->versions.tick};
    const orr_status status =
        orr_image_export(&db->versions.state->world, time, true, db->pool, image);
    orr_locks_leave_sole(&db->locks, &request);
    return status;
}

static orr_status read_block(void *context, const orr_block *block, const uint8_t **bytes)
{
    const orr_checkpoint *image = context;
    *bytes = image->puts.items[block->offset].bytes;
    return ORR_OK;
}

static orr_status list_blocks(orr_checkpoint *image, orr_block_list *list)
{
    orr_checkpoint_sort(image);
    ORR_TRY(ORR_VEC_RESERVE(image->heap, list, image->puts.count));
    for (size_t at = 0; at < image->puts.count; at++) {
        const orr_put_block *put = &image->puts.items[at];
        ORR_VEC_PUSH(list, (orr_block){.key = put->key, .size = put->size, .offset = at});
    }
    return ORR_OK;
}

/* The rows as they are now. Going by way of an image holds the database only for a copy of bytes.
 * The caller destroys `*state`, which stays NULL after a failure. */
static orr_status copy_rows(orr_db *db, orr_state **state, uint64_t *tick)
{
    orr_checkpoint image = {.heap = &db->heap};
    orr_block_source blocks = {.read = read_block, .context = &image};
    orr_image_head head = {0};
    orr_status status = take_image(db, &image);
    status = status == ORR_OK ? list_blocks(&image, &blocks.list) : status;
    if (status == ORR_OK) {
        status =
            orr_state_load(&(orr_state_config){.heap = &db->heap}, &blocks, NULL, &head, state);
    }
    ORR_VEC_FREE(&blocks.list);
    orr_checkpoint_free(&image);
    *tick = head.time.tick;
    return status;
}

/* Dumping */

static orr_status write_copy(orr_db *db, orr_sql *sql, orr_meter *progress, orr_state **copy)
{
    uint64_t tick;
    ORR_TRY(copy_rows(db, copy, &tick));
    orr_world *world = &(*copy)->world;
    /* A handle that follows a log does not know which slots are free. */
    ORR_TRY(orr_ids_reclaim(&db->heap, &world->allocator, &world->slots));
    orr_callback_scope scope = {.heap = &db->heap, .name = "the callback of orr_dump()"};
    orr_callback_enter(&scope);
    orr_dump_write(sql, world, tick, progress);
    orr_callback_leave(&scope);
    return ORR_OK;
}

orr_status orr_dump(orr_db *db, const char *path, const orr_dump_options *options)
{
    orr_meter progress;
    orr_dump_file file;
    orr_state *copy = NULL;
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(path);
    ORR_TRY(start_progress(options, "dump", &progress));
    orr_dump_file_create(&file, path);
    if (file.sql.status == ORR_OK) {
        orr_sql_keep(&file.sql, write_copy(db, &file.sql, &progress, &copy));
    }
    orr_state_destroy(copy);
    return orr_dump_file_close(&file);
}

/* Loading */

/* With exclusive access. */
static orr_status check_is_new(orr_db *db)
{
    orr_world *world = &db->versions.state->world;
    const orr_schema *schema = orr_world_schema(world);
    bool has_schema = schema->send_rules != NULL;
    for (orr_component id = ORR_FIRST_OWN_COMPONENT; id < schema->component_limit; id++) {
        has_schema |= schema->components[id] != NULL;
    }
    for (orr_archetype id = 1; id < schema->archetype_limit; id++) {
        has_schema |= schema->archetypes[id] != NULL;
    }
    /* An id that it has given out could be one of the dump's. */
    if (has_schema || orr_ids_bounds(&world->allocator).slots > 1) {
        return ORR_FAIL(ORR_EXISTS,
                        "a dump loads only into a new, empty database, and this one has %s",
                        world->entity_count > 0 ? "entities"
                        : has_schema            ? "a schema"
                                                : "had entities");
    }
    return ORR_OK;
}

static orr_status derive(orr_state *state, orr_sql *sql, orr_meter *progress)
{
    if (state->config.may_be_fenced) {
        orr_fenced_start(&state->world);
    }
    ORR_TRY(orr_state_derive(state));
    orr_dump_check_keys(sql, &state->world);
    ORR_TRY(sql->status);
    return orr_meter_end(progress);
}

/* With the schemas' mutex and exclusive access. One record of the log brings in the whole world, so
 * a failure or a crash before that is durable leaves the empty one. */
static orr_status load(orr_db *db, const char *path, orr_meter *progress)
{
    orr_dump_file file;
    uint64_t tick;
    ORR_TRY(orr_db_check_replaceable(db, "load a dump"));
    ORR_TRY(check_is_new(db));
    orr_dump_file_open(&file, path);
    orr_state *state = orr_dump_read(&file.sql, db->versions.state, progress, &tick);
    if (file.sql.status == ORR_OK) {
        orr_sql_keep(&file.sql, derive(state, &file.sql, progress));
    }
    tick = ORR_MAX(tick, db->versions.tick);
    orr_status status = orr_dump_file_close(&file);
    status = status == ORR_OK ? orr_db_store_migration(db, state, tick) : status;
    if (status != ORR_OK) {
        orr_state_destroy(state);
        return status;
    }
    orr_db_install(db, state);
    orr_versions_move_to(&db->versions, db->versions.sequence, tick);
    return ORR_OK;
}

orr_status orr_load(orr_db *db, const char *path, const orr_dump_options *options)
{
    orr_meter progress;
    orr_gate_request request;
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(path);
    ORR_TRY(start_progress(options, "load", &progress));
    ORR_TRY(orr_durability_check_writable(&db->durability));
    ORR_TRY(orr_gate_refuse_iterating(&db->locks.gate));
    ORR_TRY(orr_schemas_lock(&db->schemas, &db->locks.gate));
    orr_status status = orr_locks_enter(&db->locks, &request);
    if (status == ORR_OK) {
        orr_callback_scope scope = {.heap = &db->heap, .name = "the callback of orr_load()"};
        orr_callback_enter(&scope);
        status = load(db, path, &progress);
        orr_callback_leave(&scope);
        orr_locks_leave(&db->locks, &request);
    }
    orr_schemas_unlock(&db->schemas);
    return status;
}

/* Comparing */

orr_status orr_visit_differences(orr_db *before, orr_db *after, orr_log_change_fn *callback,
                                 void *context, const orr_dump_options *options)
{
    orr_meter progress;
    orr_state *old = NULL, *now = NULL;
    uint64_t tick;
    ORR_REQUIRE_DB(before);
    ORR_REQUIRE_DB(after);
    ORR_REQUIRE(callback);
    ORR_TRY(start_progress(options, "comparison", &progress));
    orr_status status = copy_rows(before, &old, &tick);
    status = status == ORR_OK ? copy_rows(after, &now, &tick) : status;
    if (status == ORR_OK) {
        /* The copies are in the two databases' memory, so neither may be closed meanwhile. */
        orr_callback_scope first = {.heap = &before->heap,
                                    .name = "a callback of orr_visit_differences()"};
        orr_callback_scope second = {.heap = &after->heap, .name = first.name};
        orr_callback_enter(&first);
        orr_callback_enter(&second);
        status = orr_worlds_compare(&old->world, &now->world, callback, context, &progress);
        orr_callback_leave(&second);
        orr_callback_leave(&first);
    }
    orr_state_destroy(old);
    orr_state_destroy(now);
    return status;
}
