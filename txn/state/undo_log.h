/* The memory of the history: entries that are added at one end and dropped from the other.
 *
 * A position counts bytes since the log began, so it stays good while the front is dropped, and the
 * next entry is at an entry's position plus its size. The bytes are in extents, so that neither
 * growing nor dropping moves many. An entry lies whole in the extent in which it starts. */
#ifndef ORR_TXN_STATE_UNDO_LOG_H
#define ORR_TXN_STATE_UNDO_LOG_H

#include "base/vec.h"

#include <orrery/schema.h>

/* Which components an entity has, if any. It stands where a component would. */
enum { ORR_STRUCTURE = 0 };

/* Followed by the old value, or for ORR_STRUCTURE by an orr_undo_tables. */
typedef struct orr_undo {
    uint64_t sequence; /* Of the commit that replaced it. */
    orr_entity entity;
    uint32_t size : 15; /* With what follows, and a multiple of 8. */
    uint32_t component : 10;
    uint32_t dropped : 1; /* The entity lost the component. */

    /* For txn/state/undo_index.c. */
    uint32_t level : 6;
    uint32_t older;
    uint32_t jump;
    uint32_t next;
} orr_undo;

_Static_assert(sizeof(orr_undo) + ORR_MAX_COMPONENT_SIZE < 1 << 15 && ORR_MAX_COMPONENTS < 1 << 10,
               "an entry's fields are wide enough");

typedef struct orr_undo_extent {
    uint8_t *bytes;
    size_t capacity;
} orr_undo_extent;

/* The first bytes of a block that is no longer used, and waits to be reused or freed. */
typedef struct orr_spare {
    struct orr_spare *next;
    size_t capacity;
} orr_spare;

typedef struct orr_undo_log {
    uint64_t front; /* The position of its oldest entry. It is never 0. */
    uint64_t end;
    uint64_t first; /* Of `extents`: the positions that start in it, over its span. */
    uint32_t shift; /* The logarithm of that span. */
    ORR_VEC(orr_undo_extent) extents;
    size_t overhang; /* What they hold beyond their usual size, for large last entries. */
    orr_spare *spares;
} orr_undo_log;

/* Beyond its entries and its overhang, it takes a sixteenth of `most_bytes` at most, or 256 KiB. */
void orr_undo_log_init(orr_undo_log *log, uint64_t most_bytes);
void orr_undo_log_free(orr_undo_log *log);

static inline uint64_t orr_undo_log_bytes(const orr_undo_log *log)
{
    return log->end - log->front;
}

static inline orr_undo *orr_undo_log_at(const orr_undo_log *log, uint64_t position)
{
    ORR_ASSERT(position >= log->front && position < log->end);
    return (orr_undo *)(log->extents.items[(position >> log->shift) - log->first].bytes +
                        (position & (((uint64_t)1 << log->shift) - 1)));
}

/* Adds `size` bytes, for the caller to fill. Other entries may move. NULL if there is no memory. */
orr_undo *orr_undo_log_add(orr_heap *heap, orr_undo_log *log, size_t size);

/* Takes back all from `position` on. */
void orr_undo_log_cut(orr_undo_log *log, uint64_t position);

/* Drops all before `position`. If that empties it, the front and the end may move on further. */
void orr_undo_log_drop(orr_undo_log *log, uint64_t position);

/* Takes a block of the heap, to be freed as its own are. NULL is harmless. */
void orr_undo_log_retire(orr_undo_log *log, void *block, size_t capacity);

/* Gives up at most `count` unused blocks, for orr_spares_free(), which needs no lock. */
orr_spare *orr_undo_log_take_spares(orr_undo_log *log, size_t count);
void orr_spares_free(orr_spare *spares);

#endif
