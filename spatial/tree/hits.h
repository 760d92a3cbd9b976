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

/* The id of the worst hit, in a search that keeps the best and has reached its limit. */
orr_entity orr_hits_last(orr_search *search);

/* Nodes, and waste, between two checkpoints. Most searches end before the first. */
enum { ORR_CHECKPOINT = 64 };

/* Makes `tree` the one that is searched. False if there is nothing to do. */
ORR_INLINE bool orr_search_turn_to(orr_search *search, const orr_rtree *tree, orr_admit_fn *admit,
                                   void *context)
{
    if (search->stopped || tree->height == 0) {
        return false;
    }
    search->admit = admit;
    search->context = context;
    search->kernels = tree->kernels;
    search->hidden = search->waste = 0;
    search->checkpoint = search->visited + ORR_CHECKPOINT;
    return true;
}

/* Other threads write notes too, so what a callback sees must not depend on them. */
ORR_INLINE bool orr_search_uses_notes(const orr_search *search)
{
    return search->keeps_best && !search->shows_ties;
}

/* Whether it is time for one of the two calls below. A kernel asks between its leaves. */
ORR_INLINE bool orr_search_is_due(const orr_search *search)
{
    return ORR_UNLIKELY(search->visited + search->waste >= search->checkpoint);
}

/* False if the search has stopped. The tree must then not be read again. */
bool orr_search_pause(orr_search *search);

/* The same, but also false if the kernel should give the nodes that it has yet to read to
 * orr_walk_from(). */
bool orr_search_goes_on(orr_search *search);

enum { ORR_MOST_WAITING = 2 * ORR_NODE_LANES * ORR_MAX_HEIGHT };

/* Nodes, of which none is the root or is below another. */
typedef struct orr_frontier {
    size_t count;
    orr_node_place places[ORR_MOST_WAITING];
} orr_frontier;

void orr_walk_from(orr_search *search, const orr_rtree *tree, const orr_frontier *frontier);

#endif
