/* Waiting for a condition, for so long that only a fault runs out of time. */
#ifndef ORR_TESTS_PATIENCE_H
#define ORR_TESTS_PATIENCE_H

#include "tests/support/test.h"

#include <time.h>

#define PATIENCE 60.0 /* Seconds. */

static inline double test_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline void test_sleep(double seconds)
{
    const time_t whole = (time_t)seconds;
    struct timespec left = {whole, (long)((seconds - (double)whole) * 1e9)};
    while (nanosleep(&left, &left) != 0) {
    }
}

/* The head of a loop that runs every few milliseconds until `condition` holds. */
#define UNTIL(condition)                                                                           \
    for (const double deadline = test_now() + PATIENCE; !(condition);                              \
         EXPECT_MSG(test_now() < deadline, "waited in vain for %s", #condition),                   \
                      test_sleep(0.005))

#define AWAIT(condition)                                                                           \
    do {                                                                                           \
        UNTIL (condition) {                                                                        \
        }                                                                                          \
    } while (0)

/* The head of a loop that runs as often, for a time in which something must not happen. */
#define DURING(seconds)                                                                            \
    for (const double ends = test_now() + (seconds); test_now() < ends; test_sleep(0.005))

#endif
