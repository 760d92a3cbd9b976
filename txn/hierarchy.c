/* The calls that read and stage parent links, and destroying, which follows them. */
#include "base/results.h"
#include "base/sort.h"
#include "schema/value.h"
#include "spatial/pose/pose.h"
#include "txn/children.h"
#include "txn/disable.h"
#include "txn/poses.h"
#include "txn/stage.h"

enum { FIRST_CYCLE_BUDGET = 16 };

static const orr_record *built_in(const orr_transaction *txn, orr_component component)
{
    return txn->state->world.components[component]->record;
}

static orr_status step_up(orr_slicer *slicer, orr_entity *entity)
{
    orr_transaction *txn = slicer->txn;
    orr_entity_ref ref;
    ORR_TRY(orr_txn_note_learned(txn, *entity, ORR_PARENT));
    ORR_TRY(orr_view_seek(txn, *entity, &ref));
    *entity = orr_view_parent(txn, &ref);
    return orr_slicer_step(slicer, 1);
}

static orr_status sort_ids(orr_transaction *txn, orr_entity *ids, size_t count)
{
    orr_slicer slicer = {.txn = txn};
    orr_slicer_let_go(&slicer, count);
    orr_sort_u64(ids, count);
    return orr_slicer_resume(&slicer, ORR_OK);
}

/* Comes before a change is staged inside a call, which would have a large map grow under the latch.
 * A move asks for room for one entity more than its new table has components. */
ORR_INLINE orr_status make_room(orr_transaction *txn, const orr_entity_ref *ref)
{
    orr_map *entities = &txn->writes.entities;
    return !txn->is_exclusive && entities->count >= ORR_MANY_ITEMS
               ? orr_txn_reserve_map(txn, entities, ref->table->component_count + 2)
               : ORR_OK;
}

/* The order decides which ids are free next, so it must not depend on the child lists' history. */
orr_status orr_list_subtree(orr_transaction *txn, orr_entity root, size_t limit)
{
    orr_slicer slicer = {.txn = txn};
    orr_vec64 *list = &txn->scratch;
    list->count = 0;
    ORR_TRY(ORR_VEC_APPEND(txn->heap, list, root));
    for (size_t next = 0; next < list->count && list->count < limit; next++) {
        const size_t first = list->count;
        ORR_TRY(orr_txn_note_learned(txn, list->items[next], ORR_CHILDREN));
        ORR_TRY(orr_view_children(txn, list->items[next], limit, list));
        if (list->count > first + 1) {
            ORR_TRY(sort_ids(txn, list->items + first, list->count - first));
        }
        ORR_TRY(orr_slicer_step(&slicer, 1 + list->count - first));
    }
    return ORR_OK;
}

/* Climbs from the parent and descends from the entity by turns, since either may be the short way:
 * a chain is then built in linear time from whichever end. */
static orr_status check_cycle(orr_transaction *txn, orr_entity entity, orr_entity parent)
{
    orr_slicer slicer = {.txn = txn};
    orr_entity above = parent;
    for (size_t budget = FIRST_CYCLE_BUDGET;; budget *= 2) {
        for (size_t step = 0; step < budget && above != ORR_NONE; step++) {
            if (above == entity) {
                return ORR_FAIL(ORR_CYCLE,
                                "entity %" PRIu64 " under %" PRIu64 " would be its own ancestor",
                                entity, parent);
            }
            ORR_TRY(step_up(&slicer, &above));
        }
        if (above == ORR_NONE) {
            return ORR_OK;
        }
        /* A subtree that small is not as deep as the climb has been long. */
        ORR_TRY(orr_list_subtree(txn, entity, budget));
        if (txn->scratch.count < budget) {
            return ORR_OK;
        }
    }
}

/* Makes the table that a new link moves an entity to, so that a limit is met before anything is
 * staged. Playback can then skip the command, where a failed one would fail every sync point. */
static orr_status prepare_link(orr_transaction *txn, const orr_entity_ref *ref, orr_entity parent,
                               uint32_t disabled)
{
    orr_table *table = ref->table;
    if (orr_table_has(table, ORR_PARENT) != (parent != ORR_NONE)) {
        ORR_TRY(orr_world_table_toggling(&txn->state->world, ref->table, ORR_PARENT, &table));
    }
    return disabled != table->disabled ? orr_prepare_disabling(txn, ref->entity, table, disabled)
                                       : ORR_OK;
}

/* `local` is NULL to keep the transform. */
static orr_status stage_parent(orr_transaction *txn, orr_entity_ref *ref, orr_entity parent,
                               const orr_transform *local)
{
    orr_write_set *set = &txn->writes;
    const orr_record *link = built_in(txn, ORR_PARENT);
    ORR_TRY(make_room(txn, ref));
    if (local != NULL) {
        ORR_TRY(orr_write_set_put(set, ref, built_in(txn, ORR_LOCAL_TRANSFORM), local));
    }
    if (parent == ORR_NONE) {
        return orr_stage_remove(txn, ref, link);
    }
    ORR_TRY(orr_txn_reserve_map(txn, &set->parents, 1));
    *orr_map_put(&set->parents, parent) = 1;
    return orr_table_has(ref->table, ORR_PARENT) ? orr_write_set_put(set, ref, link, &parent)
                                                 : orr_stage_add(txn, ref, link, &parent);
}

static orr_status stage_link(orr_transaction *txn, orr_entity_ref *ref, orr_entity parent,
                             const orr_transform *local, uint32_t disabled)
{
    ORR_TRY(stage_parent(txn, ref, parent, local));
    return disabled != ref->table->disabled ? orr_stage_disabling(txn, ref->entity, disabled)
                                            : ORR_OK;
}

static orr_status admit_kept_pose(const orr_transaction *txn, orr_entity entity,
                                  const orr_transform *local)
{
    if (orr_values_admit(built_in(txn, ORR_LOCAL_TRANSFORM), local, 1) != ORR_OK) {
        return ORR_FAIL(ORR_INVALID, "entity %" PRIu64 " cannot keep its world pose: %s", entity,
                        orr_error_message());
    }
    return ORR_OK;
}

static orr_status keep_world(orr_transaction *txn, orr_entity entity, orr_entity parent,
                             orr_transform *local)
{
    orr_transform above;
    ORR_TRY(orr_view_pose(txn, entity, local));
    if (parent != ORR_NONE) {
        ORR_TRY(orr_view_pose(txn, parent, &above));
        if (above.scale == 0) {
            return ORR_FAIL(ORR_INVALID,
                            "entity %" PRIu64 " has a world scale of 0, so no world pose can be "
                            "kept under it",
                            parent);
        }
        *local = orr_pose_relative(&above, local);
    }
    return admit_kept_pose(txn, entity, local);
}

orr_status orr_stage_reparent(orr_transaction *txn, orr_entity entity, orr_entity parent,
                              uint32_t flags)
{
    orr_entity_ref ref;
    orr_transform local;
    bool parent_is_disabled = false;
    ORR_TRY(orr_txn_note_learned(txn, entity, ORR_PRESENCE));
    if (parent != ORR_NONE) {
        ORR_TRY(orr_txn_note_learned(txn, parent, ORR_PRESENCE));
        ORR_TRY(orr_view_find(txn, parent, &ref));
        parent_is_disabled = ref.table->disabled != 0;
    }
    ORR_TRY(orr_view_find(txn, entity, &ref));
    if (parent == ORR_NONE && !orr_table_has(ref.table, ORR_PARENT)) {
        return orr_txn_note_read(txn, entity, ORR_PARENT);
    }
    ORR_TRY(check_cycle(txn, entity, parent));
    if (flags & ORR_KEEP_WORLD) {
        ORR_TRY(orr_txn_note_learned(txn, entity, ORR_LOCAL_TRANSFORM));
    }
    const bool keeps = (flags & ORR_KEEP_WORLD) && orr_table_has(ref.table, ORR_LOCAL_TRANSFORM);
    if (keeps) {
        ORR_TRY(keep_world(txn, entity, parent, &local));
    }
    const uint32_t disabled = orr_disabled_under(ref.table, parent_is_disabled);
    ORR_TRY(prepare_link(txn, &ref, parent, disabled));
    return orr_keep_failure(txn, stage_link(txn, &ref, parent, keeps ? &local : NULL, disabled));
}

/* Finds what a child becomes once its parent is gone. `pose` is the parent's, or NULL if it has
 * none. `*moved` is `local`, or NULL for a child whose transform stays. */
static orr_status plan_detachment(orr_transaction *txn, const orr_transform *pose,
                                  orr_entity_ref *child, orr_transform *local,
                                  const orr_transform **moved)
{
    ORR_TRY(orr_view_find(txn, child->entity, child));
    *moved = NULL;
    if (pose != NULL && orr_table_has(child->table, ORR_LOCAL_TRANSFORM)) {
        *local = orr_pose_combine(pose, orr_view_value(txn, child, ORR_LOCAL_TRANSFORM));
        ORR_TRY(admit_kept_pose(txn, child->entity, local));
        *moved = local;
    }
    return prepare_link(txn, child, ORR_NONE, orr_disabled_under(child->table, false));
}

/* Detaches the children that the scratch lists. All are checked before one is staged. */
static orr_status detach_children(orr_transaction *txn, const orr_transform *pose)
{
    orr_slicer slicer = {.txn = txn};
    const orr_vec64 *children = &txn->scratch;
    orr_transform local;
    const orr_transform *moved;
    for (size_t at = 0; at < children->count; at++) {
        orr_entity_ref child = {.entity = children->items[at]};
        ORR_TRY(plan_detachment(txn, pose, &child, &local, &moved));
        ORR_TRY(orr_slicer_step(&slicer, 1));
    }
    for (size_t at = 0; at < children->count; at++) {
        orr_entity_ref child = {.entity = children->items[at]};
        ORR_TRY(orr_keep_failure(txn, plan_detachment(txn, pose, &child, &local, &moved)));
        ORR_TRY(orr_keep_failure(
            txn, stage_link(txn, &child, ORR_NONE, moved, orr_disabled_under(child.table, false))));
        ORR_TRY(orr_keep_failure(txn, orr_slicer_step(&slicer, 1)));
    }
    return ORR_OK;
}

ORR_INLINE orr_status destroy_one(orr_transaction *txn, orr_entity_ref *ref)
{
    ORR_TRY(make_room(txn, ref));
    return orr_write_set_destroy(&txn->writes, ref);
}

static orr_status destroy_all(orr_transaction *txn, const orr_entity *entities, size_t count)
{
    orr_slicer slicer = {.txn = txn};
    for (size_t at = 0; at < count; at++) {
        orr_entity_ref ref;
        ORR_TRY(orr_view_find(txn, entities[at], &ref));
        ORR_TRY(destroy_one(txn, &ref));
        ORR_TRY(orr_slicer_step(&slicer, 1));
    }
    return ORR_OK;
}

orr_status orr_stage_ends(orr_transaction *txn, const orr_entity *entities, size_t count)
{
    return orr_keep_failure(txn, destroy_all(txn, entities, count));
}

orr_status orr_stage_destroy_subtree(orr_transaction *txn, orr_entity entity, uint32_t flags)
{
    orr_vec64 *list = &txn->scratch;
    orr_entity_ref ref;
    ORR_TRY(orr_txn_note_learned(txn, entity, ORR_PRESENCE));
    ORR_TRY(orr_view_find(txn, entity, &ref));
    list->count = 0;
    ORR_TRY(orr_view_children(txn, entity, flags & ORR_KEEP_CHILDREN ? SIZE_MAX : 1, list));
    if (list->count == 0) {
        return destroy_one(txn, &ref);
    }
    if (!(flags & ORR_KEEP_CHILDREN)) {
        ORR_TRY(orr_list_subtree(txn, entity, SIZE_MAX));
        return orr_stage_ends(txn, list->items, list->count);
    }
    orr_transform pose;
    ORR_TRY(orr_txn_note_learned(txn, entity, ORR_CHILDREN));
    ORR_TRY(sort_ids(txn, list->items, list->count));
    ORR_TRY(orr_view_pose(txn, entity, &pose));
    const bool has_pose = orr_table_has(ref.table, ORR_LOCAL_TRANSFORM);
    ORR_TRY(detach_children(txn, has_pose ? &pose : NULL));
    return orr_stage_ends(txn, &entity, 1);
}

orr_status orr_reparent(orr_txn *handle, orr_entity entity, orr_entity parent, uint32_t flags)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_TRY(orr_check_flags(flags, ORR_KEEP_WORLD, __func__));
    ORR_TRY(orr_txn_check_staging(txn));
    ORR_TRY(orr_txn_enter(txn, flags & ORR_KEEP_WORLD ? ORR_LOCAL_TRANSFORM : ORR_NO_VALUES));
    return orr_txn_leave(txn, orr_stage_reparent(txn, entity, parent, flags));
}

static orr_status read_parent(orr_transaction *txn, orr_entity entity, orr_entity *parent)
{
    orr_entity_ref ref;
    ORR_TRY(orr_txn_note_read(txn, entity, ORR_PARENT));
    ORR_TRY(orr_view_find(txn, entity, &ref));
    *parent = orr_view_parent(txn, &ref);
    return ORR_OK;
}

orr_status orr_parent_of(orr_txn *handle, orr_entity entity, orr_entity *parent)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_REQUIRE(parent);
    ORR_TRY(orr_txn_enter(txn, ORR_NO_VALUES));
    return orr_txn_leave(txn, read_parent(txn, entity, parent));
}

static orr_status count_ancestors(orr_transaction *txn, orr_entity entity, size_t *depth)
{
    orr_slicer slicer = {.txn = txn};
    for (*depth = 0;; ++*depth) {
        ORR_TRY(read_parent(txn, entity, &entity));
        if (entity == ORR_NONE) {
            return ORR_OK;
        }
        ORR_TRY(orr_slicer_step(&slicer, 1));
    }
}

orr_status orr_depth_of(orr_txn *handle, orr_entity entity, size_t *depth)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_REQUIRE(depth);
    ORR_TRY(orr_txn_enter(txn, ORR_NO_VALUES));
    return orr_txn_leave(txn, count_ancestors(txn, entity, depth));
}

/* Lists them in the scratch. */
static orr_status find_children(orr_transaction *txn, orr_entity entity, orr_results *children)
{
    orr_entity_ref ref;
    ORR_TRY(orr_results_begin(children, txn->heap, 0));
    ORR_TRY(orr_txn_note_read(txn, entity,
                              orr_txn_is_serializable(txn) ? ORR_PRESENCE : ORR_STRUCTURE));
    ORR_TRY(orr_view_find(txn, entity, &ref));
    ORR_TRY(orr_txn_note_read(txn, entity, ORR_CHILDREN));
    txn->scratch.count = 0;
    return orr_view_children(txn, entity, SIZE_MAX, &txn->scratch);
}

orr_status orr_children_of(orr_txn *handle, orr_entity entity, orr_results *children)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_REQUIRE(children);
    ORR_TRY(orr_txn_enter(txn, ORR_NO_VALUES));
    ORR_TRY(orr_txn_leave(txn, find_children(txn, entity, children)));
    const orr_vec64 *list = &txn->scratch;
    orr_sort_u64(list->items, list->count);
    for (size_t at = 0; at < list->count; at++) {
        ORR_TRY(orr_results_add(children, txn->heap, list->items[at]));
    }
    return orr_results_end(children);
}

static orr_status compute_pose(orr_transaction *txn, orr_entity entity, orr_matrix *matrix)
{
    orr_entity_ref ref;
    ORR_TRY(orr_txn_note_learned(txn, entity, ORR_LOCAL_TRANSFORM));
    ORR_TRY(orr_view_find(txn, entity, &ref));
    ORR_TRY(orr_ref_require(&ref, built_in(txn, ORR_LOCAL_TRANSFORM)));
    return orr_view_matrix(txn, entity, matrix);
}

orr_status orr_world_pose(orr_txn *handle, orr_entity entity, orr_matrix *matrix)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_REQUIRE(matrix);
    ORR_TRY(orr_txn_may_read(txn, ORR_LOCAL_TRANSFORM));
    ORR_TRY(orr_txn_enter(txn, ORR_LOCAL_TRANSFORM));
    return orr_txn_leave(txn, compute_pose(txn, entity, matrix));
}
