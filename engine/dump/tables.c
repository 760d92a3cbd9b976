#include "engine/dump/tables.h"

#include "schema/name.h"

#include <stdio.h>

/* clang-format off */
#define TABLE(name, keys, ...) \
    {name, (const orr_dump_column[]){__VA_ARGS__}, \
     sizeof((const orr_dump_column[]){__VA_ARGS__}) / sizeof(orr_dump_column), keys}
#define INTEGER(name) {name, " INTEGER"}
#define REAL(name) {name, " REAL"}
#define TEXT(name) {name, " TEXT"}
#define ANY(name) {name, ""}

const orr_dump_table orr_own_tables[ORR_OWN_TABLES] = {
    [ORR_TABLE_DUMP] = TABLE("orr_dump", 0,
        INTEGER("format"), INTEGER("tick"), INTEGER("slots"), INTEGER("generation"),
        INTEGER("component_limit"), INTEGER("unpinned_from"), INTEGER("archetype_limit"),
        INTEGER("row_count")),
    [ORR_TABLE_COMPONENTS] = TABLE("orr_components", 1,
        INTEGER("id"), TEXT("name"), INTEGER("revision"), TEXT("storage"), TEXT("list"),
        INTEGER("list_max"), INTEGER("is_pinned"), TEXT("renamed_from")),
    [ORR_TABLE_FIELDS] = TABLE("orr_fields", 2,
        TEXT("component"), INTEGER("position"), TEXT("name"), TEXT("type"), INTEGER("count"),
        INTEGER("length"), TEXT("index_kind"), TEXT("spatial"), TEXT("space"), REAL("margin"),
        TEXT("category"), TEXT("on_destroy"), TEXT("renamed_from"), ANY("default_value")),
    [ORR_TABLE_INDEX_FIELDS] = TABLE("orr_index_fields", 2,
        TEXT("component"), INTEGER("position"), TEXT("name"), TEXT("index_kind"), TEXT("field")),
    [ORR_TABLE_ARCHETYPES] = TABLE("orr_archetypes", 1,
        INTEGER("id"), TEXT("name"), INTEGER("revision"), INTEGER("is_lasting")),
    [ORR_TABLE_ARCHETYPE_COMPONENTS] = TABLE("orr_archetype_components", 2,
        TEXT("archetype"), TEXT("component")),
    [ORR_TABLE_SEND_RULES] = TABLE("orr_send_rules", 0,
        TEXT("component"), TEXT("field"), TEXT("sent_to"), REAL("step")),
    [ORR_TABLE_ENTITIES] = TABLE("orr_entities", 1,
        INTEGER("entity"), INTEGER("parent"), TEXT("lasting"), INTEGER("is_disabled")),
    [ORR_TABLE_FREE_IDS] = TABLE("orr_free_ids", 1, INTEGER("position"), INTEGER("entity")),
    [ORR_TABLE_INVALID_VALUES] = TABLE("orr_invalid_values", 2,
        INTEGER("entity"), TEXT("component"))};

static const orr_dump_column keys[] = {INTEGER("entity"), INTEGER("item")};
static const orr_dump_column text_column = TEXT("text"), bytes_column = {"bytes", " BLOB"};
/* clang-format on */

/* "gold", "at.x", "box.min_y", "matrix.12", "slots.3" or "path.3.x". */
static orr_dump_column column_of(const orr_record *record, const orr_scalar *scalar, int key_count)
{
    const orr_field *field = scalar->field;
    const orr_type *type = orr_type_of(field->type);
    const uint32_t part = scalar->position % type->scalars;
    orr_dump_column column = {.declaration = orr_cell_declaration(scalar)};
    char *end = column.name;
    for (int key = 0; key < key_count && field->size == scalar->size; key++) {
        if (orr_names_collide(field->name, keys[key].name)) {
            end = stpcpy(stpcpy(end, record->name), ".");
        }
    }
    end = stpcpy(end, field->name);
    if (field->count > 1) {
        end += sprintf(end, ".%u", scalar->position / type->scalars);
    }
    if (field->type == ORR_MAT4F) {
        sprintf(end, ".%u", part);
    } else if (type->geometry == ORR_GEOMETRY_BOX) {
        sprintf(end, ".%s_%c", part < type->dimensions ? "min" : "max",
                "xyz"[part % type->dimensions]);
    } else if (type->geometry == ORR_GEOMETRY_SPHERE && part == type->dimensions) {
        stpcpy(end, ".radius");
    } else if (type->scalars > 1) {
        sprintf(end, ".%c", "xyzw"[part]);
    }
    return column;
}

/* There is room for all columns, so those of earlier tables stay where they are. */
static void add_column(orr_dump_layout *layout, orr_dump_column column)
{
    ORR_VEC_PUSH(&layout->columns, column);
    layout->tables[layout->table_count - 1].column_count++;
}

static void add_table(orr_dump_layout *layout, const char *prefix, const char *name, int key_count)
{
    ORR_ASSERT(layout->table_count < ORR_DUMP_MOST_TABLES);
    orr_dump_table *table = &layout->tables[layout->table_count++];
    *table = (orr_dump_table){.columns = layout->columns.items + layout->columns.count,
                              .key_count = key_count};
    stpcpy(stpcpy(table->name, prefix), name);
    for (int key = 0; key < key_count; key++) {
        add_column(layout, keys[key]);
    }
}

static orr_dump_form form_of(const orr_record *record)
{
    if (orr_stored_size(record) == 0) {
        return ORR_FORM_PRESENCE;
    }
    if (record->item == NULL) {
        return ORR_FORM_RECORD;
    }
    return record->list == ORR_LIST_RECORDS ? ORR_FORM_ITEMS : ORR_FORM_BYTES;
}

static orr_status list_scalars(orr_heap *heap, const orr_record *fields, orr_dump_layout *layout)
{
    for (uint32_t at = 0; at < fields->field_count; at++) {
        const orr_field *field = &fields->fields[at];
        for (uint32_t position = 0; position < orr_field_scalar_count(field); position++) {
            ORR_TRY(ORR_VEC_APPEND(heap, &layout->scalars, orr_field_scalar(field, position)));
        }
    }
    return ORR_OK;
}

orr_status orr_dump_lay_out(orr_heap *heap, const orr_record *record, orr_dump_layout *layout)
{
    layout->form = form_of(record);
    layout->first_of_scalars = layout->form == ORR_FORM_ITEMS;
    layout->table_count = layout->scalars.count = layout->columns.count = 0;
    if (layout->form != ORR_FORM_PRESENCE) {
        ORR_TRY(list_scalars(heap, orr_record_layout(record), layout));
    }
    ORR_TRY(ORR_VEC_RESERVE(heap, &layout->columns,
                            layout->scalars.count + ORR_DUMP_MOST_TABLES * ORR_COUNT_OF(keys)));
    const int key_count = layout->form == ORR_FORM_ITEMS ? 2 : 1;
    add_table(layout, "", record->name, 1);
    if (layout->form == ORR_FORM_BYTES) {
        add_column(layout, record->list == ORR_LIST_TEXT ? text_column : bytes_column);
    } else if (layout->form == ORR_FORM_ITEMS) {
        add_table(layout, "orr_items_", record->name, key_count);
    }
    for (size_t at = 0; at < layout->scalars.count; at++) {
        if (at > 0 && at % ORR_DUMP_WIDTH == 0) {
            char prefix[32];
            snprintf(prefix, sizeof prefix, "orr_more_%zu_", at / ORR_DUMP_WIDTH);
            add_table(layout, prefix, record->name, key_count);
        }
        add_column(layout, column_of(record, &layout->scalars.items[at], key_count));
    }
    return ORR_OK;
}

void orr_dump_layout_free(orr_dump_layout *layout)
{
    ORR_VEC_FREE(&layout->scalars);
    ORR_VEC_FREE(&layout->columns);
}
