/* Parent links and child lists between slots, derived from the Parent column.
 *
 * Invariants, checked by orr_world_validate(): a slot is in its parent's list and in no other, and
 * no slot is its own ancestor. Lists are in no order. Slot 0 stands for none. */
#ifndef ORR_STORAGE_ROWS_LINKS_H
#define ORR_STORAGE_ROWS_LINKS_H

#include "base/map.h"
#include "base/pages.h"

#include <stdatomic.h>

typedef struct orr_link {
    uint32_t parent;
    uint32_t first_child;
    uint32_t next;
    uint32_t previous;
    uint32_t depth; /* Known if `depth_epoch` is the current one. */
    uint32_t depth_epoch;
    /* For the census. */
    uint32_t level : 31;
    uint32_t
        leads_siblings : 1;  /* Those after it have to be looked at too. It is then unsettled. */
    uint32_t next_unsettled; /* 0 if it is settled. The last names itself. */
} orr_link;

/* How many slots there are at each depth, for orr_links_max_depth(). A settled slot's level is one
 * more than its parent's, or 0 for a root, unless an earlier sibling leads it. So once all are
 * settled, levels are depths. Moving a leaf keeps that up. Moving a subtree only unsettles its
 * root, and whoever next asks does the rest.
 *
 * The readers of the links share it, by taking turns. */
typedef struct orr_census {
    atomic_bool is_taken;
    uint32_t unsettled; /* The first, or 0. */
    uint32_t deepest;   /* No level is above it. */
    size_t steps;       /* Taken since all were last settled. */
    orr_vec32 counts;   /* By level, but for 0. */
} orr_census;

/* Zeroed, it is empty. Each even page is for 1,024 consecutive slots, and exists only if one has
 * been linked. After the world has shrunk, the few links that were left on such a page are
 * *sparse*: they share the odd pages. Every link is on some page, and the other rows are zeroed. */
typedef struct orr_links {
    orr_pages pages;
    orr_map sparse;     /* From a slot to its number among the rows of the odd pages. */
    size_t sparse_used; /* Of those rows. */
    size_t count;
    uint32_t epoch;
    orr_census census;
} orr_links;

/* These two are for the functions below. */
static inline size_t orr_links_page_of(uint32_t slot)
{
    return 2 * (size_t)orr_location_page(slot);
}

ORR_RARE_LOOK_UP orr_link *orr_links_find_sparse(const orr_links *links, uint32_t slot);

/* The links of any slot, or NULL if it has no room for them. */
static inline orr_link *orr_links_find(const orr_links *links, uint32_t slot)
{
    const size_t page = orr_links_page_of(slot);
    if (page < links->pages.count && links->pages.items[page] != NULL) {
        return (orr_link *)links->pages.items[page] + orr_location_row(slot);
    }
    return links->sparse.count > 0 ? orr_links_find_sparse(links, slot) : NULL;
}

/* The links of a slot that is a parent or a child. */
static inline orr_link *orr_links_at(const orr_links *links, uint32_t slot)
{
    ORR_ASSERT(orr_links_find(links, slot) != NULL);
    orr_link *page = (orr_link *)links->pages.items[orr_links_page_of(slot)];
    return ORR_LIKELY(page != NULL) ? page + orr_location_row(slot)
                                    : orr_links_find_sparse(links, slot);
}

static inline uint32_t orr_links_first_child(const orr_links *links, uint32_t slot)
{
    const orr_link *link = orr_links_find(links, slot);
    return link != NULL ? link->first_child : 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `child` is declared. */
#define ORR_EACH_CHILD(child, links, slot)                                                         \
    for (uint32_t child = orr_links_first_child((links), (slot)); child != 0;                      \
         child = orr_links_at((links), child)->next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Makes room for the links of a slot that has none. Other slots' links may move. */
orr_status orr_links_make_room(orr_heap *heap, orr_links *links, uint32_t slot);

/* Gives back one part of the room that is mostly unused, as far as there is memory to, and adds
 * what that cost to `*bytes`. Parts count from 0. Gives whether there is another. */
bool orr_links_shrink(orr_heap *heap, orr_links *links, size_t part, size_t *bytes);

/* Makes room to link two slots. */
orr_status orr_links_reserve(orr_heap *heap, orr_links *links, uint32_t child, uint32_t parent);

/* `child` has no parent, and there is room. */
void orr_links_attach(orr_links *links, uint32_t child, uint32_t parent);

/* `child` has a parent. */
void orr_links_detach(orr_links *links, uint32_t child);

/* Counts the ancestors. It remembers what it finds, so it needs exclusive access, and all depths
 * together cost linear time between two moves of a subtree. */
uint32_t orr_links_depth(orr_links *links, uint32_t slot);

/* Walks down from every root. Gives the greatest depth, and the number of links that it passed,
 * which is short of `count` exactly if there is a cycle. */
size_t orr_links_walk(const orr_links *links, size_t *reached);

/* The greatest depth, which the walk would give. It takes constant time, and time in proportion to
 * the subtrees that have moved since it was last asked. Any number of readers may call it. */
size_t orr_links_max_depth(orr_heap *heap, orr_links *links);

/* Does a short slice of that work, for a reader who gives way to changes between slices. True once
 * none is left. If changes keep it from ending, one slice does it all. */
bool orr_links_settle(orr_heap *heap, orr_links *links);

void orr_links_free(orr_links *links);

#endif
