/* A tree of bare boxes, for an owner that keeps the shapes and tests them itself.
 *
 * It is a static tree with no table but the back-pointers. An entry's child is any location that
 * those have room for, and its box may be infinite. Of the calls in spatial/tree/rtree.h it takes
 * those that read no row: reserving, removing, relocating, shrinking and destroying. */
#ifndef ORR_SPATIAL_TREE_BOX_TREE_H
#define ORR_SPATIAL_TREE_BOX_TREE_H

#include "spatial/tree/nodes.h"

/* Takes the dimensions, categories, vector path and pool of `config`. `lane_ids` has a u32 for each
 * location, and may serve several trees. */
orr_status orr_box_tree_create(orr_heap *heap, const orr_rtree_config *config,
                               const orr_pages *lane_ids, orr_rtree **tree);

/* Adds entries that are reserved. */
void orr_box_tree_insert(orr_rtree *tree, const orr_node_entry *entries, size_t count);

/* Gives entries new boxes, and leaves the array in disorder. It ends a reservation and needs none:
 * with no memory, searches only get slower. */
void orr_box_tree_move(orr_rtree *tree, orr_node_entry *entries, size_t count);

static inline orr_node_entry orr_box_tree_entry(const orr_rtree *tree, uint32_t location)
{
    return orr_lane_read(tree, *orr_row_lane_id(tree, location), tree->format.dimensions);
}

ORR_INLINE void orr_box_tree_prefetch(const orr_rtree *tree, uint32_t location, size_t dimensions)
{
    const float *lane = orr_lane_floats(tree, *orr_row_lane_id(tree, location));
    for (size_t plane = 0; plane <= 2 * dimensions; plane++) {
        ORR_PREFETCH(lane + plane * ORR_NODE_LANES);
    }
}

/* Gives `test` every entry whose box may hold a hit within the search's horizon, the nearest leaves
 * first. `test` takes the hits, with orr_search_settle(). */
void orr_box_tree_search(orr_search *search, const orr_rtree *tree, orr_candidates_fn *test,
                         void *context);

#endif
