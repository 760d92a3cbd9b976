/* The journal, checkpoints, the queue and copies, on a disk that works. */
#include "tests/support/allocator.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/store_script.h"
#include "tests/support/test.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KIB = 1024, MIB = 1024 * 1024 };

static orr_heap heap;

static uint64_t append(orr_store *store, size_t size)
{
    static const uint8_t zeros[4 * KIB];
    uint64_t sequence;
    EXPECT_OK(orr_store_append(store, zeros, size, &sequence));
    return sequence;
}

static void put_blocks(orr_checkpoint *checkpoint, uint64_t count, uint64_t filler)
{
    for (uint64_t key = 0; key < count; key++) {
        void *buffer;
        EXPECT_OK(orr_checkpoint_put(checkpoint, key, ORR_BLOCK_MAX, &buffer));
        memset(buffer, (uint8_t)filler, ORR_BLOCK_MAX);
    }
}

static void submit_blocks(orr_store *store, uint64_t count, uint64_t filler)
{
    orr_checkpoint *checkpoint;
    EXPECT_OK(orr_checkpoint_begin(&heap, store, &checkpoint));
    put_blocks(checkpoint, count, filler);
    orr_checkpoint_submit(checkpoint);
}

typedef struct census {
    orr_store_extent extent;
    size_t blocks;
    uint8_t filler;
} census;

static orr_status count_block(void *context, uint64_t key, const void *bytes, size_t size)
{
    census *found = context;
    EXPECT_EQ(key, found->blocks++);
    found->filler = ((const uint8_t *)bytes)[size - 1];
    return ORR_OK;
}

static census take_census(orr_store *store)
{
    census found = {0};
    const orr_store_visitor visitor = {.block = count_block, .context = &found};
    EXPECT_OK(orr_store_read(store, &visitor, &found.extent));
    return found;
}

/* Leaves the writer's thread stuck in the flush of one record. */
static void stall_writer(orr_store *store)
{
    test_io_stall();
    append(store, 1);
    test_io_await_stalled();
}

START_TEST(holds_what_the_model_holds_across_reopenings)
{
    test_rng rng = test_rng_start(0);
    uint64_t step = 0;
    for (size_t round = 0; round < test_scale(12); round++) {
        orr_store *store = script_open(ORR_OPEN_CREATE);
        EXPECT_EQ(script_check(store), step);
        EXPECT_EQ(orr_store_durable_sequence(store), step);
        for (int part = 0; part < 3; part++) {
            const uint64_t last = step + test_below(&rng, 150);
            script_run(store, step + 1, last);
            step = last;
            EXPECT(script_check(store) <= step);
        }
        EXPECT_OK(orr_store_close(store));
    }
}
END_TEST

typedef struct long_records {
    uint8_t *bytes;
    size_t sizes[64];
} long_records;

static orr_status expect_record(void *context, uint64_t sequence, const void *bytes, size_t size)
{
    const long_records *records = context;
    EXPECT_EQ(size, records->sizes[sequence - 1]);
    EXPECT(memcmp(bytes, records->bytes + sequence, size) == 0);
    return ORR_OK;
}

START_TEST(records_and_their_lengths_may_span_values)
{
    /* The first record leaves 0 to 3 bytes of its value for the second one's length. */
    long_records records = {
        .sizes = {ORR_BLOCK_MAX - 2 - (size_t)_i, (size_t)3 * MIB, 0, 127, 128}};
    const size_t count = 5;
    records.bytes = malloc((size_t)4 * MIB);
    for (size_t at = 0; at < (size_t)4 * MIB; at++) {
        records.bytes[at] = (uint8_t)(at % 251);
    }
    orr_store *store = script_open(ORR_OPEN_CREATE);
    stall_writer(store);
    submit_blocks(store, 0, 0);
    memmove(records.sizes + 1, records.sizes, count * sizeof(size_t));
    for (uint64_t sequence = 2, given; sequence <= count + 1; sequence++) {
        EXPECT_OK(
            orr_store_append(store, records.bytes + sequence, records.sizes[sequence - 1], &given));
    }
    test_io_resume();
    EXPECT_OK(orr_store_wait(store, ORR_EVERYTHING));
    orr_store_extent extent;
    const orr_store_visitor visitor = {.journal_record = expect_record, .context = &records};
    EXPECT_OK(orr_store_read(store, &visitor, &extent));
    EXPECT_EQ(extent.last_sequence - extent.checkpoint_sequence, count);
    EXPECT_OK(orr_store_close(store));
    free(records.bytes);
}
END_TEST

START_TEST(data_is_flushed_before_the_meta_page_and_both_before_a_wait_ends)
{
    orr_store *store = script_open(ORR_OPEN_CREATE);
    test_io_plan(TEST_IO_NONE, 0);
    EXPECT_OK(orr_store_wait(store, append(store, 10)));
    const char *trace = test_io_trace();
    EXPECT(trace[0] == 'w' && strcmp(trace + strspn(trace, "w"), "fm") == 0);
    EXPECT_OK(orr_store_close(store));
}
END_TEST

START_TEST(a_record_that_nobody_waits_for_reaches_the_disk)
{
    orr_store *store = script_open(ORR_OPEN_CREATE);
    for (int round = 0; round < 3; round++) {
        for (const uint64_t sequence = append(store, 10);
             orr_store_durable_sequence(store) < sequence;) {
            usleep(100);
        }
        EXPECT_EQ(take_census(store).extent.last_sequence, round + 1);
        usleep(8000);
    }
    EXPECT_OK(orr_store_close(store));
}
END_TEST

START_TEST(queued_checkpoints_merge_and_drop_the_records_that_they_cover)
{
    orr_store *store;
    const orr_store_options options = {.flags = ORR_OPEN_CREATE};
    EXPECT_OK(orr_store_open(&heap, test_path("db"), &options, &store));
    stall_writer(store);
    for (uint64_t round = 1; round <= 200; round++) {
        append(store, 1000);
        EXPECT(orr_store_journal_bytes(store) >= 1000);
        submit_blocks(store, 8, round);
        EXPECT_EQ(orr_store_journal_bytes(store), 0);
        EXPECT_OK(orr_store_wait_checkpoints(store, round));
        EXPECT(heap.bytes < (size_t)3 * 8 * ORR_BLOCK_MAX);
    }
    EXPECT_EQ(orr_store_get_stats(store).queued_bytes, 2 + 8 * ORR_BLOCK_MAX);
    EXPECT_EQ(orr_store_durable_sequence(store), 0);
    test_io_resume();
    EXPECT_OK(orr_store_wait_checkpoints(store, 0));
    const orr_store_stats stats = orr_store_get_stats(store);
    EXPECT(stats.disk_commits == 2 && stats.queued_bytes == 0);
    EXPECT_EQ(stats.file_bytes, test_file_size(test_path("db/data.mdb")));
    const census found = take_census(store);
    EXPECT(found.blocks == 8 && found.filler == 200 && found.extent.checkpoint_sequence == 201);
    EXPECT_OK(orr_store_close(store));
    EXPECT_EQ(heap.bytes, 0);
}
END_TEST

START_TEST(of_two_puts_of_a_key_the_later_wins_and_an_abandoned_one_is_nothing)
{
    orr_store *store = script_open(ORR_OPEN_CREATE);
    orr_checkpoint *checkpoint;
    EXPECT_OK(orr_checkpoint_begin(&heap, store, &checkpoint));
    for (uint64_t filler = 1; filler <= 5; filler++) {
        put_blocks(checkpoint, 3, filler);
    }
    orr_checkpoint_submit(checkpoint);
    EXPECT_OK(orr_checkpoint_begin(&heap, store, &checkpoint));
    put_blocks(checkpoint, 9, 9);
    void *buffer;
    EXPECT_STATUS(orr_checkpoint_put(checkpoint, 0, ORR_BLOCK_MAX + 1, &buffer), ORR_LIMIT);
    orr_checkpoint_abandon(checkpoint);
    EXPECT_OK(orr_store_wait(store, ORR_EVERYTHING));
    const census found = take_census(store);
    EXPECT(found.blocks == 3 && found.filler == 5);
    EXPECT_OK(orr_store_close(store));
}
END_TEST

START_TEST(a_steady_run_reuses_buffers_and_pages)
{
    test_allocator allocator = {0};
    heap = (orr_heap)TEST_HEAP(&allocator);
    orr_store *store = script_open(ORR_OPEN_CREATE);
    orr_store *idle_reader = script_open(ORR_OPEN_READ_ONLY);
    take_census(idle_reader);
    const size_t rounds = test_scale(150);
    for (uint64_t round = 0; round < rounds; round++) {
        EXPECT_OK(orr_store_wait(store, append(store, round * 131 % 4000)));
        submit_blocks(store, 16, round);
        EXPECT_OK(orr_store_wait_checkpoints(store, 0));
    }
    EXPECT_EQ(allocator.calls, 16 + rounds);
    EXPECT(orr_store_get_stats(store).file_bytes < (size_t)5 * 16 * ORR_BLOCK_MAX);
    EXPECT_OK(orr_store_close(idle_reader));
    EXPECT_OK(orr_store_close(store));
}
END_TEST

typedef struct committers {
    orr_store *store;
    pthread_mutex_t lock;
    size_t commits_each;
    _Atomic uint64_t appended;
} committers;

static uint64_t append_in_turn(committers *all)
{
    pthread_mutex_lock(&all->lock);
    const uint64_t sequence = append(all->store, 998);
    all->appended = sequence;
    pthread_mutex_unlock(&all->lock);
    return sequence;
}

static void *commit_durably(void *context)
{
    committers *all = context;
    for (size_t done = 0; done < all->commits_each; done++) {
        const uint64_t sequence = append_in_turn(all);
        EXPECT_OK(orr_store_wait(all->store, sequence));
        EXPECT(orr_store_durable_sequence(all->store) >= sequence);
    }
    return NULL;
}

static void *commit_and_throttle(void *context)
{
    committers *all = context;
    for (size_t done = 0; done < all->commits_each; done++) {
        append_in_turn(all);
        EXPECT_OK(orr_store_throttle(all->store));
    }
    return NULL;
}

START_TEST(concurrent_commits_share_a_flush)
{
    pthread_t threads[8];
    committers all = {script_open(ORR_OPEN_CREATE), PTHREAD_MUTEX_INITIALIZER, _i == 0 ? 1 : 100,
                      0};
    stall_writer(all.store);
    for (size_t at = 0; at < ORR_COUNT_OF(threads); at++) {
        EXPECT(pthread_create(&threads[at], NULL, commit_durably, &all) == 0);
    }
    test_await_count(&all.appended, 1 + ORR_COUNT_OF(threads));
    test_io_resume();
    for (size_t at = 0; at < ORR_COUNT_OF(threads); at++) {
        pthread_join(threads[at], NULL);
    }
    EXPECT(all.commits_each > 1 || orr_store_get_stats(all.store).disk_commits == 2);
    EXPECT_EQ(take_census(all.store).extent.last_sequence, 1 + 8 * all.commits_each);
    EXPECT_OK(orr_store_close(all.store));
}
END_TEST

START_TEST(a_slow_disk_holds_commits_back_at_the_queue_limit)
{
    committers all = {.lock = PTHREAD_MUTEX_INITIALIZER, .commits_each = 500};
    const orr_store_options options = {.flags = ORR_OPEN_CREATE, .queue_bytes = 20500};
    EXPECT_OK(orr_store_open(&heap, test_path("db"), &options, &all.store));
    stall_writer(all.store);
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, commit_and_throttle, &all) == 0);
    test_await_count(&all.appended, 22);
    usleep(20000);
    EXPECT_EQ(all.appended, 22);
    test_io_resume();
    pthread_join(thread, NULL);
    EXPECT(orr_store_get_stats(all.store).queued_bytes <= options.queue_bytes);
    EXPECT_OK(orr_store_close(all.store));
}
END_TEST

static orr_store *open_copy(void)
{
    orr_store *copy;
    EXPECT_OK(orr_store_open(&heap, test_path("copy"), &(orr_store_options){0}, &copy));
    return copy;
}

START_TEST(a_backup_is_whole_compact_and_flushed)
{
    orr_store *store = script_open(ORR_OPEN_CREATE);
    script_run(store, 1, 600);
    EXPECT_OK(orr_store_backup(store, test_path("copy"), NULL));
    EXPECT(test_file_size(test_path("copy/data.mdb")) < test_file_size(test_path("db/data.mdb")));
    orr_store *copy = open_copy();
    EXPECT(memcmp(orr_store_uuid(copy), orr_store_uuid(store), ORR_UUID_SIZE) == 0);
    EXPECT_EQ(script_check(copy), 600);
    script_run(copy, 601, 700);
    EXPECT_OK(orr_store_wait(copy, ORR_EVERYTHING));
    EXPECT_EQ(script_check(copy), 700);
    EXPECT_OK(orr_store_close(copy));

    EXPECT(mkdir(test_path("empty"), 0755) == 0);
    test_io_plan(TEST_IO_NONE, 0);
    EXPECT_OK(orr_store_backup(store, test_path("empty"), NULL));
    EXPECT(strstr(test_io_trace(), "wfmdd") != NULL);
    EXPECT_REFUSED(orr_store_backup(store, test_path("copy"), NULL), ORR_EXISTS, "new or empty");
    EXPECT_STATUS(orr_store_backup(store, test_path("db"), NULL), ORR_EXISTS);
    EXPECT_STATUS(orr_store_backup(store, test_path("db/data.mdb"), NULL), ORR_EXISTS);
    EXPECT_REFUSED(orr_store_backup(store, test_path("no/such"), NULL), ORR_NOT_FOUND, "no/such");
    EXPECT_EQ(script_check(store), 600);
    EXPECT_OK(orr_store_close(store));
}
END_TEST

START_TEST(an_export_has_the_given_identity_and_goes_on_from_its_sequence)
{
    const uint64_t blocks = 2100; /* More than one LMDB transaction takes. */
    uint8_t uuid[ORR_UUID_SIZE];
    EXPECT_OK(orr_uuid_generate(uuid));
    orr_checkpoint *checkpoint;
    EXPECT_OK(orr_checkpoint_begin(&heap, NULL, &checkpoint));
    put_blocks(checkpoint, blocks, 7);
    EXPECT_OK(orr_store_export(checkpoint, uuid, 41, test_path("copy"), NULL));
    orr_checkpoint_abandon(checkpoint);
    orr_store *copy = open_copy();
    EXPECT(memcmp(orr_store_uuid(copy), uuid, sizeof uuid) == 0);
    const census found = take_census(copy);
    EXPECT(found.blocks == blocks && found.filler == 7 && found.extent.checkpoint_sequence == 41);
    EXPECT_EQ(append(copy, 1), 42);
    EXPECT_OK(orr_store_close(copy));
    EXPECT_EQ(heap.bytes, 0);
}
END_TEST

void test_register(void)
{
    test_add(holds_what_the_model_holds_across_reopenings);
    test_add_loop(records_and_their_lengths_may_span_values, 4);
    test_add(data_is_flushed_before_the_meta_page_and_both_before_a_wait_ends);
    test_add(a_record_that_nobody_waits_for_reaches_the_disk);
    test_add(queued_checkpoints_merge_and_drop_the_records_that_they_cover);
    test_add(of_two_puts_of_a_key_the_later_wins_and_an_abandoned_one_is_nothing);
    test_add(a_steady_run_reuses_buffers_and_pages);
    test_add_loop(concurrent_commits_share_a_flush, 2);
    test_add(a_slow_disk_holds_commits_back_at_the_queue_limit);
    test_add(a_backup_is_whole_compact_and_flushed);
    test_add(an_export_has_the_given_identity_and_goes_on_from_its_sequence);
}
