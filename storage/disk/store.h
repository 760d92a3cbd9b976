/* The durable store: a folder with an LMDB file in it. It knows bytes, not entities.
 *
 * It holds BLOCKS, values under 64-bit keys that change only by checkpoints, and the JOURNAL, the
 * journal records appended since the last checkpoint, which are numbered consecutively from 1.
 *
 * What always holds:
 *   - the file is one checkpoint and an unbroken run of whole records after it;
 *   - nothing counts as durable before its LMDB transaction is flushed;
 *   - after a failed write or flush nothing more is written or acknowledged;
 *   - no byte reaches a caller, and no page reaches LMDB, before it has been checked.
 *
 * Threads: the caller serialises orr_store_append() and orr_checkpoint_submit(), whose order is the
 * order on disk; neither waits for the disk. Any thread may make any other call at any time, but
 * for closing. Those marked "waits" may write to the disk themselves: hold no lock around them. */
#ifndef ORR_STORAGE_DISK_STORE_H
#define ORR_STORAGE_DISK_STORE_H

#include "base/heap.h"
#include "base/log.h"
#include "base/uuid.h"

enum {
    ORR_FORMAT_VERSION = 1,

    ORR_BLOCK_MAX = 16384 - 16 - 8 /* Four pages, less LMDB's header and the checksum. */
};

/* The folder's one file that the store does not write, and never opens. */
#define ORR_CATALOG_FILE "catalog.sqlite"

typedef struct orr_store orr_store;
typedef struct orr_checkpoint orr_checkpoint;

typedef struct orr_store_options {
    uint32_t flags;       /* ORR_OPEN_CREATE and ORR_OPEN_READ_ONLY count; others are ignored. */
    uint64_t map_bytes;   /* 0 for 32 GiB. */
    uint64_t queue_bytes; /* 0 for 16 MiB. */
    orr_logger logger;
} orr_store_options;

/* Opens or creates the store in the folder `path`. A new one has no blocks and no records.
 * Statuses: ORR_NOT_FOUND, ORR_NOT_DATABASE, ORR_NEWER_FORMAT, ORR_BUSY, ORR_CORRUPT, ORR_IO,
 * ORR_FULL, ORR_NO_MEMORY. */
orr_status orr_store_open(orr_heap *heap, const char *path, const orr_store_options *options,
                          orr_store **store);

/* Writes what is queued, frees the store, and gives its health. NULL is harmless. Waits. */
orr_status orr_store_close(orr_store *store);

/* The folder's absolute path, and the database's ORR_UUID_SIZE bytes. They last until closing. */
const char *orr_store_path(const orr_store *store);
const uint8_t *orr_store_uuid(const orr_store *store);

/* Reading */

/* Any callback may be NULL, and a status other than ORR_OK ends the read with that status. Bytes
 * are not aligned. A block's last until the read returns, and a record's for its callback. */
typedef struct orr_store_visitor {
    orr_status (*block)(void *context, uint64_t key, const void *bytes, size_t size);
    orr_status (*blocks_done)(void *context);
    orr_status (*journal_record)(void *context, uint64_t sequence, const void *bytes, size_t size);
    void *context;
} orr_store_visitor;

typedef struct orr_store_extent {
    uint64_t checkpoint_sequence; /* The last record that the blocks cover. */
    uint64_t last_sequence;
} orr_store_extent;

/* Visits the newest durable state: the blocks in key order, then the records in order. `extent` is
 * set before the first callback. A missing or stale value shows only after the last block or the
 * last record, so on failure the caller discards all that it was given. */
orr_status orr_store_read(orr_store *store, const orr_store_visitor *visitor,
                          orr_store_extent *extent);

/* False if the file is as the last successful orr_store_read() found it. */
bool orr_store_changed(orr_store *store);

/* Checks every page, checksum and count of the newest durable state, beside any writer. */
orr_status orr_store_verify(orr_store *store);

/* The journal */

/* Queues a copy of a record. On failure nothing is queued and no number is used.
 * Statuses: ORR_NO_MEMORY, and those of orr_store_health(). Not for a read-only store. */
orr_status orr_store_append(orr_store *store, const void *journal_record, size_t size,
                            uint64_t *sequence);

/* Returns once the unwritten records are within `queue_bytes`: usually after one load. Waits. */
orr_status orr_store_throttle(orr_store *store);

/* Returns once the record `sequence` is durable. With ORR_EVERYTHING, or any number not yet given
 * out, that is every record and checkpoint so far. Waits. */
orr_status orr_store_wait(orr_store *store, uint64_t sequence);

/* These three cost one load. For a read-only store they tell of the last read. */
uint64_t orr_store_durable_sequence(const orr_store *store);
uint64_t orr_store_journal_bytes(const orr_store *store); /* Since the last submitted checkpoint. */
orr_status orr_store_health(const orr_store *store); /* ORR_OK, or for ever ORR_IO, ORR_FULL. */

/* Checkpoints
 *
 * A checkpoint lists changes to the blocks. Its deletions apply first and then its puts, in
 * whatever order they were made; of two puts of one key the later wins. One thread at a time builds
 * it. Building fails only with ORR_NO_MEMORY, after which it can still be abandoned. */

/* `store` is NULL for a checkpoint that is meant for orr_store_export(). */
orr_status orr_checkpoint_begin(orr_heap *heap, orr_store *store, orr_checkpoint **checkpoint);

/* Gives a buffer of `size` bytes, from 0 to ORR_BLOCK_MAX, aligned to 64. Any thread may fill it
 * until the checkpoint is submitted. */
orr_status orr_checkpoint_put(orr_checkpoint *checkpoint, uint64_t key, size_t size, void **buffer);

/* Deletes whatever blocks have keys from `first` to `last`, both included. From 0 to UINT64_MAX,
 * the checkpoint replaces all blocks. */
orr_status orr_checkpoint_delete(orr_checkpoint *checkpoint, uint64_t first, uint64_t last);

/* Frees a checkpoint that was not submitted. NULL is harmless. */
void orr_checkpoint_abandon(orr_checkpoint *checkpoint);

/* Hands the checkpoint to the writer, and frees it. It covers every record appended so far, and
 * merges with any checkpoint that the writer has not started. An unhealthy store drops it. */
void orr_checkpoint_submit(orr_checkpoint *checkpoint);

/* Returns once at most `lag` submitted checkpoints are not durable, or the store is unhealthy,
 * and gives its health. Waits. */
orr_status orr_store_wait_checkpoints(orr_store *store, uint64_t lag);

/* Copies
 *
 * `path` is a new or empty folder. It opens as a database only once the copy is whole and flushed,
 * and a failure removes what was made, the catalog included.
 * Statuses: ORR_EXISTS, ORR_NOT_FOUND, ORR_IO, ORR_FULL, ORR_CORRUPT, ORR_NO_MEMORY. */

/* Writes ORR_CATALOG_FILE into a copy's folder. With none, the copy has no catalog. */
typedef struct orr_catalog_maker {
    orr_status (*make)(void *context, const char *folder);
    void *context;
} orr_catalog_maker;

/* A compact, verified copy with everything appended or submitted before the call. An unhealthy
 * store gives its health. Waits. */
orr_status orr_store_backup(orr_store *store, const char *path, const orr_catalog_maker *catalog);

/* A database whose blocks are the puts of `checkpoint`, and whose next record is `sequence` + 1.
 * The caller still abandons the checkpoint. */
orr_status orr_store_export(orr_checkpoint *checkpoint, const uint8_t uuid[ORR_UUID_SIZE],
                            uint64_t sequence, const char *path, const orr_catalog_maker *catalog);

typedef struct orr_store_stats {
    uint64_t disk_commits; /* Since the opening. */
    uint64_t queued_bytes; /* Of records and blocks that are not yet durable. */
    uint64_t file_bytes;
} orr_store_stats;

orr_store_stats orr_store_get_stats(orr_store *store);

#endif
