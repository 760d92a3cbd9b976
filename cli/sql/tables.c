/* A virtual table for each component and named archetype. A cursor first finds its entities, and
 * reads a component only when one of its columns is asked for. */
#include "cli/model/list.h"
#include "cli/sql/keys.h"
#include "cli/sql/plan.h"

#include <string.h>

typedef struct table_source {
    session *shell;
    const subject *of;
} table_source;

typedef struct loaded_value {
    orr_entity entity;
    void *bytes;
    buffer items; /* Of a list, which another cursor may read meanwhile. */
} loaded_value;

typedef struct world_cursor {
    sqlite3_vtab_cursor base;
    world_table *table;
    uint32_t flags; /* ORR_WITH_DISABLED or 0. */
    candidates rows;
    size_t position;
    size_t item, item_count; /* In a table of items, within that entity's list. */
    loaded_value *values;
    arena memory;
} world_cursor;

static int table_disconnect(sqlite3_vtab *base)
{
    sqlite3_finalize(((world_table *)base)->echo);
    arena_free(&((world_table *)base)->memory);
    free(base);
    return SQLITE_OK;
}

static void declare_column(buffer *to, const sql_column *column)
{
    const field *source = column->source;
    const char *type = source == NULL                  ? "INTEGER"
                       : column->part == SQL_ALL_PARTS ? "TEXT"
                                                       : sql_declared_type(&source->type);
    buffer_format(to, ", \"%s\" %s%s%s", column->name, type,
                  source != NULL && is_transient(source->owner) ? SQL_TRANSIENT : "",
                  strcmp(type, SQL_U64) == 0 ? " COLLATE " SQL_U64_ORDER : "");
}

static int declare_table(sqlite3 *sql, world_table *self)
{
    self->has_disabled_column = sql_has_disabled_column(&self->columns);
    buffer text = {0};
    buffer_add_text(&text, "CREATE TABLE x(entity " SQL_ENTITY);
    for (size_t at = 0; at < self->columns.count; at++) {
        declare_column(&text, &self->columns.items[at]);
    }
    buffer_add_text(&text, self->has_disabled_column ? SQL_DISABLED_DECLARATION : "");
    /* SQLite tells rows apart by their rowid, and an id would not do for that among items. */
    buffer_add_text(&text,
                    self->item != NULL ? ", PRIMARY KEY(entity, position)) WITHOUT ROWID" : ")");
    const int status = sqlite3_declare_vtab(sql, text.bytes);
    buffer_free(&text);
    return status;
}

static int table_connect(sqlite3 *sql, void *context, int count, const char *const *words,
                         sqlite3_vtab **made, char **error)
{
    (void)count, (void)words;
    const table_source *source = context;
    world_table *self = allocate(1, sizeof *self);
    self->shell = source->shell;
    self->of = source->of;
    self->columns = sql_columns(self->of, &self->memory);
    self->item = sql_item_of(self->of);
    const int status = declare_table(sql, self);
    if (status != SQLITE_OK) {
        *error = sqlite3_mprintf("%s has %llu columns, and an SQL table at most %d", self->of->name,
                                 (unsigned long long)self->columns.count + 1,
                                 sqlite3_limit(sql, SQLITE_LIMIT_COLUMN, -1));
        table_disconnect(&self->base);
        return status;
    }
    *made = &self->base;
    return SQLITE_OK;
}

static int cursor_open(sqlite3_vtab *base, sqlite3_vtab_cursor **made)
{
    world_table *self = (world_table *)base;
    const int status = self->echo == NULL
                           ? sqlite3_prepare_v2(self->shell->sql, SQL_ECHO, -1, &self->echo, NULL)
                           : SQLITE_OK;
    if (status != SQLITE_OK) {
        return status;
    }
    world_cursor *cursor = allocate(1, sizeof *cursor);
    cursor->table = self;
    cursor->rows.found = ORR_INIT(orr_results);
    if (cursor->table->has_disabled_column) {
        cursor->flags = sql_disabled_flags(cursor->table->shell, cursor->table->of->name);
    }
    note_subject_read(cursor->table->shell, cursor->table->of);
    const component_list *members = &cursor->table->of->components;
    cursor->values = arena_keep(&cursor->memory, allocate(members->count, sizeof(loaded_value)));
    for (size_t at = 0; at < members->count; at++) {
        cursor->values[at].bytes =
            arena_keep(&cursor->memory, allocate(members->items[at]->desc.size, 1));
    }
    *made = &cursor->base;
    return SQLITE_OK;
}

static int cursor_close(sqlite3_vtab_cursor *base)
{
    world_cursor *cursor = (world_cursor *)base;
    for (size_t at = 0; at < cursor->table->of->components.count; at++) {
        buffer_free(&cursor->values[at].items);
    }
    free(cursor->rows.all.items);
    free(cursor->rows.listed.items);
    orr_results_free(&cursor->rows.found);
    arena_free(&cursor->memory);
    free(cursor);
    return SQLITE_OK;
}

/* One component of the cursor's entity, or NULL after a failure. */
static const void *load(world_cursor *cursor, size_t member)
{
    const orr_entity entity = cursor->rows.entities[cursor->position];
    const component *of = cursor->table->of->components.items[member];
    loaded_value *value = &cursor->values[member];
    if (value->entity != entity) {
        if (!succeeded(
                orr_get(cursor->table->shell->txn, entity, of->id, value->bytes, of->desc.size))) {
            return NULL;
        }
        if (is_list(of)) {
            keep_items(of->record, value->bytes, &value->items);
        }
        value->entity = entity;
    }
    return value->bytes;
}

/* Sets `item_count` to the rows that the cursor's entity gives. */
static bool count_rows(world_cursor *cursor)
{
    bool is_member = true;
    TRY(!cursor->rows.may_stray || table_has(cursor->table, cursor->flags,
                                             cursor->rows.entities[cursor->position], &is_member));
    cursor->item_count = is_member;
    if (is_member && cursor->table->item != NULL) {
        const orr_list *list = load(cursor, 0);
        TRY(list != NULL);
        cursor->item_count = list->count;
    }
    return true;
}

/* Moves on from `position` to the first entity that gives a row. */
static int settle(world_cursor *cursor)
{
    for (cursor->item = 0; cursor->position < cursor->rows.count; cursor->position++) {
        if (!count_rows(cursor)) {
            return sql_fail(&cursor->table->base);
        }
        if (cursor->item_count > 0) {
            break;
        }
    }
    return SQLITE_OK;
}

static int cursor_filter(sqlite3_vtab_cursor *base, int number, const char *name, int count,
                         sqlite3_value **values)
{
    (void)name;
    world_cursor *cursor = (world_cursor *)base;
    cursor->position = cursor->rows.count = 0;
    return find_candidates(cursor->table, cursor->flags, number, (size_t)count, values,
                           &cursor->rows)
               ? settle(cursor)
               : sql_fail(base->pVtab);
}

static int cursor_next(sqlite3_vtab_cursor *base)
{
    world_cursor *cursor = (world_cursor *)base;
    if (++cursor->item < cursor->item_count) {
        return SQLITE_OK;
    }
    cursor->position++;
    return settle(cursor);
}

static int cursor_is_done(sqlite3_vtab_cursor *base)
{
    return ((world_cursor *)base)->position >= ((world_cursor *)base)->rows.count;
}

static int cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
    const world_cursor *cursor = (world_cursor *)base;
    *id = (sqlite3_int64)cursor->rows.entities[cursor->position];
    return SQLITE_OK;
}

static bool put_column(world_cursor *cursor, sqlite3_context *context, size_t position)
{
    const world_table *self = cursor->table;
    const orr_entity entity = cursor->rows.entities[cursor->position];
    if (position > self->columns.count) {
        return sql_result_disabled(self->shell, context, entity);
    }
    const sql_column *column = position > 0 ? &self->columns.items[position - 1] : NULL;
    if (column == NULL || column->source == NULL) {
        sqlite3_result_int64(context, (sqlite3_int64)(column == NULL ? entity : cursor->item));
        return true;
    }
    const field *source = column->source;
    const void *value = load(cursor, column->member);
    TRY(value != NULL);
    const char *record = self->item != NULL ? list_item(self->item, value, cursor->item) : value;
    const char *start = record + source->desc.offset;
    note_values_read(self->shell, source->owner);
    if (column->part == SQL_ALL_PARTS) {
        sql_result_json(context, &source->type, start);
    } else {
        sql_result(context, &source->type, scalar_at(&source->type, start, column->part));
    }
    return true;
}

static int cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int position)
{
    return put_column((world_cursor *)base, context, (size_t)position) ? SQLITE_OK
                                                                       : sql_fail(base->pVtab);
}

int sql_add_tables(session *shell)
{
    /* With no xCreate, a module is a table of its own name, connected when it is first used. */
    static const sqlite3_module module = {.xConnect = table_connect,
                                          .xBestIndex = table_best_index,
                                          .xDisconnect = table_disconnect,
                                          .xOpen = cursor_open,
                                          .xClose = cursor_close,
                                          .xFilter = cursor_filter,
                                          .xNext = cursor_next,
                                          .xEof = cursor_is_done,
                                          .xColumn = cursor_column,
                                          .xRowid = cursor_rowid};
    int status = SQLITE_OK;
    for (size_t at = 0; status == SQLITE_OK && at < shell->schema.subjects.count; at++) {
        table_source *source = allocate(1, sizeof *source);
        *source = (table_source){shell, &shell->schema.subjects.items[at]};
        status = sqlite3_create_module_v2(shell->sql, source->of->name, &module, source, free);
    }
    return status;
}
