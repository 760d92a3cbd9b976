/* Worlds that lose 99% of their entities, and one of many archetypes. The `memory` case measures
 * them at full size, and tests/engine/test_shrinking.c at a smaller one. */
#ifndef BENCH_DWINDLING_H
#define BENCH_DWINDLING_H

#include "bench.h"

/* Each entity has a box of 16 bytes, and what its scene adds. */
typedef enum dwindling_scene {
    SCENE_PLAIN,
    SCENE_INDEXED,
    SCENE_STATIC,
    SCENE_DYNAMIC,
    SCENE_OBSERVED,   /* A dynamic tree, with an observer for every 2,000 entities. */
    SCENE_FAMILIES,   /* Chains of four. */
    SCENE_TRANSFORMS, /* Likewise, with transforms. */
    SCENE_TABLES,     /* 200 archetypes. */
    SCENES
} dwindling_scene;

typedef enum dwindling_order { AT_RANDOM, OLDEST_FIRST, NEWEST_FIRST, ORDERS } dwindling_order;

typedef struct dwindling_plan {
    dwindling_scene scene;
    dwindling_order order;
    size_t count; /* A multiple of 2,000. */
    size_t ticks; /* Over which they are destroyed. */
    bool by_commands;
} dwindling_plan;

typedef struct dwindling {
    dwindling_plan plan;
    orr_db *db;
    orr_component box;
    orr_entity *entities; /* In the order in which they will be destroyed. */
    size_t destroyed;
    orr_observer **observers;
    size_t observer_count;
} dwindling;

/* The fences after the last tick of destruction, within which the memory returns. */
enum { DWINDLING_FENCES = 6 };

/* Allocates all that is not the database's. */
dwindling dwindling_make(dwindling_plan plan);

/* Fills an empty database, which stays the caller's, and ends two ticks. */
void dwindling_populate(dwindling *world, orr_db *db);

/* Destroys the next `count`, with no fence. */
void dwindling_destroy(dwindling *world, size_t count);

/* A fence, and a poll of each observer. */
void dwindling_tick(dwindling *world);

/* Destroys 99% as planned, and runs the fences that follow. */
void dwindling_run(dwindling *world);

void dwindling_free(dwindling *world);

/* The budget for each of 10,000 such archetypes, with its share of the components. */
enum { LONE_ARCHETYPE_BYTES = 3000 };

/* Registers 1,000 components of 8 bytes, and spawns `count` entities with different sets of three.
 */
void spawn_lone_archetypes(orr_db *db, size_t count);

#endif
