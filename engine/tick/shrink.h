/* Giving memory back once the world has lost most of its entities.
 *
 * A round starts when the world has had at most half of its peak for a whole tick, so a population
 * that is steady, or that comes and goes within two ticks, never starts one. A round takes one
 * fence or several, and starts again if the world halves again. It changes no answer, no location
 * and no id that will be given out. When a tree is packed depends only on counts of rows, so trees
 * come out the same in every run. */
#ifndef ORR_ENGINE_TICK_SHRINK_H
#define ORR_ENGINE_TICK_SHRINK_H

#include "storage/rows/world.h"

struct orr_fence_state;

/* Belongs to one state. Zeroed, it is ready. */
typedef struct orr_shrinker {
    size_t peak; /* The most entities that there has been room for since the last round began. */
    size_t direct_slots; /* As of the last fence. */
    bool is_under_way;
    size_t step;
    size_t position; /* In that step. */
} orr_shrinker;

/* Call it once in each fence, while no commit can run. Readers may. It costs a few comparisons. */
bool orr_shrink_is_due(orr_shrinker *shrinker, orr_world *world);

/* If it is, call this with exclusive access, and not during a pass. It does a part of the round.
 * It cannot fail: whatever it has no memory to move stays where it is. */
void orr_shrink(struct orr_fence_state *fence);

#endif
