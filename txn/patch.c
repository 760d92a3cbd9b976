#include "txn/patch.h"

#include "txn/placement.h"

static orr_status put_entry(orr_heap *heap, orr_patch *patch, orr_entity entity, const void *value)
{
    const uint32_t width = patch->entries.width;
    ORR_TRY(orr_btree_reserve(&patch->entries, 1));
    ORR_TRY(ORR_VEC_RESERVE(heap, &patch->last_entries, width));
    uint64_t *end = orr_map_put(&patch->overridden, entity);
    if (*end != 0) {
        orr_btree_remove(&patch->entries, patch->last_entries.items + *end - width);
    } else if (value != NULL) {
        *end = patch->last_entries.count += width;
    }
    if (value != NULL) {
        uint8_t *entry = patch->last_entries.items + *end - width;
        orr_index_key_of_value(patch->field, value, entry);
        orr_entry_set_entity(entry, orr_index_key_width(patch->field), entity);
        orr_btree_insert(&patch->entries, entry);
    }
    return ORR_OK;
}

static orr_status put_shape(orr_heap *heap, orr_patch *patch, orr_entity entity,
                            const uint8_t *value, const orr_matrix *matrix)
{
    orr_placed_shape placed;
    orr_spatial_place(patch->tree, value, matrix, &placed);
    if (patch->shapes == NULL) {
        ORR_TRY(orr_shape_set_create(heap, &patch->tree->config, &patch->shapes));
    }
    return orr_shape_set_put(patch->shapes, entity, &placed);
}

orr_status orr_patch_put(orr_heap *heap, orr_patch *patch, orr_entity entity, const void *value,
                         const orr_matrix *matrix)
{
    ORR_TRY(orr_map_reserve(heap, &patch->overridden, 1));
    if (patch->tree == NULL) {
        return put_entry(heap, patch, entity, value);
    }
    ORR_TRY(value != NULL ? put_shape(heap, patch, entity, value, matrix) : ORR_OK);
    if (value == NULL && patch->shapes != NULL) {
        orr_shape_set_remove(patch->shapes, entity);
    }
    orr_map_put(&patch->overridden, entity);
    return ORR_OK;
}

static orr_status override(orr_transaction *txn, orr_patch *patch, const orr_place *place)
{
    const orr_component component = patch->record->id;
    const void *value =
        orr_place_has(place, component) ? orr_view_value(txn, place, component) : NULL;
    const bool is_carried = value != NULL && patch->tree != NULL && patch->tree->matrices != NULL &&
                            orr_place_has(place, ORR_LOCAL_TRANSFORM);
    orr_matrix matrix;
    ORR_TRY(is_carried ? orr_view_matrix(txn, place->entity, &matrix) : ORR_OK);
    return orr_patch_put(txn->core->heap, patch, place->entity, value, is_carried ? &matrix : NULL);
}

static bool is_versioned(const orr_patch *patch)
{
    return patch->record->storage == ORR_VERSIONED;
}

static bool own_change_shows(const orr_write_set *set, const orr_patch *patch,
                             const orr_place *place)
{
    const orr_component component = patch->record->id;
    if (place->change == NULL) {
        return place->births != NULL && orr_table_has(place->table, component);
    }
    const orr_staged *staged = orr_change_staged(set, place->change, component);
    return staged != NULL ? staged->added || patch->follows_writes
                          : orr_change_drops(set, place->change, component);
}

static orr_status consider_own(orr_transaction *txn, orr_patch *patch, orr_entity entity)
{
    orr_place place;
    ORR_TRY(orr_view_look(txn, entity, &place));
    if (own_change_shows(&txn->writes, patch, &place)) {
        return override(txn, patch, &place);
    }
    if (!orr_patch_overrides(patch, entity)) {
        return ORR_OK;
    }
    if (orr_view_is_behind(txn) || patch->covers_overlay) {
        return override(txn, patch, &place);
    }
    /* Its change was taken back, and the shared index is right about it again. */
    ORR_TRY(orr_patch_put(txn->core->heap, patch, entity, NULL, NULL));
    orr_map_remove(&patch->overridden, entity);
    return ORR_OK;
}

static orr_status consider_undo(orr_transaction *txn, orr_patch *patch, const orr_undo *undo)
{
    const orr_component component = patch->record->id;
    const orr_undo_tables *tables = (const orr_undo_tables *)(undo + 1);
    const bool shows =
        undo->component == ORR_STRUCTURE
            ? tables->after != NULL && orr_table_has(tables->after, component) &&
                  (tables->before == NULL || !orr_table_has(tables->before, component))
            : undo->component == component && (undo->dropped || patch->follows_writes);
    if (!shows || undo->sequence <= txn->snapshot.sequence ||
        orr_patch_overrides(patch, undo->entity)) {
        return ORR_OK;
    }
    orr_place place;
    ORR_TRY(orr_view_look(txn, undo->entity, &place));
    /* An in-place index has no past: it only hides what the snapshot cannot see. */
    return is_versioned(patch) || !orr_place_has(&place, component) ? override(txn, patch, &place)
                                                                    : ORR_OK;
}

static orr_status consider_all_own(orr_transaction *txn, orr_patch *patch)
{
    const orr_write_set *set = &txn->writes;
    for (size_t at = 0; at < set->changes.count; at++) {
        ORR_TRY(consider_own(txn, patch, set->changes.items[at].entity));
    }
    for (size_t group = 0; group < set->births.count; group++) {
        orr_births *births = &set->births.items[group];
        const size_t count = orr_table_has(births->table, patch->record->id) ? births->count : 0;
        for (size_t row = 0; row < count; row++) {
            const orr_place place = {orr_births_ids(births)[row], births->table, births, row, NULL};
            ORR_TRY(override(txn, patch, &place));
        }
    }
    return ORR_OK;
}

/* Stands in for the overlay's patch, if there was no memory for that. Commits that reach the
 * overlay later are in the history, since this transaction is open. */
static orr_status consider_overlay(orr_transaction *txn, orr_patch *patch)
{
    const orr_write_set *overlay = &txn->core->overlay;
    patch->below = orr_patch_find(txn->core->overlay_patches, patch->field);
    if (patch->below != NULL || patch->covers_overlay || !patch->follows_writes ||
        !orr_core_index_lags(txn->core, patch->record, patch->field)) {
        return ORR_OK;
    }
    for (size_t at = 0; at < overlay->changes.count; at++) {
        orr_place place;
        if (orr_change_staged(overlay, &overlay->changes.items[at], patch->record->id) != NULL) {
            ORR_TRY(orr_view_look(txn, overlay->changes.items[at].entity, &place));
            ORR_TRY(override(txn, patch, &place));
        }
    }
    patch->covers_overlay = true;
    return ORR_OK;
}

/* Whether a change to `entity` may have carried others, whose shapes are in local space. */
static bool may_carry_others(const orr_transaction *txn, const orr_patch *patch, orr_entity entity)
{
    const orr_write_set *set = &txn->writes;
    return patch->tree != NULL && patch->tree->matrices != NULL &&
           (orr_map_find(&set->parents, entity) != NULL ||
            ((set->effects & ORR_WRITES_POSES) &&
             orr_links_first_child(&txn->state->world.links, orr_id_slot(entity)) != 0));
}

/* Places the descendants again. Once more are met than `budget`, starting afresh is cheaper. */
static orr_status consider_carried(orr_transaction *txn, orr_patch *patch, orr_entity entity,
                                   size_t *budget)
{
    orr_vec64 *list = &txn->scratch;
    list->count = 0;
    ORR_TRY(orr_view_children(txn, entity, *budget, list));
    for (size_t next = 0; next < list->count && list->count < *budget; next++) {
        ORR_TRY(consider_own(txn, patch, list->items[next]));
        ORR_TRY(orr_view_children(txn, list->items[next], *budget, list));
    }
    patch->is_started = list->count < *budget;
    *budget -= list->count;
    return ORR_OK;
}

static orr_status catch_up(orr_transaction *txn, orr_patch *patch)
{
    const orr_history *history = &txn->core->history;
    const orr_vec64 *touched = &txn->writes.touched;
    size_t budget = patch->overridden.count + 1;
    for (; patch->touched_count < touched->count; patch->touched_count++) {
        const orr_entity entity = touched->items[patch->touched_count];
        ORR_TRY(consider_own(txn, patch, entity));
        if (patch->is_started && may_carry_others(txn, patch, entity)) {
            ORR_TRY(consider_carried(txn, patch, entity, &budget));
        }
    }
    if (!patch->is_started) {
        ORR_TRY(consider_all_own(txn, patch));
        patch->is_started = true;
    }
    ORR_TRY(consider_overlay(txn, patch));
    patch->history_position = ORR_MAX(patch->history_position, history->front);
    while (patch->history_position < orr_history_end(history)) {
        const orr_undo *undo = orr_history_at(history, patch->history_position);
        ORR_TRY(consider_undo(txn, patch, undo));
        patch->history_position += undo->size;
    }
    return ORR_OK;
}

orr_patch *orr_patch_find(orr_patch *list, const orr_field *field)
{
    while (list != NULL && list->field != field) {
        list = list->next;
    }
    return list;
}

orr_patch *orr_patch_add(const orr_core *core, orr_patch **list, const orr_record *record,
                         const orr_field *field)
{
    orr_patch *patch = ORR_NEW(core->heap, orr_patch);
    if (patch != NULL) {
        patch->next = *list;
        patch->record = record;
        patch->field = field;
        if (field->spatial != 0) {
            patch->tree = core->state->trees[record->id];
        } else {
            orr_btree_init(&patch->entries, core->heap,
                           orr_index_key_width(field) + (uint32_t)sizeof(orr_entity));
        }
        *list = patch;
    }
    return patch;
}

orr_status orr_patch_catch_up(orr_transaction *txn, const orr_record *record,
                              const orr_field *field, const orr_patch **patch)
{
    orr_patch *own = orr_patch_find(txn->patches, field);
    if (own == NULL) {
        own = orr_patch_add(txn->core, &txn->patches, record, field);
        if (own == NULL) {
            return ORR_NO_MEMORY;
        }
        own->follows_writes = is_versioned(own) && field->spatial != ORR_SPATIAL_STATIC;
        own->history_position = txn->snapshot.position;
        own->touched_count = txn->writes.touched.count;
        txn->writes.keeps_touched = true;
    }
    ORR_TRY(catch_up(txn, own));
    *patch = own->overridden.count > 0 ? own : own->below;
    return ORR_OK;
}

void orr_patches_free(orr_patch **list)
{
    while (*list != NULL) {
        orr_patch *patch = *list;
        *list = patch->next;
        orr_map_free(&patch->overridden);
        orr_shape_set_destroy(patch->shapes);
        orr_btree_clear(&patch->entries);
        ORR_VEC_FREE(&patch->last_entries);
        orr_free(patch);
    }
}

void orr_patches_drop(orr_transaction *txn)
{
    orr_patches_free(&txn->patches);
    txn->writes.keeps_touched = false;
    txn->writes.touched.count = 0;
}
