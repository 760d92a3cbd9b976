/* Memory follows the entities: it returns when they go, and many archetypes do not multiply it. */
#include "engine/database.h"
#include "tests/bench/dwindling.h"
#include "tests/support/allocator.h"
#include "tests/support/readings.h"

static orr_db *open_db(const char *path, uint32_t flags, test_allocator *allocator)
{
    orr_db *db;
    EXPECT_OK(orr_open(path,
                       &ORR_INIT(orr_options, .flags = flags, .workers = 2,
                                 .allocate = allocator ? test_allocate : NULL,
                                 .release = allocator ? test_release : NULL,
                                 .allocator_context = allocator),
                       &db));
    return db;
}

static void close_db(orr_db *db)
{
    EXPECT_OK(orr_check(db, NULL, NULL));
    EXPECT_OK(orr_close(db));
}

static dwindling start(dwindling_plan plan, orr_db *db)
{
    dwindling world = dwindling_make(plan);
    dwindling_populate(&world, db);
    return world;
}

static void finish(dwindling *world)
{
    close_db(world->db);
    dwindling_free(world);
}

/* What is on its way to the disk is in use, however long the disk takes. */
static size_t memory_of(orr_db *db)
{
    if (orr_durability_writes(&db->durability)) {
        EXPECT_OK(orr_wait_durable(db, ORR_EVERYTHING));
        EXPECT_OK(orr_checkpointer_wait(&db->durability.store->checkpointer));
    }
    return test_stats(db).memory_bytes;
}

static void expect_a_quarter(orr_db *db, size_t full)
{
    const size_t left = memory_of(db);
    EXPECT_MSG(left < full / 4, "%zu of %zu bytes stay", left, full);
}

/* ORRERY_LONG=10 makes it a million. */
static size_t population(void)
{
    return test_scale(100000);
}

/* Each scene meets each order, and both numbers of ticks, both ways to destroy and both stores. */
START_TEST(less_than_a_quarter_stays)
{
    const int scene = _i / ORDERS;
    const int order = _i % ORDERS;
    const dwindling_plan plan = {(dwindling_scene)scene, (dwindling_order)order, population(),
                                 .ticks = (scene + order) % 3 == 1 ? 30 : 1, .by_commands = _i % 2};
    const char *path = (scene + 2 * order) % 3 == 1 ? test_path("world") : NULL;
    dwindling world = start(plan, open_db(path, ORR_OPEN_CREATE | ORR_OPEN_ASYNC, NULL));
    const size_t full = memory_of(world.db);
    dwindling_run(&world);
    expect_a_quarter(world.db, full);
    finish(&world);
}
END_TEST

START_TEST(families_that_die_with_their_roots_leave_no_links)
{
    enum { FAMILY = 4, MOST_FENCES = 40 };
    dwindling world =
        start((dwindling_plan){SCENE_FAMILIES, AT_RANDOM, .count = 40000}, open_db(NULL, 0, NULL));
    const size_t full = memory_of(world.db);
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(world.db, NULL, &txn));
    for (size_t root = 0; root < world.plan.count / 100 * 99; root += FAMILY) {
        EXPECT_OK(orr_destroy(txn, world.entities[root], 0));
    }
    EXPECT_OK(orr_txn_commit(txn, NULL));
    /* The census has much shorter slices in the suites. */
    for (size_t fence = 0; fence < MOST_FENCES; fence++) {
        dwindling_tick(&world);
    }
    expect_a_quarter(world.db, full);
    EXPECT_EQ(test_stats(world.db).hierarchy_depth, FAMILY - 1);
    finish(&world);
}
END_TEST

START_TEST(a_reader_and_a_reopening_of_a_shrunken_world_are_small_too)
{
    const char *path = test_path("world");
    dwindling world = start((dwindling_plan){SCENE_FAMILIES, AT_RANDOM, population(), .ticks = 2},
                            open_db(path, ORR_OPEN_CREATE, NULL));
    EXPECT_OK(orr_wait_durable(world.db, ORR_EVERYTHING));
    orr_db *reader = open_db(path, ORR_OPEN_READ_ONLY, NULL);
    const size_t full = memory_of(reader);
    dwindling_run(&world);
    /* The spawns come once the reader has shrunk, and take slots that it no longer lists. */
    for (size_t fence = 0; fence < (size_t)2 * DWINDLING_FENCES; fence++) {
        orr_txn *txn;
        EXPECT_OK(orr_txn_begin(world.db, NULL, &txn));
        EXPECT_OK(orr_spawn_many(txn, 0, 10, NULL, 0, NULL));
        EXPECT_OK(orr_txn_commit(txn, NULL));
        EXPECT_OK(orr_refresh(reader));
    }
    const uint64_t hash = test_hash(world.db);
    EXPECT_EQ(test_hash(reader), hash);
    expect_a_quarter(reader, full);
    close_db(reader);
    close_db(world.db);
    world.db = open_db(path, 0, NULL);
    for (size_t fence = 0; fence < DWINDLING_FENCES; fence++) {
        dwindling_tick(&world);
    }
    EXPECT_EQ(test_hash(world.db), hash);
    expect_a_quarter(world.db, full);
    finish(&world);
}
END_TEST

/* Spawns a child of a survivor for each of the last `count` that died, which it replaces. */
static void revive(dwindling *world, size_t count)
{
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(world->db, NULL, &txn));
    for (; count > 0; count--) {
        orr_entity *entity = &world->entities[--world->destroyed];
        EXPECT_OK(orr_spawn(txn, 0, entity));
        EXPECT_OK(orr_add(txn, *entity, world->box, NULL, 0));
        EXPECT_OK(orr_reparent(txn, *entity, world->entities[world->plan.count - 1], 0));
    }
    EXPECT_OK(orr_txn_commit(txn, NULL));
}

static void expect_same_entities(const dwindling *a, const dwindling *b)
{
    orr_txn *txn;
    EXPECT(memcmp(a->entities, b->entities, a->plan.count * sizeof(orr_entity)) == 0);
    EXPECT_EQ(test_hash(a->db), test_hash(b->db));
    EXPECT_OK(orr_check(a->db, NULL, NULL));
    EXPECT_OK(orr_txn_begin(a->db, NULL, &txn));
    for (size_t at = 0; at < a->plan.count; at++) {
        float box[4];
        EXPECT_STATUS(orr_get(txn, a->entities[at], a->box, box, sizeof box),
                      at < a->destroyed ? ORR_NO_ENTITY : ORR_OK);
    }
    orr_txn_rollback(txn);
}

static void expect_reads_by_id(const dwindling *world)
{
    const orr_term term = {world->box, ORR_BY_ID | ORR_WRITE};
    orr_query *query;
    orr_batch *batch;
    EXPECT_OK(orr_query_create(world->db,
                               &ORR_INIT(orr_query_desc, .terms = &term, .term_count = 1), &query));
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    for (size_t at = 0; at < world->plan.count; at++) {
        const void *value;
        orr_batch_read_ids(batch, 0, 1, &world->entities[at], &value);
        EXPECT((value == NULL) == (at < world->destroyed));
        EXPECT(orr_batch_read_id(batch, 0, world->entities[at]) == value);
        EXPECT(orr_batch_write_id(batch, 0, world->entities[at]) == value);
    }
    EXPECT_OK(orr_batch_close(batch));
    orr_query_destroy(query);
}

/* The twin runs no fence, and so never shrinks. */
START_TEST(a_world_that_shrinks_and_grows_has_the_ids_and_values_of_one_that_does_not)
{
    static const size_t populations[] = {200, 400, 3400, 40, 24000, 120, 30000};
    static const dwindling_scene scenes[ORDERS] = {SCENE_FAMILIES, SCENE_DYNAMIC, SCENE_TABLES};
    const dwindling_plan plan = {scenes[_i], (dwindling_order)_i, .count = 30000};
    const char *path = test_path("world");
    dwindling pair[] = {start(plan, open_db(path, ORR_OPEN_CREATE | ORR_OPEN_ASYNC, NULL)),
                        start(plan, open_db(NULL, 0, NULL))};
    for (size_t step = 0; step < COUNT_OF(populations); step++) {
        const size_t dead = plan.count - populations[step];
        for (dwindling *world = pair; world < pair + 2; world++) {
            if (dead > world->destroyed) {
                dwindling_destroy(world, dead - world->destroyed);
            } else {
                revive(world, world->destroyed - dead);
            }
        }
        for (size_t fence = 0; fence < DWINDLING_FENCES; fence++) {
            dwindling_tick(pair);
        }
        expect_reads_by_id(pair);
        expect_same_entities(pair, pair + 1);
        /* The order of the free ids is stored too. */
        if (step == 1 || step == 5) {
            close_db(pair->db);
            pair->db = open_db(path, ORR_OPEN_ASYNC, NULL);
        }
    }
    finish(pair);
    finish(pair + 1);
}
END_TEST

START_TEST(a_steady_population_and_short_bursts_start_no_round)
{
    test_allocator allocator = {0};
    dwindling world = start((dwindling_plan){SCENE_DYNAMIC, AT_RANDOM, 20000, .ticks = 1},
                            open_db(NULL, 0, &allocator));
    dwindling_run(&world);
    for (size_t tick = 0; tick < 24; tick++) {
        const size_t burst = tick < 12 ? 20 : 8000;
        if (tick % 2 == 0) {
            revive(&world, burst);
        } else {
            dwindling_destroy(&world, burst);
        }
        const size_t held = allocator.live_bytes;
        dwindling_tick(&world);
        EXPECT(allocator.live_bytes >= held);
    }
    dwindling_tick(&world);
    const size_t calls = allocator.calls;
    for (size_t tick = 0; tick < DWINDLING_FENCES; tick++) {
        dwindling_tick(&world);
    }
    EXPECT_EQ(allocator.calls, calls);
    finish(&world);
}
END_TEST

/* The second round packs what the first has made sparse. */
START_TEST(a_failure_to_allocate_while_shrinking_is_harmless)
{
    static const dwindling_scene scenes[] = {SCENE_FAMILIES, SCENE_STATIC};
    const dwindling_plan plan = {scenes[_i], AT_RANDOM, .count = 18000};
    size_t nth = 0;
    for (bool has_failed = true; has_failed;) {
        test_allocator allocator = {.keeps_failing = ++nth % 2};
        dwindling world = start(plan, open_db(NULL, 0, &allocator));
        for (size_t round = 0; round < 2; round++) {
            dwindling_destroy(&world, round == 0 ? 17600 : 300);
            /* In place of a world that is large enough for two rounds. */
            world.db->fence.shrinker.peak = plan.count;
            dwindling_tick(&world);
            const uint64_t hash = test_hash(world.db);
            allocator.fail_at = allocator.calls + nth;
            dwindling_tick(&world);
            allocator.fail_at = 0;
            EXPECT_EQ(test_hash(world.db), hash);
            EXPECT_OK(orr_check(world.db, NULL, NULL));
        }
        revive(&world, 4200);
        finish(&world);
        EXPECT_EQ(allocator.live_bytes, 0);
        has_failed = allocator.failures > 0;
    }
    EXPECT(nth > 10);
}
END_TEST

/* What is at the place where a survivor was spawned. Ids follow the order of the spawns. */
static void expect_at_home(const dwindling *world, orr_txn *txn, orr_entity entity)
{
    const size_t row = (entity - 1) / 1000;
    const double home[3] = {(double)((entity - 1) % 1000), (double)row};
    orr_results hits = ORR_INIT(orr_results);
    EXPECT_OK(orr_search_box(txn, world->box, home, home, NULL, &hits));
    EXPECT(hits.count == 1 && hits.entities[0] == entity);
    orr_results_free(&hits);
}

START_TEST(a_static_tree_still_answers_by_where_its_entities_were_placed)
{
    dwindling world =
        start((dwindling_plan){SCENE_STATIC, AT_RANDOM, 20000, .ticks = 1}, open_db(NULL, 0, NULL));
    const orr_entity moved = world.entities[world.plan.count - 1];
    const size_t full = memory_of(world.db);
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(world.db, NULL, &txn));
    EXPECT_OK(orr_set(txn, moved, world.box, (float[]){-9, -9, -8, -8}, sizeof(float[4])));
    EXPECT_OK(orr_txn_commit(txn, NULL));
    dwindling_run(&world);
    expect_a_quarter(world.db, full);
    EXPECT_OK(orr_txn_begin(world.db, NULL, &txn));
    expect_at_home(&world, txn, moved);
    orr_txn_rollback(txn);
    EXPECT_OK(orr_reindex(world.db, world.box));
    finish(&world);
}
END_TEST

typedef struct onlooker {
    const dwindling *world;
    atomic_size_t rounds;
    atomic_bool is_done;
} onlooker;

static void *look_at_survivors(void *argument)
{
    onlooker *self = argument;
    const dwindling *world = self->world;
    for (; !self->is_done; self->rounds++) {
        orr_txn *txn;
        EXPECT_OK(orr_txn_begin(world->db, NULL, &txn));
        for (size_t at = world->plan.count / 100 * 99; at < world->plan.count; at++) {
            float box[4];
            EXPECT_OK(orr_get(txn, world->entities[at], world->box, box, sizeof box));
            EXPECT_EQ(box[1] * 1000 + box[0], world->entities[at] - 1);
        }
        expect_at_home(world, txn, world->entities[world->plan.count - 1]);
        EXPECT_OK(orr_spawn_many(txn, 0, 100, NULL, 0, NULL));
        orr_txn_rollback(txn);
    }
    return NULL;
}

START_TEST(another_thread_reads_and_takes_ids_while_the_world_shrinks)
{
    dwindling world = start((dwindling_plan){SCENE_OBSERVED, AT_RANDOM, 30000, .ticks = 1},
                            open_db(test_path("world"), ORR_OPEN_CREATE | ORR_OPEN_ASYNC, NULL));
    onlooker other = {.world = &world};
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, look_at_survivors, &other), 0);
    for (size_t tick = 0; tick < 99 + DWINDLING_FENCES; tick++) {
        dwindling_destroy(&world, tick < 99 ? world.plan.count / 100 : 0);
        for (const size_t seen = other.rounds; tick % 4 == 0 && other.rounds == seen;) {
            sched_yield();
        }
        dwindling_tick(&world);
    }
    other.is_done = true;
    pthread_join(thread, NULL);
    EXPECT(world.db->versions.state->world.slots.sparse.count > 0);
    finish(&world);
}
END_TEST

START_TEST(an_archetype_of_one_entity_has_a_small_price)
{
    enum { ARCHETYPES = 10000 };
    orr_db *db = open_db(NULL, 0, NULL);
    spawn_lone_archetypes(db, ARCHETYPES);
    const orr_stats stats = test_stats(db);
    EXPECT_EQ(stats.archetypes, ARCHETYPES);
    EXPECT_MSG(stats.memory_bytes < (size_t)ARCHETYPES * LONE_ARCHETYPE_BYTES, "it takes %zu bytes",
               (size_t)stats.memory_bytes);
    close_db(db);
}
END_TEST

void test_register(void)
{
    test_add_loop(less_than_a_quarter_stays, SCENES * ORDERS);
    test_add(families_that_die_with_their_roots_leave_no_links);
    test_add(a_reader_and_a_reopening_of_a_shrunken_world_are_small_too);
    test_add_loop(a_world_that_shrinks_and_grows_has_the_ids_and_values_of_one_that_does_not,
                  ORDERS);
    test_add(a_steady_population_and_short_bursts_start_no_round);
    test_add_loop(a_failure_to_allocate_while_shrinking_is_harmless, 2);
    test_add(a_static_tree_still_answers_by_where_its_entities_were_placed);
    test_add(another_thread_reads_and_takes_ids_while_the_world_shrinks);
    test_add(an_archetype_of_one_entity_has_a_small_price);
}
