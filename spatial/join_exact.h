/* What a join's grids cannot answer: the matches too close to call, and whole lists. */
#ifndef ORR_SPATIAL_JOIN_EXACT_H
#define ORR_SPATIAL_JOIN_EXACT_H

#include "spatial/join.h"

/* Finds all that the entity in a place can match, and for pairs a little more. */
orr_probe orr_join_probe(const orr_spatial_join *join, uint32_t place);

/* Whether the shape in the other grid's `place` is within reach of the one in `own_place`. */
bool orr_join_reaches(const orr_spatial_join *join, uint32_t own_place, uint32_t place);

/* Appends what a grid would find for the aim of the entity in `own_place`, in the order of places:
 * the tree's own depends on its history. */
orr_status orr_join_ask_tree(const orr_spatial_join *join, uint32_t own_place, const orr_aim *aim,
                             orr_vec32 *matches);

#endif
