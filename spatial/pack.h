/* Sort-Tile-Recursive packing, of a whole tree or of its worn parts. */
#ifndef ORR_SPATIAL_PACK_H
#define ORR_SPATIAL_PACK_H

#include "spatial/nodes.h"

/* Entries, and as much room again to sort them through. */
typedef struct orr_run {
    orr_entry *entries;
    orr_entry *spare;
    size_t count;
} orr_run;

/* Cuts a run into `count` tiles, at most ORR_SLOTS, of equal numbers and as square as they come.
 * Each tile lies in one of the run's two arrays, and has its part of the other as its spare. */
void orr_tile(orr_run run, size_t count, orr_run *tiles);

/* Makes the tree's scratch hold a run of `count` entries. What it held is lost. */
orr_status orr_scratch_reserve(orr_rtree *tree, size_t count);

/* Gives back a scratch that is larger than the upkeep of a tree needs. */
void orr_scratch_trim(orr_rtree *tree);

/* The most nodes that packing `count` entries takes. */
size_t orr_nodes_for_packing(size_t count);

/* Copies the entries of the leaves to the scratch, and gives how many there are. */
size_t orr_pack_gather(orr_rtree *tree);

/* Replaces the whole tree with one of the first `count` entries of the scratch. */
void orr_pack_all(orr_rtree *tree, size_t count);

/* Packs the most worn districts, as far as the tree's credit goes, and for no longer than in
 * proportion to `work`, the entries that the caller changes. */
orr_status orr_repack(orr_rtree *tree, size_t work);

#endif
