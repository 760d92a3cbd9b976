/* SQL over the world. An SQLite connection in memory holds no data: every table is virtual and
 * reads through the session's transaction, so a statement sees one snapshot. */
#ifndef CLI_SQL_SQL_H
#define CLI_SQL_SQL_H

#include "cli/session/session.h"

#include <sqlite3.h>

/* Runs one statement that only reads, and puts its rows. */
bool sql_run(session *shell, const char *text, size_t length);

/* Both register modules with `shell->sql`, and give SQLite's status. */
int sql_add_tables(session *shell);
int sql_add_searches(session *shell);

/* Hands the shell's failure to SQLite. */
int sql_fail(sqlite3_vtab *base);

/* A column's declared type is all that SQLite passes on about where a result came from. Each has
 * INT in it, for integer affinity. */
#define SQL_ENTITY "ENTITY_INT"
#define SQL_BOOL "BOOL_INT"
#define SQL_U64 "UINT64"

/* A scalar of a field. */
typedef struct sql_column {
    const field *source;
    size_t part;
    size_t member; /* Its component's position in the subject. */
    char *name;
} sql_column;

typedef LIST(sql_column) sql_column_list;

/* The columns of a table after `entity`. The list and its names last as long as `memory`. */
sql_column_list sql_columns(const subject *of, arena *memory);

#endif
