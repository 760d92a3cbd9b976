#include "cli/sql/sql.h"

#include "cli/model/list.h"
#include "cli/sql/keys.h"
#include "cli/text/number.h"
#include "cli/text/progress.h"
#include "cli/text/sql_tokens.h"

#include <string.h>

enum {
    STEPS_BETWEEN_CHECKS = 20000,
    MOST_CONFINED_VALUE = 64 << 20,
    MOST_CONFINED_MEMORY = 1 << 30
};
typedef enum { PLAIN, ENTITY, BOOLEAN, UNSIGNED } column_kind;

static int is_cancelled(void *context)
{
    (void)context;
    return progress_is_cancelled();
}

/* A sort stays in memory, since it would otherwise fill the server's disk. The limit on that is for
 * all of the process's statements together. */
static int confine(sqlite3 *sql)
{
    sqlite3_hard_heap_limit64(MOST_CONFINED_MEMORY);
    sqlite3_limit(sql, SQLITE_LIMIT_LENGTH, MOST_CONFINED_VALUE);
    sqlite3_limit(sql, SQLITE_LIMIT_ATTACHED, 0);
    return sqlite3_exec(sql, "PRAGMA temp_store = MEMORY", NULL, NULL, NULL);
}

/* SQLite asks this of every column that a statement names, before it optimises any away. */
static int authorise(void *context, int action, const char *name, const char *column,
                     const char *database, const char *view)
{
    (void)database, (void)view;
    session *shell = context;
    if (action == SQLITE_READ) {
        sql_note_column(shell, name, column);
    }
    /* A pragma acts as it is parsed, even under EXPLAIN, and some act on the whole process. */
    return action == SQLITE_PRAGMA && shell->sql_is_confined &&
                   sqlite3_strlike("table%info", name, 0) != 0
               ? SQLITE_DENY
               : SQLITE_OK;
}

static bool open_connection(session *shell)
{
    int status =
        sqlite3_open_v2(":memory:", &shell->sql, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (status == SQLITE_OK) {
        /* Or a misspelt name in double quotes would be taken for text. */
        sqlite3_db_config(shell->sql, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
        sqlite3_progress_handler(shell->sql, STEPS_BETWEEN_CHECKS, is_cancelled, NULL);
        status = sql_add_searches(shell);
    }
    status = status == SQLITE_OK ? sql_add_collation(shell->sql) : status;
    status = status == SQLITE_OK ? sql_add_tables(shell) : status;
    status = status == SQLITE_OK && shell->sql_is_confined ? confine(shell->sql) : status;
    status = status == SQLITE_OK ? sqlite3_set_authorizer(shell->sql, authorise, shell) : status;
    if (status != SQLITE_OK) {
        sqlite3_close(shell->sql);
        shell->sql = NULL;
    }
    return status == SQLITE_OK || FAIL("cannot start SQLite: %s", sqlite3_errstr(status));
}

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Suggests among the tables that the statement mentions. */
static void hint_at_column(session *shell, const char *statement, const char *wanted)
{
    /* Newer releases of SQLite repeat a name's quotes, and add advice. */
    if (wanted[0] == '"') {
        wanted =
            arena_keep(&shell->scratch, allocated(strndup(wanted + 1, strcspn(wanted + 1, "\""))));
    }
    const char *dot = strrchr(wanted, '.');
    suggestion search = {.wanted = dot != NULL ? dot + 1 : wanted};
    suggestion_offer(&search, DISABLED_COLUMN);
    buffer listing = {0};
    for (size_t at = 0; at < shell->schema.subjects.count; at++) {
        const subject *each = &shell->schema.subjects.items[at];
        if (strcasestr(statement, each->name) == NULL) {
            continue;
        }
        const sql_column_list columns = sql_columns(each, &shell->scratch);
        buffer_format(&listing, "; %s has entity", each->name);
        for (size_t column = 0; column < columns.count; column++) {
            suggestion_offer(&search, columns.items[column].name);
            buffer_join(&listing, ", ", columns.items[column].name);
        }
    }
    if (!suggestion_hint(&search)) {
        failure_append("%.400s", buffer_text(&listing));
    }
    buffer_free(&listing);
}

static bool fail_statement(session *shell, const char *statement)
{
    TRY(keep_going());
    const char *message = sqlite3_errmsg(shell->sql);
    const char *table_name = after(message, "no such table: ");
    const char *column_name = after(message, "no such column: ");
    if (table_name != NULL && find_subject(&shell->schema, table_name) == NULL) {
        return FAIL_IN("no such table");
    }
    failure_set("%s", message);
    if (shell->sql_is_confined && sqlite3_errcode(shell->sql) == SQLITE_NOMEM) {
        failure_append("; statements may take %d MiB in all", MOST_CONFINED_MEMORY >> 20);
    } else if (table_name != NULL) {
        failure_append("; a name with a dot goes in double quotes");
    } else if (column_name != NULL) {
        hint_at_column(shell, statement, column_name);
    }
    return false;
}

static column_kind kind_of(const char *declared)
{
    return declared == NULL                      ? PLAIN
           : after(declared, SQL_ENTITY) != NULL ? ENTITY
           : after(declared, SQL_BOOL) != NULL   ? BOOLEAN
           : after(declared, SQL_U64) != NULL    ? UNSIGNED
                                                 : PLAIN;
}

/* JSON keys must differ, so a repeated name is numbered as SQLite numbers a subquery's. */
static void declare_columns(session *shell, sqlite3_stmt *statement, column_kind *kinds)
{
    name_map seen = {0};
    buffer *name = &shell->word;
    for (int at = 0; at < sqlite3_column_count(statement); at++) {
        const char *declared = sqlite3_column_decltype(statement, at);
        kinds[at] = kind_of(declared);
        buffer_cut(name, 0);
        const char *heading = sqlite3_column_name(statement, at);
        buffer_add_text(name, heading != NULL ? heading : "?");
        const size_t length = name->length;
        for (size_t number = 1, unused; map_get(&seen, name->bytes, &unused); number++) {
            buffer_cut(name, length);
            buffer_format(name, ":%zu", number);
        }
        map_put(&seen, name->bytes, 0);
        const bool is_unstored = declared != NULL && strstr(declared, SQL_TRANSIENT) != NULL;
        (is_unstored ? add_unstored_column : add_column)(&shell->out, name->bytes, NULL);
    }
    map_free(&seen);
}

static void put_blob(session *shell, sqlite3_stmt *statement, int at)
{
    const unsigned char *bytes = sqlite3_column_blob(statement, at);
    buffer_cut(&shell->word, 0);
    add_hex(&shell->word, bytes, (size_t)sqlite3_column_bytes(statement, at));
    put_text(&shell->out, shell->word.bytes);
}

static void put_column(session *shell, sqlite3_stmt *statement, int at, column_kind kind)
{
    output *out = &shell->out;
    const int type = sqlite3_column_type(statement, at);
    if (type == SQLITE_INTEGER) {
        const int64_t number = sqlite3_column_int64(statement, at);
        if (kind == ENTITY && number > 0) {
            put_entity(out, (orr_entity)number);
        } else if (kind == BOOLEAN && (number == 0 || number == 1)) {
            put_bool(out, number == 1);
        } else {
            put_integer(out, number);
        }
    } else if (type == SQLITE_FLOAT) {
        put_real(out, sqlite3_column_double(statement, at));
    } else if (type == SQLITE_BLOB) {
        put_blob(shell, statement, at);
    } else {
        const char *text = (const char *)sqlite3_column_text(statement, at);
        uint64_t number;
        if (kind == UNSIGNED && text != NULL && parse_count(text, &number) && number > INT64_MAX) {
            put_count(out, number);
        } else {
            put_text(out, text);
        }
    }
}

static bool put_rows(session *shell, sqlite3_stmt *statement, const char *text)
{
    const int count = sqlite3_column_count(statement);
    column_kind *kinds = session_scratch(shell, (size_t)count, sizeof *kinds);
    declare_columns(shell, statement, kinds);
    int status;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        for (int at = 0; at < count; at++) {
            put_column(shell, statement, at, kinds[at]);
        }
        TRY(end_row(&shell->out));
    }
    return status == SQLITE_DONE || fail_statement(shell, text);
}

static bool check_is_last(session *shell, const char *rest)
{
    sqlite3_stmt *another;
    const bool is_last =
        sqlite3_prepare_v2(shell->sql, rest, -1, &another, NULL) == SQLITE_OK && another == NULL;
    sqlite3_finalize(another);
    return is_last || FAIL("a line holds one statement, but %s follows it", QUOTED(rest));
}

sql_state sql_state_of(session *shell, const char *text, size_t length)
{
    /* An earlier Ctrl-C must not break the parse off. */
    progress_start();
    sqlite3_stmt *statement = NULL;
    const bool has_failed =
        (shell->sql != NULL || open_connection(shell)) &&
        sqlite3_prepare_v2(shell->sql, text, (int)length, &statement, NULL) != SQLITE_OK;
    const char *message = has_failed ? sqlite3_errmsg(shell->sql) : "";
    const sql_state state = strcmp(message, "incomplete input") == 0 ? SQL_INCOMPLETE
                            : after(message, "no such column") != NULL ||
                                    after(message, "no such table") != NULL ||
                                    after(message, "no tables specified") != NULL
                                ? SQL_UNRESOLVED
                                : SQL_COMPLETE;
    sqlite3_finalize(statement);
    return state;
}

static unsigned traits_of(const char *text)
{
    /* For each open bracket: whether it is a function's, and whether it has had a comma. */
    enum { IS_CALL = 1, HAS_COMMA = 2 };
    LIST(unsigned) open = {0};
    unsigned traits = 0, closed = 0;
    bool follows_name = false;
    for (sql_token token; (token = sql_token_at(text)).kind != TOKEN_END; text = token.end) {
        if (token_is_blank(&token)) {
            continue;
        }
        traits |= token_is(&token, "collate") ? SQL_COLLATES : 0;
        traits |= token_is(&token, "in") && closed == HAS_COMMA ? SQL_HAS_ROW_IN : 0;
        if (token_is(&token, "(")) {
            LIST_ADD(&open, follows_name ? IS_CALL : 0);
        } else if (token_is(&token, ",") && open.count > 0) {
            open.items[open.count - 1] |= HAS_COMMA;
        }
        /* A row may stand in more brackets than its own. */
        const bool closes = token_is(&token, ")") && open.count > 0;
        closed = closes ? open.items[--open.count] | (closed == HAS_COMMA ? HAS_COMMA : 0) : 0;
        follows_name = token.kind == TOKEN_WORD &&
                       !sqlite3_keyword_check(token.start, (int)(token.end - token.start));
    }
    free(open.items);
    return traits;
}

bool sql_run(session *shell, const char *text, size_t length)
{
    TRY(shell->sql != NULL || open_connection(shell));
    text = arena_keep(&shell->scratch, allocated(strndup(text, length)));
    map_free(&shell->sql_disabled);
    shell->sql_traits = traits_of(text);
    sqlite3_stmt *statement;
    const char *rest;
    if (sqlite3_prepare_v2(shell->sql, text, -1, &statement, &rest) != SQLITE_OK) {
        return fail_statement(shell, text);
    }
    const bool ok = (sqlite3_stmt_readonly(statement) || FAIL("SQL here only reads")) &&
                    check_is_last(shell, rest) && put_rows(shell, statement, text);
    sqlite3_finalize(statement);
    return ok;
}
