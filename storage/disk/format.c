#include "storage/disk/format.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#ifdef ORR_XXH_DISPATCH
#include <xxh_x86dispatch.h> /* Routes the calls below to the widest vectors that the CPU has. */
#endif

static const char head_magic[8] = {'O', 'R', 'R', 'E', 'R', 'Y', 'D', 'B'};

void orr_describe_damage(const char *folder, const char *format, ...)
{
    char text[ORR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    orr_set_message("%s/" ORR_DATA_FILE " is damaged: %s", folder, text);
}

orr_status orr_lmdb_status(int result, const char *action, const char *folder)
{
    switch (result) {
    case MDB_SUCCESS:
        return ORR_OK;
    case MDB_MAP_FULL:
        return ORR_FAIL(ORR_FULL, "the map of %s is full: reopen it with a larger map_bytes",
                        folder);
    case MDB_READERS_FULL:
        return ORR_FAIL(ORR_BUSY, "too many are reading %s at this moment", folder);
    case MDB_CORRUPTED:
    case MDB_PAGE_NOTFOUND:
        return ORR_DAMAGED(folder, "%s", mdb_strerror(result));
    default:
        if (result > 0) {
            return orr_fail_system(result, "could not %s %s", action, folder);
        }
        return ORR_FAIL(ORR_IO, "could not %s %s: %s", action, folder, mdb_strerror(result));
    }
}

orr_value_key orr_value_key_make(orr_value_kind kind, uint64_t number)
{
    orr_value_key key = {{(uint8_t)kind}};
    number = __builtin_bswap64(number);
    memcpy(key.bytes + 1, &number, sizeof number);
    return key;
}

bool orr_value_key_parse(const MDB_val *key, orr_value_kind kind, uint64_t *number)
{
    const uint8_t *bytes = key->mv_data;
    if (key->mv_size != sizeof(orr_value_key) || bytes[0] != kind) {
        return false;
    }
    memcpy(number, bytes + 1, sizeof *number);
    *number = __builtin_bswap64(*number);
    return true;
}

uint64_t orr_value_checksum(const orr_value_key *key, const void *bytes, size_t size)
{
    return XXH3_64bits_withSeed(bytes, size, XXH3_64bits(key, sizeof *key));
}

bool orr_value_split(const MDB_val *stored, orr_value *value)
{
    if (stored->mv_size < ORR_VALUE_CHECKSUM_SIZE) {
        return false;
    }
    memcpy(&value->checksum, stored->mv_data, ORR_VALUE_CHECKSUM_SIZE);
    value->bytes = (const uint8_t *)stored->mv_data + ORR_VALUE_CHECKSUM_SIZE;
    value->size = stored->mv_size - ORR_VALUE_CHECKSUM_SIZE;
    return true;
}

orr_status orr_value_verify(orr_value_kind kind, uint64_t number, const MDB_val *stored,
                            const char *folder, orr_value *value)
{
    const orr_value_key key = orr_value_key_make(kind, number);
    if (orr_value_split(stored, value) &&
        value->checksum == orr_value_checksum(&key, value->bytes, value->size)) {
        return ORR_OK;
    }
    if (kind == ORR_VALUE_HEAD) {
        return ORR_DAMAGED(folder, "the head fails its checksum");
    }
    return ORR_DAMAGED(folder, "%s 0x%" PRIx64 " fails its checksum",
                       kind == ORR_VALUE_BLOCK ? "block" : "journal value", number);
}

orr_head orr_head_make(const uint8_t uuid[ORR_UUID_SIZE], uint64_t sequence)
{
    orr_head head = {.version = ORR_FORMAT_VERSION, .extent = {sequence, sequence}};
    memcpy(head.magic, head_magic, sizeof head.magic);
    memcpy(head.uuid, uuid, sizeof head.uuid);
    return head;
}

orr_status orr_head_read(MDB_cursor *cursor, const char *folder, orr_head *head)
{
    orr_value_key key = orr_value_key_make(ORR_VALUE_HEAD, 0);
    MDB_val stored;
    const int result = mdb_cursor_get(cursor, &(MDB_val){sizeof key, &key}, &stored, MDB_SET);
    if (result == MDB_NOTFOUND) {
        return ORR_DAMAGED(folder, "it has no head");
    }
    ORR_TRY(orr_lmdb_status(result, "read", folder));
    orr_value value;
    ORR_TRY(orr_value_verify(ORR_VALUE_HEAD, 0, &stored, folder, &value));

    *head = (orr_head){0};
    memcpy(head, value.bytes, ORR_MIN(value.size, sizeof *head));
    const bool is_ours = memcmp(head->magic, head_magic, sizeof head_magic) == 0;
    if (is_ours && head->version > ORR_FORMAT_VERSION) {
        return ORR_FAIL(ORR_NEWER_FORMAT,
                        "%s has format version %" PRIu64 ", and this release reads version %d",
                        folder, head->version, ORR_FORMAT_VERSION);
    }
    if (!is_ours || head->version != ORR_FORMAT_VERSION || value.size != sizeof *head ||
        head->extent.checkpoint_sequence > head->extent.last_sequence) {
        return ORR_DAMAGED(folder, "the head is malformed");
    }
    /* LMDB's own compacting copy, mdb_copy -c, numbers its result 1. */
    const uint64_t transaction = mdb_txn_id(mdb_cursor_txn(cursor));
    if (head->transaction != transaction && transaction != 1) {
        return ORR_DAMAGED(folder, "the head is of transaction %" PRIu64 ", not %" PRIu64,
                           head->transaction, transaction);
    }
    return ORR_OK;
}
