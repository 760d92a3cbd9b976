/* The shapes that a tree answers by, for those that search them without its nodes. */
#ifndef ORR_SPATIAL_TREE_MEASURE_H
#define ORR_SPATIAL_TREE_MEASURE_H

#include "spatial/shapes/body.h"
#include "spatial/tree/rtree.h"

/* The side column of shapes, if those are upright points or boxes of floats, or else NULL. */
const orr_pages *orr_rtree_float_shapes(const orr_rtree *tree);

/* Writes a dense box of finite floats for each row: its bounds as far as floats go, or NaN if it is
 * out of the tree. */
void orr_rtree_bounds(const orr_rtree *tree, orr_row_range range, float *boxes);

/* Gives each row's shape and then any OBB, densely: in `scratch`, unless the tree keeps them so.
 * The shape of a row that is out of the tree is not valid. */
const uint8_t *orr_rtree_rows_as_indexed(const orr_rtree *tree, orr_row_range range,
                                         uint8_t *scratch);

/* Writes each row's category, which means nothing if it is out of the tree. */
void orr_rtree_categories(const orr_rtree *tree, orr_row_range range, uint32_t *categories);

/* The rest are for rows that are in the tree. */

uint32_t orr_rtree_category(const orr_rtree *tree, uint32_t location);

void orr_rtree_body(const orr_rtree *tree, uint32_t location, orr_body *body);

/* The longest side of the row's leaf, which tells how closely the rows lie there. INFINITY if that
 * is the only leaf. */
float orr_rtree_leaf_width(const orr_rtree *tree, uint32_t location);

#endif
