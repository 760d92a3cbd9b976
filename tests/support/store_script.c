#include "tests/support/store_script.h"

#include "tests/support/test.h"

enum { LARGEST_RECORD = 20000, MOST_BLOCKS = 200, STEPS_BETWEEN_CHECKPOINTS = 7, BLOCK_LIFE = 50 };

static orr_heap system_heap;

/* Mostly small, and now and then larger than a page or a segment. */
static size_t make_bytes(uint64_t stream, size_t most, uint8_t *bytes)
{
    test_rng rng = test_rng_start(stream);
    const size_t size = test_below(&rng, test_below(&rng, 12) == 0 ? most + 1 : 200);
    const uint64_t seed = test_random(&rng);
    for (size_t at = 0; at < size; at++) {
        bytes[at] = (uint8_t)((seed >> at % 57) + at);
    }
    return size;
}

static size_t block_count(uint64_t step)
{
    test_rng rng = test_rng_start(~step);
    return step == 0 ? 0 : MOST_BLOCKS / 2 + test_below(&rng, MOST_BLOCKS / 2);
}

static size_t make_block(uint64_t step, uint64_t key, uint8_t *bytes)
{
    return make_bytes((key + 1) << 40 | (step + key) / BLOCK_LIFE, ORR_BLOCK_MAX, bytes);
}

orr_status script_append(orr_store *store, uint64_t step)
{
    uint8_t bytes[LARGEST_RECORD];
    const orr_stored_record record = {ORR_RECORD_COMMIT, step, .body = bytes,
                                      .body_size = make_bytes(step, LARGEST_RECORD, bytes)};
    return orr_writer_append(&store->writer, &record);
}

static orr_status put_blocks(orr_checkpoint *checkpoint, uint64_t step)
{
    ORR_TRY(orr_checkpoint_delete(checkpoint, block_count(step), UINT64_MAX));
    for (uint64_t key = block_count(step); key-- > 0;) {
        uint8_t bytes[ORR_BLOCK_MAX];
        const size_t size = make_block(step, key, bytes);
        void *buffer;
        ORR_TRY(orr_checkpoint_put(checkpoint, key, size, &buffer));
        memcpy(buffer, bytes, size);
    }
    return ORR_OK;
}

orr_status script_checkpoint(orr_store *store, uint64_t step)
{
    if (step % STEPS_BETWEEN_CHECKPOINTS != 0) {
        return ORR_OK;
    }
    ORR_TRY(orr_checkpointer_wait(&store->checkpointer));
    const orr_status status = put_blocks(orr_checkpointer_begin(&store->checkpointer), step);
    if (status == ORR_OK) {
        orr_checkpointer_submit(&store->checkpointer, (orr_record_date){step, 0}, false);
    } else {
        orr_checkpointer_abandon(&store->checkpointer);
    }
    return status;
}

void script_run(orr_store *store, uint64_t first, uint64_t last)
{
    for (uint64_t step = first; step <= last; step++) {
        EXPECT_OK(script_append(store, step));
        EXPECT_OK(script_checkpoint(store, step));
        EXPECT_OK(step % 3 == 0 ? orr_writer_wait(&store->writer, step) : ORR_OK);
    }
}

/* Until a read has succeeded, what it gave may be void. */
typedef struct reading {
    uint64_t step;
    bool is_right;
} reading;

static orr_status check_blocks(void *context, const orr_head *head, orr_block_source *blocks)
{
    reading *found = context;
    const uint64_t step = head->last.position.sequence;
    *found = (reading){step, blocks->list.count == block_count(step)};
    for (size_t at = 0; at < blocks->list.count; at++) {
        const orr_block *block = &blocks->list.items[at];
        uint8_t wanted[ORR_BLOCK_MAX];
        const uint8_t *bytes;
        ORR_TRY(blocks->read(blocks->context, block, &bytes));
        found->is_right &= block->key == at && block->size == make_block(step, at, wanted) &&
                           memcmp(bytes, wanted, block->size) == 0;
    }
    return ORR_OK;
}

static orr_status check_record(void *context, const orr_stored_record *record)
{
    reading *found = context;
    uint8_t wanted[LARGEST_RECORD];
    found->step++;
    found->is_right &= record->position.sequence == found->step && record->tick == found->step &&
                       record->body_size == make_bytes(found->step, LARGEST_RECORD, wanted) &&
                       memcmp(record->body, wanted, record->body_size) == 0;
    return ORR_OK;
}

static orr_status load(orr_reader *reader, uint64_t *last_step)
{
    reading found = {0};
    ORR_TRY(orr_reader_load(reader, &(orr_log_visitor){check_blocks, check_record, &found}));
    EXPECT_MSG(found.is_right, "the store does not hold step %llu", (unsigned long long)found.step);
    *last_step = found.step;
    return ORR_OK;
}

orr_status script_try_open(orr_heap *heap, orr_store_options options, orr_store **store)
{
    ORR_TRY(orr_store_open(heap, test_path("db"), &options, store));
    orr_reader reader = orr_store_reader(heap, *store);
    orr_status status = load(&reader, &(uint64_t){0});
    status = status == ORR_OK ? orr_store_start(*store, &reader) : status;
    orr_reader_close(&reader);
    if (status != ORR_OK) {
        orr_store_close(*store);
        *store = NULL;
    }
    return status;
}

orr_store *script_open(uint32_t flags)
{
    orr_store *store;
    EXPECT_OK(
        script_try_open(&system_heap, (orr_store_options){flags, .journal_bytes = 8192}, &store));
    return store;
}

orr_status script_try_check(uint64_t *last_step)
{
    orr_store *store;
    ORR_TRY(orr_store_open(&system_heap, test_path("db"),
                           &(orr_store_options){.flags = ORR_OPEN_READ_ONLY}, &store));
    orr_reader reader = orr_store_reader(&system_heap, store);
    const orr_status status = load(&reader, last_step);
    orr_reader_close(&reader);
    EXPECT_OK(orr_store_close(store));
    return status;
}

uint64_t script_check(void)
{
    uint64_t step = 0;
    EXPECT_OK(script_try_check(&step));
    return step;
}
