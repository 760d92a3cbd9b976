/* Stale, torn, lost and foreign bytes in the log. Each gives the right history or names the damage.
 */
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/log_files.h"
#include "tests/support/sample_db.h"

#include <stdio.h>
#include <stdlib.h>

enum { PAGE = 4096 };

static orr_db *db;
static orr_entity trader;

/* Its segments are of one page, so that they are soon recycled. */
static const orr_options recycling = {.struct_size = sizeof(orr_options), .journal_bytes = PAGE};

static void start(const orr_options *options)
{
    db = sample_open(test_path("db"), options);
    trader = sample_spawn_now(db, TRADER, 0);
}

static void pay(int32_t gold)
{
    sample_set_now(db, trader, PURSE, gold);
}

/* Leaves in `name` what a kill would. */
static const char *snapshot(const char *name)
{
    test_settle(db);
    test_folder_copy(test_path("db"), test_path(name));
    return test_path(name);
}

/* A power cut may lose the tip, which is never flushed. */
static void lose_tip(const char *folder)
{
    const orr_path tip = orr_path_in(folder, ORR_TIP_FILE);
    test_remove(tip.text);
}

static int32_t gold_in(const char *folder)
{
    orr_db *found = test_open(folder, ORR_OPEN_READ_ONLY);
    const int32_t gold = sample_get_now(found, trader, PURSE);
    sample_close(found);
    return gold;
}

static void expect_refused(const char *folder, uint64_t segment, const char *words)
{
    const orr_file_name name = orr_series_name(ORR_SEGMENTS, segment);
    const uint64_t digest = test_folder_digest(folder);
    for (uint32_t flags = 0; flags <= ORR_OPEN_READ_ONLY; flags += ORR_OPEN_READ_ONLY) {
        orr_db *found;
        EXPECT_REFUSED(orr_open(folder, &ORR_INIT(orr_options, .flags = flags), &found),
                       ORR_CORRUPT, words);
        EXPECT_MSG(strstr(orr_error_message(), name.text) != NULL, "%s is not named in: %s",
                   name.text, orr_error_message());
    }
    EXPECT(test_folder_digest(folder) == digest);
}

/* Copies the bytes from `start` to `end` of one segment from one folder to another. */
static void splice(const char *from, const char *to, uint64_t segment, size_t start, size_t end)
{
    const orr_path source = test_segment_path(from, segment),
                   target = test_segment_path(to, segment);
    size_t source_size, size;
    uint8_t *new_bytes = test_file_load(source.text, &source_size);
    uint8_t *old_bytes = test_file_load(target.text, &size);
    uint8_t *mixed = memcpy(calloc(ORR_MAX(size, end), 1), old_bytes, size);
    EXPECT(end <= source_size);
    memcpy(mixed + start, new_bytes + start, end - start);
    test_file_save(target.text, mixed, ORR_MAX(size, end));
    free(mixed);
    free(old_bytes);
    free(new_bytes);
}

/* Commits 100 until the log has just moved into a file that was full of those. */
static void fill_and_recycle(void)
{
    for (uint64_t segment = 1;;) {
        pay(100);
        const orr_log_place end = test_log_end(db);
        const orr_path path = test_segment_path(test_path("db"), end.segment);
        if (end.segment > segment && end.segment > 4) {
            size_t size;
            uint8_t *bytes = test_file_load(path.text, &size);
            const sample_value stale = sample_value_of(100);
            const bool is_recycled =
                memmem(bytes + size / 2, size / 2, &stale, sizeof stale) != NULL;
            free(bytes);
            if (is_recycled) {
                return;
            }
        }
        segment = end.segment;
        EXPECT(segment < 100);
    }
}

START_TEST(the_old_commits_of_a_recycled_segment_do_not_return)
{
    start(&recycling);
    fill_and_recycle();
    pay(5);
    const char *killed = snapshot("killed");
    EXPECT_EQ(gold_in(killed), 5);
    lose_tip(killed);
    EXPECT_EQ(gold_in(killed), 5);
    sample_close(db);
}
END_TEST

START_TEST(a_durable_commit_that_has_its_segments_old_bytes_is_damage)
{
    start(&recycling);
    fill_and_recycle();
    sample_close(db);
    db = sample_open(test_path("db"), NULL);
    const char *earlier = snapshot("earlier");
    const uint64_t first = test_stats(db).sequence;
    orr_log_place ends[21];
    for (int32_t gold = 1; gold <= 20; gold++) {
        pay(gold);
        ends[gold] = test_log_end(db);
    }
    EXPECT_EQ(ends[1].segment, ends[20].segment);
    const char *killed = snapshot("killed");
    EXPECT_EQ(gold_in(killed), 20);
    splice(earlier, killed, ends[5].segment, ends[5].offset, ends[6].offset);
    char place[64];
    snprintf(place, sizeof place, "byte %llu, after commit %llu",
             (unsigned long long)ends[5].offset, (unsigned long long)first + 5);
    expect_refused(killed, ends[5].segment, place);
    lose_tip(killed);
    expect_refused(killed, ends[5].segment, place);
    sample_close(db);
}
END_TEST

/* Commits from `first` to `last` in the folder, and expects a kill then to lose none. */
static void expect_takes_commits(const char *folder, int32_t first, int32_t last)
{
    orr_db *found = test_open(folder, 0);
    const uint64_t sequence = test_stats(found).sequence;
    EXPECT_EQ(sample_get_now(found, trader, PURSE), first - 1);
    for (int32_t gold = first; gold <= last; gold++) {
        sample_set_now(found, trader, PURSE, gold);
    }
    test_settle(found);
    test_folder_copy(folder, test_path("again"));
    sample_close(found);
    lose_tip(test_path("again"));
    found = test_open(test_path("again"), ORR_OPEN_READ_ONLY);
    EXPECT_EQ(sample_get_now(found, trader, PURSE), last);
    EXPECT_EQ(test_stats(found).sequence, sequence + (uint64_t)(last - first + 1));
    sample_close(found);
}

START_TEST(a_commit_with_one_of_its_two_pages_stored_is_the_end)
{
    start(NULL);
    const orr_log_place empty = test_log_end(db);
    pay(-1);
    const size_t size = test_log_end(db).offset - empty.offset;
    while ((test_log_end(db).offset + 9 * size) % PAGE <= PAGE - size + sizeof(uint64_t)) {
        pay(-1);
    }
    for (int32_t gold = 1; gold <= 9; gold++) {
        pay(gold);
    }
    const char *cut = snapshot("cut");
    const orr_log_place ninth = test_log_end(db);
    pay(10);
    const size_t end = test_log_end(db).offset, boundary = end / PAGE * PAGE;
    EXPECT(ninth.offset < boundary && boundary < end);
    splice(test_path("db"), cut, ninth.segment, _i == 0 ? ninth.offset : boundary,
           _i == 0 ? boundary : end);
    expect_takes_commits(cut, 10, 12);
    sample_close(db);
}
END_TEST

START_TEST(any_part_of_a_last_records_header_is_the_end)
{
    start(NULL);
    pay(1);
    const char *before = snapshot("before");
    const orr_log_place first = test_log_end(db);
    pay(-1);
    for (size_t length = 0; length <= sizeof(orr_frame_head) + ORR_RECORD_MOST_HEAD; length++) {
        test_folder_copy(before, test_path("cut"));
        splice(test_path("db"), test_path("cut"), first.segment, first.offset,
               first.offset + length);
        expect_takes_commits(test_path("cut"), 2, 6);
    }
    sample_close(db);
}
END_TEST

static void pay_without_waiting(int32_t gold)
{
    orr_txn *txn = sample_begin(db, ORR_TXN_ASYNC);
    sample_set(txn, trader, PURSE, gold);
    sample_commit(txn);
}

START_TEST(a_commit_that_was_stored_past_a_torn_one_does_not_return)
{
    start(NULL);
    for (int32_t gold = 1; gold <= 7; gold++) {
        pay(gold);
    }
    const orr_log_place seventh = test_log_end(db);
    pay(8);
    const char *cut = snapshot("cut");
    const orr_log_place eighth = test_log_end(db);
    /* While the ninth is flushed, the next two gather into one write. */
    test_io_stall();
    pay_without_waiting(9);
    test_io_await_stalled();
    pay_without_waiting(-10);
    pay_without_waiting(-11);
    test_io_resume();
    const size_t end = test_log_end(db).offset;
    const size_t tenth = eighth.offset + (eighth.offset - seventh.offset) + sizeof(orr_frame_head);
    splice(test_path("db"), cut, eighth.segment, eighth.offset, tenth + 8);
    splice(test_path("db"), cut, eighth.segment, tenth + 24, end);
    expect_takes_commits(cut, 10, 10);
    sample_close(db);
}
END_TEST

/* Several segments, all of which recovery needs. Gives the number of the last. */
static uint64_t make_long_log(const char *name)
{
    start(NULL);
    const orr_entity hauler = sample_spawn_now(db, HAULER, 0);
    while (test_log_end(db).segment < 3) {
        sample_set_now(db, hauler, CARGO, 1);
    }
    pay(7);
    snapshot(name);
    EXPECT_EQ(test_stats(db).checkpoints, 0);
    sample_close(db);
    test_remove(test_path("db"));
    return 3;
}

START_TEST(a_missing_segment_is_damage_even_if_it_is_the_newest)
{
    const uint64_t last = make_long_log("killed");
    for (uint64_t segment = 1; segment <= last; segment++) {
        const orr_path path = test_segment_path(test_path("cut"), segment);
        test_folder_copy(test_path("killed"), test_path("cut"));
        test_remove(path.text);
        expect_refused(test_path("cut"), segment, "missing");
        lose_tip(test_path("cut"));
        expect_refused(test_path("cut"), segment, "missing");
    }
}
END_TEST

static void replace_segment(const char *from, uint64_t source, uint64_t target)
{
    const orr_path old_path = test_segment_path(from, source),
                   new_path = test_segment_path(test_path("cut"), target);
    size_t size;
    uint8_t *bytes = test_file_load(old_path.text, &size);
    test_folder_copy(test_path("killed"), test_path("cut"));
    test_file_save(new_path.text, bytes, size);
    free(bytes);
}

START_TEST(a_foreign_or_swapped_segment_is_named)
{
    make_long_log("other");
    const uint64_t last = make_long_log("killed");
    for (uint64_t segment = 1; segment <= last; segment++) {
        replace_segment(test_path("other"), segment, segment);
        expect_refused(test_path("cut"), segment, "another database");
        replace_segment(test_path("killed"), segment % last + 1, segment);
        expect_refused(test_path("cut"), segment, "it holds segment");
    }
}
END_TEST

START_TEST(a_segment_of_another_history_of_the_same_database_is_named)
{
    start(NULL);
    EXPECT_OK(orr_backup(db, test_path("seed")));
    sample_close(db);
    for (int32_t gold = 1; gold <= 2; gold++) {
        test_folder_copy(test_path("seed"), test_path("db"));
        db = sample_open(test_path("db"), NULL);
        EXPECT_OK(orr_compact(db));
        pay(gold);
        snapshot(gold == 1 ? "other" : "killed");
        sample_close(db);
    }
    replace_segment(test_path("other"), 2, 2);
    expect_refused(test_path("cut"), 2, "another history");
}
END_TEST

START_TEST(a_flipped_byte_or_a_cut_never_shortens_the_history_in_silence)
{
    test_rng rng = test_rng_start(0);
    const uint64_t last = make_long_log("killed");
    size_t refusals = 0;
    for (size_t round = 0; round < test_scale(100); round++) {
        const uint64_t segment = 1 + test_below(&rng, last);
        const orr_path path = test_segment_path(test_path("killed"), segment);
        size_t size;
        uint8_t *bytes = test_file_load(path.text, &size);
        const size_t offset = test_below(&rng, test_below(&rng, 2) ? size : ORR_MIN(size, 2000));
        if (round % 4 == 0) {
            test_file_save(path.text, bytes, offset);
        } else {
            test_file_flip(path.text, offset, (uint8_t)(1 + test_below(&rng, 255)));
        }
        if (orr_open(test_path("killed"), &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY),
                     &db) == ORR_OK) {
            EXPECT_EQ(sample_get_now(db, trader, PURSE), 7);
            EXPECT_OK(orr_close(db));
        } else {
            expect_refused(test_path("killed"), segment, "is damaged");
            refusals++;
        }
        test_file_save(path.text, bytes, size);
        free(bytes);
    }
    EXPECT(refusals > test_scale(50));
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add(the_old_commits_of_a_recycled_segment_do_not_return);
    test_add(a_durable_commit_that_has_its_segments_old_bytes_is_damage);
    test_add_loop(a_commit_with_one_of_its_two_pages_stored_is_the_end, 2);
    test_add(any_part_of_a_last_records_header_is_the_end);
    test_add(a_commit_that_was_stored_past_a_torn_one_does_not_return);
    test_add(a_missing_segment_is_damage_even_if_it_is_the_newest);
    test_add(a_foreign_or_swapped_segment_is_named);
    test_add(a_segment_of_another_history_of_the_same_database_is_named);
    test_add(a_flipped_byte_or_a_cut_never_shortens_the_history_in_silence);
}
