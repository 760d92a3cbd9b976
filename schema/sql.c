#include "schema/sql.h"

#include "base/assert.h"

#include <stdarg.h>
#include <stdio.h>

enum { BUSY_MILLISECONDS = 5000 };

void orr_sql_damaged(orr_sql *sql, const char *format, ...)
{
    if (sql->status != ORR_OK) {
        return;
    }
    char reason[ORR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    /* It may quote the damaged file. */
    for (char *letter = reason; *letter != '\0'; letter++) {
        *letter = (char)(*letter >= ' ' && *letter <= '~' ? *letter : '?');
    }
    sql->status = ORR_FAIL(ORR_CORRUPT, "the %s %s is %s: %s%s", sql->words->noun, sql->path,
                           sql->words->fault, reason, sql->words->advice);
}

void orr_sql_note(orr_sql *sql, int code)
{
    const int kind = code & 0xff;
    if (sql->status != ORR_OK || kind == SQLITE_OK || kind == SQLITE_ROW || kind == SQLITE_DONE) {
        return;
    }
    sql->code = code;
    const int number = sqlite3_system_errno(sql->connection);
    switch (kind) {
    case SQLITE_NOMEM:
        sql->status = ORR_NO_MEMORY;
        break;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        sql->status = ORR_BUSY;
        break;
    case SQLITE_FULL:
        sql->status = ORR_FULL;
        break;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
    case SQLITE_PERM:
        if (number != 0) {
            sql->status =
                orr_fail_system(number, "cannot use the %s %s", sql->words->noun, sql->path);
            return;
        }
        sql->status = ORR_IO;
        break;
    default:
        orr_sql_damaged(sql, "%s", sqlite3_errmsg(sql->connection));
        return;
    }
    orr_set_message("cannot use the %s %s: %s", sql->words->noun, sql->path, sqlite3_errstr(code));
}

void orr_sql_open(orr_sql *sql, const orr_sql_words *words, const char *path, bool read_only)
{
    /* A file from elsewhere runs no code of its own, and a misspelt name is an error. */
    static const int switched_off[] = {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW,
                                       SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_DQS_DML};
    const int mode = read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    *sql = (orr_sql){.words = words, .path = path};
    /* One thread at a time uses a connection, so SQLite need not lock it for every cell. */
    orr_sql_note(sql, sqlite3_open_v2(path, &sql->connection, mode | SQLITE_OPEN_NOMUTEX, NULL));
    if (sql->status != ORR_OK) {
        return;
    }
    sqlite3_extended_result_codes(sql->connection, 1);
    sqlite3_busy_timeout(sql->connection, BUSY_MILLISECONDS);
    for (size_t at = 0; at < ORR_COUNT_OF(switched_off); at++) {
        sqlite3_db_config(sql->connection, switched_off[at], 0, (int *)NULL);
    }
    orr_sql_script(sql, "PRAGMA synchronous = EXTRA; PRAGMA cell_size_check = ON");
}

void orr_sql_close(orr_sql *sql)
{
    while (sql->statement_count > 0) {
        sqlite3_finalize(sql->statements[--sql->statement_count].handle);
    }
    sqlite3_close(sql->connection);
    sql->connection = NULL;
}

orr_status orr_sql_finish(orr_sql *sql)
{
    for (size_t at = 0; at < sql->statement_count; at++) {
        sqlite3_reset(sql->statements[at].handle);
    }
    if (sql->connection != NULL && !sqlite3_get_autocommit(sql->connection)) {
        orr_sql_script(sql, "COMMIT");
        if (!sqlite3_get_autocommit(sql->connection)) {
            sqlite3_exec(sql->connection, "ROLLBACK", NULL, NULL, NULL);
        }
    }
    const orr_status status = sql->status;
    sql->status = ORR_OK;
    return status;
}

void orr_sql_script(orr_sql *sql, const char *text)
{
    if (sql->status == ORR_OK) {
        orr_sql_note(sql, sqlite3_exec(sql->connection, text, NULL, NULL, NULL));
    }
}

static sqlite3_stmt *prepare(orr_sql *sql, const char *text)
{
    for (size_t at = 0; at < sql->statement_count; at++) {
        if (sql->statements[at].text == text) {
            sqlite3_reset(sql->statements[at].handle);
            return sql->statements[at].handle;
        }
    }
    ORR_ASSERT(sql->statement_count < ORR_SQL_STATEMENTS);
    sqlite3_stmt *statement = NULL;
    orr_sql_note(sql, sqlite3_prepare_v2(sql->connection, text, -1, &statement, NULL));
    if (statement != NULL) {
        sql->statements[sql->statement_count].text = text;
        sql->statements[sql->statement_count++].handle = statement;
    }
    return statement;
}

sqlite3_stmt *orr_sql_prepare(orr_sql *sql, sqlite3_str *text)
{
    sqlite3_stmt *statement = NULL;
    orr_sql_note(sql, sqlite3_str_errcode(text));
    char *whole = sqlite3_str_finish(text);
    if (sql->status == ORR_OK) {
        orr_sql_note(sql, sqlite3_prepare_v2(sql->connection, whole, -1, &statement, NULL));
    }
    sqlite3_free(whole);
    return statement;
}

static int bind(sqlite3_stmt *statement, int parameter, char type, va_list *arguments)
{
    switch (type) {
    case 'u':
        return sqlite3_bind_int64(statement, parameter, va_arg(*arguments, uint32_t));
    case 'l':
        return sqlite3_bind_int64(statement, parameter, (int64_t)va_arg(*arguments, uint64_t));
    case 'd':
        return sqlite3_bind_double(statement, parameter, va_arg(*arguments, double));
    case 't':
        return sqlite3_bind_text(statement, parameter, va_arg(*arguments, const char *), -1,
                                 SQLITE_STATIC);
    default: {
        const void *bytes = va_arg(*arguments, const void *);
        return sqlite3_bind_blob64(statement, parameter, bytes, va_arg(*arguments, uint32_t),
                                   SQLITE_STATIC);
    }
    }
}

sqlite3_stmt *orr_sql_start(orr_sql *sql, const char *text, const char *types, ...)
{
    sqlite3_stmt *statement = sql->status == ORR_OK ? prepare(sql, text) : NULL;
    va_list arguments;
    va_start(arguments, types);
    for (int at = 0; types[at] != '\0' && sql->status == ORR_OK; at++) {
        orr_sql_note(sql, bind(statement, at + 1, types[at], &arguments));
    }
    va_end(arguments);
    return sql->status == ORR_OK ? statement : NULL;
}

bool orr_sql_row(orr_sql *sql, sqlite3_stmt *statement)
{
    if (sql->status != ORR_OK) {
        return false;
    }
    const int code = sqlite3_step(statement);
    orr_sql_note(sql, code);
    return code == SQLITE_ROW;
}
