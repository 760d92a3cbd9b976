/* The memory of lists: counted blocks, cut from slabs of one size each.
 *
 * A block is named by the address of its items. Whoever keeps that address has a reference, and the
 * last to release it frees the block. Any thread may call. */
#ifndef ORR_STORAGE_ROWS_LIST_POOL_H
#define ORR_STORAGE_ROWS_LIST_POOL_H

#include "base/heap.h"

#include <stdatomic.h>

typedef struct orr_list_pool orr_list_pool;

/* It comes just before the items. */
typedef struct orr_list_block {
    atomic_uint references;
    /* Bytes. Those below it change only while there is one reference. Whoever raises it may fill
     * the rest, so a list that is shared can still be appended to where it lies. */
    atomic_uint used;
    atomic_uint hint; /* Where the write set that last took it keeps it. */
    uint32_t slab_offset;
} orr_list_block;

orr_status orr_list_pool_create(orr_heap *heap, orr_list_pool **pool);

/* Frees every block, whatever its references. NULL is harmless. */
void orr_list_pool_destroy(orr_list_pool *pool);

/* A block with one reference and room for `room` bytes at least, or NULL if there is no memory. */
uint8_t *orr_block_allocate(orr_list_pool *pool, size_t used, size_t room);

static inline orr_list_block *orr_block_of(const void *items)
{
    return (orr_list_block *)items - 1;
}

size_t orr_block_room(const void *items);

static inline bool orr_block_is_shared(const void *items)
{
    return atomic_load_explicit(&orr_block_of(items)->references, memory_order_acquire) > 1;
}

/* These two take NULL, which is every empty list's. */
static inline void orr_block_retain(const void *items)
{
    if (items != NULL) {
        atomic_fetch_add_explicit(&orr_block_of(items)->references, 1, memory_order_relaxed);
    }
}

void orr_block_release(const void *items);

/* The sum of all blocks' references, while no other thread uses the pool. It may be NULL. */
size_t orr_list_pool_references(const orr_list_pool *pool);

#endif
