/* The parts of a search's filter that need the world: its components and its callback. */
#ifndef ORR_TXN_FILTER_H
#define ORR_TXN_FILTER_H

#include "txn/state/state.h"

#include <orrery/spatial.h>

/* Checks the caller's filter, which is not NULL, for the tree of `searched`, and copies it at this
 * release's size. Its flags about disabled entities become `rows`, and are left out of the copy.
 * Statuses: ORR_NOT_FOUND, ORR_LIMIT. */
orr_status orr_filter_read(const orr_schema *schema, const orr_record *searched,
                           const orr_filter *theirs, orr_filter *ours, orr_rows_wanted *rows);

/* The same for an observer or a join, which refuses one that asks the past. */
orr_status orr_filter_read_present(const orr_schema *schema, const orr_record *searched,
                                   const orr_filter *theirs, orr_filter *ours,
                                   orr_rows_wanted *rows);

static inline bool orr_filter_names_components(const orr_filter *filter)
{
    return filter->required_count > 0 || filter->excluded_count > 0;
}

static inline bool orr_filter_needs_judging(const orr_filter *filter)
{
    return orr_filter_names_components(filter) || filter->callback != NULL ||
           filter->ignore != ORR_NONE;
}

/* `table` may be NULL if the filter names no components. */
static inline bool orr_filter_takes_table(const orr_filter *filter, const orr_table *table)
{
    for (size_t at = 0; at < filter->required_count; at++) {
        if (!orr_table_has(table, filter->required[at])) {
            return false;
        }
    }
    for (size_t at = 0; at < filter->excluded_count; at++) {
        if (orr_table_has(table, filter->excluded[at])) {
            return false;
        }
    }
    return true;
}

/* All but the callback, for an entity of such a table. */
static inline bool orr_filter_passes(const orr_filter *filter, orr_entity entity,
                                     const orr_table *table)
{
    return entity != filter->ignore && orr_filter_takes_table(filter, table);
}

/* For observers and joins, which no verdict can stop: their answer would depend on the order. */
static inline bool orr_filter_accepts(const orr_filter *filter, orr_entity entity,
                                      const orr_table *table)
{
    if (!orr_filter_passes(filter, entity, table)) {
        return false;
    }
    const orr_verdict verdict =
        filter->callback != NULL ? filter->callback(filter->context, entity) : ORR_KEEP;
    return verdict == ORR_KEEP || verdict == ORR_KEEP_AND_STOP;
}

#endif
