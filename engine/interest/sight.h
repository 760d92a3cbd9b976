/* What one observer sees now: a search of a grid or of the tree, under its filter. */
#ifndef ORR_ENGINE_INTEREST_SIGHT_H
#define ORR_ENGINE_INTEREST_SIGHT_H

#include "engine/interest/members.h"
#include "txn/filter.h"

typedef struct orr_sight {
    const orr_world *world;
    const orr_spatial_index *index;
    const orr_grid *grid; /* Or NULL. */
    const orr_probe *region;
    const orr_filter *filter;
    size_t expected; /* About how many it will see. */
    bool is_new;     /* A member may be the one to ignore. */
} orr_sight;

/* One thread's working memory, which holds the sighting until the next. */
typedef struct orr_sight_memory {
    orr_results results;
    orr_vec32 indexes;
} orr_sight_memory;

orr_status orr_sight_look(const orr_sight *sight, orr_sight_memory *memory, orr_sighting *seen);

#endif
