#include "txn/state/iteration.h"

static bool writes(const orr_iteration *iteration)
{
    return orr_bitset_next(&iteration->access.writes, 0) != ORR_BITSET_END;
}

/* With the latch shared or barred, so that no commit comes between these steps. False if there are
 * deferred commits that must be merged first. */
static bool enlist(orr_iteration *iteration, orr_locks *locks)
{
    orr_versions *versions = locks->versions;
    if (orr_versions_has_deferred(versions) && !orr_deferred_is_read(&versions->deferred)) {
        return false;
    }
    versions->deferred.iterations++;
    ORR_BITSET_EACH (component, &iteration->access.reads) {
        versions->deferred.readers[component]++;
    }
    if (writes(iteration)) {
        locks->writing_iterations++;
    }
    ORR_BITSET_EACH (component, &iteration->access.writes) {
        ORR_ASSERT(!locks->is_written[component]);
        ORR_POST(locks->is_written[component], true);
    }
    iteration->snapshot = orr_versions_of_world(versions, orr_stripe_choose());
    orr_locks_open_snapshot(locks, &iteration->snapshot);
    return true;
}

/* It does not hold the latch, so neither a checkpoint nor the later passes of a fence delay it. The
 * bar waits for the reads of what it will write, and ends all plain reads. */
static bool try_to_enlist(orr_iteration *iteration, orr_locks *locks)
{
    bool is_enlisted;
    if (writes(iteration)) {
        orr_latch_bar(&locks->latch);
        is_enlisted = enlist(iteration, locks);
        orr_latch_unbar(&locks->latch);
    } else {
        orr_latch_share(&locks->latch);
        is_enlisted = enlist(iteration, locks);
        orr_latch_unshare(&locks->latch);
    }
    return is_enlisted;
}

static bool has_deferred(orr_locks *locks)
{
    orr_latch_share(&locks->latch);
    const bool has = orr_versions_has_deferred(locks->versions);
    orr_latch_unshare(&locks->latch);
    return has;
}

orr_status orr_iteration_begin(orr_iteration *iteration, orr_locks *locks,
                               orr_durability *durability)
{
    ORR_TRY(writes(iteration) ? orr_durability_check_writable(durability) : ORR_OK);
    /* Iterations that always overlap could keep commits deferred, and so out of any checkpoint. */
    if (ORR_UNLIKELY(durability->wants_checkpoint) && has_deferred(locks)) {
        orr_durability_force_checkpoint(durability, locks);
    }
    ORR_TRY(orr_gate_enter(&locks->gate, &iteration->request, &iteration->access));
    /* One that only reads may be admitted while a fence is in its later passes. */
    ORR_BITSET_EACH (component, &iteration->access.reads) {
        orr_pending_await(&locks->pending, component);
    }
    while (!try_to_enlist(iteration, locks)) {
        orr_latch_hold(&locks->latch);
        const orr_status status = orr_locks_merge(locks);
        orr_latch_unhold(&locks->latch);
        if (status != ORR_OK) {
            orr_gate_leave(&locks->gate, &iteration->request);
            return status;
        }
    }
    orr_gate_scope_begin(&iteration->scope, &locks->gate);
    return ORR_OK;
}

static void note_writes(const orr_iteration *iteration, orr_locks *locks)
{
    orr_world *world = &locks->versions->state->world;
    const uint64_t stamp = orr_world_stamp(world);
    if (orr_bitset_has(&iteration->access.writes, ORR_LOCAL_TRANSFORM)) {
        world->poses_stale = true;
    }
    ORR_BITSET_EACH (component, &iteration->access.writes) {
        if (world->components[component] != NULL) {
            world->components[component]->values.newest = stamp;
            world->components[component]->written_in_place = stamp;
        }
        atomic_store_explicit(&locks->is_written[component], false, memory_order_release);
    }
    locks->writing_iterations--;
}

void orr_iteration_end(orr_iteration *iteration, orr_locks *locks)
{
    orr_deferred *deferred = &locks->versions->deferred;
    orr_gate_scope_end(&iteration->scope);
    orr_latch_share(&locks->latch);
    if (writes(iteration)) {
        note_writes(iteration, locks);
    }
    ORR_BITSET_EACH (component, &iteration->access.reads) {
        ORR_ASSERT(deferred->readers[component] > 0);
        deferred->readers[component]--;
    }
    deferred->iterations--;
    orr_locks_close_snapshot(locks, &iteration->snapshot);
    orr_latch_unshare(&locks->latch);
    orr_gate_leave(&locks->gate, &iteration->request);
}
