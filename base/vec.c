#include "base/vec.h"

#include <string.h>

orr_status orr_vec_grow(orr_heap *heap, void *items, size_t *capacity, size_t count, size_t extra,
                        size_t item_size)
{
    const size_t needed = extra > SIZE_MAX - count ? SIZE_MAX : count + extra;
    const size_t smallest = ORR_MAX((size_t)2 * ORR_CACHE_LINE / item_size, 1);
    const size_t grown = ORR_MAX(ORR_MAX(needed, smallest), *capacity * 2);
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = orr_realloc(heap, memory, orr_array_size(grown, item_size));
    if (memory == NULL) {
        return ORR_NO_MEMORY;
    }
    memcpy(items, &memory, sizeof memory);
    *capacity = grown;
    return ORR_OK;
}

orr_status orr_vec_extend(orr_heap *heap, void *items, size_t *capacity, size_t *count,
                          size_t wanted, size_t item_size)
{
    if (wanted > *capacity) {
        ORR_TRY(orr_vec_grow(heap, items, capacity, *count, wanted - *count, item_size));
    }
    uint8_t *memory;
    memcpy(&memory, items, sizeof memory);
    memset(memory + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
    return ORR_OK;
}
