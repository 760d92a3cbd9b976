/* The store under kills, failing allocations and a failing disk. */
#include "tests/support/allocator.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/store_script.h"
#include "tests/support/test.h"

#include <pthread.h>
#include <unistd.h>

enum { STEPS = 24, STEPS_PER_WAIT = 4 };

typedef struct workload {
    orr_heap heap;
    test_io_fault fault;
    size_t call;
    _Atomic uint64_t appended;
    _Atomic uint64_t acknowledged;
    atomic_size_t errors_logged;
} workload;

static void count_errors(void *context, uint32_t level, const char *message)
{
    (void)message;
    ((workload *)context)->errors_logged += level == ORR_LOG_ERROR;
}

static orr_status run_steps(workload *work, orr_store *store, uint64_t first, uint64_t last)
{
    for (uint64_t step = first; step <= last; step++) {
        ORR_TRY(script_append(store, step));
        work->appended = step;
        ORR_TRY(script_checkpoint(store, step));
        if (step % STEPS_PER_WAIT == 0) {
            ORR_TRY(orr_writer_wait(&store->writer, step));
            work->acknowledged = step;
        }
    }
    return ORR_OK;
}

static void expect_stays_failed(workload *work, orr_store *store, orr_status health)
{
    orr_checkpointer_wait(&store->checkpointer);
    const uint64_t durable = script_durable(store);
    const size_t calls = test_io_calls();
    EXPECT_REFUSED(script_append(store, 0), health, "until the database is reopened");
    EXPECT_STATUS(orr_checkpointer_compact(&store->checkpointer), health);
    EXPECT_STATUS(orr_writer_wait(&store->writer, ORR_EVERYTHING), health);
    EXPECT_STATUS(orr_writer_wait_fences(&store->writer, 0), health);
    EXPECT_OK(orr_writer_wait(&store->writer, durable));
    EXPECT_EQ(script_durable(store), durable);
    EXPECT_EQ(orr_writer_get_state(&store->writer).queued_bytes, 0);
    EXPECT_EQ(test_io_calls(), calls);
    EXPECT_EQ(work->errors_logged, 1);
}

static orr_status run_session(workload *work, uint64_t first, uint64_t last)
{
    const orr_store_options options = {ORR_OPEN_CREATE, .journal_bytes = 1,
                                       .logger = {count_errors, work, NULL}};
    orr_store *store;
    ORR_TRY(script_try_open(&work->heap, options, &store));
    orr_status status = run_steps(work, store, first, last);
    status = status == ORR_OK ? orr_checkpointer_wait(&store->checkpointer) : status;
    status = status == ORR_OK
                 ? orr_checkpointer_retain(&store->checkpointer,
                                           (orr_keep){.seconds = last == STEPS ? 60 : 0})
                 : status;
    status = status == ORR_OK ? orr_writer_roll(&store->writer) : status;
    status = status == ORR_OK ? orr_checkpointer_compact(&store->checkpointer) : status;
    const orr_status health = orr_store_health(store);
    if (health != ORR_OK) {
        expect_stays_failed(work, store, health);
    }
    const orr_status closed = orr_store_close(store);
    EXPECT(health == ORR_OK || closed == health);
    return status != ORR_OK ? status : closed;
}

/* Creates, writes, compacts, reopens, writes, retains and compacts, until something fails. */
static orr_status run_workload(workload *work)
{
    test_remove(test_path("db"));
    test_io_plan(work->fault, work->call);
    ORR_TRY(run_session(work, 1, STEPS / 2));
    return run_session(work, STEPS / 2 + 1, STEPS);
}

static void expect_recovery(const workload *work)
{
    test_io_plan(TEST_IO_NONE, 0);
    orr_store *store = script_open(ORR_OPEN_CREATE);
    const uint64_t step = script_durable(store);
    EXPECT(step >= work->acknowledged && step <= work->appended);
    script_run(store, step + 1, step + 2);
    EXPECT_OK(orr_store_close(store));
    EXPECT_EQ(script_check(), step + 2);
    EXPECT_OK(orr_verify_folder(&(orr_heap){0}, test_path("db")));
}

START_TEST(any_allocation_may_fail)
{
    for (size_t call = 1;; call++) {
        test_allocator allocator = {.fail_at = call};
        workload work = {.heap = TEST_HEAP(&allocator)};
        const orr_status status = run_workload(&work);
        EXPECT_STATUS(status, allocator.failures > 0 ? ORR_NO_MEMORY : ORR_OK);
        EXPECT_EQ(allocator.live_bytes, 0);
        expect_recovery(&work);
        if (status == ORR_OK) {
            EXPECT(call > 20);
            break;
        }
    }
}
END_TEST

START_TEST(any_write_or_flush_may_fail)
{
    for (size_t call = 1;; call++) {
        workload work = {.fault = _i == 0 ? TEST_IO_FAIL_ONCE : TEST_IO_DISK_FULL, .call = call};
        const orr_status status = run_workload(&work);
        EXPECT_STATUS(status, !test_io_struck() ? ORR_OK : _i == 0 ? ORR_IO : ORR_FULL);
        EXPECT_EQ(work.heap.bytes, 0);
        expect_recovery(&work);
        if (status == ORR_OK) {
            EXPECT(call > 30);
            break;
        }
    }
}
END_TEST

static void run_to_the_end(void *context)
{
    EXPECT_OK(run_workload(context));
}

START_TEST(the_process_may_die_at_any_write_or_flush)
{
    workload *work = test_shared_memory(sizeof *work);
    size_t call = 0;
    for (bool died = true; died;) {
        *work = (workload){.fault = TEST_IO_KILL, .call = ++call};
        died = test_child_wait(test_child_start(run_to_the_end, work));
        expect_recovery(work);
    }
    EXPECT(call > 30);
}
END_TEST

static void run_for_ever(void *context)
{
    workload *work = context;
    orr_store *store = script_open(0);
    EXPECT_OK(run_steps(work, store, script_durable(store) + 1, UINT64_MAX));
}

START_TEST(the_process_may_die_at_any_moment)
{
    test_rng rng = test_rng_start(0);
    workload *work = test_shared_memory(sizeof *work);
    EXPECT_OK(orr_store_close(script_open(ORR_OPEN_CREATE)));
    for (size_t kills = 0; kills < test_scale(40); kills++) {
        const pid_t child = test_child_start(run_for_ever, work);
        test_await_count(&work->acknowledged, work->acknowledged + kills % 2);
        usleep(test_below(&rng, 4000));
        EXPECT(test_child_kill(child));
        EXPECT(script_check() >= work->acknowledged);
    }
}
END_TEST

static void *wait_in_vain(void *context)
{
    orr_store *store = context;
    EXPECT_STATUS(orr_writer_wait(&store->writer, ORR_EVERYTHING), ORR_IO);
    return NULL;
}

START_TEST(a_failed_flush_wakes_every_waiter)
{
    orr_store *store = script_open(ORR_OPEN_CREATE);
    test_io_stall();
    EXPECT_OK(script_append(store, 1));
    test_io_await_stalled();
    pthread_t threads[4];
    for (size_t at = 0; at < ORR_COUNT_OF(threads); at++) {
        EXPECT(pthread_create(&threads[at], NULL, wait_in_vain, store) == 0);
        usleep(1000);
        EXPECT_OK(script_append(store, at + 2));
    }
    test_io_plan(TEST_IO_FAIL_ONCE, 1);
    test_io_resume();
    for (size_t at = 0; at < ORR_COUNT_OF(threads); at++) {
        pthread_join(threads[at], NULL);
    }
    EXPECT_EQ(script_check(), 0);
    EXPECT_STATUS(orr_store_close(store), ORR_IO);
}
END_TEST

START_TEST(a_full_map_is_an_error_that_loses_nothing)
{
    workload work = {0};
    const orr_store_options options = {ORR_OPEN_CREATE, 200000,
                                       .logger = {count_errors, &work, NULL}};
    orr_store *store;
    EXPECT_OK(script_try_open(&work.heap, options, &store));
    EXPECT_REFUSED(run_steps(&work, store, 1, 10000), ORR_FULL, "larger map_bytes");
    expect_stays_failed(&work, store, ORR_FULL);
    EXPECT_OK(orr_verify_folder(&work.heap, test_path("db")));
    EXPECT_STATUS(orr_store_close(store), ORR_FULL);
    expect_recovery(&work);
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add(any_allocation_may_fail);
    test_add_loop(any_write_or_flush_may_fail, 2);
    test_add(the_process_may_die_at_any_write_or_flush);
    test_add(the_process_may_die_at_any_moment);
    test_add(a_failed_flush_wakes_every_waiter);
    test_add(a_full_map_is_an_error_that_loses_nothing);
}
