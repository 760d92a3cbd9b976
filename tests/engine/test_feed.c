/* The feed, and handles that follow it or their folder. */
#include "tests/support/allocator.h"
#include "tests/support/chronicle.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/log_files.h"
#include "tests/support/records.h"
#include "tests/support/sample_db.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static chronicle run;
static chronicle_notes notes;

static orr_feed *subscribe(orr_db *source, orr_db *follower)
{
    const orr_position position = test_position(follower);
    orr_feed *feed;
    EXPECT_OK(orr_feed_open(source, &position, &feed));
    return feed;
}

static orr_log_record next_record(orr_feed *feed, double seconds)
{
    orr_log_record record = ORR_INIT(orr_log_record);
    EXPECT_OK(orr_feed_next(feed, seconds, &record));
    return record;
}

static void apply(orr_db *db, orr_log_record record)
{
    EXPECT_OK(orr_apply(db, record.bytes, record.size, NULL, NULL));
}

static orr_db *open_follower(orr_db *leader, const orr_options *options)
{
    orr_db *follower;
    EXPECT_OK(orr_backup(leader, test_path("follower")));
    EXPECT_OK(orr_open(test_path("follower"),
                       options != NULL ? options : &ORR_INIT(orr_options, .flags = ORR_OPEN_FOLLOW),
                       &follower));
    return follower;
}

static void follow_to_the_end(orr_feed *feed, orr_db *follower)
{
    for (orr_log_record record; (record = next_record(feed, 0)).kind != 0;) {
        EXPECT_EQ(record.position.record, test_position(follower).record + 1);
        EXPECT_EQ(record.tick, chronicle_entry_of(&notes, record.position.record)->tick);
        apply(follower, record);
        chronicle_expect(follower, &notes, record.position.record);
    }
}

/* A follower with a folder of its own, or a read-only handle that applies in memory. */
START_TEST(a_follower_has_the_leaders_world_at_every_record)
{
    const orr_options small =
        ORR_INIT(orr_options, .flags = _i == 0 ? ORR_OPEN_FOLLOW : ORR_OPEN_READ_ONLY,
                 .journal_bytes = 3000);
    notes.has_town = true;
    chronicle_open(&run, test_path("db"),
                   (orr_options){.flags = ORR_OPEN_ASYNC,
                                 .journal_bytes = 5000,
                                 .store_interval = 1 + (uint64_t)_i},
                   &notes, 0);
    orr_db *follower = open_follower(run.db, &small);
    orr_feed *feed = subscribe(run.db, follower);
    for (size_t step = 0; step < test_scale(400); step++) {
        chronicle_step(&run);
        if (step % 10 == 0) {
            chronicle_do(&run, step % 100 == 0 ? CHRONICLE_MIGRATION : CHRONICLE_FENCE);
            test_settle(run.db);
            follow_to_the_end(feed, follower);
        }
        if (step % 130 == 0 && _i == 0) {
            sample_close(follower);
            EXPECT_OK(orr_open(test_path("follower"), &small, &follower));
        }
    }
    chronicle_do(&run, CHRONICLE_CLOSE);
    const uint64_t last = test_position(follower).record;
    sample_close(follower);
    EXPECT_EQ(chronicle_expect_recovered(test_path("follower"), &notes, _i == 0 ? last : 0),
              _i == 0 ? last : 3);
}
END_TEST

START_TEST(a_refresh_keeps_up_through_everything_and_loads_nothing_again)
{
    notes.has_town = true;
    chronicle_open(&run, test_path("db"), (orr_options){.journal_bytes = 5000}, &notes, 1);
    orr_db *reader = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
    const orr_reader *loaded = reader->reader;
    for (size_t round = 0; round < test_scale(100); round++) {
        for (uint32_t left = test_below(&run.rng, 8); left > 0; left--) {
            chronicle_step(&run);
        }
        test_settle(run.db);
        EXPECT_OK(orr_refresh(reader));
        chronicle_expect(reader, &notes, run.record);
        EXPECT(reader->reader == loaded);
    }
    chronicle_do(&run, CHRONICLE_CLOSE);
    EXPECT_OK(orr_refresh(reader));
    chronicle_expect(reader, &notes, run.record);
    sample_close(reader);
}
END_TEST

START_TEST(a_refresh_brings_matrices_and_trees_in_local_space_up_to_date)
{
    orr_db *db = test_open(test_path("db"), ORR_OPEN_CREATE);
    orr_component hull;
    orr_archetype ship;
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD(
                       "Hull", .id = &hull, .storage = _i == 0 ? ORR_SINGLE_VERSION : ORR_TRANSIENT,
                       FIELDS(FIELD("at", ORR_VEC3F,
                                    .spatial = _i == 0 ? ORR_SPATIAL_STATIC : ORR_SPATIAL_DYNAMIC,
                                    .space = ORR_SPACE_LOCAL)))),
                   ARCHETYPES(ORR_ARCHETYPE("Ship", &ship, "Hull", "LocalTransform")))));
    orr_db *reader = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
    orr_entity ships[2];
    orr_txn *txn = sample_begin(db, 0);
    EXPECT_OK(orr_spawn_many(txn, ship, 2, NULL, 0, ships));
    EXPECT_OK(orr_reparent(txn, ships[1], ships[0], 0));
    for (int x = 10; x <= 30; x += 10) {
        const orr_transform moved = ORR_TRANSFORM_AT((float)x, 0, 0);
        orr_results found = ORR_INIT(orr_results);
        EXPECT_OK(orr_set(txn, ships[0], ORR_LOCAL_TRANSFORM, &moved, sizeof moved));
        sample_commit(txn);
        EXPECT_OK(orr_refresh(reader));
        txn = sample_begin(reader, 0);
        EXPECT_OK(orr_search_box(txn, hull, (double[]){x - 1, -1, -1}, (double[]){x + 1, 1, 1},
                                 NULL, &found));
        EXPECT_EQ(found.count, 2);
        orr_results_free(&found);
        orr_txn_rollback(txn);
        txn = sample_begin(db, 0);
    }
    sample_close(reader);
    EXPECT_OK(orr_close(db));
}
END_TEST

static void count_up(void *context)
{
    orr_db *db = sample_open(test_path("db"), &ORR_INIT(orr_options, .journal_bytes = 20000));
    _Atomic uint64_t *committed = context;
    for (const orr_entity trader = sample_spawn_now(db, TRADER, 0);; usleep(20)) {
        sample_set_now(db, trader, PURSE, (int32_t)*committed + 1);
        ++*committed;
    }
}

static bool expect_one_more(void *context, const orr_log_change *change)
{
    int32_t *amount = context;
    EXPECT(change->kind == ORR_CHANGE_SET && change->component == PURSE);
    EXPECT_EQ(((const sample_value *)change->before)->amount, *amount);
    EXPECT_EQ(((const sample_value *)change->after)->amount, ++*amount);
    return true;
}

START_TEST(a_copy_and_its_feed_leave_no_gap_and_no_overlap)
{
    _Atomic uint64_t *committed = test_shared_memory(sizeof *committed);
    const pid_t writer = test_child_start(count_up, committed);
    test_await_count(committed, 1);
    for (size_t round = 0; round < test_scale(30); round++) {
        orr_db *reader = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
        const int32_t first = sample_get_now(reader, 1, PURSE);
        int32_t amount = first;
        orr_feed *feed;
        EXPECT_OK(orr_feed_open(reader, NULL, &feed));
        for (int left = 5; left > 0; left--) {
            const orr_log_record record = next_record(feed, INFINITY);
            EXPECT_OK(orr_apply(reader, record.bytes, record.size, expect_one_more, &amount));
        }
        EXPECT(amount == first + 5 && sample_get_now(reader, 1, PURSE) == amount);
        EXPECT_OK(orr_close(reader));
    }
    EXPECT(test_child_kill(writer));
}
END_TEST

static void *await_commit(void *feed)
{
    EXPECT_EQ(next_record(feed, INFINITY).kind, ORR_RECORD_COMMIT);
    return NULL;
}

START_TEST(a_feed_gives_a_record_only_once_it_is_durable)
{
    orr_db *db = sample_open(test_path("db"), &ORR_INIT(orr_options, .flags = ORR_OPEN_ASYNC));
    orr_feed *feed;
    pthread_t thread;
    EXPECT_OK(orr_feed_open(db, NULL, &feed));
    test_io_stall();
    sample_spawn_now(db, TRADER, 1);
    test_io_await_stalled();
    EXPECT_EQ(next_record(feed, 0.01).kind, 0);
    EXPECT(pthread_create(&thread, NULL, await_commit, feed) == 0);
    test_io_resume();
    pthread_join(thread, NULL);
    EXPECT_REFUSED(orr_feed_next(feed, NAN, &ORR_INIT(orr_log_record)), ORR_INVALID, "seconds");
    orr_feed_close(feed);
    EXPECT_STATUS(orr_feed_next(feed, 0, &ORR_INIT(orr_log_record)), ORR_INVALID);
    sample_close(db);
}
END_TEST

static orr_log_record copy_of(orr_log_record record)
{
    record.bytes = memcpy(malloc(record.size), record.bytes, record.size);
    return record;
}

START_TEST(only_the_next_record_is_taken_and_the_last_again_is_harmless)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    orr_db *follower = open_follower(db, NULL);
    orr_feed *feed = subscribe(db, follower);
    sample_set_now(db, sample_spawn_now(db, TRADER, 1), PURSE, 2);
    const orr_log_record first = copy_of(next_record(feed, 0)), second = next_record(feed, 0);
    EXPECT_REFUSED(orr_apply(follower, second.bytes, second.size, NULL, NULL), ORR_DIVERGED,
                   "the next record is");
    EXPECT_REFUSED(orr_apply(db, first.bytes, first.size, NULL, NULL), ORR_INVALID, "follower");
    for (size_t at = 0; at < first.size; at++) {
        EXPECT_STATUS(orr_apply(follower, first.bytes, at, NULL, NULL), ORR_CORRUPT);
        ((uint8_t *)first.bytes)[at] ^= 1;
        EXPECT_STATUS(orr_apply(follower, first.bytes, first.size, NULL, NULL), ORR_CORRUPT);
        ((uint8_t *)first.bytes)[at] ^= 1;
    }
    orr_txn *txn = sample_begin(follower, 0);
    EXPECT_STATUS(orr_spawn(txn, 0, &(orr_entity){0}), ORR_READ_ONLY);
    EXPECT_STATUS(orr_apply(follower, first.bytes, first.size, NULL, NULL), ORR_BUSY);
    orr_txn_rollback(txn);
    EXPECT_REFUSED(orr_fence(follower, NULL), ORR_READ_ONLY, "promoted");
    apply(follower, first);
    apply(follower, first);
    apply(follower, second);
    EXPECT_STATUS(orr_apply(follower, first.bytes, first.size, NULL, NULL), ORR_DIVERGED);
    EXPECT_EQ(test_hash(follower), test_hash(db));
    free((void *)first.bytes);
    sample_close(follower);
    sample_close(db);
}
END_TEST

START_TEST(a_subscriber_of_another_history_is_told_to_start_again)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    EXPECT_OK(orr_backup(db, test_path("fork")));
    sample_close(db);
    orr_db *sides[2];
    orr_feed *feed;
    for (size_t at = 0; at < 2; at++) {
        sides[at] = sample_open(test_path(at == 0 ? "db" : "fork"), NULL);
        while (test_position(sides[at]).record < 6) {
            sample_spawn_now(sides[at], TRADER, 1);
        }
    }
    orr_position position = test_position(sides[1]);
    EXPECT_REFUSED(orr_feed_open(sides[0], &position, &feed), ORR_DIVERGED, "another history");
    orr_db *follower = open_follower(sides[1], NULL);
    EXPECT_OK(orr_feed_open(sides[0], NULL, &feed));
    sample_spawn_now(sides[0], TRADER, 1);
    const orr_log_record record = next_record(feed, 0);
    EXPECT_REFUSED(orr_apply(follower, record.bytes, record.size, NULL, NULL), ORR_DIVERGED,
                   "another history");
    position.record += 100;
    EXPECT_REFUSED(orr_feed_open(sides[0], &position, &feed), ORR_DIVERGED, "beyond the end");
    sample_close(follower);
    sample_close(sides[0]);
    sample_close(sides[1]);
}
END_TEST

START_TEST(a_promoted_follower_goes_on_and_gives_out_no_id_that_it_has_seen)
{
    orr_heap heap = {0};
    orr_map seen = {0};
    notes.has_town = true;
    chronicle_open(&run, test_path("db"), (orr_options){.max_lag = ORR_NO_LAG}, &notes, 2);
    orr_db *follower = open_follower(run.db, NULL);
    orr_feed *feed = subscribe(run.db, follower);
    for (size_t step = 0; step < 300; step++) {
        chronicle_step(&run);
        for (size_t at = 0; at < run.count; at++) {
            EXPECT_OK(orr_map_set(&heap, &seen, run.entities[at].id, 1));
        }
    }
    follow_to_the_end(feed, follower);
    EXPECT_REFUSED(orr_promote(run.db), ORR_INVALID, "ORR_OPEN_FOLLOW");
    EXPECT_OK(orr_close(run.db));
    EXPECT_OK(orr_promote(follower));
    orr_txn *txn = sample_begin(follower, 0);
    for (size_t left = 2 * seen.count; left > 0; left--) {
        orr_entity entity;
        EXPECT_OK(orr_spawn(txn, 0, &entity));
        EXPECT(orr_map_find(&seen, entity) == NULL);
    }
    orr_txn_rollback(txn);
    chronicle_adopt(&run, follower, &notes, 3);
    for (size_t step = 0; step < 100; step++) {
        chronicle_step(&run);
    }
    test_settle(follower);
    EXPECT_EQ(chronicle_expect_recovered(test_path("follower"), &notes, run.record), run.record);
    chronicle_do(&run, CHRONICLE_CLOSE);
    orr_map_free(&seen);
}
END_TEST

static bool count_change(void *context, const orr_log_change *change)
{
    (void)change;
    return ++*(size_t *)context > 0;
}

START_TEST(a_record_is_applied_whole_or_not_at_all_when_memory_runs_out)
{
    test_allocator allocator = {0};
    notes.has_town = true;
    chronicle_open(&run, test_path("db"), (orr_options){.max_lag = ORR_NO_LAG}, &notes, 4);
    orr_db *follower =
        open_follower(run.db, &ORR_INIT(orr_options, .flags = ORR_OPEN_FOLLOW, .workers = 1,
                                        .allocate = test_allocate, .release = test_release,
                                        .allocator_context = &allocator));
    orr_feed *feed = subscribe(run.db, follower);
    for (uint32_t step = 0; step < 30; step++) {
        chronicle_do(&run, CHRONICLE_COMMIT + step % 5);
    }
    for (orr_log_record record; (record = next_record(feed, 0)).kind != 0;) {
        size_t changes = 0;
        for (size_t call = 1;; call++) {
            allocator.fail_at = allocator.calls + call;
            const orr_status status =
                orr_apply(follower, record.bytes, record.size, count_change, &changes);
            allocator.fail_at = 0;
            if (status == ORR_OK) {
                break;
            }
            EXPECT_STATUS(status, ORR_NO_MEMORY);
            if (test_position(follower).record < record.position.record) {
                EXPECT_EQ(changes, 0);
                chronicle_expect(follower, &notes, record.position.record - 1);
            }
        }
        chronicle_expect(follower, &notes, record.position.record);
    }
    sample_close(follower);
    EXPECT(allocator.failures > 100 && allocator.live_bytes == 0);
    EXPECT_EQ(chronicle_expect_recovered(test_path("follower"), &notes, run.record), run.record);
    chronicle_do(&run, CHRONICLE_CLOSE);
}
END_TEST

START_TEST(a_database_in_memory_has_no_log_and_a_follower_needs_a_copy)
{
    orr_db *db = sample_open(NULL, NULL), *other;
    orr_feed *feed;
    EXPECT_REFUSED(orr_feed_open(db, NULL, &feed), ORR_UNSUPPORTED, "in memory");
    EXPECT_STATUS(orr_set_retention(db, &ORR_INIT(orr_retention, .seconds = 1)), ORR_UNSUPPORTED);
    EXPECT_OK(orr_compact(db));
    EXPECT_REFUSED(orr_open(test_path("db"),
                            &ORR_INIT(orr_options, .flags = ORR_OPEN_FOLLOW | ORR_OPEN_CREATE),
                            &other),
                   ORR_INVALID, "orr_backup");
    sample_close(db);
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add_loop(a_follower_has_the_leaders_world_at_every_record, 2);
    test_add(a_refresh_keeps_up_through_everything_and_loads_nothing_again);
    test_add_loop(a_refresh_brings_matrices_and_trees_in_local_space_up_to_date, 2);
    test_add(a_copy_and_its_feed_leave_no_gap_and_no_overlap);
    test_add(a_feed_gives_a_record_only_once_it_is_durable);
    test_add(only_the_next_record_is_taken_and_the_last_again_is_harmless);
    test_add(a_subscriber_of_another_history_is_told_to_start_again);
    test_add(a_promoted_follower_goes_on_and_gives_out_no_id_that_it_has_seen);
    test_add(a_record_is_applied_whole_or_not_at_all_when_memory_runs_out);
    test_add(a_database_in_memory_has_no_log_and_a_follower_needs_a_copy);
}
