/* Strips are made so wide that a shape has a few others in a square, or a cube, of that side. That
 * is judged from the closest pairs of a sample, so it holds for clumps, for a flat world in 3D and
 * with outliers, where a count over the bounds would not. */
#include "spatial/grid/layout.h"

enum {
    COMPANY = 6,         /* The shapes in that square. */
    CELLS_PER_STRIP = 2, /* Along x, in a length of the strip's width. */
    ONE_CELL = 32,       /* So few shapes are not worth dividing. */
    SIZE_SAMPLES = 32,
    MOST_CLOSE = 64,
    CELLS_PER_SHAPE = 4, /* With more, a level wraps. */
    LEAST_CELLS = 4096
};

#define FURTHEST_CELL 0x1p30F

typedef struct sample {
    size_t count;
    float *corners[3];
    float *sizes;
    float *distances;
} sample;

static void add_shape(const orr_grid_source *source, uint32_t location, sample *taken)
{
    const size_t dimensions = source->dimensions;
    const size_t upper = source->has_boxes ? dimensions : 0;
    const float *shape =
        orr_pages_at(source->shapes, location, (dimensions + upper) * sizeof(float));
    bool is_valid = true;
    float size = 0;
    for (size_t axis = 0; axis < dimensions; axis++) {
        is_valid &= (shape[axis] >= -FLT_MAX) & (shape[axis] <= shape[upper + axis]) &
                    (shape[upper + axis] <= FLT_MAX);
        size = ORR_MAX(shape[upper + axis] - shape[axis], size);
        taken->corners[axis][taken->count] = shape[axis];
    }
    taken->sizes[taken->count] = size;
    taken->count += is_valid;
}

/* By uneven steps, since rows that were spawned in order lie evenly apart. */
static void take_sample(const orr_grid_source *source, size_t count, size_t wanted, sample *taken)
{
    const uint64_t longest_step = 2 * count / wanted - 1;
    uint32_t random = 1;
    size_t row = 0;
    for (const orr_row_range *range = source->ranges; range < source->ranges + source->range_count;
         row -= range++->count) {
        for (; row < range->count && taken->count < 2 * wanted;
             row += 1 + (random * longest_step >> 32)) {
            add_shape(source, range->first + (uint32_t)row, taken);
            random = random * 1664525 + 1013904223;
        }
        if (row < range->count) {
            return;
        }
    }
}

/* The `rank`th least, from 1, of every `step`th value, or the greatest that is finite. */
static float least_of(const float *values, size_t count, size_t step, size_t rank)
{
    float least[MOST_CLOSE + 1] = {0};
    size_t held = 0;
    for (size_t next = 0; next < count; next += step) {
        if (values[next] <= FLT_MAX && (held < rank || values[next] < least[held - 1])) {
            size_t at = held;
            for (; at > 0 && least[at - 1] > values[next]; at--) {
                least[at] = least[at - 1];
            }
            least[at] = values[next];
            held += held < rank;
        }
    }
    return held > 0 ? least[held - 1] : INFINITY;
}

static float cell_of(float coordinate, float scale)
{
    return truncf(ORR_MIN(ORR_MAX(coordinate * scale, -FURTHEST_CELL), FURTHEST_CELL));
}

/* Strides that spread the nearby strips round the table: the golden ratio and the plastic number.
 */
static void wrap(orr_grid_level *level, uint32_t dimensions, size_t count)
{
    level->cell_count = LEAST_CELLS;
    while (level->cell_count < ORR_MIN(2 * count, (size_t)1 << 28)) {
        level->cell_count *= 2;
    }
    level->mask = level->cell_count - 1;
    level->strides[1] =
        (uint32_t)(level->cell_count * (dimensions == 2 ? 0.6180339887 : 0.7548776662)) | 1;
    level->strides[2] = (uint32_t)(level->cell_count * 0.5698402910) | 1;
    uint32_t longest = level->cell_count;
    for (int32_t span = 0; span < ORR_GRID_SPAN; span++) {
        const int32_t depth = dimensions == 3 ? span : 0;
        for (int32_t other = -depth; span > 0 && other <= depth; other++) {
            for (uint32_t axis = 1; axis < dimensions; axis++) {
                const uint32_t apart = ((uint32_t)span * level->strides[axis] +
                                        (uint32_t)other * level->strides[3 - axis]) &
                                       level->mask;
                longest = ORR_MIN(ORR_MIN(apart, level->cell_count - apart), longest);
            }
        }
        level->longest_runs[span] = longest;
    }
}

/* The few shapes beyond the sample's bounds are filed at the edge. */
static void divide(const sample *taken, uint32_t dimensions, size_t count, float width,
                   orr_grid_level *level)
{
    double cells = 1;
    uint32_t sides[3] = {1, 1, 1};
    for (size_t axis = 0; axis < dimensions; axis++) {
        float low = FLT_MAX;
        float high = -FLT_MAX;
        for (size_t at = 0; at < taken->count; at++) {
            low = ORR_MIN(taken->corners[axis][at], low);
            high = ORR_MAX(taken->corners[axis][at], high);
        }
        const float scale = (axis == 0 ? CELLS_PER_STRIP : 1.0F) / ORR_MAX(width, 0x1p-100F);
        level->scale[axis] = scale;
        level->lowest[axis] = cell_of(low, scale);
        level->highest[axis] = cell_of(high, scale);
        sides[axis] = (uint32_t)((double)level->highest[axis] - level->lowest[axis]) + 1;
        cells *= sides[axis];
    }
    if (cells > (double)ORR_MIN(count * CELLS_PER_SHAPE + LEAST_CELLS, (size_t)1 << 28)) {
        wrap(level, dimensions, count);
    } else {
        level->cell_count = (uint32_t)cells;
        level->strides[1] = sides[0];
        level->strides[2] = sides[0] * sides[1];
    }
    for (size_t axis = 0; axis < dimensions; axis++) {
        level->offset -= (uint32_t)(int32_t)level->lowest[axis] * level->strides[axis];
    }
}

orr_status orr_grid_lay_out(orr_heap *heap, const orr_grid_kernels *kernels,
                            const orr_grid_source *source, size_t count, orr_grid_level *level,
                            float *spacing)
{
    *level = (orr_grid_level){.scale = {1, 1, 1, 1},
                              .strides = {1},
                              .mask = UINT32_MAX,
                              .cell_count = 1,
                              .size_limit = INFINITY};
    *spacing = INFINITY;
    if (count <= ONE_CELL) {
        return ORR_OK;
    }
    /* Comparing every pair of so many costs less than one look at each shape. */
    const size_t wanted = (size_t)(2.5 * sqrt((double)count));
    const size_t room = 2 * wanted + ORR_GRID_PADDING;
    float *memory = ORR_NEW_ARRAY(heap, float, 5 * room);
    if (memory == NULL) {
        return ORR_NO_MEMORY;
    }
    sample taken = {
        0, {memory, memory + room, memory + 2 * room}, memory + 3 * room, memory + 4 * room};
    take_sample(source, count, wanted, &taken);
    kernels->space(taken.corners, taken.count, taken.distances);
    const size_t close = ORR_MIN(1 + COMPANY * taken.count * taken.count / 2 / count, MOST_CLOSE);
    const size_t step = taken.count / SIZE_SAMPLES + 1;
    const float usual_size =
        least_of(taken.sizes, taken.count, step, 1 + taken.count / step * 7 / 8);
    *spacing = fmaxf(2 * least_of(taken.distances, taken.count, 1, close), usual_size);
    if (*spacing <= FLT_MAX) {
        const float width = ORR_MAX(*spacing, source->least_cell);
        level->size_limit = ORR_MAX(2 * usual_size, width / 4);
        divide(&taken, source->dimensions, count, width, level);
    }
    orr_free(memory);
    return ORR_OK;
}
