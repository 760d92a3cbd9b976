/* Buffers of up to a block on their way to the disk, and their reuse.
 *
 * They link to each other, so that queueing and merging them never allocates. */
#ifndef ORR_STORAGE_DISK_BUFFER_H
#define ORR_STORAGE_DISK_BUFFER_H

#include "storage/disk/store.h"

typedef struct orr_buffer {
    struct orr_buffer *next;
    uint64_t key;
    uint64_t last_key; /* Of a deletion. */
    size_t size;
    size_t units; /* Of room. */
    _Alignas(ORR_CACHE_LINE) uint8_t bytes[];
} orr_buffer;

/* Zeroed, it is empty. */
typedef struct orr_buffers {
    orr_buffer *first;
    orr_buffer *last;
} orr_buffers;

void orr_buffers_push(orr_buffers *list, orr_buffer *buffer);

/* Takes the first buffer, or gives NULL. */
orr_buffer *orr_buffers_pop(orr_buffers *list);

/* Moves all of `other` to the end of `list`. */
void orr_buffers_join(orr_buffers *list, orr_buffers *other);

void orr_buffers_free(orr_buffers *list);

enum { ORR_BUFFER_UNIT = 512, ORR_BUFFER_SIZES = ORR_BLOCK_MAX / ORR_BUFFER_UNIT + 2 };

/* Buffers kept for reuse, by their room. Zeroed, it is empty. */
typedef struct orr_spares {
    orr_buffers by_units[ORR_BUFFER_SIZES];
    size_t bytes;
} orr_spares;

/* The memory that a buffer takes. */
static inline size_t orr_buffer_footprint(const orr_buffer *buffer)
{
    return sizeof *buffer + buffer->units * ORR_BUFFER_UNIT;
}

/* A buffer of `size` bytes: a spare one, a new one, or NULL. */
orr_buffer *orr_spares_take(orr_spares *spares, orr_heap *heap, size_t size);

/* Both empty their second argument. */
void orr_spares_keep(orr_spares *spares, orr_buffers *buffers);
void orr_spares_join(orr_spares *spares, orr_spares *other);

/* Frees buffers until at most `bytes` are kept. */
void orr_spares_trim(orr_spares *spares, size_t bytes);

#endif
