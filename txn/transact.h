/* The public calls that begin a transaction, for a database to pass on. Each is made with no lock.
 */
#ifndef ORR_TXN_TRANSACT_H
#define ORR_TXN_TRANSACT_H

#include "txn/transactions.h"

/* orr_txn_begin(). */
orr_status orr_transactions_begin(orr_transactions *owner, const orr_txn_options *options,
                                  orr_txn **handle);

/* orr_transact(). */
orr_status orr_transactions_run(orr_transactions *owner, const orr_txn_options *options,
                                orr_txn_fn *body, void *context, uint64_t *sequence);

#endif
