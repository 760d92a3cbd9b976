#include "spatial/join.h"

#include "base/sort.h"
#include "spatial/tree/measure.h"

/* A grid may test so many shapes, and a few for each that it found last time. Beyond that it is the
 * wrong tool, as beside a pile of shapes that are not matches, and the tree is asked instead. */
enum { PATIENCE = 2048, PATIENCE_PER_MATCH = 4, VECTOR = 16 };

/* The entity whose matches are sought. */
typedef struct asker {
    const orr_spatial_join *join;
    uint32_t place;
    orr_ask ask;
    orr_vec32 *matches;
    orr_status status;
} asker;

static orr_probe probe_of(const asker *self)
{
    const orr_spatial_join *join = self->join;
    const orr_rtree *tree = join->own.index->tree;
    const uint32_t location = join->own.grid->locations[self->place];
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

static double measure(const void *context, uint32_t place)
{
    const asker *self = context;
    const orr_spatial_join *join = self->join;
    orr_body own, other;
    orr_rtree_body(join->other.index->tree, join->other.grid->locations[place], &other);
    if (!join->is_pairs) {
        const orr_probe probe = probe_of(self);
        return orr_body_distance(&other, &probe);
    }
    orr_rtree_body(join->own.index->tree, join->own.grid->locations[self->place], &own);
    /* Each pair is measured from one side only, so that both agree to the last bit. */
    const bool swaps = join->own.grid == join->other.grid && place > self->place;
    return orr_bodies_distance(swaps ? &other : &own, swaps ? &own : &other,
                               join->own.grid->dimensions);
}

static orr_verdict list_match(void *context, orr_entity entity, uint32_t location)
{
    (void)entity;
    asker *self = context;
    const orr_spatial_join *join = self->join;
    const uint32_t place = orr_grid_place(join->other.grid, location);
    if (place < self->ask.before && place != self->ask.except &&
        (!join->is_pairs || measure(self, place) <= join->radius)) {
        self->status = ORR_VEC_APPEND(join->own.index->heap, self->matches, place);
    }
    return self->status == ORR_OK ? ORR_SKIP : ORR_SKIP_AND_STOP;
}

static bool is_lower(const uint32_t *a, const uint32_t *b)
{
    return *a < *b;
}

ORR_DEFINE_SORT(sort_places, uint32_t, is_lower)

/* Sorted, since the tree's order depends on its history. */
static ORR_NOINLINE orr_status match_in_tree(asker *self)
{
    const orr_spatial_index *index = self->join->other.index;
    const orr_probe probe = probe_of(self);
    const size_t first = self->matches->count;
    orr_results unused = ORR_INIT(orr_results);
    orr_search search;
    ORR_TRY(orr_search_begin(&search, index->heap, &probe,
                             &ORR_INIT(orr_filter, .flags = ORR_COUNT_ONLY), &unused));
    orr_search_tree(&search, index->tree, list_match, self);
    sort_places(self->matches->items + first, self->matches->count - first);
    return self->status;
}

/* False if the entity lies beyond what a grid can be asked. */
ORR_INLINE bool aim(asker *self, uint32_t place)
{
    const orr_spatial_join *join = self->join;
    const orr_grid *grid = join->own.grid;
    orr_ask *ask = &self->ask;
    const bool is_solid = grid->dimensions == 3;
    orr_float4 min = {grid->lower[0][place], grid->lower[1][place],
                      is_solid ? grid->lower[2][place] : 0, 0};
    orr_float4 max = {grid->upper[0][place], grid->upper[1][place],
                      is_solid ? grid->upper[2][place] : 0, 0};
    float magnitude = 0;
    for (size_t axis = 0; axis < 3; axis++) {
        magnitude += ORR_MAX(-min[axis], max[axis]);
    }
    if (ask->is_point) {
        min = max = min * 0.5F + max * 0.5F;
    }
    ask->min = min;
    ask->max = max;
    self->place = place;
    ask->before = join->is_symmetric ? place : UINT32_MAX;
    ask->except = grid == join->other.grid ? place : 0;
    return orr_ask_reach(ask, 0, magnitude * 0x1p-21F);
}

/* A pair that both of its entities could list is listed by the one in the later place. */
static size_t keep_wanted(const orr_spatial_join *join, uint32_t place, uint32_t *matches,
                          size_t count)
{
    const uint8_t *owns = join->own.takes_part;
    const uint8_t *others = join->other.takes_part;
    const bool shares =
        join->is_pairs && join->own.grid == join->other.grid && (others == NULL || others[place]);
    size_t kept = 0;
    for (size_t at = 0; at < count; at++) {
        const uint32_t match = matches[at];
        matches[kept] = match;
        kept += (others == NULL || others[match]) &&
                !(shares && match > place && (owns == NULL || owns[match]));
    }
    return kept;
}

typedef struct named_place {
    orr_entity entity;
    uint32_t place;
} named_place;

static bool has_lower_id(const named_place *a, const named_place *b)
{
    return a->entity < b->entity;
}

ORR_DEFINE_SORT(sort_by_id, named_place, has_lower_id)

static orr_status order_by_id(const orr_spatial_join *join, uint32_t *matches, size_t count)
{
    named_place few[256];
    named_place *named =
        count <= ORR_COUNT_OF(few) ? few : orr_alloc(join->own.index->heap, count * sizeof *named);
    if (named == NULL) {
        return ORR_NO_MEMORY;
    }
    for (size_t at = 0; at < count; at++) {
        named[at] = (named_place){join->other.grid->entities[matches[at]], matches[at]};
    }
    sort_by_id(named, count);
    for (size_t at = 0; at < count; at++) {
        matches[at] = named[at].place;
    }
    orr_free(named != few ? named : NULL);
    return ORR_OK;
}

orr_status orr_join_match(const orr_spatial_join *join, orr_join_cursor *cursor,
                          const uint32_t *places, size_t *count, size_t enough, uint32_t *ends)
{
    const orr_grid *grid = join->other.grid;
    const bool is_point = !join->is_pairs || join->own.index->config.format.kind == ORR_SHAPE_POINT;
    const bool is_exact =
        !join->own.grid->is_rough && (join->is_pairs || !join->own.grid->has_boxes);
    const bool sifts = join->other.takes_part != NULL ||
                       (join->is_pairs && join->own.grid == grid && !join->is_symmetric);
    orr_vec32 *matches = &cursor->matches;
    asker self = {join, .matches = matches};
    self.ask = (orr_ask){.kind = join->radius == 0 && (is_exact || !is_point) ? ORR_ASK_BOX
                                                                              : ORR_ASK_ROUND,
                         .is_point = is_point,
                         .is_rough = !is_exact && !is_point,
                         .enough = sifts || join->is_by_id ? SIZE_MAX : join->limit,
                         .reach = join->radius,
                         .measure = measure,
                         .context = &self};
    size_t done = 0;
    for (; done < *count && matches->count < enough; done++) {
        const size_t first = matches->count;
        orr_found found;
        found.patience = PATIENCE + PATIENCE_PER_MATCH * cursor->last_count;
        ORR_TRY(ORR_VEC_RESERVE(join->own.index->heap, matches, found.patience + ORR_GRID_PADDING));
        found.places = matches->items + first;
        if (ORR_UNLIKELY(!aim(&self, places[done]) ||
                         !grid->kernels->find(grid, &self.ask, &found))) {
            ORR_TRY(match_in_tree(&self));
            found.count = matches->count - first;
        }
        cursor->last_count = ORR_MIN(found.count, self.ask.enough);
        if (sifts) {
            found.count = keep_wanted(join, self.place, matches->items + first, found.count);
        }
        ORR_TRY(join->is_by_id ? order_by_id(join, matches->items + first, found.count) : ORR_OK);
        matches->count = first + ORR_MIN(found.count, join->limit);
        ends[done] = (uint32_t)matches->count;
    }
    *count = done;
    return ORR_OK;
}

size_t orr_join_candidates(const orr_spatial_join *join, uint32_t first, uint32_t end,
                           uint32_t *places)
{
    const orr_grid *grid = join->own.grid;
    const float margin = orr_float_ceiling(ORR_MIN(join->radius * (1 + 0x1p-20), FLT_MAX));
    size_t count = 0;
    for (uint32_t at = first; at < end; at += VECTOR) {
        uint32_t lanes =
            join->is_symmetric ? grid->kernels->may_pair(grid, at, margin) : UINT32_MAX;
        for (lanes &= (1U << ORR_MIN(end - at, VECTOR)) - 1; lanes != 0; lanes &= lanes - 1) {
            const uint32_t place = at + (uint32_t)__builtin_ctz(lanes);
            places[count] = place;
            count += place >= grid->first &&
                     (join->own.takes_part == NULL || join->own.takes_part[place]);
        }
    }
    return count;
}
