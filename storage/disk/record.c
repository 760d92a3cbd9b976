#include "storage/disk/record.h"

#include "base/uuid.h"

#include <inttypes.h>

typedef struct wrapping {
    char magic[4];
    uint32_t version;
    orr_position position;
    uint64_t previous;
    uint64_t check; /* Of the members above. */
} wrapping;

_Static_assert(sizeof(wrapping) == 64, "it is part of the feed's format");

static const char wrapping_magic[4] = {'O', 'R', 'R', 'F'};

bool orr_take_length(orr_byte_reader *in, uint64_t *length)
{
    *length = 0;
    for (unsigned shift = 0; shift < 63 && in->left > 0; shift += 7) {
        const uint8_t byte = *in->at++;
        in->left--;
        *length |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return byte != 0 || shift == 0;
        }
    }
    return false;
}

bool orr_record_take(orr_byte_reader *in, orr_stored_record *record)
{
    const uint8_t *start = in->at;
    uint64_t rest;
    if (!orr_take_length(in, &rest) || rest > in->left || rest < ORR_RECORD_FIXED_SIZE) {
        return false;
    }
    orr_byte_reader own = {orr_take(in, rest), rest, false};
    record->bytes = start;
    record->size = (size_t)(in->at - start);
    record->kind = *(const uint8_t *)orr_take(&own, 1);
    record->note_size = orr_take_u16(&own);
    record->tick = orr_take_u64(&own);
    record->time = (int64_t)orr_take_u64(&own);
    record->note = orr_take(&own, record->note_size);
    record->body = own.at;
    record->body_size = own.left;
    return !own.overrun && (record->note_size == 0 ||
                            strnlen(record->note, record->note_size) == record->note_size - 1);
}

void orr_position_advance(orr_position *position, const orr_stored_record *record)
{
    orr_position_count(position, record);
    for (size_t done = 0; done < record->size; done += ORR_CHECKSUM_PIECE) {
        const size_t piece = ORR_MIN(record->size - done, (size_t)ORR_CHECKSUM_PIECE);
        position->checksum = orr_checksum(record->bytes + done, piece, position->checksum);
    }
}

orr_status orr_position_start(orr_position *position)
{
    uint8_t random[ORR_UUID_SIZE];
    ORR_TRY(orr_uuid_generate(random));
    position->checksum = orr_checksum(random, sizeof random, 0);
    return ORR_OK;
}

orr_log_record orr_record_describe_stored(const orr_stored_record *record)
{
    return ORR_INIT(orr_log_record, .kind = record->kind, .position = record->position,
                    .tick = record->tick, .time = record->time,
                    .note = record->note_size > 0 ? record->note : "");
}

orr_status orr_record_wrap(orr_heap *heap, const orr_stored_record *record, uint64_t previous,
                           orr_bytes *out)
{
    wrapping wrap = {
        .version = ORR_FORMAT_VERSION, .position = record->position, .previous = previous};
    memcpy(wrap.magic, wrapping_magic, sizeof wrap.magic);
    wrap.check = orr_checksum(&wrap, offsetof(wrapping, check), 0);
    out->count = 0;
    orr_encoder encoder = {heap, out, ORR_VEC_RESERVE(heap, out, sizeof wrap + record->size)};
    orr_put(&encoder, &wrap, sizeof wrap);
    orr_put(&encoder, record->bytes, record->size);
    return encoder.status;
}

orr_status orr_record_unwrap(const void *bytes, size_t size, orr_stored_record *record,
                             orr_position *before)
{
    wrapping wrap = {0};
    if (size >= sizeof wrap) {
        memcpy(&wrap, bytes, sizeof wrap);
    }
    if (memcmp(wrap.magic, wrapping_magic, sizeof wrap.magic) != 0 ||
        wrap.check != orr_checksum(&wrap, offsetof(wrapping, check), 0)) {
        return ORR_FAIL(ORR_CORRUPT, "the bytes are not a record of a feed, or are damaged");
    }
    if (wrap.version > ORR_FORMAT_VERSION) {
        return ORR_FAIL(ORR_NEWER_FORMAT,
                        "the record has format version %u, and this release reads version %d",
                        wrap.version, ORR_FORMAT_VERSION);
    }
    orr_byte_reader in = {(const uint8_t *)bytes + sizeof wrap, size - sizeof wrap, false};
    if (orr_record_take(&in, record) && in.left == 0) {
        *before = wrap.position;
        before->record--;
        before->sequence -= record->kind == ORR_RECORD_COMMIT;
        before->checksum = wrap.previous;
        record->position = *before;
        orr_position_advance(&record->position, record);
        if (orr_position_equal(&record->position, &wrap.position)) {
            return ORR_OK;
        }
    }
    return ORR_FAIL(ORR_CORRUPT, "the bytes of record %" PRIu64 " are cut short or damaged",
                    wrap.position.record);
}
