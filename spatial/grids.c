#include "spatial/grids.h"

#include "spatial/tree/measure.h"

/* A grid of fewer rows is built too soon to be worth pausing. */
enum { SLICED_ROWS = 2 * ORR_GRID_SLICE };

/* A power of two, so that questions of about one size share a grid. */
static float least_cell_for(double reach)
{
    const float wanted = (float)ORR_MIN(reach * 0.625, ORR_ASK_LIMIT);
    uint32_t bits;
    memcpy(&bits, &wanted, sizeof bits);
    bits &= 0x7f800000;
    return orr_load_float(&bits, 0);
}

/* Of an entry that is up to date. A tree's version only rises, so a sum of two never recurs. */
static uint64_t version_of(const orr_spatial_index *index, orr_grid_kind kind)
{
    return orr_rtree_version(index->tree) + 1 +
           (kind == ORR_GRID_OF_TWINS ? orr_rtree_version(orr_spatial_twin(index)->tree) : 0);
}

static const orr_cached_grid *find_built(const orr_spatial_index *index, double reach,
                                         orr_grid_kind kind)
{
    const uint64_t version = version_of(index, kind);
    const float least_cell = least_cell_for(reach);
    for (orr_cached_grid *entry = index->grids->first; entry != NULL; entry = entry->next) {
        if (entry->version == version && entry->kind == kind &&
            ORR_MAX(least_cell, entry->grid.spacing) ==
                ORR_MAX(entry->least_cell, entry->grid.spacing)) {
            if (atomic_load_explicit(&entry->idle_fences, memory_order_relaxed) != 0) {
                entry->idle_fences = 0;
            }
            return entry;
        }
    }
    return NULL;
}

/* What a grid is built from, for the length of the build. */
typedef struct materials {
    orr_pool *pool;
    orr_pause pause;
    orr_table_list tables;
    orr_row_ranges ranges;
    size_t rows;
    float *bounds;
    orr_pages bound_pages;
} materials;

/* In an order that no history affects, since a join's order follows from it. */
static orr_status list_rows(const orr_spatial_index *index, orr_rows_wanted rows, materials *made)
{
    const orr_table_list *tables = &index->component->tables;
    for (size_t at = 0; at < tables->count; at++) {
        ORR_TRY(tables->items[at]->count > 0 && orr_table_is_among(tables->items[at], rows)
                    ? ORR_VEC_APPEND(index->heap, &made->tables, tables->items[at])
                    : ORR_OK);
    }
    orr_tables_sort(&made->tables);
    for (size_t at = 0; at < made->tables.count; at++) {
        const orr_table *table = made->tables.items[at];
        for (size_t chunk = 0; chunk < orr_table_chunk_count(table); chunk++) {
            ORR_TRY(ORR_VEC_APPEND(index->heap, &made->ranges, orr_table_chunk(table, chunk)));
        }
        made->rows += table->count;
    }
    return ORR_OK;
}

static orr_status copy_bounds(const orr_spatial_index *index, materials *made)
{
    const size_t floats = (size_t)2 * index->config.format.dimensions;
    float *next = made->bounds = orr_alloc(index->heap, made->rows * floats * sizeof(float));
    if (next == NULL) {
        return ORR_NO_MEMORY;
    }
    for (size_t at = 0; at < made->ranges.count; at++) {
        const orr_row_range range = made->ranges.items[at];
        ORR_TRY(ORR_VEC_EXTEND(index->heap, &made->bound_pages,
                               (size_t)orr_location_page(range.first) + 1));
        made->bound_pages.items[orr_location_page(range.first)] = (uint8_t *)next;
        orr_rtree_bounds(orr_spatial_tree_at(index, range.first), range, next);
        next += range.count * floats;
        ORR_TRY(orr_pause_take(&made->pause));
    }
    return ORR_OK;
}

static orr_status copy_categories(const orr_spatial_index *index, const materials *made,
                                  orr_cached_grid *entry)
{
    orr_grid *grid = &entry->grid;
    const bool has_twins = entry->kind == ORR_GRID_OF_TWINS;
    ORR_TRY(ORR_VEC_EXTEND(index->heap, &entry->categories, (size_t)grid->end + ORR_GRID_PADDING));
    grid->categories = entry->categories.items;
    for (uint32_t place = grid->first; place < grid->end;) {
        for (const uint32_t end = ORR_MIN(place + ORR_GRID_SLICE, grid->end); place < end;
             place++) {
            const uint32_t location = grid->locations[place];
            grid->categories[place] = orr_rtree_category(
                has_twins ? orr_spatial_tree_at(index, location) : index->tree, location);
        }
        ORR_TRY(orr_pause_take(&made->pause));
    }
    return ORR_OK;
}

static orr_status list_by_slot(const orr_spatial_index *index, const materials *made,
                               orr_cached_grid *entry)
{
    ORR_TRY(ORR_VEC_EXTEND(index->heap, &entry->places_by_slot, index->slots->limit));
    uint32_t *restrict by_slot = entry->places_by_slot.items;
    const uint32_t *place = entry->grid.places;
    for (size_t at = 0; at < made->ranges.count; at++) {
        const orr_row_range range = made->ranges.items[at];
        const orr_entity *ids = orr_column_at(index->ids, range.first);
        for (uint32_t row = 0; row < range.count; row++) {
            by_slot[orr_id_slot(ids[row])] = *place++;
        }
    }
    return ORR_OK;
}

static orr_status build_from(const orr_spatial_index *index, materials *made,
                             orr_cached_grid *entry)
{
    const orr_rtree_config *config = &index->config;
    const orr_pages *shapes = orr_rtree_float_shapes(index->tree);
    const bool is_by_slot = entry->kind == ORR_GRID_BY_SLOT;
    ORR_TRY(
        list_rows(index, entry->kind == ORR_GRID_OF_TWINS ? ORR_ALL_ROWS : index->base.rows, made));
    ORR_TRY(shapes == NULL ? copy_bounds(index, made) : ORR_OK);
    const orr_grid_source source = {
        .dimensions = config->format.dimensions,
        .has_boxes = shapes == NULL || config->format.kind == ORR_SHAPE_BOX,
        .is_rough = !orr_shape_fits_floats(config->format) || config->has_obbs,
        .shapes = shapes != NULL ? shapes : &made->bound_pages,
        .entities = is_by_slot ? NULL : &index->ids->pages,
        .ranges = made->ranges.items,
        .range_count = made->ranges.count,
        .least_cell = entry->least_cell,
        .vector_path = config->vector_path,
        .pool = made->pool,
        .pause = made->pause};
    ORR_TRY(orr_grid_build(index->heap, &entry->grid, &source));
    ORR_TRY(is_by_slot ? list_by_slot(index, made, entry) : ORR_OK);
    return config->has_categories ? copy_categories(index, made, entry) : ORR_OK;
}

static orr_status fill(const orr_spatial_index *index, materials made, orr_cached_grid *entry)
{
    const orr_status status = build_from(index, &made, entry);
    ORR_VEC_FREE(&made.tables);
    ORR_VEC_FREE(&made.ranges);
    ORR_VEC_FREE(&made.bound_pages);
    orr_free(made.bounds);
    return status;
}

/* With the mutex. An entry that is out of date, whose memory can serve again, or else a new one.
 * NULL if there is no memory. */
static orr_cached_grid *spare_entry(const orr_spatial_index *index, orr_grid_kind kind)
{
    const uint64_t version = version_of(index, kind);
    orr_cached_grid *entry = NULL;
    for (orr_cached_grid *old = index->grids->first; old != NULL; old = old->next) {
        if (old->version != version && old->kind == kind &&
            (entry == NULL || old->idle_fences < entry->idle_fences)) {
            entry = old;
        }
    }
    if (entry == NULL && (entry = ORR_NEW(index->heap, orr_cached_grid)) != NULL) {
        entry->kind = kind;
        entry->next = index->grids->first;
        index->grids->first = entry;
    }
    return entry;
}

/* With the mutex. */
static orr_status build(const orr_spatial_index *index, double reach, orr_grid_kind kind,
                        orr_pool *pool)
{
    orr_cached_grid *entry = spare_entry(index, kind);
    if (entry == NULL) {
        return ORR_NO_MEMORY;
    }
    entry->least_cell = least_cell_for(reach);
    const orr_status status = fill(index, (materials){.pool = pool}, entry);
    entry->version = status == ORR_OK ? version_of(index, kind) : 0;
    return status;
}

ORR_INLINE orr_status find_or_build(const orr_spatial_index *index, double reach,
                                    orr_grid_kind kind, orr_pool *pool,
                                    const orr_cached_grid **entry)
{
    *entry = find_built(index, reach, kind);
    if (ORR_LIKELY(*entry != NULL)) {
        return ORR_OK;
    }
    pthread_mutex_lock(&index->grids->mutex);
    const orr_status status =
        find_built(index, reach, kind) == NULL ? build(index, reach, kind, pool) : ORR_OK;
    pthread_mutex_unlock(&index->grids->mutex);
    *entry = find_built(index, reach, kind);
    return status;
}

orr_status orr_spatial_grid(const orr_spatial_index *index, double reach, orr_pool *pool,
                            const orr_grid **grid)
{
    const orr_cached_grid *entry;
    ORR_TRY(find_or_build(index, reach, ORR_GRID_PLAIN, pool, &entry));
    *grid = &entry->grid;
    return ORR_OK;
}

orr_status orr_spatial_grid_of_twins(const orr_spatial_index *index, double reach, orr_pool *pool,
                                     const orr_grid **grid)
{
    const orr_cached_grid *entry;
    ORR_TRY(find_or_build(index, reach, ORR_GRID_OF_TWINS, pool, &entry));
    *grid = &entry->grid;
    return ORR_OK;
}

const orr_grid *orr_spatial_grid_if_built(const orr_spatial_index *index, double reach)
{
    const orr_cached_grid *entry = find_built(index, reach, ORR_GRID_PLAIN);
    return entry != NULL ? &entry->grid : NULL;
}

/* Exchanges the grid of `own` with that of a spare entry, unless another thread has built the one
 * that is wanted. If `is_built`, readers can then find it. */
static orr_status trade(const orr_spatial_index *index, double reach, orr_cached_grid *own,
                        bool is_built)
{
    pthread_mutex_lock(&index->grids->mutex);
    const bool is_wanted = find_built(index, reach, ORR_GRID_PLAIN) == NULL;
    orr_cached_grid *spare = is_wanted ? spare_entry(index, ORR_GRID_PLAIN) : NULL;
    if (spare != NULL) {
        const orr_grid grid = spare->grid;
        const orr_vec32 categories = spare->categories;
        spare->grid = own->grid;
        spare->categories = own->categories;
        spare->least_cell = own->least_cell;
        spare->version = is_built ? version_of(index, ORR_GRID_PLAIN) : 0;
        own->grid = grid;
        own->categories = categories;
    }
    pthread_mutex_unlock(&index->grids->mutex);
    return is_wanted && spare == NULL ? ORR_NO_MEMORY : ORR_OK;
}

/* It cannot hold the mutex while it gives way: another reader would wait for that with the latch,
 * and the fence for both. So it builds apart, and two threads may build the same grid. */
orr_status orr_spatial_grid_in_slices(const orr_spatial_index *index, double reach, orr_pause pause,
                                      const orr_grid **grid)
{
    if (orr_rtree_rows(index->tree) < SLICED_ROWS) {
        return orr_spatial_grid(index, reach, NULL, grid);
    }
    orr_cached_grid own = {.least_cell = least_cell_for(reach)};
    orr_status status = trade(index, reach, &own, false);
    if (status == ORR_OK && find_built(index, reach, ORR_GRID_PLAIN) == NULL) {
        status = fill(index, (materials){.pause = pause}, &own);
        status = status == ORR_OK ? trade(index, reach, &own, true) : status;
    }
    orr_cached_grid_empty(&own);
    *grid = status == ORR_OK ? orr_spatial_grid_if_built(index, reach) : NULL;
    return status;
}

orr_status orr_spatial_grid_by_slot(const orr_spatial_index *index, double reach, orr_pool *pool,
                                    const orr_grid **grid, const orr_vec32 **places)
{
    const orr_cached_grid *entry;
    ORR_TRY(find_or_build(index, reach, ORR_GRID_BY_SLOT, pool, &entry));
    *grid = &entry->grid;
    *places = &entry->places_by_slot;
    return ORR_OK;
}

orr_ring orr_measure_probe(const orr_rtree *tree, const orr_grid *grid, const orr_probe *probe,
                           uint32_t place)
{
    orr_body body;
    orr_rtree_body(tree, grid->locations[place], &body);
    const double distance = orr_body_distance(&body, probe);
    if (!(distance <= probe->reach)) {
        return ORR_BEYOND;
    }
    return probe->kind == ORR_PROBE_AROUND && distance <= probe->inner_reach ? ORR_INNER
                                                                             : ORR_OUTER;
}

orr_ring orr_measure_gauged(const void *context, size_t aim, uint32_t place)
{
    (void)aim;
    const orr_probe_gauge *gauge = context;
    return orr_measure_probe(gauge->tree, gauge->grid, gauge->probe, place);
}
