#include "spatial/tree/shape_set.h"

#include "base/map.h"

#include <string.h>

/* The ids, and then the tree's side columns. */
enum { MAX_COLUMNS = 1 + ORR_MAX_SIDE_COLUMNS };

/* Rows are dense, and a row's key is its position. */
struct orr_shape_set {
    orr_heap *heap;
    orr_rtree *tree;
    orr_map keys; /* By entity. */
    orr_pages columns[MAX_COLUMNS];
    uint32_t sizes[MAX_COLUMNS];
    uint32_t column_count;
    /* The tree records what it is given, so only the value that is being put is held here. */
    const orr_placed_shape *placed;
    size_t turn_size;
};

static orr_shape_rows read_value(void *context, orr_key_range range, void *scratch)
{
    (void)range;
    (void)scratch;
    const orr_shape_set *set = context;
    return (orr_shape_rows){.shapes = set->placed->shape, .categories = &set->placed->category};
}

static void read_turn(void *context, orr_key_range range, void *turn)
{
    (void)range;
    const orr_shape_set *set = context;
    memcpy(turn, set->placed->turn, set->turn_size);
}

orr_status orr_shape_set_create(orr_heap *heap, const orr_rtree_config *config, orr_shape_set **set)
{
    orr_shape_set *made = ORR_NEW(heap, orr_shape_set);
    *set = NULL;
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    orr_rtree_config own = *config;
    own.is_dynamic = false;
    made->heap = heap;
    made->turn_size = orr_turn_size(own.format);
    made->sizes[0] = sizeof(orr_entity);
    made->column_count = 1 + orr_rtree_side_columns(&own, made->sizes + 1);
    orr_rtree_table table = {.entities = &made->columns[0],
                             .read = read_value,
                             .read_turns = read_turn,
                             .context = made};
    for (size_t side = 0; side < ORR_MAX_SIDE_COLUMNS; side++) {
        table.sides[side] = &made->columns[1 + side];
    }
    const orr_status status = orr_rtree_create(heap, &own, &table, &made->tree);
    if (status != ORR_OK) {
        orr_free(made);
        return status;
    }
    *set = made;
    return ORR_OK;
}

void orr_shape_set_destroy(orr_shape_set *set)
{
    if (set == NULL) {
        return;
    }
    for (size_t column = 0; column < set->column_count; column++) {
        for (size_t page = 0; page < set->columns[column].count; page++) {
            orr_free(set->columns[column].items[page]);
        }
        ORR_VEC_FREE(&set->columns[column]);
    }
    orr_rtree_destroy(set->tree);
    orr_map_free(&set->keys);
    orr_free(set);
}

static orr_status reserve_row(orr_shape_set *set, uint32_t key)
{
    for (size_t column = 0; column < set->column_count; column++) {
        orr_pages *pages = &set->columns[column];
        if (pages->count == orr_key_page(key)) {
            ORR_TRY(ORR_VEC_RESERVE(set->heap, pages, 1));
            uint8_t *page = orr_alloc(set->heap, (size_t)set->sizes[column] * ORR_PAGE_ROWS);
            if (page == NULL) {
                return ORR_NO_MEMORY;
            }
            ORR_VEC_PUSH(pages, page);
        }
    }
    return orr_map_reserve(set->heap, &set->keys, 1);
}

static orr_entity *entity_at(const orr_shape_set *set, uint32_t key)
{
    return orr_pages_at(&set->columns[0], key, sizeof(orr_entity));
}

orr_status orr_shape_set_put(orr_shape_set *set, orr_entity entity, const orr_placed_shape *placed)
{
    set->placed = placed;
    const uint64_t *known = orr_map_find(&set->keys, entity);
    if (known != NULL) {
        ORR_TRY(orr_rtree_reserve(set->tree, 0, 1));
        orr_rtree_update(set->tree, (uint32_t)*known);
        return ORR_OK;
    }
    const uint32_t key = (uint32_t)set->keys.count;
    ORR_TRY(reserve_row(set, key));
    ORR_TRY(orr_rtree_reserve(set->tree, 1, 0));
    *orr_map_put(&set->keys, entity) = key;
    *entity_at(set, key) = entity;
    orr_rtree_insert(set->tree, &(orr_key_range){key, 1}, 1);
    return ORR_OK;
}

void orr_shape_set_remove(orr_shape_set *set, orr_entity entity)
{
    const uint64_t *known = orr_map_find(&set->keys, entity);
    if (known == NULL) {
        return;
    }
    const uint32_t key = (uint32_t)*known;
    orr_rtree_remove(set->tree, key);
    orr_map_remove(&set->keys, entity);
    const uint32_t last = (uint32_t)set->keys.count;
    if (key != last) {
        for (size_t column = 0; column < set->column_count; column++) {
            const size_t size = set->sizes[column];
            memcpy(orr_pages_at(&set->columns[column], key, size),
                   orr_pages_at(&set->columns[column], last, size), size);
        }
        *orr_map_put(&set->keys, *entity_at(set, key)) = key;
        orr_rtree_rekey(set->tree, key);
    }
}

void orr_search_set(orr_search *search, const orr_shape_set *set, orr_admit_fn *admit,
                    void *context)
{
    orr_search_tree(search, set->tree, admit, context);
}
