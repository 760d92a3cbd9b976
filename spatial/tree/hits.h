/* How the kernels hand their hits to a search. Each call may set its `stopped`. */
#ifndef ORR_SPATIAL_TREE_HITS_H
#define ORR_SPATIAL_TREE_HITS_H

#include "spatial/tree/nodes.h"

/* Hits of a search that does not measure. `is_inner` is their mark, if the probe marks. */
void orr_hits_take(orr_search *search, const orr_rtree *tree, const uint32_t *locations,
                   size_t count, bool is_inner);

/* A hit of a search that measures, within its horizon, which this may bring nearer. `contact` is
 * NULL for a search that has none. */
void orr_hits_offer(orr_search *search, const orr_rtree *tree, uint32_t location, double distance,
                    const orr_contact *contact);

/* The same for several hits that have no contacts, at any distance. It is quickest with the nearest
 * first. */
void orr_hits_offer_many(orr_search *search, const orr_rtree *tree, const uint32_t *locations,
                         const double *distances, size_t count);

#endif
