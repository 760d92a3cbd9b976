#include "txn/own_overlay.h"

#include "txn/poses.h"

/* Lists an entity as the transaction sees it. */
static orr_status override(orr_transaction *txn, orr_private_index *index,
                           const orr_entity_ref *ref)
{
    const orr_component component = index->shared->record->id;
    if (!orr_ref_has(ref, component)) {
        return orr_private_index_hide(txn->heap, index, ref->entity);
    }
    orr_entry_source source = {.value = orr_view_value(txn, ref, component)};
    orr_matrix matrix;
    if (index->shared->matrices != NULL && orr_ref_has(ref, ORR_LOCAL_TRANSFORM)) {
        ORR_TRY(orr_view_matrix(txn, ref->entity, &matrix));
        source.matrix = &matrix;
    }
    return orr_private_index_put(txn->heap, index, ref->entity, source);
}

/* An index that does not follow commits shows only an entity's coming and going. */
static bool own_change_shows(const orr_write_set *set, const orr_index *index,
                             const orr_entity_ref *ref)
{
    const orr_component component = index->record->id;
    if (ref->change == NULL) {
        return ref->spawned != NULL && orr_table_has(ref->table, component);
    }
    const orr_staged *staged = orr_change_staged(set, ref->change, component);
    return staged != NULL ? staged->added || index->follows == ORR_FOLLOWS_COMMITS
                          : orr_change_drops(set, ref->change, component);
}

orr_status orr_own_overlay_follow(orr_transaction *txn, orr_own_overlay *own, orr_entity entity)
{
    orr_private_index *index = &own->layer.index;
    orr_entity_ref ref;
    ORR_TRY(orr_view_look(txn, entity, &ref));
    if (own_change_shows(&txn->writes, index->shared, &ref)) {
        return override(txn, index, &ref);
    }
    if (orr_private_index_lists(index, entity) &&
        (orr_view_is_behind(txn) || own->covers_deferred)) {
        return override(txn, index, &ref);
    }
    /* If it had a change, that was taken back, and the shared index is right about it again. */
    orr_private_index_forget(index, entity);
    return ORR_OK;
}

static orr_status follow_write_set(orr_transaction *txn, orr_own_overlay *own)
{
    const orr_write_set *set = &txn->writes;
    const orr_component component = own->layer.index.shared->record->id;
    for (size_t at = 0; at < set->changes.count; at++) {
        ORR_TRY(orr_own_overlay_follow(txn, own, set->changes.items[at].entity));
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        orr_spawn_group *spawned = &set->spawned.items[group];
        const size_t count = orr_table_has(spawned->table, component) ? spawned->count : 0;
        for (size_t row = 0; row < count; row++) {
            const orr_entity_ref ref = {orr_spawned_ids(spawned)[row], spawned->table, spawned, row,
                                        NULL};
            ORR_TRY(override(txn, &own->layer.index, &ref));
        }
    }
    return ORR_OK;
}

/* Rests on the overlay of the deferred commits, or stands in for it if there was no memory for
 * that. Commits that are deferred later are in the history, since this transaction is open. */
static orr_status follow_deferred(orr_transaction *txn, orr_own_overlay *own)
{
    const orr_deferred *deferred = &txn->versions->deferred;
    const orr_write_set *values = &deferred->values;
    const orr_index *shared = own->layer.index.shared;
    own->layer.below = orr_deferred_overlay(deferred, shared);
    if (own->layer.below != NULL || own->covers_deferred ||
        shared->follows != ORR_FOLLOWS_COMMITS || !orr_deferred_outdates(deferred, shared)) {
        return ORR_OK;
    }
    for (size_t at = 0; at < values->changes.count; at++) {
        orr_entity_ref ref;
        if (orr_change_staged(values, &values->changes.items[at], shared->record->id) != NULL) {
            ORR_TRY(orr_view_look(txn, values->changes.items[at].entity, &ref));
            ORR_TRY(override(txn, &own->layer.index, &ref));
        }
    }
    own->covers_deferred = true;
    return ORR_OK;
}

static orr_status follow_undo(orr_transaction *txn, orr_private_index *index, const orr_undo *undo)
{
    const orr_record *record = index->shared->record;
    const orr_undo_tables *tables = (const orr_undo_tables *)(undo + 1);
    const bool shows =
        undo->component == ORR_STRUCTURE
            ? tables->after != NULL && orr_table_has(tables->after, record->id) &&
                  (tables->before == NULL || !orr_table_has(tables->before, record->id))
            : undo->component == record->id &&
                  (undo->dropped || index->shared->follows == ORR_FOLLOWS_COMMITS);
    if (!shows || undo->sequence <= txn->snapshot.sequence ||
        orr_private_index_lists(index, undo->entity)) {
        return ORR_OK;
    }
    orr_entity_ref ref;
    ORR_TRY(orr_view_look(txn, undo->entity, &ref));
    /* An in-place index has no past: it only hides what the snapshot cannot see. */
    return record->storage == ORR_VERSIONED || !orr_ref_has(&ref, record->id)
               ? override(txn, index, &ref)
               : ORR_OK;
}

orr_status orr_own_overlay_catch_up(orr_transaction *txn, orr_own_overlay *own,
                                    const orr_index_overlay **top)
{
    const orr_history *history = &txn->versions->history;
    const orr_vec64 *touched = &txn->writes.touched;
    for (; own->touched_count < touched->count; own->touched_count++) {
        ORR_TRY(orr_own_overlay_follow(txn, own, touched->items[own->touched_count]));
    }
    if (!own->is_started) {
        ORR_TRY(follow_write_set(txn, own));
        own->is_started = true;
    }
    ORR_TRY(follow_deferred(txn, own));
    own->history_position = orr_history_from(history, own->history_position);
    while (own->history_position < orr_history_end(history)) {
        const orr_undo *undo = orr_history_at(history, own->history_position);
        ORR_TRY(follow_undo(txn, &own->layer.index, undo));
        own->history_position += undo->size;
    }
    *top = own->layer.index.entities.count > 0 ? &own->layer : own->layer.below;
    return ORR_OK;
}

orr_status orr_own_overlay_open(orr_transaction *txn, const orr_index *index, orr_own_overlay **own)
{
    ORR_ASSERT(txn->declared == NULL);
    for (*own = txn->overlays; *own != NULL; *own = (*own)->next) {
        if ((*own)->layer.index.shared == index) {
            return ORR_OK;
        }
    }
    *own = ORR_NEW(txn->heap, orr_own_overlay);
    if (*own == NULL) {
        return ORR_NO_MEMORY;
    }
    **own = (orr_own_overlay){.layer.index.shared = index,
                              .next = txn->overlays,
                              .touched_count = txn->writes.touched.count,
                              .history_position = txn->snapshot.position};
    txn->overlays = *own;
    txn->writes.keeps_touched = true;
    return ORR_OK;
}

void orr_own_overlays_drop(orr_transaction *txn)
{
    while (txn->overlays != NULL) {
        orr_own_overlay *own = txn->overlays;
        txn->overlays = own->next;
        orr_private_index_free(&own->layer.index);
        orr_free(own);
    }
    txn->writes.keeps_touched = false;
    txn->writes.touched.count = 0;
}
