/* What a transaction sees: its own changes, over its snapshot, over the newest state.
 *
 * Every call is made inside orr_txn_enter(), for the in-place values that it reads. */
#ifndef ORR_TXN_VIEW_H
#define ORR_TXN_VIEW_H

#include "txn/slicer.h"

#include <inttypes.h>

/* Whether any commit since its snapshot has been logged. */
static inline bool orr_view_is_behind(const orr_transaction *txn)
{
    return txn->declared == NULL && txn->versions->history.last_logged > txn->snapshot.sequence;
}

/* Whether one of them may have changed rows or links. */
static inline bool orr_view_rows_are_behind(const orr_transaction *txn)
{
    return txn->declared == NULL && txn->versions->history.last_structural > txn->snapshot.sequence;
}

/* Whether every entity is, for it, in the table that the world has it in. */
static inline bool orr_view_rows_are_plain(const orr_transaction *txn)
{
    return !(txn->writes.effects & ORR_WRITES_ROWS) && !orr_view_rows_are_behind(txn);
}

/* For a walk through the history that gives way: the entry at `*position`, or NULL at `end`. What
 * has been dropped meanwhile was older than the snapshot, and is passed over. */
static inline const orr_undo *orr_view_next_undo(const orr_transaction *txn, uint64_t *position,
                                                 uint64_t end)
{
    const orr_history *history = &txn->versions->history;
    *position = orr_history_from(history, *position);
    return *position < end ? orr_history_at(history, *position) : NULL;
}

/* Finds any id. One that it cannot see has no table. */
orr_status orr_view_look(orr_transaction *txn, orr_entity entity, orr_entity_ref *ref);

/* That may have to map all of the staged spawns. This gives way to do it beforehand, if it would
 * take long. */
orr_status orr_view_map_spawns(orr_transaction *txn);

/* orr_view_look(), for a caller that can give way. */
orr_status orr_view_seek(orr_transaction *txn, orr_entity entity, orr_entity_ref *ref);

/* The same for an entity that must be alive. Statuses: ORR_NO_ENTITY. */
static inline orr_status orr_view_find(orr_transaction *txn, orr_entity entity, orr_entity_ref *ref)
{
    ORR_TRY(orr_view_seek(txn, entity, ref));
    if (ORR_UNLIKELY(ref->table == NULL)) {
        return ORR_FAIL(ORR_NO_ENTITY, "entity %" PRIu64 " is not alive", entity);
    }
    return ORR_OK;
}

static inline bool orr_ref_has(const orr_entity_ref *ref, orr_component component)
{
    return ref->table != NULL && orr_table_has(ref->table, component);
}

/* Statuses: ORR_NO_COMPONENT. */
static inline orr_status orr_ref_require(const orr_entity_ref *ref, const orr_record *record)
{
    if (ORR_UNLIKELY(!orr_table_has(ref->table, record->id))) {
        return ORR_FAIL(ORR_NO_COMPONENT, "entity %" PRIu64 " has no %s", ref->entity,
                        record->name);
    }
    return ORR_OK;
}

/* The value of a component that the entity has. It lasts until the next change or call. */
const void *orr_view_value(const orr_transaction *txn, const orr_entity_ref *ref,
                           orr_component component);

static inline orr_entity orr_view_parent(const orr_transaction *txn, const orr_entity_ref *ref)
{
    return orr_ref_has(ref, ORR_PARENT) ? *(const orr_entity *)orr_view_value(txn, ref, ORR_PARENT)
                                        : ORR_NONE;
}

#endif
