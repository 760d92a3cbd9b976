#include "tests/support/past_scene.h"

#include "engine/database.h"
#include "spatial/past/past.h"

#include <math.h>
#include <stdlib.h>

past_scene past_scene_open(scene_plan plan, uint32_t ticks, double teleport_distance)
{
    const past_scene past = {scene_open(plan), ticks, teleport_distance,
                             .disabled = calloc(plan.count, sizeof(orr_entity))};
    EXPECT(past.disabled != NULL && ticks <= PAST_SCENE_MOST_TICKS);
    EXPECT_OK(orr_keep_past(past.world.db, SCENE_SHAPE, ticks, teleport_distance));
    return past;
}

static void forget(saved_tick *saved)
{
    scene_free_copy(&saved->world);
    free(saved->is_disabled);
}

void past_scene_close(past_scene *past)
{
    for (size_t at = 0; at < past->ticks; at++) {
        forget(&past->saved[at]);
    }
    free(past->disabled);
    scene_close(&past->world);
}

/* That commit places each by its current value. */
static void flip_some(past_scene *past, size_t count)
{
    scene *world = &past->world;
    const size_t first = test_below(&world->rng, world->plan.count);
    orr_txn *txn = game_begin(world->db);
    for (size_t done = 0; done < count; done++) {
        const size_t at = (first + done) % world->plan.count;
        scene_body *body = &world->bodies[at];
        const bool enables = past->disabled[at] == body->entity;
        EXPECT_OK((enables ? orr_enable : orr_disable)(txn, body->entity));
        past->disabled[at] = enables ? ORR_NONE : body->entity;
        body->placed = body->value;
    }
    game_commit(txn);
}

void past_scene_change(past_scene *past)
{
    scene *world = &past->world;
    const size_t count = world->plan.count;
    const size_t amounts[] = {0, 2, count / 16, count / 3, count};
    scene_move(world, amounts[test_below(&world->rng, LENGTH(amounts))]);
    scene_churn(world, NULL, amounts[test_below(&world->rng, LENGTH(amounts))] / 2);
    flip_some(past, amounts[test_below(&world->rng, 3)]);
}

void past_scene_fence(past_scene *past)
{
    game_fence(past->world.db);
    past_scene_note_fence(past);
}

void past_scene_note_fence(past_scene *past)
{
    scene *world = &past->world;
    uint64_t oldest, newest;
    past->newest = orr_current_tick(world->db);
    past->oldest = past->oldest == 0 ? past->newest
                                     : past->oldest + (past->newest - past->oldest == past->ticks);
    saved_tick *saved = &past->saved[past->newest % past->ticks];
    forget(saved);
    scene_note_fence(world);
    *saved = (saved_tick){scene_copy(world), calloc(world->plan.count, sizeof(bool))};
    EXPECT(saved->is_disabled != NULL);
    for (size_t at = 0; at < world->plan.count; at++) {
        saved->is_disabled[at] = past->disabled[at] == world->bodies[at].entity;
    }
    EXPECT_OK(orr_kept_ticks(world->db, SCENE_SHAPE, &oldest, &newest));
    EXPECT(oldest == past->oldest && newest == past->newest);
    EXPECT_OK(orr_past_validate(orr_spatial_past(world->db->versions.state->trees[SCENE_SHAPE])));
}

orr_filter past_scene_pick_filter(past_scene *past)
{
    test_rng *rng = &past->world.rng;
    orr_filter filter = scene_pick_filter(&past->world);
    filter.flags =
        (const uint32_t[]){0, 0, ORR_WITH_DISABLED, ORR_ONLY_DISABLED}[test_below(rng, 4)];
    filter.as_of = past->oldest + test_below(rng, past->newest - past->oldest + 1);
    if (filter.as_of < past->newest && test_below(rng, 3) > 0) {
        filter.fraction = test_between(rng, 0, 1);
    }
    return filter;
}

static double blend(double from, double to, double fraction)
{
    return from == to ? from : from * (1 - fraction) + to * fraction;
}

/* As a blend of two quaternions about z turns. */
static double blend_angles(double from, double to, double fraction)
{
    const double side = cos((to - from) / 2) < 0 ? -1 : 1;
    return 2 * atan2(blend(sin(from / 2), side * sin(to / 2), fraction),
                     blend(cos(from / 2), side * cos(to / 2), fraction));
}

static void move_part_way(const past_scene *past, scene_body *body, const scene_shape *to,
                          double fraction)
{
    scene_shape *shape = &body->placed;
    double squared = 0;
    for (size_t axis = 0; axis < 3; axis++) {
        const double step =
            (to->min[axis] + to->max[axis] - shape->min[axis] - shape->max[axis]) / 2;
        squared += step * step;
        shape->min[axis] = blend(shape->min[axis], to->min[axis], fraction);
        shape->max[axis] = blend(shape->max[axis], to->max[axis], fraction);
    }
    shape->radius = blend(shape->radius, to->radius, fraction);
    shape->angle = blend_angles(shape->angle, to->angle, fraction);
    body->has_shape &= sqrt(squared) <= past->teleport_distance;
}

scene past_scene_moment(const past_scene *past, const orr_filter *filter)
{
    const saved_tick *then = &past->saved[filter->as_of % past->ticks];
    const scene *next = &past->saved[(filter->as_of + 1) % past->ticks].world;
    scene moment = scene_copy(&then->world);
    moment.is_between = filter->fraction > 0;
    for (size_t at = 0; at < moment.plan.count; at++) {
        scene_body *body = &moment.bodies[at];
        const scene_body *later = filter->fraction > 0 ? scene_find(next, body->entity) : NULL;
        body->has_shape &= (filter->flags & ORR_WITH_DISABLED) ||
                           then->is_disabled[at] == !!(filter->flags & ORR_ONLY_DISABLED);
        if (later != NULL && later->has_shape && !later->placed.is_nan) {
            move_part_way(past, body, &later->placed, filter->fraction);
        }
    }
    return moment;
}
