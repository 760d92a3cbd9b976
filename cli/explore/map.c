/* What is in view on the map. A layer with few entities there gives each one's outline, and any
 * other an image of its density, so no answer grows with the world. Both are binary. */
#include "cli/explore/palette.h"
#include "cli/explore/places.h"
#include "cli/explore/sweep.h"
#include "cli/output/density.h"

#include <float.h>
#include <string.h>

enum { MOST_OUTLINES = 8000, MOST_CELLS_ACROSS = 2048, SHADES = 256, MOST_PAINTED_REACH = 16 };

/* A solid as it is seen on the plane. A sphere has its radius as the first edge's x. */
typedef struct outline {
    orr_entity entity;
    double colour;
    double centre[2];
    double half_edges[3][2];
} outline;

typedef struct map_job {
    request *asking;
    size_t plane;
    int axes[2];
    rectangle view;
    uint64_t cells[2];
    uint32_t flags;
    palette colours;

    /* Of the layer at hand. */
    const component *layer;
    size_t count;
    density crowd;
    double *cell_colours;
} map_job;

static const component *colour_source(const map_job *job)
{
    return job->colours.by != NULL ? job->colours.by->owner : NULL;
}

static const char *extra_at(const map_job *job, const sweep_rows *rows, size_t row)
{
    return rows->extras != NULL ? rows->extras + row * colour_source(job)->desc.size : NULL;
}

/* Lists the rows whose shapes are finite and in view. They come in no order of place, so it takes
 * no branch on that. */
static size_t choose_in_view(const map_job *job, const sweep_rows *rows, uint16_t *chosen)
{
    size_t count = rows->count;
    for (int side = 0; side < 2; side++) {
        const double *centres = rows->shapes->centres[job->axes[side]];
        const double *reaches = rows->shapes->reaches[job->axes[side]];
        const double min = job->view.min[side], max = job->view.max[side];
        size_t kept = 0;
        for (size_t at = 0; at < count; at++) {
            const size_t row = side == 0 ? at : chosen[at];
            const double centre = centres[row], reach = reaches[row];
            chosen[kept] = (uint16_t)row;
            kept += (centre + reach >= min) & (centre - reach <= max) & (reach <= DBL_MAX);
        }
        count = kept;
    }
    return count;
}

/* Outlines */

static void add_outline(map_job *job, orr_entity entity, const solid *body, const void *extra)
{
    outline made = {entity, .colour = palette_take(&job->colours, extra)};
    for (int side = 0; side < 2; side++) {
        made.centre[side] = body->centre[job->axes[side]];
        for (int edge = 0; edge < 3; edge++) {
            made.half_edges[edge][side] = body->half_edges[edge][job->axes[side]];
        }
    }
    made.half_edges[0][0] += body->radius;
    buffer_add(&job->asking->binary, &made, sizeof made);
}

static bool note_those_in_view(void *context, const sweep_rows *rows)
{
    const map_job *job = context;
    entity_list *found = &job->asking->shell.entities;
    uint16_t chosen[MOST_SPANS] = {0};
    for (size_t at = 0, count = choose_in_view(job, rows, chosen); at < count; at++) {
        LIST_ADD(found, rows->entities[chosen[at]]);
    }
    return found->count <= MOST_OUTLINES;
}

/* Lists those in view in the session's `entities`, but stops once there are too many to outline. */
static bool find_in_view(map_job *job)
{
    session *shell = &job->asking->shell;
    shell->entities.count = 0;
    if (job->layer->spatial == NULL) {
        return sweep_layer(shell->db, job->layer, NULL, job->flags, note_those_in_view, job);
    }
    double min[3] = {-FLT_MAX, -FLT_MAX, -FLT_MAX}, max[3] = {FLT_MAX, FLT_MAX, FLT_MAX};
    for (int side = 0; side < 2; side++) {
        min[job->axes[side]] = job->view.min[side];
        max[job->axes[side]] = job->view.max[side];
    }
    const orr_filter filter = ORR_INIT(orr_filter, .flags = job->flags, .limit = MOST_OUTLINES + 1);
    TRY(succeeded(orr_search_box(shell->txn, job->layer->id, min, max, &filter, &shell->results)));
    for (size_t at = 0; at < shell->results.count; at++) {
        LIST_ADD(&shell->entities, shell->results.entities[at]);
    }
    return true;
}

static bool add_outlines(map_job *job)
{
    _Alignas(max_align_t) char extra[ORR_MAX_COMPONENT_SIZE];
    session *shell = &job->asking->shell;
    const component *source = colour_source(job);
    /* So that those which overlap do not flicker from one tick to the next. */
    sort_entities(shell->entities.items, shell->entities.count);
    for (job->count = 0; job->count < shell->entities.count; job->count++) {
        const orr_entity entity = shell->entities.items[job->count];
        solid body;
        const orr_status status =
            source != NULL ? orr_get(shell->txn, entity, source->id, extra, source->desc.size)
                           : ORR_NO_COMPONENT;
        TRY((status == ORR_NO_COMPONENT || succeeded(status)) &&
            read_solid(shell->txn, job->layer, entity, &body));
        add_outline(job, entity, &body, status == ORR_OK ? extra : NULL);
    }
    return true;
}

/* Density */

static inline double clamp(double number, double most)
{
    return number < 0 ? 0 : number > most ? most : number;
}

/* The cells that a shape shades get its colour, as far as a few from its middle. */
static void paint(map_job *job, double x, double y, double half_x, double half_y, double colour)
{
    const double last_x = (double)job->cells[0] - 1, last_y = (double)job->cells[1] - 1;
    half_x = 0.5 + clamp(half_x - 0.5, MOST_PAINTED_REACH);
    half_y = 0.5 + clamp(half_y - 0.5, MOST_PAINTED_REACH);
    const int32_t left = (int32_t)clamp(x - half_x, last_x),
                  right = (int32_t)clamp(x + half_x, last_x);
    const int32_t bottom = (int32_t)clamp(y + half_y, last_y);
    for (int32_t row = (int32_t)clamp(y - half_y, last_y); row <= bottom; row++) {
        double *cells = job->cell_colours + (size_t)row * job->cells[0];
        for (int32_t column = left; column <= right; column++) {
            /* Where it only grazes a cell, it gives way to one that is there already. */
            if (isnan(cells[column]) ||
                (fabs(column + 0.5 - x) <= half_x && fabs(row + 0.5 - y) <= half_y)) {
                cells[column] = colour;
            }
        }
    }
}

static bool add_to_crowd(void *context, const sweep_rows *rows)
{
    map_job *job = context;
    const rectangle view = job->view;
    const int across = job->axes[0], up = job->axes[1];
    const double width = (double)job->cells[0], height = (double)job->cells[1];
    const double scale_x = width / (view.max[0] - view.min[0]),
                 scale_y = height / (view.max[1] - view.min[1]);
    const spans *shapes = rows->shapes;
    uint16_t chosen[MOST_SPANS] = {0};
    const size_t count = choose_in_view(job, rows, chosen);
    for (size_t at = 0; at < count; at++) {
        const size_t row = chosen[at];
        /* In cells, from the top left. */
        const double x = (shapes->centres[across][row] - view.min[0]) * scale_x;
        const double y = (view.max[1] - shapes->centres[up][row]) * scale_y;
        const double half_x = shapes->reaches[across][row] * scale_x;
        const double half_y = shapes->reaches[up][row] * scale_y;
        if (half_x <= 0.5 && half_y <= 0.5) {
            density_add_dot(&job->crowd, clamp(x, width), clamp(y, height));
        } else {
            density_add(&job->crowd,
                        &(rectangle){{x - half_x, y - half_y}, {x + half_x, y + half_y}});
        }
        if (rows->extras != NULL) {
            paint(job, x, y, half_x, half_y, palette_take(&job->colours, extra_at(job, rows, row)));
        }
    }
    job->count += count;
    return request_go_on(job->asking);
}

static void pad(buffer *binary)
{
    static const char zeros[8] = {0};
    buffer_add(binary, zeros, -binary->length % sizeof zeros);
}

/* A shade for each cell and then, if the map is coloured, a double for each: the colour of one of
 * the entities there. */
static bool add_density(map_job *job)
{
    buffer *binary = &job->asking->binary;
    const size_t cells = job->cells[0] * job->cells[1];
    const size_t coloured = job->colours.by != NULL ? cells : 0;
    job->count = 0;
    job->crowd = density_start(job->cells[0], job->cells[1]);
    job->cell_colours = allocate(coloured, sizeof(double));
    for (size_t at = 0; at < coloured; at++) {
        job->cell_colours[at] = NAN;
    }
    const bool ok = sweep_layer(job->asking->shell.db, job->layer, colour_source(job), job->flags,
                                add_to_crowd, job);
    uint8_t *shades = density_finish(&job->crowd, SHADES);
    buffer_add(binary, shades, cells);
    pad(binary);
    buffer_add(binary, job->cell_colours, coloured * sizeof(double));
    free(shades);
    free(job->cell_colours);
    return ok;
}

static bool add_layer(map_job *job, const char *name)
{
    request *asking = job->asking;
    const size_t offset = asking->binary.length;
    job->layer = find_component(&asking->shell.schema, name);
    TRY(job->layer != NULL && (is_layer(job->layer) || FAIL("%s is not spatial", name)));
    TRY(is_on_plane(job->layer, job->plane) ||
        FAIL("%s is 2D, so it lies only on the plane xy", name));
    TRY(find_in_view(job));
    const bool is_dense = asking->shell.entities.count > MOST_OUTLINES;
    TRY(is_dense ? add_density(job) : add_outlines(job));
    open_member(asking->json, NULL, '{');
    text_member(asking->json, "name", name);
    number_member(asking->json, "count", (double)job->count);
    flag_member(asking->json, "isDense", is_dense);
    number_member(asking->json, "offset", (double)offset);
    buffer_add_char(asking->json, '}');
    return request_go_on(asking) || FAIL_HINT("; show fewer layers");
}

static bool read_view(request *asking, map_job *job)
{
    static const char *const names[2][3] = {{"left", "right", "columns"},
                                            {"bottom", "top", "rows"}};
    const char *word;
    TRY(request_word(asking, "plane", &word) && choose_word("plane", word, PLANES, &job->plane));
    for (int side = 0; side < 2; side++) {
        job->axes[side] = PLANES[job->plane][side] - 'x';
        TRY(request_real(asking, names[side][0], &job->view.min[side]) &&
            request_real(asking, names[side][1], &job->view.max[side]) &&
            request_count(asking, names[side][2], MOST_CELLS_ACROSS, &job->cells[side]));
        const double size = job->view.max[side] - job->view.min[side];
        TRY((size >= FLT_MIN && size <= FLT_MAX && job->cells[side] > 0) ||
            FAIL("the view is empty, inside out or too large"));
    }
    return true;
}

static bool read_colour(request *asking, palette *colours)
{
    const char *key = exchange_word(asking->asked, "colour");
    uint64_t part = 0;
    if (key == NULL) {
        return true;
    }
    const field *by = find_field(&asking->shell.schema, key);
    TRY(by != NULL && (by->type.item == NULL || FAIL("%s is a list, which has no colour", key)));
    TRY(request_count(asking, "part", by->type.scalars - 1, &part));
    *colours = (palette){by, part, .distinct_count = 0};
    return true;
}

/* The chosen entity's places and, to follow it, a view that has it in the middle. So the page needs
 * one request, and all that it draws is of one tick. */
static bool add_chosen(request *asking, map_job *job)
{
    orr_entity entity = ORR_NONE;
    bounds place = {{NAN}, {NAN}};
    TRY(exchange_word(asking->asked, "id") == NULL || request_entity(asking, &entity));
    TRY(add_places(asking, entity, job->plane, &place));
    open_member(asking->json, "centre", '[');
    for (int side = 0; side < 2; side++) {
        const double half = (job->view.max[side] - job->view.min[side]) / 2;
        const double centre = place.min[job->axes[side]] / 2 + place.max[job->axes[side]] / 2;
        if (request_flag(asking, "follow") && is_drawable(&place) &&
            centre - half < centre + half) {
            job->view.min[side] = centre - half;
            job->view.max[side] = centre + half;
        }
        number_member(asking->json, NULL, job->view.min[side] + half);
    }
    buffer_add_char(asking->json, ']');
    return true;
}

bool answer_map(request *asking)
{
    map_job job = {asking, .flags = request_flag(asking, "disabled") ? ORR_WITH_DISABLED : 0};
    word_list names = {0};
    const char *layers = exchange_word(asking->asked, "layers");
    TRY(read_view(asking, &job) && read_colour(asking, &job.colours) &&
        session_begin(&asking->shell) && add_chosen(asking, &job));
    bool ok = layers == NULL || layers[0] == '\0' || split_commas(layers, &names);
    ok = ok && (names.count <= ORR_MAX_COMPONENTS || FAIL("there are not so many layers"));
    whole_member(asking->json, "tick", orr_current_tick(asking->shell.db));
    open_member(asking->json, "layers", '[');
    for (size_t at = 0; ok && at < names.count; at++) {
        ok = add_layer(&job, names.items[at]);
    }
    buffer_add_char(asking->json, ']');
    palette_finish(&job.colours, asking->json);
    words_free(&names);
    return ok;
}
