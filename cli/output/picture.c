#include "cli/output/picture.h"

#include "cli/text/unicode.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

enum {
    SIDE = 840, /* Pixels along the longer side of the map. */
    SHORTEST_SIDE = 200,
    LEFT = 84,
    TOP = 48,
    BOTTOM = 52,
    LEGEND_WIDTH = 250,
    LEGEND_ROW = 40,
    MOST_SHAPES = 60000, /* In all layers together; past its share, a layer is drawn as density. */
    CELL = 3,            /* Pixels along a cell of the density grid. */
    SHADES = 5,
    SHAPES_PER_PATH = 2000 /* XML readers limit the length of an attribute. */
};

/* Okabe and Ito's colours, which stay apart for the colour-blind. */
static const char *const COLOURS[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                      "#e69f00", "#56b4e9", "#000000"};

typedef struct canvas {
    FILE *file;
    rectangle region;
    double scale; /* Pixels to a unit, the same on both axes. */
    double size[2];
} canvas;

static const char *colour_of(const layer *drawn)
{
    return COLOURS[drawn->colour % COUNT_OF(COLOURS)];
}

static rectangle find_extent(const picture *plot)
{
    rectangle all = {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
    for (size_t at = 0; at < plot->layers.count; at++) {
        const layer *each = &plot->layers.items[at];
        for (size_t shape = 0; shape < each->shapes.count; shape++) {
            for (int axis = 0; axis < 2; axis++) {
                all.min[axis] = fmin(all.min[axis], each->shapes.items[shape].min[axis]);
                all.max[axis] = fmax(all.max[axis], each->shapes.items[shape].max[axis]);
            }
        }
    }
    return all.min[0] <= all.max[0] ? all : (rectangle){{0, 0}, {1, 1}};
}

static canvas make_canvas(const picture *plot, FILE *file)
{
    canvas made = {.file = file, .region = plot->has_region ? plot->region : find_extent(plot)};
    double centre[2], span[2];
    for (int axis = 0; axis < 2; axis++) {
        const double low = fmin(fmax(made.region.min[axis], -1e300), 1e300);
        const double high = fmin(fmax(made.region.max[axis], -1e300), 1e300);
        centre[axis] = (low + high) / 2;
        span[axis] = (high - low) * (plot->has_region ? 1 : 1.03);
    }
    double longer = fmax(span[0], span[1]);
    longer = fmax(longer > 1e-100 ? longer : 1, fmax(fabs(centre[0]), fabs(centre[1])) * 1e-9);
    made.scale = SIDE / longer;
    for (int axis = 0; axis < 2; axis++) {
        made.size[axis] = CELL * ceil(fmax(span[axis] * made.scale, SHORTEST_SIDE) / CELL - 1e-6);
        made.region.min[axis] = centre[axis] - made.size[axis] / 2 / made.scale;
        made.region.max[axis] = centre[axis] + made.size[axis] / 2 / made.scale;
    }
    return made;
}

static bool is_visible(const canvas *on, const rectangle *shape)
{
    return shape->max[0] >= on->region.min[0] && shape->min[0] <= on->region.max[0] &&
           shape->max[1] >= on->region.min[1] && shape->min[1] <= on->region.max[1];
}

/* In pixels from the map's top left corner, cut off `overhang` pixels outside it. */
static rectangle to_pixels(const canvas *on, const rectangle *shape, double overhang)
{
    rectangle pixels = {{(shape->min[0] - on->region.min[0]) * on->scale,
                         (on->region.max[1] - shape->max[1]) * on->scale},
                        {(shape->max[0] - on->region.min[0]) * on->scale,
                         (on->region.max[1] - shape->min[1]) * on->scale}};
    for (int axis = 0; axis < 2; axis++) {
        pixels.min[axis] = fmin(fmax(pixels.min[axis], -overhang), on->size[axis] + overhang);
        pixels.max[axis] = fmin(fmax(pixels.max[axis], -overhang), on->size[axis] + overhang);
    }
    return pixels;
}

static void draw_shape(const canvas *on, const layer *drawn, const rectangle *shape, double dot)
{
    const rectangle at = to_pixels(on, shape, drawn->is_round ? 1e6 : 4);
    const double width = fmax(at.max[0] - at.min[0], dot),
                 height = fmax(at.max[1] - at.min[1], dot);
    const double x = (at.min[0] + at.max[0] - width) / 2, y = (at.min[1] + at.max[1] - height) / 2;
    if (width >= 3 && (drawn->is_round || (width == dot && height == dot))) {
        fprintf(on->file, "M%.1f %.1fa1 1 0 0 0 %.1f 0a1 1 0 0 0 %.1f 0", x, y + height / 2, width,
                -width);
    } else {
        fprintf(on->file, "M%.1f %.1fv%.1fh%.1fv%.1fz", x, y, height, width, -height);
    }
}

static void draw_shapes(const canvas *on, const layer *drawn, size_t visible)
{
    if (drawn->what != NULL) {
        fprintf(on->file, "<g fill=\"none\" stroke=\"%s\" stroke-width=\"0.6\" opacity=\"0.6\">",
                colour_of(drawn));
    } else {
        fprintf(on->file, "<g fill=\"%s\" opacity=\"0.75\">", colour_of(drawn));
    }
    const double dot = visible <= 200 ? 6 : visible <= 3000 ? 3.5 : visible <= 15000 ? 2 : 1.2;
    fputs("<path d=\"", on->file);
    for (size_t at = 0, count = 0; at < drawn->shapes.count; at++) {
        if (is_visible(on, &drawn->shapes.items[at])) {
            fputs(++count % SHAPES_PER_PATH == 0 ? "\"/>\n<path d=\"" : "", on->file);
            draw_shape(on, drawn, &drawn->shapes.items[at], drawn->what != NULL ? 0.5 : dot);
        }
    }
    fputs("\"/></g>\n", on->file);
}

typedef struct grid {
    size_t columns, rows; /* Each one more than the map has, for the far corners of the sums. */
    int64_t *counts;
} grid;

/* Marks the four corners of each shape and then sums, so a large shape costs no more than a dot. */
static grid count_shapes(const canvas *on, const layer *drawn)
{
    grid made = {(size_t)on->size[0] / CELL + 1, (size_t)on->size[1] / CELL + 1, NULL};
    int64_t *counts = made.counts = allocate(made.columns * made.rows, sizeof *counts);
    for (size_t at = 0; at < drawn->shapes.count; at++) {
        if (is_visible(on, &drawn->shapes.items[at])) {
            const rectangle shape = to_pixels(on, &drawn->shapes.items[at], -0.01);
            const size_t left = (size_t)shape.min[0] / CELL,
                         right = (size_t)shape.max[0] / CELL + 1;
            const size_t top = (size_t)shape.min[1] / CELL,
                         bottom = (size_t)shape.max[1] / CELL + 1;
            counts[top * made.columns + left]++;
            counts[top * made.columns + right]--;
            counts[bottom * made.columns + left]--;
            counts[bottom * made.columns + right]++;
        }
    }
    for (size_t row = 0; row < made.rows; row++) {
        int64_t across = 0;
        for (size_t at = row * made.columns; at < (row + 1) * made.columns; at++) {
            across += counts[at];
            counts[at] = across + (row > 0 ? counts[at - made.columns] : 0);
        }
    }
    return made;
}

static double shade_opacity(int shade)
{
    return 0.16 * shade;
}

static void draw_shade(const canvas *on, const grid *shades, int shade)
{
    fprintf(on->file, "<path opacity=\"%.2f\" d=\"M0 0.5", shade_opacity(shade));
    long pen[2] = {0, 0};
    for (size_t row = 0; row < shades->rows; row++) {
        const int64_t *cells = shades->counts + row * shades->columns;
        for (size_t column = 0; column < shades->columns; column++) {
            const size_t start = column;
            while (cells[column] == shade) {
                column++;
            }
            if (column > start) {
                fprintf(on->file, "m%ld %ldh%zu", (long)start - pen[0], (long)row - pen[1],
                        column - start);
                pen[0] = (long)column;
                pen[1] = (long)row;
            }
        }
    }
    fputs("\"/>\n", on->file);
}

/* Shades by the logarithm of the count, so that a crowd does not hide the stragglers. Gives the
 * count of the fullest cell. */
static int64_t draw_density(const canvas *on, const layer *drawn)
{
    const grid cells = count_shapes(on, drawn);
    int64_t most = 1;
    for (size_t at = 0; at < cells.columns * cells.rows; at++) {
        most = cells.counts[at] > most ? cells.counts[at] : most;
    }
    for (size_t at = 0; at < cells.columns * cells.rows; at++) {
        if (cells.counts[at] > 0) {
            const double share = most > 1 ? log((double)cells.counts[at]) / log((double)most) : 1;
            cells.counts[at] = 1 + (int64_t)(share * (SHADES - 0.001));
        }
    }
    fprintf(
        on->file,
        "<g transform=\"scale(%d)\" fill=\"none\" stroke=\"%s\" shape-rendering=\"crispEdges\">",
        CELL, colour_of(drawn));
    for (int shade = 1; shade <= SHADES; shade++) {
        draw_shade(on, &cells, shade);
    }
    fputs("</g>\n", on->file);
    free(cells.counts);
    return most;
}

static void draw_axis(const canvas *on, int axis, char name)
{
    const double rough = 110 / on->scale, power = pow(10, floor(log10(rough)));
    const double step = power * (rough < 1.5 * power   ? 1
                                 : rough < 3.5 * power ? 2
                                 : rough < 7.5 * power ? 5
                                                       : 10);
    const double first = ceil(on->region.min[axis] / step);
    for (int tick = 0; (first + tick) * step <= on->region.max[axis]; tick++) {
        const double value = (first + tick) * step + 0.0;
        const double at = (value - on->region.min[axis]) * on->scale;
        if (axis == 0) {
            fprintf(on->file,
                    "<path d=\"M%.1f 0v%.0f\" stroke=\"#ddd\"/>"
                    "<text x=\"%.1f\" y=\"%.0f\" text-anchor=\"middle\">%.11g</text>\n",
                    at, on->size[1] + 5, at, on->size[1] + 20, value);
        } else {
            fprintf(on->file,
                    "<path d=\"M-5 %.1fh%.0f\" stroke=\"#ddd\"/>"
                    "<text x=\"-9\" y=\"%.1f\" text-anchor=\"end\">%.11g</text>\n",
                    on->size[1] - at, on->size[0] + 5, on->size[1] - at + 4, value);
        }
    }
    fprintf(on->file, "<text x=\"%.0f\" y=\"%.0f\" font-style=\"italic\">%c</text>\n",
            axis == 0 ? on->size[0] / 2 : 10.0 - LEFT,
            axis == 0 ? on->size[1] + 42 : on->size[1] / 2, name);
}

static void draw_legend_row(const canvas *on, const layer *drawn, size_t position, size_t visible,
                            int64_t densest)
{
    fprintf(on->file, "<g transform=\"translate(%.0f %zu)\">", on->size[0] + 18,
            position * LEGEND_ROW);
    for (int shade = 1; densest > 0 && shade <= SHADES; shade++) {
        fprintf(on->file, "<path d=\"M%d 0h4v16h-4z\" fill=\"%s\" opacity=\"%.2f\"/>",
                4 * (shade - 1), colour_of(drawn), shade_opacity(shade));
    }
    if (densest == 0) {
        fprintf(on->file,
                "<path d=\"M2 0h16v16h-16z\" fill=\"%s\" stroke=\"%s\" opacity=\"0.75\"/>",
                drawn->what != NULL ? "none" : colour_of(drawn), colour_of(drawn));
    }
    fprintf(on->file, "<text x=\"28\" y=\"12\" font-weight=\"bold\">%s</text>", drawn->name);
    fprintf(on->file, "<text x=\"28\" y=\"28\" font-size=\"11\">%zu %s", visible,
            drawn->what != NULL ? drawn->what : "entities");
    if (densest > 0) {
        fprintf(on->file, ", 1 to %lld a cell", (long long)densest);
    }
    fputs("</text></g>\n", on->file);
}

static void draw_title(FILE *file, const char *title)
{
    buffer visible = {0};
    add_visible(&visible, title, strlen(title));
    fputs("<text y=\"-18\" font-size=\"16\" font-weight=\"bold\">", file);
    for (const char *at = visible.bytes; at != NULL && *at != '\0'; at++) {
        if (strchr("<>&", *at) != NULL) {
            fprintf(file, "&#%d;", *at);
        } else {
            fputc(*at, file);
        }
    }
    fputs("</text>\n", file);
    buffer_free(&visible);
}

static size_t count_visible(const canvas *on, const layer *drawn)
{
    size_t visible = 0;
    for (size_t at = 0; at < drawn->shapes.count; at++) {
        visible += is_visible(on, &drawn->shapes.items[at]);
    }
    return visible;
}

typedef struct placed_layer {
    const layer *drawn;
    size_t visible;
} placed_layer;

/* The most crowded go underneath, and outlines on top. */
static int compare_layers(const void *a, const void *b)
{
    const placed_layer *left = a, *right = b;
    if ((left->drawn->what == NULL) != (right->drawn->what == NULL)) {
        return left->drawn->what == NULL ? -1 : 1;
    }
    if (left->visible != right->visible) {
        return left->visible > right->visible ? -1 : 1;
    }
    return (left->drawn > right->drawn) - (left->drawn < right->drawn);
}

static void draw_layers(const canvas *on, const picture *plot)
{
    const size_t count = plot->layers.count;
    placed_layer *order = allocate(count, sizeof *order);
    size_t remaining = 0;
    for (size_t at = 0; at < count; at++) {
        order[at] =
            (placed_layer){&plot->layers.items[at], count_visible(on, &plot->layers.items[at])};
        remaining += order[at].visible;
    }
    qsort(order, count, sizeof *order, compare_layers);
    for (size_t at = 0; at < count; at++) {
        const bool is_crowded = remaining > MOST_SHAPES && order[at].visible > MOST_SHAPES / count;
        int64_t densest = 0;
        fputs("<g clip-path=\"url(#map)\">", on->file);
        if (is_crowded) {
            densest = draw_density(on, order[at].drawn);
            remaining -= order[at].visible;
        } else {
            draw_shapes(on, order[at].drawn, order[at].visible);
        }
        fputs("</g>\n", on->file);
        draw_legend_row(on, order[at].drawn, at, order[at].visible, densest);
    }
    free(order);
}

void picture_write(const picture *plot, FILE *file)
{
    const canvas on = make_canvas(plot, file);
    const double width = LEFT + on.size[0] + LEGEND_WIDTH;
    const double height = TOP + fmax(on.size[1], (double)plot->layers.count * LEGEND_ROW) + BOTTOM;
    fprintf(file,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" "
            "viewBox=\"0 0 %.0f %.0f\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#222\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<g transform=\"translate(%d %d)\">\n"
            "<clipPath id=\"map\"><rect width=\"%.0f\" height=\"%.0f\"/></clipPath>\n",
            width, height, width, height, LEFT, TOP, on.size[0], on.size[1]);
    draw_title(file, plot->title);
    draw_axis(&on, 0, plot->axes[0]);
    draw_axis(&on, 1, plot->axes[1]);
    draw_layers(&on, plot);
    fprintf(file,
            "<rect width=\"%.0f\" height=\"%.0f\" fill=\"none\" stroke=\"#888\"/>\n</g></svg>\n",
            on.size[0], on.size[1]);
}

void picture_free(picture *plot)
{
    for (size_t at = 0; at < plot->layers.count; at++) {
        free(plot->layers.items[at].shapes.items);
    }
    free(plot->layers.items);
}
