/* The peers' trees that a run uses. */
#ifndef BENCH_TREES_H
#define BENCH_TREES_H

#include "peers.h"

enum { MAX_TREE_PEERS = 5 };

/* Lists those that are built in, wanted, and able to work in `dimensions`. A tiny run also gets a
 * plain scan, so that Orrery's answers are checked where there is no peer. */
size_t trees_list(size_t dimensions, const tree_peer *peers[MAX_TREE_PEERS]);

double trees_point_distance(const float *point, const float *box, size_t dimensions);

#endif
