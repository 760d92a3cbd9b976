#include "storage/disk/appender.h"

#include "storage/disk/folder.h"
#include "storage/disk/tip.h"

#include <fcntl.h>

enum {
    SMALL_FRAME = 16 << 10,
    FRAMES_BEFORE_FILL = 8,
    PAGE = 4096,
    LEAST_FILL = 32 << 10,
    MOST_FILL = 256 << 10,
    SLICE = 1 << 20, /* Of a large frame: the disk writes one while the next is copied. */
    REWRITE_PIECE = 32 << 10
};

_Static_assert(offsetof(orr_log_buffer, bytes) ==
                   offsetof(orr_log_buffer, head) + sizeof(orr_frame_head),
               "a small frame is written in one piece");

/* A flush that failed leaves its pages in memory, marked as stored. Only writing them again helps.
 */
static orr_status rewrite(const orr_file *file, uint64_t offset, uint64_t size)
{
    uint8_t piece[REWRITE_PIECE];
    for (uint64_t done = 0; done < size; done += sizeof piece) {
        const size_t part = ORR_MIN(size - done, sizeof piece);
        ORR_TRY(orr_file_read(file, piece, part, offset + done));
        ORR_TRY(orr_file_write(file, piece, part, offset + done));
    }
    return orr_file_flush(file);
}

static orr_status secure_last_frame(const orr_cursor *end)
{
    const bool is_link = end->last_size == 0;
    if (end->last_frame.segment == 0 || (!is_link && end->position.record <= end->published)) {
        return ORR_OK;
    }
    orr_file file;
    const orr_file_name name = orr_series_name(ORR_SEGMENTS, end->last_frame.segment);
    ORR_TRY(orr_file_open(&file, end->folder, name.text, O_RDWR));
    const orr_status status =
        rewrite(&file, end->last_frame.offset, sizeof(orr_frame_head) + end->last_size);
    orr_file_close(&file);
    return status;
}

orr_status orr_appender_resume(orr_appender *appender, const orr_cursor *end)
{
    ORR_TRY(secure_last_frame(end));
    ORR_TRY(orr_file_open(&appender->file, end->folder, end->file.name.text, O_RDWR));
    ORR_TRY(orr_file_size(&appender->file, &appender->filled));
    appender->limit = ORR_MAX(appender->filled, appender->segments->least_size);
    appender->place = end->place;
    appender->position = end->position;
    return ORR_OK;
}

static orr_status start_segment(orr_appender *appender, uint64_t segment,
                                const orr_position *position, bool may_recycle)
{
    const orr_segment_head head = orr_segment_head_make(appender->uuid, segment, position);
    appender->place = orr_segment_start(&head);
    appender->position = head.start;
    ORR_TRY(orr_segments_supply(appender->segments, segment, may_recycle, &appender->file,
                                &appender->limit));
    ORR_TRY(orr_file_write(&appender->file, &head, sizeof head, 0));
    ORR_TRY(orr_file_size(&appender->file, &appender->filled));
    ORR_TRY(orr_file_flush(&appender->file));
    return orr_folder_flush(appender->segments->folder);
}

orr_status orr_appender_begin(orr_appender *appender, uint64_t segment,
                              const orr_position *position)
{
    return start_segment(appender, segment, position, false);
}

void orr_appender_close(orr_appender *appender)
{
    orr_file_close(&appender->file);
}

/* The new segment is durable before the link is written, and the link before anything goes into the
 * segment. So a link to nothing is damage, and a segment with no link to it holds nothing. */
orr_status orr_appender_roll(orr_appender *appender, bool may_recycle)
{
    orr_appender old = *appender;
    const orr_frame_head link = orr_frame_head_make(old.place, 0, &old.position);
    appender->file = (orr_file){0};
    orr_status status = start_segment(appender, old.place.segment + 1, &old.position, may_recycle);
    status =
        status == ORR_OK ? orr_file_write(&old.file, &link, sizeof link, old.place.offset) : status;
    status = status == ORR_OK ? orr_file_flush(&old.file) : status;
    orr_appender_close(&old);
    return status;
}

/* A write that makes the file grow has to flush the file system's own records too, which takes
 * longer than a small frame does. So zeros go ahead of those, many frames' worth at a time. */
static orr_status fill_ahead(orr_appender *appender, uint64_t end)
{
    static const uint8_t zeros[PAGE];
    const uint64_t step = ORR_MIN(ORR_MAX(end, (uint64_t)LEAST_FILL), (uint64_t)MOST_FILL);
    const uint64_t target = ORR_MIN(ORR_ROUND_UP(end + step, PAGE), appender->limit);
    /* Page by page, or the kernel keeps them in larger units and writes those out whole. */
    while (appender->filled < target) {
        const size_t part = PAGE - appender->filled % PAGE;
        ORR_TRY(orr_file_write(&appender->file, zeros, part, appender->filled));
        appender->filled += part;
    }
    return ORR_OK;
}

/* Checksums the records of a buffer, and meanwhile writes out all but its last slice. */
static orr_status stream(orr_appender *appender, const orr_log_buffer *buffer, uint64_t offset,
                         orr_bookmark *wanted, size_t *written)
{
    orr_position *position = &appender->position;
    orr_stored_record record;
    *written = 0;
    for (orr_byte_reader in = {buffer->bytes, buffer->size, false};
         orr_record_take(&in, &record);) {
        orr_position_count(position, &record);
        for (size_t done = 0; done < record.size;) {
            const size_t piece = ORR_MIN(record.size - done, (size_t)ORR_CHECKSUM_PIECE);
            position->checksum = orr_checksum(record.bytes + done, piece, position->checksum);
            done += piece;
            const size_t ready = (size_t)(record.bytes - buffer->bytes) + done - *written;
            if (ORR_UNLIKELY(ready >= SLICE)) {
                const uint64_t start = offset + *written;
                const size_t part = ready - (start + ready) % PAGE;
                ORR_TRY(orr_file_write(&appender->file, buffer->bytes + *written, part, start));
                sync_file_range(appender->file.descriptor, (off_t)start, (off_t)part,
                                SYNC_FILE_RANGE_WRITE);
                *written += part;
            }
        }
        if (position->record == wanted->position.record) {
            wanted->position = *position;
        }
    }
    return ORR_OK;
}

static orr_status write_frame(orr_appender *appender, orr_log_buffer *buffers, uint64_t size,
                              orr_bookmark *wanted)
{
    const orr_log_place place = appender->place;
    uint64_t offset = place.offset + sizeof(orr_frame_head);
    size_t head_size = sizeof(orr_frame_head);
    const orr_log_buffer *buffer = buffers;
    do {
        size_t written;
        ORR_TRY(stream(appender, buffer, offset, wanted, &written));
        if (buffer->size == size && written == 0) {
            head_size += size;
            break;
        }
        ORR_TRY(orr_file_write(&appender->file, buffer->bytes + written, buffer->size - written,
                               offset + written));
        offset += buffer->size;
    } while ((buffer = buffer->next) != NULL);
    buffers->head = orr_frame_head_make(place, size, &appender->position);
    return orr_file_write(&appender->file, (uint8_t *)buffers + offsetof(orr_log_buffer, head),
                          head_size, place.offset);
}

orr_status orr_appender_write(orr_appender *appender, orr_log_buffer *buffers, uint64_t size,
                              orr_bookmark *wanted)
{
    const uint64_t span = orr_frame_span(size);
    if (appender->place.offset + span + sizeof(orr_frame_head) > appender->limit &&
        appender->place.offset > sizeof(orr_segment_head)) {
        ORR_TRY(orr_appender_roll(appender, true));
    }
    const uint64_t end = appender->place.offset + span;
    /* Among large frames, the zeros would mostly be overwritten by those. */
    appender->since_large = size < SMALL_FRAME ? appender->since_large + 1 : 0;
    if (end > appender->filled && appender->since_large > FRAMES_BEFORE_FILL) {
        ORR_TRY(fill_ahead(appender, end));
    }
    wanted->place = appender->place;
    wanted->before_place = appender->position;
    ORR_TRY(write_frame(appender, buffers, size, wanted));
    ORR_TRY(orr_file_flush(&appender->file));
    appender->place.offset = end;
    appender->filled = ORR_MAX(appender->filled, end);
    return orr_tip_publish(appender->segments->tip, &appender->position);
}
