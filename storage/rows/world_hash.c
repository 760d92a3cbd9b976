/* The hash of a world, which depends on its contents and not on their order. */
#include "schema/value.h"
#include "storage/rows/world.h"

#include <xxhash.h>

/* Goes on from `hash` with a list's items, a scratch at a time. */
static uint64_t hash_items(const orr_record *item, orr_items items, uint64_t hash, uint8_t *scratch)
{
    for (size_t first = 0, count; first < items.count; first += count) {
        count = ORR_MIN(items.count - first, ORR_MAX_COMPONENT_SIZE / item->size);
        memcpy(scratch, items.bytes + first * item->size, count * item->size);
        orr_values_canonicalise(item, scratch, count);
        hash = XXH3_64bits_withSeed(scratch, count * item->size, hash);
    }
    return hash;
}

/* A sum of one hash for each entity and component, so that no order counts. `scratch` has room for
 * an id and a value. */
static uint64_t hash_column(const orr_world *world, const orr_table *table,
                            const orr_component_data *component, uint8_t *scratch)
{
    const orr_record *record = component->record;
    const size_t size = orr_stored_size(record);
    const uint64_t seed = XXH3_64bits(record->name, strlen(record->name));
    uint64_t sum = 0;
    for (size_t position = 0; position < table->count; position++) {
        const uint32_t location = orr_table_location(table, position);
        memcpy(scratch, orr_world_ids_at(world, location), sizeof(orr_entity));
        if (record->item != NULL && size > 0) {
            sum += hash_items(record->item,
                              orr_items_of(record, orr_column_at(&component->values, location)),
                              XXH3_64bits_withSeed(scratch, sizeof(orr_entity), seed), scratch);
            continue;
        }
        orr_copy_value(scratch + sizeof(orr_entity), orr_column_at(&component->values, location),
                       size);
        orr_values_canonicalise(record, scratch + sizeof(orr_entity), size > 0);
        sum += XXH3_64bits_withSeed(scratch, sizeof(orr_entity) + size, seed);
    }
    return sum;
}

/* What a signature adds to its components. With nothing, it is 0. */
static uint64_t seed_of(const orr_world *world, const orr_table *table)
{
    const orr_named_archetype *named =
        orr_schema_archetype(orr_world_schema(world), table->lasting);
    return table->disabled + (named != NULL ? XXH3_64bits(named->name, strlen(named->name)) : 0);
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
        const uint64_t seed = seed_of(world, table);
        for (size_t position = 0; position < table->count; position++) {
            sum +=
                XXH3_64bits_withSeed(orr_world_ids_at(world, orr_table_location(table, position)),
                                     sizeof(orr_entity), seed);
        }
        for (uint32_t column = 0; column < table->component_count; column++) {
            sum += hash_column(world, table, world->components[table->components[column]], scratch);
        }
    }
    orr_free(scratch);
    *hash = XXH3_64bits(&sum, sizeof sum);
    return ORR_OK;
}
