/* How many shapes lie over each pixel of a map, and the shades that show it. A shape counts for the
 * share of a pixel that it covers. Counting every pixel that it touches would turn the beat between
 * a street grid and the pixels into stripes. */
#ifndef CLI_OUTPUT_DENSITY_H
#define CLI_OUTPUT_DENSITY_H

#include <stddef.h>
#include <stdint.h>

enum { DENSITY_BORDER = 2 };

typedef struct rectangle {
    double min[2], max[2];
} rectangle;

typedef struct density {
    size_t size[2]; /* In pixels. */
    double *cells;  /* With a border of two, to the right and below. */
    float *dots;    /* Likewise, for density_add_dot(). They need no summing. */
    double most;    /* Over any one pixel, and at least 1. Set by density_finish(). */
} density;

density density_start(size_t width, size_t height);

/* `shape` is in pixels. One that is thinner than a pixel counts as a pixel thick. */
void density_add(density *map, const rectangle *shape);

/* The same for one that is thinner both ways, several times faster. It is given by its middle,
 * which must lie on the map. */
static inline void density_add_dot(density *map, double x, double y)
{
    /* In half a pixel from the edge, so that all of it counts. */
    x = x < 0.5 ? 0 : x - 0.5;
    y = y < 0.5 ? 0 : y - 0.5;
    const size_t stride = map->size[0] + DENSITY_BORDER;
    const int32_t column = (int32_t)x, row = (int32_t)y;
    const float right = (float)(x - column), down = (float)(y - row);
    float *dot = map->dots + (size_t)row * stride + (size_t)column;
    dot[0] += (1 - right) * (1 - down);
    dot[1] += right * (1 - down);
    dot[stride] += (1 - right) * down;
    dot[stride + 1] += right * down;
}

/* Gives a shade below `shades` for each pixel, row by row, to be freed; and frees the cells. */
uint8_t *density_finish(density *map, unsigned shades);

#endif
