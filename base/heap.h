/* Allocation through the caller's hooks, with a count of the bytes held.
 *
 * Every block is aligned to 64 bytes and remembers its heap, which must outlive it. A call that
 * returns NULL has set the thread's message, so its caller returns ORR_NO_MEMORY as it is. */
#ifndef ORR_BASE_HEAP_H
#define ORR_BASE_HEAP_H

#include "base/error.h"

#include <stdatomic.h>

/* Zeroed, it uses the system's allocator. Any number of threads may share it. */
typedef struct orr_heap {
    orr_allocate_fn *allocate;
    orr_release_fn *release;
    void *context;
    atomic_size_t bytes;
    atomic_bool is_shrinking; /* While it is set, orr_free() is orr_discard(). */
} orr_heap;

/* A heap for something that is no part of a database. `name` is the struct that gave the hooks. */
orr_status orr_heap_create(orr_allocate_fn *allocate, orr_release_fn *release, void *context,
                           const char *name, orr_heap **heap);
void orr_heap_destroy(orr_heap *heap);

void *orr_alloc(orr_heap *heap, size_t size);
void *orr_alloc_zeroed(orr_heap *heap, size_t size);

/* `memory` may be NULL. On failure it is left as it was. */
void *orr_realloc(orr_heap *heap, void *memory, size_t size);

/* NULL is harmless. */
void orr_free(void *memory);

/* The same for memory that will not soon be wanted again. It also gives the system the block's
 * pages, which malloc() would keep resident. */
void orr_discard(void *memory);

/* Calls the `allocate` hook, which the heap has, for a block with no header that is not counted. */
void *orr_heap_call_allocate(const orr_heap *heap, size_t size);

/* `count` times `size`, or SIZE_MAX, which no allocation grants, if that overflows. */
static inline size_t orr_array_size(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* Zeroed objects. */
#define ORR_NEW(heap, type) ((type *)orr_alloc_zeroed((heap), sizeof(type)))
/* NOLINTNEXTLINE(bugprone-sizeof-expression): the type may be a pointer. */
#define ORR_NEW_ARRAY(heap, type, n) orr_alloc_zeroed((heap), orr_array_size((n), sizeof(type)))

#endif
