/* The references that the undo log's entries have to lists, in the log's order.
 *
 * Dropping the log's front visits no entry. So the blocks that it frees are counted out at once,
 * and released a few at a time. Guarded as the history is. */
#ifndef ORR_TXN_STATE_UNDO_LISTS_H
#define ORR_TXN_STATE_UNDO_LISTS_H

#include "base/vec.h"

typedef struct orr_undo_list {
    uint64_t position;     /* Of its entry. */
    uint64_t bytes_before; /* The sum of what all before it have kept. */
    const void *items;
} orr_undo_list;

/* Zeroed, it is empty. */
typedef struct orr_undo_lists {
    ORR_VEC(orr_undo_list) all;
    size_t released; /* So many at its start. */
    size_t dropped;  /* Likewise, and no fewer. */
    uint64_t bytes;  /* The sum of what all have ever kept. */
} orr_undo_lists;

/* What is kept for the entries from `position` on. */
uint64_t orr_undo_lists_bytes_from(const orr_undo_lists *lists, uint64_t position);

/* The same for all that are not dropped. */
static inline uint64_t orr_undo_lists_bytes(const orr_undo_lists *lists)
{
    return lists->dropped < lists->all.count
               ? lists->bytes - lists->all.items[lists->dropped].bytes_before
               : 0;
}

/* Takes a reference for the newest entry, which keeps `bytes` in use by it. */
orr_status orr_undo_lists_add(orr_heap *heap, orr_undo_lists *lists, uint64_t position,
                              const void *items, size_t bytes);

/* These two follow the log's own. */
void orr_undo_lists_cut(orr_undo_lists *lists, uint64_t position);
void orr_undo_lists_drop(orr_undo_lists *lists, uint64_t position);

/* Releases at most `count` of those that are dropped. */
void orr_undo_lists_release(orr_undo_lists *lists, size_t count);

#endif
