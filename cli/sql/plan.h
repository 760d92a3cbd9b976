/* How a table finds its entities: by id, parent, index or scan. Each way gives at least the
 * entities that meet the constraints, since SQLite tests every row again. */
#ifndef CLI_SQL_PLAN_H
#define CLI_SQL_PLAN_H

#include "cli/sql/sql.h"

typedef struct world_table {
    sqlite3_vtab base;
    session *shell;
    const subject *of;
    const component *item; /* As sql_item_of() gives. */
    sql_column_list columns;
    bool has_disabled_column; /* After those. */
    sqlite3_stmt *echo;       /* Of SQL_ECHO. */
    arena memory;
} world_table;

/* The entities of one pass over a table. */
typedef struct candidates {
    const orr_entity *entities;
    size_t count;
    bool may_stray; /* One may not be of this table: see table_has(). */

    entity_list all; /* Kept for the next scan, as in a join. */
    bool has_all;
    orr_results found;
    entity_list listed; /* All that was found for the values of an IN. */
    orr_entity single;
} candidates;

/* SQLite's xBestIndex. */
int table_best_index(sqlite3_vtab *base, sqlite3_index_info *info);

/* Carries out a plan, from what SQLite gives xFilter. `flags` are ORR_WITH_DISABLED or 0. */
bool find_candidates(const world_table *self, uint32_t flags, int plan_number, size_t count,
                     sqlite3_value **values, candidates *rows);

/* Whether a scan with `flags` would give an entity. */
bool table_has(const world_table *self, uint32_t flags, orr_entity entity, bool *is_member);

#endif
