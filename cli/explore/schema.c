/* The schema as the page needs it: its layers, what it can colour by, and its SQL tables. */
#include "cli/commands/commands.h"
#include "cli/explore/request.h"
#include "cli/session/solid.h"
#include "cli/sql/sql.h"

/* A longer array would drown the other fields in the page's list. */
enum { MOST_COLOUR_PARTS = 16 };

static const char *kind_of(const value_type *type)
{
    if (type->item != NULL) {
        return is_list_of_records(type->item) ? "list" : LIST_NAMES[type->item->desc.list - 1];
    }
    return type->scalar == ORR_STRING   ? "text"
           : type->scalar == ORR_ENTITY ? "entity"
           : type->scalar == ORR_BOOL   ? "bool"
           : type->scalar == ORR_U64    ? "u64"
           : is_real(type)              ? "real"
                                        : "whole";
}

static void add_layer(buffer *json, const component *layer)
{
    const field *spatial = layer->spatial;
    open_member(json, NULL, '{');
    text_member(json, "name", layer->desc.name);
    text_member(json, "shape",
                spatial == NULL             ? "pose"
                : is_box(&spatial->type)    ? "box"
                : is_sphere(&spatial->type) ? "sphere"
                                            : "point");
    number_member(json, "dimensions", spatial != NULL ? spatial->type.dimensions : 3);
    flag_member(json, "isStatic", spatial != NULL && spatial->desc.spatial == ORR_SPATIAL_STATIC);
    flag_member(json, "isTransient", is_transient(layer));
    buffer_add_char(json, '}');
}

static void add_colour_fields(buffer *json, const component *of, buffer *name)
{
    for (size_t at = 0; !is_list(of) && !is_transient(of) && at < of->desc.field_count; at++) {
        const field *each = &of->fields[at];
        for (size_t part = 0; part < least(each->type.scalars, MOST_COLOUR_PARTS); part++) {
            buffer_cut(name, 0);
            buffer_add_text(name, each->key);
            add_part_name(name, &each->type, part, '.');
            open_member(json, NULL, '{');
            text_member(json, "name", name->bytes);
            text_member(json, "field", each->key);
            number_member(json, "part", (double)part);
            text_member(json, "kind", kind_of(&each->type));
            buffer_add_char(json, '}');
        }
    }
}

static void add_table(buffer *json, const subject *of)
{
    arena memory = {0};
    const sql_column_list columns = sql_columns(of, &memory);
    open_member(json, NULL, '{');
    text_member(json, "name", of->name);
    flag_member(json, "isArchetype", of->archetype != 0);
    flag_member(json, "hasItems", sql_item_of(of) != NULL);
    flag_member(json, "hasDisabledColumn", sql_has_disabled_column(&columns));
    open_member(json, "columns", '[');
    for (size_t at = 0; at < columns.count; at++) {
        const sql_column *column = &columns.items[at];
        open_member(json, NULL, '{');
        text_member(json, "name", column->name);
        flag_member(json, "isBuiltIn",
                    of->archetype != 0 && is_built_in(of->components.items[column->member]));
        text_member(json, "kind",
                    column->source == NULL          ? "whole"
                    : column->part == SQL_ALL_PARTS ? "list"
                                                    : kind_of(&column->source->type));
        buffer_add_char(json, '}');
    }
    buffer_add_text(json, "]}");
    arena_free(&memory);
}

bool answer_schema(request *asking)
{
    session *shell = &asking->shell;
    const catalog *schema = &shell->schema;
    buffer *json = asking->json;
    open_member(json, "layers", '[');
    for (size_t at = 0; at < schema->components.count; at++) {
        if (is_layer(schema->components.items[at])) {
            add_layer(json, schema->components.items[at]);
        }
    }
    buffer_add_char(json, ']');
    open_member(json, "colourFields", '[');
    for (size_t at = 0; at < schema->components.count; at++) {
        add_colour_fields(json, schema->components.items[at], &shell->word);
        TRY(request_go_on(asking));
    }
    buffer_add_char(json, ']');
    open_member(json, "tables", '[');
    for (size_t at = 0; at < schema->subjects.count; at++) {
        add_table(json, &schema->subjects.items[at]);
        TRY(request_go_on(asking));
    }
    buffer_add_char(json, ']');
    TRY(run_schema(shell, &(arguments){0}));
    add_rows(asking);
    return true;
}

/* The entities of each table, in the schema's order. */
bool answer_counts(request *asking)
{
    session *shell = &asking->shell;
    const uint32_t flags = request_flag(asking, "disabled") ? ORR_WITH_DISABLED : 0;
    open_member(asking->json, "counts", '[');
    for (size_t at = 0, count; at < shell->schema.subjects.count; at++) {
        const subject *each = &shell->schema.subjects.items[at];
        TRY(select_subject(shell, each, flags, NULL, &count));
        open_member(asking->json, NULL, '[');
        text_member(asking->json, NULL, each->name);
        number_member(asking->json, NULL, (double)count);
        buffer_add_char(asking->json, ']');
    }
    buffer_add_char(asking->json, ']');
    return true;
}
