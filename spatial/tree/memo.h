/* What one reader has learnt about a tree of which an overlay hides some rows from it.
 *
 * For each node that it has walked, it knows the lowest id below that is not hidden. For each of
 * its last few questions, it also knows the best hit below. Hiding more rows only makes the truth
 * worse than these, so they stay good as bounds. A loop that takes the best hit, hides it and asks
 * again then reads one path of the tree each time.
 *
 * It belongs to one thread at a time. */
#ifndef ORR_SPATIAL_TREE_MEMO_H
#define ORR_SPATIAL_TREE_MEMO_H

#include "spatial/tree/search.h"

/* A hit's place in a search's order: by distance, and then by id. */
typedef struct orr_standing {
    double distance;
    orr_entity entity;
} orr_standing;

/* After every hit. */
#define ORR_NO_HIT ((orr_standing){INFINITY, UINT64_MAX})

ORR_INLINE bool orr_stands_before(orr_standing a, orr_standing b)
{
    return a.distance != b.distance ? a.distance < b.distance : a.entity < b.entity;
}

/* Of the rows below a node that are not hidden. Zeroed, it says nothing. */
typedef struct orr_outlook {
    orr_standing best; /* No hit stands before this, */
    orr_entity lowest; /* and no row has a lower id. */
} orr_outlook;

/* NULL if there is no memory. */
orr_search_memo *orr_memo_create(orr_heap *heap);

/* NULL is harmless. */
void orr_memo_destroy(orr_search_memo *memo);

/* Comes before the calls below, for each search. `filter` may be NULL. The memo is emptied if the
 * tree has changed, or `reveals` has: the owner's count of the rows that it has stopped hiding. */
void orr_memo_begin(orr_search_memo *memo, const orr_search *search, const orr_filter *filter,
                    const orr_rtree *tree, uint64_t reveals);

/* Says that so many rows may no longer be ruled out. True if each must then be passed to the call
 * after it. */
bool orr_memo_prepare_to_forget(orr_search_memo *memo, size_t rows);
void orr_memo_forget_row(orr_search_memo *memo, const orr_rtree *tree, uint32_t location);

orr_outlook orr_memo_read(const orr_search_memo *memo, uint32_t node);

/* Does nothing if there is no memory. */
void orr_memo_write(orr_search_memo *memo, uint32_t node, const orr_outlook *outlook);

#endif
