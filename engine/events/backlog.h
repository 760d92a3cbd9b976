/* A backlog: the events of several fences, merged into one for each value. It belongs to one
 * subscriber, and names nothing of the world. */
#ifndef ORR_ENGINE_EVENTS_BACKLOG_H
#define ORR_ENGINE_EVENTS_BACKLOG_H

#include "base/map.h"
#include "engine/events/diff.h"

/* Zeroed, it is empty. */
typedef struct orr_backlog {
    ORR_VEC(struct orr_backlog_entry) entries; /* In the order of their first events. */
    orr_map by_entity;                         /* Its newest entry, plus one. */
    orr_bytes values;
} orr_backlog;

static inline bool orr_backlog_is_empty(const orr_backlog *backlog)
{
    return backlog->entries.count == 0;
}

/* Merges later events in. After a failure it can only be freed.
 * Statuses: ORR_LIMIT, with no message, once it has more than `max_bytes`. */
orr_status orr_backlog_add(orr_heap *heap, orr_backlog *backlog, const orr_schema *schema,
                           const orr_diff *diff, uint64_t max_bytes);

/* Fills an empty diff with what is left, and takes the values along. It can then only be freed. */
orr_status orr_backlog_take(orr_heap *heap, orr_backlog *backlog, const orr_schema *schema,
                            bool has_every_entity, orr_diff *diff);

/* It is then zeroed. */
void orr_backlog_free(orr_backlog *backlog);

#endif
