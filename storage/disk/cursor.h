/* Reading the log in order, beside a writer or without one.
 *
 * A cursor gives only records that are durable, from frames that are whole. Where the frames stop,
 * it looks for any sign that more were stored: the tip, a later frame, or a later segment. With one
 * that is damage, and with none it is the end of the log.
 *
 * It pins its segment, but the writer may recycle that all the same. The cursor then gives
 * ORR_GONE. One thread at a time may use it. */
#ifndef ORR_STORAGE_DISK_CURSOR_H
#define ORR_STORAGE_DISK_CURSOR_H

#include "storage/disk/segment.h"

/* Zeroed, it can be freed. */
typedef struct orr_cursor {
    orr_heap *heap;
    const char *folder;
    uint8_t uuid[ORR_UUID_SIZE];
    orr_position position; /* Of the last record that was taken. */
    bool is_writers;       /* Its user holds the writer's lock, and flushes what it finds itself. */
    bool lacks_log;        /* No segment follows `position` unless the tip says so. */

    /* As of the last look. */
    orr_file tip;
    uint64_t published;
    bool has_writer;

    orr_file file;             /* Closed while the cursor has not found its place. */
    orr_log_place place;       /* Of the next frame. */
    orr_position before_place; /* Of the last record before that. */
    orr_log_place last_frame;  /* The last one that was read, and its size. */
    uint64_t last_size;
    bool is_tail_clear; /* No frame lies beyond `place`. */

    orr_bytes window; /* Bytes of the file. */
    uint64_t window_offset;
    size_t read_ahead;
    bool is_window_flushed;
    orr_byte_reader frame; /* The records of the window's frame that are still to be taken. */
    orr_vec64 checksums;   /* Of all of that frame's records. */
} orr_cursor;

/* Starts a cursor after `position`, and looks. `folder` must outlive it. */
void orr_cursor_init(orr_cursor *cursor, orr_heap *heap, const char *folder,
                     const uint8_t uuid[ORR_UUID_SIZE], const orr_position *position);
void orr_cursor_free(orr_cursor *cursor);

/* Finds the position from its bookmark.
 * `is_sealed` says that the writer closed there. Statuses: ORR_CORRUPT, ORR_GONE, ORR_IO. */
orr_status orr_cursor_enter(orr_cursor *cursor, const orr_bookmark *bookmark, bool is_sealed);

/* Finds the position by searching. Statuses: ORR_GONE, ORR_DIVERGED, ORR_CORRUPT, ORR_IO. */
orr_status orr_cursor_seek(orr_cursor *cursor);

/* Learns how far the writer has come. Beside one, the cursor stops there until it looks again. */
void orr_cursor_look(orr_cursor *cursor);

/* The next record, or at the end one whose kind is 0. Its bytes last until the next peek.
 * Statuses: those of seeking. */
orr_status orr_cursor_peek(orr_cursor *cursor, orr_stored_record *record);

/* Moves past the record that was peeked at. */
static inline void orr_cursor_take(orr_cursor *cursor, const orr_stored_record *record)
{
    orr_take(&cursor->frame, record->size);
    cursor->position = record->position;
}

#endif
