/* Filtering, ordering and cutting the lists that a join's grid has found. */
#ifndef ORR_SPATIAL_JOIN_LISTS_H
#define ORR_SPATIAL_JOIN_LISTS_H

#include "spatial/join.h"

/* Whether a grid finds some that are not wanted. */
static inline bool orr_join_sifts(const orr_spatial_join *join)
{
    return join->other.takes_part != NULL ||
           (join->is_pairs && join->own.grid == join->other.grid && !join->is_symmetric);
}

/* Closes up the wanted ones of a place's matches, and gives how many they are. */
size_t orr_join_sift(const orr_spatial_join *join, uint32_t place, uint32_t *matches, size_t count);

/* Takes the lists of `count` places, which lie just past the end of `matches`, into it. Their
 * `ends` come counted from that end, and are left counted from the start. */
orr_status orr_join_keep_lists(const orr_spatial_join *join, const uint32_t *places, size_t count,
                               orr_vec32 *matches, uint32_t *ends);

#endif
