/* The nearest few, when every row that the tree finds is a hit.
 *
 * Offering rows one by one costs a mispredicted branch and a cache miss for each, and most are
 * displaced again. So the descent only keeps an upper bound on the distance of the k-th nearest, in
 * a sorted vector that takes a new value without a branch, and a shortlist. The few rows that are
 * left on that list at the end are then read all at once. */
#ifndef ORR_SPATIAL_TREE_KERNELS_NEAREST_H
#define ORR_SPATIAL_TREE_KERNELS_NEAREST_H

#include "spatial/tree/kernels/ranked.h"

enum { SHORTLIST = 8 * ORR_NODE_LANES };

typedef struct shortlist {
    size_t count;
    int32_t ranks[SHORTLIST + ORR_NODE_LANES];
    uint32_t lane_ids[SHORTLIST + ORR_NODE_LANES];
} shortlist;

/* The 16 least of the values that it was given, rising. */
typedef struct podium {
    floats values[PARTS];
} podium;

KERNEL void podium_add(podium *least, float value)
{
    floats below = splat(0);
    EACH_PART (part) {
        const floats old = least->values[part];
        least->values[part] = lesser(old, greater(shift_up(old, below), splat(value)));
        below = old;
    }
}

KERNEL void shortlist_add(shortlist *list, const frame *leaf, uint32_t within)
{
    ints lane_ids[PARTS];
    EACH_PART (part) {
        lane_ids[part] = lane_ids_of(leaf->index, part);
    }
    append_lanes(list->ranks, list->count, leaf->ranks, within);
    list->count = append_lanes(list->lane_ids, list->count, lane_ids, within);
}

/* Drops the rows that rank beyond `last`. */
KERNEL void shortlist_prune(shortlist *list, int32_t last, shortlist *kept)
{
    EACH_PART (part) {
        const ints none = NO_RANK + (ints){0};
        memcpy(list->ranks + list->count + part * VECTOR_WIDTH, &none, sizeof none);
    }
    kept->count = 0;
    for (size_t first = 0; first < list->count; first += ORR_NODE_LANES) {
        uint32_t within = 0;
        EACH_PART (part) {
            within |= not_zero((ints)load(list->ranks + first + part * VECTOR_WIDTH) <= last)
                      << part * VECTOR_WIDTH;
        }
        append_lanes(kept->ranks, kept->count, list->ranks + first, within);
        kept->count = append_lanes(kept->lane_ids, kept->count, list->lane_ids + first, within);
    }
}

/* Sets where each of up to 16 ranks comes among them, by counting the lesser ones. */
KERNEL void order_of(const int32_t *ranks, size_t count, uint32_t order[ORR_NODE_LANES])
{
    ints distinct[PARTS];
    ints lesser_count[PARTS];
    EACH_PART (part) {
        distinct[part] = rank(load(ranks + part * VECTOR_WIDTH), part);
        lesser_count[part] = (ints){0};
    }
    for (size_t at = 0; at < count; at++) {
        const int32_t other = (ranks[at] & -ORR_NODE_LANES) | (int32_t)at;
        EACH_PART (part) {
            lesser_count[part] -= distinct[part] > other;
        }
    }
    memcpy(order, lesser_count, sizeof lesser_count);
}

/* Offers what is left of the list, and empties it. */
static TARGET void offer_shortlist(orr_search *search, const orr_rtree *tree, shortlist *list,
                                   int32_t last)
{
    shortlist kept;
    shortlist_prune(list, last, &kept);
    list->count = 0;
    for (size_t first = 0; first < kept.count; first += ORR_NODE_LANES) {
        const size_t count = ORR_MIN(kept.count - first, ORR_NODE_LANES);
        const float *lanes[ORR_NODE_LANES];
        uint32_t order[ORR_NODE_LANES];
        uint32_t locations[ORR_NODE_LANES];
        double distances[ORR_NODE_LANES];
        for (size_t at = 0; at < count; at++) {
            lanes[at] = orr_lane_floats(tree, kept.lane_ids[first + at]);
            prefetch_row(tree, *orr_children(lanes[at], DIMENSIONS));
        }
        order_of(kept.ranks + first, count, order);
        for (size_t at = 0; at < count; at++) {
            const orr_solid solid = solid_at(tree, lanes[at]);
            const uint32_t location = *orr_children(lanes[at], DIMENSIONS);
            locations[order[at]] = location;
            distances[order[at]] =
                row_distance(search->probe, tree, location, &solid, search->horizon);
        }
        orr_hits_offer_many(search, tree, locations, distances, count);
    }
}

/* Adds the rows of a descent's leaf that rank up to `last`, which it may lower. False if the search
 * has nothing more to do in this tree. */
KERNEL bool shortlist_take(orr_search *search, const orr_rtree *tree, const gauge *measure,
                           shortlist *list, const frame *frames, int32_t *last)
{
    shortlist_add(list, frames, ranked_within(frames, *last));
    if (ORR_LIKELY(list->count <= SHORTLIST - ORR_NODE_LANES)) {
        return true;
    }
    offer_shortlist(search, tree, list, *last);
    const int32_t known = last_rank_within(measure, search->horizon);
    *last = ORR_MIN(known, *last);
    return descent_goes_on(search, tree, frames, *last);
}

/* A squared distance that each row of a leaf does not exceed. */
KERNEL floats upper_bounds(const orr_rtree *tree, const float *leaf, size_t part,
                           const float_box *inner)
{
    const floats square =
        tree->shapes == NULL ? squared_gap(leaf, part, inner) : squared_span(leaf, part, inner);
    return square * (float)(1 + 2 * SLACK) + 2 * FLT_MIN;
}

/* Adds to the podium the upper bound of each row of `within`. */
KERNEL void add_upper_bounds(podium *least, const orr_rtree *tree, const float *leaf,
                             const float_box *inner, uint32_t within)
{
    floats bounds[PARTS];
    EACH_PART (part) {
        bounds[part] = upper_bounds(tree, leaf, part, inner);
    }
    ORR_EACH_BIT (lane, within) {
        podium_add(least, orr_load_float(bounds, lane));
    }
}

KERNEL void search_few(orr_search *search, const orr_rtree *tree, const gauge *measure)
{
    const float_box inner = inner_box(search->probe);
    shortlist list;
    podium least;
    descent way;
    list.count = 0;
    way.level = tree->height - 1;
    EACH_PART (part) {
        least.values[part] = splat(INFINITY);
    }
    int32_t last = last_rank_within(measure, search->horizon);
    for (uint32_t root = tree->root; next_leaf(&way, search, tree, measure, root, last);
         root = ORR_NOWHERE) {
        const frame *leaf = &way.frames[0];
        add_upper_bounds(&least, tree, leaf->node, &inner, ranked_within(leaf, last));
        const podium now = least;
        const int32_t kth = last_rank_of(orr_load_float(&now, search->limit - 1));
        last = ORR_MIN(kth, last);
        if (!shortlist_take(search, tree, measure, &list, way.frames, &last)) {
            return;
        }
    }
    offer_shortlist(search, tree, &list, last);
}

/* The least squared distance that one of the rows of a leaf which rank up to `last` does not
 * exceed. */
KERNEL float least_upper_bound(const orr_rtree *tree, const frame *leaf, const float_box *inner,
                               int32_t last)
{
    ints least = bits_of(INFINITY) + (ints){0};
    EACH_PART (part) {
        const ints bounds = (ints)upper_bounds(tree, leaf->node, part, inner);
        least = lesser_ints(least, choose_ints(leaf->ranks[part] <= last, bounds, least));
    }
    return float_of(least_int(least));
}

/* The podium of a search for one is a single bound, and its list nearly always ends as one row. */
KERNEL void search_one(orr_search *search, const orr_rtree *tree, const gauge *measure)
{
    const float_box inner = inner_box(search->probe);
    shortlist list;
    descent way;
    list.count = 0;
    way.level = tree->height - 1;
    int32_t least = NO_RANK; /* No rank on the list is less. */
    int32_t last = last_rank_within(measure, search->horizon);
    for (uint32_t root = tree->root; next_leaf(&way, search, tree, measure, root, last);
         root = ORR_NOWHERE) {
        const frame *leaf = &way.frames[0];
        prefetch_row(tree, child_of_rank(leaf, leaf->next));
        const int32_t bound = last_rank_of(least_upper_bound(tree, leaf, &inner, last));
        last = ORR_MIN(bound, last);
        list.count = least > last ? 0 : list.count;
        least = ORR_MIN(leaf->next, least);
        if (!shortlist_take(search, tree, measure, &list, way.frames, &last)) {
            return;
        }
    }
    if (list.count == 1) {
        offer_lane(search, tree, false, orr_lane_floats(tree, list.lane_ids[0]));
    } else {
        offer_shortlist(search, tree, &list, last);
    }
}

static TARGET void search_nearest(orr_search *search, const orr_rtree *tree)
{
    const gauge measure = {.categories = wanted_categories(search, tree),
                           .from = outer_box(search->probe)};
    if (search->admit == NULL && search->limit == 1) {
        search_one(search, tree, &measure);
    } else if (search->admit == NULL && search->limit <= ORR_NODE_LANES) {
        search_few(search, tree, &measure);
    } else {
        search_ranked(search, tree, &measure);
    }
}

#endif
