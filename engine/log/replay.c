#include "engine/log/replay.h"

#include "engine/log/link_check.h"
#include "schema/codec.h"
#include "storage/fenced.h"
#include "txn/state/commit_body.h"

#include <inttypes.h>

orr_status orr_state_load(const orr_state_config *config, const orr_block_source *blocks,
                          const orr_schema *known, orr_image_head *head, orr_state **state)
{
    const bool is_new = blocks->list.count == 0;
    orr_image_reader image = {blocks, .head.closed = 1};
    const orr_schema *schema;
    *state = NULL;
    ORR_TRY(is_new ? ORR_OK : orr_image_load_head(&image));
    ORR_TRY(is_new ? orr_schema_initial(config->heap, &schema)
                   : orr_image_load_schema(config->heap, &image, known, &schema));
    orr_status status = orr_state_create(config, schema, state);
    orr_schema_release(schema);
    if (status == ORR_OK && !is_new) {
        status = orr_image_load_world(&image, &(*state)->world);
    }
    if (status != ORR_OK) {
        orr_state_destroy(*state);
        *state = NULL;
    }
    *head = image.head;
    return status;
}

static orr_status prepare_commit(orr_replay *replay, orr_state *state)
{
    replay->set.heap = state->world.heap;
    ORR_TRY(orr_commit_decode(&state->world, replay->entries, &replay->set));
    /* A state that is still loading has its links checked when they are made. */
    ORR_TRY(state->is_derived ? orr_check_links(&state->world, &replay->set) : ORR_OK);
    return orr_apply_reserve(&replay->applier, state, &replay->set);
}

static orr_status check_generation(const orr_schema *next, const orr_schema *schema)
{
    if (next->generation != schema->generation + 1) {
        return ORR_FAIL(ORR_CORRUPT, "generation %" PRIu64 " of the schema cannot follow %" PRIu64,
                        next->generation, schema->generation);
    }
    return ORR_OK;
}

static orr_status prepare_schema(orr_replay *replay, orr_state *state)
{
    const orr_schema *schema = orr_world_schema(&state->world);
    ORR_TRY(orr_schema_decode(state->world.heap, replay->entries.at, replay->entries.left, schema,
                              &replay->schema));
    ORR_TRY(check_generation(replay->schema, schema));
    if (!orr_schema_extends(replay->schema, schema)) {
        return ORR_FAIL(ORR_CORRUPT, "a schema changes records without a migration");
    }
    return orr_state_add_components(state, replay->schema);
}

static orr_status read_block(void *context, const orr_block *block, const uint8_t **bytes)
{
    const orr_replay *replay = context;
    *bytes = replay->entries.at + block->offset;
    return ORR_OK;
}

static orr_status list_blocks(orr_heap *heap, orr_byte_reader in, orr_block_list *list)
{
    const uint8_t *start = in.at;
    do {
        orr_block block = {.key = orr_take_u64(&in)};
        block.size = orr_take_u32(&in);
        block.offset = (uint64_t)(in.at - start);
        if (orr_take(&in, block.size) == NULL) {
            return ORR_FAIL(ORR_CORRUPT, "a migration's world is cut short");
        }
        ORR_TRY(ORR_VEC_APPEND(heap, list, block));
    } while (in.left > 0);
    return ORR_OK;
}

static orr_status prepare_migration(orr_replay *replay, const orr_state *state)
{
    const orr_schema *schema = orr_world_schema(&state->world);
    orr_block_source blocks = {.read = read_block, .context = replay};
    orr_image_head head;
    orr_status status = list_blocks(state->world.heap, replay->entries, &blocks.list);
    status = status == ORR_OK
                 ? orr_state_load(&state->config, &blocks, schema, &head, &replay->next)
                 : status;
    ORR_VEC_FREE(&blocks.list);
    ORR_TRY(status);
    orr_world *world = &replay->next->world;
    /* These blocks came from the log, and the data file has others. */
    orr_image_forget(world);
    replay->schema = orr_schema_retain(orr_world_schema(world));
    ORR_TRY(orr_ids_advance(&world->allocator, state->world.allocator.bounds));
    return check_generation(replay->schema, schema);
}

static orr_status prepare(orr_replay *replay, orr_state *state)
{
    orr_world *world = &state->world;
    orr_id_bounds bounds;
    orr_take_into(&replay->entries, &bounds, sizeof bounds);
    if (replay->entries.overrun) {
        return ORR_FAIL(ORR_CORRUPT, "it is cut short");
    }
    /* Raising these early does no harm, whatever becomes of the record. */
    ORR_TRY(bounds.slots > 0 ? orr_ids_advance(&world->allocator, bounds) : ORR_OK);
    switch (replay->record->kind) {
    case ORR_RECORD_COMMIT:
        ORR_TRY(prepare_commit(replay, state));
        if (bounds.slots == 0 && replay->set.spawned.count > 0) {
            return ORR_FAIL(ORR_CORRUPT, "a commit spawns, and has no bounds on ids");
        }
        return ORR_OK;
    case ORR_RECORD_FENCE:
    case ORR_RECORD_CLOSE:
        ORR_TRY(orr_fenced_prepare(&replay->fenced, world, replay->entries));
        replay->run_bytes = replay->fenced.run_bytes;
        return ORR_OK;
    case ORR_RECORD_OPEN:
        return ORR_OK;
    case ORR_RECORD_SCHEMA:
        return prepare_schema(replay, state);
    case ORR_RECORD_MIGRATION:
        return prepare_migration(replay, state);
    default:
        return ORR_FAIL(ORR_CORRUPT, "it is of the unknown kind %u", replay->record->kind);
    }
}

orr_status orr_replay_prepare(orr_replay *replay, orr_state *state, const orr_stored_record *record)
{
    replay->record = record;
    replay->entries = (orr_byte_reader){record->body, record->body_size, false};
    replay->run_bytes = 0;
    const orr_status status = prepare(replay, state);
    if (status != ORR_OK) {
        orr_replay_cancel(replay, state);
        return ORR_FAIL(status, "record %" PRIu64 " (at commit %" PRIu64 "): %s",
                        record->position.record, record->position.sequence, orr_error_message());
    }
    return ORR_OK;
}

typedef struct row_writer {
    orr_world *world;
    uint64_t stamp;
} row_writer;

static void write_rows(void *context, orr_component_data *component, orr_row_range rows,
                       const uint8_t *values)
{
    const row_writer *writer = context;
    orr_column *column = &component->values;
    if (component->record->item != NULL) {
        orr_world_put_list(writer->world, component, column, rows.first, orr_list_at(values),
                           false);
    } else {
        orr_copy_value(orr_column_at(column, rows.first), values,
                       (size_t)rows.count * column->size);
    }
    orr_column_stamp(column, rows.first, writer->stamp);
}

orr_state *orr_replay_publish(orr_replay *replay, orr_state *state)
{
    const uint32_t kind = replay->record->kind;
    orr_state *next = replay->next;
    ORR_ASSERT(state->world.fenced_at == 0);
    if (kind == ORR_RECORD_COMMIT) {
        orr_apply_publish(&replay->applier, state, &replay->set);
        orr_write_set_clear(&replay->set);
    } else if (orr_record_stores_in_place(replay->record)) {
        orr_fenced_visit(&replay->fenced, &state->world, write_rows,
                         &(row_writer){&state->world, orr_world_stamp(&state->world)});
        orr_fenced_reading_free(&replay->fenced);
    } else if (kind == ORR_RECORD_SCHEMA) {
        orr_state_extend(state, replay->schema);
    }
    orr_schema_release(replay->schema);
    replay->schema = NULL;
    replay->next = NULL;
    return next;
}

void orr_replay_cancel(orr_replay *replay, orr_state *state)
{
    orr_write_set_clear(&replay->set);
    orr_fenced_reading_free(&replay->fenced);
    orr_state_prune_components(state);
    orr_state_destroy(replay->next);
    orr_schema_release(replay->schema);
    replay->next = NULL;
    replay->schema = NULL;
}

void orr_replay_free(orr_replay *replay)
{
    orr_applier_free(&replay->applier);
    orr_write_set_free(&replay->set);
}
