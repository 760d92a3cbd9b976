/* Orrery as an entity store: a position and a velocity for each entity, in memory. */
#ifndef BENCH_POPULATION_H
#define BENCH_POPULATION_H

#include "bench.h"
#include "peers.h"

/* It churns through a command buffer, and reads by id inside a system. */
extern const store_peer orrery_store;

/* The same, but it reads a list of ids with each call. */
extern const store_peer orrery_list_store;

/* The same, but it reads with orr_get() in a read-only transaction. */
extern const store_peer orrery_txn_store;

/* The first and the last again, with versioned positions. */
extern const store_peer orrery_versioned_store;
extern const store_peer orrery_versioned_txn_store;

/* position += velocity * dt. Orrery's chunks and the plain arrays go through this same code. */
void population_integrate_arrays(vector3 *restrict positions, const vector3 *restrict velocities,
                                 size_t count);
void population_integrate(void *store);

orr_db *population_db(void *store);

/* Destroys entities with one commit each, or with one playback for all. */
void population_destroy_singly(void *store, size_t count, const uint64_t *victims);
void population_destroy_buffered(void *store, size_t count, const uint64_t *victims);

#endif
