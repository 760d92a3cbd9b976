/* Notes, retention, the changes of the past, and restoring it. */
#include "base/cpu.h"
#include "tests/support/chronicle.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/log_files.h"
#include "tests/support/meddler.h"
#include "tests/support/sample_db.h"

#include <stdio.h>
#include <unistd.h>

enum { HOUR = 3600 };

static chronicle run;
static chronicle_notes notes;

static orr_status try_restore(orr_db *db, uint32_t by, uint64_t value)
{
    test_remove(test_path("past"));
    const orr_status status =
        orr_restore(db, &ORR_INIT(orr_moment, .by = by, .value = value), test_path("past"));
    EXPECT_EQ(test_file_exists(test_path("past")), status == ORR_OK);
    return status;
}

static orr_db *restore(orr_db *db, uint32_t by, uint64_t value, uint32_t flags)
{
    EXPECT_OK(try_restore(db, by, value));
    return test_open(test_path("past"), flags);
}

static void expect_restores(orr_db *db, uint32_t by, uint64_t value, uint64_t record)
{
    orr_db *past = restore(db, by, value, record % 4 == 0 ? 0 : ORR_OPEN_READ_ONLY);
    chronicle_expect(past, &notes, record);
    EXPECT(by != ORR_AT_TICK || orr_current_tick(past) == value);
    sample_close(past);
}

START_TEST(every_stored_fence_and_every_commit_can_be_restored)
{
    const orr_options options = {
        .flags = ORR_OPEN_ASYNC, .journal_bytes = 4000, .store_interval = 1 + (uint64_t)_i};
    notes.has_town = _i == 0;
    for (uint64_t session = 0; session < 3; session++) {
        chronicle_open(&run, test_path("db"), options, &notes, session);
        test_retain(run.db, HOUR, 0);
        for (size_t step = 0; step < ORR_MIN(test_scale(70), 1000); step++) {
            chronicle_step(&run);
        }
        chronicle_do(&run, CHRONICLE_IN_PLACE);
        chronicle_do(&run, CHRONICLE_MIGRATION);
        chronicle_do(&run, CHRONICLE_CLOSE);
    }
    orr_db *db = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
    size_t fences = 0;
    for (uint64_t record = 1; record <= run.record; record++) {
        const chronicle_entry *entry = chronicle_entry_of(&notes, record);
        if (entry->activity == CHRONICLE_FENCE) {
            expect_restores(db, ORR_AT_TICK, entry->tick, record);
            fences++;
        }
        if (record == run.record ||
            chronicle_entry_of(&notes, record + 1)->activity == CHRONICLE_COMMIT) {
            expect_restores(db, ORR_AT_SEQUENCE, entry->sequence, record);
        }
    }
    EXPECT(fences > 10);
    EXPECT_REFUSED(try_restore(db, ORR_AT_SEQUENCE, run.sequence + 1), ORR_NOT_FOUND,
                   "the last is");
    EXPECT_REFUSED(try_restore(db, ORR_AT_TICK, orr_current_tick(db) + 1), ORR_NOT_FOUND,
                   "not stored yet");
    EXPECT_STATUS(try_restore(db, ORR_AT_TIME, UINT64_MAX), ORR_NOT_FOUND);
    EXPECT_STATUS(try_restore(db, 0, 1), ORR_INVALID);
    sample_close(db);
}
END_TEST

static void expect_seeks(orr_db *db, uint32_t by, uint64_t value, uint64_t record)
{
    orr_position position;
    EXPECT_OK(orr_seek(db, &ORR_INIT(orr_moment, .by = by, .value = value)));
    EXPECT_OK(orr_get_position(db, &position));
    EXPECT_EQ(position.record, record);
    chronicle_expect(db, &notes, record);
}

START_TEST(a_handle_seeks_back_and_forth_across_migrations_and_refreshes_to_the_end)
{
    test_rng rng = test_rng_start(7);
    notes.has_town = _i == 0;
    chronicle_open(&run, test_path("db"),
                   (orr_options){.flags = ORR_OPEN_ASYNC, .journal_bytes = 4000}, &notes, 0);
    test_retain(run.db, HOUR, 0);
    for (size_t step = 1; step <= ORR_MIN(test_scale(120), 2000); step++) {
        step % 40 == 0 ? chronicle_do(&run, CHRONICLE_MIGRATION) : chronicle_step(&run);
    }
    EXPECT_REFUSED(orr_seek(run.db, &ORR_INIT(orr_moment, .by = ORR_AT_TICK)), ORR_INVALID,
                   "ORR_OPEN_READ_ONLY");
    chronicle_do(&run, CHRONICLE_CLOSE);
    orr_db *db = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
    size_t seeks = 0;
    for (uint64_t round = 0, record = 1; round < test_scale(250); round++) {
        /* Mostly short steps forward, which load nothing. */
        record = round % 5 == 0 ? test_below(&rng, run.record) : record + test_below(&rng, 3);
        record = 1 + record % (run.record - 1);
        const chronicle_entry *entry = chronicle_entry_of(&notes, record);
        if (entry->activity == CHRONICLE_FENCE) {
            expect_seeks(db, ORR_AT_TICK, entry->tick, record);
            seeks++;
        } else if (chronicle_entry_of(&notes, record + 1)->activity == CHRONICLE_COMMIT) {
            expect_seeks(db, ORR_AT_SEQUENCE, entry->sequence, record);
            seeks++;
        } else if (round % 3 == 0) {
            EXPECT_OK(orr_refresh(db));
            chronicle_expect(db, &notes, run.record);
        }
    }
    EXPECT(seeks > 50);
    for (int round = 0; round < 2; round++) {
        EXPECT_REFUSED(
            orr_seek(db, &ORR_INIT(orr_moment, .by = ORR_AT_SEQUENCE, .value = run.sequence + 1)),
            ORR_NOT_FOUND, "the last is");
        EXPECT_OK(orr_refresh(db));
    }
    EXPECT_STATUS(orr_seek(db, &ORR_INIT(orr_moment, .by = ORR_AT_TIME, .value = 1)), ORR_GONE);
    EXPECT_STATUS(orr_seek(db, &ORR_INIT(orr_moment)), ORR_INVALID);
    orr_txn *txn = sample_begin(db, 0);
    EXPECT_STATUS(orr_seek(db, &ORR_INIT(orr_moment, .by = ORR_AT_SEQUENCE, .value = 2)), ORR_BUSY);
    orr_txn_rollback(txn);
    chronicle_expect(db, &notes, run.record);
    sample_close(db);
}
END_TEST

START_TEST(a_seek_that_fails_at_any_allocation_can_be_made_again)
{
    chronicle_open(&run, test_path("db"), (orr_options){0}, &notes, 0);
    test_retain(run.db, HOUR, 0);
    uint64_t records[4];
    for (size_t at = 0; at < ORR_COUNT_OF(records); at++) {
        chronicle_do(&run, CHRONICLE_COMMIT);
        chronicle_do(&run, CHRONICLE_FENCE);
        records[at] = run.record;
    }
    chronicle_do(&run, CHRONICLE_COMMIT);
    test_allocator allocator = {0};
    orr_db *db;
    EXPECT_OK(
        orr_open(test_path("db"),
                 &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY, .allocate = test_allocate,
                           .release = test_release, .allocator_context = &allocator),
                 &db));
    const uint64_t from = records[_i == 0 ? 0 : 3], to = records[2];
    const orr_moment moment =
        ORR_INIT(orr_moment, .by = ORR_AT_TICK, .value = chronicle_entry_of(&notes, to)->tick);
    size_t call = 0;
    for (orr_status status = ORR_NO_MEMORY; status != ORR_OK;) {
        expect_seeks(db, ORR_AT_TICK, chronicle_entry_of(&notes, from)->tick, from);
        allocator.fail_at = allocator.calls + ++call;
        status = orr_seek(db, &moment);
        EXPECT_STATUS(status, status == ORR_OK ? ORR_OK : ORR_NO_MEMORY);
        allocator.fail_at = 0;
        expect_seeks(db, ORR_AT_TICK, moment.value, to);
    }
    EXPECT(call > 1);
    sample_close(db);
    EXPECT_EQ(allocator.live_bytes, 0);
    chronicle_do(&run, CHRONICLE_CLOSE);
}
END_TEST

/* Changes as text: "5 set 1 Purse 10>20;". */
typedef struct story {
    char text[1024];
    size_t most;
    int64_t time; /* Of the last. */
} story;

static bool add_to_story(void *context, const orr_log_change *change)
{
    static const char *const kinds[] = {"",       "spawn", "destroy", "add",
                                        "remove", "set",   "schema",  "note"};
    story *told = context;
    char values[2][16] = {"", ""};
    const sample_value *sides[] = {change->before, change->after};
    for (size_t at = 0; at < 2; at++) {
        if (sides[at] != NULL) {
            snprintf(values[at], sizeof values[at], "%d", sides[at]->amount);
        }
    }
    const size_t length = strlen(told->text);
    snprintf(told->text + length, sizeof told->text - length, "%llu%s %s %llu %s %s>%s;",
             (unsigned long long)change->record->position.sequence, change->record->note,
             kinds[change->kind], (unsigned long long)change->entity,
             change->desc != NULL ? change->desc->name : "-", values[0], values[1]);
    told->time = change->record->time;
    return --told->most > 0;
}

static story expect_story(orr_db *db, uint64_t from, orr_entity entity, size_t most,
                          const char *wanted)
{
    story told = {.most = most};
    EXPECT_OK(orr_visit_changes(db, from, entity, add_to_story, &told));
    EXPECT_MSG(strcmp(told.text, wanted) == 0, "the changes are: %s", told.text);
    return told;
}

static void set_in_place(orr_db *db, int32_t amount)
{
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(sample_query(db, BODY, ORR_WRITE), NULL, &batch));
    EXPECT(orr_batch_next(batch));
    ((sample_value *)orr_batch_write(batch, 0))->amount = amount;
    EXPECT_OK(orr_batch_close(batch));
}

static bool stop_at_fourth_commit(void *context, const orr_log_record *record)
{
    ((story *)context)->time = record->time;
    return record->position.sequence < 4;
}

START_TEST(a_visit_starts_after_a_time_and_is_stopped_by_a_record_that_has_nothing_for_it)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    const orr_entity first = sample_spawn_now(db, WALKER, 10);
    orr_stats stats[5];
    for (int32_t at = 0; at < 5; at++) {
        stats[at] = ORR_INIT(orr_stats);
        EXPECT_OK(orr_get_stats(db, &stats[at]));
        usleep(2);
        orr_txn *txn = sample_begin(db, 0);
        EXPECT_OK(at == 2 ? orr_txn_note(txn, "other")
                          : orr_set(txn, first, BODY, &(sample_value){.amount = at},
                                    sizeof(sample_value)));
        EXPECT_OK(orr_txn_commit(txn, NULL));
    }
    story told = {.most = SIZE_MAX};
    const orr_moment after =
        ORR_INIT(orr_moment, .by = ORR_AT_TIME, .value = (uint64_t)stats[1].record_time);
    orr_history_desc desc =
        ORR_INIT(orr_history_desc, .after = &after, .entity = first, .change = add_to_story,
                 .record = stop_at_fourth_commit, .context = &told);
    EXPECT_OK(orr_visit_history(db, &desc));
    char wanted[64];
    snprintf(wanted, sizeof wanted, "3 set %llu Body 0>1;", (unsigned long long)first);
    EXPECT_MSG(strcmp(told.text, wanted) == 0, "the changes are: %s", told.text);
    EXPECT_EQ(told.time, stats[3].record_time);
    desc.change = NULL;
    EXPECT_STATUS(orr_visit_history(db, &desc), ORR_INVALID);
    sample_close(db);
}
END_TEST

START_TEST(changes_come_with_their_notes_and_what_they_replace)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    const orr_entity walker = sample_spawn_now(db, WALKER, 10);
    orr_txn *txn = sample_begin(db, 0);
    EXPECT_OK(orr_txn_note(txn, "(first)"));
    EXPECT_OK(orr_txn_note(txn, "(gift)"));
    EXPECT_OK(orr_add(txn, walker, FLAG, NULL, 0));
    EXPECT_OK(orr_remove(txn, walker, MOOD));
    sample_set(txn, walker, BODY, 11);
    sample_commit(txn);
    set_in_place(db, 12);
    EXPECT_OK(orr_fence(db, NULL));
    sample_spawn_now(db, PLAYER, 5);
    txn = sample_begin(db, 0);
    EXPECT_OK(orr_txn_note(txn, "(idle)"));
    sample_commit(txn);
    sample_destroy_now(db, walker);
    expect_story(db, 0, ORR_NONE, 4,
                 "0 schema 0 - >;1 spawn 1 - >;1 spawn 1 Body >10;1 spawn 1 Mood >;");
    expect_story(
        db, 2, walker, 0,
        "2(gift) remove 1 Mood >;2(gift) add 1 Flag >;2(gift) set 1 Body 10>11;2 set 1 Body 11>12;"
        "5 destroy 1 - >;5 destroy 1 Flag >;5 destroy 1 Body 12>;");
    expect_story(db, 3, ORR_NONE, 3, "3 spawn 2 - >;3 spawn 2 Account >5;4(idle) note 0 - >;");
    expect_story(db, 6, ORR_NONE, 0, "");
    sample_close(db);
}
END_TEST

static orr_status note_in_playback(void *context, orr_txn *txn)
{
    (void)context;
    EXPECT_REFUSED(orr_txn_note(txn, "x"), ORR_INVALID, "recorded");
    return ORR_OK;
}

START_TEST(a_note_is_text_of_a_stated_length)
{
    char note[ORR_MAX_NOTE + 2] = "";
    orr_commands *commands;
    orr_db *db = sample_open(_i == 0 ? test_path("db") : NULL, NULL);
    orr_txn *txn = sample_begin(db, 0);
    EXPECT_REFUSED(orr_txn_note(txn, memset(note, 'n', ORR_MAX_NOTE + 1)), ORR_LIMIT, "1024");
    EXPECT_OK(orr_txn_note(txn, note + 1));
    EXPECT_REFUSED(orr_txn_note(txn, "caf\xe9"), ORR_INVALID, "UTF-8");
    sample_commit(txn);
    txn = sample_begin(db, 0);
    EXPECT_OK(orr_txn_note(txn, "taken away"));
    EXPECT_OK(orr_txn_note(txn, NULL));
    sample_commit(txn);
    EXPECT_EQ(test_stats(db).sequence, 1);
    EXPECT_STATUS(orr_txn_note(sample_begin(db, ORR_TXN_READ_ONLY), "x"), ORR_READ_ONLY);
    EXPECT_OK(orr_commands_begin(db, &commands));
    EXPECT_OK(orr_commands_transact(commands, note_in_playback, NULL, 0));
    EXPECT_OK(orr_commands_play(commands, NULL));
    sample_close(db);
}
END_TEST

START_TEST(the_oldest_retained_commit_is_whole_and_the_one_before_it_is_gone)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    const orr_entity player = sample_spawn_now(db, PLAYER, 1);
    for (int32_t amount = 2; amount <= 4; amount++) {
        sample_set_now(db, player, ACCOUNT, amount);
    }
    sample_close(db);
    db = sample_open(test_path("db"), NULL);
    test_retain(db, HOUR, 0);
    sample_destroy_now(db, player);
    sample_close(db);
    db = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
    EXPECT(test_retained(db).oldest_sequence == 4 && test_retained(db).seconds == HOUR);
    expect_story(db, 5, ORR_NONE, 0, "5 destroy 1 - >;5 destroy 1 Account 4>;");
    EXPECT_REFUSED(orr_visit_changes(db, 4, ORR_NONE, add_to_story, &(story){0}), ORR_GONE,
                   "the oldest is sequence 4");
    EXPECT_REFUSED(try_restore(db, ORR_AT_SEQUENCE, 3), ORR_GONE, "the oldest is sequence 4");
    EXPECT_STATUS(try_restore(db, ORR_AT_TIME, 1), ORR_GONE);
    EXPECT_OK(try_restore(db, ORR_AT_SEQUENCE, 4));
    EXPECT_OK(try_restore(db, ORR_AT_TIME, (uint64_t)test_retained(db).oldest_time));
    EXPECT_STATUS(orr_set_retention(db, &ORR_INIT(orr_retention)), ORR_READ_ONLY);
    sample_close(db);
}
END_TEST

START_TEST(a_restore_by_time_has_what_was_committed_by_then)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    const orr_entity player = sample_spawn_now(db, PLAYER, 1);
    sample_set_now(db, player, ACCOUNT, 2);
    const uint64_t time = (uint64_t)expect_story(db, 2, ORR_NONE, 0, "2 set 1 Account 1>2;").time;
    sample_set_now(db, player, ACCOUNT, 3);
    for (uint64_t earlier = 0; earlier <= 1; earlier++) {
        orr_db *past = restore(db, ORR_AT_TIME, time - earlier, 0);
        EXPECT_EQ(sample_get_now(past, player, ACCOUNT), 2 - earlier);
        sample_close(past);
    }
    sample_close(db);
}
END_TEST

START_TEST(a_restore_starts_a_timeline_that_shares_no_later_id_and_no_subscriber)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    orr_entity used[40];
    orr_feed *feed;
    test_retain(db, HOUR, 0);
    for (size_t at = 0; at < ORR_COUNT_OF(used); at++) {
        used[at] = sample_spawn_now(db, TRADER, 1);
        if (at % 3 != 2) {
            sample_destroy_now(db, used[at]);
        }
        EXPECT_OK(at == 20 || at == 2 ? orr_compact(db) : ORR_OK);
    }
    orr_db *past = restore(db, ORR_AT_SEQUENCE, 5, 0);
    for (size_t spawns = 0; spawns < 100; spawns++) {
        const orr_entity entity = sample_spawn_now(past, TRADER, 1);
        for (size_t at = 0; at < ORR_COUNT_OF(used); at++) {
            EXPECT(entity != used[at]);
        }
    }
    const orr_position ours = test_position(db), theirs = test_position(past);
    EXPECT_REFUSED(orr_feed_open(db, &theirs, &feed), ORR_DIVERGED, "timeline");
    EXPECT_REFUSED(orr_feed_open(past, &ours, &feed), ORR_DIVERGED, "timeline");
    EXPECT_EQ(test_retained(past).seconds, HOUR);
    EXPECT_STATUS(orr_restore(db, &ORR_INIT(orr_moment, .by = ORR_AT_SEQUENCE, .value = 5),
                              test_path("past")),
                  ORR_EXISTS);
    sample_close(past);
    sample_close(db);
}
END_TEST

static void run_steps(size_t count)
{
    while (count-- > 0) {
        chronicle_step(&run);
        test_settle(run.db);
    }
}

START_TEST(history_is_dropped_by_bytes_by_age_and_when_it_is_turned_off)
{
    chronicle_open(&run, test_path("db"), (orr_options){.journal_bytes = 4000}, &notes, 0);
    test_retain(run.db, _i == 0 ? 0 : 1, _i == 0 ? 300000 : 0);
    run_steps(400);
    usleep(_i == 0 ? 0 : 1100000);
    run_steps(30);
    EXPECT_OK(orr_compact(run.db));
    const orr_retained kept = test_retained(run.db);
    EXPECT(kept.oldest_sequence > 0);
    EXPECT(_i == 0 ? kept.oldest_sequence < run.sequence
                   : kept.oldest_time <= orr_wall_clock() - 1000000);
    EXPECT_OK(try_restore(run.db, ORR_AT_SEQUENCE, kept.oldest_sequence));
    EXPECT_STATUS(try_restore(run.db, ORR_AT_SEQUENCE, kept.oldest_sequence - 1), ORR_GONE);
    test_retain(run.db, 0, 0);
    EXPECT_EQ(test_retained(run.db).oldest_sequence, run.sequence);
    chronicle_do(&run, CHRONICLE_CLOSE);
}
END_TEST

static void drop_history_and_write_on(void)
{
    test_retain(run.db, 0, 0);
    chronicle_do(&run, CHRONICLE_COMMIT);
    chronicle_do(&run, CHRONICLE_COMPACTION);
}

START_TEST(a_restore_that_the_writer_overtakes_is_exact_or_leaves_nothing)
{
    const orr_options options = {.journal_bytes = 2000, .backlog_bytes = 1};
    chronicle_open(&run, test_path("seed"), options, &notes, 0);
    test_retain(run.db, HOUR, 0);
    while (test_log_end(run.db).segment < 6) {
        chronicle_do(&run, CHRONICLE_COMMIT);
    }
    const uint64_t sequence = run.sequence - 2, record = run.record - 2;
    chronicle_do(&run, CHRONICLE_CLOSE);
    const uint64_t closed_at = run.record;
    size_t outcomes[2] = {0};
    test_meddler meddler = {.act = drop_history_and_write_on};
    const orr_options meddled = test_meddled_options(&meddler);
    for (size_t call = 1; meddler.calls_left == 0; call += 1 + call / 20) {
        orr_db *reader;
        test_folder_copy(test_path("seed"), test_path("db"));
        notes.acknowledged = closed_at;
        chronicle_open(&run, test_path("db"), options, &notes, 1);
        EXPECT_OK(orr_open(test_path("db"), &meddled, &reader));
        meddler.calls_left = call;
        const orr_status status = try_restore(reader, ORR_AT_SEQUENCE, sequence);
        EXPECT_STATUS(status, status == ORR_OK ? ORR_OK : ORR_GONE);
        EXPECT(status != ORR_OK ||
               chronicle_expect_recovered(test_path("past"), &notes, record) == record);
        outcomes[status == ORR_OK]++;
        EXPECT_OK(orr_close(reader));
        chronicle_do(&run, CHRONICLE_CLOSE);
    }
    EXPECT(outcomes[0] > 0 && outcomes[1] > 0);
}
END_TEST

START_TEST(a_restore_that_fails_at_any_allocation_or_write_leaves_no_folder)
{
    test_allocator allocator = {0};
    orr_db *db = sample_open(test_path("db"),
                             &ORR_INIT(orr_options, .allocate = test_allocate,
                                       .release = test_release, .allocator_context = &allocator));
    sample_spawn_now(db, HAULER, 1);
    size_t call = 0;
    for (orr_status status = ORR_IO; status != ORR_OK;) {
        allocator.fail_at = _i == 0 ? allocator.calls + ++call : 0;
        test_io_plan(_i == 0 ? TEST_IO_NONE : TEST_IO_DISK_FULL, _i == 0 ? 0 : ++call);
        status = try_restore(db, ORR_AT_SEQUENCE, 1);
        EXPECT(status == ORR_OK ||
               (_i == 0 ? status == ORR_NO_MEMORY : status == ORR_FULL || status == ORR_IO));
    }
    EXPECT(call > 10 && !test_io_struck() && (_i == 1 || allocator.failures == call - 1));
    allocator.fail_at = 0;
    test_io_plan(TEST_IO_NONE, 0);
    sample_close(db);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add_loop(every_stored_fence_and_every_commit_can_be_restored, 2);
    test_add_loop(a_handle_seeks_back_and_forth_across_migrations_and_refreshes_to_the_end, 2);
    test_add_loop(a_seek_that_fails_at_any_allocation_can_be_made_again, 2);
    test_add(a_visit_starts_after_a_time_and_is_stopped_by_a_record_that_has_nothing_for_it);
    test_add(changes_come_with_their_notes_and_what_they_replace);
    test_add_loop(a_note_is_text_of_a_stated_length, 2);
    test_add(the_oldest_retained_commit_is_whole_and_the_one_before_it_is_gone);
    test_add(a_restore_by_time_has_what_was_committed_by_then);
    test_add(a_restore_starts_a_timeline_that_shares_no_later_id_and_no_subscriber);
    test_add_loop(history_is_dropped_by_bytes_by_age_and_when_it_is_turned_off, 2);
    test_add(a_restore_that_the_writer_overtakes_is_exact_or_leaves_nothing);
    test_add_loop(a_restore_that_fails_at_any_allocation_or_write_leaves_no_folder, 2);
}
