#include "spatial/tree/shape_set.h"

#include "base/map.h"

#include <string.h>

/* The ids, and then the tree's side columns. */
enum { MAX_COLUMNS = 1 + ORR_MAX_SIDE_COLUMNS };

/* Rows are dense, and a row's location is its position. */
struct orr_shape_set {
    orr_heap *heap;
    orr_rtree *tree;
    orr_map locations; /* By entity. */
    orr_pages columns[MAX_COLUMNS];
    uint32_t sizes[MAX_COLUMNS];
    uint32_t column_count;
    /* The tree copies what it is given, so only the value that is being put is held here. */
    const orr_world_shape *world_shape;
    size_t obb_size;
};

static orr_shape_rows read_value(void *context, orr_row_range range, void *scratch)
{
    (void)range;
    (void)scratch;
    const orr_shape_set *set = context;
    return (orr_shape_rows){.shapes = set->world_shape->shape,
                            .categories = &set->world_shape->category};
}

static void read_obb(void *context, orr_row_range range, void *obb)
{
    (void)range;
    const orr_shape_set *set = context;
    memcpy(obb, set->world_shape->obb, set->obb_size);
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
    made->obb_size = orr_obb_size(own.format);
    made->sizes[0] = sizeof(orr_entity);
    made->column_count = 1 + orr_rtree_side_columns(&own, made->sizes + 1);
    orr_rtree_table table = {
        .entities = &made->columns[0], .read = read_value, .read_obbs = read_obb, .context = made};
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
    orr_map_free(&set->locations);
    orr_free(set);
}

static orr_status reserve_row(orr_shape_set *set, uint32_t location)
{
    for (size_t column = 0; column < set->column_count; column++) {
        orr_pages *pages = &set->columns[column];
        if (pages->count == orr_location_page(location)) {
            ORR_TRY(ORR_VEC_RESERVE(set->heap, pages, 1));
            uint8_t *page = orr_alloc(set->heap, (size_t)set->sizes[column] * ORR_PAGE_ROWS);
            if (page == NULL) {
                return ORR_NO_MEMORY;
            }
            ORR_VEC_PUSH(pages, page);
        }
    }
    return orr_map_reserve(set->heap, &set->locations, 1);
}

static orr_entity *entity_at(const orr_shape_set *set, uint32_t location)
{
    return orr_pages_at(&set->columns[0], location, sizeof(orr_entity));
}

orr_status orr_shape_set_put(orr_shape_set *set, orr_entity entity,
                             const orr_world_shape *world_shape)
{
    set->world_shape = world_shape;
    const uint64_t *known = orr_map_find(&set->locations, entity);
    if (known != NULL) {
        ORR_TRY(orr_rtree_reserve(set->tree, 0, 1));
        orr_rtree_update(set->tree, (uint32_t)*known);
        return ORR_OK;
    }
    const uint32_t location = (uint32_t)set->locations.count;
    ORR_TRY(reserve_row(set, location));
    ORR_TRY(orr_rtree_reserve(set->tree, 1, 0));
    *orr_map_put(&set->locations, entity) = location;
    *entity_at(set, location) = entity;
    orr_rtree_insert(set->tree, &(orr_row_range){location, 1}, 1);
    return ORR_OK;
}

void orr_shape_set_remove(orr_shape_set *set, orr_entity entity)
{
    const uint64_t *known = orr_map_find(&set->locations, entity);
    if (known == NULL) {
        return;
    }
    const uint32_t location = (uint32_t)*known;
    orr_rtree_remove(set->tree, location);
    orr_map_remove(&set->locations, entity);
    const uint32_t last = (uint32_t)set->locations.count;
    if (location != last) {
        for (size_t column = 0; column < set->column_count; column++) {
            const size_t size = set->sizes[column];
            memcpy(orr_pages_at(&set->columns[column], location, size),
                   orr_pages_at(&set->columns[column], last, size), size);
        }
        *orr_map_put(&set->locations, *entity_at(set, location)) = location;
        orr_rtree_relocate(set->tree, location);
    }
}

void orr_search_set(orr_search *search, const orr_shape_set *set, orr_admit_fn *admit,
                    void *context)
{
    orr_search_tree(search, set->tree, admit, context);
}
