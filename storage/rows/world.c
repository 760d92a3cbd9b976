#include "storage/rows/world.h"

#include "base/sort.h"

#include <inttypes.h>

void orr_world_init(orr_world *world, orr_heap *heap, const orr_schema *schema)
{
    memset(world, 0, sizeof *world);
    world->heap = heap;
    world->ids.size = sizeof(orr_entity);
    atomic_init(&world->schema, schema);
    orr_ids_init(&world->allocator);
    pthread_mutex_init(&world->archetypes.mutex, NULL);
}

void orr_world_free(orr_world *world)
{
    orr_archetypes *archetypes = &world->archetypes;
    for (size_t id = 0; id < archetypes->by_id.count; id++) {
        orr_table_free(archetypes->by_id.items[id]);
    }
    ORR_VEC_FREE(&archetypes->by_id);
    orr_map_free(&archetypes->by_hash);
    orr_map_free(&archetypes->edges);
    pthread_mutex_destroy(&archetypes->mutex);
    for (size_t id = 0; id < ORR_COUNT_OF(world->components); id++) {
        orr_component_destroy(world->components[id]);
    }
    orr_ids_free(&world->allocator);
    orr_links_free(&world->links);
    orr_list_pool_destroy(world->lists);
    ORR_VEC_FREE(&world->ruled);
    orr_column_free(&world->ids);
    ORR_VEC_FREE(&world->tables);
    ORR_VEC_FREE(&world->directory.chunks);
    ORR_VEC_FREE(&world->directory.free);
    orr_slots_free(&world->slots);
}

static orr_status list_table(orr_world *world, orr_table *table)
{
    ORR_TRY(ORR_VEC_RESERVE(world->heap, &world->tables, 1));
    for (uint32_t at = 0; at < table->component_count; at++) {
        ORR_TRY(ORR_VEC_RESERVE(world->heap, &world->components[table->components[at]]->tables, 1));
    }
    ORR_VEC_PUSH(&world->tables, table);
    for (uint32_t at = 0; at < table->component_count; at++) {
        orr_component_data *component = world->components[table->components[at]];
        ORR_VEC_PUSH(&component->tables, table);
        component->disabled_tables += table->disabled != 0;
    }
    table->listed = true;
    return ORR_OK;
}

orr_status orr_world_reserve(orr_world *world, orr_table *table, size_t extra)
{
    if (!table->listed) {
        ORR_TRY(list_table(world, table));
    }
    for (uint32_t at = 0; at < table->list_count; at++) {
        orr_component_data *component = world->components[table->lists[at]];
        const size_t groups = (world->slots.limit >> ORR_LIST_GROUP_SHIFT) + 1;
        ORR_TRY(orr_stored_size(component->record) > 0
                    ? ORR_VEC_EXTEND(world->heap, &component->list_groups, groups)
                    : ORR_OK);
    }
    return orr_table_reserve(world->heap, &world->directory, table, extra);
}

/* What holds a slot until its entity is appended: a generation that no id has. */
static orr_entity claim_on(orr_entity entity)
{
    return orr_id_make(UINT32_MAX, orr_id_slot(entity));
}

orr_status orr_world_claim_stored(orr_world *world, const void *entities, size_t count)
{
    const orr_id_bounds bounds = world->allocator.bounds;
    ORR_TRY(orr_slots_reserve(world->heap, &world->slots, bounds.slots, count));
    for (size_t at = 0; at < count; at++) {
        orr_entity entity;
        memcpy(&entity, (const uint8_t *)entities + at * sizeof entity, sizeof entity);
        const uint32_t slot = orr_id_slot(entity);
        if (slot == 0 || slot >= bounds.slots || orr_id_generation(entity) > bounds.generation ||
            orr_slots_location(&world->slots, slot) != ORR_NO_LOCATION) {
            return ORR_FAIL(ORR_CORRUPT, "the stored id %" PRIu64 " is repeated or out of range",
                            entity);
        }
        orr_slots_set(&world->slots, claim_on(entity), 0);
    }
    return ORR_OK;
}

void orr_world_unclaim(orr_world *world, const orr_entity *entities, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        if (orr_world_find(world, claim_on(entities[at])) != ORR_NO_LOCATION) {
            orr_slots_set(&world->slots, claim_on(entities[at]), ORR_NO_LOCATION);
        }
    }
}

static void stamp_table(orr_table *table, uint64_t stamp)
{
    if (table->stamp != stamp) {
        table->stamp = stamp;
        for (uint32_t at = 0; at <= table->component_count; at++) {
            table->columns[at]->newest = stamp;
        }
    }
}

static void note_turn(orr_world *world, orr_table *table)
{
    orr_table *last = world->last_turned;
    table->turn = orr_world_turns(world) + 1;
    if (table == last) {
        return;
    }
    if (table->turned_before != NULL) {
        table->turned_before->turned_after = table->turned_after;
    }
    if (table->turned_after != NULL) {
        table->turned_after->turned_before = table->turned_before;
    }
    if (last != NULL) {
        last->turned_after = table;
    }
    table->turned_before = last;
    table->turned_after = NULL;
    world->last_turned = table;
}

/* Follows a change that may have given a table another number of chunks with rows. */
static ORR_NOINLINE void recount(orr_world *world, orr_table *table)
{
    const size_t chunks = orr_table_chunk_count(table);
    if ((chunks > 0) != (table->counted_chunks > 0)) {
        world->occupied_tables =
            chunks > 0 ? world->occupied_tables + 1 : world->occupied_tables - 1;
        note_turn(world, table);
    }
    world->occupied_chunks += chunks - table->counted_chunks;
    table->counted_chunks = chunks;
}

void orr_world_append(orr_world *world, orr_table *table, const void *entities, size_t count,
                      uint64_t stamp)
{
    ORR_ASSERT(table->listed && table->count + count <= table->capacity);
    const size_t start = table->count;
    table->count += count;
    world->entity_count += count;
    world->most_entities = ORR_MAX(world->most_entities, world->entity_count);
    recount(world, table);
    stamp_table(table, stamp);
    for (size_t position = start; position < table->count;) {
        const orr_row_range range = orr_table_range(table, position, table->count);
        orr_entity *ids = orr_world_ids_at(world, range.first);
        memcpy(ids, (const uint8_t *)entities + (position - start) * sizeof *ids,
               range.count * sizeof *ids);
        orr_slots_set_rows(&world->slots, ids, range);
        orr_column_stamp(&world->ids, range.first, stamp);
        position += range.count;
    }
}

ORR_INLINE void settle_row(orr_world *world, orr_table *table, uint32_t location, uint64_t stamp)
{
    orr_slots_set(&world->slots, *orr_world_ids_at(world, location), location);
    world->ids.stamps.items[orr_location_page(location)] = stamp;
    stamp_table(table, stamp);
}

/* Copies what two rows share to the one that is in `table`. */
static ORR_NOINLINE void copy_sparse_row(const orr_table *table, uint32_t to, uint32_t from)
{
    for (uint32_t at = 0; at < table->column_count; at++) {
        const orr_column *column = table->columns[at];
        const void *value = orr_column_find(column, from);
        if (value != NULL) {
            orr_copy_value(orr_column_at(column, to), value, column->size);
        }
    }
}

/* The same where neither row has a sparse page, which leaves a loop with no call in it. */
ORR_INLINE void copy_direct_row(const orr_table *table, uint32_t to, uint32_t from, bool shares_all)
{
    const uint32_t chunk = orr_location_page(from);
    orr_column *const *columns = table->columns;
    for (uint32_t at = 0, count = table->column_count; at < count; at++) {
        const orr_pages *pages = &columns[at]->pages;
        const uint32_t size = columns[at]->size;
        if (shares_all || (chunk < pages->count && pages->items[chunk] != NULL)) {
            orr_copy_value(orr_pages_at(pages, to, size), orr_pages_at(pages, from, size), size);
        }
    }
}

uint32_t orr_world_move(orr_world *world, uint32_t location, orr_table *table, uint64_t stamp)
{
    ORR_ASSERT(table->count < table->capacity && table != orr_world_table_at(world, location));
    const uint32_t moved = orr_table_location(table, table->count++);
    if (ORR_UNLIKELY(world->directory.has_been_sparse)) {
        copy_sparse_row(table, moved, location);
    } else {
        copy_direct_row(table, moved, location, false);
    }
    *orr_world_ids_at(world, location) = ORR_NONE;
    settle_row(world, table, moved, stamp);
    if (ORR_UNLIKELY(orr_location_row(moved) == 0)) {
        recount(world, table);
    }
    return moved;
}

void orr_world_put_list(orr_world *world, orr_component_data *component, const orr_column *column,
                        uint32_t location, orr_list list, bool is_new)
{
    orr_list *cell = orr_column_at(column, location);
    orr_block_retain(list.items);
    orr_block_release(is_new ? NULL : cell->items);
    *cell = list;
    if (orr_stored_size(component->record) > 0) {
        const size_t group =
            orr_id_slot(*orr_world_ids_at(world, location)) >> ORR_LIST_GROUP_SHIFT;
        ORR_ASSERT(group < component->list_groups.count);
        component->list_groups.items[group].has_changed = true;
    }
}

bool orr_world_close_hole(orr_world *world, uint32_t location, uint64_t stamp)
{
    orr_table *table = orr_world_table_at(world, location);
    const size_t position = orr_world_position(world, location);
    while (position < table->count) {
        const uint32_t last = orr_table_location(table, --table->count);
        if (ORR_UNLIKELY(orr_location_row(last) == 0)) {
            recount(world, table);
        }
        if (*orr_world_ids_at(world, last) != ORR_NONE) {
            if (ORR_UNLIKELY(world->directory.has_been_sparse)) {
                copy_sparse_row(table, location, last);
            } else {
                copy_direct_row(table, location, last, true);
            }
            settle_row(world, table, location, stamp);
            return true;
        }
    }
    stamp_table(table, stamp);
    return false;
}

orr_status orr_world_list_tables(const orr_world *world, orr_table_list *tables)
{
    ORR_TRY(ORR_VEC_RESERVE(world->heap, tables, world->tables.count));
    for (size_t at = 0; at < world->tables.count; at++) {
        if (world->tables.items[at]->count > 0) {
            ORR_VEC_PUSH(tables, world->tables.items[at]);
        }
    }
    orr_tables_sort(tables);
    return ORR_OK;
}

orr_status orr_world_list_entities(const orr_world *world, const orr_table_list *tables,
                                   orr_vec64 *entities)
{
    entities->count = 0;
    for (size_t at = 0; at < tables->count; at++) {
        const orr_table *table = tables->items[at];
        if (table->count > 0) {
            ORR_TRY(ORR_VEC_RESERVE(world->heap, entities, table->count));
            orr_table_read(table, &world->ids, 0, entities->items + entities->count,
                           table->count * sizeof(orr_entity));
            entities->count += table->count;
        }
    }
    orr_sort_u64(entities->items, entities->count);
    return ORR_OK;
}
