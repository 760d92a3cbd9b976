#include "engine/tick/tick_times.h"

#include <math.h>
#include <string.h>

static const double bounds[ORR_TICK_BOUNDS] = {0.001, 0.002, 0.004, 0.008, 0.016,
                                               0.033, 0.05,  0.1,   0.25,  1};

void orr_tick_times_init(orr_tick_times *times)
{
    const orr_fence_stats none = ORR_INIT(orr_fence_stats);
    *times = (orr_tick_times){PTHREAD_MUTEX_INITIALIZER, none, {none, none}, {0}};
}

void orr_tick_passes(const orr_fence_stats *stats, double passes[ORR_TICK_PASSES])
{
    const double parts[ORR_TICK_PASSES] = {
        stats->systems_seconds,
        stats->lock_wait_seconds,
        stats->playback_seconds,
        stats->upkeep_seconds,
        stats->transform_seconds,
        stats->index_seconds,
        stats->interest_seconds,
        stats->event_seconds,
        fmax(stats->durability_seconds - stats->checkpoint_seconds - stats->disk_wait_seconds, 0),
        stats->checkpoint_seconds,
        stats->disk_wait_seconds};
    memcpy(passes, parts, sizeof parts);
}

static bool is_slower(const orr_fence_stats *a, const orr_fence_stats *b)
{
    return orr_tick_seconds(a) > orr_tick_seconds(b);
}

static void add_up(orr_tick_totals *totals, const orr_fence_stats *stats)
{
    double passes[ORR_TICK_PASSES];
    orr_tick_passes(stats, passes);
    for (size_t at = 0; at < ORR_TICK_PASSES; at++) {
        totals->passes[at] += passes[at];
    }
    for (size_t at = 0; at < ORR_TICK_BOUNDS; at++) {
        totals->within[at] += orr_tick_seconds(stats) <= bounds[at];
    }
    totals->count++;
    totals->seconds += orr_tick_seconds(stats);
    totals->commands += stats->commands;
    totals->skipped += stats->commands_skipped;
    totals->overwritten += stats->commands_overwritten;
    totals->escaped += stats->escaped;
}

void orr_tick_times_add(orr_tick_times *times, const orr_fence_stats *stats, double now)
{
    pthread_mutex_lock(&times->mutex);
    const uint64_t count = times->totals.count;
    orr_fence_stats *slowest = &times->slowest[count / ORR_TIMING_PERIOD % 2];
    if (count % ORR_TIMING_PERIOD == 0 || is_slower(stats, slowest)) {
        *slowest = *stats;
    }
    times->last = *stats;
    add_up(&times->totals, stats);
    times->totals.ended = now;
    pthread_mutex_unlock(&times->mutex);
}

orr_tick_summary orr_tick_times_read(orr_tick_times *times)
{
    pthread_mutex_lock(&times->mutex);
    const orr_tick_summary summary = {
        times->last, times->slowest[is_slower(&times->slowest[1], times->slowest)], times->totals};
    pthread_mutex_unlock(&times->mutex);
    return summary;
}
