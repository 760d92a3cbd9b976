/* Checking a whole world. Its links are made here too, since stored ones are checked on the way. */
#include "storage/rows/world.h"

#include <inttypes.h>

typedef orr_status link_fn(orr_world *world, orr_entity child, orr_entity parent);

orr_status orr_check_inherits(orr_entity child, const orr_table *table, const orr_table *parent)
{
    const bool inherits = table->disabled & ORR_DISABLED_BY_ANCESTOR;
    if (inherits != (parent->disabled != 0)) {
        return ORR_FAIL(ORR_CORRUPT, "entity %" PRIu64 " is not disabled as its parent is", child);
    }
    return ORR_OK;
}

static orr_status for_each_link(orr_world *world, link_fn *visit, size_t *count)
{
    const orr_component_data *parents = world->components[ORR_PARENT];
    *count = 0;
    for (size_t at = 0; at < parents->tables.count; at++) {
        const orr_table *table = parents->tables.items[at];
        for (size_t position = 0; position < table->count; position++, ++*count) {
            const uint32_t location = orr_table_location(table, position);
            const orr_entity child = *orr_world_ids_at(world, location);
            const orr_entity parent =
                *(const orr_entity *)orr_column_at(&parents->values, location);
            if (orr_world_find(world, parent) == ORR_NO_LOCATION) {
                return ORR_FAIL(ORR_CORRUPT, "the parent of entity %" PRIu64 " is dead", child);
            }
            ORR_TRY(orr_check_inherits(child, table, orr_world_table_of(world, parent)));
            ORR_TRY(visit(world, child, parent));
        }
    }
    return ORR_OK;
}

static orr_status walk_links(orr_world *world, link_fn *visit)
{
    size_t count;
    size_t reached;
    ORR_TRY(for_each_link(world, visit, &count));
    orr_links_walk(&world->links, &reached);
    if (count != world->links.count || count != reached) {
        return ORR_FAIL(ORR_CORRUPT, "of %zu parent links, %zu lead to a root", count, reached);
    }
    return ORR_OK;
}

static orr_status add_link(orr_world *world, orr_entity child, orr_entity parent)
{
    ORR_TRY(orr_links_reserve(world->heap, &world->links, orr_id_slot(child), orr_id_slot(parent)));
    orr_links_attach(&world->links, orr_id_slot(child), orr_id_slot(parent));
    return ORR_OK;
}

orr_status orr_world_link(orr_world *world)
{
    return walk_links(world, add_link);
}

static orr_status check_link(orr_world *world, orr_entity child, orr_entity parent)
{
    const orr_link *link = orr_links_find(&world->links, orr_id_slot(child));
    if (link == NULL || link->parent != orr_id_slot(parent) ||
        orr_id_slot(child) != (link->previous != 0
                                   ? orr_links_at(&world->links, link->previous)->next
                                   : orr_links_first_child(&world->links, link->parent))) {
        return ORR_FAIL(ORR_CORRUPT, "entity %" PRIu64 " is not among its parent's children",
                        child);
    }
    return ORR_OK;
}

static orr_status check_lists(const orr_world *world, const orr_table *table, uint32_t location)
{
    for (uint32_t at = 0; at < table->list_count; at++) {
        const orr_component_data *component = world->components[table->lists[at]];
        const orr_list list = orr_list_at(orr_column_at(&component->values, location));
        const orr_list_block *block = list.items != NULL ? orr_block_of(list.items) : NULL;
        if (list.item_size != component->record->item->size ||
            list.count > component->record->list_max || (block == NULL) != (list.count == 0) ||
            (block != NULL && (block->references == 0 || block->used < orr_list_bytes(list)))) {
            return ORR_FAIL(ORR_CORRUPT, "the %s of entity %" PRIu64 " is no sound list",
                            component->record->name, *orr_world_ids_at(world, location));
        }
    }
    return ORR_OK;
}

static orr_status check_rows(const orr_world *world)
{
    size_t rows = 0;
    for (size_t at = 0; at < world->tables.count; at++) {
        const orr_table *table = world->tables.items[at];
        for (size_t position = 0; position < table->count; position++, rows++) {
            const uint32_t location = orr_table_location(table, position);
            const orr_entity entity = *orr_world_ids_at(world, location);
            if (orr_world_find(world, entity) != location ||
                orr_world_table_at(world, location) != table) {
                return ORR_FAIL(ORR_CORRUPT, "entity %" PRIu64 " is not in its row", entity);
            }
            ORR_TRY(check_lists(world, table, location));
        }
    }
    const size_t alive = orr_slots_count_alive(&world->slots);
    if (rows != world->entity_count || alive != rows) {
        return ORR_FAIL(ORR_CORRUPT, "%zu entities have %zu ids and %zu rows", world->entity_count,
                        alive, rows);
    }
    return ORR_OK;
}

static orr_status check_counts(const orr_world *world)
{
    size_t tables = 0;
    size_t chunks = 0;
    for (size_t at = 0; at < world->tables.count; at++) {
        tables += world->tables.items[at]->count > 0;
        chunks += orr_table_chunk_count(world->tables.items[at]);
    }
    if (tables != world->occupied_tables || chunks != world->occupied_chunks) {
        return ORR_FAIL(ORR_CORRUPT, "%zu archetypes with %zu chunks are counted as %zu with %zu",
                        tables, chunks, world->occupied_tables, world->occupied_chunks);
    }
    return ORR_OK;
}

orr_status orr_world_validate(orr_world *world)
{
    ORR_TRY(check_rows(world));
    ORR_TRY(check_counts(world));
    ORR_TRY(orr_ids_validate(world->heap, &world->allocator, &world->slots));
    return walk_links(world, check_link);
}

const orr_index *orr_world_find_duplicate(const orr_world *world, orr_entity pair[2])
{
    for (size_t id = 0; id < ORR_COUNT_OF(world->components); id++) {
        ORR_EACH_INDEX_AND_TWIN (index, world->components[id]) {
            if (index->kind->find_duplicate != NULL && index->kind->find_duplicate(index, pair)) {
                return index;
            }
        }
    }
    return NULL;
}

static size_t count_blocks(const orr_component_data *component, const orr_column *column)
{
    size_t count = 0;
    for (size_t at = 0; column != NULL && at < component->tables.count; at++) {
        const orr_table *table = component->tables.items[at];
        for (size_t position = 0; position < table->count; position++) {
            count +=
                orr_list_at(orr_column_at(column, orr_table_location(table, position))).count > 0;
        }
    }
    return count;
}

size_t orr_world_list_references(const orr_world *world)
{
    size_t count = 0;
    for (size_t id = 0; id < ORR_COUNT_OF(world->components); id++) {
        const orr_component_data *component = world->components[id];
        if (component == NULL || component->record->item == NULL) {
            continue;
        }
        count += count_blocks(component, &component->values);
        for (size_t at = 0; at < component->sides.count; at++) {
            const orr_column *side = component->sides.items[at];
            count += count_blocks(
                component, side == component->fenced ? orr_world_fenced(world, component) : side);
        }
    }
    return count;
}
