#include "storage/disk/update.h"

#include "storage/disk/env.h"

#include <string.h>

void orr_update_begin(orr_update *update)
{
    update->txn = NULL;
    update->result = mdb_txn_begin(update->lmdb, NULL, 0, &update->txn);
    if (update->result == MDB_SUCCESS) {
        update->result = orr_lmdb_cursor(update->txn, &update->cursor);
    }
}

/* Moves the cursor. False if there is no such value, or on failure. */
static bool seek(orr_update *update, MDB_val *key, MDB_cursor_op how, orr_value *value)
{
    if (update->result != MDB_SUCCESS) {
        return false;
    }
    MDB_val stored;
    int result = mdb_cursor_get(update->cursor, key, &stored, how);
    if (result == MDB_SUCCESS && !orr_value_split(&stored, value)) {
        result = MDB_CORRUPTED;
    }
    update->result = result == MDB_NOTFOUND ? MDB_SUCCESS : result;
    return result == MDB_SUCCESS;
}

static void store_value(orr_update *update, orr_value_key *key, const orr_value *value)
{
    if (update->result != MDB_SUCCESS) {
        return;
    }
    MDB_val room = {.mv_size = ORR_VALUE_CHECKSUM_SIZE + value->size};
    update->result =
        mdb_cursor_put(update->cursor, &(MDB_val){sizeof *key, key}, &room, MDB_RESERVE);
    if (update->result == MDB_SUCCESS) {
        memcpy(room.mv_data, &value->checksum, ORR_VALUE_CHECKSUM_SIZE);
        memcpy((uint8_t *)room.mv_data + ORR_VALUE_CHECKSUM_SIZE, value->bytes, value->size);
    }
}

static void put(orr_update *update, orr_totals *totals, orr_value_key key, const void *bytes,
                size_t size)
{
    const orr_value value = {orr_value_checksum(&key, bytes, size), bytes, size};
    orr_value old;
    if (seek(update, &(MDB_val){sizeof key, &key}, MDB_SET, &old)) {
        /* A column counts as changed once it is open for writing, though often it is not. */
        if (old.checksum == value.checksum && old.size == size &&
            memcmp(old.bytes, bytes, size) == 0) {
            return;
        }
        orr_totals_remove(totals, &old);
    }
    orr_totals_add(totals, &value);
    store_value(update, &key, &value);
}

static void delete_range(orr_update *update, orr_totals *totals, orr_value_kind kind,
                         uint64_t first, uint64_t last)
{
    orr_value_key from = orr_value_key_make(kind, first);
    for (;;) {
        MDB_val key = {sizeof from, &from};
        orr_value old;
        uint64_t number;
        if (!seek(update, &key, MDB_SET_RANGE, &old) || !orr_value_key_parse(&key, kind, &number) ||
            number > last) {
            return;
        }
        orr_totals_remove(totals, &old);
        update->result = mdb_cursor_del(update->cursor, 0);
    }
}

void orr_update_put_block(orr_update *update, uint64_t key, const void *bytes, size_t size)
{
    put(update, &update->head.blocks, orr_value_key_make(ORR_VALUE_BLOCK, key), bytes, size);
}

void orr_update_delete_blocks(orr_update *update, uint64_t first, uint64_t last)
{
    delete_range(update, &update->head.blocks, ORR_VALUE_BLOCK, first, last);
}

/* Small commits join the last value, whose page is rewritten in any case. That keeps the tree
 * shallow and the journal quick to drop. */
void orr_update_extend_journal(orr_update *update, const void *bytes, size_t size)
{
    orr_totals *journal = &update->head.journal;
    uint64_t number = journal->count;
    if (update->tail_size > 0 && update->tail_size + size <= sizeof update->tail) {
        number--;
    } else {
        update->tail_size = 0;
    }
    if (size <= sizeof update->tail) {
        memcpy(update->tail + update->tail_size, bytes, size);
        update->tail_size += size;
        bytes = update->tail;
        size = update->tail_size;
    }
    put(update, journal, orr_value_key_make(ORR_VALUE_JOURNAL, number), bytes, size);
}

void orr_update_drop_journal(orr_update *update)
{
    delete_range(update, &update->head.journal, ORR_VALUE_JOURNAL, 0, UINT64_MAX);
    update->tail_size = 0;
}

orr_status orr_update_commit(orr_update *update)
{
    if (update->result == MDB_SUCCESS) {
        orr_head *head = &update->head;
        orr_value_key key = orr_value_key_make(ORR_VALUE_HEAD, 0);
        head->transaction = mdb_txn_id(update->txn);
        const uint64_t checksum = orr_value_checksum(&key, head, sizeof *head);
        store_value(update, &key, &(orr_value){checksum, (const uint8_t *)head, sizeof *head});
    }
    if (update->result == MDB_SUCCESS) {
        update->result = mdb_txn_commit(update->txn);
        update->txn = NULL; /* A commit frees it, whatever the result. */
    }
    orr_update_abort(update);
    return orr_lmdb_status(update->result, "write to", update->folder);
}

void orr_update_abort(orr_update *update)
{
    mdb_txn_abort(update->txn);
    update->txn = NULL;
}
