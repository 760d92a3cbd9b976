/* A checkpoint in memory: changes to the blocks, on their way to a data file.
 *
 * Its deletions apply first, and then its puts, of which no two have one key. One thread at a time
 * uses it. Building fails only with ORR_NO_MEMORY, after which it can still be cleared. */
#ifndef ORR_STORAGE_DISK_CHECKPOINT_H
#define ORR_STORAGE_DISK_CHECKPOINT_H

#include "storage/disk/format.h"

typedef struct orr_put_block {
    uint64_t key;
    uint8_t *bytes;
    size_t size;
} orr_put_block;

typedef struct orr_key_range {
    uint64_t first;
    uint64_t last;
} orr_key_range;

/* Zeroed but for its heap, it is empty. */
typedef struct orr_checkpoint {
    orr_heap *heap;
    ORR_VEC(orr_key_range) deletions;
    ORR_VEC(orr_put_block) puts;
    uint64_t bytes; /* Of the puts. */
    ORR_VEC(uint8_t *) slabs;
    size_t slabs_used;
    size_t room; /* In the last slab that is used. */
} orr_checkpoint;

/* Gives a buffer of `size` bytes, from 0 to ORR_BLOCK_MAX, aligned to 64. Any thread may fill it.
 */
orr_status orr_checkpoint_put(orr_checkpoint *checkpoint, uint64_t key, size_t size, void **buffer);

/* Deletes whatever blocks have keys from `first` to `last`, both included. From 0 to UINT64_MAX,
 * the checkpoint replaces all blocks. */
orr_status orr_checkpoint_delete(orr_checkpoint *checkpoint, uint64_t first, uint64_t last);

/* Puts the puts in the order of their keys. */
void orr_checkpoint_sort(orr_checkpoint *checkpoint);

/* Empties it, and keeps the memory that it had in use. */
void orr_checkpoint_clear(orr_checkpoint *checkpoint);

/* Empties it, and keeps none. */
void orr_checkpoint_free(orr_checkpoint *checkpoint);

#endif
