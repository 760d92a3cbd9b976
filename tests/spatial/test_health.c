/* A tree stays nearly as good as a freshly packed one, with no help, whatever happens to it. */
#include "tests/support/shape_table.h"

#include <stdlib.h>

enum { QUERIES = 400 };

/* Unit boxes, at a density where a query box has about 20 hits. */
typedef struct crowd {
    test_rng rng;
    shape_table *table;
    size_t dimensions;
    double query_side;
    double world_side;
    float (*velocities)[3];
} crowd;

static crowd crowd_create(int variant, bool is_dynamic, size_t capacity)
{
    const orr_rtree_config config = {.format =
                                         orr_shape_format_of(variant % 2 ? ORR_AABB3F : ORR_AABB2F),
                                     .is_dynamic = is_dynamic,
                                     .margin = 1};
    crowd made = {.rng = test_rng_start((uint64_t)variant),
                  .table = shape_table_create(config, capacity),
                  .dimensions = config.format.dimensions,
                  .query_side = variant % 2 ? 24 : 32,
                  .velocities = calloc(capacity, sizeof *made.velocities)};
    made.world_side =
        (made.query_side + 1) * pow((double)capacity / 20, 1.0 / (double)made.dimensions);
    return made;
}

static void crowd_destroy(crowd *movers)
{
    shape_table_destroy(movers->table);
    free(movers->velocities);
}

static shape_row box_at(const crowd *movers, double x, double y, double z)
{
    const orr_solid box = {{x, y, z}, {x + 1, y + 1, z + 1}, 0};
    return shape_row_of(movers->table->config.format, box, 1);
}

static shape_row box_anywhere(crowd *movers)
{
    double corner[3];
    for (size_t axis = 0; axis < 3; axis++) {
        corner[axis] = test_between(&movers->rng, 0, movers->world_side);
    }
    return box_at(movers, corner[0], corner[1], corner[2]);
}

static void fill(crowd *movers, double speed)
{
    shape_table *table = movers->table;
    const size_t first = table->count;
    while (table->count < table->capacity) {
        for (size_t axis = 0; axis < 3; axis++) {
            movers->velocities[table->count][axis] =
                (float)test_between(&movers->rng, -speed, speed);
        }
        shape_table_append(table, box_anywhere(movers));
    }
    EXPECT_OK(shape_table_insert(table, first));
}

/* Moves the first `count`, which bounce off the walls. */
static void tick(crowd *movers, size_t count)
{
    const size_t dimensions = movers->dimensions;
    const float side = (float)movers->world_side;
    for (size_t location = 0; location < count; location++) {
        float box[6];
        float *velocity = movers->velocities[location];
        memcpy(box, movers->table->current[location].shape, sizeof box);
        for (size_t axis = 0; axis < dimensions; axis++) {
            box[axis] += velocity[axis];
            box[dimensions + axis] = box[axis] + 1;
            if (velocity[axis] < 0 ? box[axis] < 0 : box[axis] > side) {
                velocity[axis] = -velocity[axis];
            }
        }
        memcpy(movers->table->current[location].shape, box, sizeof box);
    }
    orr_rtree_report report;
    EXPECT_OK(shape_table_maintain(movers->table, &report));
}

/* Nodes visited by boxes about the first `among` rows. */
static double visits(const crowd *movers, size_t among)
{
    test_rng rng = test_rng_start(99);
    orr_results results = ORR_INIT(orr_results);
    size_t visited = 0;
    for (size_t query = 0; query < QUERIES; query++) {
        double min[3], max[3];
        EXPECT(orr_rtree_centre(movers->table->tree, test_below(&rng, among), min));
        for (size_t axis = 0; axis < 3; axis++) {
            min[axis] -= movers->query_side / 2;
            max[axis] = min[axis] + movers->query_side;
        }
        orr_probe probe;
        EXPECT_OK(orr_probe_box(&probe, (uint32_t)movers->dimensions, min, max));
        EXPECT_OK(shape_table_search(movers->table, &probe, NULL, &results, &visited));
        EXPECT(results.count > 0);
    }
    orr_results_free(&results);
    return (double)visited / QUERIES;
}

static void expect_healthy(crowd *movers, size_t among)
{
    EXPECT_EQ(shape_table_expect_all(movers->table), movers->table->count);
    orr_tree_stats stats;
    orr_rtree_stats(movers->table->tree, &stats);
    const double aged = visits(movers, among);
    EXPECT_OK(shape_table_rebuild(movers->table));
    const double fresh = visits(movers, among);
    EXPECT_MSG(aged <= 1.5 * fresh, "a search visits %.1f nodes, and %.1f once packed", aged,
               fresh);
    EXPECT_MSG(stats.fill > 0.55, "the leaves are %.2f full", stats.fill);
    crowd_destroy(movers);
}

START_TEST(five_thousand_ticks_of_drift_with_teleports)
{
    crowd movers = crowd_create(_i, true, test_scale(6000));
    const size_t count = movers.table->capacity;
    fill(&movers, 0.1);
    for (size_t step = 0; step < 5000; step++) {
        for (size_t done = 0; done < count / 500; done++) {
            movers.table->current[test_below(&movers.rng, count)] = box_anywhere(&movers);
        }
        tick(&movers, count);
    }
    expect_healthy(&movers, count);
}
END_TEST

START_TEST(a_crowd_that_flows_one_way_and_piles_up)
{
    crowd movers = crowd_create(_i, true, test_scale(20000));
    const size_t count = movers.table->capacity;
    fill(&movers, 0.3);
    for (size_t location = 0; location < count; location++) {
        movers.velocities[location][0] = (float)movers.world_side / 200;
    }
    for (size_t step = 0; step < 260; step++) {
        tick(&movers, count);
    }
    expect_healthy(&movers, count);
}
END_TEST

START_TEST(a_crowd_that_bursts_from_one_spot)
{
    crowd movers = crowd_create(_i, true, test_scale(20000));
    const size_t count = movers.table->capacity;
    fill(&movers, movers.world_side / 200);
    const double middle = movers.world_side / 2;
    for (size_t location = 0; location < count; location++) {
        movers.table->current[location] = box_at(&movers, middle, middle, middle);
    }
    for (size_t step = 0; step < 100; step++) {
        tick(&movers, count);
    }
    expect_healthy(&movers, count);
}
END_TEST

START_TEST(a_busy_cluster_in_a_still_world)
{
    crowd movers = crowd_create(_i, true, test_scale(30000));
    const size_t busy = 1500;
    fill(&movers, 0.1);
    const double side = movers.world_side;
    movers.world_side /= 4;
    for (size_t location = 0; location < busy; location++) {
        movers.table->current[location] = box_anywhere(&movers);
    }
    for (size_t step = 0; step < 300; step++) {
        tick(&movers, busy);
    }
    movers.world_side = side;
    expect_healthy(&movers, busy);
}
END_TEST

START_TEST(a_static_tree_grown_one_row_at_a_time)
{
    crowd movers = crowd_create(_i, false, test_scale(30000));
    shape_table *table = movers.table;
    const bool is_sorted = _i >= 2;
    while (table->count < table->capacity) {
        const double x = is_sorted
                             ? movers.world_side * (double)table->count / (double)table->capacity
                             : test_between(&movers.rng, 0, movers.world_side);
        const double y = test_between(&movers.rng, 0, movers.world_side);
        shape_table_append(table,
                           box_at(&movers, x, y, test_between(&movers.rng, 0, movers.world_side)));
        EXPECT_OK(shape_table_insert(table, table->count - 1));
    }
    expect_healthy(&movers, table->count);
}
END_TEST

START_TEST(a_static_tree_under_mass_spawns_and_destroys)
{
    crowd movers = crowd_create(_i, false, test_scale(40000));
    shape_table *table = movers.table;
    for (size_t frame = 0; frame < 30; frame++) {
        fill(&movers, 0);
        for (size_t done = 0; done < table->capacity / 10; done++) {
            shape_table_remove(table, test_below(&movers.rng, table->count));
        }
    }
    while (table->count > table->capacity / 6) {
        EXPECT_OK(orr_rtree_reserve(table->tree, 0, 0));
        shape_table_remove(table, test_below(&movers.rng, table->count));
    }
    expect_healthy(&movers, table->count);
}
END_TEST

START_TEST(duplicates_keep_the_tree_shallow_and_full)
{
    crowd movers = crowd_create(_i, true, 12000);
    shape_table *table = movers.table;
    while (table->count < table->capacity) {
        shape_table_append(table, box_at(&movers, (double)(table->count % 3) * 100, 5, 5));
        EXPECT_OK(shape_table_insert(table, table->count - 1));
    }
    orr_tree_stats stats;
    orr_rtree_stats(table->tree, &stats);
    EXPECT(stats.height <= 5);
    expect_healthy(&movers, table->count);
}
END_TEST

START_TEST(a_margin_that_is_too_small_is_reported_once)
{
    const double speeds[] = {0.1, 8};
    crowd movers = crowd_create(0, true, 500);
    fill(&movers, 0);
    size_t hints = 0;
    for (size_t step = 0; step < 100; step++) {
        for (size_t location = 0; location < 500; location++) {
            movers.table->current[location] =
                box_at(&movers, speeds[_i] * (double)step, (double)location, 0);
        }
        orr_rtree_report report;
        EXPECT_OK(shape_table_maintain(movers.table, &report));
        hints += report.margin_too_small;
    }
    orr_tree_stats stats;
    orr_rtree_stats(movers.table->tree, &stats);
    EXPECT_EQ(hints, _i);
    EXPECT_EQ(stats.checked, 50000);
    EXPECT(_i == 0 ? stats.escape_rate < 0.25 : stats.escape_rate > 0.99);
    crowd_destroy(&movers);
}
END_TEST

START_TEST(memory_is_within_its_budget)
{
    const bool is_dynamic = _i;
    crowd movers = crowd_create(0, is_dynamic, 200000);
    shape_table *table = movers.table;
    fill(&movers, 0);
    size_t bytes = table->allocator.live_bytes;
    for (size_t column = 1; column < table->column_count; column++) {
        bytes += table->sizes[column] * table->count;
    }
    EXPECT_MSG(bytes <= (is_dynamic ? 72 : 32) * table->count, "%zu bytes", bytes / table->count);
    crowd_destroy(&movers);
}
END_TEST

void test_register(void)
{
    test_add_loop(five_thousand_ticks_of_drift_with_teleports, 2);
    test_add_loop(a_crowd_that_flows_one_way_and_piles_up, 2);
    test_add_loop(a_crowd_that_bursts_from_one_spot, 2);
    test_add_loop(a_busy_cluster_in_a_still_world, 2);
    test_add_loop(a_static_tree_grown_one_row_at_a_time, 4);
    test_add_loop(a_static_tree_under_mass_spawns_and_destroys, 2);
    test_add_loop(duplicates_keep_the_tree_shallow_and_full, 2);
    test_add_loop(a_margin_that_is_too_small_is_reported_once, 2);
    test_add_loop(memory_is_within_its_budget, 2);
}
