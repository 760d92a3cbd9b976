#include "tests/support/allocator.h"

#include <stdlib.h>
#include <string.h>

enum { SCRIBBLED_BYTES = 1 << 16 };

void *test_allocate(void *context, size_t size)
{
    test_allocator *allocator = context;
    const size_t call = ++allocator->calls;
    const size_t fail_at = allocator->fail_at;
    if (fail_at != 0 && (call == fail_at || (call > fail_at && allocator->keeps_failing))) {
        allocator->failures++;
        return NULL;
    }
    void *memory = aligned_alloc(64, size);
    if (memory != NULL) {
        allocator->live_bytes += size;
        memset(memory, 0xa5, size < SCRIBBLED_BYTES ? size : SCRIBBLED_BYTES);
    }
    return memory;
}

void test_release(void *context, void *memory, size_t size)
{
    test_allocator *allocator = context;
    allocator->live_bytes -= size;
    free(memory);
}
