/* Searches for everything in a region: box, radius, around and frustum.
 *
 * They go level by level, a batch of nodes at a time, so that the cache misses of a level overlap.
 * A lane whose box lies wholly inside is a hit as it stands, and only the rest are read exactly. */
#ifndef ORR_SPATIAL_TREE_KERNELS_REGIONS_H
#define ORR_SPATIAL_TREE_KERNELS_REGIONS_H

#include "base/float4.h"
#include "spatial/tree/hits.h"
#include "spatial/tree/kernels/bounds.h"

enum { BATCH = 16, MAX_BATCH = BATCH + ORR_NODE_LANES, MAX_ROWS = MAX_BATCH * ORR_NODE_LANES };

typedef struct region {
    orr_probe_kind kind; /* A constant wherever this is inlined. */
    const orr_probe *probe;
    uint32_t categories;
    float_box inner;
    float_box outer;
    float may_reach; /* Squared distances. */
    float must_reach;
} region;

/* Half a part in doubles fills a register. A wider vector would be split through the stack. */
typedef double doubles __attribute__((vector_size(4 * VECTOR_WIDTH)));
typedef int64_t longs __attribute__((vector_size(4 * VECTOR_WIDTH)));
enum { HALF_WIDTH = VECTOR_WIDTH / 2, HALVES = 2 * PARTS };

KERNEL doubles widen(const float *from)
{
    doubles wide = {0};
#pragma GCC unroll 8
    for (size_t lane = 0; lane < HALF_WIDTH; lane++) {
        wide[lane] = from[lane];
    }
    return wide;
}

/* The lanes whose corner furthest inside each plane, or furthest outside it, is inside it. This
 * sums in doubles as the exact test does, because a plane's terms may cancel. */
KERNEL uint32_t inside_planes(const orr_probe *probe, const float *node, bool best_corner)
{
    longs outside[HALVES] = {{0}};
    for (size_t position = 0; position < probe->count; position++) {
        const orr_plane *plane = &probe->planes[position];
        doubles sums[HALVES] = {{0}};
        EACH_AXIS (axis) {
            const double weight = plane->normal[axis];
            const size_t side = (weight > 0) == best_corner ? DIMENSIONS : 0;
            for (size_t half = 0; weight != 0 && half < HALVES; half++) {
                sums[half] +=
                    weight * widen(node + (side + axis) * ORR_NODE_LANES + half * HALF_WIDTH);
            }
        }
        for (size_t half = 0; half < HALVES; half++) {
            const doubles value = sums[half] + plane->offset;
            outside[half] |= best_corner ? value < 0 : ~(value > 0);
        }
    }
    uint32_t mask = 0;
    for (size_t lane = 0; lane < ORR_NODE_LANES; lane++) {
        mask |= (uint32_t)(~outside[lane / HALF_WIDTH][lane % HALF_WIDTH] & 1) << lane;
    }
    uint32_t used = 0;
    EACH_PART (part) {
        used |= not_zero(in_use(node, part)) << part * VECTOR_WIDTH;
    }
    return mask & used;
}

/* The lanes that may hold a hit. */
KERNEL uint32_t touching(const region *area, const float *node)
{
    uint32_t mask = area->kind == ORR_PROBE_FRUSTUM ? inside_planes(area->probe, node, true) : 0;
    EACH_PART (part) {
        uint32_t lanes = 0;
        if (area->kind == ORR_PROBE_BOX) {
            verdicts overlaps = ~(verdicts){0};
            EACH_AXIS (axis) {
                overlaps &= ordered(lower(node, axis, part), splat(area->inner.max[axis])) &
                            ordered(splat(area->inner.min[axis]), upper(node, axis, part));
            }
            lanes = mask_of(overlaps);
        } else if (area->kind != ORR_PROBE_FRUSTUM) {
            lanes = at_most(squared_gap(node, part, &area->outer), splat(area->may_reach)) &
                    at_most(lower(node, 0, part), splat(INFINITY));
        }
        mask |= lanes << part * VECTOR_WIDTH;
    }
    if (area->categories != 0) {
        uint32_t wanted = 0;
        EACH_PART (part) {
            wanted |= not_zero(shared_categories(node, part, area->categories))
                      << part * VECTOR_WIDTH;
        }
        mask &= wanted;
    }
    return mask;
}

/* Of the touching lanes of a leaf, those that are certain to be hits, and inner ones. */
KERNEL uint32_t certain(const region *area, const float *leaf, bool is_exact)
{
    if (area->kind == ORR_PROBE_FRUSTUM) {
        return inside_planes(area->probe, leaf, false);
    }
    if (area->kind == ORR_PROBE_BOX && is_exact) {
        return ALL_LANES;
    }
    uint32_t mask = 0;
    EACH_PART (part) {
        uint32_t lanes;
        if (area->kind == ORR_PROBE_BOX) {
            verdicts inside = ~(verdicts){0};
            EACH_AXIS (axis) {
                inside &= ordered(splat(area->inner.min[axis]), lower(leaf, axis, part)) &
                          ordered(upper(leaf, axis, part), splat(area->inner.max[axis]));
            }
            lanes = mask_of(inside);
        } else {
            lanes = at_most(is_exact ? squared_gap(leaf, part, &area->inner)
                                     : squared_span(leaf, part, &area->inner),
                            splat(area->must_reach));
        }
        mask |= lanes << part * VECTOR_WIDTH;
    }
    return mask;
}

/* Locations, with room for append_lanes() to write past their end. */
typedef struct location_list {
    size_t count;
    uint32_t locations[MAX_ROWS + ORR_NODE_LANES];
} location_list;

KERNEL void add_if(location_list *list, uint32_t location, bool condition)
{
    list->locations[list->count] = location;
    list->count += condition;
}

KERNEL bool is_in_frustum(const orr_probe *probe, const orr_rtree *tree, uint32_t location,
                          const orr_solid *solid)
{
    orr_turned_box box;
    return orr_exact_frustum(probe, solid) &&
           (!is_turned(tree, location, &box) || orr_turned_frustum(probe, &box));
}

/* Adds a row to the hits, or to the hits that are not inner, if it is either. */
KERNEL void judge(const region *area, const orr_rtree *tree, const orr_solid *solid,
                  uint32_t location, location_list *hits, location_list *outer_hits)
{
    const orr_probe *probe = area->probe;
    if (area->kind == ORR_PROBE_FRUSTUM) {
        add_if(hits, location, is_in_frustum(probe, tree, location, solid));
        return;
    }
    const double distance = row_distance(probe, tree, location, solid, probe->reach);
    if (area->kind == ORR_PROBE_AROUND) {
        add_if(hits, location, distance <= probe->inner_reach);
        add_if(outer_hits, location, (distance > probe->inner_reach) & (distance <= probe->reach));
    } else {
        add_if(hits, location, distance <= probe->reach);
    }
}

/* The commonest exact test of all, with no branch to mispredict. */
KERNEL void judge_float_boxes(const region *area, const orr_rtree *tree,
                              const location_list *unsure, location_list *hits)
{
    const orr_pages shapes = *tree->shapes;
    const size_t size = tree->format.size;
    const size_t upper_at = orr_shape_upper(tree->format);
    size_t count = hits->count;
    for (size_t at = 0; at < unsure->count; at++) {
        const uint32_t location = unsure->locations[at];
        const float *shape = orr_pages_at(&shapes, location, size);
        bool touches = true;
        EACH_AXIS (axis) {
            touches &= (shape[axis] <= area->inner.max[axis]) &
                       (area->inner.min[axis] <= shape[upper_at + axis]);
        }
        hits->locations[count] = location;
        count += touches;
    }
    hits->count = count;
}

KERNEL orr_float4 corner_of(const float *corner)
{
    return (orr_float4){corner[0], corner[1], DIMENSIONS == 3 ? corner[2] : 0, 0};
}

/* As squared_gap(), for one shape. */
KERNEL float squared_gap_of(orr_float4 low, orr_float4 high, const float_box *box)
{
    const orr_float4 gap = orr_greater4(
        orr_greater4(low - corner_of(box->max), corner_of(box->min) - high), orr_splat4(0));
    const orr_float4 squares = gap * gap;
    return DIMENSIONS == 3 ? squares[0] + squares[1] + squares[2] : squares[0] + squares[1];
}

/* The same for distances. It leaves unsure only those that floats cannot settle. */
KERNEL void judge_float_distances(const region *area, const orr_rtree *tree, location_list *unsure,
                                  location_list *hits)
{
    const orr_pages shapes = *tree->shapes;
    const size_t size = tree->format.size;
    const size_t upper_at = orr_shape_upper(tree->format);
    size_t count = hits->count;
    size_t left = 0;
    for (size_t at = 0; at < unsure->count; at++) {
        const uint32_t location = unsure->locations[at];
        const float *shape = orr_pages_at(&shapes, location, size);
        const orr_float4 low = corner_of(shape);
        const orr_float4 high = corner_of(shape + upper_at);
        const bool must = squared_gap_of(low, high, &area->inner) <= area->must_reach;
        const bool may = squared_gap_of(low, high, &area->outer) <= area->may_reach;
        hits->locations[count] = unsure->locations[left] = location;
        count += must;
        left += may & !must;
    }
    hits->count = count;
    unsure->count = left;
}

KERNEL void judge_indexed(const region *area, const orr_rtree *tree, location_list *unsure,
                          location_list *hits, location_list *outer_hits)
{
    for (size_t at = 0; at < unsure->count; at++) {
        prefetch_row(tree, unsure->locations[at]);
    }
    for (size_t at = 0; at < hits->count; at++) {
        ORR_PREFETCH(orr_row_entity(tree, hits->locations[at]));
    }
    const bool has_floats = orr_shape_fits_floats(tree->format) && tree->obbs == NULL;
    if (has_floats && area->kind == ORR_PROBE_BOX) {
        judge_float_boxes(area, tree, unsure, hits);
        return;
    }
    if (has_floats && area->kind != ORR_PROBE_FRUSTUM) {
        judge_float_distances(area, tree, unsure, hits);
    }
    for (size_t at = 0; at < unsure->count; at++) {
        const orr_solid solid = indexed_solid(tree, unsure->locations[at]);
        judge(area, tree, &solid, unsure->locations[at], hits, outer_hits);
    }
}

KERNEL void search_leaves(orr_search *search, const orr_rtree *tree, const region *area,
                          const uint32_t *leaves, size_t count)
{
    const bool is_exact = tree->shapes == NULL;
    location_list hits, outer_hits, unsure;
    hits.count = outer_hits.count = unsure.count = 0;
    for (size_t at = 0; at < count; at++) {
        const float *leaf = orr_node(tree, leaves[at]);
        const uint32_t *locations = orr_children(leaf, DIMENSIONS);
        const uint32_t near = touching(area, leaf);
        const uint32_t sure = certain(area, leaf, is_exact);
        hits.count = append_lanes(hits.locations, hits.count, locations, near & sure);
        if (!is_exact) {
            unsure.count = append_lanes(unsure.locations, unsure.count, locations, near & ~sure);
        } else if (area->kind != ORR_PROBE_BOX) {
            ORR_EACH_BIT (lane, near & ~sure) {
                const orr_solid solid = solid_at(tree, leaf + lane);
                judge(area, tree, &solid, locations[lane], &hits, &outer_hits);
            }
        }
    }
    if (!is_exact) {
        search->measured += unsure.count;
        judge_indexed(area, tree, &unsure, &hits, &outer_hits);
    }
    orr_hits_take(search, tree, hits.locations, hits.count, true);
    if (area->kind == ORR_PROBE_AROUND && !search->stopped) {
        orr_hits_take(search, tree, outer_hits.locations, outer_hits.count, false);
    }
}

/* At a checkpoint. False if the lists need no more work. */
static ORR_NOINLINE TARGET bool lists_go_on(orr_search *search, const orr_rtree *tree,
                                            uint32_t (*lists)[MAX_BATCH], const size_t *counts,
                                            uint32_t unfinished)
{
    if (orr_search_goes_on(search)) {
        return true;
    }
    if (!search->stopped) {
        orr_frontier rest;
        rest.count = 0;
        ORR_EACH_BIT (level, unfinished) {
            for (size_t at = counts[level]; at-- > 0;) {
                rest.places[rest.count++] = (orr_node_place){lists[level][at], (uint32_t)level};
            }
        }
        orr_walk_from(search, tree, &rest);
    }
    return false;
}

/* Each level has a list of nodes to test. It is refilled from the level above only when everything
 * below is done, so the lists never overflow. */
KERNEL void search_region(orr_search *search, const orr_rtree *tree, const region *area)
{
    uint32_t lists[ORR_MAX_HEIGHT][MAX_BATCH];
    size_t counts[ORR_MAX_HEIGHT];
    uint32_t unfinished = 0; /* A bit for each level that has nodes left. */
    size_t level = tree->height - 1;
    size_t count = 1;
    lists[level][0] = tree->root;
    for (;;) {
        for (; level > 0 && count > 0; level--) {
            uint32_t *below = lists[level - 1];
            size_t found = 0;
            search->visited += count;
            while (count > 0 && found < BATCH) {
                const float *node = orr_node(tree, lists[level][--count]);
                found = append_lanes(below, found, orr_children(node, DIMENSIONS),
                                     touching(area, node));
            }
            search->visited -= count;
            counts[level] = count;
            unfinished |= (uint32_t)(count > 0) << level;
            for (size_t at = 0; level <= ORR_SUBTREE_LEVEL && at < found; at++) {
                prefetch_node(orr_node(tree, below[at]), area->categories);
            }
            count = found;
        }
        if (count > 0) {
            search->visited += count;
            search_leaves(search, tree, area, lists[0], count);
        }
        if (unfinished == 0 || search->stopped ||
            (area->kind != ORR_PROBE_AROUND && orr_search_is_due(search) &&
             !lists_go_on(search, tree, lists, counts, unfinished))) {
            return;
        }
        level = (size_t)__builtin_ctz(unfinished);
        unfinished &= unfinished - 1;
        count = counts[level];
    }
}

KERNEL region region_of(const orr_search *search, const orr_rtree *tree, orr_probe_kind kind)
{
    const orr_probe *probe = search->probe;
    return (region){
        .kind = kind,
        .probe = probe,
        .categories = wanted_categories(search, tree),
        .inner = inner_box(probe),
        .outer = outer_box(probe),
        .may_reach = square_above(probe->reach),
        .must_reach = square_below(kind == ORR_PROBE_AROUND ? probe->inner_reach : probe->reach),
    };
}

KERNEL void search_kind(orr_search *search, const orr_rtree *tree, orr_probe_kind kind)
{
    const region area = region_of(search, tree, kind);
    search_region(search, tree, &area);
}

static TARGET void search_box(orr_search *search, const orr_rtree *tree)
{
    search_kind(search, tree, ORR_PROBE_BOX);
}

static TARGET void search_radius(orr_search *search, const orr_rtree *tree)
{
    search_kind(search, tree, ORR_PROBE_RADIUS);
}

static TARGET void search_around(orr_search *search, const orr_rtree *tree)
{
    search_kind(search, tree, ORR_PROBE_AROUND);
}

static TARGET void search_frustum(orr_search *search, const orr_rtree *tree)
{
    search_kind(search, tree, ORR_PROBE_FRUSTUM);
}

#endif
