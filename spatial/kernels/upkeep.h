/* The vector work of changing a tree. */
#ifndef ORR_SPATIAL_KERNELS_UPKEEP_H
#define ORR_SPATIAL_KERNELS_UPKEEP_H

#include "spatial/kernels/lanes.h"

/* Growth is measured along the axes, not by volume, which is 0 for points in a line or a plane. A
 * trace of the slot's size settles ties, and keeps entries out of a slot that one giant has blown
 * up. */
static TARGET uint32_t choose_node(const orr_rtree *tree, const orr_entry *entry, uint32_t level)
{
    uint32_t chosen = tree->root;
    for (uint32_t above = tree->height - 1; above > level; above--) {
        const float *node = orr_node(tree, chosen);
        ints least = NO_RANK + (ints){0};
        EACH_PART (part) {
            floats cost = {0};
            EACH_AXIS (axis) {
                const floats low = lower(node, axis, part);
                const floats high = upper(node, axis, part);
                cost += greater(low - entry->min[axis], splat(0)) +
                        greater(entry->max[axis] - high, splat(0)) + (high - low) * 0x1p-8f;
            }
            least =
                lesser_ints(least, rank_if(in_use(node, part), lesser(cost, splat(FLT_MAX)), part));
        }
        chosen = orr_children(node, DIMENSIONS)[slot_of_rank(least_int(least))];
        prefetch_node(orr_node(tree, chosen), 0);
        ORR_PREFETCH(&tree->links[chosen]);
    }
    return chosen;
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

static TARGET orr_entry summarise(const orr_rtree *tree, uint32_t index)
{
    const float *node = orr_node(tree, index);
    orr_entry entry = {.child = index, .categories = tree->has_categories ? 0 : UINT32_MAX};
    EACH_AXIS (axis) {
        entry.min[axis] = extreme(node, axis, 0);
        entry.max[axis] = extreme(node, DIMENSIONS + axis, -1);
    }
    ORR_EACH_BIT (slot, tree->has_categories ? tree->links[index].used : 0) {
        entry.categories |= orr_children(node, DIMENSIONS)[ORR_SLOTS + slot];
    }
    return entry;
}

enum { BOX_FLOATS = 2 * DIMENSIONS, GROUP = 8, GROUP_FLOATS = GROUP * BOX_FLOATS };

/* Among the floats of a group of boxes, a bit for the first of each box. */
#define FIRST_FLOATS ((((uint64_t)1 << GROUP_FLOATS) - 1) / ((1 << BOX_FLOATS) - 1))
#define LOWER_FLOATS (FIRST_FLOATS * ((1 << DIMENSIONS) - 1))

/* From a bit for each float of a group to a bit for each box that has any. */
KERNEL uint8_t boxes_with_any(uint64_t bits)
{
    bits |= bits >> DIMENSIONS;
    bits |= bits >> 1 | bits >> (DIMENSIONS - 1);
#if VECTOR_WIDTH == 16
    return (uint8_t)_pext_u64(bits, FIRST_FLOATS);
#else
    uint64_t boxes = 0;
#pragma GCC unroll 8
    for (size_t box = 0; box < GROUP; box++) {
        boxes |= (bits >> box * BOX_FLOATS & 1) << box;
    }
    return (uint8_t)boxes;
#endif
}

/* Boxes are compared as they lie, as one stream of floats, and the masks sort out which were lower
 * coordinates. That reads DIMENSIONS floats past the group. */
KERNEL uint8_t escapees_of_group(const uint8_t *boxes, const float *fat_boxes, uint8_t *copy)
{
    uint64_t good_lower = 0;
    uint64_t good_upper = 0;
#pragma GCC unroll 12
    for (size_t at = 0; at < GROUP_FLOATS; at += VECTOR_WIDTH) {
        const floats value = load(boxes + at * sizeof(float));
        const floats opposite = load(boxes + (at + DIMENSIONS) * sizeof(float));
        const floats fat = load(fat_boxes + at);
        good_lower |= (uint64_t)(at_most(fat, value) & at_most(value, opposite)) << at;
        good_upper |= (uint64_t)at_most(value, fat) << at;
        if (copy != NULL) {
            memcpy(copy + at * sizeof(float), &value, sizeof value);
        }
    }
    return boxes_with_any((~good_lower & LOWER_FLOATS) |
                          (~good_upper & LOWER_FLOATS << DIMENSIONS));
}

static TARGET void find_escapees(const void *boxes, const float *fat_boxes, size_t count,
                                 void *copy, uint8_t *escaped)
{
    const size_t size = BOX_FLOATS * sizeof(float);
    size_t row = 0;
    for (; row + GROUP < count; row += GROUP) {
        escaped[row / GROUP] =
            escapees_of_group((const uint8_t *)boxes + row * size, fat_boxes + row * BOX_FLOATS,
                              copy != NULL ? (uint8_t *)copy + row * size : NULL);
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
        if (copy != NULL) {
            memcpy((uint8_t *)copy + row * size, box, size);
        }
    }
}

#endif
