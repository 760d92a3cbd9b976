#include "storage/disk/data_file.h"

#include "storage/disk/folder.h"
#include "storage/disk/old_writer.h"
#include "storage/disk/writer_lock.h"

#include <fcntl.h>
#include <inttypes.h>

static orr_status note_value(void *context, const uint8_t *key, size_t key_size, uint64_t offset,
                             uint64_t size)
{
    orr_data_file *data = context;
    orr_block value = {.offset = offset, .size = size - ORR_VALUE_CHECKSUM_SIZE};
    if (size >= ORR_VALUE_CHECKSUM_SIZE) {
        if (orr_value_key_parse(key, key_size, ORR_VALUE_BLOCK, &value.key)) {
            return ORR_VEC_APPEND(data->heap, &data->blocks.list, value);
        }
        if (orr_value_key_parse(key, key_size, ORR_VALUE_JOURNAL, &value.key)) {
            return ORR_VEC_APPEND(data->heap, &data->journal_values, value);
        }
        if (orr_value_key_parse(key, key_size, ORR_VALUE_HEAD, &value.key) && value.key == 0) {
            data->head_value = value;
            return ORR_OK;
        }
    }
    /* What a later format adds may be stray values here, so its head has the first word. */
    data->has_strays = true;
    return ORR_OK;
}

static orr_status read_value(orr_data_file *data, orr_value_kind kind, const orr_block *where,
                             orr_value *value)
{
    const size_t size = ORR_VALUE_CHECKSUM_SIZE + where->size;
    const orr_value_key key = orr_value_key_make(kind, where->key);
    ORR_TRY(ORR_VEC_RESERVE(data->heap, &data->buffer, size));
    ORR_TRY(orr_file_read(&data->file, data->buffer.items, size, where->offset));
    if (orr_value_split(data->buffer.items, size, value) &&
        value->checksum == orr_value_checksum(&key, value->bytes, value->size)) {
        return ORR_OK;
    }
    if (kind == ORR_VALUE_HEAD) {
        return ORR_DAMAGED(&data->file, "the head fails its checksum");
    }
    return ORR_DAMAGED(&data->file, "%s 0x%" PRIx64 " fails its checksum",
                       kind == ORR_VALUE_BLOCK ? "block" : "journal value", where->key);
}

static orr_status read_block(void *context, const orr_block *block, const uint8_t **bytes)
{
    orr_data_file *data = context;
    orr_value value;
    ORR_ASSERT(block == data->blocks.list.items + data->found.count);
    ORR_TRY(read_value(data, ORR_VALUE_BLOCK, block, &value));
    orr_totals_add(&data->found, &value);
    *bytes = value.bytes;
    return ORR_OK;
}

static orr_status check_count(const orr_data_file *data, const char *what, size_t found,
                              uint64_t wanted)
{
    return found == wanted
               ? ORR_OK
               : ORR_DAMAGED(&data->file, "it has %zu %s, not %" PRIu64, found, what, wanted);
}

static orr_status read_snapshot(orr_data_file *data, uint64_t transaction)
{
    orr_value value;
    orr_file_pin(&data->file, transaction);
    ORR_TRY(orr_walk_pages(data->heap, &data->file, &data->metas, transaction, note_value, data));
    if (data->head_value.offset == 0) {
        return ORR_DAMAGED(&data->file, "it has no head");
    }
    ORR_TRY(read_value(data, ORR_VALUE_HEAD, &data->head_value, &value));
    ORR_TRY(orr_head_parse(&data->file, &value, &data->head, &data->journal));
    /* LMDB's own compacting copy, mdb_copy -c, numbers its result 1. */
    if (data->head.transaction != transaction && transaction != 1) {
        return ORR_DAMAGED(&data->file, "the head is of transaction %" PRIu64 ", not %" PRIu64,
                           data->head.transaction, transaction);
    }
    if (data->has_strays) {
        return ORR_DAMAGED(&data->file, "it has values of no known kind");
    }
    ORR_TRY(check_count(data, "blocks", data->blocks.list.count, data->head.blocks.count));
    return check_count(data, "journal values", data->journal_values.count,
                       data->journal.totals.count);
}

orr_status orr_data_file_open(orr_data_file *data, orr_heap *heap, const char *folder,
                              const char *name)
{
    *data = (orr_data_file){.heap = heap, .blocks = {.read = read_block, .context = data}};
    ORR_TRY(orr_file_open(&data->file, folder, name, O_RDONLY));
    ORR_TRY(orr_walk_metas(&data->file, &data->metas));
    uint64_t transaction = data->metas.newest_transaction;
    const orr_status status = read_snapshot(data, transaction);
    const bool may_be_old = status == ORR_OK
                                ? data->head.version == 1
                                : status == ORR_CORRUPT && orr_data_file_has_moved(data);
    if (!may_be_old || !orr_has_old_writer(folder)) {
        return status;
    }
    orr_data_file_release(data);
    data->head_value = (orr_block){0};
    data->has_strays = false;
    ORR_TRY(orr_old_writer_pin(&data->file, &data->old_pin, &data->metas, &transaction));
    return read_snapshot(data, transaction);
}

void orr_data_file_release(orr_data_file *data)
{
    orr_file_unpin(&data->file, data->metas.newest_transaction);
    orr_old_writer_unpin(&data->old_pin);
    ORR_VEC_FREE(&data->blocks.list);
    ORR_VEC_FREE(&data->journal_values);
    ORR_VEC_FREE(&data->buffer);
}

void orr_data_file_close(orr_data_file *data)
{
    orr_data_file_release(data);
    orr_file_close(&data->file);
}

bool orr_data_file_has_moved(const orr_data_file *data)
{
    if (!orr_file_is_open(&data->file)) {
        return false;
    }
    /* The caller is deciding whether to report a failure, whose message must outlast this. */
    orr_failure failure = {0};
    orr_failure_keep(&failure, ORR_CORRUPT);
    orr_meta_pages metas = {0};
    orr_walk_metas(&data->file, &metas);
    orr_failure_raise(&failure);
    return memcmp(metas.pages, data->metas.pages, sizeof metas.pages) != 0 ||
           !orr_file_is_in_place(&data->file);
}

static orr_status check_totals(const orr_data_file *data, const char *what, const orr_totals *found,
                               const orr_totals *wanted)
{
    if (found->bytes != wanted->bytes || found->digest != wanted->digest) {
        return ORR_DAMAGED(&data->file, "one of its %s is not the version last written", what);
    }
    return ORR_OK;
}

orr_status orr_data_file_finish(orr_data_file *data)
{
    for (const uint8_t *bytes; data->found.count < data->blocks.list.count;) {
        ORR_TRY(read_block(data, &data->blocks.list.items[data->found.count], &bytes));
    }
    return check_totals(data, "blocks", &data->found, &data->head.blocks);
}

orr_status orr_data_file_read_journal(orr_data_file *data, orr_bytes *stream)
{
    orr_totals found = {0};
    orr_encoder out = {data->heap, stream, ORR_OK};
    stream->count = 0;
    for (size_t at = 0; at < data->journal_values.count; at++) {
        orr_value value;
        ORR_TRY(read_value(data, ORR_VALUE_JOURNAL, &data->journal_values.items[at], &value));
        orr_totals_add(&found, &value);
        orr_put(&out, value.bytes, value.size);
    }
    ORR_TRY(out.status);
    return check_totals(data, "journal values", &found, &data->journal.totals);
}

orr_status orr_data_file_head(orr_heap *heap, const char *folder, const char *name, orr_head *head)
{
    for (;;) {
        orr_data_file data;
        const orr_status status = orr_data_file_open(&data, heap, folder, name);
        const bool is_overtaken = status == ORR_CORRUPT && orr_data_file_has_moved(&data);
        *head = data.head;
        orr_data_file_close(&data);
        if (!is_overtaken) {
            return status;
        }
    }
}
