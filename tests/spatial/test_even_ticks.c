/* The work of following movers: little for steady ones, spread evenly over the ticks, and bounded
 * when all of them jump. It is counted, and never timed. */
#include "spatial/tree/nodes.h"
#include "tests/support/shape_table.h"

enum { MOVERS = 4000, TICKS = 120, SETTLED_FROM = 60, WORLD = 1000 };

static const uint32_t types[] = {ORR_VEC2F, ORR_AABB3F, ORR_SPHERE2D};

/* In margins a tick. The manual advises the first. */
static const double speeds[] = {0.1, 0.04};

typedef struct mover {
    double at[3];
    double step[3];
} mover;

static mover movers[MOVERS];

static void scatter(test_rng *rng, double at[3], size_t dimensions)
{
    for (size_t axis = 0; axis < dimensions; axis++) {
        at[axis] = test_between(rng, 0, WORLD);
    }
}

/* All at one speed: each its own way or, which is the worst for lockstep, all along one axis. */
static void aim_movers(size_t dimensions, double speed, bool march)
{
    test_rng rng = test_rng_start(0);
    for (mover *one = movers; one < movers + MOVERS; one++) {
        *one = (mover){.step = {1}};
        scatter(&rng, one->at, dimensions);
        for (size_t axis = 0; !march && axis < dimensions; axis++) {
            one->step[axis] = test_between(&rng, -1, 1);
        }
        const double length = hypot(hypot(one->step[0], one->step[1]), one->step[2]);
        for (size_t axis = 0; axis < dimensions; axis++) {
            one->step[axis] *= speed / length;
        }
    }
}

static void step_movers(void)
{
    for (mover *one = movers; one < movers + MOVERS; one++) {
        for (size_t axis = 0; axis < 3; axis++) {
            one->at[axis] += one->step[axis];
        }
    }
}

static shape_row row_at(const shape_table *table, const double at[3])
{
    const orr_solid solid = {{at[0], at[1], at[2]}, {at[0] + 1, at[1] + 1, at[2] + 1}, 0.5};
    return shape_row_of(table->config.format, solid, 1);
}

static shape_table *empty_table(uint32_t type, size_t capacity, orr_pool *pool)
{
    const orr_rtree_config config = {
        .format = orr_shape_format_of(type), .is_dynamic = true, .margin = 1, .pool = pool};
    return shape_table_create(config, capacity);
}

static shape_table *table_of_movers(uint32_t type, double speed, bool march)
{
    shape_table *table = empty_table(type, MOVERS, NULL);
    aim_movers(table->config.format.dimensions, speed, march);
    for (size_t row = 0; row < MOVERS; row++) {
        shape_table_append(table, row_at(table, movers[row].at));
    }
    EXPECT_OK(shape_table_insert(table, 0));
    return table;
}

/* These two run one tick, and give how many escaped. */
typedef uint64_t tick_fn(void *world);

static uint64_t tick_table(void *world)
{
    shape_table *table = world;
    orr_rtree_report report;
    step_movers();
    for (size_t row = 0; row < MOVERS; row++) {
        table->current[row] = row_at(table, movers[row].at);
    }
    EXPECT_OK(shape_table_maintain(table, &report));
    return report.escaped;
}

typedef struct Point {
    float at[2];
} Point;

static orr_component point;
static orr_entity entities[MOVERS];

static Point point_of(size_t row)
{
    return (Point){{(float)movers[row].at[0], (float)movers[row].at[1]}};
}

static uint64_t tick_database(void *world)
{
    orr_txn *txn;
    orr_fence_stats stats = ORR_INIT(orr_fence_stats);
    step_movers();
    EXPECT_OK(orr_txn_begin(world, NULL, &txn));
    for (size_t row = 0; row < MOVERS; row++) {
        const Point value = point_of(row);
        EXPECT_OK(orr_set(txn, entities[row], point, &value, sizeof value));
    }
    EXPECT_OK(orr_txn_commit(txn, NULL));
    EXPECT_OK(orr_fence(world, &stats));
    return stats.escaped;
}

static void expect_even_ticks(tick_fn *tick, void *world)
{
    uint64_t worst = 0;
    uint64_t settled = 0;
    for (size_t at = 0; at < TICKS; at++) {
        const uint64_t escaped = tick(world);
        worst = ORR_MAX(worst, escaped);
        settled += at >= SETTLED_FROM ? escaped : 0;
    }
    const double mean = (double)settled / (TICKS - SETTLED_FROM);
    EXPECT_MSG(mean > 0 && (double)worst <= 2 * mean, "%d escaped at once, and %g on average",
               (int)worst, mean);
}

START_TEST(movers_that_are_loaded_together_do_not_escape_together)
{
    shape_table *table = table_of_movers(types[_i % 3], speeds[_i / 3 % 2], _i / 6);
    expect_even_ticks(tick_table, table);
    EXPECT_OK(shape_table_rebuild(table));
    expect_even_ticks(tick_table, table);
    EXPECT_EQ(shape_table_expect_all(table), MOVERS);
    shape_table_destroy(table);
}
END_TEST

/* Nothing tells how they will move, so they all leave their first boxes within a few ticks. The
 * echoes of that must die out. */
START_TEST(fast_movers_that_escape_together_soon_part)
{
    static const double fast[] = {0.3, 1, 2};
    shape_table *table = table_of_movers(types[_i % 3], fast[_i / 3 % 3], _i / 9);
    for (size_t tick = 0; tick < 40; tick++) {
        tick_table(table);
    }
    expect_even_ticks(tick_table, table);
    shape_table_destroy(table);
}
END_TEST

static orr_db *open_points(void)
{
    static const orr_field_desc fields[] = {
        ORR_FIELD(Point, at, ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 1)};
    const orr_component_desc record =
        ORR_COMPONENT(Point, fields, .storage = ORR_SINGLE_VERSION, .id = &point);
    const orr_options options =
        ORR_INIT(orr_options, .flags = ORR_OPEN_CREATE | ORR_OPEN_ASYNC, .max_lag = TICKS);
    orr_db *db;
    EXPECT_OK(orr_open(test_path("world"), &options, &db));
    EXPECT_OK(
        orr_register(db, &ORR_INIT(orr_schema_desc, .components = &record, .component_count = 1)));
    return db;
}

START_TEST(fences_are_even_after_a_spawn_and_after_a_reopening)
{
    orr_db *db = open_points();
    orr_txn *txn;
    aim_movers(2, speeds[0], _i);
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    for (size_t row = 0; row < MOVERS; row++) {
        const Point value = point_of(row);
        EXPECT_OK(orr_spawn(txn, 0, &entities[row]));
        EXPECT_OK(orr_add(txn, entities[row], point, &value, sizeof value));
    }
    EXPECT_OK(orr_txn_commit(txn, NULL));
    expect_even_ticks(tick_database, db);
    EXPECT_OK(orr_close(db));
    db = open_points();
    expect_even_ticks(tick_database, db);
    EXPECT_OK(orr_close(db));
}
END_TEST

/* How often the movers would leave boxes that reach one margin each way, in so many ticks. */
static uint64_t centred_escapes(size_t ticks)
{
    uint64_t escapes = 0;
    for (const mover *one = movers; one < movers + MOVERS; one++) {
        const double longest =
            fmax(fmax(fabs(one->step[0]), fabs(one->step[1])), fabs(one->step[2]));
        escapes += ticks / ((size_t)(1 / longest) + 1);
    }
    return escapes;
}

START_TEST(a_steady_mover_escapes_far_less_often_than_from_a_centred_box)
{
    static const struct {
        double speed;
        double least_gain;
    } cases[] = {{0.1, 1.5}, {0.4, 5}, {1.5, 5}};
    shape_table *table = table_of_movers(types[_i % 3], cases[_i / 3].speed, false);
    uint64_t escapes = 0;
    for (size_t tick = 0; tick < TICKS; tick++) {
        escapes += tick_table(table);
    }
    const uint64_t centred = centred_escapes(TICKS);
    EXPECT_MSG(escapes >= MOVERS && (double)escapes * cases[_i / 3].least_gain <= (double)centred,
               "%d escapes, and %d from centred boxes", (int)escapes, (int)centred);
    EXPECT_EQ(shape_table_expect_all(table), MOVERS);
    shape_table_destroy(table);
}
END_TEST

/* Gives every row a new place. Of each 100, one is not valid, and `round` says which. */
static void teleport(shape_table *table, size_t round)
{
    test_rng rng = test_rng_start(round);
    for (size_t row = 0; row < table->capacity; row++) {
        double at[3] = {0, 0, 0};
        scatter(&rng, at, table->config.format.dimensions);
        at[0] = row % 100 == round ? NAN : at[0];
        if (row < table->count) {
            table->current[row] = row_at(table, at);
        } else {
            shape_table_append(table, row_at(table, at));
        }
    }
}

static void expect_right_answers(const shape_table *table)
{
    test_rng rng = test_rng_start(100);
    const uint32_t dimensions = table->config.format.dimensions;
    double at[3];
    orr_probe probe;
    EXPECT_EQ(shape_table_expect_all(table), table->count - table->count / 100);
    scatter(&rng, at, dimensions);
    EXPECT_OK(orr_probe_radius(&probe, dimensions, at, 0.2 * WORLD));
    EXPECT(shape_table_expect_scan(table, &probe) > 0);
    EXPECT_OK(orr_probe_nearest(&probe, dimensions, at, 10, 0.5 * WORLD));
    EXPECT_EQ(shape_table_expect_scan(table, &probe), 10);
}

/* Moving entries one by one leaves another number of nodes than packing does, and owes repacking.
 */
static bool is_freshly_packed(const shape_table *table, uint32_t packed_nodes)
{
    const orr_rtree *tree = table->tree;
    return tree->node_count == packed_nodes && tree->repack_budget == 0 && tree->repacked == 0;
}

/* The last is large enough for the workers to share both the pass and the packing. */
START_TEST(a_pass_in_which_all_teleport_packs_the_tree_afresh)
{
    orr_heap heap = {0};
    orr_pool *pool = NULL;
    if (_i == 3) {
        EXPECT_OK(orr_pool_make(&heap, 3, &pool));
    }
    shape_table *table = empty_table(types[_i % 3], _i == 3 ? 270000 : 10000, pool);
    teleport(table, 0);
    EXPECT_OK(shape_table_insert(table, 0));
    const uint32_t packed_nodes = table->tree->node_count;
    for (size_t round = 1; round <= 2; round++) {
        orr_rtree_report report;
        teleport(table, round);
        EXPECT_OK(shape_table_maintain(table, &report));
        EXPECT(report.escaped > table->count * 98 / 100);
        EXPECT_EQ(report.newly_invalid, table->count / 100);
        EXPECT(is_freshly_packed(table, packed_nodes));
        expect_right_answers(table);
    }
    shape_table_destroy(table);
    orr_pool_free(pool);
}
END_TEST

/* Either that allocation alone fails, or all from it on. */
START_TEST(such_a_pass_survives_each_failed_allocation)
{
    size_t calls = 0;
    for (bool failed = true; failed; calls++) {
        shape_table *table = empty_table(types[_i % 3], 10000, NULL);
        orr_rtree_report report;
        teleport(table, 0);
        EXPECT_OK(shape_table_insert(table, 0));
        const uint32_t packed_nodes = table->tree->node_count;
        teleport(table, 1);
        table->allocator.fail_at = table->allocator.calls + calls + 1;
        table->allocator.keeps_failing = _i / 3;
        const orr_status status = shape_table_maintain(table, &report);
        failed = table->allocator.failures > 0;
        table->allocator.fail_at = 0;
        table->allocator.keeps_failing = false;
        if (status != ORR_OK) {
            EXPECT(failed && status == ORR_NO_MEMORY);
            EXPECT_OK(orr_rtree_validate(table->tree));
            EXPECT_OK(shape_table_maintain(table, &report));
        }
        EXPECT(failed || is_freshly_packed(table, packed_nodes));
        expect_right_answers(table);
        shape_table_destroy(table);
    }
    EXPECT(calls > 1);
}
END_TEST

void test_register(void)
{
    test_add_loop(movers_that_are_loaded_together_do_not_escape_together, 12);
    test_add_loop(fast_movers_that_escape_together_soon_part, 18);
    test_add_loop(fences_are_even_after_a_spawn_and_after_a_reopening, 2);
    test_add_loop(a_steady_mover_escapes_far_less_often_than_from_a_centred_box, 9);
    test_add_loop(a_pass_in_which_all_teleport_packs_the_tree_afresh, 4);
    test_add_loop(such_a_pass_survives_each_failed_allocation, 6);
}
