/* Draws layers of rectangles as an SVG with axes and a legend. A crowded layer is drawn as an image
 * of its density, so the file's size is bounded whatever the number of shapes. A close-up beside
 * the map then shows the shapes of one typical place. */
#ifndef CLI_OUTPUT_PICTURE_H
#define CLI_OUTPUT_PICTURE_H

#include "cli/output/density.h"
#include "cli/text/memory.h"

#include <stdio.h>

typedef struct layer {
    const char *name; /* Free of the characters that XML escapes. */
    const char *what; /* NULL for the entities themselves; else outlines, such as "fat boxes". */
    size_t colour;
    bool is_round;
    LIST(rectangle) shapes; /* Finite. */
} layer;

typedef struct picture {
    const char *title;
    char axes[2];
    bool has_region;
    rectangle region; /* Without one, everything is shown. */
    LIST(layer) layers;
} picture;

void picture_write(const picture *plot, FILE *file);
void picture_free(picture *plot);

#endif
