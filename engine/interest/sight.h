/* What one observer sees now, in a grid or in the tree, and how that differs from its set. */
#ifndef ORR_ENGINE_INTEREST_SIGHT_H
#define ORR_ENGINE_INTEREST_SIGHT_H

#include "engine/interest/members.h"
#include "spatial/grids.h"
#include "txn/filter.h"

typedef struct orr_sight {
    const orr_world *world;
    const orr_spatial_index *index;
    const orr_rtree *twin_tree; /* Or NULL. It is searched too, and then there is no grid. */
    const orr_grid *grid;       /* Or NULL. */
    const orr_vec32 *places_by_slot;
    const orr_probe *region; /* NULL if it is empty. */
    const orr_filter *filter;
    /* A member may have been destroyed, or have left the tree, or no longer pass the filter. */
    bool doubts_members;
} orr_sight;

/* One thread's working memory. */
typedef struct orr_sight_memory {
    orr_results results;
    orr_vec32 places;
    orr_steps steps;
    orr_difference difference;
} orr_sight_memory;

/* Leaves the difference in the memory, ready to be applied. */
orr_status orr_sight_compare(const orr_sight *sight, orr_members *members,
                             orr_sight_memory *memory);

void orr_sight_memory_free(orr_sight_memory *memory);

#endif
