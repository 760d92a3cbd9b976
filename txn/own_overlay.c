#include "txn/own_overlay.h"

#include "base/sort.h"
#include "spatial/tree/memo.h"
#include "storage/rows/field_index.h"
#include "txn/poses.h"

/* Copying this many bytes counts as a step. */
enum { STEP_BYTES = 1024 };

/* While it is pending, it is followed by the matrix and then the value that it has. */
typedef struct correction {
    orr_entity entity;
    enum { FORGET, HIDE, PUT, PUT_CARRIED } kind;
    uint32_t size; /* With what follows. */
} correction;

static orr_status make(orr_heap *heap, orr_own_overlay *own, correction one,
                       orr_entry_source source)
{
    orr_private_index *index = &own->layer.index;
    if (one.kind == FORGET) {
        orr_private_index_forget(index, one.entity);
        return ORR_OK;
    }
    return one.kind == HIDE ? orr_private_index_hide(heap, index, one.entity)
                            : orr_private_index_put(heap, index, one.entity, source);
}

static orr_status make_each_pending(orr_heap *heap, orr_own_overlay *own)
{
    while (own->pending_done < own->pending.count) {
        const correction *one = (const correction *)(own->pending.items + own->pending_done);
        const orr_matrix *matrix = (const orr_matrix *)(one + 1);
        const bool is_carried = one->kind == PUT_CARRIED;
        ORR_TRY(make(heap, own, *one,
                     (orr_entry_source){.value = matrix + is_carried,
                                        .matrix = is_carried ? matrix : NULL}));
        own->pending_done += one->size;
    }
    own->pending.count = own->pending_done = 0;
    return ORR_OK;
}

/* Even one correction can take long, if it makes a large map grow. */
static orr_status make_pending(orr_slicer *slicer, orr_own_overlay *own)
{
    if (own->pending.count == 0) {
        return ORR_OK;
    }
    orr_slicer_let_go(slicer, ORR_MANY_ITEMS);
    return orr_slicer_resume(slicer, make_each_pending(slicer->txn->heap, own));
}

static orr_status put_off(orr_slicer *slicer, orr_own_overlay *own, correction one,
                          orr_entry_source source)
{
    const uint32_t matrix_size = source.matrix != NULL ? sizeof *source.matrix : 0;
    const uint32_t value_size = source.value != NULL ? own->layer.index.shared->record->size : 0;
    one.size = (uint32_t)sizeof one + matrix_size + ORR_ROUND_UP(value_size, 8u);
    ORR_TRY(ORR_VEC_RESERVE(slicer->txn->heap, &own->pending, one.size));
    uint8_t *to = own->pending.items + own->pending.count;
    memcpy(to, &one, sizeof one);
    if (source.matrix != NULL) {
        memcpy(to + sizeof one, source.matrix, matrix_size);
    }
    if (source.value != NULL) {
        orr_copy_value(to + sizeof one + matrix_size, source.value, value_size);
    }
    own->pending.count += one.size;
    slicer->steps += one.size / STEP_BYTES;
    return ORR_OK;
}

/* A few corrections to a small overlay are not worth letting go of the latch for. */
ORR_INLINE orr_status correct(orr_slicer *slicer, orr_own_overlay *own, correction one,
                              orr_entry_source source)
{
    const bool is_long =
        slicer->steps >= ORR_SLICE_STEPS || own->layer.index.entities.count >= ORR_MANY_ITEMS;
    /* Neither an entry of the shared index nor a list can be copied for later. */
    if (one.kind == PUT &&
        (source.value == NULL || own->layer.index.shared->record->item != NULL)) {
        ORR_TRY(make_each_pending(slicer->txn->heap, own));
        return make(slicer->txn->heap, own, one, source);
    }
    return own->pending.count > 0 || (is_long && orr_slicer_may_give_way(slicer))
               ? put_off(slicer, own, one, source)
               : make(slicer->txn->heap, own, one, source);
}

/* Comes between two entities. */
static orr_status step(orr_slicer *slicer, orr_own_overlay *own)
{
    if (!orr_slicer_count(slicer, 1)) {
        return ORR_OK;
    }
    return own->pending.count == 0 && orr_slicer_is_awaited(slicer) ? orr_slicer_give_way(slicer)
                                                                    : make_pending(slicer, own);
}

/* Whether an entity's entry in an index of in-place values comes from what is staged. */
static bool is_staged_for(const orr_write_set *set, const orr_index *index,
                          const orr_entity_ref *ref)
{
    const orr_staged *staged =
        ref->change != NULL ? orr_change_staged(set, ref->change, index->record->id) : NULL;
    return ref->spawned != NULL ||
           (staged != NULL && (staged->added || orr_index_takes_writes(index)));
}

static uint64_t passes_of(const orr_index *index)
{
    return index->passes + (index->twin != NULL ? index->twin->passes : 0);
}

/* Any other such entry is copied from wherever it is now, since its value may be being written. */
static orr_status copy_entry(orr_slicer *slicer, orr_own_overlay *own, orr_entity entity)
{
    const orr_world *world = &slicer->txn->state->world;
    const orr_index *shared = own->layer.index.shared;
    const orr_table *table = orr_world_table_of(world, entity);
    const bool has_entry = table != NULL && orr_table_has(table, shared->record->id);
    const orr_entry_source source = {.location = orr_world_find(world, entity),
                                     .is_in_twin = !orr_index_covers(shared, table)};
    own->copied_passes = own->copied.count == 0 ? passes_of(shared) : own->copied_passes;
    ORR_TRY(has_entry ? ORR_VEC_APPEND(slicer->txn->heap, &own->copied, entity) : ORR_OK);
    return correct(slicer, own, (correction){entity, .kind = has_entry ? PUT : HIDE}, source);
}

/* Lists an entity as the transaction sees it. */
static orr_status override(orr_slicer *slicer, orr_own_overlay *own, const orr_entity_ref *ref)
{
    const orr_index *shared = own->layer.index.shared;
    if (!orr_index_covers(shared, ref->table)) {
        return correct(slicer, own, (correction){ref->entity, .kind = HIDE}, (orr_entry_source){0});
    }
    if (shared->record->storage != ORR_VERSIONED &&
        !is_staged_for(&slicer->txn->writes, shared, ref)) {
        return copy_entry(slicer, own, ref->entity);
    }
    orr_entry_source source = {.value = orr_view_value(slicer->txn, ref, shared->record->id)};
    orr_matrix matrix;
    if (shared->matrices != NULL && orr_ref_has(ref, ORR_LOCAL_TRANSFORM)) {
        ORR_TRY(orr_view_matrix(slicer->txn, ref->entity, &matrix));
        source.matrix = &matrix;
    }
    const correction one = {ref->entity, .kind = source.matrix != NULL ? PUT_CARRIED : PUT};
    return correct(slicer, own, one, source);
}

/* An index that does not follow commits shows only an entity's coming and going. */
static bool own_change_shows(const orr_write_set *set, const orr_index *index,
                             const orr_entity_ref *ref)
{
    if (ref->change == NULL) {
        return ref->spawned != NULL && orr_index_covers(index, ref->table);
    }
    return orr_index_covers(index, ref->change->from) != orr_index_covers(index, ref->table) ||
           (orr_index_covers(index, ref->table) && is_staged_for(set, index, ref));
}

/* Whether it goes on listing an entity that has no change to show. In a versioned field index that
 * makes no difference to any answer, and it keeps the gaps true. */
static bool stays_listed(const orr_transaction *txn, const orr_own_overlay *own)
{
    const orr_index *shared = own->layer.index.shared;
    return orr_view_is_behind(txn) || own->covers_deferred ||
           (shared->key != NULL && shared->follows == ORR_FOLLOWS_COMMITS);
}

static orr_status follow_entity(orr_slicer *slicer, orr_own_overlay *own, orr_entity entity)
{
    orr_transaction *txn = slicer->txn;
    const orr_private_index *index = &own->layer.index;
    orr_entity_ref ref;
    ORR_TRY(orr_view_look(txn, entity, &ref));
    if (own_change_shows(&txn->writes, index->shared, &ref)) {
        return override(slicer, own, &ref);
    }
    if (!orr_private_index_lists(index, entity)) {
        return ORR_OK;
    }
    if (stays_listed(txn, own)) {
        return override(slicer, own, &ref);
    }
    /* If it had a change, that was taken back, and the shared index is right about it again. */
    if (orr_index_covers(index->shared, ref.table)) {
        orr_gaps_clear(&own->gaps);
    }
    return correct(slicer, own, (correction){entity, .kind = FORGET}, (orr_entry_source){0});
}

orr_status orr_own_overlay_follow(orr_slicer *slicer, orr_own_overlay *own, orr_entity entity)
{
    ORR_TRY(follow_entity(slicer, own, entity));
    return step(slicer, own);
}

static orr_status follow_write_set(orr_slicer *slicer, orr_own_overlay *own)
{
    const orr_write_set *set = &slicer->txn->writes;

    for (size_t at = 0; at < set->changes.count; at++) {
        ORR_TRY(orr_own_overlay_follow(slicer, own, set->changes.items[at].entity));
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        orr_spawn_group *spawned = &set->spawned.items[group];
        const size_t count =
            orr_index_covers(own->layer.index.shared, spawned->table) ? spawned->count : 0;
        for (size_t row = 0; row < count; row++) {
            const orr_entity_ref ref = {orr_spawned_ids(spawned)[row], spawned->table, spawned, row,
                                        NULL};
            ORR_TRY(override(slicer, own, &ref));
            ORR_TRY(step(slicer, own));
        }
    }
    return ORR_OK;
}

/* Following a list takes time in proportion to its length, so once does for all of its edits. */
static orr_status follow_touched_lists(orr_slicer *slicer, orr_own_overlay *own)
{
    const orr_vec64 *touched = &slicer->txn->writes.touched;
    orr_map followed = {0};
    orr_status status = ORR_OK;
    while (status == ORR_OK && own->touched_count + 1 < touched->count) {
        const orr_entity entity = touched->items[own->touched_count];
        if (orr_map_find(&followed, entity) == NULL) {
            status = orr_map_set(slicer->txn->heap, &followed, entity, 1);
            status = status == ORR_OK ? orr_own_overlay_follow(slicer, own, entity) : status;
        }
        own->touched_count += status == ORR_OK;
    }
    orr_map_free(&followed);
    return status;
}

static orr_status follow_own_changes(orr_slicer *slicer, orr_own_overlay *own)
{
    const orr_vec64 *touched = &slicer->txn->writes.touched;
    if (own->layer.index.shared->record->item != NULL) {
        ORR_TRY(follow_touched_lists(slicer, own));
    }
    for (; own->touched_count < touched->count; own->touched_count++) {
        ORR_TRY(orr_own_overlay_follow(slicer, own, touched->items[own->touched_count]));
    }
    if (!own->is_started) {
        ORR_TRY(follow_write_set(slicer, own));
        own->is_started = true;
    }
    return make_pending(slicer, own);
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
    /* A merge would take the list away, so this does not give way. */
    orr_slicer unbroken = {.txn = txn, .setbacks = ORR_MOST_SETBACKS};
    for (size_t at = 0; at < values->changes.count; at++) {
        orr_entity_ref ref;
        if (orr_change_staged(values, &values->changes.items[at], shared->record->id) != NULL) {
            ORR_TRY(orr_view_look(txn, values->changes.items[at].entity, &ref));
            ORR_TRY(override(&unbroken, own, &ref));
        }
    }
    own->covers_deferred = true;
    return ORR_OK;
}

static orr_status follow_undo(orr_slicer *slicer, orr_own_overlay *own, const orr_undo *undo)
{
    const orr_private_index *index = &own->layer.index;
    const orr_record *record = index->shared->record;
    const orr_undo_tables *tables = (const orr_undo_tables *)(undo + 1);
    const bool shows = undo->component == ORR_STRUCTURE
                           ? tables->after != NULL && orr_table_has(tables->after, record->id) &&
                                 orr_index_covers(index->shared, tables->before) !=
                                     orr_index_covers(index->shared, tables->after)
                           : undo->component == record->id &&
                                 (undo->dropped || index->shared->follows == ORR_FOLLOWS_COMMITS);
    if (!shows || undo->sequence <= slicer->txn->snapshot.sequence) {
        return ORR_OK;
    }
    /* What is listed is right already, unless it is a copy of an entry that has gone or moved. */
    const bool is_listed = orr_private_index_lists(index, undo->entity);
    if (is_listed && own->copied.count == 0) {
        return ORR_OK;
    }
    orr_entity_ref ref;
    ORR_TRY(orr_view_look(slicer->txn, undo->entity, &ref));
    /* An in-place index has no past: it only hides what the snapshot cannot see, and takes back
     * what has gone to its twin. */
    const bool has_turned = undo->component == ORR_STRUCTURE && tables->before != NULL &&
                            orr_table_has(tables->before, record->id);
    return record->storage == ORR_VERSIONED || !orr_index_covers(index->shared, ref.table) ||
                   has_turned || is_listed
               ? override(slicer, own, &ref)
               : ORR_OK;
}

/* Goes as far as the history does now. */
static orr_status follow_history(orr_slicer *slicer, orr_own_overlay *own)
{
    const orr_history *history = &slicer->txn->versions->history;
    const uint64_t end = orr_history_end(history);
    for (const orr_undo *undo;
         (undo = orr_view_next_undo(slicer->txn, &own->history_position, end));) {
        ORR_TRY(follow_undo(slicer, own, undo));
        own->history_position += undo->size;
        ORR_TRY(step(slicer, own));
    }
    return make_pending(slicer, own);
}

static bool has_old_copies(const orr_own_overlay *own)
{
    return own->copied.count > 0 && own->copied_passes != passes_of(own->layer.index.shared);
}

/* The new copies are listed after the old, which stay until the end in case of a failure. */
static orr_status renew_copies(orr_slicer *slicer, orr_own_overlay *own)
{
    const uint64_t passes = passes_of(own->layer.index.shared);
    orr_vec64 *copied = &own->copied;
    const size_t old = copied->count;
    orr_sort_u64(copied->items, old);
    for (size_t at = 0; at < old; at++) {
        const orr_entity entity = copied->items[at];
        orr_entity_ref ref;
        if ((at == 0 || entity != copied->items[at - 1]) &&
            orr_private_index_lists(&own->layer.index, entity)) {
            ORR_TRY(orr_view_look(slicer->txn, entity, &ref));
            ORR_TRY(override(slicer, own, &ref));
            ORR_TRY(step(slicer, own));
        }
    }
    copied->count -= old;
    memmove(copied->items, copied->items + old, copied->count * sizeof *copied->items);
    own->copied_passes = passes;
    return make_pending(slicer, own);
}

orr_status orr_own_overlay_catch_up(orr_slicer *slicer, orr_own_overlay *own,
                                    const orr_index_overlay **top)
{
    orr_transaction *txn = slicer->txn;
    ORR_TRY(follow_own_changes(slicer, own));
    while (own->history_position < orr_history_end(&txn->versions->history) ||
           has_old_copies(own)) {
        ORR_TRY(follow_history(slicer, own));
        ORR_TRY(has_old_copies(own) ? renew_copies(slicer, own) : ORR_OK);
        orr_slicer_end_lap(slicer);
    }
    ORR_TRY(follow_deferred(txn, own));
    *top = own->layer.index.entities.count > 0 ? &own->layer : own->layer.below;
    return ORR_OK;
}

orr_status orr_own_overlay_open(orr_transaction *txn, const orr_index *index, orr_own_overlay **own)
{
    ORR_ASSERT(txn->declared == NULL);
    ORR_TRY(orr_view_map_spawns(txn));
    *own = orr_own_overlay_of(txn, index);
    if (*own != NULL) {
        /* A failure may have left some, and what follows goes by which entities are listed. */
        return make_pending(&(orr_slicer){.txn = txn}, *own);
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
        ORR_VEC_FREE(&own->pending);
        ORR_VEC_FREE(&own->copied);
        orr_gaps_clear(&own->gaps);
        orr_memo_destroy(own->memo);
        orr_free(own);
    }
    txn->writes.keeps_touched = false;
    txn->writes.touched.count = 0;
}
