/* Where links are kept: making room for them, and giving it back. */
#include "storage/rows/links.h"

#include <string.h>

/* As for slots (storage/rows/slots.c): a page's links turn sparse when fewer than one in
 * SPARSE_BELOW is in use, and new ones get pages again once one in DIRECT_FROM is sparse. */
enum { SPARSE_BELOW = 32, DIRECT_FROM = 8 };

#define PAGE_BYTES (ORR_PAGE_ROWS * sizeof(orr_link))

typedef struct kept_link {
    uint32_t slot;
    orr_link link;
} kept_link;

static size_t shared_page(size_t number)
{
    return 2 * (number >> ORR_PAGE_SHIFT) + 1;
}

static orr_link *sparse_link(const orr_links *links, size_t number)
{
    return (orr_link *)links->pages.items[shared_page(number)] + number % ORR_PAGE_ROWS;
}

orr_link *orr_links_find_sparse(const orr_links *links, uint32_t slot)
{
    const uint64_t *number = orr_map_find(&links->sparse, slot);
    return number != NULL ? sparse_link(links, *number) : NULL;
}

static orr_status make_page(orr_heap *heap, orr_links *links, size_t page)
{
    ORR_TRY(ORR_VEC_EXTEND(heap, &links->pages, page + 1));
    if (links->pages.items[page] == NULL) {
        links->pages.items[page] = orr_alloc_zeroed(heap, PAGE_BYTES);
    }
    return links->pages.items[page] != NULL ? ORR_OK : ORR_NO_MEMORY;
}

static void free_page(orr_links *links, size_t page)
{
    orr_free(links->pages.items[page]);
    links->pages.items[page] = NULL;
}

/* Makes room for at most a page's worth more. */
static orr_status reserve_sparse(orr_heap *heap, orr_links *links, size_t extra)
{
    ORR_TRY(orr_map_reserve(heap, &links->sparse, extra));
    ORR_TRY(make_page(heap, links, shared_page(links->sparse_used)));
    return make_page(heap, links, shared_page(links->sparse_used + extra - 1));
}

static orr_link *add_sparse(orr_links *links, uint32_t slot)
{
    *orr_map_put(&links->sparse, slot) = links->sparse_used;
    return sparse_link(links, links->sparse_used++);
}

static orr_status make_direct(orr_heap *heap, orr_links *links, uint32_t slot)
{
    ORR_TRY(make_page(heap, links, orr_links_page_of(slot)));
    const uint32_t first = slot - orr_location_row(slot);
    for (uint32_t row = 0; row < ORR_PAGE_ROWS && links->sparse.count > 0; row++) {
        orr_link *sparse = orr_links_find_sparse(links, first + row);
        if (sparse != NULL) {
            *orr_links_at(links, first + row) = *sparse;
            *sparse = (orr_link){0};
            orr_map_remove(&links->sparse, first + row);
        }
    }
    return ORR_OK;
}

orr_status orr_links_make_room(orr_heap *heap, orr_links *links, uint32_t slot)
{
    const size_t slots = links->pages.count / 2 * ORR_PAGE_ROWS;
    if (links->sparse.count == 0 || links->sparse_used * DIRECT_FROM >= slots) {
        return make_direct(heap, links, slot);
    }
    ORR_TRY(ORR_VEC_EXTEND(heap, &links->pages, orr_links_page_of(slot) + 1));
    ORR_TRY(reserve_sparse(heap, links, 1));
    add_sparse(links, slot);
    return ORR_OK;
}

/* Whether it says anything that a zeroed one does not. A depth is found again on demand. */
static bool is_in_use(orr_link link)
{
    link.depth = link.depth_epoch = 0;
    return memcmp(&link, &(orr_link){0}, sizeof link) != 0;
}

/* Moves the sparse links that are in use to the start of the shared pages, and frees the rest. */
static void pack_sparse(orr_heap *heap, orr_links *links)
{
    kept_link *kept = orr_alloc(heap, links->sparse.count * sizeof *kept);
    size_t count = 0;
    for (size_t at = 0; kept != NULL && at < links->sparse.capacity; at++) {
        const orr_map_slot entry = links->sparse.slots[at];
        if (entry.key != 0 && is_in_use(*sparse_link(links, entry.value))) {
            kept[count++] = (kept_link){(uint32_t)entry.key, *sparse_link(links, entry.value)};
        }
    }
    orr_map smaller = {0};
    if (kept != NULL && orr_map_reserve(heap, &smaller, count) == ORR_OK) {
        orr_map_free(&links->sparse);
        links->sparse = smaller;
        for (links->sparse_used = 0; links->sparse_used < count;) {
            const kept_link *next = &kept[links->sparse_used];
            *add_sparse(links, next->slot) = next->link;
        }
        for (; count % ORR_PAGE_ROWS != 0; count++) {
            *sparse_link(links, count) = (orr_link){0};
        }
        for (size_t page = shared_page(count); page < links->pages.count; page += 2) {
            free_page(links, page);
        }
    }
    orr_free(kept);
}

static void make_sparse(orr_heap *heap, orr_links *links, uint32_t first)
{
    const orr_link *page = orr_links_at(links, first);
    uint32_t rows[ORR_PAGE_ROWS / SPARSE_BELOW];
    size_t count = 0;
    for (uint32_t row = 0; row < ORR_PAGE_ROWS; row++) {
        if (is_in_use(page[row])) {
            if (count == ORR_COUNT_OF(rows)) {
                return;
            }
            rows[count++] = row;
        }
    }
    if (count == 0 || reserve_sparse(heap, links, count) == ORR_OK) {
        for (size_t at = 0; at < count; at++) {
            *add_sparse(links, first + rows[at]) = page[rows[at]];
        }
        free_page(links, orr_links_page_of(first));
    }
}

bool orr_links_shrink(orr_heap *heap, orr_links *links, size_t part, size_t *bytes)
{
    const uint32_t first = orr_location((uint32_t)part, 0);
    const size_t page = orr_links_page_of(first);
    if (part == 0 && links->sparse_used > 0) {
        *bytes += links->sparse_used * sizeof(kept_link);
        pack_sparse(heap, links);
    }
    if (page < links->pages.count && links->pages.items[page] != NULL) {
        *bytes += PAGE_BYTES / 4; /* Reading costs less than copying. */
        make_sparse(heap, links, first);
    }
    return page + 2 < links->pages.count;
}
