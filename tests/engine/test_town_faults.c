/* The Nth allocation, write or flush fails, or kills, in steps over the whole data model. */
#include "base/error.h"
#include "tests/support/damage.h"
#include "tests/support/game_db.h"
#include "tests/support/io_faults.h"
#include "tests/support/log_files.h"
#include "tests/support/town.h"

typedef orr_status step_fn(town *run);

static town run;
static test_allocator allocator;

static orr_status try_open(const char *path, uint32_t flags, orr_db **db)
{
    return orr_open(path,
                    &ORR_INIT(orr_options, .flags = flags, .workers = 1, .max_lag = ORR_NO_LAG,
                              .allocate = test_allocate, .release = test_release,
                              .allocator_context = &allocator),
                    db);
}

/* Enough for every verb to have been taken. */
static void populate(const char *path)
{
    orr_db *db;
    EXPECT_OK(try_open(path, ORR_OPEN_CREATE | ORR_OPEN_ASYNC, &db));
    town_attach(&run, db, 0);
    EXPECT_OK(town_migrate(&run));
    orr_txn *txn = game_begin(db);
    town_stage(&run, txn, 120);
    game_commit(txn);
    run.faults = &allocator;
}

/* Makes the same step again, with each of its allocations failing in turn. Gives how many did. */
static size_t starve(step_fn *step)
{
    const test_rng rng = run.rng;
    for (size_t nth = 1;; nth++) {
        run.rng = rng;
        allocator.fail_at = allocator.calls + nth;
        const size_t failures = allocator.failures;
        const orr_status status = step(&run);
        allocator.fail_at = 0;
        /* A commit that has no memory to clear an in-place list leaves that to the fence. */
        if (status == ORR_OK && allocator.failures > failures) {
            EXPECT_OK(town_fence(&run));
        }
        town_expect(&run);
        if (status == ORR_OK) {
            return nth - 1;
        }
        EXPECT_STATUS(status, ORR_NO_MEMORY);
    }
}

/* A new handle has no spare memory yet, so far more of its calls allocate. */
static void reopen_starved(const char *path, uint64_t stream)
{
    const uint64_t digest = town_digest(&run.now);
    orr_db *db;
    game_close(run.db);
    orr_status status = ORR_NO_MEMORY;
    for (size_t nth = 1 + 3 * stream % 31; status != ORR_OK; nth += 31) {
        EXPECT_STATUS(status, ORR_NO_MEMORY);
        EXPECT_EQ(allocator.live_bytes, 0);
        allocator.fail_at = allocator.calls + nth;
        status = try_open(path, ORR_OPEN_ASYNC, &db);
        allocator.fail_at = 0;
    }
    EXPECT(!town_attach(&run, db, stream) && town_digest(&run.now) == digest);
    run.faults = &allocator;
}

START_TEST(a_failed_allocation_changes_nothing_and_the_step_can_be_taken_again)
{
    static step_fn *const steps[] = {town_transact, town_play, town_write_in_place,
                                     town_transact, town_play, town_write_in_place,
                                     town_fence};
    const char *path = test_path("db");
    size_t failures = 0;
    populate(path);
    for (size_t life = 0; life < test_scale(10); life++) {
        for (size_t step = 0; step < 8; step++) {
            failures += starve(steps[test_below(&run.rng, LENGTH(steps))]);
        }
        failures += life % 16 == 8 ? starve(town_migrate) : 0;
        reopen_starved(path, life);
    }
    game_close(run.db);
    EXPECT_EQ(allocator.live_bytes, 0);
    EXPECT(failures > 200);
}
END_TEST

/* Disk */

static orr_status compact(town *self)
{
    return orr_compact(self->db);
}

static orr_status write_much_in_place(town *self)
{
    for (int left = 6; left > 0; left--) {
        ORR_TRY(town_write_in_place(self));
    }
    return ORR_OK;
}

static step_fn *const script[] = {write_much_in_place, town_transact, town_play,     town_fence,
                                  write_much_in_place, town_play,     town_migrate,  town_transact,
                                  write_much_in_place, compact,       town_transact, town_fence};

typedef struct trial {
    test_io_fault fault;
    size_t call;
    bool is_struck;
    size_t done;                          /* Steps of the script that are durable. */
    uint64_t digests[LENGTH(script) + 1]; /* After so many, from a run with no fault. */
} trial;

static void run_script(void *context)
{
    trial *attempt = context;
    orr_db *db;
    test_folder_copy(test_path("start"), test_path("db"));
    EXPECT_OK(try_open(test_path("db"), 0, &db));
    town_attach(&run, db, 1);
    run.faults = &allocator;
    test_settle(run.db);
    test_io_plan(attempt->fault, attempt->call);
    for (attempt->done = 0;; attempt->done++) {
        if (attempt->fault == TEST_IO_NONE) {
            attempt->digests[attempt->done] = town_digest(&run.stored);
        }
        if (attempt->done == LENGTH(script)) {
            break;
        }
        orr_status status = script[attempt->done](&run);
        status = status == ORR_OK ? orr_wait_durable(run.db, ORR_EVERYTHING) : status;
        if (status != ORR_OK) {
            EXPECT(test_io_struck() && (status == ORR_IO || status == ORR_FULL));
            break;
        }
    }
    test_await_checkpoint(run.db);
    attempt->is_struck = test_io_struck();
    test_io_plan(TEST_IO_NONE, 0);
    const orr_status health = orr_health(run.db);
    EXPECT_STATUS(orr_close(run.db), health);
    EXPECT_EQ(allocator.live_bytes, 0);
}

/* A close with a sound disk stores the in-place values too. */
static void expect_recovered(const trial *attempt)
{
    const uint64_t closed = attempt->fault == TEST_IO_KILL ? 0 : town_digest(&run.now);
    orr_db *db = test_open(test_path("db"), ORR_OPEN_ASYNC);
    const uint64_t digest = town_digest_of(db);
    EXPECT_MSG(
        digest == attempt->digests[attempt->done] || digest == closed ||
            (attempt->done < LENGTH(script) && digest == attempt->digests[attempt->done + 1]),
        "call %zu left neither step %zu nor the next", attempt->call, attempt->done);
    town_attach(&run, db, attempt->call);
    EXPECT_OK(orr_fence(db, NULL));
    EXPECT_OK(town_transact(&run));
    town_expect(&run);
    game_close(db);
}

START_TEST(a_failure_or_a_kill_at_each_write_leaves_the_world_of_a_whole_step)
{
    trial *attempt = test_shared_memory(sizeof *attempt);
    populate(test_path("start"));
    game_close(run.db);
    run_script(attempt);
    do {
        attempt->call++;
        attempt->fault = _i ? TEST_IO_KILL : attempt->call % 2 ? TEST_IO_FAIL_ONCE : TEST_IO_FILLS;
        attempt->is_struck = true;
        if (attempt->fault == TEST_IO_KILL) {
            test_child_wait(test_child_start(run_script, attempt));
        } else {
            run_script(attempt);
        }
        expect_recovered(attempt);
    } while (attempt->is_struck);
    EXPECT(attempt->call > 25);
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add(a_failed_allocation_changes_nothing_and_the_step_can_be_taken_again);
    test_add_loop(a_failure_or_a_kill_at_each_write_leaves_the_world_of_a_whole_step, 2);
}
