#include "txn/values.h"

#include "txn/slicer.h"
#include "txn/view.h"

#include <inttypes.h>

orr_status orr_find_list(const orr_schema *schema, orr_component component,
                         const orr_record **record)
{
    ORR_TRY(orr_find_record(schema, component, record));
    return (*record)->item != NULL ? ORR_OK
                                   : ORR_FAIL(ORR_INVALID, "%s is not a list", (*record)->name);
}

orr_status orr_refuse_placeholders(const orr_record *record, orr_items items)
{
    const orr_record *layout = orr_record_layout(record);
    for (uint32_t at = 0; at < layout->entity_offset_count; at++) {
        for (size_t row = 0; row < items.count; row++) {
            const orr_entity entity =
                orr_entity_at(items.bytes + row * layout->size + layout->entity_offsets[at]);
            if (ORR_UNLIKELY(entity & ORR_PLACEHOLDER)) {
                return ORR_FAIL(ORR_INVALID,
                                "an entity field of %s holds %" PRIu64
                                ", which is no id; a placeholder is good only in command buffers",
                                record->name, entity);
            }
        }
    }
    return ORR_OK;
}

orr_status orr_check_target(orr_transaction *txn, const orr_record *record, const orr_field *field,
                            orr_entity target)
{
    orr_entity_ref ref;
    ORR_TRY(orr_txn_note_learned(txn, target, ORR_PRESENCE));
    ORR_TRY(orr_view_seek(txn, target, &ref));
    /* An in-place field still shows what this transaction has destroyed, so a value that was read
     * may be written back. The commit clears it. */
    const bool is_to_be_cleared = ref.change != NULL && record->storage != ORR_VERSIONED &&
                                  field->on_destroy == ORR_ON_DESTROY_CLEAR;
    /* It also shows what has been spawned since the snapshot. */
    const bool is_newer = ref.change == NULL && record->storage != ORR_VERSIONED &&
                          orr_world_find(&txn->state->world, target) != ORR_NO_LOCATION;
    if (ref.table == NULL && !is_to_be_cleared && !is_newer) {
        return ORR_FAIL(ORR_NO_ENTITY,
                        "%s.%s would refer to entity %" PRIu64 ", which is not alive", record->name,
                        field->name, target);
    }
    return ORR_OK;
}

orr_status orr_check_targets(orr_transaction *txn, const orr_record *record, orr_items items)
{
    orr_slicer slicer = {.txn = txn};
    for (uint32_t rule = 0; rule < record->rule_count; rule++) {
        const orr_references all = orr_references_in(record, record->ruled[rule], items);
        for (size_t at = 0; at < all.count; at++) {
            const orr_entity target = orr_reference_at(&all, at);
            ORR_TRY(target != ORR_NONE ? orr_check_target(txn, record, record->ruled[rule], target)
                                       : ORR_OK);
            ORR_TRY(orr_slicer_step(&slicer, 1));
        }
    }
    return ORR_OK;
}

orr_status orr_check_references(orr_transaction *txn, const orr_record *record, orr_items items)
{
    ORR_TRY(orr_refuse_placeholders(record, items));
    if (record->rule_count == 0) {
        return ORR_OK;
    }
    ORR_TRY(orr_txn_enter(txn, ORR_NO_VALUES));
    return orr_txn_leave(txn, orr_check_targets(txn, record, items));
}

orr_status orr_stage_splice(orr_transaction *txn, orr_entity_ref *ref, const orr_record *record,
                            orr_list old, orr_splice splice)
{
    orr_write_set *set = &txn->writes;
    orr_list list;
    const bool is_staged = orr_write_set_value(set, ref, record->id) != NULL;
    /* An edit in the old block cannot be taken back, so what could fail comes first. */
    ORR_TRY(is_staged ? orr_write_set_reserve_overwrite(set) : ORR_OK);
    ORR_TRY(orr_list_edit(txn->state->world.lists, record, old,
                          is_staged && orr_write_set_owns(set, old), splice, &list));
    const orr_status status = orr_write_set_put(set, ref, record, &list);
    orr_block_release(list.items);
    return status;
}

orr_status orr_adopt_lists(orr_transaction *txn, const orr_record *record, orr_list *lists,
                           size_t count)
{
    ORR_TRY(ORR_VEC_RESERVE(txn->heap, &txn->writes.blocks, count));
    for (size_t row = 0; row < count; row++) {
        ORR_TRY(orr_list_make(txn->state->world.lists, record, orr_items_of(record, &lists[row]),
                              &lists[row]));
        (void)orr_write_set_hold(&txn->writes, lists[row]);
        orr_block_release(lists[row].items);
    }
    return ORR_OK;
}
