/* The Nth allocation, or the Nth write or flush, fails, for every N of a mixed workload. */
#include "tests/support/allocator.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/sample_db.h"
#include "tests/support/test.h"
#include "tests/support/workload.h"

#include <unistd.h>

/* Every eight steps have every kind of step. */
enum { CAST_SIZE = 24, FIRST_STEPS = 9, ALL_STEPS = 17 };

typedef struct trial {
    test_allocator allocator;
    orr_options options;
    workload run;
    workload_model opened; /* As of the last opening. */
    workload_model model;
    workload_promises promises;
} trial;

static void reset(trial *attempt, uint32_t flags)
{
    test_remove(test_path("db"));
    test_remove(test_path("copy"));
    memset(attempt, 0, offsetof(trial, promises.spawns));
    attempt->model.character_count = attempt->opened.character_count = CAST_SIZE;
    attempt->options = (orr_options){.flags = ORR_OPEN_CREATE | flags,
                                     .allocate = test_allocate,
                                     .release = test_release,
                                     .allocator_context = &attempt->allocator};
}

static orr_status run_session(trial *attempt, uint64_t last_step)
{
    workload *run = &attempt->run;
    attempt->opened = attempt->model;
    orr_status status =
        workload_try_open(run, test_path("db"), attempt->options, &attempt->promises);
    while (status == ORR_OK && attempt->model.step < last_step) {
        status = workload_step(run, &attempt->model);
    }
    return status;
}

static orr_status close_session(trial *attempt)
{
    orr_db *db = attempt->run.db;
    attempt->run.db = NULL;
    return orr_close(db);
}

/* Creates, runs, reopens, runs, retains, compacts, backs up and closes. A failure leaves the
 * database as it is. */
static orr_status run_workload(trial *attempt)
{
    orr_status status = run_session(attempt, FIRST_STEPS);
    status = status == ORR_OK ? close_session(attempt) : status;
    status = status == ORR_OK ? run_session(attempt, ALL_STEPS) : status;
    status = status == ORR_OK
                 ? orr_set_retention(attempt->run.db, &ORR_INIT(orr_retention, .seconds = 60))
                 : status;
    status = status == ORR_OK ? orr_compact(attempt->run.db) : status;
    status = status == ORR_OK ? orr_backup(attempt->run.db, test_path("copy")) : status;
    return status == ORR_OK ? close_session(attempt) : status;
}

static void expect_reopens(trial *attempt)
{
    EXPECT_EQ(attempt->allocator.live_bytes, 0);
    workload run = workload_open(test_path("db"), (orr_options){.flags = ORR_OPEN_CREATE}, NULL);
    workload_expect_recovered(&run, &attempt->opened, &attempt->promises);
    EXPECT_OK(orr_check(run.db, NULL, NULL));
    EXPECT_OK(orr_close(run.db));
}

START_TEST(a_failed_allocation_changes_nothing_and_the_call_can_be_made_again)
{
    trial *attempt = test_shared_memory(sizeof *attempt);
    size_t call = 0;
    do {
        reset(attempt, ORR_OPEN_ASYNC);
        attempt->allocator.fail_at = ++call;
        const orr_status status = run_workload(attempt);
        EXPECT(status == ORR_OK || attempt->allocator.failures > 0);
        EXPECT_STATUS(status, status == ORR_OK ? ORR_OK : ORR_NO_MEMORY);
        if (attempt->run.db != NULL) {
            workload_expect(&attempt->run, &attempt->model);
            workload_run(&attempt->run, &attempt->model, attempt->model.step + 1);
            workload_expect(&attempt->run, &attempt->model);
            EXPECT_OK(close_session(attempt));
            attempt->promises.durable_step = attempt->promises.committed_step;
        }
        expect_reopens(attempt);
    } while (attempt->allocator.failures > 0);
    EXPECT(call > 100);
}
END_TEST

START_TEST(with_no_memory_left_the_database_still_closes_and_reopens)
{
    trial *attempt = test_shared_memory(sizeof *attempt);
    test_rng rng = test_rng_start(0);
    reset(attempt, ORR_OPEN_ASYNC);
    EXPECT_OK(run_workload(attempt));
    const size_t calls = attempt->allocator.calls;
    for (size_t round = 0; round < test_scale(30); round++) {
        reset(attempt, ORR_OPEN_ASYNC);
        attempt->allocator.fail_at = 1 + test_below(&rng, calls);
        attempt->allocator.keeps_failing = true;
        const orr_status status = run_workload(attempt);
        const orr_status closed = close_session(attempt);
        EXPECT(status == ORR_OK || status == ORR_NO_MEMORY);
        EXPECT(closed == ORR_OK || closed == ORR_NO_MEMORY);
        expect_reopens(attempt);
    }
}
END_TEST

static void expect_readable_and_unchanging(trial *attempt, orr_status health)
{
    orr_db *db = attempt->run.db;
    const uint64_t durable = orr_durable_sequence(db);
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    const orr_entity first = workload_find(&attempt->run, txn, 0);
    EXPECT(first != ORR_NONE || attempt->model.step == 0);
    orr_entity entity;
    EXPECT_OK(orr_spawn(txn, 0, &entity));
    EXPECT_STATUS(orr_txn_commit(txn, NULL), health);
    EXPECT_STATUS(orr_fence(db, NULL), health);
    EXPECT_STATUS(orr_wait_durable(db, ORR_EVERYTHING), health);
    EXPECT_EQ(orr_durable_sequence(db), durable);
}

START_TEST(a_failed_write_or_flush_is_reported_and_nothing_more_is_acknowledged)
{
    trial *attempt = test_shared_memory(sizeof *attempt);
    static const test_io_fault faults[] = {TEST_IO_FAIL_ONCE, TEST_IO_DISK_FULL, TEST_IO_FILLS};
    size_t call = 0;
    for (bool struck = true; struck;) {
        reset(attempt, 0);
        test_io_plan(faults[_i], ++call);
        const orr_status status = run_workload(attempt);
        struck = test_io_struck();
        /* SQLite passes over a failed flush of its folder, and calls a failed flush an I/O error.
         */
        if (status == ORR_OK) {
            EXPECT_MSG(!struck || test_io_trace()[call - 1] == 'd', "call %zu went unreported",
                       call);
        } else {
            EXPECT(struck);
            const bool is_catalogs =
                status == ORR_IO &&
                (attempt->run.db == NULL || strstr(orr_error_message(), "catalog") != NULL);
            EXPECT_STATUS(status, _i == 0 || is_catalogs ? ORR_IO : ORR_FULL);
        }
        const orr_status health = attempt->run.db != NULL ? orr_health(attempt->run.db) : ORR_OK;
        if (health != ORR_OK) {
            expect_readable_and_unchanging(attempt, health);
        }
        const orr_status closed = close_session(attempt);
        EXPECT(health == ORR_OK || closed == health);
        test_io_plan(TEST_IO_NONE, 0);
        expect_reopens(attempt);
    }
    EXPECT(call > 60);
}
END_TEST

START_TEST(outgrowing_the_map_is_an_error_that_loses_nothing)
{
    trial *attempt = test_shared_memory(sizeof *attempt);
    reset(attempt, 0);
    attempt->model.never_fences = true;
    attempt->model.character_count = attempt->opened.character_count = WORKLOAD_MAX_CHARACTERS;
    attempt->options.map_bytes = 128 << 10;
    attempt->options.journal_bytes = 200 << 10;
    EXPECT_REFUSED(run_session(attempt, 100000), ORR_FULL, "map_bytes");
    EXPECT(attempt->promises.durable_step > 1);
    expect_readable_and_unchanging(attempt, ORR_FULL);
    EXPECT_OK(orr_backup(attempt->run.db, test_path("rescued")));
    const workload rescued = workload_open(test_path("rescued"), (orr_options){0}, NULL);
    EXPECT_EQ(test_hash(rescued.db), test_hash(attempt->run.db));
    sample_close(rescued.db);
    EXPECT_STATUS(close_session(attempt), ORR_FULL);
    expect_reopens(attempt);
}
END_TEST

START_TEST(a_backup_that_fails_at_any_write_leaves_nothing_in_the_way_of_the_next)
{
    orr_db *db = sample_open(_i ? test_path("db") : NULL, NULL);
    const char *path = test_path("copy");
    sample_spawn_now(db, TRADER, 1);
    size_t call = 0;
    for (bool struck = true; struck;) {
        test_io_plan(TEST_IO_DISK_FULL, ++call);
        const orr_status status = orr_backup(db, path);
        struck = test_io_struck();
        test_io_plan(TEST_IO_NONE, 0);
        EXPECT_EQ(access(path, F_OK) == 0, status == ORR_OK);
        EXPECT_EQ(status != ORR_OK, struck);
    }
    EXPECT(call > 10);
    orr_db *copy = sample_open(path, NULL);
    EXPECT_EQ(test_hash(copy), test_hash(db));
    sample_close(copy);
    sample_close(db);
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add(a_failed_allocation_changes_nothing_and_the_call_can_be_made_again);
    test_add(with_no_memory_left_the_database_still_closes_and_reopens);
    test_add_loop(a_failed_write_or_flush_is_reported_and_nothing_more_is_acknowledged, 3);
    test_add(outgrowing_the_map_is_an_error_that_loses_nothing);
    test_add_loop(a_backup_that_fails_at_any_write_leaves_nothing_in_the_way_of_the_next, 2);
}
