/* The spatial searches as table-valued functions: search_near('Position', x, y, radius). */
#include "cli/session/search.h"
#include "cli/sql/sql.h"

#include <string.h>

enum { ENTITY_COLUMN, DISTANCE_COLUMN, FIRST_ARGUMENT, MAX_ARGUMENTS = 1 + MAX_SEARCH_NUMBERS };
enum { AFTER_ARGUMENTS = FIRST_ARGUMENT + MAX_ARGUMENTS };

static const char PREFIX[] = "search_";

typedef struct search_table {
    sqlite3_vtab base;
    session *shell;
    const search_kind *kind;
    char name[32];
} search_table;

typedef struct search_cursor {
    sqlite3_vtab_cursor base;
    orr_results hits;
    size_t position, count;
} search_cursor;

static int search_connect(sqlite3 *sql, void *context, int count, const char *const *words,
                          sqlite3_vtab **made, char **error)
{
    (void)count, (void)error;
    const int status = sqlite3_declare_vtab(
        sql, "CREATE TABLE x(entity " SQL_ENTITY ", distance REAL, \"$0\" HIDDEN, \"$1\" HIDDEN, "
             "\"$2\" HIDDEN, \"$3\" HIDDEN, \"$4\" HIDDEN, \"$5\" HIDDEN, \"$6\" HIDDEN, "
             "\"$7\" HIDDEN" SQL_DISABLED_DECLARATION ")");
    if (status == SQLITE_OK) {
        search_table *self = allocate(1, sizeof *self);
        self->shell = context;
        self->kind = SEARCHES;
        while (strcmp(self->kind->name, words[0] + strlen(PREFIX)) != 0) {
            self->kind++;
        }
        snprintf(self->name, sizeof self->name, "%s", words[0]);
        *made = &self->base;
    }
    return status;
}

static int search_disconnect(sqlite3_vtab *base)
{
    free(base);
    return SQLITE_OK;
}

static int search_best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
    (void)base;
    int constraints[MAX_ARGUMENTS];
    memset(constraints, -1, sizeof constraints);
    for (int at = 0; at < info->nConstraint; at++) {
        const struct sqlite3_index_constraint *each = &info->aConstraint[at];
        if (each->iColumn >= FIRST_ARGUMENT && each->iColumn < AFTER_ARGUMENTS &&
            each->op == SQLITE_INDEX_CONSTRAINT_EQ) {
            if (!each->usable) {
                return SQLITE_CONSTRAINT;
            }
            constraints[each->iColumn - FIRST_ARGUMENT] = at;
        }
    }
    for (int at = 0; at < MAX_ARGUMENTS && constraints[at] >= 0; at++) {
        info->aConstraintUsage[constraints[at]].argvIndex = at + 1;
        info->aConstraintUsage[constraints[at]].omit = 1;
    }
    info->estimatedCost = 100;
    info->estimatedRows = 20;
    return SQLITE_OK;
}

static int search_open(sqlite3_vtab *base, sqlite3_vtab_cursor **made)
{
    (void)base;
    search_cursor *cursor = allocate(1, sizeof *cursor);
    cursor->hits = ORR_INIT(orr_results);
    *made = &cursor->base;
    return SQLITE_OK;
}

static int search_close(sqlite3_vtab_cursor *base)
{
    orr_results_free(&((search_cursor *)base)->hits);
    free(base);
    return SQLITE_OK;
}

static bool find_hits(const search_table *self, search_cursor *cursor, size_t count,
                      sqlite3_value **values)
{
    TRY((count > 0 && sqlite3_value_type(values[0]) == SQLITE_TEXT) ||
        FAIL("the first argument is a component's name in single quotes"));
    const component *of =
        find_spatial(&self->shell->schema, allocated((void *)sqlite3_value_text(values[0])));
    TRY(of != NULL);
    note_values_read(self->shell, of);
    const size_t wanted = search_numbers(self->kind, of);
    TRY(count - 1 == wanted || FAIL("%s is %uD, so %zu numbers follow it, not %zu", of->desc.name,
                                    of->spatial->type.dimensions, wanted, count - 1));
    double numbers[MAX_SEARCH_NUMBERS];
    for (size_t at = 0; at < wanted; at++) {
        const int type = sqlite3_value_numeric_type(values[at + 1]);
        if (type == SQLITE_NULL) {
            return true;
        }
        TRY(type == SQLITE_INTEGER || type == SQLITE_FLOAT ||
            FAIL("argument %zu is not a number", at + 2));
        numbers[at] = sqlite3_value_double(values[at + 1]);
    }
    TRY(run_search(self->shell->txn, self->kind, of, numbers, 0,
                   sql_disabled_flags(self->shell, self->name), &cursor->hits));
    cursor->count = cursor->hits.count;
    return true;
}

static int search_filter(sqlite3_vtab_cursor *base, int number, const char *name, int count,
                         sqlite3_value **values)
{
    (void)number, (void)name;
    const search_table *self = (search_table *)base->pVtab;
    search_cursor *cursor = (search_cursor *)base;
    cursor->position = cursor->count = 0;
    if (find_hits(self, cursor, (size_t)count, values)) {
        return SQLITE_OK;
    }
    failure_prefix("%s", self->name);
    return sql_fail(base->pVtab);
}

static int search_next(sqlite3_vtab_cursor *base)
{
    ((search_cursor *)base)->position++;
    return SQLITE_OK;
}

static int search_is_done(sqlite3_vtab_cursor *base)
{
    return ((search_cursor *)base)->position >= ((search_cursor *)base)->count;
}

static int search_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
    *id = (sqlite3_int64)((search_cursor *)base)->position;
    return SQLITE_OK;
}

static int search_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    const search_cursor *cursor = (search_cursor *)base;
    const search_table *self = (search_table *)base->pVtab;
    if (column == AFTER_ARGUMENTS) {
        return sql_result_disabled(self->shell, context, cursor->hits.entities[cursor->position])
                   ? SQLITE_OK
                   : sql_fail(base->pVtab);
    }
    if (column == ENTITY_COLUMN) {
        sqlite3_result_int64(context, (sqlite3_int64)cursor->hits.entities[cursor->position]);
    } else if (column == DISTANCE_COLUMN && self->kind->has_distances) {
        sqlite3_result_double(context, cursor->hits.distances[cursor->position]);
    }
    return SQLITE_OK;
}

int sql_add_searches(session *shell)
{
    static const sqlite3_module module = {.xConnect = search_connect,
                                          .xBestIndex = search_best_index,
                                          .xDisconnect = search_disconnect,
                                          .xOpen = search_open,
                                          .xClose = search_close,
                                          .xFilter = search_filter,
                                          .xNext = search_next,
                                          .xEof = search_is_done,
                                          .xColumn = search_column,
                                          .xRowid = search_rowid};
    int status = SQLITE_OK;
    for (size_t at = 0; status == SQLITE_OK && at < SEARCH_KINDS; at++) {
        char name[32];
        snprintf(name, sizeof name, "%s%s", PREFIX, SEARCHES[at].name);
        status = sqlite3_create_module(shell->sql, name, &module, shell);
    }
    return status;
}
