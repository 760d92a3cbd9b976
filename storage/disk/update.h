/* Write transactions on a data file, which keep its head true to its values.
 *
 * A transaction remembers its first failure and then does nothing, so only the commit has a status.
 * It begins and ends on one thread. After a failed commit the orr_update is of no more use. */
#ifndef ORR_STORAGE_DISK_UPDATE_H
#define ORR_STORAGE_DISK_UPDATE_H

#include "storage/disk/format.h"

/* Four journal values of this size fit in a leaf with the head. */
enum { ORR_JOURNAL_TAIL_SIZE = 952 };

/* Zeroed but for the first three. */
typedef struct orr_update {
    MDB_env *lmdb;
    const char *folder;
    orr_head head; /* The caller keeps its extent, and these functions all the rest. */
    MDB_txn *txn;
    MDB_cursor *cursor;
    int result;
    size_t tail_size; /* Of the last journal value, if it is small enough to be added to. */
    uint8_t tail[ORR_JOURNAL_TAIL_SIZE];
} orr_update;

void orr_update_begin(orr_update *update);
void orr_update_put_block(orr_update *update, uint64_t key, const void *bytes, size_t size);
void orr_update_delete_blocks(orr_update *update, uint64_t first, uint64_t last);

/* Adds at most ORR_BLOCK_MAX bytes to the journal's stream. */
void orr_update_extend_journal(orr_update *update, const void *bytes, size_t size);
void orr_update_drop_journal(orr_update *update);

/* Both end the transaction. When the commit gives ORR_OK, it is flushed. */
orr_status orr_update_commit(orr_update *update);
void orr_update_abort(orr_update *update);

#endif
