/* The benchmark never drops the peer that would have been the fastest. */
#include "tests/bench/laps.h"
#include "tests/support/test.h"

enum { MOST_ROUNDS = 15 };

/* The least lap that half of them do not exceed. */
static double median(const double *laps, size_t rounds)
{
    double least = 1e9;
    for (size_t one = 0; one < rounds; one++) {
        size_t within = 0;
        for (size_t other = 0; other < rounds; other++) {
            within += laps[other] <= laps[one];
        }
        least = 2 * within >= rounds && laps[one] < least ? laps[one] : least;
    }
    return least;
}

START_TEST(a_peer_with_cold_rounds_stays_and_its_slower_rival_goes)
{
    const double cold[] = {90, 40, 8, 8, 8, 8, 8};
    const double steady[] = {10, 10, 10, 10, 10, 10, 10};
    for (size_t done = 1; done <= 7; done++) {
        EXPECT(!laps_are_beaten(cold, steady, done, 7));
        EXPECT_EQ(laps_are_beaten(steady, cold, done, 7), done >= 6);
    }
}
END_TEST

START_TEST(a_peer_is_dropped_only_if_its_median_would_have_lost)
{
    test_rng rng = test_rng_start(0);
    size_t dropped = 0;
    for (size_t trial = 0; trial < test_scale(2000); trial++) {
        const size_t rounds = 1 + test_below(&rng, MOST_ROUNDS);
        double laps[MOST_ROUNDS] = {0};
        double rival[MOST_ROUNDS] = {0};
        for (size_t at = 0; at < rounds; at++) {
            laps[at] = 1 + test_below(&rng, 8);
            rival[at] = 1 + test_below(&rng, 6);
        }
        if (laps_are_beaten(laps, rival, 1 + test_below(&rng, rounds), rounds)) {
            EXPECT(median(laps, rounds) > median(rival, rounds));
            dropped++;
        }
    }
    EXPECT(dropped > 0);
}
END_TEST

void test_register(void)
{
    test_add(a_peer_with_cold_rounds_stays_and_its_slower_rival_goes);
    test_add(a_peer_is_dropped_only_if_its_median_would_have_lost);
}
