/* Every kind of search of the past, beside brute force over saved copies of its ticks. */
#include "engine/database.h"
#include "tests/support/past_scene.h"

#include <math.h>

enum { BODIES = 260, SEARCHES = 12 };

/* No step on a lattice is exactly so long. */
#define TELEPORT_DISTANCE 13.37

static orr_filter pick_filter(past_scene *past)
{
    test_rng *rng = &past->world.rng;
    orr_filter filter = past_scene_pick_filter(past);
    filter.flags |= (const uint32_t[]){0, 0, ORR_ID_ORDER, ORR_COUNT_ONLY}[test_below(rng, 4)];
    filter.limit = test_below(rng, 4) == 0 ? 1 + test_below(rng, 5) : 0;
    filter.callback = test_below(rng, 4) == 0 ? scene_skip_some : NULL;
    return filter;
}

/* A box that is swept along an axis covers a longer box, and so does a frustum of its faces. */
static void try_sweep_and_frustum(past_scene *past, const scene *moment, orr_txn *txn,
                                  orr_filter filter, orr_results *results)
{
    const size_t dimensions = moment->dimensions;
    const size_t heading = test_below(&past->world.rng, dimensions);
    searches covered = {SEARCH_BOX, 1, dimensions, .k = 0};
    double max[3], direction[3] = {0};
    orr_plane planes[6] = {0};
    scene_pick_point(&past->world, covered.points);
    direction[heading] = 3;
    for (size_t axis = 0; axis < dimensions; axis++) {
        covered.points[axis] -= 0x3p-10;
        max[axis] = covered.points[axis] + scene_pick_length(&past->world, 1) + 0x5p-10;
        covered.vectors[axis] = max[axis] + (axis == heading ? 16 : 0);
        planes[2 * axis].normal[axis] = 1;
        planes[2 * axis].offset = -covered.points[axis];
        planes[2 * axis + 1].normal[axis] = -1;
        planes[2 * axis + 1].offset = covered.vectors[axis];
    }
    EXPECT_OK(orr_search_frustum(txn, SCENE_SHAPE, planes, 2 * dimensions, &filter, results));
    searches_check_one(moment, &covered, 0, &filter, results);
    filter.flags |= filter.limit > 0 ? ORR_ANY_HITS : 0;
    filter.flags &= filter.limit > 0 ? ~(uint32_t)ORR_ID_ORDER : UINT32_MAX;
    EXPECT_OK(
        orr_search_sweep(txn, SCENE_SHAPE, covered.points, max, direction, 16, &filter, results));
    searches_check_one(moment, &covered, 0, &filter, results);
}

static void try_every_search(past_scene *past, orr_txn *txn)
{
    orr_results results = ORR_INIT(orr_results);
    const orr_filter filter = pick_filter(past);
    scene moment = past_scene_moment(past, &filter);
    for (search_kind kind = 0; kind < SEARCH_KINDS; kind++) {
        searches asked = searches_pick(&past->world, kind);
        asked.count = SEARCHES;
        searches_try_many(&moment, &asked, txn, &filter);
        searches_try_singly(&moment, &asked, txn, &filter, &results);
        try_sweep_and_frustum(past, &moment, txn, filter, &results);
    }
    scene_free_copy(&moment);
    orr_results_free(&results);
}

/* The searches come in mid-tick, through a snapshot from before the tick's changes. */
static void run_ticks(past_scene *past, size_t count)
{
    past_scene_fence(past);
    for (size_t done = 0; done < count; done++) {
        orr_txn *txn = game_begin(past->world.db);
        if (test_below(&past->world.rng, 6) == 0) {
            scene_reindex(&past->world);
        }
        past_scene_change(past);
        try_every_search(past, txn);
        past_scene_fence(past);
        try_every_search(past, txn);
        orr_txn_rollback(txn);
    }
}

START_TEST(every_search_of_the_past_agrees_with_brute_force)
{
    const scene_plan plan = scene_plan_on(scene_plan_of(_i, BODIES), _i % SCENE_MACHINES);
    past_scene past = past_scene_open(plan, (const uint32_t[]){4, 2, 9, 1, 5, 3, 12}[_i % 7],
                                      _i % 11 % 3 == 0 ? INFINITY : TELEPORT_DISTANCE);
    run_ticks(&past, test_scale(14));
    past_scene_close(&past);
}
END_TEST

START_TEST(so_does_one_of_several_chunks_as_the_tick_passes_32_bits)
{
    scene_plan plan = scene_plan_of(_i * SCENE_LAYOUTS, 3000);
    past_scene past = past_scene_open(plan, 3, TELEPORT_DISTANCE);
    past.world.db->versions.tick = UINT32_MAX - 3;
    run_ticks(&past, test_scale(5));
    EXPECT(past.oldest > UINT32_MAX);
    past_scene_close(&past);
}
END_TEST

/* Slanted rays, sweeps and frusta, with all that they give. */
static uint64_t hash_slanted(const scene *world, uint64_t stream, orr_filter filter)
{
    scene copy = *world;
    orr_results results = ORR_INIT(orr_results);
    orr_txn *txn = game_begin(world->db);
    uint64_t hash = 0;
    copy.rng = test_rng_start(stream);
    for (size_t at = 0; at < 30; at++) {
        double min[3], max[3], direction[3];
        orr_plane planes[2] = {0};
        scene_pick_point(&copy, min);
        for (size_t axis = 0; axis < world->dimensions; axis++) {
            max[axis] = min[axis] + (at % 2 ? scene_pick_length(&copy, 1) : 0);
            min[axis] = ldexp(min[axis], world->plan.exponent);
            max[axis] = ldexp(max[axis], world->plan.exponent);
            planes[0].normal[axis] = direction[axis] = test_between(&copy.rng, -1, 1);
            planes[1].normal[axis] = test_between(&copy.rng, -1, 1);
            planes[0].offset -= planes[0].normal[axis] * min[axis];
            planes[1].offset -= planes[1].normal[axis] * min[axis];
        }
        filter.flags = at % 3 == 0 ? ORR_ID_ORDER : at % 3 == 1 ? ORR_MOVES_INTO : 0;
        filter.limit = at % 5;
        EXPECT_OK(at % 3 == 0 ? orr_search_frustum(txn, SCENE_SHAPE, planes, 2, &filter, &results)
                              : orr_search_sweep(txn, SCENE_SHAPE, min, max, direction, INFINITY,
                                                 &filter, &results));
        for (size_t hit = 0; hit < results.count; hit++) {
            uint64_t bits[7] = {0};
            if (at % 3 != 0) {
                memcpy(bits, &results.contacts[hit], sizeof(orr_contact));
                memcpy(bits + 6, &results.distances[hit], sizeof(double));
            }
            for (size_t word = 0; word < LENGTH(bits); word++) {
                hash = scene_mix(hash, bits[word] + results.entities[hit]);
            }
        }
    }
    orr_txn_rollback(txn);
    orr_results_free(&results);
    return hash;
}

START_TEST(a_search_as_of_a_tick_has_the_bits_that_it_had_then)
{
    enum { TICKS = 6 };
    const scene_plan plan =
        _i < SCENE_PLANS ? scene_plan_of(_i, BODIES) : scene_extreme_plan(_i - SCENE_PLANS, BODIES);
    past_scene past = past_scene_open(plan, TICKS, INFINITY);
    uint64_t hashes[TICKS];
    for (uint64_t tick = 1; tick <= TICKS; tick++) {
        past_scene_fence(&past);
        hashes[tick - 1] = hash_slanted(&past.world, tick, ORR_INIT(orr_filter));
        past_scene_change(&past);
    }
    EXPECT(hashes[0] != 0);
    for (uint64_t tick = 1; tick <= TICKS; tick++) {
        EXPECT_EQ(hash_slanted(&past.world, tick, ORR_INIT(orr_filter, .as_of = tick)),
                  hashes[tick - 1]);
    }
    past_scene_close(&past);
}
END_TEST

/* Between a fence that fails and the one that ends its tick, the world changes again. */
START_TEST(a_fence_that_runs_out_of_memory_leaves_the_past_as_it_was)
{
    test_allocator allocator = {0};
    scene_plan plan = scene_plan_of(_i * (SCENE_LAYOUTS + 1), BODIES);
    plan.allocator = &allocator;
    past_scene past = past_scene_open(plan, 3, TELEPORT_DISTANCE);
    size_t refused = 0;
    past_scene_fence(&past);
    for (size_t nth = 1; nth <= test_scale(30); nth++) {
        past_scene_change(&past);
        scene_churn(&past.world, NULL, BODIES / 4);
        /* Its first events take memory after the past has been prepared. */
        orr_observer *observer;
        EXPECT_OK(orr_observer_create(
            past.world.db,
            &ORR_INIT(orr_observer_desc, .component = SCENE_SHAPE, .enter_radius = 1e9),
            &observer));
        allocator.fail_at = allocator.calls + 1 + nth % 30;
        const orr_status status = orr_fence(past.world.db, NULL);
        allocator.fail_at = 0;
        orr_txn *txn = game_begin(past.world.db);
        if (status != ORR_OK) {
            EXPECT_EQ(status, ORR_NO_MEMORY);
            refused++;
            try_every_search(&past, txn);
            scene_move(&past.world, BODIES / 4);
            game_fence(past.world.db);
        }
        past_scene_note_fence(&past);
        try_every_search(&past, txn);
        orr_txn_rollback(txn);
        orr_observer_destroy(observer);
    }
    EXPECT(refused > 5 && refused < test_scale(30));
    past_scene_close(&past);
}
END_TEST

static past_scene *waiting;
static size_t turns, fences_left;

static void take_turn(void)
{
    turns++;
    if (fences_left > 0) {
        fences_left--;
        past_scene_change(waiting);
        past_scene_fence(waiting);
    }
}

static orr_status search_widely(past_scene *past, const orr_filter *filter, size_t fences)
{
    orr_results results = ORR_INIT(orr_results);
    scene moment = past_scene_moment(past, filter);
    searches asked = searches_pick(&past->world, fences % 2 ? SEARCH_RADIUS : SEARCH_NEAREST);
    orr_txn *txn = game_begin(past->world.db);
    asked.reaches[0] = 2 * moment.side;
    asked.k = moment.plan.count;
    waiting = past;
    turns = 0;
    fences_left = fences;
    orr_yield_hook = take_turn;
    const orr_status status = searches_make_one(&asked, 0, txn, filter, &results);
    orr_yield_hook = NULL;
    EXPECT(turns > 0);
    if (status == ORR_OK) {
        searches_check_one(&moment, &asked, 0, filter, &results);
    }
    orr_txn_rollback(txn);
    scene_free_copy(&moment);
    orr_results_free(&results);
    return status;
}

START_TEST(a_long_search_of_the_past_gives_way_to_fences)
{
    past_scene past = past_scene_open(scene_plan_of(_i * SCENE_LAYOUTS, 6000), 4, INFINITY);
    orr_filter filter = ORR_INIT(orr_filter, .fraction = 0.25);
    for (size_t tick = 0; tick < 4; tick++) {
        scene_move(&past.world, 2000);
        past_scene_fence(&past);
    }
    for (size_t round = 0; round < 4; round++) {
        filter.as_of = past.newest - 1;
        filter.callback = round == 3 ? scene_skip_some : NULL;
        EXPECT_OK(search_widely(&past, &filter, round));
    }
    filter = ORR_INIT(orr_filter, .as_of = past.oldest);
    EXPECT_REFUSED(search_widely(&past, &filter, 1), ORR_GONE, "the oldest that is kept");
    past_scene_close(&past);
}
END_TEST

void test_register(void)
{
    test_add_loop(every_search_of_the_past_agrees_with_brute_force, SCENE_PLANS);
    test_add_loop(so_does_one_of_several_chunks_as_the_tick_passes_32_bits, 2);
    test_add_loop(a_search_as_of_a_tick_has_the_bits_that_it_had_then,
                  SCENE_PLANS + SCENE_EXTREMES);
    test_add_loop(a_fence_that_runs_out_of_memory_leaves_the_past_as_it_was, SCENE_TREES);
    test_add_loop(a_long_search_of_the_past_gives_way_to_fences, 2);
}
