#include "engine/dump/read_entities.h"

#include <inttypes.h>

/* A set of components: an earlier set and one more. Set 0 is empty. Components are read one at a
 * time, so a set needs to remember only the last that grew from it. */
typedef struct component_set {
    uint32_t smaller;
    uint32_t last_larger;
    orr_component added;
} component_set;

typedef enum visit { UNVISITED, ON_PATH, VISITED } visit;

typedef struct entity_draft {
    orr_entity id;
    orr_entity parent;
    orr_table *table;
    uint32_t set;
    uint16_t lasting;
    uint8_t disabled;
    uint8_t visit;
} entity_draft;

typedef struct roster {
    orr_dump_reader *reader;
    orr_world *world;
    orr_id_bounds bounds;
    ORR_VEC(entity_draft) entities;
    orr_vec64 free_ids; /* In the order that they are given out. */
    uint32_t *by_slot;  /* One more than a position in `entities`, IS_FREE, or 0. */
    ORR_VEC(component_set) sets;
    orr_map lasting; /* From the hash of an archetype's name to its id. */
    orr_map tables;  /* From a set, a lasting archetype and a way of being disabled. */
    orr_vec32 path;  /* Up from an entity. */
    orr_dump_layout layout;
} roster;

#define IS_FREE UINT32_MAX
#define ENTITIES (orr_own_tables[ORR_TABLE_ENTITIES].name)
#define FREE_IDS (orr_own_tables[ORR_TABLE_FREE_IDS].name)

/* The failure is in the connection already. */
static orr_status outcome(const roster *self)
{
    return self->reader->sql->status;
}

static entity_draft *find(const roster *self, orr_entity id)
{
    const uint32_t number =
        orr_id_slot(id) < self->bounds.slots ? self->by_slot[orr_id_slot(id)] : 0;
    entity_draft *entity =
        number != 0 && number != IS_FREE ? &self->entities.items[number - 1] : NULL;
    return entity != NULL && entity->id == id ? entity : NULL;
}

/* Ids */

static orr_entity read_id(roster *self, orr_scan *scan, int column, uint32_t last_generation)
{
    const orr_entity id = orr_scan_number(scan, column, 1, INT64_MAX);
    if (orr_id_slot(id) == 0 || orr_id_slot(id) >= self->bounds.slots ||
        orr_id_generation(id) > last_generation) {
        orr_scan_refuse(scan,
                        "the id has slot %u and generation %u, but orr_dump allows slots from 1 "
                        "to below %u, and generations up to %u",
                        orr_id_slot(id), orr_id_generation(id), self->bounds.slots,
                        last_generation);
    }
    return id;
}

static uint16_t read_lasting(roster *self, orr_scan *scan, int column)
{
    const char *name = orr_scan_name(scan, column);
    const uint64_t *id = name != NULL ? orr_map_find(&self->lasting, orr_name_hash(name)) : NULL;
    if (name != NULL &&
        (id == NULL || strcmp(orr_world_schema(self->world)->archetypes[*id]->name, name) != 0)) {
        orr_scan_refuse(scan, "there is no lasting archetype %s", name);
    }
    return id != NULL ? (uint16_t)*id : 0;
}

static orr_status read_entities(roster *self)
{
    orr_heap *heap = self->reader->heap;
    const orr_schema *schema = orr_world_schema(self->world);
    for (orr_archetype id = 1; id < schema->archetype_limit; id++) {
        const orr_named_archetype *named = schema->archetypes[id];
        if (named != NULL && named->is_lasting) {
            ORR_TRY(orr_map_set(heap, &self->lasting, orr_name_hash(named->name), id));
        }
    }
    orr_scan scan = orr_scan_own(self->reader, ORR_TABLE_ENTITIES);
    while (orr_scan_next_in_order(&scan, 1) &&
           orr_scan_check(&scan, -1, ORR_VEC_RESERVE(heap, &self->entities, 1))) {
        entity_draft entity = {.id = read_id(self, &scan, 0, self->bounds.generation)};
        if (sqlite3_column_type(scan.row, 1) != SQLITE_NULL) {
            entity.parent = orr_scan_number(&scan, 1, 0, INT64_MAX);
        }
        entity.lasting = read_lasting(self, &scan, 2);
        entity.disabled = orr_scan_number(&scan, 3, 0, 1) != 0 ? ORR_DISABLED_ITSELF : 0;
        ORR_VEC_PUSH(&self->entities, entity);
    }
    orr_scan_close(&scan);
    return outcome(self);
}

static orr_status read_free_ids(roster *self)
{
    /* A free id has not been given out yet, so it may be a generation past the bounds. */
    const uint32_t last_generation = self->bounds.generation + 1;
    orr_scan scan = orr_scan_own(self->reader, ORR_TABLE_FREE_IDS);
    while (orr_scan_next_in_order(&scan, 1) &&
           orr_scan_check(&scan, -1, ORR_VEC_RESERVE(self->reader->heap, &self->free_ids, 1))) {
        ORR_VEC_PUSH(&self->free_ids, read_id(self, &scan, 1, last_generation));
    }
    orr_scan_close(&scan);
    return outcome(self);
}

static orr_status index_slots(roster *self)
{
    orr_dump_reader *reader = self->reader;
    const size_t listed = self->entities.count + self->free_ids.count;
    if (self->bounds.slots > listed + ORR_DUMP_MOST_UNLISTED_SLOTS) {
        orr_sql_damaged(
            reader->sql,
            "table orr_dump, row 1: slots is more than %d above the %zu rows of %s and %s",
            ORR_DUMP_MOST_UNLISTED_SLOTS, listed, ENTITIES, FREE_IDS);
        return outcome(self);
    }
    self->by_slot = ORR_NEW_ARRAY(reader->heap, uint32_t, self->bounds.slots);
    if (self->by_slot == NULL) {
        return ORR_NO_MEMORY;
    }
    for (size_t at = 0; at < listed && orr_dump_is_sound(reader); at++) {
        const bool is_free = at >= self->entities.count;
        const orr_entity id =
            is_free ? self->free_ids.items[at - self->entities.count] : self->entities.items[at].id;
        uint32_t *number = &self->by_slot[orr_id_slot(id)];
        if (*number == IS_FREE) {
            orr_dump_refuse(reader, FREE_IDS, "entity", id, "its slot is listed twice");
        } else if (*number != 0) {
            orr_dump_refuse(reader, is_free ? FREE_IDS : ENTITIES, "entity", id,
                            "entity %" PRIu64 " has the same slot",
                            self->entities.items[*number - 1].id);
        }
        *number = is_free ? IS_FREE : (uint32_t)at + 1;
    }
    return outcome(self);
}

/* Parents */

/* Walks up to an ancestor that has been visited, and hands down whether that is disabled. */
static orr_status visit_ancestors(roster *self, entity_draft *entity)
{
    while (entity->visit == UNVISITED && entity->parent != ORR_NONE) {
        entity_draft *parent = find(self, entity->parent);
        entity->visit = ON_PATH;
        if (parent == NULL || parent->visit == ON_PATH) {
            orr_dump_refuse(self->reader, ENTITIES, "entity", entity->id,
                            "its parent %" PRIu64 " %s", entity->parent,
                            parent == NULL ? "has no row" : "makes a cycle");
            return outcome(self);
        }
        ORR_TRY(ORR_VEC_APPEND(self->reader->heap, &self->path,
                               (uint32_t)(entity - self->entities.items)));
        entity = parent;
    }
    for (bool is_under_disabled = entity->disabled != 0; self->path.count > 0;) {
        entity = &self->entities.items[self->path.items[--self->path.count]];
        entity->visit = VISITED;
        entity->disabled |= is_under_disabled ? ORR_DISABLED_BY_ANCESTOR : 0;
        is_under_disabled = entity->disabled != 0;
    }
    return ORR_OK;
}

/* Sets of components */

static orr_status add_component(roster *self, entity_draft *entity, orr_component component)
{
    if (self->sets.items[self->sets.items[entity->set].last_larger].added != component) {
        if (self->sets.count == UINT32_MAX) {
            return ORR_FAIL(ORR_LIMIT, "the entities have too many sets of components");
        }
        ORR_TRY(ORR_VEC_APPEND(self->reader->heap, &self->sets,
                               (component_set){.smaller = entity->set, .added = component}));
        self->sets.items[entity->set].last_larger = (uint32_t)self->sets.count - 1;
    }
    entity->set = self->sets.items[entity->set].last_larger;
    return ORR_OK;
}

static orr_status read_holders(roster *self, const orr_record *record)
{
    ORR_TRY(orr_dump_lay_out(self->reader->heap, record, &self->layout));
    /* A table that has values is counted when those are read. */
    const bool is_all = self->layout.tables[0].column_count == 1;
    orr_scan scan = orr_scan_open(self->reader, &self->layout.tables[0], 1);
    while (orr_scan_next_in_order(&scan, is_all)) {
        entity_draft *entity = find(self, (orr_entity)scan.keys[0]);
        if (entity == NULL) {
            orr_scan_refuse(&scan, "the entity has no row in %s", ENTITIES);
        } else {
            orr_scan_check(&scan, -1, add_component(self, entity, record->id));
        }
    }
    orr_scan_close(&scan);
    return outcome(self);
}

/* Rows */

static orr_status make_table(roster *self, const entity_draft *entity, orr_table **table)
{
    const orr_schema *schema = orr_world_schema(self->world);
    orr_signature signature = {.lasting = entity->lasting, .disabled = entity->disabled};
    orr_bitset *components = &signature.components;
    for (uint32_t set = entity->set; set != 0; set = self->sets.items[set].smaller) {
        orr_bitset_add(components, self->sets.items[set].added);
    }
    if (orr_bitset_has(components, ORR_LOCAL_TRANSFORM)) {
        orr_bitset_add(components, ORR_LOCAL_TO_WORLD);
    }
    if (entity->lasting != 0) {
        const orr_named_archetype *lasting = schema->archetypes[entity->lasting];
        ORR_BITSET_EACH (id, &lasting->components) {
            if (!orr_bitset_has(components, id)) {
                return ORR_FAIL(ORR_INVALID, "it is a lasting %s, and so needs a row in table %s",
                                lasting->name, schema->components[id]->name);
            }
        }
    }
    return orr_world_table(self->world, &signature, table);
}

static orr_status choose_table(roster *self, entity_draft *entity)
{
    ORR_TRY(entity->parent != ORR_NONE ? add_component(self, entity, ORR_PARENT) : ORR_OK);
    ORR_TRY(orr_map_reserve(self->reader->heap, &self->tables, 1));
    const uint64_t marks = (uint64_t)entity->lasting << 8 | entity->disabled;
    /* The first entity of each kind stands for the rest. */
    uint64_t *first = orr_map_put(&self->tables, ((uint64_t)entity->set << 32 | marks) + 1);
    if (*first == 0) {
        ORR_TRY(make_table(self, entity, &entity->table));
        *first = (uint64_t)(entity - self->entities.items) + 1;
    }
    entity->table = self->entities.items[*first - 1].table;
    entity->table->arriving++;
    return ORR_OK;
}

static orr_status append_row(orr_world *world, const entity_draft *entity, uint64_t stamp)
{
    orr_table *table = entity->table;
    if (table->arriving > 0) {
        ORR_TRY(orr_world_reserve(world, table, table->arriving));
        table->arriving = 0;
    }
    orr_world_append(world, table, &entity->id, 1, stamp);
    /* At once, since freeing a world looks at the lists of its rows. */
    for (uint32_t at = 0; at < table->component_count; at++) {
        const orr_component_data *component = world->components[table->components[at]];
        const bool is_parent = table->components[at] == ORR_PARENT;
        orr_table_fill(table, &component->values, table->count - 1, table->count,
                       is_parent ? (const void *)&entity->parent : component->record->defaults);
    }
    return ORR_OK;
}

static orr_status make_rows(roster *self)
{
    orr_world *world = self->world;
    const uint64_t stamp = orr_world_stamp(world);
    for (size_t at = 0; at < self->entities.count; at++) {
        entity_draft *entity = &self->entities.items[at];
        if (!orr_dump_check(self->reader, ENTITIES, "entity", entity->id,
                            choose_table(self, entity))) {
            return outcome(self);
        }
    }
    ORR_TRY(
        orr_slots_reserve(world->heap, &world->slots, self->bounds.slots, self->entities.count));
    for (size_t at = 0; at < self->entities.count; at++) {
        ORR_TRY(orr_meter_step(self->reader->progress, 0));
        ORR_TRY(append_row(world, &self->entities.items[at], stamp));
    }
    return ORR_OK;
}

static orr_status restore_ids(roster *self)
{
    orr_world *world = self->world;
    orr_id_allocator *ids = &world->allocator;
    ORR_TRY(orr_ids_advance(ids, self->bounds));
    ORR_TRY(ORR_VEC_RESERVE(world->heap, &ids->free, self->bounds.slots));
    for (size_t left = self->free_ids.count; left > 0; left--) {
        ORR_VEC_PUSH(&ids->free, self->free_ids.items[left - 1]);
    }
    /* Slots of deleted rows, and of transactions that were open, come back as after a crash. */
    return orr_ids_reclaim(world->heap, ids, &world->slots);
}

static orr_status read_roster(roster *self)
{
    const orr_schema *schema = orr_world_schema(self->world);
    ORR_TRY(read_entities(self));
    ORR_TRY(read_free_ids(self));
    ORR_TRY(index_slots(self));
    for (size_t at = 0; at < self->entities.count; at++) {
        ORR_TRY(visit_ancestors(self, &self->entities.items[at]));
    }
    ORR_TRY(ORR_VEC_EXTEND(self->reader->heap, &self->sets, 1));
    for (orr_component id = 1; id < schema->component_limit; id++) {
        const orr_record *record = schema->components[id];
        ORR_TRY(orr_has_dump_tables(record) ? read_holders(self, record) : ORR_OK);
    }
    ORR_TRY(make_rows(self));
    return restore_ids(self);
}

void orr_dump_read_entities(orr_dump_reader *reader, orr_id_bounds bounds, orr_world *world)
{
    roster self = {.reader = reader, .world = world, .bounds = bounds};
    orr_sql_keep(reader->sql, read_roster(&self));
    ORR_VEC_FREE(&self.entities);
    ORR_VEC_FREE(&self.free_ids);
    ORR_VEC_FREE(&self.sets);
    ORR_VEC_FREE(&self.path);
    orr_free(self.by_slot);
    orr_map_free(&self.lasting);
    orr_map_free(&self.tables);
    orr_dump_layout_free(&self.layout);
}
