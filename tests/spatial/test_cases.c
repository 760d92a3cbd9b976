/* Faults that spatial trees are known for, each on both modes and every vector path. */
#include "tests/support/shape_table.h"

#include <pthread.h>

enum { VARIANTS = 6, READERS = 8 };

#define XYZ(...) ((const double[3]){__VA_ARGS__})

static const orr_solid unit = {{0, 0, 0}, {1, 1, 1}, 0};

static shape_table *table_of(int variant, uint32_t type, double margin, size_t capacity)
{
    const orr_rtree_config config = {.format = orr_shape_format_of(type),
                                     .is_dynamic = variant % 2,
                                     .margin = margin,
                                     .vector_path =
                                         shape_path(test_vector_path((size_t)variant / 2))};
    return shape_table_create(config, capacity);
}

static orr_solid cube_at(double x, double y, double z)
{
    return (orr_solid){{x, y, z}, {x + 1, y + 1, z + 1}, 0};
}

static void place(shape_table *table, size_t location, orr_solid solid)
{
    table->current[location] = shape_row_of(table->config.format, solid, 1);
}

static size_t count_in_box(const shape_table *table, const double *min, const double *max)
{
    orr_probe probe;
    EXPECT_OK(orr_probe_box(&probe, 3, min, max));
    return shape_table_expect_scan(table, &probe);
}

/* The distance of the first hit, or -1. */
static double first_hit(const shape_table *table, const double *origin, const double *direction,
                        double length)
{
    orr_probe probe;
    orr_results results = ORR_INIT(orr_results);
    EXPECT_OK(orr_probe_ray(&probe, 3, origin, direction, length));
    EXPECT_OK(shape_table_search(table, &probe, &ORR_INIT(orr_filter, .limit = 1), &results, NULL));
    const double distance = results.count == 1 ? results.distances[0] : -1;
    orr_results_free(&results);
    return distance;
}

START_TEST(a_nan_among_the_entries_hides_no_other)
{
    shape_table *table = table_of(_i, ORR_AABB3F, 1, 1007);
    for (size_t row = 0; row < 1007; row++) {
        shape_table_add(table, cube_at(row == 3 ? NAN : (double)row, 0, 0));
    }
    EXPECT_EQ(shape_table_expect_all(table), 1006);
    EXPECT_EQ(orr_rtree_row_state(table->tree, 3), ORR_ROW_INVALID);
    shape_table_remove(table, 3);
    EXPECT_EQ(shape_table_expect_all(table), 1006);
    shape_table_destroy(table);
}
END_TEST

START_TEST(a_nan_written_in_place_is_named_and_comes_back_when_valid)
{
    shape_table *table = table_of(_i | 1, ORR_AABB3F, 1, 100);
    for (size_t row = 0; row < 100; row++) {
        shape_table_add(table, cube_at((double)row, 0, 0));
    }
    place(table, 40, cube_at(40, NAN, 0));
    orr_rtree_report report;
    double centre[3];
    for (size_t pass = 0; pass < 2; pass++) {
        EXPECT_OK(shape_table_maintain(table, &report));
        EXPECT(report.invalid == 1 && report.newly_invalid == (pass == 0) && report.escaped == 0);
        EXPECT_EQ(report.invalid_entities[0], shape_table_entity(table, 40));
        EXPECT_EQ(shape_table_expect_all(table), 99);
        EXPECT(!orr_rtree_centre(table->tree, 40, centre));
    }
    place(table, 40, cube_at(40, 0, 0));
    EXPECT_EQ(orr_rtree_row_state(table->tree, 40), ORR_ROW_STALE);
    EXPECT_OK(shape_table_maintain(table, &report));
    EXPECT_EQ(report.invalid, 0);
    EXPECT_EQ(shape_table_expect_all(table), 100);
    shape_table_destroy(table);
}
END_TEST

START_TEST(sorted_input_gives_a_logarithmic_depth)
{
    shape_table *table = table_of(_i, ORR_AABB3F, 1, 10000);
    for (size_t row = 0; row < 10000; row++) {
        shape_table_add(table, cube_at((double)row, 0, 0));
    }
    orr_tree_stats stats;
    orr_rtree_stats(table->tree, &stats);
    EXPECT(stats.height <= 5 && stats.entries == 10000);
    EXPECT_EQ(shape_table_expect_all(table), 10000);
    shape_table_destroy(table);
}
END_TEST

static void expect_from_every_search(const shape_table *table, size_t hits)
{
    orr_probe probes[6];
    const orr_plane plane = {{1, 0, 0}, 5};
    EXPECT_OK(orr_probe_box(&probes[0], 3, XYZ(-9, -9, -9), XYZ(9, 9, 9)));
    EXPECT_OK(orr_probe_radius(&probes[1], 3, XYZ(0), 9));
    EXPECT_OK(orr_probe_around(&probes[2], 3, XYZ(0), XYZ(0), 1, 2));
    EXPECT_OK(orr_probe_frustum(&probes[3], 3, &plane, 1));
    EXPECT_OK(orr_probe_nearest(&probes[4], 3, XYZ(0), 5, INFINITY));
    EXPECT_OK(orr_probe_ray(&probes[5], 3, XYZ(-1, -1, -1), XYZ(1, 1, 1), INFINITY));
    for (size_t at = 0; at < ORR_COUNT_OF(probes); at++) {
        EXPECT_EQ(shape_table_expect_scan(table, &probes[at]), hits);
    }
}

START_TEST(an_empty_or_emptied_tree_answers_every_search)
{
    shape_table *table = table_of(_i, ORR_AABB3F, 1, 100);
    expect_from_every_search(table, 0);
    for (size_t row = 0; row < 100; row++) {
        shape_table_add(table, cube_at((double)row, 0, 0));
    }
    while (table->count > 0) {
        shape_table_remove(table, 0);
    }
    expect_from_every_search(table, 0);
    EXPECT_OK(shape_table_rebuild(table));
    shape_table_add(table, unit);
    expect_from_every_search(table, 1);
    shape_table_destroy(table);
}
END_TEST

START_TEST(a_bulk_load_of_any_size_takes_more_rows)
{
    test_rng rng = test_rng_start(0);
    for (size_t loaded = 0; loaded <= 300; loaded++) {
        shape_table *table = table_of(_i, ORR_VEC3F, 1, loaded + 50);
        while (table->count < loaded) {
            const orr_solid point = cube_at(test_below(&rng, 99), test_below(&rng, 99), 0);
            shape_table_append(table, shape_row_of(table->config.format, point, 1));
        }
        EXPECT_OK(shape_table_rebuild(table));
        while (table->count < loaded + 50) {
            shape_table_add(table, cube_at(test_below(&rng, 99), test_below(&rng, 99), 0));
        }
        EXPECT_EQ(shape_table_expect_all(table), loaded + 50);
        shape_table_destroy(table);
    }
}
END_TEST

START_TEST(an_updated_row_is_one_entry_throughout)
{
    shape_table *table = table_of(_i | 1, ORR_VEC3F, 1, 1);
    shape_table_add(table, unit);
    const double steps[] = {0.1, 50};
    for (size_t step = 0; step < 2; step++) {
        place(table, 0, cube_at(steps[step], 0, 0));
        EXPECT_OK(shape_table_update(table, 0));
        EXPECT_EQ(shape_table_expect_all(table), 1);
        orr_tree_stats stats;
        orr_rtree_stats(table->tree, &stats);
        EXPECT_EQ(stats.escaped, step);
    }
    EXPECT_EQ(count_in_box(table, XYZ(0), XYZ(0)), 0);
    EXPECT_EQ(count_in_box(table, XYZ(50), XYZ(50)), 1);
    shape_table_destroy(table);
}
END_TEST

START_TEST(a_row_answers_by_its_recorded_shape_until_it_is_followed)
{
    shape_table *table = table_of(_i, ORR_AABB3F, 1, 1);
    shape_table_add(table, unit);
    EXPECT_EQ(orr_rtree_row_state(table->tree, 0), ORR_ROW_CURRENT);
    place(table, 0, cube_at(0.5, 0, 0));
    EXPECT_EQ(count_in_box(table, XYZ(1.25), XYZ(1.25)), 0);
    orr_rtree_report report;
    EXPECT_OK(shape_table_maintain(table, &report));
    const bool follows = table->config.is_dynamic;
    double centre[3];
    EXPECT(orr_rtree_centre(table->tree, 0, centre) && centre[0] == (follows ? 1 : 0.5));
    EXPECT_EQ(orr_rtree_row_state(table->tree, 0), follows ? ORR_ROW_CURRENT : ORR_ROW_STALE);
    EXPECT_OK(shape_table_rebuild(table));
    EXPECT_EQ(count_in_box(table, XYZ(1.25), XYZ(1.25)), 1);
    shape_table_destroy(table);
}
END_TEST

START_TEST(a_ray_in_the_plane_of_a_flat_box_hits_it)
{
    shape_table *table = table_of(_i, ORR_AABB3F, 1, 1);
    shape_table_add(table, (orr_solid){{0, 0, 0}, {4, 0, 4}, 0});
    EXPECT(first_hit(table, XYZ(1, 2, -1), XYZ(0, 0, 1), INFINITY) == -1);
    EXPECT(first_hit(table, XYZ(1, 0, -1), XYZ(0, 0, 1), INFINITY) == 1);
    shape_table_destroy(table);
}
END_TEST

START_TEST(a_grazing_ray_hits_and_one_float_further_misses)
{
    shape_table *table = table_of(_i, ORR_AABB3F, 0, 1);
    shape_table_add(table, unit);
    EXPECT(first_hit(table, XYZ(-1, 1, 0.5), XYZ(1, 0, 0), 9) == 1);
    EXPECT(first_hit(table, XYZ(-1, 1, 0.5), XYZ(1, -0.0, 0), 9) == 1);
    EXPECT(first_hit(table, XYZ(-1, nextafterf(1, 2), 0.5), XYZ(1, 0, 0), 9) == -1);
    EXPECT(first_hit(table, XYZ(-1, nextafter(1, 2), 0.5), XYZ(1, 0, 0), 9) == -1);
    EXPECT(first_hit(table, XYZ(-3, -3, 0), XYZ(3, 4, 0), 5) == 5);
    shape_table_destroy(table);
}
END_TEST

static orr_verdict admit_others(void *context, orr_entity entity, uint32_t location)
{
    (void)location;
    return entity == *(orr_entity *)context ? ORR_SKIP : ORR_KEEP;
}

START_TEST(a_ray_from_inside_hits_at_zero_unless_that_is_filtered_out)
{
    shape_table *table = table_of(_i, ORR_AABB3F, 1, 2);
    orr_entity around = shape_table_add(table, unit);
    const orr_entity ahead = shape_table_add(table, cube_at(3, 0, 0));
    EXPECT(first_hit(table, XYZ(0.5, 0.5, 0.5), XYZ(1), INFINITY) == 0);
    EXPECT(first_hit(table, XYZ(0.5, 0.5, 0.5), XYZ(1), 0) == 0);
    EXPECT(first_hit(table, XYZ(2, 0.5, 0.5), XYZ(1), 0) == -1);
    orr_probe probe;
    orr_search search;
    orr_results results = ORR_INIT(orr_results);
    EXPECT_OK(orr_probe_ray(&probe, 3, XYZ(0.5, 0.5, 0.5), XYZ(1), INFINITY));
    EXPECT_OK(orr_search_begin(&search, &table->heap, &probe, &ORR_INIT(orr_filter, .limit = 1),
                               &results));
    orr_search_tree(&search, table->tree, admit_others, &around);
    EXPECT_OK(orr_search_end(&search));
    EXPECT(results.count == 1 && results.entities[0] == ahead && results.distances[0] == 2.5);
    EXPECT(results.contacts[0].point[0] == 3 && results.contacts[0].normal[0] == -1);
    orr_results_free(&results);
    shape_table_destroy(table);
}
END_TEST

START_TEST(the_nearest_go_by_true_distance_and_then_id)
{
    shape_table *table = table_of(_i, ORR_VEC3F, 5, 4);
    shape_table_add(table, cube_at(3, 0, 0));
    const orr_entity left = shape_table_add(table, cube_at(-1, 0, 0));
    shape_table_add(table, cube_at(2, 0, 0));
    const orr_entity right = shape_table_add(table, cube_at(1, 0, 0));
    orr_probe probe;
    orr_results results = ORR_INIT(orr_results);
    EXPECT_OK(orr_probe_nearest(&probe, 3, XYZ(0), 3, INFINITY));
    EXPECT_OK(shape_table_search(table, &probe, NULL, &results, NULL));
    EXPECT(results.count == 3 && results.distances[1] == 1 && results.distances[2] == 2);
    EXPECT(results.entities[0] == ORR_MIN(left, right) &&
           results.entities[1] == ORR_MAX(left, right));
    orr_results_free(&results);
    shape_table_destroy(table);
}
END_TEST

START_TEST(neither_margins_nor_rounding_nor_corners_show)
{
    shape_table *table = table_of(_i, ORR_AABB3D, 1, 2);
    shape_table_add(table, unit);
    EXPECT_EQ(count_in_box(table, XYZ(1.5, 0, 0), XYZ(2, 1, 1)), 0);
    EXPECT_EQ(count_in_box(table, XYZ(1 + 1e-15, 0, 0), XYZ(2, 1, 1)), 0);
    EXPECT_EQ(count_in_box(table, XYZ(1, 1, 1), XYZ(2, 2, 2)), 1);
    shape_table_destroy(table);
    table = table_of(_i, ORR_VEC3F, 1, 1);
    shape_table_add(table, cube_at(0.9, 0.9, 0));
    orr_probe probe;
    EXPECT_OK(orr_probe_radius(&probe, 3, XYZ(0), 1));
    EXPECT_EQ(shape_table_expect_scan(table, &probe), 0);
    shape_table_destroy(table);
}
END_TEST

static void *search_along(void *table)
{
    for (size_t step = 0; step < 20; step++) {
        const double x = 20 * (double)step;
        EXPECT_EQ(count_in_box(table, XYZ(x), XYZ(x + 10)), 6);
        EXPECT(first_hit(table, XYZ(x + 1.25, 0.5, 0.5), XYZ(1), 9) == 0.75);
    }
    return NULL;
}

START_TEST(many_threads_search_one_tree)
{
    shape_table *table = table_of(_i, ORR_AABB3F, 1, 300);
    for (size_t row = 0; row < 300; row++) {
        shape_table_add(table, cube_at(2 * (double)row, 0, 0));
    }
    pthread_t readers[READERS];
    for (size_t reader = 0; reader < READERS; reader++) {
        EXPECT_EQ(pthread_create(&readers[reader], NULL, search_along, table), 0);
    }
    for (size_t reader = 0; reader < READERS; reader++) {
        EXPECT_EQ(pthread_join(readers[reader], NULL), 0);
    }
    shape_table_destroy(table);
}
END_TEST

void test_register(void)
{
    test_add_loop(a_nan_among_the_entries_hides_no_other, VARIANTS);
    test_add_loop(a_nan_written_in_place_is_named_and_comes_back_when_valid, VARIANTS);
    test_add_loop(sorted_input_gives_a_logarithmic_depth, VARIANTS);
    test_add_loop(an_empty_or_emptied_tree_answers_every_search, VARIANTS);
    test_add_loop(a_bulk_load_of_any_size_takes_more_rows, VARIANTS);
    test_add_loop(an_updated_row_is_one_entry_throughout, VARIANTS);
    test_add_loop(a_row_answers_by_its_recorded_shape_until_it_is_followed, VARIANTS);
    test_add_loop(a_ray_in_the_plane_of_a_flat_box_hits_it, VARIANTS);
    test_add_loop(a_grazing_ray_hits_and_one_float_further_misses, VARIANTS);
    test_add_loop(a_ray_from_inside_hits_at_zero_unless_that_is_filtered_out, VARIANTS);
    test_add_loop(the_nearest_go_by_true_distance_and_then_id, VARIANTS);
    test_add_loop(neither_margins_nor_rounding_nor_corners_show, VARIANTS);
    test_add_loop(many_threads_search_one_tree, VARIANTS);
}
