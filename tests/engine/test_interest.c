#include "tests/support/game_db.h"
#include "tests/support/records.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>

#define WATCH(...) (&ORR_INIT(orr_observer_desc, __VA_ARGS__))

static orr_db *db;

static orr_observer *watch(const orr_observer_desc *desc)
{
    orr_observer *observer;
    EXPECT_OK(orr_observer_create(db, desc, &observer));
    return observer;
}

static orr_events take(orr_observer *observer)
{
    orr_events events = ORR_INIT(orr_events);
    EXPECT_OK(orr_observer_poll(observer, &events));
    return events;
}

/* "+1@2 -3@2" is entity 1 entering and 3 leaving at tick 2, and a leading "!" a resynchronisation.
 * A new database gives the ids 1, 2, 3 and so on. */
static void expect_events(orr_observer *observer, const char *wanted)
{
    const orr_events events = take(observer);
    game_notes got = {0};
    game_note(&got, "%s", events.resynchronise ? "!" : "");
    for (const orr_event *event = events.events; got.count <= events.count; event++) {
        game_note(&got, "%s%c%" PRIu64 "@%" PRIu64, got.count > 1 ? " " : "",
                  event->kind == ORR_ENTERED ? '+' : '-', event->entity, event->tick);
    }
    EXPECT_MSG(strcmp(got.text, wanted) == 0, "the events are \"%s\", not \"%s\"", got.text,
               wanted);
}

static void expect_after_fence(orr_observer *observer, const char *wanted)
{
    game_fence(db);
    expect_events(observer, wanted);
}

static void move_to(orr_entity entity, float x)
{
    game_write(db, WRITE_COLUMN, entity, POSITION, &(Position){{x, 0, 0}, 1});
}

static void start(size_t movers)
{
    db = game_open(NULL, NULL);
    game_spawn_many(db, MOVER, movers, NULL);
}

START_TEST(an_entity_enters_at_one_radius_and_leaves_beyond_the_other)
{
    start(1);
    orr_observer *observer =
        watch(WATCH(.component = POSITION, .enter_radius = 5, .leave_radius = 8));
    static const struct {
        float x;
        const char *events;
    } steps[] = {{6, ""}, {5, "+1@2"}, {8, ""}, {-7, ""}, {8.001F, "-1@5"}, {6, ""}, {0, "+1@7"}};
    for (size_t at = 0; at < LENGTH(steps); at++) {
        move_to(1, steps[at].x);
        expect_after_fence(observer, steps[at].events);
    }
    game_close(db);
}
END_TEST

enum { CAUSES = 9 };

static orr_verdict ask_flag(void *is_wanted, orr_entity entity)
{
    return entity != 1 || *(const bool *)is_wanted ? ORR_KEEP_AND_STOP : ORR_SKIP_AND_STOP;
}

static void cause_leave(int cause, bool *is_wanted)
{
    if (cause == 0) {
        game_destroy(db, 1);
    } else if (cause == 1) {
        game_reparent(db, 1, game_spawn(db, 0), 0);
        game_destroy(db, game_parent(db, 1));
    } else if (cause == 2 || cause == 3) {
        move_to(1, cause == 2 ? 1e6F : NAN);
    } else if (cause == 4 || cause == 5) {
        game_remove(db, 1, cause == 4 ? POSITION : HEALTH);
    } else if (cause == 6) {
        game_write(db, WRITE_BY_ID, 1, POSITION, &(Position){{0, 0, 0}, 2});
    } else if (cause == 7) {
        game_add(db, 1, FROZEN, NULL);
    } else {
        *is_wanted = false;
    }
}

START_TEST(every_cause_gives_exactly_one_leave)
{
    bool is_wanted = true;
    start(2);
    const orr_filter filter =
        ORR_INIT(orr_filter, .categories = 1, .required = &(orr_component){HEALTH},
                 .required_count = 1, .excluded = &(orr_component){FROZEN}, .excluded_count = 1,
                 .callback = _i == CAUSES - 1 ? ask_flag : NULL, .context = &is_wanted);
    orr_observer *observer =
        watch(WATCH(.component = POSITION, .enter_radius = 5, .filter = &filter));
    expect_events(observer, "");
    expect_after_fence(observer, "+1@1 +2@1");
    expect_after_fence(observer, "");
    cause_leave(_i, &is_wanted);
    expect_after_fence(observer, "-1@3");
    expect_after_fence(observer, "");
    if (game_is_alive(db, 1)) {
        game_destroy(db, 1);
    }
    expect_after_fence(observer, "");
    game_close(db);
}
END_TEST

START_TEST(a_region_follows_its_entity_and_is_empty_once_that_is_gone)
{
    const orr_component followed = (const orr_component[]){HULL, ORR_LOCAL_TO_WORLD}[_i];
    start(2);
    move_to(2, 100);
    const orr_entity tank = game_spawn(db, NODE), turret = game_spawn(db, VEHICLE);
    game_reparent(db, turret, tank, 0);
    orr_observer *observer =
        watch(WATCH(.component = POSITION, .follow = turret, .follow_component = followed,
                    .centre = {10, 0, 0}, .half_size = {10, 1, 1}));
    expect_after_fence(observer, "+1@1");
    game_write(db, WRITE_COLUMN, tank, ORR_LOCAL_TRANSFORM, &ORR_TRANSFORM_AT(80, 0, 0));
    expect_after_fence(observer, "-1@2 +2@2");
    game_destroy(db, tank);
    expect_after_fence(observer, "-2@3");
    game_close(db);
}
END_TEST

START_TEST(a_late_poll_loses_nothing_or_is_told_to_resynchronise)
{
    start(3);
    orr_observer *patient = watch(WATCH(.component = POSITION, .enter_radius = 1, .max_events = 6));
    orr_observer *hasty = watch(WATCH(.component = POSITION, .enter_radius = 1, .max_events = 4));
    EXPECT_EQ(game_fence(db).interest_events, 6);
    move_to(1, 9);
    game_fence(db);
    move_to(1, 0);
    move_to(3, 9);
    game_fence(db);
    expect_events(patient, "+1@1 +2@1 +3@1 -1@2 -3@3 +1@3");
    move_to(2, 9);
    expect_after_fence(hasty, "!+1@4");
    move_to(1, 9);
    expect_after_fence(hasty, "-1@5");
    expect_events(patient, "-2@4 -1@5");
    game_close(db);
}
END_TEST

START_TEST(a_changed_observer_reports_the_difference_and_a_bad_change_does_nothing)
{
    start(2);
    move_to(2, 10);
    orr_observer *first = watch(WATCH(.component = POSITION));
    orr_observer *observer = watch(WATCH(.component = POSITION));
    orr_observer_destroy(first);
    expect_after_fence(observer, "+1@1");
    EXPECT_OK(orr_observer_change(observer, WATCH(.component = POSITION, .centre = {10, 0, 0})));
    expect_after_fence(observer, "-1@2 +2@2");

    const orr_observer_desc *invalid[] = {
        WATCH(.component = POSITION, .enter_radius = 2, .leave_radius = 1),
        WATCH(.component = POSITION, .enter_radius = -1),
        WATCH(.component = POSITION, .enter_radius = NAN),
        WATCH(.component = POSITION, .leave_radius = NAN),
        WATCH(.component = POSITION, .centre = {INFINITY}),
        WATCH(.component = POSITION, .half_size = {0, -1}),
        WATCH(.component = POSITION, .filter = &ORR_INIT(orr_filter, .limit = 1))};
    for (size_t at = 0; at < LENGTH(invalid); at++) {
        EXPECT_STATUS(orr_observer_change(observer, invalid[at]), ORR_INVALID);
    }
    EXPECT_REFUSED(orr_observer_create(db, WATCH(.component = HEALTH), &first), ORR_NOT_FOUND,
                   "Health has no spatial field");
    EXPECT_STATUS(orr_observer_change(observer, WATCH(.component = HULL, .follow_component = HIT)),
                  ORR_NOT_FOUND);
    orr_observer_destroy(first);
    expect_after_fence(observer, "");
    game_close(db);
}
END_TEST

START_TEST(a_reindex_and_a_migration_reach_observers)
{
    orr_component post;
    start(1);
    EXPECT_OK(orr_register(
        db,
        SCHEMA(RECORDS(RECORD("Post", .id = &post,
                              FIELDS(FIELD("at", ORR_VEC2D, .spatial = ORR_SPATIAL_STATIC)))))));
    game_add(db, 1, post, NULL);
    orr_observer *observer = watch(WATCH(.component = post, .centre = {7, 0, 99}));
    game_write(db, WRITE_TRANSACTION, 1, post, (const double[]){7, 0});
    expect_after_fence(observer, "");
    EXPECT_OK(orr_reindex(db, post));
    expect_after_fence(observer, "+1@2");
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Post", .revision = 2, FIELDS(FIELD("at", ORR_VEC2D)))))));
    expect_after_fence(observer, "-1@3");
    game_close(db);
}
END_TEST

/* A bar lies along one diagonal and then along the other. */
START_TEST(a_box_that_turns_within_the_same_bounds_enters_and_leaves)
{
    db = game_open(NULL, NULL);
    const orr_entity bar = game_spawn(db, VEHICLE);
    game_write(db, WRITE_COLUMN, bar, HULL, &(Box){{-8, -0.5F, -1}, {8, 0.5F, 1}});
    orr_observer *observer = watch(WATCH(.component = HULL, .centre = {4, 4}, .enter_radius = 1));
    static const char *const events[] = {"+1@1", "-1@2", "+1@3"};
    for (size_t at = 0; at < LENGTH(events); at++) {
        const orr_transform turned = {{0, 0, 0}, 1, {0, 0, at % 2 ? -0.4F : 0.4F, 1}};
        game_write(db, WRITE_COLUMN, bar, ORR_LOCAL_TRANSFORM, &turned);
        expect_after_fence(observer, events[at]);
    }
    game_close(db);
}
END_TEST

/* The moves are in two clumps far apart, in a grid that is too fine for the one wide observer. */
START_TEST(a_wide_observer_among_narrow_ones_sees_one_of_a_few_moves)
{
    start(8200);
    for (int narrow = 0; narrow < 20; narrow++) {
        watch(WATCH(.component = POSITION, .centre = {-1}));
    }
    orr_observer *wide =
        watch(WATCH(.component = POSITION, .centre = {100199.125 + 1e6}, .half_size = {1e6, 1e6}));
    for (int step = 0; step < 2; step++) {
        for (orr_entity entity = 1; entity <= 200; entity++) {
            const float at = (float)(entity + entity % 2 * 100000) + 0.25F * (float)step;
            game_write(db, WRITE_COLUMN, entity, POSITION, &(Position){{at, at, 0}, 1});
        }
        expect_after_fence(wide, step == 0 ? "" : "+199@2");
    }
    game_close(db);
}
END_TEST

enum { CROWD = 100 };

/* Entity n has its position at x = 10n, and its hull where the next has its position. */
static void start_crowd(orr_observer *observers[CROWD])
{
    start(CROWD + 1);
    for (orr_entity entity = 1; entity <= CROWD + 1; entity++) {
        const float x = 10 * (float)entity;
        move_to(entity, x);
        game_add(db, entity, HULL, &(Box){{x + 10, 0, 0}, {x + 10, 0, 0}});
    }
    for (size_t at = 0; at < CROWD; at++) {
        observers[at] = watch(WATCH(.component = at % 2 ? HULL : POSITION, .enter_radius = 1,
                                    .centre = {10 * (double)at + 20}));
    }
    EXPECT_EQ(game_fence(db).interest_events, CROWD);
    for (size_t at = 0; at < CROWD; at++) {
        EXPECT_EQ(take(observers[at]).events[0].entity, at + 2 - at % 2);
    }
}

START_TEST(a_crowd_of_observers_keeps_two_trees_apart)
{
    orr_observer *observers[CROWD];
    start_crowd(observers);
    move_to(2, 40);
    game_write(db, WRITE_COLUMN, 4, HULL, &(Box){{30, 0, 0}, {30, 0, 0}});
    EXPECT_EQ(game_fence(db).interest_events, 4);
    expect_events(observers[0], "-2@2");
    expect_events(observers[1], "+4@2");
    expect_events(observers[2], "+2@2");
    expect_events(observers[3], "-4@2");
    game_remove(db, 10, HULL);
    for (size_t at = 0; at < CROWD; at++) {
        EXPECT_OK(orr_observer_change(observers[at],
                                      WATCH(.component = HULL, .centre = {10 * (double)at + 20})));
    }
    game_fence(db);
    expect_events(observers[6], "-8@3 +7@3");
    expect_events(observers[7], "");
    expect_events(observers[8], "-10@3 +9@3");
    expect_events(observers[9], "-10@3");
    game_close(db);
}
END_TEST

START_TEST(a_crowd_of_observers_keeps_its_sets_through_a_migration)
{
    orr_observer *observers[CROWD];
    start_crowd(observers);
    move_to(2, 40);
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Health", .revision = 2, FIELDS(FIELD("points", ORR_I64)))))));
    EXPECT_EQ(game_fence(db).interest_events, 2);
    move_to(2, 20);
    EXPECT_EQ(game_fence(db).interest_events, 2);
    expect_events(observers[0], "-2@2 +2@3");
    expect_events(observers[2], "+2@2 -2@3");
    game_close(db);
}
END_TEST

/* The model. Coordinates are whole numbers, so that its distances are exact and often tie. */

enum { BODIES = 300, WATCHERS = 40, SIDE = 40 };

typedef struct body {
    orr_entity entity;
    Position position;
    bool is_frozen;
} body;

typedef struct watcher {
    orr_observer *observer;
    orr_observer_desc desc;
    orr_filter filter;
    orr_entity inside[BODIES]; /* By body: the entity that the model has in the set, or none. */
    orr_entity told[BODIES];   /* The set that the events have built, in no order. */
    size_t told_count;
    size_t unread;
} watcher;

static body bodies[BODIES];
static watcher watchers[WATCHERS];
static test_rng rng;

static void change_body(body *self, uint32_t choice)
{
    if (choice == 0 && self->entity != ORR_NONE) {
        game_destroy(db, self->entity);
    }
    if (choice == 0) {
        *self = (body){.entity = game_spawn(db, MOVER)};
    }
    if (choice == 1) {
        self->is_frozen = !self->is_frozen;
        self->is_frozen ? game_add(db, self->entity, FROZEN, NULL)
                        : game_remove(db, self->entity, FROZEN);
        return;
    }
    for (int axis = 0; axis < 3; axis++) {
        float *at = &self->position.at[axis];
        *at = choice < 3 ? (float)test_below(&rng, SIDE) : *at + (float)test_below(&rng, 5) - 2;
    }
    self->position.category = choice < 4 ? 1U << test_below(&rng, 2) : self->position.category;
    game_write(db, (write_path)test_below(&rng, WRITE_PATHS), self->entity, POSITION,
               &self->position);
}

static void aim_watcher(watcher *self)
{
    static const orr_component frozen = FROZEN;
    const bool follows = test_below(&rng, 2);
    self->filter = ORR_INIT(orr_filter, .categories = test_below(&rng, 3), .excluded = &frozen,
                            .excluded_count = test_below(&rng, 2));
    self->desc =
        *WATCH(.component = POSITION, .filter = &self->filter,
               .follow = follows ? bodies[test_below(&rng, BODIES)].entity : ORR_NONE,
               .max_events = 1 + test_below(&rng, 30), .enter_radius = test_below(&rng, 12));
    self->desc.leave_radius = self->desc.enter_radius + test_below(&rng, 4);
    for (int axis = 0; axis < 3; axis++) {
        self->desc.centre[axis] = test_below(&rng, follows ? 3 : SIDE);
        self->desc.half_size[axis] = test_below(&rng, 6);
    }
}

static bool is_within(const watcher *self, const float *origin, const body *other, double radius)
{
    double squared = 0;
    for (int axis = 0; origin != NULL && axis < 3; axis++) {
        const double gap = fabs(other->position.at[axis] - origin[axis] - self->desc.centre[axis]);
        squared += pow(fmax(gap - self->desc.half_size[axis], 0), 2);
    }
    return origin != NULL && squared <= radius * radius &&
           !(self->filter.excluded_count > 0 && other->is_frozen) &&
           (self->filter.categories == 0 || (self->filter.categories & other->position.category));
}

/* Gives the size of the difference between the old set and the new. */
static size_t update_model(watcher *self)
{
    static const float zero[3];
    const float *origin = self->desc.follow == ORR_NONE ? zero : NULL;
    size_t events = 0;
    for (size_t at = 0; at < BODIES; at++) {
        origin = bodies[at].entity == self->desc.follow ? bodies[at].position.at : origin;
    }
    for (size_t at = 0; at < BODIES; at++) {
        const orr_entity was = self->inside[at];
        const double radius =
            was == bodies[at].entity ? self->desc.leave_radius : self->desc.enter_radius;
        const orr_entity is = is_within(self, origin, &bodies[at], radius) ? bodies[at].entity : 0;
        events += was != is ? (size_t)(was != ORR_NONE) + (is != ORR_NONE) : 0;
        self->inside[at] = is;
    }
    self->unread += events;
    return events;
}

static size_t position_told(const watcher *self, orr_entity entity)
{
    size_t at = 0;
    while (at < self->told_count && self->told[at] != entity) {
        at++;
    }
    return at;
}

static bool comes_before(const orr_event *a, const orr_event *b)
{
    if (a->tick != b->tick) {
        return a->tick < b->tick;
    }
    return a->kind != b->kind ? a->kind == ORR_LEFT : a->entity < b->entity;
}

/* Gives whether it had to resynchronise. */
static bool catch_up(watcher *self)
{
    const orr_events events = take(self->observer);
    EXPECT_EQ(events.resynchronise, self->unread > self->desc.max_events);
    EXPECT(events.resynchronise || events.count == self->unread);
    self->told_count = events.resynchronise ? 0 : self->told_count;
    for (size_t at = 0; at < events.count; at++) {
        const orr_event *event = &events.events[at];
        const size_t position = position_told(self, event->entity);
        EXPECT(at == 0 || comes_before(event - 1, event));
        EXPECT_EQ(position < self->told_count, event->kind == ORR_LEFT);
        self->told[position] =
            event->kind == ORR_LEFT ? self->told[self->told_count - 1] : event->entity;
        self->told_count += event->kind == ORR_LEFT ? (size_t)-1 : 1;
    }
    size_t members = 0;
    for (size_t at = 0; at < BODIES; at++) {
        members += self->inside[at] != ORR_NONE;
        EXPECT(self->inside[at] == ORR_NONE ||
               position_told(self, self->inside[at]) < self->told_count);
    }
    EXPECT_EQ(self->told_count, members);
    self->unread = 0;
    return events.resynchronise;
}

START_TEST(events_are_the_differences_of_the_sets_under_random_churn)
{
    size_t resynchronisations = 0;
    db = game_open(NULL, &ORR_INIT(orr_options, .workers = _i ? 4 : 1));
    rng = test_rng_start((uint64_t)_i);
    for (size_t at = 0; at < BODIES; at++) {
        bodies[at].entity = ORR_NONE;
        change_body(&bodies[at], 0);
    }
    for (watcher *self = watchers; self < watchers + WATCHERS; self++) {
        *self = (watcher){0};
        aim_watcher(self);
        self->observer = watch(&self->desc);
    }
    for (size_t tick = 0; tick < test_scale(300); tick++) {
        for (uint32_t left = test_below(&rng, 2) * test_below(&rng, 60); left > 0; left--) {
            change_body(&bodies[test_below(&rng, BODIES)], test_below(&rng, 12));
        }
        uint64_t events = game_fence(db).interest_events;
        for (watcher *self = watchers; self < watchers + WATCHERS; self++) {
            events -= update_model(self);
            if (test_below(&rng, 3) > 0) {
                continue;
            }
            resynchronisations += catch_up(self);
            if (test_below(&rng, 10) == 0) {
                aim_watcher(self);
                EXPECT_OK(orr_observer_change(self->observer, &self->desc));
            }
        }
        EXPECT_EQ(events, 0);
    }
    EXPECT(resynchronisations > 0);
    game_close(db);
}
END_TEST

enum { CROSSINGS = 200 };

static void *follow_crossings(void *observer)
{
    for (uint64_t seen = 0; seen < CROSSINGS;) {
        const orr_events events = take(observer);
        for (size_t at = 0; at < events.count; at++, seen++) {
            EXPECT(events.events[at].tick == seen + 1 &&
                   events.events[at].kind == (seen % 2 ? ORR_LEFT : ORR_ENTERED));
        }
        orr_observer_destroy(watch(WATCH(.component = POSITION)));
    }
    return NULL;
}

START_TEST(another_thread_polls_and_makes_observers_while_fences_run)
{
    pthread_t thread;
    start(1);
    EXPECT_EQ(pthread_create(&thread, NULL, follow_crossings, watch(WATCH(.component = POSITION))),
              0);
    for (int tick = 0; tick < CROSSINGS; tick++) {
        move_to(1, (float)(tick % 2));
        game_fence(db);
    }
    pthread_join(thread, NULL);
    game_close(db);
}
END_TEST

START_TEST(an_observer_of_a_read_only_handle_is_warned_of)
{
    game_notes log = {0};
    orr_observer *observer;
    game_close(game_open(test_path("db"), NULL));
    EXPECT_OK(orr_open(test_path("db"),
                       &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY, .log = game_note_log,
                                 .log_context = &log),
                       &db));
    EXPECT_OK(
        orr_observer_create(db, &ORR_INIT(orr_observer_desc, .component = POSITION), &observer));
    game_expect_note(&log, "reports nothing");
    EXPECT_OK(orr_close(db));
}
END_TEST

void test_register(void)
{
    test_add(an_entity_enters_at_one_radius_and_leaves_beyond_the_other);
    test_add_loop(every_cause_gives_exactly_one_leave, CAUSES);
    test_add_loop(a_region_follows_its_entity_and_is_empty_once_that_is_gone, 2);
    test_add(a_late_poll_loses_nothing_or_is_told_to_resynchronise);
    test_add(a_changed_observer_reports_the_difference_and_a_bad_change_does_nothing);
    test_add(a_reindex_and_a_migration_reach_observers);
    test_add(an_observer_of_a_read_only_handle_is_warned_of);
    test_add(a_box_that_turns_within_the_same_bounds_enters_and_leaves);
    test_add(a_wide_observer_among_narrow_ones_sees_one_of_a_few_moves);
    test_add(a_crowd_of_observers_keeps_two_trees_apart);
    test_add(a_crowd_of_observers_keeps_its_sets_through_a_migration);
    test_add_loop(events_are_the_differences_of_the_sets_under_random_churn, 2);
    test_add(another_thread_polls_and_makes_observers_while_fences_run);
}
