#include "storage/disk/edits.h"

/* Of equal keys, those of `earlier` come first. */
static orr_buffers merge_by_key(orr_buffers earlier, orr_buffers later)
{
    orr_buffers merged = {0};
    while (earlier.first != NULL && later.first != NULL) {
        orr_buffers *from = later.first->key < earlier.first->key ? &later : &earlier;
        orr_buffers_push(&merged, orr_buffers_pop(from));
    }
    orr_buffers_join(&merged, &earlier);
    orr_buffers_join(&merged, &later);
    return merged;
}

static orr_buffers take_rising_run(orr_buffers *list)
{
    orr_buffers run = {0};
    while (list->first != NULL && (run.last == NULL || run.last->key <= list->first->key)) {
        orr_buffers_push(&run, orr_buffers_pop(list));
    }
    return run;
}

/* A stable merge sort of the runs that are there: callers mostly put their keys in order. */
static void sort_by_key(orr_buffers *list)
{
    for (size_t runs = 2; runs > 1;) {
        orr_buffers merged = {0};
        for (runs = 0; list->first != NULL; runs++) {
            const orr_buffers earlier = take_rising_run(list);
            orr_buffers both = merge_by_key(earlier, take_rising_run(list));
            orr_buffers_join(&merged, &both);
        }
        *list = merged;
    }
}

/* Drops the puts that a later one of the same key outdoes, or that one of the ranges covers. */
static void prune_puts(orr_edits *edits, const orr_buffer *range, orr_buffers *unused)
{
    orr_buffers kept = {0};
    for (orr_buffer *put; (put = orr_buffers_pop(&edits->puts)) != NULL;) {
        while (range != NULL && range->last_key < put->key) {
            range = range->next;
        }
        const orr_buffer *next = edits->puts.first;
        const bool is_dropped =
            (next != NULL && next->key == put->key) || (range != NULL && range->key <= put->key);
        edits->bytes -= is_dropped ? put->size : 0;
        orr_buffers_push(is_dropped ? unused : &kept, put);
    }
    edits->puts = kept;
}

static void join_overlaps(orr_buffers *ranges, orr_buffers *unused)
{
    orr_buffers kept = {0};
    for (orr_buffer *range; (range = orr_buffers_pop(ranges)) != NULL;) {
        if (kept.last != NULL && range->key <= kept.last->last_key) {
            kept.last->last_key = ORR_MAX(kept.last->last_key, range->last_key);
            orr_buffers_push(unused, range);
        } else {
            orr_buffers_push(&kept, range);
        }
    }
    *ranges = kept;
}

void orr_edits_sort(orr_edits *edits, orr_buffers *unused)
{
    sort_by_key(&edits->deletions);
    join_overlaps(&edits->deletions, unused);
    sort_by_key(&edits->puts);
    prune_puts(edits, NULL, unused);
}

void orr_edits_merge(orr_edits *edits, orr_edits *later, orr_buffers *unused)
{
    prune_puts(edits, later->deletions.first, unused);
    const bool may_repeat = edits->puts.first != NULL;
    edits->puts = merge_by_key(edits->puts, later->puts);
    edits->bytes += later->bytes;
    if (may_repeat) {
        prune_puts(edits, NULL, unused);
    }
    edits->deletions = merge_by_key(edits->deletions, later->deletions);
    join_overlaps(&edits->deletions, unused);
    *later = (orr_edits){0};
}

void orr_edits_apply(const orr_edits *edits, orr_update *update)
{
    for (const orr_buffer *range = edits->deletions.first; range != NULL; range = range->next) {
        orr_update_delete_blocks(update, range->key, range->last_key);
    }
    for (const orr_buffer *put = edits->puts.first; put != NULL; put = put->next) {
        orr_update_put_block(update, put->key, put->bytes, put->size);
    }
}

void orr_edits_clear(orr_edits *edits, orr_buffers *unused)
{
    orr_buffers_join(unused, &edits->deletions);
    orr_buffers_join(unused, &edits->puts);
    edits->bytes = 0;
}
