/* The transform workload: a forest of equal families, in Orrery and as a depth-sorted array. */
#ifndef BENCH_FOREST_H
#define BENCH_FOREST_H

#include "bench.h"

/* A family is a root with 9 children, or a chain of 12. */
typedef enum forest_shape { FOREST_WIDE, FOREST_DEEP } forest_shape;

typedef struct forest forest;

/* Each makes about `count` nodes. The first takes over `db`. */
forest *forest_in_orrery(orr_db *db, forest_shape shape, size_t count);
forest *forest_in_arrays(forest_shape shape, size_t count);
void forest_free(forest *trees);

/* From here on only the roots move. With `caches`, the arrays keep each child's local matrix. */
void forest_move_only_roots(forest *trees, bool caches);

/* Moves the nodes off the clock, then times all the world matrices, a few times over. */
bench_lap forest_round(void *state, size_t round);

/* How far the sums of two sides may differ, since they round differently. */
#define FOREST_TOLERANCE 1e-6

#endif
