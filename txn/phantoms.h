/* Whether a commit since a transaction's snapshot would have changed the answer to one of its
 * predicates.
 *
 * Only the net change of each entity counts, from the snapshot to now. For each index or tree that
 * was asked, the changed entities are indexed as they were and as they are, and the same questions
 * are put to that. So the cost is that of the changes plus the questions, and not their product. */
#ifndef ORR_TXN_PHANTOMS_H
#define ORR_TXN_PHANTOMS_H

#include "txn/transaction.h"

/* With the latch locked. Statuses: ORR_CONFLICT. */
orr_status orr_check_phantoms(const orr_transaction *txn);

#endif
