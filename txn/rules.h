/* Destroying by the on_destroy rules. Called inside orr_txn_enter(), and may give way.
 *
 * A destroy first finds its *doom*: all that it takes, through children and `destroy` rules, and
 * who else refers to those. So a refusal stages nothing.
 *
 * Only a thread with sole access knows every in-place reference. For any other transaction the
 * commit applies those rules, and applies all again if it has not seen the newest commits. */
#ifndef ORR_TXN_RULES_H
#define ORR_TXN_RULES_H

#include "txn/stage.h"

/* Judges one entity that a destroy would take. */
typedef orr_status orr_loss_fn(void *context, orr_entity entity);

/* For orr_stage_destroy(). */
orr_status orr_stage_ruled_destroy(orr_transaction *txn, orr_entity entity, uint32_t flags,
                                   orr_loss_fn *check, void *context);

/* Statuses: as orr_destroy()'s. `check`, if not NULL, is asked first about those that only a rule
 * takes. */
static inline orr_status orr_stage_destroy(orr_transaction *txn, orr_entity entity, uint32_t flags,
                                           orr_loss_fn *check, void *context)
{
    return ORR_LIKELY(txn->state->world.ruled.count == 0)
               ? orr_stage_destroy_subtree(txn, entity, flags)
               : orr_stage_ruled_destroy(txn, entity, flags, check, context);
}

/* For a commit, whose transaction is on the newest state and was on `seen` before: leaves no field
 * with a rule that would refer to a dead entity, but for in-place ones that are to be cleared.
 * Statuses: ORR_CONFLICT, ORR_REFERENCED, ORR_LIMIT. */
orr_status orr_settle_references(orr_transaction *txn, uint64_t seen);

#endif
