/* Disabled entities in trees, case by case. */
#include "engine/database.h"
#include "spatial/tree/survey.h"
#include "tests/support/allocator.h"
#include "tests/support/game_db.h"
#include "tests/support/records.h"

#include <math.h>

enum { DOT = 4, MODES = 6 };

static const double low[3] = {-1e6, -1e6, -1e6};
static const double high[3] = {1e6, 1e6, 1e6};

/* Each storage mode, with a dynamic tree and then a static one. */
static orr_db *open_dots(const char *path, int mode, test_allocator *allocator)
{
    orr_db *db;
    const uint32_t storage =
        (const uint32_t[]){ORR_VERSIONED, ORR_SINGLE_VERSION, ORR_TRANSIENT}[mode % 3];
    const uint32_t tree = mode < 3 ? ORR_SPATIAL_DYNAMIC : ORR_SPATIAL_STATIC;
    EXPECT_OK(orr_open(path,
                       &ORR_INIT(orr_options, .flags = ORR_OPEN_CREATE | ORR_OPEN_ASYNC,
                                 .workers = 1, .allocate = allocator ? test_allocate : NULL,
                                 .release = allocator ? test_release : NULL,
                                 .allocator_context = allocator),
                       &db));
    EXPECT_OK(
        orr_register(db, SCHEMA(RECORDS(RECORD("Dot", .storage = storage,
                                               FIELDS(FIELD("at", ORR_VEC3F, .spatial = tree)))))));
    return db;
}

static orr_entity spawn_dot(orr_db *db, float x)
{
    const orr_entity dot = game_spawn(db, 0);
    game_add(db, dot, DOT, (const float[3]){x, 0, 0});
    return dot;
}

static void set_enabled(orr_db *db, orr_entity entity, bool is_enabled)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(is_enabled ? orr_enable(txn, entity) : orr_disable(txn, entity));
    game_commit(txn);
}

static size_t count_in(orr_txn *txn, orr_component component, uint32_t flags, double x,
                       double reach)
{
    orr_results found = ORR_INIT(orr_results);
    EXPECT_OK(orr_search_radius(txn, component, (const double[3]){x, 0, 0}, reach,
                                &ORR_INIT(orr_filter, .flags = flags | ORR_COUNT_ONLY), &found));
    return found.total;
}

static size_t count_near(orr_db *db, orr_component component, uint32_t flags, double x,
                         double reach)
{
    orr_txn *txn = game_begin(db);
    const size_t count = count_in(txn, component, flags, x, reach);
    orr_txn_rollback(txn);
    return count;
}

static orr_observer *watch(orr_db *db, orr_component component, orr_entity follow, uint32_t flags)
{
    orr_observer *observer;
    EXPECT_OK(orr_observer_create(db,
                                  &ORR_INIT(orr_observer_desc, .component = component,
                                            .follow = follow, .enter_radius = 50,
                                            .filter = &ORR_INIT(orr_filter, .flags = flags)),
                                  &observer));
    return observer;
}

/* It has just that event, or with a `kind` of 0 none. */
static void expect_event(orr_observer *observer, orr_entity entity, uint32_t kind)
{
    orr_events events = ORR_INIT(orr_events);
    EXPECT_OK(orr_observer_poll(observer, &events));
    EXPECT_EQ(events.count, kind != 0);
    EXPECT(kind == 0 || (events.events[0].entity == entity && events.events[0].kind == kind));
}

START_TEST(a_flip_is_one_event_and_a_flip_there_and_back_is_none)
{
    orr_db *db = open_dots(NULL, _i, NULL);
    const orr_entity dot = spawn_dot(db, 1);
    orr_observer *plain = watch(db, DOT, ORR_NONE, 0);
    orr_observer *only = watch(db, DOT, ORR_NONE, ORR_ONLY_DISABLED);
    orr_observer *both = watch(db, DOT, ORR_NONE, ORR_WITH_DISABLED);
    game_fence(db);
    expect_event(plain, dot, ORR_ENTERED);
    expect_event(both, dot, ORR_ENTERED);
    for (int enables = 0; enables < 2; enables++) {
        set_enabled(db, dot, enables);
        expect_event(plain, dot, 0);
        game_fence(db);
        expect_event(plain, dot, enables ? ORR_ENTERED : ORR_LEFT);
        expect_event(only, dot, enables ? ORR_LEFT : ORR_ENTERED);
        set_enabled(db, dot, !enables);
        set_enabled(db, dot, enables);
        game_fence(db);
        expect_event(plain, dot, 0);
        expect_event(only, dot, 0);
        expect_event(both, dot, 0);
    }
    game_close(db);
}
END_TEST

START_TEST(an_observer_that_follows_a_disabled_entity_sees_nothing)
{
    orr_db *db = game_open(NULL, NULL);
    const orr_entity eye = game_spawn(db, VEHICLE);
    const orr_entity seen = game_spawn(db, MOVER);
    orr_observer *observer;
    EXPECT_OK(orr_observer_create(
        db,
        &ORR_INIT(orr_observer_desc, .component = POSITION, .follow = eye, .enter_radius = 5,
                  .follow_component = _i % 2 ? HULL : ORR_LOCAL_TO_WORLD,
                  .filter = &ORR_INIT(orr_filter, .flags = _i < 2 ? 0 : ORR_WITH_DISABLED)),
        &observer));
    for (int tick = 0; tick < 3; tick++) {
        set_enabled(db, eye, tick != 1);
        game_fence(db);
        expect_event(observer, seen, tick != 1 ? ORR_ENTERED : ORR_LEFT);
    }
    game_close(db);
}
END_TEST

/* In the second run the parent gets there only while the child is disabled. */
START_TEST(a_disabled_child_follows_its_parent_unseen)
{
    orr_db *db = game_open(NULL, NULL);
    orr_observer *observer = watch(db, HULL, ORR_NONE, 0);
    const orr_entity parent = game_spawn(db, NODE);
    orr_entity child;
    orr_matrix matrix;
    game_write(db, WRITE_TRANSACTION, parent, ORR_LOCAL_TRANSFORM,
               &ORR_TRANSFORM_AT(_i ? 5 : 10, 0, 0));
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_spawn(txn, VEHICLE, &child));
    EXPECT_OK(orr_set(txn, child, ORR_LOCAL_TRANSFORM, &ORR_TRANSFORM_AT(1, 0, 0),
                      sizeof(orr_transform)));
    EXPECT_OK(orr_reparent(txn, child, parent, 0));
    EXPECT_OK(orr_disable(txn, child));
    game_commit(txn);
    for (int tick = 1; tick <= 5; tick++) {
        if (_i == 1) {
            game_write(db, WRITE_COLUMN, parent, ORR_LOCAL_TRANSFORM,
                       &ORR_TRANSFORM_AT((float)(5 + tick), 0, 0));
        }
        game_fence(db);
        expect_event(observer, child, 0);
        EXPECT_EQ(count_near(db, HULL, 0, 0, 100), 0);
        EXPECT_EQ(count_near(db, HULL, ORR_ONLY_DISABLED, _i ? 6 + tick : 11, 0), 1);
    }
    set_enabled(db, child, true);
    game_read(db, child, ORR_LOCAL_TO_WORLD, &matrix);
    EXPECT(matrix.m[12] == 11 && game_at(db, HULL, 11, 0, 0) == child);
    game_fence(db);
    expect_event(observer, child, ORR_ENTERED);
    game_fence(db);
    expect_event(observer, child, 0);
    game_close(db);
}
END_TEST

static orr_tree_stats stats_of(orr_db *db)
{
    orr_tree_stats stats = ORR_INIT(orr_tree_stats);
    EXPECT_OK(orr_get_tree_stats(db, DOT, &stats));
    return stats;
}

START_TEST(reopening_puts_each_entity_in_its_own_twin)
{
    const char *path = test_path("db");
    orr_db *db = open_dots(path, _i, NULL);
    const orr_entity parent = spawn_dot(db, 0);
    for (int at = 0; at < 9; at++) {
        game_reparent(db, spawn_dot(db, 0), at < 3 ? parent : ORR_NONE, 0);
    }
    set_enabled(db, parent, false);
    game_close(db);
    db = open_dots(path, _i, NULL);
    EXPECT_EQ(count_near(db, DOT, 0, 0, 1), 6);
    EXPECT_EQ(count_near(db, DOT, ORR_ONLY_DISABLED, 0, 1), 4);
    EXPECT_EQ(stats_of(db).entries, 6);
    set_enabled(db, parent, true);
    EXPECT_EQ(count_near(db, DOT, 0, 0, 1), 10);
    game_close(db);
}
END_TEST

static void count_problem(void *counts, const orr_problem *problem)
{
    ((size_t *)counts)[problem->kind]++;
}

static size_t problems_of(orr_db *db, uint32_t kind)
{
    size_t counts[ORR_PROBLEM_MOVED + 1] = {0};
    const orr_status status = orr_check(db, count_problem, counts);
    EXPECT_EQ(status, counts[kind] > 0 ? ORR_CORRUPT : ORR_OK);
    EXPECT_EQ(counts[ORR_PROBLEM_DAMAGE], 0);
    return counts[kind];
}

START_TEST(a_reindex_or_a_flip_places_a_static_entity_that_has_moved)
{
    orr_db *db = open_dots(NULL, 3 + _i, NULL);
    const orr_entity dot = spawn_dot(db, 1);
    set_enabled(db, dot, false);
    game_write(db, WRITE_TRANSACTION, dot, DOT, (const float[3]){2, 0, 0});
    game_fence(db);
    EXPECT_EQ(count_near(db, DOT, ORR_ONLY_DISABLED, 1, 0), 1);
    EXPECT_EQ(problems_of(db, ORR_PROBLEM_MOVED), 1);
    EXPECT_OK(orr_reindex(db, DOT));
    EXPECT_EQ(count_near(db, DOT, ORR_ONLY_DISABLED, 2, 0), 1);
    EXPECT_EQ(count_near(db, DOT, 0, 0, 10), 0);
    game_write(db, WRITE_TRANSACTION, dot, DOT, (const float[3]){3, 0, 0});
    set_enabled(db, dot, true);
    EXPECT_EQ(count_near(db, DOT, 0, 3, 0), 1);
    game_close(db);
}
END_TEST

static void spoil(orr_batch *batch, void *x)
{
    *(float *)orr_batch_write(batch, 0) = *(const float *)x;
}

START_TEST(invalid_bounds_keep_an_entity_out_of_both_twins)
{
    orr_db *db = open_dots(NULL, _i < 2 ? 1 : 4, NULL);
    const orr_entity dot = spawn_dot(db, 1);
    orr_query *query;
    EXPECT_OK(orr_query_create(
        db, &ORR_INIT(orr_query_desc, TERMS({DOT, ORR_WRITE}), .flags = ORR_WITH_DISABLED),
        &query));
    game_iterate(query, NULL, spoil, &(float){NAN});
    if (_i == 1) {
        game_fence(db);
    }
    set_enabled(db, dot, false);
    EXPECT_EQ(count_near(db, DOT, ORR_WITH_DISABLED, 0, 10), 0);
    EXPECT_EQ(game_fence(db).invalid, _i < 2);
    EXPECT_EQ(problems_of(db, ORR_PROBLEM_INVALID_BOUNDS), 1);
    game_iterate(query, NULL, spoil, &(float){2});
    game_fence(db);
    EXPECT_OK(_i < 2 ? ORR_OK : orr_reindex(db, DOT));
    EXPECT_EQ(count_near(db, DOT, ORR_ONLY_DISABLED, 2, 0), 1);
    game_close(db);
}
END_TEST

/* An in-place tree has no past, whichever twin a transaction sees an entity in. */
START_TEST(an_old_snapshot_follows_an_in_place_entity_that_has_flipped)
{
    orr_db *db = open_dots(NULL, _i ? 4 : 1, NULL);
    const orr_entity dot = spawn_dot(db, 1);
    orr_txn *old = game_begin(db);
    set_enabled(db, dot, false);
    EXPECT_EQ(count_in(old, DOT, 0, 1, 0), 1);
    game_write(db, WRITE_TRANSACTION, dot, DOT, (const float[3]){2, 0, 0});
    EXPECT_OK(_i ? orr_reindex(db, DOT) : orr_fence(db, NULL));
    EXPECT_EQ(count_in(old, DOT, 0, 2, 0), 1);
    game_destroy(db, dot);
    EXPECT_EQ(count_in(old, DOT, ORR_WITH_DISABLED, 0, 10), 0);
    orr_txn_rollback(old);
    game_close(db);
}
END_TEST

/* Gives the status of a commit that depends on a search around x = 0, after the entity flips. */
static orr_status commit_after_flip(orr_db *db, uint32_t flags, orr_entity entity, bool enables)
{
    orr_txn *txn;
    orr_entity made;
    EXPECT_OK(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_SERIALIZABLE), &txn));
    count_in(txn, DOT, flags, 0, 5);
    EXPECT_OK(orr_spawn(txn, 0, &made));
    set_enabled(db, entity, enables);
    return orr_txn_commit(txn, NULL);
}

START_TEST(a_flip_in_the_region_of_a_serializable_search_is_a_conflict)
{
    orr_db *db = open_dots(NULL, _i, NULL);
    const orr_entity near = spawn_dot(db, 1);
    const orr_entity far = spawn_dot(db, 100);
    for (int round = 0; round < 4; round++) {
        const uint32_t flags = round < 2 ? 0 : ORR_ONLY_DISABLED;
        EXPECT_STATUS(commit_after_flip(db, flags, near, round % 2), ORR_CONFLICT);
        EXPECT_OK(commit_after_flip(db, flags, far, round % 2));
    }
    game_close(db);
}
END_TEST

START_TEST(a_serializable_search_minds_just_the_twins_that_it_read)
{
    orr_db *db = open_dots(NULL, _i, NULL);
    for (int round = 0; round < 4; round++) {
        const uint32_t flags = round % 2 ? ORR_WITH_DISABLED : 0;
        orr_txn *txn;
        orr_entity dot = spawn_dot(db, 1), made;
        set_enabled(db, dot, false);
        EXPECT_OK(
            orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_SERIALIZABLE), &txn));
        count_in(txn, DOT, flags, 0, 5);
        EXPECT_OK(orr_spawn(txn, 0, &made));
        if (round < 2) {
            game_destroy(db, dot);
        } else {
            orr_txn *other = game_begin(db);
            EXPECT_OK(orr_spawn(other, 0, &made));
            EXPECT_OK(orr_disable(other, made));
            EXPECT_OK(orr_add(other, made, DOT, NULL, 0));
            game_commit(other);
        }
        EXPECT_STATUS(orr_txn_commit(txn, NULL), flags != 0 ? ORR_CONFLICT : ORR_OK);
    }
    game_close(db);
}
END_TEST

static orr_verdict keep_one(void *calls, orr_entity entity)
{
    (void)entity;
    ++*(size_t *)calls;
    return ORR_KEEP_AND_STOP;
}

START_TEST(a_stop_in_one_twin_ends_the_search_of_both)
{
    orr_db *db = open_dots(NULL, _i, NULL);
    orr_results found = ORR_INIT(orr_results);
    size_t calls = 0;
    spawn_dot(db, 1);
    set_enabled(db, spawn_dot(db, 2), false);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_search_box(
        txn, DOT, low, high,
        &ORR_INIT(orr_filter, .flags = ORR_WITH_DISABLED, .callback = keep_one, .context = &calls),
        &found));
    EXPECT(calls == 1 && found.count == 1);
    orr_txn_rollback(txn);
    orr_results_free(&found);
    game_close(db);
}
END_TEST

static bool stop(orr_batch *batch, const orr_matches *matches, void *context)
{
    (void)batch, (void)matches, (void)context;
    return false;
}

START_TEST(both_flags_together_are_refused)
{
    orr_db *db = open_dots(NULL, 0, NULL);
    const orr_filter both = ORR_INIT(orr_filter, .flags = ORR_WITH_DISABLED | ORR_ONLY_DISABLED);
    orr_results found = ORR_INIT(orr_results);
    orr_observer *observer;
    size_t starts[2];
    orr_txn *txn = game_begin(db);
    EXPECT_REFUSED(orr_search_box(txn, DOT, low, high, &both, &found), ORR_INVALID, "not both");
    EXPECT_REFUSED(orr_search_box_many(txn, DOT, 1, low, high, &both, &found, starts), ORR_INVALID,
                   "not both");
    orr_txn_rollback(txn);
    EXPECT_REFUSED(
        orr_observer_create(db, &ORR_INIT(orr_observer_desc, .component = DOT, .filter = &both),
                            &observer),
        ORR_INVALID, "not both");
    EXPECT_REFUSED(orr_join(QUERY(db, {DOT, ORR_READ}),
                            &ORR_INIT(orr_join_desc, .component = DOT, .filter = &both), stop,
                            NULL),
                   ORR_INVALID, "not both");
    game_close(db);
}
END_TEST

static const orr_spatial_index *twin_of(orr_db *db)
{
    return orr_spatial_twin(db->versions.state->trees[DOT]);
}

START_TEST(a_twin_has_no_nodes_until_something_is_disabled)
{
    orr_db *db = open_dots(NULL, _i, NULL);
    orr_tree_stats twin;
    spawn_dot(db, 0);
    const orr_entity dot = spawn_dot(db, 1);
    game_write(db, WRITE_TRANSACTION, dot, DOT, (const float[3]){2, 0, 0});
    game_fence(db);
    EXPECT_OK(orr_reindex(db, DOT));
    const uint64_t bytes = stats_of(db).memory_bytes;
    EXPECT_EQ(orr_survey_memory(twin_of(db)->tree), 0);
    set_enabled(db, dot, false);
    orr_rtree_stats(twin_of(db)->tree, &twin);
    EXPECT(twin.entries == 1 && stats_of(db).entries == 1 && stats_of(db).memory_bytes > bytes);
    game_close(db);
}
END_TEST

enum { CROWD = 200 };

typedef struct seeker {
    test_allocator allocator;
    size_t hits;
} seeker;

static void seek_disabled(orr_batch *batch, void *context)
{
    seeker *self = context;
    const size_t calls = self->allocator.calls;
    for (int at = 0; at < CROWD; at++) {
        self->hits += count_in(orr_batch_txn(batch), DOT, ORR_ONLY_DISABLED, at, 0.5);
    }
    EXPECT_EQ(self->allocator.calls, calls);
}

START_TEST(a_batch_gets_a_grid_of_the_twin_beforehand_and_an_idle_one_is_freed)
{
    seeker self = {0};
    orr_db *db = open_dots(NULL, 1, &self.allocator);
    for (int at = 0; at < CROWD; at++) {
        set_enabled(db, spawn_dot(db, (float)at), at % 4 == 0);
    }
    orr_query *query = QUERY(db, {DOT, ORR_READ});
    for (size_t run = 1; run <= 3; run++) {
        game_iterate(query, NULL, seek_disabled, &self);
        EXPECT_EQ(self.hits, run * CROWD * 3 / 4);
    }
    EXPECT(twin_of(db)->grids->first != NULL &&
           db->versions.state->trees[DOT]->grids->first == NULL);
    for (int tick = 0; tick < 66; tick++) {
        game_fence(db);
    }
    EXPECT(twin_of(db)->grids->first == NULL);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add_loop(a_flip_is_one_event_and_a_flip_there_and_back_is_none, MODES);
    test_add_loop(an_observer_that_follows_a_disabled_entity_sees_nothing, 4);
    test_add_loop(a_disabled_child_follows_its_parent_unseen, 2);
    test_add_loop(reopening_puts_each_entity_in_its_own_twin, MODES);
    test_add_loop(a_reindex_or_a_flip_places_a_static_entity_that_has_moved, 3);
    test_add_loop(invalid_bounds_keep_an_entity_out_of_both_twins, 3);
    test_add_loop(an_old_snapshot_follows_an_in_place_entity_that_has_flipped, 2);
    test_add_loop(a_flip_in_the_region_of_a_serializable_search_is_a_conflict, MODES);
    test_add_loop(a_serializable_search_minds_just_the_twins_that_it_read, MODES);
    test_add_loop(a_stop_in_one_twin_ends_the_search_of_both, 2);
    test_add(both_flags_together_are_refused);
    test_add_loop(a_twin_has_no_nodes_until_something_is_disabled, MODES);
    test_add(a_batch_gets_a_grid_of_the_twin_beforehand_and_an_idle_one_is_freed);
}
