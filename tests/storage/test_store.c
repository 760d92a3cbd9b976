/* The log, checkpoints and the queue, on a disk that works. */
#include "storage/disk/folder.h"
#include "storage/disk/new_file.h"
#include "tests/support/allocator.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/store_script.h"
#include "tests/support/test.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { MIB = 1024 * 1024 };

static orr_heap heap;
static uint8_t pattern[4 * MIB];

static void append(orr_store *store, size_t size)
{
    EXPECT_OK(
        orr_writer_append(&store->writer, &(orr_stored_record){ORR_RECORD_COMMIT, .body = pattern,
                                                               .body_size = size}));
}

static void put_blocks(orr_checkpoint *checkpoint, uint64_t count, uint64_t filler)
{
    for (uint64_t key = 0; key < count; key++) {
        void *buffer;
        EXPECT_OK(orr_checkpoint_put(checkpoint, key, ORR_BLOCK_MAX, &buffer));
        memset(buffer, (uint8_t)filler, ORR_BLOCK_MAX);
    }
}

typedef struct census {
    size_t blocks;
    size_t records;
    size_t bytes;
    uint64_t sequence;
} census;

static orr_status count_blocks(void *context, const orr_head *head, orr_block_source *blocks)
{
    *(census *)context = (census){blocks->list.count, .sequence = head->last.position.sequence};
    return ORR_OK;
}

static orr_status count_record(void *context, const orr_stored_record *record)
{
    census *found = context;
    EXPECT(memcmp(record->body, pattern, record->body_size) == 0);
    found->records++;
    found->bytes += record->body_size;
    return ORR_OK;
}

static census take_census(void)
{
    census found = {0};
    orr_reader reader = {.heap = &(orr_heap){0}, .folder = test_path("db")};
    EXPECT_OK(orr_reader_load(&reader, &(orr_log_visitor){count_blocks, count_record, &found}));
    orr_reader_close(&reader);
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
        EXPECT_EQ(script_check(), step);
        EXPECT_EQ(script_durable(store), step);
        for (int part = 0; part < 3; part++) {
            const uint64_t last = step + test_below(&rng, 60);
            script_run(store, step + 1, last);
            step = last;
            const uint64_t durable = script_durable(store), found = script_check();
            EXPECT(found >= durable && found <= step);
        }
        EXPECT_OK(orr_store_close(store));
    }
}
END_TEST

START_TEST(a_record_may_be_empty_or_larger_than_a_segment)
{
    static const size_t sizes[] = {0, 108, 109, (size_t)3 * MIB, ORR_CHECKSUM_PIECE - 22, 1, MIB};
    size_t total = 1;
    for (size_t at = 0; at < sizeof pattern; at++) {
        pattern[at] = (uint8_t)(at % 251);
    }
    orr_store *store = script_open(ORR_OPEN_CREATE);
    stall_writer(store);
    for (size_t at = 0; at < ORR_COUNT_OF(sizes); at++) {
        if (_i == 1) {
            test_io_resume();
            EXPECT_OK(orr_writer_wait(&store->writer, ORR_EVERYTHING));
        }
        append(store, sizes[at]);
        total += sizes[at];
    }
    test_io_resume();
    EXPECT_OK(orr_store_close(store));
    EXPECT(take_census().records == 1 + ORR_COUNT_OF(sizes) && take_census().bytes == total);
}
END_TEST

START_TEST(a_durable_commit_is_one_write_and_one_flush_and_then_the_tip)
{
    orr_store *store = script_open(ORR_OPEN_CREATE);
    for (uint64_t sequence = 1; sequence <= 20; sequence++) {
        test_io_plan(TEST_IO_NONE, 0);
        append(store, 10);
        EXPECT_OK(orr_writer_wait(&store->writer, sequence));
    }
    EXPECT_MSG(strcmp(test_io_trace(), "wfw") == 0, "the calls were %s", test_io_trace());
    EXPECT_OK(orr_store_close(store));
}
END_TEST

START_TEST(a_record_that_nobody_waits_for_reaches_the_disk)
{
    orr_store *store = script_open(ORR_OPEN_CREATE);
    for (uint64_t sequence = 1; sequence <= 3; sequence++) {
        for (append(store, 10); script_durable(store) < sequence;) {
            usleep(100);
        }
        EXPECT_EQ(take_census().records, sequence);
        usleep(8000);
    }
    EXPECT_OK(orr_store_close(store));
}
END_TEST

START_TEST(a_checkpoint_waits_for_its_records_and_an_abandoned_one_is_nothing)
{
    orr_store *store = script_open(ORR_OPEN_CREATE);
    orr_checkpointer *checkpointer = &store->checkpointer;
    put_blocks(orr_checkpointer_begin(checkpointer), 9, 9);
    orr_checkpointer_abandon(checkpointer);
    test_io_plan(TEST_IO_NONE, 0);
    stall_writer(store);
    put_blocks(orr_checkpointer_begin(checkpointer), 3, 5);
    orr_checkpointer_submit(checkpointer, (orr_record_date){0}, false);
    EXPECT(orr_checkpointer_begin(checkpointer) == NULL);
    append(store, 7);
    usleep(10000);
    EXPECT_EQ(test_io_calls(), 1);
    test_io_resume();
    EXPECT_OK(orr_store_close(store));
    const census found = take_census();
    EXPECT(found.blocks == 3 && found.sequence == 1 && found.records == 1 && found.bytes == 7);
}
END_TEST

START_TEST(a_steady_run_reuses_its_memory_pages_and_segments)
{
    test_allocator allocator = {0};
    orr_store *store;
    size_t early_calls = 0;
    heap = (orr_heap)TEST_HEAP(&allocator);
    EXPECT_OK(script_try_open(
        &heap, (orr_store_options){.flags = ORR_OPEN_CREATE, .journal_bytes = 8192}, &store));
    for (uint64_t round = 0; round < test_scale(150); round++) {
        append(store, round * 131 % 4000);
        put_blocks(orr_checkpointer_begin(&store->checkpointer), 16, round);
        orr_checkpointer_submit(&store->checkpointer, (orr_record_date){0}, false);
        EXPECT_OK(orr_checkpointer_wait(&store->checkpointer));
        early_calls = round == 5 ? allocator.calls : early_calls;
    }
    EXPECT_EQ(allocator.calls, early_calls);
    EXPECT(orr_folder_bytes(test_path("db")) < (size_t)5 * 16 * ORR_BLOCK_MAX);
    EXPECT_OK(orr_store_close(store));
    EXPECT_EQ(allocator.live_bytes, 0);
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
    append(all->store, 979);
    const uint64_t sequence = all->appended + 1;
    all->appended = sequence;
    pthread_mutex_unlock(&all->lock);
    return sequence;
}

static void *commit_durably(void *context)
{
    committers *all = context;
    for (size_t done = 0; done < all->commits_each; done++) {
        const uint64_t sequence = append_in_turn(all);
        EXPECT_OK(orr_writer_wait(&all->store->writer, sequence));
        EXPECT(script_durable(all->store) >= sequence);
    }
    return NULL;
}

static void *commit_and_throttle(void *context)
{
    committers *all = context;
    for (size_t done = 0; done < all->commits_each; done++) {
        append_in_turn(all);
        EXPECT_OK(orr_writer_throttle(&all->store->writer));
    }
    return NULL;
}

START_TEST(concurrent_commits_share_a_flush)
{
    pthread_t threads[8];
    committers all = {script_open(ORR_OPEN_CREATE), PTHREAD_MUTEX_INITIALIZER, _i == 0 ? 1 : 100,
                      1};
    stall_writer(all.store);
    for (size_t at = 0; at < ORR_COUNT_OF(threads); at++) {
        EXPECT(pthread_create(&threads[at], NULL, commit_durably, &all) == 0);
    }
    test_await_count(&all.appended, 1 + ORR_COUNT_OF(threads));
    test_io_resume();
    for (size_t at = 0; at < ORR_COUNT_OF(threads); at++) {
        pthread_join(threads[at], NULL);
    }
    EXPECT(all.commits_each > 1 || orr_writer_get_state(&all.store->writer).flushes == 2);
    EXPECT_EQ(take_census().records, 1 + 8 * all.commits_each);
    EXPECT_OK(orr_store_close(all.store));
}
END_TEST

START_TEST(a_slow_disk_holds_commits_back_at_the_queue_limit)
{
    committers all = {.lock = PTHREAD_MUTEX_INITIALIZER, .commits_each = 500, .appended = 1};
    const orr_store_options options = {.flags = ORR_OPEN_CREATE, .queue_bytes = 20500};
    EXPECT_OK(script_try_open(&heap, options, &all.store));
    stall_writer(all.store);
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, commit_and_throttle, &all) == 0);
    test_await_count(&all.appended, 22);
    usleep(20000);
    EXPECT_EQ(all.appended, 22);
    test_io_resume();
    pthread_join(thread, NULL);
    EXPECT(orr_writer_get_state(&all.store->writer).queued_bytes <= options.queue_bytes);
    EXPECT_OK(orr_store_close(all.store));
}
END_TEST

START_TEST(an_export_is_flushed_has_the_given_identity_and_needs_an_empty_folder)
{
    const uint64_t blocks = 2100; /* More than one LMDB transaction takes. */
    const orr_head head = orr_head_make((uint8_t[ORR_UUID_SIZE]){7},
                                        &(orr_position){.sequence = 41}, (orr_record_date){0});
    orr_checkpoint checkpoint = {.heap = &heap};
    orr_export target;
    put_blocks(&checkpoint, blocks, 7);
    EXPECT_OK(orr_export_begin(&target, test_path("db")));
    EXPECT_STATUS(orr_export_begin(&(orr_export){0}, test_path("db")), ORR_EXISTS);
    EXPECT_STATUS(script_try_check(&(uint64_t){0}), ORR_NOT_DATABASE);
    EXPECT_OK(orr_export_end(&target, orr_export_write(&target, &checkpoint, &head, NULL)));
    orr_checkpoint_free(&checkpoint);
    EXPECT(take_census().blocks == blocks && take_census().sequence == 41);
    EXPECT_REFUSED(orr_export_begin(&target, test_path("db")), ORR_EXISTS, "new or empty");
    EXPECT_STATUS(orr_export_begin(&target, test_path("db/data.mdb")), ORR_EXISTS);
    EXPECT_REFUSED(orr_export_begin(&target, test_path("no/such")), ORR_NOT_FOUND, "no/such");

    test_io_plan(TEST_IO_NONE, 0);
    EXPECT_OK(orr_export_begin(&target, test_path("small")));
    EXPECT_OK(orr_export_end(&target, orr_export_write(&target, &checkpoint, &head, NULL)));
    EXPECT_MSG(strstr(test_io_trace(), "wfmwdd") != NULL, "the calls were %s", test_io_trace());
    EXPECT_EQ(heap.bytes, 0);
}
END_TEST

void test_register(void)
{
    test_add(holds_what_the_model_holds_across_reopenings);
    test_add_loop(a_record_may_be_empty_or_larger_than_a_segment, 2);
    test_add(a_durable_commit_is_one_write_and_one_flush_and_then_the_tip);
    test_add(a_record_that_nobody_waits_for_reaches_the_disk);
    test_add(a_checkpoint_waits_for_its_records_and_an_abandoned_one_is_nothing);
    test_add(a_steady_run_reuses_its_memory_pages_and_segments);
    test_add_loop(concurrent_commits_share_a_flush, 2);
    test_add(a_slow_disk_holds_commits_back_at_the_queue_limit);
    test_add(an_export_is_flushed_has_the_given_identity_and_needs_an_empty_folder);
}
