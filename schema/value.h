/* What a component's values must be like to enter the database.
 *
 * `values` is an array of `count` values of `record->size` bytes, at any alignment. */
#ifndef ORR_SCHEMA_VALUE_H
#define ORR_SCHEMA_VALUE_H

#include "base/utf8.h"
#include "schema/record.h"

#include <string.h>

/* For the two functions below. */
orr_status orr_values_inspect(const orr_record *record, const void *values, size_t count);
void orr_values_scrub(const orr_record *record, void *values, size_t count);

/* Refuses with ORR_INVALID, naming the field: NaN, infinite or inverted bounds in the spatial
 * field, a NaN key, a LocalTransform that is not finite, a string that is not UTF-8, and a bool
 * above 1. It ignores padding and what follows a string's NUL. Of a list it checks the items, and
 * gives ORR_LIMIT for too many. */
static inline orr_status orr_values_admit(const orr_record *record, const void *values,
                                          size_t count)
{
    return record->needs_admission ? orr_values_inspect(record, values, count) : ORR_OK;
}

/* Some values of a record's layout, end to end. */
typedef struct orr_items {
    const uint8_t *bytes;
    size_t count;
} orr_items;

static inline orr_list orr_list_at(const void *value)
{
    orr_list list;
    memcpy(&list, value, sizeof list);
    return list;
}

/* The items of a list, or any other value as one item. */
static inline orr_items orr_items_of(const orr_record *record, const void *value)
{
    return record->item != NULL ? (orr_items){orr_list_at(value).items, orr_list_at(value).count}
                                : (orr_items){value, 1};
}

/* Checks items that a caller gives for a list, and counts them. */
orr_status orr_items_admit(const orr_record *record, const void *bytes, size_t size,
                           orr_items *items);

/* The message and the status for a list that would have `count` items. */
orr_status orr_fail_list_full(const orr_record *record, size_t count);

static inline orr_entity orr_entity_at(const void *bytes)
{
    orr_entity entity;
    memcpy(&entity, bytes, sizeof entity);
    return entity;
}

/* The ids of one entity field in some items, an array's elements included. */
typedef struct orr_references {
    const uint8_t *first;
    size_t count;
    size_t stride; /* Of the items. */
    size_t per_item;
} orr_references;

static inline orr_references orr_references_in(const orr_record *record, const orr_field *field,
                                               orr_items items)
{
    return (orr_references){items.count > 0 ? items.bytes + field->offset : NULL,
                            items.count * field->count, orr_record_layout(record)->size,
                            field->count};
}

static inline const uint8_t *orr_reference_address(const orr_references *all, size_t at)
{
    return all->per_item <= 1 ? all->first + at * all->stride
                              : all->first + at / all->per_item * all->stride +
                                    at % all->per_item * sizeof(orr_entity);
}

static inline orr_entity orr_reference_at(const orr_references *all, size_t at)
{
    return orr_entity_at(orr_reference_address(all, at));
}

/* Whether a byte of UTF-8 goes on with a character. */
static inline bool orr_is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Whether two canonical values differ in a field, which may be NULL for none. */
static inline bool orr_field_differs(const orr_field *field, const void *a, const void *b)
{
    return field != NULL && memcmp((const uint8_t *)a + field->offset,
                                   (const uint8_t *)b + field->offset, field->size) != 0;
}

/* Zeroes padding and what follows each string's NUL, so that equal values have equal bytes. */
static inline void orr_values_canonicalise(const orr_record *record, void *values, size_t count)
{
    if (record->needs_canonicalising) {
        orr_values_scrub(record, values, count);
    }
}

#endif
