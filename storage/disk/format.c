#include "storage/disk/format.h"

#include <inttypes.h>

static const char head_magic[8] = {'O', 'R', 'R', 'E', 'R', 'Y', 'D', 'B'};

typedef struct first_head {
    uint8_t as_today[offsetof(orr_head, blocks)];
    uint64_t checkpoint_sequence;
    uint64_t last_sequence;
    orr_totals blocks;
    orr_totals journal;
} first_head;

orr_value_key orr_value_key_make(orr_value_kind kind, uint64_t number)
{
    orr_value_key key = {{(uint8_t)kind}};
    number = __builtin_bswap64(number);
    memcpy(key.bytes + 1, &number, sizeof number);
    return key;
}

bool orr_value_key_parse(const void *key, size_t size, orr_value_kind kind, uint64_t *number)
{
    const uint8_t *bytes = key;
    if (size != sizeof(orr_value_key) || bytes[0] != kind) {
        return false;
    }
    memcpy(number, bytes + 1, sizeof *number);
    *number = __builtin_bswap64(*number);
    return true;
}

uint64_t orr_value_checksum(const orr_value_key *key, const void *bytes, size_t size)
{
    return orr_checksum(bytes, size, orr_checksum(key, sizeof *key, 0));
}

bool orr_value_split(const void *stored, size_t size, orr_value *value)
{
    if (size < ORR_VALUE_CHECKSUM_SIZE) {
        return false;
    }
    memcpy(&value->checksum, stored, ORR_VALUE_CHECKSUM_SIZE);
    value->bytes = (const uint8_t *)stored + ORR_VALUE_CHECKSUM_SIZE;
    value->size = size - ORR_VALUE_CHECKSUM_SIZE;
    return true;
}

orr_head orr_head_make(const uint8_t uuid[ORR_UUID_SIZE], const orr_position *position,
                       orr_record_date date)
{
    orr_head head = {.version = ORR_FORMAT_VERSION, .last.position = *position, .date = date};
    memcpy(head.magic, head_magic, sizeof head.magic);
    memcpy(head.uuid, uuid, sizeof head.uuid);
    return head;
}

static bool parse_first_head(const orr_value *value, orr_head *head, orr_old_journal *journal)
{
    first_head old;
    if (value->size != sizeof old) {
        return false;
    }
    memcpy(&old, value->bytes, sizeof old);
    *head = (orr_head){.blocks = old.blocks, .last.position.sequence = old.checkpoint_sequence};
    memcpy(head, old.as_today, sizeof old.as_today);
    memcpy(head->last.position.timeline, head->uuid, sizeof head->uuid);
    *journal = (orr_old_journal){old.last_sequence, old.journal};
    return old.checkpoint_sequence <= old.last_sequence;
}

orr_status orr_head_parse(const orr_file *file, const orr_value *value, orr_head *head,
                          orr_old_journal *journal)
{
    *head = (orr_head){0};
    *journal = (orr_old_journal){0};
    memcpy(head, value->bytes, ORR_MIN(value->size, sizeof *head));
    const bool is_ours = memcmp(head->magic, head_magic, sizeof head_magic) == 0;
    if (is_ours && head->version > ORR_FORMAT_VERSION) {
        return ORR_FAIL(ORR_NEWER_FORMAT,
                        "%s has format version %" PRIu64 ", and this release reads version %d",
                        file->folder, head->version, ORR_FORMAT_VERSION);
    }
    const bool is_whole = head->version == 1
                              ? parse_first_head(value, head, journal)
                              : head->version == ORR_FORMAT_VERSION && value->size == sizeof *head;
    return is_ours && is_whole ? ORR_OK : ORR_DAMAGED(file, "the head is malformed");
}
