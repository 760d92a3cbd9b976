#include "tests/support/game_db.h"
#include "tests/support/records.h"

#include <pthread.h>

enum { CROWD = 3000 };

static const orr_component parts[] = {HIT, SCRATCH, HEALTH, FROZEN};

/* An entity for each subset of `parts`, in which each number is the subset's mask. */
static void spawn_subsets(orr_db *db)
{
    orr_txn *txn = game_begin(db);
    for (int32_t mask = 0; mask < 1 << LENGTH(parts); mask++) {
        orr_entity entity;
        EXPECT_OK(orr_spawn(txn, 0, &entity));
        EXPECT_OK(orr_add(txn, entity, TARGET, &(orr_entity){(orr_entity)mask}, sizeof entity));
        for (size_t at = 0; at < LENGTH(parts); at++) {
            const size_t size = parts[at] == FROZEN ? 0 : sizeof mask;
            EXPECT_OK(mask >> at & 1 ? orr_add(txn, entity, parts[at], size ? &mask : NULL, size)
                                     : ORR_OK);
        }
    }
    game_commit(txn);
}

typedef struct subset_visit {
    const orr_term *terms;
    uint32_t seen; /* A bit for each mask. */
} subset_visit;

static void visit_subsets(orr_batch *batch, void *context)
{
    subset_visit *visit = context;
    const orr_entity *masks = orr_batch_read(batch, LENGTH(parts));
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        EXPECT(!(visit->seen >> masks[row] & 1));
        visit->seen |= 1U << masks[row];
        for (size_t at = 0; at < LENGTH(parts); at++) {
            if (visit->terms[at].flags & (ORR_WITHOUT | ORR_BY_ID)) {
                continue;
            }
            const int32_t *column = orr_batch_read(batch, at);
            EXPECT_EQ(column != NULL, masks[row] >> at & 1);
            if (column != NULL && parts[at] != FROZEN) {
                EXPECT_EQ((uintptr_t)column % 64, 0);
                EXPECT_EQ(column[row], masks[row]);
            }
        }
    }
}

START_TEST(every_mix_of_terms_matches_the_right_entities_with_and_without_a_transaction)
{
    static const uint32_t uses[] = {ORR_READ, ORR_OPTIONAL, ORR_WITHOUT, ORR_BY_ID};
    orr_db *db = game_open(NULL, NULL);
    spawn_subsets(db);
    orr_txn *txn = _i ? game_begin(db) : NULL;
    for (uint32_t mix = 0; mix < 1U << 2 * LENGTH(parts); mix++) {
        orr_term terms[LENGTH(parts) + 1] = {[LENGTH(parts)] = {TARGET, ORR_READ}};
        uint32_t required = 0, excluded = 0, wanted = 0;
        for (size_t at = 0; at < LENGTH(parts); at++) {
            terms[at] = (orr_term){parts[at], uses[mix >> 2 * at & 3]};
            required |= (uint32_t)(terms[at].flags == ORR_READ) << at;
            excluded |= (uint32_t)(terms[at].flags == ORR_WITHOUT) << at;
        }
        for (uint32_t mask = 0; mask < 1U << LENGTH(parts); mask++) {
            wanted |= (uint32_t)((mask & required) == required && !(mask & excluded)) << mask;
        }
        subset_visit visit = {terms, 0};
        orr_query *query = game_query(db, terms, LENGTH(terms));
        game_iterate(query, txn, visit_subsets, &visit);
        EXPECT_EQ(visit.seen, wanted);
        orr_query_destroy(query);
    }
    game_close(db);
}
END_TEST

START_TEST(a_query_catches_up_with_new_archetypes)
{
    orr_db *db = game_open(NULL, NULL);
    orr_query *healthy = QUERY(db, {HEALTH, ORR_READ});
    orr_query *movers;
    orr_entity entities[CROWD];
    EXPECT_OK(orr_query_create(db, &ORR_INIT(orr_query_desc, .archetype = MOVER), &movers));
    EXPECT_EQ(game_iterate(healthy, NULL, NULL, NULL), 0);
    game_spawn_many(db, MOVER, CROWD, entities);
    EXPECT_EQ(game_iterate(healthy, NULL, NULL, NULL), CROWD);
    game_add(db, entities[0], FROZEN, NULL);
    game_reparent(db, entities[1], entities[2], 0);
    game_remove(db, entities[3], HEALTH);
    EXPECT_EQ(game_iterate(healthy, NULL, NULL, NULL), CROWD - 1);
    EXPECT_EQ(game_iterate(movers, NULL, NULL, NULL), CROWD - 2);
    game_close(db);
}
END_TEST

typedef struct sighting {
    orr_entity entity;
    bool is_seen;
} sighting;

static void look_for(orr_batch *batch, void *context)
{
    sighting *search = context;
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        search->is_seen |= orr_batch_entities(batch)[row] == search->entity;
    }
}

/* The entity's chunk, and no other, has changed; and only once. */
static void expect_changed(orr_query *query, orr_entity entity)
{
    sighting search = {entity, false};
    EXPECT(game_iterate(query, NULL, look_for, &search) < CROWD / 2);
    EXPECT(search.is_seen);
    EXPECT_EQ(game_iterate(query, NULL, NULL, NULL), 0);
}

START_TEST(a_write_by_any_path_reaches_changed_filters_the_tree_and_the_file)
{
    const write_path path = (write_path)_i;
    const Position there = {{40, 50, 60}, 1};
    orr_entity entities[CROWD];
    orr_db *db = game_open(test_path("db"), NULL);
    game_spawn_many(db, MOVER, CROWD, entities);
    const orr_entity entity = entities[CROWD / 2];
    orr_query *moved = QUERY(db, {POSITION, ORR_CHANGED}, {HEALTH, ORR_READ});
    orr_query *hurt = QUERY(db, {POSITION, ORR_READ}, {HEALTH, ORR_CHANGED});
    game_fence(db);
    EXPECT_EQ(game_iterate(moved, NULL, NULL, NULL), CROWD);
    EXPECT_EQ(game_iterate(hurt, NULL, NULL, NULL), CROWD);

    game_write(db, path, entity, POSITION, &there);
    expect_changed(moved, entity);
    EXPECT_EQ(game_iterate(hurt, NULL, NULL, NULL), 0);
    game_write(db, path < WRITE_COLUMN ? path : WRITE_TRANSACTION, entity, HEALTH, &(int32_t){7});
    expect_changed(hurt, entity);
    game_fence(db);
    EXPECT_EQ(game_iterate(moved, NULL, NULL, NULL), 0);
    EXPECT_EQ(game_at(db, POSITION, 40, 50, 60), entity);

    /* A reader sees what the fence stored, with no help from a close. */
    EXPECT_OK(orr_wait_durable(db, ORR_EVERYTHING));
    orr_db *reader =
        game_open(test_path("db"), &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY));
    EXPECT_EQ(game_at(reader, POSITION, 40, 50, 60), entity);
    EXPECT_EQ(game_number(reader, entity, HEALTH), 7);
    game_close(reader);
    game_close(db);
}
END_TEST

static void write_first(orr_batch *batch, void *context)
{
    (void)context;
    EXPECT(orr_batch_write(batch, 0) != NULL);
}

START_TEST(a_changed_filter_sees_arrivals_but_not_its_own_writes)
{
    orr_entity entities[CROWD];
    orr_db *db = game_open(NULL, NULL);
    orr_query *query = QUERY(db, {POSITION, ORR_WRITE | ORR_CHANGED});
    game_spawn_many(db, MOVER, CROWD, entities);
    EXPECT_EQ(game_iterate(query, NULL, write_first, NULL), CROWD);
    EXPECT_EQ(game_iterate(query, NULL, write_first, NULL), 0);
    game_iterate(QUERY(db, {POSITION, ORR_WRITE}), NULL, NULL, NULL);
    EXPECT_EQ(game_iterate(query, NULL, NULL, NULL), 0);
    expect_changed(query, game_spawn(db, MOVER));
    game_add(db, entities[0], FROZEN, NULL);
    expect_changed(query, entities[0]);
    game_close(db);
}
END_TEST

START_TEST(a_changed_filter_that_was_cut_short_or_failed_loses_nothing)
{
    orr_db *db = game_open(NULL, NULL);
    orr_query *query = QUERY(db, {POSITION, ORR_CHANGED});
    orr_batch *batch;
    game_spawn_many(db, MOVER, CROWD, NULL);
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    EXPECT(orr_batch_next(batch));
    EXPECT_OK(orr_batch_close(batch));
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    while (orr_batch_next(batch)) {
    }
    orr_batch_fail(batch, ORR_USER);
    EXPECT_STATUS(orr_batch_close(batch), ORR_USER);
    EXPECT_EQ(game_iterate(query, NULL, NULL, NULL), CROWD);
    game_close(db);
}
END_TEST

START_TEST(access_by_id_gives_null_for_the_dead_and_for_those_without)
{
    orr_db *db = game_open(NULL, NULL);
    const orr_entity dead = game_spawn(db, MOVER), bare = game_spawn(db, 0);
    game_destroy(db, dead);
    const orr_entity alive = game_spawn(db, MOVER);
    const orr_entity absent[] = {dead, bare, ORR_NONE, alive + 1000, UINT64_MAX};
    orr_batch *batch;
    int32_t health;
    EXPECT_OK(orr_batch_open(QUERY(db, {HEALTH, ORR_BY_ID}, {VELOCITY, ORR_BY_ID | ORR_WRITE}),
                             NULL, &batch));
    EXPECT_EQ(*(const int32_t *)orr_batch_read_id(batch, 0, alive), 100);
    EXPECT(orr_batch_write_id(batch, 1, alive) == orr_batch_read_id(batch, 1, alive));
    EXPECT_OK(orr_get(orr_batch_txn(batch), alive, HEALTH, &health, sizeof health));
    EXPECT_EQ(health, 100);
    for (size_t at = 0; at < LENGTH(absent); at++) {
        EXPECT(orr_batch_read_id(batch, 0, absent[at]) == NULL);
        EXPECT(orr_batch_write_id(batch, 1, absent[at]) == NULL);
    }
    EXPECT_OK(orr_batch_close(batch));
    game_close(db);
}
END_TEST

START_TEST(a_list_of_ids_reads_as_each_one_does)
{
    enum { ASKED = 500 };
    test_rng rng = test_rng_start(1);
    orr_db *db = game_open(NULL, NULL);
    orr_query *query = QUERY(db, {HEALTH, ORR_BY_ID});
    orr_entity entities[CROWD], asked[ASKED] = {ORR_NONE, UINT64_MAX, UINT32_MAX, CROWD + 1};
    const void *values[ASKED] = {db, db};
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    orr_batch_read_ids(batch, 0, 1, asked, values);
    EXPECT(values[0] == NULL && values[1] == db);
    EXPECT_OK(orr_batch_close(batch));

    /* Of every three, one is dead or has no Health. */
    game_spawn_many(db, MOVER, CROWD, entities);
    for (size_t at = 0; at < CROWD; at += 3) {
        game_destroy(db, entities[at]);
        entities[at] = at % 2 ? game_spawn(db, 0) : entities[at];
    }
    bool has_health[ASKED] = {false};
    for (size_t at = 4; at < ASKED; at++) {
        const size_t pick = test_below(&rng, CROWD);
        asked[at] = entities[pick];
        has_health[at] = pick % 3 != 0;
    }
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    orr_batch_read_ids(batch, 0, 0, NULL, NULL);
    orr_batch_read_ids(batch, 0, ASKED, asked, values);
    for (size_t at = 0; at < ASKED; at++) {
        EXPECT_EQ(values[at] != NULL, has_health[at]);
        EXPECT(values[at] == orr_batch_read_id(batch, 0, asked[at]));
    }
    EXPECT_OK(orr_batch_close(batch));

    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    values[0] = db;
    orr_batch_read_ids(batch, 0, 1, _i ? asked : NULL, _i ? NULL : values);
    EXPECT(_i || values[0] == NULL);
    EXPECT_REFUSED(orr_batch_close(batch), ORR_INVALID,
                   _i ? "`values` is NULL" : "`entities` is NULL");
    values[0] = db;
    orr_batch_read_ids(NULL, 0, 1, asked, values);
    EXPECT(values[0] == NULL);
    game_close(db);
}
END_TEST

enum { TRESPASSES = 10 };

/* Gives words that the refusal must have. */
static const char *trespass(orr_batch *batch, int which, orr_entity entity)
{
    const double origin[3] = {0};
    orr_txn *txn = orr_batch_txn(batch);
    const void *value = batch;
    switch (which) {
    case 0:
        return orr_batch_write(batch, 0) == NULL ? "Position, is written" : "NULL";
    case 1:
        return orr_batch_read(batch, 1) == NULL ? "Health, is read" : "NULL";
    case 2:
        return orr_batch_read(batch, 2) == NULL ? "Frozen, is read" : "NULL";
    case 3:
        return orr_batch_read(batch, 3) == NULL ? "has 3 terms" : "NULL";
    case 4:
        return orr_batch_read_id(batch, 0, entity) == NULL ? "Position, is read by id" : "NULL";
    case 5:
        return orr_batch_write_id(batch, 1, entity) == NULL ? "written by id" : "NULL";
    case 6:
        return orr_batch_read_id(batch, SIZE_MAX, entity) == NULL ? "has 3 terms" : "NULL";
    case 7:
        EXPECT_STATUS(orr_get(txn, entity, VELOCITY, (float[3]){0}, 12), ORR_UNDECLARED);
        return "Velocity";
    case 8:
        orr_batch_read_ids(batch, 0, 1, &entity, &value);
        return value == NULL ? "Position, is read by id" : "NULL";
    default:
        EXPECT_STATUS(orr_search_radius(txn, HULL, origin, 1, NULL, &ORR_INIT(orr_results)),
                      ORR_UNDECLARED);
        return "Hull";
    }
}

START_TEST(undeclared_access_fails_the_iteration_and_drops_its_commands)
{
    orr_db *db = game_open(NULL, NULL);
    orr_entity entities[CROWD];
    orr_query *query = QUERY(db, {POSITION, ORR_READ}, {HEALTH, ORR_BY_ID}, {FROZEN, ORR_WITHOUT});
    orr_batch *batch;
    game_spawn_many(db, MOVER, CROWD, entities);
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    EXPECT(orr_batch_next(batch));
    EXPECT_OK(orr_commands_destroy(orr_batch_commands(batch), entities[0], 0));
    const char *words = trespass(batch, _i, entities[0]);
    EXPECT(!orr_batch_next(batch));
    EXPECT_REFUSED(orr_batch_close(batch), ORR_UNDECLARED, words);
    game_fence(db);
    EXPECT_EQ(game_iterate(query, NULL, NULL, NULL), CROWD);
    game_close(db);
}
END_TEST

START_TEST(bad_terms_are_refused_by_name)
{
    static const struct {
        orr_term term;
        orr_status status;
        const char *words;
    } cases[] = {{{HEALTH, ORR_WRITE}, ORR_INVALID, "Health is versioned"},
                 {{ORR_LOCAL_TO_WORLD, ORR_WRITE}, ORR_INVALID, "kept by the engine"},
                 {{HIT, ORR_WITHOUT | ORR_OPTIONAL}, ORR_INVALID, "Hit"},
                 {{HIT, ORR_BY_ID | ORR_CHANGED}, ORR_INVALID, "Hit"},
                 {{HIT, 1 << 20}, ORR_INVALID, "flags"},
                 {{0, ORR_READ}, ORR_NOT_FOUND, "0"},
                 {{UINT32_MAX, ORR_READ}, ORR_NOT_FOUND, "4294967295"}};
    orr_db *db = game_open(NULL, NULL);
    orr_query *query;
    for (size_t at = 0; at < LENGTH(cases); at++) {
        EXPECT_REFUSED(
            orr_query_create(db, &ORR_INIT(orr_query_desc, TERMS(cases[at].term)), &query),
            cases[at].status, cases[at].words);
        EXPECT(query == NULL);
    }
    EXPECT_STATUS(orr_query_create(db, &ORR_INIT(orr_query_desc, .archetype = 99), &query),
                  ORR_NOT_FOUND);
    EXPECT_STATUS(orr_query_create(db, &ORR_INIT(orr_query_desc, .term_count = 1), &query),
                  ORR_INVALID);
    EXPECT_STATUS(
        orr_query_create(db, &ORR_INIT(orr_query_desc, .term_count = ORR_MAX_TERMS + 1), &query),
        ORR_LIMIT);
    game_close(db);
}
END_TEST

START_TEST(what_would_wait_for_its_own_iteration_is_refused)
{
    orr_db *db = game_open(NULL, NULL);
    const orr_entity entity = game_spawn(db, MOVER);
    orr_query *query = QUERY(db, {POSITION, ORR_WRITE}, {HEALTH, ORR_READ});
    orr_batch *batch, *inner;
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    EXPECT(orr_batch_next(batch));
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_destroy(txn, entity, 0));
    EXPECT_REFUSED(orr_txn_commit(txn, NULL), ORR_ITERATING, "command buffer");
    EXPECT_STATUS(orr_fence(db, NULL), ORR_ITERATING);
    EXPECT_STATUS(orr_sync(db, NULL), ORR_ITERATING);
    EXPECT_STATUS(orr_frame(db, 1, NULL), ORR_ITERATING);
    EXPECT_STATUS(orr_close(db), ORR_ITERATING);
    EXPECT_STATUS(orr_batch_open(query, NULL, &inner), ORR_BUSY);
    EXPECT_STATUS(orr_batch_open(QUERY(db, {POSITION, ORR_READ}), NULL, &inner), ORR_ITERATING);
    EXPECT_STATUS(orr_destroy(orr_batch_txn(batch), entity, 0), ORR_READ_ONLY);
    EXPECT_STATUS(orr_txn_commit(orr_batch_txn(batch), NULL), ORR_INVALID);

    /* These wait for nothing, and the iteration's versioned values stand still. */
    EXPECT_EQ(game_iterate(QUERY(db, {VELOCITY, ORR_WRITE}), NULL, NULL, NULL), 1);
    game_write(db, WRITE_TRANSACTION, entity, HEALTH, &(int32_t){1});
    EXPECT_EQ(*(const int32_t *)orr_batch_read(batch, 1), 100);
    EXPECT_OK(orr_batch_close(batch));
    EXPECT_EQ(game_number(db, entity, HEALTH), 1);
    game_close(db);
}
END_TEST

static void *close_elsewhere(void *batch)
{
    EXPECT_REFUSED(orr_batch_close(batch), ORR_INVALID, "the thread that opened it");
    return NULL;
}

START_TEST(a_batch_out_of_its_time_or_its_thread_gives_nothing)
{
    orr_db *db = game_open(NULL, &ORR_INIT(orr_options, .fixed_step = 0.25));
    const orr_entity entity = game_spawn(db, MOVER);
    orr_batch *batch;
    pthread_t thread;
    EXPECT_OK(orr_batch_open(QUERY(db, {POSITION, ORR_WRITE}, {HEALTH, ORR_BY_ID}), NULL, &batch));
    EXPECT(orr_batch_entities(batch) == NULL && orr_batch_write(batch, 0) == NULL);
    EXPECT(orr_batch_next(batch) && orr_batch_dt(batch) == 0.25F);
    EXPECT_EQ(pthread_create(&thread, NULL, close_elsewhere, batch), 0);
    pthread_join(thread, NULL);
    EXPECT_OK(orr_batch_close(batch));

    EXPECT(!orr_batch_next(batch) && orr_batch_count(batch) == 0);
    EXPECT(orr_batch_read(batch, 0) == NULL && orr_batch_read_id(batch, 1, entity) == NULL);
    EXPECT(orr_batch_commands(batch) == NULL && orr_batch_txn(batch) == NULL);
    EXPECT_REFUSED(orr_batch_close(batch), ORR_INVALID, "closed already");

    EXPECT(!orr_batch_next(NULL) && orr_batch_count(NULL) == 0 && orr_batch_dt(NULL) == 0);
    EXPECT(orr_batch_read(NULL, 0) == NULL && orr_batch_write_id(NULL, 0, entity) == NULL);
    EXPECT(orr_batch_commands(NULL) == NULL && orr_batch_txn(NULL) == NULL);
    EXPECT_OK(orr_batch_close(NULL));
    orr_query_destroy(NULL);
    game_close(db);
}
END_TEST

static void add_up(orr_batch *batch, void *context)
{
    const int32_t *numbers = orr_batch_read(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        *(int64_t *)context += numbers[row];
    }
}

START_TEST(an_iteration_in_a_transaction_sees_its_snapshot_and_its_own_changes)
{
    orr_db *db = game_open(NULL, NULL);
    orr_query *query = QUERY(db, {HEALTH, ORR_READ});
    orr_entity entities[CROWD];
    orr_batch *batch;
    int64_t total = 0;
    game_spawn_many(db, MOVER, CROWD, entities);
    orr_txn *txn = game_begin(db);
    game_destroy(db, entities[0]);
    game_spawn_many(db, MOVER, 10, NULL);
    game_write(db, WRITE_TRANSACTION, entities[1], HEALTH, &(int32_t){0});
    EXPECT_OK(orr_spawn_many(txn, MOVER, 2, NULL, 0, NULL));
    EXPECT_OK(orr_remove(txn, entities[2], HEALTH));
    EXPECT_OK(orr_set(txn, entities[3], HEALTH, &(int32_t){105}, sizeof(int32_t)));
    EXPECT_EQ(game_iterate(query, txn, add_up, &total), CROWD + 1);
    EXPECT_EQ(total, (CROWD + 1) * 100 + 5);
    EXPECT_STATUS(orr_batch_open(QUERY(db, {HIT, ORR_WRITE}), txn, &batch), ORR_READ_ONLY);
    game_close(db);
}
END_TEST

START_TEST(a_query_outlives_a_migration_unless_its_terms_no_longer_fit)
{
    orr_db *db = game_open(NULL, NULL);
    orr_query *reader = QUERY(db, {HIT, ORR_CHANGED}), *writer = QUERY(db, {HIT, ORR_WRITE});
    orr_batch *batch;
    int64_t total = 0;
    game_add(db, game_spawn(db, 0), HIT, &(int32_t){9});
    game_iterate(reader, NULL, add_up, &total);
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Hit", .revision = 2, FIELDS(FIELD("by", ORR_I32)))))));
    game_iterate(reader, NULL, add_up, &total);
    EXPECT_EQ(total, 18);
    EXPECT_REFUSED(orr_batch_open(writer, NULL, &batch), ORR_INVALID, "Hit is versioned");
    game_close(db);
}
END_TEST

START_TEST(a_changed_filter_on_an_optional_term_sees_its_absence_and_its_removal)
{
    orr_db *own = game_open(NULL, NULL);
    const orr_entity with = game_spawn(own, MOVER);
    game_spawn(own, MOVER);
    game_add(own, with, HIT, NULL);
    orr_query *query = QUERY(own, {HEALTH, ORR_READ}, {HIT, ORR_OPTIONAL | ORR_CHANGED});
    EXPECT_EQ(game_iterate(query, NULL, NULL, NULL), 2);
    EXPECT_EQ(game_iterate(query, NULL, NULL, NULL), 0);
    game_remove(own, with, HIT);
    EXPECT_EQ(game_iterate(query, NULL, NULL, NULL), 2);
    game_write(own, WRITE_TRANSACTION, with, HEALTH, &(int32_t){1});
    EXPECT_EQ(game_iterate(query, NULL, NULL, NULL), 0);
    game_close(own);
}
END_TEST

void test_register(void)
{
    test_add(a_changed_filter_on_an_optional_term_sees_its_absence_and_its_removal);
    test_add_loop(every_mix_of_terms_matches_the_right_entities_with_and_without_a_transaction, 2);
    test_add(a_query_catches_up_with_new_archetypes);
    test_add_loop(a_write_by_any_path_reaches_changed_filters_the_tree_and_the_file, WRITE_PATHS);
    test_add(a_changed_filter_sees_arrivals_but_not_its_own_writes);
    test_add(a_changed_filter_that_was_cut_short_or_failed_loses_nothing);
    test_add(access_by_id_gives_null_for_the_dead_and_for_those_without);
    test_add_loop(a_list_of_ids_reads_as_each_one_does, 2);
    test_add_loop(undeclared_access_fails_the_iteration_and_drops_its_commands, TRESPASSES);
    test_add(bad_terms_are_refused_by_name);
    test_add(what_would_wait_for_its_own_iteration_is_refused);
    test_add(a_batch_out_of_its_time_or_its_thread_gives_nothing);
    test_add(an_iteration_in_a_transaction_sees_its_snapshot_and_its_own_changes);
    test_add(a_query_outlives_a_migration_unless_its_terms_no_longer_fit);
}
