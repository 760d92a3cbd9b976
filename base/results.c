#include "base/results.h"

#include "base/callback.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 64 };

/* What every caller's struct has. A member that is added later is there only if `struct_size` says.
 */
#define FIRST_RELEASE_SIZE (offsetof(orr_results, memory) + sizeof(void *))

/* Results may outlive their database, so they go to its allocator directly, and keep the way back.
 */
typedef struct block {
    orr_release_fn *release;
    void *context;
    size_t size;
    uint32_t arrays;
    _Alignas(ORR_CACHE_LINE) orr_entity entities[];
} block;

static block *allocate_block(const orr_heap *heap, size_t size)
{
    block *made = NULL;
    if (size < SIZE_MAX / 2) {
        size = ORR_ROUND_UP(sizeof(block) + size, (size_t)ORR_CACHE_LINE);
        made = heap->allocate != NULL ? orr_heap_call_allocate(heap, size)
                                      : aligned_alloc(ORR_CACHE_LINE, size);
    }
    if (made != NULL) {
        made->release = heap->allocate != NULL ? heap->release : NULL;
        made->context = heap->context;
        made->size = size;
    }
    return made;
}

static void release_block(block *memory)
{
    if (memory != NULL && memory->release != NULL) {
        memory->release(memory->context, memory, memory->size);
    } else {
        free(memory);
    }
}

static void *move_array(void *to, const void *from, size_t count, size_t size)
{
    return from != NULL && count > 0 ? memcpy(to, from, count * size) : to;
}

static orr_status regrow(orr_results *results, const orr_heap *heap, size_t capacity,
                         uint32_t arrays)
{
    const size_t row = sizeof(orr_entity) + (arrays & ORR_WITH_DISTANCES ? sizeof(double) : 0) +
                       (arrays & ORR_WITH_CONTACTS ? sizeof(orr_contact) : 0);
    block *grown = allocate_block(heap, orr_array_size(capacity, row));
    if (grown == NULL) {
        return ORR_FAIL(ORR_NO_MEMORY, "out of memory: could not hold %zu results", capacity);
    }
    grown->arrays = arrays;
    const size_t count = results->count;
    orr_entity *end = grown->entities + capacity;
    results->entities = move_array(grown->entities, results->entities, count, sizeof(orr_entity));
    if (arrays & ORR_WITH_DISTANCES) {
        results->distances = move_array(end, results->distances, count, sizeof(double));
        end += capacity;
    }
    if (arrays & ORR_WITH_CONTACTS) {
        results->contacts = move_array(end, results->contacts, count, sizeof(orr_contact));
    }
    /* The old block may be of another database, but it is this one whose locks are held. */
    orr_callback_scope scope = {heap, "the allocator", .is_hook = true};
    orr_callback_enter(&scope);
    release_block(results->memory);
    orr_callback_leave(&scope);
    results->memory = grown;
    results->capacity = capacity;
    return ORR_OK;
}

orr_status orr_results_clear(orr_results *results)
{
    if (ORR_UNLIKELY(results == NULL || results->struct_size < FIRST_RELEASE_SIZE)) {
        return ORR_FAIL(ORR_INVALID, "the results are NULL, or were not made with ORR_INIT()");
    }
    results->count = 0;
    results->total = 0;
    return orr_check_reserved(results->reserved, "orr_results");
}

orr_status orr_results_begin(orr_results *results, orr_heap *heap, uint32_t arrays)
{
    ORR_TRY(orr_results_clear(results));
    const block *memory = results->memory;
    if (memory != NULL) {
        return (arrays & ~memory->arrays) == 0
                   ? ORR_OK
                   : regrow(results, heap, results->capacity, arrays | memory->arrays);
    }
    if (results->entities == NULL) {
        if (results->capacity != 0 || results->distances != NULL || results->contacts != NULL) {
            return ORR_FAIL(ORR_INVALID,
                            "the results have a capacity or arrays, but no `entities`");
        }
        return regrow(results, heap, FIRST_CAPACITY, arrays);
    }
    if ((arrays & ORR_WITH_DISTANCES) && results->distances == NULL) {
        return ORR_FAIL(ORR_INVALID, "this search measures, so the results need `distances` too");
    }
    return ORR_OK;
}

orr_status orr_results_reserve(orr_results *results, orr_heap *heap, size_t capacity)
{
    const block *memory = results->memory;
    if (memory == NULL || capacity <= results->capacity) {
        return ORR_OK;
    }
    return regrow(results, heap, ORR_MAX(capacity, 2 * results->capacity), memory->arrays);
}

orr_status orr_results_end(const orr_results *results)
{
    if (results->count < results->total) {
        return ORR_FAIL(ORR_OVERFLOW, "%zu entities match, but the results have room for %zu",
                        results->total, results->capacity);
    }
    return ORR_OK;
}

static bool is_being_filled(const orr_results *results)
{
    const orr_callback_scope *scope = orr_innermost_callback;
    while (scope != NULL && scope->results != results) {
        scope = scope->outer;
    }
    return scope != NULL;
}

void orr_results_free(orr_results *results)
{
    if (results != NULL && results->memory != NULL && !is_being_filled(results)) {
        release_block(results->memory);
        const orr_results empty = {.struct_size = results->struct_size};
        memcpy(results, &empty, FIRST_RELEASE_SIZE);
    }
}

orr_status orr_outliving_reserve(const orr_heap *heap, void **memory, size_t size, void **bytes)
{
    block *kept = *memory;
    if (kept == NULL || kept->size - sizeof *kept < size) {
        kept = allocate_block(heap, size);
        if (kept == NULL) {
            return ORR_FAIL(ORR_NO_MEMORY, "out of memory: could not hold %zu bytes", size);
        }
        release_block(*memory);
        *memory = kept;
    }
    *bytes = kept->entities;
    return ORR_OK;
}

void orr_outliving_free(void *memory)
{
    release_block(memory);
}
