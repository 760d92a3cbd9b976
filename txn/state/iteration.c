#include "txn/state/iteration.h"

orr_status orr_iteration_begin(orr_iteration *iteration, orr_locks *locks,
                               orr_durability *durability)
{
    orr_versions *versions = locks->versions;
    if (orr_bitset_next(&iteration->access.writes, 0) != ORR_BITSET_END) {
        ORR_TRY(orr_durability_check_writable(durability));
    }
    /* Iterations that always overlap would leave committers no moment for a checkpoint. */
    orr_durability_bound_log(durability, locks, true);
    ORR_TRY(orr_gate_enter(&locks->gate, &iteration->request, &iteration->access));
    ORR_TRY(orr_locks_enter_admitted(locks, &iteration->request));
    versions->deferred.iterations++;
    ORR_BITSET_EACH (component, &iteration->access.reads) {
        versions->deferred.readers[component]++;
    }
    ORR_BITSET_EACH (component, &iteration->access.writes) {
        ORR_ASSERT(locks->writers[component] == 0);
        locks->writers[component]++;
    }
    /* It reads the world itself, so it does not see the commits that are still deferred. */
    orr_history_open(&versions->history, &iteration->snapshot, versions->deferred.merged);
    orr_latch_unlock(&locks->latch);
    orr_gate_scope_begin(&iteration->scope, &locks->gate);
    return ORR_OK;
}

void orr_iteration_end(orr_iteration *iteration, orr_locks *locks)
{
    orr_versions *versions = locks->versions;
    orr_gate_scope_end(&iteration->scope);
    orr_latch_lock(&locks->latch);
    orr_world *world = &versions->state->world;
    const uint64_t stamp = orr_world_stamp(world);
    versions->deferred.iterations--;
    ORR_BITSET_EACH (component, &iteration->access.reads) {
        ORR_ASSERT(versions->deferred.readers[component] > 0);
        versions->deferred.readers[component]--;
    }
    ORR_BITSET_EACH (component, &iteration->access.writes) {
        locks->writers[component]--;
        if (world->components[component] != NULL) {
            world->components[component]->values.newest = stamp;
            world->components[component]->written_in_place = stamp;
        }
    }
    world->poses_stale |= orr_bitset_has(&iteration->access.writes, ORR_LOCAL_TRANSFORM);
    orr_versions_close_snapshot(versions, &iteration->snapshot);
    orr_locks_leave(locks, &iteration->request);
}
