#include "txn/rules.h"

#include "base/sort.h"
#include "storage/rows/reference_index.h"
#include "txn/children.h"
#include "txn/ranges.h"
#include "txn/slicer.h"
#include "txn/state/conflict.h"
#include "txn/values.h"
#include "txn/view.h"

#include <inttypes.h>

typedef struct ruling {
    orr_slicer slicer;
    orr_doom *doom;
    orr_bytes *value;
    bool knows_in_place;
    bool skips_versioned; /* Their rules have been applied to the first `seeds`. */
    size_t seeds;

} ruling;

static orr_status add_doomed(ruling *self, orr_entity entity)
{
    orr_transaction *txn = self->slicer.txn;
    if (orr_map_find(&self->doom->members, entity) != NULL) {
        return ORR_OK;
    }
    ORR_TRY(orr_txn_reserve_map(txn, &self->doom->members, 1));
    *orr_map_put(&self->doom->members, entity) = 1;
    return ORR_VEC_APPEND(txn->heap, &self->doom->entities, entity);
}

static bool is_doomed(const ruling *self, orr_entity entity)
{
    return orr_map_find(&self->doom->members, entity) != NULL;
}

/* In id order, since that decides which ids are free next. */
static orr_status add_children(ruling *self, orr_entity parent)
{
    orr_transaction *txn = self->slicer.txn;
    orr_vec64 *children = &self->doom->referrers;
    children->count = 0;
    ORR_TRY(orr_txn_note_learned(txn, parent, ORR_CHILDREN));
    ORR_TRY(orr_view_children(txn, parent, SIZE_MAX, children));
    orr_slicer_let_go(&self->slicer, children->count);
    orr_sort_u64(children->items, children->count);
    ORR_TRY(orr_slicer_resume(&self->slicer, ORR_OK));
    for (size_t at = 0; at < children->count; at++) {
        ORR_TRY(add_doomed(self, children->items[at]));
        ORR_TRY(orr_slicer_step(&self->slicer, 1));
    }
    return ORR_OK;
}

static orr_status add_referral(ruling *self, orr_referral referral)
{
    orr_transaction *txn = self->slicer.txn;
    const orr_index *index = referral.index;
    if (index->record->storage != ORR_VERSIONED) {
        orr_entity_ref ref;
        ORR_TRY(orr_view_seek(txn, referral.referrer, &ref));
        const bool is_staged = orr_write_set_value(&txn->writes, &ref, index->record->id) != NULL;
        if (!is_staged &&
            (!self->knows_in_place || index->field->on_destroy == ORR_ON_DESTROY_CLEAR)) {
            return ORR_OK;
        }
    }
    return index->field->on_destroy == ORR_ON_DESTROY_DESTROY
               ? add_doomed(self, referral.referrer)
               : (orr_status)ORR_VEC_APPEND(txn->heap, &self->doom->referrals, referral);
}

static orr_status add_referrers(ruling *self, const orr_component_data *component,
                                orr_entity target)
{
    orr_vec64 *referrers = &self->doom->referrers;
    for (uint32_t rule = 0; rule < component->record->rule_count; rule++) {
        const orr_field_index *index = orr_reference_index_of(component, rule);
        referrers->count = 0;
        ORR_TRY(orr_list_referrers(self->slicer.txn, index, target, referrers));
        for (size_t at = 0; at < referrers->count; at++) {
            ORR_TRY(add_referral(self, (orr_referral){referrers->items[at], target, &index->base}));
            ORR_TRY(orr_slicer_step(&self->slicer, 1));
        }
    }
    return ORR_OK;
}

/* Goes on from the seeds, whose children have been dealt with. */
static orr_status find_doom(ruling *self)
{
    const orr_world *world = &self->slicer.txn->state->world;
    const orr_doom *doom = self->doom;
    self->seeds = doom->entities.count;
    for (size_t next = 0; next < doom->entities.count; next++) {
        const orr_entity entity = doom->entities.items[next];
        ORR_TRY(next >= self->seeds ? add_children(self, entity) : ORR_OK);
        for (size_t at = 0; at < world->ruled.count; at++) {
            const orr_component_data *component = world->components[world->ruled.items[at]];
            const bool is_done = self->skips_versioned && next < self->seeds &&
                                 component->record->storage == ORR_VERSIONED;
            ORR_TRY(is_done ? ORR_OK : add_referrers(self, component, entity));
        }
        ORR_TRY(orr_slicer_step(&self->slicer, 1));
    }
    for (size_t at = 0; at < doom->referrals.count; at++) {
        const orr_referral *one = &doom->referrals.items[at];
        if (one->index->field->on_destroy == ORR_ON_DESTROY_REFUSE &&
            !is_doomed(self, one->referrer)) {
            return ORR_FAIL(
                ORR_REFERENCED,
                "entity %" PRIu64 " cannot be destroyed while the %s.%s of entity %" PRIu64
                " refers to it",
                one->target, one->index->record->name, one->index->field->name, one->referrer);
        }
    }
    return ORR_OK;
}

/* Clearing */

/* Stages a value that is versioned or staged again, without its references to the doomed. */
static orr_status clear_in_value(ruling *self, orr_entity_ref *ref, const orr_record *record)
{
    orr_transaction *txn = self->slicer.txn;
    const uint32_t item_size = orr_record_layout(record)->size;
    orr_items items = orr_items_of(record, orr_view_value(txn, ref, record->id));
    ORR_TRY(ORR_VEC_RESERVE(txn->heap, self->value, items.count * item_size));
    orr_copy_value(self->value->items, items.bytes, items.count * item_size);
    items.bytes = self->value->items;
    for (uint32_t rule = 0; rule < record->rule_count; rule++) {
        const orr_references all = orr_references_in(record, record->ruled[rule], items);
        for (size_t at = 0; at < all.count; at++) {
            if (is_doomed(self, orr_reference_at(&all, at))) {
                memset((uint8_t *)orr_reference_address(&all, at), 0, sizeof(orr_entity));
            }
        }
    }
    const orr_list list = {items.bytes, (uint32_t)items.count, item_size};
    return orr_stage_set(txn, ref, record,
                         record->item != NULL ? (const void *)&list : items.bytes);
}

/* Stages all that the doom adds to its seeds. */
static orr_status stage_doom(ruling *self)
{
    orr_transaction *txn = self->slicer.txn;
    orr_doom *doom = self->doom;
    if (doom->entities.count > self->seeds) {
        ORR_TRY(orr_stage_ends(txn, doom->entities.items + self->seeds,
                               doom->entities.count - self->seeds));
    }
    /* One visit clears a whole value, however many of the doomed it names. */
    for (size_t at = 0; at < doom->referrals.count; at++) {
        const orr_referral *one = &doom->referrals.items[at];
        const uint64_t visit = orr_aspect_code(one->referrer, one->index->record->id);
        orr_entity_ref ref;
        if (is_doomed(self, one->referrer) || orr_map_find(&doom->cleared, visit) != NULL) {
            continue;
        }
        ORR_TRY(orr_txn_reserve_map(txn, &doom->cleared, 1));
        *orr_map_put(&doom->cleared, visit) = 1;
        ORR_TRY(orr_txn_reserve_map(txn, &txn->writes.entities, 1));
        ORR_TRY(orr_view_find(txn, one->referrer, &ref));
        ORR_TRY(clear_in_value(self, &ref, one->index->record));
        ORR_TRY(orr_slicer_step(&self->slicer, 1));
    }
    return ORR_OK;
}

static orr_status destroy(ruling *self, orr_entity entity, uint32_t flags, orr_loss_fn *check,
                          void *context)
{
    orr_transaction *txn = self->slicer.txn;
    const orr_vec64 *doomed = &self->doom->entities;
    orr_entity_ref ref;
    ORR_TRY(orr_txn_note_learned(txn, entity, ORR_PRESENCE));
    ORR_TRY(orr_view_find(txn, entity, &ref));
    ORR_TRY(add_doomed(self, entity));
    for (size_t next = 0; !(flags & ORR_KEEP_CHILDREN) && next < doomed->count; next++) {
        ORR_TRY(add_children(self, doomed->items[next]));
    }
    ORR_TRY(find_doom(self));
    for (size_t at = self->seeds; check != NULL && at < doomed->count; at++) {
        ORR_TRY(check(context, doomed->items[at]));
    }
    ORR_TRY(flags & ORR_KEEP_CHILDREN ? orr_stage_destroy_subtree(txn, entity, flags)
                                      : orr_stage_ends(txn, doomed->items, self->seeds));
    return orr_keep_failure(txn, stage_doom(self));
}

orr_status orr_stage_ruled_destroy(orr_transaction *txn, orr_entity entity, uint32_t flags,
                                   orr_loss_fn *check, void *context)
{
    orr_workspace *room;
    ORR_TRY(orr_workspace_take(txn->heap, &txn->workspace, &room));
    ruling self = {{.txn = txn}, &room->doom, &room->value, .knows_in_place = txn->is_exclusive};
    return orr_workspace_return(&txn->workspace, room,
                                destroy(&self, entity, flags, check, context));
}

orr_status orr_destroy(orr_txn *handle, orr_entity entity, uint32_t flags)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(orr_check_flags(flags, ORR_KEEP_CHILDREN, __func__));
    ORR_TRY(orr_txn_check_staging(txn));
    ORR_TRY(orr_txn_enter(txn, flags & ORR_KEEP_CHILDREN ? ORR_LOCAL_TRANSFORM : ORR_NO_VALUES));
    return orr_txn_leave(txn, orr_stage_destroy(txn, entity, flags, NULL, NULL));
}

/* At the commit */

static orr_status settle_destroys(ruling *self, uint64_t seen)
{
    orr_transaction *txn = self->slicer.txn;
    const orr_write_set *set = &txn->writes;
    const orr_vec64 *doomed = &self->doom->entities;
    for (size_t at = 0; at < set->changes.count; at++) {
        ORR_TRY(set->changes.items[at].to == NULL ? add_doomed(self, set->changes.items[at].entity)
                                                  : ORR_OK);
    }
    ORR_TRY(find_doom(self));
    for (size_t at = self->seeds; at < doomed->count; at++) {
        ORR_TRY(orr_check_discardable(txn->versions, &(orr_snapshot){.sequence = seen},
                                      doomed->items[at]));
    }
    return stage_doom(self);
}

/* What a list shares with the stored one refers to the living, or to what this commit destroys. */
static orr_status check_staged(orr_transaction *txn, orr_entity entity, const orr_record *record,
                               const void *value)
{
    const orr_items items = orr_items_of(record, value);
    const void *stored =
        record->item != NULL ? orr_world_value(&txn->state->world, entity, record->id) : NULL;
    const bool shares = stored != NULL &&
                        (record->storage == ORR_VERSIONED || txn->pins.has_edited) &&
                        orr_list_at(stored).items == items.bytes;
    for (uint32_t rule = 0; rule < record->rule_count; rule++) {
        const orr_field *field = record->ruled[rule];
        const orr_references all = orr_references_in(record, field, items);
        for (size_t at = shares ? (size_t)orr_list_at(stored).count * field->count : 0;
             at < all.count; at++) {
            const orr_entity target = orr_reference_at(&all, at);
            const orr_status status =
                target != ORR_NONE ? orr_check_target(txn, record, field, target) : ORR_OK;
            if (status == ORR_NO_ENTITY) {
                return ORR_FAIL(ORR_CONFLICT,
                                "another transaction destroyed entity %" PRIu64
                                ", which a %s.%s is to refer to",
                                target, record->name, field->name);
            }
            ORR_TRY(status);
        }
    }
    return ORR_OK;
}

static orr_status check_entity(orr_transaction *txn, orr_entity_ref ref)
{
    for (uint32_t at = 0; ref.table != NULL && at < ref.table->indexed_count; at++) {
        const orr_record *record = orr_txn_schema(txn)->components[ref.table->indexed[at]];
        const void *value =
            record->rule_count > 0 ? orr_write_set_value(&txn->writes, &ref, record->id) : NULL;
        ORR_TRY(value != NULL ? check_staged(txn, ref.entity, record, value) : ORR_OK);
    }
    return ORR_OK;
}

static orr_status check_all_staged(orr_transaction *txn)
{
    orr_write_set *set = &txn->writes;
    for (size_t at = 0; at < set->changes.count; at++) {
        orr_change *change = &set->changes.items[at];
        ORR_TRY(check_entity(txn, (orr_entity_ref){change->entity, change->to, .change = change}));
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        orr_spawn_group *spawned = &set->spawned.items[group];
        for (size_t row = 0; spawned->table->indexed_count > 0 && row < spawned->count; row++) {
            ORR_TRY(check_entity(txn, (orr_entity_ref){orr_spawned_ids(spawned)[row],
                                                       spawned->table, spawned, row, NULL}));
        }
    }
    return ORR_OK;
}

static bool has_in_place_rule(const orr_world *world)
{
    bool has = false;
    for (size_t at = 0; at < world->ruled.count; at++) {
        has |= world->components[world->ruled.items[at]]->record->storage != ORR_VERSIONED;
    }
    return has;
}

orr_status orr_settle_references(orr_transaction *txn, uint64_t seen)
{
    const orr_history *history = &txn->versions->history;
    const bool is_behind = history->last_logged > seen;
    if ((txn->writes.effects & ORR_WRITES_DESTROYS) && !txn->is_exclusive &&
        (is_behind || has_in_place_rule(&txn->state->world))) {
        orr_workspace *room;
        ORR_TRY(orr_workspace_take(txn->heap, &txn->workspace, &room));
        ruling self = {{.txn = txn},
                       &room->doom,
                       &room->value,
                       .knows_in_place = true,
                       .skips_versioned = !is_behind};
        ORR_TRY(orr_workspace_return(&txn->workspace, room, settle_destroys(&self, seen)));
    }
    return history->last_structural > seen ? check_all_staged(txn) : ORR_OK;
}
