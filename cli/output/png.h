/* An image in shades of one colour, as a PNG inside a data URL. It is not compressed, so its size
 * follows from its width and height alone: two thirds of a byte for each pixel. */
#ifndef CLI_OUTPUT_PNG_H
#define CLI_OUTPUT_PNG_H

#include <stdint.h>
#include <stdio.h>

enum { PNG_SHADES = 16 }; /* From clear to opaque. */

/* `pixels` are shades, row by row, and `colour` is 0xRRGGBB. `width` is below 131,000. */
void write_png_url(FILE *file, const uint8_t *pixels, size_t width, size_t height, uint32_t colour);

#endif
