/* The hash of a world, which depends on its contents and not on their order. */
#include "schema/value.h"
#include "storage/rows/world.h"

#include <xxhash.h>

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
        orr_copy_value(scratch + sizeof(orr_entity), orr_column_at(&component->values, location),
                       size);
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
            sum += XXH3_64bits(orr_world_ids_at(world, orr_table_location(table, position)),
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
