#include "txn/view.h"

static orr_table *committed_table(const orr_transaction *txn, orr_entity entity)
{
    if (orr_view_rows_are_behind(txn)) {
        const orr_undo *undo = orr_history_find(&txn->versions->history, entity, ORR_STRUCTURE,
                                                txn->snapshot.sequence);
        if (undo != NULL) {
            return ((const orr_undo_tables *)(undo + 1))->before;
        }
    }
    return orr_world_table_of(&txn->state->world, entity);
}

orr_status orr_view_map_spawns(orr_transaction *txn)
{
    orr_write_set *set = &txn->writes;
    orr_slicer slicer = {.txn = txn};
    const bool grows = set->unmapped > set->entities.capacity / 2 - set->entities.count;
    orr_slicer_let_go(&slicer, set->unmapped + (grows ? set->entities.count : 0));
    return slicer.has_let_go ? orr_slicer_resume(&slicer, orr_write_set_map_spawned(set)) : ORR_OK;
}

ORR_INLINE orr_status look(orr_transaction *txn, orr_entity entity, orr_entity_ref *ref,
                           bool may_give_way)
{
    orr_write_set *set = &txn->writes;
    ORR_ASSERT(txn->depth > 0 || txn->declared != NULL || orr_latch_is_held(&txn->locks->latch));
    *ref = (orr_entity_ref){.entity = entity};
    if (!orr_write_set_is_empty(set) && orr_write_set_find(set, ref)) {
        return ORR_OK;
    }
    ref->table = committed_table(txn, entity);
    if (ref->table == NULL && set->unmapped > 0) {
        ORR_TRY(may_give_way ? orr_view_map_spawns(txn) : ORR_OK);
        ORR_TRY(orr_write_set_map_spawned(set));
        orr_write_set_find(set, ref);
    }
    return ORR_OK;
}

orr_status orr_view_look(orr_transaction *txn, orr_entity entity, orr_entity_ref *ref)
{
    return look(txn, entity, ref, false);
}

orr_status orr_view_seek(orr_transaction *txn, orr_entity entity, orr_entity_ref *ref)
{
    return look(txn, entity, ref, true);
}

const void *orr_view_value(const orr_transaction *txn, const orr_entity_ref *ref,
                           orr_component component)
{
    const orr_world *world = &txn->state->world;
    const void *value = NULL;
    if (ref->spawned != NULL || ref->change != NULL) {
        value = orr_write_set_value(&txn->writes, ref, component);
    }
    if (value != NULL || txn->declared != NULL) {
        return value != NULL ? value : orr_world_value(world, ref->entity, component);
    }
    value = orr_write_set_look_up(&txn->versions->deferred.values, ref->entity, component);
    if (value == NULL) {
        value = orr_world_value(world, ref->entity, component);
    }
    if (!orr_view_is_behind(txn)) {
        return value;
    }
    const orr_history *history = &txn->versions->history;
    const orr_undo *undo = NULL;
    if (world->components[component]->record->storage == ORR_VERSIONED) {
        undo = orr_history_find(history, ref->entity, component, txn->snapshot.sequence);
    } else if (value == NULL) {
        /* An in-place value has no old version but the one that its entity last had. */
        undo = orr_history_find_last(history, ref->entity, component, txn->snapshot.sequence);
    }
    return undo != NULL ? undo + 1 : value;
}
