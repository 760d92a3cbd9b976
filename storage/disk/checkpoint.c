#include "storage/disk/checkpoint.h"

#include "base/sort.h"

enum { SLAB_BYTES = 256 << 10 };

static orr_status use_next_slab(orr_checkpoint *checkpoint)
{
    if (checkpoint->slabs_used == checkpoint->slabs.count) {
        ORR_TRY(ORR_VEC_RESERVE(checkpoint->heap, &checkpoint->slabs, 1));
        uint8_t *slab = orr_alloc(checkpoint->heap, SLAB_BYTES);
        if (slab == NULL) {
            return ORR_NO_MEMORY;
        }
        ORR_VEC_PUSH(&checkpoint->slabs, slab);
    }
    checkpoint->slabs_used++;
    checkpoint->room = SLAB_BYTES;
    return ORR_OK;
}

orr_status orr_checkpoint_put(orr_checkpoint *checkpoint, uint64_t key, size_t size, void **buffer)
{
    ORR_ASSERT(size <= ORR_BLOCK_MAX);
    const size_t span = ORR_ROUND_UP(ORR_MAX(size, 1), (size_t)ORR_CACHE_LINE);
    if (span > checkpoint->room) {
        ORR_TRY(use_next_slab(checkpoint));
    }
    *buffer = checkpoint->slabs.items[checkpoint->slabs_used - 1] + SLAB_BYTES - checkpoint->room;
    ORR_TRY(
        ORR_VEC_APPEND(checkpoint->heap, &checkpoint->puts, (orr_put_block){key, *buffer, size}));
    checkpoint->room -= span;
    checkpoint->bytes += size;
    return ORR_OK;
}

orr_status orr_checkpoint_delete(orr_checkpoint *checkpoint, uint64_t first, uint64_t last)
{
    return ORR_VEC_APPEND(checkpoint->heap, &checkpoint->deletions, (orr_key_range){first, last});
}

static bool has_lower_key(const orr_put_block *a, const orr_put_block *b)
{
    return a->key < b->key;
}

ORR_DEFINE_SORT(sort_puts, orr_put_block, has_lower_key)

void orr_checkpoint_sort(orr_checkpoint *checkpoint)
{
    sort_puts(checkpoint->puts.items, checkpoint->puts.count);
}

void orr_checkpoint_clear(orr_checkpoint *checkpoint)
{
    while (checkpoint->slabs.count > checkpoint->slabs_used) {
        orr_free(checkpoint->slabs.items[--checkpoint->slabs.count]);
    }
    checkpoint->deletions.count = checkpoint->puts.count = 0;
    checkpoint->bytes = checkpoint->slabs_used = checkpoint->room = 0;
}

void orr_checkpoint_free(orr_checkpoint *checkpoint)
{
    checkpoint->slabs_used = 0;
    orr_checkpoint_clear(checkpoint);
    ORR_VEC_FREE(&checkpoint->slabs);
    ORR_VEC_FREE(&checkpoint->puts);
    ORR_VEC_FREE(&checkpoint->deletions);
}
