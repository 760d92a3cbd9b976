#include "cli/import/objects.h"

#include <string.h>

enum { LONGEST_COLUMN_NAME = 1024 };

static void add_cell(object_reader *reader, const char *name, const json_value *value)
{
    buffer_add(&reader->names, name, strlen(name) + 1);
    LIST_ADD(&reader->values, value);
}

/* The depth is bounded by MAX_JSON_DEPTH. */
static bool add_member(object_reader *reader, const json_value *member)
{
    const size_t outer = reader->path.length;
    buffer_join(&reader->path, ".", member->key);
    if (reader->path.length > LONGEST_COLUMN_NAME) {
        failure_set("the key %s is longer than %d bytes", QUOTED(reader->path.bytes),
                    LONGEST_COLUMN_NAME);
        return row_fail(reader->rows, NULL);
    }
    if (member->form != JSON_FORM_OBJECT) {
        add_cell(reader, reader->path.bytes, member);
    }
    for (size_t at = 0; member->form == JSON_FORM_OBJECT && at < member->children.count; at++) {
        TRY(add_member(reader, json_child(member, at)));
    }
    buffer_cut(&reader->path, outer);
    return true;
}

/* Most rows have the keys of the row before, and need no matching. */
static bool bind_columns(object_reader *reader)
{
    const buffer *names = &reader->names;
    if (names->length == reader->bound_names.length &&
        memcmp(names->bytes, buffer_text(&reader->bound_names), names->length) == 0) {
        return true;
    }
    buffer_cut(&reader->bound_names, 0);
    buffer_add(&reader->bound_names, names->bytes, names->length);
    columns_free(&reader->columns);
    for (size_t at = 0; at < names->length; at += strlen(names->bytes + at) + 1) {
        LIST_ADD(&reader->columns, (bound_column){.name = copy_text(names->bytes + at)});
    }
    return rows_bind(reader->rows, &reader->columns) || row_fail(reader->rows, NULL);
}

static bool put_scalar(object_reader *reader, const use *target, const char *column,
                       const json_value *value)
{
    row_builder *rows = reader->rows;
    if (value->form == JSON_FORM_NULL) {
        return row_put(rows, target, column, NULL, false);
    }
    const value_type *type = use_type(rows, target);
    const bool is_exact_use = type == NULL || (type->item == NULL && is_exact(type));
    TRY(json_scalar_text(value, is_exact_use, &reader->text) || row_fail(rows, column));
    return row_put(rows, target, column, reader->text.bytes, value->form == JSON_FORM_STRING);
}

static bool put_cell(object_reader *reader, const use *target, const char *column,
                     const json_value *value)
{
    row_builder *rows = reader->rows;
    reader->has_parents |= target->kind == USE_PARENT;
    if (value == NULL) {
        return put_geometry(rows, target, &reader->shape);
    }
    const value_type *type = use_type(rows, target);
    const bool is_array = value->form == JSON_FORM_ARRAY;
    if (is_array && type != NULL && type->item != NULL && is_list_of_records(type->item)) {
        return row_put_records(rows, target, column, value);
    }
    if (value->form == JSON_FORM_NULL ||
        (use_width(rows, target) == 1 && !(is_array && use_takes_axes(rows, target)))) {
        return put_scalar(reader, target, column, value);
    }
    TRY(row_expect_parts(rows, target, column, is_array ? json_count(value) : 1));
    for (use part = {.field = target->field}; part.part < json_count(value); part.part++) {
        TRY(put_scalar(reader, &part, column, json_child(value, part.part)));
    }
    return true;
}

static bool put_cells(object_reader *reader)
{
    row_builder *rows = reader->rows;
    TRY(bind_columns(reader));
    size_t matches = 0;
    for (size_t at = 0; at < reader->columns.count; at++) {
        const bound_column *column = &reader->columns.items[at];
        for (size_t each = 0; each < column->uses.count; each++, matches++) {
            TRY(put_cell(reader, &column->uses.items[each], column->name,
                         reader->values.items[at]));
        }
    }
    const bool is_suspect = matches == 0 && reader->columns.count > 0 && rows->fields.count > 0;
    if (is_suspect && rows->options->missing == MISSING_ERROR) {
        return rows_fail_unmatched(rows, &reader->columns) || row_fail(rows, NULL);
    }
    return row_end(rows);
}

static void begin_row(object_reader *reader, size_t place)
{
    buffer_cut(&reader->names, 0);
    reader->values.count = 0;
    row_begin(reader->rows, place);
}

bool read_object(object_reader *reader, const json_value *object, size_t place)
{
    begin_row(reader, place);
    for (size_t at = 0; at < object->children.count; at++) {
        TRY(add_member(reader, json_child(object, at)));
    }
    return put_cells(reader);
}

static bool add_properties(object_reader *reader, const json_value *properties)
{
    if (properties == NULL || properties->form == JSON_FORM_NULL ||
        (properties->form == JSON_FORM_ARRAY && properties->children.count == 0)) {
        return true;
    }
    if (properties->form != JSON_FORM_OBJECT) {
        failure_set("\"properties\" must be an object, not %s", json_kind(properties));
        return row_fail(reader->rows, NULL);
    }
    for (size_t at = 0; at < properties->children.count; at++) {
        const json_value *member = json_child(properties, at);
        buffer_add_text(&reader->path,
                        strcmp(member->key, GEOMETRY_COLUMN) == 0 ? "properties" : "");
        TRY(add_member(reader, member));
        buffer_cut(&reader->path, 0);
    }
    return true;
}

static bool add_foreign_members(object_reader *reader, const json_value *feature)
{
    static const char *const own[] = {"type", "properties", GEOMETRY_COLUMN, "bbox"};
    name_map taken = {0};
    const json_value *properties = json_member(feature, "properties");
    bool ok = true;
    for (size_t at = 0, found; ok && at < feature->children.count; at++) {
        const json_value *member = json_child(feature, at);
        for (found = 0; found < COUNT_OF(own) && strcmp(member->key, own[found]) != 0;) {
            found++;
        }
        if (found < COUNT_OF(own)) {
            continue;
        }
        for (size_t each = taken.count; properties != NULL && each < properties->children.count;
             each++) {
            map_put(&taken, json_child(properties, each)->key, each);
        }
        buffer_add_text(&reader->path, map_get(&taken, member->key, &found) ? "feature" : "");
        ok = add_member(reader, member);
        buffer_cut(&reader->path, 0);
    }
    map_free(&taken);
    return ok;
}

bool read_feature(object_reader *reader, const json_value *feature, size_t place)
{
    begin_row(reader, place);
    reader->rows->has_geometry = true;
    TRY(has_geojson_type(feature, "Feature") || json_member(feature, GEOMETRY_COLUMN) != NULL ||
        FAIL("found %s where a GeoJSON feature belongs", json_kind(feature)) ||
        row_fail(reader->rows, NULL));
    TRY(geometry_add(&reader->shape, json_member(feature, GEOMETRY_COLUMN)) ||
        row_fail(reader->rows, GEOMETRY_COLUMN));
    TRY(add_properties(reader, json_member(feature, "properties")) &&
        add_foreign_members(reader, feature));
    add_cell(reader, GEOMETRY_COLUMN, NULL);
    return put_cells(reader);
}

bool objects_finish(const object_reader *reader)
{
    const buffer *parent = &reader->rows->options->parent;
    return parent->length == 0 || reader->has_parents || reader->rows->result->lines.count == 0 ||
           FAIL("no row has the key %s that --parent names", QUOTED(parent->bytes));
}

void objects_free(object_reader *reader)
{
    buffer_free(&reader->names);
    free(reader->values.items);
    buffer_free(&reader->bound_names);
    columns_free(&reader->columns);
    buffer_free(&reader->path);
    buffer_free(&reader->text);
}
