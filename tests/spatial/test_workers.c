/* Loading and maintenance on several workers. */
#include "tests/support/shape_table.h"

enum { ROWS = 270000 /* Enough to be shared out. */, WORLD_SIDE = 3800 };

static shape_row box_anywhere(const shape_table *table, test_rng *rng)
{
    const double x = test_between(rng, 0, WORLD_SIDE), y = test_between(rng, 0, WORLD_SIDE);
    return shape_row_of(table->config.format, (orr_solid){{x, y}, {x + 1, y + 1}, 0}, 1);
}

START_TEST(the_tree_has_the_same_shape_on_any_number_of_workers)
{
    orr_rtree_config config = {
        .format = orr_shape_format_of(ORR_AABB2F), .is_dynamic = true, .margin = 1};
    orr_heap heap = {0};
    orr_tree_stats stats[2];
    for (uint32_t run = 0; run < 2; run++) {
        EXPECT_OK(orr_pool_make(&heap, run == 0 ? 1 : 4, &config.pool));
        test_rng rng = test_rng_start(0);
        shape_table *table = shape_table_create(config, ROWS);
        while (table->count < ROWS) {
            shape_table_append(table, box_anywhere(table, &rng));
        }
        EXPECT_OK(shape_table_insert(table, 0));
        for (size_t step = 0; step < 2; step++) {
            for (size_t location = step; location < table->count; location += 19) {
                table->current[location] = box_anywhere(table, &rng);
            }
            orr_rtree_report report;
            EXPECT_OK(shape_table_maintain(table, &report));
            EXPECT_EQ(report.checked, table->count);
        }
        EXPECT_OK(orr_rtree_validate(table->tree));
        for (uint32_t location = 0; location < table->count; location++) {
            EXPECT_EQ(orr_rtree_row_state(table->tree, location), ORR_ROW_CURRENT);
        }
        orr_rtree_stats(table->tree, &stats[run]);
        shape_table_destroy(table);
        orr_pool_free(config.pool);
    }
    EXPECT(stats[0].escaped > 20000 && stats[0].escaped == stats[1].escaped);
    EXPECT(stats[0].nodes == stats[1].nodes && stats[0].overlap == stats[1].overlap);
}
END_TEST

/* Two batches, the second packed together with the first, among which some rows are not valid. */
static shape_table *load_twice(orr_rtree_config config, size_t valid)
{
    test_rng rng = test_rng_start(0);
    shape_table *table = shape_table_create(config, 2 * valid);
    for (size_t batch = 1, added = 0; batch <= 2; batch++) {
        const size_t first = table->count;
        for (; added < valid * batch / 2; added++) {
            shape_table_append(table, box_anywhere(table, &rng));
            if (test_between(&rng, 0, 1000) < 1) {
                shape_table_append(table,
                                   shape_row_of(config.format, (orr_solid){.min = {NAN}}, 1));
            }
        }
        EXPECT_OK(shape_table_insert(table, first));
    }
    EXPECT_EQ(shape_table_expect_all(table), valid);
    return table;
}

static uint32_t place_of(const shape_table *table, uint32_t location)
{
    return *(const uint32_t *)orr_pages_at(&table->columns[1], location, sizeof(uint32_t));
}

START_TEST(a_load_puts_each_row_in_the_same_slot_on_any_number_of_workers)
{
    /* The least that is shared, and on each side of a full root, static and dynamic. */
    static const size_t sizes[] = {16384, 43904, 43905, 54000, 54001};
    orr_heap heap = {0};
    orr_pool *pool;
    EXPECT_OK(orr_pool_make(&heap, 4, &pool));
    for (size_t at = 0; at < ORR_COUNT_OF(sizes); at++) {
        orr_rtree_config config = {.format = orr_shape_format_of(ORR_AABB2F),
                                   .is_dynamic = at == 1 || at == 2};
        shape_table *alone = load_twice(config, sizes[at]);
        config.pool = pool;
        shape_table *shared = load_twice(config, sizes[at]);
        EXPECT(shared->count > sizes[at]);
        for (uint32_t location = 0; location < shared->count; location++) {
            EXPECT_EQ(place_of(shared, location), place_of(alone, location));
        }
        shape_table_destroy(alone);
        shape_table_destroy(shared);
    }
    orr_pool_free(pool);
}
END_TEST

void test_register(void)
{
    test_add(a_load_puts_each_row_in_the_same_slot_on_any_number_of_workers);
    test_add(the_tree_has_the_same_shape_on_any_number_of_workers);
}
