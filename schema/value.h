/* What a component's values must be like to enter the database.
 *
 * `values` is an array of `count` values of `record->size` bytes, at any alignment. */
#ifndef ORR_SCHEMA_VALUE_H
#define ORR_SCHEMA_VALUE_H

#include "schema/record.h"

#include <string.h>

/* For the two functions below. */
orr_status orr_values_inspect(const orr_record *record, const void *values, size_t count);
void orr_values_scrub(const orr_record *record, void *values, size_t count);

/* Refuses with ORR_INVALID, naming the field: NaN, infinite or inverted bounds in the spatial
 * field, a NaN key, a LocalTransform that is not finite, a string that is not UTF-8, and a bool
 * above 1. It ignores padding and what follows a string's NUL. */
static inline orr_status orr_values_admit(const orr_record *record, const void *values,
                                          size_t count)
{
    return record->needs_admission ? orr_values_inspect(record, values, count) : ORR_OK;
}

/* Of the bytes up to a NUL, or up to `capacity`. */
bool orr_is_utf8(const uint8_t *text, size_t capacity);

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
