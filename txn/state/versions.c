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
    ORR_ASSERT(versions->state == NULL || orr_list_pool_references(versions->state->world.lists) ==
                                              orr_world_list_references(&versions->state->world));
    orr_state_destroy(versions->state);
}

void orr_versions_install(orr_versions *versions, orr_state *state)
{
    ORR_ASSERT(state->is_derived && orr_snapshots_census(&versions->history.snapshots).count == 0);
    ORR_ASSERT(orr_write_set_is_empty(&versions->deferred.values));
    orr_spares_free(orr_versions_trim(versions, SIZE_MAX));
    orr_state_destroy(versions->state);
    versions->state = state;
    versions->epoch++;
    versions->entities = state->world.entity_count;
    atomic_store_explicit(&versions->schema, orr_world_schema(&state->world), memory_order_release);
}

void orr_versions_move_to(orr_versions *versions, uint64_t sequence, uint64_t tick)
{
    ORR_ASSERT(orr_snapshots_census(&versions->history.snapshots).count == 0);
    ORR_ASSERT(orr_history_is_empty(&versions->history));
    versions->sequence = versions->deferred.merged = versions->history.complete_from = sequence;
    versions->tick = tick;
    versions->entities = versions->state->world.entity_count;
}

orr_snapshot orr_versions_of_world(const orr_versions *versions, uint32_t stripe)
{
    orr_snapshot snapshot = orr_versions_of_newest(versions, stripe);
    if (orr_versions_has_deferred(versions)) {
        snapshot.sequence = versions->deferred.merged;
        snapshot.position = versions->deferred.position;
        snapshot.too_old = snapshot.sequence < versions->history.complete_from;
    }
    return snapshot;
}
