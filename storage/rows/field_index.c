#include "storage/rows/field_index.h"

#include <inttypes.h>

static orr_entity entity_at(const orr_field_index *index, uint32_t row)
{
    return *(const orr_entity *)orr_column_at(index->ids, row);
}

static void entry_of(const orr_field_index *index, uint32_t row, uint8_t *entry)
{
    memcpy(entry, orr_column_at(index->keys, row), index->keys->size);
    orr_entry_set_entity(entry, index->keys->size, entity_at(index, row));
}

bool orr_field_index_differs(const orr_field_index *index, uint32_t row, const void *value)
{
    uint8_t key[ORR_MAX_KEY_LENGTH];
    orr_index_key_of_value(index->field, value, key);
    return memcmp(key, orr_column_at(index->keys, row), index->keys->size) != 0;
}

static bool is_stale(const orr_field_index *index, uint32_t row)
{
    return orr_field_index_differs(index, row, orr_column_at(index->values, row));
}

void orr_field_index_insert(orr_field_index *index, uint32_t row)
{
    uint8_t entry[ORR_BTREE_MAX_WIDTH];
    orr_index_key_of_value(index->field, orr_column_at(index->values, row),
                           orr_column_at(index->keys, row));
    entry_of(index, row, entry);
    orr_btree_insert(&index->entries, entry);
}

void orr_field_index_remove(orr_field_index *index, uint32_t row)
{
    uint8_t entry[ORR_BTREE_MAX_WIDTH];
    entry_of(index, row, entry);
    orr_btree_remove(&index->entries, entry);
}

void orr_field_index_update(orr_field_index *index, uint32_t row)
{
    if (is_stale(index, row)) {
        orr_field_index_remove(index, row);
        orr_field_index_insert(index, row);
    }
}

orr_status orr_field_index_maintain(orr_field_index *index, const orr_key_ranges *rows)
{
    for (size_t at = 0; at < rows->count; at++) {
        const orr_key_range range = rows->items[at];
        for (uint32_t row = range.first; row < range.first + range.count; row++) {
            if (is_stale(index, row)) {
                ORR_TRY(orr_btree_reserve(&index->entries, 1));
                orr_field_index_remove(index, row);
                orr_field_index_insert(index, row);
            }
        }
    }
    orr_btree_trim(&index->entries);
    return ORR_OK;
}

orr_status orr_field_index_rebuild(orr_field_index *index, const orr_key_ranges *rows)
{
    orr_btree_clear(&index->entries);
    for (size_t at = 0; at < rows->count; at++) {
        const orr_key_range range = rows->items[at];
        ORR_TRY(orr_btree_reserve(&index->entries, range.count));
        for (uint32_t row = range.first; row < range.first + range.count; row++) {
            orr_field_index_insert(index, row);
        }
    }
    orr_btree_trim(&index->entries);
    return ORR_OK;
}

bool orr_field_index_find_duplicate(const orr_field_index *index, orr_entity pair[2])
{
    const uint32_t width = index->keys->size;
    const uint8_t *before = NULL;
    for (orr_btree_cursor at = orr_btree_seek(&index->entries, NULL); at.key != NULL;
         orr_btree_next(&at)) {
        if (before != NULL && memcmp(before, at.key, width) == 0) {
            pair[0] = orr_entry_entity(before, width);
            pair[1] = orr_entry_entity(at.key, width);
            return true;
        }
        before = at.key;
    }
    return false;
}

orr_status orr_field_index_validate(const orr_field_index *index, const orr_key_ranges *rows,
                                    bool current)
{
    ORR_TRY(orr_btree_validate(&index->entries));
    size_t count = 0;
    for (size_t at = 0; at < rows->count; at++) {
        const orr_key_range range = rows->items[at];
        for (uint32_t row = range.first; row < range.first + range.count; row++, count++) {
            uint8_t entry[ORR_BTREE_MAX_WIDTH];
            entry_of(index, row, entry);
            if (!orr_btree_contains(&index->entries, entry) || (current && is_stale(index, row))) {
                return ORR_FAIL(ORR_CORRUPT, "the index on %s has no right entry for %" PRIu64,
                                index->field->name, entity_at(index, row));
            }
        }
    }
    if (count != index->entries.count) {
        return ORR_FAIL(ORR_CORRUPT, "the index on %s has %zu entries for %zu entities",
                        index->field->name, index->entries.count, count);
    }
    return ORR_OK;
}
