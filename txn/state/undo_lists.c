#include "txn/state/undo_lists.h"

#include "base/assert.h"
#include "base/error.h"
#include "storage/rows/list_pool.h"

#include <string.h>

/* The first that is not dropped and is at `position` or later. */
static size_t find(const orr_undo_lists *lists, uint64_t position)
{
    size_t low = lists->dropped;
    for (size_t high = lists->all.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (lists->all.items[middle].position < position) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

uint64_t orr_undo_lists_bytes_from(const orr_undo_lists *lists, uint64_t position)
{
    const size_t first = find(lists, position);
    return first < lists->all.count ? lists->bytes - lists->all.items[first].bytes_before : 0;
}

orr_status orr_undo_lists_add(orr_heap *heap, orr_undo_lists *lists, uint64_t position,
                              const void *items, size_t bytes)
{
    /* Faster than they are added, so that the dropped ones do not outgrow the limit. */
    orr_undo_lists_release(lists, 2 + bytes / sizeof(orr_undo_list));
    ORR_TRY(ORR_VEC_APPEND(heap, &lists->all, (orr_undo_list){position, lists->bytes, items}));
    orr_block_retain(items);
    lists->bytes += bytes + sizeof(orr_undo_list);
    return ORR_OK;
}

void orr_undo_lists_cut(orr_undo_lists *lists, uint64_t position)
{
    for (const size_t kept = find(lists, position); lists->all.count > kept;) {
        const orr_undo_list *last = &lists->all.items[--lists->all.count];
        lists->bytes = last->bytes_before;
        orr_block_release(last->items);
    }
    orr_undo_lists_release(lists, 0);
}

void orr_undo_lists_drop(orr_undo_lists *lists, uint64_t position)
{
    lists->dropped = find(lists, position);
}

void orr_undo_lists_release(orr_undo_lists *lists, size_t count)
{
    for (; count > 0 && lists->released < lists->dropped; count--) {
        orr_block_release(lists->all.items[lists->released++].items);
    }
    const size_t left = lists->all.count - lists->released;
    if (lists->released < left) {
        return;
    }
    if (left == 0) {
        ORR_VEC_FREE(&lists->all);
    } else {
        memmove(lists->all.items, lists->all.items + lists->released, left * sizeof(orr_undo_list));
    }
    lists->all.count = left;
    lists->dropped -= lists->released;
    lists->released = 0;
}
