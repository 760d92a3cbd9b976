/* A segment of the log: a header, and then frames of records. docs/file-format.md has the layout.
 *
 * A frame is what one flush stores, and is written only once every frame before it is durable. So
 * any frame proves that all before it were whole, and only the last can be torn by a crash.
 * An empty frame ends a segment, and says that the next one is there.
 *
 * A frame's header is bound to its segment's header and to its own offset. So nothing that was in a
 * recycled file passes for a frame, and neither do bytes inside a record. */
#ifndef ORR_STORAGE_DISK_SEGMENT_H
#define ORR_STORAGE_DISK_SEGMENT_H

#include "base/uuid.h"
#include "storage/disk/file.h"
#include "storage/disk/record.h"

/* Where a frame starts. */
typedef struct orr_log_place {
    uint64_t segment; /* From 1, or 0 for nowhere. */
    uint64_t seed;    /* The checksum of that segment's header. */
    uint64_t offset;
} orr_log_place;

/* A position, with the way to it: a frame that starts there or holds it. */
typedef struct orr_bookmark {
    orr_position position;
    orr_log_place place;
    orr_position before_place;
} orr_bookmark;

typedef struct orr_segment_head {
    char magic[8];
    uint64_t version;
    uint8_t uuid[ORR_UUID_SIZE];
    uint64_t number;
    orr_position start; /* Of the last record before it. */
    uint64_t checksum;
} orr_segment_head;

typedef struct orr_frame_head {
    uint64_t marker; /* The seed plus the offset, which a search can test in one step. */
    uint64_t size;   /* Of its records. */
    uint64_t record; /* This and the next two are the position of its last record. */
    uint64_t sequence;
    uint64_t checksum;
    uint64_t check; /* Of the members above. */
} orr_frame_head;

_Static_assert(sizeof(orr_segment_head) == 88 && sizeof(orr_frame_head) == 48,
               "both are part of the file format");

orr_segment_head orr_segment_head_make(const uint8_t uuid[ORR_UUID_SIZE], uint64_t number,
                                       const orr_position *start);

static inline orr_log_place orr_segment_start(const orr_segment_head *head)
{
    return (orr_log_place){head->number, head->checksum, sizeof *head};
}

/* Opens a segment to read, and checks that its header is that of this database and this number.
 * Statuses: ORR_CORRUPT, also if it is missing, and ORR_IO. */
orr_status orr_segment_open(orr_file *file, const char *folder, const uint8_t uuid[ORR_UUID_SIZE],
                            uint64_t number, orr_segment_head *head);

orr_frame_head orr_frame_head_make(orr_log_place place, uint64_t size, const orr_position *end);
bool orr_frame_head_is_valid(const orr_frame_head *head, orr_log_place place);

/* From the start of a frame with `size` bytes of records to that of the next. */
static inline uint64_t orr_frame_span(uint64_t size)
{
    return sizeof(orr_frame_head) + ORR_ROUND_UP(size, sizeof(uint64_t));
}

#endif
