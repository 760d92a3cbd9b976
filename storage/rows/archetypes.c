/* Finding and making the table of a set of components. */
#include "storage/rows/world.h"

#include <xxhash.h>

/* Of the components in a whole chunk: enough to stream, and few enough to share among workers. */
enum { CHUNK_BYTES = 128 << 10, FEWEST_ROWS_SHIFT = 3 };

/* Side columns are left out, so that adding an index does not change how rows fall into chunks. */
static uint32_t chunk_shift_for(size_t row_bytes)
{
    uint32_t shift = ORR_PAGE_SHIFT;
    while (shift > FEWEST_ROWS_SHIFT && row_bytes << shift > CHUNK_BYTES) {
        shift--;
    }
    return shift;
}

static orr_table *make_table(orr_world *world, const orr_bitset *set, uint32_t id)
{
    size_t count = 0;
    size_t columns = 1;
    size_t row_bytes = 0;
    ORR_BITSET_EACH (component, set) {
        count++;
        columns += 1 + world->components[component]->sides.count;
        row_bytes += world->components[component]->values.size;
    }
    orr_table *table = orr_alloc_zeroed(world->heap, sizeof *table + columns * sizeof(void *) +
                                                         (3 * count + 2) * sizeof(uint32_t));
    if (table == NULL) {
        return NULL;
    }
    table->id = id;
    table->set = *set;
    table->chunk_shift = chunk_shift_for(row_bytes);
    table->columns = (orr_column **)(table + 1);
    table->components = (orr_component *)(table->columns + columns);
    table->indexed = table->components + count;
    table->offsets = table->indexed + count;
    table->offsets[1] = sizeof(orr_entity);
    table->columns[0] = &world->ids;
    table->column_count = 1 + (uint32_t)count;
    ORR_BITSET_EACH (component, set) {
        orr_component_data *data = world->components[component];
        table->components[table->component_count++] = component;
        table->columns[table->component_count] = &data->values;
        table->offsets[table->component_count + 1] =
            table->offsets[table->component_count] + data->values.size;
        if (data->indexes.count > 0) {
            table->indexed[table->indexed_count++] = component;
        }
        for (size_t side = 0; side < data->sides.count; side++) {
            table->columns[table->column_count++] = data->sides.items[side];
        }
    }
    return table;
}

/* The table of `set`, or NULL and the unused hash where it belongs. */
static orr_table *look_up(const orr_archetypes *archetypes, const orr_bitset *set, uint64_t *hash)
{
    for (*hash = XXH3_64bits(set, sizeof *set) | 1;; *hash += 2) {
        const uint64_t *id = orr_map_find(&archetypes->by_hash, *hash);
        if (id == NULL) {
            return NULL;
        }
        if (orr_bitset_equal(&archetypes->by_id.items[*id]->set, set)) {
            return archetypes->by_id.items[*id];
        }
    }
}

static bool is_used(const orr_archetypes *archetypes, uint32_t id)
{
    return id == 0 || (id < archetypes->by_id.count && archetypes->by_id.items[id] != NULL);
}

static orr_status add_table(orr_world *world, const orr_bitset *set, uint64_t hash, uint32_t id,
                            orr_table **table)
{
    orr_archetypes *archetypes = &world->archetypes;
    ORR_TRY(ORR_VEC_EXTEND(world->heap, &archetypes->by_id, (size_t)id + 1));
    ORR_TRY(orr_map_reserve(world->heap, &archetypes->by_hash, 1));
    *table = make_table(world, set, id);
    if (*table == NULL) {
        return ORR_NO_MEMORY;
    }
    archetypes->by_id.items[id] = *table;
    *orr_map_put(&archetypes->by_hash, hash) = id;
    return ORR_OK;
}

static orr_status intern(orr_world *world, const orr_bitset *set, orr_table **table)
{
    orr_archetypes *archetypes = &world->archetypes;
    uint64_t hash;
    *table = look_up(archetypes, set, &hash);
    if (*table != NULL) {
        return ORR_OK;
    }
    while (is_used(archetypes, archetypes->lowest_unused)) {
        archetypes->lowest_unused++;
    }
    if (archetypes->lowest_unused > ORR_MAX_TABLES) {
        return ORR_FAIL(ORR_LIMIT,
                        "entities have had %d different sets of components, which is the limit; "
                        "reopening forgets the sets that are no longer used",
                        ORR_MAX_TABLES);
    }
    return add_table(world, set, hash, archetypes->lowest_unused, table);
}

orr_status orr_world_table(orr_world *world, const orr_bitset *set, orr_table **table)
{
    pthread_mutex_lock(&world->archetypes.mutex);
    const orr_status status = intern(world, set, table);
    pthread_mutex_unlock(&world->archetypes.mutex);
    return status;
}

orr_status orr_world_stored_table(orr_world *world, const orr_bitset *set, uint32_t id,
                                  orr_table **table)
{
    uint64_t hash;
    if (id > ORR_MAX_TABLES || is_used(&world->archetypes, id) ||
        look_up(&world->archetypes, set, &hash) != NULL) {
        return ORR_FAIL(ORR_CORRUPT, "the stored archetype %u is repeated or out of range", id);
    }
    return add_table(world, set, hash, id, table);
}

orr_status orr_world_named_table(orr_world *world, orr_archetype archetype, orr_table **table)
{
    const orr_named_archetype *named = NULL;
    if (archetype != 0) {
        ORR_TRY(orr_find_named(orr_world_schema(world), archetype, &named));
    }
    *table = atomic_load_explicit(&world->archetypes.named[archetype], memory_order_acquire);
    if (*table == NULL) {
        ORR_TRY(orr_world_table(world, named ? &named->components : &(orr_bitset){0}, table));
        atomic_store_explicit(&world->archetypes.named[archetype], *table, memory_order_release);
    }
    return ORR_OK;
}

static orr_status follow_edge(orr_world *world, const orr_table *from, orr_component component,
                              orr_table **table)
{
    orr_archetypes *archetypes = &world->archetypes;
    const uint64_t edge = (uint64_t)from->id << 32 | component;
    const uint64_t *id = orr_map_find(&archetypes->edges, edge);
    if (id != NULL) {
        *table = archetypes->by_id.items[*id];
        return ORR_OK;
    }
    orr_bitset set = from->set;
    void (*toggle)(orr_bitset *, uint32_t) =
        orr_table_has(from, component) ? orr_bitset_remove : orr_bitset_add;
    toggle(&set, component);
    if (component == ORR_LOCAL_TRANSFORM) {
        toggle(&set, ORR_LOCAL_TO_WORLD);
    }
    ORR_TRY(intern(world, &set, table));
    return orr_map_set(world->heap, &archetypes->edges, edge, (*table)->id);
}

orr_status orr_world_table_toggling(orr_world *world, const orr_table *from,
                                    orr_component component, orr_table **table)
{
    pthread_mutex_lock(&world->archetypes.mutex);
    const orr_status status = follow_edge(world, from, component, table);
    pthread_mutex_unlock(&world->archetypes.mutex);
    return status;
}

void orr_put_components(orr_encoder *out, const orr_table *table)
{
    orr_put_u16(out, (uint16_t)table->component_count);
    for (uint32_t at = 0; at < table->component_count; at++) {
        orr_put_u16(out, (uint16_t)table->components[at]);
    }
}

orr_status orr_take_components(orr_decoder *in, const orr_schema *schema, orr_bitset *set)
{
    *set = (orr_bitset){0};
    for (uint32_t left = orr_take_u16(in); left > 0; left--) {
        const orr_component component = orr_take_u16(in);
        if (orr_schema_component(schema, component) == NULL) {
            return ORR_FAIL(ORR_CORRUPT, "a stored entity has the unknown component %u", component);
        }
        orr_bitset_add(set, component);
    }
    if (in->overrun ||
        orr_bitset_has(set, ORR_LOCAL_TRANSFORM) != orr_bitset_has(set, ORR_LOCAL_TO_WORLD)) {
        return ORR_FAIL(ORR_CORRUPT, "a stored set of components is not whole");
    }
    return ORR_OK;
}
