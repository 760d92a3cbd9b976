/* The statistics of the newest fence and of the slowest recent one, and the sums of all. Any thread
 * may make any call. */
#ifndef ORR_ENGINE_TICK_TICK_TIMES_H
#define ORR_ENGINE_TICK_TICK_TIMES_H

#include <orrery/tick.h>
#include <pthread.h>

/* "Recent" is the period in progress and the one before, of this many ticks or runs each. */
enum { ORR_TIMING_PERIOD = 256 };

enum { ORR_TICK_PASSES = 11, ORR_TICK_BOUNDS = 10 };

/* Since the opening. */
typedef struct orr_tick_totals {
    uint64_t count;
    uint64_t within[ORR_TICK_BOUNDS]; /* Ticks that took at most each bound. */
    double seconds;
    double passes[ORR_TICK_PASSES];
    uint64_t commands;
    uint64_t skipped;
    uint64_t overwritten;
    uint64_t escaped;
    double ended; /* When the last did, on the clock of orr_now(). */
} orr_tick_totals;

typedef struct orr_tick_summary {
    orr_fence_stats last;
    orr_fence_stats slowest;
    orr_tick_totals totals;
} orr_tick_summary;

typedef struct orr_tick_times {
    pthread_mutex_t mutex; /* Held only to copy. */
    orr_fence_stats last;
    orr_fence_stats slowest[2]; /* By period, in turn. */
    orr_tick_totals totals;
} orr_tick_times;

void orr_tick_times_init(orr_tick_times *times);
void orr_tick_times_add(orr_tick_times *times, const orr_fence_stats *stats, double now);
orr_tick_summary orr_tick_times_read(orr_tick_times *times);

static inline double orr_tick_seconds(const orr_fence_stats *stats)
{
    return stats->systems_seconds + stats->seconds;
}

/* Cuts that time into parts which do not overlap. */
void orr_tick_passes(const orr_fence_stats *stats, double passes[ORR_TICK_PASSES]);

#endif
