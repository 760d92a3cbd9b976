/* Reading a field index as a transaction sees it. Called inside orr_txn_enter(). */
#ifndef ORR_TXN_SCAN_H
#define ORR_TXN_SCAN_H

#include "txn/view.h"

/* Refuses `value` for `entity` if another has one of its unique keys: with ORR_CONFLICT if that
 * one has changed after the commit `seen`, since a retry will see it, and else ORR_DUPLICATE. */
orr_status orr_check_unique(orr_transaction *txn, orr_entity entity, const orr_record *record,
                            const void *value, uint64_t seen);

/* Sets the message for two entities that would share a key. */
void orr_explain_duplicate(const orr_record *record, const orr_field *field, orr_entity holder,
                           orr_entity entity);

/* Lists in the scratch all who have `key` in an indexed field. */
orr_status orr_list_holders(orr_transaction *txn, const orr_record *record, const orr_field *field,
                            const uint8_t *key);

static inline bool orr_record_has_unique(const orr_record *record)
{
    for (uint32_t at = 0; at < record->index_count; at++) {
        if (record->indexed[at]->index == ORR_INDEX_UNIQUE) {
            return true;
        }
    }
    return false;
}

static inline bool orr_table_has_unique(const orr_schema *schema, const orr_table *table)
{
    for (uint32_t at = 0; at < table->indexed_count; at++) {
        if (orr_record_has_unique(schema->components[table->indexed[at]])) {
            return true;
        }
    }
    return false;
}

#endif
