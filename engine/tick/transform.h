/* The transform pass: brings every LocalToWorld up to its transforms and links.
 *
 * It starts from the rows of chunks that may have changed, sorted by level, and goes down a level
 * at a time. Any other row is computed only if its parent's matrix came out different. */
#ifndef ORR_ENGINE_TICK_TRANSFORM_H
#define ORR_ENGINE_TICK_TRANSFORM_H

#include "base/pool.h"
#include "spatial/pose/pose.h"
#include "txn/state/state.h"

#include <orrery/tick.h>

typedef ORR_VEC(orr_pose_job) orr_transform_jobs;

/* Working memory, kept from pass to pass of one state. Zeroed, it is ready. */
typedef struct orr_transform_pass {
    orr_row_ranges chunks;
    orr_vec32 levels;
    orr_transform_jobs seeds; /* By level, and then by row. */
    orr_vec32 level_ends;     /* In `seeds`. */
    uint64_t all_seeded;      /* If not 0, `seeds` has every row as of this stamp. */
    orr_transform_jobs level; /* Its seeds, and the children of what changed above. */
    orr_transform_jobs below;
    orr_bytes changed;  /* For each job of the level. */
    orr_bytes reached;  /* For each depth, whether it has a job. */
    size_t depth_count; /* Of those that have. */
} orr_transform_pass;

/* With exclusive access. Adds to the transform counts of `stats`. After a failure, the next pass
 * computes everything. */
orr_status orr_transform_run(orr_transform_pass *pass, orr_state *state, orr_pool *pool,
                             orr_fence_stats *stats);

void orr_transform_pass_free(orr_transform_pass *pass);

#endif
