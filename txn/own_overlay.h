/* A transaction's own overlay on one index, for its snapshot and its staged changes.
 *
 * It is made when the index is first asked, and from then on catches up with only what has changed.
 * Every call but the last is made inside orr_txn_enter(). Most callers want txn/view_index.h.
 *
 * Following changes may give way. Only finding what an entity's entry is made of needs the latch,
 * so where there is much to do, that is copied a slice at a time and indexed with no lock. */
#ifndef ORR_TXN_OWN_OVERLAY_H
#define ORR_TXN_OWN_OVERLAY_H

#include "storage/rows/gaps.h"
#include "txn/view.h"

typedef struct orr_own_overlay {
    orr_index_overlay layer;
    struct orr_own_overlay *next;
    orr_search_memo *memo;     /* Of a tree, or NULL: see txn/search_host.h. */
    size_t memo_touched;       /* As `touched_count`, for that. */
    bool is_started;           /* It has looked at all of the write set once. */
    bool covers_deferred;      /* It needs no overlay below. */
    size_t touched_count;      /* How far it has caught up in the write set's `touched`, */
    uint64_t history_position; /* and in the history. */
    orr_bytes pending;         /* Corrections that it has found but not made, */
    size_t pending_done;       /* less the bytes at their front that it has. */
    /* The entities whose entries it has copied from an index of in-place values or from its twin,
     * and the passes of both as of the oldest copy. */
    orr_vec64 copied;
    uint64_t copied_passes;
    /* In a field index, where the layers below have nothing that the transaction sees. A commit
     * never puts such an entry into a versioned index. Of any other, they hold while it has not
     * changed. */
    orr_gaps gaps;
    uint64_t gaps_changes; /* The index's count of changes. */
} orr_own_overlay;

/* Whether the shared index may be wrong for the transaction. */
static inline bool orr_own_overlay_is_needed(const orr_transaction *txn, const orr_index *index)
{
    return txn->declared == NULL &&
           (!orr_write_set_is_empty(&txn->writes) || orr_view_is_behind(txn) ||
            orr_deferred_outdates(&txn->versions->deferred, index));
}

/* The transaction's overlay on `index`, or NULL. */
static inline orr_own_overlay *orr_own_overlay_of(const orr_transaction *txn,
                                                  const orr_index *index)
{
    orr_own_overlay *own = txn->overlays;
    while (own != NULL && own->layer.index.shared != index) {
        own = own->next;
    }
    return own;
}

/* Finds that, or makes it. */
orr_status orr_own_overlay_open(orr_transaction *txn, const orr_index *index,
                                orr_own_overlay **own);

/* Takes in one entity that the transaction may have changed. The next catching up finishes that. */
orr_status orr_own_overlay_follow(orr_slicer *slicer, orr_own_overlay *own, orr_entity entity);

/* Makes it right about all that the transaction, the deferred commits and the history have changed
 * directly. Gives the top layer that lists anything, or NULL. */
orr_status orr_own_overlay_catch_up(orr_slicer *slicer, orr_own_overlay *own,
                                    const orr_index_overlay **top);

void orr_own_overlays_drop(orr_transaction *txn);

#endif
