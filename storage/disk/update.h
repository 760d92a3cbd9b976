/* Writing to a data file: one flushed LMDB transaction, which keeps the head true to the blocks.
 *
 * LMDB is open only meanwhile, without its locks, and with a map as large as the job needs. So the
 * caller must be the file's one writer, and must have checked its pages. */
#ifndef ORR_STORAGE_DISK_UPDATE_H
#define ORR_STORAGE_DISK_UPDATE_H

#include "storage/disk/checkpoint.h"

/* Applies `changes`, and stores `head` in this release's format, with its totals and transaction
 * brought up to date. `limit` is the most that the file may grow to, or 0. After a failure `head`
 * is as it was, and the file is either that or the new one. Statuses: ORR_FULL, ORR_IO,
 * ORR_CORRUPT. */
orr_status orr_update(const orr_file *file, uint64_t limit, const orr_checkpoint *changes,
                      orr_head *head);

#endif
