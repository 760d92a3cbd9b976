/* What every suite shares: its main(), assertions on statuses, seeded numbers and scratch folders.
 *
 * ORRERY_SEED replays or varies the random tests, ORRERY_LONG=N makes them N times longer, and
 * CK_RUN_CASE=name runs one test. */
#ifndef ORR_TESTS_TEST_H
#define ORR_TESTS_TEST_H

#include <check.h>
#include <orrery/orrery.h>
#include <string.h>

/* A suite defines this, and calls test_add() or test_add_loop() for each of its tests. */
void test_register(void);

void test_add(const TTest *test);

/* Runs `test` `count` times, with `_i` from 0. */
void test_add_loop(const TTest *test, int count);

/* The vector paths of this kind of CPU, from 0 for the portable one. This CPU may lack the others.
 */
enum { VECTOR_PATHS = 3 };

static inline uint32_t test_vector_path(size_t number)
{
#if defined(__aarch64__)
    if (number == 1) {
        return ORR_VECTOR_NEON;
    }
#endif
    return ORR_VECTOR_PORTABLE + (uint32_t)number;
}

/* Check's own assertions write to a file even when they hold, which is too slow for inner loops
 * and threads. These cost a comparison. */
#define EXPECT(condition) EXPECT_MSG(condition, "expected %s", #condition)
#define EXPECT_MSG(condition, ...)                                                                 \
    ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, __VA_ARGS__))
#define EXPECT_EQ(a, b) test_expect_equal((int64_t)(a), (int64_t)(b), #a, #b, __FILE__, __LINE__)
#define EXPECT_OK(call) EXPECT_STATUS(call, ORR_OK)
#define EXPECT_STATUS(call, wanted) EXPECT_REFUSED(call, wanted, NULL)

/* The call gives `wanted`, and its message has `words` in it. */
#define EXPECT_REFUSED(call, wanted, words)                                                        \
    test_expect_status((call), (wanted), (words), #call, __FILE__, __LINE__)

void test_fail(const char *file, int line, const char *format, ...)
    __attribute__((noreturn, format(printf, 3, 4)));

static inline void test_expect_equal(int64_t a, int64_t b, const char *a_text, const char *b_text,
                                     const char *file, int line)
{
    if (a != b) {
        test_fail(file, line, "%s is %lld, but %s is %lld", a_text, (long long)a, b_text,
                  (long long)b);
    }
}

static inline void test_expect_status(orr_status got, orr_status wanted, const char *words,
                                      const char *call, const char *file, int line)
{
    if (got != wanted || (words != NULL && strstr(orr_error_message(), words) == NULL)) {
        test_fail(file, line, "%s gave %s \"%s\", not %s \"%s\"", call, orr_status_name(got),
                  orr_error_message(), orr_status_name(wanted), words != NULL ? words : "");
    }
}

/* `quick`, times ORRERY_LONG. */
size_t test_scale(size_t quick);

typedef struct test_rng {
    uint64_t state;
} test_rng;

/* A sequence fixed by the run's seed and `stream`. */
test_rng test_rng_start(uint64_t stream);
uint64_t test_random(test_rng *rng);
uint32_t test_below(test_rng *rng, size_t limit);
double test_between(test_rng *rng, double low, double high);

/* A path named `name` in this test's own empty folder. Both last until the test ends. */
const char *test_path(const char *name);

/* Removes a file, or a folder with all in it. */
void test_remove(const char *path);

#endif
