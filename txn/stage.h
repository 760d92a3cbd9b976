/* Staging changes by the database's rules, for the public calls and for playback alike.
 *
 * Their arguments have passed the checks below. Spawning, adding and removing need no lock. The
 * rest are called inside orr_txn_enter() and may give way, and those that keep a world pose read
 * LocalTransform. */
#ifndef ORR_TXN_STAGE_H
#define ORR_TXN_STAGE_H

#include "txn/view.h"

/* Finds a component that a caller may write, add or remove. Statuses: ORR_NOT_FOUND. */
static inline orr_status orr_find_writable(const orr_schema *schema, orr_component component,
                                           const orr_record **record)
{
    ORR_TRY(orr_find_record(schema, component, record));
    if (ORR_UNLIKELY(component == ORR_PARENT)) {
        return ORR_FAIL(ORR_INVALID, "Parent is changed only by reparenting");
    }
    if (ORR_UNLIKELY(component == ORR_LOCAL_TO_WORLD)) {
        return ORR_FAIL(ORR_INVALID, "LocalToWorld is kept by the engine; change LocalTransform");
    }
    return ORR_OK;
}

/* Refuses a caller's buffer that is not one value long. */
static inline orr_status orr_check_size(const orr_record *record, const void *value, size_t size)
{
    if (ORR_UNLIKELY(size != record->size)) {
        return ORR_FAIL(ORR_INVALID, "a value of %s%s has %u bytes, not %zu", record->name,
                        record->item != NULL ? " is an orr_list, which" : "", record->size, size);
    }
    if (ORR_UNLIKELY(value == NULL && size > 0)) {
        return ORR_FAIL(ORR_INVALID, "the value of %s is NULL", record->name);
    }
    return ORR_OK;
}

/* Notes that a change has been left half staged, unless `status` is ORR_OK. */
static inline orr_status orr_keep_failure(orr_transaction *txn, orr_status status)
{
    txn->failure = status;
    return status;
}

/* `entities` may be NULL. The columns are of distinct components of `table`. */
orr_status orr_stage_spawn(orr_transaction *txn, orr_table *table, size_t count,
                           const orr_values *columns, size_t column_count, orr_entity *entities);

/* Stages a spawn with its defaults again, under the id that it had before a rollback. */
orr_status orr_stage_spawn_again(orr_transaction *txn, orr_table *table, orr_entity entity);

/* `value` is NULL for the defaults. Statuses: ORR_EXISTS. */
orr_status orr_stage_add(orr_transaction *txn, orr_entity_ref *ref, const orr_record *record,
                         const void *value);

/* For orr_stage_set(). */
orr_status orr_stage_set_list(orr_transaction *txn, orr_entity_ref *ref, const orr_record *record,
                              const void *value);

/* The entity has the component. Here and in adding, the items of a list are copied. */
static inline orr_status orr_stage_set(orr_transaction *txn, orr_entity_ref *ref,
                                       const orr_record *record, const void *value)
{
    return ORR_LIKELY(record->item == NULL) ? orr_write_set_put(&txn->writes, ref, record, value)
                                            : orr_stage_set_list(txn, ref, record, value);
}

/* Statuses: ORR_NO_COMPONENT, ORR_INVALID. */
orr_status orr_stage_remove(orr_transaction *txn, orr_entity_ref *ref, const orr_record *record);

/* Lists `root` and its descendants in the scratch, parents first, up to about `limit` of them. */
orr_status orr_list_subtree(orr_transaction *txn, orr_entity root, size_t limit);

/* Stages the end of each, and of nothing else. A failure is the transaction's. */
orr_status orr_stage_ends(orr_transaction *txn, const orr_entity *entities, size_t count);

/* Statuses: as the public calls'. The first applies no rule: see txn/rules.h. */
orr_status orr_stage_destroy_subtree(orr_transaction *txn, orr_entity entity, uint32_t flags);
orr_status orr_stage_reparent(orr_transaction *txn, orr_entity entity, orr_entity parent,
                              uint32_t flags);

#endif
