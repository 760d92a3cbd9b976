#include "tests/support/searches.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Now and then, more than a grid will answer. */
static double pick_reach(scene *world)
{
    const uint32_t choice = test_below(&world->rng, 64);
    return choice > 1 ? scene_pick_length(world, 1.25) : (choice == 0 ? 1e30 : world->side * 40);
}

searches searches_pick(scene *world, search_kind kind)
{
    const size_t dimensions = world->dimensions;
    searches asked = {kind, MOST_SEARCHES, dimensions, .k = 1 + test_below(&world->rng, 8)};
    for (size_t at = 0; at < asked.count; at++) {
        const scene_body *body = &world->bodies[test_below(&world->rng, world->plan.count)];
        const size_t heading = test_below(&world->rng, dimensions);
        double point[3];
        scene_pick_point(world, point);
        asked.reaches[at] = pick_reach(world);
        for (size_t axis = 0; axis < dimensions; axis++) {
            const double start = at % 3 == 0 ? body->placed.min[axis] : point[axis];
            const double half = kind == SEARCH_BOX && axis != heading ? asked.reaches[at] : 0;
            const double direction = axis != heading ? 0 : (at % 2 ? 1 : -1);
            asked.points[at * dimensions + axis] = start - half;
            asked.vectors[at * dimensions + axis] =
                kind == SEARCH_BOX ? start + half + scene_pick_length(world, 1) : direction;
        }
    }
    return asked;
}

orr_status searches_make(searches *asked, orr_txn *txn, const orr_filter *filter,
                         orr_results *results)
{
    const size_t count = asked->count;
    const double *points = asked->points;
    size_t *starts = asked->starts;
    switch (asked->kind) {
    case SEARCH_BOX:
        return orr_search_box_many(txn, SCENE_SHAPE, count, points, asked->vectors, filter, results,
                                   starts);
    case SEARCH_RADIUS:
        return orr_search_radius_many(txn, SCENE_SHAPE, count, points, asked->reaches, filter,
                                      results, starts);
    case SEARCH_NEAREST:
        return orr_search_nearest_many(txn, SCENE_SHAPE, count, points, asked->k, asked->reaches,
                                       filter, results, starts);
    default:
        return orr_search_ray_many(txn, SCENE_SHAPE, count, points, asked->vectors, asked->reaches,
                                   filter, results, starts);
    }
}

orr_status searches_make_one(const searches *asked, size_t number, orr_txn *txn,
                             const orr_filter *filter, orr_results *results)
{
    const double *point = asked->points + number * asked->dimensions;
    const double *vector = asked->vectors + number * asked->dimensions;
    const double reach = asked->reaches[number];
    switch (asked->kind) {
    case SEARCH_BOX:
        return orr_search_box(txn, SCENE_SHAPE, point, vector, filter, results);
    case SEARCH_RADIUS:
        return orr_search_radius(txn, SCENE_SHAPE, point, reach, filter, results);
    case SEARCH_NEAREST:
        return orr_search_nearest(txn, SCENE_SHAPE, point, asked->k, reach, filter, results);
    default:
        return orr_search_ray(txn, SCENE_SHAPE, point, vector, reach, filter, results);
    }
}

/* What a search covers if it reaches so far. A ray is a box with no width. */
static scene_region region_of(const searches *asked, size_t number, double reach)
{
    const bool is_round = asked->kind == SEARCH_RADIUS || asked->kind == SEARCH_NEAREST;
    scene_region region = {.reach = is_round ? reach : 0};
    for (size_t axis = 0; axis < asked->dimensions; axis++) {
        const double start = asked->points[number * asked->dimensions + axis];
        const double vector = asked->vectors[number * asked->dimensions + axis];
        const double end = asked->kind == SEARCH_BOX ? vector : start + vector * reach * !is_round;
        /* No body is so far off, and the middle of a vast box would be lost in rounding. */
        region.min[axis] = fmax(fmin(start, end), -0x1p34);
        region.max[axis] = fmin(fmax(start, end), 0x1p34);
    }
    return region;
}

typedef struct question {
    const scene *world;
    const searches *asked;
    size_t number;
    const orr_filter *filter;
} question;

/* A ray's distances, and a turned box's, are rounded in ways of their own. */
static scene_answer judge(const question *self, const scene_body *body, const scene_region *region)
{
    const scene_answer answer = scene_judge(self->world, body, region, self->filter);
    if (self->asked->kind != SEARCH_RAY || body->placed.radius == 0) {
        return answer;
    }
    scene_body grown = *body;
    grown.placed.radius += answer == SCENE_IN ? -1e-5 : 1e-5;
    return scene_judge(self->world, &grown, region, self->filter) == answer ? answer : SCENE_UNSURE;
}

static void check_distance(const question *self, const scene_body *body, double distance)
{
    const double error = self->asked->kind == SEARCH_RAY || body->placed.angle != 0 ? 1e-3 : 0;
    const scene_region further = region_of(self->asked, self->number, distance + error);
    const scene_region nearer =
        region_of(self->asked, self->number, error > 0 ? distance - error : nextafter(distance, 0));
    EXPECT(judge(self, body, &further) != SCENE_OUT);
    EXPECT(distance <= error || judge(self, body, &nearer) != SCENE_IN);
}

static bool is_by_id(const orr_filter *filter)
{
    return filter != NULL && (filter->flags & ORR_ID_ORDER);
}

/* Marks the bodies that are listed. */
static void check_hits(const question *self, const orr_results *results, bool *is_listed)
{
    const scene_region region =
        region_of(self->asked, self->number, self->asked->reaches[self->number]);
    const bool measures = self->asked->kind >= SEARCH_NEAREST;
    for (size_t at = 0; at < results->count; at++) {
        const orr_entity entity = results->entities[at];
        const scene_body *body = scene_find(self->world, entity);
        EXPECT_MSG(body != NULL && judge(self, body, &region) != SCENE_OUT,
                   "search %zu wrongly lists entity %" PRIu64, self->number, entity);
        EXPECT(!is_listed[body - self->world->bodies]);
        is_listed[body - self->world->bodies] = true;
        if (measures) {
            check_distance(self, body, results->distances[at]);
        }
        if (at > 0 && (measures || is_by_id(self->filter))) {
            const double *distance = is_by_id(self->filter) ? NULL : &results->distances[at];
            EXPECT(distance != NULL && distance[-1] != *distance
                       ? distance[-1] < *distance
                       : results->entities[at - 1] < entity);
        }
    }
}

/* Whether an answer that has reached its limit may do without this hit. */
static bool may_omit(const question *self, const orr_results *results, const scene_body *body)
{
    if (self->asked->kind < SEARCH_NEAREST) {
        return !is_by_id(self->filter) || body->entity > results->entities[results->count - 1];
    }
    double furthest = 0;
    for (size_t at = 0; at < results->count; at++) {
        furthest = fmax(results->distances[at], furthest);
    }
    const scene_region nearer = region_of(self->asked, self->number, furthest - 1e-3);
    return furthest < 1e-3 || judge(self, body, &nearer) != SCENE_IN;
}

static size_t limit_of(const searches *asked, const orr_filter *filter)
{
    const size_t limit = filter != NULL && filter->limit != 0 ? filter->limit : SIZE_MAX;
    return asked->kind == SEARCH_NEAREST && asked->k < limit ? asked->k : limit;
}

void searches_check_one(const scene *world, const searches *asked, size_t number,
                        const orr_filter *filter, const orr_results *results)
{
    const question self = {world, asked, number, filter};
    const scene_region region = region_of(asked, number, asked->reaches[number]);
    const size_t limit = limit_of(asked, filter);
    const bool lists = filter == NULL || !(filter->flags & ORR_COUNT_ONLY);
    bool *is_listed = calloc(world->plan.count, sizeof *is_listed);
    size_t answers[SCENE_UNSURE + 1] = {0};
    EXPECT(is_listed != NULL && results->count == (lists ? results->total : 0));
    check_hits(&self, results, is_listed);
    for (size_t at = 0; at < world->plan.count; at++) {
        const scene_body *body = &world->bodies[at];
        const scene_answer answer = judge(&self, body, &region);
        answers[answer]++;
        EXPECT_MSG(answer != SCENE_IN || !lists || is_listed[at] ||
                       (results->count == limit && may_omit(&self, results, body)),
                   "search %zu misses entity %" PRIu64, number, body->entity);
    }
    EXPECT(results->total >= answers[SCENE_IN] || results->total == limit);
    EXPECT(results->total <= answers[SCENE_IN] + answers[SCENE_UNSURE] && results->total <= limit);
    free(is_listed);
}

static uint64_t hash_hits(uint64_t hash, const orr_results *results)
{
    for (size_t at = 0; at < results->count; at++) {
        hash = scene_mix(hash, results->entities[at]);
    }
    return scene_mix(hash, results->total);
}

uint64_t searches_try_many(const scene *world, searches *asked, orr_txn *txn,
                           const orr_filter *filter)
{
    orr_results all = ORR_INIT(orr_results);
    uint64_t hash = 0;
    EXPECT_OK(searches_make(asked, txn, filter, &all));
    EXPECT(asked->starts[0] == 0 && asked->starts[asked->count] == all.total);
    for (size_t at = 0; at < asked->count; at++) {
        const size_t first = asked->starts[at];
        orr_results one = {.total = asked->starts[at + 1] - first};
        EXPECT(first <= asked->starts[at + 1]);
        if (all.count > 0) {
            one.count = one.total;
            one.entities = all.entities + first;
            one.distances = all.distances != NULL ? all.distances + first : NULL;
        }
        if (world != NULL) {
            searches_check_one(world, asked, at, filter, &one);
        }
        hash = hash_hits(hash, &one);
    }
    orr_results_free(&all);
    return hash;
}

uint64_t searches_try_singly(const scene *world, const searches *asked, orr_txn *txn,
                             const orr_filter *filter, orr_results *results)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < asked->count; at++) {
        EXPECT_OK(searches_make_one(asked, at, txn, filter, results));
        if (world != NULL) {
            searches_check_one(world, asked, at, filter, results);
        }
        hash = hash_hits(hash, results);
    }
    return hash;
}
