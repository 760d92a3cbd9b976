/* Many threads at once: gold is conserved in every view, and no in-place value is torn. */
#include "tests/support/records.h"
#include "tests/support/sample_db.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

enum { TRADING_THREADS = 8, TRADERS = 40, WALKERS = 1500, GOLD = TRADERS * 100, TICKS = 20 };

typedef struct market {
    orr_db *db;
    orr_entity walkers[WALKERS];
    atomic_int trading; /* Threads that have not finished. */
    atomic_int_fast64_t counted;
    atomic_int_fast64_t population;
} market;

typedef struct member {
    market *market;
    pthread_t thread;
    test_rng rng;
    orr_results results;
    orr_query *purses;
    int growth; /* Of the population, if the last attempt commits. */
} member;

static void expect_whole(const sample_value *value)
{
    const sample_value wanted = sample_value_of(value->amount);
    EXPECT(value->at[0] == wanted.at[0] && value->category == wanted.category);
}

static orr_entity trader_near(member *self, orr_txn *txn)
{
    const double point[] = {test_between(&self->rng, 0, 200), 0};
    EXPECT_OK(orr_search_nearest(txn, SPOT, point, 5, INFINITY, NULL, &self->results));
    EXPECT(self->results.count > 0);
    return self->results.entities[test_below(&self->rng, self->results.count)];
}

static void pay(orr_txn *txn, orr_entity from, orr_entity to, int32_t gold)
{
    sample_set(txn, from, PURSE, sample_get(txn, from, PURSE) - gold);
    sample_set(txn, to, PURSE, sample_get(txn, to, PURSE) + gold);
}

static orr_status deal(void *context, orr_txn *txn)
{
    member *self = context;
    const orr_entity first = trader_near(self, txn);
    const orr_entity second = trader_near(self, txn);
    const uint32_t roll = test_below(&self->rng, 100);
    const int32_t gold = (int32_t)test_below(&self->rng, 200);
    self->growth = 0;
    if (roll < 70 || first == second) {
        pay(txn, first, second, gold);
        sample_set(txn, first, SPOT, gold);
    } else if (roll < 78) {
        const orr_entity heir = sample_spawn(txn, TRADER, 0);
        pay(txn, first, heir, gold);
        self->growth = 1;
        return orr_reparent(txn, heir, first, 0);
    } else if (roll < 85) {
        pay(txn, first, second, sample_get(txn, first, PURSE));
        self->growth = -1;
        return orr_destroy(txn, first, ORR_KEEP_CHILDREN);
    } else if (roll < 95) {
        const orr_status status = orr_reparent(txn, first, second, 0);
        return status == ORR_CYCLE ? ORR_OK : status;
    } else {
        sample_set(txn, self->market->walkers[test_below(&self->rng, WALKERS)], BODY, gold);
    }
    return ORR_OK;
}

/* It goes on until the world has ticked a while, however the threads are scheduled. */
static void *trade(void *context)
{
    member *self = context;
    orr_db *db = self->market->db;
    for (size_t done = 0; done < test_scale(600) || orr_current_tick(db) < TICKS; done++) {
        const orr_txn_options options =
            ORR_INIT(orr_txn_options, .max_attempts = UINT32_MAX,
                     .flags = done % 100 == 0 ? ORR_TXN_DURABLE | ORR_TXN_VALIDATE_READS : 0);
        EXPECT_OK(orr_transact(db, &options, deal, self, NULL));
        self->market->population += self->growth;
    }
    self->market->trading--;
    return NULL;
}

static int64_t total_of_results(member *self, orr_txn *txn)
{
    int64_t total = 0;
    for (size_t at = 0; at < self->results.count; at++) {
        total += sample_get(txn, self->results.entities[at], PURSE);
        size_t depth;
        EXPECT_OK(orr_depth_of(txn, self->results.entities[at], &depth));
    }
    return total;
}

static void read_snapshot(member *self)
{
    orr_txn *txn = sample_begin(self->market->db, ORR_TXN_READ_ONLY);
    for (int again = 0; again < 2; again++) {
        sample_value body;
        EXPECT_EQ(sample_total(self->purses, txn), GOLD);
        EXPECT_OK(orr_find_range(txn, PURSE, "amount", NULL, &self->results));
        EXPECT_EQ(total_of_results(self, txn), GOLD);
        EXPECT_OK(orr_search_radius(txn, SPOT, (double[]){0, 0}, 1000, NULL, &self->results));
        EXPECT_EQ(total_of_results(self, txn), GOLD);
        EXPECT_EQ(sample_count_between(txn, BODY, -1, 1e9), WALKERS);
        EXPECT_OK(orr_get(txn, self->market->walkers[test_below(&self->rng, WALKERS)], BODY, &body,
                          sizeof body));
        expect_whole(&body);
        sched_yield();
    }
    sample_commit(txn);
}

static void *read_snapshots(void *context)
{
    member *self = context;
    do {
        read_snapshot(self);
    } while (self->market->trading > 0);
    return NULL;
}

static void *iterate(void *context)
{
    member *self = context;
    do {
        orr_batch *batch;
        int64_t total = 0;
        EXPECT_OK(orr_batch_open(self->purses, NULL, &batch));
        while (orr_batch_next(batch)) {
            const sample_value *purses = orr_batch_read(batch, 0);
            for (size_t row = 0; row < orr_batch_count(batch); row++) {
                total += purses[row].amount;
            }
        }
        EXPECT_OK(orr_batch_close(batch));
        EXPECT_EQ(total, GOLD);
        sched_yield();
    } while (self->market->trading > 0);
    return NULL;
}

/* The calls that an operator makes on a live server. */
static void *inspect(void *context)
{
    member *self = context;
    orr_db *db = self->market->db;
    orr_tree_stats tree = ORR_INIT(orr_tree_stats);
    for (int round = 0; round < 10; round++) {
        char name[16];
        snprintf(name, sizeof name, "Late%d", round);
        EXPECT_OK(orr_register(db, SCHEMA(RECORDS(RECORD(name, FIELDS(FIELD("x", ORR_I32)))))));
        EXPECT_OK(orr_check(db, NULL, NULL));
        EXPECT_OK(orr_reindex(db, SPOT));
        EXPECT_OK(orr_get_tree_stats(db, BODY, &tree));
        EXPECT_EQ(tree.entries, WALKERS);
        EXPECT(test_stats(db).entities > WALKERS);
    }
    EXPECT_OK(orr_backup(db, test_path("backup")));
    orr_db *backup = sample_open(test_path("backup"), NULL);
    EXPECT_EQ(sample_total(sample_query(backup, PURSE, ORR_READ), NULL), GOLD);
    sample_close(backup);
    return NULL;
}

static void count_gold(orr_batch *batch, void *context)
{
    market *self = context;
    const sample_value *purses = orr_batch_read(batch, 0);
    const sample_value *spots = orr_batch_read(batch, 1);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        self->counted += purses[row].amount;
        EXPECT(sample_count_between(orr_batch_txn(batch), SPOT, spots[row].amount,
                                    spots[row].amount) > 0);
    }
}

/* One field at a time, so that a read in the middle would see the two disagree. */
static void walk(orr_batch *batch, void *context)
{
    (void)context;
    sample_value *bodies = orr_batch_write(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        bodies[row].amount = (bodies[row].amount + 1) % 1000;
    }
    sched_yield();
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        bodies[row].at[0] = (float)bodies[row].amount;
    }
}

static void open_market(market *self, const char *path)
{
    static const orr_term counted[] = {{PURSE, ORR_READ}, {SPOT, ORR_READ}};
    static const orr_term walked[] = {{BODY, ORR_WRITE}};
    self->db = sample_open(path, &ORR_INIT(orr_options, .flags = ORR_OPEN_ASYNC, .workers = 3,
                                           .fixed_step = 1, .journal_bytes = 16 << 10));
    orr_txn *txn = sample_begin(self->db, 0);
    for (int at = 0; at < TRADERS; at++) {
        sample_spawn(txn, TRADER, GOLD / TRADERS);
    }
    for (int at = 0; at < WALKERS; at++) {
        self->walkers[at] = sample_spawn(txn, WALKER, at);
    }
    sample_commit(txn);
    EXPECT_OK(
        orr_system_add(self->db, &ORR_INIT(orr_system_desc, .name = "count", .chunk = count_gold,
                                           .context = self, .terms = counted, .term_count = 2)));
    EXPECT_OK(orr_system_add(self->db, &ORR_INIT(orr_system_desc, .name = "walk", .chunk = walk,
                                                 .terms = walked, .term_count = 1)));
}

START_TEST(every_view_conserves_the_gold_while_threads_trade_and_tick)
{
    void *(*const others[])(void *) = {read_snapshots, read_snapshots, iterate, iterate, inspect};
    enum { MEMBERS = TRADING_THREADS + sizeof others / sizeof *others };
    market self = {.trading = TRADING_THREADS, .population = TRADERS + WALKERS};
    member members[MEMBERS];
    open_market(&self, _i ? test_path("db") : NULL);
    for (size_t at = 0; at < MEMBERS; at++) {
        members[at] = (member){.market = &self,
                               .rng = test_rng_start(at),
                               .results = ORR_INIT(orr_results),
                               .purses = sample_query(self.db, PURSE, ORR_READ)};
        EXPECT_EQ(pthread_create(&members[at].thread, NULL,
                                 at < TRADING_THREADS ? trade : others[at - TRADING_THREADS],
                                 &members[at]),
                  0);
    }
    while (self.trading > 0) {
        EXPECT_OK(orr_frame(self.db, 1, NULL));
        EXPECT_EQ(atomic_exchange(&self.counted, 0), GOLD);
    }
    for (size_t at = 0; at < MEMBERS; at++) {
        EXPECT_EQ(pthread_join(members[at].thread, NULL), 0);
        orr_results_free(&members[at].results);
    }
    EXPECT_EQ(sample_total(members[0].purses, NULL), GOLD);
    EXPECT_EQ(test_stats(self.db).entities, self.population);
    EXPECT_EQ(test_stats(self.db).history_bytes, 0);
    sample_close(self.db);
}
END_TEST

typedef struct counter {
    orr_db *db;
    orr_entity entity;
    size_t rounds;
} counter;

static orr_status count_one(void *context, orr_txn *txn)
{
    const counter *self = context;
    sample_value value;
    const orr_status status = orr_get(txn, self->entity, PURSE, &value, sizeof value);
    if (status != ORR_OK) {
        return status;
    }
    value.amount++;
    sched_yield();
    return orr_set(txn, self->entity, PURSE, &value, sizeof value);
}

static void *count_up(void *context)
{
    counter *self = context;
    const orr_txn_options patient = ORR_INIT(orr_txn_options, .max_attempts = UINT32_MAX);
    for (size_t round = 0; round < self->rounds; round++) {
        EXPECT_OK(orr_transact(self->db, &patient, count_one, self, NULL));
    }
    return NULL;
}

/* The second time there is room for so few old versions that snapshots keep failing as too old. */
START_TEST(no_increment_of_one_value_is_lost)
{
    counter self = {sample_open(NULL, &ORR_INIT(orr_options, .history_bytes = _i ? 64 : 0)),
                    ORR_NONE, test_scale(100)};
    pthread_t threads[TRADING_THREADS];
    self.entity = sample_spawn_now(self.db, TRADER, 0);
    for (size_t at = 0; at < TRADING_THREADS; at++) {
        EXPECT_EQ(pthread_create(&threads[at], NULL, count_up, &self), 0);
    }
    for (size_t at = 0; at < TRADING_THREADS; at++) {
        EXPECT_EQ(pthread_join(threads[at], NULL), 0);
    }
    EXPECT_EQ(sample_get_now(self.db, self.entity, PURSE), TRADING_THREADS * self.rounds);
    sample_close(self.db);
}
END_TEST

typedef struct spawner {
    orr_db *db;
    atomic_bool is_done;
} spawner;

/* A large commit takes long to publish, so the disk can have it first. */
static void *spawn_crowds(void *context)
{
    spawner *self = context;
    for (int round = 0; round < 12; round++) {
        orr_txn *txn = sample_begin(self->db, ORR_TXN_ASYNC);
        EXPECT_OK(orr_spawn_many(txn, WALKER, 20000, NULL, 0, NULL));
        sample_commit(txn);
    }
    self->is_done = true;
    return NULL;
}

START_TEST(the_durable_sequence_can_always_be_waited_for)
{
    pthread_t thread;
    spawner self = {.db = sample_open(test_path("db"), NULL)};
    EXPECT(pthread_create(&thread, NULL, spawn_crowds, &self) == 0);
    while (!self.is_done) {
        EXPECT_OK(orr_wait_durable(self.db, orr_durable_sequence(self.db)));
    }
    EXPECT(pthread_join(thread, NULL) == 0);
    EXPECT_OK(orr_close(self.db));
}
END_TEST

void test_register(void)
{
    test_add(the_durable_sequence_can_always_be_waited_for);
    test_add_loop(every_view_conserves_the_gold_while_threads_trade_and_tick, 2);
    test_add_loop(no_increment_of_one_value_is_lost, 2);
}
