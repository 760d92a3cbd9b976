/* A set of positions to skip, which finds the next that is not in it in logarithmic time. */
#ifndef ORR_BASE_SKIP_SET_H
#define ORR_BASE_SKIP_SET_H

#include "base/vec.h"

enum { ORR_SKIP_LEVELS = 5 };

/* Zeroed, it is empty. The first level has a bit for each position, and each other level a bit for
 * each full word of the one before. Words past a level's end are 0. */
typedef struct orr_skip_set {
    orr_vec64 levels[ORR_SKIP_LEVELS];
} orr_skip_set;

/* After a failure the set is sound, with or without the position. */
orr_status orr_skip_set_add(orr_heap *heap, orr_skip_set *set, size_t position);

void orr_skip_set_remove(orr_skip_set *set, size_t position);

/* For orr_skip_set_next(). */
size_t orr_skip_set_next_in_level(const orr_skip_set *set, size_t level, size_t position);

/* The first position from `position` on that is not in the set. */
static inline size_t orr_skip_set_next(const orr_skip_set *set, size_t position)
{
    return position / 64 < set->levels[0].count ? orr_skip_set_next_in_level(set, 0, position)
                                                : position;
}

void orr_skip_set_free(orr_skip_set *set);

#endif
