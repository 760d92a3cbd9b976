/* Reading beside a writer of format 1.
 *
 * That one reuses pages at every commit, and respects only LMDB's own table of readers. So this is
 * the one case in which a reader opens LMDB, and writes to its lock file. */
#ifndef ORR_STORAGE_DISK_OLD_WRITER_H
#define ORR_STORAGE_DISK_OLD_WRITER_H

#include "storage/disk/walk.h"

struct MDB_txn;

/* Holds a snapshot of the data file, and gives its number and its meta pages. Other such reads of
 * the process wait until this thread has unpinned it, which it does after a failure too.
 * Statuses: ORR_BUSY, ORR_CORRUPT, ORR_IO. */
orr_status orr_old_writer_pin(const orr_file *data, struct MDB_txn **pin, orr_meta_pages *metas,
                              uint64_t *transaction);

/* Harmless if `*pin` is NULL, as it is afterwards. */
void orr_old_writer_unpin(struct MDB_txn **pin);

#endif
