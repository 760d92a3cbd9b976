/* Checking a transaction against the commits since its snapshot, and against the constraints. */
#ifndef ORR_TXN_VALIDATE_H
#define ORR_TXN_VALIDATE_H

#include "txn/transaction.h"

/* With the latch held. On success the transaction's snapshot is the newest commit, and its write
 * set is valid for the state. Statuses: ORR_CONFLICT, ORR_TOO_OLD, ORR_DUPLICATE. */
orr_status orr_txn_validate(orr_transaction *txn);

#endif
