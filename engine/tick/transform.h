/* The transform pass: brings every LocalToWorld up to its transforms and links.
 *
 * The rows of chunks that may have changed are its seeds. Any other row is computed only if its
 * parent's matrix came out different. It goes down a level at a time, and finds those rows in one
 * of two ways. Where few change, it follows the child lists. Where many keep changing, and no row
 * or link does, it sweeps an order of all rows and keeps the children's local matrices. */
#ifndef ORR_ENGINE_TICK_TRANSFORM_H
#define ORR_ENGINE_TICK_TRANSFORM_H

#include "base/pool.h"
#include "engine/tick/transform_order.h"
#include "txn/state/state.h"

#include <orrery/tick.h>

/* What only sweeps need. It is freed some passes after the last. */
typedef struct orr_transform_cache {
    ORR_VEC(orr_local_matrix) locals; /* For each job of the order of all rows, after level 0. */
    uint64_t since;        /* Those hold for the chunks that have not changed after this stamp. */
    orr_bytes outcomes;    /* By location. */
    orr_depth_set reached; /* By the newest sweep. */
    uint32_t unused_passes;
} orr_transform_cache;

/* Working memory, kept from pass to pass of one state. Zeroed, it is ready. */
typedef struct orr_transform_pass {
    orr_row_ranges chunks; /* The seeds. */
    orr_transform_order seeds;
    orr_transform_jobs level; /* Its seeds, and the children of what changed above. */
    orr_transform_jobs below;
    orr_bytes changed; /* For each job of the level. */

    orr_row_ranges all_chunks;
    orr_transform_order all;
    uint64_t all_ordered; /* If not 0, those two have every row as of this stamp. */
    orr_transform_cache cache;

    /* For choosing the way. */
    size_t last_seeds; /* Of the last pass that had any. */
    size_t last_computed;
    size_t followed; /* Children computed since a row or a link last changed. */
} orr_transform_pass;

/* While nothing else changes the world, or reads the matrices. Adds to the transform counts of
 * `stats`. After a failure, the next pass computes everything. */
orr_status orr_transform_run(orr_transform_pass *pass, orr_state *state, orr_pool *pool,
                             orr_fence_stats *stats);

void orr_transform_pass_free(orr_transform_pass *pass);

#endif
