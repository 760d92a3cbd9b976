/* Passes over the whole world: deriving its links, validating it and hashing it. */
#include "schema/value.h"
#include "storage/rows/world.h"

#include <inttypes.h>
#include <xxhash.h>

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

typedef orr_status link_fn(orr_world *world, orr_entity child, orr_entity parent);

static orr_status for_each_link(orr_world *world, link_fn *visit, size_t *count)
{
    const orr_component_data *parents = world->components[ORR_PARENT];
    *count = 0;
    for (size_t at = 0; at < parents->tables.count; at++) {
        const orr_table *table = parents->tables.items[at];
        for (size_t position = 0; position < table->count; position++, ++*count) {
            const uint32_t key = orr_table_key(table, position);
            const orr_entity child = *orr_world_ids_at(world, key);
            const orr_entity parent = *(const orr_entity *)orr_column_at(&parents->values, key);
            if (orr_world_find(world, parent) == ORR_NO_KEY) {
                return ORR_FAIL(ORR_CORRUPT, "the parent of entity %" PRIu64 " is dead", child);
            }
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
    orr_links_survey(&world->links, &reached);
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

static orr_status check_rows(const orr_world *world)
{
    size_t rows = 0;
    size_t alive = 0;
    for (size_t at = 0; at < world->tables.count; at++) {
        const orr_table *table = world->tables.items[at];
        for (size_t position = 0; position < table->count; position++, rows++) {
            const uint32_t key = orr_table_key(table, position);
            const orr_entity entity = *orr_world_ids_at(world, key);
            if (orr_world_find(world, entity) != key || orr_world_table_at(world, key) != table) {
                return ORR_FAIL(ORR_CORRUPT, "entity %" PRIu64 " is not in its row", entity);
            }
        }
    }
    for (size_t slot = 0; slot < world->slots.count; slot++) {
        alive += world->slots.items[slot].key != ORR_NO_KEY;
    }
    if (rows != world->entity_count || alive != rows) {
        return ORR_FAIL(ORR_CORRUPT, "%zu entities have %zu ids and %zu rows", world->entity_count,
                        alive, rows);
    }
    return ORR_OK;
}

static orr_status check_indexes(const orr_world *world, const orr_component_data *component,
                                orr_key_ranges *rows)
{
    const orr_record *record = component->record;
    for (uint32_t at = 0; at < record->index_count; at++) {
        const orr_field_index *index = &component->indexes[at];
        orr_entity pair[2];
        ORR_TRY(orr_component_rows(world->heap, component, 0, rows));
        ORR_TRY(orr_field_index_validate(index, rows, record->storage == ORR_VERSIONED));
        if (index->field->index == ORR_INDEX_UNIQUE &&
            orr_field_index_find_duplicate(index, pair)) {
            return ORR_FAIL(ORR_CORRUPT, "entities %" PRIu64 " and %" PRIu64 " share one %s.%s",
                            pair[0], pair[1], record->name, index->field->name);
        }
    }
    return ORR_OK;
}

orr_status orr_world_validate(orr_world *world)
{
    ORR_TRY(check_rows(world));
    ORR_TRY(orr_ids_validate(world->heap, &world->allocator, &world->slots));
    ORR_TRY(walk_links(world, check_link));
    orr_key_ranges rows = {0};
    orr_status status = ORR_OK;
    for (size_t id = 0; id < ORR_COUNT_OF(world->components) && status == ORR_OK; id++) {
        if (world->components[id] != NULL) {
            status = check_indexes(world, world->components[id], &rows);
        }
    }
    ORR_VEC_FREE(&rows);
    return status;
}

/* A sum of one hash for each entity and component, so that no order counts. `scratch` has room for
 * an id and a value. */
static uint64_t hash_column(const orr_world *world, const orr_table *table,
                            const orr_component_data *component, uint8_t *scratch)
{
    const orr_record *record = component->record;
    const size_t size = record->storage == ORR_TRANSIENT ? 0 : record->size;
    const uint64_t seed = XXH3_64bits(record->name, strlen(record->name));
    uint64_t sum = 0;
    for (size_t position = 0; position < table->count; position++) {
        const uint32_t key = orr_table_key(table, position);
        memcpy(scratch, orr_world_ids_at(world, key), sizeof(orr_entity));
        orr_copy_value(scratch + sizeof(orr_entity), orr_column_at(&component->values, key), size);
        orr_values_canonicalise(record, scratch + sizeof(orr_entity), size > 0);
        sum += XXH3_64bits_withSeed(scratch, sizeof(orr_entity) + size, seed);
    }
    return sum;
}

orr_status orr_world_hash(const orr_world *world, uint64_t *hash)
{
    uint8_t *scratch = orr_alloc(world->heap, sizeof(orr_entity) + ORR_MAX_COMPONENT_SIZE);
    if (scratch == NULL) {
        return ORR_NO_MEMORY;
    }
    uint64_t sum = 0;
    for (size_t at = 0; at < world->tables.count; at++) {
        const orr_table *table = world->tables.items[at];
        for (size_t position = 0; position < table->count; position++) {
            sum += XXH3_64bits(orr_world_ids_at(world, orr_table_key(table, position)),
                               sizeof(orr_entity));
        }
        for (uint32_t column = 0; column < table->component_count; column++) {
            sum += hash_column(world, table, world->components[table->components[column]], scratch);
        }
    }
    orr_free(scratch);
    *hash = XXH3_64bits(&sum, sizeof sum);
    return ORR_OK;
}
