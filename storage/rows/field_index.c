#include "storage/rows/field_index.h"

#include "base/bytes.h"
#include "schema/value.h"

#include <inttypes.h>

static orr_entity entity_at(const orr_field_index *index, uint32_t location)
{
    return *(const orr_entity *)orr_column_at(index->ids, location);
}

static void entry_of(const orr_field_index *index, uint32_t location, uint8_t *entry)
{
    memcpy(entry, orr_column_at(index->keys, location), index->keys->size);
    orr_key_entry_set_entity(entry, index->keys->size, entity_at(index, location));
}

bool orr_field_index_differs(const orr_field_index *index, uint32_t location, const void *value)
{
    uint8_t key[ORR_MAX_KEY_LENGTH];
    orr_key_of_value(index->base.key, value, key);
    return memcmp(key, orr_column_at(index->keys, location), index->keys->size) != 0;
}

static bool is_stale(const orr_field_index *index, uint32_t location)
{
    return orr_field_index_differs(index, location, orr_column_at(index->base.values, location));
}

static void insert_row(orr_field_index *index, uint32_t location)
{
    uint8_t entry[ORR_BTREE_MAX_WIDTH];
    orr_key_of_value(index->base.key, orr_column_at(index->base.values, location),
                     orr_column_at(index->keys, location));
    entry_of(index, location, entry);
    const bool is_new = orr_btree_insert(&index->entries, entry);
    ORR_ASSERT(is_new);
    index->changes++;
}

static void remove_row(orr_field_index *index, uint32_t location)
{
    uint8_t entry[ORR_BTREE_MAX_WIDTH];
    entry_of(index, location, entry);
    const bool was_there = orr_btree_remove(&index->entries, entry);
    ORR_ASSERT(was_there);
    index->changes++;
}

/* The shared index */

static void destroy(orr_index *base)
{
    orr_btree_clear(&((orr_field_index *)base)->entries);
}

static bool differs(const orr_index *base, const void *a, const void *b)
{
    return orr_key_differs(base->key, a, b);
}

static orr_status reserve(orr_index *base, size_t inserts, size_t updates)
{
    return orr_btree_reserve(&((orr_field_index *)base)->entries, inserts + updates);
}

static void remove_rows(orr_index *base, const orr_vec32 *rows)
{
    for (size_t at = 0; at < rows->count; at++) {
        remove_row((orr_field_index *)base, rows->items[at]);
    }
}

static void update(orr_index *base, uint32_t location)
{
    orr_field_index *index = (orr_field_index *)base;
    if (is_stale(index, location)) {
        remove_row(index, location);
        insert_row(index, location);
    }
}

static void insert_rows(orr_index *base, const orr_row_ranges *rows)
{
    orr_field_index *index = (orr_field_index *)base;
    for (size_t at = 0; at < rows->count; at++) {
        for (uint32_t row = 0; row < rows->items[at].count; row++) {
            insert_row(index, rows->items[at].first + row);
        }
    }
    orr_btree_trim(&index->entries);
}

static orr_status refresh(orr_index *base, const orr_row_ranges *rows, const orr_logger *logger,
                          orr_fence_stats *stats)
{
    (void)logger, (void)stats;
    orr_field_index *index = (orr_field_index *)base;
    for (size_t at = 0; at < rows->count; at++) {
        const orr_row_range range = rows->items[at];
        for (uint32_t location = range.first; location < range.first + range.count; location++) {
            if (is_stale(index, location)) {
                ORR_TRY(orr_btree_reserve(&index->entries, 1));
                remove_row(index, location);
                insert_row(index, location);
            }
        }
    }
    orr_btree_trim(&index->entries);
    return ORR_OK;
}

static orr_status rebuild(orr_index *base, const orr_row_ranges *rows)
{
    orr_field_index *index = (orr_field_index *)base;
    orr_btree_clear(&index->entries);
    for (size_t at = 0; at < rows->count; at++) {
        const orr_row_range range = rows->items[at];
        ORR_TRY(orr_btree_reserve(&index->entries, range.count));
        for (uint32_t location = range.first; location < range.first + range.count; location++) {
            insert_row(index, location);
        }
    }
    orr_btree_trim(&index->entries);
    return ORR_OK;
}

/* A key may also be shared with a row of the twin, which that one finds. */
static bool find_duplicate(const orr_index *base, orr_entity pair[2])
{
    const orr_field_index *index = (const orr_field_index *)base;
    const uint32_t width = index->keys->size;
    const uint8_t *before = NULL;
    if (!orr_key_is_unique(base->key)) {
        return false;
    }
    for (orr_btree_cursor at = orr_btree_seek(&index->entries, NULL); at.key != NULL;
         orr_btree_next(&at)) {
        if (base->rows == ORR_DISABLED_ROWS &&
            (before == NULL || memcmp(before, at.key, width) != 0)) {
            uint8_t first[ORR_BTREE_MAX_WIDTH];
            orr_key_entry_set_entity(memcpy(first, at.key, width), width, 0);
            before = orr_btree_seek(&orr_field_index_twin(index)->entries, first).key;
        }
        if (before != NULL && memcmp(before, at.key, width) == 0 &&
            orr_key_is_exclusive(base->record, base->key, at.key)) {
            pair[0] = orr_key_entry_entity(before, width);
            pair[1] = orr_key_entry_entity(at.key, width);
            return true;
        }
        before = at.key;
    }
    return false;
}

static orr_status validate(const orr_index *base, const orr_row_ranges *rows,
                           const orr_problem_sink *problems)
{
    (void)problems;
    const orr_field_index *index = (const orr_field_index *)base;
    const bool must_be_current = base->follows == ORR_FOLLOWS_COMMITS;
    size_t count = 0;
    orr_entity pair[2];
    ORR_TRY(orr_btree_validate(&index->entries));
    for (size_t at = 0; at < rows->count; at++) {
        const orr_row_range range = rows->items[at];
        for (uint32_t location = range.first; location < range.first + range.count;
             location++, count++) {
            uint8_t entry[ORR_BTREE_MAX_WIDTH];
            entry_of(index, location, entry);
            if (!orr_btree_contains(&index->entries, entry) ||
                (must_be_current && is_stale(index, location))) {
                return ORR_FAIL(ORR_CORRUPT, "the index on %s has no right entry for %" PRIu64,
                                base->key->name, entity_at(index, location));
            }
        }
    }
    if (count != index->entries.count) {
        return ORR_FAIL(ORR_CORRUPT, "the index on %s has %zu entries for %zu entities",
                        base->key->name, index->entries.count, count);
    }
    if (find_duplicate(base, pair)) {
        return ORR_FAIL(ORR_CORRUPT, "entities %" PRIu64 " and %" PRIu64 " share one %s.%s",
                        pair[0], pair[1], base->record->name, base->key->name);
    }
    return ORR_OK;
}

/* Private entries. They have no side column, so each entity's last entry is kept in `copies`, and
 * its note is the offset at which that ends. */

typedef struct private_keys {
    orr_btree entries; /* First, for orr_private_keys(). */
    orr_bytes copies;
} private_keys;

static void init_entries(orr_btree *entries, orr_heap *heap, const orr_key_spec *key)
{
    orr_btree_init(entries, heap, key->width + (uint32_t)sizeof(orr_entity));
}

static orr_status create_private(orr_heap *heap, const orr_index *base, void **entries)
{
    private_keys *made = ORR_NEW(heap, private_keys);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    init_entries(&made->entries, heap, base->key);
    *entries = made;
    return ORR_OK;
}

static void remove_private(void *entries, orr_entity entity, uint64_t end)
{
    (void)entity;
    private_keys *keys = entries;
    if (end != 0) {
        orr_btree_remove(&keys->entries, keys->copies.items + end - keys->entries.width);
    }
}

static orr_status put_private(void *entries, const orr_index *base, orr_entity entity,
                              orr_entry_source source, uint64_t *end)
{
    private_keys *keys = entries;
    const uint32_t width = keys->entries.width;
    ORR_TRY(orr_btree_reserve(&keys->entries, 1));
    ORR_TRY(ORR_VEC_RESERVE(keys->entries.heap, &keys->copies, width));
    remove_private(keys, entity, *end);
    if (*end == 0) {
        *end = keys->copies.count += width;
    }
    uint8_t *entry = keys->copies.items + *end - width;
    if (source.value != NULL) {
        orr_key_of_value(base->key, source.value, entry);
        orr_key_entry_set_entity(entry, base->key->width, entity);
    } else {
        entry_of((const orr_field_index *)base, source.location, entry);
    }
    orr_btree_insert(&keys->entries, entry);
    return ORR_OK;
}

static void destroy_private(void *entries)
{
    private_keys *keys = entries;
    orr_btree_clear(&keys->entries);
    ORR_VEC_FREE(&keys->copies);
    orr_free(keys);
}

const orr_index_kind orr_field_index_kind = {
    .destroy = destroy,
    .differs = differs,
    .reserve = reserve,
    .remove = remove_rows,
    .update = update,
    .insert = insert_rows,
    .refresh = refresh,
    .rebuild = rebuild,
    .validate = validate,
    .find_duplicate = find_duplicate,
    .private_entries = {create_private, put_private, remove_private, destroy_private},
};

orr_status orr_field_index_add(orr_heap *heap, orr_component_data *component,
                               const orr_key_spec *key, const orr_column *ids)
{
    const bool is_versioned = component->record->storage == ORR_VERSIONED;
    const orr_index head = {.kind = &orr_field_index_kind,
                            .field = key->fields[0],
                            .key = key,
                            .follows = is_versioned ? ORR_FOLLOWS_COMMITS : ORR_FOLLOWS_FENCES};
    orr_field_index *index = orr_component_add_index(heap, component, head, sizeof *index);
    orr_field_index *twin =
        index != NULL ? orr_component_add_twin(heap, &index->base, sizeof *twin) : NULL;
    if (twin == NULL) {
        return ORR_NO_MEMORY;
    }
    init_entries(&index->entries, heap, key);
    init_entries(&twin->entries, heap, key);
    index->ids = twin->ids = ids;
    index->keys = twin->keys = orr_component_add_side(heap, component, key->width);
    return index->keys != NULL ? ORR_OK : ORR_NO_MEMORY;
}
