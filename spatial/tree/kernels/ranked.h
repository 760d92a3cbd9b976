/* Searches that measure: nearest, ray and sweep.
 *
 * They go depth first into the nearest lane, and pass over every lane beyond the horizon. */
#ifndef ORR_SPATIAL_TREE_KERNELS_RANKED_H
#define ORR_SPATIAL_TREE_KERNELS_RANKED_H

#include "spatial/shapes/exact_sweep.h"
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

/* The exact test of any sweep against any row. */
static ORR_NOINLINE TARGET bool meets_row(const orr_probe *probe, const orr_rtree *tree,
                                          const float *lane, double *distance, orr_contact *contact)
{
    const orr_solid solid = solid_at(tree, lane);
    orr_turned_box box;
    return is_turned(tree, *orr_children(lane, DIMENSIONS), &box)
               ? orr_turned_sweep(probe, &solid, &box, distance, contact)
               : orr_exact_sweep(probe, &solid, distance, contact);
}

KERNEL bool sweep_meets(const orr_probe *probe, const orr_rtree *tree, const float *lane,
                        const orr_solid *solid, double *distance, orr_contact *contact)
{
    if (tree->format.kind != ORR_SHAPE_SPHERE && tree->obbs == NULL && probe->touch_slack == 0) {
        return orr_sweep_box(probe, solid, DIMENSIONS, distance, contact);
    }
    return meets_row(probe, tree, lane, distance, contact);
}

KERNEL void offer_lane(orr_search *search, const orr_rtree *tree, bool sweeps, const float *lane)
{
    const orr_probe *probe = search->probe;
    const uint32_t location = *orr_children(lane, DIMENSIONS);
    ORR_PREFETCH(orr_row_entity(tree, location));
    const orr_solid solid = solid_at(tree, lane);
    double distance;
    orr_contact contact;
    bool meets = true;
    if (!sweeps) {
        distance = row_distance(probe, tree, location, &solid, search->horizon);
    } else {
        meets = sweep_meets(probe, tree, lane, &solid, &distance, &contact);
    }
    if (meets && distance <= search->horizon) {
        orr_hits_offer(search, tree, location, distance, sweeps ? &contact : NULL);
    } else {
        search->waste++;
    }
}

/* Whether more than the first row that a node's test finds is likely to be read. */
KERNEL bool reads_many(const orr_search *search, const orr_rtree *tree)
{
    return tree->shapes != NULL || search->limit > 1;
}

/* Offers a leaf's rows, the nearest first. Gives the last rank that still matters. */
KERNEL int32_t offer_leaf(orr_search *search, const orr_rtree *tree, const gauge *measure,
                          const frame *leaf, int32_t last)
{
    if (reads_many(search, tree)) {
        ORR_EACH_BIT (lane, ranked_within(leaf, last)) {
            prefetch_row(tree, orr_children(leaf->node, DIMENSIONS)[lane]);
        }
    }
    for (int32_t next = leaf->next; next <= last;) {
        const float *lane = leaf->node + lane_of_rank(next);
        next = least_rank_after(leaf, next);
        offer_lane(search, tree, measure->sweeps, lane);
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

/* Goes to the next leaf that has a rank up to `last`, and ranks its lanes in frames[0], whose
 * `next` is then the least. `node` is the root at first, and ORR_NOWHERE after. False when there is
 * none. */
KERNEL bool next_leaf(descent *way, orr_search *search, const orr_rtree *tree, const gauge *measure,
                      uint32_t node, int32_t last)
{
    size_t level = way->level;
    for (;;) {
        frame *at = &way->frames[level];
        int32_t next = NO_RANK;
        if (node != ORR_NOWHERE) {
            search->visited++;
            at->index = node;
            rank_lanes(at, measure, orr_node(tree, node));
            next = least_rank(at);
        }
        if (next > last) {
            do {
                if (++level == tree->height) {
                    return false;
                }
                at++;
            } while (at->next > last);
            next = at->next;
        } else if (level == 0) {
            at->next = next;
            way->level = 0;
            return true;
        }
        node = child_of_rank(at, next);
        if (level <= ORR_SUBTREE_LEVEL) {
            prefetch_node(orr_node(tree, node), measure->categories);
        }
        at->next = least_rank_after(at, next);
        /* The runner-up is often wanted too, and its misses can overlap the winner's. */
        if (level <= ORR_SUBTREE_LEVEL) {
            prefetch_rank(tree, measure, at, at->next, last);
        }
        if (level == 1 && !measure->sweeps && search->limit > 1) {
            prefetch_rank(tree, measure, at, least_rank_after(at, at->next), last);
        }
        level--;
    }
}

/* At a checkpoint, with every row so far offered. False if the descent has nothing more to do. */
static ORR_NOINLINE TARGET bool descent_goes_on(orr_search *search, const orr_rtree *tree,
                                                const frame *frames, int32_t last)
{
    if (orr_search_goes_on(search)) {
        return true;
    }
    if (!search->stopped) {
        orr_frontier rest;
        rest.count = 0;
        for (uint32_t level = 1; level < tree->height; level++) {
            const frame *at = &frames[level];
            ORR_EACH_BIT (lane, ranked_within(at, last) & ~ranked_within(at, at->next - 1)) {
                rest.places[rest.count++] =
                    (orr_node_place){orr_children(at->node, DIMENSIONS)[lane], level - 1};
            }
        }
        orr_walk_from(search, tree, &rest);
    }
    return false;
}

KERNEL void search_ranked(orr_search *search, const orr_rtree *tree, const gauge *measure)
{
    descent way;
    way.level = tree->height - 1;
    int32_t last = last_rank_within(measure, search->horizon);
    for (uint32_t root = tree->root; next_leaf(&way, search, tree, measure, root, last);
         root = ORR_NOWHERE) {
        last = offer_leaf(search, tree, measure, &way.frames[0], last);
        if (orr_search_is_due(search) && !descent_goes_on(search, tree, way.frames, last)) {
            return;
        }
    }
}

#endif
