#include "engine/tick/fence.h"

#include "base/cpu.h"
#include "base/sized.h"
#include "txn/state/logging.h"

/* Brings every index of in-place values up to them, and the static trees too if asked. */
static orr_status refresh_indexes(orr_fence_state *fence, orr_state *state, bool with_static,
                                  orr_fence_stats *stats)
{
    orr_world *world = &state->world;
    for (orr_component id = 1; id < orr_world_schema(world)->component_limit; id++) {
        if (state->trees[id] != NULL) {
            orr_grid_cache_age(state->trees[id]->grids);
        }
        ORR_EACH_INDEX (index, world->components[id]) {
            if (index->follows == ORR_FOLLOWS_FENCES ||
                (with_static && index->follows == ORR_FOLLOWS_NOTHING)) {
                ORR_TRY(orr_index_rows(world->heap, world->components[id], index, state->maintained,
                                       &fence->changed_rows));
                ORR_TRY(index->kind->refresh(index, &fence->changed_rows, fence->logger, stats));
            }
        }
    }
    state->maintained = orr_world_stamp(world);
    return ORR_OK;
}

/* The seconds since `*clock`, which moves on to now. */
static double lap(double *clock)
{
    const double start = *clock;
    *clock = orr_now();
    return *clock - start;
}

/* With exclusive access. A pass that fails leaves the tick open, and the next fence runs them all
 * again, so each must be safe to repeat. */
static orr_status run_passes(orr_fence_state *fence, orr_fence_stats *stats, double *clock)
{
    orr_versions *versions = fence->versions;
    orr_state *state = versions->state;
    ORR_ASSERT(orr_latch_is_locked(&fence->locks->latch) && state->is_derived);

    /* First, so that what the systems spawned and moved is placed in this same tick. */
    ORR_TRY(orr_commands_play_queued(fence->commands, NULL));
    stats->playback_seconds = lap(clock);

    /* Before the indexes, because a tree in local space reads the matrices. */
    ORR_TRY(orr_transform_run(&fence->transforms, state, state->config.pool, stats));
    stats->transform_seconds = lap(clock);

    ORR_TRY(refresh_indexes(fence, state, false, stats));
    stats->index_seconds = lap(clock);

    /* After the indexes, which observers search. */
    ORR_TRY(orr_observers_update(fence->observers, &stats->interest_events));
    stats->interest_seconds = lap(clock);

    /* Last, so that the stored world is a whole tick. The tick ends only if it is handed over. */
    stats->tick = versions->tick + 1;
    if (stats->tick % fence->durability->store_interval == 0) {
        ORR_TRY(orr_log_in_place(fence->durability, &state->world, ORR_RECORD_FENCE, stats->tick,
                                 &stats->bytes_handed_off));
    }
    versions->tick = stats->tick;
    orr_durability_tend(fence->durability, &state->world);

    const orr_playback totals = orr_commands_take_totals(fence->commands);
    stats->commands = totals.commands;
    stats->commands_skipped = totals.skipped;
    stats->commands_overwritten = totals.overwritten;
    return ORR_OK;
}

orr_status orr_fence_run(orr_fence_state *fence, orr_fence_stats *stats)
{
    orr_fence_stats ours = ORR_INIT(orr_fence_stats);
    orr_gate_request request;
    const double start = orr_now();
    ORR_TRY(orr_sized_check(stats, "orr_fence_stats"));
    ORR_TRY(orr_durability_check_writable(fence->durability));

    ORR_TRY(orr_locks_enter(fence->locks, &request));
    double clock = orr_now();
    orr_status status = run_passes(fence, &ours, &clock);
    orr_locks_leave(fence->locks, &request);
    ORR_TRY(status);

    /* With no lock, so that a slow disk holds up this thread alone. */
    if (fence->durability->store != NULL) {
        status = orr_writer_wait_fences(&fence->durability->store->writer, fence->max_lag);
    }
    ours.durability_seconds = lap(&clock);
    ours.seconds = clock - start;
    orr_latch_hold(&fence->locks->latch);
    fence->last = ours;
    orr_latch_unhold(&fence->locks->latch);
    ORR_TRY(status);
    return stats != NULL ? ORR_SIZED_WRITE(orr_fence_stats, stats, &ours) : ORR_OK;
}

orr_status orr_fence_settle(orr_fence_state *fence)
{
    orr_state *state = fence->versions->state;
    orr_fence_stats unused = {0};
    ORR_TRY(orr_transform_run(&fence->transforms, state, state->config.pool, &unused));
    return refresh_indexes(fence, state, true, &unused);
}

orr_fence_stats orr_fence_last(orr_fence_state *fence)
{
    orr_latch_hold(&fence->locks->latch);
    const orr_fence_stats last = fence->last;
    orr_latch_unhold(&fence->locks->latch);
    return last;
}

void orr_fence_forget(orr_fence_state *fence)
{
    orr_transform_pass_free(&fence->transforms);
    ORR_VEC_FREE(&fence->changed_rows);
}
