/* The systems of a database, and the order and stages in which they run. */
#ifndef ORR_ENGINE_TICK_SCHEDULE_H
#define ORR_ENGINE_TICK_SCHEDULE_H

#include "engine/query/query.h"

#include <orrery/tick.h>

typedef struct orr_system {
    char name[ORR_MAX_NAME + 1];
    uint32_t group;
    uint32_t stage; /* Within its group. A serial system or a sync point has one to itself. */
    orr_chunk_fn *chunk;
    orr_serial_fn *serial;
    void *context;
    const char *before; /* Stored after the struct. */
    const char *after;
    orr_query_state *query; /* Of a chunk system, as are the batches: one for each worker. */
    orr_batch **batches;
    uint32_t batch_count;
    orr_bitset successors; /* By position in name order. */
    uint32_t waiting_for;  /* While they are being sorted. */
    uint64_t runs;
    double last_seconds;
    double total_seconds;
} orr_system;

typedef ORR_VEC(orr_system *) orr_system_list;

/* Some consecutive chunks of one system. */
typedef struct orr_system_task {
    orr_system *system;
    size_t first; /* In the stage's `chunks`. */
    size_t count;
    size_t index; /* Of the first, in the system's query. */
} orr_system_task;

typedef struct orr_scheduler {
    pthread_mutex_t mutex; /* A frame does not hold it; `is_running` keeps others out instead. */
    bool is_running;
    bool is_resolved;
    orr_system_list by_name;
    orr_system_list order; /* Has room for all. */

    /* The frame's own. */
    double unspent_seconds;
    uint64_t
        systems_ran_for; /* What orr_current_tick() is after the tick that last ran its systems. */
    orr_key_ranges chunks;
    ORR_VEC(orr_system_task) tasks;
} orr_scheduler;

/* `scheduler` is zeroed. */
void orr_scheduler_init(orr_scheduler *scheduler);
void orr_scheduler_free(orr_scheduler *scheduler);

/* Takes the systems for a frame, in order. Statuses: ORR_BUSY, ORR_NOT_FOUND. */
orr_status orr_scheduler_start(orr_scheduler *scheduler);
void orr_scheduler_stop(orr_scheduler *scheduler);

bool orr_scheduler_is_running(orr_scheduler *scheduler);

#endif
