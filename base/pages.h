/* An array in pages that lie anywhere, addressed by a 32-bit location: the page, then 10 bits of
 * row.
 *
 * Each page is aligned to 64 bytes and padded to a multiple of 64. It may have fewer than 1,024
 * rows, and is NULL where the array has none. The owner may move the table and its pages whenever
 * it has exclusive access, so others keep a pointer to the orr_pages and to nothing inside it. */
#ifndef ORR_BASE_PAGES_H
#define ORR_BASE_PAGES_H

#include "base/vec.h"

enum { ORR_PAGE_SHIFT = 10, ORR_PAGE_ROWS = 1 << ORR_PAGE_SHIFT };

#define ORR_NO_LOCATION UINT32_MAX

typedef ORR_VEC(uint8_t *) orr_pages;

/* Consecutive locations of one page. */
typedef struct orr_row_range {
    uint32_t first;
    uint32_t count;
} orr_row_range;

typedef ORR_VEC(orr_row_range) orr_row_ranges;

static inline uint32_t orr_location(uint32_t page, uint32_t row)
{
    return page << ORR_PAGE_SHIFT | row;
}

static inline uint32_t orr_location_page(uint32_t location)
{
    return location >> ORR_PAGE_SHIFT;
}

static inline uint32_t orr_location_row(uint32_t location)
{
    return location & (ORR_PAGE_ROWS - 1);
}

/* The row of `location`, which must exist, in an array whose rows have `size` bytes. */
static inline void *orr_pages_at(const orr_pages *pages, uint32_t location, size_t size)
{
    ORR_ASSERT(orr_location_page(location) < pages->count &&
               pages->items[orr_location_page(location)] != NULL);
    return pages->items[orr_location_page(location)] + orr_location_row(location) * size;
}

#endif
