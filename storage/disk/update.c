#include "storage/disk/update.h"

#include "storage/disk/lmdb_file.h"

#include <errno.h>

enum { MAP_SLACK = 1 << 20, VALUE_OVERHEAD = 64 };

/* It remembers its first failure, and then does nothing. */
typedef struct updater {
    MDB_cursor *cursor;
    int result;
} updater;

/* Moves the cursor. False if there is no such value, or on failure. */
static bool seek(updater *update, MDB_val *key, MDB_cursor_op how, orr_value *value)
{
    if (update->result != MDB_SUCCESS) {
        return false;
    }
    MDB_val stored;
    int result = mdb_cursor_get(update->cursor, key, &stored, how);
    if (result == MDB_SUCCESS && !orr_value_split(stored.mv_data, stored.mv_size, value)) {
        result = MDB_CORRUPTED;
    }
    update->result = result == MDB_NOTFOUND ? MDB_SUCCESS : result;
    return result == MDB_SUCCESS;
}

static void put(updater *update, orr_totals *totals, orr_value_key key, const void *bytes,
                size_t size)
{
    const orr_value value = {orr_value_checksum(&key, bytes, size), bytes, size};
    orr_value old;
    if (seek(update, &(MDB_val){sizeof key, &key}, MDB_SET, &old)) {
        /* A block counts as changed once a row in its chunk is, though often it is not. */
        if (old.checksum == value.checksum && old.size == size &&
            memcmp(old.bytes, bytes, size) == 0) {
            return;
        }
        orr_totals_remove(totals, &old);
    }
    orr_totals_add(totals, &value);
    MDB_val room = {.mv_size = ORR_VALUE_CHECKSUM_SIZE + size};
    if (update->result == MDB_SUCCESS) {
        update->result =
            mdb_cursor_put(update->cursor, &(MDB_val){sizeof key, &key}, &room, MDB_RESERVE);
    }
    if (update->result == MDB_SUCCESS) {
        memcpy(room.mv_data, &value.checksum, ORR_VALUE_CHECKSUM_SIZE);
        memcpy((uint8_t *)room.mv_data + ORR_VALUE_CHECKSUM_SIZE, bytes, size);
    }
}

static void delete_range(updater *update, orr_totals *totals, orr_value_kind kind,
                         orr_key_range range)
{
    orr_value_key from = orr_value_key_make(kind, range.first);
    for (;;) {
        MDB_val key = {sizeof from, &from};
        orr_value old;
        uint64_t number;
        if (!seek(update, &key, MDB_SET_RANGE, &old) ||
            !orr_value_key_parse(key.mv_data, key.mv_size, kind, &number) || number > range.last) {
            return;
        }
        orr_totals_remove(totals, &old);
        update->result = mdb_cursor_del(update->cursor, 0);
    }
}

/* Gives LMDB's result. */
static int write_changes(MDB_txn *txn, const orr_checkpoint *changes, orr_head *head)
{
    MDB_dbi tree;
    updater update = {.result = mdb_dbi_open(txn, NULL, 0, &tree)};
    if (update.result == MDB_SUCCESS) {
        update.result = mdb_cursor_open(txn, tree, &update.cursor);
    }
    orr_totals uncounted = {0};
    if (head->version < ORR_FORMAT_VERSION) {
        delete_range(&update, &uncounted, ORR_VALUE_JOURNAL, (orr_key_range){0, UINT64_MAX});
    }
    for (size_t at = 0; at < changes->deletions.count; at++) {
        delete_range(&update, &head->blocks, ORR_VALUE_BLOCK, changes->deletions.items[at]);
    }
    for (size_t at = 0; at < changes->puts.count; at++) {
        const orr_put_block *block = &changes->puts.items[at];
        put(&update, &head->blocks, orr_value_key_make(ORR_VALUE_BLOCK, block->key), block->bytes,
            block->size);
    }
    head->version = ORR_FORMAT_VERSION;
    head->transaction = mdb_txn_id(txn);
    put(&update, &uncounted, orr_value_key_make(ORR_VALUE_HEAD, 0), head, sizeof *head);
    return update.result;
}

static int transact(const orr_file *file, uint64_t map_bytes, const orr_checkpoint *changes,
                    orr_head *head)
{
    const orr_path path = orr_path_in(file->folder, file->name.text);
    MDB_env *lmdb;
    MDB_txn *txn = NULL;
    int result = orr_lmdb_open(path.text, MDB_NOSUBDIR | MDB_NOLOCK, map_bytes, &lmdb);
    result = result == MDB_SUCCESS ? mdb_txn_begin(lmdb, NULL, 0, &txn) : result;
    result = result == MDB_SUCCESS ? write_changes(txn, changes, head) : result;
    if (result == MDB_SUCCESS) {
        result = mdb_txn_commit(txn);
    } else {
        mdb_txn_abort(txn);
    }
    mdb_env_close(lmdb);
    return result;
}

/* LMDB calls a write that was cut short EIO. Another, past the end of the file, finds the cause. */
static orr_status explain(const orr_file *file, int result)
{
    static const uint8_t page[4096];
    uint64_t size;
    if (result == EIO && orr_file_size(file, &size) == ORR_OK &&
        orr_file_write(file, page, sizeof page, size) == ORR_FULL) {
        return ORR_FULL;
    }
    return orr_lmdb_status(result, "write to", file);
}

orr_status orr_update(const orr_file *file, uint64_t limit, const orr_checkpoint *changes,
                      orr_head *head)
{
    if (!orr_file_is_in_place(file)) {
        return ORR_FAIL(ORR_IO, "%s/%s was replaced while it was open", file->folder,
                        file->name.text);
    }
    uint64_t size;
    ORR_TRY(orr_file_size(file, &size));
    limit = limit != 0 ? limit : UINT64_MAX;
    /* A value that just overflows takes twice its size, and so does one in a leaf that was split.
     */
    uint64_t growth = 2 * (changes->bytes + changes->puts.count * VALUE_OVERHEAD) + MAP_SLACK;
    for (;; growth *= 4) {
        orr_head written = *head;
        const int result = transact(file, ORR_MIN(size + growth, limit), changes, &written);
        if (result != MDB_MAP_FULL || size + growth >= limit) {
            ORR_TRY(explain(file, result));
            *head = written;
            return ORR_OK;
        }
    }
}
