/* Maintenance on several workers. */
#include "tests/support/shape_table.h"

enum { ROWS = 270000 /* Enough to be shared out. */, WORLD_SIDE = 3800 };

static shape_row box_anywhere(const shape_table *table, test_rng *rng)
{
    const double x = test_between(rng, 0, WORLD_SIDE), y = test_between(rng, 0, WORLD_SIDE);
    return shape_row_of(table->config.format, (orr_solid){{x, y}, {x + 1, y + 1}, 0}, 1);
}

START_TEST(the_tree_has_the_same_shape_on_any_number_of_workers)
{
    const orr_rtree_config config = {
        .format = orr_shape_format_of(ORR_AABB2F), .is_dynamic = true, .margin = 1};
    orr_heap heap = {0};
    orr_tree_stats stats[2];
    for (uint32_t run = 0; run < 2; run++) {
        orr_pool *pool;
        EXPECT_OK(orr_pool_create(&heap, run == 0 ? 1 : 4, &pool));
        test_rng rng = test_rng_start(0);
        shape_table *table = shape_table_create(config, ROWS);
        while (table->count < ROWS) {
            shape_table_append(table, box_anywhere(table, &rng));
        }
        EXPECT_OK(shape_table_insert(table, 0));
        for (size_t step = 0; step < 2; step++) {
            for (size_t key = step; key < table->count; key += 19) {
                table->current[key] = box_anywhere(table, &rng);
            }
            orr_rtree_report report;
            EXPECT_OK(shape_table_maintain(table, pool, &report));
            EXPECT_EQ(report.checked, table->count);
        }
        EXPECT_OK(orr_rtree_validate(table->tree));
        for (uint32_t key = 0; key < table->count; key++) {
            EXPECT_EQ(orr_rtree_row_state(table->tree, key), ORR_ROW_CURRENT);
        }
        orr_rtree_stats(table->tree, &stats[run]);
        shape_table_destroy(table);
        orr_pool_destroy(pool);
    }
    EXPECT(stats[0].escaped > 20000 && stats[0].escaped == stats[1].escaped);
    EXPECT(stats[0].nodes == stats[1].nodes && stats[0].overlap == stats[1].overlap);
}
END_TEST

void test_register(void)
{
    test_add(the_tree_has_the_same_shape_on_any_number_of_workers);
}
