#include "engine/events/unread.h"

orr_diff *orr_unread_pop(orr_unread *unread)
{
    orr_diff *diff = unread->diffs.items[unread->first++];
    unread->bytes -= orr_diff_bytes(diff);
    if (2 * unread->first >= unread->diffs.count) {
        unread->diffs.count -= unread->first;
        memmove((void *)unread->diffs.items, (void *)(unread->diffs.items + unread->first),
                unread->diffs.count * ORR_VEC_ITEM_SIZE(&unread->diffs));
        unread->first = 0;
    }
    return diff;
}

static orr_status merge_oldest(orr_heap *heap, orr_unread *unread, const orr_schema *schema,
                               uint64_t max_bytes)
{
    orr_diff *diff = orr_unread_pop(unread);
    const orr_status status = orr_backlog_add(heap, &unread->backlog, schema, diff, max_bytes);
    unread->backlog_tick = diff->tick;
    orr_diff_release(diff);
    return status;
}

orr_status orr_unread_add(orr_heap *heap, orr_unread *unread, const orr_schema *schema,
                          orr_diff *diff, uint64_t max_bytes)
{
    if (ORR_VEC_APPEND(heap, &unread->diffs, diff) != ORR_OK) {
        orr_diff_release(diff);
        return ORR_NO_MEMORY;
    }
    unread->bytes += orr_diff_bytes(diff);
    while (unread->bytes > max_bytes / 2 && orr_unread_count(unread) > 1) {
        ORR_TRY(merge_oldest(heap, unread, schema, max_bytes / 2));
    }
    return ORR_OK;
}

orr_status orr_unread_merge(orr_heap *heap, orr_unread *unread, const orr_schema *schema)
{
    while (unread->diffs.count > unread->first) {
        ORR_TRY(merge_oldest(heap, unread, schema, UINT64_MAX));
    }
    return ORR_OK;
}

void orr_unread_free(orr_unread *unread)
{
    for (size_t at = unread->first; at < unread->diffs.count; at++) {
        orr_diff_release(unread->diffs.items[at]);
    }
    ORR_VEC_FREE(&unread->diffs);
    orr_backlog_free(&unread->backlog);
    *unread = (orr_unread){0};
}
