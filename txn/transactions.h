/* All the transactions of one database: opening and closing them, and keeping their memory for
 * reuse.
 *
 * Each belongs to the stripe of the thread that first opened it, and its list is changed inside
 * that stripe of the latch. So threads that only read write nothing in common. */
#ifndef ORR_TXN_TRANSACTIONS_H
#define ORR_TXN_TRANSACTIONS_H

#include "txn/state/durability.h"
#include "txn/transaction.h"

typedef struct orr_transaction_list {
    _Alignas(ORR_CACHE_LINE) size_t open;
    ORR_VEC(orr_transaction *) all; /* The first `open` are in use, and the rest kept for reuse. */
    orr_handle_table handles;
} orr_transaction_list;

/* Zeroed but for the first four, which are fixed, it is empty. */
typedef struct orr_transactions {
    orr_heap *heap;
    orr_locks *locks;
    orr_versions *versions;
    orr_durability *durability;

    orr_transaction_list lists[ORR_STRIPES];
    _Atomic uint64_t commits; /* These two are written with the latch held. */
    _Atomic uint64_t conflicts;
} orr_transactions;

/* Before the state is freed. */
void orr_transactions_free(orr_transactions *owner);

/* With exclusive access: frees the memory of those that are kept for reuse. */
void orr_transactions_trim(orr_transactions *owner);

/* With no lock: whether a body that orr_transact() called has yet to return. */
bool orr_transactions_in_body(orr_transactions *owner);

/* With sole access: rolls back every open transaction, so that their ids are free again. */
void orr_transactions_abandon(orr_transactions *owner);

/* With no lock, or the latch only held: a transaction on the newest commit, with a handle. */
orr_status orr_txn_open(orr_transactions *owner, uint32_t flags, orr_transaction **txn);

/* With the latch held, and not locked: ends it. If it was not committed, the ids of its spawns are
 * used up. */
void orr_txn_close(orr_transaction *txn, bool committed);

/* With no lock: ends it, and discards its changes. */
void orr_txn_discard(orr_transaction *txn);

/* With the latch held: ends its handle, or gives it a new one. */
void orr_txn_close_handle(orr_transaction *txn);
orr_status orr_txn_open_handle(orr_transaction *txn);

/* Points `txn`, which is zeroed or was direct before, at the state that an iteration holds.
 * `handle` becomes its handle, which the caller closes. */
void orr_txn_direct(orr_transaction *txn, orr_transactions *owner, orr_handle *handle,
                    const orr_declared *declared, orr_failure *violation);

/* Frees what it owns, and unless it is direct, the transaction itself. */
void orr_txn_free(orr_transaction *txn);

#endif
