/* Rewind: what a search of a past tick meets, what is refused, and what outlasts what. */
#include "tests/support/allocator.h"
#include "tests/support/errand.h"
#include "tests/support/game_db.h"
#include "tests/support/polytope.h"
#include "tests/support/records.h"

#include <math.h>

enum { BALL = FROZEN + 1, TARGET_ARCHETYPE = PLAYER + 1 };

typedef struct Ball {
    float centre[2];
    float radius;
} Ball;

static orr_db *db;

static void register_ball(uint32_t storage, uint32_t revision, uint32_t type)
{
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD(
                       "Ball", .storage = storage, .revision = revision,
                       FIELDS(FIELD("ball", type, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 1)))),
                   ARCHETYPES(ORR_ARCHETYPE("Mark", NULL, "Ball")))));
}

static void open_range(const char *path, const orr_options *options, uint32_t storage)
{
    db = game_open(path, options);
    register_ball(storage, 1, ORR_SPHERE2F);
}

/* With 16 ticks of past, in which a step of over 50 is a teleport. */
static void open_keeping(uint32_t storage)
{
    open_range(NULL, NULL, storage);
    EXPECT_OK(orr_keep_past(db, BALL, 16, 50));
}

static void put(orr_entity entity, float x)
{
    game_write(db, WRITE_TRANSACTION, entity, BALL, &(Ball){{x, 0}, 1});
}

static orr_entity spawn_at(float x)
{
    const orr_entity entity = game_spawn(db, TARGET_ARCHETYPE);
    put(entity, x);
    return entity;
}

static void fence_until(uint64_t tick)
{
    while (orr_current_tick(db) < tick) {
        game_fence(db);
    }
}

/* Shoots up the line at `x`. */
static orr_status shoot_in(orr_txn *txn, double x, orr_filter filter, orr_entity *hit)
{
    double distance;
    orr_results results =
        ORR_INIT(orr_results, .entities = hit, .distances = &distance, .capacity = 1);
    *hit = ORR_NONE;
    return orr_search_ray(txn, BALL, (double[]){x, -10}, (double[]){0, 1}, 20, &filter, &results);
}

#define AS_OF(...) ORR_INIT(orr_filter, .as_of = __VA_ARGS__)

static orr_status shoot(double x, orr_filter filter, orr_entity *hit)
{
    orr_txn *txn = game_begin(db);
    const orr_status status = shoot_in(txn, x, filter, hit);
    orr_txn_rollback(txn);
    return status;
}

static orr_entity hit_at(double x, orr_filter filter)
{
    orr_entity hit;
    EXPECT_OK(shoot(x, filter, &hit));
    return hit;
}

static void expect_kept(uint64_t first, uint64_t last)
{
    uint64_t oldest = 1, newest = 1;
    EXPECT_OK(orr_kept_ticks(db, BALL, &oldest, &newest));
    EXPECT_EQ(oldest, first);
    EXPECT_EQ(newest, last);
}

static const uint32_t storages[] = {ORR_VERSIONED, ORR_SINGLE_VERSION, ORR_TRANSIENT};

START_TEST(a_moving_target_is_hit_only_where_it_was_at_that_tick)
{
    open_keeping(storages[_i]);
    const orr_entity target = spawn_at(0);
    for (int tick = 1; tick <= 20; tick++) {
        put(target, 10.0F * (float)tick);
        EXPECT_EQ(game_fence(db).tick, tick);
    }
    EXPECT_EQ(hit_at(140, AS_OF(15)), ORR_NONE);
    EXPECT_EQ(hit_at(150, AS_OF(15)), target);
    EXPECT_EQ(hit_at(160, AS_OF(15)), ORR_NONE);
    EXPECT_EQ(hit_at(150, AS_OF(15, .fraction = 0.3)), ORR_NONE);
    EXPECT_EQ(hit_at(153, AS_OF(15, .fraction = 0.3)), target);
    EXPECT_EQ(hit_at(200, AS_OF(0)), target);
    /* What follows a filter of release 1.0 in memory is no part of it. */
    EXPECT_EQ(hit_at(200, (orr_filter){offsetof(orr_filter, as_of), .as_of = 15, .fraction = 2}),
              target);
    game_close(db);
}
END_TEST

START_TEST(a_destroyed_arm_is_hit_by_its_old_id_though_its_slot_is_reused)
{
    open_keeping(storages[_i]);
    const orr_entity arm = spawn_at(5);
    fence_until(11);
    game_destroy(db, arm);
    fence_until(12);
    const orr_entity heir = spawn_at(5);
    fence_until(14);
    EXPECT(heir != arm && (uint32_t)heir == (uint32_t)arm);
    EXPECT_EQ(hit_at(5, AS_OF(10)), arm);
    EXPECT_EQ(hit_at(5, AS_OF(11, .fraction = 0.9)), arm);
    EXPECT_EQ(hit_at(5, AS_OF(12)), ORR_NONE);
    EXPECT_EQ(hit_at(5, AS_OF(12, .fraction = 0.9)), ORR_NONE);
    EXPECT_EQ(hit_at(5, AS_OF(13)), heir);
    game_close(db);
}
END_TEST

START_TEST(a_teleport_is_nowhere_between_its_ticks)
{
    open_keeping(ORR_SINGLE_VERSION);
    const orr_entity mage = spawn_at(0);
    fence_until(1);
    put(mage, 50);
    fence_until(2);
    put(mage, 102);
    fence_until(3);
    EXPECT_EQ(hit_at(25, AS_OF(1, .fraction = 0.5)), mage);
    EXPECT_EQ(hit_at(50, AS_OF(2)), mage);
    for (int x = 50; x <= 102; x += 26) {
        EXPECT_EQ(hit_at(x, AS_OF(2, .fraction = 0.5)), ORR_NONE);
    }
    EXPECT_EQ(hit_at(102, AS_OF(3)), mage);
    game_close(db);
}
END_TEST

START_TEST(a_tick_that_is_not_kept_is_refused_with_the_oldest_that_is)
{
    orr_entity hit;
    open_range(NULL, NULL, ORR_SINGLE_VERSION);
    fence_until(3);
    EXPECT_REFUSED(shoot(0, AS_OF(3), &hit), ORR_NOT_FOUND, "Ball keeps no past");
    EXPECT_OK(orr_keep_past(db, BALL, 16, 50));
    expect_kept(0, 0);
    EXPECT_REFUSED(shoot(0, AS_OF(3), &hit), ORR_GONE, "the oldest will be 4");
    fence_until(30);
    expect_kept(15, 30);
    EXPECT_REFUSED(shoot(0, AS_OF(14, .fraction = 0.5), &hit), ORR_GONE,
                   "tick 14 of Ball is not kept; the oldest that is kept is 15");
    EXPECT_REFUSED(shoot(0, AS_OF(31), &hit), ORR_INVALID, "the last tick to end was 30");
    EXPECT_REFUSED(shoot(0, AS_OF(UINT64_MAX, .fraction = 0.5), &hit), ORR_INVALID, "was 30");
    EXPECT_REFUSED(shoot(0, AS_OF(30, .fraction = 0.5), &hit), ORR_INVALID, "after tick 30");
    EXPECT_REFUSED(shoot(0, AS_OF(0, .fraction = 0.5), &hit), ORR_INVALID, "first tick is 1");
    EXPECT_REFUSED(shoot(0, AS_OF(20, .fraction = 1), &hit), ORR_INVALID, "below 1");
    EXPECT_REFUSED(shoot(0, AS_OF(20, .fraction = -0.5), &hit), ORR_INVALID, "below 1");
    EXPECT_REFUSED(shoot(0, AS_OF(20, .fraction = NAN), &hit), ORR_INVALID, "below 1");
    EXPECT_OK(shoot(0, AS_OF(15), &hit));
    EXPECT_OK(shoot(0, AS_OF(30), &hit));
    game_close(db);
}
END_TEST

static bool ignore_join(orr_batch *batch, const orr_matches *matches, void *context)
{
    (void)batch, (void)matches, (void)context;
    return true;
}

START_TEST(bad_settings_and_questions_of_the_past_are_refused)
{
    uint64_t tick;
    orr_observer *observer;
    open_keeping(ORR_SINGLE_VERSION);
    fence_until(2);
    EXPECT_REFUSED(orr_keep_past(db, BALL, ORR_MAX_PAST_TICKS + 1, 1), ORR_LIMIT, "1024");
    EXPECT_REFUSED(orr_keep_past(db, BALL, 4, 0), ORR_INVALID, "teleport_distance");
    EXPECT_REFUSED(orr_keep_past(db, BALL, 4, NAN), ORR_INVALID, "teleport_distance");
    EXPECT_REFUSED(orr_keep_past(db, HEALTH, 4, 1), ORR_NOT_FOUND, "no spatial field");
    EXPECT_STATUS(orr_keep_past(db, 9999, 4, 1), ORR_NOT_FOUND);
    EXPECT_STATUS(orr_keep_past(NULL, BALL, 4, 1), ORR_INVALID);
    EXPECT_STATUS(orr_kept_ticks(db, HEALTH, &tick, &tick), ORR_NOT_FOUND);
    EXPECT_STATUS(orr_kept_ticks(db, BALL, NULL, &tick), ORR_INVALID);
    const orr_filter filter = AS_OF(1);
    EXPECT_REFUSED(
        orr_observer_create(db, &ORR_INIT(orr_observer_desc, .component = BALL, .filter = &filter),
                            &observer),
        ORR_INVALID, "only a search");
    orr_query *query = QUERY(db, {BALL, ORR_READ});
    EXPECT_REFUSED(orr_join(query,
                            &ORR_INIT(orr_join_desc, .kind = ORR_JOIN_NEIGHBOURS, .component = BALL,
                                      .filter = &filter),
                            ignore_join, NULL),
                   ORR_INVALID, "only a search");
    expect_kept(1, 2);
    game_close(db);
}
END_TEST

START_TEST(new_settings_and_migrations_start_the_past_again)
{
    open_keeping(ORR_VERSIONED);
    const orr_entity target = spawn_at(7);
    fence_until(2);
    EXPECT_OK(orr_keep_past(db, BALL, 16, 50));
    EXPECT_OK(orr_register(db, SCHEMA(RECORDS(RECORD("Added")))));
    expect_kept(1, 2);
    EXPECT_OK(orr_keep_past(db, BALL, 2, 50));
    expect_kept(0, 0);
    fence_until(3);
    register_ball(ORR_VERSIONED, 2, ORR_SPHERE2D);
    expect_kept(0, 0);
    fence_until(7);
    expect_kept(6, 7);
    EXPECT_EQ(hit_at(7, AS_OF(6)), target);
    EXPECT_OK(orr_keep_past(db, BALL, 0, 0));
    fence_until(8);
    expect_kept(0, 0);
    game_close(db);
}
END_TEST

START_TEST(the_past_is_not_stored_and_needs_a_handle_that_has_fences)
{
    const char *path = test_path("range");
    open_range(path, NULL, ORR_SINGLE_VERSION);
    EXPECT_OK(orr_keep_past(db, BALL, 16, 50));
    const orr_entity target = spawn_at(7);
    fence_until(3);
    game_close(db);
    EXPECT_OK(orr_open(path, &ORR_INIT(orr_options, .flags = ORR_OPEN_FOLLOW), &db));
    EXPECT_REFUSED(orr_keep_past(db, BALL, 16, 50), ORR_READ_ONLY, "no fences");
    EXPECT_OK(orr_promote(db));
    fence_until(4);
    expect_kept(0, 0);
    EXPECT_OK(orr_keep_past(db, BALL, 16, 50));
    fence_until(6);
    expect_kept(5, 6);
    EXPECT_EQ(hit_at(7, AS_OF(5)), target);
    game_close(db);
}
END_TEST

START_TEST(staged_changes_do_not_show_in_the_past_and_it_causes_no_conflict)
{
    orr_txn *txn;
    orr_entity hit;
    open_keeping(ORR_VERSIONED);
    const orr_entity mover = spawn_at(0);
    const orr_entity victim = spawn_at(20);
    fence_until(1);
    EXPECT_OK(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_SERIALIZABLE), &txn));
    EXPECT_OK(orr_destroy(txn, victim, 0));
    EXPECT(shoot_in(txn, 20, AS_OF(1), &hit) == ORR_OK && hit == victim);
    EXPECT(shoot_in(txn, 0, AS_OF(1), &hit) == ORR_OK && hit == mover);
    put(mover, 10);
    fence_until(2);
    EXPECT(shoot_in(txn, 10, AS_OF(2), &hit) == ORR_OK && hit == mover);
    game_commit(txn);
    game_close(db);
}
END_TEST

static orr_status expect_hit_at_first_tick(void *argument, orr_txn *txn)
{
    orr_entity hit;
    EXPECT_OK(shoot_in(txn, 3, AS_OF(1), &hit));
    EXPECT_EQ(hit, *(const orr_entity *)argument);
    return orr_destroy(txn, hit, 0);
}

START_TEST(a_recorded_transaction_searches_the_past_during_the_fence)
{
    orr_commands *commands;
    open_keeping(ORR_SINGLE_VERSION);
    const orr_entity target = spawn_at(3);
    fence_until(1);
    put(target, 30);
    EXPECT_OK(orr_commands_begin(db, &commands));
    EXPECT_OK(orr_commands_transact(commands, expect_hit_at_first_tick, &target, sizeof target));
    EXPECT_OK(orr_commands_play(commands, NULL));
    EXPECT(!game_is_alive(db, target));
    game_close(db);
}
END_TEST

/* Runner i is at x = 4 i + tick / 4. */
enum { RUNNERS = 3000 };
static orr_entity runners[RUNNERS];
static atomic_size_t shots;
static atomic_bool is_over;

static void run(orr_batch *batch, void *context)
{
    (void)context;
    Ball *balls = orr_batch_write(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const float start = 4 * (float)(orr_batch_entities(batch)[row] - runners[0]);
        balls[row] = (Ball){{start + (float)(orr_current_tick(db) + 1) / 4, 0}, 0.0625F};
    }
}

static void shoot_runner(orr_txn *txn, size_t runner, uint64_t ticks_ago)
{
    uint64_t oldest, newest;
    orr_entity hit;
    EXPECT_OK(orr_kept_ticks(db, BALL, &oldest, &newest));
    const uint64_t tick = newest - ticks_ago;
    if (newest > ticks_ago) {
        const double x = 4 * (double)runner + ((double)tick + 0.5) / 4;
        const orr_status status = shoot_in(txn, x, AS_OF(tick, .fraction = 0.5), &hit);
        EXPECT(status == ORR_OK ? hit == runners[runner] : status == ORR_GONE);
        shots += status == ORR_OK;
    }
}

static void shoot_each(orr_batch *batch, void *context)
{
    (void)context;
    for (size_t row = 0; row < orr_batch_count(batch); row += 50) {
        shoot_runner(orr_batch_txn(batch), orr_batch_entities(batch)[row] - runners[0], 6);
    }
}

static int64_t shoot_beside(void)
{
    orr_query *query = QUERY(db, {BALL, ORR_READ});
    for (size_t runner = 0; !is_over; runner = (runner + 7) % RUNNERS) {
        orr_txn *txn = game_begin(db);
        shoot_runner(txn, runner, 1 + runner % 15);
        orr_txn_rollback(txn);
        if (runner % 64 == 0) {
            game_iterate(query, NULL, shoot_each, NULL);
        }
    }
    return 0;
}

START_TEST(systems_and_other_threads_search_the_past_beside_the_tick)
{
    errand shooter;
    open_range(NULL, &ORR_INIT(orr_options, .workers = 4, .fixed_step = 1), ORR_SINGLE_VERSION);
    EXPECT_OK(orr_keep_past(db, BALL, 16, 50));
    game_spawn_many(db, TARGET_ARCHETYPE, RUNNERS, runners);
    EXPECT_OK(orr_system_add(db, SYSTEM("run", .chunk = run, TERMS({BALL, ORR_WRITE}))));
    EXPECT_OK(orr_system_add(db, SYSTEM("shoot", .chunk = shoot_each, TERMS({BALL, ORR_READ}))));
    send(&shooter, shoot_beside);
    for (size_t tick = 0; tick < test_scale(200); tick++) {
        EXPECT_OK(orr_frame(db, 1, NULL));
    }
    is_over = true;
    result_of(&shooter);
    EXPECT(shots > 190 * RUNNERS / 50);
    game_close(db);
}
END_TEST

static void scatter(orr_batch *batch, void *context)
{
    Ball *balls = orr_batch_write(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const float start = 4 * (float)(uint32_t)orr_batch_entities(batch)[row];
        balls[row] = (Ball){{start + *(const float *)context, 0}, 1};
    }
}

/* Enough chunks for the workers to copy them. */
START_TEST(the_past_of_a_world_that_dwindles_gives_its_memory_back)
{
    enum { MANY = 270000, SPARED = 1000 };
    static orr_entity entities[MANY];
    test_allocator allocator = {0};
    open_range(NULL,
               &ORR_INIT(orr_options, .workers = 2, .allocate = test_allocate,
                         .release = test_release, .allocator_context = &allocator),
               ORR_SINGLE_VERSION);
    EXPECT_OK(orr_keep_past(db, BALL, 3, 50));
    game_spawn_many(db, TARGET_ARCHETYPE, MANY, entities);
    orr_query *query = QUERY(db, {BALL, ORR_WRITE});
    for (int tick = 1; tick <= 9; tick++) {
        orr_txn *txn = game_begin(db);
        for (size_t at = 0; tick == 3 && at < MANY - SPARED; at++) {
            EXPECT_OK(orr_destroy(txn, entities[at], 0));
        }
        EXPECT_OK(tick > 3 ? orr_destroy(txn, entities[MANY - tick], 0) : ORR_OK);
        game_commit(txn);
        game_iterate(query, NULL, scatter, &(float){2.0F * (float)tick});
        game_fence(db);
        const orr_entity lost = entities[tick > 3 ? MANY - tick : 5];
        EXPECT(tick == 1 ||
               hit_at(4.0 * (uint32_t)lost + 2 * (tick - 1), AS_OF((uint64_t)tick - 1)) == lost);
    }
    EXPECT_OK(orr_check(db, NULL, NULL));
    const size_t with_past = allocator.live_bytes;
    EXPECT_OK(orr_keep_past(db, BALL, 0, 0));
    EXPECT(with_past - allocator.live_bytes < (size_t)512 * SPARED);
    game_close(db);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

START_TEST(with_no_memory_for_new_settings_the_old_past_stays)
{
    test_allocator allocator = {0};
    open_range(NULL,
               &ORR_INIT(orr_options, .allocate = test_allocate, .release = test_release,
                         .allocator_context = &allocator),
               ORR_SINGLE_VERSION);
    EXPECT_OK(orr_keep_past(db, BALL, 16, 50));
    fence_until(2);
    for (orr_status status = ORR_NO_MEMORY; status != ORR_OK;) {
        expect_kept(1, 2);
        allocator.fail_at = allocator.calls + 1 + allocator.failures;
        status = orr_keep_past(db, BALL, 4, 50);
        EXPECT(status == ORR_OK || status == ORR_NO_MEMORY);
    }
    allocator.fail_at = 0;
    EXPECT(allocator.failures > 3);
    game_close(db);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

static orr_transform random_pose(test_rng *rng, float sign)
{
    orr_transform pose = {.scale = sign * (float)test_between(rng, 0.5, 2)};
    double squared = 0;
    for (size_t at = 0; at < 4; at++) {
        pose.position[at % 3] = (float)test_between(rng, -3, 3);
        pose.rotation[at] = (float)test_between(rng, -1, 1);
        squared += (double)pose.rotation[at] * pose.rotation[at];
    }
    for (size_t at = 0; at < 4; at++) {
        pose.rotation[at] /= (float)sqrt(squared);
    }
    return pose;
}

static orr_transform blend_poses(const orr_transform ends[2], float part)
{
    orr_transform pose = {.scale = ends[0].scale * (1 - part) + ends[1].scale * part};
    float dot = 0;
    for (size_t at = 0; at < 4; at++) {
        dot += ends[0].rotation[at] * ends[1].rotation[at];
    }
    for (size_t at = 0; at < 4; at++) {
        const size_t axis = at % 3;
        pose.position[axis] = ends[0].position[axis] * (1 - part) + ends[1].position[axis] * part;
        pose.rotation[at] =
            ends[0].rotation[at] * (1 - part) + ends[1].rotation[at] * (dot < 0 ? -part : part);
    }
    return pose;
}

/* The sword is where a box with this matrix would be, to within rounding. Gives whether it is hit.
 */
static bool try_sword(test_rng *rng, const orr_matrix *matrix, orr_filter filter)
{
    static const double low[3] = {-4, -0.5, -0.25}, high[3] = {4, 0.5, 0.25};
    const polytope smaller = polytope_of(3, low, high, -1e-4, matrix);
    const polytope larger = polytope_of(3, low, high, 1e-4, matrix);
    orr_results results = ORR_INIT(orr_results);
    double min[3], max[3], direction[3];
    for (size_t axis = 0; axis < 3; axis++) {
        min[axis] = test_between(rng, -8, 8);
        max[axis] = min[axis] + test_between(rng, 0, 2);
        direction[axis] = test_between(rng, -3, 3) - min[axis];
    }
    const double speed = hypot(hypot(direction[0], direction[1]), direction[2]);
    const double unit[3] = {direction[0] / speed, direction[1] / speed, direction[2] / speed};
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_search_sweep(txn, HULL, min, max, direction, 30, &filter, &results));
    const double distance = results.count > 0 ? results.distances[0] : INFINITY;
    EXPECT(distance >= polytope_sweep(&larger, min, max, unit, 30) - 1e-6);
    EXPECT(distance <= polytope_sweep(&smaller, min, max, unit, 30) + 1e-6);
    orr_txn_rollback(txn);
    orr_results_free(&results);
    return distance < INFINITY;
}

START_TEST(a_box_in_local_space_stays_a_box_as_it_turns_between_two_ticks)
{
    test_rng rng = test_rng_start(0);
    size_t hits = 0;
    db = game_open(NULL, NULL);
    EXPECT_OK(orr_keep_past(db, HULL, 3, INFINITY));
    const orr_entity sword = game_spawn(db, VEHICLE);
    const orr_entity model = game_spawn(db, NODE);
    game_write(db, WRITE_TRANSACTION, sword, HULL, &(Box){{-4, -0.5F, -0.25F}, {4, 0.5F, 0.25F}});
    for (size_t round = 0; round < test_scale(200); round++) {
        const float sign = round % 4 == 0 ? -1 : 1;
        const orr_transform ends[2] = {random_pose(&rng, sign), random_pose(&rng, sign)};
        const float part = (float)test_between(&rng, 0.01, 0.99);
        const orr_transform between = blend_poses(ends, part);
        orr_matrix matrix;
        game_write(db, WRITE_TRANSACTION, model, ORR_LOCAL_TRANSFORM, &between);
        for (size_t end = 0; end < 2; end++) {
            game_write(db, WRITE_TRANSACTION, sword, ORR_LOCAL_TRANSFORM, &ends[end]);
            game_fence(db);
        }
        game_read(db, model, ORR_LOCAL_TO_WORLD, &matrix);
        hits += try_sword(&rng, &matrix, AS_OF(orr_current_tick(db) - 1, .fraction = part));
        EXPECT_OK(orr_check(db, NULL, NULL));
    }
    EXPECT(hits > 40);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add_loop(a_moving_target_is_hit_only_where_it_was_at_that_tick, LENGTH(storages));
    test_add_loop(a_destroyed_arm_is_hit_by_its_old_id_though_its_slot_is_reused, LENGTH(storages));
    test_add(a_teleport_is_nowhere_between_its_ticks);
    test_add(a_tick_that_is_not_kept_is_refused_with_the_oldest_that_is);
    test_add(bad_settings_and_questions_of_the_past_are_refused);
    test_add(new_settings_and_migrations_start_the_past_again);
    test_add(the_past_is_not_stored_and_needs_a_handle_that_has_fences);
    test_add(staged_changes_do_not_show_in_the_past_and_it_causes_no_conflict);
    test_add(a_recorded_transaction_searches_the_past_during_the_fence);
    test_add(systems_and_other_threads_search_the_past_beside_the_tick);
    test_add(the_past_of_a_world_that_dwindles_gives_its_memory_back);
    test_add(with_no_memory_for_new_settings_the_old_past_stays);
    test_add(a_box_in_local_space_stays_a_box_as_it_turns_between_two_ticks);
}
