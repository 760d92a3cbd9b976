#include "spatial/join_exact.h"

#include "base/sort.h"
#include "spatial/tree/measure.h"

orr_probe orr_join_probe(const orr_spatial_join *join, uint32_t place)
{
    const orr_rtree *tree = orr_join_tree_at(&join->own, place);
    const uint32_t location = join->own.grid->locations[place];
    orr_probe probe = {
        .kind = ORR_PROBE_RADIUS, .dimensions = join->own.grid->dimensions, .reach = join->radius};
    if (!join->is_pairs) {
        orr_rtree_centre(tree, location, probe.min);
        memcpy(probe.max, probe.min, sizeof probe.max);
        return probe;
    }
    orr_body body;
    orr_rtree_body(tree, location, &body);
    memcpy(probe.min, body.solid.min, sizeof probe.min);
    memcpy(probe.max, body.solid.max, sizeof probe.max);
    /* A little more, since a pair is measured in another order than a search. */
    probe.kind = ORR_PROBE_AROUND;
    probe.reach = fmin((join->radius + body.solid.radius) * (1 + 0x1p-20), DBL_MAX);
    return probe;
}

bool orr_join_reaches(const orr_spatial_join *join, uint32_t own_place, uint32_t place)
{
    if (!join->is_pairs) {
        const orr_probe probe = orr_join_probe(join, own_place);
        return orr_measure_probe(orr_join_tree_at(&join->other, place), join->other.grid, &probe,
                                 place) != ORR_BEYOND;
    }
    /* A pair is always measured from the same side, so that both sides agree to the last bit. */
    const bool swaps = join->own.grid == join->other.grid && place > own_place;
    orr_body bodies[2];
    orr_rtree_body(orr_join_tree_at(&join->own, own_place), join->own.grid->locations[own_place],
                   &bodies[swaps]);
    orr_rtree_body(orr_join_tree_at(&join->other, place), join->other.grid->locations[place],
                   &bodies[!swaps]);
    return orr_bodies_distance(&bodies[0], &bodies[1], join->own.grid->dimensions) <= join->radius;
}

typedef struct lister {
    const orr_spatial_join *join;
    uint32_t own_place;
    const orr_aim *aim;
    orr_vec32 *matches;
    orr_status status;
} lister;

static orr_verdict list_match(void *context, orr_entity entity, uint32_t location)
{
    (void)entity;
    lister *self = context;
    const orr_spatial_join *join = self->join;
    const uint32_t place = orr_grid_place(join->other.grid, location);
    if (place < self->aim->before && place != self->aim->except &&
        (!join->is_pairs || orr_join_reaches(join, self->own_place, place))) {
        self->status = ORR_VEC_APPEND(join->own.index->heap, self->matches, place);
    }
    return self->status == ORR_OK ? ORR_SKIP : ORR_SKIP_AND_STOP;
}

static bool is_lower(const uint32_t *a, const uint32_t *b)
{
    return *a < *b;
}

ORR_DEFINE_SORT(sort_places, uint32_t, is_lower)

orr_status orr_join_ask_tree(const orr_spatial_join *join, uint32_t own_place, const orr_aim *aim,
                             orr_vec32 *matches)
{
    const orr_spatial_index *index = join->other.index;
    const orr_probe probe = orr_join_probe(join, own_place);
    const size_t first = matches->count;
    lister self = {join, own_place, aim, matches, ORR_OK};
    orr_results unused = ORR_INIT(orr_results);
    orr_search search;
    ORR_TRY(orr_search_begin(&search, index->heap, &probe,
                             &ORR_INIT(orr_filter, .flags = ORR_COUNT_ONLY), &unused));
    orr_search_tree(&search, index->tree, list_match, &self);
    if (join->other.twin_tree != NULL) {
        orr_search_tree(&search, join->other.twin_tree, list_match, &self);
    }
    if (matches->count > first) {
        sort_places(matches->items + first, matches->count - first);
    }
    return self.status;
}
