/* Running the systems: a frame is some ticks, a tick is some segments between sync points, a
 * segment is one iteration of some stages, and a stage is one loop on the workers. */
#ifndef ORR_ENGINE_TICK_FRAME_H
#define ORR_ENGINE_TICK_FRAME_H

#include "engine/tick/fence.h"
#include "engine/tick/schedule.h"

/* Some consecutive chunks of one system. */
typedef struct orr_system_task {
    orr_system *system;
    size_t first; /* In the stage's `chunks`. */
    size_t count;
    size_t index; /* Of the first, in the system's query. */
} orr_system_task;

/* Zeroed but for its fixed members, it is ready. */
typedef struct orr_frames {
    /* Fixed. */
    orr_db *db; /* Only to hand to serial systems. */
    orr_heap *heap;
    orr_pool *pool;
    orr_locks *locks;
    const orr_versions *versions;
    orr_durability *durability;
    orr_command_queue *commands;
    orr_scheduler *scheduler;
    orr_fence_state *fence;
    double fixed_step;
    uint32_t max_steps;

    /* These belong to the thread that has started the scheduler. */
    double unspent_seconds;
    uint64_t systems_ran_for; /* The tick count after the tick that last ran its systems. */
    orr_row_ranges chunks;
    ORR_VEC(orr_system_task) tasks;
    size_t first_shared; /* The tasks from here on go to the workers. */
} orr_frames;

/* With no lock: orr_frame(). */
orr_status orr_frames_run(orr_frames *frames, double dt, orr_frame_stats *stats);

void orr_frames_free(orr_frames *frames);

#endif
