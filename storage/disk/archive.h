/* What the folder keeps beside the log's end: the checkpoint, the bases, and the spent segments.
 *
 * Retention keeps a base every so often, and drops the oldest with the segments that only it needs.
 *
 * One thread at a time uses it. */
#ifndef ORR_STORAGE_DISK_ARCHIVE_H
#define ORR_STORAGE_DISK_ARCHIVE_H

#include "base/log.h"
#include "storage/disk/checkpoint.h"
#include "storage/disk/segments.h"

typedef struct orr_base {
    uint64_t record;
    uint64_t segment;
    int64_t time;
    uint64_t bytes;
} orr_base;

/* Zeroed but for its fixed members, it is closed. */
typedef struct orr_archive {
    /* Fixed. */
    orr_heap *heap;
    const orr_logger *logger;
    orr_segments *segments;
    uint64_t file_limit; /* These two are 0 for their defaults. */
    uint64_t backlog;

    orr_file data;
    orr_head head;
    ORR_VEC(orr_base) bases; /* The oldest first. */
    uint64_t interval;       /* Bytes of log between the last two checkpoints. */
    bool is_outgrown;        /* The limit on retention has no room for a base and its log. */
} orr_archive;

/* Opens the data file, whose pages have been checked and whose head is `head`. */
orr_status orr_archive_open(orr_archive *archive, const orr_head *head);
void orr_archive_close(orr_archive *archive);

/* Learns what bases and segments there are, and removes what a crash or a careless copy has left
 * beyond the log's `last` segment. For 0, that is all of both. */
orr_status orr_archive_survey(orr_archive *archive, uint64_t last);

/* Stores a checkpoint under `head`. It first waits a while for a reader whose pages it may reuse.
 */
orr_status orr_archive_store(orr_archive *archive, const orr_checkpoint *changes,
                             const orr_head *head);

/* Checks a new setting, and makes the base that its history starts from. After a failure the store
 * can go on. Statuses: ORR_INVALID, ORR_FULL, ORR_IO. */
orr_status orr_archive_prepare_to_retain(orr_archive *archive, orr_keep retention);

/* Makes a base of the checkpoint if one is due and the disk has room, and drops what is no longer
 * to be kept. Spent segments stay to be recycled only if `keeps_spares`. After ORR_NO_MEMORY it can
 * be tried again.
 */
orr_status orr_archive_tidy(orr_archive *archive, bool keeps_spares);

/* Puts the copy that orr_copy_data_file() has made in place of the data file. */
orr_status orr_archive_adopt_copy(orr_archive *archive, const orr_head *head);

#endif
