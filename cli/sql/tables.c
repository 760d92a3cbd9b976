/* A virtual table for each component and named archetype. A cursor first finds its entities, by id,
 * index, parent or scan, and reads a component only when one of its columns is asked for. */
#include "cli/sql/keys.h"
#include "cli/sql/sql.h"

#include <string.h>

/* A plan's number is its kind, with the column above it. */
enum { SCAN = 0, BY_ID = 1, BY_PARENT = 2, EQUAL = 4, FROM = 8, UP_TO = 16, COLUMN_SHIFT = 5 };

typedef struct table_source {
    session *shell;
    const subject *of;
} table_source;

typedef struct world_table {
    sqlite3_vtab base;
    session *shell;
    const subject *of;
    sql_column_list columns;
    arena memory;
} world_table;

typedef struct loaded_value {
    orr_entity entity;
    char *bytes;
} loaded_value;

typedef struct world_cursor {
    sqlite3_vtab_cursor base;
    world_table *table;
    entity_list all; /* Kept for the next scan, as in a join. */
    bool has_all;
    orr_results found;
    orr_entity single;
    const orr_entity *rows;
    size_t count, position;
    bool may_stray; /* A row may not be of this table. */
    loaded_value *values;
    arena memory;
} world_cursor;

static int table_disconnect(sqlite3_vtab *base)
{
    arena_free(&((world_table *)base)->memory);
    free(base);
    return SQLITE_OK;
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
    buffer text = {0};
    buffer_add_text(&text, "CREATE TABLE x(entity " SQL_ENTITY);
    for (size_t at = 0; at < self->columns.count; at++) {
        const sql_column *column = &self->columns.items[at];
        buffer_format(&text, ", \"%s\" %s", column->name, sql_declared_type(&column->source->type));
    }
    buffer_add_char(&text, ')');
    const int status = sqlite3_declare_vtab(sql, text.bytes);
    buffer_free(&text);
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

typedef struct plan {
    int kind;
    int column;
    int constraints[2]; /* For the equality or the lower bound, and for the upper; or -1. */
    double rows;
} plan;

static int comparison_of(sqlite3_index_info *info, int at)
{
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[at];
    if (!constraint->usable || sqlite3_stricmp(sqlite3_vtab_collation(info, at), "BINARY") != 0) {
        return SCAN;
    }
    switch (constraint->op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        return EQUAL;
    case SQLITE_INDEX_CONSTRAINT_GT:
    case SQLITE_INDEX_CONSTRAINT_GE:
        return FROM;
    case SQLITE_INDEX_CONSTRAINT_LT:
    case SQLITE_INDEX_CONSTRAINT_LE:
        return UP_TO;
    default:
        return SCAN;
    }
}

/* The plan that starts from one constraint. Its `rows` only rank the ways against each other. */
static plan plan_from(const world_table *self, sqlite3_index_info *info, int at)
{
    const int column = info->aConstraint[at].iColumn, comparison = comparison_of(info, at);
    const field *source = column > 0 ? self->columns.items[column - 1].source : NULL;
    if (comparison == EQUAL && (source == NULL || source->owner->id == ORR_PARENT)) {
        return source == NULL ? (plan){BY_ID, 0, {at, -1}, 1} : (plan){BY_PARENT, 0, {at, -1}, 10};
    }
    if (comparison == SCAN || source == NULL || !index_is_current(self->shell, source)) {
        return (plan){SCAN, 0, {-1, -1}, 1e6};
    }
    if (comparison == EQUAL) {
        return (plan){EQUAL, column, {at, -1}, source->desc.index == ORR_INDEX_UNIQUE ? 2 : 10};
    }
    for (int other = 0; comparison == FROM && other < info->nConstraint; other++) {
        if (info->aConstraint[other].iColumn == column && comparison_of(info, other) == UP_TO) {
            return (plan){FROM | UP_TO, column, {at, other}, 1e3};
        }
    }
    return (plan){comparison, column, {at, -1}, 1e5};
}

static int table_best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const world_table *self = (world_table *)base;
    plan best = {SCAN, 0, {-1, -1}, 1e6};
    for (int at = 0; at < info->nConstraint; at++) {
        const plan each = plan_from(self, info, at);
        best = each.rows < best.rows ? each : best;
    }
    for (int at = 0; at < 2 && best.constraints[at] >= 0; at++) {
        info->aConstraintUsage[best.constraints[at]].argvIndex = at + 1;
    }
    info->idxNum = best.kind | best.column << COLUMN_SHIFT;
    info->idxStr = best.column > 0      ? (char *)self->columns.items[best.column - 1].source->key
                   : best.kind == BY_ID ? "id"
                   : best.kind == BY_PARENT ? "children"
                                            : "scan";
    info->estimatedCost = best.rows;
    info->estimatedRows = (sqlite3_int64)best.rows;
    info->orderByConsumed = best.kind == SCAN && info->nOrderBy == 1 &&
                            info->aOrderBy[0].iColumn <= 0 && !info->aOrderBy[0].desc;
    return SQLITE_OK;
}

static int cursor_open(sqlite3_vtab *base, sqlite3_vtab_cursor **made)
{
    world_cursor *cursor = allocate(1, sizeof *cursor);
    cursor->table = (world_table *)base;
    cursor->found = ORR_INIT(orr_results);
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
    free(cursor->all.items);
    orr_results_free(&cursor->found);
    arena_free(&cursor->memory);
    free(cursor);
    return SQLITE_OK;
}

static bool check_membership(const world_table *self, orr_entity entity, bool *is_member)
{
    const component_list *members = &self->of->components;
    orr_txn *txn = self->shell->txn;
    if (self->of->archetype == 0) {
        const orr_status status = orr_get(txn, entity, members->items[0]->id, NULL, 0);
        *is_member = status == ORR_OK;
        return status == ORR_NO_COMPONENT || status == ORR_NO_ENTITY || succeeded(status);
    }
    orr_component ids[ORR_MAX_COMPONENTS];
    size_t count = 0, matched = 0;
    const orr_status status = orr_components_of(txn, entity, ids, COUNT_OF(ids), &count);
    *is_member = status == ORR_OK;
    for (size_t at = 0; *is_member && at < count; at++) {
        *is_member = ids[at] == ORR_PARENT ||
                     (matched < members->count && members->items[matched++]->id == ids[at]);
    }
    *is_member &= matched == members->count;
    return status == ORR_NO_ENTITY || succeeded(status);
}

static int skip_strays(world_cursor *cursor)
{
    for (; cursor->may_stray && cursor->position < cursor->count; cursor->position++) {
        bool is_member;
        if (!check_membership(cursor->table, cursor->rows[cursor->position], &is_member)) {
            return sql_fail(&cursor->table->base);
        }
        if (is_member) {
            break;
        }
    }
    return SQLITE_OK;
}

static bool look_up(world_cursor *cursor, int kind, const field *source, sqlite3_value **values)
{
    _Alignas(max_align_t) char low[ORR_MAX_KEY_LENGTH], high[ORR_MAX_KEY_LENGTH];
    sqlite3_value *upper = values[kind == (FROM | UP_TO)];
    orr_range range = ORR_INIT(orr_range);
    size_t size;
    if (kind != UP_TO && sql_bound(&source->type, values[0], false, low, &size)) {
        range.low = low;
        range.low_size = size;
    }
    if (kind != FROM && sql_bound(&source->type, upper, true, high, &size)) {
        range.high = high;
        range.high_size = size;
    }
    return succeeded(orr_find_range(cursor->table->shell->txn, source->owner->id, source->desc.name,
                                    &range, &cursor->found));
}

static bool find_rows(world_cursor *cursor, int number, sqlite3_value **values)
{
    const world_table *self = cursor->table;
    const int kind = number & ((1 << COLUMN_SHIFT) - 1);
    cursor->may_stray = kind == BY_ID || (kind != SCAN && self->of->archetype != 0);
    if (kind == SCAN) {
        TRY(cursor->has_all || select_subject(self->shell, self->of, &cursor->all, &cursor->count));
        cursor->has_all = true;
        cursor->rows = cursor->all.items;
        cursor->count = cursor->all.count;
        return true;
    }
    if (kind == BY_ID || kind == BY_PARENT) {
        cursor->single = sql_entity(values[0]);
        cursor->rows = &cursor->single;
        cursor->count = cursor->single != ORR_NONE;
        if (kind == BY_ID || cursor->count == 0) {
            return true;
        }
        const orr_status status = orr_children_of(self->shell->txn, cursor->single, &cursor->found);
        cursor->count = 0;
        if (status != ORR_OK) {
            return status == ORR_NO_ENTITY || succeeded(status);
        }
    } else {
        TRY(look_up(cursor, kind, self->columns.items[(number >> COLUMN_SHIFT) - 1].source,
                    values));
    }
    cursor->rows = cursor->found.entities;
    cursor->count = cursor->found.count;
    return true;
}

static int cursor_filter(sqlite3_vtab_cursor *base, int number, const char *name, int count,
                         sqlite3_value **values)
{
    (void)name;
    world_cursor *cursor = (world_cursor *)base;
    cursor->position = cursor->count = 0;
    for (int at = 0; at < count; at++) {
        if (sqlite3_value_type(values[at]) == SQLITE_NULL) {
            return SQLITE_OK;
        }
    }
    return find_rows(cursor, number, values) ? skip_strays(cursor) : sql_fail(base->pVtab);
}

static int cursor_next(sqlite3_vtab_cursor *base)
{
    ((world_cursor *)base)->position++;
    return skip_strays((world_cursor *)base);
}

static int cursor_is_done(sqlite3_vtab_cursor *base)
{
    return ((world_cursor *)base)->position >= ((world_cursor *)base)->count;
}

static int cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
    const world_cursor *cursor = (world_cursor *)base;
    *id = (sqlite3_int64)cursor->rows[cursor->position];
    return SQLITE_OK;
}

static int cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int position)
{
    const world_cursor *cursor = (world_cursor *)base;
    const orr_entity entity = cursor->rows[cursor->position];
    if (position == 0) {
        sqlite3_result_int64(context, (sqlite3_int64)entity);
        return SQLITE_OK;
    }
    const sql_column *column = &cursor->table->columns.items[position - 1];
    const field *source = column->source;
    loaded_value *value = &cursor->values[column->member];
    if (value->entity != entity &&
        !succeeded(orr_get(cursor->table->shell->txn, entity, source->owner->id, value->bytes,
                           source->owner->desc.size))) {
        return sql_fail(base->pVtab);
    }
    value->entity = entity;
    sql_result(context, &source->type,
               scalar_at(&source->type, value->bytes + source->desc.offset, column->part));
    return SQLITE_OK;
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
