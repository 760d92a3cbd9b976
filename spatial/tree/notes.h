/* What searches have learnt about a tree's nodes, for all later searches: which lane leads to the
 * lowest id below a node, and whether all the shapes below it are the same, as in a pile.
 *
 * No box can tell those, so without them a search has to read every row that ties with its last
 * hit. Only searches that meet many ties write notes, and the changes of a tree that has none pay
 * one test. A change forgets the notes above it, and no others.
 *
 * Invariant, checked by orr_rtree_validate(): a note is true, and so are those of all nodes below.
 *
 * Any number of searches may write notes at once, since all would write the same. */
#ifndef ORR_SPATIAL_TREE_NOTES_H
#define ORR_SPATIAL_TREE_NOTES_H

#include "spatial/tree/nodes.h"

typedef struct orr_node_note {
    uint32_t lowest; /* The lane id of the row with the lowest id; ORR_NOWHERE if not known. */
    bool is_pile;
} orr_node_note;

orr_node_note orr_note_read(const orr_rtree *tree, orr_node_place place);

/* Gives a node its note, if it is a leaf or all of its children have theirs. */
void orr_note_make(const orr_rtree *tree, orr_node_place place);

/* Whether a node has no note, or the one that it would be given now. */
bool orr_note_is_true(const orr_rtree *tree, orr_node_place place);

/* For the function below. */
void orr_notes_forget_from(orr_rtree *tree, uint32_t node);

/* Before a change to the lanes of a node, or to the shape of one of its rows. */
ORR_INLINE void orr_notes_forget(orr_rtree *tree, uint32_t node)
{
    if (ORR_UNLIKELY(atomic_load_explicit(&tree->own_notes.are_in_use, memory_order_relaxed))) {
        orr_notes_forget_from(tree, node);
    }
}

/* Before any of these rows may get another shape. */
void orr_notes_forget_rows(orr_rtree *tree, const orr_row_range *ranges, size_t range_count);

#endif
