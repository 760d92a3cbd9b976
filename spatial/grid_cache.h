/* Where a spatial index keeps its grids: see spatial/grids.h. */
#ifndef ORR_SPATIAL_GRID_CACHE_H
#define ORR_SPATIAL_GRID_CACHE_H

#include "spatial/grid/grid.h"

#include <pthread.h>

typedef enum orr_grid_kind {
    ORR_GRID_PLAIN,
    ORR_GRID_BY_SLOT,
    ORR_GRID_OF_TWINS /* A plain one that has the twin's rows too. */
} orr_grid_kind;

/* Readers walk the list with no lock. They read the rest of an entry only if its `version` is the
 * tree's, and such an entry is never written. */
typedef struct orr_cached_grid {
    _Atomic uint64_t version; /* The sum of its trees', plus one; 0 if it is not built. */
    struct orr_cached_grid *next;
    atomic_uint idle_fences;
    float least_cell;
    orr_grid_kind kind;
    orr_vec32 places_by_slot;
    orr_grid grid;
    orr_vec32 categories;
} orr_cached_grid;

typedef struct orr_grid_cache {
    _Atomic(orr_cached_grid *) first;
    pthread_mutex_t mutex; /* Held to build, or to move a grid into or out of an entry. */
} orr_grid_cache;

/* Frees what an entry holds, and leaves the entry. */
void orr_cached_grid_empty(orr_cached_grid *entry);

/* With no reader in, at each fence: frees the grids that have long been unused. */
void orr_grid_cache_age(orr_grid_cache *cache);

/* With exclusive access: frees them all. */
void orr_grid_cache_clear(orr_grid_cache *cache);

void orr_grid_cache_free(orr_grid_cache *cache);

#endif
