/* The calls that make many searches at once, against brute force. */
#include "tests/support/searches.h"

#include <math.h>

static orr_filter pick_any_filter(scene *world)
{
    static const uint32_t flags[] = {0, 0, ORR_ID_ORDER, ORR_COUNT_ONLY};
    orr_filter filter = scene_pick_filter(world);
    filter.flags = flags[test_below(&world->rng, LENGTH(flags))];
    filter.limit = test_below(&world->rng, 4) == 0 ? 3 : 0;
    filter.callback = test_below(&world->rng, 4) == 0 ? scene_skip_some : NULL;
    return filter;
}

/* Every kind with no filter, with one that a grid applies itself, and with any. */
static uint64_t try_all_kinds(scene *world, const scene *model, orr_txn *txn)
{
    uint64_t hash = 0;
    for (search_kind kind = 0; kind < SEARCH_KINDS; kind++) {
        searches asked = searches_pick(world, kind);
        const orr_filter any = pick_any_filter(world);
        const orr_filter plain =
            ORR_INIT(orr_filter, .categories = 5, .flags = any.flags & ORR_COUNT_ONLY);
        asked.count = kind < SEARCH_NEAREST ? asked.count : 24;
        hash = scene_mix(hash, searches_try_many(model, &asked, txn, NULL));
        hash = scene_mix(hash, searches_try_many(model, &asked, txn, &plain));
        hash = scene_mix(hash, searches_try_many(model, &asked, txn, &any));
    }
    return hash;
}

static void stir(scene *world)
{
    scene_move(world, world->plan.count / 2);
    scene_fence(world);
    scene_churn(world, NULL, world->plan.count / 8);
}

START_TEST(hits_agree_with_brute_force_and_come_in_one_order_on_every_machine)
{
    uint64_t first_hash = 0;
    for (int machine = 0; machine < SCENE_MACHINES; machine++) {
        scene world = scene_open(scene_plan_on(scene_plan_of(_i, 500), machine));
        uint64_t hash = 0;
        for (size_t round = 0; round < test_scale(2); round++) {
            stir(&world);
            orr_txn *txn = game_begin(world.db);
            const bool checks = machine == _i % SCENE_MACHINES;
            hash = scene_mix(hash, try_all_kinds(&world, checks ? &world : NULL, txn));
            orr_txn_rollback(txn);
        }
        EXPECT_EQ(scene_grids(&world) > 0, world.plan.tree < SCENE_STATIC_IN_PLACE);
        EXPECT(machine == 0 || hash == first_hash);
        first_hash = hash;
        scene_close(&world);
    }
}
END_TEST

START_TEST(hits_are_right_at_the_limits_of_numbers)
{
    scene world = scene_open(scene_extreme_plan(_i, 300));
    const double scale = ldexp(1, world.plan.exponent);
    orr_results all = ORR_INIT(orr_results);
    orr_txn *txn = game_begin(world.db);
    for (search_kind kind = SEARCH_BOX; kind <= SEARCH_RADIUS; kind++) {
        const searches asked = searches_pick(&world, kind);
        searches scaled = asked;
        for (size_t at = 0; at < LENGTH(asked.points); at++) {
            scaled.points[at] *= scale;
            scaled.vectors[at] *= scale;
            scaled.reaches[at / 3] = asked.reaches[at / 3] * scale;
        }
        EXPECT_OK(searches_make(&scaled, txn, NULL, &all));
        for (size_t at = 0; at < asked.count; at++) {
            orr_results one = {.entities = all.entities + scaled.starts[at]};
            one.count = one.total = scaled.starts[at + 1] - scaled.starts[at];
            searches_check_one(&world, &asked, at, NULL, &one);
        }
    }
    orr_results_free(&all);
    orr_txn_rollback(txn);
    scene_close(&world);
}
END_TEST

START_TEST(a_transaction_sees_its_own_changes)
{
    scene world = scene_open(scene_plan_of(_i * 3, 300));
    orr_txn *txn = game_begin(world.db);
    try_all_kinds(&world, &world, txn);
    scene_churn(&world, txn, 100);
    try_all_kinds(&world, &world, txn);
    orr_txn_rollback(txn);
    scene_close(&world);
}
END_TEST

START_TEST(an_old_snapshot_sees_what_was)
{
    scene world = scene_open(scene_plan_of(SCENE_VERSIONED * SCENE_LAYOUTS + _i, 300));
    scene then = scene_copy(&world);
    orr_txn *old = game_begin(world.db);
    stir(&world);
    orr_txn *new = game_begin(world.db);
    try_all_kinds(&world, &then, old);
    try_all_kinds(&world, &world, new);
    orr_txn_rollback(old);
    orr_txn_rollback(new);
    scene_free_copy(&then);
    scene_close(&world);
}
END_TEST

static scene open_plain(scene_tree tree, test_allocator *allocator)
{
    return scene_open(
        (scene_plan){SCENE_UNIFORM, tree, ORR_AABB2F, 400, 1, .allocator = allocator});
}

/* Only the last search covers the place where the other transaction may spawn. */
START_TEST(a_serializable_transaction_conflicts_only_with_what_changes_an_answer)
{
    const bool is_seen = _i % 2;
    const struct {
        float box[4];
        uint32_t category;
    } value = {{999, is_seen ? -1 : 500, 1001, is_seen ? 1 : 501}, 1};
    scene world = open_plain(SCENE_VERSIONED, NULL);
    searches asked = searches_pick(&world, (search_kind)(_i / 2));
    const size_t last = asked.count - 1;
    for (size_t at = 0; at < asked.count; at++) {
        asked.reaches[at] = 2;
        for (size_t axis = 2 * at; axis < 2 * at + 2; axis++) {
            asked.points[axis] = at < last ? fmax(asked.points[axis], -50) : (axis % 2 ? 0 : 1000);
            asked.vectors[axis] =
                asked.kind == SEARCH_BOX ? asked.points[axis] + 2 : (double)(axis % 2);
        }
    }
    orr_txn *txn;
    orr_entity entity;
    EXPECT_OK(
        orr_txn_begin(world.db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_SERIALIZABLE), &txn));
    searches_try_many(&world, &asked, txn, NULL);
    EXPECT_OK(orr_spawn(txn, 0, &entity));
    game_add(world.db, game_spawn(world.db, 0), SCENE_SHAPE, &value);
    EXPECT_STATUS(orr_txn_commit(txn, NULL), is_seen ? ORR_CONFLICT : ORR_OK);
    scene_close(&world);
}
END_TEST

enum { ROOM = 20 };

START_TEST(arrays_that_overflow_hold_the_first_hits_and_all_are_counted)
{
    scene world = open_plain(SCENE_IN_PLACE, NULL);
    searches asked = searches_pick(&world, (search_kind)(_i / 2));
    const orr_filter *filter = _i % 2 ? &ORR_INIT(orr_filter, .flags = ORR_ID_ORDER) : NULL;
    orr_txn *txn = game_begin(world.db);
    orr_results all = ORR_INIT(orr_results);
    EXPECT_OK(searches_make(&asked, txn, filter, &all));
    const searches whole = asked;
    orr_entity entities[ROOM + 1] = {0};
    double distances[ROOM + 1] = {0};
    for (size_t room = 0; room <= ROOM; room += ROOM / 2) {
        orr_results own =
            ORR_INIT(orr_results, .entities = entities, .distances = distances, .capacity = room);
        memset(asked.starts, 0xff, sizeof asked.starts);
        EXPECT_STATUS(searches_make(&asked, txn, filter, &own), ORR_OVERFLOW);
        EXPECT(own.count == room && own.total == all.total && entities[room] == ORR_NONE);
        EXPECT(memcmp(asked.starts, whole.starts, sizeof asked.starts) == 0);
        for (size_t at = 0; at < room; at++) {
            EXPECT_EQ(entities[at], all.entities[at]);
            EXPECT(asked.kind < SEARCH_NEAREST || distances[at] == all.distances[at]);
        }
    }
    orr_results_free(&all);
    orr_txn_rollback(txn);
    scene_close(&world);
}
END_TEST

START_TEST(many_rays_have_the_contacts_of_single_ones)
{
    scene world = open_plain(SCENE_IN_PLACE, NULL);
    searches asked = searches_pick(&world, SEARCH_RAY);
    orr_txn *txn = game_begin(world.db);
    orr_results all = ORR_INIT(orr_results), one = ORR_INIT(orr_results);
    EXPECT_OK(searches_make(&asked, txn, NULL, &all));
    EXPECT(all.count > 0);
    for (size_t at = 0; at < asked.count; at++) {
        const orr_contact *contacts = all.contacts + asked.starts[at];
        EXPECT_OK(searches_make_one(&asked, at, txn, NULL, &one));
        EXPECT_EQ(one.count, asked.starts[at + 1] - asked.starts[at]);
        for (size_t part = 0; part < 2 * one.count; part++) {
            const orr_contact *a = &contacts[part / 2], *b = &one.contacts[part / 2];
            EXPECT(a->point[part % 2] == b->point[part % 2] &&
                   a->normal[part % 2] == b->normal[part % 2]);
        }
    }
    orr_results_free(&all);
    orr_results_free(&one);
    orr_txn_rollback(txn);
    scene_close(&world);
}
END_TEST

static orr_verdict keep_and_stop(void *context, orr_entity entity)
{
    (void)context, (void)entity;
    return ORR_KEEP_AND_STOP;
}

START_TEST(a_callback_stops_only_its_own_search)
{
    scene world = open_plain(SCENE_IN_PLACE, NULL);
    searches asked = searches_pick(&world, (search_kind)_i);
    orr_txn *txn = game_begin(world.db);
    orr_results results = ORR_INIT(orr_results);
    EXPECT_OK(searches_make(&asked, txn, NULL, &results));
    const searches whole = asked;
    EXPECT_OK(
        searches_make(&asked, txn, &ORR_INIT(orr_filter, .callback = keep_and_stop), &results));
    for (size_t at = 0; at < asked.count; at++) {
        EXPECT_EQ(asked.starts[at + 1] - asked.starts[at], whole.starts[at + 1] > whole.starts[at]);
    }
    orr_results_free(&results);
    orr_txn_rollback(txn);
    scene_close(&world);
}
END_TEST

static void expect_no_answer(const searches *asked, const orr_results *results)
{
    EXPECT(results->count == 0 && results->total == 0);
    for (size_t at = 0; at <= asked->count; at++) {
        EXPECT_EQ(asked->starts[at], 0);
    }
}

START_TEST(a_bad_search_is_named_with_its_cause_and_leaves_no_answer)
{
    enum { POINT, VECTOR, REACH };
    static const struct {
        search_kind kind;
        int part;
        double value;
        const char *words;
    } cases[] = {
        {SEARCH_RADIUS, REACH, -1, "search 70: the search's radius is negative"},
        {SEARCH_RADIUS, REACH, -1e-320, "search 70: the search's radius is negative"},
        {SEARCH_RADIUS, REACH, NAN, "search 70: the search's radius is NaN"},
        {SEARCH_RADIUS, REACH, INFINITY, "search 70: the search's radius is infinite"},
        {SEARCH_RADIUS, POINT, NAN, "search 70: the search's centre has a NaN for y"},
        {SEARCH_RADIUS, POINT, -INFINITY, "search 70: the search's centre has an infinite"},
        {SEARCH_BOX, POINT, 1e31, "search 70: the search's box is inverted"},
        {SEARCH_BOX, POINT, -INFINITY, "search 70: the search's min has an infinite"},
        {SEARCH_BOX, VECTOR, NAN, "search 70: the search's max has a NaN"},
        {SEARCH_NEAREST, REACH, -1, "search 70: the search's range is negative"},
        {SEARCH_RAY, REACH, NAN, "search 70: the search's length is NaN"},
        {SEARCH_RAY, VECTOR, INFINITY, "search 70: the search's direction has an infinite"}};
    scene world = open_plain(SCENE_IN_PLACE, NULL);
    orr_txn *txn = game_begin(world.db);
    orr_results results = ORR_INIT(orr_results);
    for (size_t at = 0; at < LENGTH(cases); at++) {
        searches asked = searches_pick(&world, cases[at].kind);
        double *parts[] = {&asked.points[141], &asked.vectors[141], &asked.reaches[70]};
        EXPECT_OK(searches_make(&asked, txn, NULL, &results));
        *parts[cases[at].part] = cases[at].value;
        EXPECT_REFUSED(searches_make(&asked, txn, NULL, &results), ORR_INVALID, cases[at].words);
        expect_no_answer(&asked, &results);
    }
    orr_results_free(&results);
    orr_txn_rollback(txn);
    scene_close(&world);
}
END_TEST

START_TEST(a_bad_filter_or_bad_results_leave_no_answer)
{
    scene world = open_plain(SCENE_IN_PLACE, NULL);
    searches asked = searches_pick(&world, SEARCH_NEAREST);
    orr_txn *txn = game_begin(world.db);
    orr_results results = ORR_INIT(orr_results);
    orr_results no_distances = ORR_INIT(orr_results, .entities = &(orr_entity){0}, .capacity = 1);
    EXPECT_OK(searches_make(&asked, txn, NULL, &results));
    EXPECT_STATUS(searches_make(&asked, txn, &ORR_INIT(orr_filter, .flags = 64), &results),
                  ORR_INVALID);
    expect_no_answer(&asked, &results);
    EXPECT_OK(searches_make(&asked, txn, NULL, &results));
    EXPECT_REFUSED(searches_make(&asked, txn, NULL, &no_distances), ORR_INVALID, "`distances`");
    expect_no_answer(&asked, &no_distances);
    EXPECT_REFUSED(searches_make(&asked, txn, NULL, NULL), ORR_INVALID, "`results` is NULL");
    EXPECT_STATUS(searches_make(&asked, NULL, NULL, &results), ORR_INVALID);
    orr_results_free(&results);
    orr_txn_rollback(txn);
    scene_close(&world);
}
END_TEST

START_TEST(arrays_may_be_null_only_for_no_searches)
{
    static const double some[2] = {1, 1};
    scene world = open_plain(SCENE_IN_PLACE, NULL);
    orr_txn *txn = game_begin(world.db);
    orr_results found = ORR_INIT(orr_results);
    for (size_t count = 0; count < 2; count++) {
        size_t starts[2] = {9, 9};
        const orr_status statuses[] = {
            orr_search_box_many(txn, SCENE_SHAPE, count, NULL, some, NULL, &found, starts),
            orr_search_box_many(txn, SCENE_SHAPE, count, some, NULL, NULL, &found, starts),
            orr_search_radius_many(txn, SCENE_SHAPE, count, some, NULL, NULL, &found, starts),
            orr_search_nearest_many(txn, SCENE_SHAPE, count, some, 1, NULL, NULL, &found, starts),
            orr_search_ray_many(txn, SCENE_SHAPE, count, some, NULL, some, NULL, &found, starts),
            orr_search_ray_many(txn, SCENE_SHAPE, count, some, some, NULL, NULL, &found, starts)};
        for (size_t at = 0; at < LENGTH(statuses); at++) {
            EXPECT_STATUS(statuses[at], count == 0 ? ORR_OK : ORR_INVALID);
        }
        EXPECT(found.total == 0 && starts[0] == 0 && starts[1] == (count == 0 ? 9 : 0));
        EXPECT_REFUSED(orr_search_box_many(txn, SCENE_SHAPE, count, some, some, NULL, &found, NULL),
                       ORR_INVALID, "orr_search_box_many: `starts` is NULL");
    }
    EXPECT_STATUS(orr_search_box_many(txn, SCENE_RED, 0, NULL, NULL, NULL, &found, &(size_t){0}),
                  ORR_NOT_FOUND);
    orr_results_free(&found);
    orr_txn_rollback(txn);
    scene_close(&world);
}
END_TEST

START_TEST(an_allocation_that_fails_gives_the_whole_answer_or_none)
{
    size_t outcomes[2] = {0};
    for (size_t number = 1, failures = 1; failures > 0; number++) {
        test_allocator allocator = {.keeps_failing = _i % 2};
        scene world = scene_open((scene_plan){SCENE_MIXED_SIZES, SCENE_VERSIONED, ORR_SPHERE2D, 200,
                                              1, .allocator = &allocator});
        searches asked = searches_pick(&world, (search_kind)(_i / 2));
        orr_results results = ORR_INIT(orr_results);
        orr_txn *txn = game_begin(world.db);
        allocator.fail_at = allocator.calls + number;
        const orr_status status = searches_make(&asked, txn, NULL, &results);
        allocator.fail_at = 0;
        failures = allocator.failures;
        outcomes[status == ORR_OK]++;
        if (status != ORR_OK) {
            EXPECT_REFUSED(status, ORR_NO_MEMORY, "out of memory");
            expect_no_answer(&asked, &results);
        }
        const searches first = asked;
        searches_try_many(&world, &asked, txn, NULL);
        EXPECT(status != ORR_OK || memcmp(first.starts, asked.starts, sizeof first.starts) == 0);
        orr_results_free(&results);
        orr_txn_rollback(txn);
        scene_close(&world);
    }
    EXPECT(outcomes[0] > 0 && outcomes[1] > 0);
}
END_TEST

void test_register(void)
{
    test_add_loop(hits_agree_with_brute_force_and_come_in_one_order_on_every_machine, SCENE_PLANS);
    test_add_loop(hits_are_right_at_the_limits_of_numbers, SCENE_EXTREMES);
    test_add_loop(a_transaction_sees_its_own_changes, SCENE_PLANS / 3 + 1);
    test_add_loop(an_old_snapshot_sees_what_was, SCENE_LAYOUTS);
    test_add_loop(a_serializable_transaction_conflicts_only_with_what_changes_an_answer,
                  2 * SEARCH_KINDS);
    test_add_loop(arrays_that_overflow_hold_the_first_hits_and_all_are_counted, 2 * SEARCH_KINDS);
    test_add(many_rays_have_the_contacts_of_single_ones);
    test_add_loop(a_callback_stops_only_its_own_search, SEARCH_KINDS);
    test_add(a_bad_search_is_named_with_its_cause_and_leaves_no_answer);
    test_add(a_bad_filter_or_bad_results_leave_no_answer);
    test_add(arrays_may_be_null_only_for_no_searches);
    test_add_loop(an_allocation_that_fails_gives_the_whole_answer_or_none, 2 * SEARCH_KINDS);
}
