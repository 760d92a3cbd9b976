#include "storage/disk/reader.h"

#include "storage/disk/base.h"
#include "storage/disk/folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum { MOST_ATTEMPTS = 20 };

void orr_reader_close(orr_reader *reader)
{
    orr_data_file_close(&reader->data);
    orr_cursor_free(&reader->cursor);
}

static orr_status visit_record(orr_reader *reader, const orr_log_visitor *visitor,
                               const orr_stored_record *record)
{
    ORR_TRY(visitor->record != NULL ? visitor->record(visitor->context, record) : ORR_OK);
    reader->date = orr_record_date_of(record);
    return ORR_OK;
}

/* A format 1 record is a tick, and then what is today a commit's body. */
static orr_status split_old_journal(orr_reader *reader, const orr_bytes *stream,
                                    const orr_log_visitor *visitor)
{
    orr_position *position = &reader->cursor.position;
    orr_byte_reader in = {stream->items, stream->count, false};
    for (uint64_t size; in.left > 0 && !in.overrun;) {
        in.overrun = !orr_take_length(&in, &size) || size < sizeof(uint64_t);
        orr_stored_record record = {
            .kind = ORR_RECORD_COMMIT, .tick = orr_take_u64(&in), .size = size};
        record.body_size = size - sizeof record.tick;
        record.body = orr_take(&in, record.body_size);
        if (!in.overrun) {
            position->sequence++;
            record.position = *position;
            ORR_TRY(visit_record(reader, visitor, &record));
        }
    }
    if (in.overrun || position->sequence != reader->data.journal.last_sequence) {
        return ORR_DAMAGED(&reader->data.file, "the journal breaks off after record %" PRIu64,
                           position->sequence);
    }
    return ORR_OK;
}

static orr_status visit_old_journal(orr_reader *reader, const orr_log_visitor *visitor)
{
    orr_bytes stream = {0};
    orr_status status = orr_data_file_read_journal(&reader->data, &stream);
    orr_data_file_release(&reader->data);
    status = status == ORR_OK ? split_old_journal(reader, &stream, visitor) : status;
    ORR_VEC_FREE(&stream);
    return status;
}

/* A database that was closed is whole in its data file, so that may be all that was copied. */
static orr_status is_without_log(const orr_reader *reader, bool *is_without)
{
    const orr_head *head = &reader->data.head;
    const orr_file_name name = orr_series_name(ORR_SEGMENTS, head->last.place.segment);
    *is_without = head->last.place.segment == 0;
    if (*is_without || !head->is_sealed || orr_folder_file_bytes(reader->folder, name.text) > 0) {
        return ORR_OK;
    }
    orr_vec64 segments = {0};
    orr_vec64 bases = {0};
    orr_status status = orr_folder_list(reader->heap, reader->folder, ORR_SEGMENTS, &segments);
    status = status == ORR_OK ? orr_folder_list(reader->heap, reader->folder, ORR_BASES, &bases)
                              : status;
    /* A writer that died as it began a new log may have left its first segment. */
    *is_without = bases.count == 0 &&
                  (segments.count == 0 ||
                   (segments.count == 1 && segments.items[0] == head->last.place.segment + 1));
    ORR_VEC_FREE(&segments);
    ORR_VEC_FREE(&bases);
    return status;
}

/* Before the blocks are read, so that the log is pinned meanwhile. */
static orr_status enter_log(orr_reader *reader, bool is_newest)
{
    const orr_head *head = &reader->data.head;
    orr_cursor *cursor = &reader->cursor;
    orr_cursor_init(cursor, reader->heap, reader->folder, head->uuid, &head->last.position);
    cursor->is_writers = reader->is_writers;
    reader->date = head->date;
    ORR_TRY(is_newest ? is_without_log(reader, &cursor->lacks_log) : ORR_OK);
    if (!cursor->lacks_log) {
        return orr_cursor_enter(cursor, &head->last, is_newest && head->is_sealed);
    }
    if (head->version > 1 && cursor->published > cursor->position.record) {
        return ORR_DAMAGED(&reader->data.file,
                           "it ends at record %" PRIu64 " with no log, but " ORR_TIP_FILE
                           " says that there were %" PRIu64,
                           cursor->position.record, cursor->published);
    }
    return ORR_OK;
}

static orr_status visit_checkpoint(orr_reader *reader, const char *name,
                                   const orr_log_visitor *visitor)
{
    orr_data_file *data = &reader->data;
    orr_reader_close(reader);
    ORR_TRY(orr_data_file_open(data, reader->heap, reader->folder, name));
    ORR_TRY(enter_log(reader, strcmp(name, ORR_DATA_FILE) == 0));
    const orr_status status =
        visitor->checkpoint != NULL
            ? visitor->checkpoint(visitor->context, &data->head, &data->blocks)
            : ORR_OK;
    if (status == ORR_CORRUPT && strstr(orr_error_message(), reader->folder) == NULL) {
        return ORR_DAMAGED(&data->file, "%s", orr_error_message());
    }
    ORR_TRY(status);
    ORR_TRY(orr_data_file_finish(data));
    if (data->head.version == 1) {
        return visit_old_journal(reader, visitor);
    }
    orr_data_file_release(data);
    return ORR_OK;
}

static bool is_after(const orr_moment *moment, uint64_t sequence, orr_record_date date)
{
    switch (moment != NULL ? moment->by : 0U) {
    case ORR_AT_SEQUENCE:
        return sequence > moment->value;
    case ORR_AT_TICK:
        return date.tick > moment->value;
    case ORR_AT_TIME:
        return date.time > 0 && (uint64_t)date.time > moment->value;
    default:
        return false;
    }
}

orr_status orr_reader_run(orr_reader *reader, const orr_moment *moment,
                          const orr_log_visitor *visitor, bool *has_more)
{
    orr_stored_record record = {0};
    while (reader->data.head.version > 1) {
        ORR_TRY(orr_cursor_peek(&reader->cursor, &record));
        if (record.kind == 0 ||
            is_after(moment, record.position.sequence, orr_record_date_of(&record))) {
            break;
        }
        ORR_TRY(visit_record(reader, visitor, &record));
        orr_cursor_take(&reader->cursor, &record);
    }
    if (has_more != NULL) {
        *has_more = record.kind != 0;
    }
    return ORR_OK;
}

/* Whether a failure may be the writer's doing, and not the file's. */
static bool is_overtaken(const orr_reader *reader, orr_status status)
{
    return (status == ORR_CORRUPT || status == ORR_GONE || status == ORR_DIVERGED) &&
           orr_data_file_has_moved(&reader->data);
}

/* The last attempt's failure. Damage beside a busy writer ends up here too, and is named as such.
 */
static orr_status give_up(const orr_reader *reader, orr_status status)
{
    if (status == ORR_CORRUPT) {
        return status;
    }
    return ORR_FAIL(ORR_BUSY,
                    "%s changes faster than it can be read: raise the writer's backlog_bytes",
                    reader->folder);
}

orr_status orr_reader_load(orr_reader *reader, const orr_log_visitor *visitor)
{
    for (int attempt = 1;; attempt++) {
        orr_status status = visit_checkpoint(reader, ORR_DATA_FILE, visitor);
        status = status == ORR_OK ? orr_reader_run(reader, NULL, visitor, NULL) : status;
        if (!is_overtaken(reader, status)) {
            /* With no writer about, a log that does not fit its checkpoint is damaged. */
            return status == ORR_GONE || status == ORR_DIVERGED ? ORR_CORRUPT : status;
        }
        if (attempt == MOST_ATTEMPTS) {
            return give_up(reader, status);
        }
    }
}

void orr_reader_rest(orr_reader *reader)
{
    /* With no log, only the data file can tell that a writer has come. */
    if (!reader->cursor.lacks_log) {
        orr_file_close(&reader->data.file);
    }
}

static bool has_sound_data_file(const char *folder)
{
    orr_file file;
    orr_meta_pages metas;
    const bool is_sound = orr_file_open(&file, folder, ORR_DATA_FILE, O_RDONLY) == ORR_OK &&
                          orr_walk_metas(&file, &metas) == ORR_OK;
    orr_file_close(&file);
    return is_sound;
}

orr_status orr_reader_catch_up(orr_reader *reader, const orr_position *position,
                               const orr_moment *moment, const orr_log_visitor *visitor,
                               bool *has_more)
{
    orr_cursor *cursor = &reader->cursor;
    if (!has_sound_data_file(reader->folder) ||
        (cursor->lacks_log && orr_data_file_has_moved(&reader->data))) {
        return ORR_FAIL(ORR_GONE, "the data file of %s has changed", reader->folder);
    }
    if (orr_position_equal(position, &cursor->position)) {
        orr_cursor_look(cursor);
    } else {
        orr_cursor_free(cursor);
        orr_cursor_init(cursor, reader->heap, reader->folder, reader->data.head.uuid, position);
    }
    return orr_reader_run(reader, moment, visitor, has_more);
}

/* The past */

static orr_status refuse_moment(const char *folder, const orr_head *oldest)
{
    const time_t seconds = (time_t)((oldest->date.time + 999999) / 1000000);
    struct tm parts = {0};
    char time[32];
    gmtime_r(&seconds, &parts);
    strftime(time, sizeof time, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return ORR_FAIL(ORR_GONE,
                    "%s no longer keeps that moment: the oldest is sequence %" PRIu64
                    ", tick %" PRIu64 ", time %s%s",
                    folder, oldest->last.position.sequence, oldest->date.tick, time,
                    orr_keeps_history(oldest->retention) ? "" : " (retention is off)");
}

/* Goes back from the checkpoint through the bases, to the first that is not after `moment`, or for
 * NULL to the last. A base that the writer drops meanwhile ends the search. A damaged one matters
 * only if no older one stands in for it. */
static orr_status choose_among(orr_heap *heap, const char *folder, const orr_vec64 *bases,
                               const orr_moment *moment, orr_file_name *name, orr_head *head)
{
    snprintf(name->text, sizeof name->text, ORR_DATA_FILE);
    ORR_TRY(orr_data_file_head(heap, folder, name->text, head));
    const orr_head newest = *head;
    orr_failure damage = {0};
    for (size_t at = newest.last.place.segment > 0 ? bases->count : 0; at-- > 0;) {
        if (moment != NULL && !is_after(moment, head->last.position.sequence, head->date)) {
            break;
        }
        if (bases->items[at] > newest.last.position.record) {
            continue;
        }
        orr_head base;
        const orr_status status = orr_base_head(heap, folder, &newest, bases->items[at], &base);
        if (status == ORR_NOT_FOUND) {
            break;
        }
        if (status == ORR_CORRUPT) {
            orr_failure_keep(&damage, status);
            continue;
        }
        ORR_TRY(status);
        damage = (orr_failure){0};
        *name = orr_series_name(ORR_BASES, bases->items[at]);
        *head = base;
    }
    ORR_TRY(orr_failure_raise(&damage));
    head->retention = newest.retention;
    return is_after(moment, head->last.position.sequence, head->date) ? refuse_moment(folder, head)
                                                                      : ORR_OK;
}

static orr_status choose_base(orr_heap *heap, const char *folder, const orr_moment *moment,
                              orr_file_name *name, orr_head *head)
{
    orr_vec64 bases = {0};
    orr_status status = orr_folder_list(heap, folder, ORR_BASES, &bases);
    status = status == ORR_OK ? choose_among(heap, folder, &bases, moment, name, head) : status;
    ORR_VEC_FREE(&bases);
    return status;
}

orr_status orr_oldest_head(orr_heap *heap, const char *folder, orr_head *head)
{
    orr_file_name name;
    return choose_base(heap, folder, NULL, &name, head);
}

orr_status orr_reader_is_near(const orr_reader *reader, const orr_position *position,
                              orr_record_date date, const orr_moment *moment, bool *is_near)
{
    const orr_moment end = {.by = ORR_AT_SEQUENCE, .value = UINT64_MAX};
    orr_file_name name;
    orr_head base;
    ORR_TRY(
        choose_base(reader->heap, reader->folder, moment != NULL ? moment : &end, &name, &base));
    *is_near = base.last.position.record <= position->record &&
               !is_after(moment, position->sequence, date);
    return ORR_OK;
}

orr_status orr_reader_load_base(orr_reader *reader, const orr_moment *moment,
                                const orr_log_visitor *visitor)
{
    for (int attempt = 1;; attempt++) {
        orr_file_name name;
        orr_head chosen;
        ORR_TRY(choose_base(reader->heap, reader->folder, moment, &name, &chosen));
        const orr_status status = visit_checkpoint(reader, name.text, visitor);
        const orr_head *head = &reader->data.head;
        const bool has_moved_on = status == ORR_OK
                                      ? is_after(moment, head->last.position.sequence, head->date)
                                      : status == ORR_NOT_FOUND || is_overtaken(reader, status);
        if (!has_moved_on) {
            return status;
        }
        if (attempt == MOST_ATTEMPTS) {
            return give_up(reader, status);
        }
    }
}

static orr_status verify_bases(orr_reader *reader, const orr_vec64 *bases)
{
    const orr_log_visitor nobody = {0};
    const orr_head newest = reader->data.head;
    bool has_run = false;
    for (size_t at = 0; at < bases->count; at++) {
        const orr_file_name name = orr_series_name(ORR_BASES, bases->items[at]);
        orr_head head;
        if (bases->items[at] > newest.last.position.record) {
            break;
        }
        orr_status status =
            orr_base_head(reader->heap, reader->folder, &newest, bases->items[at], &head);
        ORR_TRY(status == ORR_NOT_FOUND ? ORR_OK : status);
        status = visit_checkpoint(reader, name.text, &nobody);
        if (status == ORR_OK && !has_run) {
            status = orr_reader_run(reader, NULL, &nobody, NULL);
            has_run = status == ORR_OK;
        }
        /* What the writer has dropped meanwhile needs no check. */
        ORR_TRY(status == ORR_NOT_FOUND || is_overtaken(reader, status) ? ORR_OK : status);
    }
    return ORR_OK;
}

orr_status orr_verify_folder(orr_heap *heap, const char *folder)
{
    orr_reader reader = {.heap = heap, .folder = folder};
    orr_vec64 bases = {0};
    orr_status status = orr_reader_load(&reader, &(orr_log_visitor){0});
    if (status == ORR_OK && !reader.cursor.lacks_log) {
        status = orr_folder_list(heap, folder, ORR_BASES, &bases);
        status = status == ORR_OK ? verify_bases(&reader, &bases) : status;
    }
    ORR_VEC_FREE(&bases);
    orr_reader_close(&reader);
    return status == ORR_GONE || status == ORR_DIVERGED ? ORR_CORRUPT : status;
}
