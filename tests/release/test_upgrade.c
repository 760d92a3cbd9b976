/* Folders of format 1: format-1/ ends as a crash would, and format-1-closed/ is what release 1.0
 * made of it by opening and closing it. */
#include "storage/disk/data_file.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/log_files.h"
#include "tests/support/readings.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define STORED_HASH 0x4e967cded033c5d2u

static const char *copy_released(int is_closed)
{
    test_folder_copy(is_closed ? RELEASE_FOLDER "/format-1-closed" : RELEASE_FOLDER "/format-1",
                     test_path("world"));
    return test_path("world");
}

static void expect_whole(const char *folder, uint32_t flags, uint32_t version)
{
    orr_db *db = test_open(folder, flags);
    const orr_stats stats = test_stats(db);
    EXPECT(test_hash(db) == STORED_HASH && stats.sequence == 4 && stats.tick == 3);
    EXPECT(version == 0 || stats.format_version == version);
    EXPECT_OK(orr_check(db, NULL, NULL));
    EXPECT_OK(orr_close(db));
}

START_TEST(a_reader_changes_no_byte_and_a_writer_upgrades)
{
    const char *folder = copy_released(_i);
    const uint64_t digest = test_folder_digest(folder);
    orr_recovery recovery = ORR_INIT(orr_recovery);
    expect_whole(folder, ORR_OPEN_READ_ONLY, 1);
    orr_db *reader = test_open(folder, ORR_OPEN_READ_ONLY);
    EXPECT_OK(orr_refresh(reader));
    EXPECT_OK(orr_get_recovery(reader, &recovery));
    EXPECT_EQ(recovery.was_clean, _i);
    EXPECT_REFUSED(orr_get_position(reader, &(orr_position){0}), ORR_UNSUPPORTED, "format 1");
    EXPECT_OK(orr_backup(reader, test_path("copy")));
    expect_whole(test_path("copy"), 0, 2);
    EXPECT(test_folder_digest(folder) == digest);

    expect_whole(folder, 0, 2);
    expect_whole(folder, ORR_OPEN_READ_ONLY, 2);
    EXPECT_OK(orr_refresh(reader));
    EXPECT(test_stats(reader).format_version == 2 && test_position(reader).sequence == 4);
    EXPECT_OK(orr_close(reader));
}
END_TEST

/* Release 1.0 passes over files that it does not know, and refuses a head of a later version. */
static void expect_no_segment_beside_format_1(const char *folder)
{
    orr_heap heap = {0};
    orr_head head;
    const orr_path first = test_segment_path(folder, 1);
    EXPECT_OK(orr_data_file_head(&heap, folder, ORR_DATA_FILE, &head));
    EXPECT(head.version == 2 || !test_file_exists(first.text));
}

START_TEST(an_upgrade_may_fail_at_any_write)
{
    size_t call = 0;
    for (bool struck = true; struck;) {
        const char *folder = copy_released(_i);
        orr_db *db;
        test_io_plan(TEST_IO_DISK_FULL, ++call);
        const orr_status status = orr_open(folder, NULL, &db);
        struck = test_io_struck();
        test_io_plan(TEST_IO_NONE, 0);
        EXPECT_EQ(status != ORR_OK, struck);
        EXPECT_OK(orr_close(db));
        expect_no_segment_beside_format_1(folder);
        expect_whole(folder, ORR_OPEN_READ_ONLY, 0);
        expect_whole(folder, 0, 2);
    }
    EXPECT(call > 10);
}
END_TEST

START_TEST(a_folder_with_a_damaged_catalog_is_not_upgraded)
{
    const char *folder = copy_released(0);
    orr_db *db;
    test_file_save(test_path("world/catalog.sqlite"), "this is not a catalog", 21);
    EXPECT_STATUS(orr_open(folder, NULL, &db), ORR_CORRUPT);
    test_remove(test_path("world/catalog.sqlite"));
    expect_whole(folder, ORR_OPEN_READ_ONLY, 1);
}
END_TEST

/* As release 1.0 takes the writer's lock. */
static bool lock_as_old_writer(void)
{
    const int file = open(test_path("world/writer.lock"), O_RDWR | O_CREAT, 0666);
    return flock(file, LOCK_EX | LOCK_NB) == 0;
}

static void be_old_writer(void *context)
{
    EXPECT(lock_as_old_writer());
    *(_Atomic uint64_t *)context = 1;
    pause();
}

START_TEST(an_old_writer_keeps_a_new_one_out)
{
    const char *folder = copy_released(0);
    _Atomic uint64_t *is_locked = test_shared_memory(sizeof *is_locked);
    const pid_t old = test_child_start(be_old_writer, is_locked);
    orr_db *db;
    test_await_count(is_locked, 1);
    test_file_save(test_path("world/lock.mdb"), "", 0);
    EXPECT_REFUSED(orr_open(folder, NULL, &db), ORR_BUSY, "already open for writing");
    expect_whole(folder, ORR_OPEN_READ_ONLY, 1);
    EXPECT(test_child_kill(old));
    expect_whole(folder, 0, 2);
}
END_TEST

static void *tell_of_stall(void *context)
{
    test_io_await_stalled();
    *(_Atomic uint64_t *)context = 1;
    return NULL;
}

static void open_on_a_stalled_disk(void *context)
{
    pthread_t thread;
    test_io_stall();
    EXPECT(pthread_create(&thread, NULL, tell_of_stall, context) == 0);
    test_open(test_path("world"), 0);
}

START_TEST(a_new_writer_keeps_an_old_one_out_until_the_version_does)
{
    copy_released(0);
    _Atomic uint64_t *is_stalled = test_shared_memory(sizeof *is_stalled);
    const pid_t writer = test_child_start(open_on_a_stalled_disk, is_stalled);
    test_await_count(is_stalled, 1);
    EXPECT(!lock_as_old_writer());
    EXPECT(test_child_kill(writer));
    EXPECT(lock_as_old_writer());
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add_loop(a_reader_changes_no_byte_and_a_writer_upgrades, 2);
    test_add_loop(an_upgrade_may_fail_at_any_write, 2);
    test_add(a_folder_with_a_damaged_catalog_is_not_upgraded);
    test_add(an_old_writer_keeps_a_new_one_out);
    test_add(a_new_writer_keeps_an_old_one_out_until_the_version_does);
}
