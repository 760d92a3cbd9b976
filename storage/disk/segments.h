/* The writer's list of the log's segments: how large the next should be, and which can go.
 *
 * Their numbers are consecutive. Those before `floor` are spent: neither recovery nor retention
 * needs them. They stay readable until they are recycled, oldest first. One that a reader has
 * pinned is left alone, until the spent ones add up to the backlog.
 *
 * Guarded by its own mutex. Nothing here allocates, so a commit can always be written. */
#ifndef ORR_STORAGE_DISK_SEGMENTS_H
#define ORR_STORAGE_DISK_SEGMENTS_H

#include "storage/disk/file.h"

#include <pthread.h>

typedef struct orr_segments {
    /* Fixed. */
    const char *folder;
    const orr_file *tip;
    uint64_t least_size;

    pthread_mutex_t mutex;
    uint64_t first;
    uint64_t floor;
    uint64_t size;    /* For a new one. */
    uint64_t backlog; /* In bytes. */
} orr_segments;

/* The bytes of the segments from `first` up to, and not with, `end`. */
uint64_t orr_segments_bytes(const orr_segments *segments, uint64_t first, uint64_t end);

/* Opens a file to be the segment `number`, recycled if there is one, and says how far to fill it.
 * Its name is not flushed. */
orr_status orr_segments_supply(orr_segments *segments, uint64_t number, bool may_recycle,
                               orr_file *file, uint64_t *limit);

/* What follows from the last checkpoint, and from what is retained. */
typedef struct orr_segment_plan {
    uint64_t floor;
    uint64_t size; /* Wanted for new segments. It is kept within fixed bounds. */
    uint64_t backlog;
    uint64_t spare; /* Bytes of spent segments that are worth keeping to recycle. */
} orr_segment_plan;

/* Takes up the plan, and removes the spent segments that are beyond it. */
orr_status orr_segments_trim(orr_segments *segments, orr_segment_plan plan);

#endif
