#include "storage/disk/base.h"

#include "storage/disk/data_file.h"
#include "storage/disk/folder.h"

/* A follower's base has the same records in other segments. One that cannot be opened is for
 * whoever reads it to name. */
static bool is_of_other_segment(const char *folder, const orr_head *head)
{
    orr_file file;
    orr_segment_head segment;
    const bool is_other =
        orr_segment_open(&file, folder, head->uuid, head->last.place.segment, &segment) == ORR_OK &&
        segment.checksum != head->last.place.seed;
    orr_file_close(&file);
    return is_other;
}

orr_status orr_base_head(orr_heap *heap, const char *folder, const orr_head *newest,
                         uint64_t record, orr_head *head)
{
    const orr_file file = {.folder = folder, .name = orr_series_name(ORR_BASES, record)};
    ORR_TRY(orr_data_file_head(heap, folder, file.name.text, head));
    if (head->last.position.record != record ||
        !orr_same_timeline(&head->last.position, &newest->last.position) ||
        head->last.place.segment > newest->last.place.segment ||
        is_of_other_segment(folder, head)) {
        return ORR_DAMAGED(&file, "it does not belong with this folder's log");
    }
    return ORR_OK;
}
