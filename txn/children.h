/* An entity's children, as a transaction sees them. Called inside orr_txn_enter(), and may give
 * way. */
#ifndef ORR_TXN_CHILDREN_H
#define ORR_TXN_CHILDREN_H

#include "txn/view.h"

/* For orr_view_children(). */
orr_status orr_view_follow_links(orr_transaction *txn, orr_entity parent, size_t limit,
                                 orr_vec64 *children);

/* Appends to `children` those of any id, in no order, and stops once it holds `limit` entities. In
 * many worlds no entity has a child, and that costs no call. */
static inline orr_status orr_view_children(orr_transaction *txn, orr_entity parent, size_t limit,
                                           orr_vec64 *children)
{
    const bool may_have_links = txn->state->world.links.count + txn->writes.parents.count > 0 ||
                                orr_view_rows_are_behind(txn);
    return may_have_links ? orr_view_follow_links(txn, parent, limit, children) : ORR_OK;
}

#endif
