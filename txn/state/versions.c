#include "txn/state/versions.h"

void orr_versions_init(orr_versions *versions, orr_heap *heap, uint64_t history_limit)
{
    versions->deferred.values.heap = heap;
    orr_history_init(&versions->history, heap, history_limit);
}

void orr_versions_free(orr_versions *versions)
{
    orr_applier_free(&versions->applier);
    orr_deferred_free(&versions->deferred); /* Before the state, whose indexes its overlays name. */
    orr_history_free(&versions->history);
    orr_state_destroy(versions->state);
}

void orr_versions_install(orr_versions *versions, orr_state *state)
{
    ORR_ASSERT(state->is_derived && versions->history.snapshot_count == 0);
    ORR_ASSERT(orr_write_set_is_empty(&versions->deferred.values));
    orr_history_trim(&versions->history, versions->sequence);
    orr_state_destroy(versions->state);
    versions->state = state;
    versions->epoch++;
    atomic_store_explicit(&versions->schema, orr_world_schema(&state->world), memory_order_release);
}

void orr_versions_move_to(orr_versions *versions, uint64_t sequence, uint64_t tick)
{
    ORR_ASSERT(versions->history.snapshot_count == 0);
    orr_history_trim(&versions->history, sequence);
    versions->sequence = versions->deferred.merged = sequence;
    versions->tick = tick;
}

void orr_versions_close_snapshot(orr_versions *versions, orr_snapshot *snapshot)
{
    orr_history_close(&versions->history, snapshot);
    orr_history_trim(&versions->history,
                     atomic_load_explicit(&versions->sequence, memory_order_relaxed));
}
