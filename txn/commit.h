/* Commit: validate, reserve, journal, and then publish, which cannot fail. */
#ifndef ORR_TXN_COMMIT_H
#define ORR_TXN_COMMIT_H

#include "txn/transactions.h"

/* Encodes the transaction's journal record, if the database has a store, or leaves that to
 * orr_txn_publish() where it depends on the newest state. It needs no lock. */
orr_status orr_txn_encode(orr_transaction *txn);

/* The part of a commit that has the latch held, and sole access if it changes rows. It locks the
 * latch for its last step. The transaction is encoded already, and stays to be closed. After a
 * failure nothing has changed. */
orr_status orr_txn_publish(orr_transaction *txn);

#endif
