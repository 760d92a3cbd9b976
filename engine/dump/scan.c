#include "engine/dump/scan.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <xxhash.h>

uint64_t orr_name_hash(const char *name)
{
    return XXH3_64bits(name, strlen(name)) | 1;
}

/* Refusals */

static void refuse_with(orr_dump_reader *reader, const char *table, const char *row,
                        const char *format, va_list arguments) ORR_PRINTF(4, 0);

static void refuse_with(orr_dump_reader *reader, const char *table, const char *row,
                        const char *format, va_list arguments)
{
    char reason[ORR_MESSAGE_SIZE];
    vsnprintf(reason, sizeof reason, format, arguments);
    orr_sql_damaged(reader->sql, "table %s, %s: %s", table, row, reason);
}

void orr_dump_refuse(orr_dump_reader *reader, const char *table, const char *key, uint64_t value,
                     const char *format, ...)
{
    char row[64];
    snprintf(row, sizeof row, "row with %s %" PRIu64, key, value);
    va_list arguments;
    va_start(arguments, format);
    refuse_with(reader, table, row, format, arguments);
    va_end(arguments);
}

bool orr_dump_check(orr_dump_reader *reader, const char *table, const char *key, uint64_t value,
                    orr_status status)
{
    if (status != ORR_OK && status != ORR_NO_MEMORY) {
        orr_dump_refuse(reader, table, key, value, "%s", orr_error_message());
    }
    return orr_sql_keep(reader->sql, status);
}

static const char *shown(sqlite3_stmt *row, int column)
{
    const char *text = orr_sql_text(row, column);
    return text != NULL ? text : "NULL";
}

bool orr_scan_refuse(orr_scan *scan, const char *format, ...)
{
    const orr_dump_table *table = scan->table;
    if (!orr_dump_is_sound(scan->reader)) {
        return false;
    }
    char row[ORR_MESSAGE_SIZE / 2];
    if (table->key_count == 0) {
        snprintf(row, sizeof row, "row %" PRIu64, scan->rows);
    }
    for (int key = 0, length = 0; key < table->key_count; key++) {
        length += snprintf(row + length, sizeof row - (size_t)length, "%s %.16s %.64s",
                           key == 0 ? "row with" : " and", table->columns[key].name,
                           shown(scan->row, key));
    }
    va_list arguments;
    va_start(arguments, format);
    refuse_with(scan->reader, table->name, row, format, arguments);
    va_end(arguments);
    return false;
}

bool orr_scan_check(orr_scan *scan, int column, orr_status status)
{
    if (ORR_UNLIKELY(status != ORR_OK && status != ORR_NO_MEMORY)) {
        return orr_scan_refuse(scan, "%s%s%s", column >= 0 ? scan->table->columns[column].name : "",
                               column >= 0 ? " " : "", orr_error_message());
    }
    return orr_sql_keep(scan->reader->sql, status);
}

/* The file's tables */

static sqlite3_stmt *start_tables(orr_sql *sql)
{
    return orr_sql_start(sql,
                         "SELECT name, rootpage > 0 FROM sqlite_master "
                         "WHERE type = 'table' AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\'",
                         "");
}

void orr_dump_list_tables(orr_dump_reader *reader)
{
    orr_sql *sql = reader->sql;
    if (orr_dump_is_sound(reader)) {
        orr_sql_note(sql, sqlite3_drop_modules(sql->connection, NULL));
    }
    for (sqlite3_stmt *row = start_tables(sql); orr_sql_row(sql, row);) {
        if (sqlite3_column_int(row, 1) == 0) {
            orr_sql_damaged(sql, "table %.80s is virtual", shown(row, 0));
        } else {
            sql->status =
                orr_map_set(reader->heap, &reader->tables, orr_name_hash(shown(row, 0)), false);
        }
    }
}

bool orr_dump_has_table(const orr_dump_reader *reader, const char *name)
{
    return orr_map_find(&reader->tables, orr_name_hash(name)) != NULL;
}

void orr_dump_check_all_read(orr_dump_reader *reader)
{
    orr_sql *sql = reader->sql;
    for (sqlite3_stmt *row = start_tables(sql); orr_sql_row(sql, row);) {
        const uint64_t *is_read = orr_map_find(&reader->tables, orr_name_hash(shown(row, 0)));
        if (is_read == NULL || !*is_read) {
            orr_sql_damaged(sql, "table %.80s is of no component; drop it, or add one",
                            shown(row, 0));
        }
    }
}

/* Columns may be in any order, so the search starts at the likely place. */
static bool has_column(const orr_dump_table *table, const char *name, int likely)
{
    for (int tried = 0; tried < table->column_count; tried++) {
        if (sqlite3_stricmp(table->columns[(likely + tried) % table->column_count].name, name) ==
            0) {
            return true;
        }
    }
    return false;
}

static void check_columns(orr_sql *sql, const orr_dump_table *table, bool allows_others)
{
    enum { POSITION = 0, NAME = 1, HIDDEN = 6 };
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "PRAGMA table_xinfo(\"%w\")", table->name);
    sqlite3_stmt *row = orr_sql_prepare(sql, text);
    while (orr_sql_row(sql, row)) {
        if (sqlite3_column_int(row, HIDDEN) != 0) {
            orr_sql_damaged(sql, "table %s: the column %.80s is generated", table->name,
                            shown(row, NAME));
        } else if (!allows_others &&
                   !has_column(table, shown(row, NAME), sqlite3_column_int(row, POSITION))) {
            orr_sql_damaged(sql, "table %s: the schema has nothing for the column %.80s",
                            table->name, shown(row, NAME));
        }
    }
    sqlite3_finalize(row);
}

uint64_t orr_dump_read_format(orr_dump_reader *reader)
{
    orr_sql *sql = reader->sql;
    check_columns(sql, &orr_own_tables[ORR_TABLE_DUMP], true);
    sqlite3_stmt *row = orr_sql_start(sql, "SELECT format FROM orr_dump NOT INDEXED", "");
    const int64_t format = orr_sql_row(sql, row) ? sqlite3_column_int64(row, 0) : 0;
    return (uint64_t)ORR_MAX(format, 0);
}

/* SQLite would take a missing column named `rowid` or `oid` for the key, so they are counted. */
static void check_none_missing(orr_sql *sql, const orr_dump_table *table)
{
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "SELECT * FROM \"%w\"", table->name);
    sqlite3_stmt *all = orr_sql_prepare(sql, text);
    const int count = sqlite3_column_count(all);
    for (int wanted = 0; all != NULL && count < table->column_count && wanted <= count; wanted++) {
        int at = 0;
        while (at < count &&
               sqlite3_stricmp(sqlite3_column_name(all, at), table->columns[wanted].name) != 0) {
            at++;
        }
        if (at == count) {
            orr_sql_damaged(sql, "table %s: the column %s is missing", table->name,
                            table->columns[wanted].name);
        }
    }
    sqlite3_finalize(all);
}

/* Scans */

orr_scan orr_scan_open(orr_dump_reader *reader, const orr_dump_table *table, int column_count)
{
    orr_sql *sql = reader->sql;
    uint64_t *is_read = orr_map_find(&reader->tables, orr_name_hash(table->name));
    if (is_read == NULL) {
        orr_sql_damaged(sql, "table %s is missing", table->name);
    } else if (!*is_read) {
        *is_read = true;
        check_columns(sql, table, false);
        check_none_missing(sql, table);
    }
    sqlite3_str *text = sqlite3_str_new(NULL);
    for (int at = 0; at < column_count; at++) {
        sqlite3_str_appendf(text, "%s \"%w\"", at > 0 ? "," : "SELECT", table->columns[at].name);
    }
    sqlite3_str_appendf(text, " FROM \"%w\" NOT INDEXED", table->name);
    return (orr_scan){.reader = reader, .table = table, .row = orr_sql_prepare(sql, text)};
}

void orr_scan_close(orr_scan *scan)
{
    sqlite3_finalize(scan->row);
    scan->row = NULL;
}

bool orr_scan_next(orr_scan *scan, uint64_t done)
{
    orr_sql *sql = scan->reader->sql;
    if (sql->status != ORR_OK) {
        return false;
    }
    const int code = sqlite3_step(scan->row);
    if (code == SQLITE_ROW) {
        scan->rows++;
        return orr_sql_keep(sql, orr_meter_step(scan->reader->progress, done));
    }
    if ((code & 0xff) == SQLITE_CORRUPT || code == SQLITE_TOOBIG) {
        orr_sql_damaged(sql, "table %s, row %" PRIu64 ": %s", scan->table->name, scan->rows + 1,
                        sqlite3_errstr(code));
    }
    orr_sql_note(sql, code);
    return false;
}

bool orr_scan_next_in_order(orr_scan *scan, uint64_t done)
{
    const int64_t last[] = {scan->keys[0], scan->keys[1]};
    if (!orr_scan_next(scan, done)) {
        return false;
    }
    for (int key = 0; key < scan->table->key_count; key++) {
        scan->keys[key] = (int64_t)orr_scan_number(scan, key, 0, INT64_MAX);
    }
    if (scan->rows > 1 &&
        (scan->keys[0] != last[0] ? scan->keys[0] < last[0] : scan->keys[1] <= last[1])) {
        orr_scan_refuse(scan, "it is repeated or out of order; a table needs its primary key");
    }
    return orr_dump_is_sound(scan->reader);
}

/* Cells */

uint64_t orr_scan_number(orr_scan *scan, int column, uint64_t least, uint64_t most)
{
    const bool is_integer = sqlite3_column_type(scan->row, column) == SQLITE_INTEGER;
    const uint64_t number = (uint64_t)sqlite3_column_int64(scan->row, column);
    if (!is_integer || number < least || number > most) {
        orr_scan_refuse(scan, "%s must be an integer from %" PRIu64 " to %" PRIu64,
                        scan->table->columns[column].name, least, most);
    }
    return orr_dump_is_sound(scan->reader) ? number : 0;
}

double orr_scan_real(orr_scan *scan, int column)
{
    const int kind = sqlite3_column_type(scan->row, column);
    if (kind != SQLITE_FLOAT && kind != SQLITE_INTEGER) {
        orr_scan_refuse(scan, "%s must be a number", scan->table->columns[column].name);
    }
    return orr_dump_is_sound(scan->reader) ? sqlite3_column_double(scan->row, column) : 0;
}

const char *orr_scan_name(orr_scan *scan, int column)
{
    const int kind = sqlite3_column_type(scan->row, column);
    orr_items name = {0};
    if (kind == SQLITE_NULL || !orr_dump_is_sound(scan->reader) ||
        !orr_scan_check(scan, column,
                        orr_cell_read_bytes(scan->row, column, ORR_MAX_NAME, &name))) {
        return NULL;
    }
    if (kind != SQLITE_TEXT || strlen((const char *)name.bytes) != name.count) {
        orr_scan_refuse(scan, "%s must be a name", scan->table->columns[column].name);
        return NULL;
    }
    return (const char *)name.bytes;
}

uint32_t orr_scan_choice(orr_scan *scan, int column, orr_choice choice)
{
    const uint32_t value = orr_choice_value(choice, orr_scan_name(scan, column));
    if (value == UINT32_MAX) {
        orr_scan_refuse(scan, "%s cannot be %.64s", scan->table->columns[column].name,
                        shown(scan->row, column));
    }
    return orr_dump_is_sound(scan->reader) ? value : 0;
}
