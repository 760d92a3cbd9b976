#include "cli/output/picture.h"

#include "cli/output/png.h"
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
    CLOSE_UP_SIDE = 360,
    MOST_IN_CLOSE_UP = 2500,
    LEAST_ZOOM = 8,
    MOST_ZOOM = 1 << 20,
    GAP = 18,              /* Between the map and what is beside it. */
    SHAPES_PER_PATH = 2000 /* XML readers limit the length of an attribute. */
};

/* Okabe and Ito's colours, which stay apart for the colour-blind. */
static const uint32_t COLOURS[] = {0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7,
                                   0xe69f00, 0x56b4e9, 0x000000};

typedef struct canvas {
    FILE *file;
    rectangle region;
    double scale; /* Pixels to a unit, the same on both axes. */
    double size[2];
} canvas;

static unsigned colour_of(const layer *drawn)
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
        made.size[axis] = ceil(fmax(span[axis] * made.scale, SHORTEST_SIDE) - 1e-6);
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

/* `crowd` is how many shapes the dots must leave room for. */
static void draw_shapes(const canvas *on, const layer *drawn, size_t crowd)
{
    if (drawn->what != NULL) {
        fprintf(on->file, "<g fill=\"none\" stroke=\"#%06x\" stroke-width=\"0.6\" opacity=\"0.6\">",
                colour_of(drawn));
    } else {
        fprintf(on->file, "<g fill=\"#%06x\" opacity=\"0.75\">", colour_of(drawn));
    }
    const double dot = crowd <= 200 ? 6 : crowd <= 3000 ? 3.5 : crowd <= 15000 ? 2 : 1.2;
    fputs("<path d=\"", on->file);
    for (size_t at = 0, count = 0; at < drawn->shapes.count; at++) {
        if (is_visible(on, &drawn->shapes.items[at])) {
            fputs(++count % SHAPES_PER_PATH == 0 ? "\"/>\n<path d=\"" : "", on->file);
            draw_shape(on, drawn, &drawn->shapes.items[at], drawn->what != NULL ? 0.5 : dot);
        }
    }
    fputs("\"/></g>\n", on->file);
}

/* Gives the most shapes that lie over one pixel. */
static long draw_density(const canvas *on, const layer *drawn)
{
    density map = density_start((size_t)on->size[0], (size_t)on->size[1]);
    for (size_t at = 0; at < drawn->shapes.count; at++) {
        if (is_visible(on, &drawn->shapes.items[at])) {
            const rectangle pixels = to_pixels(on, &drawn->shapes.items[at], 1);
            density_add(&map, &pixels);
        }
    }
    uint8_t *shades = density_finish(&map, PNG_SHADES);
    fprintf(on->file, "<image width=\"%zu\" height=\"%zu\" opacity=\"0.85\" xlink:href=\"",
            map.size[0], map.size[1]);
    write_png_url(on->file, shades, map.size[0], map.size[1], colour_of(drawn));
    fputs("\"/>\n", on->file);
    free(shades);
    return lround(map.most);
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
                            long densest)
{
    fprintf(on->file, "<g transform=\"translate(%.0f %zu)\">", on->size[0] + GAP,
            position * LEGEND_ROW);
    for (int shade = 1; densest > 0 && shade <= 5; shade++) {
        fprintf(on->file, "<path d=\"M%d 0h4v16h-4z\" fill=\"#%06x\" opacity=\"%.2f\"/>",
                4 * (shade - 1), colour_of(drawn), 0.17 * shade);
    }
    if (densest == 0) {
        fprintf(on->file,
                "<path d=\"M2 0h16v16h-16z\" fill=\"#%06x\" fill-opacity=\"%d\" stroke=\"#%06x\" "
                "opacity=\"0.75\"/>",
                colour_of(drawn), drawn->what == NULL, colour_of(drawn));
    }
    fprintf(on->file, "<text x=\"28\" y=\"12\" font-weight=\"bold\">%s</text>", drawn->name);
    fprintf(on->file, "<text x=\"28\" y=\"28\" font-size=\"11\">%zu %s", visible,
            drawn->what != NULL ? drawn->what : "entities");
    if (densest > 1) {
        fprintf(on->file, ", 1 to %ld a pixel", densest);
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
    bool is_crowded;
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

/* In the order of drawing. To be freed. */
static placed_layer *place_layers(const canvas *on, const picture *plot)
{
    const size_t count = plot->layers.count;
    placed_layer *order = allocate(count, sizeof *order);
    size_t remaining = 0;
    for (size_t at = 0; at < count; at++) {
        order[at].drawn = &plot->layers.items[at];
        order[at].visible = count_visible(on, order[at].drawn);
        remaining += order[at].visible;
    }
    qsort(order, count, sizeof *order, compare_layers);
    for (size_t at = 0; at < count; at++) {
        order[at].is_crowded = remaining > MOST_SHAPES && order[at].visible > MOST_SHAPES / count;
        remaining -= order[at].is_crowded ? order[at].visible : 0;
    }
    return order;
}

static void draw_layers(const canvas *on, const placed_layer *order, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        const size_t visible = order[at].visible;
        long densest = 0;
        fputs("<g clip-path=\"url(#map)\">", on->file);
        if (order[at].is_crowded) {
            densest = draw_density(on, order[at].drawn);
        } else {
            /* Many large dots would hide a density below them. A few must stand out from it. */
            const bool is_in_way = order[0].is_crowded && visible > 3000;
            draw_shapes(on, order[at].drawn, is_in_way ? order[0].visible : visible);
        }
        fputs("</g>\n", on->file);
        draw_legend_row(on, order[at].drawn, at, visible, densest);
    }
}

/* The middle, in pixels, of the visible shape that is nearest to the mean of them all. */
static void find_typical_place(const canvas *on, const placed_layer *placed, double *place)
{
    double mean[2] = {0, 0}, nearest = INFINITY;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t at = 0; at < placed->drawn->shapes.count; at++) {
            if (!is_visible(on, &placed->drawn->shapes.items[at])) {
                continue;
            }
            const rectangle box = to_pixels(on, &placed->drawn->shapes.items[at], 0);
            const double x = (box.min[0] + box.max[0]) / 2, y = (box.min[1] + box.max[1]) / 2;
            const double squared = (x - mean[0]) * (x - mean[0]) + (y - mean[1]) * (y - mean[1]);
            if (pass == 0) {
                mean[0] += x / (double)placed->visible;
                mean[1] += y / (double)placed->visible;
            } else if (squared < nearest) {
                nearest = squared;
                place[0] = x;
                place[1] = y;
            }
        }
    }
}

/* Zooms in until few shapes are left. False if they lie in a heap. */
static bool find_close_up(const canvas *on, const picture *plot, const placed_layer *around,
                          canvas *close)
{
    double place[2] = {0, 0};
    find_typical_place(on, around, place);
    const double x = on->region.min[0] + place[0] / on->scale;
    const double y = on->region.max[1] - place[1] / on->scale;
    for (int zoom = LEAST_ZOOM; zoom <= MOST_ZOOM; zoom *= 2) {
        const double scale = on->scale * zoom, reach = CLOSE_UP_SIDE / scale / 2;
        *close = (canvas){on->file,
                          {{x - reach, y - reach}, {x + reach, y + reach}},
                          scale,
                          {CLOSE_UP_SIDE, CLOSE_UP_SIDE}};
        size_t visible = 0;
        for (size_t at = 0; at < plot->layers.count; at++) {
            visible += count_visible(close, &plot->layers.items[at]);
        }
        if (visible <= MOST_IN_CLOSE_UP) {
            return true;
        }
    }
    return false;
}

static void draw_close_up(const canvas *on, const canvas *close, const placed_layer *order,
                          size_t count)
{
    FILE *file = on->file;
    const rectangle mark = to_pixels(on, &close->region, 0), *region = &close->region;
    fprintf(file,
            "<path d=\"M%.1f %.1fH%.1fV%.1fH%.1fz\" fill=\"none\" stroke=\"#000\" "
            "stroke-width=\"2\"/>\n",
            mark.min[0] - 1, mark.min[1] - 1, mark.max[0] + 1, mark.max[1] + 1, mark.min[0] - 1);
    fprintf(file,
            "<g transform=\"translate(%.0f %zu)\">"
            "<text y=\"-8\" font-weight=\"bold\">The marked square, %.0f times as large</text>"
            "<text y=\"%d\" font-size=\"11\">--region ",
            on->size[0] + GAP, (count + 1) * LEGEND_ROW, close->scale / on->scale,
            CLOSE_UP_SIDE + GAP);
    for (int at = 0; at < 4; at++) {
        const double edge = (at < 2 ? region->min : region->max)[at % 2];
        const double digits = ceil(log10(fmax(fabs(edge) * close->scale, 10)));
        fprintf(file, "%s%.*g", at > 0 ? "," : "", (int)fmin(fmax(digits, 6), 17), edge);
    }
    fprintf(file, "</text>\n<svg width=\"%d\" height=\"%d\">", CLOSE_UP_SIDE, CLOSE_UP_SIDE);
    for (size_t at = 0; at < count; at++) {
        draw_shapes(close, order[at].drawn, order[at].visible / LEAST_ZOOM);
    }
    fprintf(file, "</svg><rect width=\"%d\" height=\"%d\" fill=\"none\" stroke=\"#000\"/></g>\n",
            CLOSE_UP_SIDE, CLOSE_UP_SIDE);
}

static void draw_heading(const canvas *on, double width, double height)
{
    fprintf(on->file,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" "
            "xmlns:xlink=\"http://www.w3.org/1999/xlink\" width=\"%.0f\" height=\"%.0f\" "
            "viewBox=\"0 0 %.0f %.0f\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#222\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<g transform=\"translate(%d %d)\">\n"
            "<clipPath id=\"map\"><rect width=\"%.0f\" height=\"%.0f\"/></clipPath>\n",
            width, height, width, height, LEFT, TOP, on->size[0], on->size[1]);
}

void picture_write(const picture *plot, FILE *file)
{
    const canvas on = make_canvas(plot, file);
    const size_t count = plot->layers.count;
    placed_layer *order = place_layers(&on, plot);
    canvas close;
    const bool has_close_up =
        count > 0 && order[0].is_crowded && find_close_up(&on, plot, order, &close);
    const size_t beside = count * LEGEND_ROW + (has_close_up ? LEGEND_ROW + CLOSE_UP_SIDE : 0);
    draw_heading(&on, LEFT + on.size[0] + (has_close_up ? CLOSE_UP_SIDE + 2 * GAP : LEGEND_WIDTH),
                 TOP + fmax(on.size[1], (double)beside) + BOTTOM);
    draw_title(file, plot->title);
    draw_axis(&on, 0, plot->axes[0]);
    draw_axis(&on, 1, plot->axes[1]);
    draw_layers(&on, order, count);
    if (has_close_up) {
        draw_close_up(&on, &close, order, count);
    }
    fprintf(file,
            "<rect width=\"%.0f\" height=\"%.0f\" fill=\"none\" stroke=\"#888\"/>\n</g></svg>\n",
            on.size[0], on.size[1]);
    free(order);
}

void picture_free(picture *plot)
{
    for (size_t at = 0; at < plot->layers.count; at++) {
        free(plot->layers.items[at].shapes.items);
    }
    free(plot->layers.items);
}
