/* The workload beside a grid: 2D points or boxes that go to and fro, as plain arrays and in Orrery.
 *
 * Coordinates are multiples of 1/32, so a grid that computes in floats has exact answers too. */
#ifndef BENCH_SWARM_H
#define BENCH_SWARM_H

#include "bench.h"

typedef enum swarm_layout {
    SWARM_UNIFORM,
    SWARM_CLUSTERED, /* In 64 Gaussian clumps. */
    SWARM_MIXED,     /* Sides of 1 to 4, and for one box in a hundred up to 256. */
    SWARM_CROWD,     /* The first 2,000 stand within 30 of one point. */
    SWARM_HARBOUR    /* In whole metres: moored at quays, or under way in lanes between them. */
} swarm_layout;

typedef struct swarm_plan {
    swarm_layout layout;
    size_t count;
    bool has_boxes;
    double speed; /* The mean, for each tick. */
    double margin;
    double still; /* The share that never moves. */
} swarm_plan;

typedef struct Velocity {
    float along[2];
} Velocity;

/* A mover turns back every `period` ticks. */
typedef struct Patrol {
    uint32_t remaining;
    uint32_t period;
} Patrol;

typedef struct swarm {
    swarm_plan plan;
    size_t count;
    float side;
    float *shapes;
    Velocity *velocities;
    Patrol *patrols;
} swarm;

swarm swarm_make(swarm_plan plan);
void swarm_step(const swarm *arrays);
void swarm_free(swarm *arrays);

/* The same entities in a database. Their ids are consecutive, in the order of their keys. */
typedef struct swarm_db {
    orr_db *db;
    bool has_boxes;
    orr_component shape, velocity, patrol;
    orr_component steering; /* A Velocity that a case may write. */
    orr_query *moving;
    orr_entity first;
} swarm_db;

/* Takes over `db`. */
swarm_db swarm_store(orr_db *db, const swarm *arrays);

/* Moves them in place, and leaves the fence to the caller. */
void swarm_step_stored(swarm_db *stored);

#endif
