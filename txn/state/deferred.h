/* Deferred commits: those that are kept aside from the world while an iteration reads it.
 *
 * An iteration reads columns and trees with no latch. So a commit of versioned values that one is
 * reading is deferred, as is every commit after it until all are merged: iterations then see whole
 * commits, in order. Transactions see deferred commits at once, and each index that is wrong about
 * them has one overlay, which all transactions share.
 *
 * Guarded by the latch: shared to read, locked to change. */
#ifndef ORR_TXN_STATE_DEFERRED_H
#define ORR_TXN_STATE_DEFERRED_H

#include "txn/state/apply.h"
#include "txn/state/index_overlay.h"

/* Zeroed but for the heap of `values`, it is empty. */
typedef struct orr_deferred {
    orr_write_set values;  /* Only versioned values of entities that exist. */
    orr_bitset components; /* Those that have values here. */
    ORR_VEC(orr_index_overlay) overlays;
    uint64_t merged;   /* The newest commit that the world itself has, */
    uint64_t position; /* and the history's end after that commit, while there are later ones. */
    uint64_t lagging[ORR_MAX_COMPONENTS + 1]; /* By component, an orr_index_bit() for each index. */
    /* How many iterations are open, and by component, how many read it. These change with the latch
     * shared or barred. */
    _Alignas(ORR_CACHE_LINE) atomic_uint iterations;
    atomic_uint readers[ORR_MAX_COMPONENTS + 1];
} orr_deferred;

/* Indexes that are 64 apart share a bit, which only costs a closer look. */
static inline uint64_t orr_index_bit(const orr_index *index)
{
    return (uint64_t)1 << index->position % 64;
}

/* Whether a deferred commit may have a value that `index` is wrong about. */
static inline bool orr_deferred_outdates(const orr_deferred *deferred, const orr_index *index)
{
    return deferred->lagging[index->record->id] & orr_index_bit(index);
}

/* The shared overlay of such an index. NULL if there was no memory for it, or it needs none. */
orr_index_overlay *orr_deferred_overlay(const orr_deferred *deferred, const orr_index *index);

/* Whether a commit of `set` must be deferred. */
bool orr_deferred_is_needed(const orr_deferred *deferred, const orr_write_set *set);

/* After this, adding `set` cannot fail. */
orr_status orr_deferred_reserve(orr_deferred *deferred, const orr_write_set *set);
void orr_deferred_add(orr_deferred *deferred, const orr_world *world, const orr_write_set *set);

/* Whether an iteration is reading what the deferred commits would change. */
bool orr_deferred_is_read(const orr_deferred *deferred);

/* Applies them to `state`, unless that is so. `sequence` is the newest commit. */
orr_status orr_deferred_merge(orr_deferred *deferred, orr_applier *applier, orr_state *state,
                              uint64_t sequence);

void orr_deferred_free(orr_deferred *deferred);

#endif
