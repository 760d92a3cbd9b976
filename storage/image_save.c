#include "storage/image.h"

#include "schema/codec.h"

_Static_assert(sizeof(orr_image_head) == 64, "the head is stored as it lies in memory");

/* Below this many blocks, waking the workers costs more than the copying. */
enum { PARALLEL_BLOCKS = 64, BLOCKS_PER_TASK = 16 };

typedef struct block_copy {
    const orr_table *table;
    const orr_column *column;
    size_t offset;
    size_t size;
    void *buffer;
} block_copy;

typedef struct saved_group {
    orr_list_group *group;
    size_t blocks;
} saved_group;

typedef struct saver {
    orr_world *world;
    orr_checkpoint *checkpoint;
    orr_image_head head;
    orr_stored stored; /* What the blocks are changes to. */
    bool is_export;
    orr_bytes scratch;
    ORR_VEC(block_copy) copies;
    ORR_VEC(saved_group) groups;
} saver;

static orr_status put_block(saver *save, uint64_t stream, size_t block, size_t stream_size,
                            size_t *size, void **buffer)
{
    *size = ORR_MIN(stream_size - block * ORR_BLOCK_MAX, (size_t)ORR_BLOCK_MAX);
    return orr_checkpoint_put(save->checkpoint, stream + block, *size, buffer);
}

static orr_status cut_stream(saver *save, uint64_t stream, size_t size, size_t stored_size)
{
    if (orr_blocks_for(size) >= orr_blocks_for(stored_size)) {
        return ORR_OK;
    }
    return orr_checkpoint_delete(save->checkpoint, stream + orr_blocks_for(size),
                                 stream + ((uint64_t)1 << ORR_LIST_BLOCK_BITS) - 1);
}

static orr_status save_stream(saver *save, uint64_t stream, const void *bytes, size_t size,
                              size_t stored_size)
{
    for (size_t block = 0; block < orr_blocks_for(size); block++) {
        size_t block_size;
        void *buffer;
        ORR_TRY(put_block(save, stream, block, size, &block_size, &buffer));
        memcpy(buffer, (const uint8_t *)bytes + block * ORR_BLOCK_MAX, block_size);
    }
    return cut_stream(save, stream, size, stored_size);
}

/* Saves a stream of table 0. */
static orr_status save_bytes(saver *save, uint32_t number, const void *bytes, size_t size,
                             size_t stored_size)
{
    return save_stream(save, orr_block_key(0, number, 0), bytes, size, stored_size);
}

static orr_status save_list_group(saver *save, orr_component_data *component,
                                  const orr_column *column, size_t number)
{
    const orr_world *world = save->world;
    orr_list_group *group = &component->list_groups.items[number];
    orr_encoder out = {world->heap, &save->scratch, ORR_OK};
    save->scratch.count = 0;
    for (uint32_t low = 0; low < 1u << ORR_LIST_GROUP_SHIFT; low++) {
        const uint32_t slot = (uint32_t)number << ORR_LIST_GROUP_SHIFT | low;
        const orr_list *list =
            slot != 0 ? orr_column_find(column, orr_slots_location(&world->slots, slot)) : NULL;
        if (list != NULL && list->count > 0) {
            orr_put(&out, &(uint8_t){(uint8_t)low}, 1);
            orr_put_varint(&out, list->count);
            orr_put(&out, list->items, orr_list_bytes(*list));
        }
    }
    ORR_TRY(out.status);
    const size_t stored_blocks = save->stored.schema_generation != 0 ? group->blocks : 0;
    ORR_TRY(save_stream(save, orr_list_stream(component->record->id, number), save->scratch.items,
                        save->scratch.count, stored_blocks * ORR_BLOCK_MAX));
    return save->is_export
               ? ORR_OK
               : ORR_VEC_APPEND(world->heap, &save->groups,
                                (saved_group){group, orr_blocks_for(save->scratch.count)});
}

static orr_status save_lists(saver *save, orr_component_data *component, const orr_column *column)
{
    for (size_t at = 0; at < component->list_groups.count; at++) {
        if (save->stored.schema_generation == 0 || component->list_groups.items[at].has_changed) {
            ORR_TRY(save_list_group(save, component, column, at));
        }
    }
    return ORR_OK;
}

static orr_status save_column(saver *save, const orr_table *table, const orr_column *column,
                              uint32_t number)
{
    const uint64_t stream = orr_block_key(table->id, number, 0);
    const size_t size = table->count * column->size;
    const size_t chunk_size = (size_t)column->size << table->chunk_shift;
    const size_t chunks = orr_table_chunk_count(table);
    size_t block = 0;
    for (size_t chunk = 0; chunk < chunks; chunk++) {
        const size_t end = ORR_MIN((chunk + 1) * chunk_size, size);
        size_t start = chunk * chunk_size;
        if (!orr_chunk_changed(table, column, table->chunks.items[chunk], save->stored.stamp)) {
            if (end < size || table->count == table->stored_rows) {
                continue;
            }
            start = size - 1; /* Rows left from the end, so the last block is shorter. */
        }
        for (block = ORR_MAX(block, start / ORR_BLOCK_MAX); block < orr_blocks_for(end); block++) {
            block_copy copy = {table, column, block * ORR_BLOCK_MAX, 0, NULL};
            ORR_TRY(put_block(save, stream, block, size, &copy.size, &copy.buffer));
            ORR_TRY(ORR_VEC_APPEND(save->world->heap, &save->copies, copy));
        }
    }
    return cut_stream(save, stream, size, table->stored_rows * column->size);
}

static orr_status save_component(saver *save, orr_component_data *component)
{
    if (component == NULL || orr_stored_size(component->record) == 0) {
        return ORR_OK;
    }
    const orr_column *fenced = save->is_export ? NULL : orr_world_fenced(save->world, component);
    const orr_column *column = fenced != NULL ? fenced : &component->values;
    if (component->record->item != NULL) {
        return save_lists(save, component, column);
    }
    /* An iteration may be writing the current values of a fenced column, and their stamps. */
    if (ORR_MAX(fenced != NULL ? save->world->ids.newest : 0, column->newest) <=
        save->stored.stamp) {
        return ORR_OK;
    }
    for (size_t at = 0; at < component->tables.count; at++) {
        ORR_TRY(save_column(save, component->tables.items[at], column, component->record->id));
    }
    return ORR_OK;
}

static orr_status save_tables(saver *save)
{
    const orr_world *world = save->world;
    save->head.table_list_bytes = save->stored.table_list_bytes;
    if (world->ids.newest <= save->stored.stamp) {
        return ORR_OK;
    }
    save->scratch.count = 0;
    orr_encoder out = {world->heap, &save->scratch, ORR_OK};
    for (size_t at = 0; at < world->tables.count; at++) {
        const orr_table *table = world->tables.items[at];
        if (table->stamp > save->stored.stamp) {
            ORR_TRY(save_column(save, table, &world->ids, 0));
        }
        if (table->count > 0) {
            orr_put_u32(&out, table->id);
            orr_put_u32(&out, (uint32_t)table->count);
            orr_put_signature_of(&out, table);
        }
    }
    ORR_TRY(out.status);
    save->head.table_list_bytes = save->scratch.count;
    return save_bytes(save, ORR_STREAM_TABLES, save->scratch.items, save->scratch.count,
                      save->stored.table_list_bytes);
}

static orr_status save_schema(saver *save)
{
    const orr_world *world = save->world;
    const orr_schema *schema = orr_world_schema(world);
    save->head.schema_bytes = save->stored.schema_bytes;
    if (schema->generation == save->stored.schema_generation) {
        return ORR_OK;
    }
    ORR_TRY(orr_schema_encode(world->heap, schema, &save->scratch));
    save->head.schema_bytes = save->scratch.count;
    return save_bytes(save, ORR_STREAM_SCHEMA, save->scratch.items, save->scratch.count,
                      save->stored.schema_bytes);
}

/* With the allocator's mutex. */
static orr_status save_free_ids(saver *save, const orr_id_allocator *ids)
{
    enum { IDS_PER_BLOCK = ORR_BLOCK_MAX / sizeof(orr_entity) };
    const uint64_t stream = orr_block_key(0, ORR_STREAM_FREE_IDS, 0);
    const size_t count = orr_ids_free_count(ids);
    const size_t size = count * sizeof(orr_entity);
    const size_t untouched = save->is_export ? 0 : ids->untouched;
    if (untouched == count && count == save->stored.free_ids) {
        return ORR_OK;
    }
    for (size_t block = untouched / IDS_PER_BLOCK; block < orr_blocks_for(size); block++) {
        size_t block_size;
        void *buffer;
        ORR_TRY(put_block(save, stream, block, size, &block_size, &buffer));
        orr_ids_read_free(ids, block * IDS_PER_BLOCK, block_size / sizeof(orr_entity), buffer);
    }
    return cut_stream(save, stream, size, save->stored.free_ids * sizeof(orr_entity));
}

/* The last step that can fail, since other threads take ids as soon as the mutex is let go. */
static orr_status save_ids_and_head(saver *save)
{
    orr_id_allocator *ids = &save->world->allocator;
    pthread_mutex_lock(&ids->mutex);
    save->head.bounds = ids->bounds;
    save->head.free_ids = orr_ids_free_count(ids);
    orr_status status = save_free_ids(save, ids);
    if (status == ORR_OK) {
        status = save_bytes(save, ORR_STREAM_HEAD, &save->head, sizeof save->head, 0);
    }
    if (status == ORR_OK && !save->is_export) {
        ids->untouched = save->head.free_ids;
    }
    pthread_mutex_unlock(&ids->mutex);
    return status;
}

static orr_status plan_blocks(saver *save)
{
    const orr_world *world = save->world;
    if (save->stored.schema_generation == 0) {
        ORR_TRY(orr_checkpoint_delete(save->checkpoint, 0, UINT64_MAX));
    }
    ORR_TRY(save_schema(save));
    ORR_TRY(save_tables(save));
    for (orr_component id = 1; id < orr_world_schema(world)->component_limit; id++) {
        ORR_TRY(save_component(save, world->components[id]));
    }
    return save_ids_and_head(save);
}

static void copy_blocks(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    const saver *save = context;
    const size_t end = ORR_MIN((task + 1) * BLOCKS_PER_TASK, save->copies.count);
    for (size_t at = task * BLOCKS_PER_TASK; at < end; at++) {
        const block_copy *copy = &save->copies.items[at];
        orr_table_read(copy->table, copy->column, copy->offset, copy->buffer, copy->size);
    }
}

void orr_image_note_stored(orr_world *world, const orr_image_head *head)
{
    if (world->ids.newest > world->stored.stamp) {
        for (size_t at = 0; at < world->tables.count; at++) {
            world->tables.items[at]->stored_rows = world->tables.items[at]->count;
        }
    }
    world->stored = (orr_stored){.stamp = orr_world_stamp(world),
                                 .schema_generation = orr_world_schema(world)->generation,
                                 .schema_bytes = head->schema_bytes,
                                 .free_ids = head->free_ids,
                                 .table_list_bytes = head->table_list_bytes};
}

static orr_status save_blocks(saver *save, orr_tick_time time, bool closed, orr_pool *pool)
{
    save->head =
        (orr_image_head){.time = time, .closed = closed, .entities = save->world->entity_count};
    const orr_status status = plan_blocks(save);
    if (status == ORR_OK) {
        orr_pool_run(save->copies.count >= PARALLEL_BLOCKS ? pool : NULL,
                     (save->copies.count + BLOCKS_PER_TASK - 1) / BLOCKS_PER_TASK, copy_blocks,
                     save);
    }
    for (size_t at = 0; status == ORR_OK && at < save->groups.count; at++) {
        *save->groups.items[at].group =
            (orr_list_group){.blocks = save->groups.items[at].blocks & INT32_MAX};
    }
    ORR_VEC_FREE(&save->groups);
    ORR_VEC_FREE(&save->scratch);
    ORR_VEC_FREE(&save->copies);
    return status;
}

orr_status orr_image_save(orr_world *world, orr_tick_time time, bool closed, orr_pool *pool,
                          orr_checkpoint *checkpoint)
{
    saver save = {world, checkpoint, .stored = world->stored};
    ORR_TRY(save_blocks(&save, time, closed, pool));
    orr_image_note_stored(world, &save.head);
    return ORR_OK;
}

orr_status orr_image_export(orr_world *world, orr_tick_time time, bool closed, orr_pool *pool,
                            orr_checkpoint *checkpoint)
{
    return save_blocks(&(saver){world, checkpoint, .is_export = true}, time, closed, pool);
}

void orr_image_forget(orr_world *world)
{
    world->stored = (orr_stored){0};
    pthread_mutex_lock(&world->allocator.mutex);
    world->allocator.untouched = 0;
    pthread_mutex_unlock(&world->allocator.mutex);
}
