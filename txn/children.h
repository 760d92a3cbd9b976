/* An entity's children, as a transaction sees them. Called inside orr_txn_enter(). */
#ifndef ORR_TXN_CHILDREN_H
#define ORR_TXN_CHILDREN_H

#include "txn/view.h"

/* False if no entity has a child, which in many worlds is so. */
static inline bool orr_view_may_have_links(const orr_transaction *txn)
{
    return txn->state->world.links.count + txn->writes.parents.count > 0 ||
           orr_view_rows_are_behind(txn);
}

/* Appends to `children` those of any id, in no order, and stops once it holds `limit` entities. */
orr_status orr_view_children(orr_transaction *txn, orr_entity parent, size_t limit,
                             orr_vec64 *children);

#endif
