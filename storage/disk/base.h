/* A base is a copy of an earlier checkpoint. With the log after it, it gives every later moment. */
#ifndef ORR_STORAGE_DISK_BASE_H
#define ORR_STORAGE_DISK_BASE_H

#include "storage/disk/format.h"

/* Reads the head of the base as of `record`, and checks that it belongs with the folder's log and
 * its checkpoint, whose head is `newest`. Statuses: ORR_NOT_FOUND, ORR_CORRUPT, ORR_IO. */
orr_status orr_base_head(orr_heap *heap, const char *folder, const orr_head *newest,
                         uint64_t record, orr_head *head);

#endif
