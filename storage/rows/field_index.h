/* A unique or ordered index on one or more fields.
 *
 * Each row of the component has one entry: its key as last maintained, then its entity in
 * big-endian order. The key is also kept in a side column, so that the entry can be found again
 * after the value has been overwritten in place. */
#ifndef ORR_STORAGE_ROWS_FIELD_INDEX_H
#define ORR_STORAGE_ROWS_FIELD_INDEX_H

#include "storage/rows/btree.h"
#include "storage/rows/component.h"
#include "storage/rows/index_key.h"
#include "storage/rows/private_index.h"

#include <string.h>

typedef struct orr_field_index {
    orr_index base;
    const orr_column *ids;
    orr_column *keys;
    orr_btree entries;
    uint64_t changes; /* How many entries have come or gone. */
} orr_field_index;

extern const orr_index_kind orr_field_index_kind;

/* Gives `component` an index, and its twin. `ids` is the world's column of ids. */
orr_status orr_field_index_add(orr_heap *heap, orr_component_data *component,
                               const orr_key_spec *key, const orr_column *ids);

/* The index of one of the component's keys: that of the enabled rows. */
static inline const orr_field_index *orr_field_index_of(const orr_component_data *component,
                                                        const orr_key_spec *key)
{
    const orr_index *index = component->indexes.items[key->position];
    ORR_ASSERT(index->kind == &orr_field_index_kind && index->key == key);
    return (const orr_field_index *)index;
}

static inline const orr_field_index *orr_field_index_twin(const orr_field_index *index)
{
    return (const orr_field_index *)index->base.twin;
}

/* The entries of a private index that has a `key`, or NULL if it has never had one. */
static inline const orr_btree *orr_private_keys(const orr_private_index *index)
{
    ORR_ASSERT(index->shared->key != NULL);
    return index->entries;
}

/* Completes an entry whose key has `width` bytes. */
static inline void orr_key_entry_set_entity(uint8_t *entry, uint32_t width, orr_entity entity)
{
    const uint64_t swapped = __builtin_bswap64(entity);
    memcpy(entry + width, &swapped, sizeof swapped);
}

static inline orr_entity orr_key_entry_entity(const uint8_t *entry, uint32_t width)
{
    uint64_t swapped;
    memcpy(&swapped, entry + width, sizeof swapped);
    return __builtin_bswap64(swapped);
}

/* Whether `value` has another key than a row is indexed by. */
bool orr_field_index_differs(const orr_field_index *index, uint32_t location, const void *value);

#endif
