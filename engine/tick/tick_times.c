#include "engine/tick/tick_times.h"

void orr_tick_times_init(orr_tick_times *times)
{
    const orr_fence_stats none = ORR_INIT(orr_fence_stats);
    *times = (orr_tick_times){PTHREAD_MUTEX_INITIALIZER, 0, none, {none, none}};
}

static bool is_slower(const orr_fence_stats *a, const orr_fence_stats *b)
{
    return a->systems_seconds + a->seconds > b->systems_seconds + b->seconds;
}

void orr_tick_times_add(orr_tick_times *times, const orr_fence_stats *stats)
{
    pthread_mutex_lock(&times->mutex);
    orr_fence_stats *slowest = &times->slowest[times->count / ORR_TIMING_PERIOD % 2];
    if (times->count++ % ORR_TIMING_PERIOD == 0 || is_slower(stats, slowest)) {
        *slowest = *stats;
    }
    times->last = *stats;
    pthread_mutex_unlock(&times->mutex);
}

orr_fence_stats orr_tick_times_last(orr_tick_times *times)
{
    pthread_mutex_lock(&times->mutex);
    const orr_fence_stats last = times->last;
    pthread_mutex_unlock(&times->mutex);
    return last;
}

orr_fence_stats orr_tick_times_slowest(orr_tick_times *times)
{
    pthread_mutex_lock(&times->mutex);
    const orr_fence_stats slowest = times->slowest[is_slower(&times->slowest[1], times->slowest)];
    pthread_mutex_unlock(&times->mutex);
    return slowest;
}
