/* SQL over the world. An SQLite connection in memory holds no data: every table is virtual and
 * reads through the session's transaction, so a statement sees one snapshot. */
#ifndef CLI_SQL_SQL_H
#define CLI_SQL_SQL_H

#include "cli/session/session.h"

#include <sqlite3.h>

/* Runs one statement that only reads, and puts its rows. */
bool sql_run(session *shell, const char *text, size_t length);

typedef enum sql_state {
    SQL_COMPLETE,   /* Or wrong in a way that no more text could mend. */
    SQL_INCOMPLETE, /* By the grammar. */
    SQL_UNRESOLVED  /* It names a column or a table that it does not have. */
} sql_state;

/* Parses a statement that ends outside quotes, and runs nothing. */
sql_state sql_state_of(session *shell, const char *text, size_t length);

/* These set `shell->sql` up, and give SQLite's status. */
int sql_add_tables(session *shell);
int sql_add_searches(session *shell);

/* For `shell->sql_traits`: what a plan must know of the statement, and SQLite does not tell it. */
enum {
    SQL_COLLATES = 1,  /* It has a COLLATE. */
    SQL_HAS_ROW_IN = 2 /* It has (a, b) IN. */
};

/* Hands the shell's failure to SQLite. */
int sql_fail(sqlite3_vtab *base);

/* ORR_WITH_DISABLED if the running statement names the DISABLED_COLUMN of a table, and else 0. The
 * statement's text decides this, so that no plan can change which rows a table has. */
uint32_t sql_disabled_flags(const session *shell, const char *table_name);

/* Is told of each column that the statement names. */
void sql_note_column(session *shell, const char *table_name, const char *column);

/* Gives that column's value. */
bool sql_result_disabled(session *shell, sqlite3_context *context, orr_entity entity);

/* A column's declared type is all that SQLite passes on about where a result came from. Each has
 * INT in it, for integer affinity. */
#define SQL_ENTITY "ENTITY_INT"
#define SQL_BOOL "BOOL_INT"
#define SQL_U64 "UINT64"

/* Follows the type of a column whose values are not stored. */
#define SQL_TRANSIENT " TRANSIENT"

#define SQL_DISABLED_DECLARATION ", " DISABLED_COLUMN " " SQL_BOOL " HIDDEN"

#define SQL_ALL_PARTS SIZE_MAX

/* A scalar of a field, or with no `source` an item's position in its list. */
typedef struct sql_column {
    const field *source;
    size_t part;   /* Or SQL_ALL_PARTS, for a whole array that would make the table too wide. */
    size_t member; /* Its component's position in the subject. */
    const char *name;
} sql_column;

typedef LIST(sql_column) sql_column_list;

/* The table of a list of records has a row for each item. Gives that item, or NULL for any other.
 */
const component *sql_item_of(const subject *of);

/* The columns of a table after `entity`. The list and its names last as long as `memory`. */
sql_column_list sql_columns(const subject *of, arena *memory);

/* The hidden column gives way to the user's, in name and in number. */
bool sql_has_disabled_column(const sql_column_list *columns);

#endif
