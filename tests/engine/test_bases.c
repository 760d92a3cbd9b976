/* The copies of the world that history starts from: damaged, foreign, or with no room for them. */
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/log_files.h"
#include "tests/support/sample_db.h"

#include <stdio.h>

enum { HOUR = 3600, TRADER_ID = 1 };

static orr_path base_path(const char *folder, size_t index)
{
    orr_heap heap = {0};
    orr_vec64 numbers = {0};
    EXPECT_OK(orr_folder_list(&heap, folder, ORR_BASES, &numbers));
    EXPECT(index < numbers.count);
    const orr_file_name name = orr_series_name(ORR_BASES, numbers.items[index]);
    ORR_VEC_FREE(&numbers);
    return orr_path_in(folder, name.text);
}

/* Commit N leaves N gold. */
static void pay_up_to(orr_db *db, int32_t last)
{
    for (int32_t gold = (int32_t)test_stats(db).sequence + 1; gold <= last; gold++) {
        sample_set_now(db, TRADER_ID, PURSE, gold);
        test_settle(db);
    }
}

static orr_db *open_small(const char *name)
{
    return sample_open(test_path(name), &ORR_INIT(orr_options, .journal_bytes = 4000));
}

static orr_status try_restore(orr_db *db, uint64_t sequence)
{
    test_remove(test_path("past"));
    ORR_TRY(orr_restore(db, &ORR_INIT(orr_moment, .by = ORR_AT_SEQUENCE, .value = sequence),
                        test_path("past")));
    orr_db *past = test_open(test_path("past"), ORR_OPEN_READ_ONLY);
    EXPECT_EQ(sample_get_now(past, TRADER_ID, PURSE), sequence);
    sample_close(past);
    return ORR_OK;
}

static bool go_on(void *context, const orr_log_change *change)
{
    (void)context, (void)change;
    return true;
}

START_TEST(a_damaged_base_matters_only_where_no_older_one_stands_in)
{
    const int32_t last = 1500;
    orr_db *db = open_small("db");
    test_retain(db, HOUR, 0);
    sample_spawn_now(db, TRADER, 1);
    pay_up_to(db, last);
    sample_close(db);
    base_path(test_path("db"), 2);
    const orr_path damaged = base_path(test_path("db"), (size_t)_i);
    test_file_save(damaged.text, "junk", 4);

    db = open_small("db");
    const orr_status early = _i == 0 ? ORR_CORRUPT : ORR_OK;
    EXPECT_STATUS(try_restore(db, 1), early);
    EXPECT_STATUS(orr_visit_changes(db, 0, ORR_NONE, go_on, NULL), early);
    EXPECT_OK(try_restore(db, last - 1));
    for (uint64_t sequence = 100; _i == 1 && sequence < (uint64_t)last; sequence += 100) {
        EXPECT_OK(try_restore(db, sequence));
    }
    EXPECT_REFUSED(orr_verify_folder(&(orr_heap){0}, test_path("db")), ORR_CORRUPT,
                   strrchr(damaged.text, '/'));
    test_retain(db, 0, 0);
    EXPECT(!test_file_exists(damaged.text));
    sample_close(db);
}
END_TEST

/* Another database, or a copy of this one, whose log has reached later segments. */
START_TEST(a_foreign_base_is_named_and_costs_no_commit)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    sample_spawn_now(db, TRADER, 1);
    EXPECT_OK(_i == 1 ? orr_backup(db, test_path("other")) : ORR_OK);
    pay_up_to(db, 50);
    test_retain(db, HOUR, 0);
    sample_close(db);

    orr_db *other = sample_open(test_path("other"), NULL);
    for (size_t segment = 0; segment < 5; segment++) {
        EXPECT_OK(orr_compact(other));
    }
    test_retain(other, HOUR, 0);
    sample_close(other);
    const orr_path from = base_path(test_path("other"), 0);
    const char *name = strrchr(from.text, '/') + 1;
    const orr_path own = base_path(test_path("db"), 0), to = orr_path_in(test_path("db"), name);
    EXPECT(remove(own.text) == 0 && rename(from.text, to.text) == 0);

    db = sample_open(test_path("db"), NULL);
    pay_up_to(db, 60);
    EXPECT_REFUSED(try_restore(db, 5), ORR_CORRUPT, name);
    EXPECT_REFUSED(orr_check(db, NULL, NULL), ORR_CORRUPT, name);
    EXPECT_OK(orr_close(db));
    db = sample_open(test_path("db"), NULL);
    EXPECT_EQ(sample_get_now(db, TRADER_ID, PURSE), 60);
    EXPECT_OK(orr_close(db));
}
END_TEST

START_TEST(a_setting_that_can_keep_nothing_is_refused_and_changes_nothing)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    sample_spawn_now(db, TRADER, 1);
    test_io_plan(TEST_IO_FULL_ONCE, 1);
    EXPECT_REFUSED(orr_set_retention(db, &ORR_INIT(orr_retention, .seconds = HOUR)), ORR_FULL,
                   "room for a copy");
    EXPECT_OK(orr_health(db));
    EXPECT_EQ(test_retained(db).seconds, 0);

    test_retain(db, HOUR, 0);
    pay_up_to(db, 5);
    EXPECT_OK(orr_compact(db));
    EXPECT_REFUSED(orr_set_retention(db, &ORR_INIT(orr_retention, .bytes = 20)), ORR_INVALID,
                   "no history fits");
    EXPECT_EQ(test_retained(db).seconds, HOUR);
    EXPECT_OK(try_restore(db, 2));
    sample_close(db);
}
END_TEST

static void count_put_off(void *context, uint32_t level, const char *message)
{
    *(size_t *)context += level == ORR_LOG_WARNING && strstr(message, "history is put off") != NULL;
}

/* A backup has the setting, and gets its base when a writer first opens it. */
START_TEST(a_writer_opens_with_no_room_for_a_base_and_makes_it_later)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    sample_spawn_now(db, TRADER, 1);
    test_retain(db, HOUR, 0);
    EXPECT_OK(orr_backup(db, test_path("seed")));
    sample_close(db);
    size_t warnings = 0;
    const orr_options options =
        ORR_INIT(orr_options, .log = count_put_off, .log_context = &warnings);
    for (size_t call = 1;; call++) {
        test_folder_copy(test_path("seed"), test_path("db"));
        test_io_plan(TEST_IO_FULL_ONCE, call);
        const orr_status status = orr_open(test_path("db"), &options, &db);
        EXPECT(test_io_struck() && (status == ORR_OK || warnings == 0));
        if (warnings > 0) {
            break;
        }
        EXPECT_OK(status == ORR_OK ? orr_close(db) : ORR_OK);
    }
    EXPECT_OK(orr_compact(db));
    pay_up_to(db, 5);
    EXPECT_OK(orr_compact(db));
    EXPECT_OK(try_restore(db, 2));
    sample_close(db);
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add_loop(a_damaged_base_matters_only_where_no_older_one_stands_in, 2);
    test_add_loop(a_foreign_base_is_named_and_costs_no_commit, 2);
    test_add(a_setting_that_can_keep_nothing_is_refused_and_changes_nothing);
    test_add(a_writer_opens_with_no_room_for_a_base_and_makes_it_later);
}
