/* Gaps among one-byte keys, against an array that numbers each key's gap. */
#include "storage/rows/gaps.h"
#include "tests/support/test.h"

enum { KEYS = 256 };

static void add_to_model(size_t *numbers, size_t low, size_t high, size_t number)
{
    const size_t joined[] = {numbers[low], numbers[high]};
    for (size_t key = 0; key < KEYS; key++) {
        if ((key >= low && key <= high) ||
            (numbers[key] != 0 && (numbers[key] == joined[0] || numbers[key] == joined[1]))) {
            numbers[key] = number;
        }
    }
}

static void expect_same_gaps(const orr_gaps *gaps, const size_t *numbers)
{
    for (size_t key = 0; key < KEYS; key++) {
        orr_gap gap;
        EXPECT_EQ(orr_gaps_find(gaps, &(uint8_t){(uint8_t)key}, &gap), numbers[key] != 0);
        if (numbers[key] != 0) {
            EXPECT(numbers[*gap.low] == numbers[key] && numbers[*gap.high] == numbers[key]);
            EXPECT(*gap.low == 0 || numbers[*gap.low - 1] != numbers[key]);
            EXPECT(*gap.high == KEYS - 1 || numbers[*gap.high + 1] != numbers[key]);
        }
    }
}

START_TEST(gaps_that_overlap_are_joined)
{
    orr_heap heap = {0};
    orr_gaps gaps = {0};
    test_rng rng = test_rng_start(0);
    for (size_t round = 0; round < test_scale(20); round++) {
        size_t numbers[KEYS] = {0};
        for (size_t number = 1; number < 80; number++) {
            const uint8_t low = (uint8_t)test_below(&rng, KEYS);
            const uint32_t end = low + test_below(&rng, 12);
            const uint8_t high = (uint8_t)ORR_MIN(end, KEYS - 1u);
            expect_same_gaps(&gaps, numbers);
            EXPECT_OK(orr_gaps_add(&heap, &gaps, 1, (orr_gap){&low, &high}));
            add_to_model(numbers, low, high, number);
        }
        orr_gaps_clear(&gaps);
    }
    EXPECT_EQ(heap.bytes, 0);
}
END_TEST

void test_register(void)
{
    test_add(gaps_that_overlap_are_joined);
}
