/* An allocator that runs a test's own code in the middle of a library call, which stands for a call
 * that is very slow just there. */
#ifndef ORR_TESTS_MEDDLER_H
#define ORR_TESTS_MEDDLER_H

#include "tests/support/allocator.h"

#include <orrery/orrery.h>

typedef struct test_meddler {
    test_allocator allocator; /* First, for test_release(). */
    size_t calls_left;        /* `act` runs in the allocation that brings this to 0. */
    void (*act)(void);
} test_meddler;

static inline void *test_meddle(void *context, size_t size)
{
    test_meddler *meddler = context;
    if (meddler->calls_left > 0 && --meddler->calls_left == 0) {
        meddler->act();
    }
    return test_allocate(&meddler->allocator, size);
}

/* For a read-only handle. */
static inline orr_options test_meddled_options(test_meddler *meddler)
{
    return ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY, .workers = 1, .allocate = test_meddle,
                    .release = test_release, .allocator_context = meddler);
}

#endif
