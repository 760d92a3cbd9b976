#include "txn/view.h"

#include "txn/patch.h"

static orr_table *committed_table(const orr_transaction *txn, orr_entity entity)
{
    if (orr_view_rows_are_behind(txn)) {
        const orr_undo *undo =
            orr_history_find(&txn->core->history, entity, ORR_STRUCTURE, txn->snapshot.sequence);
        if (undo != NULL) {
            return ((const orr_undo_tables *)(undo + 1))->before;
        }
    }
    return orr_world_table_of(&txn->state->world, entity);
}

orr_status orr_view_look(orr_transaction *txn, orr_entity entity, orr_place *place)
{
    orr_write_set *set = &txn->writes;
    *place = (orr_place){.entity = entity};
    if (!orr_write_set_is_empty(set) && orr_write_set_find(set, place)) {
        return ORR_OK;
    }
    place->table = committed_table(txn, entity);
    if (place->table == NULL && set->has_unmapped) {
        ORR_TRY(orr_write_set_map_births(set));
        orr_write_set_find(set, place);
    }
    return ORR_OK;
}

const void *orr_view_value(const orr_transaction *txn, const orr_place *place,
                           orr_component component)
{
    const orr_world *world = &txn->state->world;
    const void *value = NULL;
    if (place->births != NULL || place->change != NULL) {
        value = orr_write_set_value(&txn->writes, place, component);
    }
    if (value != NULL || txn->permit != NULL) {
        return value != NULL ? value : orr_world_value(world, place->entity, component);
    }
    value = orr_write_set_look_up(&txn->core->overlay, place->entity, component);
    if (value == NULL) {
        value = orr_world_value(world, place->entity, component);
    }
    if (!orr_view_is_behind(txn)) {
        return value;
    }
    const orr_history *history = &txn->core->history;
    const orr_undo *undo = NULL;
    if (world->components[component]->record->storage == ORR_VERSIONED) {
        undo = orr_history_find(history, place->entity, component, txn->snapshot.sequence);
    } else if (value == NULL) {
        /* An in-place value has no old version but the one that its entity last had. */
        undo = orr_history_find_last(history, place->entity, component, txn->snapshot.sequence);
    }
    return undo != NULL ? undo + 1 : value;
}

static orr_status add_patched_children(orr_transaction *txn, const orr_patch *patch,
                                       orr_entity parent, size_t limit, orr_vec64 *children)
{
    uint8_t first[2 * sizeof(orr_entity)] = {0};
    orr_index_key_of_value(patch->field, &parent, first);
    for (orr_btree_cursor at = orr_btree_seek(&patch->entries, first);
         at.key != NULL && memcmp(at.key, first, sizeof parent) == 0 && children->count < limit;
         orr_btree_next(&at)) {
        ORR_TRY(ORR_VEC_APPEND(txn->core->heap, children, orr_entry_entity(at.key, sizeof parent)));
    }
    return ORR_OK;
}

orr_status orr_view_children(orr_transaction *txn, orr_entity parent, size_t limit,
                             orr_vec64 *children)
{
    const orr_world *world = &txn->state->world;
    const orr_write_set *set = &txn->writes;
    const uint32_t slot = world->links.count > 0 && orr_world_find(world, parent) != ORR_NO_KEY
                              ? orr_id_slot(parent)
                              : 0;
    const orr_patch *patch = NULL;
    if (orr_view_rows_are_behind(txn) || orr_map_find(&set->parents, parent) != NULL) {
        const orr_record *record = world->components[ORR_PARENT]->record;
        ORR_TRY(orr_patch_get(txn, record, &record->fields[0], &patch));
    }
    if (patch != NULL) {
        ORR_TRY(add_patched_children(txn, patch, parent, limit, children));
    }
    ORR_EACH_CHILD (child_slot, &world->links, slot) {
        orr_place child = {.entity = orr_slots_entity(&world->slots, child_slot)};
        if (children->count >= limit) {
            break;
        }
        if (!orr_patch_overrides(patch, child.entity) &&
            (!orr_write_set_find(set, &child) || orr_view_parent(txn, &child) == parent)) {
            ORR_TRY(ORR_VEC_APPEND(txn->core->heap, children, child.entity));
        }
    }
    return ORR_OK;
}

orr_status orr_view_list_moved(orr_transaction *txn, orr_vec64 *entities)
{
    const orr_write_set *set = &txn->writes;
    const orr_history *history = &txn->core->history;
    for (size_t at = 0; at < set->changes.count; at++) {
        if (set->changes.items[at].to != set->changes.items[at].from) {
            ORR_TRY(ORR_VEC_APPEND(set->heap, entities, set->changes.items[at].entity));
        }
    }
    for (size_t group = 0; group < set->births.count; group++) {
        const orr_births *births = &set->births.items[group];
        for (size_t row = 0; row < births->count; row++) {
            ORR_TRY(ORR_VEC_APPEND(set->heap, entities, orr_births_ids(births)[row]));
        }
    }
    for (uint64_t at = ORR_MAX(txn->snapshot.position, history->front);
         at < orr_history_end(history); at += orr_history_at(history, at)->size) {
        if (orr_history_at(history, at)->component == ORR_STRUCTURE) {
            ORR_TRY(ORR_VEC_APPEND(set->heap, entities, orr_history_at(history, at)->entity));
        }
    }
    return ORR_OK;
}
