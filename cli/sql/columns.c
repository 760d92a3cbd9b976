/* Names a table's columns. Each takes the first of three spellings that is its alone, case aside:
 * at_x, Position_at_x, "Position.at.x". */
#include "cli/sql/sql.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { SHORT, QUALIFIED, DOTTED };
enum { MOST_COLUMNS = 2000 }; /* SQLite's own limit. */

static void spell(buffer *name, const sql_column *column, int style, bool in_lower_case)
{
    buffer_cut(name, 0);
    buffer_add_text(name, style == SHORT ? column->source->desc.name : column->source->key);
    if (column->part != SQL_ALL_PARTS) {
        add_part_name(name, &column->source->type, column->part, '.');
    }
    for (char *at = name->bytes; *at != '\0'; at++) {
        const int letter = in_lower_case ? tolower((unsigned char)*at) : *at;
        *at = (char)(letter == '.' && style != DOTTED ? '_' : letter);
    }
}

static bool needs_name(const sql_column *column)
{
    return column->source != NULL && column->name == NULL;
}

static void choose_names(sql_column_list *columns, arena *memory)
{
    name_map uses = {0};
    buffer name = {0};
    map_put(&uses, "entity", 1);
    if (columns->count > 0 && columns->items[0].source == NULL) {
        map_put(&uses, columns->items[0].name, 1);
    }
    for (int style = SHORT; style <= DOTTED; style++) {
        for (size_t at = 0; at < columns->count; at++) {
            size_t count = 0;
            if (needs_name(&columns->items[at])) {
                spell(&name, &columns->items[at], style, true);
                map_get(&uses, name.bytes, &count);
                map_put(&uses, name.bytes, count + 1);
            }
        }
        for (size_t at = 0; at < columns->count; at++) {
            sql_column *column = &columns->items[at];
            if (!needs_name(column)) {
                continue;
            }
            size_t count = 0;
            spell(&name, column, style, true);
            map_get(&uses, name.bytes, &count);
            if (count == 1 || style == DOTTED) {
                spell(&name, column, style, false);
                column->name = arena_keep(memory, copy_text(name.bytes));
            }
        }
    }
    buffer_free(&name);
    map_free(&uses);
}

const component *sql_item_of(const subject *of)
{
    return of->archetype == 0 && is_list_of_records(of->components.items[0])
               ? of->components.items[0]->record
               : NULL;
}

/* Lists the columns, with one for each field of more than `widest` scalars. Gives the most scalars
 * of any other field. */
static size_t list_columns(const subject *of, size_t widest, sql_column_list *columns)
{
    const component *item = sql_item_of(of);
    size_t most = 0;
    columns->count = 0;
    if (item != NULL) {
        LIST_ADD(columns, (sql_column){.name = "position"});
    }
    for (size_t member = 0; member < of->components.count; member++) {
        const component *owner = item != NULL ? item : of->components.items[member];
        for (size_t at = 0; at < owner->desc.field_count; at++) {
            const size_t scalars = owner->fields[at].type.scalars;
            if (scalars > widest) {
                LIST_ADD(columns, (sql_column){&owner->fields[at], SQL_ALL_PARTS, member, NULL});
                continue;
            }
            most = scalars > most ? scalars : most;
            for (size_t part = 0; part < scalars; part++) {
                LIST_ADD(columns, (sql_column){&owner->fields[at], part, member, NULL});
            }
        }
    }
    return most;
}

sql_column_list sql_columns(const subject *of, arena *memory)
{
    sql_column_list columns = {0};
    size_t widest = list_columns(of, SIZE_MAX, &columns);
    while (columns.count + 1 > MOST_COLUMNS && widest > 1) {
        widest = list_columns(of, widest - 1, &columns);
    }
    arena_keep(memory, columns.items);
    choose_names(&columns, memory);
    return columns;
}

bool sql_has_disabled_column(const sql_column_list *columns)
{
    bool has_room = columns->count + 1 < MOST_COLUMNS;
    for (size_t at = 0; at < columns->count; at++) {
        has_room &= strcasecmp(columns->items[at].name, DISABLED_COLUMN) != 0;
    }
    return has_room;
}
