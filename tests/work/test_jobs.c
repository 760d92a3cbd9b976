/* Nothing is quadratic, and no read holds the latch for long. Both are shown by counting the
 * library's work, which does not depend on the machine or its load.
 *
 * The compiler makes this suite's copy of the library call __sanitizer_cov_trace_pc() in each of
 * its basic blocks, and the linker sends it here to move memory. */
#include "tests/bench/jobs.h"
#include "tests/support/test.h"
#include "txn/transaction.h"

#include <stdio.h>

/* A job may cost this many times more for each item at ten times the size. A logarithm stays well
 * below it, and a square root does not. */
enum { MOST_GROWTH = 2 };

/* A stretch of work under the latch that is this short need not be sliced. */
enum { SHORT_STRETCH = 200000 };

enum { BYTES_PER_BLOCK = 32 };

typedef struct counts {
    uint64_t work;
    uint64_t stretch; /* Since this thread last had no latch. */
    uint64_t longest;
} counts;

static _Thread_local counts counted;

static void count(uint64_t work)
{
    counted.work += work;
    counted.stretch = orr_latches_here > 0 ? counted.stretch + work : 0;
    counted.longest = ORR_MAX(counted.longest, counted.stretch);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler and the linker choose these names. */
void __sanitizer_cov_trace_pc(void);
void __sanitizer_cov_trace_pc(void)
{
    count(1);
}

#define COUNT_BYTES_OF(name, second_type)                                                          \
    void *__real_##name(void *to, second_type second, size_t size);                                \
    void *__wrap_##name(void *to, second_type second, size_t size);                                \
    void *__wrap_##name(void *to, second_type second, size_t size)                                 \
    {                                                                                              \
        count(size / BYTES_PER_BLOCK);                                                             \
        return __real_##name(to, second, size);                                                    \
    }

COUNT_BYTES_OF(memcpy, const void *)
COUNT_BYTES_OF(memmove, const void *)
COUNT_BYTES_OF(memset, int)
/* NOLINTEND(bugprone-reserved-identifier) */

static void let_nobody_by(void)
{
    count(0);
}

/* The work is for each item. */
static counts measure(const job *one, size_t size, bool is_awaited)
{
    job_world world = job_prepare(one, size, ORR_VECTOR_PORTABLE);
    counted = (counts){0};
    orr_yield_hook = is_awaited ? let_nobody_by : NULL;
    const size_t items = one->run(&world);
    orr_yield_hook = NULL;
    counts total = counted;
    job_finish(&world);
    EXPECT(items > 0 && total.work > 0);
    total.work = (total.work + items - 1) / items;
    return total;
}

START_TEST(the_work_for_each_item_does_not_grow_with_the_size)
{
    const job *one = job_at((size_t)_i);
    const uint64_t small = measure(one, one->test_size, false).work;
    const uint64_t large = measure(one, 10 * one->test_size, false).work;
    printf("%s: %llu then %llu for each item\n", one->name, (unsigned long long)small,
           (unsigned long long)large);
    fflush(stdout);
    EXPECT_MSG(large <= MOST_GROWTH * small, "%s grows", one->name);
}
END_TEST

START_TEST(a_read_that_is_waited_for_soon_gives_way)
{
    const job *one = job_at((size_t)_i);
    if (one->is_sliced) {
        const uint64_t small = measure(one, one->test_size, true).longest;
        const uint64_t large = measure(one, 10 * one->test_size, true).longest;
        printf("%s: %llu then %llu at a stretch\n", one->name, (unsigned long long)small,
               (unsigned long long)large);
        fflush(stdout);
        EXPECT_MSG(large <= ORR_MAX(MOST_GROWTH * small, SHORT_STRETCH), "%s stalls", one->name);
    }
}
END_TEST

void test_register(void)
{
    int jobs = 0;
    while (job_at((size_t)jobs) != NULL) {
        jobs++;
    }
    test_add_loop(the_work_for_each_item_does_not_grow_with_the_size, jobs);
    test_add_loop(a_read_that_is_waited_for_soon_gives_way, jobs);
}
