#include "txn/transact.h"

#include "base/sized.h"

#include <sched.h>

enum { DEFAULT_ATTEMPTS = 100 };

void orr_txn_rollback(orr_txn *handle)
{
    orr_transaction *txn;
    if (orr_handle_is_live(handle) && orr_txn_resolve(handle, __func__, &txn) == ORR_OK &&
        orr_txn_check_ending(txn) == ORR_OK) {
        orr_txn_discard(txn);
    }
}

static orr_status read_options(const orr_txn_options *theirs, orr_txn_options *ours)
{
    const uint32_t both = ORR_TXN_DURABLE | ORR_TXN_ASYNC;
    ORR_TRY(ORR_SIZED_READ(orr_txn_options, ours, theirs));
    ORR_TRY(orr_check_flags(
        ours->flags, ORR_TXN_READ_ONLY | ORR_TXN_VALIDATE_READS | ORR_TXN_SERIALIZABLE | both,
        "orr_txn_options"));
    ORR_TRY(orr_check_reserved(ours->reserved, "orr_txn_options"));
    if ((ours->flags & both) == both) {
        return ORR_FAIL(ORR_INVALID, "a transaction is ORR_TXN_DURABLE or ORR_TXN_ASYNC, not both");
    }
    return ORR_OK;
}

orr_status orr_transactions_begin(orr_transactions *owner, const orr_txn_options *options,
                                  orr_txn **handle)
{
    orr_txn_options ours;
    orr_transaction *txn;
    ORR_TRY(read_options(options, &ours));
    ORR_TRY(orr_txn_open(owner, ours.flags, &txn));
    *handle = orr_txn_handle(txn);
    return ORR_OK;
}

orr_status orr_transactions_run(orr_transactions *owner, const orr_txn_options *options,
                                orr_txn_fn *body, void *context, uint64_t *sequence)
{
    orr_txn_options ours;
    ORR_TRY(read_options(options, &ours));
    for (uint32_t left = ours.max_attempts > 0 ? ours.max_attempts : DEFAULT_ATTEMPTS;;) {
        orr_transaction *txn;
        ORR_TRY(orr_txn_open(owner, ours.flags, &txn));
        txn->is_managed = true;
        orr_clear_message();
        orr_status status = orr_callback_gave(body(context, orr_txn_handle(txn)));
        txn->is_managed = false;
        if (status == ORR_OK) {
            status = orr_txn_commit(orr_txn_handle(txn), sequence);
        } else {
            orr_txn_discard(txn);
        }
        if ((status != ORR_CONFLICT && status != ORR_TOO_OLD) || --left == 0) {
            return status;
        }
        sched_yield();
    }
}
