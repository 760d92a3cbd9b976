/* Searches that measure: nearest, ray and sweep.
 *
 * They go depth first into the nearest lane, and pass over every lane beyond the horizon. */
#ifndef ORR_SPATIAL_TREE_KERNELS_RANKED_H
#define ORR_SPATIAL_TREE_KERNELS_RANKED_H

#include "spatial/tree/hits.h"
#include "spatial/tree/kernels/bounds.h"
#include "spatial/tree/kernels/ranks.h"

typedef struct gauge {
    bool sweeps; /* A constant wherever this is inlined. It measures squares if not. */
    uint32_t categories;
    float_box from;
    course path;
} gauge;

KERNEL int32_t last_rank_of(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits | (ORR_NODE_LANES - 1);
}

/* The greatest rank that a lane within `distance` can have. */
KERNEL int32_t last_rank_within(const gauge *measure, double distance)
{
    return last_rank_of(measure->sweeps ? (float)(distance * (1 + SLACK) + FLT_MIN)
                                        : square_above(distance));
}

KERNEL void rank_lanes(frame *at, const gauge *measure, const float *node)
{
    at->node = node;
    EACH_PART (part) {
        floats value;
        ints wanted = in_use(node, part);
        if (measure->sweeps) {
            wanted &= enters(node, part, &measure->path, &value);
        } else {
            value = squared_gap(node, part, &measure->from);
        }
        if (measure->categories != 0) {
            wanted &= shared_categories(node, part, measure->categories) != 0;
        }
        at->ranks[part] = rank_if(wanted, value, part);
    }
}

KERNEL void offer_lane(orr_search *search, const orr_rtree *tree, bool sweeps, const float *lane)
{
    const orr_probe *probe = search->probe;
    const uint32_t location = *orr_children(lane, DIMENSIONS);
    const orr_solid solid = solid_at(tree, lane);
    double distance = sweeps ? 0 : row_distance(probe, tree, location, &solid, search->horizon);
    orr_contact contact;
    orr_turned_box box;
    const bool meets = !sweeps || (is_turned(tree, location, &box)
                                       ? orr_turned_sweep(probe, &solid, &box, &distance, &contact)
                                       : orr_exact_sweep(probe, &solid, &distance, &contact));
    if (meets && distance <= search->horizon) {
        orr_hits_offer(search, tree, location, distance, sweeps ? &contact : NULL);
    }
}

/* Offers a leaf's rows, the nearest first. Gives the last rank that still matters. */
KERNEL int32_t offer_leaf(orr_search *search, const orr_rtree *tree, const gauge *measure,
                          const frame *leaf, int32_t last)
{
    const uint32_t within = ranked_within(leaf, last);
    if (within == 0) {
        return last;
    }
    ORR_EACH_BIT (lane, within) {
        prefetch_row(tree, orr_children(leaf->node, DIMENSIONS)[lane]);
    }
    for (int32_t next = -1; (next = least_rank_after(leaf, next)) <= last;) {
        offer_lane(search, tree, measure->sweeps, leaf->node + lane_of_rank(next));
        last = search->stopped ? -1 : last_rank_within(measure, search->horizon);
    }
    return last;
}

/* The way down to the leaf that is being read. */
typedef struct descent {
    frame frames[ORR_MAX_HEIGHT];
    size_t level; /* Of the lowest frame that is open. */
} descent;

KERNEL void prefetch_rank(const orr_rtree *tree, const gauge *measure, const frame *at,
                          int32_t ranked, int32_t last)
{
    const uint32_t child = child_of_rank(at, ranked);
    prefetch_node(orr_node(tree, ranked <= last ? child : at->index), measure->categories);
}

/* Goes to the next leaf that has a rank up to `last`, and ranks its lanes in frames[0]. `node` is
 * the root at first, and ORR_NOWHERE after. False when there is none. */
KERNEL bool next_leaf(descent *way, orr_search *search, const orr_rtree *tree, const gauge *measure,
                      uint32_t node, int32_t last)
{
    for (size_t level = way->level;;) {
        if (node != ORR_NOWHERE) {
            frame *opened = &way->frames[level];
            search->visited++;
            opened->index = node;
            rank_lanes(opened, measure, orr_node(tree, node));
            if (level == 0) {
                way->level = 1;
                return true;
            }
            opened->next = least_rank_after(opened, -1);
            opened->after = least_rank_after(opened, opened->next);
            prefetch_rank(tree, measure, opened, opened->next, last);
        }
        while (level < tree->height && way->frames[level].next > last) {
            level++;
        }
        if (level == tree->height) {
            return false;
        }
        frame *at = &way->frames[level--];
        node = child_of_rank(at, at->next);
        const int32_t third = least_rank_after(at, at->after);
        /* The runners-up are often wanted too, and their misses can overlap the winner's. */
        if (level < ORR_SUBTREE_LEVEL) {
            prefetch_rank(tree, measure, at, at->after, last);
            prefetch_rank(tree, measure, at, third, last);
        }
        at->next = at->after;
        at->after = third;
    }
}

KERNEL void search_ranked(orr_search *search, const orr_rtree *tree, const gauge *measure)
{
    descent way;
    way.level = tree->height - 1;
    int32_t last = last_rank_within(measure, search->horizon);
    for (uint32_t root = tree->root; next_leaf(&way, search, tree, measure, root, last);
         root = ORR_NOWHERE) {
        last = offer_leaf(search, tree, measure, &way.frames[0], last);
    }
}

static TARGET void search_sweep(orr_search *search, const orr_rtree *tree)
{
    const gauge measure = {.sweeps = true,
                           .categories = wanted_categories(search, tree),
                           .path = course_of(search->probe)};
    search_ranked(search, tree, &measure);
}

#endif
