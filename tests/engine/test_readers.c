/* Read-only handles and backups, beside a writer that keeps going. */
#include "base/thread.h"
#include "tests/support/damage.h"
#include "tests/support/readings.h"
#include "tests/support/test.h"
#include "tests/support/workload.h"

#include <pthread.h>
#include <unistd.h>

enum { CAST_SIZE = 300 };

static const orr_options creating = {.flags = ORR_OPEN_CREATE};
static const orr_options reading = {.flags = ORR_OPEN_READ_ONLY};

typedef struct writer {
    workload run;
    _Atomic uint64_t allowed_step; /* Keeps it from running far ahead of the checks. */
    _Atomic bool should_stop;
    workload_promises promises;
} writer;

/* Its models need more stack than musl's default, which orr_thread_start() gives. */
static void *keep_writing(void *context)
{
    writer *one = context;
    workload_model model = {.character_count = CAST_SIZE};
    while (!one->should_stop) {
        if (model.step < one->allowed_step) {
            EXPECT_OK(workload_step(&one->run, &model));
        } else {
            usleep(100);
        }
    }
    return NULL;
}

static void write_in_child(void *context)
{
    writer *one = context;
    one->run = workload_open(test_path("db"), (orr_options){0}, &one->promises);
    keep_writing(one);
    EXPECT_OK(orr_close(one->run.db));
}

static void *write_on_thread(void *context)
{
    write_in_child(context);
    return NULL;
}

/* Lets the writer go on, and returns once it is well under way. */
static void let_write(writer *one)
{
    const uint64_t committed = one->promises.committed_step;
    one->allowed_step = committed + 60;
    test_await_count(&one->promises.committed_step, committed + 10);
}

/* Gives the step of the last commit that the database has. */
static uint64_t expect_some_state(const workload *run)
{
    workload_model model = {.character_count = CAST_SIZE};
    workload_expect_recovered(run, &model, NULL);
    EXPECT_OK(orr_check(run->db, NULL, NULL));
    return model.characters[0].purse.step;
}

START_TEST(a_refresh_gives_a_whole_state_with_every_durable_commit)
{
    const bool in_process = _i == 1;
    writer *one = test_shared_memory(sizeof *one);
    EXPECT_OK(orr_close(workload_open(test_path("db"), creating, NULL).db));
    const pid_t child = in_process ? 0 : test_child_start(write_in_child, one);
    workload reader = workload_open(test_path("db"), reading, NULL);
    pthread_t thread;
    EXPECT(!in_process || orr_thread_start(&thread, "writer", write_on_thread, one) == ORR_OK);
    for (size_t round = 0; round < test_scale(15); round++) {
        let_write(one);
        const uint64_t durable = one->promises.durable_step;
        EXPECT_OK(orr_refresh(reader.db));
        EXPECT(expect_some_state(&reader) >= durable);
    }
    orr_db *second;
    EXPECT_REFUSED(orr_open(test_path("db"), NULL, &second), ORR_BUSY, "already open for writing");
    one->should_stop = true;
    EXPECT(in_process ? pthread_join(thread, NULL) == 0 : !test_child_wait(child));
    EXPECT_OK(orr_refresh(reader.db));
    EXPECT_EQ(expect_some_state(&reader), one->promises.committed_step);
    EXPECT_OK(orr_close(reader.db));
}
END_TEST

START_TEST(a_reader_stands_still_until_it_is_refreshed_and_changes_nothing)
{
    workload_model model = {.character_count = CAST_SIZE};
    workload_model seen = model;
    workload run = workload_open(test_path("db"), creating, NULL);
    workload_run(&run, &model, 20);
    workload reader = workload_open(test_path("db"), reading, NULL);
    workload_expect_recovered(&reader, &seen, NULL);
    workload_run(&run, &model, 60);
    EXPECT_OK(orr_close(run.db));
    workload_expect(&reader, &seen);

    orr_txn *txn;
    orr_entity entity;
    EXPECT_OK(orr_txn_begin(reader.db, NULL, &txn));
    EXPECT_STATUS(orr_spawn(txn, 0, &entity), ORR_READ_ONLY);
    EXPECT_STATUS(orr_refresh(reader.db), ORR_BUSY);
    orr_txn_rollback(txn);
    EXPECT_STATUS(orr_fence(reader.db, NULL), ORR_READ_ONLY);
    for (int round = 0; round < 2; round++) {
        EXPECT_OK(orr_refresh(reader.db));
        workload_expect(&reader, &model);
    }
    EXPECT_OK(orr_close(reader.db));
}
END_TEST

START_TEST(a_refresh_that_meets_damage_keeps_the_state_it_had)
{
    workload_model model = {.character_count = CAST_SIZE};
    workload run = workload_open(test_path("db"), creating, NULL);
    workload_run(&run, &model, 20);
    EXPECT_OK(orr_close(run.db));
    workload reader = workload_open(test_path("db"), reading, NULL);
    EXPECT(truncate(test_path("db/data.mdb"), 100) == 0);
    EXPECT_REFUSED(orr_refresh(reader.db), ORR_CORRUPT, "truncated");
    workload_expect(&reader, &model);
    EXPECT_OK(orr_close(reader.db));
}
END_TEST

START_TEST(a_hot_backup_is_a_whole_database_with_every_earlier_commit)
{
    writer *one = test_shared_memory(sizeof *one);
    one->run = workload_open(
        test_path("db"), (orr_options){.flags = ORR_OPEN_CREATE | ORR_OPEN_ASYNC}, &one->promises);
    pthread_t thread;
    EXPECT_OK(orr_thread_start(&thread, "writer", keep_writing, one));
    for (size_t round = 0; round < test_scale(10); round++) {
        let_write(one);
        const uint64_t committed = one->promises.committed_step;
        EXPECT_OK(orr_backup(one->run.db, test_path("copy")));
        EXPECT_STATUS(orr_backup(one->run.db, test_path("copy")), ORR_EXISTS);
        workload copy =
            workload_open(test_path("copy"), round % 2 ? reading : (orr_options){0}, NULL);
        orr_recovery recovery = ORR_INIT(orr_recovery);
        EXPECT_OK(orr_get_recovery(copy.db, &recovery));
        EXPECT(!recovery.catalog_rebuilt);
        EXPECT(expect_some_state(&copy) >= committed);
        const orr_stats original = test_stats(one->run.db);
        const orr_stats copied = test_stats(copy.db);
        EXPECT(memcmp(copied.uuid, original.uuid, sizeof copied.uuid) == 0);
        EXPECT(copied.file_bytes < original.file_bytes);
        EXPECT_OK(orr_close(copy.db));
        test_remove(test_path("copy"));
    }
    one->should_stop = true;
    pthread_join(thread, NULL);
    EXPECT_OK(orr_close(one->run.db));
}
END_TEST

START_TEST(a_backup_of_a_database_in_memory_goes_on_as_the_original_does)
{
    workload_model model = {.character_count = CAST_SIZE};
    workload run = workload_open(NULL, (orr_options){0}, NULL);
    for (int round = 0; round < 2; round++) {
        workload_run(&run, &model, model.step + 50);
        EXPECT_OK(orr_backup(run.db, test_path("copy")));
        workload copy = workload_open(test_path("copy"), (orr_options){0}, NULL);
        workload_model copied = model;
        workload_expect(&copy, &copied);
        EXPECT_EQ(test_stats(copy.db).sequence, test_stats(run.db).sequence);
        workload_run(&copy, &copied, copied.step + 30);
        workload_expect(&copy, &copied);
        EXPECT_OK(orr_close(copy.db));
        test_remove(test_path("copy"));
    }
    EXPECT_OK(orr_close(run.db));
}
END_TEST

void test_register(void)
{
    test_add_loop(a_refresh_gives_a_whole_state_with_every_durable_commit, 2);
    test_add(a_reader_stands_still_until_it_is_refreshed_and_changes_nothing);
    test_add(a_refresh_that_meets_damage_keeps_the_state_it_had);
    test_add(a_hot_backup_is_a_whole_database_with_every_earlier_commit);
    test_add(a_backup_of_a_database_in_memory_goes_on_as_the_original_does);
}
