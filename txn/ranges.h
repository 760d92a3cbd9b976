/* Reading a range of keys as a transaction sees it. Called inside orr_txn_enter(). */
#ifndef ORR_TXN_RANGES_H
#define ORR_TXN_RANGES_H

#include "storage/rows/field_index.h"
#include "txn/transaction.h"

/* Appends those who refer to `target` in a rule's index, in id order. It may give way. */
orr_status orr_list_referrers(orr_transaction *txn, const orr_field_index *index, orr_entity target,
                              orr_vec64 *referrers);

#endif
