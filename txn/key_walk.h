/* A walk in key order over a field index as a transaction sees it: the shared index and its
 * overlays, merged. Called inside orr_txn_enter(), and every call may give way.
 *
 * A long run of entries that the overlays hide is kept as a gap in the transaction's own overlay,
 * and later walks jump over it. */
#ifndef ORR_TXN_KEY_WALK_H
#define ORR_TXN_KEY_WALK_H

#include "storage/rows/field_index.h"
#include "txn/own_overlay.h"

typedef struct orr_key_layer {
    const orr_index_overlay *overlay; /* NULL for the shared index. */
    orr_btree_cursor cursor;
} orr_key_layer;

typedef struct orr_key_walk {
    orr_slicer slicer;
    const orr_field_index *index;
    const orr_index_overlay *top;
    orr_own_overlay *own; /* NULL only if there is no overlay. */
    orr_key_layer layers[1 + ORR_MAX_OVERLAYS];
    size_t layer_count;
    size_t entry_count;  /* In those, at the start. */
    uint64_t changes;    /* The index's, at the start. */
    const uint8_t *last; /* The entry that was last given, until the next call that gives way. */
    bool descending;
    /* An index of in-place values has no past. If it changes while the walk gives way, the walk
     * ends early with this set, and what it has given is void. */
    bool is_spoiled;
    size_t hidden; /* Entries passed below the own overlay, since the last that was seen there. */

    /* The caller sets both ends before the start. They are entries that no entity has, with an id
     * of all zeros or all ones, so that one comparison serves open and closed bounds. */
    uint8_t low[ORR_BTREE_MAX_WIDTH];
    uint8_t high[ORR_BTREE_MAX_WIDTH];
    uint8_t next[ORR_BTREE_MAX_WIDTH]; /* Where it goes on after giving way. */
    uint8_t first_hidden[ORR_BTREE_MAX_WIDTH];
    uint8_t last_hidden[ORR_BTREE_MAX_WIDTH];
} orr_key_walk;

orr_status orr_key_walk_start(orr_key_walk *walk, orr_transaction *txn,
                              const orr_field_index *index, bool descending);

/* Starts a spoiled one again. After a few such setbacks it no longer gives way. */
orr_status orr_key_walk_restart(orr_key_walk *walk);

/* Gives ORR_NONE at the end. */
orr_status orr_key_walk_next(orr_key_walk *walk, orr_entity *entity);

/* Around long private work between two entries, as orr_slicer_let_go() and orr_slicer_resume(). */
void orr_key_walk_let_go(orr_key_walk *walk);
orr_status orr_key_walk_resume(orr_key_walk *walk, orr_status status);

/* Keeps the gap that it ended in, if any, and does not give way. A walk need not be ended. */
orr_status orr_key_walk_end(orr_key_walk *walk);

#endif
