/* What a value needs on its way into a transaction, beyond what its record admits. */
#ifndef ORR_TXN_VALUES_H
#define ORR_TXN_VALUES_H

#include "txn/transaction.h"

/* Finds a list component that a caller may write. Statuses: ORR_NOT_FOUND. */
orr_status orr_find_list(const orr_schema *schema, orr_component component,
                         const orr_record **record);

/* A stored placeholder would one day be copied into a buffer, and stand for a spawn of that one. */
orr_status orr_refuse_placeholders(const orr_record *record, orr_items items);

/* Inside a call, and may give way: refuses a reference with a rule to an entity that is not alive.
 * Statuses: ORR_NO_ENTITY. */
orr_status orr_check_target(orr_transaction *txn, const orr_record *record, const orr_field *field,
                            orr_entity target);
orr_status orr_check_targets(orr_transaction *txn, const orr_record *record, orr_items items);

/* With no lock: both of those. */
orr_status orr_check_references(orr_transaction *txn, const orr_record *record, orr_items items);

/* Stages a list with a splice made in it. `old` is the list as the transaction sees it, and is kept
 * in memory by the caller. Statuses: ORR_INVALID, ORR_LIMIT. */
orr_status orr_stage_splice(orr_transaction *txn, orr_entity_ref *ref, const orr_record *record,
                            orr_list old, orr_splice splice);

/* Replaces a caller's `count` lists, in rows of the write set, with copies that the set holds. */
orr_status orr_adopt_lists(orr_transaction *txn, const orr_record *record, orr_list *lists,
                           size_t count);

#endif
