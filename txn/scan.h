/* Reading a field index as a transaction sees it. Called inside orr_txn_enter(). */
#ifndef ORR_TXN_SCAN_H
#define ORR_TXN_SCAN_H

#include "txn/view.h"

/* Refuses `value` for `entity` if another has one of its unique keys: with ORR_CONFLICT if that
 * one has changed after the commit `seen`, since a retry will see it, and else ORR_DUPLICATE. */
orr_status orr_check_unique(orr_transaction *txn, orr_entity entity, const orr_record *record,
                            const void *value, uint64_t seen);

static inline bool orr_record_has_unique(const orr_record *record)
{
    for (uint32_t at = 0; at < record->index_count; at++) {
        if (record->indexed[at]->index == ORR_INDEX_UNIQUE) {
            return true;
        }
    }
    return false;
}

#endif
