#include "storage/disk/archive.h"

#include "base/cpu.h"
#include "base/thread.h"
#include "storage/disk/base.h"
#include "storage/disk/data_file.h"
#include "storage/disk/folder.h"
#include "storage/disk/new_file.h"
#include "storage/disk/update.h"

#include <fcntl.h>
#include <inttypes.h>

#define LEAST_BACKLOG ((uint64_t)64 << 20)
#define PATIENCE_SECONDS 2.0        /* For a reader to load a small world, */
#define PATIENCE_BYTES_A_SECOND 1e8 /* and more for a large one. */

enum {
    LEAST_LIMIT = 16 << 10,
    BACKLOG_WORLDS = 4,
    WORLDS_BETWEEN_BASES = 4, /* Of log, so that bases add a quarter to what is written. */
    MOST_BASES = 16,          /* Roughly: they grow further apart as more is retained. */
    LEAST_BASES = 4,          /* Within a limit of bytes, so that dropping one loses little. */
    MOST_SEGMENTS = 64        /* Roughly, likewise. */
};

static const char *folder_of(const orr_archive *archive)
{
    return archive->segments->folder;
}

orr_status orr_archive_open(orr_archive *archive, const orr_head *head)
{
    archive->head = *head;
    return orr_file_open(&archive->data, folder_of(archive), ORR_DATA_FILE, O_RDWR);
}

void orr_archive_close(orr_archive *archive)
{
    orr_file_close(&archive->data);
    ORR_VEC_FREE(&archive->bases);
}

static orr_status remove_numbered(const orr_archive *archive, orr_series series, uint64_t number)
{
    const orr_file_name name = orr_series_name(series, number);
    return orr_folder_remove(folder_of(archive), name.text);
}

static orr_base describe_base(const orr_archive *archive, const orr_head *head)
{
    const orr_file_name name = orr_series_name(ORR_BASES, head->last.position.record);
    return (orr_base){head->last.position.record, head->last.place.segment, head->date.time,
                      orr_folder_file_bytes(folder_of(archive), name.text)};
}

static orr_status survey_bases(orr_archive *archive, uint64_t last, const orr_vec64 *numbers,
                               bool *has_removed)
{
    for (size_t at = 0; at < numbers->count; at++) {
        const uint64_t record = numbers->items[at];
        if (last == 0 || record > archive->head.last.position.record) {
            ORR_TRY(remove_numbered(archive, ORR_BASES, record));
            *has_removed = true;
            continue;
        }
        orr_head head;
        const orr_status status =
            orr_base_head(archive->heap, folder_of(archive), &archive->head, record, &head);
        ORR_TRY(status == ORR_CORRUPT ? ORR_OK : status);
        /* The world does not need it, so the server starts. It holds every segment until its turn
         * comes to go, and a check or a restore names it. */
        if (status != ORR_OK) {
            orr_log(archive->logger, ORR_LOG_WARNING, "%s", orr_error_message());
            head = archive->head;
            head.last.position.record = record;
            head.last.place.segment = 0;
        }
        ORR_TRY(ORR_VEC_APPEND(archive->heap, &archive->bases, describe_base(archive, &head)));
    }
    return ORR_OK;
}

static uint64_t floor_of(const orr_archive *archive)
{
    return archive->bases.count > 0 ? archive->bases.items[0].segment
                                    : archive->head.last.place.segment;
}

/* Removals that a power cut has undone in part leave gaps among the spent ones. */
static orr_status survey_segments(orr_archive *archive, uint64_t last, const orr_vec64 *numbers,
                                  bool *has_removed)
{
    uint64_t first = last > 0 ? last : archive->head.last.place.segment + 1;
    for (size_t at = numbers->count; at-- > 0;) {
        const uint64_t number = numbers->items[at];
        if (number <= last && (number + 1 >= first || number >= floor_of(archive))) {
            first = number;
        } else {
            ORR_TRY(remove_numbered(archive, ORR_SEGMENTS, number));
            *has_removed = true;
        }
    }
    archive->segments->first = first;
    for (size_t at = 0; at < archive->bases.count; at++) {
        orr_base *base = &archive->bases.items[at];
        base->segment = base->segment != 0 ? base->segment : at > 0 ? base[-1].segment : first;
    }
    return ORR_OK;
}

orr_status orr_archive_survey(orr_archive *archive, uint64_t last)
{
    const char *folder = folder_of(archive);
    orr_vec64 numbers = {0};
    bool has_removed = false;
    orr_status status = orr_folder_list(archive->heap, folder, ORR_BASES, &numbers);
    status = status == ORR_OK ? survey_bases(archive, last, &numbers, &has_removed) : status;
    status =
        status == ORR_OK ? orr_folder_list(archive->heap, folder, ORR_SEGMENTS, &numbers) : status;
    status = status == ORR_OK ? survey_segments(archive, last, &numbers, &has_removed) : status;
    ORR_VEC_FREE(&numbers);
    ORR_TRY(status);
    ORR_TRY(orr_folder_remove(folder, ORR_NEW_FILE));
    return has_removed ? orr_folder_flush(folder) : ORR_OK;
}

orr_status orr_archive_store(orr_archive *archive, const orr_checkpoint *changes,
                             const orr_head *head)
{
    const uint64_t next = archive->head.transaction + 1;
    const double until =
        orr_now() + PATIENCE_SECONDS + (double)archive->head.blocks.bytes / PATIENCE_BYTES_A_SECOND;
    while (next > ORR_SNAPSHOT_LIFE &&
           orr_file_is_pinned(&archive->data, next - ORR_SNAPSHOT_LIFE) && orr_now() < until) {
        orr_nap();
    }
    orr_head stored = *head;
    ORR_TRY(orr_update(&archive->data, archive->file_limit, changes, &stored));
    archive->head = stored;
    return ORR_OK;
}

/* Of the log from a base to the checkpoint. */
static uint64_t log_bytes_since(const orr_archive *archive, const orr_base *base)
{
    return orr_segments_bytes(archive->segments, base->segment, archive->head.last.place.segment);
}

static uint64_t retained_bytes(const orr_archive *archive)
{
    uint64_t bytes = archive->bases.count > 0 ? log_bytes_since(archive, archive->bases.items) : 0;
    for (size_t at = 0; at < archive->bases.count; at++) {
        bytes += archive->bases.items[at].bytes;
    }
    return bytes;
}

static bool is_base_due(const orr_archive *archive)
{
    const orr_keep keep = archive->head.retention;
    const uint64_t world = archive->head.blocks.bytes;
    if (!orr_keeps_history(keep) || archive->is_outgrown) {
        return false;
    }
    if (archive->bases.count == 0) {
        return true;
    }
    uint64_t spacing = ORR_MAX(WORLDS_BETWEEN_BASES * world, retained_bytes(archive) / MOST_BASES);
    spacing = keep.bytes > 0 ? ORR_MIN(spacing, keep.bytes / LEAST_BASES) : spacing;
    return log_bytes_since(archive, &archive->bases.items[archive->bases.count - 1]) > spacing;
}

/* A failure leaves nothing behind. */
static orr_status copy_for_base(orr_archive *archive, orr_head *head)
{
    ORR_TRY(ORR_VEC_RESERVE(archive->heap, &archive->bases, 1));
    return orr_copy_data_file(archive->heap, folder_of(archive), head);
}

static orr_status adopt_base(orr_archive *archive, const orr_head *head)
{
    const orr_file_name name = orr_series_name(ORR_BASES, head->last.position.record);
    ORR_TRY(orr_folder_rename(folder_of(archive), ORR_NEW_FILE, name.text));
    ORR_VEC_PUSH(&archive->bases, describe_base(archive, head));
    return orr_folder_flush(folder_of(archive));
}

/* The world does not need a base, and a writer must be able to open to drop history. */
static orr_status make_base_if_room(orr_archive *archive)
{
    orr_head head;
    const orr_status status = copy_for_base(archive, &head);
    if (status != ORR_FULL) {
        return status == ORR_OK ? adopt_base(archive, &head) : status;
    }
    orr_log(archive->logger, ORR_LOG_WARNING, "a copy of the world for history is put off: %s",
            orr_error_message());
    return ORR_OK;
}

/* Whether the oldest base can go. The checkpoint stands in for the one after the last. */
static bool has_surplus_base(const orr_archive *archive)
{
    const orr_keep keep = archive->head.retention;
    if (archive->bases.count == 0 || !orr_keeps_history(keep)) {
        return archive->bases.count > 0;
    }
    if (keep.bytes > 0 && retained_bytes(archive) > keep.bytes) {
        return true;
    }
    return keep.seconds > 0 && archive->bases.count > 1 &&
           (double)orr_wall_clock() - (double)archive->bases.items[1].time >=
               (double)keep.seconds * 1e6;
}

static orr_status drop_surplus_bases(orr_archive *archive)
{
    const size_t count = archive->bases.count;
    while (has_surplus_base(archive)) {
        orr_base *bases = archive->bases.items;
        ORR_TRY(remove_numbered(archive, ORR_BASES, bases->record));
        memmove(bases, bases + 1, --archive->bases.count * sizeof *bases);
    }
    /* Before their segments go, so that no base outlasts its log. */
    return archive->bases.count < count ? orr_folder_flush(folder_of(archive)) : ORR_OK;
}

static uint64_t least_to_retain(const orr_archive *archive)
{
    return ORR_MAX(2 * archive->head.blocks.bytes, (uint64_t)LEAST_LIMIT);
}

orr_status orr_archive_prepare_to_retain(orr_archive *archive, orr_keep retention)
{
    if (retention.bytes > 0 && retention.bytes < least_to_retain(archive)) {
        return ORR_FAIL(ORR_INVALID,
                        "no history fits in %" PRIu64 " bytes: this world needs at least %" PRIu64,
                        retention.bytes, least_to_retain(archive));
    }
    if (!orr_keeps_history(retention) || archive->bases.count > 0) {
        return ORR_OK;
    }
    orr_head head;
    const orr_status status = copy_for_base(archive, &head);
    if (status == ORR_FULL) {
        return ORR_FAIL(status, "history needs room for a copy of the world: %s",
                        orr_error_message());
    }
    return status == ORR_OK ? adopt_base(archive, &head) : status;
}

static void check_room_to_retain(orr_archive *archive)
{
    const uint64_t limit = archive->head.retention.bytes;
    const uint64_t needed = least_to_retain(archive);
    const bool was_outgrown = archive->is_outgrown;
    archive->is_outgrown = limit > 0 && needed > limit;
    if (archive->is_outgrown && !was_outgrown) {
        orr_log(archive->logger, ORR_LOG_WARNING,
                "%s can keep no history within %" PRIu64
                " bytes: it needs twice the world, which is %" PRIu64,
                folder_of(archive), limit, needed);
    }
}

orr_status orr_archive_tidy(orr_archive *archive, bool keeps_spares)
{
    check_room_to_retain(archive);
    ORR_TRY(drop_surplus_bases(archive));
    if (is_base_due(archive)) {
        ORR_TRY(make_base_if_room(archive));
        ORR_TRY(drop_surplus_bases(archive));
    }
    const uint64_t limit = archive->head.retention.bytes;
    const uint64_t size = ORR_MAX(archive->interval / 2, retained_bytes(archive) / MOST_SEGMENTS);
    const uint64_t backlog = ORR_MAX(LEAST_BACKLOG, BACKLOG_WORLDS * archive->head.blocks.bytes);
    const orr_segment_plan plan = {
        .floor = floor_of(archive),
        .size = limit > 0 ? ORR_MIN(size, limit / (2 * (uint64_t)LEAST_BASES)) : size,
        .backlog = archive->backlog > 0 ? archive->backlog : backlog,
        .spare = keeps_spares ? archive->interval : 0};
    return orr_segments_trim(archive->segments, plan);
}

orr_status orr_archive_adopt_copy(orr_archive *archive, const orr_head *head)
{
    ORR_TRY(orr_folder_rename(folder_of(archive), ORR_NEW_FILE, ORR_DATA_FILE));
    ORR_TRY(orr_folder_flush(folder_of(archive)));
    orr_file_close(&archive->data);
    return orr_archive_open(archive, head);
}
