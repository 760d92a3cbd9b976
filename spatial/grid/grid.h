/* A grid: a sorted copy of some shapes, for asking many questions about regions. It never changes;
 * when the shapes do, it is built again.
 *
 * Each shape is filed in the cell of its lower corner, and has a *place* in the order of the cells.
 * The cells of one *strip*, along x, are consecutive, so a question reads one run of places for
 * each strip that it crosses. Shapes that are far larger than most go to a coarser *level*.
 *
 * A grid is a function of its shapes and their order alone, on every vector path and any number of
 * workers. Any number of threads may read it. */
#ifndef ORR_SPATIAL_GRID_GRID_H
#define ORR_SPATIAL_GRID_GRID_H

#include "base/bytes.h"
#include "base/float4.h"
#include "base/pages.h"
#include "base/pause.h"
#include "base/pool.h"

enum {
    ORR_GRID_LEVELS = 6,
    ORR_GRID_PADDING = 16, /* Infinitely far places before the first and after the last. */
    ORR_GRID_SPAN = 32     /* The most strips along one axis that a wrapped level can be asked. */
};

/* Rows, or cells, between two pauses of a build. */
enum { ORR_GRID_SLICE = 4096 };

/* On each axis, a coordinate is scaled, clamped and truncated. The three numbers then give a cell
 * through the strides. A world too sparse for a cell at every point *wraps* round a smaller table.
 */
typedef struct orr_grid_level {
    orr_float4 scale;
    orr_float4 lowest;
    orr_float4 highest;
    orr_float4 largest; /* No shape of the level is wider. */
    uint32_t strides[3];
    uint32_t offset;
    uint32_t mask; /* All ones unless it wraps. */
    uint32_t first_cell;
    uint32_t cell_count;
    uint32_t first_place;
    float size_limit; /* A larger shape is of a later level. */
    /* If it wraps: by the strips spanned on an axis, less one, the longest runs that stay apart. */
    uint32_t longest_runs[ORR_GRID_SPAN];
} orr_grid_level;

/* Dense points or boxes of floats. One that is not valid is left out. */
typedef struct orr_grid_source {
    uint32_t dimensions;
    bool has_boxes;
    bool is_rough; /* They are only the bounds of the true shapes. */
    const orr_pages *shapes;
    const orr_pages *entities; /* Or NULL. */
    const orr_row_range *ranges;
    size_t range_count;
    float least_cell; /* Strips are at least so wide, and wider if the shapes lie further apart. */
    uint32_t vector_path;
    orr_pool *pool;  /* Or NULL. */
    orr_pause pause; /* Only with no pool. */
} orr_grid_source;

/* Zeroed, it is ready to be built. */
typedef struct orr_grid {
    const struct orr_grid_kernels *kernels;
    uint32_t dimensions;
    bool has_boxes;
    bool is_rough;
    float spacing;  /* The width of strip that suits the shapes. A lesser `least_cell` is moot. */
    uint32_t first; /* The places that have shapes. */
    uint32_t end;
    uint32_t *starts; /* By cell: its first place. */

    /* By place. */
    float *lower[3];
    float *upper[3]; /* The same arrays, for points. */
    uint32_t *locations;
    orr_entity *entities;
    uint32_t *categories; /* NULL unless its owner sets it. */

    uint32_t level_count;
    orr_grid_level levels[ORR_GRID_LEVELS];

    uint32_t *places;     /* By row, in the order of the ranges. */
    orr_vec32 first_rows; /* By page. */
    orr_bytes by_place;
    orr_vec32 by_cell;
} orr_grid;

/* It keeps its memory from one build to the next. After a failure it must not be read. Each range
 * starts its page. Statuses: those of the pause. */
orr_status orr_grid_build(orr_heap *heap, orr_grid *grid, const orr_grid_source *source);

void orr_grid_free(orr_grid *grid);

static inline uint32_t orr_grid_place(const orr_grid *grid, uint32_t location)
{
    return grid
        ->places[grid->first_rows.items[orr_location_page(location)] + orr_location_row(location)];
}

static inline void orr_grid_entities(const orr_grid *grid, const uint32_t *places, size_t count,
                                     orr_entity *restrict entities)
{
    const orr_entity *all = grid->entities;
    for (size_t at = 0; at < count; at++) {
        entities[at] = all[places[at]];
    }
}

enum { ORR_DISTRICT_SIDE = 64, ORR_DISTRICTS = ORR_DISTRICT_SIDE * ORR_DISTRICT_SIDE };

/* A number for the part of the grid that a point is in, for putting questions in a good order. */
static inline uint32_t orr_grid_district(const orr_grid *grid, const double point[3])
{
    const orr_grid_level *level = grid->levels;
    uint32_t district = 0;
    for (size_t at = 0; at < 2; at++) {
        const size_t axis = at == 0 ? grid->dimensions - 1 : 0;
        const float cells = level->highest[axis] - level->lowest[axis] + 1;
        const float part = ((float)point[axis] * level->scale[axis] - level->lowest[axis]) *
                           ORR_DISTRICT_SIDE / cells;
        district = district * ORR_DISTRICT_SIDE +
                   (uint32_t)ORR_MIN(ORR_MAX(part, 0.0F), ORR_DISTRICT_SIDE - 1.0F);
    }
    return district;
}

/* Presents a list of `count` items of `size` bytes as pages, so that a location is a position. */
orr_status orr_grid_page_list(orr_heap *heap, void *list, size_t size, size_t count,
                              orr_row_ranges *ranges, orr_pages *pages);

#endif
