#include "storage/image.h"

#include "base/sort.h"
#include "schema/codec.h"

#include <inttypes.h>

/* Steps over the blocks of a stream of `size` bytes, which must come next and be whole. It is
 * called before any memory is given to a stored size. */
static orr_status take_stream(orr_image_reader *reader, uint64_t stream, uint64_t size,
                              const orr_block **blocks)
{
    const orr_block_list *list = &reader->source->list;
    const size_t first = reader->next;
    for (uint64_t key = stream; size > 0; key++) {
        const size_t wanted = ORR_MIN(size, (uint64_t)ORR_BLOCK_MAX);
        if (reader->next == list->count || list->items[reader->next].key != key ||
            list->items[reader->next].size != wanted) {
            return ORR_FAIL(ORR_CORRUPT, "the block %016" PRIx64 " is missing or cut short", key);
        }
        reader->next++;
        size -= wanted;
    }
    *blocks = list->items + first;
    return ORR_OK;
}

static orr_status read_block(const orr_image_reader *reader, const orr_block *block,
                             const uint8_t **bytes)
{
    return reader->source->read(reader->source->context, block, bytes);
}

static orr_status join_blocks(const orr_image_reader *reader, const orr_block *blocks, size_t size,
                              void *out)
{
    for (size_t block = 0; block < orr_blocks_for(size); block++) {
        const uint8_t *bytes;
        ORR_TRY(read_block(reader, &blocks[block], &bytes));
        memcpy((uint8_t *)out + block * ORR_BLOCK_MAX, bytes, blocks[block].size);
    }
    return ORR_OK;
}

/* A stream of table 0 in one piece, which the caller frees. */
static orr_status take_bytes(orr_heap *heap, orr_image_reader *reader, uint32_t number,
                             uint64_t size, uint8_t **bytes)
{
    const orr_block *blocks;
    ORR_TRY(take_stream(reader, orr_block_key(0, number, 0), size, &blocks));
    *bytes = orr_alloc(heap, size);
    if (*bytes == NULL) {
        return ORR_NO_MEMORY;
    }
    const orr_status status = join_blocks(reader, blocks, size, *bytes);
    if (status != ORR_OK) {
        orr_free(*bytes);
    }
    return status;
}

orr_status orr_image_load_head(orr_image_reader *reader)
{
    const orr_block *blocks;
    ORR_TRY(
        take_stream(reader, orr_block_key(0, ORR_STREAM_HEAD, 0), sizeof reader->head, &blocks));
    return join_blocks(reader, blocks, sizeof reader->head, &reader->head);
}

orr_status orr_image_load_schema(orr_heap *heap, orr_image_reader *reader, const orr_schema *known,
                                 const orr_schema **schema)
{
    uint8_t *bytes;
    ORR_TRY(take_bytes(heap, reader, ORR_STREAM_SCHEMA, reader->head.schema_bytes, &bytes));
    const orr_status status =
        orr_schema_decode(heap, bytes, reader->head.schema_bytes, known, schema);
    orr_free(bytes);
    return status;
}

static orr_status load_free_ids(orr_image_reader *reader, orr_world *world)
{
    const orr_image_head *head = &reader->head;
    if (head->free_ids >= head->bounds.slots) {
        return ORR_FAIL(ORR_CORRUPT, "more ids are stored as free than were ever given out");
    }
    const orr_block *blocks;
    const size_t size = head->free_ids * sizeof(orr_entity);
    ORR_TRY(take_stream(reader, orr_block_key(0, ORR_STREAM_FREE_IDS, 0), size, &blocks));
    ORR_TRY(orr_ids_advance(&world->allocator, head->bounds));
    ORR_TRY(ORR_VEC_RESERVE(world->heap, &world->allocator.free, head->bounds.slots));
    ORR_TRY(join_blocks(reader, blocks, size, world->allocator.free.items));
    world->allocator.free.count = world->allocator.untouched = head->free_ids;
    return orr_slots_reserve(world->heap, &world->slots, head->bounds.slots, 0);
}

static orr_status load_ids(orr_image_reader *reader, orr_world *world, orr_table *table,
                           uint64_t stamp)
{
    _Static_assert(ORR_BLOCK_MAX % sizeof(orr_entity) == 0, "no id lies across two blocks");
    const size_t size = table->stored_rows * sizeof(orr_entity);
    const orr_block *blocks;
    ORR_TRY(take_stream(reader, orr_block_key(table->id, 0, 0), size, &blocks));
    ORR_TRY(orr_world_reserve(world, table, table->stored_rows));
    for (size_t block = 0; block < orr_blocks_for(size); block++) {
        const size_t count = blocks[block].size / sizeof(orr_entity);
        const uint8_t *ids;
        ORR_TRY(read_block(reader, &blocks[block], &ids));
        ORR_TRY(orr_world_claim_stored(world, ids, count));
        orr_world_append(world, table, ids, count, stamp);
    }
    return ORR_OK;
}

static orr_status load_column(orr_image_reader *reader, const orr_table *table,
                              const orr_component_data *component)
{
    const orr_record *record = component->record;
    if (record->storage == ORR_TRANSIENT || record->item != NULL) {
        orr_table_fill(table, &component->values, 0, table->count, record->defaults);
        return ORR_OK;
    }
    const size_t size = table->count * record->size;
    const orr_block *blocks;
    ORR_TRY(take_stream(reader, orr_block_key(table->id, record->id, 0), size, &blocks));
    for (size_t block = 0; block < orr_blocks_for(size); block++) {
        const uint8_t *bytes;
        ORR_TRY(read_block(reader, &blocks[block], &bytes));
        orr_table_write(table, &component->values, block * ORR_BLOCK_MAX, bytes,
                        blocks[block].size);
    }
    return ORR_OK;
}

static orr_status load_list_group(orr_world *world, const orr_component_data *component,
                                  uint32_t group, orr_byte_reader in)
{
    const orr_record *record = component->record;
    while (in.left > 0) {
        uint8_t low;
        orr_take_into(&in, &low, 1);
        const uint32_t slot = group << ORR_LIST_GROUP_SHIFT | low;
        orr_items items = {.count = orr_take_varint(&in)};
        items.bytes = orr_take(&in, items.count * record->item->size);
        orr_list *cell =
            slot != 0 ? orr_column_find(&component->values, orr_slots_location(&world->slots, slot))
                      : NULL;
        if (in.overrun || items.count > record->list_max || cell == NULL || cell->count > 0) {
            return ORR_FAIL(
                ORR_CORRUPT,
                "the stored %s of slot %u is cut short, too long, repeated or of no entity",
                record->name, slot);
        }
        ORR_TRY(orr_list_make(world->lists, record, items, cell));
    }
    return ORR_OK;
}

/* The stream of lists that comes next. Its size is that of its blocks. */
static orr_status load_lists(orr_image_reader *reader, orr_world *world, orr_bytes *bytes)
{
    const orr_block_list *list = &reader->source->list;
    const uint64_t name = list->items[reader->next].key >> ORR_LIST_BLOCK_BITS;
    const uint32_t group = (uint32_t)(name & ((1u << ORR_LIST_GROUP_BITS) - 1));
    orr_component_data *component =
        world->components[name >> ORR_LIST_GROUP_BITS & ORR_MAX_COMPONENTS];
    size_t size = 0;
    for (size_t at = reader->next;
         at < list->count && list->items[at].key >> ORR_LIST_BLOCK_BITS == name; at++) {
        size += list->items[at].size;
    }
    if (component == NULL || group >= component->list_groups.count || size == 0) {
        return ORR_FAIL(ORR_CORRUPT, "the block %016" PRIx64 " is of no list",
                        list->items[reader->next].key);
    }
    const orr_block *blocks;
    ORR_TRY(take_stream(reader, name << ORR_LIST_BLOCK_BITS, size, &blocks));
    ORR_TRY(ORR_VEC_RESERVE(world->heap, bytes, size));
    ORR_TRY(join_blocks(reader, blocks, size, bytes->items));
    component->list_groups.items[group].blocks = orr_blocks_for(size) & INT32_MAX;
    return load_list_group(world, component, group, (orr_byte_reader){bytes->items, size, false});
}

static orr_status load_all_lists(orr_image_reader *reader, orr_world *world)
{
    const orr_block_list *list = &reader->source->list;
    orr_bytes bytes = {0};
    orr_status status = ORR_OK;
    while (status == ORR_OK && reader->next < list->count &&
           list->items[reader->next].key >= ORR_LIST_STREAMS) {
        status = load_lists(reader, world, &bytes);
    }
    ORR_VEC_FREE(&bytes);
    return status;
}

static orr_status list_tables(orr_world *world, orr_byte_reader in, orr_table_list *tables)
{
    while (in.left > 0) {
        const uint32_t id = orr_take_u32(&in);
        const uint32_t rows = orr_take_u32(&in);
        orr_signature signature;
        orr_table *table;
        ORR_TRY(orr_take_signature(&in, orr_world_schema(world), &signature));
        ORR_TRY(orr_world_stored_table(world, &signature, id, &table));
        ORR_TRY(ORR_VEC_APPEND(world->heap, tables, table));
        table->stored_rows = rows;
    }
    return ORR_OK;
}

typedef orr_table *table_pointer;

static bool has_lower_id(const table_pointer *a, const table_pointer *b)
{
    return (*a)->id < (*b)->id;
}

ORR_DEFINE_SORT(sort_by_id, table_pointer, has_lower_id)

static orr_status load_tables(orr_image_reader *reader, orr_world *world, orr_table_list *tables)
{
    const uint64_t stamp = orr_world_stamp(world);
    sort_by_id(tables->items, tables->count);
    for (size_t at = 0; at < tables->count; at++) {
        orr_table *table = tables->items[at];
        ORR_TRY(load_ids(reader, world, table, stamp));
        for (uint32_t column = 0; column < table->component_count; column++) {
            ORR_TRY(load_column(reader, table, world->components[table->components[column]]));
        }
    }
    ORR_TRY(load_all_lists(reader, world));
    if (reader->next < reader->source->list.count) {
        return ORR_FAIL(ORR_CORRUPT, "the block %016" PRIx64 " belongs to nothing",
                        reader->source->list.items[reader->next].key);
    }
    if (world->entity_count != reader->head.entities) {
        return ORR_FAIL(ORR_CORRUPT, "%zu entities are stored, of %" PRIu64, world->entity_count,
                        reader->head.entities);
    }
    orr_image_note_stored(world, &reader->head);
    return ORR_OK;
}

orr_status orr_image_load_world(orr_image_reader *reader, orr_world *world)
{
    const uint64_t size = reader->head.table_list_bytes;
    uint8_t *list;
    ORR_TRY(load_free_ids(reader, world));
    ORR_TRY(take_bytes(world->heap, reader, ORR_STREAM_TABLES, size, &list));
    orr_table_list tables = {0};
    orr_status status = list_tables(world, (orr_byte_reader){list, size, false}, &tables);
    if (status == ORR_OK) {
        status = load_tables(reader, world, &tables);
    }
    ORR_VEC_FREE(&tables);
    orr_free(list);
    return status;
}
