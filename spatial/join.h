/* The matches of each entity of one spatial index among those of another, or of itself.
 *
 * Entities are named by their places in the two grids. A list of matches depends only on the grids,
 * and on the lists before it of the same cursor. */
#ifndef ORR_SPATIAL_JOIN_H
#define ORR_SPATIAL_JOIN_H

#include "spatial/grids.h"

typedef struct orr_join_side {
    const orr_spatial_index *index;
    const orr_rtree *twin_tree; /* If the grid has the twin's rows too, or else NULL. */
    const orr_grid *grid;
    const uint8_t *takes_part; /* By place, or NULL if all do. */
} orr_join_side;

/* The tree that has the entity in a place. */
static inline const orr_rtree *orr_join_tree_at(const orr_join_side *side, uint32_t place)
{
    return side->twin_tree != NULL ? orr_spatial_tree_at(side->index, side->grid->locations[place])
                                   : side->index->tree;
}

/* Any number of threads may read it. */
typedef struct orr_spatial_join {
    orr_join_side own;
    orr_join_side other;
    bool is_pairs; /* From shape to shape, and within one index each pair once. */
    double radius;
    size_t limit; /* For each list. */
    bool is_by_id;
    bool only_counts;  /* So the lists may be left unwritten. */
    bool is_symmetric; /* Pairs within one index, and the same entities take part on both sides. */
} orr_spatial_join;

/* One thread's lists, end to end. Zeroed, it is ready. */
typedef struct orr_join_cursor {
    orr_vec32 matches;
    orr_steps steps;
    orr_vec32 near;
    ORR_VEC(float) planes;
    size_t last_count; /* How many were found for the entity before, wanted or not. */
    orr_vec64 lowest;  /* These two are for spatial/join_crowd.h. */
    struct orr_piles *piles;
} orr_join_cursor;

/* Lists those of the places from `first` to `end` that take part and, for pairs, may have a match.
 * `first` is a multiple of 16. Gives their number. */
size_t orr_join_candidates(const orr_spatial_join *join, uint32_t first, uint32_t end,
                           uint32_t *places);

/* Makes a list for each of `count` places in an empty cursor, and sets where each ends. It stops
 * soon after there are `enough` matches, and leaves in `count` how many it has done. */
orr_status orr_join_match(const orr_spatial_join *join, orr_join_cursor *cursor,
                          const uint32_t *places, size_t *count, size_t enough, uint32_t *ends);

void orr_join_cursor_free(orr_join_cursor *cursor);

#endif
