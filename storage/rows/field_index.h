/* A unique or ordered index on one field.
 *
 * Each row of the component has one entry: its key as last maintained, then its entity in
 * big-endian order. The key is also kept in a side column, so that the entry can be found again
 * after the value has been overwritten in place. */
#ifndef ORR_STORAGE_ROWS_FIELD_INDEX_H
#define ORR_STORAGE_ROWS_FIELD_INDEX_H

#include "storage/rows/btree.h"
#include "storage/rows/column.h"
#include "storage/rows/index_key.h"

#include <string.h>

typedef struct orr_field_index {
    const orr_field *field;
    const orr_column *ids;
    const orr_column *values;
    orr_column *keys;
    orr_btree entries;
} orr_field_index;

/* Completes an entry whose key has `width` bytes. */
static inline void orr_entry_set_entity(uint8_t *entry, uint32_t width, orr_entity entity)
{
    const uint64_t swapped = __builtin_bswap64(entity);
    memcpy(entry + width, &swapped, sizeof swapped);
}

static inline orr_entity orr_entry_entity(const uint8_t *entry, uint32_t width)
{
    uint64_t swapped;
    memcpy(&swapped, entry + width, sizeof swapped);
    return __builtin_bswap64(swapped);
}

/* Whether `value` has another key than the row is indexed by. */
bool orr_field_index_differs(const orr_field_index *index, uint32_t row, const void *value);

/* These take the key of a row. Inserting and updating need room in `entries`. */
void orr_field_index_insert(orr_field_index *index, uint32_t row);
void orr_field_index_remove(orr_field_index *index, uint32_t row);
void orr_field_index_update(orr_field_index *index, uint32_t row);

/* Updates the rows whose keys have changed. After a failure it may be repeated. */
orr_status orr_field_index_maintain(orr_field_index *index, const orr_key_ranges *rows);

/* Indexes `rows`, and no others. */
orr_status orr_field_index_rebuild(orr_field_index *index, const orr_key_ranges *rows);

/* Two entities that share a key, if any do. */
bool orr_field_index_find_duplicate(const orr_field_index *index, orr_entity pair[2]);

/* The entries are exactly those of `rows`. If `current`, their keys are those of the values too.
 * Statuses: ORR_CORRUPT. */
orr_status orr_field_index_validate(const orr_field_index *index, const orr_key_ranges *rows,
                                    bool current);

#endif
