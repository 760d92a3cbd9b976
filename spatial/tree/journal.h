/* A tree's journal: the bounds that rows had and have, for each change since it was last started.
 *
 * It has a fixed capacity, so noting a change cannot fail. Past that it only knows that it is full.
 * Workers may note changes at once, so their order means nothing. */
#ifndef ORR_SPATIAL_TREE_JOURNAL_H
#define ORR_SPATIAL_TREE_JOURNAL_H

#include "spatial/tree/nodes.h"

static inline bool orr_journal_is_open(const orr_rtree *tree)
{
    return atomic_load_explicit(&tree->journal->count, memory_order_relaxed) <
           tree->journal->capacity;
}

/* For a change to any number of rows. */
static inline void orr_journal_fill(orr_rtree *tree)
{
    tree->journal->count = tree->journal->capacity;
}

/* The shapes are of the tree's format. NULL, or one that is not valid, stands for none. */
void orr_journal_note(const orr_rtree *tree, const void *before, const void *after);

/* A row of an open journal's tree arrives with the shape that it answers by, or leaves with it. */
void orr_journal_note_row(const orr_rtree *tree, uint32_t location, bool arrives);

#endif
