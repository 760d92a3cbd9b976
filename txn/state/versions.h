/* Every version of the world that a reader may see: the state in memory, the history that leads
 * back from it to each open snapshot, and the deferred commits that lead forward to the newest.
 *
 * Guarded by the latch: shared to read, locked to change. The atomic members may be read without
 * it, and an open iteration reads the state without it. */
#ifndef ORR_TXN_STATE_VERSIONS_H
#define ORR_TXN_STATE_VERSIONS_H

#include "base/cpu.h"
#include "txn/state/deferred.h"
#include "txn/state/history.h"

typedef struct orr_versions {
    _Alignas(ORR_CACHE_LINE) orr_state *state; /* Replaced only while no snapshot is open. */
    uint64_t epoch;                            /* Rises each time, for caches that point into it. */
    /* What callers are told of: the state's schema, once that is durable. It lasts until closing.
     */
    _Atomic(const orr_schema *) schema;
    _Atomic uint64_t sequence; /* The newest commit. */
    _Atomic uint64_t tick;
    _Atomic uint64_t entities; /* The state's, for the figures. */
    orr_history history;
    orr_deferred deferred;
    orr_applier applier;
} orr_versions;

/* `versions` is zeroed. It has no state until one is installed. */
void orr_versions_init(orr_versions *versions, orr_heap *heap, uint64_t history_limit);
void orr_versions_free(orr_versions *versions);

/* Puts a derived state in place of the old one, which it frees. No snapshot may be open. */
void orr_versions_install(orr_versions *versions, orr_state *state);

/* Says where the state has come to, by other means than a commit. No snapshot may be open. */
void orr_versions_move_to(orr_versions *versions, uint64_t sequence, uint64_t tick);

static inline const orr_schema *orr_versions_schema(const orr_versions *versions)
{
    return atomic_load_explicit(&versions->schema, memory_order_acquire);
}

static inline bool orr_versions_has_deferred(const orr_versions *versions)
{
    return !orr_write_set_is_empty(&versions->deferred.values);
}

/* A snapshot of the newest commit, to be listed in `stripe` before the latch is let go. */
static inline orr_snapshot orr_versions_of_newest(const orr_versions *versions, uint32_t stripe)
{
    return (orr_snapshot){atomic_load_explicit(&versions->sequence, memory_order_relaxed),
                          orr_history_end(&versions->history), orr_roughly_now(), .stripe = stripe};
}

/* The same of the world itself, which lacks the deferred commits. */
orr_snapshot orr_versions_of_world(const orr_versions *versions, uint32_t stripe);

/* orr_history_trim(), as of the newest commit. */
static inline orr_spare *orr_versions_trim(orr_versions *versions, size_t most_blocks)
{
    return ORR_LIKELY(orr_history_is_empty(&versions->history))
               ? NULL
               : orr_history_trim(&versions->history, versions->sequence, most_blocks);
}

#endif
