/* What a tree does when its allocator refuses, and when it must not call it at all. */
#include "spatial/tree/shape_set.h"
#include "tests/support/shape_table.h"

static shape_table *table_of(bool is_dynamic, size_t capacity)
{
    const orr_rtree_config config = {
        .format = orr_shape_format_of(ORR_AABB2F), .is_dynamic = is_dynamic, .margin = 1};
    return shape_table_create(config, capacity);
}

static shape_row box_within(const shape_table *table, test_rng *rng, double side)
{
    const double x = test_between(rng, 0, side);
    const double y = test_between(rng, 0, side);
    return shape_row_of(table->config.format, (orr_solid){{x, y}, {x + 1, y + 1}, 0}, 1);
}

static void append_boxes(shape_table *table, test_rng *rng, size_t count)
{
    while (count-- > 0) {
        shape_table_append(table, box_within(table, rng, 1000));
    }
}

static void fail_after(test_allocator *allocator, size_t calls)
{
    allocator->fail_at = allocator->calls + calls + 1;
    allocator->keeps_failing = true;
}

START_TEST(a_large_batch_goes_in_whole_or_not_at_all)
{
    test_rng rng = test_rng_start(0);
    shape_table *table = table_of(_i, 100100);
    append_boxes(table, &rng, 100);
    EXPECT_OK(shape_table_insert(table, 0));
    append_boxes(table, &rng, 100000);
    for (size_t calls = 0;; calls++) {
        fail_after(&table->allocator, calls);
        const orr_status status = shape_table_insert(table, 100);
        if (status == ORR_OK) {
            EXPECT(calls > 0);
            break;
        }
        EXPECT_REFUSED(status, ORR_NO_MEMORY, "out of memory");
        table->count = 100;
        EXPECT_EQ(shape_table_expect_all(table), 100);
        table->count = 100100;
    }
    EXPECT_EQ(shape_table_expect_all(table), 100100);
    shape_table_destroy(table);
}
END_TEST

START_TEST(a_failed_rebuild_changes_nothing)
{
    test_rng rng = test_rng_start(0);
    shape_table *table = table_of(_i, 5000);
    append_boxes(table, &rng, 100);
    EXPECT_OK(shape_table_insert(table, 0));
    append_boxes(table, &rng, 4900);
    table->current[0] = box_within(table, &rng, 1000);
    size_t calls = 0;
    for (; fail_after(&table->allocator, calls), shape_table_rebuild(table) != ORR_OK; calls++) {
        table->count = 100;
        EXPECT_EQ(shape_table_expect_all(table), 100);
        table->count = 5000;
    }
    EXPECT(calls > 0);
    EXPECT_EQ(shape_table_expect_all(table), 5000);
    shape_table_destroy(table);
}
END_TEST

/* Half of the rows start out of the tree, so that some have no slot to fall back on. */
START_TEST(a_failed_maintenance_can_be_repeated)
{
    size_t failures = 0;
    for (size_t calls = 0; failures == calls; calls++) {
        test_rng rng = test_rng_start(0);
        shape_table *table = table_of(true, _i == 0 ? 1000 : 10000);
        append_boxes(table, &rng, table->capacity);
        for (size_t location = 0; location < table->count; location += 2) {
            memset(table->current[location].shape, 0xff, sizeof(float));
        }
        EXPECT_OK(shape_table_insert(table, 0));
        for (size_t location = 0; location < table->count; location++) {
            table->current[location] = box_within(table, &rng, 100);
        }
        orr_rtree_report report;
        fail_after(&table->allocator, calls);
        if (shape_table_maintain(table, &report) != ORR_OK) {
            failures++;
            EXPECT_OK(orr_rtree_validate(table->tree));
            table->allocator.fail_at = 0;
            table->allocator.keeps_failing = false;
            EXPECT_OK(shape_table_maintain(table, &report));
        }
        EXPECT_EQ(shape_table_expect_all(table), table->capacity);
        shape_table_destroy(table);
    }
    EXPECT(failures >= 2);
}
END_TEST

/* Inserts in several calls, and piles updates into one spot among them, to split all that can be.
 */
START_TEST(nothing_allocates_after_a_reservation)
{
    test_rng rng = test_rng_start((uint64_t)_i);
    const size_t sizes[] = {0, 1, 16, 300, 5000};
    const size_t before = sizes[_i % 5];
    const size_t inserts = sizes[_i / 5];
    shape_table *table = table_of(true, before + inserts);
    append_boxes(table, &rng, before);
    EXPECT_OK(shape_table_insert(table, 0));
    EXPECT_OK(orr_rtree_reserve(table->tree, inserts, before));
    const size_t calls = table->allocator.calls;
    for (size_t updated = 0; updated < before || table->count < table->capacity;) {
        const size_t first = table->count;
        const size_t wanted = 1 + test_below(&rng, 200);
        const size_t count = ORR_MIN(table->capacity - first, wanted);
        const size_t in_page = ORR_MIN(count, ORR_PAGE_ROWS - first % ORR_PAGE_ROWS);
        append_boxes(table, &rng, in_page);
        orr_rtree_insert(table->tree, &(orr_row_range){(uint32_t)first, (uint32_t)in_page}, 1);
        for (size_t done = 0; done < 100 && updated < before; done++, updated++) {
            table->current[updated] = box_within(table, &rng, 3);
            orr_rtree_update(table->tree, (uint32_t)updated);
        }
    }
    EXPECT_EQ(table->allocator.calls, calls);
    memcpy(table->recorded, table->current, table->count * sizeof(shape_row));
    EXPECT_EQ(shape_table_expect_all(table), before + inserts);
    shape_table_destroy(table);
}
END_TEST

START_TEST(a_search_allocates_only_to_grow_its_results)
{
    test_rng rng = test_rng_start(0);
    shape_table *table = table_of(true, 2000);
    append_boxes(table, &rng, 2000);
    EXPECT_OK(shape_table_insert(table, 0));
    orr_probe probe;
    const double centre[2] = {500, 500};
    EXPECT_OK(_i == 0 ? orr_probe_radius(&probe, 2, centre, 1000)
                      : orr_probe_nearest(&probe, 2, centre, SIZE_MAX, INFINITY));
    orr_results results = ORR_INIT(orr_results);
    size_t failures = 0;
    for (size_t round = 0; round < 20; round++) {
        fail_after(&table->allocator, round < 19 ? round % 2 : 0);
        orr_search search;
        orr_status status = orr_search_begin(&search, &table->heap, &probe, NULL, &results);
        if (status == ORR_OK) {
            orr_search_tree(&search, table->tree, NULL, NULL);
            status = orr_search_end(&search);
        }
        EXPECT(status == ORR_OK ? results.count == 2000
                                : status == ORR_NO_MEMORY && results.count == 0);
        failures += status != ORR_OK;
    }
    EXPECT(failures > 2 && results.count == 2000);
    orr_results_free(&results);
    shape_table_destroy(table);
}
END_TEST

static size_t count_in_set(const orr_shape_set *set)
{
    orr_probe probe;
    orr_search search;
    orr_results results = ORR_INIT(orr_results);
    const orr_filter counting = ORR_INIT(orr_filter, .flags = ORR_COUNT_ONLY);
    EXPECT_OK(orr_probe_radius(&probe, 2, (double[2]){0}, 2000));
    EXPECT_OK(orr_search_begin(&search, NULL, &probe, &counting, &results));
    orr_search_set(&search, set, NULL, NULL);
    EXPECT_OK(orr_search_end(&search));
    return results.total;
}

START_TEST(a_shape_set_survives_each_failed_allocation)
{
    const orr_rtree_config config = {.format = orr_shape_format_of(ORR_VEC2D)};
    bool failed = true;
    for (size_t calls = 0; failed; calls++) {
        test_allocator allocator = {.fail_at = calls + 1};
        orr_heap heap = TEST_HEAP(&allocator);
        orr_shape_set *set;
        if (orr_shape_set_create(&heap, &config, &set) != ORR_OK) {
            EXPECT_OK(orr_shape_set_create(&heap, &config, &set));
        }
        for (orr_entity entity = 1; entity <= 1100; entity++) {
            const double point[2] = {(double)entity, 0};
            if (shape_set_put(set, entity, point, sizeof point, 0) != ORR_OK) {
                EXPECT_EQ(count_in_set(set), entity - 1);
                EXPECT_OK(shape_set_put(set, entity, point, sizeof point, 0));
            }
        }
        failed = allocator.failures > 0;
        allocator.fail_at = 0;
        EXPECT_EQ(count_in_set(set), 1100);
        orr_shape_set_destroy(set);
        EXPECT_EQ(allocator.live_bytes, 0);
    }
}
END_TEST

void test_register(void)
{
    test_add_loop(a_large_batch_goes_in_whole_or_not_at_all, 2);
    test_add_loop(a_failed_rebuild_changes_nothing, 2);
    test_add_loop(a_failed_maintenance_can_be_repeated, 2);
    test_add_loop(nothing_allocates_after_a_reservation, 25);
    test_add_loop(a_search_allocates_only_to_grow_its_results, 2);
    test_add(a_shape_set_survives_each_failed_allocation);
}
