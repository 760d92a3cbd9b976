/* Orrery's side of the spatial workload: movers in a dynamic tree, and walls in a static one. */
#ifndef BENCH_SCENE_H
#define BENCH_SCENE_H

#include "movers.h"

typedef struct scene {
    orr_db *db;
    arena arena;
    orr_component bounds, motion, wall;
    orr_archetype mover, scenery;
    orr_query *moving;
    orr_entity *movers; /* By key. */
} scene;

/* Takes over `db`, and registers the schema in it. */
scene scene_open(orr_db *db, arena space);
void scene_close(scene *world);

/* Each is one commit. */
void scene_add_movers(scene *world, const movers *crowd);
void scene_add_walls(scene *world, const movers *crowd);

/* A chunk system over the bounds and the motion, both written, whose context is the scene. */
void scene_move_batch(orr_batch *batch, void *context);

/* Moves every mover in place, and leaves the fence to the caller. */
void scene_move(scene *world);

/* Runs ticks, and gives the mean seconds of their fences. */
double scene_run(scene *world, size_t ticks);

/* A read-only transaction, for orr_txn_rollback() to end. */
orr_txn *scene_read(const scene *world);

/* Searches with the arguments that the peers take. The ray answers as tree_ray_entry(). */
void scene_search_box(orr_txn *txn, orr_component component, size_t dimensions, const float *box,
                      orr_results *results);
double scene_cast(orr_txn *txn, orr_component component, const tree_ray *ray, orr_results *results);

#endif
