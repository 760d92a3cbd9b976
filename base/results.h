/* Filling an orr_results, in the caller's arrays or in ones that the library grows. */
#ifndef ORR_BASE_RESULTS_H
#define ORR_BASE_RESULTS_H

#include "base/heap.h"

#include <orrery/results.h>

/* The arrays that an answer has beside `entities`. */
enum { ORR_WITH_DISTANCES = 1, ORR_WITH_CONTACTS = 2 };

static inline bool orr_results_can_grow(const orr_results *results)
{
    return results->memory != NULL || results->entities == NULL;
}

/* Checks `results` and empties it, for an answer that is only a `total`. */
orr_status orr_results_clear(orr_results *results);

/* The same for a list. Afterwards each array named in `arrays` has `capacity` places,
 * except that a caller's `contacts` may be NULL. */
orr_status orr_results_begin(orr_results *results, orr_heap *heap, uint32_t arrays);

/* Grows the arrays to at least `capacity` places, keeping the first `count` of each. Does nothing
 * to a caller's own. */
orr_status orr_results_reserve(orr_results *results, orr_heap *heap, size_t capacity);

/* Counts an entity in `total`, and lists it if there is room or room can be made. */
static inline orr_status orr_results_add(orr_results *results, orr_heap *heap, orr_entity entity)
{
    if (results->count == results->capacity) {
        ORR_TRY(orr_results_reserve(results, heap, results->count + 1));
    }
    if (results->count < results->capacity) {
        results->entities[results->count++] = entity;
    }
    results->total++;
    return ORR_OK;
}

/* ORR_OVERFLOW if fewer are listed than matched. */
orr_status orr_results_end(const orr_results *results);

/* Memory for the caller to keep, which as that of results may outlive its database. `*memory` is
 * NULL or from an earlier call, and is replaced if it has less than `size` bytes. */
orr_status orr_outliving_reserve(const orr_heap *heap, void **memory, size_t size, void **bytes);

/* NULL is harmless. */
void orr_outliving_free(void *memory);

#endif
