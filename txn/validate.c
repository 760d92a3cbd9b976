#include "txn/validate.h"

#include "storage/rows/field_index.h"
#include "txn/children.h"
#include "txn/disable.h"
#include "txn/own_overlay.h"
#include "txn/phantoms.h"
#include "txn/rules.h"
#include "txn/state/conflict.h"
#include "txn/unique.h"

enum { FIRST_CYCLE_BUDGET = 8 };

static orr_status check_unchanged(const orr_transaction *txn, orr_entity entity, uint32_t aspect)
{
    return orr_check_unchanged(txn->versions, &txn->snapshot, entity, aspect);
}

static orr_status check_change(const orr_transaction *txn, orr_change *change)
{
    const orr_write_set *set = &txn->writes;
    if (change->to == NULL) {
        return orr_check_discardable(txn->versions, &txn->snapshot, change->entity);
    }
    ORR_EACH_STAGED (staged, set, change) {
        ORR_TRY(check_unchanged(txn, change->entity, staged->component));
    }
    if (change->to == change->from && change->first_value != 0) {
        /* Another commit may have given or taken components that this one does not write. */
        change->to = change->from = orr_world_table_of(&txn->state->world, change->entity);
        return ORR_OK;
    }
    for (uint32_t at = 0; at < change->from->component_count; at++) {
        if (orr_change_drops(set, change, change->from->components[at])) {
            ORR_TRY(check_unchanged(txn, change->entity, change->from->components[at]));
        }
    }
    return check_unchanged(txn, change->entity, ORR_STRUCTURE);
}

static orr_status check_reads(const orr_transaction *txn, orr_child_list_changes *lists)
{
    for (size_t at = 0; at < txn->reads.count; at++) {
        const orr_aspect read = txn->reads.items[at];
        ORR_TRY(read.aspect == ORR_CHILDREN
                    ? orr_check_children(txn->versions, &txn->snapshot, lists, read.entity)
                    : check_unchanged(txn, read.entity, read.aspect));
    }
    return ORR_OK;
}

static orr_status check_conflicts(orr_transaction *txn)
{
    for (size_t at = 0; at < txn->writes.changes.count; at++) {
        ORR_TRY(check_change(txn, &txn->writes.changes.items[at]));
    }
    orr_child_list_changes lists = {.oldest = txn->snapshot.position};
    const orr_status status = check_reads(txn, &lists);
    orr_map_free(&lists.newest);
    return status == ORR_OK ? orr_check_phantoms(txn) : status;
}

static orr_status check_parent(orr_transaction *txn, orr_entity parent, orr_entity_ref *ref)
{
    ORR_TRY(orr_view_look(txn, parent, ref));
    if (ref->table == NULL) {
        return ORR_FAIL(ORR_CONFLICT,
                        "another transaction destroyed the parent %" PRIu64
                        ", or moved it into a subtree that this one destroys",
                        parent);
    }
    return ORR_OK;
}

/* Each way to rule out a cycle takes its steps from `*budget`, and has failed to if none are left.
 */

/* Climbs to a root, or to an entity that an earlier climb passed. `passed` has which climb. */
static orr_status climb(orr_transaction *txn, orr_entity child, orr_map *passed, size_t *budget)
{
    for (orr_entity entity = child; entity != ORR_NONE && *budget > 0; --*budget) {
        const uint64_t *climber = orr_map_find(passed, entity);
        if (climber != NULL) {
            return *climber != child ? ORR_OK
                                     : ORR_FAIL(ORR_CONFLICT,
                                                "after another transaction's reparenting, entity "
                                                "%" PRIu64 " would be its own ancestor",
                                                entity);
        }
        orr_entity_ref ref;
        ORR_TRY(orr_map_set(txn->heap, passed, entity, child));
        ORR_TRY(check_parent(txn, entity, &ref));
        entity = orr_view_parent(txn, &ref);
    }
    return ORR_OK;
}

/* The descendants of an entity that is on a cycle have no end. */
static orr_status descend(orr_transaction *txn, orr_entity entity, size_t *budget)
{
    orr_vec64 *list = &txn->scratch;
    list->count = 0;
    ORR_TRY(ORR_VEC_APPEND(txn->heap, list, entity));
    for (size_t next = 0; next < list->count && list->count < *budget; next++) {
        ORR_TRY(orr_view_children(txn, list->items[next], *budget, list));
    }
    *budget -= ORR_MIN(list->count, *budget);
    return ORR_OK;
}

/* Goes up from every entity that has a new parent, or with no `passed`, down. No commit can have
 * linked to a spawn, so every cycle has an entity that is not one. */
static orr_status search_for_cycle(orr_transaction *txn, orr_map *passed, size_t *budget)
{
    const orr_write_set *set = &txn->writes;
    for (size_t at = 0; *budget > 0 && at < set->changes.count; at++) {
        const orr_change *change = &set->changes.items[at];
        if (orr_change_staged(set, change, ORR_PARENT) != NULL) {
            ORR_TRY(passed != NULL ? climb(txn, change->entity, passed, budget)
                                   : descend(txn, change->entity, budget));
        }
    }
    return ORR_OK;
}

/* Either way may be the short one, so it tries them by turns. A chain that grows by one commit at a
 * time then costs the same at any length. */
static orr_status check_no_cycle(orr_transaction *txn)
{
    for (size_t allowed = FIRST_CYCLE_BUDGET + 4 * txn->writes.changes.count;; allowed *= 2) {
        orr_map passed = {0};
        size_t up = allowed;
        size_t down = allowed;
        const orr_status status = search_for_cycle(txn, &passed, &up);
        orr_map_free(&passed);
        if (status != ORR_OK || up > 0) {
            return status;
        }
        ORR_TRY(search_for_cycle(txn, NULL, &down));
        if (down > 0) {
            return ORR_OK;
        }
    }
}

static orr_status check_childless(orr_transaction *txn, orr_entity destroyed)
{
    txn->scratch.count = 0;
    ORR_TRY(orr_view_children(txn, destroyed, 1, &txn->scratch));
    if (txn->scratch.count > 0) {
        return ORR_FAIL(ORR_CONFLICT, "another transaction gave entity %" PRIu64 " a child",
                        destroyed);
    }
    return ORR_OK;
}

/* Whether a child is disabled as it must be under its parent. */
static orr_status check_inheritance(orr_transaction *txn, const orr_entity_ref *child)
{
    orr_entity_ref parent;
    ORR_TRY(check_parent(txn, orr_view_parent(txn, child), &parent));
    if (child->table->disabled != orr_disabled_under(child->table, parent.table->disabled != 0)) {
        return ORR_FAIL(ORR_CONFLICT,
                        "another transaction disabled or enabled entity %" PRIu64
                        ", or changed its children",
                        parent.entity);
    }
    return ORR_OK;
}

static orr_status check_heirs(orr_transaction *txn, orr_entity parent)
{
    txn->scratch.count = 0;
    ORR_TRY(orr_view_children(txn, parent, SIZE_MAX, &txn->scratch));
    for (size_t at = 0; at < txn->scratch.count; at++) {
        orr_entity_ref child;
        ORR_TRY(orr_view_look(txn, txn->scratch.items[at], &child));
        ORR_TRY(check_inheritance(txn, &child));
    }
    return ORR_OK;
}

static orr_status check_changed_links(orr_transaction *txn, orr_change *change)
{
    if (change->to == NULL) {
        return check_childless(txn, change->entity);
    }
    const bool is_remarked = change->to->disabled != change->from->disabled;
    if (orr_table_has(change->to, ORR_PARENT) &&
        (is_remarked || orr_change_staged(&txn->writes, change, ORR_PARENT) != NULL)) {
        ORR_TRY(check_inheritance(txn,
                                  &(orr_entity_ref){change->entity, change->to, .change = change}));
    }
    return is_remarked ? check_heirs(txn, change->entity) : ORR_OK;
}

static orr_status check_links(orr_transaction *txn)
{
    const orr_write_set *set = &txn->writes;
    for (size_t at = 0; at < set->changes.count; at++) {
        ORR_TRY(check_changed_links(txn, &set->changes.items[at]));
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        orr_spawn_group *spawned = &set->spawned.items[group];
        const size_t count = orr_table_has(spawned->table, ORR_PARENT) ? spawned->count : 0;
        for (size_t row = 0; row < count; row++) {
            ORR_TRY(check_inheritance(txn, &(orr_entity_ref){orr_spawned_ids(spawned)[row],
                                                             spawned->table, spawned, row, NULL}));
        }
    }
    return check_no_cycle(txn);
}

static orr_status check_edited_lists(const orr_transaction *txn)
{
    for (size_t at = 0; txn->pins.has_edited && at < txn->pins.seen.count; at++) {
        const orr_seen_list *one = &txn->pins.seen.items[at];
        const void *now = one->is_edited
                              ? orr_world_value(&txn->state->world, one->entity, one->component)
                              : NULL;
        if (now != NULL && !orr_list_is_same(orr_list_at(now), one->list)) {
            return ORR_FAIL(ORR_CONFLICT,
                            "the %s of entity %" PRIu64
                            " was changed after this transaction read it",
                            orr_txn_schema(txn)->components[one->component]->name, one->entity);
        }
    }
    return ORR_OK;
}

/* Whether a write leaves the entity's unique keys as they are committed. Of two entities with one
 * key, at least one has then changed it and is checked. */
static bool keeps_keys(const orr_transaction *txn, const orr_change *change,
                       const orr_staged *staged)
{
    const orr_world *world = &txn->state->world;
    const orr_component_data *data = world->components[staged->component];
    if (staged->added) {
        return false;
    }
    const orr_deferred *deferred = &txn->versions->deferred;
    const bool is_deferred =
        orr_write_set_look_up(&deferred->values, change->entity, staged->component) != NULL;
    ORR_EACH_KEY (key, data->record) {
        if (!orr_key_is_unique(key)) {
            continue;
        }
        const orr_field_index *index = orr_field_index_of(data, key);
        if ((is_deferred && orr_deferred_outdates(deferred, &index->base)) ||
            orr_field_index_differs(index, orr_world_find(world, change->entity), staged + 1)) {
            return false;
        }
    }
    return true;
}

static orr_status check_unique_keys(orr_transaction *txn, uint64_t seen)
{
    const orr_schema *schema = orr_txn_schema(txn);
    const orr_write_set *set = &txn->writes;
    for (size_t at = 0; at < set->changes.count; at++) {
        const orr_change *change = &set->changes.items[at];
        ORR_EACH_STAGED (staged, set, change) {
            const orr_record *record = schema->components[staged->component];
            if (record->has_unique && !keeps_keys(txn, change, staged)) {
                ORR_TRY(orr_check_unique(txn, change->entity, record, staged + 1, seen));
            }
        }
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        const orr_spawn_group *spawned = &set->spawned.items[group];
        for (uint32_t at = 0; at < spawned->table->indexed_count; at++) {
            const orr_record *record = schema->components[spawned->table->indexed[at]];
            const size_t count = record->has_unique ? spawned->count : 0;
            for (size_t row = 0; row < count; row++) {
                const uint8_t *values = orr_spawned_values(spawned, record->id);
                ORR_TRY(orr_check_unique(txn, orr_spawned_ids(spawned)[row], record,
                                         values + row * record->size, seen));
            }
        }
    }
    return ORR_OK;
}

orr_status orr_txn_validate(orr_transaction *txn)
{
    const uint64_t seen = txn->snapshot.sequence;
    ORR_ASSERT(orr_latch_is_held(&txn->locks->latch));
    if (txn->snapshot.too_old) {
        return orr_fail_too_old();
    }
    ORR_TRY(check_edited_lists(txn));
    if (orr_view_is_behind(txn)) {
        const bool rows_changed = orr_view_rows_are_behind(txn);
        ORR_TRY(check_conflicts(txn));
        /* It ends under this hold, so the newest state can stand for its snapshot. */
        orr_locks_close_snapshot(txn->locks, &txn->snapshot);
        txn->snapshot = orr_versions_of_newest(txn->versions, txn->stripe);
        orr_locks_open_snapshot(txn->locks, &txn->snapshot);
        orr_own_overlays_drop(txn);
        /* Two commits that are each sound can together make a cycle, or orphan a child. */
        if (rows_changed && (txn->writes.effects & ORR_WRITES_ROWS)) {
            ORR_TRY(check_links(txn));
        }
    }
    /* What it reads from here on is the newest state, and need not be remembered. */
    txn->flags &= ~(uint32_t)ORR_TXN_SERIALIZABLE;
    ORR_TRY(txn->state->world.ruled.count > 0 ? orr_settle_references(txn, seen) : ORR_OK);
    return check_unique_keys(txn, seen);
}
