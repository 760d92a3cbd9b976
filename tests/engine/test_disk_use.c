/* How much is written, and how large the folder grows, whatever its readers do. */
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/log_files.h"
#include "tests/support/meddler.h"
#include "tests/support/readings.h"
#include "tests/support/records.h"

#include <stdio.h>

typedef struct Mover {
    float at[2];
    uint64_t tick;
} Mover;

enum { ROW_BYTES = sizeof(orr_entity) + sizeof(Mover), MIB = 1 << 20 };

static orr_db *db;
static orr_component mover;
static orr_query *query;
static size_t mover_count;
static uint64_t largest_size;

static void open_movers(orr_options options, uint32_t storage, size_t count)
{
    orr_archetype archetype;
    orr_txn *txn;
    options.struct_size = sizeof options;
    options.flags |= ORR_OPEN_CREATE;
    EXPECT_OK(orr_open(test_path("db"), &options, &db));
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Mover", .id = &mover, .storage = storage,
                                  FIELDS(FIELD("at", ORR_VEC2F), FIELD("tick", ORR_U64)))),
                   ARCHETYPES(ORR_ARCHETYPE("Movers", &archetype, "Mover")))));
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    EXPECT_OK(orr_spawn_many(txn, archetype, count, NULL, 0, NULL));
    EXPECT_OK(orr_txn_commit(txn, NULL));
    const orr_term term = {mover, ORR_WRITE};
    EXPECT_OK(
        orr_query_create(db, &ORR_INIT(orr_query_desc, .terms = &term, .term_count = 1), &query));
    mover_count = count;
    test_settle(db);
}

/* Moves every `stride`th, though it opens each chunk for writing. */
static void tick(size_t stride)
{
    const uint64_t number = orr_current_tick(db) + 1;
    orr_batch *batch;
    size_t next = number * 7 % stride;
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    for (; orr_batch_next(batch); next -= orr_batch_count(batch)) {
        Mover *movers = orr_batch_write(batch, 0);
        for (; next < orr_batch_count(batch); next += stride) {
            movers[next].tick = number;
        }
    }
    EXPECT_OK(orr_batch_close(batch));
    EXPECT_OK(orr_fence(db, NULL));
}

START_TEST(a_tick_that_changes_one_in_a_thousand_writes_at_most_five_times_the_change)
{
    open_movers((orr_options){0}, ORR_SINGLE_VERSION, 100000);
    const uint64_t checkpoints = test_stats(db).checkpoints;
    size_t ticks = 0;
    test_io_plan(TEST_IO_NONE, 0);
    for (; test_stats(db).checkpoints == checkpoints; ticks++) {
        tick(1000);
        test_settle(db);
    }
    EXPECT_MSG(test_io_bytes() <= 5 * ticks * 100 * ROW_BYTES, "%zu bytes in %zu ticks",
               test_io_bytes(), ticks);
    EXPECT_OK(orr_close(db));
}
END_TEST

static uint64_t bytes_of_tick(size_t stride)
{
    orr_fence_stats stats = ORR_INIT(orr_fence_stats);
    tick(stride);
    EXPECT_OK(orr_get_fence_stats(db, &stats));
    return stats.bytes_handed_off;
}

START_TEST(a_tick_that_changes_everything_stores_no_ids)
{
    open_movers((orr_options){0}, ORR_SINGLE_VERSION, 100000);
    const uint64_t bytes = bytes_of_tick(1);
    EXPECT(bytes > mover_count * sizeof(Mover) && bytes < mover_count * sizeof(Mover) * 101 / 100);
    EXPECT_OK(orr_close(db));
}
END_TEST

START_TEST(transient_movers_and_fences_between_store_intervals_write_nothing)
{
    open_movers((orr_options){.store_interval = 3}, _i == 0 ? ORR_SINGLE_VERSION : ORR_TRANSIENT,
                10000);
    for (uint64_t number = 1; number <= 7; number++) {
        const uint64_t bytes = bytes_of_tick(1);
        EXPECT(number % 3 != 0 ? bytes == 0
               : _i == 0       ? bytes > 10000 * sizeof(Mover)
                               : bytes < 100);
    }
    test_settle(db);
    orr_db *reader = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
    EXPECT_EQ(orr_current_tick(reader), 6);
    const uint64_t hash = test_hash(db);
    EXPECT_OK(orr_close(db));
    EXPECT_OK(orr_refresh(reader));
    EXPECT(orr_current_tick(reader) == 7 && test_hash(reader) == hash);
    EXPECT_OK(orr_close(reader));
}
END_TEST

/* Through more checkpoints than a reader's pages outlast. */
static void tick_for_long(void)
{
    for (const uint64_t end = test_stats(db).checkpoints + 5; test_stats(db).checkpoints < end;) {
        tick(1);
        test_settle(db);
        largest_size = ORR_MAX(largest_size, test_stats(db).file_bytes);
    }
}

START_TEST(a_slow_backup_or_shell_neither_stops_the_server_nor_grows_its_files)
{
    const uint64_t world = (uint64_t)100000 * ROW_BYTES;
    open_movers((orr_options){.map_bytes = 4 * world, .backlog_bytes = 4 * world},
                ORR_SINGLE_VERSION, 100000);
    test_meddler meddler = {.act = tick_for_long};
    const orr_options options = test_meddled_options(&meddler);
    orr_db *reader;
    /* By its twentieth allocation, either has pinned the checkpoint and has yet to read its rows.
     */
    meddler.calls_left = _i == 0 ? 20 : 0;
    EXPECT_OK(orr_open(test_path("db"), &options, &reader));
    if (_i == 1) {
        meddler.calls_left = 20;
        EXPECT_OK(orr_backup(reader, test_path("copy")));
        EXPECT_OK(orr_close(reader));
        reader = test_open(test_path("copy"), ORR_OPEN_READ_ONLY);
    }
    EXPECT(orr_current_tick(db) > 20 && test_hash(reader) == test_hash(db));
    EXPECT_OK(orr_health(db));
    EXPECT_MSG(largest_size < 24 * world, "the folder had %llu bytes",
               (unsigned long long)largest_size);
    EXPECT_OK(orr_close(reader));
    EXPECT_OK(orr_compact(db));
    EXPECT(test_stats(db).file_bytes < world + world / 10);
    tick(1);
    EXPECT_OK(orr_check(db, NULL, NULL));
    EXPECT_OK(orr_close(db));
}
END_TEST

/* With retention off or by bytes, and with or without a reader and a feed that never move. */
START_TEST(the_folders_size_levels_off)
{
    const uint64_t kept = _i % 2 ? 2 * MIB : 0, backlog = MIB;
    const size_t ticks = test_scale(10000);
    open_movers((orr_options){.backlog_bytes = backlog}, ORR_SINGLE_VERSION, 2000);
    test_retain(db, 0, kept);
    orr_db *reader = _i >= 2 ? test_open(test_path("db"), ORR_OPEN_READ_ONLY) : NULL;
    orr_feed *feed = NULL;
    EXPECT_OK(reader != NULL ? orr_feed_open(reader, NULL, &feed) : ORR_OK);
    uint64_t largest[2] = {0};
    for (size_t done = 0; done < ticks; done++) {
        tick(20);
        if (done % 50 == 0) {
            test_settle(db);
            largest[2 * done / ticks] =
                ORR_MAX(largest[2 * done / ticks], test_stats(db).file_bytes);
        }
    }
    printf("%zu ticks logged %llu bytes; the folder had at most %llu in the first half, and %llu "
           "in the second\n",
           ticks, (unsigned long long)test_stats(db).logged_bytes, (unsigned long long)largest[0],
           (unsigned long long)largest[1]);
    fflush(stdout);
    EXPECT(largest[1] <= largest[0] + largest[0] / 5 &&
           largest[1] < kept + backlog + 3 * (uint64_t)MIB);
    EXPECT(test_stats(db).logged_bytes > 4 * largest[1]);
    if (reader != NULL) {
        orr_log_record record = ORR_INIT(orr_log_record);
        orr_status status;
        while ((status = orr_feed_next(feed, 0, &record)) == ORR_OK && record.kind != 0) {
        }
        EXPECT_REFUSED(status, ORR_GONE, "start again");
        test_settle(db);
        EXPECT_OK(orr_refresh(reader));
        EXPECT_EQ(test_hash(reader), test_hash(db));
    }
    EXPECT_OK(orr_close(reader));
    EXPECT_OK(orr_close(db));
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add(a_tick_that_changes_one_in_a_thousand_writes_at_most_five_times_the_change);
    test_add(a_tick_that_changes_everything_stores_no_ids);
    test_add_loop(transient_movers_and_fences_between_store_intervals_write_nothing, 2);
    test_add_loop(a_slow_backup_or_shell_neither_stops_the_server_nor_grows_its_files, 2);
    test_add_loop(the_folders_size_levels_off, 4);
}
