/* The vector work of changing a tree. */
#ifndef ORR_SPATIAL_TREE_KERNELS_UPKEEP_H
#define ORR_SPATIAL_TREE_KERNELS_UPKEEP_H

#include "spatial/tree/kernels/ranks.h"

/* Ranks a node's lanes by how far they must grow to take `entry`. Growth is measured along the
 * axes, not by volume, which is 0 for points in a line or a plane. `size_weight` of the lane's size
 * settles ties, and keeps entries out of a lane that one giant has blown up. */
KERNEL void rank_growth(frame *at, const float *node, const orr_node_entry *entry,
                        float size_weight)
{
    at->node = node;
    EACH_PART (part) {
        floats cost = {0};
        EACH_AXIS (axis) {
            const floats low = lower(node, axis, part);
            const floats high = upper(node, axis, part);
            cost += greater(low - entry->min[axis], splat(0)) +
                    greater(entry->max[axis] - high, splat(0)) + (high - low) * size_weight;
        }
        at->ranks[part] = rank_if(in_use(node, part), lesser(cost, splat(FLT_MAX)), part);
    }
}

enum { BRANCH_TRIES = 8, LEAF_TRIES = 6 };

#define SIZE_WEIGHT 0x1p-8f
#define UPPER_SIZE_WEIGHT 0x1p-14f

typedef struct choice {
    uint32_t node;
    int32_t rank;
    uint32_t tries_left;
} choice;

/* Looks for the best node `depth` levels below `parent`. A greedy descent goes astray wherever
 * upper nodes overlap, and its mistakes make them overlap more. No node grows less than its parent,
 * so a second branch is seldom worth entering. */
static TARGET void choose_below(const orr_rtree *tree, const orr_node_entry *entry, uint32_t parent,
                                uint32_t depth, choice *best)
{
    frame at;
    rank_growth(&at, orr_node(tree, parent), entry, depth == 1 ? SIZE_WEIGHT : UPPER_SIZE_WEIGHT);
    best->tries_left -= depth == 1;
    for (int32_t next = -1;
         ((next = least_rank_after(&at, next)) | (ORR_NODE_LANES - 1)) < best->rank;) {
        if (depth == 1) {
            best->node = child_of_rank(&at, next);
            best->rank = next;
            return;
        }
        choose_below(tree, entry, child_of_rank(&at, next), depth - 1, best);
        if (best->tries_left == 0) {
            return;
        }
    }
}

/* Where a split would split the branch too, a neighbouring leaf with room is the lesser harm. */
KERNEL uint32_t choose_leaf(const orr_rtree *tree, const orr_node_entry *entry, uint32_t branch)
{
    frame at;
    rank_growth(&at, orr_node(tree, branch), entry, SIZE_WEIGHT);
    int32_t next = least_rank_after(&at, -1);
    const uint32_t best = child_of_rank(&at, next);
    prefetch_node(orr_node(tree, best), 0);
    for (size_t tried = 0; tree->links[branch].used == ALL_LANES && tried < LEAF_TRIES; tried++) {
        if (tree->links[child_of_rank(&at, next)].used != ALL_LANES) {
            return child_of_rank(&at, next);
        }
        next = least_rank_after(&at, next);
    }
    return best;
}

static TARGET uint32_t choose_node(const orr_rtree *tree, orr_node_place top,
                                   const orr_node_entry *entry, uint32_t level)
{
    const uint32_t sought = ORR_MAX(level, 1);
    choice best = {top.node, NO_RANK, BRANCH_TRIES};
    if (top.level > sought) {
        choose_below(tree, entry, top.node, top.level - sought, &best);
    }
    return level == 0 && top.level > 0 ? choose_leaf(tree, entry, best.node) : best.node;
}

/* Flips the magnitude of a negative float, so that floats order as integers do. It is its own
 * inverse. */
#define ORDERED(bits) ((bits) ^ (((bits) >> 31) & INT32_MAX))

/* The least coordinate in use of one plane or, with `flip` all ones, the greatest. */
KERNEL float extreme(const float *node, size_t plane, int32_t flip)
{
    ints least = INT32_MAX + (ints){0};
    EACH_PART (part) {
        const ints bits = (ints)lower(node, plane, part);
        least = lesser_ints(least, choose_ints(in_use(node, part), ORDERED(bits) ^ flip, least));
    }
    const int32_t ordered = least_int(least) ^ flip;
    const int32_t bits = ORDERED(ordered);
    return orr_load_float(&bits, 0);
}

static TARGET orr_node_entry summarise(const orr_rtree *tree, uint32_t index)
{
    const float *node = orr_node(tree, index);
    orr_node_entry entry = {.child = index, .categories = tree->has_categories ? 0 : UINT32_MAX};
    EACH_AXIS (axis) {
        entry.min[axis] = extreme(node, axis, 0);
        entry.max[axis] = extreme(node, DIMENSIONS + axis, -1);
    }
    ORR_EACH_BIT (lane, tree->has_categories ? tree->links[index].used : 0) {
        entry.categories |= orr_children(node, DIMENSIONS)[ORR_NODE_LANES + lane];
    }
    return entry;
}

enum { BOX_FLOATS = 2 * DIMENSIONS, GROUP = 8, GROUP_FLOATS = GROUP * BOX_FLOATS };

/* Among the floats of a group of boxes, a bit for the first of each box. */
#define FIRST_FLOATS ((((uint64_t)1 << GROUP_FLOATS) - 1) / ((1 << BOX_FLOATS) - 1))

/* From a bit for each float of a group to a bit for each box that has any. */
KERNEL uint8_t boxes_with_any(uint64_t bits)
{
    bits |= bits >> DIMENSIONS;
    bits |= bits >> 1 | bits >> (DIMENSIONS - 1);
#if VECTOR_WIDTH == 16
    return (uint8_t)_pext_u64(bits, FIRST_FLOATS);
#else
    /* Some CPUs with AVX2 are slow at that. So the bits close up in pairs, fours and eights. */
    bits &= FIRST_FLOATS;
    bits = (bits | bits >> (BOX_FLOATS - 1)) & (DIMENSIONS == 2 ? 0x03030303 : 0x003003003003);
    bits = (bits | bits >> 2 * (BOX_FLOATS - 1)) & (DIMENSIONS == 2 ? 0x000f000f : 0x00000f00000f);
    return (uint8_t)(bits | bits >> 4 * (BOX_FLOATS - 1));
#endif
}

#if DIMENSIONS == 2
#define BOX_SIDES -INFINITY, -INFINITY, INFINITY, INFINITY
#else
#define BOX_SIDES -INFINITY, -INFINITY, -INFINITY, INFINITY, INFINITY, INFINITY
#endif

/* Boxes are compared as they lie, as one stream of floats, with the lower coordinates negated.
 * Those must not pass their opposites either, which reads DIMENSIONS floats past the group. */
KERNEL uint8_t escapees_of_group(const uint8_t *boxes, const float *fat_boxes)
{
    static const float sides[GROUP_FLOATS] = {BOX_SIDES, BOX_SIDES, BOX_SIDES, BOX_SIDES,
                                              BOX_SIDES, BOX_SIDES, BOX_SIDES, BOX_SIDES};
    uint64_t good = 0;
#pragma GCC unroll 12
    for (size_t at = 0; at < GROUP_FLOATS; at += VECTOR_WIDTH) {
        const floats side = load(sides + at);
        const ints sign = (ints)side & INT32_MIN;
        const floats value = load(boxes + at * sizeof(float));
        const floats opposite = load(boxes + (at + DIMENSIONS) * sizeof(float));
        const verdicts is_within =
            ordered((floats)((ints)value ^ sign), (floats)((ints)load(fat_boxes + at) ^ sign));
        good |= (uint64_t)mask_of(is_within & ordered(value, greater(opposite, side))) << at;
    }
    return boxes_with_any(~good);
}

static TARGET void find_escapees(const void *boxes, const float *fat_boxes, size_t count,
                                 uint8_t *escaped)
{
    const size_t size = BOX_FLOATS * sizeof(float);
    size_t row = 0;
    for (; row + GROUP < count; row += GROUP) {
        escaped[row / GROUP] =
            escapees_of_group((const uint8_t *)boxes + row * size, fat_boxes + row * BOX_FLOATS);
    }
    for (; row < count; row++) {
        const uint8_t *box = (const uint8_t *)boxes + row * size;
        const float *fat = fat_boxes + row * BOX_FLOATS;
        bool inside = true;
        EACH_AXIS (axis) {
            const float low = orr_load_float(box, axis);
            const float high = orr_load_float(box, DIMENSIONS + axis);
            inside &= (fat[axis] <= low) & (low <= high) & (high <= fat[DIMENSIONS + axis]);
        }
        escaped[row / GROUP] |= (uint8_t)(!inside << row % GROUP);
    }
}

static TARGET void find_escaped_points(const void *points, const float *fat_boxes, size_t count,
                                       uint8_t *escaped)
{
    enum { BLOCK = 32 * GROUP };
    float boxes[BLOCK * BOX_FLOATS];
    for (size_t first = 0; first < count; first += BLOCK) {
        const size_t rows = ORR_MIN(count - first, BLOCK);
        for (size_t row = 0; row < rows; row++) {
            EACH_AXIS (axis) {
                boxes[row * BOX_FLOATS + axis] = boxes[row * BOX_FLOATS + DIMENSIONS + axis] =
                    orr_load_float(points, (first + row) * DIMENSIONS + axis);
            }
        }
        find_escapees(boxes, fat_boxes + first * BOX_FLOATS, rows, escaped + first / GROUP);
    }
}

#endif
