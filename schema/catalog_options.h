/* The catalog's tables for lists, rules, declared indexes, renames, pins and lasting archetypes,
 * for catalog_rows.c. They are made when first needed, and have rows only for what has such
 * options. */
#ifndef ORR_SCHEMA_CATALOG_OPTIONS_H
#define ORR_SCHEMA_CATALOG_OPTIONS_H

#include "schema/keys.h"
#include "schema/schema.h"
#include "schema/sql.h"

void orr_options_delete_above(orr_sql *sql, uint64_t generation);
void orr_options_write_component(orr_sql *sql, uint64_t generation, const orr_record *record);
void orr_options_write_archetype(orr_sql *sql, uint64_t generation,
                                 const orr_named_archetype *archetype);

/* Whether the rows of `generation` give an archetype its options. */
bool orr_options_hold_archetype(orr_sql *sql, uint64_t generation,
                                const orr_named_archetype *archetype);

/* What the options of a description point to. Each name has room to be too long. */
typedef struct orr_option_room {
    orr_index_room indexes;
    char names[1 + ORR_MAX_INDEXES * (1 + ORR_MAX_INDEX_FIELDS)][ORR_MAX_NAME + 2];
    size_t name_count;
} orr_option_room;

/* Adds them to `desc` and its `fields`. */
void orr_options_read_component(orr_sql *sql, orr_component id, uint64_t generation,
                                orr_component_desc *desc, orr_field_desc *fields,
                                orr_option_room *room);

#endif
