#include "storage/disk/store_internal.h"

/* Enough spare buffers are kept for two more checkpoints like the last, and for a few small ones.
 */
enum { SPARE_CHECKPOINTS = 2, SPARE_BYTES = 256 << 10 };

orr_status orr_checkpoint_begin(orr_heap *heap, orr_store *store, orr_checkpoint **checkpoint)
{
    *checkpoint = ORR_NEW(heap, orr_checkpoint);
    if (*checkpoint == NULL) {
        return ORR_NO_MEMORY;
    }
    (*checkpoint)->heap = heap;
    (*checkpoint)->store = store;
    if (store != NULL) {
        orr_writer_lend_spares(store->writer, &(*checkpoint)->spares);
    }
    return ORR_OK;
}

orr_status orr_checkpoint_put(orr_checkpoint *checkpoint, uint64_t key, size_t size, void **buffer)
{
    if (size > ORR_BLOCK_MAX) {
        return ORR_FAIL(ORR_LIMIT, "a block has %zu bytes, and the most is %d", size,
                        ORR_BLOCK_MAX);
    }
    orr_buffer *put = orr_spares_take(&checkpoint->spares, checkpoint->heap, size);
    if (put == NULL) {
        return ORR_NO_MEMORY;
    }
    put->key = key;
    orr_buffers_push(&checkpoint->edits.puts, put);
    checkpoint->edits.bytes += size;
    *buffer = put->bytes;
    return ORR_OK;
}

orr_status orr_checkpoint_delete(orr_checkpoint *checkpoint, uint64_t first, uint64_t last)
{
    orr_buffer *range = orr_spares_take(&checkpoint->spares, checkpoint->heap, 0);
    if (range == NULL) {
        return ORR_NO_MEMORY;
    }
    range->key = first;
    range->last_key = last;
    orr_buffers_push(&checkpoint->edits.deletions, range);
    return ORR_OK;
}

void orr_checkpoint_abandon(orr_checkpoint *checkpoint)
{
    if (checkpoint != NULL) {
        orr_buffers_free(&checkpoint->edits.puts);
        orr_buffers_free(&checkpoint->edits.deletions);
        orr_spares_trim(&checkpoint->spares, 0);
        orr_free(checkpoint);
    }
}

void orr_checkpoint_submit(orr_checkpoint *checkpoint)
{
    orr_buffers unused = {0};
    orr_edits_sort(&checkpoint->edits, &unused);
    orr_spares_keep(&checkpoint->spares, &unused);
    orr_spares_trim(&checkpoint->spares, SPARE_CHECKPOINTS * checkpoint->edits.bytes + SPARE_BYTES);
    orr_writer_submit(checkpoint->store->writer, &checkpoint->edits, &checkpoint->spares);
    orr_free(checkpoint);
}
