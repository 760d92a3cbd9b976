/* Reading a checkpoint: data.mdb, or a base, which is a copy of it.
 *
 * It is read with pread() and without LMDB's locks, so a reader needs no write access, and one that
 * stalls cannot make the file grow. Instead it pins its transaction's number. A writer that tires
 * of waiting reuses the pages, and the reader then finds damage in a file that has moved on. */
#ifndef ORR_STORAGE_DISK_DATA_FILE_H
#define ORR_STORAGE_DISK_DATA_FILE_H

#include "storage/disk/blocks.h"
#include "storage/disk/walk.h"

/* LMDB first reuses a transaction's pages in the third one after it. */
enum { ORR_SNAPSHOT_LIFE = 3 };

/* Zeroed, it can be closed. It must not move while it is open. */
typedef struct orr_data_file {
    orr_heap *heap;
    orr_file file;
    orr_meta_pages metas;
    orr_head head;
    orr_block_source blocks;
    orr_totals found; /* Of the blocks that have been read. */
    orr_old_journal journal;
    orr_block_list journal_values;
    orr_block head_value;
    bool has_strays;
    orr_bytes buffer;
    struct MDB_txn *old_pin;
} orr_data_file;

/* Checks its pages and its head. Close it after a failure too.
 * Statuses: ORR_NOT_FOUND, ORR_CORRUPT, ORR_NEWER_FORMAT, ORR_BUSY, ORR_IO. */
orr_status orr_data_file_open(orr_data_file *data, orr_heap *heap, const char *folder,
                              const char *name);
void orr_data_file_close(orr_data_file *data);

/* Frees what only reading needs, and drops the pin. The head stays, and so does the next call. */
void orr_data_file_release(orr_data_file *data);

/* Whether it has been written to, replaced or removed since it was opened. */
bool orr_data_file_has_moved(const orr_data_file *data);

/* Reads the blocks that are left, and checks all against the head. A missing or stale block shows
 * only here, so until then nothing that was read can be trusted. */
orr_status orr_data_file_finish(orr_data_file *data);

/* Replaces `stream` with the journal of a format 1 file, checked. */
orr_status orr_data_file_read_journal(orr_data_file *data, orr_bytes *stream);

/* Reads only the head, again if a writer gets in the way. */
orr_status orr_data_file_head(orr_heap *heap, const char *folder, const char *name, orr_head *head);

#endif
