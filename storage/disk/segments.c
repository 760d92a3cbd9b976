#include "storage/disk/segments.h"

#include "storage/disk/folder.h"

#include <fcntl.h>

#define LARGEST_SEGMENT ((uint64_t)256 << 20)

uint64_t orr_segments_bytes(const orr_segments *segments, uint64_t first, uint64_t end)
{
    uint64_t bytes = 0;
    for (uint64_t number = first; number < end; number++) {
        const orr_file_name name = orr_series_name(ORR_SEGMENTS, number);
        bytes += orr_folder_file_bytes(segments->folder, name.text);
    }
    return bytes;
}

/* Whether the spent segments from `first` on add up to `bytes`. */
static bool has_at_least(const orr_segments *segments, uint64_t first, uint64_t bytes)
{
    uint64_t found = 0;
    for (uint64_t number = first; number < segments->floor && found < bytes; number++) {
        found += orr_segments_bytes(segments, number, number + 1);
    }
    return found >= bytes;
}

static bool can_drop_first(const orr_segments *segments)
{
    return segments->first < segments->floor &&
           (!orr_file_is_pinned(segments->tip, segments->first) ||
            has_at_least(segments, segments->first, segments->backlog));
}

/* A file far larger than is wanted would be slow to search after a crash, and slow to be spent. */
static bool is_worth_recycling(const orr_segments *segments, uint64_t bytes)
{
    return bytes > 0 && bytes <= 4 * segments->size;
}

orr_status orr_segments_supply(orr_segments *segments, uint64_t number, bool may_recycle,
                               orr_file *file, uint64_t *limit)
{
    const orr_file_name name = orr_series_name(ORR_SEGMENTS, number);
    orr_status status = ORR_OK;
    pthread_mutex_lock(&segments->mutex);
    *limit = may_recycle ? segments->size : segments->least_size;
    const orr_file_name oldest = orr_series_name(ORR_SEGMENTS, segments->first);
    const uint64_t bytes = orr_folder_file_bytes(segments->folder, oldest.text);
    if (may_recycle && is_worth_recycling(segments, bytes) && can_drop_first(segments)) {
        status = orr_folder_rename(segments->folder, oldest.text, name.text);
        segments->first += status == ORR_OK;
        *limit = ORR_MAX(*limit, bytes);
    }
    pthread_mutex_unlock(&segments->mutex);
    ORR_TRY(status);
    return orr_folder_provide(file, segments->folder, name.text);
}

/* Removes the oldest segment if it is to go, and says whether it was. */
static bool remove_surplus(orr_segments *segments, uint64_t spare, orr_status *status)
{
    pthread_mutex_lock(&segments->mutex);
    const uint64_t first = segments->first;
    const bool goes =
        can_drop_first(segments) &&
        (has_at_least(segments, first + 1, spare) ||
         !is_worth_recycling(segments, orr_segments_bytes(segments, first, first + 1)));
    const orr_file_name name = orr_series_name(ORR_SEGMENTS, first);
    /* Freeing a large file's blocks is slow, and happens when it is last closed: after the mutex.
     */
    orr_file held = {0};
    if (goes) {
        orr_file_open(&held, segments->folder, name.text, O_RDONLY);
        *status = orr_folder_remove(segments->folder, name.text);
        segments->first += *status == ORR_OK;
    }
    pthread_mutex_unlock(&segments->mutex);
    orr_file_close(&held);
    return goes;
}

orr_status orr_segments_trim(orr_segments *segments, orr_segment_plan plan)
{
    pthread_mutex_lock(&segments->mutex);
    segments->floor = plan.floor;
    segments->size = ORR_MIN(ORR_MAX(plan.size, segments->least_size), LARGEST_SEGMENT);
    segments->backlog = plan.backlog;
    pthread_mutex_unlock(&segments->mutex);
    orr_status status = ORR_OK;
    while (status == ORR_OK && remove_surplus(segments, plan.spare, &status)) {
    }
    return status;
}
