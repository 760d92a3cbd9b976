/* A database in the kinds of process that servers really are: forked, confined, limited, detached.
 */
#include "storage/disk/tip.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/log_files.h"
#include "tests/support/sample_db.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_in_container;

/* The first process of every container has the id 1. */
pid_t getpid(void)
{
    return is_in_container ? 1 : (pid_t)syscall(SYS_getpid);
}

static void write_amount(orr_query *query, orr_entity entity, int32_t amount)
{
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    while (orr_batch_next(batch)) {
        for (size_t row = 0; row < orr_batch_count(batch); row++) {
            if (orr_batch_entities(batch)[row] == entity) {
                ((sample_value *)orr_batch_write(batch, 0))[row].amount = amount;
            }
        }
    }
    EXPECT_OK(orr_batch_close(batch));
}

static void die_in_mid_tick(void *context)
{
    (void)context;
    orr_db *db = sample_open(test_path("db"), &ORR_INIT(orr_options, .journal_bytes = 1000));
    const orr_entity a = sample_spawn_now(db, WALKER, 50), b = sample_spawn_now(db, WALKER, 50);
    orr_query *query = sample_query(db, BODY, ORR_WRITE);
    write_amount(query, a, 40);
    write_amount(query, b, 60);
    EXPECT_OK(orr_fence(db, NULL));
    write_amount(query, a, 30);
    test_settle(db);
    for (const uint64_t checkpoints = test_stats(db).checkpoints;
         test_stats(db).checkpoints == checkpoints;) {
        sample_spawn_now(db, TRADER, 0);
    }
    write_amount(query, b, 70);
    raise(SIGKILL);
}

START_TEST(a_checkpoint_between_two_systems_stores_no_half_tick)
{
    EXPECT(test_child_wait(test_child_start(die_in_mid_tick, NULL)));
    orr_db *db = sample_open(test_path("db"), NULL);
    EXPECT(sample_get_now(db, 1, BODY) == 40 && sample_get_now(db, 2, BODY) == 60);
    sample_close(db);
}
END_TEST

static uint64_t address_space(void)
{
    char text[64] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    EXPECT(file != NULL && fgets(text, sizeof text, file) != NULL && fclose(file) == 0);
    return strtoull(text, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

START_TEST(thirty_two_databases_fit_in_eight_gibibytes_of_addresses)
{
    orr_db *all[32];
    const uint64_t before = address_space();
    for (size_t at = 0; at < ORR_COUNT_OF(all); at++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%zu", test_path("db"), at);
        all[at] = sample_open(path, NULL);
        sample_spawn_now(all[at], TRADER, 1);
        EXPECT_OK(orr_compact(all[at]));
    }
    EXPECT(address_space() < before + ((uint64_t)8 << 30));
    for (size_t at = 0; at < ORR_COUNT_OF(all); at++) {
        sample_close(all[at]);
    }
}
END_TEST

static pid_t fork_helper(void)
{
    /* Not fork(), which a sanitizer refuses to a process with threads. */
    const pid_t helper = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (helper == 0) {
        syscall(SYS_nanosleep, &(struct timespec){.tv_sec = 60}, NULL);
        syscall(SYS_exit, 0);
    }
    return helper;
}

static void fork_helper_and_die(void *context)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    sample_spawn_now(db, TRADER, 7);
    *(pid_t *)context = fork_helper();
    raise(SIGKILL);
}

START_TEST(a_forked_helper_does_not_keep_a_dead_servers_lock)
{
    pid_t *helper = test_shared_memory(sizeof *helper);
    EXPECT(test_child_wait(test_child_start(fork_helper_and_die, helper)));
    EXPECT(*helper > 0);
    orr_db *reader = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
    /* As if the server had died just before it told readers of its last commit. */
    orr_file tip;
    orr_position told = test_position(reader);
    told.record--;
    EXPECT_OK(orr_file_open(&tip, test_path("db"), ORR_TIP_FILE, O_RDWR));
    EXPECT_OK(orr_tip_publish(&tip, &told));
    orr_file_close(&tip);
    orr_db *db = sample_open(test_path("db"), NULL);
    EXPECT_EQ(sample_get_now(db, 1, PURSE), 7);
    sample_set_now(db, 1, PURSE, 8);
    EXPECT_OK(orr_refresh(reader));
    EXPECT_EQ(sample_get_now(reader, 1, PURSE), 8);
    EXPECT(kill(*helper, SIGKILL) == 0);
    sample_close(reader);
    sample_close(db);
}
END_TEST

START_TEST(a_forked_helper_does_not_keep_a_closed_handles_lock)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    const pid_t helper = fork_helper();
    sample_close(db);
    sample_close(sample_open(test_path("db"), NULL));
    EXPECT(test_child_kill(helper));
}
END_TEST

static void make_unwritable(void *folder, const char *name)
{
    const orr_path path = orr_path_in(folder, name);
    EXPECT(chmod(path.text, 0444) == 0);
}

static void read_as_nobody(void *context)
{
    test_drop_privileges();
    orr_db *db = test_open(context, ORR_OPEN_READ_ONLY);
    EXPECT_EQ(sample_get_now(db, 1, PURSE), 7);
    sample_close(db);
    EXPECT_REFUSED(orr_open(context, NULL, &db), ORR_IO, "Permission denied");
}

START_TEST(looking_at_a_folder_leaves_nothing_in_it_and_needs_no_right_to_write)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    sample_spawn_now(db, TRADER, 7);
    EXPECT_OK(orr_backup(db, test_path("copy")));
    sample_close(db);
    char *folder = (char *)test_path(_i == 0 ? "copy" : "db");
    const uint64_t digest = test_folder_digest(folder);
    db = test_open(folder, ORR_OPEN_READ_ONLY);
    EXPECT_OK(orr_refresh(db));
    EXPECT_OK(orr_backup(db, test_path("another")));
    sample_close(db);
    EXPECT(test_folder_digest(folder) == digest);
    test_folder_each(folder, make_unwritable, folder);
    EXPECT(chmod(folder, 0555) == 0);
    EXPECT(!test_child_wait(test_child_start(read_as_nobody, folder)));
    EXPECT(chmod(folder, 0755) == 0);
}
END_TEST

enum { NOBODY = 65534, PRIVATE = 0600 };

static uid_t service(void)
{
    return geteuid() == 0 ? NOBODY : geteuid();
}

static void give_to_service(void *folder, const char *name)
{
    const orr_path path = orr_path_in(folder, name);
    EXPECT(chown(path.text, service(), (gid_t)-1) == 0 && chmod(path.text, PRIVATE) == 0);
}

static void expect_of_service(void *folder, const char *name)
{
    const orr_path path = orr_path_in(folder, name);
    struct stat status;
    EXPECT(stat(path.text, &status) == 0);
    EXPECT_MSG(status.st_uid == service() && (status.st_mode & 0777) == PRIVATE, "%s", name);
}

START_TEST(what_another_user_writes_keeps_the_databases_owner_and_mode)
{
    char *folder = (char *)test_path("copy");
    orr_db *db = sample_open(test_path("db"), NULL);
    EXPECT_OK(orr_backup(db, folder));
    sample_close(db);
    test_folder_each(folder, give_to_service, folder);
    db = sample_open(folder, NULL);
    test_retain(db, 60, 0);
    EXPECT_OK(orr_compact(db));
    sample_close(db);
    test_folder_each(folder, expect_of_service, folder);
}
END_TEST

START_TEST(a_reader_does_not_hold_on_to_a_data_file_that_was_compacted)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    orr_db *reader = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
    const orr_path path = orr_path_in(test_path("db"), ORR_DATA_FILE);
    struct stat old, held;
    EXPECT(stat(path.text, &old) == 0);
    EXPECT_OK(orr_compact(db));
    for (int file = 0; file < 64; file++) {
        EXPECT(fstat(file, &held) != 0 || held.st_ino != old.st_ino || held.st_dev != old.st_dev);
    }
    sample_close(reader);
    sample_close(db);
}
END_TEST

static void count_up_for_ever(void *context)
{
    _Atomic uint64_t *committed = context;
    orr_db *db = sample_open(test_path("db"), &ORR_INIT(orr_options, .journal_bytes = 20000));
    for (const orr_entity trader = sample_spawn_now(db, TRADER, 0);; ++*committed) {
        sample_set_now(db, trader, PURSE, (int32_t)*committed + 1);
    }
}

START_TEST(a_writer_and_a_reader_may_have_the_same_process_id)
{
    _Atomic uint64_t *committed = test_shared_memory(sizeof *committed);
    is_in_container = true;
    const pid_t writer = test_child_start(count_up_for_ever, committed);
    for (uint64_t least = 1; least < 2000; least += 200) {
        orr_db *db;
        test_await_count(committed, least);
        EXPECT_STATUS(orr_open(test_path("db"), NULL, &db), ORR_BUSY);
        db = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
        EXPECT((uint64_t)sample_get_now(db, 1, PURSE) >= least);
        EXPECT_OK(orr_close(db));
    }
    is_in_container = false;
    EXPECT(test_child_kill(writer));
}
END_TEST

static void expect_no_standard_descriptor_is_a_file(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) {
        EXPECT(write(descriptor, "printed", 7) < 0);
        close(descriptor);
    }
}

static void run_detached(void *context)
{
    (void)context;
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) {
        close(descriptor);
    }
    orr_db *db = sample_open(test_path("db"), NULL);
    expect_no_standard_descriptor_is_a_file();
    sample_spawn_now(db, TRADER, 7);
    EXPECT_OK(orr_compact(db));
    expect_no_standard_descriptor_is_a_file();
    orr_db *reader = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
    expect_no_standard_descriptor_is_a_file();
    sample_close(reader);
    sample_close(db);
}

START_TEST(no_file_takes_a_standard_descriptor)
{
    EXPECT(!test_child_wait(test_child_start(run_detached, NULL)));
    orr_db *db = sample_open(test_path("db"), NULL);
    EXPECT_EQ(sample_get_now(db, 1, PURSE), 7);
    sample_close(db);
}
END_TEST

START_TEST(no_descriptor_is_passed_on_to_another_program_or_left_open)
{
    bool was_open[64];
    orr_feed *feed;
    for (int file = 0; file < 64; file++) {
        was_open[file] = fcntl(file, F_GETFD) >= 0;
    }
    orr_db *db = sample_open(test_path("db"), NULL);
    EXPECT_OK(orr_feed_open(db, NULL, &feed));
    for (int file = 0; file < 64; file++) {
        EXPECT(was_open[file] || fcntl(file, F_GETFD) != 0);
    }
    sample_close(db);
    for (int file = 0; file < 64; file++) {
        EXPECT_EQ(fcntl(file, F_GETFD) >= 0, was_open[file]);
    }
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add(a_checkpoint_between_two_systems_stores_no_half_tick);
    test_add(thirty_two_databases_fit_in_eight_gibibytes_of_addresses);
    test_add(a_forked_helper_does_not_keep_a_dead_servers_lock);
    test_add(a_forked_helper_does_not_keep_a_closed_handles_lock);
    test_add_loop(looking_at_a_folder_leaves_nothing_in_it_and_needs_no_right_to_write, 2);
    test_add(a_writer_and_a_reader_may_have_the_same_process_id);
    test_add(what_another_user_writes_keeps_the_databases_owner_and_mode);
    test_add(a_reader_does_not_hold_on_to_a_data_file_that_was_compacted);
    test_add(no_file_takes_a_standard_descriptor);
    test_add(no_descriptor_is_passed_on_to_another_program_or_left_open);
}
