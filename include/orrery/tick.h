/* The tick: its fence, and the systems that run before it. */
#ifndef ORRERY_TICK_H
#define ORRERY_TICK_H

#include <orrery/query.h>

typedef struct orr_fence_stats {
    uint32_t struct_size;
    uint32_t reserved;
    uint64_t tick;                  /* orr_current_tick() after the fence. */
    uint64_t commands;              /* Played back since the fence before, at any sync point. */
    uint64_t commands_skipped;      /* Of those. */
    uint64_t transform_levels;      /* Depths at which anything was recomputed. */
    uint64_t transform_barriers;    /* Levels large enough to be spread over the workers. */
    uint64_t transforms_recomputed; /* World matrices. */
    uint64_t checked;               /* Entries of dynamic trees tested against their fat boxes. */
    uint64_t escaped;               /* Those that had left theirs. */
    uint64_t invalid;               /* Those out of their tree for NaN or inverted bounds. */
    orr_entity invalid_entity;      /* One of them. Warnings name more. */
    uint64_t interest_events;
    uint64_t bytes_handed_off; /* To the writer. */
    double seconds;            /* The whole fence. The five below are parts of it. */
    double playback_seconds;
    double transform_seconds;
    double index_seconds;
    double interest_seconds;
    double durability_seconds;     /* Copying the changes, and waiting under `max_lag`. */
    uint64_t commands_overwritten; /* Of the `commands`, as in orr_playback. */
    /* Two more parts of the whole. */
    double lock_wait_seconds; /* For iterations, commits and other fences, before it began. */
    double upkeep_seconds;    /* For the reads in progress to end, and to give back memory. */
    /* Two parts of `durability_seconds`. */
    double checkpoint_seconds; /* Copying the world's changes for a checkpoint. */
    double disk_wait_seconds;  /* Under `max_lag`. */
    /* No part of the fence: what the tick took before it, if orr_frame() ran that. */
    double systems_seconds;
    double event_seconds; /* One more part of the fence: finding the subscribers' events. */
} orr_fence_stats;

/* Ends a tick: plays command buffers back, updates world matrices, brings dynamic trees and ordered
 * indexes up to the in-place writes, updates observers and subscribers, and hands the changes to
 * the writer. orr_frame() calls it; a program without systems calls it itself. `stats` may be NULL.
 * After ORR_NO_MEMORY the tick has not ended, and calling again finishes it. Threads: exclusive.
 * Statuses: ORR_READ_ONLY, ORR_LIMIT, ORR_IO, ORR_FULL. */
ORR_API orr_status orr_fence(orr_db *db, orr_fence_stats *stats);

/* The number of the tick in progress, from 0: how many have ended. Threads: any. */
ORR_API uint64_t orr_current_tick(orr_db *db);

/* A chunk system: called for each matching chunk, perhaps on several threads at once. One that has
 * a component both by id and written gets its chunks one at a time, in order. */
typedef void orr_chunk_fn(orr_batch *batch, void *context);

/* A serial system: runs alone on the frame's thread after a sync point, and may use transactions
 * and iterations, joins included. Any status but ORR_OK ends the frame with it. */
typedef orr_status orr_serial_fn(orr_db *db, double dt, void *context);

enum {
    ORR_GROUP_FIXED = 0, /* Runs in each tick, on the fixed step. */
    ORR_GROUP_FRAME = 1  /* Runs once a frame, after the ticks, on the real time. */
};

#define ORR_MAX_SYSTEMS 1024

/* With neither `chunk` nor `serial`, the system is an explicit sync point. */
typedef struct orr_system_desc {
    uint32_t struct_size;
    uint32_t group; /* ORR_GROUP_* */
    const char *name;
    orr_chunk_fn *chunk;
    orr_serial_fn *serial;
    void *context;
    const orr_term *terms; /* A chunk system's query, and all that it may touch. */
    size_t term_count;
    orr_archetype archetype; /* As in orr_query_desc. */
    uint32_t reserved;
    const char *before; /* Names of systems in the same group, with spaces or commas between. */
    const char *after;
    uint32_t flags; /* As in orr_query_desc. */
    uint32_t reserved2;
} orr_system_desc;

/* Systems run in the order of their constraints, then of their names. A constraint may name a
 * system that is added later. Threads: any, but not from a system.
 * Statuses: ORR_EXISTS, ORR_CYCLE, ORR_NOT_FOUND, ORR_LIMIT, ORR_BUSY during a frame. */
ORR_API orr_status orr_system_add(orr_db *db, const orr_system_desc *desc);

/* Threads: any, but not from a system. Statuses: ORR_NOT_FOUND, ORR_BUSY during a frame. */
ORR_API orr_status orr_system_remove(orr_db *db, const char *name);

typedef struct orr_frame_stats {
    uint32_t struct_size;
    uint32_t steps;         /* Ticks that ran. */
    double fraction;        /* Of a step left over, from 0 to below 1, for interpolation. */
    double dropped_seconds; /* Time given up at the cap on catching up. */
} orr_frame_stats;

/* Advances by `dt` seconds: runs the fixed group and a fence for each whole step that is due, then
 * the frame group and a sync point. `stats` may be NULL. After a failure the frame stops where it
 * is. In-place writes stand, and a failing chunk system drops the commands recorded since the last
 * sync point. The next frame runs that tick again or, if its fence failed, only that fence.
 * To end the tick as it stands instead, call orr_fence() first.
 * Threads: exclusive. Statuses: those of orr_fence() and of the systems, ORR_UNDECLARED,
 * ORR_NOT_FOUND for a constraint that names no system, ORR_BUSY during another frame. */
ORR_API orr_status orr_frame(orr_db *db, double dt, orr_frame_stats *stats);

/* The statistics of the newest fence, as for one that orr_frame() ran. Threads: any. */
ORR_API orr_status orr_get_fence_stats(orr_db *db, orr_fence_stats *stats);

/* A system's place in the schedule. It and its text last for the callback. */
typedef struct orr_system_info {
    uint32_t struct_size;
    uint32_t group;
    const char *name;
    const char *kind; /* "chunk", "serial" or "sync". */
    uint32_t stage;   /* Systems of one stage run side by side. */
    uint32_t reserved;
    uint64_t runs;
    double last_seconds; /* Summed over the workers. */
    double total_seconds;
    double slowest_seconds; /* Of its last 256 runs at least, and 512 at most. */
} orr_system_info;

typedef void orr_system_info_fn(void *context, const orr_system_info *info);

/* Lists the systems in the order in which they run. The callback must not call the library.
 * Threads: any, during a frame too. Statuses: ORR_NOT_FOUND as for orr_frame(). */
ORR_API orr_status orr_visit_systems(orr_db *db, orr_system_info_fn *callback, void *context);

#endif
