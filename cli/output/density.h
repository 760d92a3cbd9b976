/* How many shapes lie over each pixel of a map, and the shades that show it. A shape counts for the
 * share of a pixel that it covers. Counting every pixel that it touches would turn the beat between
 * a street grid and the pixels into stripes. */
#ifndef CLI_OUTPUT_DENSITY_H
#define CLI_OUTPUT_DENSITY_H

#include <stddef.h>
#include <stdint.h>

typedef struct rectangle {
    double min[2], max[2];
} rectangle;

typedef struct density {
    size_t size[2]; /* In pixels. */
    double *cells;  /* With a border of two, to the right and below. */
    double most;    /* Over any one pixel, and at least 1. Set by density_finish(). */
} density;

density density_start(size_t width, size_t height);

/* `shape` is in pixels. One that is thinner than a pixel counts as a pixel thick. */
void density_add(density *map, const rectangle *shape);

/* Gives a shade below `shades` for each pixel, row by row, to be freed; and frees the cells. */
uint8_t *density_finish(density *map, unsigned shades);

#endif
