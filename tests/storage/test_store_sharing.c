/* What counts as a database's folder, and how handles and processes share one. */
#include "storage/disk/lmdb_file.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/store_script.h"
#include "tests/support/test.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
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
    EXPECT_REFUSED(
        orr_store_open(&heap, test_path("db"), &(orr_store_options){.flags = flags}, &store),
        status, words);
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
    EXPECT(strstr(test_io_trace(), "wfmdd") != NULL);
    EXPECT_EQ(store->checkpointer.archive.head.uuid[6] >> 4, 4);
    EXPECT(store->folder.text[0] == '/');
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
    /* Neither that attempt nor a reader may have ended this process's lock. */
    EXPECT_EQ(script_check(), 0);
    const int file = open(test_path("db/writer.lock"), O_RDONLY);
    struct flock lock = {.l_type = F_RDLCK};
    EXPECT(fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_WRLCK && close(file) == 0);
    script_run(store, 1, 20);
    EXPECT_OK(orr_store_close(store));
    EXPECT_OK(orr_store_close(script_open(0)));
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
    uint64_t steps = test_scale(600);
    make_database(0);
    pthread_t thread;
    const pid_t child = in_process ? 0 : test_child_start(write_steps, &steps);
    EXPECT(!in_process || pthread_create(&thread, NULL, write_steps_on_thread, &steps) == 0);
    for (uint64_t seen = 0; seen < steps;) {
        EXPECT_OK(orr_verify_folder(&heap, test_path("db")));
        const uint64_t step = script_check();
        EXPECT(step >= seen);
        seen = step;
    }
    EXPECT(in_process ? pthread_join(thread, NULL) == 0 : !test_child_wait(child));
}
END_TEST

void test_register(void)
{
    test_add(a_mistyped_path_creates_nothing);
    test_add(a_creation_flushes_the_file_its_folder_and_the_parent);
    test_add(foreign_content_is_refused_and_left_as_it_is);
    test_add(there_is_one_writer_in_any_process);
    test_add_loop(reads_beside_a_writer_are_whole_and_never_go_back, 2);
}
