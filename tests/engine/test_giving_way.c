/* Long reads of a tree give way to commits and fences, and still give the answer of one moment. */
#include "base/pages.h"
#include "tests/support/searches.h"
#include "txn/state/latch.h"

#include <math.h>

/* Enough for a grid to be built in slices. */
enum { BODIES = 9000, MOST_MOMENTS = 6 };

static const double lowest[3] = {-1e9, -1e9, -1e9};
static const double highest[3] = {1e9, 1e9, 1e9};

/* What happens whenever a read gives way. */
static struct {
    scene *world;
    size_t turns;
    uint32_t rarity; /* One turn in so many changes the tree, */
    size_t changes;  /* so many times in all. */
    size_t kept;     /* How many of these there are. */
    scene moments[MOST_MOMENTS];
    const searches *many;          /* The call in progress, if it is watched, */
    size_t answered[MOST_MOMENTS]; /* and how many of its searches came before each moment. */
} others;

static void take_turn(void)
{
    scene *world = others.world;
    others.turns++;
    if (others.changes > 0 && test_below(&world->rng, others.rarity) == 0) {
        others.changes--;
        scene_move(world, BODIES / 4);
        if (world->plan.tree == SCENE_VERSIONED) {
            scene_churn(world, NULL, BODIES / 16);
        }
        scene_fence(world);
        size_t *answered = &others.answered[others.kept];
        for (*answered = 0; others.many != NULL && *answered < others.many->count &&
                            others.many->starts[*answered + 1] != SIZE_MAX;) {
            ++*answered;
        }
        others.moments[others.kept++] = scene_copy(world);
    } else if (others.turns % 16 == 1) {
        game_spawn(world->db, 0);
    }
}

static void start_waiting(scene *world, uint32_t rarity, size_t changes)
{
    others.world = world;
    others.turns = 0;
    others.rarity = rarity;
    others.changes = changes;
    others.kept = 1;
    others.moments[0] = scene_copy(world);
    orr_yield_hook = take_turn;
}

static void stop_waiting(void)
{
    orr_yield_hook = NULL;
    others.many = NULL;
    while (others.kept > 0) {
        scene_free_copy(&others.moments[--others.kept]);
    }
}

/* A versioned tree answers by the snapshot. Any other that changes makes a search start again. */
static const scene *moment_seen(void)
{
    return &others.moments[others.world->plan.tree == SCENE_VERSIONED ? 0 : others.kept - 1];
}

static scene open_scene(int number, test_allocator *allocator)
{
    scene_plan plan = scene_plan_of(number, BODIES);
    plan.layout = number % 4 < 2 ? SCENE_LATTICE : SCENE_UNIFORM;
    plan.tree = number % 2 ? SCENE_VERSIONED : SCENE_IN_PLACE;
    plan.allocator = allocator;
    return scene_open(plan);
}

/* The first is of most of the scene. */
static searches pick_wide(scene *world, search_kind kind, size_t count)
{
    searches asked = searches_pick(world, kind);
    asked.count = count;
    asked.k = kind == SEARCH_NEAREST && count == 1 ? BODIES / 2 : asked.k;
    asked.reaches[0] = world->side;
    for (size_t axis = 0; kind == SEARCH_BOX && axis < asked.dimensions; axis++) {
        asked.points[axis] = -world->side;
        asked.vectors[axis] = world->side;
    }
    return asked;
}

static const scene *moment_seen_by(size_t search)
{
    const scene *moment = moment_seen();
    while (moment > others.moments && others.answered[moment - others.moments] > search) {
        moment--;
    }
    return moment;
}

static void check_many(const searches *asked, const orr_filter *filter, const orr_results *all)
{
    for (size_t at = 0; at < asked->count; at++) {
        const size_t first = asked->starts[at];
        const size_t count = asked->starts[at + 1] - first;
        searches_check_one(
            moment_seen_by(at), asked, at, filter,
            &(orr_results){.entities = all->entities + first,
                           .distances = all->distances != NULL ? all->distances + first : NULL,
                           .count = count,
                           .total = count});
    }
}

static orr_txn *begin_some(scene *world)
{
    const uint32_t flags = test_below(&world->rng, 3) == 0 ? ORR_TXN_SERIALIZABLE : 0;
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(world->db, &ORR_INIT(orr_txn_options, .flags = flags), &txn));
    return txn;
}

START_TEST(a_wide_search_gives_way_and_answers_for_one_moment)
{
    scene world = open_scene(_i, NULL);
    orr_results results = ORR_INIT(orr_results);
    for (uint32_t round = 0; round < test_scale(9); round++) {
        const searches asked = pick_wide(&world, (search_kind)(round % 3), 1);
        const orr_filter filter = round / 3 % 3 == 0 ? ORR_INIT(orr_filter, .flags = ORR_ID_ORDER)
                                                     : ORR_INIT(orr_filter, .ignore = 1);
        orr_txn *txn = begin_some(&world);
        start_waiting(&world, 1 + round % 4, round / 3 % 3);
        EXPECT_OK(searches_make_one(&asked, 0, txn, &filter, &results));
        EXPECT(others.turns > 0);
        searches_check_one(moment_seen(), &asked, 0, &filter, &results);
        stop_waiting();
        orr_txn_rollback(txn);
    }
    orr_results_free(&results);
    scene_close(&world);
}
END_TEST

/* Each change makes it start again, until it goes by slots. */
START_TEST(a_search_of_a_versioned_tree_gives_way_however_often_that_changes)
{
    scene world = open_scene(1 + 2 * _i, NULL);
    orr_results results = ORR_INIT(orr_results);
    for (uint32_t round = 0; round < test_scale(6); round++) {
        searches asked = pick_wide(&world, (search_kind)(round % 3), round < 3 ? 1 : 3);
        const orr_filter filter = scene_pick_filter(&world);
        orr_txn *txn = begin_some(&world);
        asked.k = BODIES / 2;
        start_waiting(&world, 1, MOST_MOMENTS - 1);
        EXPECT_OK(searches_make(&asked, txn, &filter, &results));
        EXPECT(others.changes == 0 && others.turns > BODIES / 256);
        check_many(&asked, &filter, &results);
        stop_waiting();
        orr_txn_rollback(txn);

        txn = begin_some(&world);
        start_waiting(&world, 1, MOST_MOMENTS - 1);
        EXPECT_OK(searches_make_one(&asked, 0, txn, NULL, &results));
        EXPECT(others.changes == 0 && others.turns > BODIES / 256);
        searches_check_one(moment_seen(), &asked, 0, NULL, &results);
        stop_waiting();
        orr_txn_rollback(txn);
    }
    orr_results_free(&results);
    scene_close(&world);
}
END_TEST

static orr_batch *reading;
static size_t turns_to_read;

static void end_reading_in_time(void)
{
    if (++others.turns == turns_to_read) {
        EXPECT_OK(orr_batch_close(reading));
        game_fence(others.world->db);
        reading = NULL;
    }
}

START_TEST(deferred_commits_may_be_merged_whenever_a_search_gives_way)
{
    scene world = open_scene(1, NULL);
    orr_query *query = QUERY(world.db, {SCENE_SHAPE, ORR_READ});
    orr_results results = ORR_INIT(orr_results);
    const searches asked = pick_wide(&world, SEARCH_BOX, 1);
    for (turns_to_read = 1; turns_to_read < 6; turns_to_read++) {
        EXPECT_OK(orr_batch_open(query, NULL, &reading));
        scene_move(&world, BODIES / 4);
        orr_txn *txn = game_begin(world.db);
        others.world = &world;
        others.turns = 0;
        orr_yield_hook = end_reading_in_time;
        EXPECT_OK(searches_make_one(&asked, 0, txn, NULL, &results));
        orr_yield_hook = NULL;
        EXPECT(others.turns > 0);
        searches_check_one(&world, &asked, 0, NULL, &results);
        orr_txn_rollback(txn);
        EXPECT_OK(reading != NULL ? orr_batch_close(reading) : ORR_OK);
    }
    orr_results_free(&results);
    orr_query_destroy(query);
    scene_close(&world);
}
END_TEST

START_TEST(many_searches_give_way_and_each_answers_for_its_moment)
{
    scene world = open_scene(_i, NULL);
    orr_results results = ORR_INIT(orr_results);
    size_t interrupted = 0;
    for (uint32_t round = 0; round < test_scale(8); round++) {
        searches asked = round % 3 ? searches_pick(&world, (search_kind)(round % SEARCH_KINDS))
                                   : pick_wide(&world, (search_kind)(round % 2), MOST_SEARCHES);
        asked.count = MOST_SEARCHES;
        orr_txn *txn = begin_some(&world);
        /* Each call counts towards a grid, so that the last may build one or use it. */
        for (uint32_t earlier = 0; earlier < round / 2; earlier++) {
            EXPECT_OK(searches_make(&asked, txn, NULL, &results));
        }
        start_waiting(&world, 1 + round % 3, test_below(&world.rng, MOST_MOMENTS));
        memset(asked.starts, 0xff, sizeof asked.starts);
        others.many = &asked;
        EXPECT_OK(searches_make(&asked, txn, NULL, &results));
        interrupted += others.turns > 0;
        check_many(&asked, NULL, &results);
        stop_waiting();
        orr_txn_rollback(txn);
    }
    /* A grid may answer the whole of so short a call in one slice. */
    EXPECT(interrupted >= test_scale(6));
    orr_results_free(&results);
    scene_close(&world);
}
END_TEST

static uint64_t hash_of_many_calls(scene *world, searches *asked)
{
    orr_txn *txn = game_begin(world->db);
    uint64_t hash = 0;
    for (int call = 0; call < 4; call++) {
        hash = scene_mix(hash, searches_try_many(NULL, asked, txn, NULL));
    }
    orr_txn_rollback(txn);
    return hash;
}

START_TEST(a_grid_is_built_between_commits_and_lists_hits_in_its_usual_order)
{
    scene world = open_scene(_i, NULL);
    scene twin = open_scene(_i, NULL);
    searches asked = searches_pick(&world, SEARCH_RADIUS);
    asked.count = MOST_SEARCHES;
    start_waiting(&world, 1, 0);
    const uint64_t hash = hash_of_many_calls(&world, &asked);
    EXPECT(others.turns > (size_t)BODIES / ORR_PAGE_ROWS * 2);
    stop_waiting();
    EXPECT_EQ(scene_grids(&world), 1);
    EXPECT_EQ(hash_of_many_calls(&twin, &asked), hash);
    scene_close(&twin);
    scene_close(&world);
}
END_TEST

/* Callbacks */

typedef struct judge {
    size_t calls;
    size_t turns_seen;
    size_t calls_in_a_row; /* With no turn between them, */
    size_t most_in_a_row;
    size_t stop_at;
    uint64_t order;
} judge;

static orr_verdict skip_some_and_count(void *context, orr_entity entity)
{
    judge *self = context;
    self->calls_in_a_row = others.turns == self->turns_seen ? self->calls_in_a_row + 1 : 1;
    self->most_in_a_row = ORR_MAX(self->calls_in_a_row, self->most_in_a_row);
    self->turns_seen = others.turns;
    self->order = scene_mix(self->order, entity);
    return ++self->calls == self->stop_at ? ORR_KEEP_AND_STOP : scene_skip_some(NULL, entity);
}

static uint64_t hash_results(const orr_results *results)
{
    uint64_t hash = results->total;
    for (size_t at = 0; at < results->count; at++) {
        hash = scene_mix(hash, results->entities[at]);
        if (results->contacts != NULL) {
            hash = scene_mix(hash, (uint64_t)(int64_t)(results->contacts[at].point[0] * 1024));
        }
    }
    return hash;
}

/* The last is a sweep that is as wide as the scene. */
static uint64_t search_judged(const searches *asked, orr_txn *txn, size_t limit, judge *callback)
{
    const orr_filter filter =
        ORR_INIT(orr_filter, .callback = skip_some_and_count, .context = callback, .limit = limit);
    orr_results results = ORR_INIT(orr_results);
    EXPECT_OK(asked->kind != SEARCH_RAY
                  ? searches_make_one(asked, 0, txn, &filter, &results)
                  : orr_search_sweep(txn, SCENE_SHAPE, (double[]){-1e4, -1e4, -1e4},
                                     (double[]){-1e4, 1e4, 1e4}, (double[]){1, 0, 0}, INFINITY,
                                     &filter, &results));
    const uint64_t hash = hash_results(&results);
    orr_results_free(&results);
    return hash;
}

START_TEST(a_callback_is_asked_the_same_while_others_go_by)
{
    test_allocator allocator = {0};
    scene world = open_scene(_i, &allocator);
    for (uint32_t round = 0; round < test_scale(16); round++) {
        const searches asked = pick_wide(&world, (search_kind)(round % SEARCH_KINDS), 1);
        const uint32_t way = round / SEARCH_KINDS % 4;
        const size_t limit = way == 1 ? 1 + test_below(&world.rng, 100) : 0;
        judge alone = {.stop_at = way == 2 ? 1 + test_below(&world.rng, 100) : 0};
        judge awaited = alone;
        orr_txn *txn = begin_some(&world);
        const uint64_t hash = search_judged(&asked, txn, limit, &alone);
        start_waiting(&world, 200, way == 3 ? 0 : 2);
        EXPECT_EQ(search_judged(&asked, txn, limit, &awaited), hash);
        EXPECT(awaited.calls == alone.calls && awaited.order == alone.order);
        EXPECT(awaited.most_in_a_row <= 25);
        stop_waiting();
        orr_txn_rollback(txn);
    }
    scene_close(&world);
}
END_TEST

static void count_turn(void)
{
    others.turns++;
}

START_TEST(with_no_memory_for_a_backlog_a_callback_is_still_asked_the_same)
{
    test_allocator allocator = {0};
    scene world = open_scene(_i, &allocator);
    const searches asked = pick_wide(&world, _i % 2 ? SEARCH_RAY : SEARCH_BOX, 1);
    orr_results results = ORR_INIT(orr_results);
    orr_txn *txn = game_begin(world.db);
    judge callback = {0};
    const orr_filter filter =
        ORR_INIT(orr_filter, .callback = skip_some_and_count, .context = &callback);
    EXPECT_OK(searches_make_one(&asked, 0, txn, &filter, &results));
    const uint64_t hash = scene_mix(callback.order, hash_results(&results));
    orr_yield_hook = count_turn;
    for (size_t number = 1, failures = 0; number == 1 || failures < allocator.failures; number++) {
        failures = allocator.failures;
        allocator.fail_at = allocator.calls + number;
        callback = (judge){0};
        EXPECT_OK(searches_make_one(&asked, 0, txn, &filter, &results));
        EXPECT_EQ(scene_mix(callback.order, hash_results(&results)), hash);
    }
    orr_yield_hook = NULL;
    allocator.fail_at = 0;
    EXPECT(_i % 2 || allocator.failures > 2);
    orr_txn_rollback(txn);
    orr_results_free(&results);
    scene_close(&world);
}
END_TEST

static orr_verdict free_results(void *results, orr_entity entity)
{
    (void)entity;
    orr_results_free(results);
    return ORR_KEEP;
}

START_TEST(a_callback_cannot_free_the_results_that_are_being_filled)
{
    scene world = open_scene(0, NULL);
    orr_results results = ORR_INIT(orr_results);
    const orr_filter filter = ORR_INIT(orr_filter, .callback = free_results, .context = &results);
    size_t starts[2];
    orr_txn *txn = game_begin(world.db);
    EXPECT_OK(_i == 0 ? orr_search_box(txn, SCENE_SHAPE, lowest, highest, &filter, &results)
                      : orr_search_box_many(txn, SCENE_SHAPE, 1, lowest, highest, &filter, &results,
                                            starts));
    EXPECT_EQ(results.count, BODIES);
    orr_txn_rollback(txn);
    orr_results_free(&results);
    EXPECT(results.entities == NULL);
    scene_close(&world);
}
END_TEST

/* Snapshots that grow too old */

static void outdate(void)
{
    for (int round = 0; round < 4; round++) {
        scene_move(others.world, BODIES);
    }
}

START_TEST(a_search_whose_snapshot_is_dropped_as_it_gives_way_has_no_hits)
{
    scene world = scene_open((scene_plan){SCENE_UNIFORM, SCENE_VERSIONED, ORR_VEC2F, BODIES,
                                          .workers = 1, .history_bytes = 1 << 18});
    orr_results results = ORR_INIT(orr_results);
    searches asked = pick_wide(&world, SEARCH_BOX, MOST_SEARCHES);
    const orr_filter filter = ORR_INIT(orr_filter, .callback = _i == 1 ? scene_skip_some : NULL);
    orr_txn *txn = game_begin(world.db);
    others.world = &world;
    orr_yield_hook = outdate;
    EXPECT_STATUS(_i < 2 ? searches_make_one(&asked, 0, txn, &filter, &results)
                         : searches_make(&asked, txn, &filter, &results),
                  ORR_TOO_OLD);
    orr_yield_hook = NULL;
    EXPECT(results.count == 0 && results.total == 0);
    orr_txn_rollback(txn);
    orr_results_free(&results);
    scene_close(&world);
}
END_TEST

/* Statistics and visits */

START_TEST(statistics_end_although_the_tree_changes_at_every_turn)
{
    scene world =
        scene_open((scene_plan){SCENE_UNIFORM, SCENE_VERSIONED, ORR_VEC2F, 30000, .workers = 1});
    orr_tree_stats alone = ORR_INIT(orr_tree_stats), awaited = alone;
    EXPECT_OK(orr_get_tree_stats(world.db, SCENE_SHAPE, &alone));
    start_waiting(&world, 1, _i == 0 ? 0 : MOST_MOMENTS - 1);
    EXPECT_OK(orr_get_tree_stats(world.db, SCENE_SHAPE, &awaited));
    EXPECT(others.turns >= 3);
    stop_waiting();
    EXPECT(_i > 0 || (awaited.fill == alone.fill && awaited.overlap == alone.overlap));
    EXPECT(awaited.fill > 0.5 && awaited.fill <= 1 && awaited.entries > 25000);
    scene_close(&world);
}
END_TEST

typedef struct visitor {
    size_t awaited_from;
    size_t calls;
    size_t calls_with_latch;
    uint64_t hash;
} visitor;

static bool visit_most(void *context, uint32_t level, const double *min, const double *max,
                       orr_entity entity)
{
    visitor *self = context;
    self->hash = scene_mix(self->hash, entity + level);
    for (size_t axis = 0; axis < 3; axis++) {
        self->hash = scene_mix(self->hash, (uint64_t)(int64_t)(min[axis] * 1000 + max[axis]));
    }
    self->calls_with_latch += orr_latches_here > 0;
    if (++self->calls == self->awaited_from) {
        orr_yield_hook = count_turn;
    }
    return level > 2 || self->hash % 4 > 0;
}

START_TEST(a_visit_that_is_awaited_shows_the_same_with_no_lock)
{
    test_allocator allocator = {0};
    scene world = open_scene(_i, &allocator);
    visitor alone = {0};
    EXPECT_OK(orr_visit_tree(world.db, SCENE_SHAPE, visit_most, &alone));
    for (size_t round = 0; round < 8; round++) {
        visitor awaited = {.awaited_from = 1 + test_below(&world.rng, alone.calls)};
        const bool fails = round >= 1 && round <= 3;
        allocator.fail_at = fails ? allocator.calls + round : 0;
        EXPECT_OK(orr_visit_tree(world.db, SCENE_SHAPE, visit_most, &awaited));
        orr_yield_hook = NULL;
        EXPECT(awaited.hash == alone.hash);
        EXPECT_EQ(awaited.calls_with_latch, fails ? alone.calls : awaited.awaited_from);
    }
    scene_close(&world);
}
END_TEST

void test_register(void)
{
    test_add_loop(a_wide_search_gives_way_and_answers_for_one_moment, 4);
    test_add_loop(a_search_of_a_versioned_tree_gives_way_however_often_that_changes, 2);
    test_add(deferred_commits_may_be_merged_whenever_a_search_gives_way);
    test_add_loop(many_searches_give_way_and_each_answers_for_its_moment, 4);
    test_add_loop(a_grid_is_built_between_commits_and_lists_hits_in_its_usual_order, 4);
    test_add_loop(a_callback_is_asked_the_same_while_others_go_by, 4);
    test_add_loop(with_no_memory_for_a_backlog_a_callback_is_still_asked_the_same, 2);
    test_add_loop(a_callback_cannot_free_the_results_that_are_being_filled, 2);
    test_add_loop(a_search_whose_snapshot_is_dropped_as_it_gives_way_has_no_hits, 3);
    test_add_loop(statistics_end_although_the_tree_changes_at_every_turn, 2);
    test_add_loop(a_visit_that_is_awaited_shows_the_same_with_no_lock, 4);
}
