/* Defines KERNELS, the table for one VECTOR_WIDTH and number of DIMENSIONS. Each .c file of this
 * folder sets those three and includes this, so every kernel is written once. */
#if defined(VECTOR_NEON) ? defined(__aarch64__) : VECTOR_WIDTH == 4 || defined(__x86_64__)

#include "spatial/tree/kernels/candidates.h"
#include "spatial/tree/kernels/nearest.h"
#include "spatial/tree/kernels/ranked.h"
#include "spatial/tree/kernels/regions.h"
#include "spatial/tree/kernels/screen.h"
#include "spatial/tree/kernels/sorting.h"
#include "spatial/tree/kernels/sweep.h"
#include "spatial/tree/kernels/upkeep.h"

const orr_kernels KERNELS = {
    .search =
        {
            [ORR_PROBE_BOX] = search_box,
            [ORR_PROBE_RADIUS] = search_radius,
            [ORR_PROBE_AROUND] = search_around,
            [ORR_PROBE_FRUSTUM] = search_frustum,
            [ORR_PROBE_NEAREST] = search_nearest,
            [ORR_PROBE_SWEEP] = search_sweep,
        },
    .search_candidates = search_candidates,
    .sort_ids = sort_ids,
    .screen = screen_node,
    .meets = meets_lane,
    .choose = choose_node,
    .summarise = summarise,
    .find_escapees = find_escapees,
    .find_escaped_points = find_escaped_points,
};

#else

/* C has no empty translation unit. */
#include "spatial/tree/nodes.h"

#endif
