#include "base/bitset.h"
#include "base/bytes.h"
#include "base/map.h"
#include "base/pool.h"
#include "base/results.h"
#include "base/sized.h"
#include "base/sort.h"
#include "tests/support/allocator.h"
#include "tests/support/test.h"

#include <stdlib.h>

START_TEST(map_matches_an_array)
{
    enum { KEYS = 3000 };
    static uint64_t model[KEYS];
    orr_heap heap = {0};
    orr_map map = {0};
    test_rng rng = test_rng_start(0);
    for (size_t step = 0; step < test_scale(200000); step++) {
        const uint32_t key = 1 + test_below(&rng, KEYS - 1);
        const uint64_t *found = orr_map_find(&map, (uint64_t)key << 20);
        EXPECT_EQ(found != NULL ? *found : 0, model[key]);
        model[key] = test_below(&rng, 2) ? step + 1 : 0;
        if (model[key] != 0) {
            EXPECT_OK(orr_map_set(&heap, &map, (uint64_t)key << 20, model[key]));
        } else {
            orr_map_remove(&map, (uint64_t)key << 20);
        }
        if (test_below(&rng, 20000) == 0) {
            orr_map_clear(&map);
            memset(model, 0, sizeof model);
        }
    }
    orr_map_free(&map);
    EXPECT_EQ(heap.bytes, 0);
}
END_TEST

START_TEST(vector_keeps_its_items_as_it_grows_into_mapped_memory)
{
    orr_heap heap = {0};
    orr_vec64 numbers = {0};
    for (uint64_t number = 0; number < 2000000; number++) {
        EXPECT_OK(ORR_VEC_APPEND(&heap, &numbers, number * 3));
    }
    EXPECT_OK(ORR_VEC_EXTEND(&heap, &numbers, 3000000));
    EXPECT_EQ((uintptr_t)numbers.items % 64, 0);
    for (uint64_t number = 0; number < numbers.count; number++) {
        EXPECT_EQ(numbers.items[number], number < 2000000 ? number * 3 : 0);
    }
    EXPECT_REFUSED(ORR_VEC_RESERVE(&heap, &numbers, SIZE_MAX - 1), ORR_NO_MEMORY, "memory");
    ORR_VEC_FREE(&numbers);
    EXPECT_EQ(heap.bytes, 0);
}
END_TEST

static int compare_numbers(const void *a, const void *b)
{
    const uint64_t left = *(const uint64_t *)a;
    const uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

START_TEST(sort_matches_qsort)
{
    enum { MOST = 5000 };
    static uint64_t ours[MOST];
    static uint64_t theirs[MOST];
    test_rng rng = test_rng_start(0);
    for (int round = 0; round < 400; round++) {
        const size_t count = test_below(&rng, round % 2 ? MOST : 40);
        for (size_t at = 0; at < count; at++) {
            const uint64_t patterns[] = {test_random(&rng), test_below(&rng, 3), at, count - at,
                                         ORR_MIN(at, count - at)};
            ours[at] = theirs[at] = patterns[round % 5];
        }
        orr_sort_u64(ours, count);
        qsort(theirs, count, sizeof *theirs, compare_numbers);
        EXPECT(memcmp(ours, theirs, count * sizeof *ours) == 0);
    }
}
END_TEST

START_TEST(bitset_lists_its_members_in_order)
{
    const uint32_t members[] = {0, 63, 64, 700, 1023};
    orr_bitset set = {0};
    for (size_t at = 0; at < ORR_COUNT_OF(members); at++) {
        orr_bitset_add(&set, members[at]);
    }
    size_t seen = 0;
    ORR_BITSET_EACH (member, &set) {
        EXPECT(seen < ORR_COUNT_OF(members) && member == members[seen++]);
    }
    EXPECT_EQ(seen, ORR_COUNT_OF(members));
}
END_TEST

START_TEST(values_of_every_small_size_are_copied_whole)
{
    uint8_t from[80];
    for (size_t at = 0; at < sizeof from; at++) {
        from[at] = (uint8_t)(at + 1);
    }
    for (size_t size = 0; size < sizeof from; size++) {
        uint8_t to[sizeof from] = {0};
        orr_copy_value(to, from, size);
        EXPECT(memcmp(to, from, size) == 0 && to[size] == 0);
    }
}
END_TEST

START_TEST(decoder_stops_at_the_end)
{
    const uint8_t bytes[] = {1, 0, 0, 0, 2, 0};
    orr_byte_reader in = {.at = bytes, .left = sizeof bytes};
    EXPECT_EQ(orr_take_u32(&in), 1);
    EXPECT(!in.overrun);
    EXPECT_EQ(orr_take_u32(&in), 0);
    EXPECT(in.overrun && orr_take(&in, 1) == NULL);
}
END_TEST

START_TEST(structs_of_other_releases_are_read_by_their_size)
{
    struct {
        orr_txn_options known;
        uint64_t later;
    } newer = {{.struct_size = sizeof newer, .flags = 1, .max_attempts = 7}, 0};
    orr_txn_options ours;
    EXPECT_OK(ORR_SIZED_READ(orr_txn_options, &ours, &newer));
    EXPECT_EQ(ours.max_attempts, 7);
    newer.later = 1;
    EXPECT_STATUS(ORR_SIZED_READ(orr_txn_options, &ours, &newer), ORR_UNSUPPORTED);
    newer.known.struct_size = 8;
    EXPECT_OK(ORR_SIZED_READ(orr_txn_options, &ours, &newer));
    EXPECT(ours.flags == 1 && ours.max_attempts == 0);
    EXPECT_OK(ORR_SIZED_WRITE(orr_txn_options, &newer, &ORR_INIT(orr_txn_options, .flags = 2)));
    EXPECT(newer.known.struct_size == 8 && newer.known.flags == 2 && newer.known.max_attempts == 7);
    newer.known.struct_size = 0;
    EXPECT_REFUSED(ORR_SIZED_READ(orr_txn_options, &ours, &newer), ORR_INVALID, "ORR_INIT");
}
END_TEST

START_TEST(results_grow_unless_the_arrays_are_the_callers)
{
    test_allocator allocator = {0};
    orr_heap heap = TEST_HEAP(&allocator);
    orr_entity room[10];
    orr_results grown = ORR_INIT(orr_results);
    orr_results fixed = ORR_INIT(orr_results, .entities = room, .capacity = 10);
    EXPECT_OK(orr_results_begin(&grown, &heap, 0));
    EXPECT_OK(orr_results_begin(&fixed, &heap, 0));
    for (orr_entity entity = 1; entity <= 1000; entity++) {
        EXPECT_OK(orr_results_add(&grown, &heap, entity));
        EXPECT_OK(orr_results_add(&fixed, &heap, entity));
    }
    EXPECT_OK(orr_results_end(&grown));
    EXPECT(grown.count == 1000 && grown.entities[0] == 1 && grown.entities[999] == 1000);
    EXPECT_REFUSED(orr_results_end(&fixed), ORR_OVERFLOW, "1000");
    EXPECT(fixed.count == 10 && fixed.total == 1000);
    EXPECT_STATUS(orr_results_begin(&fixed, &heap, ORR_WITH_DISTANCES), ORR_INVALID);
    orr_results_free(&grown);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

static void count_task(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    ((int *)context)[task]++;
}

START_TEST(pool_runs_each_task_once)
{
    enum { TASKS = 100, LOOPS = 2000 };
    int runs[TASKS] = {0};
    orr_heap heap = {0};
    orr_pool *pool;
    EXPECT_OK(orr_pool_make(&heap, 1u << _i, &pool));
    for (int loop = 0; loop < LOOPS; loop++) {
        orr_pool_run(pool, TASKS, count_task, runs);
    }
    for (int task = 0; task < TASKS; task++) {
        EXPECT_EQ(runs[task], LOOPS);
    }
    orr_pool_free(pool);
}
END_TEST

START_TEST(a_change_to_any_byte_marks_its_row_and_no_other)
{
    enum { LARGEST = 40 };
    static const size_t counts[] = {1, 63, 64};
    static uint8_t first[64 * LARGEST], second[64 * LARGEST];
    size_t wrong = 0;
    for (size_t size = 1; size <= LARGEST; size++) {
        for (size_t at = 0; at < ORR_COUNT_OF(counts); at++) {
            for (size_t byte = 0; byte < 64 * size; byte++) {
                second[byte] = (uint8_t)(1 << byte % 8);
                wrong += orr_differing_rows(first, second, size, counts[at]) !=
                         (uint64_t)(byte / size < counts[at]) << byte / size;
                second[byte] = 0;
            }
        }
    }
    EXPECT_EQ(wrong, 0);
}
END_TEST

void test_register(void)
{
    test_add(a_change_to_any_byte_marks_its_row_and_no_other);
    test_add(map_matches_an_array);
    test_add(vector_keeps_its_items_as_it_grows_into_mapped_memory);
    test_add(sort_matches_qsort);
    test_add(bitset_lists_its_members_in_order);
    test_add(values_of_every_small_size_are_copied_whole);
    test_add(decoder_stops_at_the_end);
    test_add(structs_of_other_releases_are_read_by_their_size);
    test_add(results_grow_unless_the_arrays_are_the_callers);
    test_add_loop(pool_runs_each_task_once, 4);
}
