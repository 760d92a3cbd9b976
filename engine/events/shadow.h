/* The shadow: a copy of the ids and the chosen values as of the last fence, row for row.
 *
 * It has every table with a chosen component, or under `has_every_table` all. It has a reference to
 * each of its lists. It is used with the latch held. */
#ifndef ORR_ENGINE_EVENTS_SHADOW_H
#define ORR_ENGINE_EVENTS_SHADOW_H

#include "storage/rows/world.h"

typedef struct orr_shadow_column {
    orr_component_data *component;
    uint8_t *values; /* By position. NULL for a tag. */
} orr_shadow_column;

typedef struct orr_shadow_table {
    const orr_table *table;
    size_t count;
    size_t capacity;
    orr_entity *ids;
    uint32_t column_count;
    orr_shadow_column columns[]; /* In the order of their components. */
} orr_shadow_table;

/* Zeroed, it is of no world. */
typedef struct orr_shadow {
    orr_world *world;
    orr_bitset components;
    bool has_every_table;
    ORR_VEC(orr_shadow_table *) tables; /* By id. NULL for one that it leaves out. */
    size_t tables_seen;                 /* Of the world's list. */
    uint64_t stamp;                     /* The world has no other change up to this. */
} orr_shadow;

/* Copies the world into a zeroed shadow. After a failure, free it. */
orr_status orr_shadow_start(orr_shadow *shadow, orr_world *world, const orr_bitset *components,
                            bool has_every_table);

/* Before its world ends. It is then zeroed. */
void orr_shadow_free(orr_shadow *shadow);

/* Gives the world's new tables empty shadows. */
orr_status orr_shadow_add_tables(orr_shadow *shadow);

/* Once it has every change: marks the moment, from which commits note the rows that they write. */
void orr_shadow_settle(orr_shadow *shadow);

static inline orr_shadow_table *orr_shadow_of(const orr_shadow *shadow, const orr_table *table)
{
    return table->id < shadow->tables.count ? shadow->tables.items[table->id] : NULL;
}

/* NULL if the table lacks the component. */
orr_shadow_column *orr_shadow_column_of(orr_shadow_table *table, orr_component component);

static inline uint8_t *orr_shadow_value(const orr_shadow_column *column, size_t position)
{
    return column->values != NULL ? column->values + position * column->component->values.size
                                  : NULL;
}

/* Gives it as many rows as its table. New ones have empty lists, and must then be copied. */
orr_status orr_shadow_resize(orr_heap *heap, orr_shadow_table *table);

/* Copies one row's value from the world. */
void orr_shadow_copy_value(const orr_shadow_column *column, size_t position, uint32_t location);

/* Copies one whole row. */
void orr_shadow_copy_row(orr_shadow_table *table, size_t position);

#endif
