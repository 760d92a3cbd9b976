/* An entity's children, as a transaction sees them. Called inside orr_txn_enter(). */
#ifndef ORR_TXN_CHILDREN_H
#define ORR_TXN_CHILDREN_H

#include "txn/view.h"

/* Appends to `children` those of any id, in no order, and stops once it holds `limit` entities. */
orr_status orr_view_children(orr_transaction *txn, orr_entity parent, size_t limit,
                             orr_vec64 *children);

#endif
