/* A record of the log as bytes: as it is stored, and wrapped for the feed.
 *
 * A stored record does not hold its position. Its number follows from its place, and its checksum
 * from its bytes and the checksum before it. So a position vouches for all that led up to it. */
#ifndef ORR_STORAGE_DISK_RECORD_H
#define ORR_STORAGE_DISK_RECORD_H

#include "base/bytes.h"
#include "storage/disk/checksum.h"

#include <orrery/log.h>

enum { ORR_FORMAT_VERSION = 2 };

typedef struct orr_stored_record {
    uint32_t kind; /* ORR_RECORD_* */
    uint64_t tick;
    int64_t time;
    const char *note; /* With its NUL, which `note_size` counts. 0 is no note. */
    size_t note_size;
    const void *body; /* Not aligned. */
    size_t body_size;
    /* Set only by reading. */
    orr_position position;
    const uint8_t *bytes;
    size_t size;
} orr_stored_record;

/* Whether its body is the in-place changes since the last such record. */
static inline bool orr_record_stores_in_place(const orr_stored_record *record)
{
    return record->kind == ORR_RECORD_FENCE || record->kind == ORR_RECORD_CLOSE;
}

/* Before a record's note: its size in LEB128, and then its kind, note's size, tick and time. */
enum { ORR_RECORD_FIXED_SIZE = 19, ORR_RECORD_MOST_HEAD = 10 + ORR_RECORD_FIXED_SIZE };

/* Writes all but the body, and gives where that goes. */
static inline uint8_t *orr_record_put_head(const orr_stored_record *record, uint8_t *out)
{
    size_t rest = ORR_RECORD_FIXED_SIZE + record->note_size + record->body_size;
    for (; rest >= 0x80; rest >>= 7) {
        *out++ = (uint8_t)(rest | 0x80);
    }
    *out++ = (uint8_t)rest;
    out[0] = (uint8_t)record->kind;
    memcpy(out + 1, &(uint16_t){(uint16_t)record->note_size}, sizeof(uint16_t));
    memcpy(out + 3, &record->tick, sizeof record->tick);
    memcpy(out + 11, &record->time, sizeof record->time);
    out += ORR_RECORD_FIXED_SIZE;
    if (record->note_size > 0) {
        memcpy(out, record->note, record->note_size);
    }
    return out + record->note_size;
}

/* Reads a number in LEB128. False unless it is whole, and spelt in the fewest bytes. */
bool orr_take_length(orr_byte_reader *in, uint64_t *length);

/* Reads one record from any bytes, all but its position. False if it is malformed. */
bool orr_record_take(orr_byte_reader *in, orr_stored_record *record);

/* A record's checksum is taken piece by piece, so that it can be written out meanwhile. */
enum { ORR_CHECKSUM_PIECE = 256 << 10 };

/* Moves `position` on by the record, all but its checksum. */
static inline void orr_position_count(orr_position *position, const orr_stored_record *record)
{
    position->record++;
    position->sequence += record->kind == ORR_RECORD_COMMIT;
}

/* The same with its checksum. */
void orr_position_advance(orr_position *position, const orr_stored_record *record);

static inline bool orr_position_equal(const orr_position *a, const orr_position *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static inline bool orr_same_timeline(const orr_position *a, const orr_position *b)
{
    return memcmp(a->timeline, b->timeline, sizeof a->timeline) == 0;
}

/* Gives a history that no log has led up to a checksum of its own. */
orr_status orr_position_start(orr_position *position);

/* When a record was made, as a moment names it. */
typedef struct orr_record_date {
    uint64_t tick; /* The first tick whose start comes after the record. */
    int64_t time;
} orr_record_date;

static inline orr_record_date orr_record_date_of(const orr_stored_record *record)
{
    return (orr_record_date){record->tick + (record->kind != ORR_RECORD_FENCE), record->time};
}

/* The public description, without the bytes. */
orr_log_record orr_record_describe_stored(const orr_stored_record *record);

/* Replaces `out` with a record that was read, its position and the checksum before it. */
orr_status orr_record_wrap(orr_heap *heap, const orr_stored_record *record, uint64_t previous,
                           orr_bytes *out);

/* Reads and checks those, from any bytes. Statuses: ORR_CORRUPT, ORR_NEWER_FORMAT. */
orr_status orr_record_unwrap(const void *bytes, size_t size, orr_stored_record *record,
                             orr_position *before);

#endif
