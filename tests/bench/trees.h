/* The peers' trees that a run uses. */
#ifndef BENCH_TREES_H
#define BENCH_TREES_H

#include "peers.h"

enum { MAX_TREE_PEERS = 6 };

typedef enum tree_use {
    TREES_MOVING = 1, /* `maintain` and `box`. */
    TREES_RAYS = 2,
    TREES_PACKED = 4, /* A bulk load of boxes, and `nearest` among them. */
    TREES_POINTS = 8  /* `nearest` among boxes that are points. */
} tree_use;

/* Lists those that are built in, wanted, and able to work in `dimensions`. A tiny run also gets a
 * plain scan, so that Orrery's answers are checked where there is no peer. */
size_t trees_list_for(tree_use use, size_t dimensions, const tree_peer *peers[MAX_TREE_PEERS]);

/* The same for TREES_MOVING. */
size_t trees_list(size_t dimensions, const tree_peer *peers[MAX_TREE_PEERS]);

double trees_point_distance(const float *point, const float *box, size_t dimensions);

#endif
