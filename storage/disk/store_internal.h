/* What the files of the store share among themselves. */
#ifndef ORR_STORAGE_DISK_STORE_INTERNAL_H
#define ORR_STORAGE_DISK_STORE_INTERNAL_H

#include "storage/disk/env.h"
#include "storage/disk/folder.h"
#include "storage/disk/writer.h"

struct orr_store {
    orr_heap *heap;
    orr_path folder;
    uint8_t uuid[ORR_UUID_SIZE];
    bool was_created;
    int writer_lock;
    orr_env *env;
    MDB_env *lmdb; /* This and the next are NULL in a read-only store. */
    orr_writer *writer;

    /* What the last read found. */
    _Atomic uint64_t read_transaction;
    _Atomic uint64_t read_sequence;
    _Atomic uint64_t read_journal_bytes;
};

struct orr_checkpoint {
    orr_heap *heap;
    orr_store *store;
    orr_edits edits;
    orr_spares spares;
};

/* Visits a read's values, verified and in order: a block with its key, a stretch of the journal's
 * stream with its number. */
typedef orr_status orr_value_fn(void *context, uint64_t number, const void *bytes, size_t size);
orr_status orr_visit_values(orr_env_reader *reader, orr_value_kind kind, orr_value_fn *callback,
                            void *context);

/* The work of orr_store_read(). */
orr_status orr_visit_store(orr_heap *heap, orr_env_reader *reader,
                           const orr_store_visitor *visitor);

#endif
