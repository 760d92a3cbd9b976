/* The order in which the transform pass computes the rows of some chunks: a level at a time, and
 * every row after its parent.
 *
 * A row's level is its depth, unless its parent is an earlier row of its chunk: then it shares the
 * parent's. Families that were spawned together are so computed in one sweep of their memory, and
 * not in one for each generation. */
#ifndef ORR_ENGINE_TICK_TRANSFORM_ORDER_H
#define ORR_ENGINE_TICK_TRANSFORM_ORDER_H

#include "spatial/pose/pose.h"
#include "storage/rows/world.h"

typedef ORR_VEC(orr_pose_job) orr_transform_jobs;

/* Zeroed, it is empty. */
typedef struct orr_depth_set {
    orr_bytes has; /* By depth. */
    size_t count;
    uint32_t least; /* Of its members, if it has any. */
    uint32_t most;
} orr_depth_set;

static inline void orr_depth_set_clear(orr_depth_set *set)
{
    if (set->count > 0) {
        memset(set->has.items + set->least, 0, (size_t)set->most - set->least + 1);
        set->count = 0;
    }
}

static inline orr_status orr_depth_set_add(orr_heap *heap, orr_depth_set *set, uint32_t depth)
{
    ORR_TRY(ORR_VEC_EXTEND(heap, &set->has, (size_t)depth + 1));
    if (!set->has.items[depth]) {
        set->has.items[depth] = true;
        set->least = set->count > 0 ? ORR_MIN(set->least, depth) : depth;
        set->most = set->count > 0 ? ORR_MAX(set->most, depth) : depth;
        set->count++;
    }
    return ORR_OK;
}

/* Zeroed, it is empty. It holds until a row moves or a link changes. */
typedef struct orr_transform_order {
    orr_transform_jobs jobs; /* By level, and within that by chunk. */
    orr_vec32
        level_ends; /* In `jobs`. Unless it keeps depths, from the first level that has any. */
    orr_depth_set reached; /* The depths of the jobs. */
    orr_vec32 depths;      /* Of each row, chunk after chunk. Empty unless it was asked for. */
    orr_vec32 levels;      /* Likewise, while it is being made. */
} orr_transform_order;

/* While nothing else changes the world: orders the rows of whole chunks that have transforms. */
orr_status orr_transform_order_make(orr_transform_order *order, orr_world *world,
                                    const orr_row_ranges *chunks, bool keeps_depths);

void orr_transform_order_free(orr_transform_order *order);

#endif
