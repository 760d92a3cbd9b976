/* Timings: each wait shows under its own name. The tests make a wait, and assert no upper bound. */
#include "base/thread.h"
#include "engine/database.h"
#include "tests/support/errand.h"
#include "tests/support/io_faults.h"
#include "tests/support/sample_db.h"

static orr_db *db;
static orr_entity trader;

static void start(const char *path)
{
    db = sample_open(path, &ORR_INIT(orr_options, .workers = 1, .fixed_step = 1));
    trader = sample_spawn_now(db, TRADER, 10);
    sample_spawn_now(db, WALKER, 1);
}

static orr_timings timings(void)
{
    orr_timings now = ORR_INIT(orr_timings);
    EXPECT_OK(orr_get_timings(db, &now));
    return now;
}

static void linger(double seconds)
{
    for (const double until = orr_now() + seconds; orr_now() < until;) {
        orr_nap();
    }
}

static int64_t fence(void)
{
    EXPECT_OK(orr_fence(db, NULL));
    return 0;
}

static orr_fence_stats last_fence(void)
{
    orr_fence_stats stats = ORR_INIT(orr_fence_stats);
    EXPECT_OK(orr_get_fence_stats(db, &stats));
    const double parts = stats.lock_wait_seconds + stats.playback_seconds + stats.upkeep_seconds +
                         stats.transform_seconds + stats.index_seconds + stats.interest_seconds +
                         stats.event_seconds + stats.durability_seconds;
    EXPECT(parts > stats.seconds - 1e-6 && parts < stats.seconds + 1e-6);
    EXPECT(stats.checkpoint_seconds + stats.disk_wait_seconds <= stats.durability_seconds + 1e-6);
    return stats;
}

START_TEST(one_thread_waits_for_no_lock)
{
    start(NULL);
    fence();
    const orr_timings now = timings();
    const orr_timings none = ORR_INIT(orr_timings);
    EXPECT_EQ(memcmp((const char *)&now, (const char *)&none, sizeof now), 0);
    sample_close(db);
}
END_TEST

START_TEST(the_oldest_snapshot_shows_until_it_ends)
{
    start(NULL);
    orr_txn *old = sample_begin(db, ORR_TXN_READ_ONLY);
    sample_set_now(db, trader, PURSE, 1);
    orr_txn *young = sample_begin(db, ORR_TXN_READ_ONLY);
    sample_set_now(db, trader, PURSE, 2);
    linger(0.03);
    EXPECT_EQ(timings().snapshot_commits, 2);
    EXPECT(timings().snapshot_seconds > 0.015);
    orr_txn_rollback(old);
    EXPECT_EQ(timings().snapshot_commits, 1);
    orr_txn_rollback(young);
    EXPECT(timings().snapshot_commits == 0 && timings().snapshot_seconds == 0);
    sample_close(db);
}
END_TEST

static bool is_one_queued(void)
{
    pthread_mutex_lock(&db->locks.gate.mutex);
    const bool is_queued = db->locks.gate.first->next != NULL;
    pthread_mutex_unlock(&db->locks.gate.mutex);
    return is_queued;
}

START_TEST(a_fence_tells_of_its_wait_for_an_iteration)
{
    errand fencer;
    orr_batch *batch;
    start(NULL);
    EXPECT_OK(orr_batch_open(sample_query(db, PURSE, ORR_READ), NULL, &batch));
    for (send(&fencer, fence); !is_one_queued();) {
        orr_nap();
    }
    linger(0.01);
    EXPECT_OK(orr_batch_close(batch));
    result_of(&fencer);
    EXPECT(last_fence().lock_wait_seconds >= 0.01);
    EXPECT(timings().iteration_waits == 1 && timings().iteration_wait_seconds >= 0.01);
    sample_close(db);
}
END_TEST

static int64_t earn(void)
{
    sample_set_now(db, trader, PURSE, 11);
    return 0;
}

START_TEST(a_fence_tells_of_its_wait_for_a_read)
{
    errand fencer;
    start(NULL);
    orr_latch_share(&db->locks.latch);
    for (send(&fencer, fence); !db->locks.latch.is_barred;) {
        orr_nap();
    }
    linger(0.01);
    orr_latch_unshare(&db->locks.latch);
    result_of(&fencer);
    EXPECT(last_fence().upkeep_seconds >= 0.01);
    EXPECT(timings().drain_waits == 1 && timings().drain_wait_seconds > 0);
    sample_close(db);
}
END_TEST

START_TEST(a_commit_tells_of_its_wait_for_its_turn)
{
    start(NULL);
    /* Nothing shows that a thread is asleep on a mutex, so it is given ever longer to get there. */
    for (int tries = 1; timings().turn_waits == 0; tries++) {
        errand earner;
        EXPECT(tries < 50);
        orr_latch_hold(&db->locks.latch);
        send(&earner, earn);
        linger(0.002 * tries);
        orr_latch_unhold(&db->locks.latch);
        result_of(&earner);
    }
    EXPECT(timings().turn_wait_seconds > 0);
    sample_close(db);
}
END_TEST

START_TEST(a_disk_that_hangs_shows_as_lag_and_then_as_a_wait)
{
    errand fencer;
    start(test_path("db"));
    const orr_timings before = timings();
    EXPECT(before.lag_commits == 0 && before.lag_bytes == 0 && before.lag_seconds == 0);
    test_io_stall();
    for (int commit = 0; commit < 3; commit++) {
        orr_txn *txn = sample_begin(db, ORR_TXN_ASYNC);
        sample_set(txn, trader, PURSE, commit);
        sample_commit(txn);
        test_io_await_stalled();
    }
    fence();
    for (send(&fencer, fence); timings().lag_fences < 2;) {
        orr_nap();
    }
    linger(0.05);
    const orr_timings during = timings();
    EXPECT(during.lag_commits == 3 && during.lag_seconds >= 0.05);
    EXPECT_EQ(during.lag_bytes, test_stats(db).queued_bytes);
    test_io_resume();
    result_of(&fencer);
    EXPECT_OK(orr_wait_durable(db, ORR_EVERYTHING));
    const orr_timings after = timings();
    EXPECT(after.lag_commits + after.lag_fences + after.lag_bytes == 0 && after.lag_seconds == 0);
    EXPECT(after.disk_waits > before.disk_waits && after.flushes > before.flushes);
    EXPECT(after.flush_seconds >= before.flush_seconds + 0.05);
    EXPECT(last_fence().disk_wait_seconds > 0);
    sample_close(db);
}
END_TEST

static void keep_info(void *kept, const orr_system_info *info)
{
    *(orr_system_info *)kept = *info;
}

static orr_status dawdle_once(orr_db *same, double dt, void *context)
{
    (void)dt;
    (void)context;
    orr_system_info own;
    EXPECT_OK(orr_visit_systems(same, keep_info, &own));
    EXPECT_EQ(own.runs, orr_current_tick(same));
    linger(own.runs == 5 ? 0.3 : 0);
    return ORR_OK;
}

START_TEST(a_slow_tick_and_its_system_are_remembered_for_a_while)
{
    orr_fence_stats slowest = ORR_INIT(orr_fence_stats);
    orr_system_info system;
    start(NULL);
    EXPECT_OK(
        orr_system_add(db, &ORR_INIT(orr_system_desc, .name = "dawdle", .serial = dawdle_once)));
    for (uint64_t tick = 1; tick <= 513; tick++) {
        EXPECT_OK(orr_frame(db, 1, NULL));
        EXPECT_OK(orr_get_slowest_tick(db, &slowest));
        EXPECT_OK(orr_visit_systems(db, keep_info, &system));
        if (tick >= 6 && tick <= 512) {
            EXPECT(slowest.seconds + slowest.systems_seconds >= 0.3);
            EXPECT(system.slowest_seconds >= 0.3);
        }
    }
    EXPECT(slowest.tick > 256);
    EXPECT(system.slowest_seconds <= system.total_seconds - 0.3);
    sample_close(db);
}
END_TEST

void test_register(void)
{
    test_add(one_thread_waits_for_no_lock);
    test_add(the_oldest_snapshot_shows_until_it_ends);
    test_add(a_fence_tells_of_its_wait_for_an_iteration);
    test_add(a_fence_tells_of_its_wait_for_a_read);
    test_add(a_commit_tells_of_its_wait_for_its_turn);
    test_add(a_disk_that_hangs_shows_as_lag_and_then_as_a_wait);
    test_add(a_slow_tick_and_its_system_are_remembered_for_a_while);
}
