/* Who waits for whom. A call that should not wait would hang here; one that should is watched until
 * it has queued at the gate, so that no test depends on time. */
#include "engine/database.h"
#include "tests/support/allocator.h"
#include "tests/support/errand.h"
#include "tests/support/records.h"
#include "tests/support/sample_db.h"

#include <sched.h>

static orr_db *db;
static orr_entity trader;
static orr_entity walker;

static void start(void)
{
    db = sample_open(NULL, NULL);
    trader = sample_spawn_now(db, TRADER, 10);
    walker = sample_spawn_now(db, WALKER, 1);
}

static orr_batch *open_batch(orr_component component, uint32_t flags)
{
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(sample_query(db, component, flags), NULL, &batch));
    EXPECT(orr_batch_next(batch));
    return batch;
}

static int32_t first_amount(orr_batch *batch)
{
    return ((const sample_value *)orr_batch_read(batch, 0))->amount;
}

static size_t count_waiting(void)
{
    orr_gate *gate = &db->locks.gate;
    size_t count = 0;
    pthread_mutex_lock(&gate->mutex);
    for (const orr_gate_request *request = gate->first; request != NULL; request = request->next) {
        count += !request->admitted;
    }
    pthread_mutex_unlock(&gate->mutex);
    return count;
}

static void send_to_wait(errand *self, int64_t (*run)(void))
{
    const size_t before = count_waiting();
    send(self, run);
    while (count_waiting() == before) {
        EXPECT_MSG(!self->is_done, "the call did not wait");
        sched_yield();
    }
}

static int64_t earn(void)
{
    sample_set_now(db, trader, PURSE, sample_get_now(db, trader, PURSE) + 1);
    return sample_get_now(db, trader, PURSE);
}

static int64_t spawn_trader(void)
{
    return (int64_t)sample_spawn_now(db, TRADER, 100);
}

static int64_t sum_purses(void)
{
    return sample_total(sample_query(db, PURSE, ORR_READ), NULL);
}

static int64_t sum_bodies(void)
{
    return sample_total(sample_query(db, BODY, ORR_READ), NULL);
}

static int64_t get_body(void)
{
    return sample_get_now(db, walker, BODY);
}

static int64_t set_body(void)
{
    sample_set_now(db, walker, BODY, 5);
    return 0;
}

static int64_t fence(void)
{
    return orr_fence(db, NULL);
}

static int64_t sum_bodies_in_a_transaction(void)
{
    orr_txn *txn = sample_begin(db, ORR_TXN_READ_ONLY);
    const int64_t total = sample_total(sample_query(db, BODY, ORR_READ), txn);
    sample_commit(txn);
    return total;
}

static orr_verdict note_body(void *context, orr_entity entity)
{
    void **arguments = context;
    *(int64_t *)arguments[1] = sample_get(arguments[0], entity, BODY);
    return ORR_KEEP;
}

static int64_t get_body_in_a_filter(void)
{
    orr_txn *txn = sample_begin(db, ORR_TXN_READ_ONLY);
    orr_results results = ORR_INIT(orr_results);
    int64_t amount = 0;
    EXPECT_OK(orr_search_radius(
        txn, BODY, (double[]){0, 0}, 9,
        &ORR_INIT(orr_filter, .callback = note_body, .context = (void *[]){txn, &amount}),
        &results));
    orr_results_free(&results);
    sample_commit(txn);
    return amount;
}

START_TEST(a_versioned_commit_does_not_wait_for_an_iteration)
{
    start();
    orr_batch *batch = open_batch(PURSE, ORR_READ);
    EXPECT_EQ(on_another_thread(earn), 11);
    EXPECT_EQ(earn(), 12);
    EXPECT_EQ(first_amount(batch), 10);
    EXPECT_EQ(on_another_thread(sum_purses), 10);
    EXPECT_OK(orr_batch_close(batch));
    EXPECT_EQ(sum_purses(), 12);
    sample_close(db);
}
END_TEST

START_TEST(structural_and_in_place_commits_and_fences_wait_for_an_iteration)
{
    int64_t (*const calls[])(void) = {spawn_trader, set_body, fence};
    errand waiter;
    start();
    orr_batch *batch = open_batch(PURSE, ORR_READ);
    const orr_stats before = test_stats(db);
    send_to_wait(&waiter, calls[_i]);
    EXPECT_EQ(on_another_thread(earn), 11);
    EXPECT_EQ(test_stats(db).commits + orr_current_tick(db), before.commits + 1);
    EXPECT_OK(orr_batch_close(batch));
    result_of(&waiter);
    EXPECT_EQ(test_stats(db).commits + orr_current_tick(db), before.commits + 2);
    sample_close(db);
}
END_TEST

START_TEST(new_iterations_queue_behind_a_waiting_commit)
{
    errand spawner;
    errand reader;
    start();
    orr_batch *batch = open_batch(PURSE, ORR_READ);
    send_to_wait(&spawner, spawn_trader);
    send_to_wait(&reader, sum_purses);
    EXPECT_EQ(sum_purses(), 10); /* But not those of a thread that the commit is waiting for. */
    EXPECT_OK(orr_batch_close(batch));
    EXPECT_EQ(result_of(&reader), 110);
    result_of(&spawner);
    sample_close(db);
}
END_TEST

START_TEST(a_read_of_an_in_place_value_waits_for_its_writer)
{
    int64_t (*const reads[])(void) = {get_body, sum_bodies, sum_bodies_in_a_transaction,
                                      get_body_in_a_filter};
    errand reader;
    start();
    orr_batch *batch = open_batch(BODY, ORR_WRITE);
    sample_value *body = orr_batch_write(batch, 0);
    body->amount = 2;
    send_to_wait(&reader, reads[_i]);
    body->amount = 3;
    EXPECT_OK(orr_batch_close(batch));
    EXPECT_EQ(result_of(&reader), 3);
    sample_close(db);
}
END_TEST

static int64_t fence_once(void)
{
    return orr_fence(db, NULL);
}

static int64_t read_walker(void)
{
    return sample_get_now(db, walker, BODY);
}

START_TEST(that_read_does_not_wait_for_a_fence_that_is_queued)
{
    errand fencer, reader;
    start();
    orr_batch *other = open_batch(SPOT, ORR_READ);
    orr_batch *writer = open_batch(BODY, ORR_WRITE);
    send_to_wait(&fencer, fence_once);
    send_to_wait(&reader, read_walker);
    *(sample_value *)orr_batch_write(writer, 0) = sample_value_of(5);
    EXPECT_OK(orr_batch_close(writer));
    EXPECT_EQ(result_of(&reader), 5);
    EXPECT_OK(orr_batch_close(other));
    EXPECT_EQ(result_of(&fencer), ORR_OK);
    sample_close(db);
}
END_TEST

static orr_txn *old_snapshot;

static int64_t end_old_snapshot(void)
{
    orr_txn_rollback(old_snapshot);
    return sample_get_now(db, trader, PURSE);
}

/* As a thread in a slow read does, with a pass or without. */
START_TEST(the_end_of_an_old_snapshot_waits_for_no_read)
{
    start();
    old_snapshot = sample_begin(db, ORR_TXN_READ_ONLY);
    orr_txn *txn = sample_begin(db, 0);
    EXPECT_OK(orr_spawn_many(txn, WALKER, 2000, NULL, 0, NULL));
    sample_commit(txn);
    orr_transaction *slow;
    txn = sample_begin(db, ORR_TXN_READ_ONLY);
    for (int read = 0; read < 5 * _i; read++) {
        EXPECT_EQ(sample_get(txn, trader, PURSE), 10);
    }
    EXPECT_OK(orr_txn_resolve(txn, __func__, &slow));
    EXPECT_OK(orr_txn_enter(slow, ORR_NO_VALUES));
    EXPECT_EQ(on_another_thread(end_old_snapshot), 10);
    orr_txn_leave(slow, ORR_OK);
    for (int32_t gold = 10; gold < 12; gold++) {
        for (int read = 0; read < 10; read++) {
            EXPECT_EQ(sample_get(txn, trader, PURSE), 10);
        }
        sample_set_now(db, trader, PURSE, gold + 1);
    }
    sample_commit(txn);
    sample_close(db);
}
END_TEST

START_TEST(reads_do_not_wait_for_iterations_that_write_something_else)
{
    start();
    orr_batch *reading = open_batch(BODY, ORR_READ);
    orr_batch *writing = open_batch(MOOD, ORR_WRITE);
    EXPECT_EQ(on_another_thread(get_body), 1);
    EXPECT_EQ(on_another_thread(sum_bodies), 1);
    EXPECT_EQ(on_another_thread(sum_bodies_in_a_transaction), 1);
    EXPECT_OK(orr_batch_close(reading));
    EXPECT_OK(orr_batch_close(writing));
    sample_close(db);
}
END_TEST

START_TEST(an_iteration_in_a_transaction_holds_up_nobody)
{
    start();
    orr_txn *txn = sample_begin(db, 0);
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(sample_query(db, PURSE, ORR_READ), txn, &batch));
    EXPECT(orr_batch_next(batch));
    on_another_thread(spawn_trader);
    sample_destroy_now(db, trader);
    EXPECT_EQ(fence(), ORR_OK);
    EXPECT_EQ(first_amount(batch), 10);
    EXPECT(!orr_batch_next(batch));
    EXPECT_OK(orr_batch_close(batch));
    sample_commit(txn);
    sample_close(db);
}
END_TEST

enum { READERS = 4 };
static pthread_barrier_t meeting;

static orr_verdict meet(void *context, orr_entity entity)
{
    (void)context, (void)entity;
    pthread_barrier_wait(&meeting);
    return ORR_KEEP;
}

static int64_t meet_inside_searches(void)
{
    const orr_filter filter = ORR_INIT(orr_filter, .callback = meet);
    orr_txn *txn = sample_begin(db, ORR_TXN_READ_ONLY);
    orr_entity found;
    orr_results results = ORR_INIT(orr_results, .entities = &found, .capacity = 1);
    EXPECT_OK(orr_search_radius(txn, BODY, (double[]){0, 0}, 99, &filter, &results));
    EXPECT_OK(orr_search_radius(txn, SPOT, (double[]){0, 0}, 99, &filter, &results));
    sample_commit(txn);
    return (int64_t)found;
}

START_TEST(readers_are_inside_the_database_at_the_same_time)
{
    errand readers[READERS];
    start();
    EXPECT_EQ(pthread_barrier_init(&meeting, NULL, READERS), 0);
    for (size_t at = 0; at < READERS; at++) {
        send(&readers[at], meet_inside_searches);
    }
    for (size_t at = 0; at < READERS; at++) {
        EXPECT_EQ(result_of(&readers[at]), trader);
    }
    pthread_barrier_destroy(&meeting);
    sample_close(db);
}
END_TEST

START_TEST(a_thread_that_would_wait_for_itself_is_refused)
{
    start();
    const uint64_t before = test_hash(db);
    orr_batch *batch = open_batch(BODY, ORR_WRITE);
    orr_batch *second;
    orr_txn *txn = sample_begin(db, 0);
    sample_value value;
    uint64_t hash;
    EXPECT_REFUSED(orr_get(txn, walker, BODY, &value, sizeof value), ORR_ITERATING,
                   "orr_batch_txn");
    sample_spawn(txn, TRADER, 1);
    EXPECT_REFUSED(orr_txn_commit(txn, NULL), ORR_ITERATING, "command buffer");
    EXPECT_STATUS(orr_batch_open(sample_query(db, BODY, ORR_READ), NULL, &second), ORR_ITERATING);
    EXPECT_STATUS(orr_fence(db, NULL), ORR_ITERATING);
    EXPECT_STATUS(orr_frame(db, 1, NULL), ORR_ITERATING);
    EXPECT_STATUS(orr_sync(db, NULL), ORR_ITERATING);
    EXPECT_STATUS(orr_hash(db, &hash), ORR_ITERATING);
    EXPECT_STATUS(orr_check(db, NULL, NULL), ORR_ITERATING);
    EXPECT_STATUS(orr_reindex(db, SPOT), ORR_ITERATING);
    EXPECT_STATUS(orr_refresh(db), ORR_ITERATING);
    EXPECT_STATUS(orr_backup(db, test_path("backup")), ORR_ITERATING);
    EXPECT_STATUS(orr_register(db, SCHEMA(RECORDS(RECORD("Late")))), ORR_ITERATING);
    EXPECT_STATUS(orr_close(db), ORR_ITERATING);
    EXPECT_EQ(first_amount(batch), 1);
    EXPECT_OK(orr_batch_close(batch));
    EXPECT(test_hash(db) == before);
    EXPECT_EQ(test_stats(db).snapshots, 0);
    sample_close(db);
}
END_TEST

START_TEST(an_iteration_of_one_database_does_not_hold_up_another)
{
    start();
    orr_batch *batch = open_batch(BODY, ORR_WRITE);
    orr_db *other = sample_open(NULL, NULL);
    EXPECT_EQ(sample_get_now(other, sample_spawn_now(other, WALKER, 4), BODY), 4);
    sample_close(other);
    EXPECT_OK(orr_batch_close(batch));
    sample_close(db);
}
END_TEST

/* A transaction that indexed all that is kept aside would allocate in proportion to it. */
START_TEST(commits_beside_an_iteration_do_not_slow_the_look_ups_of_keys_that_they_keep)
{
    enum { PLAYERS = 2000 };
    test_allocator allocator = {0};
    db = sample_open(NULL, &ORR_INIT(orr_options, .allocate = test_allocate,
                                     .release = test_release, .allocator_context = &allocator));
    const orr_entity bank = sample_spawn_now(db, PLAYER, -1);
    for (int32_t key = 0; key < PLAYERS; key++) {
        sample_spawn_now(db, PLAYER, key);
    }
    orr_batch *batch = open_batch(ACCOUNT, ORR_READ);
    const size_t calls = allocator.calls;
    for (int32_t key = 0; key < PLAYERS; key++) {
        orr_txn *txn = sample_begin(db, 0);
        orr_entity player;
        EXPECT_OK(orr_find(txn, ACCOUNT, "amount", &key, sizeof key, &player));
        const sample_value paid = {{1, 1}, key, 1}, taken = {{(float)key, 0}, -1, 1};
        EXPECT_OK(orr_set(txn, player, ACCOUNT, &paid, sizeof paid));
        EXPECT_OK(orr_set(txn, bank, ACCOUNT, &taken, sizeof taken));
        sample_commit(txn);
    }
    EXPECT(allocator.calls - calls < PLAYERS);
    EXPECT_OK(orr_batch_close(batch));
    sample_close(db);
}
END_TEST

START_TEST(a_search_beside_an_iteration_sees_a_commit_of_the_category_alone)
{
    start();
    orr_batch *batch = open_batch(SPOT, ORR_READ);
    sample_value value = sample_value_of(10);
    value.category = 2;
    orr_txn *txn = sample_begin(db, 0);
    EXPECT_OK(orr_set(txn, trader, SPOT, &value, sizeof value));
    sample_commit(txn);
    txn = sample_begin(db, 0);
    for (uint32_t categories = 1; categories <= 2; categories++) {
        const orr_filter filter =
            ORR_INIT(orr_filter, .flags = ORR_COUNT_ONLY, .categories = categories);
        orr_results hits = ORR_INIT(orr_results);
        EXPECT_OK(orr_search_radius(txn, SPOT, (const double[]){10, 0}, 1, &filter, &hits));
        EXPECT_EQ(hits.total, categories == 2);
    }
    orr_txn_rollback(txn);
    EXPECT_OK(orr_batch_close(batch));
    sample_close(db);
}
END_TEST

void test_register(void)
{
    test_add(a_versioned_commit_does_not_wait_for_an_iteration);
    test_add_loop(structural_and_in_place_commits_and_fences_wait_for_an_iteration, 3);
    test_add(new_iterations_queue_behind_a_waiting_commit);
    test_add_loop(a_read_of_an_in_place_value_waits_for_its_writer, 4);
    test_add(that_read_does_not_wait_for_a_fence_that_is_queued);
    test_add_loop(the_end_of_an_old_snapshot_waits_for_no_read, 2);
    test_add(reads_do_not_wait_for_iterations_that_write_something_else);
    test_add(an_iteration_in_a_transaction_holds_up_nobody);
    test_add(readers_are_inside_the_database_at_the_same_time);
    test_add(a_thread_that_would_wait_for_itself_is_refused);
    test_add(an_iteration_of_one_database_does_not_hold_up_another);
    test_add(commits_beside_an_iteration_do_not_slow_the_look_ups_of_keys_that_they_keep);
    test_add(a_search_beside_an_iteration_sees_a_commit_of_the_category_alone);
}
