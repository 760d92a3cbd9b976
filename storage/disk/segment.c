#include "storage/disk/segment.h"

#include "storage/disk/folder.h"

#include <fcntl.h>
#include <inttypes.h>

static const char segment_magic[8] = {'O', 'R', 'R', 'E', 'R', 'Y', 'L', 'G'};

static uint64_t head_checksum(const orr_segment_head *head)
{
    return orr_checksum(head, offsetof(orr_segment_head, checksum), 0);
}

orr_segment_head orr_segment_head_make(const uint8_t uuid[ORR_UUID_SIZE], uint64_t number,
                                       const orr_position *start)
{
    orr_segment_head head = {.version = ORR_FORMAT_VERSION, .number = number, .start = *start};
    memcpy(head.magic, segment_magic, sizeof head.magic);
    memcpy(head.uuid, uuid, sizeof head.uuid);
    head.checksum = head_checksum(&head);
    return head;
}

static orr_status check_head(const orr_file *file, const uint8_t uuid[ORR_UUID_SIZE],
                             uint64_t number, orr_segment_head *head)
{
    ORR_TRY(orr_file_read(file, head, sizeof *head, 0));
    if (memcmp(head->magic, segment_magic, sizeof head->magic) != 0 ||
        head->checksum != head_checksum(head)) {
        return ORR_DAMAGED(file, "its header fails its checksum");
    }
    if (memcmp(head->uuid, uuid, sizeof head->uuid) != 0) {
        return ORR_DAMAGED(file, "it belongs to another database");
    }
    return head->number == number ? ORR_OK
                                  : ORR_DAMAGED(file, "it holds segment %" PRIu64, head->number);
}

orr_status orr_segment_open(orr_file *file, const char *folder, const uint8_t uuid[ORR_UUID_SIZE],
                            uint64_t number, orr_segment_head *head)
{
    const orr_file_name name = orr_series_name(ORR_SEGMENTS, number);
    orr_status status = orr_file_open(file, folder, name.text, O_RDONLY);
    if (status == ORR_NOT_FOUND) {
        return ORR_DAMAGED(file, "it is missing");
    }
    if (status == ORR_OK && (status = check_head(file, uuid, number, head)) != ORR_OK) {
        orr_file_close(file);
    }
    return status;
}

static uint64_t frame_check(const orr_frame_head *head, orr_log_place place)
{
    return orr_checksum(head, offsetof(orr_frame_head, check), place.seed);
}

orr_frame_head orr_frame_head_make(orr_log_place place, uint64_t size, const orr_position *end)
{
    orr_frame_head head = {
        place.seed + place.offset, size, end->record, end->sequence, end->checksum, 0};
    head.check = frame_check(&head, place);
    return head;
}

bool orr_frame_head_is_valid(const orr_frame_head *head, orr_log_place place)
{
    return head->marker == place.seed + place.offset && head->check == frame_check(head, place);
}
