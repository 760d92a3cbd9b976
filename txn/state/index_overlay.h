/* An index overlay: a correction to a shared index.
 *
 * A shared index describes the world. An overlay lists the entities that it is wrong about, and
 * indexes them afresh. The deferred commits have one overlay for all readers, and above that a
 * transaction has its own, for its snapshot and its changes. So an answer is each layer's, less the
 * entities that a layer above lists.
 *
 * An overlay is guarded by whatever guards its owner. */
#ifndef ORR_TXN_STATE_INDEX_OVERLAY_H
#define ORR_TXN_STATE_INDEX_OVERLAY_H

#include "storage/rows/private_index.h"

typedef struct orr_index_overlay {
    orr_private_index index;
    const struct orr_index_overlay *below; /* Or NULL. Good for the length of one call. */
} orr_index_overlay;

enum { ORR_MAX_OVERLAYS = 2 };

/* Whether an overlay from `top` down to `layer`, which is NULL for the shared index, overrides what
 * `layer` says of `entity`. */
static inline bool orr_overlay_hides(const orr_index_overlay *top, const orr_index_overlay *layer,
                                     orr_entity entity)
{
    for (; top != layer; top = top->below) {
        if (orr_private_index_lists(&top->index, entity)) {
            return true;
        }
    }
    return false;
}

#endif
