/* Rays and sweeps.
 *
 * One that is likely to be stopped by the first leaves that it crosses goes depth first. For one
 * that crosses many, each node would then wait for the one before it: for its cache misses, and for
 * a branch that cannot be predicted. So that one goes level by level, and tests a batch of nodes
 * together. A level's batch is the nearest few of its nodes. The others wait until everything below
 * is done, and by then they are often beyond the horizon. */
#ifndef ORR_SPATIAL_TREE_KERNELS_SWEEP_H
#define ORR_SPATIAL_TREE_KERNELS_SWEEP_H

#include "spatial/tree/kernels/ranked.h"

enum { WAVE = 2 * ORR_NODE_LANES };

/* What the course enters on one level: nodes or, below the leaves, lane ids. */
typedef struct wave {
    /* The bits of the distances at which it enters them, which compare as the floats do. */
    _Alignas(ORR_CACHE_LINE) int32_t entries[WAVE];
    uint32_t items[WAVE];
    uint32_t waiting; /* A bit for each item that is still to be looked at. */
} wave;

/* About how many nodes of a level make a batch. A larger one overlaps more waits, and wastes more
 * tests on what lies behind the first hit. */
KERNEL int batch_size(size_t level)
{
    return level == 0 ? 12 : level == 1 ? 8 : 4;
}

/* Those of the items `among` that are entered by `last`. */
KERNEL uint32_t entered_by(const wave *front, uint32_t among, int32_t last)
{
    uint32_t mask = 0;
    for (size_t first = 0; first < WAVE; first += VECTOR_WIDTH) {
        mask |= at_most(load(front->entries + first), splat(float_of(last))) << first;
    }
    return mask & among;
}

/* The least entry of the items `among`, or with `flip` all ones, the greatest. */
KERNEL int32_t extreme_entry(const wave *front, uint32_t among, int32_t flip)
{
    ints least = NO_RANK + (ints){0};
    for (size_t first = 0; first < WAVE; first += VECTOR_WIDTH) {
        const ints entries = (ints)load(front->entries + first) ^ flip;
        least =
            lesser_ints(least, choose_ints(lanes_of(among >> first), entries, NO_RANK + (ints){0}));
    }
    return least_int(least) ^ flip;
}

/* About the nearest `size` of the items `among`, were they evenly spaced. At least one. */
KERNEL uint32_t nearest_items(const wave *front, uint32_t among, int size)
{
    const int count = __builtin_popcount(among);
    if (count <= size + size / 2) {
        return among;
    }
    const float nearest = float_of(extreme_entry(front, among, 0));
    const float furthest = float_of(extreme_entry(front, among, -1));
    const float cut = nearest + (furthest - nearest) * ((float)size / (float)count);
    return entered_by(front, among, bits_of(ORR_MAX(cut, nearest)));
}

/* Adds the lanes of a node that the course enters by `last` to the `count` items of a wave. */
KERNEL size_t add_entered(wave *below, size_t count, const float *node, const void *items,
                          const course *path, uint32_t categories, int32_t last)
{
    floats entries[PARTS];
    uint32_t mask = 0;
    EACH_PART (part) {
        const floats leave = crossing(node, part, path, float_of(last), &entries[part]);
        mask |=
            mask_of(ordered(entries[part], leave) & ordered(lower(node, 0, part), splat(INFINITY)))
            << part * VECTOR_WIDTH;
    }
    if (categories != 0) {
        uint32_t wanted = 0;
        EACH_PART (part) {
            wanted |= not_zero(shared_categories(node, part, categories)) << part * VECTOR_WIDTH;
        }
        mask &= wanted;
    }
    append_lanes(below->entries, count, entries, mask);
    return append_lanes(below->items, count, items, mask);
}

/* No lane that is entered within `distance` has a greater entry. */
KERNEL int32_t last_entry_within(double distance)
{
    return bits_of((float)(distance * (1 + SLACK) + FLT_MIN));
}

/* Offers the rows `among` a wave, the nearest first, for as long as they are within the horizon. */
static TARGET void offer_wave(orr_search *search, const orr_rtree *tree, const wave *rows,
                              uint32_t among)
{
    if (reads_many(search, tree)) {
        ORR_EACH_BIT (item, among) {
            prefetch_row(tree, *orr_children(orr_lane_floats(tree, rows->items[item]), DIMENSIONS));
        }
    }
    do {
        const int item = __builtin_ctz(entered_by(rows, among, extreme_entry(rows, among, 0)));
        offer_lane(search, tree, true, orr_lane_floats(tree, rows->items[item]));
        among = entered_by(rows, among & ~(1u << item), last_entry_within(search->horizon));
    } while (among != 0 && !search->stopped);
}

/* Tests a batch of the nodes `among` those of `level`, and leaves the others waiting. Gives the
 * items of the wave below, which it fills. */
KERNEL uint32_t advance(orr_search *search, const orr_rtree *tree, wave *front, uint32_t among,
                        size_t level, const course *path, uint32_t categories, int32_t last)
{
    uint32_t batch = nearest_items(front, among, batch_size(level));
    const uint32_t later = among & ~batch;
    if (level < ORR_SUBTREE_LEVEL) {
        ORR_EACH_BIT (item, batch) {
            prefetch_node(orr_node(tree, front->items[item]), categories);
        }
    }
    size_t found = 0;
    size_t visited = 0;
    do {
        const uint32_t index = front->items[__builtin_ctz(batch)];
        const float *node = orr_node(tree, index);
        ints items[PARTS];
        EACH_PART (part) {
            items[part] = level == 0
                              ? lane_ids_of(index, part)
                              : (ints)load(orr_children(node, DIMENSIONS) + part * VECTOR_WIDTH);
        }
        found = add_entered(front - 1, found, node, items, path, categories, last);
        visited++;
        batch &= batch - 1;
    } while (batch != 0 && found <= WAVE - ORR_NODE_LANES);
    search->visited += visited;
    front->waiting = later | batch;
    return (uint32_t)(((uint64_t)1 << found) - 1);
}

/* At a checkpoint. False if the waves have nothing more to do. */
static ORR_NOINLINE TARGET bool waves_go_on(orr_search *search, const orr_rtree *tree,
                                            const wave *nodes, uint32_t unfinished)
{
    if (orr_search_goes_on(search)) {
        return true;
    }
    if (!search->stopped) {
        orr_frontier rest;
        rest.count = 0;
        ORR_EACH_BIT (level, unfinished) {
            ORR_EACH_BIT (item, nodes[level].waiting) {
                rest.places[rest.count++] =
                    (orr_node_place){nodes[level].items[item], (uint32_t)level};
            }
        }
        orr_walk_from(search, tree, &rest);
    }
    return false;
}

static ORR_NOINLINE TARGET void sweep_in_waves(orr_search *search, const orr_rtree *tree)
{
    const course path = course_of(search->probe);
    const uint32_t categories = wanted_categories(search, tree);
    wave waves[1 + ORR_MAX_HEIGHT];
    wave *const nodes = waves + 1;
    uint32_t unfinished = 0; /* A bit for each level that has nodes waiting. */
    size_t level = tree->height - 1;
    int32_t last = last_entry_within(search->horizon);
    uint32_t among = 1;
    nodes[level].items[0] = tree->root;
    for (;;) {
        for (; level > 0 && among != 0; level--) {
            among = advance(search, tree, &nodes[level], among, level, &path, categories, last);
            unfinished |= (uint32_t)(nodes[level].waiting != 0) << level;
        }
        if (among != 0) {
            among = advance(search, tree, &nodes[0], among, 0, &path, categories, last);
            unfinished |= nodes[0].waiting != 0;
        }
        if (among != 0) {
            offer_wave(search, tree, waves, among);
            last = last_entry_within(search->horizon);
        }
        if (unfinished == 0 || search->stopped ||
            (orr_search_is_due(search) && !waves_go_on(search, tree, nodes, unfinished))) {
            return;
        }
        level = (size_t)__builtin_ctz(unfinished);
        unfinished &= unfinished - 1;
        among = entered_by(&nodes[level], nodes[level].waiting, last);
    }
}

static ORR_NOINLINE TARGET void sweep_depth_first(orr_search *search, const orr_rtree *tree)
{
    const gauge measure = {.sweeps = true,
                           .categories = wanted_categories(search, tree),
                           .path = course_of(search->probe)};
    search_ranked(search, tree, &measure);
}

static TARGET void search_sweep(orr_search *search, const orr_rtree *tree)
{
    bool is_clear = true;
    EACH_AXIS (axis) {
        is_clear &= search->probe->max[axis] - search->probe->min[axis] < tree->clearance;
    }
    if (is_clear) {
        sweep_in_waves(search, tree);
    } else {
        sweep_depth_first(search, tree);
    }
}

#endif
