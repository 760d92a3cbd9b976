#include "cli/import/geometry.h"

#include "cli/text/number.h"

#include <string.h>

bool has_geojson_type(const json_value *object, const char *type)
{
    const char *given = json_text(json_member(object, "type"));
    return given != NULL && strcmp(given, type) == 0;
}

/* Some writers add a measure or a time after the height. */
static bool add_position(geometry *shape, const json_value *position)
{
    TRY(json_count(position) >= 2 || FAIL("a position needs two numbers, and has one"));
    TRY(shape->positions < MAX_POSITIONS ||
        FAIL("the geometry has more than %d positions", MAX_POSITIONS));
    for (size_t axis = 0; axis < 3; axis++) {
        double number = 0;
        if (axis < json_count(position)) {
            const json_value *given = json_child(position, axis);
            TRY(given->form == JSON_FORM_NUMBER ||
                FAIL("a coordinate must be a number, not %s", json_kind(given)));
            TRY(parse_real(given->text, false, &number));
        }
        if (shape->positions == 0 || number < shape->low[axis]) {
            shape->low[axis] = number;
        }
        if (shape->positions == 0 || number > shape->high[axis]) {
            shape->high[axis] = number;
        }
    }
    shape->positions++;
    shape->heights += json_count(position) > 2;
    return true;
}

bool geometry_add_coordinates(geometry *shape, const json_value *coordinates)
{
    TRY(coordinates->form == JSON_FORM_ARRAY ||
        FAIL("coordinates must be an array, not %s", json_kind(coordinates)));
    if (json_count(coordinates) > 0 && json_child(coordinates, 0)->form != JSON_FORM_ARRAY) {
        return add_position(shape, coordinates);
    }
    for (size_t at = 0; at < json_count(coordinates); at++) {
        TRY(geometry_add_coordinates(shape, json_child(coordinates, at)));
    }
    return true;
}

bool geometry_add(geometry *shape, const json_value *object)
{
    if (object == NULL || object->form == JSON_FORM_NULL) {
        return true;
    }
    const char *type = json_text(json_member(object, "type"));
    TRY(type != NULL ||
        FAIL("found %s where a geometry with a \"type\" belongs", json_kind(object)));
    const json_value *coordinates = json_member(object, "coordinates");
    const json_value *parts = json_member(object, "geometries");
    TRY(coordinates == NULL || coordinates->form == JSON_FORM_NULL ||
        geometry_add_coordinates(shape, coordinates));
    for (size_t at = 0; at < json_count(parts); at++) {
        TRY(geometry_add(shape, json_child(parts, at)));
    }
    shape->is_point = strcmp(type, "Point") == 0 && shape->positions == 1;
    if (!shape->is_point) {
        shape->type = excerpt_of(type);
    }
    return true;
}

static bool check_suits(const row_builder *rows, const use *target, const geometry *shape)
{
    const value_type *type = use_type(rows, target);
    const bool is_whole = type != NULL && target->part == WHOLE_VALUE && type->dimensions > 0 &&
                          type->scalars == type->parts;
    TRY((is_whole && (is_box(type) || type->parts == type->dimensions)) ||
        FAIL("a geometry can only be the whole of a point or a box"));
    return is_box(type) || shape->is_point || shape->positions == 0 ||
           FAIL("%s is a point, and the geometry is a %s; a box field would take its bounds",
                rows->fields.items[target->field]->key, shape->type.text);
}

bool put_geometry(row_builder *rows, const use *target, const geometry *shape)
{
    TRY(check_suits(rows, target, shape) || row_fail(rows, GEOMETRY_COLUMN));
    if (shape->positions == 0) {
        return row_put(rows, target, GEOMETRY_COLUMN, NULL, false);
    }
    const value_type *type = use_type(rows, target);
    rows->drops_height |= type->dimensions == 2 && shape->heights > 0;
    rows->lacks_height |= type->dimensions == 3 && shape->heights < shape->positions;
    for (use part = {.field = target->field}; part.part < type->parts; part.part++) {
        const double value = part.part < type->dimensions
                                 ? shape->low[part.part]
                                 : shape->high[part.part - type->dimensions];
        buffer_cut(&rows->number, 0);
        add_real(&rows->number, value, false);
        TRY(row_put(rows, &part, GEOMETRY_COLUMN, rows->number.bytes, false));
    }
    return true;
}
