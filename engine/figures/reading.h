/* One reading of a server's figures, as it is taken, published and read back. */
#ifndef ORR_ENGINE_FIGURES_READING_H
#define ORR_ENGINE_FIGURES_READING_H

#include "engine/tick/schedule.h"
#include "engine/tick/tick_times.h"

/* A place in a reading's values is for ever: add only at the end. */
typedef enum orr_figure_id {
    ORR_FIGURE_UPTIME,
    ORR_FIGURE_DISK_FAILED,
    ORR_FIGURE_FOLLOWER,
    ORR_FIGURE_TICK,
    ORR_FIGURE_STEP,
    ORR_FIGURE_TICK_AGE,
    ORR_FIGURE_LAST_TICK,
    ORR_FIGURE_SLOWEST_TICK,
    ORR_FIGURE_SLOWEST_TICK_NUMBER,
    ORR_FIGURE_TICKS,
    ORR_FIGURE_TICK_SECONDS,
    ORR_FIGURE_ENTITIES,
    ORR_FIGURE_MEMORY,
    ORR_FIGURE_SEQUENCE,
    ORR_FIGURE_COMMITS,
    ORR_FIGURE_CONFLICTS,
    ORR_FIGURE_COMMANDS,
    ORR_FIGURE_SKIPS,
    ORR_FIGURE_OVERWRITES,
    ORR_FIGURE_ESCAPES,
    ORR_FIGURE_SNAPSHOTS,
    ORR_FIGURE_SNAPSHOT_AGE,
    ORR_FIGURE_SNAPSHOT_COMMITS,
    ORR_FIGURE_LAG_COMMITS,
    ORR_FIGURE_LAG_FENCES,
    ORR_FIGURE_LAG_BYTES,
    ORR_FIGURE_LAG_SECONDS,
    ORR_FIGURE_LOGGED,
    ORR_FIGURE_FLUSHES,
    ORR_FIGURE_FLUSH_SECONDS,
    ORR_FIGURE_CHECKPOINTS,
    /* Each of these starts a run, which has room for more. */
    ORR_FIGURE_TICKS_WITHIN = 64,
    ORR_FIGURE_PASS_LAST = 80,
    ORR_FIGURE_PASS_IN_SLOWEST = 96,
    ORR_FIGURE_PASS_SECONDS = 112,
    ORR_FIGURE_WAITS = 128,
    ORR_FIGURE_WAIT_SECONDS = 144,
    ORR_FIGURE_ROOM = 256
} orr_figure_id;

enum { ORR_WAIT_KINDS = 5 };

typedef struct orr_reading {
    uint64_t checksum; /* Of the rest, as far as its last system. */
    int64_t time;
    uint32_t is_last; /* The handle has closed. */
    uint32_t system_count;
    double values[ORR_FIGURE_ROOM]; /* NaN where there is none. */
    orr_system_times systems[ORR_MAX_SYSTEMS];
} orr_reading;

static inline size_t orr_reading_size(const orr_reading *reading)
{
    return offsetof(orr_reading, systems) + reading->system_count * sizeof(orr_system_times);
}

#endif
