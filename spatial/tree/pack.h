/* Sort-Tile-Recursive packing, of a whole tree or of its most changed parts. */
#ifndef ORR_SPATIAL_TREE_PACK_H
#define ORR_SPATIAL_TREE_PACK_H

#include "spatial/tree/nodes.h"

/* Entries, and as much room again to sort them through. */
typedef struct orr_run {
    orr_node_entry *entries;
    orr_node_entry *spare;
    size_t count;
} orr_run;

/* Cuts a run into `count` tiles, at most ORR_NODE_LANES, of equal numbers and as square as they
 * come. Each tile lies in one of the run's two arrays, and has its part of the other as its spare.
 */
void orr_tile(orr_run run, size_t count, orr_run *tiles);

/* How many of `total` entries lie in the tiles before `tile`. It does not depend on their boxes. */
static inline size_t orr_tile_start(size_t total, size_t count, size_t tile)
{
    return total * tile / count;
}

/* Makes the tree's scratch hold a run of `count` entries. What it held is lost. */
orr_status orr_scratch_reserve(orr_rtree *tree, size_t count);

static inline orr_run orr_scratch_run(const orr_rtree *tree, size_t count)
{
    return (orr_run){tree->scratch.items, tree->scratch.items + count, count};
}

/* Gives back a scratch that is larger than the upkeep of a tree needs. */
void orr_scratch_trim(orr_rtree *tree);

/* The most nodes that packing `count` entries takes. */
size_t orr_nodes_for_packing(size_t count);

/* The entries that packing puts under a node with so many levels below it. */
size_t orr_pack_capacity(const orr_rtree *tree, uint32_t levels_below);

/* The children that packing gives a node over `count` entries, with at least one level below it. */
size_t orr_pack_children(const orr_rtree *tree, size_t count, uint32_t levels_below);

/* The levels that packing puts below the root over `count` entries. */
uint32_t orr_pack_levels_below(const orr_rtree *tree, size_t count);

/* Builds a subtree whose top is at `level`, and whose nodes at `base` hold the run's entries. The
 * nodes are those from `*next` on, parents first, or are taken from the tree if `next` is NULL. */
orr_node_entry orr_pack_subtree(orr_rtree *tree, orr_run run, uint32_t level, uint32_t base,
                                uint32_t *next);

/* The reverse: releases the nodes from `node` down to `base`, and copies the entries there to
 * `out`. Gives their end. */
orr_node_entry *orr_unpack_subtree(orr_rtree *tree, uint32_t node, uint32_t level, uint32_t base,
                                   orr_node_entry *out);

/* The same two from the root, with `count` entries in the scratch. */
void orr_pack_root(orr_rtree *tree, size_t count, uint32_t base);
size_t orr_unpack_root(orr_rtree *tree, uint32_t base);

/* Replaces the whole tree with one of the first `kept` entries of the scratch and the rows of
 * `ranges`. The scratch and the nodes for them are reserved. */
void orr_pack_all(orr_rtree *tree, size_t kept, const orr_row_range *ranges, size_t range_count);

/* The width below which a swept box usually gets through a leaf, or 0 if not even a ray does. */
double orr_clearance(const orr_rtree *tree);

/* Packs the most changed subtrees, as far as the repack budget goes, and for no longer than in
 * proportion to `work`, the entries that the caller changes. */
orr_status orr_repack(orr_rtree *tree, size_t work);

#endif
