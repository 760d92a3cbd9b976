/* Spatial searches through the public API. Most tests run on each mode of tree and of storage, and
 * ask their questions both before and after reopening. */
#include "tests/support/allocator.h"
#include "tests/support/game_db.h"
#include "tests/support/records.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

/* The dynamic modes come first. */
enum { DYNAMIC_MODES = 2, MODES = 4 };

#ifdef ORR_SANITIZED
enum { MASS_SPAWN = 10000 };
#else
enum { MASS_SPAWN = 100000 };
#endif

typedef struct Body {
    Box box;
    uint32_t category;
} Body;

#define XYZ(...) ((const double[3]){__VA_ARGS__})
#define BODY(x0, y0, z0, x1, y1, z1) ((Body){{{x0, y0, z0}, {x1, y1, z1}}, 1})
#define POINT(x, y, z) BODY(x, y, z, x, y, z)
#define UNIT BODY(0, 0, 0, 1, 1, 1)
#define FILTER(...) (&ORR_INIT(orr_filter, __VA_ARGS__))

static orr_db *db;
static orr_component body;
static orr_archetype thing;
static orr_txn *view; /* Renewed by each search. */
static orr_results found;
static test_allocator allocator;
static game_notes logged;

static void open_database(void)
{
    db = game_open(test_path("db"),
                   &ORR_INIT(orr_options, .max_lag = 1000, .allocate = test_allocate,
                             .release = test_release, .allocator_context = &allocator,
                             .log = game_note_log, .log_context = &logged));
    view = NULL;
}

static void start(int mode, double margin)
{
    const bool is_dynamic = mode < DYNAMIC_MODES;
    const orr_schema_desc *schema =
        SCHEMA(RECORDS(RECORD(
                   "Body", .id = &body, .storage = mode % 2 ? ORR_VERSIONED : ORR_SINGLE_VERSION,
                   FIELDS(FIELD("box", ORR_AABB3F, .category = "category",
                                .spatial = is_dynamic ? ORR_SPATIAL_DYNAMIC : ORR_SPATIAL_STATIC,
                                .margin = is_dynamic ? margin : 0),
                          FIELD("category", ORR_U32)))),
               ARCHETYPES(ORR_ARCHETYPE("Thing", &thing, "Body")));
    found = ORR_INIT(orr_results);
    open_database();
    EXPECT_OK(orr_register(db, schema));
}

/* For `do { ... } while (reopen_once());`, which ends by closing the database. */
static bool reopen_once(void)
{
    static bool has_reopened;
    game_close(db);
    orr_results_free(&found);
    EXPECT_EQ(allocator.live_bytes, 0);
    has_reopened = !has_reopened;
    if (has_reopened) {
        open_database();
    }
    return has_reopened;
}

static orr_status try_put(const Body *bodies, size_t count, orr_entity *entities)
{
    orr_txn *txn = game_begin(db);
    const orr_status status =
        orr_spawn_many(txn, thing, count, &(orr_values){body, sizeof(Body), bodies}, 1, entities);
    EXPECT_OK(orr_txn_commit(txn, NULL));
    return status;
}

static orr_entity put(Body value)
{
    orr_entity entity;
    EXPECT_OK(try_put(&value, 1, &entity));
    return entity;
}

/* Unit boxes side by side along x. The caller frees them. */
static Body *make_row(size_t count)
{
    Body *row = malloc((count + 1) * sizeof *row);
    for (size_t at = 0; at < count; at++) {
        row[at] = BODY((float)at, 0, 0, (float)at + 1, 1, 1);
    }
    return row;
}

static void put_row(size_t count, orr_entity *entities)
{
    Body *row = make_row(count);
    EXPECT_OK(try_put(row, count, entities));
    free(row);
}

static orr_txn *look(void)
{
    orr_txn_rollback(view);
    return view = game_begin(db);
}

static size_t count_between(double low, double high, const orr_filter *filter)
{
    EXPECT_OK(orr_search_box(look(), body, XYZ(low, -9, -9), XYZ(high, 9, 9), filter, &found));
    return found.total;
}

static size_t count_all(void)
{
    return count_between(-1e9, 1e9, NULL);
}

/* The distance to the first hit, or -1. */
static double shoot(const double *origin, const double *direction, double length)
{
    EXPECT_OK(orr_search_ray(look(), body, origin, direction, length, FILTER(.limit = 1), &found));
    return found.count > 0 ? found.distances[0] : -1;
}

static orr_tree_stats tree_stats(void)
{
    orr_tree_stats stats = ORR_INIT(orr_tree_stats);
    EXPECT_OK(orr_get_tree_stats(db, body, &stats));
    return stats;
}

static void note_problem(void *notes, const orr_problem *problem)
{
    EXPECT_EQ(problem->kind,
              strstr(problem->message, "NaN") ? ORR_PROBLEM_INVALID_BOUNDS : ORR_PROBLEM_MOVED);
    game_note(notes, "%" PRIu64 ": %s\n", problem->entity, problem->message);
}

START_TEST(nan_and_inverted_bounds_are_refused_and_spoil_nothing)
{
    start(_i, 1);
    put_row(6, NULL);
    EXPECT_REFUSED(try_put(&BODY(0, NAN, 0, 1, 1, 1), 1, NULL), ORR_INVALID, "Body.box");
    EXPECT_STATUS(try_put(&BODY(5, 0, 0, 1, 1, 1), 1, NULL), ORR_INVALID);
    put_row(1000, NULL);
    do {
        EXPECT_STATUS(orr_search_box(look(), body, XYZ(5, 0, 0), XYZ(1, 1, 1), NULL, &found),
                      ORR_INVALID);
        EXPECT_STATUS(orr_search_radius(view, body, XYZ(NAN), 1, NULL, &found), ORR_INVALID);
        EXPECT_STATUS(orr_search_radius(view, HEALTH, XYZ(0), 1, NULL, &found), ORR_NOT_FOUND);
        EXPECT_EQ(count_all(), 1006);
    } while (reopen_once());
}
END_TEST

START_TEST(a_nan_written_in_place_is_named_by_the_fence_and_hides_no_other)
{
    orr_entity row[100];
    start(0, 1);
    put_row(100, row);
    game_write(db, WRITE_COLUMN, row[40], body, &BODY(NAN, 0, 0, 1, 1, 1));
    const orr_fence_stats stats = game_fence(db);
    EXPECT(stats.invalid == 1 && stats.invalid_entity == row[40]);
    game_expect_note(&logged, "Body.box of entity %" PRIu64, row[40]);
    for (int opening = 0; opening < 2; opening++) {
        EXPECT_EQ(count_all(), 99);
        EXPECT_REFUSED(orr_check(db, note_problem, &(game_notes){0}), ORR_CORRUPT, "NaN");
        EXPECT_OK(orr_close(db));
        open_database();
    }
    game_write(db, WRITE_COLUMN, row[40], body, &UNIT);
    EXPECT_EQ(game_fence(db).invalid, 0);
    do {
        EXPECT_EQ(count_all(), 100);
    } while (reopen_once());
}
END_TEST

START_TEST(boxes_inserted_in_order_make_a_shallow_tree)
{
    start(_i, 1);
    Body *row = make_row(10000);
    for (size_t at = 0; at < 10000; at++) {
        put(row[at]);
    }
    free(row);
    do {
        EXPECT(count_all() == 10000 && count_between(5000, 5000, NULL) == 2);
        EXPECT(tree_stats().height <= 6);
    } while (reopen_once());
}
END_TEST

static void expect_every_search_to_find(size_t count)
{
    const orr_plane plane = {{1, 0, 0}, 10};
    EXPECT_EQ(count_all(), count);
    EXPECT_OK(orr_search_radius(view, body, XYZ(0), 1000, NULL, &found));
    EXPECT_EQ(found.count, count);
    EXPECT_OK(orr_search_nearest(view, body, XYZ(0), 1000, INFINITY, NULL, &found));
    EXPECT_EQ(found.count, count);
    EXPECT_OK(orr_search_ray(view, body, XYZ(-1, 0.5, 0.5), XYZ(1), INFINITY, NULL, &found));
    EXPECT_EQ(found.count, count);
    EXPECT_OK(
        orr_search_sweep(view, body, XYZ(-3, 1, 1), XYZ(-2, 2, 2), XYZ(1), 1000, NULL, &found));
    EXPECT_EQ(found.count, count);
    EXPECT_OK(orr_search_frustum(view, body, &plane, 1, NULL, &found));
    EXPECT_EQ(found.count, count);
}

START_TEST(an_empty_or_emptied_tree_answers_every_search)
{
    orr_entity row[100];
    start(_i, 1);
    do {
        expect_every_search_to_find(0);
        put_row(100, row);
        expect_every_search_to_find(100);
        for (size_t at = 0; at < 100; at++) {
            game_destroy(db, row[at]);
        }
        expect_every_search_to_find(0);
        const orr_entity unit = put(UNIT);
        expect_every_search_to_find(1);
        game_destroy(db, unit);
    } while (reopen_once());
}
END_TEST

START_TEST(a_packed_tree_of_any_size_takes_more)
{
    orr_entity entities[350];
    start(_i, 1);
    for (size_t count = 0; count <= 300; count++) {
        put_row(count, entities);
        EXPECT_OK(orr_reindex(db, body));
        for (size_t at = count; at < count + 50; at += 5) {
            put_row(5, entities + at);
        }
        EXPECT_EQ(count_all(), count + 50);
        if (count % 20 == 0) {
            EXPECT_OK(orr_check(db, NULL, NULL));
        }
        orr_txn *txn = game_begin(db);
        for (size_t at = 0; count < 300 && at < count + 50; at++) {
            EXPECT_OK(orr_destroy(txn, entities[at], 0));
        }
        game_commit(txn);
    }
    do {
        EXPECT_EQ(count_all(), 350);
    } while (reopen_once());
}
END_TEST

START_TEST(a_mover_has_one_entry_which_follows_at_the_commit_or_the_fence)
{
    start(_i, 1);
    const orr_entity entity = put(POINT(0, 0, 0));
    const float stops[] = {0, 0.1F, 50};
    for (size_t at = 1; at < LENGTH(stops); at++) {
        game_write(db, WRITE_TRANSACTION, entity, body, &POINT(stops[at], 0, 0));
        EXPECT_EQ(game_at(db, body, stops[_i ? at : at - 1], 0, 0), entity);
        EXPECT_EQ(game_fence(db).escaped, !_i && at == 2);
        EXPECT(tree_stats().entries == 1 && count_all() == 1);
    }
    do {
        EXPECT(count_between(0, 1, NULL) == 0 && count_between(50, 50, NULL) == 1);
    } while (reopen_once());
}
END_TEST

START_TEST(a_mass_spawn_is_all_or_nothing_whichever_allocation_fails)
{
    start(_i, 1);
    Body *row = make_row(MASS_SPAWN);
    orr_status status = ORR_NO_MEMORY;
    for (size_t failing = 1; status != ORR_OK; failing += 1 + failing / 4) {
        EXPECT_EQ(count_all() + test_stats(db).entities, 0);
        orr_txn *txn = game_begin(db);
        EXPECT_OK(
            orr_spawn_many(txn, thing, MASS_SPAWN, &(orr_values){body, sizeof *row, row}, 1, NULL));
        allocator.fail_at = allocator.calls + failing;
        status = orr_txn_commit(txn, NULL);
        allocator.fail_at = 0;
        EXPECT(status == ORR_NO_MEMORY || (status == ORR_OK && failing > 1));
    }
    free(row);
    do {
        EXPECT_EQ(count_all(), MASS_SPAWN);
    } while (reopen_once());
}
END_TEST

static orr_verdict skip_one(void *entity, orr_entity other)
{
    return other == *(const orr_entity *)entity ? ORR_SKIP : ORR_KEEP;
}

START_TEST(rays_are_exact_at_edges_from_inside_and_with_no_length)
{
    start(_i, 1);
    orr_entity unit = put(UNIT);
    const orr_entity other = put(BODY(3, 0, 0, 4, 1, 1));
    put(BODY(0, 10, 0, 4, 10, 4));
    do {
        EXPECT(shoot(XYZ(1, 12, -1), XYZ(0, 0, 1), 100) == -1);
        EXPECT(shoot(XYZ(1, 10, -1), XYZ(0, 0, 1), 100) == 1);
        EXPECT(shoot(XYZ(-1, 1, 0.5), XYZ(1, 0, 0), 100) == 1);
        EXPECT(found.contacts[0].point[0] == 0 && found.contacts[0].normal[0] == -1);
        EXPECT(shoot(XYZ(-1, 1, 0.5), XYZ(1, -0.0, 0), 100) == 1);
        EXPECT(shoot(XYZ(-1, nextafterf(1, 2), 0.5), XYZ(1, 0, 0), 100) == -1);
        EXPECT(shoot(XYZ(0.5, 0.5, 0.5), XYZ(1), 100) == 0 && found.entities[0] == unit);
        EXPECT_OK(orr_search_ray(view, body, XYZ(0.5, 0.5, 0.5), XYZ(1), 100,
                                 FILTER(.limit = 1, .callback = skip_one, .context = &unit),
                                 &found));
        EXPECT(found.count == 1 && found.entities[0] == other && found.distances[0] == 2.5);
        EXPECT_OK(orr_search_ray(view, body, XYZ(0.5, 0.5, 0.5), XYZ(1), 100,
                                 FILTER(.limit = 1, .ignore = unit), &found));
        EXPECT(found.count == 1 && found.entities[0] == other);
        EXPECT(shoot(XYZ(0.5, 0.5, 0.5), XYZ(1), 0) == 0);
        EXPECT(shoot(XYZ(-0.5, 0.5, 0.5), XYZ(1), 0) == -1);
    } while (reopen_once());
}
END_TEST

START_TEST(margins_never_show_and_ties_go_to_the_lower_id)
{
    start(_i, 5);
    put(POINT(3, 0, 0));
    const orr_entity left = put(POINT(-1, 0, 0)), far = put(POINT(2, 0, 0));
    const orr_entity right = put(POINT(1, 0, 0));
    put(POINT(0.9F, 0.9F, 100));
    put(BODY(100, 0, 0, 101, 1, 1));
    do {
        EXPECT_OK(orr_search_nearest(look(), body, XYZ(0), 3, INFINITY, NULL, &found));
        EXPECT(found.count == 3 && found.entities[0] == left && found.entities[1] == right &&
               found.entities[2] == far);
        EXPECT(found.distances[0] == 1 && found.distances[1] == 1 && found.distances[2] == 2);
        EXPECT_OK(orr_search_radius(view, body, XYZ(0, 0, 100), 1, NULL, &found));
        EXPECT_EQ(found.count, 0);
        EXPECT(count_between(101.5, 102, NULL) == 0 && count_between(101, 102, NULL) == 1);
    } while (reopen_once());
}
END_TEST

START_TEST(filters_limits_counts_and_overflow_agree)
{
    static const orr_component frozen = FROZEN;
    orr_entity row[60], few[4];
    start(_i, 1);
    for (size_t at = 0; at < 60; at++) {
        const float x = (float)(at * 7 % 60);
        row[at] = put((Body){POINT(x, 0, 0).box, 1U << at % 3});
        if (at % 2 == 1) {
            game_add(db, row[at], FROZEN, NULL);
        }
    }
    do {
        EXPECT_EQ(count_between(0, 60, FILTER(.categories = 5)), 40);
        EXPECT_EQ(count_between(0, 60, FILTER(.excluded = &frozen, .excluded_count = 1)), 30);
        EXPECT(count_between(0, 29, FILTER(.flags = ORR_COUNT_ONLY)) == 30 && found.count == 0);
        count_between(0, 60,
                      FILTER(.flags = ORR_ID_ORDER, .categories = 2, .limit = 2,
                             .required = &frozen, .required_count = 1, .callback = skip_one,
                             .context = &row[1]));
        EXPECT(found.count == 2 && found.entities[0] == row[7] && found.entities[1] == row[13]);
        orr_results small = ORR_INIT(orr_results, .entities = few, .capacity = LENGTH(few));
        EXPECT_STATUS(orr_search_radius(view, body, XYZ(0), 9, NULL, &small), ORR_OVERFLOW);
        EXPECT(small.count == 4 && small.total == 10);
        const size_t calls = allocator.calls;
        EXPECT_OK(orr_search_radius(view, body, XYZ(0), 9, NULL, &found));
        orr_results counted = ORR_INIT(orr_results);
        EXPECT_OK(orr_search_nearest(view, body, XYZ(0), 60, 9,
                                     FILTER(.flags = ORR_COUNT_ONLY, .ignore = row[0]), &counted));
        EXPECT_EQ(counted.total, 9);
        EXPECT_EQ(allocator.calls, calls);
    } while (reopen_once());
}
END_TEST

START_TEST(categories_are_refused_where_no_field_holds_them)
{
    orr_component plain;
    orr_observer *observer;
    start(0, 1);
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Plain", .id = &plain,
                                  FIELDS(FIELD("at", ORR_VEC3F, .spatial = ORR_SPATIAL_STATIC))),
                           ORR_TAG("Mark")))));
    do {
        EXPECT_REFUSED(orr_search_radius(look(), plain, XYZ(0), 1, FILTER(.categories = 1), &found),
                       ORR_INVALID, "Plain names no category");
        EXPECT_STATUS(orr_observer_create(db,
                                          &ORR_INIT(orr_observer_desc, .component = plain,
                                                    .filter = FILTER(.categories = 1)),
                                          &observer),
                      ORR_INVALID);
    } while (reopen_once());
}
END_TEST

static void *search_row(void *argument)
{
    orr_results hits = ORR_INIT(orr_results);
    const orr_entity *row = argument;
    orr_txn *txn = game_begin(db);
    for (size_t at = 0; at < 500; at++) {
        EXPECT_OK(orr_search_radius(txn, body, XYZ((double)at + 0.5), 0.25, NULL, &hits));
        EXPECT(hits.count == 1 && hits.entities[0] == row[at]);
        EXPECT_OK(orr_search_nearest(txn, body, XYZ((double)at + 0.5, 5), 3, 9, NULL, &hits));
        EXPECT(hits.count == 3 && hits.entities[0] == row[at]);
    }
    orr_txn_rollback(txn);
    orr_results_free(&hits);
    return NULL;
}

START_TEST(eight_threads_search_one_tree_while_fences_run)
{
    orr_entity row[500];
    pthread_t threads[8];
    start(_i, 1);
    put_row(500, row);
    do {
        for (size_t at = 0; at < LENGTH(threads); at++) {
            EXPECT_EQ(pthread_create(&threads[at], NULL, search_row, row), 0);
        }
        for (size_t at = 0; at < LENGTH(threads); at++) {
            put(POINT(0, 100, 0));
            game_fence(db);
            pthread_join(threads[at], NULL);
        }
    } while (reopen_once());
}
END_TEST

START_TEST(no_fence_visits_a_static_tree_so_a_moved_entry_waits_for_a_reindex_or_a_reopening)
{
    orr_entity row[3000];
    game_notes problems = {0};
    start(DYNAMIC_MODES + _i, 0);
    put_row(LENGTH(row), row);
    game_spawn_many(db, MOVER, 10, NULL);
    for (size_t at = 0; at < 3; at++) {
        game_write(db, _i ? WRITE_OWN_BUFFER : WRITE_COLUMN, row[at], body,
                   &POINT(-50, (float)at, 0));
    }
    EXPECT_EQ(game_fence(db).checked, 10);
    EXPECT(tree_stats().checked == 0 && count_between(-50, -50, NULL) == 0);
    EXPECT_EQ(game_at(db, body, 1.5, 0, 0), row[1]);
    game_destroy(db, row[0]);
    game_add(db, row[1], FROZEN, NULL);
    EXPECT_EQ(game_at(db, body, 0.5, 0, 0), ORR_NONE);
    EXPECT_EQ(game_at(db, body, 1.5, 0, 0), row[1]);

    EXPECT_REFUSED(orr_check(db, note_problem, &problems), ORR_CORRUPT, "reindex Body");
    EXPECT_EQ(problems.count, 2);
    game_expect_note(&problems, "%" PRIu64 ": Body.box", row[2]);
    EXPECT_OK(orr_reindex(db, body));
    EXPECT_OK(orr_check(db, NULL, NULL));
    EXPECT_EQ(count_between(-50, -50, NULL), 2);

    game_write(db, WRITE_TRANSACTION, row[3], body, &POINT(-50, 0, 0));
    EXPECT_OK(orr_close(db));
    open_database();
    do {
        EXPECT_EQ(count_between(-50, -50, NULL), 3);
    } while (reopen_once());
}
END_TEST

static void leap_and_look_back(orr_batch *batch, void *context)
{
    (void)context;
    Body *bodies = orr_batch_write(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const double *was = XYZ(bodies[row].box.min[0] + 0.5, bodies[row].box.min[1]);
        orr_entity there = ORR_NONE;
        /* Further than a fat box leads, so that every leap is an escape. */
        bodies[row].box.min[1] += 5;
        bodies[row].box.max[1] += 5;
        EXPECT_OK(orr_search_box(orr_batch_txn(batch), body, was, was, NULL,
                                 &ORR_INIT(orr_results, .entities = &there, .capacity = 1)));
        EXPECT_EQ(there, orr_batch_entities(batch)[row]);
    }
}

START_TEST(a_system_that_moves_its_entities_searches_the_last_fence)
{
    start(0, 1);
    put_row(3000, NULL);
    EXPECT_OK(
        orr_system_add(db, SYSTEM("leap", .chunk = leap_and_look_back, TERMS({body, ORR_WRITE}))));
    for (int tick = 0; tick < 100; tick++) {
        EXPECT_OK(orr_frame(db, 1.0 / 30, NULL));
    }
    game_expect_note(&logged, "a margin above 1");
    do {
        EXPECT(game_at(db, body, 0.5, 500, 0) != ORR_NONE);
    } while (reopen_once());
}
END_TEST

void test_register(void)
{
    test_add_loop(nan_and_inverted_bounds_are_refused_and_spoil_nothing, MODES);
    test_add(a_nan_written_in_place_is_named_by_the_fence_and_hides_no_other);
    test_add_loop(boxes_inserted_in_order_make_a_shallow_tree, MODES);
    test_add_loop(an_empty_or_emptied_tree_answers_every_search, MODES);
    test_add_loop(a_packed_tree_of_any_size_takes_more, MODES);
    test_add_loop(a_mover_has_one_entry_which_follows_at_the_commit_or_the_fence, DYNAMIC_MODES);
    test_add_loop(a_mass_spawn_is_all_or_nothing_whichever_allocation_fails, MODES);
    test_add_loop(rays_are_exact_at_edges_from_inside_and_with_no_length, MODES);
    test_add_loop(margins_never_show_and_ties_go_to_the_lower_id, MODES);
    test_add_loop(filters_limits_counts_and_overflow_agree, MODES);
    test_add(categories_are_refused_where_no_field_holds_them);
    test_add_loop(eight_threads_search_one_tree_while_fences_run, MODES);
    test_add_loop(no_fence_visits_a_static_tree_so_a_moved_entry_waits_for_a_reindex_or_a_reopening,
                  2);
    test_add(a_system_that_moves_its_entities_searches_the_last_fence);
}
