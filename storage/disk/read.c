#include "base/bytes.h"
#include "storage/disk/store_internal.h"

#include <inttypes.h>

/* Cuts the journal's stream, which comes in stretches, into records. */
typedef struct journal_splitter {
    orr_heap *heap;
    const orr_env_reader *reader;
    const orr_store_visitor *visitor;
    uint64_t sequence; /* Of the last whole record. */
    uint64_t length;
    unsigned length_bits; /* Read so far. */
    bool has_length;
    orr_bytes partial; /* A record that spans stretches. */
} journal_splitter;

static orr_status check_totals(const orr_env_reader *reader, const char *what,
                               const orr_totals *found, const orr_totals *wanted)
{
    if (found->count != wanted->count) {
        return ORR_DAMAGED(reader->folder, "it has %" PRIu64 " %s, not %" PRIu64, found->count,
                           what, wanted->count);
    }
    if (found->bytes != wanted->bytes || found->digest != wanted->digest) {
        return ORR_DAMAGED(reader->folder, "one of its %s is not the version last written", what);
    }
    return ORR_OK;
}

static orr_status check_no_strays(const orr_env_reader *reader)
{
    MDB_stat tree;
    ORR_TRY(orr_lmdb_status(mdb_stat(reader->txn, mdb_cursor_dbi(reader->cursor), &tree), "read",
                            reader->folder));
    const uint64_t wanted = reader->head.blocks.count + reader->head.journal.count + 1;
    if (tree.ms_entries != wanted) {
        return ORR_DAMAGED(reader->folder, "it has %zu values, not %" PRIu64, tree.ms_entries,
                           wanted);
    }
    return ORR_OK;
}

orr_status orr_visit_values(orr_env_reader *reader, orr_value_kind kind, orr_value_fn *callback,
                            void *context)
{
    ORR_TRY(check_no_strays(reader));
    orr_value_key first = orr_value_key_make(kind, 0);
    MDB_val key = {sizeof first, &first};
    orr_totals found = {0};
    /* The head follows all the others, so the cursor never runs out. */
    for (MDB_cursor_op step = MDB_SET_RANGE;; step = MDB_NEXT) {
        MDB_val stored;
        uint64_t number;
        orr_value value;
        ORR_TRY(orr_lmdb_status(mdb_cursor_get(reader->cursor, &key, &stored, step), "read",
                                reader->folder));
        if (!orr_value_key_parse(&key, kind, &number)) {
            break;
        }
        ORR_TRY(orr_value_verify(kind, number, &stored, reader->folder, &value));
        orr_totals_add(&found, &value);
        if (callback != NULL) {
            ORR_TRY(callback(context, number, value.bytes, value.size));
        }
    }
    return kind == ORR_VALUE_BLOCK
               ? check_totals(reader, "blocks", &found, &reader->head.blocks)
               : check_totals(reader, "journal values", &found, &reader->head.journal);
}

static orr_status bad_record(const journal_splitter *splitter)
{
    return ORR_DAMAGED(splitter->reader->folder, "the journal breaks off after record %" PRIu64,
                       splitter->sequence);
}

static orr_status take_length(journal_splitter *splitter, orr_decoder *in)
{
    while (!splitter->has_length && in->left > 0) {
        const uint8_t byte = *(const uint8_t *)orr_take(in, 1);
        if (splitter->length_bits >= 64) {
            return bad_record(splitter);
        }
        splitter->length |= (uint64_t)(byte & 0x7f) << splitter->length_bits;
        splitter->length_bits += 7;
        splitter->has_length = byte < 0x80;
    }
    return splitter->length <= splitter->reader->head.journal.bytes ? ORR_OK : bad_record(splitter);
}

static orr_status finish_record(journal_splitter *splitter, const void *bytes)
{
    const orr_store_visitor *visitor = splitter->visitor;
    const size_t size = splitter->length;
    splitter->sequence++;
    splitter->length = 0;
    splitter->length_bits = 0;
    splitter->has_length = false;
    splitter->partial.count = 0;
    if (visitor->journal_record == NULL) {
        return ORR_OK;
    }
    return visitor->journal_record(visitor->context, splitter->sequence, bytes, size);
}

static orr_status split_journal(void *context, uint64_t number, const void *bytes, size_t size)
{
    (void)number;
    journal_splitter *splitter = context;
    orr_bytes *partial = &splitter->partial;
    for (orr_decoder in = {.at = bytes, .left = size}; in.left > 0;) {
        ORR_TRY(take_length(splitter, &in));
        if (!splitter->has_length) {
            break;
        }
        const size_t missing = splitter->length - partial->count;
        if (partial->count == 0 && missing <= in.left) {
            ORR_TRY(finish_record(splitter, orr_take(&in, missing)));
            continue;
        }
        ORR_TRY(ORR_VEC_RESERVE(splitter->heap, partial, missing));
        const size_t part = ORR_MIN(missing, in.left);
        orr_take_into(&in, partial->items + partial->count, part);
        partial->count += part;
        if (part == missing) {
            ORR_TRY(finish_record(splitter, partial->items));
        }
    }
    return ORR_OK;
}

orr_status orr_visit_store(orr_heap *heap, orr_env_reader *reader, const orr_store_visitor *visitor)
{
    ORR_TRY(orr_visit_values(reader, ORR_VALUE_BLOCK, visitor->block, visitor->context));
    if (visitor->blocks_done != NULL) {
        ORR_TRY(visitor->blocks_done(visitor->context));
    }
    const orr_store_extent *extent = &reader->head.extent;
    journal_splitter splitter = {.heap = heap,
                                 .reader = reader,
                                 .visitor = visitor,
                                 .sequence = extent->checkpoint_sequence};
    const orr_status status = orr_visit_values(reader, ORR_VALUE_JOURNAL, split_journal, &splitter);
    ORR_VEC_FREE(&splitter.partial);
    if (status == ORR_OK &&
        (splitter.length_bits > 0 || splitter.sequence != extent->last_sequence)) {
        return bad_record(&splitter);
    }
    return status;
}

orr_status orr_store_read(orr_store *store, const orr_store_visitor *visitor,
                          orr_store_extent *extent)
{
    orr_env_reader reader;
    ORR_TRY(orr_env_read_begin(store->env, store->heap, store->folder.text, &reader));
    *extent = reader.head.extent;
    const orr_status status = orr_visit_store(store->heap, &reader, visitor);
    if (status == ORR_OK) {
        store->read_transaction = mdb_txn_id(reader.txn);
        store->read_sequence = reader.head.extent.last_sequence;
        store->read_journal_bytes = reader.head.journal.bytes;
    }
    orr_env_read_end(&reader);
    return status;
}

bool orr_store_changed(orr_store *store)
{
    const uint64_t newest = orr_env_newest(store->env, store->folder.text);
    return newest == 0 || newest != store->read_transaction;
}

orr_status orr_store_verify(orr_store *store)
{
    orr_env_reader reader;
    ORR_TRY(orr_env_read_begin(store->env, store->heap, store->folder.text, &reader));
    const orr_status status = orr_visit_store(store->heap, &reader, &(orr_store_visitor){0});
    orr_env_read_end(&reader);
    return status;
}
