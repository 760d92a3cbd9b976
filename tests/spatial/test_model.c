/* Every search of every kind of tree against brute force, under random churn. The scan shares the
 * exact tests with the tree; test_exact.c checks those. */
#include "base/map.h"
#include "base/sort.h"
#include "spatial/tree/memo.h"
#include "spatial/tree/pack.h"
#include "tests/support/shape_table.h"

#include <stdlib.h>

enum { TREES = SHAPE_TYPES * 2 * VECTOR_PATHS, PLANES = 6, PROBES = 8, PILES = 2, TAKINGS = 4 };

typedef struct model {
    test_rng rng;
    shape_table *table;
    uint32_t dimensions;
    double origin; /* Coordinates are `origin` + `scale` * (0 to 100). */
    double scale;
    bool on_lattice; /* Whole numbers, for ties, duplicates and grazing. */
    bool has_piles;  /* Most rows are copies of these. */
    orr_solid piles[PILES];
    bool takes_hits; /* Which are then `hidden`. */
    orr_search_memo *memo;
    orr_map hidden;
    uint64_t reveals;
    orr_search *search;
    size_t walks; /* That were lent the memo. */
    orr_plane planes[PLANES];
    shape_hit *hits;
    size_t hits_seen;
    orr_results grown;
} model;

static double some_length(model *world, double most)
{
    const double length = test_between(&world->rng, 0, most);
    return world->scale * (world->on_lattice ? 4 * floor(length / 4) : length);
}

static orr_solid some_solid(model *world, double size)
{
    orr_solid solid = {.radius = some_length(world, size)};
    for (size_t axis = 0; axis < 3; axis++) {
        solid.min[axis] = world->origin + some_length(world, 100);
        solid.max[axis] = solid.min[axis] + some_length(world, size);
    }
    return solid;
}

static shape_row some_row(model *world)
{
    orr_solid solid = some_solid(world, test_below(&world->rng, 50) == 0 ? 60 : 6);
    if (world->has_piles && test_below(&world->rng, 40) > 0) {
        solid = world->piles[test_below(&world->rng, 8) == 0];
    }
    const double faults[] = {NAN, INFINITY, -INFINITY};
    switch (test_below(&world->rng, 120)) {
    case 0:
        solid.min[test_below(&world->rng, 3)] = faults[test_below(&world->rng, 3)];
        break;
    case 1:
        solid.radius = solid.max[test_below(&world->rng, 3)] = faults[test_below(&world->rng, 3)];
        break;
    case 2:
        solid.max[1] = solid.min[1] - world->scale / 64;
        solid.radius = -world->scale;
        break;
    default:
        break;
    }
    return shape_row_of(world->table->config.format, solid, test_below(&world->rng, 8));
}

static void change_row(model *world, size_t location)
{
    const orr_shape_format format = world->table->config.format;
    shape_row *row = &world->table->current[location];
    if (test_below(&world->rng, 12) == 0) {
        *row = some_row(world);
        return;
    }
    if (world->has_piles && test_below(&world->rng, 40) > 0) {
        return;
    }
    orr_solid solid = orr_solid_of(format, row->shape);
    for (size_t axis = 0; axis < 3; axis++) {
        const double step = some_length(world, 4.5) - some_length(world, 4.5);
        solid.min[axis] += step;
        solid.max[axis] += step;
    }
    *row = shape_row_of(format, solid, row->category ^ (test_below(&world->rng, 20) == 0));
}

static void remove_rows(model *world, size_t count)
{
    shape_table *table = world->table;
    uint32_t *locations = calloc(table->count + 1, sizeof *locations);
    size_t chosen = 0;
    for (size_t location = table->count; location-- > 0;) {
        if (test_below(&world->rng, table->count) < count) {
            locations[chosen++] = (uint32_t)location;
        }
    }
    orr_rtree_remove_many(table->tree, locations, chosen);
    for (size_t at = 0; at < chosen; at++) {
        shape_table_close_gap(table, locations[at]);
    }
    free(locations);
}

static void insert_rows(model *world, size_t count)
{
    shape_table *table = world->table;
    const size_t first = table->count;
    while (count-- > 0 && table->count < table->capacity) {
        shape_table_append(table, some_row(world));
    }
    EXPECT_OK(shape_table_insert(table, first));
}

static void churn(model *world)
{
    shape_table *table = world->table;
    const size_t many = test_below(&world->rng, table->capacity / 2);
    const uint32_t action = test_below(&world->rng, 16);
    orr_rtree_report report;
    table->reads_dense = test_below(&world->rng, 2);
    if (action < 4) {
        insert_rows(world, action == 0 ? many : many / 8);
    } else if (action < 6) {
        remove_rows(world, action == 4 ? many : many / 8);
    } else if (action < 8) {
        for (size_t done = 0; done < many / 8 && table->count > 1; done++) {
            const size_t location = test_below(&world->rng, table->count);
            change_row(world, location);
            EXPECT_OK(shape_table_update(table, location));
            if (done % 4 == 0) {
                shape_table_remove(table, test_below(&world->rng, table->count));
            }
        }
    } else if (action < 11) {
        /* Searches must not see these until a maintenance. */
        for (size_t location = 0; location < table->count; location++) {
            change_row(world, location);
        }
    } else if (action < 15) {
        EXPECT_OK(shape_table_maintain(table, &report));
        EXPECT_EQ(report.checked, table->config.is_dynamic ? table->count : 0);
    } else {
        EXPECT_OK(shape_table_rebuild(table));
    }
}

static void some_direction(model *world, double direction[3])
{
    do {
        for (size_t axis = 0; axis < 3; axis++) {
            const double component = test_between(&world->rng, -2.5, 2.5);
            const bool is_whole = world->on_lattice || test_below(&world->rng, 4) == 0;
            direction[axis] = is_whole ? trunc(component) : component;
        }
    } while (direction[0] == 0 && direction[1] == 0);
}

static orr_status some_frustum(model *world, orr_probe *probe, const double *inside)
{
    const size_t count = 1 + test_below(&world->rng, PLANES);
    for (size_t at = 0; at < count; at++) {
        orr_plane *plane = &world->planes[at];
        some_direction(world, plane->normal);
        plane->offset = some_length(world, 40) - some_length(world, 10);
        for (size_t axis = 0; axis < world->dimensions; axis++) {
            plane->offset -= plane->normal[axis] * inside[axis];
        }
    }
    return orr_probe_frustum(probe, world->dimensions, world->planes, count);
}

static orr_status some_probe(model *world, uint32_t kind, orr_probe *probe)
{
    const uint32_t dimensions = world->dimensions;
    orr_solid area = some_solid(world, 40);
    const double range = test_below(&world->rng, 2) ? INFINITY : some_length(world, 60);
    double direction[3];
    some_direction(world, direction);
    for (size_t axis = 0; world->has_piles && area.radius > 20 * world->scale && axis < 3; axis++) {
        const double back = kind >= 6 ? 4 * world->scale * direction[axis] : 0;
        area.max[axis] += world->piles[0].min[axis] - back - area.min[axis];
        area.min[axis] = world->piles[0].min[axis] - back;
        area.max[axis] = ORR_MAX(area.max[axis], area.min[axis]);
    }
    switch (kind) {
    case 0:
        return orr_probe_box(probe, dimensions, area.min, area.max);
    case 1:
        return orr_probe_radius(probe, dimensions, area.min, area.radius);
    case 2:
        return orr_probe_around(probe, dimensions, area.min, area.max, area.radius / 4,
                                area.radius / 2);
    case 3:
        return some_frustum(world, probe, area.min);
    case 4:
        return orr_probe_nearest(probe, dimensions, area.min,
                                 test_below(&world->rng, test_below(&world->rng, 4) ? 18 : 90),
                                 range);
    case 5:
        return orr_probe_nearest(probe, dimensions, area.min, 1, range);
    case 6:
        return orr_probe_ray(probe, dimensions, area.min, direction, range);
    default:
        return orr_probe_sweep(probe, dimensions, area.min, area.max, direction, range);
    }
}

static orr_verdict admit_some(void *context, orr_entity entity, uint32_t location)
{
    EXPECT_EQ(shape_table_entity(context, location), entity);
    return entity % 3 != 0 ? ORR_KEEP : ORR_SKIP;
}

static size_t scan(model *world, const orr_probe *probe, uint32_t categories, bool admits)
{
    const size_t found = shape_table_scan(world->table, probe, categories, world->hits);
    size_t count = 0;
    for (size_t at = 0; at < found; at++) {
        const orr_entity hit = world->hits[at].entity;
        world->hits[count] = world->hits[at];
        const orr_entity entity = probe->kind == ORR_PROBE_AROUND ? orr_around_entity(hit) : hit;
        count += (!admits || entity % 3 != 0) && orr_map_find(&world->hidden, entity) == NULL;
    }
    return count;
}

static int compare_ids(const void *left, const void *right)
{
    const orr_entity a = ((const shape_hit *)left)->entity;
    const orr_entity b = ((const shape_hit *)right)->entity;
    return (a > b) - (a < b);
}

/* The listed hits are distinct ones of the `allowed`, with their measures. */
static void expect_among(const orr_probe *probe, orr_results *results, shape_hit *allowed,
                         size_t count)
{
    qsort(allowed, count, sizeof *allowed, compare_ids);
    for (size_t at = 0; at < results->count; at++) {
        const shape_hit wanted = {.entity = results->entities[at]};
        const shape_hit *hit = bsearch(&wanted, allowed, count, sizeof *allowed, compare_ids);
        EXPECT(hit != NULL);
        EXPECT(probe->kind < ORR_PROBE_NEAREST || results->distances[at] == hit->distance);
        for (size_t axis = 0; probe->kind == ORR_PROBE_SWEEP && results->contacts && axis < 3;
             axis++) {
            EXPECT(results->contacts[at].point[axis] == hit->contact.point[axis]);
            EXPECT(results->contacts[at].normal[axis] == hit->contact.normal[axis]);
        }
    }
    orr_sort_u64(results->entities, results->count);
    for (size_t at = 1; at < results->count; at++) {
        EXPECT(results->entities[at - 1] != results->entities[at]);
    }
}

static void expect_answer(model *world, const orr_probe *probe, const orr_filter *filter,
                          orr_results *results, orr_status status, size_t matches)
{
    size_t total = filter->limit != 0 ? ORR_MIN(filter->limit, matches) : matches;
    total = probe->kind == ORR_PROBE_NEAREST ? ORR_MIN(total, probe->count) : total;
    const bool lists = !(filter->flags & ORR_COUNT_ONLY);
    const size_t room = results == &world->grown ? total : ORR_MIN(total, results->capacity);
    EXPECT_STATUS(status, lists && room < total ? ORR_OVERFLOW : ORR_OK);
    EXPECT_EQ(results->total, total);
    EXPECT_EQ(results->count, lists ? room : 0);
    const bool by_id = filter->flags & ORR_ID_ORDER;
    const bool takes_first = probe->kind == ORR_PROBE_SWEEP
                                 ? !(filter->flags & ORR_ANY_HITS)
                                 : by_id || probe->kind == ORR_PROBE_NEAREST;
    for (size_t at = 0; at < results->count; at++) {
        if (by_id) {
            EXPECT(at == 0 || results->entities[at - 1] < results->entities[at]);
        } else if (takes_first) {
            EXPECT_EQ(results->entities[at], world->hits[at].entity);
        }
    }
    expect_among(probe, results, world->hits, takes_first ? room : matches);
    world->hits_seen += results->count;
}

static orr_status never_pause(void *context)
{
    (void)context;
    return ORR_OK;
}

static orr_search_memo *lend_memo(void *context, const orr_search *search)
{
    model *world = context;
    world->walks++;
    orr_memo_begin(world->memo, search, NULL, world->table->tree, world->reveals);
    return world->memo;
}

static orr_row_sight sight_of(void *context, orr_entity entity)
{
    const model *world = context;
    return orr_map_find(&world->hidden, entity) != NULL ? ORR_ROW_HIDDEN : ORR_ROW_SEEN;
}

static orr_verdict admit_unless_hidden(void *context, orr_entity entity, uint32_t location)
{
    (void)location;
    const model *world = context;
    if (sight_of(context, entity) == ORR_ROW_SEEN) {
        return ORR_KEEP;
    }
    orr_search_count_hidden(world->search);
    return ORR_SKIP;
}

/* Hides the first of a probe's hits, or now and then shows every row again. */
static void take_hits(model *world, const orr_probe *probe)
{
    const size_t count = scan(world, probe, 0, false);
    const size_t taken = test_below(&world->rng, 2) ? 1 : test_below(&world->rng, count + 1);
    for (size_t at = 0; probe->kind != ORR_PROBE_AROUND && at < ORR_MIN(taken, count); at++) {
        EXPECT_OK(orr_map_set(&world->table->heap, &world->hidden, world->hits[at].entity, 1));
    }
    if (test_below(&world->rng, (size_t)3 * PROBES) == 0) {
        orr_map_clear(&world->hidden);
        world->reveals++;
    }
}

static void check_search(model *world, orr_probe probe)
{
    static const orr_search_host host = {never_pause, lend_memo, sight_of};
    test_rng *rng = &world->rng;
    const orr_filter filter = ORR_INIT(
        orr_filter, .flags = test_below(rng, 8) & (test_below(rng, 2) ? 7 : 0),
        .categories = test_below(rng, 3) ? 0 : test_below(rng, 8),
        .limit = test_below(rng, 3) ? 0 : 1 + test_below(rng, test_below(rng, 2) ? 2 : 40));
    const bool admits = test_below(rng, 4) == 0 && world->memo == NULL;
    orr_entity entities[32];
    double distances[32];
    orr_contact contacts[32];
    orr_results own =
        ORR_INIT(orr_results, .entities = entities, .distances = distances,
                 .contacts = test_below(rng, 2) ? contacts : NULL, .capacity = test_below(rng, 33));
    orr_results *results = test_below(rng, 4) ? &world->grown : &own;
    /* A sweep goes depth first or in waves by this estimate, and must be right whatever it says. */
    const double clearances[] = {0, INFINITY, orr_clearance(world->table->tree)};
    world->table->tree->clearance = clearances[test_below(rng, 3)];
    orr_search search;
    EXPECT_OK(orr_search_begin(&search, &world->table->heap, &probe, &filter, results));
    if (world->memo != NULL) {
        world->search = &search;
        search.host = &host;
        search.host_context = world;
        orr_search_tree(&search, world->table->tree, admit_unless_hidden, world);
        world->search = NULL;
    } else {
        orr_search_tree(&search, world->table->tree, admits ? admit_some : NULL, world->table);
    }
    const orr_status status = orr_search_end(&search);
    expect_answer(world, &probe, &filter, results, status,
                  scan(world, &probe, filter.categories, admits));
}

static void check_probe(model *world, uint32_t kind)
{
    orr_probe probe;
    EXPECT_OK(some_probe(world, kind, &probe));
    check_search(world, probe);
    for (size_t again = 0; world->memo != NULL && again < TAKINGS; again++) {
        take_hits(world, &probe);
        check_search(world, probe);
    }
}

/* `variant` picks the shape, the mode and the vector path. */
static void run_model(model world, uint32_t variant, size_t capacity, size_t steps)
{
    const double margins[] = {0, 1, 5};
    const orr_rtree_config config = {
        .format = orr_shape_format_of(ORR_VEC2F + variant % SHAPE_TYPES),
        .is_dynamic = variant / SHAPE_TYPES % 2,
        .has_categories = test_below(&world.rng, 2),
        .margin = world.scale * margins[test_below(&world.rng, 3)],
        .vector_path = shape_path(test_vector_path(variant / SHAPE_TYPES / 2 % VECTOR_PATHS))};
    world.table = shape_table_create(config, capacity);
    world.dimensions = config.format.dimensions;
    world.hits = calloc(capacity + 1, sizeof *world.hits);
    world.grown = ORR_INIT(orr_results);
    world.memo = world.takes_hits ? orr_memo_create(&world.table->heap) : NULL;
    for (size_t at = 0; world.has_piles && at < PILES; at++) {
        world.piles[at] = some_solid(&world, 6);
    }
    insert_rows(&world, capacity * 3 / 4);
    for (size_t step = 0; step < steps; step++) {
        churn(&world);
        EXPECT_OK(orr_rtree_validate(world.table->tree));
        for (uint32_t kind = 0; kind < PROBES; kind++) {
            check_probe(&world, kind);
        }
    }
    EXPECT(world.hits_seen > 0 && (world.walks > 0) == world.takes_hits);
    orr_memo_destroy(world.memo);
    orr_map_free(&world.hidden);
    shape_table_expect_all(world.table);
    orr_results_free(&world.grown);
    free(world.hits);
    shape_table_destroy(world.table);
}

START_TEST(searches_match_brute_force_under_churn)
{
    for (uint32_t lattice = 0; lattice < 2; lattice++) {
        const model world = {.rng = test_rng_start((uint64_t)_i * 2 + lattice),
                             .scale = 1,
                             .origin = -48,
                             .on_lattice = lattice};
        run_model(world, (uint32_t)_i, 600, test_scale(20));
    }
}
END_TEST

START_TEST(deep_trees_match_brute_force_under_churn)
{
    model world = {.rng = test_rng_start(1000 + (uint64_t)_i), .scale = 1, .on_lattice = _i == 0};
    const uint32_t shape = test_below(&world.rng, SHAPE_TYPES);
    run_model(world, shape + SHAPE_TYPES * (uint32_t)_i, 12000, test_scale(16));
}
END_TEST

START_TEST(piles_and_hidden_rows_match_brute_force_under_churn)
{
    for (uint32_t way = 1; way < 4; way++) {
        model world = {.rng = test_rng_start(3000 + (uint64_t)_i * 4 + way),
                       .scale = 1,
                       .has_piles = way & 1,
                       .takes_hits = way & 2};
        world.on_lattice = test_below(&world.rng, 2);
        const uint32_t variant = (uint32_t)_i % SHAPE_TYPES +
                                 SHAPE_TYPES * test_below(&world.rng, (size_t)2 * VECTOR_PATHS);
        run_model(world, variant, _i < SHAPE_TYPES ? 1500 : 9000, test_scale(way == 1 ? 16 : 5));
    }
}
END_TEST

START_TEST(huge_and_tiny_coordinates_match_brute_force)
{
    /* The origin and the scale, for floats and then for doubles. */
    static const double ranges[][4] = {
        {0, 1e-42, 0, 1e-310},       {-1e-28, 1e-30, -1e-168, 1e-170}, {-1e-20, 1e-22, 0, 1e-46},
        {1e7, 0.25, 1e15, 0.5},      {-1e19, 1e18, 1e9, 1e-3},         {-1.5e38, 1e36, -3e38, 1e37},
        {2e38, 5e35, -1e200, 1e199}, {-3e38, 3e36, 1e300, 1e298}};
    for (uint32_t shape = 0; shape < SHAPE_TYPES; shape++) {
        const double *range =
            ranges[_i] + (orr_shape_format_of(ORR_VEC2F + shape).is_double ? 2 : 0);
        model world = {.rng = test_rng_start(2000 + (uint64_t)_i * SHAPE_TYPES + shape),
                       .origin = range[0],
                       .scale = range[1]};
        world.on_lattice = test_below(&world.rng, 2);
        const uint32_t variant =
            shape + SHAPE_TYPES * test_below(&world.rng, (size_t)2 * VECTOR_PATHS);
        run_model(world, variant, 400, test_scale(10));
        world.has_piles = world.takes_hits = true;
        run_model(world, variant, 600, test_scale(3));
    }
}
END_TEST

void test_register(void)
{
    test_add_loop(searches_match_brute_force_under_churn, TREES);
    test_add_loop(deep_trees_match_brute_force_under_churn, 2 * VECTOR_PATHS);
    test_add_loop(piles_and_hidden_rows_match_brute_force_under_churn, SHAPE_TYPES + 2);
    test_add_loop(huge_and_tiny_coordinates_match_brute_force, 8);
}
