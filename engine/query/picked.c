#include "engine/query/picked.h"

#include <string.h>

/* Runs `call` with `fixed` equal to `size`, and a constant for the common sizes. */
#define SIZE_CASE(constant, call)                                                                  \
    case constant: {                                                                               \
        const size_t fixed = constant;                                                             \
        call;                                                                                      \
        break;                                                                                     \
    }
#define WITH_FIXED_SIZE(size, call)                                                                \
    switch (size) {                                                                                \
        SIZE_CASE(4, call)                                                                         \
        SIZE_CASE(8, call)                                                                         \
        SIZE_CASE(12, call)                                                                        \
        SIZE_CASE(16, call)                                                                        \
    default: {                                                                                     \
        const size_t fixed = size;                                                                 \
        call;                                                                                      \
    }                                                                                              \
    }

ORR_INLINE void gather(const orr_pages pages, size_t stride, size_t offset, size_t size,
                       const uint32_t *locations, const uint8_t *present, size_t count,
                       uint8_t *out)
{
    for (size_t row = 0; row < count; row++) {
        if (present == NULL || present[row]) {
            memcpy(out + row * size,
                   (uint8_t *)orr_pages_at(&pages, locations[row], stride) + offset, size);
        }
    }
}

void orr_column_gather(const orr_column *column, size_t offset, size_t size,
                       const uint32_t *locations, const uint8_t *present, size_t count,
                       uint8_t *out)
{
    if (!orr_column_is_sparse(column)) {
        WITH_FIXED_SIZE(size, gather(column->pages, column->size, offset, fixed, locations, present,
                                     count, out))
        return;
    }
    for (size_t row = 0; row < count; row++) {
        if (present == NULL || present[row]) {
            memcpy(out + row * size, (uint8_t *)orr_column_at(column, locations[row]) + offset,
                   size);
        }
    }
}

void *orr_picked_column(orr_picked *rows, size_t term, const orr_column *column, bool writes)
{
    if (orr_column_find(column, rows->locations[0]) == NULL) {
        return NULL;
    }
    uint8_t *values = rows->memory + rows->offsets[term];
    if (!(rows->copied >> term & 1)) {
        orr_column_gather(column, 0, column->size, rows->locations, NULL, rows->count, values);
    }
    rows->copied |= (uint64_t)1 << term;
    rows->written |= (uint64_t)writes << term;
    return values;
}

/* Other workers stamp the same pages, and with the same stamp. */
ORR_INLINE void scatter(const orr_picked rows, const uint8_t *values, const orr_column column,
                        size_t size, uint64_t stamp)
{
    for (size_t row = 0; row < rows.count; row++) {
        uint64_t *stamped = &column.stamps.items[orr_location_page(rows.locations[row])];
        memcpy(orr_pages_at(&column.pages, rows.locations[row], size), values + row * size, size);
        if (__atomic_load_n(stamped, __ATOMIC_RELAXED) != stamp) {
            __atomic_store_n(stamped, stamp, __ATOMIC_RELAXED);
        }
    }
}

void orr_picked_write_back(const orr_picked *rows, size_t term, orr_column *column, uint64_t stamp)
{
    const uint8_t *values = rows->memory + rows->offsets[term];
    if (!orr_column_is_sparse(column)) {
        WITH_FIXED_SIZE(column->size, scatter(*rows, values, *column, fixed, stamp))
        return;
    }
    for (size_t row = 0; row < rows->count; row++) {
        const uint32_t location = rows->locations[row];
        memcpy(orr_column_at(column, location), values + row * column->size, column->size);
        __atomic_store_n(orr_column_stamp_of(column, orr_location_page(location)), stamp,
                         __ATOMIC_RELAXED);
    }
}
