/* Probes, stopping early, searching several sources, and looking at a tree. */
#include "spatial/tree/fat_box.h"
#include "spatial/tree/nodes.h"
#include "spatial/tree/shape_set.h"
#include "tests/support/shape_table.h"

#define XYZ(...) ((const double[3]){__VA_ARGS__})

START_TEST(bad_arguments_are_refused_by_name)
{
    orr_probe probe;
    EXPECT_REFUSED(orr_probe_box(&probe, 3, XYZ(5, 0, 0), XYZ(1, 1, 1)), ORR_INVALID, "inverted");
    EXPECT_REFUSED(orr_probe_box(&probe, 3, XYZ(0, NAN), XYZ(1)), ORR_INVALID,
                   "min has a NaN for y");
    EXPECT_REFUSED(orr_probe_box(&probe, 3, XYZ(0), XYZ(INFINITY)), ORR_INVALID,
                   "max has an infinite");
    EXPECT_REFUSED(orr_probe_box(&probe, 3, XYZ(0), NULL), ORR_INVALID, "max is NULL");
    EXPECT_OK(orr_probe_box(&probe, 2, XYZ(0, 0, NAN), XYZ(0, 0, NAN)));
    EXPECT_REFUSED(orr_probe_radius(&probe, 2, NULL, 1), ORR_INVALID, "centre is NULL");
    EXPECT_REFUSED(orr_probe_radius(&probe, 2, XYZ(0), -1), ORR_INVALID, "radius is negative");
    EXPECT_REFUSED(orr_probe_radius(&probe, 2, XYZ(0), INFINITY), ORR_INVALID,
                   "radius is infinite");
    EXPECT_REFUSED(orr_probe_nearest(&probe, 2, XYZ(0), 1, NAN), ORR_INVALID, "range is NaN");
    EXPECT_REFUSED(orr_probe_ray(&probe, 2, XYZ(0), XYZ(0, 0, 1), 1), ORR_INVALID,
                   "direction is zero");
    EXPECT_REFUSED(orr_probe_ray(&probe, 2, XYZ(0), XYZ(NAN), 1), ORR_INVALID,
                   "direction has a NaN");
    EXPECT_REFUSED(orr_probe_sweep(&probe, 2, XYZ(0), XYZ(1), XYZ(1), -1), ORR_INVALID, "length");
    EXPECT_REFUSED(orr_probe_around(&probe, 2, XYZ(0), XYZ(0), 2, 1), ORR_INVALID,
                   "inner radius 2");
    const orr_plane planes[] = {{{1, 0, 0}, 0}, {{0, 0, 1}, 0}, {{1, 0, 0}, NAN}};
    EXPECT_REFUSED(orr_probe_frustum(&probe, 2, planes, 2), ORR_INVALID,
                   "plane 1 has a zero normal");
    EXPECT_REFUSED(orr_probe_frustum(&probe, 3, planes, 3), ORR_INVALID, "plane 2 has a NaN");
    EXPECT_REFUSED(orr_probe_frustum(&probe, 3, NULL, 1), ORR_INVALID, "NULL");
    EXPECT_REFUSED(orr_probe_frustum(&probe, 3, planes, 33), ORR_LIMIT, "limit is 32");
    EXPECT_OK(orr_probe_radius(&probe, 2, XYZ(0), 1));
    orr_heap heap = {0};
    orr_search search;
    EXPECT_REFUSED(orr_search_begin(&search, &heap, &probe,
                                    &ORR_INIT(orr_filter, .flags = 1U << 31),
                                    &ORR_INIT(orr_results)),
                   ORR_INVALID, "unknown flags");
}
END_TEST

/* Points at x = 0, 1, 2 and so on, of which one in 500 is in the second category. */
static shape_table *points_in_a_row(size_t count, bool is_dynamic)
{
    const orr_rtree_config config = {.format = orr_shape_format_of(ORR_VEC2F),
                                     .is_dynamic = is_dynamic,
                                     .has_categories = true,
                                     .margin = 0.25};
    shape_table *table = shape_table_create(config, count);
    for (size_t row = 0; row < count; row++) {
        const orr_solid point = {.min = {(double)row}};
        shape_table_append(table, shape_row_of(config.format, point, row % 500 == 0 ? 2 : 1));
    }
    EXPECT_OK(shape_table_insert(table, 0));
    return table;
}

typedef struct judge {
    size_t calls;
    orr_verdict third;
} judge;

static orr_verdict stop_at_third(void *context, orr_entity entity, uint32_t location)
{
    (void)entity;
    (void)location;
    judge *state = context;
    return ++state->calls == 3 ? state->third : ORR_KEEP;
}

START_TEST(a_verdict_stops_the_search_and_every_later_source)
{
    shape_table *table = points_in_a_row(2000, true);
    orr_probe probes[4];
    EXPECT_OK(orr_probe_box(&probes[0], 2, XYZ(0), XYZ(2000)));
    EXPECT_OK(orr_probe_around(&probes[1], 2, XYZ(0), XYZ(0), 4, 100));
    EXPECT_OK(orr_probe_nearest(&probes[2], 2, XYZ(0), 10, INFINITY));
    EXPECT_OK(orr_probe_ray(&probes[3], 2, XYZ(0), XYZ(1), INFINITY));
    judge state = {.third = _i % 2 ? ORR_KEEP_AND_STOP : ORR_SKIP_AND_STOP};
    orr_search search;
    orr_results results = ORR_INIT(orr_results);
    EXPECT_OK(orr_search_begin(&search, &table->heap, &probes[_i / 2], NULL, &results));
    orr_search_tree(&search, table->tree, stop_at_third, &state);
    orr_search_tree(&search, table->tree, NULL, NULL);
    EXPECT_OK(orr_search_end(&search));
    EXPECT(state.calls == 3 && results.count == 2 + (size_t)_i % 2);
    orr_results_free(&results);
    shape_table_destroy(table);
}
END_TEST

START_TEST(categories_and_limits_prune_inside_the_tree)
{
    shape_table *table = points_in_a_row(20000, _i);
    orr_probe probes[2];
    EXPECT_OK(orr_probe_box(&probes[0], 2, XYZ(0), XYZ(20000)));
    EXPECT_OK(orr_probe_ray(&probes[1], 2, XYZ(0), XYZ(1), INFINITY));
    const orr_filter filters[] = {ORR_INIT(orr_filter), ORR_INIT(orr_filter, .categories = 2),
                                  ORR_INIT(orr_filter, .limit = 40)};
    orr_results results = ORR_INIT(orr_results);
    for (size_t probe = 0; probe < 2; probe++) {
        size_t visited[3] = {0};
        for (size_t at = 0; at < 3; at++) {
            EXPECT_OK(
                shape_table_search(table, &probes[probe], &filters[at], &results, &visited[at]));
            EXPECT_EQ(results.count, at == 0 ? 20000 : 40);
            EXPECT(at == 0 || visited[at] * 10 < visited[0]);
        }
    }
    orr_results_free(&results);
    shape_table_destroy(table);
}
END_TEST

START_TEST(the_nearest_of_many_equals_are_the_lowest_ids)
{
    shape_table *table = points_in_a_row(1000, _i);
    for (size_t location = 0; location < 1000; location++) {
        table->current[location] = table->current[0];
    }
    EXPECT_OK(shape_table_rebuild(table));
    orr_probe probe;
    for (size_t k = 1; k <= 10; k += 9) {
        EXPECT_OK(orr_probe_nearest(&probe, 2, XYZ(3, 4), k, 5));
        EXPECT_EQ(shape_table_expect_scan(table, &probe), k);
    }
    shape_table_destroy(table);
}
END_TEST

/* Cubes on a lattice 10 apart, in so many layers. */
static double clearance_among(double side, size_t layers, bool is_dynamic)
{
    enum { CUBES = 4096 };
    const orr_rtree_config config = {
        .format = orr_shape_format_of(ORR_AABB3F), .is_dynamic = is_dynamic, .margin = 3};
    const size_t across = (size_t)sqrt((double)CUBES / (double)layers);
    shape_table *table = shape_table_create(config, CUBES);
    for (size_t row = 0; row < CUBES; row++) {
        const size_t cell[3] = {row % across, row / across % across, row / across / across};
        orr_solid cube = {.radius = 0};
        for (size_t axis = 0; axis < 3; axis++) {
            cube.min[axis] = 10 * (double)cell[axis];
            cube.max[axis] = cube.min[axis] + side;
        }
        shape_table_append(table, shape_row_of(config.format, cube, 1));
    }
    EXPECT_OK(shape_table_insert(table, 0));
    const double clearance = table->tree->clearance;
    shape_table_destroy(table);
    return clearance;
}

START_TEST(only_a_sparse_tree_has_clearance)
{
    const double sparse = clearance_among(0.5, 16, _i);
    EXPECT(sparse > 0 && sparse < 10);
    EXPECT(clearance_among(6, 16, _i) == 0);
    /* One layer is open from above, but not to a ray that runs in it. */
    EXPECT(clearance_among(1, 1, _i) == 0);
}
END_TEST

static void change_both(test_rng *rng, shape_table *twin, orr_shape_set *set)
{
    const orr_solid sphere = {{test_below(rng, 60), test_below(rng, 60)}, {0}, test_below(rng, 3)};
    const shape_row row = shape_row_of(twin->config.format, sphere, test_below(rng, 4));
    const size_t location = test_below(rng, twin->capacity);
    if (location >= twin->count) {
        EXPECT_OK(shape_set_put(set, shape_table_append(twin, row), row.shape, sizeof row.shape,
                                row.category));
        EXPECT_OK(shape_table_insert(twin, twin->count - 1));
        return;
    }
    const orr_entity entity = shape_table_entity(twin, location);
    if (test_below(rng, 4) > 0) {
        twin->recorded[location] = row;
        EXPECT_OK(shape_set_put(set, entity, row.shape, sizeof row.shape, row.category));
    } else {
        shape_table_remove(twin, location);
        orr_shape_set_remove(set, entity);
        orr_shape_set_remove(set, entity);
    }
}

/* The twin table serves as the set's model, through its recorded rows. */
START_TEST(a_shape_set_answers_as_a_scan_does)
{
    test_rng rng = test_rng_start(0);
    const orr_rtree_config config = {.format = orr_shape_format_of(_i ? ORR_SPHERE2D : ORR_VEC2F),
                                     .has_categories = true};
    shape_table *twin = shape_table_create(config, 2000);
    orr_shape_set *set;
    EXPECT_OK(orr_shape_set_create(&twin->heap, &twin->config, &set));
    orr_results results = ORR_INIT(orr_results);
    static shape_hit hits[2001];
    for (size_t step = 1; step <= test_scale(80); step++) {
        for (size_t change = 0; change < 100; change++) {
            change_both(&rng, twin, set);
        }
        orr_probe probe;
        orr_search search;
        const orr_filter filter = ORR_INIT(orr_filter, .categories = test_below(&rng, 4));
        EXPECT_OK(orr_probe_nearest(&probe, 2, XYZ(test_below(&rng, 60), 30), SIZE_MAX, 9));
        EXPECT_OK(orr_search_begin(&search, &twin->heap, &probe, &filter, &results));
        orr_search_set(&search, set, NULL, NULL);
        EXPECT_OK(orr_search_end(&search));
        EXPECT_EQ(results.count, shape_table_scan(twin, &probe, filter.categories, hits));
        for (size_t at = 0; at < results.count; at++) {
            EXPECT_EQ(results.entities[at], hits[at].entity);
        }
        EXPECT(twin->count < 1000 || search.visited < twin->count / 25);
    }
    orr_results_free(&results);
    orr_shape_set_destroy(set);
    shape_table_destroy(twin);
}
END_TEST

START_TEST(the_hits_of_a_tree_and_a_set_merge_in_order)
{
    shape_table *table = points_in_a_row(100, true);
    orr_shape_set *set;
    EXPECT_OK(orr_shape_set_create(&table->heap, &table->config, &set));
    for (orr_entity entity = 1; entity <= 100; entity++) {
        EXPECT_OK(
            shape_set_put(set, entity, (float[2]){(float)entity - 0.5f, 0}, sizeof(float[2]), 1));
    }
    orr_probe probe;
    orr_search search;
    orr_results results = ORR_INIT(orr_results);
    EXPECT_OK(_i ? orr_probe_ray(&probe, 2, XYZ(0), XYZ(1), INFINITY)
                 : orr_probe_nearest(&probe, 2, XYZ(0), 99, INFINITY));
    EXPECT_OK(orr_search_begin(&search, &table->heap, &probe, &ORR_INIT(orr_filter, .limit = 9),
                               &results));
    orr_search_tree(&search, table->tree, NULL, NULL);
    orr_search_set(&search, set, NULL, NULL);
    EXPECT_OK(orr_search_end(&search));
    EXPECT_EQ(results.count, 9);
    for (size_t at = 0; at < 9; at++) {
        EXPECT(results.distances[at] == (double)at / 2);
        EXPECT_EQ(results.entities[at], at % 2 ? at / 2 + 1 : shape_table_entity(table, at / 2));
    }
    orr_results_free(&results);
    orr_shape_set_destroy(set);
    shape_table_destroy(table);
}
END_TEST

START_TEST(hits_found_twice_are_both_listed_in_id_order)
{
    shape_table *table = points_in_a_row(6, true);
    orr_probe probe;
    orr_search search;
    orr_results results = ORR_INIT(orr_results);
    EXPECT_OK(orr_probe_box(&probe, 2, XYZ(0), XYZ(9)));
    EXPECT_OK(orr_search_begin(&search, &table->heap, &probe,
                               &ORR_INIT(orr_filter, .flags = ORR_ID_ORDER), &results));
    orr_search_tree(&search, table->tree, NULL, NULL);
    orr_search_tree(&search, table->tree, NULL, NULL);
    EXPECT_OK(orr_search_end(&search));
    EXPECT_EQ(results.count, 12);
    for (size_t at = 1; at < 12; at++) {
        EXPECT(at % 2 ? results.entities[at - 1] == results.entities[at]
                      : results.entities[at - 1] < results.entities[at]);
    }
    orr_results_free(&results);
    shape_table_destroy(table);
}
END_TEST

typedef struct tally {
    size_t at_level[ORR_MAX_HEIGHT];
    uint32_t lowest;
    double widest[ORR_MAX_HEIGHT]; /* The greatest margin at each level. */
    double margins;                /* The sum of the entries'. */
} tally;

static bool count_boxes(void *context, uint32_t level, const double *min, const double *max,
                        orr_entity entity)
{
    tally *seen = context;
    seen->at_level[level]++;
    EXPECT((entity != ORR_NONE) == (level == 0));
    EXPECT(min[1] == -max[1] && min[2] == 0 && max[2] == 0);
    EXPECT(max[1] >= 0.25 * 0.25 && max[1] <= 0.25 * 1.75);
    seen->widest[level] = fmax(seen->widest[level], max[1]);
    if (level == 0) {
        /* A point's x is its row. */
        const float x = roundf((float)(min[0] + max[0]) / 2);
        const float margin = 0.25F * orr_fat_stagger((uint32_t)x);
        EXPECT(max[1] == margin && min[0] == x - margin && max[0] == x + margin);
        seen->margins += margin;
    }
    return level > seen->lowest;
}

START_TEST(a_visit_and_the_statistics_agree)
{
    shape_table *table = points_in_a_row(1000, true);
    tally all = {.lowest = 0};
    tally top = {.lowest = 2};
    orr_rtree_visit(table->tree, count_boxes, &all);
    orr_rtree_visit(table->tree, count_boxes, &top);
    orr_tree_stats stats;
    orr_rtree_stats(table->tree, &stats);
    EXPECT(stats.height == 3 && all.at_level[3] == 1 && all.at_level[0] == stats.entries);
    EXPECT_EQ(stats.nodes, all.at_level[1] + all.at_level[2] + 1);
    EXPECT(fabs(all.margins / 1000 - 0.25) < 0.01);
    for (size_t level = 1; level <= 3; level++) {
        EXPECT(all.widest[level] == all.widest[0]);
    }
    EXPECT(top.at_level[2] == all.at_level[2] && top.at_level[1] == 0);
    EXPECT(stats.fill == 1000 / (16 * (double)all.at_level[1]) && stats.overlap == 0);
    for (size_t location = 0; location < 1000; location++) {
        table->current[location] = table->current[0];
    }
    EXPECT_OK(shape_table_rebuild(table));
    orr_rtree_stats(table->tree, &stats);
    EXPECT(stats.overlap > 1);
    shape_table_destroy(table);
}
END_TEST

START_TEST(the_validator_names_each_kind_of_damage)
{
    static const char *const words[] = {"point back", "outside its slot", "another box",
                                        "not valid",  "another category", "outside the node",
                                        "has no row", "not linked",       "counts"};
    shape_table *table = points_in_a_row(1000, true);
    orr_rtree *tree = table->tree;
    const uint32_t lane_id = *orr_row_lane_id(tree, 7);
    const uint32_t leaf = lane_id / ORR_NODE_LANES;
    void *const targets[] = {orr_row_lane_id(tree, 7),
                             orr_pages_at(tree->shapes, 7, tree->format.size),
                             orr_row_fat_box(tree, 7, 2),
                             orr_pages_at(tree->shapes, 7, tree->format.size),
                             orr_pages_at(tree->categories, 7, sizeof(uint32_t)),
                             orr_lane_floats(tree, tree->links[leaf].parent),
                             orr_children(orr_lane_floats(tree, lane_id), 2),
                             &tree->links[leaf].parent,
                             &tree->node_count};
    const float damage = _i == 3 ? NAN : 900;
    memcpy(targets[_i], &damage, sizeof damage);
    EXPECT_REFUSED(orr_rtree_validate(tree), ORR_CORRUPT, words[_i]);
    shape_table_destroy(table);
}
END_TEST

/* A reservation repacks before the change that it is for, when the last search's notes stand. */
START_TEST(repacking_a_subtree_of_a_pile_leaves_no_false_note)
{
    enum { PILE = 3 * ORR_SUBTREE_ENTRIES };
    shape_table *table = shape_table_create(
        (orr_rtree_config){.format = orr_shape_format_of(ORR_VEC2F), .is_dynamic = true}, PILE);
    test_rng rng = test_rng_start(0);
    orr_results results = ORR_INIT(orr_results);
    orr_probe probe;
    while (table->count < PILE) {
        shape_table_append(table, shape_row_of(table->config.format, (orr_solid){.radius = 0}, 1));
    }
    EXPECT_OK(shape_table_insert(table, 0));
    EXPECT_OK(orr_probe_nearest(&probe, 2, (double[]){1, 1}, 1, INFINITY));
    for (size_t round = 0; round < 4; round++) {
        for (size_t removed = 0; removed < ORR_SUBTREE_ENTRIES / 2; removed++) {
            const uint32_t location = test_below(&rng, table->count);
            orr_rtree_remove(table->tree, location);
            shape_table_close_gap(table, location);
        }
        /* The kernels would leave the first few leaves with no notes. */
        orr_search search;
        EXPECT_OK(orr_search_begin(&search, &table->heap, &probe, NULL, &results));
        orr_search_crowd(&search, table->tree, NULL, NULL);
        EXPECT_OK(orr_search_end(&search));
        EXPECT_OK(orr_rtree_reserve(table->tree, 0, 0));
        EXPECT_EQ(shape_table_expect_scan(table, &probe), 1);
    }
    orr_results_free(&results);
    shape_table_destroy(table);
}
END_TEST

void test_register(void)
{
    test_add(repacking_a_subtree_of_a_pile_leaves_no_false_note);
    test_add(bad_arguments_are_refused_by_name);
    test_add_loop(a_verdict_stops_the_search_and_every_later_source, 8);
    test_add_loop(categories_and_limits_prune_inside_the_tree, 2);
    test_add_loop(the_nearest_of_many_equals_are_the_lowest_ids, 2);
    test_add_loop(only_a_sparse_tree_has_clearance, 2);
    test_add_loop(a_shape_set_answers_as_a_scan_does, 2);
    test_add_loop(the_hits_of_a_tree_and_a_set_merge_in_order, 2);
    test_add(hits_found_twice_are_both_listed_in_id_order);
    test_add(a_visit_and_the_statistics_agree);
    test_add_loop(the_validator_names_each_kind_of_damage, 9);
}
