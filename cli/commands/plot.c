/* plot: gathers shapes in the world's coordinates and flattens them onto two axes. */
#include "cli/commands/commands.h"

#include "cli/output/new_file.h"
#include "cli/output/picture.h"
#include "cli/session/search.h"
#include "cli/session/solid.h"
#include "cli/text/path.h"
#include "cli/text/progress.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { PLANE_BY_EXTENT = PLANE_YZ + 1 };

/* More outlines than this would hide what they outline. */
enum { MOST_NODES = 5000, MOST_LEVELS = 32 };

typedef struct gathered {
    const component *of;
    LIST(bounds) shapes;
} gathered;

typedef struct plot_job {
    session *shell;
    LIST(gathered) sources;
    size_t plane;
    picture plot;
} plot_job;

static bool gather(plot_job *job, const component *of)
{
    session *shell = job->shell;
    size_t count;
    TRY(select_subject(shell, find_subject(&shell->schema, of->desc.name), shell->disabled_flags,
                       &shell->entities, &count));
    note_values_read(shell, of);
    LIST_ADD(&job->sources, (gathered){.of = of});
    gathered *source = &job->sources.items[job->sources.count - 1];
    for (size_t at = 0; at < count; at++) {
        solid body;
        TRY(progress_step("plotting", at, count) &&
            read_solid(shell->txn, of, shell->entities.items[at], &body));
        const bounds shape = bounds_of(&body);
        if (is_drawable(&shape)) {
            LIST_ADD(&source->shapes, shape);
        }
    }
    if (source->shapes.count < count) {
        print_remark("%s: left out %zu entities with invalid bounds", of->desc.name,
                     count - source->shapes.count);
    }
    return true;
}

static bool gather_all(plot_job *job, const arguments *given)
{
    const catalog *schema = &job->shell->schema;
    const component *transforms = catalog_component(schema, ORR_LOCAL_TRANSFORM);
    for (size_t at = 1; at < given->words.count; at++) {
        const char *name = given->words.items[at];
        const component *named =
            strcmp(name, transforms->desc.name) == 0 ? transforms : find_spatial(schema, name);
        TRY(named != NULL && gather(job, named));
    }
    for (size_t at = 0; given->words.count == 1 && at < schema->components.count; at++) {
        TRY(schema->components.items[at]->spatial == NULL ||
            gather(job, schema->components.items[at]));
    }
    return job->sources.count > 0 || gather(job, transforms);
}

static size_t choose_plane(const plot_job *job)
{
    double low[3] = {INFINITY, INFINITY, INFINITY}, high[3] = {-INFINITY, -INFINITY, -INFINITY};
    for (size_t at = 0; at < job->sources.count; at++) {
        const gathered *source = &job->sources.items[at];
        for (size_t each = 0; each < source->shapes.count; each++) {
            for (int axis = 1; axis < 3; axis++) {
                low[axis] = fmin(low[axis], source->shapes.items[each].min[axis]);
                high[axis] = fmax(high[axis], source->shapes.items[each].max[axis]);
            }
        }
    }
    return plane_from_above(high[1] - low[1], high[2] - low[2]);
}

static rectangle flatten(size_t plane, const double *min, const double *max)
{
    const int across = PLANES[plane][0] - 'x', up = PLANES[plane][1] - 'x';
    return (rectangle){{min[across], min[up]}, {max[across], max[up]}};
}

typedef struct tree_walk {
    const plot_job *job;
    uint32_t lowest, highest; /* The levels to draw. */
    layer *drawn;             /* NULL to count only. */
    size_t counts[MOST_LEVELS];
} tree_walk;

static bool visit_node(void *context, uint32_t level, const double *min, const double *max,
                       orr_entity entity)
{
    (void)entity;
    tree_walk *walk = context;
    const rectangle shape = flatten(walk->job->plane, min, max);
    const picture *plot = &walk->job->plot;
    for (int axis = 0; plot->has_region && axis < 2; axis++) {
        if (shape.max[axis] < plot->region.min[axis] || shape.min[axis] > plot->region.max[axis]) {
            return false;
        }
    }
    walk->counts[level < MOST_LEVELS ? level : MOST_LEVELS - 1]++;
    if (walk->drawn != NULL && level <= walk->highest &&
        isfinite(shape.max[0] - shape.min[0] + shape.max[1] - shape.min[1])) {
        LIST_ADD(&walk->drawn->shapes, shape);
    }
    return level > walk->lowest;
}

static layer *add_layer(plot_job *job, size_t position, const char *what)
{
    const component *of = job->sources.items[position].of;
    const bool is_round = what == NULL && of->spatial != NULL && is_sphere(&of->spatial->type);
    LIST_ADD(&job->plot.layers, (layer){of->desc.name, what, position, is_round, {0}});
    return &job->plot.layers.items[job->plot.layers.count - 1];
}

static bool add_nodes(plot_job *job, size_t position)
{
    const orr_component id = job->sources.items[position].of->id;
    tree_walk walk = {.job = job, .lowest = 1, .highest = UINT32_MAX};
    TRY(succeeded(orr_visit_tree(job->shell->db, id, visit_node, &walk)));
    while (walk.lowest + 1 < MOST_LEVELS && walk.counts[walk.lowest] > MOST_NODES) {
        walk.lowest++;
    }
    walk.drawn = add_layer(job, position, walk.lowest > 1 ? "upper tree nodes" : "tree nodes");
    return succeeded(orr_visit_tree(job->shell->db, id, visit_node, &walk));
}

static bool add_layers(plot_job *job, const arguments *given, size_t position)
{
    const gathered *source = &job->sources.items[position];
    layer *entities = add_layer(job, position, NULL);
    for (size_t at = 0; at < source->shapes.count; at++) {
        const bounds *shape = &source->shapes.items[at];
        LIST_ADD(&entities->shapes, flatten(job->plane, shape->min, shape->max));
    }
    const field *spatial = source->of->spatial;
    if (spatial != NULL && spatial->desc.spatial == ORR_SPATIAL_DYNAMIC &&
        has_option(given, "--fat")) {
        tree_walk walk = {.job = job, .drawn = add_layer(job, position, "fat boxes")};
        TRY(succeeded(orr_visit_tree(job->shell->db, source->of->id, visit_node, &walk)));
    }
    return spatial == NULL || !has_option(given, "--nodes") || add_nodes(job, position);
}

static bool read_region(const arguments *given, picture *plot)
{
    const char *text = option_value(given, "--region");
    const value_type box = value_type_of(ORR_AABB2D, 0, 1);
    size_t part;
    plot->has_region = text != NULL;
    return text == NULL ||
           (parse_value(&box, text, NULL, &plot->region) &&
            check_bounds(&box, &plot->region, &part)) ||
           FAIL_IN("--region");
}

static bool draw(plot_job *job, const arguments *given, const char *path)
{
    session *shell = job->shell;
    TRY(option_choice(given, "--axes", PLANES, &job->plane) && read_region(given, &job->plot));
    TRY(gather_all(job, given));
    job->plane = job->plane == PLANE_BY_EXTENT ? choose_plane(job) : job->plane;
    memcpy(job->plot.axes, PLANES[job->plane], sizeof job->plot.axes);
    for (size_t at = 0; at < job->sources.count; at++) {
        TRY(add_layers(job, given, at));
    }
    buffer_cut(&shell->word, 0);
    buffer_format(&shell->word, "%s at tick %" PRIu64, shell->name, orr_current_tick(shell->db));
    job->plot.title = shell->word.bytes;
    new_file target;
    TRY(new_file_open(&target, path, shell->path));
    picture_write(&job->plot, target.file);
    TRY(new_file_close(&target, keep_going()));
    output_note(&shell->out, "wrote %s", path);
    return true;
}

bool run_plot(session *shell, const arguments *given)
{
    const char *path = session_text(shell, given->words.items[0]);
    TRY(path != NULL);
    TRY(has_extension(path, ".svg") ||
        FAIL("plot writes SVG, so the file comes first and ends in .svg, unlike %s", QUOTED(path)));
    plot_job job = {.shell = shell, .plane = PLANE_BY_EXTENT};
    const bool ok = draw(&job, given, path);
    for (size_t at = 0; at < job.sources.count; at++) {
        free(job.sources.items[at].shapes.items);
    }
    free(job.sources.items);
    picture_free(&job.plot);
    return ok;
}
