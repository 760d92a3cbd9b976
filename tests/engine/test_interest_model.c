/* Observers against brute force, in scenes that reach the tree, the grid and the journal. */
#include "tests/support/scene.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct watcher {
    orr_observer *observer;
    orr_observer_desc desc;
    orr_filter filter;
    orr_entity *members; /* By body: the entity that the events have put in the set, or none. */
} watcher;

typedef struct trial {
    scene world;
    watcher *watchers;
    size_t count;
    size_t stride;    /* Every so many watchers are checked by brute force, or with 0 none. */
    bool calls_back;  /* One callback keeps every fence from being still. */
    uint64_t hash;    /* Of all events, in their order. */
    size_t events[2]; /* How many enters and leaves were checked. */
} trial;

static void pick_region(scene *world, orr_observer_desc *desc)
{
    const uint32_t kind = test_below(&world->rng, 32);
    for (size_t axis = 0; kind % 2 == 1 && axis < 3; axis++) {
        desc->half_size[axis] = scene_pick_length(world, 1);
    }
    if (kind < 2 && world->plan.count <= 1000) {
        /* More than a grid will answer. */
        desc->enter_radius = kind == 0 ? 1e30 : world->side * 40;
    } else if (kind % 8 != 7) {
        desc->enter_radius = scene_pick_length(world, 1.25);
    }
    desc->leave_radius = desc->enter_radius + (kind % 3 > 0 ? scene_pick_length(world, 0.5) : 0);
}

static void aim(trial *self, watcher *own)
{
    scene *world = &self->world;
    own->filter = scene_pick_filter(world);
    own->filter.callback = self->calls_back && !test_below(&world->rng, 4) ? scene_skip_some : NULL;
    own->desc = ORR_INIT(orr_observer_desc, .component = SCENE_SHAPE,
                         .filter = test_below(&world->rng, 2) ? &own->filter : NULL);
    pick_region(world, &own->desc);
    if (test_below(&world->rng, 3) == 0) {
        own->desc.follow = world->bodies[test_below(&world->rng, world->plan.count)].entity;
        own->desc.follow_component = world->plan.tree == SCENE_LOCAL ? ORR_LOCAL_TO_WORLD : 0;
        own->desc.centre[1] = scene_pick_length(world, 0.25);
    } else {
        scene_pick_point(world, own->desc.centre);
    }
}

/* Gives the database its `desc`, making the observer if there is none. */
static void tell(const trial *self, watcher *own)
{
    const double scale = ldexp(1, self->world.plan.exponent);
    orr_observer_desc desc = own->desc;
    for (size_t axis = 0; axis < 3; axis++) {
        desc.centre[axis] *= scale;
        desc.half_size[axis] *= scale;
    }
    desc.enter_radius *= scale;
    desc.leave_radius *= scale;
    EXPECT_OK(own->observer != NULL ? orr_observer_change(own->observer, &desc)
                                    : orr_observer_create(self->world.db, &desc, &own->observer));
}

static void make_watcher(trial *self, watcher *own)
{
    orr_observer_destroy(own->observer);
    free(own->members);
    *own = (watcher){0};
    aim(self, own);
    tell(self, own);
}

static trial start(scene_plan plan, size_t count, size_t stride, bool calls_back)
{
    trial self = {scene_open(plan), calloc(count, sizeof(watcher)), count, stride,
                  .calls_back = calls_back};
    EXPECT(self.watchers != NULL);
    for (watcher *own = self.watchers; own < self.watchers + count; own++) {
        make_watcher(&self, own);
    }
    return self;
}

static void finish(trial *self)
{
    for (size_t at = 0; at < self->count; at++) {
        free(self->watchers[at].members);
    }
    free(self->watchers);
    scene_close(&self->world);
}

/* False if the region is empty. */
static bool find_region(const scene *world, const orr_observer_desc *desc, scene_region *region)
{
    const scene_body *followed = desc->follow ? scene_find(world, desc->follow) : NULL;
    if (desc->follow != ORR_NONE &&
        (followed == NULL ||
         (desc->follow_component == 0 && (!followed->has_shape || followed->placed.is_nan)))) {
        return false;
    }
    *region = (scene_region){.reach = 0};
    for (size_t axis = 0; axis < world->dimensions; axis++) {
        const double origin =
            followed != NULL ? (followed->placed.min[axis] + followed->placed.max[axis]) / 2 : 0;
        region->min[axis] = origin + desc->centre[axis] - desc->half_size[axis];
        region->max[axis] = origin + desc->centre[axis] + desc->half_size[axis];
    }
    return true;
}

static bool has_event(const orr_events *events, orr_entity entity, uint32_t kind)
{
    size_t low = 0;
    for (size_t high = events->count; low < high;) {
        const orr_event *middle = &events->events[(low + high) / 2];
        const bool is_before = middle->kind != kind ? kind == ORR_ENTERED : middle->entity < entity;
        low = is_before ? (low + high) / 2 + 1 : low;
        high = is_before ? high : (size_t)(middle - events->events);
    }
    return low < events->count && events->events[low].entity == entity &&
           events->events[low].kind == kind;
}

static void expect_event(trial *self, const orr_events *events, orr_entity entity, uint32_t kind)
{
    if (entity != ORR_NONE) {
        EXPECT_MSG(has_event(events, entity, kind),
                   "entity %" PRIu64 " did not %s at tick %" PRIu64, entity,
                   kind == ORR_LEFT ? "leave" : "enter", orr_current_tick(self->world.db));
        self->events[kind == ORR_LEFT]++;
    }
}

static void check_events(trial *self, watcher *own, const orr_events *events)
{
    const scene *world = &self->world;
    const size_t before = self->events[0] + self->events[1];
    scene_region region;
    const bool has_region = find_region(world, &own->desc, &region);
    own->members = own->members ? own->members : calloc(world->plan.count, sizeof(orr_entity));
    EXPECT(own->members != NULL);
    for (size_t at = 0; at < world->plan.count; at++) {
        const scene_body *body = &world->bodies[at];
        const bool was_in = own->members[at] == body->entity;
        region.reach = was_in ? own->desc.leave_radius : own->desc.enter_radius;
        scene_answer is_in =
            has_region ? scene_judge(world, body, &region, own->desc.filter) : SCENE_OUT;
        if (is_in == SCENE_UNSURE) {
            is_in = was_in != has_event(events, body->entity, was_in ? ORR_LEFT : ORR_ENTERED);
        }
        const orr_entity member = is_in == SCENE_IN ? body->entity : ORR_NONE;
        if (member != own->members[at]) {
            expect_event(self, events, own->members[at], ORR_LEFT);
            expect_event(self, events, member, ORR_ENTERED);
            own->members[at] = member;
        }
    }
    EXPECT_EQ(events->count, self->events[0] + self->events[1] - before);
}

/* Gives how many events there were. */
static size_t poll_all(trial *self)
{
    const uint64_t tick = orr_current_tick(self->world.db);
    size_t count = 0;
    for (size_t at = 0; at < self->count; at++) {
        orr_events events = ORR_INIT(orr_events);
        EXPECT_OK(orr_observer_poll(self->watchers[at].observer, &events));
        EXPECT_EQ(events.resynchronise, 0);
        for (size_t next = 0; next < events.count; next++) {
            const orr_event *event = &events.events[next];
            EXPECT_EQ(event->tick, tick);
            EXPECT(next == 0 || (event->kind != event[-1].kind ? event->kind == ORR_ENTERED
                                                               : event->entity > event[-1].entity));
            self->hash = scene_mix(self->hash + at, event->entity * 4 + event->kind);
        }
        if (self->stride != 0 && at % self->stride == 0) {
            check_events(self, &self->watchers[at], &events);
        }
        count += events.count;
    }
    return count;
}

static void fence_and_poll(trial *self)
{
    const uint64_t counted = scene_fence(&self->world).interest_events;
    EXPECT_EQ(poll_all(self), counted);
}

static void change_watchers(trial *self, size_t count)
{
    for (size_t done = 0; done < count; done++) {
        watcher *own = &self->watchers[test_below(&self->world.rng, self->count)];
        const uint32_t choice = test_below(&self->world.rng, 3);
        if (choice == 0) {
            make_watcher(self, own);
            continue;
        }
        if (choice == 1) {
            aim(self, own);
        } else {
            own->filter = scene_pick_filter(&self->world);
        }
        tell(self, own);
    }
}

/* Each kind of tick is one letter. */
static void change(trial *self, char kind)
{
    scene *world = &self->world;
    const size_t all = world->plan.count;
    if (kind == 'r') {
        scene_reindex(world);
    }
    if (kind == 'm' || kind == 'M' || kind == 'x' || kind == 'X') {
        scene_move(world, kind == 'm' || kind == 'x' ? all / 100 : all);
    }
    if (kind == 'c' || kind == 'C' || kind == 'x' || kind == 'X') {
        scene_churn(world, NULL, kind == 'c' || kind == 'x' ? all / 200 : all / 8);
    }
    if (kind == 'w' || kind == 'W' || kind == 'X') {
        change_watchers(self, kind == 'w' ? 2 : self->count);
    }
}

/* All or few bodies (m)ove or (c)hurn, or (w)atchers change, or a mi(x); (r)eindex; nothing. */
static const char kinds[] = "-MmmcC-xwMrcWmXcmxcr";

static void run_ticks(trial *self, size_t ticks)
{
    const size_t count = sizeof kinds - 1;
    for (size_t tick = 0; tick < ticks; tick++) {
        change(self, kinds[tick < count ? tick : test_below(&self->world.rng, count)]);
        fence_and_poll(self);
    }
}

START_TEST(events_agree_with_brute_force_and_on_every_machine)
{
    uint64_t hash = 0;
    for (int machine = 0; machine < SCENE_MACHINES; machine++) {
        trial self = start(scene_plan_on(scene_plan_of(_i, 600), machine), 48,
                           machine == _i % SCENE_MACHINES, _i % 7 == 0);
        run_ticks(&self, test_scale(20));
        EXPECT(self.stride == 0 || (self.events[0] > 100 && self.events[1] > 100));
        EXPECT(scene_grids(&self.world) > 0);
        EXPECT(machine == 0 || self.hash == hash);
        hash = self.hash;
        finish(&self);
    }
}
END_TEST

START_TEST(events_are_right_at_the_limits_of_numbers)
{
    trial self = start(scene_extreme_plan(_i, 200), 32, 1, false);
    run_ticks(&self, test_scale(20));
    EXPECT(self.events[1] > 0 && scene_grids(&self.world) > 0);
    finish(&self);
}
END_TEST

START_TEST(a_few_observers_search_the_tree_and_take_no_grid)
{
    scene_plan plan = scene_plan_of(_i * SCENE_LAYOUTS + SCENE_LATTICE, 2000);
    trial self = start(plan, 4, 1, false);
    for (watcher *own = self.watchers; own < self.watchers + self.count; own++) {
        own->desc.enter_radius = 8;
        own->desc.leave_radius = 10;
        tell(&self, own);
    }
    for (const char *kind = "-MmcCxrMmx"; *kind != '\0'; kind++) {
        change(&self, *kind);
        fence_and_poll(&self);
    }
    EXPECT(self.events[0] > 0 && self.events[1] > 0);
    EXPECT_EQ(scene_grids(&self.world), 0);
    finish(&self);
}
END_TEST

/* Many quiet ticks, so that a move that the journal misses is not mended by a later search. */
START_TEST(still_observers_miss_none_of_a_few_changes)
{
    trial self = start(scene_plan_of(_i, 200), 32, 1, false);
    fence_and_poll(&self);
    for (size_t tick = 0; tick < test_scale(60); tick++) {
        change(&self, "mxc"[tick % 3]);
        EXPECT(scene_has_journal(&self.world));
        fence_and_poll(&self);
    }
    EXPECT(self.events[1] > 0);
    finish(&self);
}
END_TEST

/* Enough for the workers to share the building of the grid, and the finding of who is due. */
START_TEST(a_large_scene_gives_the_same_events_on_one_worker_and_on_many)
{
    const scene_plan plan = {SCENE_UNIFORM, SCENE_IN_PLACE, ORR_VEC2F, .count = 34000};
    uint64_t hash = 0;
    for (int machine = 0; machine < SCENE_MACHINES; machine += 2) {
        trial self = start(scene_plan_on(plan, machine), 600, machine > 0 ? 16 : 0, false);
        run_ticks(&self, 5);
        EXPECT(scene_grids(&self.world) > 0);
        EXPECT(machine == 0 || self.hash == hash);
        hash = self.hash;
        finish(&self);
    }
}
END_TEST

/* Fails the fence's allocation of that number, or all from it on. Gives whether it had one. */
static bool fence_with_failure(trial *self, test_allocator *allocator, size_t number)
{
    allocator->failures = 0;
    allocator->fail_at = allocator->calls + number;
    const orr_status status = orr_fence(self->world.db, NULL);
    allocator->fail_at = 0;
    if (status != ORR_OK) {
        EXPECT_REFUSED(status, ORR_NO_MEMORY, "out of memory");
        game_fence(self->world.db);
    }
    scene_note_fence(&self->world);
    poll_all(self);
    return allocator->failures > 0;
}

START_TEST(an_allocation_that_fails_in_a_fence_loses_no_event)
{
    static const char *const scripts[] = {"-", "-m", "-X", "-mw"};
    const char *script = scripts[_i / 2];
    size_t number = 1;
    for (bool has_failed = true; has_failed; number++) {
        test_allocator allocator = {.keeps_failing = _i % 2};
        const scene_plan plan = {
            SCENE_MIXED_SIZES,      SCENE_IN_PLACE, _i % 2 ? ORR_AABB2F : ORR_SPHERE3D, 200, 1,
            .allocator = &allocator};
        trial self = start(plan, 36, 1, false);
        for (const char *kind = script; *kind != '\0'; kind++) {
            change(&self, *kind);
            kind[1] != '\0' ? fence_and_poll(&self)
                            : (void)(has_failed = fence_with_failure(&self, &allocator, number));
        }
        change(&self, 'x');
        fence_and_poll(&self);
        finish(&self);
    }
    EXPECT(number > 2 || script[1] == 'm');
}
END_TEST

static void expect_no_grid_or_journal(const scene *world)
{
    EXPECT(scene_grids(world) == 0 && !scene_has_journal(world));
}

START_TEST(observers_take_memory_only_while_there_are_some)
{
    enum { OBSERVERS = 1000, IDLE_FENCES = 64, HANDLE_BYTES = 40 };
    orr_observer *observers[OBSERVERS];
    scene world = scene_open(scene_plan_of(SCENE_UNIFORM, 4000));
    scene_move(&world, 4000);
    scene_fence(&world);
    expect_no_grid_or_journal(&world);
    const uint64_t before = test_stats(world.db).memory_bytes;
    for (size_t at = 0; at < OBSERVERS; at++) {
        const orr_observer_desc desc =
            ORR_INIT(orr_observer_desc, .component = SCENE_SHAPE, .enter_radius = 10);
        EXPECT_OK(orr_observer_create(world.db, &desc, &observers[at]));
    }
    scene_fence(&world);
    EXPECT(scene_grids(&world) == 1 && scene_has_journal(&world));
    for (size_t at = 0; at < OBSERVERS; at++) {
        orr_observer_destroy(observers[at]);
    }
    for (size_t fence = 0; fence < IDLE_FENCES; fence++) {
        scene_fence(&world);
        EXPECT(scene_grids(&world) == 1 && !scene_has_journal(&world));
    }
    scene_fence(&world);
    expect_no_grid_or_journal(&world);
    /* Handles are kept, so that a stale one is refused. */
    const uint64_t kept = test_stats(world.db).memory_bytes - before;
    EXPECT_MSG(kept <= (uint64_t)OBSERVERS * HANDLE_BYTES, "%" PRIu64 " bytes are kept", kept);
    scene_close(&world);
}
END_TEST

START_TEST(observers_with_callbacks_take_no_grid)
{
    trial self = start(scene_plan_of(SCENE_UNIFORM, 200), 64, 1, false);
    for (watcher *own = self.watchers; own < self.watchers + self.count; own++) {
        own->filter.callback = scene_skip_some;
        own->desc.filter = &own->filter;
        tell(&self, own);
    }
    run_ticks(&self, 3);
    EXPECT_EQ(scene_grids(&self.world), 0);
    finish(&self);
}
END_TEST

void test_register(void)
{
    test_add_loop(events_agree_with_brute_force_and_on_every_machine, SCENE_PLANS);
    test_add_loop(events_are_right_at_the_limits_of_numbers, SCENE_EXTREMES);
    test_add_loop(a_few_observers_search_the_tree_and_take_no_grid, SCENE_TREES);
    test_add_loop(still_observers_miss_none_of_a_few_changes, SCENE_PLANS);
    test_add(a_large_scene_gives_the_same_events_on_one_worker_and_on_many);
    test_add_loop(an_allocation_that_fails_in_a_fence_loses_no_event, 8);
    test_add(observers_take_memory_only_while_there_are_some);
    test_add(observers_with_callbacks_take_no_grid);
}
