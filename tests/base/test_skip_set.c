/* The skip set against an array of flags. */
#include "base/skip_set.h"
#include "tests/support/test.h"

/* Enough to fill words of the second level. */
enum { POSITIONS = 20000 };

static bool is_in[POSITIONS + 1];

START_TEST(the_next_position_matches_the_model)
{
    orr_heap heap = {0};
    orr_skip_set set = {0};
    test_rng rng = test_rng_start(0);
    for (size_t round = 0; round < test_scale(100); round++) {
        const size_t first = test_below(&rng, POSITIONS);
        const size_t end = first + test_below(&rng, POSITIONS - first + 1);
        for (size_t position = first; position < end; position++) {
            EXPECT_OK(orr_skip_set_add(&heap, &set, position));
            is_in[position] = true;
        }
        for (int removed = 0; removed < 3; removed++) {
            const size_t position = test_below(&rng, POSITIONS);
            orr_skip_set_remove(&set, position);
            is_in[position] = false;
        }
        for (size_t position = POSITIONS + 1, next = 0; position-- > 0;) {
            next = is_in[position] ? next : position;
            EXPECT_EQ(orr_skip_set_next(&set, position), next);
        }
    }
    orr_skip_set_free(&set);
    EXPECT_EQ(heap.bytes, 0);
}
END_TEST

void test_register(void)
{
    test_add(the_next_position_matches_the_model);
}
