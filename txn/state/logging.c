#include "txn/state/logging.h"

#include "base/cpu.h"
#include "schema/codec.h"

#include <inttypes.h>

static orr_stored_record start_record(uint32_t kind, uint64_t tick, const void *body,
                                      size_t body_size)
{
    return (orr_stored_record){kind, tick, orr_wall_clock(), .body = body, .body_size = body_size};
}

/* A change that was under way when the database was sealed gets this far. */
static orr_status check_not_sealed(const orr_durability *durability)
{
    return ORR_UNLIKELY(durability->is_sealed) ? orr_durability_check_writable(durability) : ORR_OK;
}

static orr_status append(orr_durability *durability, const orr_stored_record *record)
{
    ORR_TRY(check_not_sealed(durability));
    ORR_TRY(orr_writer_append(&durability->store->writer, record));
    orr_durability_count(durability, record, 0);
    return ORR_OK;
}

orr_status orr_log_commit(orr_durability *durability, uint64_t tick, orr_bytes *body,
                          const orr_bytes *note)
{
    if (durability->store == NULL) {
        durability->summary.time.resume_tick = tick + 1; /* For a backup. */
        return ORR_OK;
    }
    orr_stored_record record = start_record(ORR_RECORD_COMMIT, tick, body->items, body->count);
    record.note = (const char *)note->items;
    record.note_size = note->count;
    ORR_TRY(check_not_sealed(durability));
    ORR_TRY(orr_writer_move(&durability->store->writer, &record, body));
    orr_durability_count(durability, &record, 0);
    return ORR_OK;
}

static uint8_t *put_bounds(uint8_t *body, orr_world *world)
{
    const orr_id_bounds bounds = orr_ids_bounds(&world->allocator);
    return mempcpy(body, &bounds, sizeof bounds);
}

orr_status orr_log_in_place(orr_durability *durability, orr_world *world, uint32_t kind,
                            uint64_t tick, uint64_t *bytes)
{
    if (durability->store == NULL) {
        return ORR_OK;
    }
    orr_fenced_changes *changes = &durability->changes;
    orr_log_buffer *draft;
    uint8_t *body;
    ORR_TRY(check_not_sealed(durability));
    ORR_TRY(orr_fenced_find(changes, world, durability->pool));
    const orr_stored_record record =
        start_record(kind, tick, NULL, sizeof(orr_id_bounds) + changes->size);
    /* The last step that can fail, since taking the changes cannot be undone. */
    ORR_TRY(orr_writer_draft(&durability->store->writer, &record, &draft, &body));
    orr_fenced_take(changes, durability->pool, put_bounds(body, world));
    if (bytes != NULL) {
        *bytes = draft->size;
    }
    orr_writer_submit(&durability->store->writer, draft, kind);
    orr_durability_count(durability, &record, changes->run_bytes);
    return ORR_OK;
}

orr_status orr_log_opening(orr_durability *durability, orr_world *world, uint64_t tick)
{
    if (durability->store == NULL) {
        return ORR_OK;
    }
    /* The salt makes this history differ from any other that went on from the same record. */
    uint8_t body[sizeof(orr_id_bounds) + ORR_UUID_SIZE];
    ORR_TRY(orr_uuid_generate(put_bounds(body, world)));
    const orr_stored_record record = start_record(ORR_RECORD_OPEN, tick, body, sizeof body);
    ORR_TRY(append(durability, &record));
    orr_fenced_start(world);
    return ORR_OK;
}

orr_status orr_log_schema(orr_durability *durability, orr_world *world, const orr_schema *next,
                          uint64_t tick)
{
    if (durability->store == NULL) {
        return ORR_OK;
    }
    orr_bytes body = {0};
    orr_status status = ORR_VEC_EXTEND(durability->heap, &body, sizeof(orr_id_bounds));
    status = status == ORR_OK ? orr_schema_encode(durability->heap, next, &body) : status;
    if (status == ORR_OK) {
        put_bounds(body.items, world);
        const orr_stored_record record =
            start_record(ORR_RECORD_SCHEMA, tick, body.items, body.count);
        status = append(durability, &record);
    }
    ORR_VEC_FREE(&body);
    return status;
}

/* Once the record is durable there is no way back, so what is sure to stop the checkpoint is
 * refused first. LMDB holds the old world until it has the new. */
static orr_status check_room(const orr_checkpointer *checkpointer, const orr_checkpoint *image)
{
    const uint64_t limit = checkpointer->archive.file_limit;
    const uint64_t needed = checkpointer->world_bytes + image->bytes;
    if (limit > 0 && needed > limit) {
        return ORR_FAIL(ORR_FULL,
                        "the migration needs a data file of %" PRIu64
                        " bytes, and map_bytes is %" PRIu64,
                        needed, limit);
    }
    return ORR_OK;
}

static orr_status queue_image(orr_durability *durability, orr_world *world, uint64_t tick,
                              orr_checkpoint *image)
{
    orr_stored_record record = start_record(ORR_RECORD_MIGRATION, tick, NULL, 0);
    orr_log_summary after = durability->summary;
    orr_summary_add(&after, &record, 0);
    ORR_TRY(orr_image_save(world, after.time, false, durability->pool, image));
    ORR_TRY(check_room(&durability->store->checkpointer, image));
    orr_checkpoint_sort(image);

    orr_log_buffer *draft;
    uint8_t *out;
    record.body_size = sizeof(orr_id_bounds) +
                       image->puts.count * (sizeof(uint64_t) + sizeof(uint32_t)) + image->bytes;
    ORR_TRY(orr_writer_draft(&durability->store->writer, &record, &draft, &out));
    out = put_bounds(out, world);
    for (size_t at = 0; at < image->puts.count; at++) {
        const orr_put_block *block = &image->puts.items[at];
        out = mempcpy(out, &block->key, sizeof block->key);
        out = mempcpy(out, &(uint32_t){(uint32_t)block->size}, sizeof(uint32_t));
        out = mempcpy(out, block->bytes, block->size);
    }
    orr_writer_submit(&durability->store->writer, draft, record.kind);
    orr_durability_count(durability, &record, 0);
    return ORR_OK;
}

orr_status orr_log_migration(orr_durability *durability, orr_world *world, uint64_t tick)
{
    if (durability->store == NULL) {
        return ORR_OK;
    }
    orr_checkpoint *image;
    ORR_TRY(check_not_sealed(durability));
    ORR_TRY(orr_durability_begin_checkpoint(durability, &image));
    const orr_status status = queue_image(durability, world, tick, image);
    if (status == ORR_OK) {
        orr_durability_submit_checkpoint(durability, false);
    } else {
        orr_checkpointer_abandon(&durability->store->checkpointer);
    }
    return status;
}
