/* The world: every entity's newest committed state, in memory.
 *
 * Invariants, checked by orr_world_validate():
 *   - a living entity's slot names the one row that holds its id;
 *   - the counts of entities, and of tables and chunks with rows, are right;
 *   - the links are those of the Parent column, and have no cycle;
 *   - an entity is disabled by an ancestor exactly if its parent is disabled;
 *   - each list lies in a block that is in use.
 * Each index validates itself.
 *
 * It takes no lock of its own, but for giving out ids and finding tables, which any thread may do.
 * Its users keep a change apart from every read. */
#ifndef ORR_STORAGE_ROWS_WORLD_H
#define ORR_STORAGE_ROWS_WORLD_H

#include "base/bytes.h"
#include "base/map.h"
#include "schema/schema.h"
#include "storage/rows/component.h"
#include "storage/rows/ids.h"
#include "storage/rows/links.h"
#include "storage/rows/list.h"

enum { ORR_MAX_TABLES = 65536 };

/* Every set of components that has been asked for. Only storage/rows/archetypes.c reaches into it.
 */
typedef struct orr_archetypes {
    pthread_mutex_t mutex;
    orr_table_list by_id; /* NULL where an id is unused. */
    uint32_t lowest_unused;
    orr_map by_hash;
    orr_map edges; /* From a table and a component to the table that differs by it. */
    _Atomic(orr_table *) named[ORR_MAX_NAMED_ARCHETYPES + 1];
} orr_archetypes;

/* What the last checkpoint holds. Only storage/image_*.c reach into it. */
typedef struct orr_stored {
    uint64_t stamp;
    uint64_t schema_generation; /* 0 if nothing of this world is stored. */
    size_t schema_bytes;
    size_t free_ids;
    size_t table_list_bytes;
} orr_stored;

typedef struct orr_world {
    orr_heap *heap;
    _Atomic(const orr_schema *) schema; /* Replaced only by one that adds to it. */
    orr_slots slots;
    orr_column ids;
    orr_chunk_directory directory;
    orr_table_list tables; /* The listed ones. It only grows. */
    size_t entity_count;
    size_t most_entities;   /* At any time since the last fence. */
    size_t occupied_tables; /* Those that have rows, */
    size_t occupied_chunks; /* and likewise. */
    orr_table *last_turned; /* See orr_table. A query catches up from here. */
    orr_links links;
    orr_list_pool *lists;  /* NULL until a component is a list. */
    orr_vec32 ruled;       /* The components that have an on_destroy rule. */
    atomic_bool has_rules; /* It may have some. Any thread may ask. */
    bool poses_stale;      /* A LocalToWorld may be behind its transforms or links. */
    atomic_uint_fast64_t clock;
    orr_stored stored;
    uint64_t fenced_at; /* The stamp of the last stored fence, or 0 if no fenced values are kept. */
    orr_id_allocator allocator;
    orr_component_data *components[ORR_MAX_COMPONENTS + 1]; /* By id. */
    orr_archetypes archetypes;
} orr_world;

/* Starts an empty world, whose maker then gives it each of the schema's components. The schema must
 * outlive it. */
void orr_world_init(orr_world *world, orr_heap *heap, const orr_schema *schema);
void orr_world_free(orr_world *world);

static inline const orr_schema *orr_world_schema(const orr_world *world)
{
    return atomic_load_explicit(&world->schema, memory_order_acquire);
}

/* A stamp above all so far. Writers mark changes with one; a reader takes one to remember how far
 * it has looked. */
static inline uint64_t orr_world_stamp(orr_world *world)
{
    return atomic_fetch_add_explicit(&world->clock, 1, memory_order_relaxed) + 1;
}

/* Reading */

/* The row of any id, or ORR_NO_LOCATION. */
static inline uint32_t orr_world_find(const orr_world *world, orr_entity entity)
{
    return orr_slots_find(&world->slots, entity);
}

static inline orr_table *orr_world_table_at(const orr_world *world, uint32_t location)
{
    return world->directory.chunks.items[orr_location_page(location)].table;
}

/* The table of any id, or NULL. */
static inline orr_table *orr_world_table_of(const orr_world *world, orr_entity entity)
{
    const uint32_t location = orr_world_find(world, entity);
    return location != ORR_NO_LOCATION ? orr_world_table_at(world, location) : NULL;
}

/* How often a table has turned. */
static inline uint64_t orr_world_turns(const orr_world *world)
{
    return world->last_turned != NULL ? world->last_turned->turn : 0;
}

/* The ids from a row on. */
static inline orr_entity *orr_world_ids_at(const orr_world *world, uint32_t location)
{
    return orr_pages_at(&world->ids.pages, location, sizeof(orr_entity));
}

/* The value of a registered component for any id, or NULL. */
static inline void *orr_world_value(const orr_world *world, orr_entity entity,
                                    orr_component component)
{
    return orr_column_find(&world->components[component]->values, orr_world_find(world, entity));
}

/* The column of a component's fenced values, or NULL if it has none that are kept up. */
static inline orr_column *orr_world_fenced(const orr_world *world,
                                           const orr_component_data *component)
{
    return world->fenced_at != 0 ? component->fenced : NULL;
}

/* A row's position in its table. */
static inline size_t orr_world_position(const orr_world *world, uint32_t location)
{
    const orr_chunk chunk = world->directory.chunks.items[orr_location_page(location)];
    return ((size_t)chunk.position << chunk.table->chunk_shift) + orr_location_row(location);
}

/* Tables. Any thread may call these. Statuses: ORR_LIMIT. */

/* The table of a signature whose parts are registered. */
orr_status orr_world_table(orr_world *world, const orr_signature *signature, orr_table **table);

/* The same for one that came from outside. A table lasts until closing, so such a signature gets a
 * new one only while half of them are left. */
orr_status orr_world_foreign_table(orr_world *world, const orr_signature *signature,
                                   orr_table **table);

/* The same, for a new set under the id that it was stored with. Statuses: ORR_CORRUPT. */
orr_status orr_world_stored_table(orr_world *world, const orr_signature *signature, uint32_t id,
                                  orr_table **table);

/* The table of a named archetype, or for 0 of no components. Statuses: ORR_NOT_FOUND. */
orr_status orr_world_named_table(orr_world *world, orr_archetype archetype, orr_table **table);

/* The table that has `component` if `from` lacks it, and the other way round. LocalToWorld goes
 * with LocalTransform. */
orr_status orr_world_table_toggling(orr_world *world, const orr_table *from,
                                    orr_component component, orr_table **table);

/* The table that differs from `from` in being disabled so. */
orr_status orr_world_table_disabling(orr_world *world, const orr_table *from, uint32_t disabled,
                                     orr_table **table);

/* A signature as it is stored. docs/file-format.md has the layout. */
void orr_put_signature(orr_encoder *out, const orr_component *components, uint32_t count,
                       orr_archetype lasting, uint32_t disabled);

static inline void orr_put_signature_of(orr_encoder *out, const orr_table *table)
{
    orr_put_signature(out, table->components, table->component_count, table->lasting,
                      table->disabled);
}

/* Statuses: ORR_CORRUPT unless it is one that an entity can have. */
orr_status orr_take_signature(orr_byte_reader *in, const orr_schema *schema,
                              orr_signature *signature);

/* Changing rows. Rows arrive at the end of their table. One that leaves is first a hole, and the
 * holes are closed once all arrivals are in, so that a location stays good all through a commit. */

/* Makes room for `extra` more rows. Statuses: ORR_LIMIT. */
orr_status orr_world_reserve(orr_world *world, orr_table *table, size_t extra);

/* Checks ids that were read from a file, at any alignment, before they are appended: each must be
 * within the allocator's marks, and have a slot to itself. Statuses: ORR_CORRUPT. */
orr_status orr_world_claim_stored(orr_world *world, const void *entities, size_t count);

/* Takes back the claims among any ids, which also undoes a claim that failed. */
void orr_world_unclaim(orr_world *world, const orr_entity *entities, size_t count);

/* Adds new entities, which have room and slots, and whose other columns the caller fills. */
void orr_world_append(orr_world *world, orr_table *table, const void *entities, size_t count,
                      uint64_t stamp);

/* Copies a row to the end of `table`, as far as they share columns, and leaves a hole. Gives the
 * new location. */
uint32_t orr_world_move(orr_world *world, uint32_t location, orr_table *table, uint64_t stamp);

/* Ends the entity in a row, and leaves a hole. It only writes, so it waits for no cache miss. */
static inline void orr_world_erase(orr_world *world, orr_entity entity, uint32_t location)
{
    ORR_ASSERT(orr_world_find(world, entity) == location);
    orr_slots_set(&world->slots, entity, ORR_NO_LOCATION);
    *orr_world_ids_at(world, location) = ORR_NONE;
    world->entity_count--;
}

/* Gives a row's cell of a list's column, or of its fenced values, another list. Each cell has a
 * reference. If it `is_new`, it has no list yet. */
void orr_world_put_list(orr_world *world, orr_component_data *component, const orr_column *column,
                        uint32_t location, orr_list list, bool is_new);

/* Closes a hole. True if the table's last row has moved into it. */
bool orr_world_close_hole(orr_world *world, uint32_t location, uint64_t stamp);

/* The world as a whole */

/* Fills an empty list with the tables that have rows, in an order that no history affects. */
orr_status orr_world_list_tables(const orr_world *world, orr_table_list *tables);

/* Replaces `entities` with those of `tables`, ascending. */
orr_status orr_world_list_entities(const orr_world *world, const orr_table_list *tables,
                                   orr_vec64 *entities);

/* For a child in `table`, under one in `parent`. Statuses: ORR_CORRUPT. */
orr_status orr_check_inherits(orr_entity child, const orr_table *table, const orr_table *parent);

/* Makes the links of a world that has only rows. Statuses: ORR_CORRUPT. */
orr_status orr_world_link(orr_world *world);

/* Statuses: ORR_CORRUPT. */
orr_status orr_world_validate(orr_world *world);

/* In an indexed world: a unique index in which the two of `pair` share a key, or NULL. */
const orr_index *orr_world_find_duplicate(const orr_world *world, orr_entity pair[2]);

/* For assertions about an indexed world: how many references its rows have to blocks of lists. */
size_t orr_world_list_references(const orr_world *world);

/* As orr_hash(). */
orr_status orr_world_hash(const orr_world *world, uint64_t *hash);

#endif
