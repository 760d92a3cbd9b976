/* Searches of scenes with disabled bodies, beside brute force. */
#include "tests/engine/disabled_scene.h"
#include "tests/support/searches.h"
#include "txn/state/latch.h"

/* What each of the choices sees at one moment. */
typedef struct moment {
    scene seen[CHOICES];
} moment;

static moment moment_of(const dimmed *self)
{
    return (moment){
        {seen_under(self, choices[0]), seen_under(self, choices[1]), seen_under(self, choices[2])}};
}

static void free_moment(moment *then)
{
    for (size_t at = 0; at < CHOICES; at++) {
        scene_free_copy(&then->seen[at]);
    }
}

static orr_filter pick_filter(scene *world, uint32_t choice)
{
    test_rng *rng = &world->rng;
    orr_filter filter = test_below(rng, 2) ? scene_pick_filter(world) : ORR_INIT(orr_filter);
    filter.flags =
        choice | (const uint32_t[]){0, 0, ORR_ID_ORDER, ORR_COUNT_ONLY}[test_below(rng, 4)];
    filter.limit = test_below(rng, 4) == 0 ? 1 + test_below(rng, 6) : 0;
    filter.callback = test_below(rng, 6) == 0 ? scene_skip_some : NULL;
    return filter;
}

static void check_searches(scene *world, const moment *then, orr_txn *txn, size_t count)
{
    orr_results results = ORR_INIT(orr_results);
    for (size_t at = 0; at < CHOICES; at++) {
        searches asked = searches_pick(world, (search_kind)test_below(&world->rng, SEARCH_KINDS));
        const orr_filter filter = pick_filter(world, choices[at]);
        asked.count = count;
        if (test_below(&world->rng, 2) == 0) {
            searches_try_many(&then->seen[at], &asked, txn, &filter);
        } else {
            searches_try_singly(&then->seen[at], &asked, txn, &filter, &results);
        }
    }
    orr_results_free(&results);
}

static void check_now(dimmed *self, orr_txn *txn, size_t count)
{
    moment now = moment_of(self);
    check_searches(&self->world, &now, txn, count);
    free_moment(&now);
}

static void check_committed(dimmed *self, size_t count)
{
    orr_txn *txn = game_begin(self->world.db);
    check_now(self, txn, count);
    orr_txn_rollback(txn);
}

static void refuse_damage(void *context, const orr_problem *problem)
{
    (void)context;
    EXPECT_MSG(problem->kind != ORR_PROBLEM_DAMAGE, "%s", problem->message);
}

START_TEST(searches_take_the_enabled_the_disabled_or_both)
{
    enum { BODIES = 200 };
    dimmed self = dimmed_open(scene_plan_of(_i, BODIES));
    for (size_t round = 0; round < test_scale(3); round++) {
        commit_flips(&self, round % 3 == 0 ? BODIES : 8);
        check_committed(&self, 16);
        move_some(&self, BODIES / 2);
        scene_churn(&self.world, NULL, BODIES / 4);
        check_committed(&self, 16);
        scene_fence(&self.world);
        check_committed(&self, round % 3 == 0 ? MOST_SEARCHES : 16);
        (void)orr_check(self.world.db, refuse_damage, NULL);
        settle(&self);
    }
    dimmed_close(&self);
}
END_TEST

START_TEST(a_transaction_sees_its_own_flips_and_not_later_ones)
{
    enum { BODIES = 200 };
    dimmed self = dimmed_open(scene_plan_of(_i, BODIES));
    commit_flips(&self, BODIES / 2);
    for (size_t round = 0; round < test_scale(2); round++) {
        move_some(&self, BODIES / 2);
        settle(&self);
        moment then = moment_of(&self);
        orr_txn *old = game_begin(self.world.db);
        for (size_t step = 0; step < 2; step++) {
            orr_txn *txn = game_begin(self.world.db);
            for (size_t count = 4; count < BODIES; count *= 5) {
                stage_flips(&self, txn, count);
                check_now(&self, txn, 8);
            }
            game_commit(txn);
            check_searches(&self.world, &then, old, 24);
        }
        orr_txn_rollback(old);
        free_moment(&then);
    }
    dimmed_close(&self);
}
END_TEST

/* Whichever twin has it, an in-place tree answers by the last fence. */
START_TEST(an_entity_that_is_seen_in_the_other_twin_moves_at_each_fence)
{
    enum { BODIES = 100 };
    const scene_tree tree = _i % 2 ? SCENE_LOCAL : SCENE_IN_PLACE;
    dimmed self = dimmed_open(scene_plan_of((int)tree * SCENE_LAYOUTS, BODIES));
    dimmed viewed = self;
    standing standings[BODIES];
    commit_flips(&self, BODIES / 2);
    viewed.standings = memcpy(standings, self.standings, sizeof standings);
    memcpy(viewed.parents, self.parents, sizeof self.parents);
    orr_txn *txn = game_begin(self.world.db);
    if (_i < 2) {
        stage_flips(&viewed, txn, BODIES);
    } else {
        commit_flips(&self, BODIES);
    }
    for (size_t round = 0; round < 4; round++) {
        check_now(&viewed, txn, 32);
        move_some(&self, BODIES);
        check_now(&viewed, txn, 32);
        scene_fence(&self.world);
    }
    orr_txn_rollback(txn);
    dimmed_close(&self);
}
END_TEST

/* The hits of every kind of search whose order is fixed, in arrays that may be too short. */
static uint64_t hash_ordered_answers(scene world, uint32_t choice)
{
    orr_txn *txn = game_begin(world.db);
    uint64_t hash = 0;
    for (uint32_t round = 0; round < 60; round++) {
        const uint32_t kind = round % (SEARCH_KINDS + 2);
        const searches asked =
            searches_pick(&world, kind < SEARCH_KINDS ? (search_kind)kind : SEARCH_BOX);
        const orr_filter filter =
            ORR_INIT(orr_filter, .flags = choice | (kind == SEARCH_RAY ? 0 : ORR_ID_ORDER),
                     .limit = test_below(&world.rng, 12));
        const orr_plane plane = {{1, 1, 0}, -asked.points[0]};
        orr_entity entities[8];
        double distances[8] = {0};
        orr_results found = ORR_INIT(orr_results, .entities = entities, .distances = distances,
                                     .capacity = 1 + test_below(&world.rng, 8));
        const orr_status status =
            kind < SEARCH_KINDS ? searches_make_one(&asked, 0, txn, &filter, &found)
            : kind == SEARCH_KINDS
                ? orr_search_frustum(txn, SCENE_SHAPE, &plane, 1, &filter, &found)
                : orr_search_sweep(txn, SCENE_SHAPE, asked.points, asked.vectors,
                                   (const double[]){1, 1, 0}, world.side, &filter, &found);
        EXPECT(status == ORR_OK || status == ORR_OVERFLOW);
        hash = scene_mix(scene_mix(hash, status), found.total);
        for (size_t at = 0; at < found.count; at++) {
            hash = scene_mix(scene_mix(hash, entities[at]), (uint64_t)(distances[at] * 1e6));
        }
    }
    orr_txn_rollback(txn);
    return hash;
}

START_TEST(both_twins_give_the_answer_of_one_tree)
{
    enum { BODIES = 1500 };
    dimmed self = dimmed_open(scene_plan_of(_i * 3, BODIES));
    const scene first = self.world;
    const uint64_t whole = hash_ordered_answers(first, 0);
    commit_flips(&self, BODIES);
    EXPECT(hash_ordered_answers(first, ORR_WITH_DISABLED) == whole);
    EXPECT(hash_ordered_answers(first, 0) != whole);
    dimmed_close(&self);
}
END_TEST

/* Giving way */

enum { MANY_BODIES = 9000 };

static struct {
    dimmed *scene;
    size_t turns;
    size_t changes; /* Those that are left. */
} others;

static void flip_meanwhile(void)
{
    if (others.changes > 0 && others.turns % 2 == 0) {
        others.changes--;
        /* Single ones too, which a search can hardly notice. */
        commit_flips(others.scene, others.changes % 2 ? MANY_BODIES / 16 : 1);
    }
    others.turns++;
}

/* A versioned tree that changes so often is searched by slots in the end. */
START_TEST(a_search_that_gives_way_neither_misses_nor_repeats_what_flips)
{
    scene_plan plan = scene_plan_of(_i * SCENE_LAYOUTS, MANY_BODIES);
    dimmed self = dimmed_open(plan);
    orr_results results = ORR_INIT(orr_results);
    commit_flips(&self, MANY_BODIES);
    others.scene = &self;
    for (uint32_t round = 0; round < test_scale(6); round++) {
        const uint32_t choice = round % 3 == 2 ? choices[round / 3 % 2] : ORR_WITH_DISABLED;
        const orr_filter filter = ORR_INIT(orr_filter, .flags = choice,
                                           .callback = round % 6 == 3 ? scene_skip_some : NULL);
        scene then = seen_under(&self, choice);
        searches asked = searches_pick(&self.world, round % 2 ? SEARCH_RADIUS : SEARCH_NEAREST);
        asked.count = 2;
        asked.k = MANY_BODIES;
        asked.reaches[0] = 2 * self.world.side;
        orr_txn *txn = game_begin(self.world.db);
        others.turns = round % 2;
        others.changes = 2 + round % 4 * 6;
        orr_yield_hook = flip_meanwhile;
        if (round % 4 == 0) {
            searches_try_many(&then, &asked, txn, &filter);
        } else {
            searches_try_singly(&then, &asked, txn, &filter, &results);
        }
        orr_yield_hook = NULL;
        /* One twin alone may be too small to pause in. */
        EXPECT(others.turns > 1 || filter.callback != NULL || choice != ORR_WITH_DISABLED);
        orr_txn_rollback(txn);
        scene_free_copy(&then);
    }
    orr_results_free(&results);
    dimmed_close(&self);
}
END_TEST

static uint32_t rarity;

/* It changes both twins, or only the second. */
static void meddle_now_and_then(void)
{
    dimmed *self = others.scene;
    test_rng *rng = &self->world.rng;
    if (others.changes == 0 || test_below(rng, rarity) > 0) {
        return;
    }
    others.changes--;
    others.turns++;
    orr_txn *txn = game_begin(self->world.db);
    const bool flips = test_below(rng, 2) == 0;
    for (size_t done = 0; done < 8; done++) {
        const size_t at = test_below(rng, MANY_BODIES);
        scene_body *body = &self->world.bodies[at];
        if (flips) {
            stage_flips(self, txn, 1);
        } else if (body->has_shape && is_disabled(self, at)) {
            EXPECT_OK(orr_remove(txn, body->entity, SCENE_SHAPE));
            body->has_shape = false;
        }
    }
    game_commit(txn);
}

/* Its overlays are large, so it also gives way while it makes them and while it reads them. */
START_TEST(an_old_snapshot_is_searched_whole_wherever_a_commit_falls)
{
    dimmed self = dimmed_open(scene_plan_of(SCENE_VERSIONED * SCENE_LAYOUTS, MANY_BODIES));
    const orr_filter both = ORR_INIT(orr_filter, .flags = ORR_WITH_DISABLED);
    orr_results results = ORR_INIT(orr_results);
    searches asked = searches_pick(&self.world, SEARCH_RADIUS);
    asked.count = 1;
    asked.reaches[0] = 2 * self.world.side;
    commit_flips(&self, MANY_BODIES);
    scene then = seen_under(&self, ORR_WITH_DISABLED);
    orr_txn *old = game_begin(self.world.db);
    commit_flips(&self, MANY_BODIES);
    others.scene = &self;
    others.turns = 0;
    for (uint32_t round = 0; round < test_scale(120); round++) {
        commit_flips(&self, round % 3 == 0 ? 40 : 0);
        /* A later commit would start the search again, and so hide a fault. */
        rarity = 1U << test_below(&self.world.rng, 4);
        others.changes = round % 5 == 4 ? 100 : 1 + test_below(&self.world.rng, 3);
        orr_yield_hook = meddle_now_and_then;
        searches_try_singly(&then, &asked, old, &both, &results);
        orr_yield_hook = NULL;
    }
    EXPECT(others.turns > 60);
    orr_txn_rollback(old);
    scene_free_copy(&then);
    orr_results_free(&results);
    dimmed_close(&self);
}
END_TEST

START_TEST(commits_that_an_iteration_defers_are_seen_in_both_twins)
{
    enum { BODIES = 400 };
    dimmed self = dimmed_open(scene_plan_of(SCENE_VERSIONED * SCENE_LAYOUTS + _i, BODIES));
    orr_query *query = QUERY(self.world.db, {SCENE_SHAPE, ORR_READ});
    orr_batch *batch;
    commit_flips(&self, BODIES);
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    for (size_t round = 0; round < 3; round++) {
        move_some(&self, BODIES / 2);
        check_committed(&self, 24);
    }
    EXPECT_OK(orr_batch_close(batch));
    scene_fence(&self.world);
    check_committed(&self, 24);
    orr_query_destroy(query);
    dimmed_close(&self);
}
END_TEST

void test_register(void)
{
    test_add_loop(searches_take_the_enabled_the_disabled_or_both, SCENE_PLANS);
    test_add_loop(a_transaction_sees_its_own_flips_and_not_later_ones, SCENE_PLANS);
    test_add_loop(an_entity_that_is_seen_in_the_other_twin_moves_at_each_fence, 4);
    test_add_loop(both_twins_give_the_answer_of_one_tree, SCENE_PLANS / 3);
    test_add_loop(a_search_that_gives_way_neither_misses_nor_repeats_what_flips, 2);
    test_add(an_old_snapshot_is_searched_whole_wherever_a_commit_falls);
    test_add_loop(commits_that_an_iteration_defers_are_seen_in_both_twins, 2);
}
