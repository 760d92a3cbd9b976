#include "txn/state/undo_log.h"

#include <string.h>

enum {
    LEAST_SHIFT = 16, /* Any entry is shorter than a span. */
    MOST_SHIFT = 21,  /* A huge page. */
    LEAST_EXTENTS = 64,
    TAIL_BYTES = 1024, /* Room for most entries that start at the end of a span. */
    FIRST_BYTES = 1024,
    KEPT_BYTES = 16 << 10
};

void orr_undo_log_init(orr_undo_log *log, uint64_t most_bytes)
{
    uint32_t shift = LEAST_SHIFT;
    while (shift < MOST_SHIFT && most_bytes / LEAST_EXTENTS >> (shift + 1) > 0) {
        shift++;
    }
    *log = (orr_undo_log){(uint64_t)1 << shift, (uint64_t)1 << shift, .first = 1, .shift = shift};
}

void orr_undo_log_free(orr_undo_log *log)
{
    for (size_t at = 0; at < log->extents.count; at++) {
        orr_free(log->extents.items[at].bytes);
    }
    ORR_VEC_FREE(&log->extents);
    orr_spares_free(log->spares);
}

static size_t usual_capacity(const orr_undo_log *log)
{
    return ((size_t)1 << log->shift) + TAIL_BYTES;
}

static size_t overhang_of(const orr_undo_log *log, size_t capacity)
{
    return capacity - ORR_MIN(capacity, usual_capacity(log));
}

static void retire_extent(orr_undo_log *log, orr_undo_extent extent)
{
    log->overhang -= overhang_of(log, extent.capacity);
    orr_undo_log_retire(log, extent.bytes, extent.capacity);
}

/* Spares are used or freed before any memory is taken, so they count within the log's bound. */
static orr_status grow(orr_heap *heap, orr_undo_log *log, orr_undo_extent *extent, size_t needed)
{
    const size_t whole = usual_capacity(log);
    const size_t doubled = ORR_MAX(2 * extent->capacity, (size_t)FIRST_BYTES);
    size_t capacity = log->extents.count > 1 || doubled >= whole / 2 ? whole : doubled;
    capacity = ORR_MAX(capacity, needed);
    orr_spare *spare = orr_undo_log_take_spares(log, 1);
    uint8_t *bytes = (uint8_t *)spare;
    if (spare == NULL || extent->bytes != NULL || spare->capacity != capacity) {
        orr_free(spare);
        bytes = orr_realloc(heap, extent->bytes, capacity);
    }
    if (bytes == NULL) {
        return ORR_NO_MEMORY;
    }
    log->overhang += overhang_of(log, capacity) - overhang_of(log, extent->capacity);
    *extent = (orr_undo_extent){bytes, capacity};
    return ORR_OK;
}

orr_undo *orr_undo_log_add(orr_heap *heap, orr_undo_log *log, size_t size)
{
    ORR_ASSERT(log->extents.count > 0 || log->overhang == 0);
    const size_t number = (log->end >> log->shift) - log->first;
    const size_t offset = log->end & (((uint64_t)1 << log->shift) - 1);
    if (ORR_VEC_EXTEND(heap, &log->extents, number + 1) != ORR_OK) {
        return NULL;
    }
    orr_undo_extent *extent = &log->extents.items[number];
    if (ORR_UNLIKELY(offset + size > extent->capacity) &&
        grow(heap, log, extent, offset + size) != ORR_OK) {
        return NULL;
    }
    log->end += size;
    return (orr_undo *)(extent->bytes + offset);
}

void orr_undo_log_cut(orr_undo_log *log, uint64_t position)
{
    ORR_ASSERT(position >= log->front && position <= log->end);
    const size_t kept = position > log->front ? (position >> log->shift) - log->first + 1 : 0;
    while (log->extents.count > kept) {
        retire_extent(log, log->extents.items[--log->extents.count]);
    }
    log->end = position;
}

void orr_undo_log_drop(orr_undo_log *log, uint64_t position)
{
    ORR_ASSERT(position <= log->end);
    if (position <= log->front) {
        return;
    }
    orr_undo_extent *extents = log->extents.items;
    size_t dropped = (position >> log->shift) - log->first;
    log->front = position;
    if (position == log->end) {
        /* It starts again on a new span, so that a short history needs one small extent. */
        dropped = log->extents.count > 1 || extents->capacity > KEPT_BYTES ? log->extents.count : 0;
        log->front = log->end = ((position >> log->shift) + 1) << log->shift;
    }
    log->first = log->front >> log->shift;
    if (dropped > 0) {
        for (size_t at = 0; at < dropped; at++) {
            retire_extent(log, extents[at]);
        }
        log->extents.count -= dropped;
        memmove(extents, extents + dropped, log->extents.count * sizeof *extents);
    }
}

void orr_undo_log_retire(orr_undo_log *log, void *block, size_t capacity)
{
    if (block != NULL) {
        *(orr_spare *)block = (orr_spare){log->spares, capacity};
        log->spares = block;
    }
}

orr_spare *orr_undo_log_take_spares(orr_undo_log *log, size_t count)
{
    orr_spare *taken = NULL;
    for (; count > 0 && log->spares != NULL; count--) {
        orr_spare *spare = log->spares;
        log->spares = spare->next;
        spare->next = taken;
        taken = spare;
    }
    return taken;
}

void orr_spares_free(orr_spare *spares)
{
    for (orr_spare *next; spares != NULL; spares = next) {
        next = spares->next;
        orr_free(spares);
    }
}
