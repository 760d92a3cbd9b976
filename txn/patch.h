/* A correction to a shared index: a tree, a field index or the child lists.
 *
 * The shared index is of the world. A patch names the entities that it is wrong about, and indexes
 * them afresh. The overlay has one for its commits, and above that a transaction has its own for
 * its snapshot and its changes. So an answer is each layer's, less what a layer above overrides.
 * A transaction's is made when it is first needed, and then catches up with only what has changed.
 */
#ifndef ORR_TXN_PATCH_H
#define ORR_TXN_PATCH_H

#include "spatial/tree/shape_set.h"
#include "txn/view.h"

typedef struct orr_patch {
    struct orr_patch *next;
    const orr_record *record;
    const orr_field *field;
    const orr_spatial_index *tree; /* NULL for keys. */
    orr_map overridden;    /* For keys, to where the entity's entry ends in `last_entries`. */
    orr_shape_set *shapes; /* NULL until it has one. */
    orr_btree entries;     /* As a field index's. */
    orr_bytes last_entries;

    /* The rest is only for a transaction's. */
    const struct orr_patch *below; /* The overlay's, or NULL. Good for the length of one call. */
    bool follows_writes;           /* Or else only an entity's coming and going. */
    bool is_started;
    bool covers_overlay;       /* It needs none below. */
    uint64_t history_position; /* How far it has caught up. */
    size_t touched_count;
} orr_patch;

enum { ORR_MAX_PATCH_LAYERS = 2 };

/* The patch of `field` in a list, or NULL. */
orr_patch *orr_patch_find(orr_patch *list, const orr_field *field);

/* Adds an empty one. NULL if there is no memory. */
orr_patch *orr_patch_add(const orr_core *core, orr_patch **list, const orr_record *record,
                         const orr_field *field);

/* Overrides `entity` with its component's `value`, or with NULL hides it. A `matrix` that is not
 * NULL carries the shape into world space. */
orr_status orr_patch_put(orr_heap *heap, orr_patch *patch, orr_entity entity, const void *value,
                         const orr_matrix *matrix);

void orr_patches_free(orr_patch **list);

orr_status orr_patch_catch_up(orr_transaction *txn, const orr_record *record,
                              const orr_field *field, const orr_patch **patch);

/* The top patch for a spatial or indexed field, or Parent's; NULL if the shared index is right. For
 * a field in local space, the call reads LocalTransform if the transaction has changes. */
static inline orr_status orr_patch_get(orr_transaction *txn, const orr_record *record,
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

/* Whether a patch from `top` down to `layer`, which is NULL for the shared index, overrides what
 * `layer` says of `entity`. */
static inline bool orr_patch_hides(const orr_patch *top, const orr_patch *layer, orr_entity entity)
{
    for (; top != layer; top = top->below) {
        if (orr_patch_overrides(top, entity)) {
            return true;
        }
    }
    return false;
}

void orr_patches_drop(orr_transaction *txn);

#endif
