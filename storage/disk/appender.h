/* The end of the log on disk: writes one frame, flushes it and publishes it.
 *
 * It moves on to a new segment when a frame does not fit, and a frame that is larger than a segment
 * makes its file grow. One thread at a time uses it. After a failure it is only fit to be closed.
 */
#ifndef ORR_STORAGE_DISK_APPENDER_H
#define ORR_STORAGE_DISK_APPENDER_H

#include "storage/disk/cursor.h"
#include "storage/disk/segments.h"

/* Whole records, with room before them for the header of a frame. */
typedef struct orr_log_buffer {
    struct orr_log_buffer *next;
    size_t size;
    size_t capacity;
    orr_frame_head head;
    uint8_t bytes[];
} orr_log_buffer;

/* Zeroed but for the first two, it is closed. */
typedef struct orr_appender {
    orr_segments *segments;
    uint8_t uuid[ORR_UUID_SIZE];
    orr_file file;
    uint64_t limit;       /* For the segment's frames. */
    uint64_t filled;      /* The size of its file. */
    uint64_t since_large; /* Frames since the last that was too large to fill ahead of. */
    orr_log_place place;
    orr_position position;
} orr_appender;

/* Goes on from where a cursor found the log's end, and makes sure that all before is durable. */
orr_status orr_appender_resume(orr_appender *appender, const orr_cursor *end);

/* Starts a log after `position`, in a durable segment that the caller must then name in the head.
 */
orr_status orr_appender_begin(orr_appender *appender, uint64_t segment,
                              const orr_position *position);

void orr_appender_close(orr_appender *appender);

/* Ends the segment, and starts the next. */
orr_status orr_appender_roll(orr_appender *appender, bool may_recycle);

/* Stores a list of buffers, of `size` bytes in all. If the record that `wanted->position` has the
 * number of is among them, the rest of that bookmark is filled in. */
orr_status orr_appender_write(orr_appender *appender, orr_log_buffer *buffers, uint64_t size,
                              orr_bookmark *wanted);

static inline orr_bookmark orr_appender_end(const orr_appender *appender)
{
    return (orr_bookmark){appender->position, appender->place, appender->position};
}

#endif
