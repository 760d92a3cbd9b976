/* Building a grid: each shape is given a cell, a counting sort gives it a place, and the shapes are
 * then copied in the order of their places. */
#include "spatial/grid/layout.h"

enum {
    SHARED_ROWS = 32768, /* Fewer do not repay waking the workers. */
    MAX_SHARES = 32
};

static const orr_grid_kernels *kernels_for(const orr_grid_source *source)
{
    const bool flat = source->dimensions == 2;
#if defined(__x86_64__)
    if (source->vector_path == ORR_VECTOR_AVX512) {
        return flat ? &orr_grid_avx512_2d : &orr_grid_avx512_3d;
    }
    if (source->vector_path == ORR_VECTOR_AVX2) {
        return flat ? &orr_grid_avx2_2d : &orr_grid_avx2_3d;
    }
#elif defined(__aarch64__)
    if (source->vector_path == ORR_VECTOR_NEON) {
        return flat ? &orr_grid_neon_2d : &orr_grid_neon_3d;
    }
#endif
    return flat ? &orr_grid_portable_2d : &orr_grid_portable_3d;
}

typedef struct builder {
    orr_heap *heap;
    orr_grid *grid;
    const orr_grid_source *source;
    size_t count;
    size_t shape_size;
    size_t share_count;
    struct {
        orr_float4 largest;
        size_t large_count;
    } shares[MAX_SHARES];
} builder;

static uint32_t *cells_of(const orr_grid *grid, orr_row_range range)
{
    return grid->places + grid->first_rows.items[orr_location_page(range.first)];
}

static orr_status allocate(builder *work)
{
    orr_grid *grid = work->grid;
    const orr_grid_source *source = work->source;
    for (size_t at = 0; at < source->range_count; at++) {
        const uint32_t page = orr_location_page(source->ranges[at].first);
        ORR_TRY(ORR_VEC_EXTEND(work->heap, &grid->first_rows, (size_t)page + 1));
        grid->first_rows.items[page] = (uint32_t)work->count;
        work->count += source->ranges[at].count;
    }
    /* An odd number of cache lines, so that the arrays do not compete for the same sets. */
    const size_t places = ORR_ROUND_UP(work->count + (size_t)2 * ORR_GRID_PADDING, 32) + 16;
    const size_t size =
        work->shape_size + 2 * sizeof(uint32_t) + (source->entities ? sizeof(orr_entity) : 0);
    if (grid->by_place.capacity < places * size || grid->by_place.capacity / 4 > places * size) {
        ORR_VEC_FREE(&grid->by_place);
        ORR_VEC_FREE(&grid->by_cell);
        ORR_TRY(ORR_VEC_RESERVE(work->heap, &grid->by_place, (places + places / 16) * size));
    }
    ORR_ASSERT(grid->by_place.items != NULL);
    float *next = (float *)grid->by_place.items;
    for (size_t plane = 0; plane < work->shape_size / sizeof(float); plane++, next += places) {
        grid->upper[plane % grid->dimensions] = next;
        if (plane < grid->dimensions) {
            grid->lower[plane] = next;
        }
        for (size_t at = 0; at < ORR_GRID_PADDING; at++) {
            next[at] = next[ORR_GRID_PADDING + work->count + at] = INFINITY;
        }
    }
    grid->locations = (uint32_t *)next;
    grid->places = grid->locations + places;
    grid->entities = source->entities ? (orr_entity *)(grid->places + places) : NULL;
    return ORR_OK;
}

static void file_range(builder *work, size_t share, orr_row_range range)
{
    const orr_grid_source *source = work->source;
    work->shares[share].large_count += work->grid->kernels->file(
        work->grid->levels, orr_pages_at(source->shapes, range.first, work->shape_size),
        source->has_boxes, range.count, cells_of(work->grid, range), &work->shares[share].largest);
}

static void file_share(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    builder *work = context;
    const orr_grid_source *source = work->source;
    const size_t end = source->range_count * (task + 1) / work->share_count;
    for (size_t at = source->range_count * task / work->share_count; at < end; at++) {
        file_range(work, task, source->ranges[at]);
    }
}

static orr_status file_ranges(builder *work)
{
    const orr_grid_source *source = work->source;
    if (work->share_count > 1) {
        orr_pool_run(source->pool, work->share_count, file_share, work);
        return ORR_OK;
    }
    for (size_t at = 0; at < source->range_count; at++) {
        file_range(work, 0, source->ranges[at]);
        ORR_TRY(orr_pause_take(&source->pause));
    }
    return ORR_OK;
}

/* The boxes that are too large for the levels so far. */
typedef struct leftovers {
    size_t count;
    float *boxes;
    uint32_t *rows;
    uint32_t *cells;
    orr_row_ranges ranges;
    orr_pages pages;
} leftovers;

static orr_status collect_large(const builder *work, leftovers *large)
{
    const orr_grid_source *source = work->source;
    for (const orr_row_range *range = source->ranges; range < source->ranges + source->range_count;
         range++) {
        const uint32_t *cells = cells_of(work->grid, *range);
        for (uint32_t row = 0; row < range->count; row++) {
            if (ORR_UNLIKELY(cells[row] == ORR_CELL_LARGE)) {
                memcpy((uint8_t *)large->boxes + large->count * work->shape_size,
                       orr_pages_at(source->shapes, range->first + row, work->shape_size),
                       work->shape_size);
                large->rows[large->count++] = (uint32_t)(cells + row - work->grid->places);
            }
        }
        ORR_TRY(orr_pause_take(&source->pause));
    }
    return ORR_OK;
}

static orr_status add_level(const builder *work, leftovers *large)
{
    orr_grid *grid = work->grid;
    orr_grid_level *level = &grid->levels[grid->level_count++];
    float spacing;
    ORR_TRY(orr_grid_page_list(work->heap, large->boxes, work->shape_size, large->count,
                               &large->ranges, &large->pages));
    orr_grid_source source = *work->source;
    /* Any `least_cell` up to the `spacing` must give the same grid. */
    source.least_cell = ORR_MAX(source.least_cell, grid->spacing);
    source.shapes = &large->pages;
    source.ranges = large->ranges.items;
    source.range_count = large->ranges.count;
    ORR_TRY(orr_grid_lay_out(work->heap, grid->kernels, &source, large->count, level, &spacing));
    level->first_cell = level[-1].first_cell + level[-1].cell_count;
    level->size_limit = grid->level_count < ORR_GRID_LEVELS ? level->size_limit : INFINITY;
    grid->kernels->file(level, large->boxes, true, large->count, large->cells, &level->largest);
    size_t kept = 0;
    for (size_t at = 0; at < large->count; at++) {
        grid->places[large->rows[at]] = large->cells[at];
        memmove((uint8_t *)large->boxes + kept * work->shape_size,
                (uint8_t *)large->boxes + at * work->shape_size, work->shape_size);
        large->rows[kept] = large->rows[at];
        kept += large->cells[at] == ORR_CELL_LARGE;
    }
    large->count = kept;
    return ORR_OK;
}

static orr_status file_large(const builder *work, size_t count)
{
    leftovers large = {
        .rows = orr_alloc(work->heap, count * (2 * sizeof(uint32_t) + work->shape_size))};
    if (large.rows == NULL) {
        return ORR_NO_MEMORY;
    }
    large.cells = large.rows + count;
    large.boxes = (float *)(large.cells + count);
    orr_status status = collect_large(work, &large);
    while (status == ORR_OK && large.count > 0) {
        status = add_level(work, &large);
    }
    ORR_VEC_FREE(&large.ranges);
    ORR_VEC_FREE(&large.pages);
    orr_free(large.rows);
    return status;
}

/* Leaves each row's cell where its place will be. */
static orr_status file_all(builder *work)
{
    orr_grid *grid = work->grid;
    orr_grid_level *level = grid->levels;
    size_t large_count = 0;
    ORR_TRY(orr_grid_lay_out(work->heap, grid->kernels, work->source, work->count, level,
                             &grid->spacing));
    level->first_cell = ORR_FIRST_CELL;
    ORR_TRY(file_ranges(work));
    for (size_t share = 0; share < work->share_count; share++) {
        large_count += work->shares[share].large_count;
        for (size_t axis = 0; axis < 3; axis++) {
            level->largest[axis] = ORR_MAX(work->shares[share].largest[axis], level->largest[axis]);
        }
    }
    return large_count > 0 ? file_large(work, large_count) : ORR_OK;
}

/* Sets the counter of each cell to its first place. */
static orr_status count_rows(const builder *work, size_t cell_count, uint32_t *restrict next)
{
    const orr_pause *pause = &work->source->pause;
    const uint32_t *restrict row = work->grid->places;
    for (size_t first = 0; first <= cell_count; first += ORR_GRID_SLICE) {
        memset(next + first, 0, ORR_MIN(cell_count + 1 - first, ORR_GRID_SLICE) * sizeof *next);
        ORR_TRY(orr_pause_take(pause));
    }
    for (size_t at = 0; at < work->count;) {
        for (const size_t end = ORR_MIN(at + ORR_GRID_SLICE, work->count); at < end; at++) {
            next[row[at] + 1]++;
        }
        ORR_TRY(orr_pause_take(pause));
    }
    uint32_t total = ORR_GRID_PADDING;
    for (size_t cell = 0; cell < cell_count;) {
        for (const size_t end = ORR_MIN(cell + ORR_GRID_SLICE, cell_count); cell < end; cell++) {
            total += next[cell];
            next[cell] = total;
        }
        ORR_TRY(orr_pause_take(pause));
    }
    return ORR_OK;
}

static orr_status sort_rows(const builder *work)
{
    orr_grid *grid = work->grid;
    const orr_grid_level *last = &grid->levels[grid->level_count - 1];
    const size_t cell_count = (size_t)last->first_cell + last->cell_count;
    if (grid->by_cell.capacity < cell_count + 2) {
        ORR_VEC_FREE(&grid->by_cell);
        ORR_TRY(ORR_VEC_RESERVE(work->heap, &grid->by_cell, cell_count + cell_count / 4 + 2));
    }
    ORR_ASSERT(grid->by_cell.items != NULL);
    grid->starts = grid->by_cell.items;

    grid->starts[0] = ORR_GRID_PADDING;
    ORR_TRY(count_rows(work, cell_count, grid->starts + 1));

    /* Each cell's counter is the next cell's start, which it ends up as. */
    uint32_t *restrict next = grid->starts + 1;
    uint32_t *restrict locations = grid->locations;
    uint32_t *restrict row = grid->places;
    /* In two loops, so that no load waits for the address of a store to `locations`. */
    for (size_t at = 0; at < work->source->range_count; at++) {
        const orr_row_range range = work->source->ranges[at];
        for (size_t done = 0; done < range.count; done++) {
            row[done] = next[row[done]]++;
        }
        for (uint32_t done = 0; done < range.count; done++) {
            locations[row[done]] = range.first + done;
        }
        row += range.count;
        ORR_TRY(orr_pause_take(&work->source->pause));
    }
    grid->first = grid->starts[ORR_FIRST_CELL];
    grid->end = grid->starts[cell_count];
    for (orr_grid_level *level = grid->levels; level <= last; level++) {
        level->first_place = grid->starts[level->first_cell];
        /* A size was rounded when it was computed. */
        level->largest *= 1 + 0x1p-20F;
    }
    return ORR_OK;
}

/* One column at a time, since the loops are then so short that many cache misses overlap. */
ORR_INLINE void copy_places(const builder *work, size_t first, size_t end, size_t dimensions,
                            bool has_boxes)
{
    const orr_grid *grid = work->grid;
    const size_t floats = (has_boxes ? 2 : 1) * dimensions;
    const orr_pages shapes = *work->source->shapes;
    float *planes[6];
    for (size_t axis = 0; axis < dimensions; axis++) {
        planes[axis] = grid->lower[axis];
        planes[dimensions + axis] = grid->upper[axis];
    }
    for (size_t place = first; place < end; place++) {
        const float *shape = orr_pages_at(&shapes, grid->locations[place], floats * sizeof(float));
        for (size_t plane = 0; plane < floats; plane++) {
            planes[plane][place] = shape[plane];
        }
    }
    if (grid->entities != NULL) {
        const orr_pages entities = *work->source->entities;
        orr_entity *restrict out = grid->entities;
        for (size_t place = first; place < end; place++) {
            out[place] =
                *(const orr_entity *)orr_pages_at(&entities, grid->locations[place], sizeof *out);
        }
    }
}

static void copy_some(const builder *work, size_t first, size_t end)
{
    const orr_grid *grid = work->grid;
    first += ORR_GRID_PADDING;
    end += ORR_GRID_PADDING;
    if (grid->dimensions == 2) {
        grid->has_boxes ? copy_places(work, first, end, 2, true)
                        : copy_places(work, first, end, 2, false);
    } else {
        grid->has_boxes ? copy_places(work, first, end, 3, true)
                        : copy_places(work, first, end, 3, false);
    }
}

static void copy_share(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    const builder *work = context;
    copy_some(work, work->count * task / work->share_count,
              work->count * (task + 1) / work->share_count);
}

static orr_status copy_all(builder *work)
{
    const orr_grid_source *source = work->source;
    if (source->pause.call == NULL) {
        orr_pool_run(source->pool, work->share_count, copy_share, work);
        return ORR_OK;
    }
    for (size_t first = 0; first < work->count; first += ORR_GRID_SLICE) {
        copy_some(work, first, ORR_MIN(first + ORR_GRID_SLICE, work->count));
        ORR_TRY(orr_pause_take(&source->pause));
    }
    return ORR_OK;
}

orr_status orr_grid_build(orr_heap *heap, orr_grid *grid, const orr_grid_source *source)
{
    builder work = {heap, grid, source,
                    .shape_size = (source->has_boxes ? 2 : 1) * sizeof(float) * source->dimensions};
    grid->kernels = kernels_for(source);
    grid->dimensions = source->dimensions;
    grid->has_boxes = source->has_boxes;
    grid->is_rough = source->is_rough;
    grid->categories = NULL;
    grid->level_count = 1;
    ORR_TRY(allocate(&work));
    work.share_count =
        work.count >= SHARED_ROWS && orr_pool_workers(source->pool) > 1 ? MAX_SHARES : 1;
    ORR_TRY(file_all(&work));
    ORR_TRY(sort_rows(&work));
    return copy_all(&work);
}

void orr_grid_free(orr_grid *grid)
{
    ORR_VEC_FREE(&grid->first_rows);
    ORR_VEC_FREE(&grid->by_place);
    ORR_VEC_FREE(&grid->by_cell);
}

orr_status orr_grid_page_list(orr_heap *heap, void *list, size_t size, size_t count,
                              orr_row_ranges *ranges, orr_pages *pages)
{
    ranges->count = pages->count = 0;
    for (size_t first = 0; first < count; first += ORR_PAGE_ROWS) {
        ORR_TRY(ORR_VEC_APPEND(
            heap, ranges,
            (orr_row_range){(uint32_t)first, (uint32_t)ORR_MIN(count - first, ORR_PAGE_ROWS)}));
        ORR_TRY(ORR_VEC_APPEND(heap, pages, (uint8_t *)list + first * size));
    }
    return ORR_OK;
}
