/* A connection to the catalog or a dump. It remembers its first failure and then does nothing, so a
 * run of statements needs one check at its end. */
#ifndef ORR_SCHEMA_SQL_H
#define ORR_SCHEMA_SQL_H

#include "base/error.h"

#include <sqlite3.h>

enum { ORR_SQL_STATEMENTS = 48 };

/* How messages speak of a file: "the NOUN PATH is FAULT: why", and then the advice. */
typedef struct orr_sql_words {
    const char *noun;
    const char *fault;
    const char *advice;
} orr_sql_words;

typedef struct orr_sql {
    const orr_sql_words *words;
    sqlite3 *connection;
    const char *path; /* Borrowed. */
    orr_status status;
    int code; /* SQLite's extended code for the failure. */
    size_t statement_count;
    struct {
        const char *text;
        sqlite3_stmt *handle;
    } statements[ORR_SQL_STATEMENTS];
} orr_sql;

/* Unless it is read-only, this makes a missing file. Close it even after a failure. */
void orr_sql_open(orr_sql *sql, const orr_sql_words *words, const char *path, bool read_only);
void orr_sql_close(orr_sql *sql);

/* Ends the open transaction, with a commit if nothing failed. Gives the failure and forgets it. */
orr_status orr_sql_finish(orr_sql *sql);

/* Keeps a result code of SQLite's, if it is the first failure. */
void orr_sql_note(orr_sql *sql, int code);

/* Likewise for a status of ours, with the thread's message. Gives whether all is still well. */
static inline bool orr_sql_keep(orr_sql *sql, orr_status status)
{
    sql->status = sql->status == ORR_OK ? status : sql->status;
    return sql->status == ORR_OK;
}

/* Fails with ORR_CORRUPT, unless it has failed already. */
void orr_sql_damaged(orr_sql *sql, const char *format, ...) ORR_PRINTF(2, 3);

/* Runs statements that have no parameters. */
void orr_sql_script(orr_sql *sql, const char *text);

/* Starts a statement, which is cached by the address of `text`. Each letter of `types` binds one
 * parameter: u a uint32_t, l a uint64_t, d a double, t a text or NULL, b a pointer and a uint32_t
 * size. Texts and bytes are not copied. Gives NULL after a failure. */
sqlite3_stmt *orr_sql_start(orr_sql *sql, const char *text, const char *types, ...);

/* Prepares a statement that is not cached, and frees `text`. The caller finalizes it. Gives NULL
 * after a failure. */
sqlite3_stmt *orr_sql_prepare(orr_sql *sql, sqlite3_str *text);

/* Steps the statement. False when it has no more rows, and after any failure. */
bool orr_sql_row(orr_sql *sql, sqlite3_stmt *statement);

/* Starts a statement and steps it once. */
#define ORR_SQL_RUN(sql, ...) ((void)orr_sql_row((sql), orr_sql_start((sql), __VA_ARGS__)))

static inline const char *orr_sql_text(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

/* A number out of range gives UINT32_MAX. */
static inline uint32_t orr_sql_u32(sqlite3_stmt *row, int column)
{
    const uint64_t number = (uint64_t)sqlite3_column_int64(row, column);
    return (uint32_t)ORR_MIN(number, UINT32_MAX);
}

#endif
