#include "storage/rows/links.h"

static orr_status reserve_slot(orr_heap *heap, orr_links *links, uint32_t slot)
{
    const uint32_t page = orr_location_page(slot);
    ORR_TRY(ORR_VEC_EXTEND(heap, &links->pages, (size_t)page + 1));
    if (links->pages.items[page] == NULL) {
        links->pages.items[page] = ORR_NEW_ARRAY(heap, orr_link, ORR_PAGE_ROWS);
    }
    return links->pages.items[page] != NULL ? ORR_OK : ORR_NO_MEMORY;
}

orr_status orr_links_reserve(orr_heap *heap, orr_links *links, uint32_t child, uint32_t parent)
{
    ORR_TRY(reserve_slot(heap, links, child));
    return reserve_slot(heap, links, parent);
}

static void forget_all_depths(orr_links *links)
{
    if (++links->epoch != 0) {
        return;
    }
    links->epoch = 1;
    for (size_t page = 0; page < links->pages.count; page++) {
        orr_link *link = (orr_link *)links->pages.items[page];
        for (uint32_t row = 0; link != NULL && row < ORR_PAGE_ROWS; row++) {
            link[row].depth_epoch = 0;
        }
    }
}

/* A leaf's move changes one depth. A subtree's changes many, which are found again on demand. */
static void forget_depths(orr_links *links, orr_link *moved)
{
    moved->depth_epoch = 0;
    if (moved->first_child != 0 || links->epoch == 0) {
        forget_all_depths(links);
    }
}

void orr_links_attach(orr_links *links, uint32_t child, uint32_t parent)
{
    orr_link *link = orr_links_at(links, child);
    orr_link *above = orr_links_at(links, parent);
    ORR_ASSERT(link->parent == 0);
    link->parent = parent;
    link->previous = 0;
    link->next = above->first_child;
    if (link->next != 0) {
        orr_links_at(links, link->next)->previous = child;
    }
    above->first_child = child;
    links->count++;
    forget_depths(links, link);
}

void orr_links_detach(orr_links *links, uint32_t child)
{
    orr_link *link = orr_links_at(links, child);
    ORR_ASSERT(link->parent != 0 && links->count > 0);
    if (link->previous != 0) {
        orr_links_at(links, link->previous)->next = link->next;
    } else {
        orr_links_at(links, link->parent)->first_child = link->next;
    }
    if (link->next != 0) {
        orr_links_at(links, link->next)->previous = link->previous;
    }
    link->parent = link->next = link->previous = 0;
    links->count--;
    forget_depths(links, link);
}

uint32_t orr_links_depth(orr_links *links, uint32_t slot)
{
    orr_link *start = orr_links_find(links, slot);
    if (start == NULL) {
        return 0;
    }
    uint32_t depth = 0;
    const orr_link *known = start;
    for (; known->parent != 0 && known->depth_epoch != links->epoch; depth++) {
        known = orr_links_at(links, known->parent);
    }
    depth += known->parent != 0 ? known->depth : 0;
    uint32_t below = depth;
    for (orr_link *link = start; link != known; link = orr_links_at(links, link->parent)) {
        link->depth = below--;
        link->depth_epoch = links->epoch;
    }
    return depth;
}

static size_t walk_tree(const orr_links *links, const orr_link *root, size_t *reached)
{
    size_t deepest = 0;
    size_t depth = 0;
    for (const orr_link *link = root;; ++*reached) {
        if (link->first_child != 0) {
            link = orr_links_at(links, link->first_child);
            depth++;
            deepest = ORR_MAX(deepest, depth);
            continue;
        }
        for (; link != root && link->next == 0; depth--) {
            link = orr_links_at(links, link->parent);
        }
        if (link == root) {
            return deepest;
        }
        link = orr_links_at(links, link->next);
    }
}

size_t orr_links_walk(const orr_links *links, size_t *reached)
{
    size_t deepest = 0;
    *reached = 0;
    for (size_t page = 0; page < links->pages.count; page++) {
        const orr_link *link = (const orr_link *)links->pages.items[page];
        for (uint32_t row = 0; link != NULL && row < ORR_PAGE_ROWS; row++) {
            if (link[row].parent == 0) {
                const size_t depth = walk_tree(links, &link[row], reached);
                deepest = ORR_MAX(deepest, depth);
            }
        }
    }
    return deepest;
}

void orr_links_free(orr_links *links)
{
    for (size_t page = 0; page < links->pages.count; page++) {
        orr_free(links->pages.items[page]);
    }
    ORR_VEC_FREE(&links->pages);
}
