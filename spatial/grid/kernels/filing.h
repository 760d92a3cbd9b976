/* The vector work of building a grid, and of finding the shapes that have no near neighbour. */
#ifndef ORR_SPATIAL_GRID_KERNELS_FILING_H
#define ORR_SPATIAL_GRID_KERNELS_FILING_H

#include "spatial/grid/ask.h"
#include "spatial/tree/kernels/lanes.h"

typedef uint32_t words __attribute__((vector_size(4 * VECTOR_WIDTH)));

KERNEL words lane_numbers(size_t part)
{
    static const uint32_t lanes[ORR_NODE_LANES] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                   8, 9, 10, 11, 12, 13, 14, 15};
    return (words)load(lanes + part * VECTOR_WIDTH);
}

/* It never falls as the coordinate rises, which is all that makes a grid's answers right. */
KERNEL words cells_along(const orr_grid_level *level, size_t axis, floats coordinates)
{
    const floats raised = greater(coordinates * level->scale[axis], splat(level->lowest[axis]));
    return (words) __builtin_convertvector(lesser(raised, splat(level->highest[axis])), ints);
}

/* Shapes are turned into planes a block at a time, by a loop that the compiler vectorises. */
KERNEL size_t file_shapes(const orr_grid_level *from, const float *shapes, bool has_boxes,
                          size_t count, uint32_t *cells, orr_float4 *largest)
{
    enum { BLOCK = 128 };
    const size_t width = has_boxes ? 2 * DIMENSIONS : DIMENSIONS;
    const orr_grid_level level = *from;
    floats widest[DIMENSIONS] = {{0}};
    size_t large_count = 0;
    for (size_t first = 0; first < count; first += BLOCK) {
        const size_t rows = ORR_MIN(count - first, BLOCK);
        float planes[2 * DIMENSIONS][BLOCK];
        uint32_t filed[BLOCK];
        if (rows < BLOCK) {
            memset(planes, 0xff, sizeof planes);
        }
        for (size_t row = 0; row < rows; row++) {
#pragma GCC unroll 6
            for (size_t plane = 0; plane < width; plane++) {
                planes[plane][row] = shapes[(first + row) * width + plane];
            }
        }
        for (size_t row = 0; row < rows; row += VECTOR_WIDTH) {
            words cell = level.offset + (words){0};
            ints is_valid = ~(ints){0};
            ints fits = is_valid;
            floats sizes[DIMENSIONS];
            EACH_AXIS (axis) {
                const floats low = load(&planes[axis][row]);
                const floats high = load(&planes[width - DIMENSIONS + axis][row]);
                sizes[axis] = high - low;
                is_valid &= (low >= -FLT_MAX) & (low <= high) & (high <= FLT_MAX);
                fits &= has_boxes ? sizes[axis] <= level.size_limit : fits;
                cell += cells_along(&level, axis, low) * (axis == 0 ? 1 : level.strides[axis]);
            }
            EACH_AXIS (axis) {
                widest[axis] = greater((floats)((ints)sizes[axis] & is_valid & fits), widest[axis]);
            }
            const ints own = (ints)((cell & level.mask) + level.first_cell);
            const ints chosen = is_valid & choose_ints(fits, own, ORR_CELL_LARGE + (ints){0});
            large_count += has_boxes ? (size_t)__builtin_popcount(not_zero(is_valid & ~fits)) : 0;
            memcpy(filed + row, &chosen, sizeof chosen);
        }
        memcpy(cells + first, filed, rows * sizeof *cells);
    }
    for (size_t at = 0; has_boxes && at < (size_t)DIMENSIONS * VECTOR_WIDTH; at++) {
        const size_t axis = at / VECTOR_WIDTH;
        (*largest)[axis] = ORR_MAX(orr_load_float(widest, at), (*largest)[axis]);
    }
    return large_count;
}

static TARGET size_t file(const orr_grid_level *level, const float *shapes, bool has_boxes,
                          size_t count, uint32_t *cells, orr_float4 *largest)
{
    return has_boxes ? file_shapes(level, shapes, true, count, cells, largest)
                     : file_shapes(level, shapes, false, count, cells, largest);
}

/* Distances are compared as their bits less one, so that 0 comes after all others. */
static TARGET void space(float *const points[3], size_t count, float *distances)
{
    for (size_t first = 0; first < count; first += VECTOR_WIDTH) {
        const ints own = (ints)(lane_numbers(0) + (uint32_t)first);
        ints least = INT32_MAX + (ints){0};
        for (size_t other = 0; other < ORR_MIN(first + VECTOR_WIDTH, count); other++) {
            floats distance = {0};
            EACH_AXIS (axis) {
                const floats difference = load(points[axis] + first) - points[axis][other];
                const floats length = (floats)((ints)difference & INT32_MAX);
                distance = axis == 0 ? length : greater(length, distance);
            }
            if (ORR_UNLIKELY(other >= first)) {
                distance = (floats)((ints)distance & (own > (int32_t)other));
            }
            least = lesser_ints(least, ((ints)distance - 1) & INT32_MAX);
        }
        const ints found = lesser_ints(least, 0x7f7fffff + (ints){0}) + 1;
        memcpy(distances + first, &found, sizeof found);
    }
}

/* Most shapes are far from the edge of their strip, and can pair only with the few places just
 * before their own. Those are tested for a whole vector of shapes at once, one offset at a time. */
static TARGET uint32_t may_pair(const orr_grid *grid, uint32_t first, float margin)
{
    const orr_grid_level *level = grid->levels;
    if (grid->level_count > 1 && first + ORR_NODE_LANES > level[1].first_place) {
        return ALL_LANES;
    }
    uint32_t mask = 0;
    EACH_PART (part) {
        const uint32_t at = first + (uint32_t)(part * VECTOR_WIDTH);
        floats low[DIMENSIONS], high[DIMENSIONS];
        words strip = level->offset + (words){0};
        words along[2];
        ints strays = {0};
        EACH_AXIS (axis) {
            low[axis] = load(grid->lower[axis] + at);
            high[axis] = load(grid->upper[axis] + at) + margin;
            const words from =
                cells_along(level, axis, low[axis] - (margin + level->largest[axis]));
            const words own = cells_along(level, axis, low[axis]);
            /* Unless the level wraps, all that lies beyond a shape's own cell has a later place. */
            const words to = level->mask != UINT32_MAX ? cells_along(level, axis, high[axis]) : own;
            low[axis] -= margin;
            if (axis == 0) {
                along[0] = from;
                along[1] = to;
            } else {
                strays |= from != to;
                strip += own * level->strides[axis];
            }
        }
        const words cells = (strip + along[0]) & level->mask;
        strays |= along[1] - along[0] > level->mask - cells;
        uint32_t backs[VECTOR_WIDTH];
        uint32_t furthest = 0;
        uint32_t lanes = not_zero(strays);
        for (uint32_t lane = 0; lane < VECTOR_WIDTH; lane++) {
            const uint32_t back = at + lane - grid->starts[level->first_cell + cells[lane]];
            const bool is_far = (back > ORR_GRID_PADDING) | (lanes >> lane & 1);
            backs[lane] = back;
            lanes |= (uint32_t)is_far << lane;
            furthest = ORR_MAX(is_far ? 0 : back, furthest);
        }
        /* Each looks only as far back as it must, or its answer would depend on the vector's width.
         */
        const floats own_backs = __builtin_convertvector((ints)load(backs), floats);
        for (uint32_t back = 1; back <= furthest; back++) {
            verdicts overlaps = ordered(splat((float)back), own_backs);
            EACH_AXIS (axis) {
                overlaps &= ordered(load(grid->lower[axis] + at - back), high[axis]) &
                            ordered(low[axis], load(grid->upper[axis] + at - back));
            }
            lanes |= mask_of(overlaps);
        }
        mask |= lanes << part * VECTOR_WIDTH;
    }
    return mask;
}

#endif
