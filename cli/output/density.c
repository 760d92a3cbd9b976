#include "cli/output/density.h"

#include "cli/text/memory.h"

#include <math.h>

/* Of the darkest shade, so that a crowd does not hide the stragglers. */
static const float FAINTEST_SHAPE = 0.5F;

density density_start(size_t width, size_t height)
{
    const size_t count = (width + DENSITY_BORDER) * (height + DENSITY_BORDER);
    return (density){.size = {width, height},
                     .cells = allocate(count, sizeof(double)),
                     .dots = allocate(count, sizeof(float))};
}

/* Once the cells are summed, this adds `sign` to all that lies right of a point and below it. */
static void mark_corner(density *map, double x, double y, double sign)
{
    const size_t stride = map->size[0] + DENSITY_BORDER;
    const double right = x - floor(x), down = y - floor(y);
    double *cell = map->cells + (size_t)y * stride + (size_t)x;
    cell[0] += sign * (1 - right) * (1 - down);
    cell[1] += sign * right * (1 - down);
    cell[stride] += sign * (1 - right) * down;
    cell[stride + 1] += sign * right * down;
}

/* Only the corners are marked, so a large shape costs no more than a dot. */
void density_add(density *map, const rectangle *shape)
{
    double low[2], high[2];
    for (int axis = 0; axis < 2; axis++) {
        const double spare = fmax(1 - (shape->max[axis] - shape->min[axis]), 0) / 2;
        low[axis] = fmin(fmax(shape->min[axis] - spare, 0), (double)map->size[axis]);
        high[axis] = fmin(fmax(shape->max[axis] + spare, 0), (double)map->size[axis]);
    }
    mark_corner(map, low[0], low[1], 1);
    mark_corner(map, high[0], low[1], -1);
    mark_corner(map, low[0], high[1], -1);
    mark_corner(map, high[0], high[1], 1);
}

/* Leaves the whole counts in `dots`. */
static void sum_cells(density *map)
{
    const size_t stride = map->size[0] + DENSITY_BORDER;
    float most = 1;
    for (size_t row = 0; row < map->size[1]; row++) {
        double across = 0;
        for (size_t at = row * stride; at < row * stride + map->size[0]; at++) {
            across += map->cells[at];
            map->cells[at] = across + (row > 0 ? map->cells[at - stride] : 0);
            map->dots[at] += (float)map->cells[at];
            most = map->dots[at] > most ? map->dots[at] : most;
        }
    }
    map->most = most;
}

/* A shade is in proportion up to one shape, which keeps a shape's ink the same wherever it falls
 * among the pixels, and by the logarithm above that. */
uint8_t *density_finish(density *map, unsigned shades)
{
    sum_cells(map);
    const size_t width = map->size[0];
    const float darkest = (float)(shades - 1), range = logf((float)map->most);
    const float of_one = darkest * fmaxf(1 / (1 + range), FAINTEST_SHAPE);
    const float slope = range > 0 ? (darkest - of_one) / range : 0;
    uint8_t *pixels = allocate(width * map->size[1], 1);
    for (size_t row = 0; row < map->size[1]; row++) {
        for (size_t column = 0; column < width; column++) {
            const float count = map->dots[row * (width + DENSITY_BORDER) + column];
            const float shade = count > 1 ? of_one + slope * logf(count) : count * of_one;
            pixels[row * width + column] = (uint8_t)(shade > 0 ? shade + 0.5F : 0);
        }
    }
    free(map->cells);
    free(map->dots);
    map->cells = NULL;
    map->dots = NULL;
    return pixels;
}
