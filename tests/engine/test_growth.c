/* At a steady population, memory, the journal and the file level off. ORRERY_LONG=100 makes these
 * runs 100,000 ticks long. */
#include "base/compiler.h"
#include "tests/support/io_faults.h"
#include "tests/support/log_files.h"
#include "tests/support/readings.h"
#include "tests/support/sample_db.h"
#include "tests/support/test.h"
#include "tests/support/workload.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { CAST_SIZE = 200, STEPS_PER_TICK = 8, JOURNAL_BYTES = 32 << 10, KIB = 1024 };

/* Runs to `last_step`, and gives the highest of each figure on the way. */
static orr_stats peaks_until(workload *run, workload_model *model, uint64_t last_step)
{
    orr_stats peak = {0};
    while (model->step < last_step) {
        workload_run(run, model, model->step + STEPS_PER_TICK);
        /* Commits do not wait for it, so how far the log gets meanwhile depends on the load. */
        EXPECT_OK(test_await_checkpoint(run->db));
        const orr_stats now = test_stats(run->db);
        peak.memory_bytes = ORR_MAX(peak.memory_bytes, now.memory_bytes);
        peak.file_bytes = ORR_MAX(peak.file_bytes, now.file_bytes);
        peak.journal_bytes = ORR_MAX(peak.journal_bytes, now.journal_bytes);
        peak.history_bytes = ORR_MAX(peak.history_bytes, now.history_bytes);
    }
    return peak;
}

START_TEST(memory_and_the_file_level_off_with_fences_and_without)
{
    workload_model model = {.character_count = CAST_SIZE, .never_fences = _i == 1};
    workload_model recovered = model;
    const orr_options options = {.flags = ORR_OPEN_CREATE | ORR_OPEN_ASYNC,
                                 .journal_bytes = JOURNAL_BYTES,
                                 .queue_bytes = JOURNAL_BYTES};
    workload run = workload_open(test_path("db"), options, NULL);
    const uint64_t steps = test_scale(1000) * STEPS_PER_TICK;
    const orr_stats early = peaks_until(&run, &model, steps / 4);
    const orr_stats late = peaks_until(&run, &model, steps);
    printf("%llu steps, %llu ticks: memory %llu then %llu KiB, file %llu then %llu KiB\n",
           (unsigned long long)model.step, (unsigned long long)model.tick,
           (unsigned long long)early.memory_bytes / KIB,
           (unsigned long long)late.memory_bytes / KIB, (unsigned long long)early.file_bytes / KIB,
           (unsigned long long)late.file_bytes / KIB);
    fflush(stdout);
    /* The slack is for buffers and pages in flight, whose number depends on the disk's pace. */
    EXPECT(late.memory_bytes <= early.memory_bytes + (uint64_t)192 * KIB);
    EXPECT(late.file_bytes <= early.file_bytes + (uint64_t)256 * KIB);
    EXPECT(late.journal_bytes <= (uint64_t)2 * JOURNAL_BYTES);
    EXPECT(late.history_bytes <= early.history_bytes + (uint64_t)16 * KIB);
    EXPECT_OK(orr_close(run.db));

    run = workload_open(test_path("db"), options, NULL);
    workload_expect_recovered(&run, &recovered, NULL);
    workload_expect(&run, &model);
    EXPECT_OK(orr_close(run.db));
}
END_TEST

typedef struct runner {
    workload run;
    workload_model model;
    uint64_t last_step;
} runner;

static void *run_on_thread(void *context)
{
    runner *one = context;
    workload_run(&one->run, &one->model, one->last_step);
    return NULL;
}

/* Starts the run against a disk that hangs in the flush of one commit. */
static pthread_t start_stalled(runner *one, orr_options options)
{
    options.flags = ORR_OPEN_CREATE | ORR_OPEN_ASYNC;
    one->run = workload_open(test_path("db"), options, NULL);
    test_io_stall();
    workload_run(&one->run, &one->model, 1);
    test_io_await_stalled();
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, run_on_thread, one) == 0);
    return thread;
}

static void finish_stalled(runner *one, pthread_t thread)
{
    test_io_resume();
    pthread_join(thread, NULL);
    EXPECT_OK(orr_close(one->run.db));
    one->run = workload_open(test_path("db"), (orr_options){0}, NULL);
    workload_expect(&one->run, &one->model);
    EXPECT_OK(orr_close(one->run.db));
}

START_TEST(a_fence_waits_only_once_more_than_max_lag_are_not_durable)
{
    static const int32_t lags[] = {ORR_NO_LAG, 0, 30};
    static const uint64_t fences_begun[] = {1, 2, 31};
    runner one = {.model = {.character_count = CAST_SIZE},
                  .last_step = (uint64_t)40 * STEPS_PER_TICK};
    const pthread_t thread = start_stalled(&one, (orr_options){.max_lag = lags[_i]});
    while (orr_current_tick(one.run.db) < fences_begun[_i]) {
        usleep(100);
    }
    usleep(20000);
    /* The waiting fence holds no lock, and the fences behind the disk have merged into one. */
    const orr_stats stats = test_stats(one.run.db);
    EXPECT_EQ(stats.tick, fences_begun[_i]);
    EXPECT(stats.queued_bytes < (uint64_t)CAST_SIZE * 512);
    finish_stalled(&one, thread);
}
END_TEST

START_TEST(asynchronous_commits_wait_for_a_slow_disk_at_the_queue_limit)
{
    runner one = {.model = {.character_count = CAST_SIZE, .never_fences = true}, .last_step = 2000};
    const pthread_t thread = start_stalled(&one, (orr_options){.queue_bytes = JOURNAL_BYTES});
    while (test_stats(one.run.db).queued_bytes <= JOURNAL_BYTES) {
        usleep(100);
    }
    usleep(20000);
    EXPECT(test_stats(one.run.db).queued_bytes < JOURNAL_BYTES + 4 * KIB);
    finish_stalled(&one, thread);
}
END_TEST

enum { CHURNERS = 16, CHURNS = 300 };

static void *churn(void *db)
{
    for (int round = 0; round < CHURNS; round++) {
        sample_destroy_now(db, sample_spawn_now(db, WALKER, round));
        EXPECT_OK(test_await_checkpoint(db));
        EXPECT(test_stats(db).journal_bytes <= (uint64_t)2 * JOURNAL_BYTES);
    }
    return NULL;
}

/* Once they have queued behind the iteration, there is always one of them waiting for its turn. */
START_TEST(the_journal_stays_bounded_while_commits_queue_for_each_other)
{
    orr_db *db = sample_open(test_path("db"), &ORR_INIT(orr_options, .flags = ORR_OPEN_ASYNC,
                                                        .journal_bytes = JOURNAL_BYTES));
    pthread_t threads[CHURNERS];
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(sample_query(db, BODY, ORR_READ), NULL, &batch));
    for (size_t at = 0; at < CHURNERS; at++) {
        EXPECT(pthread_create(&threads[at], NULL, churn, db) == 0);
    }
    while (test_stats(db).snapshots <= CHURNERS) {
        usleep(100);
    }
    EXPECT_OK(orr_batch_close(batch));
    for (size_t at = 0; at < CHURNERS; at++) {
        pthread_join(threads[at], NULL);
    }
    sample_close(db);
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add_loop(memory_and_the_file_level_off_with_fences_and_without, 2);
    test_add_loop(a_fence_waits_only_once_more_than_max_lag_are_not_durable, 3);
    test_add(asynchronous_commits_wait_for_a_slow_disk_at_the_queue_limit);
    test_add(the_journal_stays_bounded_while_commits_queue_for_each_other);
}
