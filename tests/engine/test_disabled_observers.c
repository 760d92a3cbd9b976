/* Observers of scenes with disabled bodies, beside brute force. */
#include "tests/engine/disabled_scene.h"

#include <inttypes.h>

enum { BODIES = 240, WATCHERS = 48 };

typedef struct watcher {
    orr_observer *observer;
    orr_filter filter;
    orr_observer_desc desc;
    orr_entity members[BODIES]; /* By body, as the events have it. */
} watcher;

static void aim(scene *world, watcher *own, uint32_t choice)
{
    test_rng *rng = &world->rng;
    own->filter = test_below(rng, 2) ? scene_pick_filter(world) : ORR_INIT(orr_filter);
    own->filter.flags = choice;
    own->desc = ORR_INIT(orr_observer_desc, .component = SCENE_SHAPE, .filter = &own->filter,
                         .enter_radius = scene_pick_length(world, 1.5));
    own->desc.leave_radius = own->desc.enter_radius + scene_pick_length(world, 0.5);
    scene_pick_point(world, own->desc.centre);
    EXPECT_OK(own->observer != NULL ? orr_observer_change(own->observer, &own->desc)
                                    : orr_observer_create(world->db, &own->desc, &own->observer));
}

/* Each entity has at most one event, and that changes the set. */
static size_t apply_events(const scene *world, watcher *own)
{
    orr_events events = ORR_INIT(orr_events);
    orr_entity before[BODIES];
    memcpy(before, own->members, sizeof before);
    EXPECT_OK(orr_observer_poll(own->observer, &events));
    for (size_t at = 0; at < events.count; at++) {
        const orr_event *event = &events.events[at];
        size_t body = 0;
        while (body < BODIES &&
               event->entity !=
                   (event->kind == ORR_LEFT ? own->members[body] : world->bodies[body].entity)) {
            body++;
        }
        EXPECT(body < BODIES);
        EXPECT(event->kind == ORR_LEFT ||
               (own->members[body] == ORR_NONE && before[body] != event->entity));
        own->members[body] = event->kind == ORR_LEFT ? ORR_NONE : event->entity;
    }
    return events.count;
}

static size_t check_watcher(const scene *seen, watcher *own)
{
    orr_entity before[BODIES];
    scene_region region;
    memcpy(before, own->members, sizeof before);
    memcpy(region.min, own->desc.centre, sizeof region.min);
    memcpy(region.max, own->desc.centre, sizeof region.max);
    const size_t events = apply_events(seen, own);
    for (size_t at = 0; at < BODIES; at++) {
        const scene_body *body = &seen->bodies[at];
        region.reach = before[at] == body->entity ? own->desc.leave_radius : own->desc.enter_radius;
        const scene_answer answer = scene_judge(seen, body, &region, &own->filter);
        EXPECT_MSG(answer == SCENE_UNSURE ||
                       own->members[at] == (answer == SCENE_IN ? body->entity : ORR_NONE),
                   "flags %u are wrong about entity %" PRIu64, own->filter.flags, body->entity);
    }
    return events;
}

static size_t fence_and_check(dimmed *self, watcher *watchers)
{
    size_t events = 0;
    scene_fence(&self->world);
    for (size_t choice = 0; choice < CHOICES; choice++) {
        scene seen = seen_under(self, choices[choice]);
        for (watcher *own = watchers; own < watchers + WATCHERS; own++) {
            events += own->filter.flags == choices[choice] ? check_watcher(&seen, own) : 0;
        }
        scene_free_copy(&seen);
    }
    return events;
}

/* A few changes go by the journals, and many by a grid or the trees. */
START_TEST(observers_take_the_enabled_the_disabled_or_both)
{
    dimmed self = dimmed_open(scene_plan_on(scene_plan_of(_i, BODIES), _i % 2));
    watcher *watchers = calloc(WATCHERS, sizeof *watchers);
    size_t events = 0;
    EXPECT(watchers != NULL);
    for (size_t at = 0; at < WATCHERS; at++) {
        aim(&self.world, &watchers[at], choices[at % CHOICES]);
    }
    fence_and_check(&self, watchers);
    for (size_t round = 0; round < test_scale(6); round++) {
        const size_t changes = round % 3 == 1 ? BODIES / 2 : 3;
        commit_flips(&self, changes);
        events += fence_and_check(&self, watchers);
        move_some(&self, changes);
        scene_churn(&self.world, NULL, changes);
        aim(&self.world, &watchers[round % WATCHERS],
            choices[test_below(&self.world.rng, CHOICES)]);
        fence_and_check(&self, watchers);
        if (self.world.plan.tree >= SCENE_STATIC_IN_PLACE) {
            scene_reindex(&self.world);
            fence_and_check(&self, watchers);
        }
    }
    EXPECT(events > 0);
    free(watchers);
    dimmed_close(&self);
}
END_TEST

/* With the twin empty again, these observers are back in the grid. */
START_TEST(the_last_disabled_entity_leaves_when_it_is_destroyed)
{
    dimmed self = dimmed_open(scene_plan_of(_i * SCENE_LAYOUTS, BODIES));
    watcher *watchers = calloc(WATCHERS, sizeof *watchers);
    EXPECT(watchers != NULL);
    for (size_t at = 0; at < WATCHERS; at++) {
        aim(&self.world, &watchers[at], ORR_WITH_DISABLED);
    }
    fence_and_check(&self, watchers);
    EXPECT_EQ(scene_grids(&self.world), 1);
    commit_flips(&self, BODIES);
    EXPECT_EQ(fence_and_check(&self, watchers), 0);
    for (size_t at = 0; at < BODIES; at++) {
        if (is_disabled(&self, at)) {
            game_destroy(self.world.db, self.world.bodies[at].entity);
            self.world.bodies[at].has_shape = false;
        }
    }
    EXPECT(fence_and_check(&self, watchers) > 0);
    free(watchers);
    dimmed_close(&self);
}
END_TEST

void test_register(void)
{
    test_add_loop(observers_take_the_enabled_the_disabled_or_both, SCENE_PLANS);
    test_add_loop(the_last_disabled_entity_leaves_when_it_is_destroyed, SCENE_TREES);
}
