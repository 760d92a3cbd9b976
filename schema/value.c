#include "schema/value.h"

#include <math.h>
#include <string.h>

/* One field of an array of values. */
typedef struct column {
    const uint8_t *first;
    size_t stride;
    size_t count;
} column;

ORR_INLINE double number_at(const uint8_t *numbers, size_t position, bool is_double)
{
    if (is_double) {
        double number;
        memcpy(&number, numbers + position * sizeof number, sizeof number);
        return number;
    }
    float number;
    memcpy(&number, numbers + position * sizeof number, sizeof number);
    return number;
}

/* No branch depends on the numbers, and the callers' constants unroll the loops. */
ORR_INLINE bool bounds_are_valid(const uint8_t *numbers, orr_geometry geometry, size_t dimensions,
                                 bool is_double)
{
    bool valid = true;
    for (size_t axis = 0; axis < dimensions; axis++) {
        const double low = number_at(numbers, axis, is_double);
        valid &= fabs(low) < INFINITY;
        if (geometry == ORR_GEOMETRY_BOX) {
            const double high = number_at(numbers, dimensions + axis, is_double);
            valid &= (low <= high) & (high < INFINITY);
        }
    }
    if (geometry == ORR_GEOMETRY_SPHERE) {
        const double radius = number_at(numbers, dimensions, is_double);
        valid &= (radius >= 0) & (radius < INFINITY);
    }
    return valid;
}

/* This and its like give the first row that is bad, or the count. */
ORR_INLINE size_t scan_bounds(column values, orr_geometry geometry, size_t dimensions,
                              bool is_double)
{
    size_t row = 0;
    while (row < values.count &&
           bounds_are_valid(values.first + row * values.stride, geometry, dimensions, is_double)) {
        row++;
    }
    return row;
}

ORR_INLINE size_t scan_geometry(column values, orr_geometry geometry, const orr_type *type)
{
    if (type->scalar == ORR_F64) {
        return type->dimensions == 2 ? scan_bounds(values, geometry, 2, true)
                                     : scan_bounds(values, geometry, 3, true);
    }
    return type->dimensions == 2 ? scan_bounds(values, geometry, 2, false)
                                 : scan_bounds(values, geometry, 3, false);
}

static size_t scan_spatial(column values, const orr_type *type)
{
    switch (type->geometry) {
    case ORR_GEOMETRY_BOX:
        return scan_geometry(values, ORR_GEOMETRY_BOX, type);
    case ORR_GEOMETRY_SPHERE:
        return scan_geometry(values, ORR_GEOMETRY_SPHERE, type);
    default:
        return scan_geometry(values, ORR_GEOMETRY_POINT, type);
    }
}

static size_t scan_strings(column values, const orr_field *field)
{
    for (size_t row = 0; row < values.count; row++) {
        for (size_t at = 0; at < field->size; at += field->length) {
            if (!orr_is_utf8(values.first + row * values.stride + at, field->length)) {
                return row;
            }
        }
    }
    return values.count;
}

static size_t scan_bools(column values, const orr_field *field)
{
    for (size_t row = 0; row < values.count; row++) {
        for (size_t at = 0; at < field->size; at++) {
            if (values.first[row * values.stride + at] > 1) {
                return row;
            }
        }
    }
    return values.count;
}

static size_t scan_keys(column values, bool is_double)
{
    size_t row = 0;
    while (row < values.count &&
           !isnan(number_at(values.first + row * values.stride, 0, is_double))) {
        row++;
    }
    return row;
}

static size_t scan_field(const orr_record *record, const orr_field *field, column values,
                         const char **fault)
{
    if (field->spatial != 0) {
        *fault = "has NaN, infinite or inverted bounds";
        return scan_spatial(values, orr_type_of(field->type));
    }
    if (field->type == ORR_STRING) {
        *fault = "is not valid UTF-8";
        return scan_strings(values, field);
    }
    if (field->type == ORR_BOOL) {
        *fault = "is a bool that is neither 0 nor 1";
        return scan_bools(values, field);
    }
    if (field->is_in_key && orr_type_is_float(field->type)) {
        *fault = "is indexed, and so cannot be NaN";
        return scan_keys(values, field->type == ORR_F64);
    }
    if (record->id == ORR_LOCAL_TRANSFORM) {
        *fault = "is NaN or infinite";
        return scan_bounds(values, ORR_GEOMETRY_POINT, field->size / sizeof(float), false);
    }
    return values.count;
}

orr_status orr_fail_list_full(const orr_record *record, size_t count)
{
    return ORR_FAIL(ORR_LIMIT, "%s holds at most %u %s, and would have %zu", record->name,
                    record->list_max, record->list == ORR_LIST_RECORDS ? "items" : "bytes", count);
}

orr_status orr_items_admit(const orr_record *record, const void *bytes, size_t size,
                           orr_items *items)
{
    *items = (orr_items){bytes, size / record->item->size};
    if (size % record->item->size != 0) {
        return ORR_FAIL(ORR_INVALID, "an item of %s has %u bytes, and %zu is no multiple of that",
                        record->name, record->item->size, size);
    }
    if (items->count > record->list_max) {
        return orr_fail_list_full(record, items->count);
    }
    if (size == 0) {
        return ORR_OK;
    }
    if (bytes == NULL) {
        return ORR_FAIL(ORR_INVALID, "the items for %s are NULL", record->name);
    }
    if (record->list == ORR_LIST_TEXT && memchr(bytes, 0, size) != NULL) {
        return ORR_FAIL(ORR_INVALID, "the text for %s has a NUL in it", record->name);
    }
    if (record->list == ORR_LIST_TEXT && !orr_is_utf8(bytes, size)) {
        return ORR_FAIL(ORR_INVALID, "the text for %s is not valid UTF-8", record->name);
    }
    return orr_values_admit(record->item, bytes, items->count);
}

static orr_status inspect_lists(const orr_record *record, const uint8_t *values, size_t count)
{
    for (size_t row = 0; row < count; row++) {
        const orr_list list = orr_list_at(values + row * sizeof list);
        orr_items items;
        if (list.count > 0 && list.item_size != record->item->size) {
            return ORR_FAIL(
                ORR_INVALID,
                "%s is a list, so its value is an orr_list with an item_size of %u, not %u",
                record->name, record->item->size, list.item_size);
        }
        ORR_TRY(orr_items_admit(record, list.items, (size_t)list.count * list.item_size, &items));
    }
    return ORR_OK;
}

orr_status orr_values_inspect(const orr_record *record, const void *values, size_t count)
{
    if (record->item != NULL) {
        return inspect_lists(record, values, count);
    }
    for (uint32_t position = 0; count > 0 && position < record->field_count; position++) {
        const orr_field *field = &record->fields[position];
        const column part = {(const uint8_t *)values + field->offset, record->size, count};
        const char *fault = NULL;
        const size_t row = scan_field(record, field, part, &fault);
        if (ORR_UNLIKELY(row < count)) {
            return count == 1 ? ORR_FAIL(ORR_INVALID, "%s.%s %s", record->name, field->name, fault)
                              : ORR_FAIL(ORR_INVALID, "%s.%s %s, at index %zu of the array",
                                         record->name, field->name, fault, row);
        }
    }
    return ORR_OK;
}

static void scrub_strings(const orr_field *field, uint8_t *strings)
{
    for (uint8_t *text = strings; text < strings + field->size; text += field->length) {
        const size_t used = strnlen((const char *)text, field->length);
        memset(text + used, 0, field->length - used);
    }
}

void orr_values_scrub(const orr_record *record, void *values, size_t count)
{
    for (uint32_t position = 0; position < record->field_count; position++) {
        const orr_field *field = &record->fields[position];
        const size_t end = field->offset + field->size;
        const size_t next = position + 1 < record->field_count ? field[1].offset : record->size;
        if (next == end && field->type != ORR_STRING) {
            continue;
        }
        uint8_t *value = values;
        for (size_t row = 0; row < count; row++, value += record->size) {
            if (field->type == ORR_STRING) {
                scrub_strings(field, value + field->offset);
            }
            memset(value + end, 0, next - end);
        }
    }
}
