/* Timings that explain a slow tick. See also orr_fence_stats and orr_system_info. */
#ifndef ORRERY_TIMINGS_H
#define ORRERY_TIMINGS_H

#include <orrery/tick.h>

/* The counts and their seconds are sums over all threads since the opening. */
typedef struct orr_timings {
    uint32_t struct_size;
    uint32_t reserved;
    uint64_t read_waits; /* Reads that waited for a commit or a fence. */
    double read_wait_seconds;
    uint64_t drain_waits; /* Commits, fences and iterations that waited for reads to end. */
    double drain_wait_seconds;
    uint64_t turn_waits; /* Commits and fences that waited for each other, or for a checkpoint. */
    double turn_wait_seconds;
    uint64_t iteration_waits; /* Calls that waited for an iteration, or for their turn after one. */
    double iteration_wait_seconds;
    uint64_t disk_waits; /* Calls that waited for the log to be flushed. */
    double disk_wait_seconds;
    uint64_t flushes; /* Of the log. */
    double flush_seconds;

    /* The oldest snapshot that keeps old versions, or zeros. Its age is good to a few milliseconds.
     */
    double snapshot_seconds;
    uint64_t snapshot_commits; /* Made since. */

    /* The log's lag: what is queued and not yet durable, and for how long the first of it has been.
     */
    uint64_t lag_commits;
    uint64_t lag_fences;
    uint64_t lag_bytes;
    double lag_seconds;
} orr_timings;

/* It takes no lock, so its members may be of moments just apart. Threads: any, and any callback. */
ORR_API orr_status orr_get_timings(orr_db *db, orr_timings *timings);

/* As orr_get_fence_stats(), for the slowest recent tick, by its fence and its systems together.
 * Recent means the last 256 ticks at least, and 512 at most. Threads: any. */
ORR_API orr_status orr_get_slowest_tick(orr_db *db, orr_fence_stats *stats);

#endif
