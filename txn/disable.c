#include "txn/disable.h"

#include "base/sort.h"
#include "txn/children.h"
#include "txn/slicer.h"
#include "txn/stage.h"
#include "txn/view.h"

typedef struct descent {
    orr_slicer slicer;
    bool stages;     /* Otherwise it only makes the tables. */
    orr_vec64 below; /* The descendants that change. */
} descent;

/* Moves one entity from `table`, and lists its children if they change with it. Their order decides
 * that of the rows, so it must not depend on the child lists' history. */
static orr_status change_one(descent *self, orr_entity_ref *ref, const orr_table *table,
                             uint32_t disabled)
{
    orr_transaction *txn = self->slicer.txn;
    const bool turns = (table->disabled != 0) != (disabled != 0);
    const size_t first = self->below.count;
    orr_table *next;
    ORR_TRY(orr_world_table_disabling(&txn->state->world, table, disabled, &next));
    if (self->stages) {
        ORR_TRY(orr_txn_reserve_map(txn, &txn->writes.entities, next->component_count + 2));
        ORR_TRY(orr_write_set_move(&txn->writes, ref, orr_txn_schema(txn), next));
    }
    ORR_TRY(turns ? orr_view_children(txn, ref->entity, SIZE_MAX, &self->below) : ORR_OK);
    if (self->below.count > first + 1) {
        orr_slicer_let_go(&self->slicer, self->below.count - first);
        orr_sort_u64(self->below.items + first, self->below.count - first);
        ORR_TRY(orr_slicer_resume(&self->slicer, ORR_OK));
    }
    return orr_slicer_step(&self->slicer, 1);
}

/* `table` is NULL for the one that the entity is in. */
static orr_status descend(descent *self, orr_entity entity, const orr_table *table,
                          uint32_t disabled)
{
    orr_entity_ref ref;
    ORR_TRY(orr_view_find(self->slicer.txn, entity, &ref));
    ORR_TRY(change_one(self, &ref, table != NULL ? table : ref.table, disabled));
    for (size_t next = 0; next < self->below.count; next++) {
        ORR_TRY(orr_view_find(self->slicer.txn, self->below.items[next], &ref));
        ORR_TRY(change_one(self, &ref, ref.table, orr_disabled_under(ref.table, disabled != 0)));
    }
    return ORR_OK;
}

static orr_status change_subtree(orr_transaction *txn, orr_entity entity, const orr_table *table,
                                 uint32_t disabled)
{
    descent self = {.slicer.txn = txn, .stages = table == NULL};
    const orr_status status = descend(&self, entity, table, disabled);
    ORR_VEC_FREE(&self.below);
    return status;
}

orr_status orr_prepare_disabling(orr_transaction *txn, orr_entity entity, const orr_table *table,
                                 uint32_t disabled)
{
    return change_subtree(txn, entity, table, disabled);
}

orr_status orr_stage_disabling(orr_transaction *txn, orr_entity entity, uint32_t disabled)
{
    return orr_keep_failure(txn, change_subtree(txn, entity, NULL, disabled));
}

orr_status orr_stage_disable(orr_transaction *txn, orr_entity entity, bool disables)
{
    orr_entity_ref ref;
    ORR_TRY(orr_txn_note_read(txn, entity, ORR_STRUCTURE));
    ORR_TRY(orr_view_find(txn, entity, &ref));
    const uint32_t disabled =
        (ref.table->disabled & ORR_DISABLED_BY_ANCESTOR) | (disables ? ORR_DISABLED_ITSELF : 0);
    if (disabled == ref.table->disabled) {
        return ORR_OK;
    }
    ORR_TRY(orr_prepare_disabling(txn, entity, ref.table, disabled));
    return orr_stage_disabling(txn, entity, disabled);
}

static orr_status set_disabled(orr_txn *handle, orr_entity entity, bool disables, const char *call)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(handle, call, &txn));
    ORR_TRY(orr_txn_check_staging(txn));
    ORR_TRY(orr_txn_enter(txn, ORR_NO_VALUES));
    return orr_txn_leave(txn, orr_stage_disable(txn, entity, disables));
}

orr_status orr_disable(orr_txn *txn, orr_entity entity)
{
    return set_disabled(txn, entity, true, __func__);
}

orr_status orr_enable(orr_txn *txn, orr_entity entity)
{
    return set_disabled(txn, entity, false, __func__);
}

orr_status orr_disabled_of(orr_txn *handle, orr_entity entity, uint32_t *disabled)
{
    orr_transaction *txn;
    orr_entity_ref ref;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_REQUIRE(disabled);
    ORR_TRY(orr_txn_note_read(txn, entity, ORR_STRUCTURE));
    ORR_TRY(orr_txn_enter(txn, ORR_NO_VALUES));
    ORR_TRY(orr_txn_leave(txn, orr_view_find(txn, entity, &ref)));
    *disabled = ref.table->disabled;
    return ORR_OK;
}
