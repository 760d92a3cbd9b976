/* Taking the lanes of a node in order, without sorting them.
 *
 * A lane's rank is the bits of a float that is not negative, with the lane in place of the lowest
 * four, so that one vector minimum finds both. That rounds the float down. */
#ifndef ORR_SPATIAL_TREE_KERNELS_RANKS_H
#define ORR_SPATIAL_TREE_KERNELS_RANKS_H

#include "spatial/tree/kernels/lanes.h"

#define NO_RANK INT32_MAX

KERNEL int32_t bits_of(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

KERNEL float float_of(int32_t bits)
{
    return orr_load_float(&bits, 0);
}

/* All ones in the lanes of a register whose bits are set in the low end of `mask`. */
KERNEL ints lanes_of(uint32_t mask)
{
    static const int32_t bits[ORR_NODE_LANES] = {1,   2,   4,    8,    16,   32,   64,    128,
                                                 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    return ((ints)load(bits) & (int32_t)(mask & ALL_LANES)) != 0;
}

KERNEL ints rank(floats values, size_t part)
{
    static const int32_t lanes[ORR_NODE_LANES] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                  8, 9, 10, 11, 12, 13, 14, 15};
    return ((ints)values & (INT32_MAX & -ORR_NODE_LANES)) | (ints)load(lanes + part * VECTOR_WIDTH);
}

KERNEL ints lane_ids_of(uint32_t node, size_t part)
{
    return rank(splat(0), part) | (int32_t)orr_lane_id(node, 0);
}

KERNEL ints rank_if(ints condition, floats values, size_t part)
{
    return choose_ints(condition, rank(values, part), NO_RANK + (ints){0});
}

KERNEL size_t lane_of_rank(int32_t ranked)
{
    return (size_t)ranked % ORR_NODE_LANES;
}

/* A node on the way down. */
typedef struct frame {
    ints ranks[PARTS];
    const float *node;
    uint32_t index; /* Of the node. */
    int32_t next;   /* The least rank not yet entered. */
} frame;

KERNEL uint32_t child_of_rank(const frame *at, int32_t ranked)
{
    return orr_children(at->node, DIMENSIONS)[lane_of_rank(ranked)];
}

KERNEL int32_t least_rank(const frame *at)
{
    ints least = at->ranks[0];
    EACH_PART (part) {
        least = part == 0 ? least : lesser_ints(least, at->ranks[part]);
    }
    return least_int(least);
}

KERNEL int32_t least_rank_after(const frame *at, int32_t taken)
{
    ints least = NO_RANK + (ints){0};
    EACH_PART (part) {
        const ints ranks = at->ranks[part];
        least = lesser_ints(least, choose_ints(ranks > taken, ranks, NO_RANK + (ints){0}));
    }
    return least_int(least);
}

KERNEL uint32_t ranked_within(const frame *at, int32_t last)
{
    uint32_t mask = 0;
    EACH_PART (part) {
        mask |= not_zero(at->ranks[part] <= last) << part * VECTOR_WIDTH;
    }
    return mask;
}

#endif
