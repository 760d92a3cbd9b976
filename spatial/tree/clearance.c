/* How far a sweep is likely to get, judged from a few leaves. It only chooses the order in which a
 * search goes through the tree. */
#include "spatial/tree/measure.h"
#include "spatial/tree/pack.h"

enum { SAMPLED_LEAVES = 8, HALVINGS = 16 };

/* A leaf is clear if it stops less than this share of the sweeps that cross it. */
#define CLEAR 0.15

/* Sums over the sampled leaves. */
typedef struct sample {
    double entries;
    double entry_sides[3];
    double leaf_sides[3];
} sample;

static uint32_t some_leaf(const orr_rtree *tree, uint32_t which)
{
    uint32_t node = tree->root;
    for (uint32_t level = tree->height - 1; level > 0; level--) {
        /* The first lane in use from a scattered start, going round. */
        const uint32_t used = tree->links[node].used;
        const uint32_t start = (which * (2 * level + 1) + level) % ORR_NODE_LANES;
        const uint32_t skipped = (uint32_t)__builtin_ctz((used << ORR_NODE_LANES | used) >> start);
        node = orr_child(tree, orr_lane_id(node, (start + skipped) % ORR_NODE_LANES));
    }
    return node;
}

/* It measures the shapes, since a fat box stops no sweep and may have any size. */
static void add_leaf(const orr_rtree *tree, uint32_t leaf, sample *sums)
{
    const size_t dimensions = tree->format.dimensions == 2 ? 2 : 3;
    float lowest[3] = {FLT_MAX, FLT_MAX, FLT_MAX};
    float highest[3] = {-FLT_MAX, -FLT_MAX, -FLT_MAX};
    ORR_EACH_BIT (lane, tree->links[leaf].used) {
        float box[6];
        orr_rtree_bounds(tree, (orr_row_range){orr_child(tree, orr_lane_id(leaf, lane)), 1}, box);
        for (size_t axis = 0; axis < dimensions; axis++) {
            sums->entry_sides[axis] += (double)box[dimensions + axis] - box[axis];
            lowest[axis] = ORR_MIN(lowest[axis], box[axis]);
            highest[axis] = ORR_MAX(highest[axis], box[dimensions + axis]);
        }
        sums->entries++;
    }
    for (size_t axis = 0; axis < dimensions; axis++) {
        sums->leaf_sides[axis] += (double)highest[axis] - lowest[axis];
    }
}

/* Whether the mean leaf is clear along every axis, for a box of this width. False for a NaN. */
static bool is_clear(const sample *sums, size_t dimensions, double width)
{
    bool clear = true;
    for (size_t along = 0; along < dimensions; along++) {
        double covered = sums->entries / SAMPLED_LEAVES;
        for (size_t step = 1; step < dimensions; step++) {
            const size_t axis = (along + step) % dimensions;
            covered *= (sums->entry_sides[axis] / sums->entries + width) /
                       (sums->leaf_sides[axis] / SAMPLED_LEAVES + width);
        }
        clear &= covered < CLEAR;
    }
    return clear;
}

double orr_clearance(const orr_rtree *tree)
{
    if (tree->height < 2) {
        return 0;
    }
    sample sums = {0};
    for (uint32_t which = 0; which < SAMPLED_LEAVES; which++) {
        add_leaf(tree, some_leaf(tree, which), &sums);
    }
    const double *sides = sums.leaf_sides;
    double width = ORR_MAX(ORR_MAX(sides[0], sides[1]), sides[2]) / SAMPLED_LEAVES;
    for (size_t halving = 0; halving < HALVINGS; halving++) {
        width /= 2;
        if (is_clear(&sums, tree->format.dimensions, width)) {
            return width;
        }
    }
    return 0;
}
