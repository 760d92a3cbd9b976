/* From a table's current values to the side columns and to entries. Nothing here touches a node, so
 * workers may do it at once for different rows. */
#ifndef ORR_SPATIAL_TREE_ROWS_H
#define ORR_SPATIAL_TREE_ROWS_H

#include "spatial/tree/nodes.h"

/* Fills the side columns of new rows, as left out of the tree, and writes an entry for each that is
 * valid. Gives the number of entries. */
size_t orr_rows_capture(const orr_rtree *tree, orr_row_range range, orr_node_entry *entries);

/* Fills the side columns of the rows of a dynamic tree, and writes an entry for each whose lane
 * must change: it has left its fat box and has been given a new one, has another category, or is
 * not valid, which shows as a NaN. Gives the number of entries, and adds those of the first kind to
 * `escaped`. */
size_t orr_rows_sweep(const orr_rtree *tree, orr_row_range range, orr_node_entry *entries,
                      uint32_t *escaped);

#endif
