/* What one subscriber has yet to read: a backlog of merged fences, and then single ones.
 *
 * Merging costs far more than finding events does, so it is left to the poll, unless the single
 * ones take too much memory. */
#ifndef ORR_ENGINE_EVENTS_UNREAD_H
#define ORR_ENGINE_EVENTS_UNREAD_H

#include "engine/events/backlog.h"

/* Zeroed, it is empty. */
typedef struct orr_unread {
    orr_backlog backlog;
    uint64_t backlog_tick;
    ORR_VEC(orr_diff *) diffs; /* It has a reference to each from `first` on. */
    size_t first;
    size_t bytes; /* That those keep in use. */
} orr_unread;

/* The backlog counts as one. */
static inline size_t orr_unread_count(const orr_unread *unread)
{
    return !orr_backlog_is_empty(&unread->backlog) + unread->diffs.count - unread->first;
}

/* Takes over a reference. After a failure it can only be freed. Statuses: as orr_backlog_add(). */
orr_status orr_unread_add(orr_heap *heap, orr_unread *unread, const orr_schema *schema,
                          orr_diff *diff, uint64_t max_bytes);

/* Merges all into the backlog, with no limit. Likewise. */
orr_status orr_unread_merge(orr_heap *heap, orr_unread *unread, const orr_schema *schema);

/* Gives up the oldest single one. */
orr_diff *orr_unread_pop(orr_unread *unread);

/* It is then zeroed. */
void orr_unread_free(orr_unread *unread);

#endif
