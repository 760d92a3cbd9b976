/* The shapes that a tree answers by, for those that search them without its nodes. */
#ifndef ORR_SPATIAL_TREE_MEASURE_H
#define ORR_SPATIAL_TREE_MEASURE_H

#include "spatial/shapes/exact_turned.h"
#include "spatial/tree/rtree.h"

/* The side column of shapes, if those are upright points or boxes of floats, or else NULL. */
const orr_pages *orr_rtree_float_shapes(const orr_rtree *tree);

/* Writes a dense box of finite floats for each row: its bounds as far as floats go, or NaN if it is
 * out of the tree. */
void orr_rtree_bounds(const orr_rtree *tree, orr_row_range range, float *boxes);

/* The rest are for rows that are in the tree. */

uint32_t orr_rtree_category(const orr_rtree *tree, uint32_t location);

typedef struct orr_body {
    orr_solid solid; /* Only the bounds, if it is turned. */
    bool is_turned;
    orr_turned_box box;
} orr_body;

void orr_rtree_body(const orr_rtree *tree, uint32_t location, orr_body *body);

/* From a box, radius or around probe, with the same bits as a search of the tree. */
double orr_body_distance(const orr_body *body, const orr_probe *probe);

/* Between the nearest points of two bodies. */
double orr_bodies_distance(const orr_body *a, const orr_body *b, uint32_t dimensions);

#endif
