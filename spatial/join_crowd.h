/* A join's entities that have far more matches than it will list.
 *
 * A grid finds every match, so in a pile its work is quadratic. The lowest few ids come from the
 * tree instead, which passes over the higher ones. Counts, and pairs, come from one list of
 * matches that all entities of the same shape share. */
#ifndef ORR_SPATIAL_JOIN_CROWD_H
#define ORR_SPATIAL_JOIN_CROWD_H

#include "spatial/join.h"

/* How many matches make a crowd, or SIZE_MAX if the join lists them all anyway. */
size_t orr_crowd_size(const orr_spatial_join *join);

/* Whether the function below can serve the entity in `place`. */
bool orr_crowd_can_match(const orr_spatial_join *join, uint32_t place);

/* Appends its finished list to the cursor's or, if the join only counts, adds its length to
 * `unlisted`. */
orr_status orr_crowd_match(const orr_spatial_join *join, orr_join_cursor *cursor, uint32_t place,
                           size_t *unlisted);

/* NULL is harmless. */
void orr_piles_destroy(struct orr_piles *piles);

#endif
