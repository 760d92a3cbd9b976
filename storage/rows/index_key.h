/* Index keys: an indexed field's value as bytes of a fixed width that memcmp() puts in order.
 *
 * Equal values have equal keys: -0.0 is 0.0, and what follows a string's NUL does not count. Every
 * NaN, which can only be written in place, has the one key above infinity. */
#ifndef ORR_STORAGE_ROWS_INDEX_KEY_H
#define ORR_STORAGE_ROWS_INDEX_KEY_H

#include "schema/record.h"

/* The key of `field`, which has that field's size, in `value`, a whole value of its component at
 * any alignment. */
void orr_index_key_of_value(const orr_field *field, const void *value, uint8_t *key);

/* The key for what a caller looks up: `size` bytes of the field's type, or of text, which a NUL
 * ends early. Text that is too long for the field sets `beyond`: it equals no key, and sorts just
 * above `key`. Statuses: ORR_INVALID for NULL, a wrong size or a NaN. */
orr_status orr_index_key_of_argument(const orr_record *record, const orr_field *field,
                                     const void *argument, size_t size, uint8_t *key, bool *beyond);

/* An index's key is those of its fields, end to end. */
static inline void orr_key_of_value(const orr_key_spec *spec, const void *value, uint8_t *key)
{
    orr_index_key_of_value(spec->fields[0], value, key);
    for (uint32_t at = 1; ORR_UNLIKELY(at < spec->field_count); at++) {
        key += spec->fields[at - 1]->size;
        orr_index_key_of_value(spec->fields[at], value, key);
    }
}

/* Whether two canonical values have different keys, or may. */
bool orr_key_differs(const orr_key_spec *spec, const void *a, const void *b);

/* Whether only one entity may have `key`. */
bool orr_key_is_exclusive(const orr_record *record, const orr_key_spec *spec, const uint8_t *key);

/* As for a field, where a declared index takes a whole value and uses its first `fields`. `*width`
 * is how much of `key` they fill. */
orr_status orr_key_of_argument(const orr_record *record, const orr_key_spec *spec, uint32_t fields,
                               const void *argument, size_t size, uint8_t *key, uint32_t *width,
                               bool *beyond);

#endif
