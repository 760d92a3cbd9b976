/* A damaged data file gives the right bytes or an error, and never a signal. */
#include "storage/disk/lmdb_file.h"
#include "storage/disk/walk.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/store_script.h"
#include "tests/support/test.h"

#include <stdlib.h>
#include <unistd.h>

enum { STEPS = 60 };

typedef struct specimen {
    const char *path;
    uint8_t *bytes;
    size_t size;
    size_t page_size;
} specimen;

static specimen make_specimen(void)
{
    orr_store *store = script_open(ORR_OPEN_CREATE);
    script_run(store, 1, STEPS);
    EXPECT_OK(orr_store_close(store));
    specimen file = {.path = test_path("db/data.mdb")};
    file.bytes = test_file_load(file.path, &file.size);
    file.page_size = ((const orr_meta_page *)file.bytes)->free_list.page_size;
    return file;
}

/* Gives the database's last step, or 0 if it is refused as damaged. If a meta page is made to look
 * older, it is the segment of the checkpoint before that may be missed. */
static uint64_t last_step_read(void)
{
    uint64_t step = 0;
    const orr_status status = script_try_check(&step);
    if (status != ORR_OK) {
        EXPECT_REFUSED(status, ORR_CORRUPT,
                       strstr(orr_error_message(), ".seg") ? "it is missing"
                                                           : "data.mdb is damaged: ");
    }
    return step;
}

static void expect_refused(orr_status wanted, const char *words)
{
    orr_store *store;
    EXPECT_REFUSED(script_try_check(&(uint64_t){0}), wanted, words);
    EXPECT_REFUSED(
        script_try_open(&(orr_heap){0}, (orr_store_options){.flags = ORR_OPEN_CREATE}, &store),
        wanted, words);
}

START_TEST(a_truncated_or_missing_file_is_damage_and_no_new_database)
{
    const specimen file = make_specimen();
    for (size_t size = file.size; size > 0; size -= ORR_MIN(size, (size_t)3001)) {
        EXPECT(truncate(file.path, (off_t)size) == 0);
        const uint64_t step = last_step_read();
        EXPECT(step == 0 || step == STEPS);
    }
    EXPECT(truncate(file.path, 0) == 0);
    expect_refused(ORR_CORRUPT, "truncated");
    EXPECT_EQ(test_file_size(file.path), 0);
    test_remove(file.path);
    expect_refused(ORR_CORRUPT, "missing");
    free(file.bytes);
}
END_TEST

START_TEST(a_file_cut_short_while_it_is_open_is_found_out)
{
    const specimen file = make_specimen();
    orr_store *store = script_open(0);
    for (size_t pages = 4; pages-- > 0;) {
        EXPECT(truncate(file.path, (off_t)(pages * file.page_size)) == 0);
        EXPECT_REFUSED(orr_verify_folder(&(orr_heap){0}, test_path("db")), ORR_CORRUPT,
                       "truncated");
    }
    EXPECT_OK(orr_store_close(store));
    free(file.bytes);
}
END_TEST

/* Mostly where LMDB keeps its own structure: the ends of its tree pages, and its meta pages. */
static size_t choose_offset(test_rng *rng, const specimen *file)
{
    const uint32_t kind = test_below(rng, 8);
    if (kind < 2) {
        return kind == 0
                   ? test_below(rng, file->size)
                   : test_below(rng, 2) * file->page_size + test_below(rng, sizeof(orr_meta_page));
    }
    for (;;) {
        const size_t page = test_below(rng, file->size / file->page_size);
        const orr_meta_page *header = (const void *)(file->bytes + page * file->page_size);
        if (header->number != page || (header->flags > 2 && kind > 2)) {
            continue;
        }
        const size_t offsets = header->flags > 2 ? 0 : ((header->bounds & 0xffff) - 16) / 2;
        if (kind < 4 || offsets == 0) {
            return page * file->page_size + test_below(rng, 16 + 2 * offsets);
        }
        const size_t node = ((const uint16_t *)header)[8 + test_below(rng, offsets)];
        const size_t within = node + test_below(rng, 40);
        return page * file->page_size + ORR_MIN(within, file->page_size - 1);
    }
}

static uint8_t choose_mask(test_rng *rng)
{
    return (uint8_t)(test_below(rng, 2) ? 1u << test_below(rng, 8) : 1 + test_below(rng, 255));
}

START_TEST(a_flipped_byte_gives_the_right_data_or_an_error)
{
    test_rng rng = test_rng_start(0);
    const specimen file = make_specimen();
    size_t refusals = 0;
    for (size_t flips = 0; flips < test_scale(1500); flips++) {
        const size_t offset = choose_offset(&rng, &file);
        const uint8_t mask = choose_mask(&rng);
        test_file_flip(file.path, offset, mask);
        const uint64_t step = last_step_read();
        EXPECT(step == 0 || step == STEPS);
        refusals += step == 0;
        test_file_flip(file.path, offset, mask);
    }
    EXPECT(refusals > 100);
    free(file.bytes);
}
END_TEST

START_TEST(a_flipped_byte_that_passes_does_no_harm_to_later_writes)
{
    test_rng rng = test_rng_start(1);
    const specimen file = make_specimen();
    test_folder_copy(test_path("db"), test_path("sound"));
    for (size_t flips = 0; flips < test_scale(60); flips++) {
        test_folder_copy(test_path("sound"), test_path("db"));
        test_file_flip(file.path, choose_offset(&rng, &file), choose_mask(&rng));
        if (last_step_read() != 0) {
            orr_store *store = script_open(0);
            script_run(store, STEPS + 1, STEPS + 40);
            EXPECT_OK(orr_store_close(store));
            EXPECT_EQ(script_check(), STEPS + 40);
        }
    }
    free(file.bytes);
}
END_TEST

/* What a disk leaves when it drops a write that it reported as done. */
START_TEST(a_page_that_kept_its_old_content_is_found_out)
{
    const specimen old = make_specimen();
    orr_store *store = script_open(0);
    script_run(store, STEPS + 1, STEPS + 100);
    EXPECT_OK(orr_store_close(store));
    specimen file = old;
    file.bytes = test_file_load(file.path, &file.size);
    uint8_t *mixed = malloc(file.size);
    size_t refusals = 0;
    for (size_t at = 2 * file.page_size; at < old.size; at += file.page_size) {
        if (memcmp(file.bytes + at, old.bytes + at, file.page_size) != 0) {
            memcpy(mixed, file.bytes, file.size);
            memcpy(mixed + at, old.bytes + at, file.page_size);
            test_file_save(file.path, mixed, file.size);
            const uint64_t step = last_step_read();
            EXPECT(step == 0 || step == STEPS + 100);
            refusals += step == 0;
        }
    }
    EXPECT(refusals > 0);
    free(mixed);
    free(file.bytes);
    free(old.bytes);
}
END_TEST

/* Changes values behind the store's back, in a transaction whose head is otherwise in order. */
typedef struct forgery {
    MDB_env *lmdb;
    MDB_txn *txn;
    MDB_cursor *cursor;
    orr_head head;
} forgery;

static forgery begin_forgery(void)
{
    forgery forger;
    MDB_dbi tree;
    EXPECT_OK(orr_data_file_head(&(orr_heap){0}, test_path("db"), "data.mdb", &forger.head));
    EXPECT_EQ(orr_lmdb_open(test_path("db"), MDB_NOLOCK, 1 << 30, &forger.lmdb), MDB_SUCCESS);
    EXPECT_EQ(mdb_txn_begin(forger.lmdb, NULL, 0, &forger.txn), MDB_SUCCESS);
    EXPECT_EQ(mdb_dbi_open(forger.txn, NULL, 0, &tree), MDB_SUCCESS);
    EXPECT_EQ(mdb_cursor_open(forger.txn, tree, &forger.cursor), MDB_SUCCESS);
    forger.head.transaction++;
    return forger;
}

static void forge_value(forgery *forger, orr_value_kind kind, uint64_t number, const void *bytes,
                        size_t size)
{
    orr_value_key key = orr_value_key_make(kind, number);
    uint64_t stored[32] = {orr_value_checksum(&key, bytes, size)};
    memcpy(stored + 1, bytes, size);
    EXPECT_EQ(mdb_cursor_put(forger->cursor, &(MDB_val){sizeof key, &key},
                             &(MDB_val){size + sizeof stored[0], stored}, 0),
              MDB_SUCCESS);
}

/* Deletes the first block, and gives its key. */
static uint64_t forge_deletion(forgery *forger)
{
    MDB_val key;
    uint64_t number = 0;
    EXPECT_EQ(mdb_cursor_get(forger->cursor, &key, &(MDB_val){0}, MDB_FIRST), MDB_SUCCESS);
    EXPECT(orr_value_key_parse(key.mv_data, key.mv_size, ORR_VALUE_BLOCK, &number));
    EXPECT_EQ(mdb_cursor_del(forger->cursor, 0), MDB_SUCCESS);
    return number;
}

START_TEST(values_with_good_checksums_must_also_agree_with_the_head)
{
    static const char *const words[] = {
        "blocks, not",    "no known kind",   "journal values, not", "version last written",
        "of transaction", "another history", "malformed",           "format version 3"};
    free(make_specimen().bytes);
    forgery forger = begin_forgery();
    if (_i == 0) {
        forge_deletion(&forger);
    }
    if (_i == 1 || _i == 2) {
        forge_value(&forger, _i == 1 ? ORR_VALUE_HEAD : ORR_VALUE_JOURNAL, 1, "stray", 5);
    }
    if (_i == 3) {
        forge_value(&forger, ORR_VALUE_BLOCK, forge_deletion(&forger), "stale", 5);
    }
    forger.head.transaction -= _i == 4;
    forger.head.last.position.checksum += _i == 5;
    forger.head.magic[0] ^= _i == 6;
    forger.head.version += _i == 7;
    forge_value(&forger, ORR_VALUE_HEAD, 0, &forger.head, sizeof forger.head);
    EXPECT_EQ(mdb_txn_commit(forger.txn), MDB_SUCCESS);
    mdb_env_close(forger.lmdb);
    expect_refused(_i == 7 ? ORR_NEWER_FORMAT : ORR_CORRUPT, words[_i]);
}
END_TEST

START_TEST(a_healthy_file_may_end_before_its_last_page)
{
    free(make_specimen().bytes);
    forgery forger = begin_forgery();
    forge_value(&forger, ORR_VALUE_HEAD, 0, &forger.head, sizeof forger.head);
    MDB_val key = {1, "A"};
    EXPECT_EQ(mdb_cursor_put(forger.cursor, &key, &(MDB_val){4 << 20, NULL}, MDB_RESERVE), 0);
    EXPECT_EQ(mdb_cursor_del(forger.cursor, 0), MDB_SUCCESS);
    EXPECT_EQ(mdb_txn_commit(forger.txn), MDB_SUCCESS);
    mdb_env_close(forger.lmdb);
    EXPECT(test_file_size(test_path("db/data.mdb")) < 4 << 20);
    EXPECT_EQ(last_step_read(), STEPS);
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add(a_truncated_or_missing_file_is_damage_and_no_new_database);
    test_add(a_file_cut_short_while_it_is_open_is_found_out);
    test_add(a_flipped_byte_gives_the_right_data_or_an_error);
    test_add(a_flipped_byte_that_passes_does_no_harm_to_later_writes);
    test_add(a_page_that_kept_its_old_content_is_found_out);
    test_add_loop(values_with_good_checksums_must_also_agree_with_the_head, 8);
    test_add(a_healthy_file_may_end_before_its_last_page);
}
