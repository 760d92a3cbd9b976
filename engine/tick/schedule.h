/* The systems of a database: adding and removing them, and lending them to a frame. */
#ifndef ORR_ENGINE_TICK_SCHEDULE_H
#define ORR_ENGINE_TICK_SCHEDULE_H

#include "engine/tick/system_order.h"

typedef struct orr_scheduler {
    /* Fixed. */
    orr_heap *heap;
    orr_queries *queries;
    uint32_t workers;

    /* Guards the rest. A frame does not hold it; `is_running` keeps others out instead. */
    pthread_mutex_t mutex;
    bool is_running;
    bool is_resolved;
    bool may_name_absent; /* Some constraint may name a system that is not there. */
    orr_system_list by_name;
    orr_system_list order; /* Has room for all. */
} orr_scheduler;

/* `scheduler` is zeroed but for its fixed members. */
void orr_scheduler_init(orr_scheduler *scheduler);
void orr_scheduler_free(orr_scheduler *scheduler);

/* orr_system_add(), orr_system_remove() and orr_visit_systems(). */
orr_status orr_scheduler_add(orr_scheduler *scheduler, const orr_system_desc *desc);
orr_status orr_scheduler_remove(orr_scheduler *scheduler, const char *name);
orr_status orr_scheduler_visit(orr_scheduler *scheduler, orr_system_info_fn *callback,
                               void *context);

/* A system's figures, as they are published. */
typedef struct orr_system_times {
    char name[ORR_MAX_NAME + 1];
    double runs;
    double total_seconds;
    double last_seconds;
    double slowest_seconds;
} orr_system_times;

/* Gives those of every system, by name, and their count. It neither allocates nor orders them. */
uint32_t orr_scheduler_read_times(orr_scheduler *scheduler,
                                  orr_system_times times[ORR_MAX_SYSTEMS]);

/* Takes the systems for a frame, in order. Statuses: ORR_BUSY, ORR_NOT_FOUND. */
orr_status orr_scheduler_start(orr_scheduler *scheduler);
void orr_scheduler_stop(orr_scheduler *scheduler);

bool orr_scheduler_is_running(orr_scheduler *scheduler);

#endif
