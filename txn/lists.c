/* The public calls that edit a list in a transaction. */
#include "txn/values.h"
#include "txn/view.h"

/* Gives the list with a reference, unless it is staged: a second one would make the edit copy. */
static orr_status find_list(orr_transaction *txn, orr_entity entity, const orr_record *record,
                            orr_entity_ref *ref, orr_list *list, const void **retained)
{
    ORR_TRY(orr_txn_note_learned(txn, entity, record->id));
    ORR_TRY(orr_view_find(txn, entity, ref));
    ORR_TRY(orr_ref_require(ref, record));
    *list = orr_list_at(orr_view_value(txn, ref, record->id));
    if (orr_write_set_value(&txn->writes, ref, record->id) == NULL) {
        *retained = list->items;
        orr_block_retain(*retained);
    }
    return ORR_OK;
}

static orr_status splice_list(orr_transaction *txn, orr_entity_ref *ref, const orr_record *record,
                              orr_list old, orr_splice splice)
{
    /* The commit would overwrite whatever was done to it in place meanwhile. */
    const bool is_watched = record->storage != ORR_VERSIONED && !txn->is_exclusive &&
                            orr_write_set_value(&txn->writes, ref, record->id) == NULL;
    orr_seen_list *seen = NULL;
    ORR_TRY(is_watched
                ? orr_pin_for_edit(txn->heap, &txn->pins,
                                   (orr_seen_list){ref->entity, record->id, .list = old}, &seen)
                : ORR_OK);
    ORR_TRY(orr_stage_splice(txn, ref, record, old, splice));
    if (seen != NULL) {
        seen->is_edited = txn->pins.has_edited = true;
    }
    return ORR_OK;
}

orr_status orr_list_splice(orr_txn *handle, orr_entity entity, orr_component component, size_t at,
                           size_t removed, const void *items, size_t size)
{
    orr_transaction *txn;
    const orr_record *record;
    orr_splice splice = {.at = at, .removed = removed};
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(orr_txn_check_staging(txn));
    ORR_TRY(orr_find_list(orr_txn_schema(txn), component, &record));
    ORR_TRY(orr_items_admit(record, items, size, &splice.items));
    ORR_TRY(orr_check_references(txn, record, splice.items));

    orr_entity_ref ref;
    orr_list old = {0};
    const void *retained = NULL;
    ORR_TRY(orr_txn_enter(txn, orr_in_place_read(record)));
    ORR_TRY(orr_txn_leave(txn, find_list(txn, entity, record, &ref, &old, &retained)));
    const orr_status status = splice_list(txn, &ref, record, old, splice);
    orr_block_release(retained);
    return status;
}

orr_status orr_list_append(orr_txn *txn, orr_entity entity, orr_component component,
                           const void *items, size_t size)
{
    return orr_list_splice(txn, entity, component, ORR_LIST_END, 0, items, size);
}

orr_status orr_list_insert(orr_txn *txn, orr_entity entity, orr_component component, size_t at,
                           const void *items, size_t size)
{
    return orr_list_splice(txn, entity, component, at, 0, items, size);
}

orr_status orr_list_remove(orr_txn *txn, orr_entity entity, orr_component component, size_t at,
                           size_t removed)
{
    return orr_list_splice(txn, entity, component, at, removed, NULL, 0);
}
