/* The statistics of the newest fence, and of the slowest recent one. Any thread may make any call.
 */
#ifndef ORR_ENGINE_TICK_TICK_TIMES_H
#define ORR_ENGINE_TICK_TICK_TIMES_H

#include <orrery/tick.h>
#include <pthread.h>

/* "Recent" is the period in progress and the one before, of this many ticks or runs each. */
enum { ORR_TIMING_PERIOD = 256 };

typedef struct orr_tick_times {
    pthread_mutex_t mutex; /* Held only to copy. */
    uint64_t count;
    orr_fence_stats last;
    orr_fence_stats slowest[2]; /* By period, in turn. */
} orr_tick_times;

void orr_tick_times_init(orr_tick_times *times);
void orr_tick_times_add(orr_tick_times *times, const orr_fence_stats *stats);
orr_fence_stats orr_tick_times_last(orr_tick_times *times);
orr_fence_stats orr_tick_times_slowest(orr_tick_times *times);

#endif
