/* Unique keys, and who has a key, as a transaction sees them. Called inside orr_txn_enter(). */
#ifndef ORR_TXN_UNIQUE_H
#define ORR_TXN_UNIQUE_H

#include "txn/view.h"

/* Refuses `value` for `entity` if another has one of its unique keys: with ORR_CONFLICT if that
 * one has changed after the commit `seen`, since a retry will see it, and else ORR_DUPLICATE. */
orr_status orr_check_unique(orr_transaction *txn, orr_entity entity, const orr_record *record,
                            const void *value, uint64_t seen);

/* Sets the message for two entities that would share a key. */
void orr_explain_duplicate(const orr_record *record, const orr_key_spec *spec, orr_entity holder,
                           orr_entity entity);

/* Whether the twin of an index may have anything for the transaction. */
static inline bool orr_view_has_disabled(const orr_transaction *txn, orr_component component)
{
    return txn->state->world.components[component]->disabled_tables > 0 ||
           (txn->writes.effects & ORR_WRITES_DISABLED);
}

/* Lists in the scratch up to `limit` who have `key` in a versioned index, disabled or not. */
orr_status orr_list_holders(orr_transaction *txn, const orr_record *record,
                            const orr_key_spec *spec, const uint8_t *key, size_t limit);

static inline bool orr_table_has_unique(const orr_schema *schema, const orr_table *table)
{
    for (uint32_t at = 0; at < table->indexed_count; at++) {
        if (schema->components[table->indexed[at]]->has_unique) {
            return true;
        }
    }
    return false;
}

#endif
