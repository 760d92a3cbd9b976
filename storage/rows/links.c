#include "storage/rows/links.h"

#include <sched.h>

#ifdef ORR_CHECKED
enum { SETTLED_PER_SLICE = 4 };
#else
enum { SETTLED_PER_SLICE = 256 };
#endif

/* The census has room for this many levels more than it has needed. */
enum { SPARE_LEVELS = 16 };

enum { MOST_STEPS_PER_SLOT = 4 };

static orr_status reserve_slot(orr_heap *heap, orr_links *links, uint32_t slot)
{
    return orr_links_find(links, slot) != NULL ? ORR_OK : orr_links_make_room(heap, links, slot);
}

orr_status orr_links_reserve(orr_heap *heap, orr_links *links, uint32_t child, uint32_t parent)
{
    ORR_TRY(
        ORR_VEC_EXTEND(heap, &links->census.counts, (size_t)links->census.deepest + SPARE_LEVELS));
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

static void unsettle(orr_links *links, uint32_t slot, bool leads_siblings)
{
    orr_link *link = orr_links_at(links, slot);
    link->leads_siblings |= leads_siblings;
    if (link->next_unsettled == 0) {
        link->next_unsettled = links->census.unsettled != 0 ? links->census.unsettled : slot;
        links->census.unsettled = slot;
    }
}

static uint32_t level_due(const orr_links *links, const orr_link *link)
{
    return link->parent != 0 ? orr_links_at(links, link->parent)->level + 1u : 0;
}

/* The census has room for `level`. */
static void set_level(orr_census *census, orr_link *link, uint32_t level)
{
    census->counts.items[link->level]--;
    census->counts.items[level]++;
    census->deepest = ORR_MAX(census->deepest, level);
    link->level = level & INT32_MAX;
}

static void note_move(orr_links *links, uint32_t slot, orr_link *moved)
{
    const uint32_t level = level_due(links, moved);
    if (moved->first_child == 0 && level < links->census.counts.count) {
        set_level(&links->census, moved, level);
    } else {
        unsettle(links, slot, false);
    }
    forget_depths(links, moved);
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
    note_move(links, child, link);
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
    if (link->leads_siblings && link->next != 0) {
        unsettle(links, link->next, true);
    }
    link->leads_siblings = false;
    link->parent = link->next = link->previous = 0;
    links->count--;
    note_move(links, child, link);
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

/* With `census`, it also counts the slots below the root afresh. */
static size_t walk_tree(const orr_links *links, orr_link *root, orr_census *census, size_t *reached)
{
    size_t deepest = 0;
    size_t depth = 0;
    for (orr_link *link = root;; ++*reached) {
        if (census != NULL) {
            set_level(census, link, (uint32_t)depth);
            link->leads_siblings = false;
            link->next_unsettled = 0;
        }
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

static size_t walk_all(const orr_links *links, orr_census *census, size_t *reached)
{
    size_t deepest = 0;
    *reached = 0;
    for (size_t page = 0; page < links->pages.count; page++) {
        orr_link *link = (orr_link *)links->pages.items[page];
        for (uint32_t row = 0; link != NULL && row < ORR_PAGE_ROWS; row++) {
            if (link[row].parent == 0) {
                const size_t depth = walk_tree(links, &link[row], census, reached);
                deepest = ORR_MAX(deepest, depth);
            }
        }
    }
    return deepest;
}

size_t orr_links_walk(const orr_links *links, size_t *reached)
{
    return walk_all(links, NULL, reached);
}

static orr_status settle_one(orr_heap *heap, orr_links *links)
{
    orr_census *census = &links->census;
    const uint32_t slot = census->unsettled;
    orr_link *link = orr_links_at(links, slot);
    const uint32_t level = level_due(links, link);
    ORR_TRY(ORR_VEC_EXTEND(heap, &census->counts, (size_t)level + 1));
    census->unsettled = link->next_unsettled != slot ? link->next_unsettled : 0;
    link->next_unsettled = 0;
    if (link->leads_siblings && link->next != 0) {
        unsettle(links, link->next, true);
    }
    link->leads_siblings = false;
    if (level != link->level && link->first_child != 0) {
        unsettle(links, link->first_child, true);
    }
    set_level(census, link, level);
    return ORR_OK;
}

static orr_status settle_all(orr_heap *heap, orr_links *links)
{
    size_t reached;
    const size_t deepest = walk_all(links, NULL, &reached);
    ORR_TRY(ORR_VEC_EXTEND(heap, &links->census.counts, deepest + 1));
    walk_all(links, &links->census, &reached);
    links->census.unsettled = 0;
    return ORR_OK;
}

static size_t slot_room(const orr_links *links)
{
    return links->pages.count * ORR_PAGE_ROWS;
}

/* A subtree that is settled before one that it is in is settled again. An unlucky order of many
 * would take quadratic time, so there is a limit. */
static orr_status settle_slice(orr_heap *heap, orr_links *links)
{
    orr_census *census = &links->census;
    if (census->unsettled != 0 && census->steps > MOST_STEPS_PER_SLOT * slot_room(links)) {
        ORR_TRY(settle_all(heap, links));
    }
    for (size_t step = 0; step < SETTLED_PER_SLICE && census->unsettled != 0; step++) {
        ORR_TRY(settle_one(heap, links));
        census->steps++;
    }
    census->steps = census->unsettled != 0 ? census->steps : 0;
    return ORR_OK;
}

/* Nobody has it for longer than a slice. */
static void take_census(orr_census *census)
{
    while (atomic_exchange_explicit(&census->is_taken, true, memory_order_acquire)) {
        sched_yield();
    }
}

static void leave_census(orr_census *census)
{
    atomic_store_explicit(&census->is_taken, false, memory_order_release);
}

bool orr_links_settle(orr_heap *heap, orr_links *links)
{
    take_census(&links->census);
    const bool is_over = settle_slice(heap, links) != ORR_OK || links->census.unsettled == 0;
    leave_census(&links->census);
    return is_over;
}

size_t orr_links_max_depth(orr_heap *heap, orr_links *links)
{
    orr_census *census = &links->census;
    size_t reached;
    while (!orr_links_settle(heap, links)) {
    }
    take_census(census);
    while (census->deepest > 0 && census->counts.items[census->deepest] == 0) {
        census->deepest--;
    }
    const bool had_memory = census->unsettled == 0;
    const size_t deepest = census->deepest;
    leave_census(census);
    return had_memory ? deepest : orr_links_walk(links, &reached);
}

void orr_links_free(orr_links *links)
{
    orr_map_free(&links->sparse);
    for (size_t page = 0; page < links->pages.count; page++) {
        orr_free(links->pages.items[page]);
    }
    ORR_VEC_FREE(&links->pages);
    ORR_VEC_FREE(&links->census.counts);
}
