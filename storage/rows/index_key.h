/* Index keys: an indexed field's value as bytes of a fixed width that memcmp() puts in order.
 *
 * Equal values have equal keys: -0.0 is 0.0, and what follows a string's NUL does not count. Every
 * NaN, which can only be written in place, has the one key above infinity. */
#ifndef ORR_STORAGE_ROWS_INDEX_KEY_H
#define ORR_STORAGE_ROWS_INDEX_KEY_H

#include "schema/record.h"

/* At most ORR_MAX_KEY_LENGTH. */
static inline uint32_t orr_index_key_width(const orr_field *field)
{
    return field->size;
}

/* The key of `field` in `value`, a whole value of its component at any alignment. */
void orr_index_key_of_value(const orr_field *field, const void *value, uint8_t *key);

/* The key for what a caller looks up: `size` bytes of the field's type, or of text, which a NUL
 * ends early. Text that is too long for the field sets `beyond`: it equals no key, and sorts just
 * above `key`. Statuses: ORR_INVALID for NULL, a wrong size or a NaN. */
orr_status orr_index_key_of_argument(const orr_record *record, const orr_field *field,
                                     const void *argument, size_t size, uint8_t *key, bool *beyond);

#endif
