/* What counts as a database's folder, and how handles and processes share one. */
#include "storage/disk/env.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/store_script.h"
#include "tests/support/test.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static orr_heap heap;

static void make_database(uint64_t steps)
{
    orr_store *store = script_open(ORR_OPEN_CREATE);
    script_run(store, 1, steps);
    EXPECT_OK(orr_store_close(store));
}

static void expect_refusal(uint32_t flags, orr_status status, const char *words)
{
    orr_store *store;
    EXPECT_REFUSED(script_try_open(flags, &store), status, words);
    EXPECT(store == NULL);
}

static void expect_refusals(orr_status status, const char *words)
{
    expect_refusal(0, status, words);
    expect_refusal(ORR_OPEN_CREATE, status, words);
    expect_refusal(ORR_OPEN_READ_ONLY, status, words);
}

START_TEST(a_mistyped_path_creates_nothing)
{
    expect_refusal(0, ORR_NOT_FOUND, test_path("db"));
    expect_refusal(ORR_OPEN_CREATE | ORR_OPEN_READ_ONLY, ORR_NOT_FOUND, test_path("db"));
    EXPECT(mkdir(test_path("db"), 0755) == 0);
    expect_refusal(0, ORR_NOT_FOUND, "holds no database");
    EXPECT(rmdir(test_path("db")) == 0);
    orr_store *store;
    const orr_store_options options = {.flags = ORR_OPEN_CREATE};
    EXPECT_STATUS(orr_store_open(&heap, test_path("db/inner"), &options, &store), ORR_NOT_FOUND);
    EXPECT_STATUS(orr_store_open(&heap, "", &options, &store), ORR_NOT_FOUND);
}
END_TEST

START_TEST(a_creation_flushes_the_file_its_folder_and_the_parent)
{
    test_io_plan(TEST_IO_NONE, 0);
    orr_store *store = script_open(ORR_OPEN_CREATE);
    EXPECT(strstr(test_io_trace(), "wfmdda") != NULL);
    EXPECT_EQ(orr_store_uuid(store)[6] >> 4, 4);
    EXPECT(orr_store_path(store)[0] == '/');
    EXPECT_OK(orr_store_close(store));
}
END_TEST

START_TEST(foreign_content_is_refused_and_left_as_it_is)
{
    static const char *const names[] = {"db/notes.txt", "db/data.mdb", "db/catalog.sqlite"};
    test_file_save(test_path("db"), "text", 4);
    expect_refusals(ORR_NOT_DATABASE, "is a file");
    test_remove(test_path("db"));
    for (size_t at = 0; at < ORR_COUNT_OF(names); at++) {
        EXPECT(mkdir(test_path("db"), 0755) == 0);
        test_file_save(test_path(names[at]), "text", 4);
        expect_refusals(ORR_NOT_DATABASE, "other files");
        EXPECT(unlink(test_path(names[at])) == 0 && rmdir(test_path("db")) == 0);
    }
    EXPECT(mkdir(test_path("db"), 0755) == 0);
    MDB_env *lmdb;
    EXPECT_EQ(orr_lmdb_open(test_path("db"), MDB_NOLOCK, 1 << 20, &lmdb), MDB_SUCCESS);
    mdb_env_close(lmdb);
    expect_refusals(ORR_NOT_DATABASE, "other files");
    EXPECT(unlink(test_path("db/data.mdb")) == 0 && rmdir(test_path("db")) == 0);
}
END_TEST

START_TEST(a_data_file_alone_opens_even_after_lmdb_has_compacted_it)
{
    make_database(100);
    MDB_env *lmdb;
    EXPECT(rename(test_path("db"), test_path("old")) == 0 && mkdir(test_path("db"), 0755) == 0);
    EXPECT_EQ(orr_lmdb_open(test_path("old"), MDB_RDONLY, 1 << 20, &lmdb), MDB_SUCCESS);
    EXPECT_EQ(mdb_env_copy2(lmdb, test_path("db"), MDB_CP_COMPACT), MDB_SUCCESS);
    mdb_env_close(lmdb);
    orr_store *store = script_open(0);
    script_run(store, script_check(store) + 1, 200);
    EXPECT_OK(orr_store_wait(store, ORR_EVERYTHING));
    EXPECT_EQ(script_check(store), 200);
    EXPECT_OK(orr_store_close(store));
}
END_TEST

static void hold_open(void *context)
{
    _Atomic uint64_t *flags = context;
    script_open((uint32_t)flags[0]);
    flags[1] = 1;
    pause();
}

/* A child that keeps the database open until it is killed. */
static pid_t start_holder(uint32_t flags)
{
    _Atomic uint64_t *shared = test_shared_memory(2 * sizeof *shared);
    shared[0] = flags;
    const pid_t child = test_child_start(hold_open, shared);
    test_await_count(&shared[1], 1);
    return child;
}

START_TEST(there_is_one_writer_in_any_process)
{
    const pid_t writer = start_holder(ORR_OPEN_CREATE);
    expect_refusal(0, ORR_BUSY, "already open for writing");
    EXPECT(test_child_kill(writer));
    orr_store *store = script_open(0);
    expect_refusal(ORR_OPEN_CREATE, ORR_BUSY, "already open for writing");
    script_run(store, 1, 20);
    EXPECT_OK(orr_store_close(store));
    EXPECT_OK(orr_store_close(script_open(0)));
}
END_TEST

static void expect_lmdb_lock(void *context)
{
    (void)context;
    struct flock lock = {.l_type = F_WRLCK, .l_len = 1};
    const int file = open(test_path("db/lock.mdb"), O_RDWR);
    EXPECT(fcntl(file, F_GETLK, &lock) == 0 && lock.l_type == F_RDLCK);
}

START_TEST(handles_in_one_process_come_and_go_in_any_order)
{
    make_database(10);
    EXPECT(symlink(test_path("db"), test_path("alias")) == 0);
    orr_store *reader = script_open(ORR_OPEN_READ_ONLY);
    for (uint64_t step = 10; step < 200; step += 50) {
        EXPECT_EQ(script_check(reader), step);
        EXPECT_EQ(orr_store_durable_sequence(reader), step);
        orr_store *writer = script_open(0);
        EXPECT(!orr_store_changed(reader));
        orr_store *other;
        const orr_store_options options = {.flags = ORR_OPEN_READ_ONLY};
        EXPECT_OK(orr_store_open(&heap, test_path("alias"), &options, &other));
        EXPECT_OK(orr_store_close(other));
        EXPECT(!test_child_wait(test_child_start(expect_lmdb_lock, NULL)));
        script_run(writer, step + 1, step + 50);
        EXPECT_OK(orr_store_close(writer));
        EXPECT(orr_store_changed(reader));
    }
    EXPECT_OK(orr_store_close(reader));
}
END_TEST

START_TEST(no_descriptor_is_passed_on_to_another_program)
{
    bool was_open[64];
    for (int file = 0; file < 64; file++) {
        was_open[file] = fcntl(file, F_GETFD) >= 0;
    }
    orr_store *store = script_open(ORR_OPEN_CREATE);
    for (int file = 0; file < 64; file++) {
        EXPECT(was_open[file] || fcntl(file, F_GETFD) != 0);
    }
    EXPECT_OK(orr_store_close(store));
    for (int file = 0; file < 64; file++) {
        EXPECT_EQ(fcntl(file, F_GETFD) >= 0, was_open[file]);
    }
}
END_TEST

static void write_steps(void *context)
{
    orr_store *store = script_open(0);
    script_run(store, 1, *(const uint64_t *)context);
    EXPECT_OK(orr_store_close(store));
}

static void *write_steps_on_thread(void *context)
{
    write_steps(context);
    return NULL;
}

START_TEST(reads_beside_a_writer_are_whole_and_never_go_back)
{
    const bool in_process = _i == 1;
    uint64_t steps = test_scale(3000);
    make_database(0);
    orr_store *reader = script_open(ORR_OPEN_READ_ONLY);
    pthread_t thread;
    const pid_t child = in_process ? 0 : test_child_start(write_steps, &steps);
    EXPECT(!in_process || pthread_create(&thread, NULL, write_steps_on_thread, &steps) == 0);
    for (uint64_t seen = 0; seen < steps;) {
        EXPECT_OK(orr_store_verify(reader));
        const uint64_t step = script_check(reader);
        EXPECT(step >= seen);
        seen = step;
    }
    EXPECT(in_process ? pthread_join(thread, NULL) == 0 : !test_child_wait(child));
    EXPECT_OK(orr_store_close(reader));
}
END_TEST

static void append_megabytes(void *context)
{
    const size_t size = *(const size_t *)context << 20;
    void *journal_record = calloc(size, 1);
    orr_store *store = script_open(0);
    uint64_t sequence;
    EXPECT_OK(orr_store_append(store, journal_record, size, &sequence));
    EXPECT_OK(orr_store_close(store));
    free(journal_record);
}

START_TEST(a_reader_follows_a_file_that_has_outgrown_its_map)
{
    make_database(0);
    orr_store *reader = script_open(ORR_OPEN_READ_ONLY);
    EXPECT(!test_child_wait(test_child_start(append_megabytes, &(size_t){4})));
    orr_store_extent extent;
    EXPECT_OK(orr_store_read(reader, &(orr_store_visitor){0}, &extent));
    EXPECT_EQ(extent.last_sequence, 1);
    EXPECT(orr_store_journal_bytes(reader) > 4 << 20);

    EXPECT(rename(test_path("db"), test_path("old")) == 0);
    make_database(0);
    EXPECT(orr_store_changed(reader));
    EXPECT_OK(orr_store_close(reader));
}
END_TEST

static orr_status die(void *context)
{
    (void)context;
    raise(SIGKILL);
    return ORR_OK;
}

static void die_while_reading(void *context)
{
    test_await_count(context, 1);
    orr_store_extent extent;
    orr_store_read(script_open(ORR_OPEN_READ_ONLY), &(orr_store_visitor){.blocks_done = die},
                   &extent);
}

START_TEST(a_reader_killed_in_mid_read_does_not_make_the_file_grow)
{
    _Atomic uint64_t *go = test_shared_memory(sizeof *go);
    const pid_t reader = test_child_start(die_while_reading, go);
    orr_store *store = script_open(ORR_OPEN_CREATE);
    script_run(store, 1, 1500);
    const uint64_t settled = orr_store_get_stats(store).file_bytes;
    *go = 1;
    EXPECT(test_child_wait(reader));
    script_run(store, 1501, 5000);
    EXPECT(orr_store_get_stats(store).file_bytes < 2 * settled);
    EXPECT_OK(orr_store_close(store));
}
END_TEST

START_TEST(a_lock_file_with_an_old_snapshot_is_refused_before_any_write)
{
    enum { TRANSACTION_OFFSET = 48 };
    make_database(50);
    const pid_t reader = start_holder(ORR_OPEN_READ_ONLY);
    test_file_flip(test_path("db/lock.mdb"), TRANSACTION_OFFSET, 2);
    expect_refusal(0, ORR_BUSY, "out of date");
    EXPECT(test_child_kill(reader));
    orr_store *store = script_open(0);
    EXPECT_EQ(script_check(store), 50);
    EXPECT_OK(orr_store_close(store));
}
END_TEST

static void read_without_permission(void *context)
{
    test_drop_privileges();
    if (context != NULL) {
        expect_refusal(ORR_OPEN_READ_ONLY, ORR_BUSY, "permission");
        return;
    }
    expect_refusal(0, ORR_IO, "Permission denied");
    orr_store *reader = script_open(ORR_OPEN_READ_ONLY);
    EXPECT_EQ(script_check(reader), 30);
    EXPECT_OK(orr_store_close(reader));
}

START_TEST(a_read_only_folder_can_be_read_but_not_beside_a_writer)
{
    make_database(30);
    pid_t writer = start_holder(0);
    EXPECT(chmod(test_path("db/lock.mdb"), 0444) == 0 && chmod(test_path("db"), 0555) == 0);
    EXPECT(chmod(test_path("db/writer.lock"), 0444) == 0);
    EXPECT(chmod(test_path("db/data.mdb"), 0444) == 0);
    EXPECT(!test_child_wait(test_child_start(read_without_permission, &writer)));
    EXPECT(test_child_kill(writer));
    EXPECT(!test_child_wait(test_child_start(read_without_permission, NULL)));
    EXPECT(chmod(test_path("db"), 0755) == 0);
}
END_TEST

void test_register(void)
{
    test_add(a_mistyped_path_creates_nothing);
    test_add(a_creation_flushes_the_file_its_folder_and_the_parent);
    test_add(foreign_content_is_refused_and_left_as_it_is);
    test_add(a_data_file_alone_opens_even_after_lmdb_has_compacted_it);
    test_add(there_is_one_writer_in_any_process);
    test_add(handles_in_one_process_come_and_go_in_any_order);
    test_add(no_descriptor_is_passed_on_to_another_program);
    test_add_loop(reads_beside_a_writer_are_whole_and_never_go_back, 2);
    test_add(a_reader_follows_a_file_that_has_outgrown_its_map);
    test_add(a_reader_killed_in_mid_read_does_not_make_the_file_grow);
    test_add(a_lock_file_with_an_old_snapshot_is_refused_before_any_write);
    test_add(a_read_only_folder_can_be_read_but_not_beside_a_writer);
}
