/* Tiling on the worst distributions, and the pass that gives up moving entries and packs them. */
#include "spatial/tree/pack.h"
#include "tests/support/shape_table.h"

#include <stdlib.h>

typedef enum layout {
    IDENTICAL,
    TWO_SPOTS,
    EVERY_MAGNITUDE,
    DENORMAL,
    ONE_OUTLIER,
    NOT_FINITE,
    LAYOUTS
} layout;

/* Where the entry lies along x. */
static orr_node_entry entry_in(layout kind, test_rng *rng, uint32_t number)
{
    static const float ends[] = {-INFINITY, -FLT_MAX, -1, 0, 1, FLT_MAX, INFINITY};
    const float sign = test_below(rng, 2) ? 1 : -1;
    const float spots[LAYOUTS] = {
        [IDENTICAL] = 7,
        [TWO_SPOTS] = sign,
        [EVERY_MAGNITUDE] = sign * (float)exp2(test_between(rng, -149, 126)),
        [DENORMAL] = FLT_TRUE_MIN * (float)test_below(rng, 1000),
        [ONE_OUTLIER] = number == 0 ? 1e38F : (float)test_between(rng, 0, 1)};
    orr_node_entry entry = {.min = {spots[kind]}, .max = {spots[kind]}, .child = number};
    if (kind == NOT_FINITE) {
        const uint32_t low = test_below(rng, 7);
        entry.min[0] = ends[low];
        entry.max[0] = ends[low + test_below(rng, 7 - low)];
    }
    return entry;
}

static void expect_tiled(layout kind, test_rng *rng, size_t total, size_t count)
{
    const orr_run run = {calloc(total, sizeof *run.entries), calloc(total, sizeof *run.spare),
                         total};
    bool *is_seen = calloc(total, sizeof *is_seen);
    orr_run tiles[ORR_NODE_LANES];
    for (uint32_t at = 0; at < total; at++) {
        run.entries[at] = entry_in(kind, rng, at);
    }
    orr_tile(run, count, tiles);
    float passed = -INFINITY;
    for (size_t tile = 0; tile < count; tile++) {
        const float before = passed;
        EXPECT_EQ(tiles[tile].count,
                  orr_tile_start(total, count, tile + 1) - orr_tile_start(total, count, tile));
        for (size_t at = 0; at < tiles[tile].count; at++) {
            const orr_node_entry *entry = &tiles[tile].entries[at];
            const float position = entry->min[0] + entry->max[0];
            EXPECT(!is_seen[entry->child]);
            is_seen[entry->child] = true;
            /* Floats cannot tell the buckets of the others apart. */
            EXPECT(kind == NOT_FINITE || position >= before || fabsf(position) < FLT_MIN);
            passed = fmaxf(passed, position);
        }
    }
    free(is_seen);
    free(run.spare);
    free(run.entries);
}

START_TEST(tiles_of_a_line_are_in_order_and_hold_each_entry_once)
{
    static const size_t totals[] = {16, 17, 31, 32, 33, 255, 257, 4095, 4096, 4097, 4353, 30001};
    test_rng rng = test_rng_start((uint64_t)_i);
    for (size_t at = 0; at < ORR_COUNT_OF(totals); at++) {
        expect_tiled((layout)_i, &rng, totals[at], ORR_NODE_LANES);
        expect_tiled((layout)_i, &rng, totals[at], 2 + test_below(&rng, ORR_NODE_LANES - 2));
    }
}
END_TEST

/* One in 20 is not valid. */
static shape_row anywhere(const shape_table *table, test_rng *rng, double side)
{
    orr_solid solid = {.radius = 1};
    for (size_t axis = 0; axis < 3; axis++) {
        solid.min[axis] = solid.max[axis] = test_between(rng, -side, side);
    }
    solid.min[0] = test_below(rng, 20) == 0 ? NAN : solid.min[0];
    return shape_row_of(table->config.format, solid, 1);
}

START_TEST(a_pass_in_which_all_rows_jump_survives_each_failed_allocation)
{
    enum { ROWS = 6000 };
    static const double margins[] = {0, 1e-44, 1, 1e30};
    test_rng rng = test_rng_start(100 + (uint64_t)_i);
    const orr_rtree_config config = {.format = orr_shape_format_of(ORR_VEC2F + (uint32_t)_i),
                                     .is_dynamic = true,
                                     .margin =
                                         margins[(size_t)(_i + _i / 4) % ORR_COUNT_OF(margins)]};
    const double side = config.margin > 1 ? 3e38 : 1000;
    for (size_t nth = 1, failures = 1; failures > 0; nth++) {
        shape_table *table = shape_table_create(config, ROWS);
        orr_rtree_report report;
        for (size_t row = 0; row < ROWS; row++) {
            shape_table_append(table, anywhere(table, &rng, side));
        }
        EXPECT_OK(shape_table_rebuild(table));
        for (size_t row = 0; row < ROWS; row++) {
            table->current[row] = anywhere(table, &rng, side);
        }
        table->allocator.fail_at = table->allocator.calls + nth;
        table->allocator.keeps_failing = _i % 2;
        const orr_status status = shape_table_maintain(table, &report);
        failures = table->allocator.failures;
        table->allocator.fail_at = 0;
        table->allocator.keeps_failing = false;
        if (status != ORR_OK) {
            EXPECT_EQ(status, ORR_NO_MEMORY);
            EXPECT_OK(shape_table_maintain(table, &report));
        }
        shape_table_expect_all(table);
        shape_table_destroy(table);
    }
}
END_TEST

/* Moves the first `count` rows anywhere. Gives how many of the others the pass leaves in their
 * lanes, which packing the whole tree does for few. */
static size_t jump_first_rows(shape_table *table, test_rng *rng, size_t count)
{
    uint32_t *lane_ids = calloc(table->count, sizeof *lane_ids);
    orr_rtree_report report;
    size_t kept = 0;
    for (uint32_t row = 0; row < table->count; row++) {
        lane_ids[row] = *orr_row_lane_id(table->tree, row);
        if (row < count) {
            table->current[row] = anywhere(table, rng, 1000);
        }
    }
    EXPECT_OK(shape_table_maintain(table, &report));
    for (uint32_t row = (uint32_t)count; row < table->count; row++) {
        kept += lane_ids[row] == *orr_row_lane_id(table->tree, row);
    }
    free(lane_ids);
    return kept;
}

START_TEST(a_few_rows_that_jump_at_the_start_of_each_pass_do_not_get_the_tree_packed)
{
    enum { ROWS = 100000 };
    test_rng rng = test_rng_start(200);
    shape_table *table = shape_table_create(
        (orr_rtree_config){
            .format = orr_shape_format_of(ORR_VEC2F), .is_dynamic = true, .margin = 1},
        ROWS);
    for (size_t row = 0; row < ROWS; row++) {
        shape_table_append(table, anywhere(table, &rng, 1000));
    }
    EXPECT_OK(shape_table_rebuild(table));
    jump_first_rows(table, &rng, 0);
    for (int pass = 0; pass < 3; pass++) {
        EXPECT(jump_first_rows(table, &rng, 2048) > ROWS / 2);
    }
    EXPECT(jump_first_rows(table, &rng, ROWS / 5) < ROWS / 10);
    EXPECT_EQ(table->tree->repack_budget, 0);
    shape_table_expect_all(table);
    shape_table_destroy(table);
}
END_TEST

void test_register(void)
{
    test_add_loop(tiles_of_a_line_are_in_order_and_hold_each_entry_once, LAYOUTS);
    test_add_loop(a_pass_in_which_all_rows_jump_survives_each_failed_allocation, SHAPE_TYPES);
    test_add(a_few_rows_that_jump_at_the_start_of_each_pass_do_not_get_the_tree_packed);
}
