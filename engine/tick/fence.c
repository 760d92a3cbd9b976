#include "engine/tick/fence.h"

#include "base/cpu.h"
#include "base/sized.h"
#include "engine/tick/pasts.h"
#include "txn/state/logging.h"
#include "txn/state/references.h"

enum { FREED_BLOCKS = 4 }; /* Of old versions, by each fence. */

static orr_component component_limit(const orr_state *state)
{
    return orr_world_schema(&state->world)->component_limit;
}

static bool has_fenced_index(const orr_component_data *component)
{
    ORR_EACH_INDEX (index, component) {
        if (index->follows == ORR_FOLLOWS_FENCES) {
            return true;
        }
    }
    return false;
}

/* Brings every index of in-place values up to them, and if asked, the static trees and the rules'
 * too. */
static orr_status refresh_indexes(orr_fence_state *fence, orr_state *state, bool with_static,
                                  orr_fence_stats *stats)
{
    orr_world *world = &state->world;
    for (orr_component id = 1; id < component_limit(state); id++) {
        ORR_EACH_INDEX_AND_TWIN (index, world->components[id]) {
            if (index->follows == ORR_FOLLOWS_FENCES ||
                (with_static && index->follows != ORR_FOLLOWS_COMMITS)) {
                ORR_TRY(orr_index_rows(world->heap, world->components[id], index, state->maintained,
                                       &fence->changed_rows));
                index->passes += fence->changed_rows.count > 0;
                ORR_TRY(index->kind->refresh(index, &fence->changed_rows, fence->logger, stats));
            }
        }
        orr_pending_clear(&fence->locks->pending, id);
    }
    state->maintained = orr_world_stamp(world);
    return ORR_OK;
}

/* With the latch locked: frees the grids that have long been unused. */
static void age_grids(const orr_state *state)
{
    for (orr_component id = 1; id < component_limit(state); id++) {
        if (state->trees[id] != NULL) {
            orr_grid_cache_age(state->trees[id]->grids);
            const orr_spatial_index *twin = (const orr_spatial_index *)state->trees[id]->base.twin;
            if (twin != NULL) {
                orr_grid_cache_age(twin->grids);
            }
        }
    }
}

/* Likewise. */
static void give_memory_back(orr_fence_state *fence)
{
    orr_state *state = fence->versions->state;
    age_grids(state);
    if (orr_shrink_is_due(&fence->shrinker, &state->world)) {
        orr_shrink(fence);
    }
}

static void mark_pending(orr_pending *pending, const orr_state *state)
{
    orr_pending_mark(pending, ORR_PENDING_EVENTS);
    orr_pending_mark(pending, ORR_LOCAL_TO_WORLD);
    if (state->with_past.count > 0) {
        orr_pending_mark(pending, ORR_PENDING_PAST);
    }
    for (orr_component id = 1; id < component_limit(state); id++) {
        if (has_fenced_index(state->world.components[id])) {
            orr_pending_mark(pending, id);
        }
    }
}

/* The one moment after playback at which no reader is in. From here on, those who only read are let
 * by, iterations too. */
static void begin_passes(orr_fence_state *fence, orr_gate_request *request, orr_access *reading)
{
    orr_locks *locks = fence->locks;
    orr_latch_upgrade(&locks->latch);
    give_memory_back(fence);
    orr_spare *spares = orr_versions_trim(fence->versions, FREED_BLOCKS);
    mark_pending(&locks->pending, fence->versions->state);
    orr_latch_downgrade(&locks->latch);
    *reading = (orr_access){.is_passing = true};
    memset(&reading->reads, 0xff, sizeof reading->reads);
    orr_gate_narrow(&locks->gate, request, reading);
    orr_spares_free(spares);
}

/* A pass that fails leaves what it writes sound, so it can be read. */
static void end_passes(orr_fence_state *fence, orr_status status)
{
    const orr_component limit = status == ORR_OK ? 0 : component_limit(fence->versions->state);
    for (orr_component id = 1; id < limit; id++) {
        orr_pending_clear(&fence->locks->pending, id);
    }
    orr_pending_clear(&fence->locks->pending, ORR_PENDING_EVENTS);
    orr_pending_clear(&fence->locks->pending, ORR_PENDING_PAST);
}

/* The seconds since `*clock`, which moves on to now. */
static double lap(double *clock)
{
    const double start = *clock;
    *clock = orr_now();
    return *clock - start;
}

/* A pass that fails leaves the tick open, and the next fence runs them all again, so each must be
 * safe to repeat. */
static orr_status run_passes(orr_fence_state *fence, orr_fence_stats *stats, double *clock)
{
    orr_versions *versions = fence->versions;
    orr_state *state = versions->state;

    /* Before the indexes, because a tree in local space reads the matrices. */
    ORR_TRY(orr_transform_run(&fence->transforms, state, state->config.pool, stats));
    orr_pending_clear(&fence->locks->pending, ORR_LOCAL_TO_WORLD);
    stats->transform_seconds = lap(clock);

    ORR_TRY(refresh_indexes(fence, state, false, stats));
    ORR_TRY(orr_pasts_prepare(state, versions->tick + 1));
    stats->index_seconds = lap(clock);

    /* After the indexes, which observers search. */
    ORR_TRY(orr_observers_update(fence->observers, &stats->interest_events));
    stats->interest_seconds = lap(clock);

    stats->tick = versions->tick + 1;
    ORR_TRY(orr_subscribers_update(fence->subscribers, stats->tick));
    stats->event_seconds = lap(clock);

    /* Last, so that the stored world is a whole tick. The tick ends only if it is handed over. */
    if (stats->tick % fence->durability->store_interval == 0) {
        ORR_TRY(orr_log_in_place(fence->durability, &state->world, ORR_RECORD_FENCE, stats->tick,
                                 &stats->bytes_handed_off));
    }
    versions->tick = stats->tick;
    return ORR_OK;
}

/* A past takes a tick only once that has ended. Its time counts as the indexes'. */
static void finish_pasts(orr_state *state, orr_status status, orr_fence_stats *stats, double *clock)
{
    if (state->with_past.count > 0) {
        double start = orr_now();
        orr_pasts_finish(state, status == ORR_OK);
        const double seconds = lap(&start);
        stats->index_seconds += seconds;
        *clock += seconds;
    }
}

/* With sole access. `reading` must last until the request leaves the gate. */
static orr_status end_tick(orr_fence_state *fence, orr_gate_request *request, orr_access *reading,
                           orr_fence_stats *stats, double *clock)
{
    ORR_ASSERT(fence->versions->state->is_derived);

    /* First, so that what the systems spawned and moved is placed in this same tick. */
    ORR_TRY(orr_commands_play_queued(fence->commands, NULL));
    ORR_TRY(orr_references_catch_up(fence->locks));
    stats->playback_seconds = lap(clock);

    begin_passes(fence, request, reading);
    stats->upkeep_seconds = lap(clock);
    const orr_status status = run_passes(fence, stats, clock);
    finish_pasts(fence->versions->state, status, stats, clock);
    end_passes(fence, status);
    ORR_TRY(status);

    const double start = orr_now();
    orr_durability_tend(fence->durability, &fence->versions->state->world);
    stats->checkpoint_seconds = orr_now() - start;

    const orr_playback totals = orr_commands_take_totals(fence->commands);
    stats->commands = totals.commands;
    stats->commands_skipped = totals.skipped;
    stats->commands_overwritten = totals.overwritten;
    return ORR_OK;
}

orr_status orr_fence_run(orr_fence_state *fence, double systems_seconds, orr_fence_stats *stats)
{
    orr_fence_stats ours = ORR_INIT(orr_fence_stats, .systems_seconds = systems_seconds);
    orr_gate_request request;
    orr_access reading;
    const double start = orr_now();
    ORR_TRY(orr_sized_check(stats, "orr_fence_stats"));
    ORR_TRY(orr_durability_check_writable(fence->durability));

    ORR_TRY(orr_locks_enter_sole(fence->locks, &request));
    double clock = start;
    ours.lock_wait_seconds = lap(&clock);
    orr_status status = end_tick(fence, &request, &reading, &ours, &clock);
    orr_locks_leave_sole(fence->locks, &request);
    ORR_TRY(status);
    ours.durability_seconds = lap(&clock);

    /* With no lock, so that a slow disk holds up this thread alone. */
    if (fence->durability->store != NULL) {
        status = orr_writer_wait_fences(&fence->durability->store->writer, fence->max_lag);
        ours.disk_wait_seconds = lap(&clock);
        ours.durability_seconds += ours.disk_wait_seconds;
    }
    ours.seconds = clock - start;
    orr_tick_times_add(&fence->times, &ours, clock);
    ORR_TRY(status);
    return stats != NULL ? ORR_SIZED_WRITE(orr_fence_stats, stats, &ours) : ORR_OK;
}

orr_status orr_fence_settle(orr_fence_state *fence)
{
    orr_state *state = fence->versions->state;
    orr_fence_stats unused = {0};
    ORR_TRY(orr_transform_run(&fence->transforms, state, state->config.pool, &unused));
    give_memory_back(fence);
    ORR_TRY(refresh_indexes(fence, state, true, &unused));
    return orr_subscribers_update(fence->subscribers, fence->versions->tick);
}

void orr_fence_forget(orr_fence_state *fence)
{
    orr_subscribers_forget(fence->subscribers);
    orr_transform_pass_free(&fence->transforms);
    ORR_VEC_FREE(&fence->changed_rows);
    fence->shrinker = (orr_shrinker){0};
}
