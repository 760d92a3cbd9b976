/* The kernels' own tests, one node or one row at a time, for the careful walk. */
#ifndef ORR_SPATIAL_TREE_KERNELS_SCREEN_H
#define ORR_SPATIAL_TREE_KERNELS_SCREEN_H

#include "spatial/tree/kernels/ranked.h"
#include "spatial/tree/kernels/regions.h"

/* The inverse of last_rank_within(), with as much slack again. */
KERNEL double floor_of_rank(bool sweeps, int32_t ranked)
{
    const float value = float_of(ranked & -ORR_NODE_LANES);
    const double least = ORR_MIN(value, FLT_MAX) * (1 - 2 * SLACK) - 2 * FLT_MIN;
    return least <= 0 ? 0 : sweeps ? least : sqrt(least);
}

KERNEL uint32_t screen_ranked(const orr_search *search, const gauge *measure, const float *node,
                              double floors[ORR_NODE_LANES])
{
    frame at;
    int32_t ranks[ORR_NODE_LANES];
    rank_lanes(&at, measure, node);
    memcpy(ranks, at.ranks, sizeof ranks);
    const uint32_t lanes = ranked_within(&at, last_rank_within(measure, search->probe->reach));
    ORR_EACH_BIT (lane, lanes) {
        floors[lane] = floor_of_rank(measure->sweeps, ranks[lane]);
    }
    return lanes;
}

static TARGET uint32_t screen_node(const orr_search *search, const orr_rtree *tree, uint32_t index,
                                   double floors[ORR_NODE_LANES])
{
    const orr_probe *probe = search->probe;
    const float *node = orr_node(tree, index);
    const uint32_t categories = wanted_categories(search, tree);
    if (probe->kind == ORR_PROBE_NEAREST) {
        const gauge measure = {.categories = categories, .from = outer_box(probe)};
        return screen_ranked(search, &measure, node, floors);
    }
    if (probe->kind == ORR_PROBE_SWEEP) {
        const gauge measure = {.sweeps = true, .categories = categories, .path = course_of(probe)};
        return screen_ranked(search, &measure, node, floors);
    }
    const region area = region_of(search, tree, probe->kind);
    memset(floors, 0, ORR_NODE_LANES * sizeof *floors);
    return touching(&area, node);
}

static TARGET bool meets_lane(const orr_search *search, const orr_rtree *tree, uint32_t lane_id,
                              double *distance, orr_contact *contact)
{
    const orr_probe *probe = search->probe;
    const float *lane = orr_lane_floats(tree, lane_id);
    const uint32_t location = *orr_children(lane, DIMENSIONS);
    const orr_solid solid = solid_at(tree, lane);
    *distance = 0;
    if (probe->kind == ORR_PROBE_SWEEP) {
        return sweep_meets(probe, tree, lane, &solid, distance, contact) &&
               *distance <= probe->reach;
    }
    if (probe->kind == ORR_PROBE_FRUSTUM) {
        return is_in_frustum(probe, tree, location, &solid);
    }
    const double apart = row_distance(probe, tree, location, &solid, probe->reach);
    *distance = probe->kind == ORR_PROBE_NEAREST ? apart : 0;
    return apart <= probe->reach;
}

#endif
