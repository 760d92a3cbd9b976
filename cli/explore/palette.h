/* The field that the map is coloured by, and the values of it that are in view, for the legend. */
#ifndef CLI_EXPLORE_PALETTE_H
#define CLI_EXPLORE_PALETTE_H

#include "cli/model/layout.h"

enum { MOST_SWATCHES = 10 };

typedef struct swatch {
    double number;
    buffer cell; /* The value itself. */
} swatch;

/* Zeroed but for the first two, it is ready. */
typedef struct palette {
    const field *by; /* NULL for none. */
    size_t part;
    swatch distinct[MOST_SWATCHES];
    size_t distinct_count; /* One above the most, if there are more. */
    double low, high;      /* Of the finite numbers. */
    bool has_range;
} palette;

/* Notes a value of the field's component, which may be NULL, and gives the number that stands for
 * it: itself, a hash of a text or an entity, or NaN for none. */
double palette_take(palette *colours, const void *value);

/* Adds `distinct`, `hasMore`, `low` and `high`, and frees the palette. */
void palette_finish(palette *colours, buffer *json);

#endif
