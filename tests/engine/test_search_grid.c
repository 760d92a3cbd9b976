/* Single box and radius searches, before and after they turn to a grid, and grids that are shared.
 */
#include "tests/support/searches.h"

#include <pthread.h>

enum { DYNAMIC_PLANS = SCENE_STATIC_IN_PLACE * SCENE_LAYOUTS, BODIES = 500 };

static scene open_plain(scene_tree tree, test_allocator *allocator)
{
    return scene_open(
        (scene_plan){SCENE_UNIFORM, tree, ORR_AABB2F, BODIES, 1, .allocator = allocator});
}

static uint64_t try_filters(scene *world, const scene *model, orr_txn *txn)
{
    static const uint32_t flags[] = {0, 0, ORR_ID_ORDER, ORR_COUNT_ONLY};
    orr_results results = ORR_INIT(orr_results);
    uint64_t hash = 0;
    for (size_t at = 0; at < 2 * LENGTH(flags); at++) {
        searches asked = searches_pick(world, (search_kind)(at % 2));
        orr_filter filter = scene_pick_filter(world);
        filter.flags = flags[at / 2];
        asked.count = at < 2 ? asked.count : 24;
        hash = scene_mix(
            hash, searches_try_singly(model, &asked, txn, at < 2 ? NULL : &filter, &results));
    }
    orr_results_free(&results);
    return hash;
}

START_TEST(hits_agree_with_brute_force_and_come_in_one_order_on_every_machine)
{
    uint64_t first_hash = 0;
    for (int machine = 0; machine < SCENE_MACHINES; machine++) {
        scene world = scene_open(scene_plan_on(scene_plan_of(_i, BODIES), machine));
        uint64_t hash = 0;
        for (size_t round = 0; round < test_scale(3); round++) {
            const scene *model = machine == _i % SCENE_MACHINES ? &world : NULL;
            scene_move(&world, BODIES / 2);
            scene_fence(&world);
            orr_txn *txn = game_begin(world.db);
            hash = scene_mix(hash, try_filters(&world, model, txn));
            EXPECT_EQ(scene_grids(&world), 1);
            scene_churn(&world, txn, BODIES / 8);
            hash = scene_mix(hash, try_filters(&world, model, txn));
            game_commit(txn);
        }
        EXPECT(machine == 0 || hash == first_hash);
        first_hash = hash;
        scene_close(&world);
    }
}
END_TEST

/* With a journal, a fence that changes nothing keeps the grid. */
START_TEST(no_change_to_the_tree_leaves_a_grid_in_use)
{
    scene world = scene_open(scene_plan_of(_i / 2 * SCENE_LAYOUTS + SCENE_MIXED_SIZES, 100));
    orr_results results = ORR_INIT(orr_results);
    orr_observer *observer;
    if (_i % 2) {
        EXPECT_OK(orr_observer_create(
            world.db, &ORR_INIT(orr_observer_desc, .component = SCENE_SHAPE), &observer));
    }
    for (size_t round = 0; round < test_scale(60); round++) {
        const orr_filter filter = ORR_INIT(orr_filter, .categories = round % 4);
        searches asked = searches_pick(&world, (search_kind)(round % 2));
        round % 3 ? scene_churn(&world, NULL, 1) : scene_move(&world, 2);
        if (test_below(&world.rng, 2)) {
            scene_fence(&world);
        }
        orr_txn *txn = game_begin(world.db);
        searches_try_singly(&world, &asked, txn, &filter, &results);
        searches_try_many(&world, &asked, txn, &filter);
        orr_txn_rollback(txn);
        scene_fence(&world);
    }
    orr_results_free(&results);
    scene_close(&world);
}
END_TEST

START_TEST(an_old_snapshot_sees_what_was)
{
    scene world = scene_open(scene_plan_of(SCENE_VERSIONED * SCENE_LAYOUTS + _i, BODIES));
    scene then = scene_copy(&world);
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(
        world.db, &ORR_INIT(orr_txn_options, .flags = _i % 2 ? ORR_TXN_SERIALIZABLE : 0), &txn));
    for (int round = 0; round < 3; round++) {
        try_filters(&world, &then, txn);
        scene_move(&world, BODIES / 4);
        scene_churn(&world, NULL, BODIES / 8);
    }
    orr_entity entity;
    EXPECT_OK(orr_spawn(txn, 0, &entity));
    EXPECT_STATUS(orr_txn_commit(txn, NULL), _i % 2 ? ORR_CONFLICT : ORR_OK);
    scene_free_copy(&then);
    scene_close(&world);
}
END_TEST

/* Whether the arrays hold all of the hits, overflow or are not used, every round is as the first.
 */
START_TEST(own_arrays_and_counting_never_allocate_or_change_their_hits)
{
    test_allocator allocator = {0};
    scene world = open_plain(SCENE_IN_PLACE, &allocator);
    const searches asked = searches_pick(&world, (search_kind)(_i % 2));
    const orr_filter filter = ORR_INIT(orr_filter, .flags = _i / 2 == 2 ? ORR_COUNT_ONLY : 0);
    orr_entity entities[BODIES] = {0};
    orr_results results =
        _i / 2 == 2 ? ORR_INIT(orr_results)
                    : ORR_INIT(orr_results, .entities = entities, .capacity = _i / 2 ? 2 : BODIES);
    orr_txn *txn = game_begin(world.db);
    const size_t calls = allocator.calls;
    uint64_t hashes[3] = {0};
    for (size_t at = 0; at < LENGTH(hashes) * asked.count; at++) {
        uint64_t *hash = &hashes[at / asked.count];
        const orr_status status =
            searches_make_one(&asked, at % asked.count, txn, &filter, &results);
        EXPECT_STATUS(status, _i / 2 == 1 && results.total > 2 ? ORR_OVERFLOW : ORR_OK);
        for (size_t hit = 0; hit < results.count; hit++) {
            *hash = scene_mix(*hash, entities[hit]);
        }
    }
    EXPECT_EQ(allocator.calls, calls);
    EXPECT(hashes[0] == hashes[1] && hashes[1] == hashes[2]);
    orr_txn_rollback(txn);
    scene_close(&world);
}
END_TEST

START_TEST(with_no_memory_for_a_grid_the_tree_answers_and_few_searches_ask_again)
{
    size_t number = 1;
    for (size_t failures = 1; failures > 0; number++) {
        test_allocator allocator = {.keeps_failing = true};
        scene world = scene_open((scene_plan){SCENE_MIXED_SIZES, SCENE_IN_PLACE, ORR_SPHERE3F, 200,
                                              1, .allocator = &allocator});
        const searches asked = searches_pick(&world, SEARCH_RADIUS);
        orr_results results = ORR_INIT(orr_results);
        orr_txn *txn = game_begin(world.db);
        EXPECT_OK(orr_search_radius(txn, SCENE_SHAPE, asked.points, 1e9, NULL, &results));
        allocator.fail_at = allocator.calls + number;
        searches_try_singly(&world, &asked, txn, NULL, &results);
        failures = allocator.failures;
        EXPECT(failures <= 1);
        allocator.fail_at = 0;
        searches_try_singly(&world, &asked, txn, NULL, &results);
        orr_results_free(&results);
        orr_txn_rollback(txn);
        scene_close(&world);
    }
    EXPECT(number > 5);
}
END_TEST

START_TEST(an_open_batch_turns_to_a_grid_in_its_first_run)
{
    scene world = open_plain(SCENE_IN_PLACE, NULL);
    const searches asked = searches_pick(&world, SEARCH_RADIUS);
    orr_results results = ORR_INIT(orr_results);
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(QUERY(world.db, {SCENE_SHAPE, ORR_READ}, {SCENE_SHAPE, ORR_BY_ID}),
                             NULL, &batch));
    EXPECT(orr_batch_next(batch));
    EXPECT_OK(searches_make_one(&asked, 0, orr_batch_txn(batch), NULL, &results));
    EXPECT_EQ(scene_grids(&world), 0);
    searches_try_singly(&world, &asked, orr_batch_txn(batch), NULL, &results);
    EXPECT_EQ(scene_grids(&world), 1);
    EXPECT_OK(orr_batch_close(batch));
    orr_results_free(&results);
    scene_close(&world);
}
END_TEST

START_TEST(a_grid_is_given_back_after_64_idle_fences)
{
    scene world = open_plain(SCENE_IN_PLACE, NULL);
    searches asked = searches_pick(&world, SEARCH_BOX);
    scene_fence(&world);
    orr_txn *txn = game_begin(world.db);
    const uint64_t before = test_stats(world.db).memory_bytes;
    searches_try_many(&world, &asked, txn, NULL);
    orr_txn_rollback(txn);
    for (int fence = 0; fence <= 64; fence++) {
        EXPECT(test_stats(world.db).memory_bytes > before);
        scene_fence(&world);
    }
    EXPECT_EQ(test_stats(world.db).memory_bytes, before);
    scene_close(&world);
}
END_TEST

/* Chunk systems */

enum { GROWING, OWN_ARRAYS, MANY, STYLES };

typedef struct chunk_job {
    const scene *world;
    searches asked;
    int style;
    _Atomic uint64_t hash;
} chunk_job;

static void search_in_chunk(orr_batch *batch, void *context)
{
    chunk_job *job = context;
    const test_allocator *allocator = job->world->plan.allocator;
    const size_t calls = allocator->calls;
    searches asked = job->asked;
    orr_entity entities[BODIES] = {0};
    orr_results results = ORR_INIT(orr_results);
    if (job->style == OWN_ARRAYS) {
        results = ORR_INIT(orr_results, .entities = entities, .capacity = BODIES);
    }
    orr_txn *txn = orr_batch_txn(batch);
    job->hash += job->style == MANY ? searches_try_many(job->world, &asked, txn, NULL)
                                    : searches_try_singly(job->world, &asked, txn, NULL, &results);
    EXPECT(job->style != OWN_ARRAYS || allocator->calls == calls);
    orr_results_free(&results);
}

START_TEST(a_chunk_system_has_a_grid_from_its_second_run_on_any_number_of_workers)
{
    uint64_t first_hash = 0;
    for (int machine = 0; machine < SCENE_MACHINES; machine++) {
        test_allocator allocator = {0};
        scene_plan plan = scene_plan_of(_i / STYLES * (SCENE_LAYOUTS + 1), BODIES);
        plan.allocator = &allocator;
        scene world = scene_open(scene_plan_on(plan, machine));
        chunk_job job = {&world, .style = _i % STYLES};
        EXPECT_OK(orr_system_add(world.db, SYSTEM("search", .group = ORR_GROUP_FRAME,
                                                  TERMS({SCENE_SHAPE, ORR_READ}),
                                                  .chunk = search_in_chunk, .context = &job)));
        for (int frame = 0; frame < 3; frame++) {
            job.asked = searches_pick(&world, (search_kind)(frame % 2));
            job.asked.count = 32;
            EXPECT_OK(orr_frame(world.db, 0, NULL));
            EXPECT_EQ(scene_grids(&world) > 0, frame > 0);
            scene_move(&world, BODIES);
            scene_fence(&world);
        }
        EXPECT(machine == 0 || job.hash == first_hash);
        first_hash = job.hash;
        scene_close(&world);
    }
}
END_TEST

/* Threads */

enum { READERS = 3, ROUNDS = 12 };

/* Each reader is handed a snapshot, with the array as it was then. */
typedef struct reader {
    pthread_t thread;
    scene then;
    orr_txn *txn;
} reader;

static void *search_snapshot(void *context)
{
    reader *self = context;
    orr_results results = ORR_INIT(orr_results);
    for (int round = 0; round < 4; round++) {
        searches asked = searches_pick(&self->then, (search_kind)(round % 2));
        searches_try_many(&self->then, &asked, self->txn, NULL);
        searches_try_singly(&self->then, &asked, self->txn, NULL, &results);
    }
    orr_results_free(&results);
    orr_txn_rollback(self->txn);
    return NULL;
}

/* An in-place tree has no snapshots, so it is only packed again, which outdates its grids. */
static void keep_busy(scene *world)
{
    if (world->plan.tree == SCENE_VERSIONED) {
        scene_move(world, 10);
        scene_churn(world, NULL, 4);
    } else {
        scene_reindex(world);
    }
    scene_fence(world);
}

START_TEST(threads_share_grids_while_fences_run)
{
    scene world = open_plain(_i ? SCENE_VERSIONED : SCENE_IN_PLACE, NULL);
    for (size_t round = 0; round < test_scale(ROUNDS); round++) {
        reader readers[READERS];
        for (reader *self = readers; self < readers + READERS; self++) {
            self->then = scene_copy(&world);
            self->then.rng.state = test_random(&world.rng);
            self->txn = game_begin(world.db);
            EXPECT_EQ(pthread_create(&self->thread, NULL, search_snapshot, self), 0);
        }
        for (int fence = 0; fence < 20; fence++) {
            keep_busy(&world);
        }
        for (reader *self = readers; self < readers + READERS; self++) {
            pthread_join(self->thread, NULL);
            scene_free_copy(&self->then);
        }
    }
    EXPECT(scene_grids(&world) > 0);
    scene_close(&world);
}
END_TEST

void test_register(void)
{
    test_add_loop(hits_agree_with_brute_force_and_come_in_one_order_on_every_machine,
                  DYNAMIC_PLANS);
    test_add_loop(no_change_to_the_tree_leaves_a_grid_in_use, 2 * SCENE_STATIC_IN_PLACE);
    test_add_loop(an_old_snapshot_sees_what_was, SCENE_LAYOUTS);
    test_add_loop(own_arrays_and_counting_never_allocate_or_change_their_hits, 6);
    test_add(an_open_batch_turns_to_a_grid_in_its_first_run);
    test_add(with_no_memory_for_a_grid_the_tree_answers_and_few_searches_ask_again);
    test_add(a_grid_is_given_back_after_64_idle_fences);
    test_add_loop(a_chunk_system_has_a_grid_from_its_second_run_on_any_number_of_workers,
                  STYLES * SCENE_STATIC_IN_PLACE);
    test_add_loop(threads_share_grids_while_fences_run, 2);
}
