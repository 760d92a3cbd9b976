/* Finding and making the table of a signature. */
#include "storage/rows/world.h"

#include <xxhash.h>

#include <orrery/disable.h>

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

static orr_table *make_table(orr_world *world, const orr_signature *signature, uint32_t id)
{
    const orr_bitset *set = &signature->components;
    size_t lists = 0;
    size_t count = 0;
    size_t columns = 1;
    size_t row_bytes = 0;
    ORR_BITSET_EACH (component, set) {
        count++;
        lists += world->components[component]->record->item != NULL;
        columns += 1 + world->components[component]->sides.count;
        row_bytes += world->components[component]->values.size;
    }
    orr_table *table =
        orr_alloc_zeroed(world->heap, sizeof *table + columns * sizeof(void *) +
                                          (3 * count + 2 + lists) * sizeof(uint32_t));
    if (table == NULL) {
        return NULL;
    }
    table->id = id;
    table->set = *set;
    table->lasting = signature->lasting;
    table->disabled = signature->disabled;
    table->chunk_shift = chunk_shift_for(row_bytes);
    table->columns = (orr_column **)(table + 1);
    table->components = (orr_component *)(table->columns + columns);
    table->indexed = table->components + count;
    table->lists = table->indexed + count;
    table->offsets = table->lists + lists;
    table->offsets[1] = sizeof(orr_entity);
    table->columns[0] = &world->ids;
    table->column_count = 1 + (uint32_t)count;
    ORR_BITSET_EACH (component, set) {
        orr_component_data *data = world->components[component];
        table->components[table->component_count++] = component;
        table->columns[table->component_count] = &data->values;
        table->offsets[table->component_count + 1] =
            table->offsets[table->component_count] + data->values.size;
        if (data->record->item != NULL) {
            table->lists[table->list_count++] = component;
        }
        if (data->indexes.count > 0) {
            table->indexed[table->indexed_count++] = component;
        }
        for (size_t side = 0; side < data->sides.count; side++) {
            table->columns[table->column_count++] = data->sides.items[side];
        }
    }
    return table;
}

/* The table of `signature`, or NULL and the unused hash where it belongs. */
static orr_table *look_up(const orr_archetypes *archetypes, const orr_signature *signature,
                          uint64_t *hash)
{
    for (*hash = XXH3_64bits(signature, sizeof *signature) | 1;; *hash += 2) {
        const uint64_t *id = orr_map_find(&archetypes->by_hash, *hash);
        if (id == NULL) {
            return NULL;
        }
        const orr_signature own = orr_table_signature(archetypes->by_id.items[*id]);
        if (memcmp(&own, signature, sizeof own) == 0) {
            return archetypes->by_id.items[*id];
        }
    }
}

static bool is_used(const orr_archetypes *archetypes, uint32_t id)
{
    return id == 0 || (id < archetypes->by_id.count && archetypes->by_id.items[id] != NULL);
}

static orr_status add_table(orr_world *world, const orr_signature *signature, uint64_t hash,
                            uint32_t id, orr_table **table)
{
    orr_archetypes *archetypes = &world->archetypes;
    ORR_TRY(ORR_VEC_EXTEND(world->heap, &archetypes->by_id, (size_t)id + 1));
    ORR_TRY(orr_map_reserve(world->heap, &archetypes->by_hash, 1));
    *table = make_table(world, signature, id);
    if (*table == NULL) {
        return ORR_NO_MEMORY;
    }
    archetypes->by_id.items[id] = *table;
    *orr_map_put(&archetypes->by_hash, hash) = id;
    return ORR_OK;
}

static orr_status intern(orr_world *world, const orr_signature *signature, orr_table **table)
{
    orr_archetypes *archetypes = &world->archetypes;
    uint64_t hash;
    *table = look_up(archetypes, signature, &hash);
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
    return add_table(world, signature, hash, archetypes->lowest_unused, table);
}

orr_status orr_world_table(orr_world *world, const orr_signature *signature, orr_table **table)
{
    pthread_mutex_lock(&world->archetypes.mutex);
    const orr_status status = intern(world, signature, table);
    pthread_mutex_unlock(&world->archetypes.mutex);
    return status;
}

orr_status orr_world_foreign_table(orr_world *world, const orr_signature *signature,
                                   orr_table **table)
{
    orr_archetypes *archetypes = &world->archetypes;
    uint64_t hash;
    pthread_mutex_lock(&archetypes->mutex);
    const bool has_room = archetypes->by_hash.count < ORR_MAX_TABLES / 2 ||
                          look_up(archetypes, signature, &hash) != NULL;
    const orr_status status = has_room ? intern(world, signature, table) : ORR_OK;
    pthread_mutex_unlock(&archetypes->mutex);
    if (!has_room) {
        return ORR_FAIL(ORR_LIMIT,
                        "a parcel brings a new set of components only while entities have had "
                        "fewer than %d; reopening forgets the sets that are no longer used",
                        ORR_MAX_TABLES / 2);
    }
    return status;
}

orr_status orr_world_stored_table(orr_world *world, const orr_signature *signature, uint32_t id,
                                  orr_table **table)
{
    uint64_t hash;
    if (id > ORR_MAX_TABLES || is_used(&world->archetypes, id) ||
        look_up(&world->archetypes, signature, &hash) != NULL) {
        return ORR_FAIL(ORR_CORRUPT, "the stored archetype %u is repeated or out of range", id);
    }
    return add_table(world, signature, hash, id, table);
}

orr_status orr_world_named_table(orr_world *world, orr_archetype archetype, orr_table **table)
{
    const orr_named_archetype *named = NULL;
    if (archetype != 0) {
        ORR_TRY(orr_find_named(orr_world_schema(world), archetype, &named));
    }
    *table = atomic_load_explicit(&world->archetypes.named[archetype], memory_order_acquire);
    if (*table == NULL) {
        orr_signature signature = {0};
        if (named != NULL) {
            signature =
                (orr_signature){named->components, .lasting = named->is_lasting ? archetype : 0};
        }
        ORR_TRY(orr_world_table(world, &signature, table));
        atomic_store_explicit(&world->archetypes.named[archetype], *table, memory_order_release);
    }
    return ORR_OK;
}

/* An edge is of a component that comes or goes, or is this plus a way of being disabled. */
enum { DISABLING = ORR_MAX_COMPONENTS + 1 };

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
    orr_signature signature = orr_table_signature(from);
    if (component >= DISABLING) {
        signature.disabled = component - DISABLING;
    } else {
        void (*toggle)(orr_bitset *, uint32_t) =
            orr_table_has(from, component) ? orr_bitset_remove : orr_bitset_add;
        toggle(&signature.components, component);
        if (component == ORR_LOCAL_TRANSFORM) {
            toggle(&signature.components, ORR_LOCAL_TO_WORLD);
        }
    }
    ORR_TRY(intern(world, &signature, table));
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

orr_status orr_world_table_disabling(orr_world *world, const orr_table *from, uint32_t disabled,
                                     orr_table **table)
{
    return orr_world_table_toggling(world, from, DISABLING + disabled, table);
}

/* In the count of components: the rest of the signature follows them. */
enum { HAS_MARKS = 1 << 15 };

void orr_put_signature(orr_encoder *out, const orr_component *components, uint32_t count,
                       orr_archetype lasting, uint32_t disabled)
{
    const bool has_marks = (lasting | disabled) != 0;
    orr_put_u16(out, (uint16_t)(count | (has_marks ? HAS_MARKS : 0)));
    for (uint32_t at = 0; at < count; at++) {
        orr_put_u16(out, (uint16_t)components[at]);
    }
    if (has_marks) {
        orr_put_u16(out, (uint16_t)lasting);
        orr_put_u16(out, (uint16_t)disabled);
    }
}

static orr_status take_marks(orr_byte_reader *in, const orr_schema *schema,
                             orr_signature *signature)
{
    signature->lasting = orr_take_u16(in);
    signature->disabled = orr_take_u16(in);
    const orr_named_archetype *named = orr_schema_archetype(schema, signature->lasting);
    if (signature->lasting != 0 &&
        (named == NULL || !named->is_lasting ||
         !orr_bitset_contains(&signature->components, &named->components))) {
        return ORR_FAIL(ORR_CORRUPT, "a stored entity cannot be of the lasting archetype %u",
                        signature->lasting);
    }
    const uint32_t possible =
        ORR_DISABLED_ITSELF |
        (orr_bitset_has(&signature->components, ORR_PARENT) ? ORR_DISABLED_BY_ANCESTOR : 0);
    return signature->disabled <= possible
               ? ORR_OK
               : ORR_FAIL(ORR_CORRUPT, "a stored entity is disabled in a way that it cannot be");
}

orr_status orr_take_signature(orr_byte_reader *in, const orr_schema *schema,
                              orr_signature *signature)
{
    orr_bitset *set = &signature->components;
    const uint32_t count = orr_take_u16(in);
    *signature = (orr_signature){0};
    for (uint32_t left = count & ~(uint32_t)HAS_MARKS; left > 0; left--) {
        const orr_component component = orr_take_u16(in);
        if (orr_schema_component(schema, component) == NULL) {
            return ORR_FAIL(ORR_CORRUPT, "a stored entity has the unknown component %u", component);
        }
        orr_bitset_add(set, component);
    }
    ORR_TRY(count & HAS_MARKS ? take_marks(in, schema, signature) : ORR_OK);
    if (in->overrun ||
        orr_bitset_has(set, ORR_LOCAL_TRANSFORM) != orr_bitset_has(set, ORR_LOCAL_TO_WORLD)) {
        return ORR_FAIL(ORR_CORRUPT, "a stored set of components is not whole");
    }
    return ORR_OK;
}
