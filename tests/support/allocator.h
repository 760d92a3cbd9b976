/* An allocator hook that counts, and that fails on request. */
#ifndef ORR_TESTS_ALLOCATOR_H
#define ORR_TESTS_ALLOCATOR_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Zeroed, it never fails. Pass it as the context of the two hooks. */
typedef struct test_allocator {
    atomic_size_t calls;
    atomic_size_t live_bytes;
    atomic_size_t failures;
    atomic_size_t fail_at;     /* The call, counted from 1, that fails. */
    atomic_bool keeps_failing; /* So do all after it. */
} test_allocator;

void *test_allocate(void *context, size_t size);
void test_release(void *context, void *memory, size_t size);

/* An orr_heap on `allocator`. */
#define TEST_HEAP(allocator)                                                                       \
    {                                                                                              \
        .allocate = test_allocate, .release = test_release, .context = (allocator)                 \
    }

#endif
