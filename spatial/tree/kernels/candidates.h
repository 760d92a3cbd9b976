/* Searches of a tree of bare boxes, which leave every exact test to its owner. */
#ifndef ORR_SPATIAL_TREE_KERNELS_CANDIDATES_H
#define ORR_SPATIAL_TREE_KERNELS_CANDIDATES_H

#include "spatial/tree/kernels/ranked.h"
#include "spatial/tree/kernels/regions.h"

typedef struct tester {
    orr_search *search;
    const orr_rtree *tree;
    orr_candidates_fn *test;
    void *context;
} tester;

/* Gives whether the search goes on. If not, the tree must not be read again. */
KERNEL bool test_leaf(const tester *self, const float *leaf, uint32_t lanes)
{
    uint32_t locations[ORR_NODE_LANES];
    const size_t count = append_lanes(locations, 0, orr_children(leaf, DIMENSIONS), lanes);
    if (count > 0) {
        self->test(self->context, locations, count);
    }
    return orr_search_is_due(self->search) ? orr_search_pause(self->search)
                                           : !self->search->stopped;
}

static TARGET bool test_region(const tester *self, const region *area, orr_node_place place)
{
    const float *node = orr_node(self->tree, place.node);
    const uint32_t *children = orr_children(node, DIMENSIONS);
    const uint32_t lanes = touching(area, node);
    self->search->visited++;
    if (place.level == 0) {
        return test_leaf(self, node, lanes);
    }
    ORR_EACH_BIT (lane, lanes) {
        prefetch_node(orr_node(self->tree, children[lane]), area->categories);
    }
    ORR_EACH_BIT (lane, lanes) {
        if (!test_region(self, area, (orr_node_place){children[lane], place.level - 1})) {
            return false;
        }
    }
    return true;
}

KERNEL void test_ranked(const tester *self, const gauge *measure)
{
    descent way;
    const frame *leaf = &way.frames[0];
    way.level = self->tree->height - 1;
    int32_t last = last_rank_within(measure, self->search->horizon);
    for (uint32_t root = self->tree->root;
         next_leaf(&way, self->search, self->tree, measure, root, last) &&
         test_leaf(self, leaf->node, ranked_within(leaf, last));
         root = ORR_NOWHERE) {
        last = last_rank_within(measure, self->search->horizon);
    }
}

static TARGET void search_candidates(orr_search *search, const orr_rtree *tree,
                                     orr_candidates_fn *test, void *context)
{
    const tester self = {search, tree, test, context};
    const orr_probe *probe = search->probe;
    const uint32_t categories = wanted_categories(search, tree);
    if (probe->kind == ORR_PROBE_SWEEP) {
        const gauge measure = {.sweeps = true, .categories = categories, .path = course_of(probe)};
        test_ranked(&self, &measure);
    } else if (probe->kind == ORR_PROBE_NEAREST) {
        const gauge measure = {.categories = categories, .from = outer_box(probe)};
        test_ranked(&self, &measure);
    } else {
        const region area = region_of(search, tree, probe->kind);
        test_region(&self, &area, (orr_node_place){tree->root, tree->height - 1});
    }
}

#endif
