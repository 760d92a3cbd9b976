#include "storage/rows/btree.h"
#include "tests/support/allocator.h"
#include "tests/support/test.h"

enum { RANGE = 12000 };

static const uint32_t widths[] = {2, 9, 16, 40, ORR_BTREE_MAX_WIDTH};
static test_allocator allocator;
static orr_heap heap = TEST_HEAP(&allocator);

/* Keys are in the order of their numbers, and differ at both of their ends. */
static const uint8_t *key_of(const orr_btree *tree, int number)
{
    static uint8_t key[ORR_BTREE_MAX_WIDTH];
    memset(key, 0x80, tree->width);
    key[0] = (uint8_t)(number >> 8);
    key[tree->width - 1] = (uint8_t)number;
    return key;
}

static void expect_walk(const orr_btree *tree, const bool *model, int start, int step, int most)
{
    const uint8_t *from = most == RANGE ? NULL : key_of(tree, start);
    orr_btree_cursor cursor =
        step > 0 ? orr_btree_seek(tree, from) : orr_btree_seek_back(tree, from);
    for (int number = start; number >= 0 && number < RANGE; number += step) {
        if (!model[number]) {
            continue;
        }
        EXPECT(cursor.key != NULL && memcmp(cursor.key, key_of(tree, number), tree->width) == 0);
        if (--most == 0) {
            return;
        }
        (step > 0 ? orr_btree_next : orr_btree_previous)(&cursor);
    }
    EXPECT(cursor.key == NULL);
}

START_TEST(the_tree_matches_a_model_within_its_reservations)
{
    static bool model[RANGE];
    test_rng rng = test_rng_start((uint64_t)_i);
    orr_btree tree;
    orr_btree_init(&tree, &heap, widths[_i]);
    for (size_t round = 0; round < test_scale(160); round++) {
        const uint32_t insert_share = round / 20 % 2 == 0 ? 90 : 5;
        const bool in_order = test_below(&rng, 2);
        size_t room = 1 + test_below(&rng, round % 3 == 0 ? 3 : 1500);
        orr_btree_trim(&tree);
        EXPECT_OK(orr_btree_reserve(&tree, room));
        const size_t calls = allocator.calls;
        for (int number = (int)test_below(&rng, RANGE); room > 0;) {
            number = in_order ? (number + 1) % RANGE : (int)test_below(&rng, RANGE);
            const bool inserts = test_below(&rng, 100) < insert_share;
            EXPECT_EQ((inserts ? orr_btree_insert : orr_btree_remove)(&tree, key_of(&tree, number)),
                      model[number] != inserts);
            model[number] = inserts;
            room -= inserts || round % 2;
        }
        EXPECT_EQ(allocator.calls, calls);
        EXPECT_OK(orr_btree_validate(&tree));
        expect_walk(&tree, model, 0, 1, RANGE);
        expect_walk(&tree, model, RANGE - 1, -1, RANGE);
        for (int probe = 0; probe < 40; probe++) {
            const int number = (int)test_below(&rng, RANGE);
            EXPECT_EQ(orr_btree_contains(&tree, key_of(&tree, number)), model[number]);
            expect_walk(&tree, model, number, probe % 2 ? 1 : -1, 3);
        }
    }
    orr_btree_clear(&tree);
    EXPECT_OK(orr_btree_validate(&tree));
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

/* Keys in order leave every node half full, which takes the most nodes. */
START_TEST(a_reservation_is_enough_and_not_much_more)
{
    for (int count = 1; count <= RANGE; count += 1 + count / 3) {
        orr_btree tree;
        orr_btree_init(&tree, &heap, widths[_i]);
        EXPECT_OK(orr_btree_reserve(&tree, (size_t)count));
        for (int number = 0; number < count; number++) {
            EXPECT(orr_btree_insert(&tree, key_of(&tree, number)));
        }
        EXPECT(tree.spare_count <= 2 * (size_t)tree.height + tree.nodes[0] / 8);
        const size_t calls = allocator.calls;
        EXPECT_OK(orr_btree_reserve(&tree, 1));
        EXPECT(allocator.calls - calls <= tree.height + 1);
        orr_btree_clear(&tree);
    }
}
END_TEST

START_TEST(memory_levels_off_under_churn_and_is_given_back)
{
    enum { LIVE = 2000, LAST = 65535 };
    orr_btree tree;
    orr_btree_init(&tree, &heap, 16);
    size_t settled = 0;
    for (int number = 0; number <= LAST; number++) {
        EXPECT_OK(orr_btree_reserve(&tree, 1));
        orr_btree_insert(&tree, key_of(&tree, number));
        EXPECT(number < LIVE || orr_btree_remove(&tree, key_of(&tree, number - LIVE)));
        settled = number <= 2 * LIVE ? allocator.live_bytes : settled;
    }
    EXPECT(allocator.live_bytes <= settled + settled / 8);
    for (int number = LAST; tree.count > 0; number--) {
        EXPECT(orr_btree_remove(&tree, key_of(&tree, number)));
    }
    orr_btree_trim(&tree);
    EXPECT(allocator.live_bytes < settled / 2 && orr_btree_seek(&tree, NULL).key == NULL);
    orr_btree_clear(&tree);
}
END_TEST

START_TEST(a_failed_reservation_keeps_nothing)
{
    orr_btree tree;
    orr_btree_init(&tree, &heap, 16);
    allocator.fail_at = 10;
    EXPECT_STATUS(orr_btree_reserve(&tree, 5000), ORR_NO_MEMORY);
    EXPECT_STATUS(orr_btree_reserve(&tree, SIZE_MAX), ORR_NO_MEMORY);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

START_TEST(the_validator_notices_damage)
{
    orr_btree tree;
    orr_btree_init(&tree, &heap, 16);
    EXPECT_OK(orr_btree_reserve(&tree, 500));
    for (int number = 0; number < 500; number++) {
        orr_btree_insert(&tree, key_of(&tree, number));
    }
    tree.count++;
    EXPECT_REFUSED(orr_btree_validate(&tree), ORR_CORRUPT, "counts");
    tree.count--;
    *(uint8_t *)orr_btree_seek(&tree, key_of(&tree, 3)).key = 0xff;
    EXPECT_REFUSED(orr_btree_validate(&tree), ORR_CORRUPT, "out of order");
    orr_btree_clear(&tree);
}
END_TEST

void test_register(void)
{
    test_add_loop(the_tree_matches_a_model_within_its_reservations, ORR_COUNT_OF(widths));
    test_add_loop(a_reservation_is_enough_and_not_much_more, ORR_COUNT_OF(widths));
    test_add(memory_levels_off_under_churn_and_is_given_back);
    test_add(a_failed_reservation_keeps_nothing);
    test_add(the_validator_notices_damage);
}
