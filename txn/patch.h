/* A transaction's private correction to a shared index: a tree, a field index or the child lists.
 *
 * The shared index is of the newest state. The patch names the entities that it is wrong about for
 * this transaction, and indexes those that the transaction sees by what it sees of them. So an
 * answer is the shared one, less the overridden, plus the patch's own. A patch is made when it is
 * first needed, and after that catches up with only what has changed. */
#ifndef ORR_TXN_PATCH_H
#define ORR_TXN_PATCH_H

#include "spatial/shape_set.h"
#include "txn/view.h"

typedef struct orr_patch {
    struct orr_patch *next;
    const orr_record *record;
    const orr_field *field;
    const orr_spatial_index *tree; /* NULL for keys. */
    bool follows_writes;           /* Or else only an entity's coming and going. */
    bool is_started;
    uint64_t history_position; /* How far it has caught up. */
    size_t touched_count;
    orr_map overridden;    /* For keys, to where the entity's entry ends in `last_entries`. */
    orr_shape_set *shapes; /* NULL until it has one. */
    orr_btree entries;     /* As a field index's. */
    orr_bytes last_entries;
} orr_patch;

orr_status orr_patch_catch_up(orr_txn *txn, const orr_record *record, const orr_field *field,
                              const orr_patch **patch);

/* The patch for a spatial or indexed field, or Parent's; NULL if the shared index is right. For a
 * field in local space, the call reads LocalTransform if the transaction has changes. */
static inline orr_status orr_patch_get(orr_txn *txn, const orr_record *record,
                                       const orr_field *field, const orr_patch **patch)
{
    *patch = NULL;
    if (txn->permit != NULL || (orr_write_set_is_empty(&txn->writes) && !orr_view_is_behind(txn) &&
                                !orr_core_index_lags(txn->core, record, field))) {
        return ORR_OK;
    }
    return orr_patch_catch_up(txn, record, field, patch);
}

static inline bool orr_patch_overrides(const orr_patch *patch, orr_entity entity)
{
    return patch != NULL && orr_map_find(&patch->overridden, entity) != NULL;
}

void orr_patches_drop(orr_txn *txn);

#endif
