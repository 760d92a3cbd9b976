/* What may be read while a fence or a checkpoint is under way. The test stops it in a callback, and
 * reads from other threads. A read that should not wait would hang. */
#include "base/thread.h"
#include "engine/database.h"
#include "tests/support/allocator.h"
#include "tests/support/errand.h"
#include "tests/support/sample_db.h"

#include <math.h>

static orr_db *db;
static orr_entity trader, walker;
static orr_observer *observer;
static void (*meanwhile)(void);

static void stop_here(void)
{
    void (*act)(void) = meanwhile;
    meanwhile = NULL;
    if (act != NULL) {
        act();
    }
}

/* Reads */

static int64_t read_versioned(void)
{
    orr_txn *txn = sample_begin(db, ORR_TXN_READ_ONLY);
    EXPECT_EQ(sample_holder_of(txn, PURSE, 10), trader);
    EXPECT_EQ(sample_count_between(txn, SPOT, 9, 11), 1);
    EXPECT_EQ(sample_total(sample_query(db, PURSE, ORR_READ), txn), 10);
    const int32_t gold = sample_get(txn, trader, PURSE);
    sample_commit(txn);
    return gold;
}

static int64_t stage_and_roll_back(void)
{
    orr_txn *txn = sample_begin(db, 0);
    sample_set(txn, trader, PURSE, 11);
    const int32_t gold = sample_get(txn, trader, PURSE);
    sample_spawn(txn, TRADER, 1);
    orr_txn_rollback(txn);
    orr_commands *commands;
    EXPECT_OK(orr_commands_begin(db, &commands));
    EXPECT_OK(orr_commands_destroy(commands, trader, 0));
    orr_commands_discard(commands);
    return gold;
}

static int64_t read_body(void)
{
    return sample_get_now(db, walker, BODY);
}

static int64_t iterate_purses(void)
{
    return sample_total(sample_query(db, PURSE, ORR_READ), NULL);
}

static int64_t iterate_bodies(void)
{
    return sample_total(sample_query(db, BODY, ORR_READ), NULL);
}

static int64_t search_bodies(void)
{
    orr_txn *txn = sample_begin(db, ORR_TXN_READ_ONLY);
    const size_t count = sample_count_between(txn, BODY, 49, 51);
    sample_commit(txn);
    return (int64_t)count;
}

static int64_t look_up_body(void)
{
    orr_txn *txn = sample_begin(db, ORR_TXN_READ_ONLY);
    const orr_entity holder = sample_holder_of(txn, BODY, 50);
    sample_commit(txn);
    return holder == walker;
}

static orr_verdict search_bodies_too(void *txn, orr_entity entity)
{
    (void)entity;
    return sample_count_between(txn, BODY, 49, 51) == 1 ? ORR_KEEP : ORR_SKIP;
}

static int64_t search_bodies_from_filter(void)
{
    orr_txn *txn = sample_begin(db, ORR_TXN_READ_ONLY);
    orr_results results = ORR_INIT(orr_results);
    const orr_filter filter = ORR_INIT(orr_filter, .flags = ORR_COUNT_ONLY,
                                       .callback = search_bodies_too, .context = txn);
    EXPECT_OK(orr_search_radius(txn, SPOT, (double[]){10, 0}, 1, &filter, &results));
    sample_commit(txn);
    return (int64_t)results.total;
}

static int64_t poll_events(void)
{
    orr_events events = ORR_INIT(orr_events);
    EXPECT_OK(orr_observer_poll(observer, &events));
    EXPECT(events.count == 0 || events.events[0].tick == orr_current_tick(db));
    return (int64_t)events.count;
}

static void count_system(void *count, const orr_system_info *info)
{
    *(int64_t *)count += strcmp(info->name, "walk") == 0;
}

static int64_t inspect(void)
{
    int64_t systems = 0;
    orr_fence_stats fence = ORR_INIT(orr_fence_stats);
    EXPECT_EQ(test_stats(db).entities, 3);
    EXPECT_OK(orr_get_timings(db, &ORR_INIT(orr_timings)));
    EXPECT_OK(orr_get_fence_stats(db, &fence));
    EXPECT_OK(orr_get_slowest_tick(db, &fence));
    EXPECT_OK(orr_visit_systems(db, count_system, &systems));
    return systems;
}

static void read_what_no_fence_writes(void)
{
    EXPECT_EQ(on_another_thread(read_versioned), 10);
    EXPECT_EQ(on_another_thread(stage_and_roll_back), 11);
    EXPECT_EQ(on_another_thread(read_body), 50);
    EXPECT_EQ(on_another_thread(inspect), 1);
}

/* Waiting */

static errand waiter;

static bool is_anybody_in(void)
{
    size_t count = 0;
    for (size_t stripe = 0; stripe < ORR_STRIPES; stripe++) {
        count += db->locks.latch.stripes[stripe].readers;
    }
    pthread_mutex_lock(&db->locks.gate.mutex);
    count += db->locks.gate.first->next != NULL;
    pthread_mutex_unlock(&db->locks.gate.mutex);
    return count > 0;
}

/* One that does not wait has these naps in which to give a wrong answer. */
static void send_to_wait(int64_t (*run)(void))
{
    send(&waiter, run);
    for (int naps = 0; naps < 20; naps += is_anybody_in()) {
        EXPECT_MSG(!waiter.is_done, "the call did not wait");
        orr_nap();
    }
}

/* The tick */

static orr_status stop_in_body(void *argument, orr_txn *txn)
{
    (void)argument;
    sample_set(txn, trader, PURSE, 20);
    stop_here();
    return ORR_OK;
}

static void stop_in_log(void *context, uint32_t level, const char *message)
{
    (void)context;
    if (level == ORR_LOG_WARNING && strstr(message, "Body") != NULL) {
        stop_here();
    }
}

typedef enum stop { IN_PLAYBACK, IN_INDEX_PASS, IN_OBSERVERS } stop;

static stop stops;

static orr_verdict stop_in_filter(void *context, orr_entity entity)
{
    (void)context;
    (void)entity;
    stop_here();
    return ORR_KEEP;
}

/* The walker goes to 50. A stray that has no place makes the tree's pass call the log. */
static void walk(orr_batch *batch, void *context)
{
    (void)context;
    sample_value *bodies = orr_batch_write(batch, 0);
    bodies[0] = sample_value_of(50);
    bodies[1].at[0] = stops == IN_INDEX_PASS ? NAN : 0;
    if (stops == IN_PLAYBACK) {
        EXPECT_OK(orr_commands_transact(orr_batch_commands(batch), stop_in_body, NULL, 0));
    }
}

static void start(const char *path, orr_options options)
{
    options.workers = 1;
    options.fixed_step = 1;
    options.log = stop_in_log;
    db = sample_open(path, &options);
    trader = sample_spawn_now(db, TRADER, 10);
    walker = sample_spawn_now(db, WALKER, 1);
    sample_spawn_now(db, WALKER, 0);
}

static void tick_with(stop where, void (*act)(void))
{
    start(NULL, ORR_INIT(orr_options));
    const orr_filter filter = ORR_INIT(orr_filter, .callback = stop_in_filter);
    EXPECT_OK(orr_observer_create(db,
                                  &ORR_INIT(orr_observer_desc, .component = BODY, .centre = {50},
                                            .enter_radius = 1, .filter = &filter),
                                  &observer));
    EXPECT_OK(
        orr_system_add(db, &ORR_INIT(orr_system_desc, .name = "walk", .chunk = walk,
                                     .terms = &(orr_term){BODY, ORR_WRITE}, .term_count = 1)));
    stops = where;
    meanwhile = act;
    EXPECT_OK(orr_frame(db, 1, NULL));
    EXPECT(meanwhile == NULL);
}

static uint64_t read_waits(void)
{
    orr_timings timings = ORR_INIT(orr_timings);
    EXPECT_OK(orr_get_timings(db, &timings));
    EXPECT_EQ(timings.read_waits > 0, timings.read_wait_seconds > 0);
    return timings.read_waits;
}

static void beside_playback(void)
{
    read_what_no_fence_writes();
    EXPECT_EQ(on_another_thread(search_bodies), 0);
    EXPECT_EQ(on_another_thread(poll_events), 0);
}

START_TEST(no_read_waits_while_commands_are_staged)
{
    tick_with(IN_PLAYBACK, beside_playback);
    EXPECT_EQ(sample_get_now(db, trader, PURSE), 20);
    EXPECT_EQ(read_waits(), 0);
    EXPECT_OK(orr_close(db));
}
END_TEST

static int64_t (*pending_read)(void);

static void beside_index_pass(void)
{
    send_to_wait(pending_read);
    read_what_no_fence_writes();
    EXPECT_EQ(on_another_thread(iterate_purses), 10);
}

START_TEST(only_a_read_of_that_index_waits_for_its_pass)
{
    int64_t (*const reads[])(void) = {search_bodies, look_up_body, search_bodies_from_filter,
                                      poll_events, iterate_bodies};
    pending_read = reads[_i];
    tick_with(IN_INDEX_PASS, beside_index_pass);
    EXPECT_EQ(result_of(&waiter), pending_read == iterate_bodies ? 50 : 1);
    EXPECT(read_waits() > 0);
    EXPECT_OK(orr_close(db));
}
END_TEST

static void beside_observers(void)
{
    read_what_no_fence_writes();
    EXPECT_EQ(on_another_thread(iterate_purses), 10);
    EXPECT_EQ(on_another_thread(iterate_bodies), 50);
    EXPECT_EQ(on_another_thread(search_bodies), 1);
    EXPECT_EQ(on_another_thread(look_up_body), 1);
    EXPECT_EQ(read_waits(), 0);
    send_to_wait(poll_events);
}

START_TEST(only_a_poll_waits_for_the_observers)
{
    tick_with(IN_OBSERVERS, beside_observers);
    EXPECT_EQ(result_of(&waiter), 1);
    EXPECT_OK(orr_close(db));
}
END_TEST

static int64_t write_bodies(void)
{
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(sample_query(db, BODY, ORR_WRITE), NULL, &batch));
    EXPECT(orr_batch_next(batch));
    *(sample_value *)orr_batch_write(batch, 0) = sample_value_of(77);
    EXPECT_OK(orr_batch_close(batch));
    return (int64_t)orr_current_tick(db);
}

static int64_t write_bodies_inside_an_iteration(void)
{
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(sample_query(db, PURSE, ORR_READ), NULL, &batch));
    const int64_t tick = write_bodies();
    EXPECT_OK(orr_batch_close(batch));
    return tick;
}

static void send_pending_read(void)
{
    send_to_wait(pending_read);
}

START_TEST(an_iteration_that_writes_waits_for_the_whole_fence)
{
    pending_read = _i ? write_bodies_inside_an_iteration : write_bodies;
    tick_with(IN_OBSERVERS, send_pending_read);
    EXPECT_EQ(result_of(&waiter), 1);
    EXPECT_OK(orr_close(db));
}
END_TEST

/* Checkpoints */

static _Thread_local bool is_committer;

/* A commit's own allocations come before its sequence rises, and the checkpoint's after. */
static uint64_t last_sequence;

static void *stop_in_checkpoint(void *context, size_t size)
{
    if (is_committer && db->versions.sequence > last_sequence) {
        stop_here();
    }
    return test_allocate(context, size);
}

static void beside_checkpoint(void)
{
    EXPECT(orr_latch_is_held(&db->locks.latch));
    EXPECT_EQ(on_another_thread(write_bodies), 0);
    EXPECT_EQ(on_another_thread(iterate_purses), 10);
    EXPECT_EQ(on_another_thread(read_versioned), 10);
}

START_TEST(no_iteration_waits_for_a_checkpoint_or_leaks_into_it)
{
    test_allocator allocator = {0};
    start(test_path("db"),
          ORR_INIT(orr_options, .journal_bytes = 4096, .allocate = stop_in_checkpoint,
                   .release = test_release, .allocator_context = &allocator));
    meanwhile = beside_checkpoint;
    for (is_committer = true; meanwhile != NULL;) {
        last_sequence = db->versions.sequence;
        EXPECT(last_sequence < 1000);
        sample_set_now(db, trader, PURSE, 10);
    }
    is_committer = false;
    EXPECT_OK(orr_checkpointer_wait(&db->durability.store->checkpointer));
    for (int fences = 0; fences < 2; fences++) {
        orr_db *reader =
            sample_open(test_path("db"), &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY));
        EXPECT_EQ(sample_get_now(reader, walker, BODY), fences == 0 ? 1 : 77);
        EXPECT_OK(orr_close(reader));
        EXPECT_OK(orr_fence(db, NULL));
        EXPECT_OK(orr_wait_durable(db, ORR_EVERYTHING));
    }
    sample_close(db);
}
END_TEST

void test_register(void)
{
    test_add(no_read_waits_while_commands_are_staged);
    test_add_loop(only_a_read_of_that_index_waits_for_its_pass, 5);
    test_add(only_a_poll_waits_for_the_observers);
    test_add_loop(an_iteration_that_writes_waits_for_the_whole_fence, 2);
    test_add(no_iteration_waits_for_a_checkpoint_or_leaks_into_it);
}
