#include "storage/disk/cursor.h"

#include "storage/disk/folder.h"
#include "storage/disk/tip.h"

#include <fcntl.h>
#include <inttypes.h>

enum { LEAST_READ = 8 << 10, MOST_READ = 256 << 10, KEPT_BYTES = 1 << 20 };

void orr_cursor_init(orr_cursor *cursor, orr_heap *heap, const char *folder,
                     const uint8_t uuid[ORR_UUID_SIZE], const orr_position *position)
{
    *cursor = (orr_cursor){.heap = heap, .folder = folder, .position = *position};
    memcpy(cursor->uuid, uuid, sizeof cursor->uuid);
    orr_cursor_look(cursor);
}

void orr_cursor_free(orr_cursor *cursor)
{
    orr_file_close(&cursor->tip);
    orr_file_close(&cursor->file);
    ORR_VEC_FREE(&cursor->window);
    ORR_VEC_FREE(&cursor->checksums);
}

static void lose_place(orr_cursor *cursor)
{
    if (orr_file_is_open(&cursor->file)) {
        orr_file_unpin(&cursor->tip, cursor->place.segment);
        orr_file_close(&cursor->file);
    }
    cursor->frame = (orr_byte_reader){0};
}

/* Takes over `file`. */
static void move_into(orr_cursor *cursor, const orr_file *file, const orr_segment_head *head)
{
    /* The new pin first, so that the writer never sees neither. */
    orr_file_pin(&cursor->tip, head->number);
    lose_place(cursor);
    cursor->file = *file;
    cursor->place = orr_segment_start(head);
    cursor->before_place = head->start;
    cursor->window.count = 0;
    cursor->is_tail_clear = false;
}

void orr_cursor_look(orr_cursor *cursor)
{
    if (!orr_file_is_in_place(&cursor->tip)) {
        /* Without it there are no pins, and the log is read as if its writer had crashed. */
        orr_file_close(&cursor->tip);
        orr_file_open(&cursor->tip, cursor->folder, ORR_TIP_FILE, O_RDONLY);
        lose_place(cursor);
    }
    /* In this order, since a writer publishes before it pins. */
    cursor->has_writer = orr_file_is_pinned(&cursor->tip, ORR_WRITER_PIN);
    cursor->has_writer &= orr_tip_read(&cursor->tip, &cursor->position, &cursor->published);
    if (cursor->frame.left == 0) {
        /* A reader that always finds news is never caught up here, and must let go as well. */
        if (cursor->published <= cursor->position.record ||
            cursor->window.count < cursor->window.capacity / 8) {
            ORR_VEC_RECYCLE(&cursor->window, KEPT_BYTES);
            ORR_VEC_RECYCLE(&cursor->checksums, KEPT_BYTES);
        }
        cursor->window.count = 0;
        cursor->read_ahead = LEAST_READ;
        if (!orr_file_is_in_place(&cursor->file)) {
            lose_place(cursor);
        }
    } else {
        /* What was read ahead of this frame may be older than the tip. */
        cursor->window.count =
            (size_t)(cursor->frame.at + cursor->frame.left - cursor->window.items);
    }
}

/* Reading frames */

/* `size` bytes from `offset`, or NULL if the file ends before them. */
static orr_status view(orr_cursor *cursor, uint64_t offset, uint64_t size, const uint8_t **bytes)
{
    orr_bytes *window = &cursor->window;
    const uint64_t inside = offset - cursor->window_offset;
    if (offset >= cursor->window_offset && inside <= window->count &&
        size <= window->count - inside) {
        *bytes = window->items + inside;
        return ORR_OK;
    }
    *bytes = NULL;
    uint64_t file_size = UINT64_MAX;
    if (size > MOST_READ) {
        ORR_TRY(orr_file_size(&cursor->file, &file_size));
    }
    if (offset > INT64_MAX || size > file_size) {
        return ORR_OK;
    }
    const size_t wanted = ORR_MAX(size, cursor->read_ahead);
    cursor->read_ahead = ORR_MIN(2 * cursor->read_ahead, (size_t)MOST_READ);
    if (wanted > window->capacity) {
        ORR_VEC_FREE(window); /* Growing it would copy it. */
    }
    window->count = 0;
    cursor->window_offset = offset;
    cursor->is_window_flushed = false;
    ORR_TRY(ORR_VEC_RESERVE(cursor->heap, window, wanted));
    ORR_TRY(orr_file_read_some(&cursor->file, window->items, wanted, offset, &window->count));
    *bytes = window->count >= size ? window->items : NULL;
    return ORR_OK;
}

static orr_status read_head(orr_cursor *cursor, orr_log_place place, orr_frame_head *head,
                            bool *is_valid)
{
    const uint8_t *bytes;
    ORR_TRY(view(cursor, place.offset, sizeof *head, &bytes));
    if (bytes != NULL) {
        memcpy(head, bytes, sizeof *head);
    }
    *is_valid = bytes != NULL && orr_frame_head_is_valid(head, place);
    return ORR_OK;
}

static orr_position end_of(const orr_cursor *cursor, const orr_frame_head *head)
{
    orr_position end = cursor->position;
    end.record = head->record;
    end.sequence = head->sequence;
    end.checksum = head->checksum;
    return end;
}

/* Reads the records of a frame, and checks that they lead from `before_place` to its end. */
static orr_status read_records(orr_cursor *cursor, const orr_frame_head *head, bool *is_whole)
{
    const uint8_t *bytes;
    ORR_TRY(view(cursor, cursor->place.offset + sizeof *head, head->size, &bytes));
    orr_position position = cursor->before_place;
    orr_byte_reader in = {bytes, head->size, false};
    *is_whole = bytes != NULL;
    cursor->checksums.count = 0;
    for (orr_stored_record record; *is_whole && in.left > 0;) {
        *is_whole = orr_record_take(&in, &record) && record.kind != 0;
        if (*is_whole) {
            orr_position_advance(&position, &record);
            ORR_TRY(ORR_VEC_APPEND(cursor->heap, &cursor->checksums, position.checksum));
        }
    }
    const orr_position end = end_of(cursor, head);
    *is_whole = *is_whole && orr_position_equal(&position, &end);
    /* A writer that was killed may have left it unflushed. */
    if (*is_whole && end.record > cursor->published && !cursor->is_window_flushed &&
        !cursor->is_writers) {
        ORR_TRY(orr_file_flush(&cursor->file));
        cursor->is_window_flushed = true;
    }
    cursor->frame = *is_whole ? (orr_byte_reader){bytes, head->size, false} : (orr_byte_reader){0};
    return ORR_OK;
}

static orr_status follow_link(orr_cursor *cursor)
{
    orr_file file;
    orr_segment_head head;
    ORR_TRY(
        orr_segment_open(&file, cursor->folder, cursor->uuid, cursor->place.segment + 1, &head));
    if (!orr_position_equal(&head.start, &cursor->before_place)) {
        orr_file_close(&file);
        return ORR_DAMAGED(&file, "it does not go on from record %" PRIu64 " of this history",
                           cursor->before_place.record);
    }
    move_into(cursor, &file, &head);
    return ORR_OK;
}

/* Moves past the frame at `place`, if there is a whole one. A frame that ends at or before the
 * cursor's position is passed over by its header alone. */
static orr_status try_frame(orr_cursor *cursor, bool *is_whole)
{
    const orr_log_place place = cursor->place;
    orr_frame_head head;
    ORR_TRY(read_head(cursor, place, &head, is_whole));
    if (*is_whole && head.size == 0) {
        ORR_TRY(follow_link(cursor));
    } else if (*is_whole && head.record > cursor->position.record) {
        ORR_TRY(read_records(cursor, &head, is_whole));
    }
    if (!*is_whole) {
        return ORR_OK;
    }
    if (head.size > 0) {
        cursor->place.offset += orr_frame_span(ORR_MIN(head.size, (uint64_t)INT64_MAX));
        cursor->before_place = end_of(cursor, &head);
    }
    cursor->last_frame = place;
    cursor->last_size = head.size;
    cursor->is_tail_clear = false;
    return ORR_OK;
}

/* The end of the log */

static orr_status find_later_frame(orr_cursor *cursor, bool *is_found)
{
    orr_log_place place = cursor->place;
    *is_found = false;
    cursor->read_ahead = MOST_READ;
    for (place.offset += sizeof(orr_frame_head); !*is_found;) {
        const uint8_t *bytes;
        ORR_TRY(view(cursor, place.offset, sizeof(orr_frame_head), &bytes));
        if (bytes == NULL) {
            break;
        }
        const uint8_t *last = cursor->window.items + cursor->window.count - sizeof(orr_frame_head);
        for (; bytes <= last && !*is_found; bytes += sizeof(uint64_t)) {
            orr_frame_head head;
            memcpy(&head.marker, bytes, sizeof head.marker);
            if (ORR_UNLIKELY(head.marker == place.seed + place.offset)) {
                memcpy(&head, bytes, sizeof head);
                *is_found = orr_frame_head_is_valid(&head, place);
            }
            place.offset += sizeof(uint64_t);
        }
    }
    return ORR_OK;
}

/* A crash can leave a next segment that was never linked to, but not one that was written to. */
static bool has_used_successor(const orr_cursor *cursor)
{
    orr_file file;
    orr_segment_head head;
    orr_frame_head first;
    if (orr_segment_open(&file, cursor->folder, cursor->uuid, cursor->place.segment + 1, &head) !=
        ORR_OK) {
        return false;
    }
    const bool is_used = head.start.record > cursor->before_place.record ||
                         (orr_file_read(&file, &first, sizeof first, sizeof head) == ORR_OK &&
                          orr_frame_head_is_valid(&first, orr_segment_start(&head)));
    orr_file_close(&file);
    return is_used && orr_same_timeline(&head.start, &cursor->position);
}

/* Where no whole frame is: finds that it is the end, or that there is a frame after all. */
static orr_status examine_gap(orr_cursor *cursor, bool *is_whole)
{
    bool was_stored = cursor->published > cursor->before_place.record;
    if (!was_stored && !cursor->is_tail_clear) {
        was_stored = has_used_successor(cursor);
        ORR_TRY(was_stored ? ORR_OK : find_later_frame(cursor, &was_stored));
    }
    cursor->is_tail_clear = !was_stored;
    if (!was_stored) {
        return ORR_OK;
    }
    /* A writer may have started, and filled the gap, since it was read. */
    cursor->window.count = 0;
    ORR_TRY(try_frame(cursor, is_whole));
    return *is_whole ? ORR_OK
                     : ORR_DAMAGED(&cursor->file,
                                   "what was stored at byte %" PRIu64 ", after commit %" PRIu64
                                   " (record %" PRIu64 "), is lost or altered",
                                   cursor->place.offset, cursor->before_place.sequence,
                                   cursor->before_place.record);
}

static orr_status fail_gone(const orr_cursor *cursor)
{
    return ORR_FAIL(ORR_GONE,
                    "the log of %s after commit %" PRIu64 " (record %" PRIu64
                    ") is no longer kept: start again from a new copy",
                    cursor->folder, cursor->position.sequence, cursor->position.record);
}

static orr_status next_frame(orr_cursor *cursor, bool *is_found)
{
    *is_found = false;
    /* For a writer that is recovering, the pin can only be in a dead one's forked child. */
    if (cursor->has_writer && !cursor->is_writers &&
        cursor->before_place.record >= cursor->published) {
        return ORR_OK;
    }
    orr_status status = try_frame(cursor, is_found);
    if (status == ORR_OK && !*is_found) {
        status = examine_gap(cursor, is_found);
    }
    /* The writer renames a segment before it overwrites it, and drops the oldest first. */
    if (status == ORR_CORRUPT && !orr_file_is_in_place(&cursor->file)) {
        lose_place(cursor);
        return fail_gone(cursor);
    }
    return status;
}

/* The next record of the frame that has been read, with its position. */
static void peek_in_frame(const orr_cursor *cursor, const orr_position *before,
                          orr_stored_record *record)
{
    orr_byte_reader in = cursor->frame;
    const bool is_record = orr_record_take(&in, record);
    ORR_ASSERT(is_record);
    record->position = *before;
    orr_position_count(&record->position, record);
    const uint64_t later = cursor->before_place.record - record->position.record;
    record->position.checksum = cursor->checksums.items[cursor->checksums.count - 1 - later];
}

/* Finding a position */

/* Goes from `place` to the position, and checks that the log has the same one. */
static orr_status run_up(orr_cursor *cursor)
{
    const orr_position *wanted = &cursor->position;
    orr_position reached = cursor->before_place;
    for (bool is_found = true; is_found && reached.record < wanted->record;) {
        if (cursor->frame.left > 0) {
            orr_stored_record record;
            peek_in_frame(cursor, &reached, &record);
            orr_take(&cursor->frame, record.size);
            reached = record.position;
        } else {
            ORR_TRY(next_frame(cursor, &is_found));
            reached = cursor->frame.left > 0 ? reached : cursor->before_place;
        }
    }
    if (orr_position_equal(&reached, wanted)) {
        return ORR_OK;
    }
    return ORR_FAIL(
        ORR_DIVERGED,
        "record %" PRIu64 " (after commit %" PRIu64 ") is %s the log of %s: start again "
        "from a new copy",
        wanted->record, wanted->sequence,
        reached.record < wanted->record ? "beyond the end of" : "of another history than",
        cursor->folder);
}

orr_status orr_cursor_enter(orr_cursor *cursor, const orr_bookmark *bookmark, bool is_sealed)
{
    const orr_log_place place = bookmark->place;
    orr_file file;
    orr_segment_head head;
    ORR_TRY(orr_segment_open(&file, cursor->folder, cursor->uuid, place.segment, &head));
    move_into(cursor, &file, &head);
    if (head.checksum != place.seed) {
        return ORR_DAMAGED(&file, "it belongs to another history of this database");
    }
    cursor->place = place;
    cursor->before_place = bookmark->before_place;
    cursor->is_tail_clear = is_sealed;
    /* The checkpoint shows that its records were durable, whatever the tip says. */
    cursor->published = ORR_MAX(cursor->published, cursor->position.record);
    return run_up(cursor);
}

/* Moves into the newest segment that starts at or before the position. */
static orr_status find_segment(orr_cursor *cursor, const orr_vec64 *numbers)
{
    for (size_t at = numbers->count; at-- > 0;) {
        orr_file file;
        orr_segment_head head;
        const orr_status status =
            orr_segment_open(&file, cursor->folder, cursor->uuid, numbers->items[at], &head);
        if (status == ORR_OK && head.start.record <= cursor->position.record) {
            move_into(cursor, &file, &head);
            return ORR_OK;
        }
        orr_file_close(&file);
        /* One with a bad header may be half recycled. If it is needed, a link will lead to it. */
        ORR_TRY(status == ORR_CORRUPT ? ORR_OK : status);
    }
    return fail_gone(cursor);
}

orr_status orr_cursor_seek(orr_cursor *cursor)
{
    lose_place(cursor);
    if (cursor->lacks_log && cursor->published <= cursor->position.record) {
        return ORR_OK;
    }
    orr_vec64 numbers = {0};
    orr_status status = orr_folder_list(cursor->heap, cursor->folder, ORR_SEGMENTS, &numbers);
    status = status == ORR_OK ? find_segment(cursor, &numbers) : status;
    status = status == ORR_OK ? run_up(cursor) : status;
    ORR_VEC_FREE(&numbers);
    if (status != ORR_OK) {
        lose_place(cursor);
    }
    cursor->lacks_log &= status != ORR_OK;
    return status;
}

orr_status orr_cursor_peek(orr_cursor *cursor, orr_stored_record *record)
{
    record->kind = 0;
    if (!orr_file_is_open(&cursor->file)) {
        ORR_TRY(orr_cursor_seek(cursor));
    }
    for (bool is_found = orr_file_is_open(&cursor->file); cursor->frame.left == 0;) {
        if (!is_found) {
            return ORR_OK;
        }
        ORR_TRY(next_frame(cursor, &is_found));
    }
    peek_in_frame(cursor, &cursor->position, record);
    return ORR_OK;
}
