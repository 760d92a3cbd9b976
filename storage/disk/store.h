/* The durable store: a folder with a log and a checkpoint in it. It knows bytes, not entities.
 *
 * The checkpoint is a set of BLOCKS, values under 64-bit keys, as of one record of the log. The
 * folder always holds an unbroken run of whole records from there on.
 *
 * Opening a store only claims the folder. A reader (reader.h) then loads it, and a store that is to
 * be written is started from where that reader ended. Its parts say what threads may do. */
#ifndef ORR_STORAGE_DISK_STORE_H
#define ORR_STORAGE_DISK_STORE_H

#include "storage/disk/checkpointer.h"
#include "storage/disk/reader.h"
#include "storage/disk/writer_lock.h"

typedef struct orr_store_options {
    uint32_t flags; /* ORR_OPEN_CREATE and ORR_OPEN_READ_ONLY count; others are ignored. */
    /* As in orr_options, with 0 for the default. */
    uint64_t map_bytes;
    uint64_t journal_bytes;
    uint64_t queue_bytes;
    uint64_t backlog_bytes;
    orr_logger logger;
} orr_store_options;

typedef struct orr_store {
    orr_path folder; /* Absolute. */
    orr_writer_lock lock;
    orr_file tip;
    orr_segments segments;
    bool is_started; /* Only then may the next two be used. */
    orr_writer writer;
    orr_checkpointer checkpointer;
} orr_store;

/* Opens or creates the store in the folder `path`. A new one has no blocks and no records.
 * Statuses: ORR_NOT_FOUND, ORR_NOT_DATABASE, ORR_NEWER_FORMAT, ORR_BUSY, ORR_CORRUPT, ORR_IO,
 * ORR_FULL. */
orr_status orr_store_open(orr_heap *heap, const char *path, const orr_store_options *options,
                          orr_store **store);

/* A reader for the store's own handle. */
orr_reader orr_store_reader(orr_heap *heap, const orr_store *store);

/* For a folder of format 1, which `loaded` has read to its end: stores `changes`, which must hold
 * all that its journal did, and with them this release's format. That is one LMDB transaction. */
orr_status orr_store_upgrade(orr_store *store, orr_reader *loaded, const orr_checkpoint *changes,
                             uint64_t tick);

/* Starts writing, after the last record that `loaded` has read. */
orr_status orr_store_start(orr_store *store, const orr_reader *loaded);

/* Writes what is queued, frees the store, and gives its health. NULL is harmless. Waits. */
orr_status orr_store_close(orr_store *store);

static inline orr_status orr_store_health(const orr_store *store)
{
    return store->is_started ? orr_writer_health(&store->writer) : ORR_OK;
}

#endif
