/* The tables of a dump, and their columns. This is a stored format: docs/dump.md describes it.
 *
 * No name of a user's can meet one of ours. A component's cannot start with "orr_" or "sqlite_",
 * and differs from every other in more than case. A field's has no dot. */
#ifndef ORR_ENGINE_DUMP_TABLES_H
#define ORR_ENGINE_DUMP_TABLES_H

#include "base/vec.h"
#include "engine/dump/cells.h"

enum {
    ORR_DUMP_FORMAT = 1,
    ORR_DUMP_WIDTH = 1000, /* The most scalars in one table. SQLite allows 2,000 columns. */
    ORR_DUMP_MOST_TABLES = 2 + ORR_MAX_COMPONENT_SIZE / ORR_DUMP_WIDTH /* Of one component. */
};

typedef struct orr_dump_column {
    char name[2 * (ORR_MAX_NAME + 1)];
    const char *declaration; /* Its type after a space, or "". */
} orr_dump_column;

typedef struct orr_dump_table {
    char name[ORR_MAX_NAME + 32];
    const orr_dump_column *columns;
    int column_count;
    int key_count; /* The first columns are its primary key, if it has one. */
} orr_dump_table;

/* The tables that every dump has. */
typedef enum orr_own_table {
    ORR_TABLE_DUMP,
    ORR_TABLE_COMPONENTS,
    ORR_TABLE_FIELDS,
    ORR_TABLE_INDEX_FIELDS,
    ORR_TABLE_ARCHETYPES,
    ORR_TABLE_ARCHETYPE_COMPONENTS,
    ORR_TABLE_SEND_RULES,
    ORR_TABLE_ENTITIES,
    ORR_TABLE_FREE_IDS,
    ORR_TABLE_INVALID_VALUES,
    ORR_OWN_TABLES
} orr_own_table;

extern const orr_dump_table orr_own_tables[ORR_OWN_TABLES];

/* Parent is a column of the entities, and LocalToWorld goes with LocalTransform. */
static inline bool orr_has_dump_tables(const orr_record *record)
{
    return record != NULL && record->id != ORR_PARENT && record->id != ORR_LOCAL_TO_WORLD;
}

typedef enum orr_dump_form {
    ORR_FORM_PRESENCE, /* A tag, or transient. */
    ORR_FORM_RECORD,
    ORR_FORM_BYTES, /* Or text. */
    ORR_FORM_ITEMS
} orr_dump_form;

/* One component's tables. The first has a row for each entity that has it. The scalars of a record,
 * or of an item, fill the tables from `first_of_scalars` on, after each one's key. */
typedef struct orr_dump_layout {
    orr_dump_form form;
    size_t first_of_scalars;
    size_t table_count;
    orr_dump_table tables[ORR_DUMP_MOST_TABLES];
    ORR_VEC(orr_scalar) scalars;
    ORR_VEC(orr_dump_column) columns;
} orr_dump_layout;

/* Fills a layout that is zeroed or has been used. Free it even after a failure. */
orr_status orr_dump_lay_out(orr_heap *heap, const orr_record *record, orr_dump_layout *layout);
void orr_dump_layout_free(orr_dump_layout *layout);

#endif
