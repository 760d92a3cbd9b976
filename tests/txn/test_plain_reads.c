/* Long runs of orr_get(), which take the short cut, between all that must end it. */
#include "tests/support/game_db.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { ENTITIES = 24, READERS = 3, RUN = 40, ABSENT = -1, DEAD = -2, GOLD = 1000 };

/* What a transaction should see. An entity's in-place Hit is its `hits`, whatever the snapshot. */
typedef struct picture {
    orr_entity entities[ENTITIES];
    int32_t healths[ENTITIES]; /* Or ABSENT, or DEAD. */
} picture;

typedef struct reader {
    orr_txn *txn;
    picture seen;
    bool may_stage;
} reader;

static orr_db *db;
static test_rng rng;
static picture newest;
static int32_t hits[ENTITIES];

static void spawn(size_t at)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_spawn(txn, MOVER, &newest.entities[at]));
    EXPECT_OK(orr_add(txn, newest.entities[at], HIT, &hits[at], sizeof hits[at]));
    game_commit(txn);
    newest.healths[at] = 100;
}

static void restart(reader *self)
{
    orr_txn_rollback(self->txn);
    self->may_stage = test_below(&rng, 2);
    EXPECT_OK(orr_txn_begin(
        db, &ORR_INIT(orr_txn_options, .flags = self->may_stage ? 0 : ORR_TXN_READ_ONLY),
        &self->txn));
    self->seen = newest;
}

static void read_one(const reader *self, bool is_iterating)
{
    const size_t at = test_below(&rng, ENTITIES);
    const orr_entity entity = self->seen.entities[at];
    const int32_t health = self->seen.healths[at];
    int32_t value;
    EXPECT_STATUS(orr_get(self->txn, entity, HEALTH, &value, sizeof value),
                  health == DEAD     ? ORR_NO_ENTITY
                  : health == ABSENT ? ORR_NO_COMPONENT
                                     : ORR_OK);
    EXPECT(health < 0 || value == health);
    if (health != DEAD && entity == newest.entities[at] && newest.healths[at] != DEAD) {
        EXPECT_STATUS(orr_get(self->txn, entity, HIT, &value, sizeof value),
                      is_iterating ? ORR_ITERATING : ORR_OK);
        EXPECT(is_iterating || value == hits[at]);
    }
}

static void read_run(const reader *self, bool is_iterating)
{
    for (uint32_t left = test_below(&rng, RUN); left > 0; left--) {
        read_one(self, is_iterating);
    }
}

static void commit_change(size_t at, bool only_values)
{
    const orr_entity entity = newest.entities[at];
    int32_t *health = &newest.healths[at];
    const uint32_t roll = only_values ? 2 : test_below(&rng, 4);
    if (*health < 0 && only_values) {
        return;
    }
    if (*health == DEAD) {
        spawn(at);
    } else if (*health == ABSENT) {
        *health = 7;
        game_add(db, entity, HEALTH, health);
    } else if (roll == 0) {
        *health = DEAD;
        game_destroy(db, entity);
    } else if (roll == 1) {
        *health = ABSENT;
        game_remove(db, entity, HEALTH);
    } else {
        *health = (int32_t)test_below(&rng, GOLD);
        game_write(db, WRITE_TRANSACTION, entity, HEALTH, health);
    }
}

static void stage_change(reader *self, size_t at)
{
    int32_t *health = &self->seen.healths[at];
    if (self->may_stage && *health >= 0 && test_below(&rng, 2)) {
        *health += GOLD;
        EXPECT_OK(orr_set(self->txn, self->seen.entities[at], HEALTH, health, sizeof *health));
    } else if (self->may_stage && *health >= 0) {
        *health = ABSENT;
        EXPECT_OK(orr_remove(self->txn, self->seen.entities[at], HEALTH));
    }
}

/* The commit is deferred, so the world is behind what a new transaction sees. */
static void commit_during_iteration(reader *self, size_t at)
{
    orr_query *query = QUERY(db, {HEALTH, ORR_READ});
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    read_run(self, true);
    commit_change(at, true);
    restart(self);
    read_run(self, true);
    orr_query_destroy(query);
}

START_TEST(runs_of_reads_see_their_snapshots_and_their_own_changes)
{
    reader readers[READERS] = {0};
    db = game_open(NULL, NULL);
    rng = test_rng_start(0);
    for (size_t at = 0; at < ENTITIES; at++) {
        spawn(at);
    }
    for (size_t at = 0; at < READERS; at++) {
        restart(&readers[at]);
    }
    for (size_t step = 0; step < test_scale(8000); step++) {
        reader *self = &readers[test_below(&rng, READERS)];
        const size_t at = test_below(&rng, ENTITIES);
        const uint32_t roll = test_below(&rng, 16);
        if (roll < 6) {
            restart(self);
        } else if (roll < 8) {
            commit_change(at, false);
        } else if (roll < 10) {
            stage_change(self, at);
        } else if (roll == 10 && newest.healths[at] != DEAD) {
            hits[at]++;
            game_write(db, WRITE_BY_ID, newest.entities[at], HIT, &hits[at]);
        } else if (roll == 11) {
            commit_during_iteration(self, at);
        }
        read_run(self, false);
    }
    for (size_t at = 0; at < READERS; at++) {
        orr_txn_rollback(readers[at].txn);
    }
    game_close(db);
}
END_TEST

static orr_txn *begin_and_warm_up(uint32_t flags, orr_entity entity, orr_component component)
{
    orr_txn *txn;
    int32_t value;
    EXPECT_OK(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = flags), &txn));
    for (int read = 0; read < RUN; read++) {
        EXPECT_OK(orr_get(txn, entity, component, &value, sizeof value));
    }
    return txn;
}

START_TEST(bad_arguments_are_refused_after_a_run_of_good_ones)
{
    int64_t value;
    db = game_open(NULL, NULL);
    const orr_entity mover = game_spawn(db, MOVER);
    orr_txn *txn = begin_and_warm_up(ORR_TXN_READ_ONLY, mover, HEALTH);
    EXPECT_STATUS(orr_get(txn, mover, HEALTH, &value, sizeof value), ORR_INVALID);
    EXPECT_STATUS(orr_get(txn, mover, HEALTH, &value, ((size_t)1 << 32) + 4), ORR_INVALID);
    EXPECT_STATUS(orr_get(txn, mover, HEALTH, NULL, 4), ORR_INVALID);
    EXPECT_STATUS(orr_get(txn, mover, 0, &value, 0), ORR_NOT_FOUND);
    for (orr_component other = HEALTH + 16; other < 100; other++) {
        EXPECT_STATUS(orr_get(txn, mover, other, &value, 4), ORR_NOT_FOUND);
    }
    for (int bit = 0; bit < 64; bit++) {
        EXPECT_STATUS(orr_get(txn, mover ^ (orr_entity)1 << bit, HEALTH, &value, 4), ORR_NO_ENTITY);
    }
    orr_txn_rollback(txn);
    EXPECT_REFUSED(orr_get(txn, mover, HEALTH, &value, 4), ORR_INVALID, "orr_get");
    game_close(db);
}
END_TEST

START_TEST(the_last_of_a_run_of_reads_is_validated_too)
{
    int32_t value;
    db = game_open(NULL, NULL);
    const orr_entity first = game_spawn(db, MOVER);
    const orr_entity last = game_spawn(db, MOVER);
    orr_txn_rollback(begin_and_warm_up(ORR_TXN_READ_ONLY, first, HEALTH));
    orr_txn *txn = begin_and_warm_up(ORR_TXN_VALIDATE_READS, first, HEALTH);
    EXPECT_OK(orr_get(txn, last, HEALTH, &value, sizeof value));
    EXPECT_OK(orr_set(txn, first, HEALTH, &value, sizeof value));
    game_write(db, WRITE_TRANSACTION, last, HEALTH, &(int32_t){1});
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_CONFLICT);
    game_close(db);
}
END_TEST

static void *begin_elsewhere(void *entity)
{
    return begin_and_warm_up(ORR_TXN_READ_ONLY, *(const orr_entity *)entity, HIT);
}

START_TEST(a_transaction_that_moves_to_an_iterating_thread_is_refused_in_place_values)
{
    pthread_t thread;
    orr_batch *batch;
    void *txn;
    int32_t value;
    db = game_open(NULL, NULL);
    spawn(0);
    orr_query *query = QUERY(db, {HEALTH, ORR_READ});
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    EXPECT_EQ(pthread_create(&thread, NULL, begin_elsewhere, &newest.entities[0]), 0);
    pthread_join(thread, &txn);
    EXPECT_STATUS(orr_get(txn, newest.entities[0], HIT, &value, sizeof value), ORR_ITERATING);
    orr_query_destroy(query);
    orr_txn_rollback(txn);
    game_close(db);
}
END_TEST

static void *read_health(void *txn)
{
    int32_t health;
    EXPECT_OK(orr_get(txn, newest.entities[0], HEALTH, &health, sizeof health));
    EXPECT_EQ(health, 100);
    return NULL;
}

static orr_verdict read_on_another_thread(void *txn, orr_entity entity)
{
    (void)entity;
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, read_health, txn), 0);
    pthread_join(thread, NULL);
    return ORR_KEEP;
}

START_TEST(a_filter_may_wait_while_another_thread_reads_through_its_transaction)
{
    orr_results found = ORR_INIT(orr_results);
    db = game_open(NULL, NULL);
    spawn(0);
    orr_txn *txn = begin_and_warm_up(ORR_TXN_READ_ONLY, newest.entities[0], HEALTH);
    const orr_filter filter =
        ORR_INIT(orr_filter, .callback = read_on_another_thread, .context = txn);
    EXPECT_OK(orr_search_radius(txn, POSITION, (double[]){0, 0, 0}, 1, &filter, &found));
    EXPECT_EQ(found.count, 1);
    game_write(db, WRITE_TRANSACTION, newest.entities[0], HEALTH, &(int32_t){1});
    read_health(txn);
    orr_txn_rollback(txn);
    orr_results_free(&found);
    game_close(db);
}
END_TEST

START_TEST(transactions_that_hold_passes_may_be_freed)
{
    orr_txn *txns[200];
    db = game_open(NULL, NULL);
    const orr_entity mover = game_spawn(db, MOVER);
    for (size_t at = 0; at < LENGTH(txns); at++) {
        txns[at] = begin_and_warm_up(ORR_TXN_READ_ONLY, mover, HEALTH);
    }
    for (size_t at = 0; at < LENGTH(txns); at++) {
        orr_txn_rollback(txns[at]);
    }
    game_destroy(db, mover);
    game_close(db);
}
END_TEST

static atomic_bool is_over;
static atomic_size_t audits;

static void *keep_auditing(void *unused)
{
    while (!is_over) {
        orr_txn *txn = game_begin(db);
        for (int round = 0; round < 4; round++) {
            int32_t total = 0;
            for (size_t at = 0; at < ENTITIES; at++) {
                int32_t health;
                float velocity[3];
                EXPECT_OK(orr_get(txn, newest.entities[at], HEALTH, &health, sizeof health));
                EXPECT_OK(orr_get(txn, newest.entities[at], VELOCITY, velocity, sizeof velocity));
                EXPECT(velocity[0] == velocity[2]);
                total += health;
            }
            EXPECT_EQ(total, 100 * ENTITIES);
        }
        orr_txn_rollback(txn);
        atomic_fetch_add_explicit(&audits, 1, memory_order_relaxed);
    }
    return unused;
}

static void add_health(orr_txn *txn, int32_t amount)
{
    const orr_entity entity = newest.entities[test_below(&rng, ENTITIES)];
    int32_t health;
    EXPECT_OK(orr_get(txn, entity, HEALTH, &health, sizeof health));
    EXPECT_OK(orr_set(txn, entity, HEALTH, &(int32_t){health + amount}, sizeof health));
}

START_TEST(readers_on_other_threads_see_whole_commits_while_the_columns_move)
{
    pthread_t threads[READERS];
    db = game_open(NULL, NULL);
    rng = test_rng_start(1);
    game_spawn_many(db, MOVER, ENTITIES, newest.entities);
    for (size_t at = 0; at < READERS; at++) {
        EXPECT_EQ(pthread_create(&threads[at], NULL, keep_auditing, NULL), 0);
    }
    for (size_t step = 0; step < test_scale(150); step++) {
        const size_t before = atomic_load_explicit(&audits, memory_order_relaxed);
        while (atomic_load_explicit(&audits, memory_order_relaxed) == before) {
            sched_yield();
        }
        orr_txn *txn = game_begin(db);
        add_health(txn, 5);
        add_health(txn, -5);
        EXPECT_OK(orr_spawn_many(txn, MOVER, test_below(&rng, 40), NULL, 0, NULL));
        game_commit(txn);
        const float speed = (float)step;
        game_write(db, WRITE_BY_ID, newest.entities[step % ENTITIES], VELOCITY,
                   (float[]){speed, speed, speed});
    }
    is_over = true;
    for (size_t at = 0; at < READERS; at++) {
        pthread_join(threads[at], NULL);
    }
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add(runs_of_reads_see_their_snapshots_and_their_own_changes);
    test_add(bad_arguments_are_refused_after_a_run_of_good_ones);
    test_add(the_last_of_a_run_of_reads_is_validated_too);
    test_add(a_transaction_that_moves_to_an_iterating_thread_is_refused_in_place_values);
    test_add(a_filter_may_wait_while_another_thread_reads_through_its_transaction);
    test_add(transactions_that_hold_passes_may_be_freed);
    test_add(readers_on_other_threads_see_whole_commits_while_the_columns_move);
}
