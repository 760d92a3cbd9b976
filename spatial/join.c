#include "spatial/join.h"

#include "base/sort.h"
#include "spatial/tree/measure.h"

/* A grid gets its usual patience, and a step more for every so many matches that it found last.
 * Beyond that it is the wrong tool, as beside a pile of shapes that do not match, and the tree is
 * asked. */
enum { MATCHES_PER_STEP = 4 };

enum {
    LEAST_HUDDLE = 4,
    HUDDLE_STRIPS = 5,       /* How far its points may lie apart. */
    HUDDLE_MATCHES = 1 << 16 /* The most that it makes room for, unless it has one point. */
};

/* The entities whose matches are sought. */
typedef struct asker {
    const orr_spatial_join *join;
    const uint32_t *places;
    const orr_aim *aims;
    orr_vec32 *matches;
    orr_status status;
} asker;

static orr_probe probe_of(const orr_spatial_join *join, uint32_t place)
{
    const orr_rtree *tree = join->own.index->tree;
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

static orr_ring measure(const void *context, size_t aim, uint32_t place)
{
    const asker *self = context;
    const orr_spatial_join *join = self->join;
    const uint32_t own_place = self->places[aim];
    if (!join->is_pairs) {
        const orr_probe probe = probe_of(join, own_place);
        return orr_measure_probe(join->other.index->tree, join->other.grid, &probe, place);
    }
    /* A pair is always measured from the same side, so that both sides agree to the last bit. */
    const bool swaps = join->own.grid == join->other.grid && place > own_place;
    orr_body bodies[2];
    orr_rtree_body(join->own.index->tree, join->own.grid->locations[own_place], &bodies[swaps]);
    orr_rtree_body(join->other.index->tree, join->other.grid->locations[place], &bodies[!swaps]);
    return orr_bodies_distance(&bodies[0], &bodies[1], join->own.grid->dimensions) <= join->radius
               ? ORR_OUTER
               : ORR_BEYOND;
}

static orr_verdict list_match(void *context, orr_entity entity, uint32_t location)
{
    (void)entity;
    asker *self = context;
    const orr_spatial_join *join = self->join;
    const uint32_t place = orr_grid_place(join->other.grid, location);
    if (place < self->aims->before && place != self->aims->except &&
        (!join->is_pairs || measure(self, 0, place) != ORR_BEYOND)) {
        self->status = ORR_VEC_APPEND(join->own.index->heap, self->matches, place);
    }
    return self->status == ORR_OK ? ORR_SKIP : ORR_SKIP_AND_STOP;
}

static bool is_lower(const uint32_t *a, const uint32_t *b)
{
    return *a < *b;
}

ORR_DEFINE_SORT(sort_places, uint32_t, is_lower)

/* For the first of the entities. Sorted, since the tree's order depends on its history. */
static ORR_NOINLINE orr_status match_in_tree(asker *self)
{
    const orr_spatial_index *index = self->join->other.index;
    const orr_probe probe = probe_of(self->join, self->places[0]);
    const size_t first = self->matches->count;
    orr_results unused = ORR_INIT(orr_results);
    orr_search search;
    ORR_TRY(orr_search_begin(&search, index->heap, &probe,
                             &ORR_INIT(orr_filter, .flags = ORR_COUNT_ONLY), &unused));
    orr_search_tree(&search, index->tree, list_match, self);
    sort_places(self->matches->items + first, self->matches->count - first);
    return self->status;
}

/* Whether the own grid's floats are the very shapes, or centres, that ask. */
static inline bool aims_exactly(const orr_spatial_join *join)
{
    return !join->own.grid->is_rough && (join->is_pairs || !join->own.grid->has_boxes);
}

/* The entity's own place in the other grid, or 0 if it has none there. */
ORR_INLINE uint32_t place_among_others(const orr_spatial_join *join, uint32_t place)
{
    if (join->own.grid == join->other.grid) {
        return place;
    }
    const uint32_t location = join->own.grid->locations[place];
    return orr_column_find(join->other.index->base.values, location) != NULL
               ? orr_grid_place(join->other.grid, location)
               : 0;
}

/* Gives how many aims it has made. It stops after one that lies beyond what a grid can be asked,
 * and sets `tame` to how many come before that. */
ORR_INLINE size_t take_aim(const orr_spatial_join *join, bool is_point, size_t dimensions,
                           const uint32_t *places, size_t count, orr_aim *restrict aims,
                           size_t *tame)
{
    const orr_grid *grid = join->own.grid;
    const float reach = (float)join->radius;
    const uint32_t after = join->is_symmetric ? 0 : UINT32_MAX;
    for (size_t at = 0; at < count; at++) {
        const uint32_t place = places[at];
        orr_float4 min = {0, 0, 0, 0};
        orr_float4 max = {0, 0, 0, 0};
        float magnitude = 0;
        for (size_t axis = 0; axis < dimensions; axis++) {
            min[axis] = grid->lower[axis][place];
            max[axis] = grid->upper[axis][place];
            magnitude += ORR_MAX(-grid->lower[axis][place], grid->upper[axis][place]);
        }
        aims[at].min = is_point ? min * 0.5F + max * 0.5F : min;
        aims[at].max = is_point ? aims[at].min : max;
        aims[at].before = place | after;
        aims[at].except = place_among_others(join, place);
        if (ORR_UNLIKELY(!orr_aim_reach(&aims[at], reach, magnitude * 0x1p-21F))) {
            *tame = at;
            return at + 1;
        }
    }
    return *tame = count;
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

static bool sifts(const orr_spatial_join *join)
{
    return join->other.takes_part != NULL ||
           (join->is_pairs && join->own.grid == join->other.grid && !join->is_symmetric);
}

/* Filters, orders and cuts the lists that have just been found, and closes them up. Their `ends`
 * come counted from the end of the `matches`, and are left counted from the start. */
static orr_status keep_lists(const asker *self, size_t count, uint32_t *ends)
{
    const orr_spatial_join *join = self->join;
    orr_vec32 *matches = self->matches;
    const uint32_t base = (uint32_t)matches->count;
    if (!sifts(join) && !join->is_by_id && join->limit == SIZE_MAX) {
        for (size_t at = 0; at < count; at++) {
            ends[at] += base;
        }
        matches->count = ends[count - 1];
        return ORR_OK;
    }
    for (size_t at = 0, start = 0; at < count; at++) {
        uint32_t *list = matches->items + base + start;
        size_t length = ends[at] - start;
        start = ends[at];
        length = sifts(join) ? keep_wanted(join, self->places[at], list, length) : length;
        ORR_TRY(join->is_by_id ? order_by_id(join, list, length) : ORR_OK);
        length = ORR_MIN(length, join->limit);
        memmove(matches->items + matches->count, list, length * sizeof *list);
        matches->count += length;
        ends[at] = (uint32_t)matches->count;
    }
    return ORR_OK;
}

/* Gives the grid its patience, and room for that after the end of `list`. */
static orr_status make_room(orr_heap *heap, orr_join_cursor *cursor, orr_vec32 *list,
                            orr_found *found)
{
    found->patience = ORR_PATIENCE + cursor->last_count / MATCHES_PER_STEP;
    ORR_TRY(ORR_VEC_RESERVE(heap, list, (found->patience + 1) * ORR_STEP_PLACES));
    ORR_TRY(ORR_VEC_RESERVE(heap, &cursor->steps, found->patience + ORR_SPARE_STEPS));
    found->steps = cursor->steps.items;
    found->places = list->items + list->count;
    return ORR_OK;
}

/* Does the first of the entities, and as many more of the `tame` as it can. */
static orr_status match_aimed(asker *self, const orr_ask *ask, orr_join_cursor *cursor, size_t tame,
                              uint32_t *ends, size_t *count)
{
    const orr_grid *grid = self->join->other.grid;
    orr_vec32 *matches = self->matches;
    const size_t first = matches->count;
    orr_found found = {.ends = ends};
    ORR_TRY(make_room(self->join->own.index->heap, cursor, matches, &found));
    *count = tame > 0 ? grid->kernels->find(grid, ask, self->aims, tame, &found) : 0;
    if (ORR_UNLIKELY(*count == 0)) {
        ORR_TRY(match_in_tree(self));
        ends[(*count)++] = (uint32_t)(matches->count - first);
        matches->count = first;
    }
    cursor->last_count =
        ask->enough == 0 ? ends[*count - 1] / *count : ORR_MIN(ends[0], ask->enough);
    return keep_lists(self, *count, ends);
}

/* Does some of `*count` entities, at least one, and leaves there how many. */
static orr_status match_singly(asker *self, const orr_ask *ask, orr_join_cursor *cursor,
                               size_t *count, uint32_t *ends)
{
    const orr_spatial_join *join = self->join;
    const uint32_t *places = self->places;
    const size_t most = ORR_MIN(*count, ORR_MOST_AIMS);
    const size_t enough = self->matches->count + HUDDLE_MATCHES / 8;
    /* An exact point is its own centre, and halving it could lose a bit. */
    const bool centres = ask->is_point && !aims_exactly(join);
    orr_aim aims[ORR_MOST_AIMS];
    size_t tame;
    const size_t aimed = join->own.grid->dimensions == 2
                             ? take_aim(join, centres, 2, places, most, aims, &tame)
                             : take_aim(join, centres, 3, places, most, aims, &tame);
    orr_status status = ORR_OK;
    for (*count = 0; status == ORR_OK && *count < aimed && self->matches->count < enough;) {
        size_t some = 0;
        self->places = places + *count;
        self->aims = aims + *count;
        status = match_aimed(self, ask, cursor, tame - *count, ends + *count, &some);
        *count += some;
    }
    self->aims = NULL;
    return status;
}

/* Takes the first of `count` entities and those after it that lie close, and aims at all that they
 * can reach. False if they are too few, or too far out. */
ORR_INLINE bool huddle_up(const orr_spatial_join *join, size_t dimensions, const uint32_t *places,
                          size_t count, orr_huddle *restrict huddle, orr_aim *aim)
{
    const orr_grid *grid = join->own.grid;
    const float widest = HUDDLE_STRIPS / grid->levels->scale[1];
    float min[3] = {FLT_MAX, FLT_MAX, dimensions == 3 ? FLT_MAX : 0};
    float max[3] = {-FLT_MAX, -FLT_MAX, dimensions == 3 ? -FLT_MAX : 0};
    float magnitude = 0;
    size_t at = 0;
    for (; at < ORR_MIN(count, ORR_STEP_PLACES); at++) {
        bool is_close = true;
        for (size_t axis = 0; axis < dimensions; axis++) {
            const float low = grid->lower[axis][places[at]];
            const float high = grid->upper[axis][places[at]];
            huddle->points[axis][at] = low * 0.5F + high * 0.5F;
            is_close &= fabsf(huddle->points[axis][at] - huddle->points[axis][0]) <= widest;
            magnitude = ORR_MAX(ORR_MAX(-low, high), magnitude);
        }
        if (!is_close) {
            break;
        }
        for (size_t axis = 0; axis < dimensions; axis++) {
            min[axis] = ORR_MIN(huddle->points[axis][at], min[axis]);
            max[axis] = ORR_MAX(huddle->points[axis][at], max[axis]);
        }
        huddle->excepts[at] = place_among_others(join, places[at]);
    }
    huddle->count = at;
    aim->min = (orr_float4){min[0], min[1], min[2], 0};
    aim->max = (orr_float4){max[0], max[1], max[2], 0};
    aim->before = UINT32_MAX;
    aim->except = 0;
    const bool is_tame = orr_aim_reach(aim, (float)join->radius, magnitude * 0x1p-20F);
    huddle->reach = aim->outer;
    aim->outer.must = INFINITY;
    return is_tame && at >= LEAST_HUDDLE;
}

/* The same as match_singly(), for neighbours, but it may do none. */
static orr_status match_huddle(asker *self, const orr_ask *ask, orr_join_cursor *cursor,
                               size_t *count, uint32_t *ends)
{
    static const orr_ask round = {.kind = ORR_ASK_ROUND};
    const orr_spatial_join *join = self->join;
    const orr_grid *grid = join->other.grid;
    orr_heap *heap = join->own.index->heap;
    orr_huddle huddle;
    orr_aim aim;
    uint32_t near_count;
    orr_found found = {.ends = &near_count};
    const bool is_huddle = grid->dimensions == 2
                               ? huddle_up(join, 2, self->places, *count, &huddle, &aim)
                               : huddle_up(join, 3, self->places, *count, &huddle, &aim);
    *count = 0;
    ORR_TRY(make_room(heap, cursor, &cursor->near, &found));
    if (!is_huddle || grid->kernels->find(grid, &round, &aim, 1, &found) == 0) {
        return ORR_OK;
    }
    const size_t padded = (size_t)near_count + ORR_STEP_PLACES;
    *count = huddle.count = ORR_MIN(huddle.count, HUDDLE_MATCHES / padded + 1);
    ORR_TRY(ORR_VEC_RESERVE(heap, &cursor->planes, 6 * padded));
    ORR_TRY(ORR_VEC_RESERVE(heap, self->matches, huddle.count * padded));
    huddle.near_count = near_count;
    huddle.near = found.places;
    huddle.planes = cursor->planes.items;
    grid->kernels->find_huddled(grid, ask, &huddle, self->matches->items + self->matches->count,
                                ends);
    cursor->last_count = ends[huddle.count - 1] / huddle.count;
    return keep_lists(self, huddle.count, ends);
}

orr_status orr_join_match(const orr_spatial_join *join, orr_join_cursor *cursor,
                          const uint32_t *places, size_t *count, size_t enough, uint32_t *ends)
{
    const bool is_point = !join->is_pairs || join->own.index->config.format.kind == ORR_SHAPE_POINT;
    const bool is_exact = aims_exactly(join);
    asker self = {join, .matches = &cursor->matches};
    const orr_ask ask = {
        .kind = join->radius == 0 && (is_exact || !is_point) ? ORR_ASK_BOX : ORR_ASK_ROUND,
        .is_point = is_point,
        .is_rough = !is_exact && !is_point,
        .enough = sifts(join) || join->is_by_id || join->limit == SIZE_MAX ? 0 : join->limit,
        .measure = measure,
        .context = &self};
    const bool huddles = !join->is_pairs && ask.kind == ORR_ASK_ROUND && ask.enough == 0;
    size_t done = 0;
    while (done < *count && cursor->matches.count < enough) {
        size_t some = huddles ? *count - done : 0;
        self.places = places + done;
        ORR_TRY(huddles ? match_huddle(&self, &ask, cursor, &some, ends + done) : ORR_OK);
        if (some == 0) {
            some = huddles ? ORR_MIN(*count - done, LEAST_HUDDLE) : *count - done;
            ORR_TRY(match_singly(&self, &ask, cursor, &some, ends + done));
        }
        done += some;
    }
    *count = done;
    return ORR_OK;
}

void orr_join_cursor_free(orr_join_cursor *cursor)
{
    ORR_VEC_FREE(&cursor->matches);
    ORR_VEC_FREE(&cursor->steps);
    ORR_VEC_FREE(&cursor->near);
    ORR_VEC_FREE(&cursor->planes);
}

size_t orr_join_candidates(const orr_spatial_join *join, uint32_t first, uint32_t end,
                           uint32_t *places)
{
    const orr_grid *grid = join->own.grid;
    const float margin = orr_float_ceiling(join->radius * (1 + 0x1p-20));
    size_t count = 0;
    for (uint32_t at = first; at < end; at += ORR_STEP_PLACES) {
        uint32_t lanes =
            join->is_symmetric ? grid->kernels->may_pair(grid, at, margin) : UINT32_MAX;
        for (lanes &= (1U << ORR_MIN(end - at, ORR_STEP_PLACES)) - 1; lanes != 0;
             lanes &= lanes - 1) {
            const uint32_t place = at + (uint32_t)__builtin_ctz(lanes);
            places[count] = place;
            count += place >= grid->first &&
                     (join->own.takes_part == NULL || join->own.takes_part[place]);
        }
    }
    return count;
}
