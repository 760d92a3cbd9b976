/* Every kind of reader at once, beside ticks, commits and checkpoints, with room for few old
 * versions. Each checks that it sees whole commits and whole passes. It is meant for
 * ThreadSanitizer, and runs for ORRERY_LONG seconds. */
#include "base/cpu.h"
#include "base/thread.h"
#include "tests/support/io_faults.h"
#include "tests/support/sample_db.h"

#include <stdatomic.h>
#include <stdio.h>

enum { TRADERS = 300, GOLD = TRADERS * 100, WALKERS = 1100, PLACES = 8, LEAST_ROUNDS = 5 };

static orr_db *db;
static const char *folder, *backup;
static orr_entity traders[TRADERS], walkers[WALKERS], carriage, rider;
static atomic_bool is_over;
static atomic_size_t too_old;

typedef struct worker {
    const char *name;
    void (*round)(struct worker *self);
    pthread_t thread;
    test_rng rng;
    orr_results results;
    orr_query *purses, *bodies;
    orr_observer *observer;
    orr_db *reader;
    atomic_size_t rounds;
} worker;

/* Leaves the function if the snapshot has ended. */
#define UNLESS_TOO_OLD(call)                                                                       \
    do {                                                                                           \
        const orr_status status_ = (call);                                                         \
        if (status_ == ORR_TOO_OLD) {                                                              \
            too_old++;                                                                             \
            return status_;                                                                        \
        }                                                                                          \
        EXPECT_OK(status_);                                                                        \
    } while (0)

static orr_status add_gold(orr_txn *txn, orr_entity trader, int32_t gold)
{
    sample_value value;
    UNLESS_TOO_OLD(orr_get(txn, trader, PURSE, &value, sizeof value));
    value = sample_value_of(value.amount + gold);
    UNLESS_TOO_OLD(orr_set(txn, trader, PURSE, &value, sizeof value));
    return orr_set(txn, trader, SPOT, &value, sizeof value);
}

static orr_status pay(void *seed, orr_txn *txn)
{
    test_rng rng = *(const test_rng *)seed;
    const int32_t gold = (int32_t)test_below(&rng, 20);
    const orr_status status = add_gold(txn, traders[test_below(&rng, TRADERS)], -gold);
    return status == ORR_OK ? add_gold(txn, traders[test_below(&rng, TRADERS)], gold) : status;
}

static void trade(worker *self)
{
    test_rng seed = {test_random(&self->rng)};
    const orr_txn_options options =
        ORR_INIT(orr_txn_options, .max_attempts = UINT32_MAX,
                 .flags = test_below(&self->rng, 4) == 0 ? ORR_TXN_SERIALIZABLE : 0);
    EXPECT_OK(orr_transact(db, &options, pay, &seed, NULL));
}

/* Of entities that nobody else counts. */
static void churn(worker *self)
{
    orr_entity spawned[200];
    orr_commands *commands;
    const size_t count = 1 + test_below(&self->rng, ORR_COUNT_OF(spawned));
    orr_txn *txn = sample_begin(db, 0);
    EXPECT_OK(orr_spawn_many(txn, 0, count, NULL, 0, spawned));
    if (test_below(&self->rng, 4) == 0) {
        orr_txn_rollback(txn);
        return;
    }
    const orr_status status = orr_txn_commit(txn, NULL);
    EXPECT(status == ORR_OK || status == ORR_TOO_OLD);
    for (orr_playback played = ORR_INIT(orr_playback, .skipped = status == ORR_OK);
         played.skipped > 0 && test_stats(db).entities > TRADERS + WALKERS + 2;) {
        EXPECT_OK(orr_commands_begin(db, &commands));
        for (size_t at = 0; at < count; at++) {
            EXPECT_OK(orr_commands_destroy(commands, spawned[at], 0));
        }
        EXPECT_OK(orr_commands_play(commands, &played));
    }
}

static orr_status expect_all_gold(worker *self, orr_txn *txn)
{
    int64_t total = 0;
    EXPECT_EQ(self->results.count, TRADERS);
    for (size_t at = 0; at < TRADERS; at++) {
        sample_value value;
        UNLESS_TOO_OLD(orr_get(txn, self->results.entities[at], PURSE, &value, sizeof value));
        total += value.amount;
    }
    EXPECT_EQ(total, GOLD);
    return ORR_OK;
}

static orr_verdict keep(void *context, orr_entity entity)
{
    (void)context;
    (void)entity;
    return ORR_KEEP;
}

static orr_status count_gold(worker *self, orr_txn *txn)
{
    const orr_filter judged = ORR_INIT(orr_filter, .callback = keep);
    UNLESS_TOO_OLD(orr_find_range(txn, PURSE, "amount", NULL, &self->results));
    UNLESS_TOO_OLD(expect_all_gold(self, txn));
    UNLESS_TOO_OLD(orr_search_radius(txn, SPOT, (double[]){0, 0}, 1e8,
                                     test_below(&self->rng, 2) ? &judged : NULL, &self->results));
    return expect_all_gold(self, txn);
}

static void audit(worker *self)
{
    orr_txn *txn = sample_begin(db, ORR_TXN_READ_ONLY);
    count_gold(self, txn);
    orr_txn_rollback(txn);
}

static void keep_a_snapshot_until_it_ends(worker *self)
{
    orr_txn *txn = sample_begin(db, ORR_TXN_READ_ONLY);
    while (count_gold(self, txn) == ORR_OK && !is_over) {
        orr_nap();
    }
    orr_txn_rollback(txn);
}

/* The walkers keep in step, so any one state of an index has them all in one place. */
static orr_status expect_in_step(worker *self, orr_txn *txn)
{
    const int32_t place = (int32_t)test_below(&self->rng, PLACES);
    const orr_range here = ORR_INIT(orr_range, .low = &place, .low_size = sizeof place,
                                    .high = &place, .high_size = sizeof place);
    const orr_results *found = &self->results;
    orr_matrix matrix;
    sample_value body;
    UNLESS_TOO_OLD(orr_search_radius(txn, BODY, (double[]){place, 0}, 0.5, NULL, &self->results));
    EXPECT(found->count == 0 || found->count == WALKERS);
    UNLESS_TOO_OLD(orr_find_range(txn, BODY, "amount", &here, &self->results));
    EXPECT(found->count == 0 || found->count == WALKERS);
    for (int read = 0; read < 8; read++) {
        UNLESS_TOO_OLD(
            orr_get(txn, walkers[test_below(&self->rng, WALKERS)], BODY, &body, sizeof body));
        EXPECT(body.at[0] == (float)body.amount);
        UNLESS_TOO_OLD(orr_get(txn, rider, ORR_LOCAL_TO_WORLD, &matrix, sizeof matrix));
        EXPECT(matrix.m[12] == matrix.m[13]);
    }
    return ORR_OK;
}

static void look_at_walkers(worker *self)
{
    orr_txn *txn = sample_begin(db, ORR_TXN_READ_ONLY);
    expect_in_step(self, txn);
    orr_txn_rollback(txn);
}

static void iterate(worker *self)
{
    EXPECT_EQ(sample_total(self->purses, NULL), GOLD);
    EXPECT_EQ(sample_total(self->bodies, NULL) % WALKERS, 0);
}

static void watch(worker *self)
{
    orr_events events = ORR_INIT(orr_events);
    if (self->observer == NULL) {
        EXPECT_OK(orr_observer_create(
            db, &ORR_INIT(orr_observer_desc, .component = BODY, .enter_radius = PLACES / 2.0),
            &self->observer));
    }
    EXPECT_OK(orr_observer_poll(self->observer, &events));
    EXPECT_EQ(events.count % WALKERS, 0);
    EXPECT(events.count == 0 || events.events[events.count - 1].tick <= orr_current_tick(db));
    if (test_below(&self->rng, 100) == 0) {
        orr_observer_destroy(self->observer);
        self->observer = NULL;
    }
}

static void count_system(void *count, const orr_system_info *info)
{
    *(size_t *)count += info->total_seconds >= 0;
}

static void count_entities(void *count, const orr_archetype_stats *stats)
{
    *(size_t *)count += stats->component_count > 0 ? stats->entities : 0;
}

static void monitor(worker *self)
{
    (void)self;
    size_t systems = 0, entities = 0;
    orr_tree_stats tree = ORR_INIT(orr_tree_stats);
    EXPECT_EQ(test_stats(db).hierarchy_depth, 1);
    EXPECT_OK(orr_get_timings(db, &ORR_INIT(orr_timings)));
    EXPECT_OK(orr_get_slowest_tick(db, &ORR_INIT(orr_fence_stats)));
    EXPECT_OK(orr_visit_systems(db, count_system, &systems));
    EXPECT_OK(orr_visit_archetypes(db, count_entities, &entities));
    EXPECT(systems == 2 && entities == TRADERS + WALKERS + 2);
    EXPECT_OK(orr_get_tree_stats(db, BODY, &tree));
    EXPECT_EQ(tree.entries, WALKERS);
    EXPECT_OK(orr_get_tree_stats(db, SPOT, &tree));
    EXPECT_EQ(tree.entries, TRADERS);
}

static void expect_whole_world(orr_db *copy)
{
    orr_query *purses = sample_query(copy, PURSE, ORR_READ);
    orr_query *bodies = sample_query(copy, BODY, ORR_READ);
    EXPECT_EQ(sample_total(purses, NULL), GOLD);
    EXPECT_EQ(sample_total(bodies, NULL) % WALKERS, 0);
    orr_query_destroy(purses);
    orr_query_destroy(bodies);
}

static void operate(worker *self)
{
    const orr_options reading = ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY, .workers = 1);
    uint64_t hash;
    self->reader = self->reader != NULL ? self->reader : sample_open(folder, &reading);
    EXPECT_OK(orr_refresh(self->reader));
    expect_whole_world(self->reader);
    EXPECT_OK(orr_hash(db, &hash));
    if (self->rounds % 4 == 0) {
        EXPECT_OK(orr_check(db, NULL, NULL));
        EXPECT_OK(orr_backup(db, backup));
        orr_db *copy = sample_open(backup, &reading);
        expect_whole_world(copy);
        EXPECT_OK(orr_close(copy));
        test_remove(backup);
    }
}

static void tick(worker *self)
{
    (void)self;
    EXPECT_OK(orr_frame(db, 1, NULL));
}

static void walk(orr_batch *batch, void *context)
{
    (void)context;
    sample_value *bodies = orr_batch_write(batch, 0);
    test_rng seed = {orr_current_tick(db)};
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        bodies[row] = sample_value_of((bodies[row].amount + 1) % PLACES);
    }
    EXPECT_OK(orr_commands_transact(orr_batch_commands(batch), pay, &seed, sizeof seed));
}

static void drive(orr_batch *batch, void *context)
{
    (void)context;
    const float along = (float)(orr_current_tick(db) % 100);
    orr_transform *transforms = orr_batch_write(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        transforms[row] = ORR_TRANSFORM_AT(along, along, 0);
    }
}

static void open_world(void)
{
    folder = test_path("db");
    backup = test_path("backup");
    db = sample_open(folder,
                     &ORR_INIT(orr_options, .flags = ORR_OPEN_ASYNC, .workers = 2, .fixed_step = 1,
                               .journal_bytes = 16 << 10, .history_bytes = 48 << 10));
    orr_txn *txn = sample_begin(db, ORR_TXN_DURABLE);
    for (size_t at = 0; at < TRADERS; at++) {
        traders[at] = sample_spawn(txn, TRADER, GOLD / TRADERS);
    }
    for (size_t at = 0; at < WALKERS; at++) {
        walkers[at] = sample_spawn(txn, WALKER, 0);
    }
    EXPECT_OK(orr_spawn(txn, 0, &carriage));
    EXPECT_OK(orr_spawn(txn, 0, &rider));
    EXPECT_OK(orr_add(txn, carriage, ORR_LOCAL_TRANSFORM, NULL, 0));
    EXPECT_OK(orr_add(txn, rider, ORR_LOCAL_TRANSFORM, NULL, 0));
    EXPECT_OK(orr_reparent(txn, rider, carriage, 0));
    sample_commit(txn);
    EXPECT_OK(
        orr_system_add(db, &ORR_INIT(orr_system_desc, .name = "walk", .chunk = walk,
                                     .terms = &(orr_term){BODY, ORR_WRITE}, .term_count = 1)));
    EXPECT_OK(orr_system_add(db, &ORR_INIT(orr_system_desc, .name = "drive", .chunk = drive,
                                           .terms = &(orr_term){ORR_LOCAL_TRANSFORM, ORR_WRITE},
                                           .term_count = 1)));
}

static void *work(void *context)
{
    worker *self = context;
    for (; !is_over; self->rounds++) {
        self->round(self);
        if (test_below(&self->rng, 8) == 0) {
            orr_nap();
        }
    }
    return NULL;
}

#define WORKER(function)                                                                           \
    {                                                                                              \
        .name = #function, .round = (function)                                                     \
    }

START_TEST(every_reader_sees_whole_commits_and_whole_passes)
{
    worker all[] = {WORKER(tick),    WORKER(trade),           WORKER(trade),
                    WORKER(churn),   WORKER(audit),           WORKER(keep_a_snapshot_until_it_ends),
                    WORKER(iterate), WORKER(look_at_walkers), WORKER(look_at_walkers),
                    WORKER(watch),   WORKER(monitor),         WORKER(operate)};
    open_world();
    const double until = orr_now() + (double)test_scale(1);
    for (size_t at = 0; at < ORR_COUNT_OF(all); at++) {
        all[at].rng = test_rng_start(at);
        all[at].results = ORR_INIT(orr_results);
        all[at].purses = sample_query(db, PURSE, ORR_READ);
        all[at].bodies = sample_query(db, BODY, ORR_READ);
        EXPECT_EQ(pthread_create(&all[at].thread, NULL, work, &all[at]), 0);
    }
    /* However slow the machine is, nobody may be starved. */
    for (size_t at = 0; at < ORR_COUNT_OF(all); at++) {
        while (orr_now() < until || all[at].rounds < LEAST_ROUNDS) {
            orr_nap();
        }
    }
    is_over = true;
    for (size_t at = 0; at < ORR_COUNT_OF(all); at++) {
        EXPECT_EQ(pthread_join(all[at].thread, NULL), 0);
        printf("%s: %zu rounds\n", all[at].name, (size_t)all[at].rounds);
        orr_results_free(&all[at].results);
        EXPECT_OK(orr_close(all[at].reader));
    }
    fflush(stdout);
    EXPECT(too_old > 0);
    expect_whole_world(db);
    sample_close(db);
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add(every_reader_sees_whole_commits_and_whole_passes);
}
