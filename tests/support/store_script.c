#include "tests/support/store_script.h"

#include "tests/support/test.h"

enum { KEYS = 192, MAX_EDITS = 24, LARGEST_RECORD = 3 * ORR_BLOCK_MAX, STEPS_PER_CHECKPOINT = 8 };
enum { RECORD_STREAM = KEYS, EDIT_STREAM, WAIT_STREAM, STREAMS };

typedef struct edit {
    bool is_deletion;
    uint32_t first;
    uint32_t last;
} edit;

typedef struct comparison {
    const orr_store_extent *extent;
    uint64_t put_at[KEYS]; /* The step of each block's last put, or 0. */
    uint32_t next_key;
    uint64_t records;
    bool blocks_are_done;
    bool differs;
} comparison;

static orr_heap system_heap;

static test_rng stream(uint64_t step, uint32_t purpose)
{
    return test_rng_start(step * STREAMS + purpose);
}

/* From 0 to UINT64_MAX, rising. */
static uint64_t key_at(uint32_t index)
{
    return index == KEYS - 1 ? UINT64_MAX : index * (UINT64_MAX / KEYS);
}

/* The bytes of a record, or of a block by its index. Mostly small, and at times the largest. */
static size_t make_bytes(uint64_t step, uint32_t purpose, uint8_t *out)
{
    test_rng rng = stream(step, purpose);
    const size_t largest = purpose == RECORD_STREAM ? LARGEST_RECORD : ORR_BLOCK_MAX;
    const uint32_t kind = test_below(&rng, 32);
    const size_t size = kind == 0   ? largest
                        : kind == 1 ? 0
                        : kind < 6  ? test_below(&rng, largest)
                                    : test_below(&rng, 300);
    for (size_t at = 0; out != NULL && at < size; at += sizeof(uint64_t)) {
        const uint64_t word = test_random(&rng);
        memcpy(out + at, &word, ORR_MIN(sizeof word, size - at));
    }
    return size;
}

/* False if the step has no checkpoint. */
static bool make_edits(uint64_t step, edit *edits, size_t *count)
{
    test_rng rng = stream(step, EDIT_STREAM);
    const bool has_checkpoint = step > 0 && test_below(&rng, STEPS_PER_CHECKPOINT) == 0;
    *count = has_checkpoint ? test_below(&rng, MAX_EDITS + 1) : 0;
    for (size_t at = 0; at < *count; at++) {
        const uint32_t kind = test_below(&rng, 400);
        const uint32_t first = test_below(&rng, KEYS);
        const uint32_t last = first + test_below(&rng, 8);
        edits[at] = kind == 0 ? (edit){true, 0, KEYS - 1}
                              : (edit){kind < 40, first, ORR_MIN(last, KEYS - 1)};
    }
    return has_checkpoint;
}

orr_status script_try_open(uint32_t flags, orr_store **store)
{
    const orr_store_options options = {.flags = flags, .map_bytes = 1 << 30};
    return orr_store_open(&system_heap, test_path("db"), &options, store);
}

orr_store *script_open(uint32_t flags)
{
    orr_store *store;
    EXPECT_OK(script_try_open(flags, &store));
    return store;
}

orr_status script_append(orr_store *store, uint64_t step)
{
    uint8_t journal_record[LARGEST_RECORD];
    uint64_t sequence = 0;
    ORR_TRY(orr_store_append(store, journal_record, make_bytes(step, RECORD_STREAM, journal_record),
                             &sequence));
    EXPECT_EQ(sequence, step);
    return ORR_OK;
}

static orr_status add_edit(orr_checkpoint *checkpoint, uint64_t step, edit change)
{
    if (change.is_deletion) {
        return orr_checkpoint_delete(checkpoint, key_at(change.first), key_at(change.last));
    }
    void *buffer;
    ORR_TRY(orr_checkpoint_put(checkpoint, key_at(change.first),
                               make_bytes(step, change.first, NULL), &buffer));
    EXPECT((uintptr_t)buffer % 64 == 0);
    make_bytes(step, change.first, buffer);
    return ORR_OK;
}

orr_status script_checkpoint(orr_heap *heap, orr_store *store, uint64_t step)
{
    edit edits[MAX_EDITS];
    size_t count;
    if (!make_edits(step, edits, &count)) {
        return ORR_OK;
    }
    orr_checkpoint *checkpoint;
    orr_status status =
        orr_checkpoint_begin(heap != NULL ? heap : &system_heap, store, &checkpoint);
    for (size_t at = 0; at < count && status == ORR_OK; at++) {
        status = add_edit(checkpoint, step, edits[at]);
    }
    if (status == ORR_OK) {
        orr_checkpoint_submit(checkpoint);
    } else {
        orr_checkpoint_abandon(checkpoint);
    }
    return status;
}

void script_run(orr_store *store, uint64_t first, uint64_t last)
{
    for (uint64_t step = first; step <= last; step++) {
        EXPECT_OK(script_append(store, step));
        EXPECT_OK(script_checkpoint(NULL, store, step));
        test_rng rng = stream(step, WAIT_STREAM);
        if (test_below(&rng, 12) == 0) {
            EXPECT_OK(orr_store_wait(store, step));
            EXPECT(orr_store_durable_sequence(store) >= step);
        }
    }
}

static void model_blocks(comparison *model)
{
    for (uint64_t step = 1; step <= model->extent->checkpoint_sequence; step++) {
        edit edits[MAX_EDITS];
        size_t count;
        make_edits(step, edits, &count);
        for (const edit *change = edits; change < edits + count; change++) {
            for (uint32_t index = change->first; change->is_deletion && index <= change->last;
                 index++) {
                model->put_at[index] = 0;
            }
        }
        for (const edit *change = edits; change < edits + count; change++) {
            if (!change->is_deletion) {
                model->put_at[change->first] = step;
            }
        }
    }
}

/* The index of the next block that the model has, or KEYS. */
static uint32_t next_block(comparison *model)
{
    if (model->next_key == 0) {
        model_blocks(model);
    }
    while (model->next_key < KEYS && model->put_at[model->next_key] == 0) {
        model->next_key++;
    }
    return model->next_key < KEYS ? model->next_key++ : KEYS;
}

static bool has_bytes(uint64_t step, uint32_t purpose, const void *bytes, size_t size)
{
    uint8_t wanted[LARGEST_RECORD];
    return make_bytes(step, purpose, wanted) == size && memcmp(wanted, bytes, size) == 0;
}

static orr_status compare_block(void *context, uint64_t key, const void *bytes, size_t size)
{
    comparison *model = context;
    const uint32_t index = next_block(model);
    model->differs |= index == KEYS || key != key_at(index) ||
                      !has_bytes(model->put_at[index], index, bytes, size);
    return ORR_OK;
}

static orr_status compare_end_of_blocks(void *context)
{
    comparison *model = context;
    model->differs |= next_block(model) != KEYS;
    model->blocks_are_done = true;
    return ORR_OK;
}

static orr_status compare_record(void *context, uint64_t sequence, const void *bytes, size_t size)
{
    comparison *model = context;
    model->records++;
    model->differs |= !model->blocks_are_done ||
                      sequence != model->extent->checkpoint_sequence + model->records ||
                      !has_bytes(sequence, RECORD_STREAM, bytes, size);
    return ORR_OK;
}

orr_status script_try_check(orr_store *store, orr_store_extent *extent)
{
    comparison model = {.extent = extent};
    const orr_store_visitor visitor = {compare_block, compare_end_of_blocks, compare_record,
                                       &model};
    ORR_TRY(orr_store_read(store, &visitor, extent));
    EXPECT(model.blocks_are_done && !model.differs);
    EXPECT_EQ(extent->checkpoint_sequence + model.records, extent->last_sequence);
    return ORR_OK;
}

uint64_t script_check(orr_store *store)
{
    orr_store_extent extent;
    EXPECT_OK(script_try_check(store, &extent));
    return extent.last_sequence;
}

uint64_t script_resume(orr_store *store)
{
    const uint64_t step = script_check(store);
    EXPECT_OK(script_checkpoint(NULL, store, step));
    return step;
}
