/* The parts of a search's filter that need the world: its components and its callback. */
#ifndef ORR_TXN_FILTER_H
#define ORR_TXN_FILTER_H

#include "txn/state/state.h"

#include <orrery/spatial.h>

/* Checks the caller's filter, which is not NULL, for the tree of `searched`, and copies it at this
 * release's size. Statuses: ORR_NOT_FOUND, ORR_LIMIT. */
orr_status orr_filter_read(const orr_schema *schema, const orr_record *searched,
                           const orr_filter *theirs, orr_filter *ours);

static inline bool orr_filter_names_components(const orr_filter *filter)
{
    return filter->required_count > 0 || filter->excluded_count > 0;
}

static inline bool orr_filter_needs_judging(const orr_filter *filter)
{
    return orr_filter_names_components(filter) || filter->callback != NULL ||
           filter->ignore != ORR_NONE;
}

/* Judges an entity of `table`, which may be NULL if the filter names no components. */
static inline orr_verdict orr_filter_judge(const orr_filter *filter, orr_entity entity,
                                           const orr_table *table)
{
    if (entity == filter->ignore) {
        return ORR_SKIP;
    }
    for (size_t at = 0; at < filter->required_count; at++) {
        if (!orr_table_has(table, filter->required[at])) {
            return ORR_SKIP;
        }
    }
    for (size_t at = 0; at < filter->excluded_count; at++) {
        if (orr_table_has(table, filter->excluded[at])) {
            return ORR_SKIP;
        }
    }
    return filter->callback != NULL ? filter->callback(filter->context, entity) : ORR_KEEP;
}

/* For observers and joins, which no verdict can stop: their answer would depend on the order. */
static inline bool orr_filter_accepts(const orr_filter *filter, orr_entity entity,
                                      const orr_table *table)
{
    const orr_verdict verdict = orr_filter_judge(filter, entity, table);
    return verdict == ORR_KEEP || verdict == ORR_KEEP_AND_STOP;
}

#endif
