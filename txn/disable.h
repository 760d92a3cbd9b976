/* Staging how entities are disabled. Called inside orr_txn_enter(), and may give way. */
#ifndef ORR_TXN_DISABLE_H
#define ORR_TXN_DISABLE_H

#include "txn/transaction.h"

/* Makes the tables that an entity and its descendants would move to, if it were in `table` and
 * became disabled so. A limit is then met before anything is staged. Statuses: ORR_LIMIT. */
orr_status orr_prepare_disabling(orr_transaction *txn, orr_entity entity, const orr_table *table,
                                 uint32_t disabled);

/* Then stages that. A failure is the transaction's. */
orr_status orr_stage_disabling(orr_transaction *txn, orr_entity entity, uint32_t disabled);

/* orr_disable() or orr_enable(). */
orr_status orr_stage_disable(orr_transaction *txn, orr_entity entity, bool disables);

/* How an entity of `table` is disabled under a parent that is, or is not. */
static inline uint32_t orr_disabled_under(const orr_table *table, bool parent_is_disabled)
{
    return (table->disabled & ORR_DISABLED_ITSELF) |
           (parent_is_disabled ? ORR_DISABLED_BY_ANCESTOR : 0);
}

#endif
