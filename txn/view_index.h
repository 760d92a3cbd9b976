/* An index of any kind, as a transaction sees it. Called inside orr_txn_enter(). */
#ifndef ORR_TXN_VIEW_INDEX_H
#define ORR_TXN_VIEW_INDEX_H

#include "txn/own_overlay.h"

/* For orr_view_index(). */
orr_status orr_view_index_overlaid(orr_transaction *txn, const orr_index *index,
                                   const orr_index_overlay **top);

/* Gives the top overlay on `index`, or NULL if the shared index is right. For an index in local
 * space, the call reads LocalTransform if the transaction has changes. It may give way, so its
 * caller takes no pointer into the world before it. Statuses: ORR_TOO_OLD. */
static inline orr_status orr_view_index(orr_transaction *txn, const orr_index *index,
                                        const orr_index_overlay **top)
{
    *top = NULL;
    return orr_own_overlay_is_needed(txn, index) ? orr_view_index_overlaid(txn, index, top)
                                                 : ORR_OK;
}

#endif
